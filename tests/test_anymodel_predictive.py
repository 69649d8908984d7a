"""The model check of PyMC models, whose posteriors are drawn here with no sampler."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import signal, special, stats

import ppl_bayes as pb

CLEAN = stats.norm.ppf((np.arange(40) + 0.5) / 40)


def fitted(y):
    """Give a model with a flat prior, which these checks allow, and its posterior."""
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), 1, observed=y)
    mu = np.random.default_rng(1).normal(y.mean(), len(y) ** -0.5, size=(4, 1000))
    return model, az.from_dict({"posterior": {"mu": mu}})


def checks(y, discrepancy=None):
    return pb.from_pymc(*fitted(y), seed=0).check_model(discrepancy=discrepancy)


def test_the_defaults_pass_a_right_model_and_find_an_outlier():
    results = checks(CLEAN)
    assert "sorted" in results["order"].reason
    assert np.nanmin([result.p_value for result in results.values()]) > 0.2
    results = checks(np.append(CLEAN, -8))
    assert results["minimum"].p_value < 0.005 < results["maximum"].p_value
    assert "conservative" in results["minimum"].method
    assert "Row 40, which is -8, is too low" in results["minimum"].finding


X, NOISE = np.linspace(-1, 1, 100), np.random.default_rng(2).normal(size=(2, 100))
W, GROUP = np.sin(40 * np.arange(100)), np.arange(100) * 3 % 10


def with_draws(model, **draws):
    posterior = {name: x.reshape(2, -1, *x.shape[1:]) for name, x in draws.items()}
    return pb.from_pymc(model, az.from_dict({"posterior": posterior}), seed=0)


def line(y):
    """Fit a line in X, with errors of size 1. The model holds W and GROUP but does not use them."""
    design = np.c_[np.ones(100), X]
    with pm.Model() as model:
        pm.Data("w", W), pm.Data("g", GROUP), pm.Data("raw", 5 * y + 2)
        pm.Normal("y", design @ pm.Flat("b", shape=2), 1, observed=y)
    posterior = np.linalg.lstsq(design, y)[0], np.linalg.inv(design.T @ design)
    return with_draws(model, b=np.random.default_rng(3).multivariate_normal(*posterior, 4000))


def test_what_the_model_has_fitted_is_allowed_for():
    """The predictor explains most of a drift. What it leaves has z = 2.2, so p = 0.028."""
    rows = np.argsort(np.argsort(X + 0.6 * NOISE[1]))
    design = np.c_[np.ones(100), rows]
    trend = X - design @ np.linalg.lstsq(design, X)[0]
    scores = stats.norm.ppf((np.argsort(np.argsort(NOISE[0])) + 0.5) / 100)
    y = scores + (2.2 / np.linalg.norm(trend) - scores @ trend / (trend @ trend)) * trend
    with pm.Model() as model:
        pm.Normal("y", design @ pm.Flat("b", shape=2), 1, observed=y)
    posterior = np.linalg.lstsq(design, y)[0], np.linalg.inv(design.T @ design)
    fit = with_draws(model, b=np.random.default_rng(3).multivariate_normal(*posterior, 4000))
    assert 0.015 < fit.check_model()["drift"].p_value < 0.09


@pytest.mark.parametrize(
    ("errors", "name", "words"),
    [
        (3 * X**2 + NOISE[0], "curvature", "follow the fitted mean"),
        (3 * X**2 + NOISE[0], "predictor of b[1]", "spline"),
        (np.exp(X) * NOISE[0], "changing spread", "spread changes"),
        (W + NOISE[0], "predictor w", "follow w"),
        (np.exp(1.5 * W) * NOISE[0] / 2, "predictor w", "spread changes with w"),
        (GROUP % 3 + NOISE[0], "groups g", "mean of its own"),
        (np.where(GROUP < 2, 0.1, 1.1) * NOISE[0], "groups g", "spread of its own"),
        (signal.lfilter([0.7], [1, -0.7], NOISE[0]), "order", "more alike"),
    ],
    ids=["curve", "constant", "spread", "omitted", "sizes", "groups", "narrow groups", "order"],
)
def test_structure_in_the_residuals_is_named(errors, name, words):
    results = line(3 * X + errors).check_model()
    assert results[name].passed is False
    assert words in results[name].finding + results[name].advice
    assert "predictor raw" not in results


def weighted(log_likelihood):
    """Draw one parameter from a grid, under a flat prior."""
    grid = np.linspace(-5, 5, 2001)
    weights = special.softmax(log_likelihood(grid[:, None]).sum(axis=1))
    return np.random.default_rng(4).choice(grid, 4000, p=weights)


@pytest.mark.parametrize(("bend", "passes"), [(0, True), (8, False)])
def test_binary_data_are_checked(bend, passes):
    y = (2 * W + bend * (W**2 - 0.5) > special.logit(stats.norm.cdf(NOISE[0]))).astype(int)
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=pm.Flat("b") * pm.Data("w", W), observed=y)
    fit = with_draws(model, b=weighted(lambda b: special.log_expit((2 * y - 1) * b * W)))
    assert fit.check_model(0.01).passed is passes


@pytest.mark.parametrize(("bend", "passes"), [(0, True), (8, False)])
def test_unordered_categories_are_checked(bend, passes):
    """Only the middle category bends, so the mean of the categories' numbers would show nothing."""
    logits = np.c_[0 * W, W + bend * (W**2 - 0.5), 0 * W]
    y = np.argmax(logits + np.random.default_rng(7).gumbel(size=(100, 3)), axis=1)
    with pm.Model() as model:
        middle = pm.Flat("b") * pm.Data("w", W)
        pm.Categorical("y", logit_p=middle[:, None] * np.array([0, 1, 0]), observed=y)
    fit = with_draws(model, b=weighted(lambda b: (y == 1) * b * W - np.log(2 + np.exp(b * W))))
    results = fit.check_model(0.01)
    assert results.passed is results["predictor w"].passed is passes
    assert passes or "category 1" in results["predictor w"].finding


@pytest.mark.parametrize(("shape", "passes"), [(1, True), (3, False)])
def test_censored_data_are_checked_and_drawn(shape, passes):
    lives, ends = stats.weibull_min(shape).ppf(stats.norm.cdf(NOISE[0])), stats.norm.cdf(NOISE[1])
    y, cut = np.minimum(lives, 2 * ends), lives > 2 * ends
    with pm.Model() as model:
        law = pm.Exponential.dist(np.exp(pm.Flat("b")))
        pm.Censored("y", law, None, np.where(cut, y, np.inf), observed=y)
    fit = with_draws(model, b=weighted(lambda b: ~cut * b - np.exp(b) * y))
    assert fit.check_model(0.01).passed is passes
    if passes:
        times, alive = fit.plot_residuals().get_target("survival", {}).lines[-1].get_data()
        np.testing.assert_allclose(alive, (1 + times / y.sum()) ** -np.sum(~cut), atol=0.02)


def test_predictors_are_found_beside_missing_data_and_a_scalar_has_none():
    y = np.where(GROUP == 0, np.nan, 3 * X**2 - 1 + NOISE[0])
    with pm.Model() as model, pytest.warns(pm.exceptions.ImputationWarning):
        pm.Normal("y", pm.Flat("b") * X, 1, observed=y)
    assert (
        with_draws(model, b=weighted(lambda b: -(np.nan_to_num(y - b * X) ** 2) / 2))
        .check_model()["predictor of b"]
        .passed
        is False
    )
    with pm.Model() as model:
        pm.Binomial("y", 40, pm.Beta("b", 1, 1), observed=17)
    assert with_draws(model, b=np.random.default_rng(5).beta(18, 24, 4000)).check_model().passed


def test_the_data_and_their_limits_are_no_predictors():
    with pm.Model() as model:
        b, y = pm.Flat("b"), pm.Data("pairs", NOISE.T)
        pm.Normal("y", b, 1, observed=y, shape=y.shape)
        limits = pm.Data("limits", np.where(NOISE[0] > 0, 0, 99))
        pm.Censored("z", pm.Normal.dist(b), None, limits, observed=np.minimum(NOISE[0], 0))
    results = with_draws(model, b=np.random.default_rng(6).normal(0, 0.06, 4000)).check_model()
    assert "y: order" in results
    assert not any("predictor" in name for name in results)


def test_a_discrepancy_of_the_data_has_its_exact_tail():
    y = 1.2 * CLEAN
    result = checks(y, np.var)["var"]
    assert result.observed == y.var()
    assert result.p_value == pytest.approx(2 * stats.chi2(39).sf(40 * y.var()), abs=3 * result.mcse)


def test_a_discrepancy_may_use_parameters():
    y = 1.2 * CLEAN
    result = checks(y, {"squares": lambda y, mu: np.sum((y - mu) ** 2)})["squares"]
    exact = 2 * stats.chi2(1).expect(lambda extra: stats.chi2(40).sf(40 * y.var() + extra))
    assert result.p_value == pytest.approx(exact, abs=3 * result.mcse)


def test_each_observed_variable_is_checked():
    model, idata = fitted(CLEAN)
    with model:
        pm.Poisson("counts", 3, observed=[0] * 10 + [6] * 10)
    results = pb.from_pymc(model, idata, seed=0).check_model()
    assert results["counts: zeros"].p_value < 0.005 < results["y: spread"].p_value
    only = pb.from_pymc(model, idata).check_model(lambda counts: counts.max())
    assert list(only) == ["counts: discrepancy"]


@pytest.mark.parametrize(
    ("discrepancy", "message"),
    [(lambda y, nu: 0, "asks for .'nu'"), (np.abs, "one number"), ("max", "must be a function")],
)
def test_a_bad_discrepancy_is_explained(discrepancy, message):
    with pytest.raises((ValueError, TypeError), match=message):
        checks(CLEAN, discrepancy)


def test_draws_come_in_a_new_tree_and_need_every_variable():
    model, idata = fitted(CLEAN)
    tree = pb.from_pymc(model, idata, seed=0).to_datatree(["posterior_predictive"])
    assert tree["posterior_predictive"]["y"].shape == (4, 1000, 40)
    assert list(idata.children) == ["posterior"]
    with model:
        pm.Normal("extra")
    with pytest.raises(ValueError, match=r"lacks .'extra'"):
        pb.from_pymc(model, idata, seed=0).to_datatree(["posterior_predictive"])
