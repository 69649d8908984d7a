"""How does news change a probability?

A fair die shows 2, 3 or 6 with probability 1/2: what if we learn something about the throw? And a
test finds 95% of the ill but alarms 8% of the well: if 1% are ill, what does a positive mean?
"""

import ppl_bayes as pb

die = pb.Finite(range(1, 7))
news = {"nothing": range(1, 7), "even": {2, 4, 6}, "divisible by 3": {3, 6}, "odd": {1, 3, 5}}
for name, faces in news.items():
    print(f"P(2, 3 or 6 | {name}) = {die.given(set(faces)).prob({2, 3, 6}):.3f}")

model = pb.TableModel(
    pb.Finite({"ill": 0.01, "well": 0.99}),
    {"ill": {"+": 0.95, "-": 0.05}, "well": {"+": 0.08, "-": 0.92}},
)
fit = model.fit(["+"])
print("\nAfter one positive:", fit.posterior())
print("After a second, independent one:", fit.update(["+"]).posterior())
print(fit.evidence("theta", "ill"))

print()
print(pb.compare(fit, fit.sample(seed=1)))
