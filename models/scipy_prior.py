"""What if the prior that says what we believe is not conjugate?

A log-normal prior puts the air conditioning's failure rate within a factor of about 7 of one in 150
hours. Any SciPy distribution will do for a model with one parameter: quadrature keeps it exact.
"""

from pathlib import Path

import pandas as pd
from scipy import stats

import ppl_bayes as pb

hours = pd.read_csv(Path(__file__).parents[1] / "data" / "aircondit.csv")["hours"]

fit = pb.ExponentialModel(stats.lognorm(s=0.75, scale=1 / 150)).fit(hours)
print("Method:", fit.method)
print(fit.check_prior())
print("Mean life:", fit.posterior(lambda rate: 1 / rate).hpd())
print(pb.compare(fit, fit.sample(seed=1)))
