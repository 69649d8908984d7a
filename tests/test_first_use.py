"""What a newcomer is told without asking, and what a stored file still says."""

import warnings

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import ppl_bayes as pb


def test_a_stored_tree_says_how_its_prior_was_repaired(tmp_path):
    fit = pb.NormalMeanModel(pb.Normal(0, 0.5), sigma=3).fit(n=25, mean=6.0)
    assert "prior_repair" not in fit.to_datatree(draws=10).attrs
    fit.repair().to_datatree(draws=10).to_netcdf(tmp_path / "fit.nc")
    with xr.open_datatree(tmp_path / "fit.nc") as tree:
        for said in tree.attrs["prior_repair"], tree["posterior"].attrs["prior_repair"]:
            for part in "8-fold", "Normal(mu=0, sigma=0.5)", "Normal(mu=0, sigma=4)":
                assert part in said


def test_eliciting_a_regression_warns_when_it_narrows_the_intervals_by_half():
    stated = "y ~ x", {"x": [0, 1]}, {"Intercept": (-10, 10), "x": (-4, 4)}
    with pytest.warns(UserWarning, match="-4 to 4; the prior gives -1.4") as caught:
        pb.RegressionModel.elicit(*stated, half_width=(1, 12))
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        pb.RegressionModel.elicit(*stated, half_width=(6, 12))
        pb.RegressionModel.elicit(*stated, half_width=(1, 12), coverage="at_least")


def test_a_scipy_distribution_can_be_given_this_librarys_methods():
    source = stats.weibull_min(2, scale=3)
    wide = pb.Distribution(source).widen(3)
    logs, median = np.log(source.ppf([0.25, 0.5, 0.75])), np.log(source.median())
    assert np.log(wide.ppf([0.25, 0.5, 0.75])) == pytest.approx(median + 3 * (logs - median))
    with pytest.raises(TypeError, match="must be a distribution"):
        pb.Distribution([1, 2])


def test_a_log_mass_does_not_underflow():
    counts = pb.PoissonModel(pb.Gamma(2, 1)).prior_predictive()
    assert counts.logpmf(5000) == pytest.approx(stats.nbinom.logpmf(5000, 2, 0.5))
    spike = pb.Mixture([pb.Finite([0]), pb.Normal(0, 1)], [0.25, 0.75])
    assert spike.logpmf([0, 1]) == pytest.approx([np.log(0.25), -np.inf])


def test_a_table_on_numbers_prints_no_region_that_is_everything():
    table = {1: {"a": 0.5, "b": 0.5}, 2: {"a": 0.1, "b": 0.9}}
    shown = str(pb.TableModel(pb.Finite([1, 2]), table).fit(["a"]))
    assert "0.833" in shown
    assert "100%" not in shown


def test_the_risk_function_is_drawn_for_each_size():
    model, at = pb.BernoulliModel(pb.Beta(2, 2)), np.array([0.9, 0.1, 0.5])
    lines = model.risk("theta", n=[[6], [20]], at=at).plot().get_target("risk", {}).lines
    for line, n in zip(lines, (6, 20), strict=True):
        x, y = line.get_data()
        assert list(x) == sorted(at)
        assert y == pytest.approx((n * x * (1 - x) + (2 - 4 * x) ** 2) / (n + 4) ** 2)
    with pytest.raises(ValueError, match="Pass an array"):
        model.risk("theta", n=6).plot()


def test_a_posterior_before_a_repair_is_drawn_beside_the_one_after():
    rng = np.random.default_rng(0)
    x, w = np.tile([-1, 1], 40), np.repeat([-1, 1], 40)
    priors = {"w": pb.Normal(0, 1), "x": pb.Normal(0, 1), "Intercept": pb.Normal(0, 1)}
    model = pb.RegressionModel("y ~ w + x", priors | {"sigma": pb.Gamma(1, 0.01)})
    repaired = model.fit({"x": x, "w": w, "y": 200 + rng.normal(size=80)}).repair()
    for names in ["w", "x", "Intercept"], ["w", "x", "Intercept", "sigma"]:
        plot = repaired.plot(names)
        old, new = (plot.get_target(key, {}) for key in ("Intercept as stated", "Intercept"))
        assert old.get_subplotspec().rowspan == new.get_subplotspec().rowspan


def test_a_far_prior_does_not_squeeze_a_repaired_forest_plot():
    fit = pb.PoissonModel(pb.Gamma(5, 5)).fit(n=[3000, 2000], total=[30, 16]).repair()
    assert fit.plot().get_target("rate", {}).get_xlim()[1] < 0.05


@pytest.mark.parametrize(("top", "scale"), [(5, "linear"), (5000, "log")])
def test_a_predictor_that_spans_decades_gets_a_log_axis(top, scale):
    rows = {"x": [0.1, 0.5, 2, 3, top], "y": [1, 2, 4, 3, 6]}
    plot = pb.RegressionModel("y ~ np.log(x)", "reference").fit(rows).plot_predictive()
    assert plot.get_target("y", {}).get_xscale() == scale


def test_a_wider_prior_removes_as_many_conflicts_among_groups_of_counts_as_of_measurements():
    model = pb.HierarchicalModel(pb.PoissonModel, mu=pb.Normal(0, 1), tau=0.3)
    found = model.weak_informativity({"mu": pb.Normal(0, 1.3)}, n=[5] * 4).value["mu"]
    assert 0.55 < found < 1  # with normal errors it is 0.75
    assert found.mcse < 0.1
