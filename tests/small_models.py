"""Published PyMC models whose posteriors or marginal likelihoods are known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm

DATA = Path(__file__).parents[1] / "data"
COACHING = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def bioassay():
    """Deaths among five animals at each of four doses (Racine and others, 1986)."""
    log_dose = np.array([-0.86, -0.3, -0.05, 0.73])
    with pm.Model() as model:
        a, b = pm.Normal("a", 0, 5), pm.Normal("b", 0, 20)
        pm.Binomial("y", 5, logit_p=a + b * log_dose, observed=[0, 1, 3, 5])
    return model


def centred_schools():
    """The effect of coaching in eight schools (Rubin, 1981)."""
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        theta = pm.Normal("theta", mu, tau, shape=8)
        pm.Normal("y", theta, ERRORS, observed=COACHING)
    return model


def noncentred_schools():
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=8))
        pm.Normal("y", theta, ERRORS, observed=COACHING)
    return model


def pumps():
    """Failures of ten pumps in thousands of hours (Gaver and O'Muircheartaigh, 1987)."""
    service = np.array([94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5])
    with pm.Model() as model:
        alpha, beta = pm.Exponential("alpha", 1), pm.Gamma("beta", 0.1, 1)
        rate = pm.Gamma("rate", alpha, beta, shape=10)
        pm.Poisson("y", rate * service, observed=[5, 1, 5, 14, 3, 19, 1, 1, 4, 22])
    return model


def coal():
    """A change in the yearly rate of disasters in British coal mines (Jarrett, 1979)."""
    counts = pd.read_csv(DATA / "coal.csv").disasters.to_numpy()
    with pm.Model() as model:
        last = pm.DiscreteUniform("last", 0, len(counts) - 1)
        before, after = pm.Exponential("before", 0.5), pm.Exponential("after", 0.5)
        pm.Poisson(
            "y", pm.math.where(np.arange(len(counts)) <= last, before, after), observed=counts
        )
    return model


def upper_end():
    """The data bound the parameter from below."""
    with pm.Model() as model:
        top = pm.Pareto("top", 2, 1)
        pm.Uniform("y", 0, top, observed=[0.4, 3.1, 2.2, 1.7, 2.9])
    return model


def sleep():
    """Extra hours of sleep (Cushny and Peebles, 1905), under the priors of the default t test."""
    with pm.Model() as model:
        sigma, delta = pm.math.exp(pm.Flat("log_sigma")), pm.Cauchy("delta", 0, np.sqrt(0.5))
        pm.Normal(
            "y", delta * sigma, sigma, observed=[1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4]
        )
    return model


def pima():
    """Diabetes in 532 Pima women (Smith and others, 1988)."""
    women = pd.read_csv(DATA / "pima.csv")
    measured = women.drop(columns="type")
    design = np.column_stack([np.ones(len(women)), (measured - measured.mean()) / measured.std()])
    with pm.Model() as model:
        b = pm.Normal("b", 0, 10, shape=5)
        pm.Bernoulli("y", logit_p=design @ b, observed=women.type.eq("Yes").to_numpy())
    return model
