"""A user's own discrepancy, against its law given the sufficient statistic."""

import numpy as np
import pytest
from families import own_family
from scipy import stats

import ppl_bayes as pb

FLAT, RATE = pb.Beta(1, 1), pb.Gamma(1, 1)
COUNTS, NORMAL = pb.PoissonModel(RATE), pb.NormalModel("reference")
Y, X = np.array([0.3, 1.9, 0.8, 3.1, 1.4, 2.5]), np.arange(6.0)
SE = np.array([2, 1, 1, 0.5, 1, 3])


def first(y):
    return y[0]


def on_sphere(centre, radius, dimensions):
    return stats.beta((dimensions - 1) / 2, (dimensions - 1) / 2, centre - radius, 2 * radius)


def first_of_regression():
    hat = (design := np.c_[np.ones(6), X]) @ np.linalg.pinv(design)
    return on_sphere(hat[0] @ Y, np.linalg.norm(Y - hat @ Y) * np.sqrt(1 - hat[0, 0]), 4)


FIRSTS = {
    "normal": (NORMAL.fit(Y), on_sphere(Y.mean(), Y.std() * np.sqrt(5), 5)),
    "regression": (
        pb.RegressionModel("y ~ x", "reference").fit({"x": X, "y": Y}),
        first_of_regression(),
    ),
    "standard errors": (
        pb.NormalMeanModel("reference").fit(Y, se=SE),
        stats.norm(np.average(Y, weights=SE**-2), np.sqrt(4 - 1 / np.sum(SE**-2))),
    ),
    "exponential": (pb.ExponentialModel(RATE).fit(Y), stats.beta(1, 5, scale=Y.sum())),
    "bernoulli": (pb.BernoulliModel(FLAT).fit([1, 0, 0, 1, 0]), stats.bernoulli(0.4)),
    "trials": (
        pb.BernoulliModel(FLAT).fit([5, 1, 4], trials=[8, 10, 12]),
        stats.hypergeom(30, 10, 8),
    ),
    "exposures": (COUNTS.fit([7, 2, 3], exposure=[3, 4, 3]), stats.binom(12, 0.3)),
    "geometric": (pb.GeometricModel(FLAT).fit([6, 1, 3, 2]), stats.betabinom(8, 1, 3, loc=1)),
    "categories": (
        pb.MultinomialModel(pb.Dirichlet([1, 1, 1])).fit([2, 0, 1, 1]),
        stats.binom(2, 0.5),
    ),
}


@pytest.mark.parametrize(("fit", "law"), FIRSTS.values(), ids=list(FIRSTS))
def test_the_first_observation_has_its_conditional_law(fit, law):
    check = fit.check_model(discrepancy=first)["first"]
    assert "given the sufficient statistic" in check.method
    for x in law.ppf([0.1, 0.5, 0.9]):
        assert check.reference.cdf(x) == pytest.approx(law.cdf(x), abs=0.025)


def test_the_p_value_orders_by_mass_and_counts_ties():
    masses = stats.binom(12, 0.3).pmf(np.arange(13))
    fit = FIRSTS["exposures"][0]
    # The second sum is 0 but for rounding, which differs from one replicate to the next.
    check = fit.check_model(lambda y: y[0] / 7 + (np.sum(y / 7) - 12 / 7))["discrepancy"]
    assert check.p_value == pytest.approx(masses[masses <= masses[7]].sum(), abs=4 * check.mcse)
    assert check.mcse < 0.01


def test_censored_lives_are_drawn_as_the_study_would_have():
    lives = np.random.default_rng(0).exponential(size=(3000, 12))
    ends = np.sort(lives)[:, [7]]
    y = np.minimum(lives, ends)
    fit = pb.ExponentialModel(RATE).fit(y[0], censored=lives[0] > ends[0])
    checks = fit.check_model({"end": lambda y: y.max() / y.sum(), "total": lambda y: y.sum()})
    shares = y.max(axis=1) / y.sum(axis=1)
    assert checks["end"].reference.cdf(np.quantile(shares, 0.7)) == pytest.approx(0.7, abs=0.04)
    assert checks["total"].passed is None


@pytest.mark.parametrize("y", [Y - Y.mean(), 1e9 + Y, 1e-30 * Y], ids=["0", "1e9", "tiny"])
def test_a_function_of_the_sufficient_statistic_checks_nothing(y):
    checks = NORMAL.fit(y).check_model(
        {"sum": lambda y: y.sum(), "squares": lambda y: y @ y} | {"first": first}
    )
    assert "cannot check anything" in checks["sum"].reason == checks["squares"].reason
    assert checks["first"].threshold == 0.05
    assert checks["first"].observed == pytest.approx(y[0], rel=1e-12)


def test_values_that_are_not_finite():
    checks = FIRSTS["exposures"][0].check_model(
        {
            "ours": lambda y: np.nan if y[0] == 7 else y[0],
            "some": lambda y: np.nan if y[0] < 3 else y[0],
            "infinite": lambda y: np.inf if y[0] >= 7 else y[0],
        }
    )
    law = stats.binom(12, 0.3)
    assert "not a number for these data" in checks["ours"].reason
    assert checks["some"].failed == pytest.approx(8000 * law.cdf(2), abs=170)
    assert checks["infinite"].p_value == pytest.approx(law.sf(6) + law.pmf(0), abs=0.011)


def test_later_arguments_get_columns_and_estimates():
    def pearson(y, rate, exposure):
        return np.sum((y - rate * exposure) ** 2 / (rate * exposure))

    fit = FIRSTS["exposures"][0]
    assert fit.check_model(pearson)["pearson"].observed == pytest.approx(
        fit.check_model()["dispersion"].observed
    )
    with pytest.raises(ValueError, match=r"asks for \['mu'\]"):
        fit.check_model(lambda y, mu: 0)
    with pytest.raises(ValueError, match="one number"):
        fit.check_model(np.sort)


def test_labels_batches_and_summaries():
    kinds = pb.MultinomialModel(pb.Dirichlet({"a": 1, "b": 1})).fit(list("aaaaaaabbbbbbb"))
    assert kinds.check_model(lambda y: np.sum(y[:7] == "a")).passed is False
    rows = np.array([[1, 2, 1, 0, 15], [3, 4, 2, 3, 5]], np.uint8)
    whole = COUNTS.fit(rows.ravel(), by=np.repeat([0, 1], 5)).check_model(max)["max"]
    assert whole.passed.values.tolist() == [False, True]
    assert whole.p_value[1] == COUNTS.fit(rows[1]).check_model(max)["max"].p_value
    assert "summaries" in COUNTS.fit(n=4, total=9).check_model(np.max)["max"].reason


def test_a_family_of_ones_own_says_its_method():
    y = np.append(np.random.default_rng(1).gamma(20, size=200), 70)
    model = pb.Model(own_family.GammaAmounts(), {"shape": pb.Gamma(2, 0.1), "rate": pb.Gamma(2, 2)})
    check = model.fit(y).check_model(max)["max"]
    assert check.passed is False
    assert "at the values that fit best" in check.method
