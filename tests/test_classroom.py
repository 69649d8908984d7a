"""What a first course asks for, and the habits that users bring from SciPy and ArviZ."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

import ppl_bayes as pb

X = np.array([4.1, 5.3, 2.2, 6.0, 3.7])
COIN = pb.BernoulliModel(pb.Beta(2, 8))
TABLE = {"ill": {"+": 0.95, "-": 0.05}, "well": {"+": 0.08, "-": 0.92}}
DIAGNOSIS = pb.TableModel(pb.Finite({"ill": 0.01, "well": 0.99}), TABLE)


def test_a_table_prints_its_posterior_probabilities():
    fit = DIAGNOSIS.fit(["+"])
    assert "0.107" in str(fit)
    assert "region" not in str(fit)
    np.testing.assert_allclose(fit.likelihood(["ill", "well"]), [1, 0.08 / 0.95])
    with pytest.raises(ValueError, match="among 'ill', 'well'"):
        fit.likelihood("sick")


def test_the_likelihood_has_its_top_at_one():
    theta, successes = np.array([-1, 0, 0.2, 0.9, 1]), pd.Series({"none": 0, "some": 3})
    found = COIN.fit(n=10, successes=successes).likelihood(theta)
    for name, k in successes.items():
        right = np.nan_to_num(stats.binom.pmf(k, 10, theta)) / stats.binom.pmf(k, 10, k / 10)
        np.testing.assert_allclose(found.sel(group=name), right)
    lazy = COIN.fit(n=10, successes=xr.DataArray(successes).chunk(1))
    np.testing.assert_allclose(lazy.likelihood(theta), found)
    assert COIN.fit().likelihood(0.3) == 1
    with pytest.raises(ValueError, match="one parameter"):
        pb.NormalModel("reference").fit(X).likelihood(1)


def top(log_density, start):
    options = {"xatol": 1e-9, "fatol": 1e-13}
    return optimize.minimize(
        lambda p: -log_density(*p), start, method="Nelder-Mead", options=options
    ).x


def normal_gamma(mu, precision, mu0):
    sigma = precision**-0.5
    prior = stats.norm.pdf(mu, mu0, 2 * sigma) * stats.gamma.pdf(precision, 3, scale=1 / 4)
    return prior * stats.norm.pdf(X, mu, sigma).prod()


@pytest.mark.parametrize("centres", [[1], [1, 7]])
def test_the_joint_mode_under_conjugate_priors(centres):
    priors = [pb.NormalGamma(mu0, 2, 3, 4) for mu0 in centres]
    found = pb.NormalModel(pb.Mixture(priors) if priors[1:] else priors[0]).fit(X).map()
    right = top(lambda *p: np.log(sum(normal_gamma(*p, mu0) for mu0 in centres)), [4, 0.5])
    assert list(found) == ["mu", "precision"]
    np.testing.assert_allclose(list(found.values()), right, 1e-6)


@pytest.mark.parametrize("mu", [stats.norm(0, 3), stats.laplace(4, 0.1)], ids=["normal", "kinked"])
@pytest.mark.parametrize(("name", "power"), [("sigma", 1), ("sigma2", 0.5)])
def test_the_joint_mode_is_in_the_coordinates_of_priors_by_name(mu, name, power):
    found = pb.NormalModel({"mu": mu, name: pb.Gamma(2, 1)}).fit(X).map()
    right = top(
        lambda m, s: mu.logpdf(m) + np.log(s) - s + stats.norm.logpdf(X, m, s**power).sum(), [4, 1]
    )
    np.testing.assert_allclose([found["mu"], found[name]], right, 1e-5)


def test_the_joint_mode_of_shares_and_of_a_hierarchy():
    shares = pb.MultinomialModel(pb.Dirichlet({"a": 2, "b": 1})).fit(counts=[[3, 1], [0, 4]]).map()
    np.testing.assert_allclose(shares["a"], [0.8, 0.2])
    model = pb.HierarchicalModel(pb.NormalMeanModel, mu=pb.Normal(0, 5), tau=stats.halfnorm())
    right = top(
        lambda mu, tau: (
            stats.norm.logpdf(X, mu, np.hypot(tau, 0.5)).sum() - mu**2 / 50 - tau**2 / 2
        ),
        [4, 1],
    )
    np.testing.assert_allclose(list(model.fit(mean=X, se=0.5).map().values()), right, 1e-5)
    assert model.fit(mean=X, se=5).map()["tau"] == 0
    spike = {"mu": pb.Mixture([pb.Finite([0]), pb.Normal(0, 1)]), "sigma": pb.Gamma(2, 1)}
    with pytest.raises(ValueError, match="point masses"):
        pb.NormalModel(spike).fit(X).map()


def test_the_risk_function_of_the_bayes_rule_and_of_your_own():
    theta = np.array([0, 0.3, 1])
    right = (20 * theta * (1 - theta) + (2 - 10 * theta) ** 2) / 30**2
    np.testing.assert_allclose(COIN.risk("theta", n=20, at=theta).value, right)
    mean = COIN.risk("theta", n=20, rule=np.mean, at=0.3)
    assert abs(mean.value - 0.21 / 20) < 4 * mean.mcse
    normal = pb.NormalMeanModel(pb.Normal(0, 1))
    assert normal.risk("mu", 4, at=2).value == pytest.approx(0.8**2 / 4 + 0.4**2)
    assert normal.risk("mu", 4, "absolute", at=0).value == pytest.approx(0.4 * np.sqrt(2 / np.pi))
    lives = pb.ExponentialModel(pb.Gamma(2, 2)).risk(lambda rate: 1 / rate, n=4, at=2)
    assert lives.value == pytest.approx(4 * 2**2 / 5**2, rel=1e-6)
    wrong = DIAGNOSIS.risk("theta", 2, lambda theta, action: float(theta != action), at="ill")
    assert wrong.value == pytest.approx(1 - 0.95**2)
    both = pb.NormalModel(pb.NormalGamma(0, 1, 3, 3)).risk("mu", 4, at={"mu": 2, "sigma": 1})
    assert abs(both.value - 0.32) < 4 * both.mcse


def test_quadratic_loss_adds_up_over_a_vector():
    model = pb.MultinomialModel(pb.Dirichlet([1, 1, 1]))
    best, after = model.fit(counts=[1, 2, 7]).decide("theta"), stats.dirichlet([2, 3, 8])
    np.testing.assert_allclose(best.action, after.mean())
    assert best.risk == pytest.approx(after.var().sum())
    before = model.risk("theta", n=10)
    assert abs(before.value - 3 / 13 * stats.dirichlet([1, 1, 1]).var().sum()) < 4 * before.mcse
    groups = pb.NormalModel("reference").fit(np.append(X, 2 * X), by=np.arange(10) // 5)
    actions = groups.decide(["mu", "sigma"]).to_dataframe()["action for mu"]
    np.testing.assert_allclose(actions, [X.mean(), 2 * X.mean()])
    with pytest.raises(TypeError, match="vector"):
        groups.decide(["mu", "sigma"], actions=[0, 1])


@given(
    st.sampled_from([(pb.Beta, special.expit), (pb.Gamma, np.exp), (pb.Normal, np.asarray)]),
    st.lists(st.integers(1, 99), min_size=2, max_size=2, unique=True),
    st.floats(-6, 6),
    st.floats(1e-3, 2),
)
def test_any_two_quantiles_are_matched(case, percents, start, width):
    levels, values = np.sort(percents) / 100, case[1](np.array([start, start + width]))
    prior = case[0].elicit(quantiles=dict(zip(levels[::-1], values[::-1], strict=True)))
    np.testing.assert_allclose(prior.cdf(values), levels, 1e-6)


@pytest.mark.parametrize("kind", [pb.Beta, pb.Gamma, pb.Normal])
def test_moments_are_matched_and_more_quantiles_come_near(kind):
    prior, levels = kind.elicit(mean=0.3, sd=0.1), [0.1, 0.5, 0.9]
    assert (prior.mean(), prior.std()) == pytest.approx((0.3, 0.1))
    assert "mean 0.3 and sd 0.1" in str(pb.NormalMeanModel(prior).fit([1]))
    again = kind.elicit(quantiles=dict(zip(levels, prior.ppf(levels), strict=True)))
    assert (again.mean(), again.distance) == pytest.approx((0.3, 0), abs=1e-8)
    skewed, values = kind.elicit(quantiles={0.1: 0.2, 0.5: 0.25, 0.9: 0.6}), [0.2, 0.25, 0.6]
    outer = kind.elicit(quantiles={0.1: 0.2, 0.9: 0.6})
    assert skewed.distance == pytest.approx(np.abs(skewed.cdf(values) - levels).max())
    assert skewed.distance < abs(outer.cdf(0.25) - 0.5)
    assert "misses by up to" in str(skewed)


def test_an_elicited_regression_shows_what_it_implies():
    rows, stated = {"x": [0, 1, 2], "y": [1, 3, 4]}, {"Intercept": (-10, 10), "x": (-4, 4)}
    model = pb.RegressionModel.elicit("y ~ x", rows, stated, half_width=(1, 12))
    for shown in repr(model), str(model.fit(rows)):
        assert "x: 99% certain of -4 to 4; the prior gives -1.4" in shown
        assert "narrower than stated" in shown
    exact = pb.RegressionModel.elicit("y ~ x", rows, stated, (1, 12), coverage="exact")
    assert "the prior gives -4" in repr(exact)
    assert "narrower" not in repr(exact)


def test_habits_from_scipy_and_arviz():
    fit = COIN.fit(n=40, successes=17)
    low, high = fit.posterior().interval()
    assert (low, high) == pytest.approx(stats.beta(19, 31).interval(0.95))
    assert fit.posterior().var() == pytest.approx(stats.beta(19, 31).var())
    assert fit.predictive(10).pmf(4) == pytest.approx(stats.betabinom(10, 19, 31).pmf(4))
    assert pb.Mixture([pb.Finite([0]), pb.Normal(0, 1)]).pmf([0, 1]).tolist() == [0.5, 0]
    assert fit.summary().loc["theta", "mean"] == pytest.approx(0.38)
    lows, _ = pb.Normal([0, 1], 1).hpd()
    np.testing.assert_allclose(lows, stats.norm([0, 1]).ppf(0.025))


def test_a_test_takes_its_probability_and_prints_its_rule():
    fit = COIN.fit(n=40, successes=17)
    tail = stats.beta(19, 31).cdf(0.3)
    assert [fit.test("theta", (0, 0.3), 1 - tail * k).reject for k in (0.99, 1.01)] == [False, True]
    assert "above 0.95 supports it; 0.05 or less" in str(fit.test("theta", (0, 0.3), prob=0.95))


def test_a_test_that_rejects_nothing_need_not_support_anything():
    counts, verdicts = [2, 12, 30], ["rejected", "undecided", "supported"]
    batch = COIN.fit(n=40, successes=counts).test("theta", (0.3, 1), 0.975)
    assert batch.reject.tolist() == [True, False, False]
    assert batch.to_dataframe().verdict.tolist() == verdicts
    for count, verdict, row in zip(counts, verdicts, str(batch).split("\n")[2:], strict=False):
        alone = COIN.fit(n=40, successes=count).test("theta", (0.3, 1), 0.975)
        assert str(alone).startswith(f"{verdict.capitalize()}: 0.3 <= theta")
        assert row.endswith(verdict)
    near = pb.NormalMeanModel("reference").fit(mean=1.9601, se=1).test("mu", (0, np.inf), 0.975)
    assert "0.975008" in str(near)


def test_what_is_known_before_the_data_says_what_it_is():
    assert "under quadratic loss" in str(COIN.risk("theta", n=10, at=[0.2, 0.5]))
    assert "more than 95%" in str(COIN.power("theta", (0.3, 1), 0.95, n=[10, 20]))
    for n in 10, [10, 20]:
        text = str(COIN.bias("theta", 0.3, n=n, delta=0.15))
        assert "theta = 0.3" in text
        assert "no evidence against it when it is wrong by 0.15 or more" in text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tuple(pb.Beta(0.5, 0.5).hpd()), "one interval"),
        (lambda: tuple(pb.Beta([0.5, 2], 0.5).hpd()), "some member"),
        (lambda: tuple(DIAGNOSIS.fit().posterior().hpd()), "one interval"),
        (lambda: pb.Beta(1, 2).pmf(0.5), "Use pdf"),
        (lambda: pb.Beta.elicit(mean=0.3, sd=0.6), "sd must be below"),
        (lambda: pb.Beta.elicit(0.1, 0.5, mean=0.3), "given lower, upper, mean"),
        (lambda: pb.Gamma.elicit(quantiles={0.5: 3, 0.9: 2}), "must rise"),
        (lambda: pb.Gamma.elicit(quantiles={50: 3, 90: 5}), "0.95 for 95%"),
        (lambda: pb.PoissonModel(3), r"such as pb.Gamma\(2, 1\)\.$"),
        (lambda: pb.NormalModel("flat"), r"'sigma': pb.Gamma.*'reference'"),
        (lambda: pb.MultinomialModel("reference"), "Pass pb.Dirichlet"),
        (lambda: pb.TableModel(0.5, TABLE), "Pass pb.Finite"),
        (lambda: pb.RegressionModel("y ~ x", {"x": 3}), "pb.Normal"),
        (lambda: pb.HierarchicalModel(pb.PoissonModel, mu="flat", tau=1), "pb.Normal"),
        (lambda: COIN.fit().predict(lambda theta: 2 * theta), r"use posterior\(g\)"),
    ],
)
def test_an_error_suggests_what_would_be_accepted(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
