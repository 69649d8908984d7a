"""Posterior predictive checks, on a normal model whose posterior is drawn exactly."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats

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
    assert min(result.p_value for result in checks(CLEAN).values()) > 0.2
    results = checks(np.append(CLEAN, -8))
    assert results["minimum"].p_value < 0.005 < results["maximum"].p_value
    assert "conservative" in results["minimum"].method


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
