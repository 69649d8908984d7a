"""What users of PyMC ask of a fit: labelled vectors, new rows, plots, and its priors in print."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from pytest import approx

import ppl_bayes as pb

RNG = np.random.default_rng(0)
SHAPE = (4, 1000)
X = np.linspace(-1, 1, 6)


def with_draws(model, **draws):
    return pb.from_pymc(model, az.from_dict({"posterior": draws}), seed=1)


@pytest.fixture(scope="module")
def schools():
    with pm.Model(coords={"school": ["A", "B", "C"]}) as model:
        z = pm.Normal("z", dims="school")
        theta = pm.Normal("mu", 0, 5) + pm.Gamma("tau", 2, 4) * z
        pm.Normal(
            "y", pm.Deterministic("theta", theta, dims="school"), observed=[1, 2, 3], dims="school"
        )
    z = RNG.normal([-1, 0, 1], 1, (*SHAPE, 3))
    return with_draws(model, z=z, mu=RNG.normal(2, 0.1, SHAPE), tau=RNG.gamma(400, 0.005, SHAPE))


def test_a_vector_is_a_labelled_batch_and_a_forest(schools):
    means = schools.posterior("theta").mean()
    assert means.sel(school="C") == schools.posterior("theta[C]").mean() == approx(4, abs=0.15)
    assert schools.prior("theta").median().dims == schools.predictive().mean().dims == ("school",)
    ax = schools.plot("theta").get_target("theta", {})
    assert [label.get_text() for label in ax.get_yticklabels()] == ["A", "B", "C"]
    plt.close("all")


def test_tables_lead_with_what_the_user_named(schools):
    rows = list(schools.to_dataframe().index)
    assert rows == ["mu", "tau", "theta[A]", "theta[B]", "theta[C]", "z[A]", "z[B]", "z[C]"]
    assert "z[A]" not in str(schools)


def test_priors_print_with_the_numbers_that_were_given():
    with pm.Model() as model:
        rate = pm.Gamma("rate", 2, 4) + pm.Exponential("wait", 0.5)
        spread = pm.HalfNormal("spread", np.sqrt(9)) + pm.Gamma("child", 2, rate)
        pm.Normal("y", pm.Normal("b", [1, 2], tau=0.25).sum(), spread, observed=1)
    text = str(pb.from_pymc(model))
    for law in ("Gamma(2, 4)", "Exponential(0.5)", "HalfNormal(3)", "Normal([1, 2], 2)"):
        assert law in text
    assert "<constant>" not in text


@pytest.mark.parametrize("layout", [{}, {"dims": "row"}])
def test_predictions_at_new_rows(layout):
    with pm.Model(coords={"row": range(6)}) as model:
        x = pm.Data("x", X, **layout)
        pm.Normal("y", pm.Normal("b") * x, 0.5, observed=X, **layout)
    fit = with_draws(model, b=RNG.normal(2, 0.1, SHAPE))
    found = fit.predictive(at={"x": [0, 10]})
    assert found.mean() == approx([0, 20], abs=0.1)
    assert found.std() == approx([0.5, 1.25**0.5], rel=0.06)
    frame = pd.DataFrame({"x": [3.0], "note": "far"}, index=["last"])
    assert fit.predictive(at=frame).to_dataframe()["mean"]["last"] == approx(6, abs=0.1)
    assert model["x"].get_value() == approx(X)
    assert fit.predictive().batch_shape == (6,)
    with pytest.raises(ValueError, match=r"pm.Data, which are \['x'\]"):
        fit.predictive(at={"z": [1]})


def test_new_rows_get_new_effects_and_need_all_their_data():
    with pm.Model(coords={"row": range(6)}) as model:
        x, weight = pm.Data("x", X, dims="row"), pm.Data("weight", np.ones(6), dims="row")
        noise = pm.Normal("noise", 0, 3, dims="row")
        pm.Normal("y", pm.Normal("b") * x + noise, 0.1 * weight, observed=X, dims="row")
    fit = with_draws(model, b=RNG.normal(2, 0.01, SHAPE), noise=RNG.normal(9, 0.1, (*SHAPE, 6)))
    for count in (2, 6):
        found = fit.predictive(at={"x": np.ones(count), "weight": np.ones(count)})
        assert found.mean() == approx(np.full(count, 2), abs=0.25)
        assert found.std() == approx(np.full(count, 3), rel=0.06)
    with pytest.raises(ValueError, match="not given: weight"):
        fit.predictive(at={"x": [1.0, 2.0]})


def test_a_shape_read_off_the_mean_follows_the_new_rows_but_columns_are_fixed():
    with pm.Model(coords={"term": ["p", "q"], "group": ["u", "v"]}) as model:
        mean = pm.Data("x", np.c_[X, X**2]) @ pm.Normal("b", dims="term")
        mean += pm.Normal("a", dims="group")[pm.Data("g", np.arange(6) % 2)]
        pm.Normal("y", mean, 0.1, observed=X, shape=mean.shape)
    fit = with_draws(model, **{name: RNG.normal([1, 2], 0.01, (*SHAPE, 2)) for name in "ab"})
    assert fit.predictive({"x": [[1, 1]], "g": [1]}).mean() == approx([5], abs=0.02)
    assert fit.predictive({"x": [[1, 1], [0, 1]], "g": 0}).mean() == approx([4, 3], abs=0.02)
    assert fit.predictive().batch_shape == (6,)
    faults = {
        "only the number of rows": {"x": [[1, 1, 1]], "g": [1]},
        "one or more rows": {"x": np.empty((0, 2)), "g": []},
        "whole numbers": {"x": [[1, 1]], "g": [0.5]},
        "a group that was fitted": {"x": [[1, 1]], "g": [2]},
    }
    for reason, at in faults.items():
        with pytest.raises(ValueError, match=reason):
            fit.predictive(at=at)


def test_the_predictive_plot_pools_rows_only_where_they_are_alike():
    with pm.Model() as model:
        b = pm.Normal("b")
        pm.Normal("alike", b, observed=X)
        pm.Normal("sloped", b * X, observed=X)
    plot = with_draws(model, b=RNG.normal(2, 0.1, SHAPE)).plot_predictive()
    assert plot.get_target("alike", {}).get_xlabel() == "one observation"
    ax = plot.get_target("sloped", {})
    assert ax.lines[-1].get_xdata() == approx(2 * X, abs=0.1)
    assert ax.lines[-1].get_ydata() == approx(X)
    plt.close("all")


@pytest.fixture(scope="module")
def heading():
    """An angle whose posterior lies across the cut at π."""
    with pm.Model() as model:
        pm.VonMises("y", pm.VonMises("angle", 0, 0.01), 25, observed=np.pi)
    return with_draws(model, angle=RNG.vonmises(np.pi, 24.99, SHAPE))


def test_evidence_at_an_angle_past_pi_is_that_at_the_same_direction(heading):
    found = heading.evidence("angle", 3.3)
    assert found.ratio == heading.evidence("angle", 3.3 - 2 * np.pi).ratio
    right = np.exp(25 * np.cos(3.3 - np.pi)) / np.i0(24.99) * np.i0(0.01)
    assert found.ratio == approx(right, abs=4.5 * found.mcse)


def test_the_error_of_an_angles_estimate_is_measured_round_the_circle(heading):
    found = heading.relative_belief("angle")
    assert np.pi - abs(found.estimate) < 0.2
    assert 0 < found.mcse < 0.15
    assert 0 < heading.posterior("angle").mode().mcse < 0.15


def test_a_test_outside_the_support_is_refused_but_not_one_beyond_the_draws(schools):
    for outside in [(-2, -1), (-np.inf, 0)]:
        with pytest.raises(ValueError, match="positive prior probability"):
            schools.test("tau", outside)
    assert schools.test("tau", (100, 200)).reject
