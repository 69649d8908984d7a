"""The time that no exact method should exceed: one warm ``pm.sample`` of a small normal model."""

import logging
import warnings

import numpy as np
import pymc as pm

logging.getLogger("pymc").setLevel(logging.ERROR)
warnings.simplefilter("ignore", FutureWarning)
rng = np.random.default_rng(1)


def measurements(n=None):
    return rng.normal(rng.normal(), 1.2, n or rng.integers(25, 36))


def plain_model(y):
    with pm.Model() as model:
        precision = pm.Gamma("precision", 3, 4)
        pm.Normal("y", pm.Normal("mu", 0, tau=precision / 4), tau=precision, observed=y)
    return model


def pm_sample(y):
    return pm.sample(model=plain_model(y), chains=4, progressbar=False, quiet=True)
