"""The usual verbs on a user's own PyMC model."""

import _thread
import pickle
import signal
import threading

import arviz as az
import bambi as bmb
import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import ppl_bayes as pb

Y = np.random.default_rng(0).normal([[1.0], [2.0]], 1, (2, 20))
EXACT = [pb.NormalMeanModel(pb.Normal(0, 2)).fit(row) for row in Y]


@pytest.fixture(scope="module")
def model():
    with pm.Model(coords={"site": ["north", "south"]}) as built:
        mu = pm.Normal("mu", 0, 2, dims="site")
        pm.Deterministic("gap", mu[1] - mu[0])
        pm.Normal("y", mu[:, None], 1, observed=Y)
    return built


@pytest.fixture(scope="module")
def fit(model):
    draws = np.stack(
        [each.posterior().rvs((4, 1000), seed=i) for i, each in enumerate(EXACT)], axis=-1
    )
    idata = az.from_dict(
        {"posterior": {"mu": draws}}, dims={"mu": ["site"]}, coords={"site": ["north", "south"]}
    )
    return pb.from_pymc(model, idata, seed=1)


def test_psi_names_an_element_a_deterministic_or_a_function(fit):
    draws = fit.idata.posterior["mu"].values
    for psi in ("mu[1]", "mu[south]", "mu['south']", lambda mu: mu[1], lambda mu: mu[..., 1]):
        assert fit.posterior(psi).mean() == pytest.approx(draws[..., 1].mean())
    assert fit.posterior("gap").mean() == pytest.approx(np.diff(draws).mean())
    assert fit.posterior(lambda mu: mu[0] / mu.sum()).mean() == pytest.approx(
        np.mean(draws[..., 0] / draws.sum(-1))
    )
    assert list(fit.decide("mu").action) == pytest.approx(draws.mean(axis=(0, 1)))


def test_the_verbs_agree_with_the_exact_ones(fit):
    found = fit.evidence("mu[north]", 1)
    assert found.ratio == pytest.approx(EXACT[0].evidence("mu", 1).ratio, abs=4 * found.mcse)
    found = fit.test("gap", (0, np.inf))
    assert found.prior_prob == pytest.approx(0.5, abs=0.01)
    assert fit.predictive().std()[0, 0] == pytest.approx(EXACT[0].predictive().std(), rel=0.05)
    assert fit.predict(lambda mu: stats.norm(mu[0], 1)).cdf(1) == pytest.approx(
        EXACT[0].predictive().cdf(1), abs=0.01
    )
    assert pickle.loads(pickle.dumps(fit)).decide("gap").action == fit.decide("gap").action


def test_the_model_check_says_that_it_is_conservative(fit):
    assert fit.check_model().passed
    assert "conservative" in str(fit.check_model())
    assert fit.check_model({"range": np.ptp})["range"].observed == np.ptp(Y)
    assert fit.report().to_html().count("<img") >= 4


def test_the_datatree_serves_arviz_and_the_users_objects_are_untouched(model, fit):
    tree = fit.to_datatree()
    assert np.isfinite(az.loo(tree).elpd)
    assert {"prior", "log_prior", "posterior_predictive", "prior_predictive"} <= set(tree.children)
    assert list(fit.idata.children) == ["posterior"]
    assert list(model.named_vars) == ["mu", "gap", "y"]


def test_an_absurd_prior_is_named_without_sampling(monkeypatch):
    with pm.Model() as absurd:
        y = np.random.default_rng(1).normal(4.8e6, 1e6, 30)
        pm.Normal("y", pm.Normal("mu", 0, 10), pm.HalfNormal("sigma", 10), observed=y)
    monkeypatch.setattr(pm, "sample", None)
    fit = pb.from_pymc(absurd, seed=1)
    checks = fit.check_prior(draws=300)
    assert [check.passed for check in checks.values()] == [False, False]
    assert fit.prior("sigma").median() == pytest.approx(stats.halfnorm(scale=10).median(), rel=0.03)
    assert "not run yet" in str(fit)


def test_a_flat_prior_has_a_posterior_but_no_prior_check():
    with pm.Model() as flat:
        pm.Normal("y", pm.Flat("level"), 1, observed=Y[0])
    fit = pb.from_pymc(flat, seed=1)
    with pytest.raises(ValueError, match=r"'level'.*flat"):
        fit.check_prior()
    mean = fit.posterior("level").mean()
    assert mean == pytest.approx(Y[0].mean(), abs=4 * mean.mcse)
    assert "flat prior" in " ".join(str(fit.report()).split())


@pytest.mark.slow
def test_bambis_draws_are_put_back_in_the_models_own_terms(data):
    cars = data("cars")
    model = bmb.Model("dist ~ speed", cars)
    idata = model.fit(
        draws=500, chains=2, cores=1, inference_method="nutpie", random_seed=1, progressbar=False
    )
    fit, line = pb.from_pymc(model, idata, seed=1), stats.linregress(cars.speed, cars.dist)
    assert fit.posterior("speed").mean() == pytest.approx(float(idata.posterior["speed"].mean()))
    assert fit.posterior("mu[0]").mean() == pytest.approx(
        line.intercept + line.slope * cars.speed[0], abs=1.5
    )
    new = fit.predictive(at=pd.DataFrame({"speed": [5, 30]})).mean().values
    assert new == pytest.approx(line.intercept + line.slope * np.array([5, 30]), abs=3)
    assert fit.evidence("speed", 0).ratio < 1e-8
    assert pickle.loads(pickle.dumps(fit)).log_marginal == fit.log_marginal
    assert idata.posterior.attrs["modeling_interface"] == "bambi"
    with pytest.warns(UserWarning, match="Bambi model itself"):
        assert pb.from_pymc(model.backend.model, idata, seed=1).check_prior(draws=200).passed


@pytest.mark.parametrize("name", ["rate_unobserved", "y_unobserved", "precision", "a[0]", "a b"])
@pytest.mark.slow
def test_a_name_is_only_a_name(name):
    with pm.Model() as model:
        pm.Poisson("y_observed", pm.Gamma(name, 50, 1), observed=[1, 0, 2])
    fit = pb.from_pymc(model, seed=1)
    assert fit.check_prior(draws=100)[name].passed is False
    assert fit.prior(name).mean() == pytest.approx(50, abs=0.2)


def test_names_that_resemble_one_another_stay_apart():
    means = {"sigma": 1, "sigma2": 2, "precision": 3, "theta[0]": 4, "inner::sigma": 5}
    with pm.Model() as model:
        for name, mean in list(means.items())[:4]:
            pm.Normal(name, mean, 0.01)
        with pm.Model("inner"):
            pm.Normal("sigma", 5, 0.01)
        pm.Normal("y", pm.Normal("theta", [6, 7], 0.01), observed=[6, 7])
    draws = pb.from_pymc(model, seed=1).to_datatree(["prior"])["prior"]
    fit = pb.from_pymc(model, xr.DataTree.from_dict({"posterior": draws}), seed=1)
    expected = means | {"theta[0] (element)": 6, "theta[1]": 7}
    assert fit.to_dataframe()["mean"].to_dict() == pytest.approx(expected, abs=0.01)
    with pytest.raises(ValueError, match="psi must be one of"):
        fit.posterior(0)


@pytest.mark.slow
def test_any_labels_can_be_sampled_and_saved_with_the_constant_data(tmp_path):
    cells = pd.MultiIndex.from_tuples([("a", 1), ("b/c", 2)], names=["site", "wave"])
    others = {
        "bin": pd.interval_range(0, 2),
        "month": pd.period_range("2020-01", periods=2, freq="M"),
        "day": pd.date_range("2020-01-01", periods=2),
        "mixed": [1, "one"],
    }
    with pm.Model(coords={"cell": cells, "row": range(20), **others}) as model:
        b, x = pm.Normal("b", 0, 2, dims="cell"), pm.Data("x", Y[0], dims="row")
        pm.Normal("unused", dims=list(others))
        pm.Normal("y", b[0] + b[1] * x, observed=Y[1], dims="row")
    fit = pb.from_pymc(model).sample(chains=2, random_seed=3, progressbar=False)
    tree = fit.to_datatree()
    assert fit.posterior("b[('b/c', 2)]").mean() == fit.posterior("b[1]").mean()
    assert model.coords["cell"] == tuple(cells)
    tree.to_netcdf(tmp_path / "fit.nc")
    assert tree["constant_data"]["x"].values == pytest.approx(Y[0])
    az.plot_lm(tree, x="x", y="y")

    posterior = tree["posterior"].to_dataset().drop_vars("cell")
    posterior = posterior.assign_coords(xr.Coordinates.from_pandas_multiindex(cells, "cell"))
    given = xr.DataTree.from_dict({"posterior": posterior.isel(cell=[1, 0])})
    again = pb.from_pymc(model, given)
    assert again.posterior("b[a, 1]").mean() == fit.posterior("b[0]").mean()
    again.to_datatree(["posterior", "constant_data"]).to_netcdf(tmp_path / "again.nc")


def test_random_seed_is_the_seed(model):
    first, second = (
        pb.from_pymc(model).sample(chains=2, progressbar=False, **{name: 3}).posterior("gap").mean()
        for name in ("seed", "random_seed")
    )
    assert first == second
    with pytest.raises(TypeError, match="Pass one"):
        pb.from_pymc(model).sample(seed=1, random_seed=2)


@pytest.mark.parametrize("caller", ["from_pymc", "calibrate", "library", "metropolis"])
@pytest.mark.slow
def test_ctrl_c_stops_the_sampler(model, caller, monkeypatch):
    """The interrupt comes once the sampler is under way, on a run that would take minutes."""
    timer, real, long = threading.Timer(0.3, _thread.interrupt_main), nutpie.sample, 10**6

    def started(*args, **options):
        timer.start()
        return real(*args, **options | {"tune": long, "draws": 100, "save_warmup": False})

    monkeypatch.setattr(nutpie, "sample", started)
    quiet = {"progressbar": False, "chains": 2, "cores": 1}
    with pm.Model() as discrete:
        pm.Normal("y", pm.Poisson("k", 3), observed=1.0)
    runs = {
        "from_pymc": lambda: pb.from_pymc(model).sample(**quiet),
        "calibrate": lambda: pb.calibrate(model),
        "library": EXACT[0].sample,
        "metropolis": lambda: pb.from_pymc(discrete).sample(
            long, callback=lambda trace, draw: timer.ident or timer.start(), **quiet
        ),
    }
    usual = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        runs[caller]()
    assert signal.getsignal(signal.SIGINT) is usual
