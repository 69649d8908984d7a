"""How tall were the adult children in Galton's families, and how much did they vary?

Both the mean and the spread are unknown. The prior comes from two statements of virtual certainty,
in inches, and the data are a random 30 of the 928 heights.
"""

from pathlib import Path

import pandas as pd

import ppl_bayes as pb

galton = pd.read_csv(Path(__file__).parents[1] / "data" / "galton.csv")
heights = galton["child"].sample(30, random_state=1)

prior = pb.NormalGamma.elicit(mean=(60, 76), half_width=(3, 12))
print(prior)

fit = pb.NormalModel(prior).fit(heights)
print(fit.check_model())
print(fit.check_prior())
print("The mean:", fit.posterior("mu").hpd())
print("The spread:", fit.posterior("sigma").hpd())
print("One more person:", fit.predictive().hpd())
print(pb.compare(fit, fit.sample(seed=1)))
