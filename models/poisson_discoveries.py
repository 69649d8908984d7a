"""Did great discoveries come at one steady rate from 1860 to 1959?

The prior is sound and MCMC agrees with the exact posterior, yet the answer is no: the yearly counts
vary more than Poisson counts can. Only the model check sees it.
"""

from pathlib import Path

import pandas as pd

import ppl_bayes as pb

counts = pd.read_csv(Path(__file__).parents[1] / "data" / "discoveries.csv")["count"]
print(f"Mean {counts.mean():.2f} and variance {counts.var():.2f}, which Poisson counts keep equal")

fit = pb.PoissonModel(pb.Gamma.elicit(0.5, 10)).fit(counts)
print(fit.check_model())
print(fit.check_prior())
print("The rate, if the model were right:", fit.posterior("rate").hpd())
print(pb.compare(fit, fit.sample(seed=1)))
