"""A row for each family and kind of prior: a model, and a simulator that shares no code with it."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
from scipy import stats

import ppl_bayes as pb

TABLE = {0.2: [0.6, 0.3, 0.1], 0.5: [0.3, 0.4, 0.3], 0.9: [0.2, 0.3, 0.5]}
ROWS = pd.DataFrame({"x": np.linspace(-1, 2, 12), "g": list("ab") * 6})


def from_the_manual():
    """Run the architecture page's example as a module, so that its classes can be pickled."""
    page = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text("utf-8")
    module = sys.modules["own_family"] = ModuleType("own_family")
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], vars(module))
    return module


own_family = from_the_manual()


@dataclass
class Row:
    model: pb.Model
    psi: str
    simulate: Callable  # (rng, n) -> the true psi, the data
    log_likelihood: Callable  # (data, **parameters) -> its value
    continuous: tuple[str, ...] = ()  # the checks whose p-values are exactly uniform
    extra: str | None = None  # a column that comes with the data, which are then a frame
    studies: int = 250  # how many data sets a test of frequencies can afford

    def given(self, x):
        """Give the arguments that pass these data to ``fit``."""
        return {"data": x.y, self.extra: x[self.extra]} if self.extra else {"data": x}

    def fit(self, x, model=None, **options):
        return (model or self.model).fit(**self.given(x), **options)

    def data(self, seed=0, n=24):
        return self.simulate(np.random.default_rng(seed), n)[1]

    @property
    def planned(self):
        return self.model.at(ROWS) if hasattr(self.model, "at") else self.model

    @property
    def at(self):
        return {"at": ROWS[:2]} if hasattr(self.model, "at") else {}


def scalar(prior, sampling):
    def simulate(rng, n):
        theta = prior.rvs(random_state=rng)
        return theta, sampling(theta).rvs(n, random_state=rng)

    def log_likelihood(x, **named):
        law = sampling(*named.values())
        return (law.logpmf(x) if hasattr(law, "pmf") else law.logpdf(x)).sum()

    return simulate, log_likelihood


def normal(rng, n):
    sigma = rng.gamma(3, 1 / 4) ** -0.5
    mu = rng.normal(1, 2 * sigma)
    return mu, rng.normal(mu, sigma, n)


def normal_by_name(rng, n):
    mu = rng.normal(1, 2)
    return mu, rng.normal(mu, rng.gamma(4, 1 / 2), n)


def normal_likelihood(x, mu, sigma):
    return stats.norm.logpdf(x, mu, sigma).sum()


def estimates(rng, n):
    mu, se = rng.normal(1, 2), rng.uniform(1, 5, n)
    return mu, pd.DataFrame({"y": rng.normal(mu, se), "se": se})


def binomial(rng, n):
    theta, trials = rng.beta(2, 3), rng.integers(2, 9, n)
    return theta, pd.DataFrame({"y": rng.binomial(trials, theta), "trials": trials})


def amounts(rng, n):
    shape = rng.gamma(8, 1 / 2)
    return shape, rng.gamma(shape, 1 / rng.gamma(3, 1 / 2), n)


def table(rng, n):
    theta = rng.choice(list(TABLE), p=[0.5, 0.3, 0.2])
    return theta, rng.choice(3, n, p=TABLE[theta])


def multinomial(rng, n):
    shares = rng.dirichlet([2, 3, 5])
    return shares[0], rng.choice(list("abc"), n, p=shares)


def line(rng, n, sigma, unit):
    frame = ROWS.iloc[np.arange(n) % 12].reset_index(drop=True)
    a, slope, b = rng.normal([0, 1, 0], np.array([2, 0.5, 1]) * unit)
    return slope, frame.assign(y=rng.normal(a + slope * frame.x + b * (frame.g == "b"), sigma))


def regression(rng, n):
    sigma = rng.gamma(3, 1 / 4) ** -0.5
    return line(rng, n, sigma, unit=sigma)


def regression_by_name(rng, n):
    return line(rng, n, rng.gamma(4, 1 / 3), unit=1)


def regression_likelihood(frame, sigma, **terms):
    mean = terms["Intercept"] + terms["x"] * frame.x + terms["g[T.b]"] * (frame.g == "b")
    return stats.norm.logpdf(frame.y, mean, sigma).sum()


FAMILIES = {
    "table": Row(
        pb.TableModel(pb.Finite(list(TABLE), [0.5, 0.3, 0.2]), TABLE),
        "theta",
        table,
        lambda x, theta: np.log(TABLE[theta])[x].sum(),
    ),
    "bernoulli": Row(
        pb.BernoulliModel(pb.Beta(2, 3)), "theta", *scalar(stats.beta(2, 3), stats.bernoulli)
    ),
    "geometric": Row(
        pb.GeometricModel(pb.Beta(4, 6)), "theta", *scalar(stats.beta(4, 6), stats.geom)
    ),
    "normal mean": Row(
        pb.NormalMeanModel(pb.Normal(1, 2), sigma=3),
        "mu",
        *scalar(stats.norm(1, 2), lambda mu: stats.norm(mu, 3)),
        ("variance", "mu"),
    ),
    "normal": Row(
        pb.NormalModel(pb.NormalGamma(1, 2, 3, 4)),
        "mu",
        normal,
        normal_likelihood,
        ("skewness", "kurtosis", "sigma2", "mu"),
    ),
    "poisson": Row(
        pb.PoissonModel(pb.Gamma(3, 2)), "rate", *scalar(stats.gamma(3, scale=1 / 2), stats.poisson)
    ),
    "exponential": Row(
        pb.ExponentialModel(pb.Gamma(3, 2)),
        "rate",
        *scalar(stats.gamma(3, scale=1 / 2), lambda rate: stats.expon(scale=1 / rate)),
        ("dispersion", "rate"),
    ),
    "multinomial": Row(
        pb.MultinomialModel(pb.Dirichlet({"a": 2, "b": 3, "c": 5})),
        "a",
        multinomial,
        lambda x, **shares: np.log([shares[label] for label in x]).sum(),
    ),
    "regression": Row(
        pb.RegressionModel("y ~ x + g", pb.NormalGamma([0, 1, 0], [2, 0.5, 1], 3, 4)),
        "x",
        regression,
        regression_likelihood,
        ("skewness", "kurtosis", "sigma2", "coefficients"),
    ),
}

COLUMNS = {
    "estimates": Row(
        pb.NormalMeanModel(pb.Normal(1, 2)),
        "mu",
        estimates,
        lambda x, mu: stats.norm.logpdf(x.y, mu, x.se).sum(),
        ("variance", "mu"),
        extra="se",
        studies=100,
    ),
    "binomial": Row(
        pb.BernoulliModel(pb.Beta(2, 3)),
        "theta",
        binomial,
        lambda x, theta: stats.binom.logpmf(x.y, x.trials, theta).sum(),
        extra="trials",
        studies=60,
    ),
}

BY_NAME = {
    "normal by name": Row(
        pb.NormalModel({"mu": pb.Normal(1, 2), "sigma": pb.Gamma(4, 2)}),
        "mu",
        normal_by_name,
        normal_likelihood,
        ("skewness", "kurtosis", "sigma2", "mu"),
        studies=40,
    ),
    "regression by name": Row(
        pb.RegressionModel(
            "y ~ x + g",
            {
                "sigma": pb.Gamma(4, 3),
                "g": pb.Normal(0, 1),
                "x": pb.Normal(1, 0.5),
                "Intercept": pb.Normal(0, 2),
            },
        ),
        "x",
        regression_by_name,
        regression_likelihood,
        ("skewness", "kurtosis", "sigma2", "coefficients"),
        studies=30,
    ),
    "own family": Row(
        pb.Model(own_family.GammaAmounts(), {"shape": pb.Gamma(8, 2), "rate": pb.Gamma(3, 2)}),
        "shape",
        amounts,
        lambda x, shape, rate: stats.gamma.logpdf(x, shape, scale=1 / rate).sum(),
        studies=30,
    ),
}


def with_prior(row, prior):
    """Give the row's model under another prior."""
    kind = type(row.model)
    if kind is pb.Model:
        return kind(row.model.family, prior)
    if kind is pb.TableModel:
        return kind(prior, TABLE)
    if kind is pb.RegressionModel:
        return kind(row.model.formula, prior)
    return kind(prior, row.model.sigma) if kind is pb.NormalMeanModel else kind(prior)


REFERENCE = {
    f"{name} reference": replace(row, model=with_prior(row, "reference"))
    for name, row in FAMILIES.items()
    if name in ("normal mean", "normal", "regression")
}


def join(first, second):
    if isinstance(first, pd.DataFrame):
        return pd.concat([first, second], ignore_index=True)
    return np.concatenate([first, second])
