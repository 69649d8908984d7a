"""Each task that a user waits for, beside its peer, in one run. Arguments select tasks."""

import subprocess
import sys
import tracemalloc
from itertools import cycle

import arviz as az
import matplotlib
import numpy as np
import preliz as pz
import pymc as pm
from conjugate.distributions import Beta
from conjugate.models import binomial_beta
from scipy import stats
from timing import header, machine, row, seconds, written
from yardstick import measurements, plain_model, pm_sample

import ppl_bayes as pb

matplotlib.use("agg")
rng = np.random.default_rng(0)
NORMAL, COIN = pb.NormalModel(pb.NormalGamma(0, 2, 3, 4)), pb.BernoulliModel(pb.Beta(2, 8))
BATCH, PART = 100_000, 2_000  # a peer that loops is timed on a part, and scaled up
SIZES = cycle(rng.permutation(range(10, 80)))  # more than the model check remembers its laws for


def trials(size=None):
    n = rng.integers(20, 5001, size)
    return n, rng.binomial(n, rng.beta(2, 8, size))


def of_a_new_size():
    return measurements(next(SIZES))


def workflow(y):
    fit = NORMAL.fit(y)
    regions = [fit.posterior(name).hpd() for name in ("mu", "sigma")]
    return (
        fit.check_model(),
        fit.check_prior(),
        regions,
        fit.predictive().hpd(),
        fit.evidence("mu", 0),
    )


def peer_workflow(y):
    with plain_model(y):
        draws = pm.sample(chains=4, progressbar=False, quiet=True)
        draws.update(pm.sample_prior_predictive())
        pm.sample_posterior_predictive(draws, extend_inferencedata=True, progressbar=False)
    return az.hdi(draws, prob=0.95), az.bayes_factor(
        draws, var_names="mu", ref_vals=float(y.mean())
    )


COLD = """
import ppl_bayes as pb
fit = pb.NormalModel(pb.NormalGamma(0, 2, 3, 4)).fit({y})
fit.check_model(), fit.check_prior(), fit.posterior("mu").hpd()
"""
PEER_COLD = """
import arviz as az, pymc as pm
with pm.Model():
    precision = pm.Gamma("precision", 3, 4)
    pm.Normal("y", pm.Normal("mu", 0, tau=precision / 4), tau=precision, observed={y})
    draws = pm.sample(chains=4, progressbar=False, quiet=True)
    draws.update(pm.sample_prior_predictive())
    pm.sample_posterior_predictive(draws, extend_inferencedata=True, progressbar=False)
az.hdi(draws, prob=0.95)
"""


def process(code):
    return lambda y: subprocess.run(
        [sys.executable, "-c", code.format(y=y.tolist())], check=True, capture_output=True
    )


def posterior(data):
    return COIN.fit(n=data[0], successes=data[1]).posterior("theta")


def peer_interval(data):
    found = binomial_beta(n=data[0], x=data[1], prior=Beta(2, 8))
    return found.dist.ppf([0.025, 0.975] if np.ndim(data[0]) == 0 else [[0.025], [0.975]])


def peer_regions(data):
    n, s = (values[:PART, None] for values in data)
    return az.hdi(rng.beta(2 + s, 8 + n - s, (PART, 4000)), prob=0.95)


def peer_conflicts(data):
    for n, s in zip(data[0][:PART], data[1][:PART], strict=True):
        masses = stats.betabinom.pmf(np.arange(n + 1), n, 2, 8)
        masses[masses <= masses[s] * (1 + 1e-9)].sum()


def size_study(delta):
    return pb.BernoulliModel(pb.Beta(4, 4)).sample_size("theta", 0.5, delta=delta)


def size_rate(delta):
    return pb.PoissonModel(pb.Gamma(3, 5)).sample_size("rate", delta=delta)


def ab_tests():
    n = rng.integers(200, 5001, (2, 300))
    return n, rng.binomial(n, rng.uniform(0.02, 0.3, 300) * rng.uniform(0.85, 1.15, (2, 300)))


def by_contrast(data):
    coin = pb.BernoulliModel(pb.Beta(1, 1))
    a, b = (coin.fit(n=n, successes=s) for n, s in zip(*data, strict=True))
    difference = pb.contrast(a, b).posterior("difference")
    return difference.sf(0), difference.interval()


def by_draws(data):
    n, s = (own[..., None] for own in data)
    a, b = rng.beta(1 + s, 1 + n - s, (2, 300, 20_000))
    return (a > b).mean(axis=1), np.quantile(a - b, [0.025, 0.975], axis=1)


def robust_report(successes):
    model = pb.BernoulliModel(pb.Mixture([pb.Beta(30, 50), pb.Beta(1, 1)], [0.8, 0.2]))
    return pb.contrast(*(model.fit(n=60, successes=s) for s in successes)).report().to_html()


def cauchy_regions(means):
    return pb.NormalMeanModel(stats.cauchy(0, 0.7)).fit(n=20, mean=means).posterior("mu").hpd()


def peer_cauchy_regions(means):
    with pm.Model():
        pm.Normal("mean", pm.Cauchy("mu", 0, 0.7, shape=len(means)), 20**-0.5, observed=means)
        draws = pm.sample(chains=4, progressbar=False, quiet=True, compute_convergence_checks=False)
    return az.hdi(draws, prob=0.95)


def yardstick(_):
    return pm_sample(measurements())


def stated():
    return rng.uniform(0.05, 0.3), rng.uniform(0.5, 0.9)


# The task, its peer, the target ratio, new data, ours, the peer's, and the share that it does.
TASKS = [
    (
        "Normal workflow, n from 10 to 80",
        "PyMC and ArviZ, warm",
        50,
        of_a_new_size,
        workflow,
        peer_workflow,
        1,
    ),
    (
        "New process to a checked posterior",
        "PyMC and ArviZ",
        5,
        measurements,
        process(COLD),
        process(PEER_COLD),
        1,
    ),
    (
        "`sample()`, n about 30",
        "`pm.sample`, warm",
        10,
        measurements,
        lambda y: NORMAL.fit(y).sample(),
        pm_sample,
        1,
    ),
    (
        "`sample()`, n = 1,000,000",
        "`pm.sample`, warm",
        30,
        lambda: measurements(10**6),
        lambda y: NORMAL.fit(y).sample(),
        pm_sample,
        1,
    ),
    (
        "`Beta.elicit`",
        "`preliz.maxent`",
        10,
        stated,
        lambda ends: pb.Beta.elicit(*ends),
        lambda ends: pz.maxent(pz.Beta(), *ends, 0.99, plot=False),
        1,
    ),
    (
        "One fit, equal-tailed interval",
        "conjugate-models",
        3,
        trials,
        lambda d: posterior(d).interval(),
        peer_interval,
        1,
    ),
    (
        "One fit, HPD region",
        "PreliZ's `hdi`",
        2,
        trials,
        lambda d: posterior(d).hpd(),
        lambda d: pz.Beta(2 + d[1], 8 + d[0] - d[1]).hdi(0.95, fmt="none"),
        1,
    ),
    (
        "100,000 fits, HPD regions",
        "4,000 draws each, `az.hdi`",
        20,
        lambda: trials(BATCH),
        lambda d: posterior(d).hpd(),
        peer_regions,
        PART / BATCH,
    ),
    (
        "100,000 fits, conflict p-values",
        "loop over `betabinom.pmf`",
        10,
        lambda: trials(BATCH),
        lambda d: COIN.fit(n=d[0], successes=d[1]).check_prior(),
        peer_conflicts,
        PART / BATCH,
    ),
    (
        "100,000 fits, equal-tailed intervals",
        "conjugate-models",
        1.5,
        lambda: trials(BATCH),
        lambda d: posterior(d).interval(),
        peer_interval,
        1,
    ),
    (
        "`sample_size`, about 10,000 trials",
        "one `pm.sample`, warm",
        1,
        lambda: rng.uniform(0.022, 0.0225),
        size_study,
        yardstick,
        1,
    ),
    (
        "`sample_size` for estimating a Poisson rate",
        "one `pm.sample`, warm",
        1,
        lambda: rng.uniform(0.19, 0.21),
        size_rate,
        yardstick,
        1,
    ),
    (
        "300 A/B tests: P(a > b) and the difference's interval",
        "20,000 draws an arm",
        2,
        ab_tests,
        by_contrast,
        by_draws,
        1,
    ),
    (
        "The HTML report of a contrast, mixture prior",
        "one `pm.sample`, warm",
        1,
        lambda: rng.binomial(60, [0.5, 0.35]),
        robust_report,
        yardstick,
        1,
    ),
    (
        "200 HPD regions under a SciPy prior",
        "one `pm.sample` of all, `az.hdi`",
        10,
        lambda: rng.normal(0.4, 1, 200),
        cauchy_regions,
        peer_cauchy_regions,
        1,
    ),
]


def peak_memory(task, data):
    tracemalloc.start()
    task(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def effective_sizes():
    sizes = []
    for sampler in (lambda y: NORMAL.fit(y).sample().idata, pm_sample):
        draws = [sampler(measurements()) for _ in range(6)]
        each = [
            [az.ess(d, method=m)[v].item() for v in ("mu", "precision")]
            for d in draws
            for m in ("bulk", "tail")
        ]
        sizes.append(np.min(each, axis=1).reshape(-1, 2).mean(axis=0).round())
    print(
        f"\nLeast bulk and tail effective sizes, over 6 runs: {sizes[0]} here, {sizes[1]} by "
        "pm.sample"
    )


def scaling():
    header(
        "10,000,000 observations: fit and both checks",
        "Time over `np.var`'s",
        "Memory over the data's",
    )
    for model, draw in (
        (NORMAL, rng.normal),
        (COIN, lambda size: 1.0 * (rng.random(size) < 0.3)),
        (pb.PoissonModel(pb.Gamma(3, 1)), lambda size: rng.poisson(3, size)),
        (pb.GeometricModel(pb.Beta(2, 2)), lambda size: rng.geometric(0.3, size)),
        (pb.ExponentialModel(pb.Gamma(3, 1)), rng.exponential),
        (pb.MultinomialModel(pb.Dirichlet([1, 2, 3])), lambda size: rng.integers(3, size=size)),
    ):

        def checked(x, model=model):
            fit = model.fit(x)
            return fit.check_model(), fit.check_prior()

        def new(draw=draw):
            return draw(size=10**7)

        ratio = seconds(checked, new) / seconds(np.var, new, 0)
        row(type(model).__name__, f"{ratio:.1f}×", f"{peak_memory(checked, new()) / 8e7:.1f}×")

    def both(data):
        fit = COIN.fit(n=data[0], successes=data[1])
        return fit.check_prior(), fit.posterior().hpd()

    header("Conflict check and HPD region", "Time", "Memory")
    for name, new in {
        "1e12 trials": lambda: (10**12, rng.integers(10**12)),
        "100,000 fits": lambda: trials(BATCH),
        "1,000,000 fits": lambda: trials(10 * BATCH),
    }.items():
        row(name, written(seconds(both, new, least=1)), f"{peak_memory(both, new()) / 1e6:.1f} MB")


if __name__ == "__main__":
    machine()
    header("Task", "Peer", "Ours", "Peer's", "Ratio", "Target")
    for task, peer, target, new_data, ours, theirs, share in TASKS:
        if not sys.argv[1:] or any(word in task for word in sys.argv[1:]):
            mine, other = seconds(ours, new_data), seconds(theirs, new_data, least=2) / share
            row(
                task,
                peer,
                written(mine),
                written(other),
                f"{other / mine:.3g}×",
                f"{target}×" + " MISSED" * (other / mine < target),
            )
    if not sys.argv[1:] or "ess" in sys.argv:
        effective_sizes()
    if not sys.argv[1:] or "scaling" in sys.argv:
        scaling()
