"""Did Berkeley admit men more readily than women in 1973?

Over six large departments together, yes. Within each, no, and A favoured women: they applied
mostly to the departments that admitted the fewest. This is Simpson's paradox.
"""

from pathlib import Path

import pandas as pd

import ppl_bayes as pb

berkeley = pd.read_csv(Path(__file__).parents[1] / "data" / "berkeley.csv")
model = pb.BernoulliModel(pb.Beta(1, 1))


def men_and_women(rows):
    totals = rows.groupby("gender")[["applied", "admitted"]].sum().loc[["male", "female"]]
    return [model.fit(n=n, successes=admitted) for n, admitted in totals.to_numpy()]


men, women = men_and_women(berkeley)
overall = pb.contrast(men, women, "theta")
print("Men's chance less women's:", overall.posterior("difference").hpd())
print("Odds ratio:", overall.posterior("odds_ratio").hpd())
print(overall.evidence("difference", 0))

for department, rows in berkeley.groupby("department"):
    within = pb.contrast(*men_and_women(rows), "theta")
    print(f"Department {department}: {within.posterior('difference').hpd()}")

print(pb.compare(overall, pb.contrast(men.sample(seed=1), women.sample(seed=2), "theta")))
