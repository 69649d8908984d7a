"""Are the children of tall parents as tall as their parents?

A slope of 1 would say so. Galton (1886) found two thirds, and called it regression. Parents'
heights are measured from 68 inches, so that one can have an opinion about the intercept.
The model check finds the residuals skewed, so trust the slope more than the predictions' tails.
"""

from pathlib import Path

import pandas as pd

import ppl_bayes as pb

galton = pd.read_csv(Path(__file__).parents[1] / "data" / "galton.csv")
galton["excess"] = galton["parent"] - 68

model = pb.RegressionModel.elicit(
    "child ~ excess",
    galton,
    coefficients={"Intercept": (60, 76), "excess": (-0.5, 1.5)},
    half_width=(2, 12),
    coverage="at_least",
)
fit = model.fit(galton)
print(fit.check_model())
print(fit.check_prior())
print("Slope:", fit.posterior("excess").hpd())
print(fit.evidence("excess", 1))

new = pd.DataFrame({"excess": [-4, 0, 4]})
children = fit.predictive(at=new)
for parent, mean, std in zip(68 + new["excess"], children.mean(), children.std(), strict=True):
    print(f"Parents of {parent} inches: a child of {mean:.1f}, give or take {std:.1f}")

print(pb.compare(fit, fit.sample(seed=1)))
