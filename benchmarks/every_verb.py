"""Time every verb for every family, small and large, so that the slowest shows."""

import sys

import matplotlib
import numpy as np
import pandas as pd
from scipy import stats
from timing import header, row, seconds

import ppl_bayes as pb

matplotlib.use("agg")
rng = np.random.default_rng(0)


def table(n):
    x = rng.normal(size=n)
    return pd.DataFrame({"x": x, "y": 1 + 0.4 * x + rng.normal(size=n)})


def trials(n):
    return rng.random(n) < rng.uniform(0.3, 0.5)


ROWS = {0.2: [0.6, 0.3, 0.1], 0.4: [0.3, 0.4, 0.3], 0.9: [0.2, 0.3, 0.5]}
ROBUST = pb.Mixture([pb.Beta(30, 50), pb.Beta(1, 1)], [0.8, 0.2])
# In each, psi is about 0.4.
FAMILIES = {
    "Table": (
        pb.TableModel(pb.Finite(list(ROWS)), ROWS),
        "theta",
        lambda n: rng.choice(3, n, p=ROWS[0.4]),
    ),
    "Bernoulli": (pb.BernoulliModel(pb.Beta(2, 3)), "theta", trials),
    "Geometric": (pb.GeometricModel(pb.Beta(4, 6)), "theta", lambda n: rng.geometric(0.4, n)),
    "Mean": (pb.NormalMeanModel(pb.Normal(0, 2)), "mu", lambda n: rng.normal(0.4, 1, n)),
    "Normal": (pb.NormalModel(pb.NormalGamma(0, 2, 3, 4)), "mu", lambda n: rng.normal(0.4, 1, n)),
    "Poisson": (pb.PoissonModel(pb.Gamma(3, 5)), "rate", lambda n: rng.poisson(0.4, n)),
    "Exponential": (pb.ExponentialModel(pb.Gamma(3, 5)), "rate", lambda n: rng.exponential(2.5, n)),
    "Multinomial": (
        pb.MultinomialModel(pb.Dirichlet([2, 1, 2])),
        0,
        lambda n: rng.choice(3, n, p=[0.4, 0.2, 0.4]),
    ),
    "Regression": (
        pb.RegressionModel("y ~ x", pb.NormalGamma([0, 0], 2, 3, 4)).at(table(30)),
        "x",
        table,
    ),
    "Mixture": (pb.BernoulliModel(ROBUST), "theta", trials),
    "SciPy prior": (
        pb.NormalMeanModel(stats.cauchy(0, 0.7)),
        "mu",
        lambda n: rng.normal(0.4, 1, n),
    ),
    "By name": (
        pb.NormalModel({"mu": pb.Normal(0, 2), "sigma": stats.halfnorm(scale=2)}),
        "mu",
        lambda n: rng.normal(0.4, 1, n),
    ),
}
TOO_SLOW = {("sample_size", "By name")}  # it takes minutes
NEW_ROWS = {"x": [0.0, 1.0]}
OF_FITS = {
    "hpd": lambda fit, psi: fit.posterior(psi).hpd(),
    "check_model": lambda fit, psi: fit.check_model(),
    "check_prior": lambda fit, psi: fit.check_prior(),
    "predictive hpd": lambda fit, psi: fit.predictive(at=NEW_ROWS if psi == "x" else None).hpd(),
    "test": lambda fit, psi: fit.test(psi, (0.4, np.inf)),
    "decide": lambda fit, psi: fit.decide(psi, "absolute"),
    "evidence": lambda fit, psi: fit.evidence(psi, 0.4),
    "relative_belief": lambda fit, psi: fit.relative_belief(psi).region(),
}
OF_ONE_FIT = {
    "decide, own loss": lambda fit, psi: fit.decide(psi, lambda v, a: np.abs(v - a) ** 1.5),
    "contrast": lambda fit, psi: pb.contrast(fit, fit, psi).posterior("difference").hpd(),
    "sample": lambda fit, psi: fit.sample(),
    "to_datatree": lambda fit, psi: fit.to_datatree(["posterior", "prior"]),
    "report, text": lambda fit, psi: str(fit.report()),
    "report, page": lambda fit, psi: fit.report().to_html(),
}
OF_MODELS = {
    "risk": lambda model, psi, n: model.risk(psi, n=n),
    "bias": lambda model, psi, n: model.bias(psi, 0.4, n=n, delta=0.2),
    "bias of estimation": lambda model, psi, n: model.bias(psi, n=n, delta=0.2),
    "power": lambda model, psi, n: model.power(psi, (0.3, np.inf), n=n, at=0.4),
    "sample_size": lambda model, psi, n: model.sample_size(psi, 0.4, delta=min(0.2, 3 * n**-0.5)),
}
slowest = []


def section(title, verbs, task, size):
    header(f"{title}, ms", *FAMILIES)
    for name, verb in verbs.items():
        cells = dict.fromkeys(FAMILIES, "minutes")
        for family, case in FAMILIES.items():
            if (name, family) not in TOO_SLOW:
                time = task(verb, *case, size)
                slowest.append((time, f"{name}, {family}, {title}"))
                cells[family] = f"{1000 * time:.2g}" if time < 0.01 else f"{1000 * time:.0f}"
        row(name, *cells.values())


def one(verb, model, psi, draw, n):
    return seconds(lambda x: verb(model.fit(x), psi), lambda: draw(n), 0.05, 1)


def batch(verb, model, psi, draw, groups):
    return seconds(
        lambda x: verb(model.fit(x, by=rng.integers(groups, size=len(x))), psi),
        lambda: draw(20 * groups),
        0,
        1,
    )


def planned(verb, model, psi, draw, n):
    return seconds(lambda size: verb(model, psi, size), lambda: n + rng.integers(5), 0, 1)


SECTIONS = {
    "small": ("Fit and verb, n = 30", OF_FITS | OF_ONE_FIT, one, 30),
    "large": ("Fit and verb, n = 100,000", OF_FITS | OF_ONE_FIT, one, 100_000),
    "batch": ("200 groups of about 20", OF_FITS, batch, 200),
    "plan-small": ("Planning, n = 30", OF_MODELS, planned, 30),
    "plan-large": ("Planning, n = 10,000", OF_MODELS, planned, 10_000),
}

if __name__ == "__main__":
    for key in sys.argv[1:] or SECTIONS:
        section(*SECTIONS[key])
    header("Slowest", "Seconds")
    for time, what in sorted(slowest, reverse=True)[:8]:
        row(what, f"{time:.2g}")
