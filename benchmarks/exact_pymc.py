"""The exact fit of a user's PyMC model against a warm pm.sample, each with its compilation."""

import numpy as np
import pymc as pm
from scipy import special
from timing import header, machine, row, seconds, written

import ppl_bayes as pb

RNG = np.random.default_rng(0)


def binomial_groups(count, centred=False):
    n = RNG.integers(40, 400, count)
    deaths = RNG.binomial(n, special.expit(RNG.normal(-2.5, 0.5, count)))
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 2), pm.HalfNormal("tau", 1)
        if centred:
            logit = pm.Normal("logit", mu, tau, shape=count)
        else:
            logit = mu + tau * pm.Normal("z", shape=count)
        pm.Binomial("y", n, logit_p=logit, observed=deaths)
    return model


def random_intercepts(count):
    group, x = np.repeat(np.arange(count), 10), RNG.normal(size=10 * count)
    y = RNG.normal(RNG.normal(size=count)[group] + x)
    with pm.Model() as model:
        intercept = pm.Normal("a", pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 2), shape=count)
        mean = intercept[group] + pm.Normal("b", 0, 5) * x
        pm.Normal("y", mean, pm.HalfNormal("sigma", 2), observed=y)
    return model


def logistic(rows):
    x = RNG.normal(size=(rows, 2))
    y = RNG.random(rows) < special.expit(x.sum(axis=1))
    with pm.Model() as model:
        logit = pm.Normal("mu", 0, 2) + x @ pm.Normal("b", 0, 2, shape=2)
        pm.Bernoulli("y", logit_p=logit, observed=y)
    return model


MODELS = {
    "12 binomial groups": lambda: binomial_groups(12),
    "12 binomial groups, centred": lambda: binomial_groups(12, centred=True),
    "200 binomial groups": lambda: binomial_groups(200),
    "Logistic regression, 3 parameters, 1,000 rows": lambda: logistic(1000),
    "20 random intercepts and 4 parameters, 200 rows": lambda: random_intercepts(20),
}


def sample(model):
    pm.sample(
        model=model, chains=4, progressbar=False, quiet=True, compute_convergence_checks=False
    )


if __name__ == "__main__":
    machine()
    header("Model", "`exact()`", "With one marginal", "`pm.sample`", "`exact()` over `pm.sample`")
    for name, new_model in MODELS.items():
        fit = seconds(lambda model: pb.from_pymc(model).exact(), new_model)
        whole = seconds(lambda model: pb.from_pymc(model).exact().posterior("mu").hpd(), new_model)
        peer = seconds(sample, new_model)
        row(name, written(fit), written(whole), written(peer), f"{fit / peer:.2g}")
