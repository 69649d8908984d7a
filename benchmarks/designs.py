"""Trial designs and contrasts, each beside its peer, in one run."""

import logging

import numpy as np
import pymc as pm
from scipy import integrate, special, stats
from timing import header, machine, row, seconds, written

import ppl_bayes as pb

logging.getLogger("pymc").setLevel(logging.ERROR)
rng = np.random.default_rng(0)
BETTER, LITTLE = ("difference", (0, 1), 0.975), ("difference", (-1, 0.02), 0.9)
WEIGHTS, NULLS = np.array([0.5, 0.3, 0.2]), np.linspace(0.1, 0.6, 11)
FIVE = [(100 * k, 100 * k) for k in range(1, 6)]


def history():
    """Give the shapes of a new control prior, so that nothing is remembered from the last."""
    return np.array([[19, 58], [3.5, 9.4], [1, 1]]) * rng.uniform(0.9, 1.1, (3, 2))


def binary(shapes, n, futility=None):
    control = pb.BernoulliModel(pb.Mixture([pb.Beta(*own) for own in shapes], WEIGHTS))
    return pb.Design((pb.BernoulliModel(pb.Beta(0.5, 1)), control), n, BETTER, futility)


def normal(shapes, n):
    control = pb.Mixture([pb.Normal(0, 88 / own.sum() ** 0.5) for own in shapes], WEIGHTS)
    arms = [pb.NormalMeanModel(prior, sigma=88) for prior in ("reference", control)]
    rules = ("difference", (0, np.inf), 0.975), ("difference", (-np.inf, 5), 0.9)
    return pb.Design(arms, n, *rules)


def from_history():
    """Give a control prior that is a new hierarchical fit's own law, with no approximation."""
    model = pb.HierarchicalModel(pb.BernoulliModel, mu=pb.Normal(0, 2), tau=stats.halfnorm())
    past = model.fit(n=np.full(8, 60), successes=rng.binomial(60, rng.beta(10, 30, 8)))
    return pb.BernoulliModel(past.posterior("new_effect"))


def borrowing(control):
    design = pb.Design((pb.BernoulliModel(pb.Beta(0.5, 1)), control), (2, 1), BETTER)
    return design.sample_size(0.9, (0.4, 0.25))


def walked(shapes, m=1000, k=500, at=(0.3, 0.25)):
    """Walk the boundary with one integral at each step, and sum the binomial tails beyond it."""

    def succeeds(a, b):
        alpha, beta = shapes[:, 0] + b, shapes[:, 1] + k - b
        scale = special.betaln(alpha, beta)
        logs = np.log(special.softmax(np.log(WEIGHTS) + scale - special.betaln(*shapes.T))) - scale

        def integrand(p):
            density = np.exp(logs + (alpha - 1) * np.log(p) + (beta - 1) * np.log1p(-p)).sum()
            return density * special.betainc(1 + m - a, 0.5 + a, 1 - p)

        return integrate.quad(integrand, 0, 1, points=[(b + 1) / (k + 2)])[0] > BETTER[2]

    least, a = [], 0
    for b in range(k + 1):
        while a <= m and not succeeds(a, b):
            a += 1
        least.append(a)
    return stats.binom.pmf(range(k + 1), k, at[1]) @ stats.binom.sf(np.subtract(least, 1), m, at[0])


def pm_sample(_):
    with pm.Model() as model:
        pm.Binomial("y", [200, 100], pm.Beta("theta", 1, 1, shape=2), observed=[70, 25])
    return pm.sample(model=model, chains=4, progressbar=False, quiet=True)


def compare(task, ours, peer, theirs, new=history):
    time = seconds(ours, new)
    ratio = theirs / time
    row(task, written(time), peer, written(theirs), f"{ratio:,.{0 if ratio >= 10 else 1}f}×")


if __name__ == "__main__":
    machine()
    shapes = history()
    assert np.isclose(walked(shapes), binary(shapes, (1000, 500)).power((0.3, 0.25)).value, 0, 1e-9)
    walk, sample = seconds(walked, history), seconds(pm_sample, history)
    kept = binary(shapes, (1000, 500))

    header("Task", "Time", "Peer", "Peer's time", "Ratio")
    for task, ours in {
        "Power at 1,000:500": lambda s: binary(s, (1000, 500)).power((0.3, 0.25)),
        "The same design at another truth": lambda _: kept.power((rng.uniform(0.25, 0.35), 0.25)),
        "Assurance at 1,000:500": lambda s: binary(s, (1000, 500)).power(),
    }.items():
        compare(task, ours, "SciPy walk", walk)
    for task, ours in {
        "Power at 100,000:100,000": lambda s: binary(s, (10**5, 10**5)).power((0.255, 0.25)),
        "Five looks to 500:500": lambda s: binary(s, FIVE, LITTLE).power((0.33, 0.25)),
        "The same, for assurance": lambda s: binary(s, FIVE, LITTLE).power(),
        "The same, for normal means": lambda s: normal(s, FIVE).power((15, 0)),
        "`sample_size`, near 240:120": lambda s: binary(s, (2, 1)).sample_size(0.9, (0.4, 0.25)),
        "`sample_size`, near 900:450": lambda s: binary(s, (2, 1)).sample_size(0.9, (0.33, 0.25)),
        "`sample_size`, three looks": lambda s: binary(
            s, [(2, 1), (4, 2), (6, 3)], LITTLE
        ).sample_size(0.8, (0.45, 0.25)),
        "`threshold` at 1,000:500, 11 truths": lambda s: binary(s, (1000, 500)).threshold(
            0.025, (NULLS, NULLS)
        ),
        "`threshold`, five looks": lambda s: binary(s, FIVE, LITTLE).threshold(0.025, (0.25, 0.25)),
    }.items():
        compare(task, ours, "`pm.sample`", sample)
    compare(
        "`sample_size`, with `new_effect` as a prior",
        borrowing,
        "`pm.sample`",
        sample,
        from_history,
    )
