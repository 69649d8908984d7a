"""What users keep: pickles, copies, and DataTrees in netCDF files."""

import copy
import datetime
import pickle
from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import ppl_bayes as pb

TABLE = {"x": [1, 2, 3, 4, 5, 6], "g": list("ababab"), "y": [2.1, 4.9, 6.2, 8.8, 10.1, 13.2]}
LINE = pb.RegressionModel("y ~ x + g", pb.NormalGamma([0, 0, 0], [9, 9, 9], 2, 1))
COIN = pb.BernoulliModel(pb.Beta.elicit(0.1, 0.7))
SITES = xr.DataArray([10, 20, 30], coords={"site": list("abc")})


def lazy():
    return COIN.fit(n=SITES.chunk(2), successes=4)


def tosses():
    return COIN.fit([1, 0, 0, 1, 1])


KEPT = {
    "elicited prior": lambda: COIN.prior,
    "mixture": lambda: pb.Mixture([pb.NormalGamma(0, 1, 2, 2), pb.NormalGamma(SITES, 1, 2, 2)]),
    "model": lambda: pb.PoissonModel(stats.lognorm(1)),
    "priors by name": lambda: pb.NormalModel({"mu": stats.norm(), "sigma": pb.Gamma(2, 1)}),
    "fit": tosses,
    "exposure": lambda: pb.PoissonModel(pb.Gamma(2, 1)).fit([1, 4], exposure=[1, 2]),
    "censored": lambda: pb.ExponentialModel(pb.Gamma(2, 1)).fit([1, 4], censored=[0, 1]),
    "trials": lambda: COIN.fit([1, 4], trials=[5, 9]),
    "reference": lambda: pb.NormalMeanModel("reference").fit(mean=1, se=2),
    "regression": lambda: LINE.fit(TABLE),
    "batch": lambda: COIN.fit([1, 0, 1], by=list("aab")),
    "contrast": lambda: pb.contrast(
        *(pb.NormalMeanModel(pb.Normal(0, 1)).fit([x]) for x in (1, 2))
    ),
    "function": lambda: tosses().posterior(lambda theta: theta**2),
    "prediction": lambda: tosses().predict(lambda theta: pb.Normal(theta, 1)),
    "region": lambda: tosses().posterior().hpd(),
    "checks": lambda: LINE.fit(TABLE).check_prior(),
    "evidence": lambda: LINE.fit(TABLE).evidence(lambda x, sigma: x / sigma, 3),
    "relative belief": lambda: tosses().relative_belief(),
    "decision": lambda: tosses().decide("theta", lambda theta, action: abs(theta - action)),
    "power": lambda: COIN.power("theta", (0.3, 1), n=20),
    "bias": lambda: COIN.bias("theta", 0.3, n=20, delta=0.2),
    "report": lambda: tosses().report(("theta", 0.5)),
    "lazy fit": lazy,
    "lazy distribution": lambda: lazy().posterior(),
    "lazy result": lambda: lazy().relative_belief(),
}


@pytest.mark.parametrize("name", KEPT)
def test_pickles_and_copies_are_the_same(name):
    kept = KEPT[name]()
    text = repr(kept)  # so that whatever it caches is kept too
    for twin in (pickle.loads(pickle.dumps(kept)), copy.copy(kept), copy.deepcopy(kept)):
        assert type(twin) is type(kept)
        assert repr(twin) == text
        if hasattr(kept, "to_dataframe") and not hasattr(kept, "marginal"):
            pd.testing.assert_frame_equal(twin.to_dataframe(), kept.to_dataframe())


@pytest.fixture(scope="module")
def released():
    """``LINE.fit(TABLE).to_datatree(draws=25)``, as version 0.1.0 saved it."""
    with xr.open_datatree(Path(__file__).parent / "stored" / "regression-0.1.0.nc") as tree:
        yield tree


def test_a_tree_holds_all_that_a_released_one_did(released):
    tree = LINE.fit(TABLE).to_datatree(draws=25)
    for name, group in released.children.items():
        assert set(group.attrs) <= set(tree[name].attrs)
        for key, variable in group.variables.items():
            own = tree[name][key]
            assert (own.dims, own.shape, own.dtype) == (
                variable.dims,
                variable.shape,
                variable.dtype,
            )
    xr.testing.assert_equal(tree["observed_data"].dataset, released["observed_data"].dataset)


def test_a_released_tree_can_be_compared_and_checked(released):
    fit = LINE.fit(TABLE)
    comparison = pb.compare(fit, released)
    assert comparison.agrees
    assert set(comparison.table.index.unique("parameter")) == set(fit.parameters)
    with pytest.warns(match="effective"):
        reopened = pb.from_pymc(LINE.to_pymc(TABLE), released)
        assert reopened.posterior("x").mean() == pytest.approx(
            float(released.posterior["x"].mean())
        )
    tree = reopened.to_datatree(list(released.children))
    for name, group in released.children.items():
        xr.testing.assert_equal(tree[name].dataset, group.dataset)


def reopened(tree, folder):
    tree.to_netcdf(folder / "fit.nc")
    with xr.open_datatree(folder / "fit.nc") as stored:
        return stored.load()


DAYS = pd.date_range("2024-01-01", periods=2)
LABELS = {
    "bins": pd.cut([1, 2], 2),
    "periods": DAYS.to_period("D"),
    "days": DAYS,
    "zoned": DAYS.tz_localize("Europe/Paris"),
    "dates": [datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)],
    "spans": DAYS - DAYS[0],
    "flags": [False, True],
    "tuples": [("a", 1), ("b", 2)],
    "mixed": [1, "a"],
    "slashes": ["a/b", "é"],
}


@pytest.mark.parametrize("name", LABELS)
def test_any_labels_can_be_saved(name, tmp_path):
    labels = pd.Series(LABELS[name], name="per/day")
    groups = pb.NormalMeanModel(pb.Normal(0, 1)).fit([0, 100], by=labels).to_datatree(draws=50)
    mu = reopened(groups, tmp_path).posterior["mu"]
    np.testing.assert_allclose(mu.mean(["chain", "draw"]), [0, 50], atol=0.5)
    assert len(set(mu[mu.dims[-1]].values)) == 2
    shares = pb.MultinomialModel(pb.Dirichlet(dict(zip(labels, (1, 99), strict=True)))).fit(
        counts=[0, 0]
    )
    assert pb.compare(shares, reopened(shares.to_datatree("posterior"), tmp_path)).agrees


@pytest.mark.parametrize("name", ["speed", "chain", "draw", "observation"])
def test_a_regressions_tree_keeps_its_predictors(name, tmp_path):
    model = pb.RegressionModel(f"y ~ {name}", pb.NormalGamma([0, 0], [9, 9], 2, 1))
    fit = model.fit({name: TABLE["x"], "y": TABLE["y"]})
    tree = reopened(fit.to_datatree(draws=100), tmp_path)
    (x,) = tree["constant_data"].data_vars.values()
    assert x.values.tolist() == TABLE["x"]
    found = pb.compare(fit, tree).table.loc[(name, "mean")]
    assert found.mcmc == pytest.approx(found.exact, rel=0.05)


def test_arviz_draws_a_regression_from_its_tree():
    figure = az.plot_lm(LINE.fit(TABLE).to_datatree(draws=50), x="x").viz["figure"].item()
    assert figure.axes[0].has_data()
    plt.close(figure)


def test_a_tree_keeps_the_columns_that_came_with_the_data():
    tree = KEPT["exposure"]().to_datatree(draws=5)
    assert tree["constant_data"]["exposure"].values.tolist() == [1, 2]
