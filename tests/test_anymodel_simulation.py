"""Simulation from a PyMC model, and the promise that no check changes the model."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from pytensor.compile import SharedVariable
from pytensor.graph.traversal import graph_inputs
from scipy import stats

import ppl_bayes as pb

Y = np.array([0.3, -1.2, 0.8])


def prior_draws(model, seed=0):
    prior = pb.from_pymc(model, seed=seed).to_datatree(["prior"])["prior"]
    return {name: draws.values[0] for name, draws in prior.data_vars.items()}


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (lambda: pm.Normal("y", pm.Flat("mu"), observed=Y), "'mu' has a flat prior"),
        (lambda: pm.Normal("y", 0, pm.HalfFlat("sd"), observed=Y), "'sd' has a flat prior"),
        (lambda: pm.Potential("like", -(pm.Normal("mu") ** 2)), "'like' is a Potential"),
        (lambda: pm.Normal("mu"), "no observed data.*'mu'"),
        (
            lambda: pm.CustomDist("y", pm.Normal("mu"), logp=lambda y, m: -y * m, observed=Y),
            "'y' is a CustomDist with no random",
        ),
        (lambda: pm.Normal("y", pm.Normal("mu"), observed=Y, total_size=9), "'y' .* minibatches"),
    ],
)
def test_a_model_that_cannot_be_simulated_is_refused(recipe, message):
    with pm.Model() as model:
        recipe()
    with pytest.raises(ValueError, match=message):
        pb.from_pymc(model).to_datatree(["prior_predictive"])
    if not (model.potentials or "CustomDist" in message):
        with pytest.raises(ValueError, match=message):
            pb.from_pymc(model).check_prior()


@pytest.mark.parametrize("truncated", [False, True])  # the second cannot be drawn in batches
def test_prior_draws_follow_the_joint_prior(truncated):
    with pm.Model() as model:
        mu = pm.Normal("mu", pm.Data("centre", 3.0), 2)
        theta = pm.Normal("theta", mu, 1, shape=2)
        pm.Deterministic("gap", theta[0] - theta[1])
        if truncated:
            pm.Truncated("other", pm.Exponential.dist(1), upper=1)
        pm.Normal("y", theta.sum(), observed=Y)
    draws = prior_draws(model)
    assert draws["theta"].shape == (1000, 2)
    assert stats.kstest(draws["theta"][:, 1], stats.norm(3, np.sqrt(5)).cdf).pvalue > 0.001
    assert stats.kstest(draws["gap"], stats.norm(0, np.sqrt(2)).cdf).pvalue > 0.001


def test_an_ordered_variable_is_drawn_in_order():
    with pm.Model() as model:
        cuts = pm.Normal("cuts", shape=3, transform=pm.distributions.transforms.ordered)
        pm.Normal("y", cuts, observed=Y)
    cuts = prior_draws(model)["cuts"]
    assert cuts.shape == (1000, 3)
    assert stats.kstest(stats.norm.cdf(cuts[:, 0]), stats.beta(1, 3).cdf).pvalue > 0.001


def test_a_seed_fixes_the_results_and_nothing_else_changes():
    with pm.Model() as model:
        y = pm.Data("data", Y)
        pm.StudentT("y", nu=4, mu=pm.Normal("mu"), observed=y, shape=y.shape)
    idata = xr.DataTree.from_dict(
        {"posterior": xr.Dataset({"mu": (("chain", "draw"), [[*Y, *Y]] * 2)})}
    )

    def state():
        shared = [x for x in graph_inputs(model.basic_RVs) if isinstance(x, SharedVariable)]
        values = [x.get_value() for x in shared]
        values = [getattr(getattr(v, "bit_generator", None), "state", v) for v in values]
        return repr((values, list(model.named_vars), idata, np.random.get_state()))  # noqa: NPY002

    def results():
        fit = pb.from_pymc(model, idata, seed=0)
        with pytest.warns(match="unreliable"):
            checks = {**fit.check_prior(draws=50), **fit.check_model()}
        draws = prior_draws(model)["mu"]
        return np.concatenate([draws, *(check.reference.law.values for check in checks.values())])

    before = state()
    np.testing.assert_array_equal(results(), results())
    assert state() == before


def test_quick_work_shows_no_bar(capsys):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), observed=Y)
    pb.from_pymc(model).check_prior(draws=50)
    assert capsys.readouterr() == ("", "")
