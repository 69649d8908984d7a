"""Marginal likelihoods by bridge sampling: their speed against SMC, or their error when repeated.

python benchmarks/marginals.py
python benchmarks/marginals.py errors [runs]
"""

import logging
import os
import sys
import time
import warnings
from statistics import median

os.environ.setdefault("TQDM_DISABLE", "1")

import numpy as np
import pymc as pm
from pymc.distributions.transforms import ordered
from scipy import integrate, optimize, special, stats
from timing import header, machine, row, written

import ppl_bayes as pb


def logistic(rng):
    """The answer is by importance sampling from a t law at the mode, to about 0.001."""
    x = np.column_stack([np.ones(400), rng.normal(size=(400, 5))])
    y = rng.random(400) < special.expit(x @ rng.normal(0, 0.7, 6))
    with pm.Model() as model:
        logit = pm.Normal("a", 0, 2) + x[:, 1:] @ pm.Normal("b", 0, 2, shape=5)
        pm.Bernoulli("y", logit_p=logit, observed=y)

    def log_density(b):
        logits = b @ x.T * np.where(y, 1, -1)
        return special.log_expit(logits).sum(axis=-1) + stats.norm.logpdf(b, 0, 2).sum(axis=-1)

    mode = optimize.minimize(lambda b: -log_density(b), np.zeros(6)).x
    p = special.expit(x @ mode)
    law = stats.multivariate_t(mode, np.linalg.inv(x.T * p * (1 - p) @ x + np.eye(6) / 4), df=30)
    draws = law.rvs(100_000, random_state=rng)
    return model, special.logsumexp(log_density(draws) - law.logpdf(draws), b=1 / len(draws))


def over_scale(log_given, prior):
    """Integrate a log likelihood of one scale against its prior."""
    u = np.linspace(-14, 8, 4001)
    logs = np.array([log_given(s) for s in np.exp(u)]) + prior.logpdf(np.exp(u)) + u
    return logs.max() + np.log(integrate.trapezoid(np.exp(logs - logs.max()), u))


def regression(size, rows):
    """Correlated predictors. Given sigma, the response is multivariate normal."""
    rng = np.random.default_rng(size)
    x = rng.normal(size=(rows, size - 1)) + rng.normal(size=(rows, 1))
    y = x @ rng.normal(size=size - 1) + rng.normal(size=rows)
    with pm.Model() as model:
        pm.Normal("y", x @ pm.Normal("b", shape=size - 1), pm.HalfNormal("sigma", 2), observed=y)
    sizes, axes = np.linalg.eigh(x @ x.T)
    turned, sizes = y @ axes, sizes.clip(0)
    given = lambda s: stats.norm.logpdf(turned, 0, np.sqrt(sizes + s**2)).sum()  # noqa: E731
    return model, over_scale(given, stats.halfnorm(scale=2))


def groups(y, errors, centred):
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        if centred:
            theta = pm.Normal("theta", mu, tau, shape=len(y))
        else:
            theta = mu + tau * pm.Normal("z", shape=len(y))
        pm.Normal("y", theta, errors, observed=y)

    def given(tau):
        variances = np.square(errors) + tau**2 + 0 * y
        weight, total = (1 / variances).sum(), (y / variances).sum()
        pooling = total**2 / (weight + 1 / 25) - np.log1p(25 * weight)
        return stats.norm.logpdf(y, 0, np.sqrt(variances)).sum() + pooling / 2

    return model, over_scale(given, stats.halfcauchy(scale=5))


def rates(size):
    """Skewed posteriors, since most counts are 0 or 1."""
    y = np.random.default_rng(size).poisson(1, size)
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 1, 1, shape=size), observed=y)
    return model, stats.nbinom.logpmf(y, 1, 0.5).sum()


def shares():
    alpha, counts = np.full(20, 0.5), np.random.default_rng(0).poisson(3, 20)
    with pm.Model() as model:
        pm.Multinomial("y", counts.sum(), pm.Dirichlet("p", alpha), observed=counts)
    return model, stats.dirichlet_multinomial.logpmf(counts, alpha, counts.sum())


def in_order():
    """Without the order, the two means' posteriors are independent N(y / 2, 1 / 2)."""
    y = np.array([0.5, -0.3])
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", shape=2, transform=ordered, initval=[-1, 1]), observed=y)
    kept = stats.norm.logcdf((y[1] - y[0]) / 2)
    return model, stats.norm.logpdf(y, 0, 2**0.5).sum() + kept + np.log(2)


SCHOOLS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12]), np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
MANY = np.random.default_rng(0).normal(1, 2**0.5, 198), 1.0
KNOWN = [
    ("two means in order", 2, in_order),
    ("logistic regression", 6, lambda: logistic(np.random.default_rng(0))),
    ("eight schools, non-centred", 10, lambda: groups(*SCHOOLS, centred=False)),
    ("eight schools, centred", 10, lambda: groups(*SCHOOLS, centred=True)),
    ("sparse simplex", 19, shares),
    ("regression", 50, lambda: regression(50, 100)),
    ("Poisson rates", 100, lambda: rates(100)),
    ("regression", 200, lambda: regression(200, 400)),
    ("198 groups, non-centred", 200, lambda: groups(*MANY, centred=False)),
]


def timed(task, *arguments, clock=time.perf_counter):
    start = clock()
    return task(*arguments), clock() - start


def by_bridge(model, seed):
    return pb.from_pymc(model, seed=seed).log_marginal


def by_smc(model, seed):
    tree = pm.sample_smc(
        model=model, random_seed=seed, progressbar=False, compute_convergence_checks=False
    )
    logs = np.array(tree.sample_stats["log_marginal_likelihood"].values.tolist(), object)
    last = [
        [x for x in np.hstack(chain) if np.isfinite(x)][-1]
        for chain in logs.reshape(tree.posterior.sizes["chain"], -1)
    ]
    return special.logsumexp(last, b=1 / len(last))


def speed(runs=7):
    """Each run has new data, and so a new model to compile. The first is not counted."""
    found = {by_bridge: [], by_smc: []}
    for seed in range(runs + 1):
        model, right = logistic(np.random.default_rng(seed))
        for method, results in found.items():
            value, seconds = timed(method, model, seed)
            results.append((value - right, seconds))
    (ours, our_time), (theirs, their_time) = (
        (np.sqrt(np.mean([e**2 for e, _ in results[1:]])), median(t for _, t in results[1:]))
        for results in found.values()
    )
    header("Task", "ppl_bayes", "pm.sample_smc", "Ratio", "Error", "SMC's error")
    task = "log_marginal of a logistic regression, 400 rows and 5 slopes"
    ratio = f"{their_time / our_time:.1f}"
    row(task, written(our_time), written(their_time), ratio, f"{ours:.3f}", f"{theirs:.3f}")


def errors(runs=20):
    header("Model", "Parameters", "Mean error", "RMS error", "Mean MCSE", "Within 2 MCSE", "CPU")
    for name, size, make in KNOWN:
        model, right = make()
        found = [timed(by_bridge, model, seed, clock=time.process_time) for seed in range(runs)]
        values, times = zip(*found, strict=True)
        gaps, claimed = np.subtract(values, right), np.array([value.mcse for value in values])
        figures = gaps.mean(), np.sqrt(np.mean(gaps**2)), claimed.mean()
        covered = f"{np.sum(np.abs(gaps) <= 2 * claimed)} of {runs}"
        row(name, str(size), *(f"{x:.3f}" for x in figures), covered, written(median(times)))


if __name__ == "__main__":
    logging.getLogger("pymc").setLevel(logging.ERROR)
    warnings.simplefilter("ignore", UserWarning)
    machine()
    errors(*map(int, sys.argv[2:])) if sys.argv[1:2] == ["errors"] else speed()
