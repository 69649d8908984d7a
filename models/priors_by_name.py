"""Can a regression have the priors that one would write in PyMC, and still be exact?

Each coefficient has a normal prior in its own units, and sigma a half-normal. The coefficients
integrate out, which leaves one integral. The reference prior shows how little the priors mattered.
"""

from pathlib import Path

import pandas as pd
from scipy import stats

import ppl_bayes as pb

cars = pd.read_csv(Path(__file__).parents[1] / "data" / "cars.csv")

priors = {"Intercept": pb.Normal(0, 3), "speed": pb.Normal(0, 0.5), "sigma": stats.halfnorm(0, 2)}
fit = pb.RegressionModel("np.sqrt(dist) ~ speed", priors).fit(cars)
reference = pb.RegressionModel("np.sqrt(dist) ~ speed", "reference").fit(cars)

print(fit.check_model())
print(fit.check_prior())
print("Slope:", fit.posterior("speed").hpd())
print("Under the reference prior:", reference.posterior("speed").hpd())
print(pb.compare(fit, fit.sample(seed=1)))
