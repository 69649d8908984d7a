"""Designs against whole trials, simulated and analysed with NumPy and SciPy alone."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from families import own_family
from scipy import special, stats

import ppl_bayes as pb

INF, TRIALS = np.inf, 2000


def agree(found, success, futility, sizes):
    """Stop each trial at its first look with a decision, and compare how often it did."""
    running, count = np.ones(len(success[0]), bool), len(success[0])
    size = np.zeros(count)
    for look, total in enumerate(np.reshape(sizes, (len(success), -1)).sum(axis=1)):
        size[running] = total
        won, lost = running & success[look], running & ~success[look] & futility[look]
        for chance, stopped in ((found.success[look], won), (found.futility[look], lost)):
            variance = chance * (1 - chance) / count
            if found.mcse:  # the design's own trials are as many as its error implies
                variance += (
                    chance * (1 - chance) * found.mcse**2 / (found.value * (1 - found.value))
                )
            assert stopped.mean() == pytest.approx(chance, abs=4.5 * variance**0.5 + 2 / count)
        running &= ~won & ~lost
    error = np.hypot(size.std() / count**0.5, getattr(found.expected_n, "mcse", 0))
    assert size.mean() == pytest.approx(found.expected_n, abs=4.5 * error + 1e-9)
    assert 0.03 < found.value < 0.97  # so that the comparison could have failed


class Kind(NamedTuple):
    """A family of one parameter, with cells on which its posterior is worked out."""

    model: Callable
    draw: Callable  # (rng, theta, shape) -> observations
    log_likelihood: Callable  # (total, n, theta)
    edges: np.ndarray


SHARES, RATES = np.linspace(0, 1, 801), np.linspace(0, 8, 801)
BERNOULLI = Kind(
    pb.BernoulliModel,
    lambda rng, p, shape: rng.random(shape) < p,
    lambda t, n, p: t * np.log(p) + (n - t) * np.log1p(-p),
    SHARES,
)
GEOMETRIC = Kind(
    pb.GeometricModel,
    lambda rng, p, shape: rng.geometric(p, shape),
    lambda t, n, p: n * np.log(p) + (t - n) * np.log1p(-p),
    SHARES,
)
POISSON = Kind(
    pb.PoissonModel,
    lambda rng, rate, shape: rng.poisson(rate, shape),
    lambda t, n, rate: t * np.log(rate) - n * rate,
    RATES,
)
EXPONENTIAL = Kind(
    pb.ExponentialModel,
    lambda rng, rate, shape: rng.exponential(1 / rate, shape),
    lambda t, n, rate: n * np.log(rate) - t * rate,
    RATES,
)
NORMAL = Kind(
    lambda prior: pb.NormalMeanModel(prior, sigma=2),
    lambda rng, mu, shape: rng.normal(mu, 2, shape),
    lambda t, n, mu: (t * mu - n * mu**2 / 2) / 4,
    np.linspace(-8, 8, 800),
)

# Each prior as the library takes it, and as SciPy's weighted parts.
FLAT = pb.Beta(1, 1), [(1, stats.beta(1, 1))]
ROBUST = (
    pb.Mixture([pb.Beta(15, 35), pb.Beta(1, 1)], [0.8, 0.2]),
    [(0.8, stats.beta(15, 35)), (0.2, stats.beta(1, 1))],
)
CUT = stats.truncnorm(-2, 3, 0.3, 0.125), [(1, stats.truncnorm(-2, 3, 0.3, 0.125))]
GAMMA = pb.Gamma(2, 2), [(1, stats.gamma(2, scale=0.5))]
LOGNORMAL = stats.lognorm(0.4), [(1, stats.lognorm(0.4))]
WIDE = pb.Normal(0, 2), [(1, stats.norm(0, 2))]
PEAKED = (
    pb.Mixture([pb.Normal(1, 0.3), pb.Normal(1, 2)], [0.7, 0.3]),
    [(0.7, stats.norm(1, 0.3)), (0.3, stats.norm(1, 2))],
)
HEAVY = stats.t(3), [(1, stats.t(3))]
LOOKS = [(10, 6), (20, 12), (32, 16)]
ABOVE, LITTLE = ("difference", (0, INF), 0.96), ("difference", (-INF, 0.1), 0.7)
FEWER, AS_MANY = ("ratio", (0, 1), 0.96), ("ratio", (0.8, INF), 0.75)
LIKELY = stats.beta(10, 10), stats.beta(6, 14)

DESIGNS = {
    "shares": (BERNOULLI, [FLAT, ROBUST], LOOKS, [ABOVE], LITTLE, (0.5, 0.3)),
    "assurance": (BERNOULLI, [CUT, ROBUST], LOOKS, [ABOVE], LITTLE, LIKELY),
    "odds": (BERNOULLI, [FLAT, CUT], LOOKS, [("odds_ratio", (1.2, INF), 0.9)], AS_MANY, (0.6, 0.3)),
    "equivalence": (
        BERNOULLI,
        [ROBUST, ROBUST],
        [(30, 30), (60, 60)],
        [("difference", (-0.12, 0.12), 0.8)],
        ("ratio", (1.2, INF), 0.7),
        (0.35, 0.3),
    ),
    "waits": (GEOMETRIC, [FLAT, ROBUST], LOOKS, [ABOVE], LITTLE, (stats.beta(30, 30), 0.3)),
    "counts": (
        POISSON,
        [GAMMA, LOGNORMAL],
        LOOKS,
        [FEWER],
        AS_MANY,
        (0.6, stats.gamma(9, 0, 1 / 9)),
    ),
    "lifetimes": (EXPONENTIAL, [GAMMA, LOGNORMAL], LOOKS, [FEWER], AS_MANY, (0.6, 1)),
    "a few more lifetimes": (
        EXPONENTIAL,
        [GAMMA, GAMMA],
        [(15, 15), (17, 15), (17, 30)],
        [("difference", (-INF, 0), 0.9)],
        AS_MANY,
        (0.7, 1),
    ),
    "means": (
        NORMAL,
        [WIDE, PEAKED],
        LOOKS,
        [ABOVE, ("difference", (1, INF), 0.5)],
        LITTLE,
        (2, 0.7),
    ),
    "heavy tails": (NORMAL, [HEAVY, WIDE], LOOKS, [ABOVE], LITTLE, (stats.norm(1, 0.5), 0)),
    "a ratio of means": (
        NORMAL,
        [WIDE, WIDE],
        [(12, 12), (30, 30)],
        [("ratio", (1, INF), 0.8)],
        None,
        (1.5, 0.7),
    ),
    "one count": (
        POISSON,
        [LOGNORMAL],
        [5, 10, 30],
        [("rate", (1, INF), 0.95)],
        ("rate", (0.8, 1.2), 0.55),
        (1.2,),
    ),
    "one time": (
        EXPONENTIAL,
        [GAMMA],
        [4, 5, 6, 20],
        [("rate", (0, 1), 0.9)],
        ("rate", (1, INF), 0.7),
        (0.8,),
    ),
    "one mean": (
        NORMAL,
        [PEAKED],
        [5, 15, 40],
        [("mu", (0.5, 1.5), 0.9)],
        ("mu", (2, INF), 0.3),
        (stats.norm(1, 1),),
    ),
}


def below(kind, weights, x):
    """Give each trial's posterior probability below each of some points."""
    sums = np.cumsum(np.pad(weights, ((0, 0), (1, 0))), axis=1)
    place = np.interp(x, kind.edges, np.arange(len(kind.edges)))
    cell = np.minimum(place.astype(int), len(kind.edges) - 2)
    return sums[:, cell] + weights[:, cell] * (place - cell)


def holds(kind, posteriors, psi, interval, prob):
    if len(posteriors) == 1:
        return np.diff(below(kind, posteriors[0], interval))[:, 0] > prob
    b = (kind.edges[1:] + kind.edges[:-1]) / 2
    a = {
        "difference": lambda end: b + end,
        "ratio": lambda end: b * end,
        "odds_ratio": lambda end: 1 - 1 / (1 + end * b / (1 - b)),
    }[psi]
    low, high = (below(kind, posteriors[0], a(end)) for end in interval)
    return (np.abs(high - low) * posteriors[1]).sum(axis=1) > prob


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.slow
def test_exact_chances_match_simulated_trials(name):
    kind, priors, n, success, futility, at = DESIGNS[name]
    rng, cells = np.random.default_rng(5), (kind.edges[1:] + kind.edges[:-1]) / 2
    sizes, arms = np.reshape(n, (len(n), -1)), []
    for (_, parts), truth, own in zip(priors, at, sizes.T, strict=True):
        theta = truth.rvs((TRIALS, 1), rng) if hasattr(truth, "rvs") else truth
        totals = kind.draw(rng, theta, (TRIALS, own[-1])).cumsum(axis=1)
        prior = sum(weight * np.diff(law.cdf(kind.edges)) for weight, law in parts)
        logs = (kind.log_likelihood(totals[:, size - 1, None], size, cells) for size in own)
        weights = (special.softmax(log, axis=1) * prior for log in logs)
        arms.append([w / w.sum(axis=1, keepdims=True) for w in weights])
    looks = list(zip(*arms, strict=True))
    won = [np.all([holds(kind, look, *rule) for rule in success], axis=0) for look in looks]
    lost = [holds(kind, look, *futility) if futility else False for look in looks]

    design = pb.Design([kind.model(prior) for prior, _ in priors], n, success, futility)
    found = design.power(at if len(at) == 2 else at[0])
    assert found.mcse == 0
    agree(found, won, lost, sizes)


def test_a_truth_too_vague_to_sum_over_is_simulated():
    rng, arm, sizes = np.random.default_rng(5), pb.NormalMeanModel("reference"), np.array([5, 50])
    truth = stats.cauchy(0, 0.3)
    means = [
        rng.normal(truth.rvs((TRIALS, 1), rng), 1, (TRIALS, 50)).cumsum(axis=1)[:, sizes - 1]
        / sizes
        for _ in "ab"
    ]
    chances = stats.norm.cdf((means[0] - means[1]) * np.sqrt(sizes / 2)).T
    n = np.repeat(sizes[:, None], 2, axis=1)
    found = pb.Design((arm, arm), n, ABOVE, ("difference", (-INF, 0), 0.9)).power((truth, truth))
    assert found.mcse > 0
    assert "simulation" in found.method
    agree(found, chances > 0.96, chances < 0.1, n)


def test_a_long_tailed_truth_under_a_prior_with_no_formula_is_simulated():
    rng, truth, n = np.random.default_rng(5), stats.lognorm(1.2, scale=0.5), [(10, 10), (20, 20)]
    cells, arms = (RATES[1:] + RATES[:-1]) / 2, []
    for theta, ((_, prior),) in ((0.5, GAMMA[1]), (truth.rvs((TRIALS, 1), rng), LOGNORMAL[1])):
        totals = rng.poisson(theta, (TRIALS, 20)).cumsum(axis=1)
        logs = (POISSON.log_likelihood(totals[:, m - 1, None], m, cells) for m in (10, 20))
        arms.append([special.softmax(log + prior.logpdf(cells), axis=1) for log in logs])
    won = [holds(POISSON, look, *FEWER) for look in zip(*arms, strict=True)]
    models = pb.PoissonModel(GAMMA[0]), pb.PoissonModel(LOGNORMAL[0])
    found = pb.Design(models, n, FEWER).power((0.5, truth))
    assert found.mcse > 0
    agree(found, won, [False, False], n)


def student(x):
    n = x.shape[1]
    return stats.t(n - 1, x.mean(axis=1), x.std(axis=1, ddof=1) / n**0.5)


def exceeds(a, b):
    """Give the chance that each of a batch of Student laws exceeds its partner."""
    z = np.linspace(-5, 5, 21)[:, None]
    return (special.softmax(-(z**2) / 2) * b.cdf(a.ppf(special.ndtr(z)))).sum(axis=0)


def test_two_means_with_unknown_spreads():
    rng, arm, n = np.random.default_rng(5), pb.NormalModel("reference"), [(8, 6), (20, 15)]
    a, b = rng.normal(1, 1, (TRIALS, 20)), rng.normal(0, 2, (TRIALS, 15))
    chances = np.array([exceeds(student(a[:, :m]), student(b[:, :k])) for m, k in n])
    design = pb.Design((arm, arm), n, ABOVE, ("difference", (-INF, 0), 0.4), parameter="mu")
    found = design.power(({"mu": 1, "sigma": 1}, {"mu": 0, "sigma": 2}))
    agree(found, chances > 0.96, chances < 0.6, n)


def test_assurance_for_two_normal_arms_with_proper_priors():
    def posterior(x):  # under NormalGamma(0, 0.5, 3, 3), where the mean's prior is worth 4
        n, mean = x.shape[1], x.mean(axis=1)
        shape, rate = 3 + n / 2, 3 + n * x.var(axis=1) / 2 + 2 * n * mean**2 / (4 + n)
        return stats.t(2 * shape, n * mean / (4 + n), np.sqrt(rate / shape / (4 + n)))

    rng, n, column = np.random.default_rng(5), [(10, 5), (30, 15)], (TRIALS, 1)
    a = rng.normal(rng.normal(1, 0.5, column), 1.5, (TRIALS, 30))
    sigma = rng.gamma(3, 1 / 3, column) ** -0.5
    b = rng.normal(rng.normal(0, 0.5 * sigma), sigma, (TRIALS, 15))
    chances = np.array([exceeds(posterior(a[:, :m]), posterior(b[:, :k])) for m, k in n])
    arm = pb.NormalModel(pb.NormalGamma(0, 0.5, 3, 3))
    design = pb.Design((arm, arm), n, ABOVE, ("difference", (-INF, 0), 0.4), parameter="mu")
    found = design.power(({"mu": pb.Normal(1, 0.5), "sigma": 1.5}, None))
    agree(found, chances > 0.96, chances < 0.6, n)


def test_rules_on_two_parameters_of_one_arm():
    x, n = np.random.default_rng(5).normal(0.5, 1, (TRIALS, 25)), [10, 25]
    won = [
        (student(x[:, :m]).sf(0) > 0.95)
        & (stats.chi2(m - 1).sf(m * x[:, :m].var(axis=1) / 1.44) > 0.6)
        for m in n
    ]
    rules = [("mu", (0, INF), 0.95), ("sigma", (0, 1.2), 0.6)]
    found = pb.Design(pb.NormalModel("reference"), n, rules).power({"mu": 0.5, "sigma": 1})
    agree(found, won, [False, False], n)


def test_a_category_in_two_arms():
    rng, n = np.random.default_rng(5), [(15, 15), (40, 30)]
    arm, truths = pb.MultinomialModel(pb.Dirichlet({"cured": 1, "same": 1, "worse": 1})), []
    cured = []
    for shares, last in (([0.5, 0.3, 0.2], 40), ([0.25, 0.5, 0.25], 30)):
        truths.append(dict(zip(arm.categories, shares, strict=True)))
        cured.append((rng.choice(3, (TRIALS, last), p=shares) == 0).cumsum(axis=1))
    chances = []
    for m, k in n:
        a, b = (
            stats.beta(1 + np.arange(size + 1)[:, None], 2 + size - np.arange(size + 1)[:, None])
            for size in (m, k)
        )
        table = a.sf((SHARES[1:] + SHARES[:-1]) / 2) @ np.diff(b.cdf(SHARES)).T
        chances.append(table[cured[0][:, m - 1], cured[1][:, k - 1]])
    design = pb.Design((arm, arm), n, ABOVE, ("ratio", (0, 1), 0.4), parameter="cured")
    agree(design.power(tuple(truths)), np.array(chances) > 0.96, np.array(chances) < 0.6, n)


def test_a_table_of_hypotheses():
    table, n = {"ill": [0.6, 0.3, 0.1], "well": [0.3, 0.4, 0.3]}, [3, 6, 12]
    x = np.random.default_rng(5).choice(3, (TRIALS, 12), p=table["ill"])
    odds = np.cumprod(np.divide(*table.values())[x], axis=1)[:, np.subtract(n, 1)].T / 3
    model = pb.TableModel(pb.Finite({"ill": 0.25, "well": 0.75}), table)
    design = pb.Design(model, n, ("theta", "ill", 0.85), ("theta", {"well"}, 0.85))
    agree(design.power("ill"), odds > 0.85 / 0.15, odds < 0.15 / 0.85, n)


X = np.tile([-1.0, 0, 1, 2], 6)
LINE = pb.RegressionModel("y ~ x", "reference").at(pd.DataFrame({"x": X[:4]}))


def slope(y):
    n = y.shape[1]
    (best, _), squares, *_ = np.polyfit(X[:n], y.T, 1, full=True)
    return stats.t(n - 2, best, np.sqrt(squares / (n - 2) / (n * X.var())))


def test_two_slopes_after_interim_data():
    rng, n = np.random.default_rng(5), [(12, 12), (24, 20)]
    seen = np.array([[-0.9, 0.4, 0.1, 1.3], [0.2, -0.5, 0.6, 0.1]])
    a, b = rng.normal(0.4 * X, 1, (TRIALS, 24)), rng.normal(0, 0.7, (TRIALS, 24))
    a[:, :4], b[:, :4] = seen
    chances = np.array([exceeds(slope(a[:, :m]), slope(b[:, :k])) for m, k in n])
    design = pb.Design((LINE, LINE), n, ABOVE, ("difference", (-INF, 0), 0.2), parameter="x")
    rest = design.given([LINE.fit(pd.DataFrame({"x": X[:4], "y": y})) for y in seen])
    at = {"Intercept": 0, "x": 0.4, "sigma": 1}, {"Intercept": 0, "x": 0, "sigma": 0.7}
    agree(rest.power(at), chances > 0.96, chances < 0.8, n)


def test_a_slope():
    y, n = 1 + 0.4 * X + np.random.default_rng(5).normal(size=(TRIALS, 24)), [8, 24]
    chances = [slope(y[:, :m]).sf(0) for m in n]
    design = pb.Design(LINE, n, ("x", (0, INF), 0.97), ("x", (-INF, 0), 0.4))
    found = design.power({"Intercept": 1, "x": 0.4, "sigma": 1})
    agree(found, np.array(chances) > 0.97, np.array(chances) < 0.6, n)


def test_a_family_of_ones_own():
    x, n = np.random.default_rng(5).gamma(3, 1 / 2, (TRIALS, 20)), [6, 20]
    chances = np.array([stats.gamma(2 + 3 * m).sf(1.5 * (1 + x[:, :m].sum(axis=1))) for m in n])
    model = pb.Model(own_family.GammaAmounts(), {"shape": pb.Finite([3]), "rate": pb.Gamma(2, 1)})
    design = pb.Design(model, n, ("rate", (1.5, INF), 0.95), ("rate", (0, 1.5), 0.4))
    agree(design.power(2), chances > 0.95, chances < 0.6, n)
