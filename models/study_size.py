"""How many tosses does it take to judge whether a coin is fair, to within 0.1?

Enough that the evidence is unlikely to mislead either way: against a fair coin, or in favour of
one that is off by 0.1 or more. Both chances are known before any toss is made.
"""

import ppl_bayes as pb

model = pb.BernoulliModel(pb.Beta.elicit(0.2, 0.8))
print(model.bias("theta", 0.5, n=50, delta=0.1))

size = model.sample_size("theta", 0.5, delta=0.1, against=0.05, in_favor=0.05)
print(size)
print(model.power("theta", (0.5, 1), n=size.n, at=0.55))

heads = round(0.6 * size.n)
fit = model.fit(n=size.n, successes=heads)
print(f"\nIf that study gave {heads} heads")
print(fit.evidence("theta", 0.5))
print(pb.compare(fit, fit.sample(seed=1)))
