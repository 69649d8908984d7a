"""Can data that reject mu = 0 at the 5% level be evidence for mu = 0?

They can, and as much as one likes: widen the prior, and the Bayes factor grows without bound. The
strength shows that this evidence is weak, since it settles at the classical p-value. The bias in
favour shows the cause: a wide prior would have favoured 0 even if mu were 0.3.
"""

from math import sqrt

import ppl_bayes as pb

n = 50
mean = 1.96 / sqrt(n)

print("prior sd  Bayes factor  strength  bias against  bias in favour")
for spread in (0.5, 2, 20, 2000):
    model = pb.NormalMeanModel(pb.Normal(0, spread), sigma=1)
    evidence = model.fit(n=n, mean=mean).evidence("mu", 0)
    bias = model.bias("mu", 0, n=n, delta=0.3)
    print(
        f"{spread:8}  {evidence.bayes_factor:12.2f}  {evidence.strength:8.3f}"
        f"  {bias.against:12.3f}  {bias.in_favor:14.3f}"
    )

fit = pb.NormalMeanModel(pb.Normal(0, 20), sigma=1).fit(n=n, mean=mean)
print("\nWith a prior sd of 20")
print(fit.evidence("mu", 0))
print(pb.compare(fit, fit.sample(seed=1)))
