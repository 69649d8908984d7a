"""Does a conflict with the prior fade as the data grow?

The prior is N(0, 1), the measurements have standard deviation 1, and their mean stays at 2.5. The
posterior forgets the prior. The p-value does not: it tends to the prior's own tail beyond 2.5.
"""

import ppl_bayes as pb

model = pb.NormalMeanModel(pb.Normal(0, 1), sigma=1)
for n in (1, 10, 100, 1_000_000):
    fit = model.fit(n=n, mean=2.5)
    mean, p_value = fit.posterior("mu").mean(), fit.check_prior()["mu"].p_value
    print(f"n = {n:9,}: posterior mean {mean:.3f}, conflict p-value {p_value:.4f}")
print(f"The limit is {model.prior.p_value(2.5):.4f}")

fit = model.fit(n=10, mean=2.5)
print("\nWith n = 10")
print(pb.compare(fit, fit.sample(seed=1)))
