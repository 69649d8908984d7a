"""The first success came at trial 50. Does that contradict the prior for the chance of success?

Under Beta(1, c) the p-value is c / (c + 49). A uniform prior is not safe from conflict, since it
expects an early success. A uniform grid is worse, and a coarse one, with no small chances, worst.
"""

import numpy as np

import ppl_bayes as pb

priors = {
    "uniform": pb.Beta(1, 1),
    "Beta(1, 20)": pb.Beta(1, 20),
    "grid of 10": pb.Finite(np.arange(1, 11) / 10),
    "grid of 100": pb.Finite(np.arange(1, 101) / 100),
}
fits = {name: pb.GeometricModel(prior).fit([50]) for name, prior in priors.items()}
for name, fit in fits.items():
    check = fit.check_prior()["theta"]
    print(f"{name}: p = {check.p_value:.3g}, {'no conflict' if check.passed else 'conflict'}")

for name in ("Beta(1, 20)", "grid of 100"):
    print(f"\nThe posterior under the prior {name!r}")
    print(pb.compare(fits[name], fits[name].sample(seed=1)))
