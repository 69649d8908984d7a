"""A hierarchical fit with the intervals of mu, tau and every effect, beside a warm pm.sample.

Given a number of studies, it measures the checks' false alarms instead.
"""

import sys
import time
import tracemalloc

import numpy as np
import pymc as pm
from scipy import special, stats
from timing import header, machine, row, seconds, written

import ppl_bayes as pb

RNG = np.random.default_rng(0)
PRIORS = {"mu": pb.Normal(0, 2), "tau": stats.halfnorm(scale=1)}


def estimates(groups):
    se = RNG.uniform(0.2, 0.8, groups)
    return {"mean": RNG.normal(RNG.normal(0.5, 0.4, groups), se), "se": se}


def counts(groups, most=200):
    n = RNG.integers(20, most, groups)
    return {"n": n, "successes": RNG.binomial(n, special.expit(RNG.normal(-1, 0.5, groups)))}


def ours(family):
    model = pb.HierarchicalModel(family, **PRIORS)

    def task(data):
        fit = model.fit(**data)
        return [fit.posterior(name).interval() for name in ("mu", "tau", "effect")]

    return task


def peer(data):
    """Write the non-centred model, sample it with PyMC's defaults, and take the same intervals."""
    with pm.Model():
        mu, tau = pm.Normal("mu", 0, 2), pm.HalfNormal("tau", 1)
        u = mu + tau * pm.Normal("z", shape=len(next(iter(data.values()))))
        if "se" in data:
            pm.Normal("y", pm.Deterministic("effect", u), data["se"], observed=data["mean"])
        else:
            effect = pm.Deterministic("effect", pm.math.sigmoid(u))
            pm.Binomial("y", data["n"], effect, observed=data["successes"])
        draws = pm.sample(
            chains=4, progressbar=False, quiet=True, compute_convergence_checks=False
        ).posterior
    return [
        np.quantile(draws[name], [0.025, 0.975], axis=(0, 1)) for name in ("mu", "tau", "effect")
    ]


def ratios():
    header("Data", "ppl_bayes", "pm.sample", "Ratio", "Target")
    for name, family, new_data, target in (
        ("12 estimates with standard errors", pb.NormalMeanModel, lambda: estimates(12), 50),
        ("12 binomial groups", pb.BernoulliModel, lambda: counts(12), 10),
        ("2,000 binomial groups", pb.BernoulliModel, lambda: counts(2000), 5),
    ):
        same = new_data()  # so that the peer compiles nothing again
        own, theirs = seconds(ours(family), new_data, budget=3), seconds(peer, lambda d=same: d)
        row(name, written(own), written(theirs), f"{theirs / own:.1f}×", f"{target}×")


def growth():
    """Sizes up to 100,000 make nearly every group distinct, so that none share their work."""
    header("Binomial groups", "Time", "For each group", "Peak memory")
    for groups in (1_000, 10_000, 100_000):
        task, data = ours(pb.BernoulliModel), counts(groups, 100_000)
        tracemalloc.start()
        start = time.perf_counter()
        task(data)
        taken, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        row(f"{groups:,}", written(taken), written(taken / groups), f"{peak / 1e6:,.0f} MB")


def levels(studies):
    """Count the false alarms at 5%, on uneven groups whose parameters come from the priors."""
    header("Eight groups of", "Model check", "Prior check", "tau", "mu")
    for name, family, simulate in (
        (
            "estimates",
            pb.NormalMeanModel,
            lambda u, n: {"mean": RNG.normal(u, n**-0.5), "se": n**-0.5},
        ),
        (
            "binomial counts",
            pb.BernoulliModel,
            lambda u, n: {"n": n, "successes": RNG.binomial(n, special.expit(u))},
        ),
        (
            "events",
            pb.PoissonModel,
            lambda u, n: {"exposure": n, "total": RNG.poisson(n * np.exp(u))},
        ),
        ("censored lives", pb.ExponentialModel, lives),
    ):
        model, alarms = pb.HierarchicalModel(family, **PRIORS), []
        for _ in range(studies):
            u = RNG.normal(PRIORS["mu"].rvs(seed=RNG), PRIORS["tau"].rvs(random_state=RNG), 8)
            fit = model.fit(**simulate(u, np.exp(RNG.uniform(0.7, 5.3, 8)).astype(int)))
            prior = fit.check_prior()
            alarms.append(
                [not fit.check_model(), not prior, *(c.p_value < 0.05 for c in prior.values())]
            )
        row(name, *(f"{share:.1%}" for share in np.mean(alarms, axis=0)))


def lives(u, n):
    """Watch each group's lives until time 1."""
    times = [RNG.exponential(np.exp(-own), size) for own, size in zip(u, n, strict=True)]
    total, censored = np.transpose([(np.minimum(t, 1).sum(), np.sum(t > 1)) for t in times])
    return {"n": n, "total": total, "censored": censored}


if __name__ == "__main__":
    machine()
    if sys.argv[1:]:
        levels(int(sys.argv[1]))
    else:
        ratios()
        growth()
