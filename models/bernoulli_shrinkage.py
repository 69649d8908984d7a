"""How far does a prior pull an estimated proportion, and for how long?

The posterior mean is w times the observed share plus 1 - w times the prior mean, where
w = n / (n + alpha + beta). Here the share stays at 0.4 while n grows.
"""

import ppl_bayes as pb

model = pb.BernoulliModel(pb.Beta(2, 8))
worth = model.prior_ess()
print(f"The prior has mean {model.prior.mean():.1f} and is worth {worth:.0f} trials")

for n in (5, 10, 40, 1000):
    mean = model.fit(n=n, successes=2 * n // 5).posterior("theta").mean()
    print(f"n = {n:4}: weight on the data {n / (n + worth):.3f}, posterior mean {mean:.3f}")

fit = model.fit(n=40, successes=16)
print()
print(fit.check_prior())
print(fit.posterior("theta").hpd())
print(pb.compare(fit, fit.sample(seed=1)))
