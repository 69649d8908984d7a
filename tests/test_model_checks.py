"""Each model check against enumeration or plain simulation, on both sides of the large-n switch."""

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
        (LIVES.fit([1, 2, 3], censored=[0, 0, 1]), "censored"),
        (pb.NormalMeanModel(pb.Normal(0, 1)).fit(n=9, mean=0), "sd"),
    ],
)
def test_a_check_that_cannot_be_made_says_why(fit, reason):
    checks = fit.check_model()
    assert checks.passed is None
    for check in checks.values():
        assert np.isnan(check.p_value)
        assert reason in check.reason


def test_a_censored_conflict_check_says_what_it_assumes():
    check = LIVES.fit([1, 2, 30], censored=[0, 0, 1]).check_prior()["rate"]
    assert check.p_value == LIVES.fit(n=2, total=33).check_prior()["rate"].p_value
    assert "fixed" in check.method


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
