"""Each model check against enumeration or plain simulation, on both sides of the large-n switch."""

import contextlib
from collections import Counter
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ppl_bayes as pb

COUNTS, WAITS = pb.PoissonModel(pb.Gamma(1, 1)), pb.GeometricModel(pb.Beta(1, 1))
LIVES, NORMAL = pb.ExponentialModel(pb.Gamma(1, 1)), pb.NormalModel(pb.NormalGamma(0, 1, 1, 1))
KINDS = pb.MultinomialModel(pb.Dirichlet(np.ones(3)))


def only(fit):
    (check,) = fit.check_model().values()
    return check


def assert_matches(check, masses, observed):
    right = sum(m for m in masses.values() if m <= masses[observed] * (1 + 1e-9)) / sum(
        masses.values()
    )
    assert check.p_value == pytest.approx(right, abs=4 * check.mcse + 1e-12)
    assert check.mcse < 0.1  # masses that nearly tie may swap places, and the error says so


@pytest.mark.parametrize(
    "x",
    [
        (0, 0, 0, 1, 1, 2, 2, 2),
        (0, 0, 0, 0, 0, 1, 2, 0),
        (0, 1, 2, 0, 1, 2, 0, 1),
        (1, 1, 1, 0, 0, 0, 0, 0),
    ],
)
def test_runs_against_every_order(x):
    def runs(order):
        return 1 + np.count_nonzero(np.diff(order))

    assert_matches(only(KINDS.fit(x)), Counter(map(runs, set(permutations(x)))), runs(x))


@pytest.mark.parametrize("x", [(7, 0, 1, 1), (2, 2, 3, 2), (0, 0, 3, 0, 0, 0, 1)])
def test_dispersion_against_every_split(x):
    splits = np.array([s for s in product(range(sum(x) + 1), repeat=len(x)) if sum(s) == sum(x)])
    squares, exposure = (splits**2).sum(axis=1), np.arange(1.0, len(x) + 1)
    assert_matches(only(WAITS.fit(np.add(x, 1))), Counter(squares), np.dot(x, x))
    for given in (np.ones(len(x)), exposure):
        pearson = (splits**2 @ (1 / given)).round(9)
        masses = (
            pd.Series(stats.multinomial(sum(x), given / given.sum()).pmf(splits))
            .groupby(pearson)
            .sum()
        )
        assert_matches(
            only(COUNTS.fit(x, exposure=given)),
            masses.to_dict(),
            (np.square(x) @ (1 / given)).round(9),
        )


def regression(rng, n):
    frame = pd.DataFrame({"x": rng.exponential(size=n), "y": rng.normal(size=n)})
    return pb.RegressionModel("y ~ x - 1", pb.NormalGamma(0, 1, 1, 1)).fit(frame)


def with_exposure(rng, n):
    exposure = rng.uniform(0.2, 3, n)
    return COUNTS.fit(rng.poisson(2 * exposure), exposure=exposure)


LARGE = {
    "normal": lambda rng, n: NORMAL.fit(rng.normal(size=n)),
    "poisson": lambda rng, n: COUNTS.fit(rng.poisson(3, n)),
    "sparse poisson": lambda rng, n: COUNTS.fit(
        np.bincount(rng.integers(50 * n, size=n), minlength=50 * n)
    ),
    "exposures": with_exposure,
    "geometric": lambda rng, n: WAITS.fit(rng.geometric(0.3, n)),
    "exponential": lambda rng, n: LIVES.fit(rng.exponential(size=n)),
    "multinomial": lambda rng, n: KINDS.fit(rng.choice(3, 2 * n, p=[0.2, 0.35, 0.45])),
    "regression": regression,
}


@pytest.mark.parametrize("simulate", LARGE.values(), ids=list(LARGE))
@pytest.mark.slow
def test_large_sample_laws_keep_their_level(simulate):
    rng, count = np.random.default_rng(1), 400
    checks = [simulate(rng, 1200).check_model() for _ in range(count)]
    assert "large-sample" in checks[0].method
    for name in checks[0]:
        p = np.array([each[name].p_value for each in checks])
        for level in (0.05, 0.3):
            assert stats.binomtest(int((p <= level).sum()), count, level).pvalue > 0.001, name


@pytest.mark.parametrize("n", [200, 5000])
def test_each_check_finds_its_own_fault(n):
    rng = np.random.default_rng(2)
    table = pb.TableModel(
        pb.Finite(["fair", "loaded"]), {"fair": [0.25] * 4, "loaded": [0.1, 0.1, 0.1, 0.7]}
    )
    for fit in (
        NORMAL.fit(rng.exponential(size=n)),
        NORMAL.fit(rng.uniform(size=n)),
        pb.NormalMeanModel(pb.Normal(0, 1)).fit(rng.normal(0, 1.4, n)),
        COUNTS.fit(rng.negative_binomial(2, 0.4, n)),
        COUNTS.fit(rng.binomial(5, 0.7, n)),
        WAITS.fit(1 + rng.poisson(4, n)),
        LIVES.fit(rng.gamma(4, size=n)),
        KINDS.fit(rng.integers(3, size=n // 2).repeat(2)),
        pb.BernoulliModel(pb.Beta(1, 1)).fit(np.arange(n) % 2),
        table.fit(rng.choice(4, n, p=[0.5, 0.3, 0.1, 0.1])),
    ):
        assert fit.check_model().passed is False, fit


@pytest.mark.parametrize(
    ("fit", "reason"),
    [
        (NORMAL.fit(n=9, mean=0, sd=1), "summaries"),
        (NORMAL.fit([1, 2]), "too few"),
        (NORMAL.fit([0.1] * 7), "equal"),
        (LIVES.fit([1, 2, 3], censored=[0, 1, 1]), "too few"),
        (pb.NormalMeanModel(pb.Normal(0, 1)).fit(n=9, mean=0), "sd"),
    ],
)
def test_a_check_that_cannot_be_made_says_why(fit, reason):
    checks = fit.check_model()
    assert checks.passed is None
    with contextlib.suppress(ValueError, TypeError):
        assert not checks
    for check in checks.values():
        assert np.isnan(check.p_value)
        assert reason in check.reason


def assert_law(check, draws):
    """The check's reference law has the tails of plain draws of its statistic."""
    for x in np.quantile(draws, [0.025, 0.3, 0.7, 0.975], method="lower") + 1e-6:
        share = np.mean(draws <= x)
        error = np.sqrt(max(share * (1 - share), 0.002) * (1 / len(draws) + 1 / 4000))
        assert check.reference.cdf(x) == pytest.approx(share, abs=4.5 * error)


UNEVEN = {
    "one tiny, few": np.r_[1e-4, np.full(99, 3.0)],
    "one tiny, many": np.r_[1e-4, np.ones(1999)],
    "one small, dense": np.r_[0.3, np.full(1999, 9.0)],
    "seven decades, few": np.geomspace(1e-6, 10, 600),
    "seven decades, many": np.geomspace(1e-6, 10, 2400),
    "few events": np.linspace(0.01, 0.6, 2500),
    "sparse": np.linspace(0.01, 0.9, 2500),
    "beyond floats": np.r_[1e-320, np.full(99, 3.0)],
}


@pytest.mark.parametrize("exposure", UNEVEN.values(), ids=list(UNEVEN))
def test_dispersion_under_uneven_exposures(exposure):
    rng, total = np.random.default_rng(3), round(exposure.sum())
    shares = np.maximum(exposure / exposure.sum(), 1e-100)
    x = rng.multinomial(total, shares, 2000)
    draws = (x * (x - 1)) @ (1 / (total * shares)) - total
    check = only(COUNTS.fit(x[0], exposure=exposure))
    if "Pearson" in check.statistic:
        draws += x @ (1 / (total * shares))
    assert check.observed == pytest.approx(draws[0], abs=1e-6)
    assert_law(check, draws)
    spread = rng.poisson(exposure * rng.gamma(0.5, 2, len(exposure)))
    assert only(COUNTS.fit(spread, exposure=exposure)).p_value < 0.01


def binomial_check(x, trials):
    return only(pb.BernoulliModel(pb.Beta(1, 1)).fit(x, trials=trials))


def binomial_dispersion(x, trials):
    """Sum the products of the residuals over the ordered pairs of trials in each count."""
    p, failures = x.sum(axis=-1, keepdims=True) / trials.sum(), trials - x
    products = x * (x - 1.0) * (1 - p) ** 2 + failures * (failures - 1.0) * p**2
    products -= 2.0 * x * failures * p * (1 - p)
    return np.sum(products / np.maximum(trials * p * (1 - p), 0.5), axis=-1)


BINOMIAL = {
    "even": (np.full(30, 20), 0.3),
    "mostly successes": (np.geomspace(1, 1000, 40), 0.97),
    "few successes": (np.arange(1200) % 90 + 1, 0.01),
    "many, even": (np.full(1001, 6), 0.3),
    "many, uneven": (np.geomspace(1, 3000, 1001), 0.02),
    "many, and one vast": (np.r_[np.full(1000, 9), 10**5], 0.1),
    "vast": (np.geomspace(1e5, 2e9, 8), 1e-5),
    "vast, few successes": (np.geomspace(1e8, 2e9, 12), 3e-8),
}


@pytest.mark.parametrize(("trials", "share"), BINOMIAL.values(), ids=list(BINOMIAL))
def test_dispersion_of_binomial_counts(trials, share):
    rng, trials = np.random.default_rng(9), trials.astype(int)
    total = round(share * trials.sum())
    if trials.sum() < 1e9:
        x = rng.multivariate_hypergeometric(trials, total, 1500)
    else:  # successes are so rare that replacement makes no difference
        x = rng.multinomial(total, trials / trials.sum(), 1500)
    check, draws = binomial_check(x[0], trials), binomial_dispersion(x, trials)
    assert ("large-sample" in check.method) == (min(len(trials), total) > 1000)
    assert check.observed == pytest.approx(draws[0], abs=1e-5)
    assert_law(check, draws)
    odds = share / (1 - share) * np.resize([4, 0.25], len(trials))
    assert binomial_check(rng.binomial(trials, odds / (1 + odds)), trials).p_value < 0.01


def test_small_binomial_counts_keep_the_level():
    trials, total = np.array([1, 2, 5, 12]), 7
    tables = np.array([x for x in product(*map(range, trials + 1)) if sum(x) == total])
    reference = binomial_check(tables[0], trials).reference
    p_values = reference.p_value(np.round(binomial_dispersion(tables, trials), 7))
    masses = stats.multivariate_hypergeom(trials, total).pmf(tables)
    assert 0.01 < masses @ (p_values < 0.05) < 0.055
    assert binomial_check([1, 0, 1], [1, 1, 1]).passed is None


@pytest.mark.parametrize("n", [900, 2000])
def test_one_small_exposure_hides_no_misfit(n):
    rng, exposure = np.random.default_rng(0), np.r_[1e-4, np.ones(n - 1)]
    too_spread = rng.poisson(exposure * rng.gamma(2, 0.5, n))
    too_even = rng.binomial(2, exposure / 2)
    crowded = np.r_[3, rng.poisson(exposure[1:])]
    for x in (too_spread, too_even, crowded):
        assert only(COUNTS.fit(x, exposure=exposure)).p_value < 0.01


@pytest.mark.parametrize(
    "counts",
    [[20_000, 1100, 5], [3] * 400, [1] * 50 + [9, 9], 300 // np.arange(1, 100), [700] * 3],
    ids=["rare", "many", "singletons", "Zipf", "large"],
)
def test_runs_against_shuffles(counts):
    rng, x = np.random.default_rng(4), np.repeat(np.arange(len(counts)), counts)
    draws = np.array([1 + np.count_nonzero(np.diff(rng.permutation(x))) for _ in range(1500)])
    check = only(pb.MultinomialModel(pb.Dirichlet(np.ones(len(counts)))).fit(x))
    assert_law(check, draws)
    assert check.p_value < 0.01


def by_group(sizes):
    labels = [f"g{i}" for i in np.repeat(np.arange(len(sizes)), sizes)]
    model = pb.RegressionModel("y ~ g", pb.NormalGamma([0] * len(sizes), [1e3] * len(sizes), 1, 1))
    return lambda y: model.fit({"g": labels, "y": y}).check_model()


@pytest.mark.slow
def test_high_leverage_raises_no_false_alarms():
    rng, check = np.random.default_rng(0), by_group([1, 2] * 50 + [851])
    alarms = sum(not check(rng.normal(size=1001)).passed for _ in range(80))
    assert stats.binomtest(alarms, 80, 0.05, alternative="greater").pvalue > 0.001
    assert check(rng.exponential(size=1001)).passed is False


@pytest.mark.parametrize(
    "sizes",
    [[1, 2] * 50 + [850], [1, 2] * 50 + [851], [2] * 200 + [610], [3] * 340, [1] * 300 + [2] * 355],
    ids=["simulated", "matched", "pairs", "triples", "few left"],
)
@pytest.mark.slow
def test_shape_of_residuals_within_groups(sizes):
    z = np.random.default_rng(5).normal(size=(3000, sum(sizes)))
    means = np.add.reduceat(z, np.cumsum(sizes) - sizes, axis=1) / sizes
    residuals, checks = z - np.repeat(means, sizes, axis=1), by_group(sizes)(z[0])
    assert_law(checks["kurtosis"], stats.kurtosis(residuals, axis=1, fisher=False))
    if max(sizes) > 2:
        assert_law(checks["skewness"], stats.skew(residuals, axis=1))


def test_shape_of_residuals_with_no_intercept_and_far_rows():
    rng = np.random.default_rng(6)
    x, z = rng.standard_cauchy((1001, 60)), rng.normal(size=(1001, 3000))
    frame = pd.DataFrame(x).add_prefix("x")
    model = pb.RegressionModel(
        f"y ~ 0 + {' + '.join(frame)}", pb.NormalGamma([0] * 60, [1] * 60, 1, 1)
    )
    checks = model.fit(frame.assign(y=z[:, 0])).check_model()
    residuals = z - x @ np.linalg.lstsq(x, z)[0]
    assert_law(checks["skewness"], stats.skew(residuals))
    assert_law(checks["kurtosis"], stats.kurtosis(residuals, fisher=False))


@pytest.mark.parametrize("pairs", [10, 505])
def test_pairs_leave_no_skewness_to_check(pairs):
    checks = by_group([2] * pairs)(1e6 + np.random.default_rng(7).normal(size=2 * pairs))
    assert checks["skewness"].passed is None
    assert checks["kurtosis"].passed is not None


def tabled(rows):
    return pb.TableModel(pb.Finite(list(range(len(rows)))), np.asarray(rows).tolist())


@pytest.mark.parametrize(
    ("rows", "n"),
    [
        ([[0.5, 0.3, 0.2, 0], [0.5, 0.3, 0.19, 0.01]], 5),
        (np.random.default_rng(0).dirichlet(np.full(5, 0.5), 12), 3),
    ],
)
def test_the_table_check_keeps_its_level_under_every_row(rows, n):
    tables = [c for c in product(range(n + 1), repeat=len(rows[0])) if sum(c) == n]
    p_values = only(tabled(rows).fit(counts=np.array(tables))).p_value
    for row in rows:
        masses = stats.multinomial(n, row).pmf(tables)
        assert masses @ (p_values < 0.05) < 0.055  # the p-values are simulated


def test_rare_outcomes_do_not_blind_the_table_check():
    shares = np.geomspace(1, 1e-4, 60)
    wrong = shares * np.r_[[1.8, 0.2] * 5, np.ones(50)]
    counts = np.random.default_rng(8).multinomial(150, wrong / wrong.sum())
    assert only(tabled([shares / shares.sum()]).fit(counts=counts)).p_value < 0.01
    assert only(tabled([[0.5, 0.499999, 1e-6]]).fit(counts=[5, 4, 1])).p_value < 0.01


STOPS = {
    "at a time": lambda lives, rng: 10.0,
    "at a late time": lambda lives, rng: 300.0,
    "at an event": lambda lives, rng: np.sort(lives)[:, [3]],
    "at random": lambda lives, rng: rng.exponential(10, lives.shape),
}


@pytest.mark.parametrize("stop", STOPS.values(), ids=list(STOPS))
@pytest.mark.parametrize(
    ("prior", "count"),
    [
        (pb.Gamma(100, 10_000), 20_000),
        (pb.Mixture([pb.Gamma(100, 10_000), pb.Gamma(100, 1000)]), 800),
        (pb.Finite([0.007, 0.01]), 200),
    ],
    ids=["gamma", "mixture", "finite"],
)
@pytest.mark.slow
def test_the_prior_check_keeps_its_level_under_censoring(prior, count, stop):
    rng = np.random.default_rng(0)
    lives = rng.exponential(1 / prior.rvs((count, 1), seed=1), (count, 40))
    ends = stop(lives, rng)
    fit = pb.ExponentialModel(prior).fit(
        n=40, total=np.minimum(lives, ends).sum(1), censored=(lives > ends).sum(1)
    )
    alarms = int((fit.check_prior()["rate"].p_value < 0.05).sum())
    assert stats.binomtest(alarms, count, 0.05, alternative="greater").pvalue > 0.001


@pytest.mark.parametrize(
    "prior",
    [pb.Gamma(20, 20), pb.Finite([0.8, 1.2]), stats.lognorm(0.3)],
    ids=["gamma", "finite", "SciPy"],
)
def test_the_prior_check_finds_conflicts_under_censoring(prior):
    model = pb.ExponentialModel(prior)
    total, censored = [50, 0.5, 20, 200, 1, 25], [30, 30, 10, 10, 10, 0]
    whole = model.fit(n=30, total=total, censored=censored).check_prior()["rate"]
    assert whole.passed.tolist() == [False, True, True, False, False, True]
    assert "censored" in whole.method
    for p_value, time, left in zip(whole.p_value, total, censored, strict=True):
        one = model.fit(n=30, total=time, censored=left).check_prior()["rate"]
        assert one.p_value == pytest.approx(p_value)


def test_no_events_are_as_surprising_as_so_long_a_wait():
    fit = pb.ExponentialModel(pb.Gamma(5, 10)).fit([20, 30, 40], censored=[1, 1, 1])
    for each in (fit, fit.sample(seed=1)):
        assert each.check_prior()["rate"].p_value == pytest.approx(2 * (10 / 100) ** 5)


def test_censoring_keeps_the_order_by_density():
    def p_value(prior):
        fit = pb.ExponentialModel(prior).fit(n=30, total=2000, censored=10)
        return fit.check_prior()["rate"].p_value

    assert p_value(pb.Gamma(0.001, 0.001)) > 0.9
    assert p_value(pb.Mixture([pb.Gamma(50, 50), pb.Gamma(50, 500_000)])) < 1e-6


def test_the_multinomial_conflict_check_is_simulated_past_listing():
    law = pb.MultinomialModel(pb.Dirichlet([2, 3, 5, 4]))
    check = law.fit(counts=[400_000, 100_000, 200_000, 300_000]).check_prior()["theta"]
    prior = stats.dirichlet([2, 3, 5, 4])
    limit = np.mean(
        prior.logpdf(prior.rvs(200_000, random_state=1).T) <= prior.logpdf([0.4, 0.1, 0.2, 0.3])
    )
    assert 0 < check.mcse < 0.005
    assert check.p_value == pytest.approx(limit, abs=4 * check.mcse)
    assert law.fit(counts=[4, 1, 2, 3]).check_prior()["theta"].mcse == 0
