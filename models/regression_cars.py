"""How far does a car of the 1920s travel before it stops?

Braking distance grows with the square of speed, so its square root should be close to a line. The
prior comes from intervals for the line's coefficients and for the scatter about it.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import ppl_bayes as pb

cars = pd.read_csv(Path(__file__).parents[1] / "data" / "cars.csv")
cars["root"] = np.sqrt(cars["dist"])

model = pb.RegressionModel.elicit(
    "root ~ speed",
    cars,
    coefficients={"Intercept": (-5, 5), "speed": (0, 1)},
    half_width=(1, 6),
    coverage="exact",
)
fit = model.fit(cars)
print(fit.check_model())
print(fit.check_prior())
print("Slope:", fit.posterior("speed").hpd())

# Equal tails, unlike the highest density, survive the return to feet.
new = pd.DataFrame({"speed": [10, 15, 20, 25]})
roots = fit.predictive(at=new).interval(0.95)
for speed, lower, upper in zip(new["speed"], roots.lower, roots.upper, strict=True):
    print(f"At {speed} mph, with probability 95%: {lower**2:.0f} to {upper**2:.0f} feet")

print(pb.compare(fit, fit.sample(seed=1)))
