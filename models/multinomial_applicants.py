"""Which of six large departments at Berkeley did women apply to in 1973?

Few chose A and B, which admitted most of their applicants, though half of the men did.
"""

from pathlib import Path

import pandas as pd

import ppl_bayes as pb

berkeley = pd.read_csv(Path(__file__).parents[1] / "data" / "berkeley.csv")
applied = berkeley.pivot(index="department", columns="gender", values="applied")

model = pb.MultinomialModel(pb.Dirichlet(dict.fromkeys(applied.index, 1)))
fits = {gender: model.fit(counts=counts.to_dict()) for gender, counts in applied.items()}

for gender, fit in fits.items():
    share = fit.posterior(lambda A, B: A + B)
    print(f"Share of {gender} applicants who chose A or B: {share.mean():.2f}; {share.hpd()}")

women = fits["female"]
print("\nThe next woman's choice:", women.predictive())
print(women.check_prior())
print(pb.compare(women, women.sample(seed=1)))
