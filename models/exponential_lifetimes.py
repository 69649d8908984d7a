"""How long does an aircraft's air conditioning run between failures?

Twelve intervals give the mean life and the chance of lasting 100 hours. Had each been watched for
only 120 hours, the longer ones would be censored: known to have lasted that long, and no more.
"""

from pathlib import Path

import pandas as pd

import ppl_bayes as pb


def mean_life(rate):
    return 1 / rate


hours = pd.read_csv(Path(__file__).parents[1] / "data" / "aircondit.csv")["hours"]
model = pb.ExponentialModel(pb.Gamma.elicit(1 / 1000, 1 / 20))  # a mean life of 20 to 1,000 hours

fits = {
    "Every failure seen": model.fit(hours),
    "Censored at 120 hours": model.fit(hours.clip(upper=120), censored=hours > 120),
}
for name, fit in fits.items():
    print(f"{name}\n{fit.check_model()}\n{fit.check_prior()}")
    life = fit.posterior(mean_life)
    print(f"Mean life: {life.mean():.0f} hours; {life.hpd()}")
    print(f"Chance of lasting 100 hours: {fit.predictive().sf(100):.3f}")
    print(pb.compare(fit, fit.sample(seed=1)), end="\n\n")
