"""Many data sets at once: labels, ragged groups, arrays of priors, and Dask."""

import dask
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from scipy import stats

import ppl_bayes as pb

COIN, NORMAL = pb.BernoulliModel(pb.Beta(2, 3)), pb.NormalModel(pb.NormalGamma(1, 2, 3, 4))


def by_site(**values):
    return xr.DataArray(list(values.values()), coords={"site": list(values)})


def test_every_shape_in_one_batch_equals_its_single_fit():
    a, b = np.meshgrid([0.4, 1, 1.001, 3, 800], [0.6, 1, 2, 1e6])
    batch = pb.BernoulliModel(pb.Beta(a, b)).fit(n=9, successes=2)
    region, p = batch.prior().hpd(0.9), batch.check_prior()["theta"].p_value
    for index in np.ndindex(a.shape):
        one = pb.BernoulliModel(pb.Beta(a[index], b[index])).fit(n=9, successes=2)
        pieces = [
            (lower[index], upper[index])
            for lower, upper in region.intervals
            if not np.isnan(lower[index])
        ]
        np.testing.assert_allclose(pieces, one.prior().hpd(0.9).intervals, rtol=1e-8, atol=1e-200)
        assert (region.prob[index], p[index]) == pytest.approx(
            (one.prior().hpd(0.9).prob, one.check_prior()["theta"].p_value)
        )
        assert batch[index].log_marginal == one.log_marginal


def test_priors_data_and_questions_are_matched_by_name():
    model = pb.BernoulliModel(pb.Beta(by_site(b=1, a=5), 1))
    fit = model.fit([1, 0, 0, 1, 1], by=pd.Series(list("aabbb"), name="site"))
    assert fit.posterior().alpha.to_series().to_dict() == {"a": 6, "b": 3}
    assert fit.posterior().cdf(by_site(a=0.5, b=0.1)).sel(site="b") == pytest.approx(
        stats.beta(3, 2).cdf(0.1)
    )
    assert fit.evidence("theta", by_site(a=0.5, b=0.1)).ratio.sel(site="b") == pytest.approx(
        stats.beta(3, 2).pdf(0.1)
    )
    assert fit.posterior().ppf([0.1, 0.9]).sizes == {"point": 2, "site": 2}
    assert fit.posterior().hpd().contains(by_site(a=0.9, b=0.01)).to_series().to_dict() == {
        "a": True,
        "b": False,
    }
    with pytest.raises(ValueError, match="'c'"):
        model.fit(n=by_site(a=3, b=4, c=5), successes=1)
    with pytest.raises(ValueError, match="labelled"):
        model.fit(n=[3, 4], successes=1)


def test_columns_are_matched_to_the_data_by_index():
    counts = pd.Series([0, 9, 4], index=list("xyz"))
    exposure, by = (
        pd.Series([2.0, 7.0, 0.5], index=list("zyx")),
        pd.Series(list("qpp"), index=list("zyx")),
    )
    fit = pb.PoissonModel(pb.Gamma(1, 1)).fit(counts, exposure=exposure, by=by)
    assert fit.posterior().rate.to_series().to_dict() == {"p": 8.5, "q": 3}


def test_an_array_of_priors_crosses_with_groups(data):
    frame = data("berkeley").set_index(["department", "gender"]).to_xarray()
    strength = xr.DataArray([1.0, 100.0], coords={"strength": ["weak", "strong"]})
    fit = pb.BernoulliModel(pb.Beta(strength, strength)).fit(
        n=frame.applied, successes=frame.admitted
    )
    table = fit.posterior().to_dataframe()
    assert table.loc[("A", "female", "strong"), "mean"] == pytest.approx(189 / 308)
    assert list(fit.check_prior().to_dataframe()) == ["theta", "passed"]
    gaps = pb.contrast(*(fit.sel(gender=g, strength="weak") for g in ("female", "male")), "theta")
    assert gaps.posterior("difference").cdf(0).sel(department="A") == pytest.approx(
        8.35873988835007e-06
    )


def test_groups_may_be_ragged_empty_or_crossed():
    keys = pd.DataFrame({"site": pd.Categorical(list("aab"), list("abc")), "year": [1, 2, 1]})
    fit = NORMAL.fit([1.0, 2.0, 5.0], by=keys)
    assert fit.n.values.tolist() == [[1, 1], [1, 0], [0, 0]]
    assert fit.posterior("mu").mean().sel(site="c", year=2) == 1
    assert fit.check_prior().passed.values.tolist() == [[True, True], [True, None], [None, None]]
    assert "not checked" in str(fit.report())
    assert NORMAL.fit([], by=[]).check_model().passed.shape == (0,)


def test_a_table_of_group_summaries_can_be_fitted_as_it_is():
    x = pd.Series([1.0, 2.0, 4.0, 7.0])
    summaries = x.groupby(pd.Categorical(list("aaab"), list("abc")), observed=False).agg(
        ["count", "mean", "std"]
    )
    found = NORMAL.fit(
        n=summaries["count"], mean=summaries["mean"], sd=summaries["std"]
    ).log_marginal
    np.testing.assert_allclose(
        found, [NORMAL.fit(x[:3]).log_marginal, NORMAL.fit([7]).log_marginal, 0], atol=1e-12
    )


def test_an_update_matches_groups_and_admits_new_ones():
    fit = COIN.fit([1, 0, 1], by=list("aab")).update([1, 1, 0, 1], by=list("cbbb"))
    whole = COIN.fit([1, 0, 1, 1, 1, 0, 1], by=list("aabcbbb"))
    xr.testing.assert_allclose(fit.log_marginal, whole.log_marginal)
    xr.testing.assert_allclose(
        fit.check_model()["runs"].p_value, whole.check_model()["runs"].p_value
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda: COIN.fit(n=by_site(a=3, north=4), successes=by_site(a=1, north=5)),
        lambda: COIN.fit([1, 2], by=["a", "north"]),
        lambda: COIN.fit([1, None], by=["a", "north"]),
        lambda: COIN.fit(
            xr.DataArray([[1, 0], [1, 3]], coords={"site": ["a", "north"]}, dims=("site", "obs")),
            dim="obs",
        ),
        lambda: pb.BernoulliModel(pb.Finite([0])).fit([0, 1], by=["a", "north"]),
        lambda: pb.Beta(by_site(a=1, north=0), 1),
    ],
)
def test_an_error_names_the_group(call):
    with pytest.raises(ValueError, match="'north'"):
        call()


@pytest.mark.parametrize(
    "prior",
    [
        pb.Finite([0.1, 0.5, 0.8]),
        pb.Mixture([pb.Finite([0.5]), pb.Beta(1, 2)]),
        stats.triang(0.5),
        pb.Mixture([pb.Finite([0.5]), stats.uniform()]),
    ],
    ids=lambda prior: type(prior).__name__,
)
def test_batches_under_other_priors(prior):
    model, n, s = pb.BernoulliModel(prior), np.array([0, 8, 30]), np.array([0, 8, 11])
    for verb in (
        lambda f: f.posterior().hpd(0.8).prob,
        lambda f: f.posterior().median(),
        lambda f: f.posterior(lambda theta: theta**2).hpd(0.8).upper,
        lambda f: f.check_prior()["theta"].p_value,
        lambda f: f.evidence("theta", 0.5).bayes_factor,
        lambda f: f.test("theta", (0.5, 1)).posterior_prob,
        lambda f: f.relative_belief().plausible.prob,
        lambda f: f.predictive(4).hpd(0.5).upper,
        lambda f: f.predict(lambda theta: pb.Normal(theta, 1)).cdf(1),
    ):
        np.testing.assert_allclose(
            verb(model.fit(n=n, successes=s)),
            [verb(model.fit(n=a, successes=b)) for a, b in zip(n, s, strict=True)],
            rtol=1e-7,
        )


def test_planning_over_an_array_of_priors():
    model = pb.BernoulliModel(pb.Beta(by_site(a=4, b=9), 4))
    found = model.bias("theta", 0.5, n=xr.DataArray([20, 50], dims="size"), delta=0.2)
    assert found.against.sel(site="a")[0] == pytest.approx(0.26317596435546875)
    np.testing.assert_allclose(model.prior_ess(), [8, 13])


@pytest.fixture(scope="module")
def measurements():
    values = np.random.default_rng(0).normal(size=(6, 5, 12))
    return xr.DataArray(values, dims=("site", "year", "obs"), coords={"site": list("abcdef")})


def loss(value, action):
    return abs(value - (action if isinstance(action, float | int) else len(action) / 10))


POINTS = xr.DataArray([0.2, 0.4, 0.6], coords={"site": list("cab")})
LEVELS = xr.DataArray([0.2, 0.7], coords={"level": ["low", "high"]})
OF_A_FIT = {
    "n": lambda f, psi: f.n,
    "log_marginal": lambda f, psi: f.log_marginal,
    "prior": lambda f, psi: f.prior(psi).median(),
    "whole posterior": lambda f, psi: f.posterior().mean(),
    "predictive": lambda f, psi: f.predictive(3).std(),
    "check_model": lambda f, psi: f.check_model().passed,
    "check_prior": lambda f, psi: next(iter(f.check_prior(0.2).values())).p_value,
    "test": lambda f, psi: f.test(psi, (POINTS, 1)).posterior_prob,
    "decide": lambda f, psi: f.decide(psi, "absolute").risk,
    "decide on numbers": lambda f, psi: f.decide(psi, loss, actions=[0, 0.45, 9]).action,
    "decide on words": lambda f, psi: f.decide(psi, loss, actions=["a", "large"]).action,
    "evidence": lambda f, psi: f.evidence(psi, LEVELS).strength,
    "relative_belief": lambda f, psi: f.relative_belief(psi).estimate,
    "plausible": lambda f, psi: f.relative_belief(psi).plausible.upper,
    "region": lambda f, psi: f.relative_belief(psi).region(0.5).lower,
    "ratio": lambda f, psi: f.relative_belief(psi).ratio(POINTS),
    "pdf": lambda f, psi: f.posterior(psi).pdf([0.3, 0.4]),
    "cdf": lambda f, psi: f.posterior(psi).cdf([0.3, 0.4, 0.5]),
    "sf": lambda f, psi: f.posterior(psi).sf(POINTS.to_series()),
    "ppf": lambda f, psi: f.posterior(psi).ppf([0.1, 0.5, 0.9]),
    "prob": lambda f, psi: f.posterior(psi).prob((LEVELS, 1)),
    "p_value": lambda f, psi: f.posterior(psi).p_value(0.4),
    "mode": lambda f, psi: f.posterior(psi).mode(),
    "interval": lambda f, psi: f.posterior(psi).interval(0.5).upper,
    "contains": lambda f, psi: f.posterior(psi).hpd(0.5).contains(POINTS),
}
COUNTS = xr.DataArray(
    [[1, 0, 0, 1, 1, 0], [3, 2, 1, 3, 2, 2], [0, 0, 1, 0, 0, 0]],
    {"site": list("abc")},
    ("site", "obs"),
)
LAZY = {
    "summaries, and priors crossed with them": (
        pb.BernoulliModel(pb.Beta(LEVELS * 9, POINTS * 9)),
        {"n": 20, "successes": COUNTS.sum("obs")},
        "theta",
    ),
    "observations": (
        pb.NormalModel(pb.NormalGamma(POINTS, 2, 3, 1)),
        {"data": COUNTS.T / 3, "dim": "obs"},
        "mu",
    ),
    "categories": (
        pb.MultinomialModel(pb.Dirichlet({"u": POINTS + 1, "v": 2})),
        {"counts": COUNTS[:, :2].assign_coords(obs=["v", "u"])},
        "u",
    ),
}


def both_ways(name):
    model, given, psi = LAZY[name]
    chunked = {k: v.chunk(site=2) if isinstance(v, xr.DataArray) else v for k, v in given.items()}
    return model.fit(**chunked), model.fit(**given), psi


def refuse_to_compute(*args, **kwargs):
    raise AssertionError("a lazy result was computed")


@pytest.mark.parametrize("verb", OF_A_FIT)
@pytest.mark.parametrize("name", LAZY)
def test_each_verb_of_a_lazy_fit_waits_and_then_equals_the_loaded_one(name, verb):
    with dask.config.set(scheduler=refuse_to_compute):
        lazy, loaded, psi = both_ways(name)
        found = OF_A_FIT[verb](lazy, psi)
    assert isinstance(lazy, pb.Fit)
    assert found.chunks is not None
    found, right = found.compute(scheduler="synchronous"), OF_A_FIT[verb](loaded, psi)
    if found.dtype == object:
        xr.testing.assert_equal(found, right)
    else:
        xr.testing.assert_allclose(found, right)


@pytest.mark.parametrize("name", LAZY)
def test_a_lazy_fit_has_the_members_of_the_loaded_one(name):
    lazy, loaded, _ = both_ways(name)
    assert lazy.batch_shape == loaded.batch_shape
    for select in (
        lambda f: f[0],
        lambda f: f[-1],
        lambda f: f[1:],
        lambda f: f[..., [1, 0]],
        lambda f: f.sel(site="b"),
        lambda f: f.sel(site=["b", "c"]),
    ):
        pd.testing.assert_frame_equal(*(select(f).to_dataframe() for f in (lazy, loaded)))
    with pytest.raises(IndexError):
        lazy[3]


def test_what_needs_the_whole_of_a_lazy_batch_loads_it():
    lazy, loaded, _ = both_ways("observations")
    assert str(lazy.report()) == str(loaded.report())
    xr.testing.assert_equal(lazy.to_datatree(draws=5), loaded.to_datatree(draws=5))
    xr.testing.assert_equal(*(f.update(COUNTS, dim="obs").log_marginal for f in (lazy, loaded)))
    xr.testing.assert_equal(*(f.posterior("mu").rvs(2, seed=1) for f in (lazy, loaded)))
    gaps = (pb.contrast(f, f[0], "mu").posterior("difference").mean() for f in (lazy, loaded))
    xr.testing.assert_equal(*gaps)
    for verb in (lazy.sample, lazy.plot_predictive):
        with pytest.raises(ValueError, match="one data set"):
            verb()


def test_lazy_distributions_have_their_arguments():
    model, n = pb.BernoulliModel(pb.Mixture([pb.Finite([0.5]), pb.Beta(1, 1)])), by_site(a=2, b=3)
    posterior = model.fit(n=n.chunk(1), successes=2).posterior()
    np.testing.assert_allclose(posterior.weights[:, 0], [3 / 7, 3 / 5])
    assert posterior.components[1].beta.values.tolist() == [1, 2]
    assert not hasattr(posterior, "rate")
    cdf = model.fit(n=n.chunk(1), successes=2).predict(lambda theta: pb.Normal(theta, 1)).cdf(1)
    right = model.fit(n=n, successes=2).predict(lambda theta: pb.Normal(theta, 1)).cdf(1)
    xr.testing.assert_allclose(cdf.compute(), right)


def test_a_lazy_fit_refuses_bad_arguments_at_once(measurements):
    with dask.config.set(scheduler=refuse_to_compute):
        fit = NORMAL.fit(measurements.chunk(site=2, obs=5), dim="obs")
        with pytest.raises(ValueError, match="95"):
            fit.posterior("mu").hpd(95)
        with pytest.raises(ValueError, match="'mean'"):
            fit.posterior("mean")
    xr.testing.assert_allclose(
        fit.log_marginal.compute(), NORMAL.fit(measurements, dim="obs").log_marginal
    )


def test_lazy_estimates_under_the_reference_prior():
    fit = pb.NormalMeanModel("reference").fit(mean=by_site(a=1, b=5).chunk(1), se=by_site(b=2, a=3))
    np.testing.assert_allclose(fit.posterior().cdf(2), stats.norm([1, 5], [3, 2]).cdf(2))


@pytest.mark.slow
def test_dask_summaries_run_on_a_cluster():
    n = xr.DataArray(np.arange(10, 50), coords={"site": [f"s{i}" for i in range(40)]})
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "n_workers": 1,
        "threads_per_worker": 2,
    }
    with LocalCluster(**options) as cluster, Client(cluster):
        table = (
            COIN.fit(n=n.chunk(site=7), successes=(n // 3)[::-1]).posterior().hpd().to_dataframe()
        )
        with pytest.raises(ValueError, match="s0"):
            COIN.fit(n=n.chunk(site=7), successes=11).log_marginal.compute()
    pd.testing.assert_frame_equal(
        table, COIN.fit(n=n, successes=n // 3).posterior().hpd().to_dataframe()
    )


def test_pandas_labels_are_used_however_they_come():
    n = pd.Series([10, 20], pd.Index(["a", "b"], name="site"))
    assert COIN.fit(
        n=n, successes=pd.Series({"b": 9, "a": 1})
    ).posterior().alpha.to_series().to_dict() == {"a": 3, "b": 11}
    pivot = pd.DataFrame([[10, 20], [30, 40]], ["a", "b"], ["x", "y"])
    assert (
        COIN.fit(n=pivot, successes=pivot[::-1] // 10).posterior().alpha.sel(group="a", column="x")
        == 3
    )
    nested = pivot.stack()
    assert COIN.fit(n=nested, successes=nested[::-1] // 10).posterior().alpha.values.tolist() == [
        3,
        4,
        5,
        6,
    ]
    counts = xr.DataArray([[1, 2], [30, 40]], coords={"site": ["a", "b"], "day": [0, 1]})
    assert pb.PoissonModel(pb.Gamma(1, 1)).fit(
        counts, dim="day", exposure=n[::-1]
    ).posterior().rate.values.tolist() == [21, 41]


def test_categories_are_found_by_their_labels():
    model, table = (
        pb.MultinomialModel(pb.Dirichlet(dict.fromkeys("abc", 1))),
        {"c": [10, 0], "a": [0, 5]},
    )
    for counts in (pd.DataFrame(table), pl.DataFrame(table), xr.DataArray(pd.DataFrame(table).T)):
        np.testing.assert_allclose(model.fit(counts=counts).posterior("c").mean(), [11 / 13, 1 / 8])


def test_keys_as_users_hold_them():
    for by in (
        pd.Categorical(list("bba"), list("cba")),
        pl.Series(list("bba"), dtype=pl.Enum(list("cba"))),
    ):
        assert COIN.fit([1, 0, 1], by=by).n.to_series().to_dict() == {"c": 0, "b": 2, "a": 1}
    assert COIN.fit(
        [1, 0, 1], by=pl.Series([2**60, 2**60 + 1, None]), missing="drop"
    ).batch_shape == (2,)
    crossed = COIN.fit(
        [1, 0, 1], by=[pd.Series(list("aab"), name="draw"), pd.Series([1, 2, 1], name="theta")]
    )
    assert crossed.to_datatree(draws=10).posterior["theta"].shape == (4, 10, 2, 2)


def test_a_lazy_batch_without_labels_keeps_its_members_apart(measurements):
    values, points = measurements.drop_vars("site")[:, 0], np.linspace(-1, 1, 6)
    right = NORMAL.fit(values, dim="obs").posterior("mu").cdf(points)
    for x in (points, xr.DataArray(points, dims="site")):
        np.testing.assert_allclose(
            NORMAL.fit(values.chunk(site=2), dim="obs").posterior("mu").cdf(x), right
        )
    assert NORMAL.fit(values[0].chunk(), dim="obs").posterior("mu").cdf(-1) == pytest.approx(
        right[0]
    )
    with pytest.raises(ValueError, match="dim and by"):
        NORMAL.fit(values.chunk(site=2), dim="obs", by=list("ab") * 6)


def test_a_batch_of_labelled_hypotheses_is_tabulated_and_reported():
    model = pb.TableModel(pb.Finite({"ill": 1, "well": 9}), {"ill": [0.1, 0.9], "well": [0.9, 0.1]})
    fit = model.fit([1, 0, 1], by=list("aab"))
    np.testing.assert_allclose(fit.to_dataframe()["P(ill)"], [0.1, 0.5])
    assert "P(ill)" in fit.report().to_html()
    with pytest.raises(ValueError, match="zz"):
        fit.sel(group="zz")
