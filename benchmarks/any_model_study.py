"""Measure the checks for any PyMC model: accuracy, false alarms, power, speed and size.

Run ``python benchmarks/any_model_study.py``, or name some of the parts after it. Each part prints
a Markdown table. Every reference value is computed here with SciPy.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import nutpie
import pymc as pm
from scipy import stats

import ppl_bayes as pb
from ppl_bayes.numerics import quiet
from ppl_bayes.updates.sampling.forward import Simulator
from ppl_bayes.updates.sampling.structure import find_roles
from ppl_bayes.verbs.pymc_checks.conflict import prior_check
from ppl_bayes.verbs.pymc_checks.objective import ModelObjective

type Array = np.typing.NDArray[Any]
type Exact = Callable[[Array], dict[str, Array]]

LEVEL = 0.05
N = 20
COVARIATES = np.random.default_rng(0).normal(size=(100, 3))
SCHOOL_ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def row(*cells: object) -> None:
    """Print one row of a table."""
    print(
        "|",
        " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def header(*titles: str) -> None:
    """Start a table."""
    print()
    row(*titles)
    row(*["---"] * len(titles))


def density_tail(law: Any, values: Array) -> Array:
    """Give P(density <= density at each value) for a SciPy distribution."""
    if hasattr(law, "pmf"):
        mass = law.pmf(np.arange(law.isf(1e-10) + 1))
        return np.array([mass[mass <= law.pmf(value) * (1 + 1e-9)].sum() for value in values])
    levels = np.sort(law.logpdf(law.ppf((np.arange(50_000) + 0.5) / 50_000)))
    return np.searchsorted(levels, law.logpdf(values)) / len(levels)


def bernoulli(shift: float = 1) -> Exact:
    """Add a Bernoulli-beta model to the context. `shift` moves its prior."""
    pm.Bernoulli("y", pm.Beta("theta", 3 * shift, 12), observed=np.zeros(2 * N))
    return lambda y: {"theta": density_tail(stats.betabinom(2 * N, 3, 12), y.sum(axis=1))}


def poisson(shift: float = 1) -> Exact:
    """Add a Poisson-gamma model."""
    pm.Poisson("y", pm.Gamma("rate", 2 * shift, 1), observed=np.zeros(N))
    return lambda y: {"rate": density_tail(stats.nbinom(2, 1 / (1 + N)), y.sum(axis=1))}


def exponential(shift: float = 1) -> Exact:
    """Add an exponential-gamma model."""
    pm.Exponential("y", pm.Gamma("rate", 3, 2 * shift), observed=np.ones(N))
    return lambda y: {"rate": density_tail(stats.betaprime(N, 3, scale=2), y.sum(axis=1))}


def normal_mean(shift: float = 1) -> Exact:
    """Add a normal model with a known spread."""
    pm.Normal("y", pm.Normal("mu", shift, 1), 2, observed=np.zeros(N))
    return lambda y: {"mu": density_tail(stats.norm(1, np.sqrt(1 + 4 / N)), y.mean(axis=1))}


def normal_gamma(shift: float = 1) -> Exact:
    """Add a normal model with a gamma prior for its precision."""
    tau = pm.Gamma("tau", 3, 2 * shift)
    pm.Normal("y", pm.Normal("mu", shift, tau=tau), tau=tau, observed=np.zeros(N))
    return lambda y: {
        "tau": density_tail(stats.f(N - 1, 6, scale=2 / 3), y.var(axis=1, ddof=1)),
        "mu": density_tail(stats.t(6, 1, np.sqrt((1 + 1 / N) * 2 / 3)), y.mean(axis=1)),
    }


def logistic(location: float = 0, scale: float = 1) -> None:
    """Add a logistic regression. `location` and `scale` move the priors of its two variables."""
    intercept = pm.Normal("intercept", location / 2, 0.5)
    slopes = pm.Normal("slopes", np.log(scale) * np.array([1, 0, 0]), 0.5)
    y = pm.Data("data", np.arange(100) % 2)
    pm.Bernoulli("y", logit_p=intercept + COVARIATES @ slopes, observed=y)


def student_t(location: float = 0, scale: float = 1) -> None:
    """Add a Student-t model for a location and a scale."""
    mu, sigma = pm.Normal("mu", location, 1), pm.LogNormal("sigma", np.log(scale), 0.5)
    y = pm.Data("data", np.linspace(-2, 2, 50))
    pm.StudentT("y", nu=4, mu=mu, sigma=sigma, observed=y)


def schools(location: float = 0, scale: float = 1, centred: bool = False) -> None:
    """Add the eight schools."""
    mu, tau = pm.Normal("mu", 8 * location, 5), pm.HalfNormal("tau", 5 * scale)
    theta = pm.Normal("theta", mu, tau, shape=8) if centred else mu + tau * pm.Normal("z", shape=8)
    y = pm.Data("data", np.array([28.0, 8, -3, 7, -1, 1, 18, 12]))
    pm.Normal("y", theta, SCHOOL_ERRORS, observed=y)


def line(location: float = 0, scale: float = 1) -> None:
    """Add a straight line, whose residual scale has a vague prior. Its slope is the location."""
    mean = pm.Normal("level", 0, scale) + pm.Normal("slope", 4 * location) * COVARIATES[:50, 0]
    pm.Normal("y", mean, pm.HalfCauchy("sigma", 2), observed=np.zeros(50))


def change(location: float = 0, scale: float = 1) -> None:
    """Add counts whose rate changes at an unknown time."""
    early, late = pm.LogNormal("early", location / 2, 0.5), pm.Exponential("late", 1 / scale)
    last = pm.DiscreteUniform("last", 10, 50)
    pm.Poisson("y", pm.math.switch(np.arange(60) <= last, early, late), observed=np.zeros(60))


CONJUGATE = [bernoulli, poisson, exponential, normal_mean, normal_gamma]
OTHERS: dict[str, Callable[..., None]] = {
    "logistic regression": logistic,
    "Student-t": student_t,
    "eight schools, non-centred": schools,
    "eight schools, centred": partial(schools, centred=True),
    "line, half-Cauchy sigma": line,
    "change point": change,
}


def build(recipe: Callable[..., Any], **changes: float) -> pm.Model:
    """Make a model from a function that adds its variables."""
    with pm.Model() as model:
        recipe(**changes)
    return model


def simulate(model: pm.Model, count: int, rng: np.random.Generator) -> Array:
    """Draw data sets from a model's prior predictive."""
    return Simulator(model, model.observed_RVs, rng)(count)[0]


def run(model: pm.Model, y: Array, rng: np.random.Generator) -> dict[str, Array]:
    """Give each variable's p-values and errors, compiling afresh for every 50 data sets."""
    roles, p_values = find_roles(model), []
    for part in np.array_split(y, max(1, len(y) // 50)):
        check = prior_check(ModelObjective(model, roles, rng), rng)
        p_values += [[found.discrepancy.p_value for found in check.rank([x], 1000)] for x in part]
    cells = [[(np.nan,) * 2 if p is None else (p, p.mcse) for p in each] for each in p_values]
    return dict(zip([rv.name for rv in roles.checked], np.transpose(cells, (1, 2, 0)), strict=True))


def accuracy(rng: np.random.Generator) -> None:
    """Compare with the exact check, on 300 data sets from the prior and 300 from a shifted one."""
    header(
        "Model", "Variable", "Largest error, p < 0.2", "Within 2 MCSE, p ≥ 0.2", "Within 3 MCSE",
        "Power", "Exact power",
    )  # fmt: skip
    for recipe in CONJUGATE:
        with pm.Model() as model:
            exact = recipe()
        y = np.vstack([simulate(each, 300, rng) for each in (model, build(recipe, shift=3.5))])
        truths = exact(y)
        for name, (p, mcse) in run(model, y, rng).items():
            error, low = np.abs(p - truths[name]), truths[name] < 0.2
            covered = [np.mean((error <= k * mcse)[~low]) for k in (2, 3)]
            powers = [np.mean(values[300:] < LEVEL) for values in (p, truths[name])]
            row(recipe.__name__, name, error[low].max(), *covered, *powers)


def alarms(rng: np.random.Generator) -> None:
    """Count alarms on 400 data sets from the prior, and on 50 with each prior misplaced."""
    header("Model", "Variable", "False alarms", "Location misplaced", "Scale misplaced", "Not made")
    for title, recipe in OTHERS.items():
        sources = [(400, {}), (50, {"location": 5}), (50, {"scale": 12})]
        data = [simulate(build(recipe, **changes), n, rng) for n, changes in sources]
        results = [run(build(recipe), y, rng) for y in data]
        for name in results[0]:
            p_values = [result[name][0] for result in results]
            lacking = np.isnan(np.concatenate(p_values)).mean()
            row(title, name, *(np.mean(p < LEVEL) for p in p_values), lacking)


def speed(rng: np.random.Generator) -> None:
    """Time the check, compilation included, and 1,000 refits by nutpie, compilation left out."""
    header("Model", "Check, s", "1,000 refits, s", "Ratio")
    for title, recipe in list(OTHERS.items())[:3]:  # centred schools would only slow NUTS
        model = build(recipe)
        start = time.perf_counter()
        pb.from_pymc(model, seed=rng).check_prior()
        ours = time.perf_counter() - start
        compiled = nutpie.compile_pymc_model(model)
        data = simulate(model, 1000, rng)
        start = time.perf_counter()
        for seed, y in enumerate(data):
            refit = compiled.with_data(data=y)
            nutpie.sample(
                refit,
                draws=500,
                chains=2,
                cores=1,
                seed=seed,
                progress_bar=False,
                save_warmup=False,
            )
        theirs = time.perf_counter() - start
        row(title, f"{ours:.1f}", f"{theirs:.0f}", f"{theirs / ours:.0f}")


def size(rng: np.random.Generator) -> None:
    """Time large models, each with one prior misplaced."""

    def long() -> None:
        y = rng.normal(5, 1, 100_000)
        pm.Normal("y", pm.Normal("mu"), pm.HalfNormal("sigma", 2), observed=y)

    def wide() -> None:
        x = rng.normal(size=(500, 200))
        y = rng.normal(x @ np.append(30, rng.normal(size=199)))
        pm.Normal("y", x @ pm.Normal("b", shape=200), pm.HalfNormal("sigma", 2), observed=y)

    def grouped() -> None:
        group = np.arange(1000) % 200
        theta = pm.Normal("theta", pm.Normal("mu"), pm.HalfNormal("tau"), shape=200)
        y = rng.normal(rng.normal(0, 6, 200)[group])
        pm.Normal("y", theta[group], pm.HalfNormal("sigma", 2), observed=y)

    header("Model", "Seconds", "p-values")
    titles = ["100,000 observations", "200 slopes, 500 rows", "200 groups, 1,000 rows"]
    for title, recipe in zip(titles, (long, wide, grouped), strict=True):
        start = time.perf_counter()
        results = pb.from_pymc(build(recipe), seed=rng).check_prior()
        found = ", ".join(f"{name} {result.p_value:.3f}" for name, result in results.items())
        row(title, f"{time.perf_counter() - start:.0f}", found)


def calibration(rng: np.random.Generator) -> None:
    """Calibrate the Student-t model on its own data, and on data with normal errors."""

    def normal_errors() -> None:
        mu, sigma = pm.Normal("mu", 0, 1), pm.LogNormal("sigma", 0, 0.5)
        pm.Normal("y", mu, sigma, observed=np.zeros(50))

    header("Simulator", "p for mu", "p for sigma")
    for title, simulator in [("the model", None), ("normal errors", build(normal_errors))]:
        result = pb.calibrate(build(student_t), seed=rng, simulator=simulator)
        row(title, *(f"{p:.2g}" for p in result.p_values.values()))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, accuracy, alarms, size, calibration)}
    for chosen in sys.argv[1:] or parts:
        quiet(parts[chosen])(np.random.default_rng(1))
