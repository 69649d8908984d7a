"""What every family promises. A new family needs only a row in `families.py`."""

import pickle

import arviz as az
import numpy as np
import pymc as pm
import pytest
from families import FAMILIES, join, with_prior
from scipy import stats

import ppl_bayes as pb

pytestmark = pytest.mark.parametrize("row", FAMILIES.values(), ids=list(FAMILIES))
compiles = pytest.mark.xdist_group("pymc")


def summaries(fit):
    laws = [fit.posterior(name) for name in fit.parameters]
    checks = [*fit.check_model().values(), *fit.check_prior().values()]
    return [
        fit.log_marginal,
        *(f() for law in laws for f in (law.mean, law.std)),
        *(c.p_value for c in checks),
    ]


def robust(row):
    """Give a mixture of the prior and the posterior from other data."""
    other = row.model.fit(row.data(seed=5, n=12))
    return with_prior(row, pb.Mixture([other.prior(), other.posterior()], [0.3, 0.7]))


def test_exact_fit_agrees_with_mcmc_on_the_plain_model(row):
    x = row.data()
    model = row.model.to_pymc(x)
    assert [rv.name for rv in model.observed_RVs] == ["y"]
    assert len(model.coords["observation"]) == len(x)
    draws = pm.sample(model=model, chains=2, cores=1, random_seed=1, progressbar=False, quiet=True)
    comparison = pb.compare(row.model.fit(x), draws)
    assert comparison.agrees, comparison
    assert set(comparison.table.index.levels[0]) == set(row.model.fit(x).parameters)


@compiles
@pytest.mark.parametrize("mixed", [False, True], ids=["conjugate", "mixture"])
def test_sampled_fit_agrees_with_the_exact_one(row, mixed):
    fit = (robust(row) if mixed else row.model).fit(row.data(n=14))
    sampled, psi = fit.sample(seed=1), row.psi
    assert pb.compare(fit, sampled).agrees
    assert not sampled.problems
    whole = sampled.posterior()
    assert np.all(np.abs(whole.mean() - fit.posterior().mean()) < 4 * whole.mcse)
    assert np.shape(whole.rvs(3)) == np.shape(fit.posterior().rvs(3))
    for name, exact in fit.check_prior().items():
        found = sampled.check_prior()[name]
        assert found.mcse > 0
        assert abs(found.p_value - exact.p_value) < 4 * np.hypot(found.mcse, exact.mcse)
    middle = fit.posterior(psi).median()
    for verb, field in (
        (lambda f: f.evidence(psi, middle), "ratio"),
        (lambda f: f.test(psi, (middle, np.inf)), "posterior_prob"),
        (lambda f: f.decide(psi), "action"),
        (lambda f: f.posterior(psi).hpd(0.8), "upper"),
    ):
        exact, found = verb(fit), verb(sampled)
        assert getattr(found, field) == pytest.approx(getattr(exact, field), abs=4 * found.mcse)
    exact, found = fit.predictive(**row.at), sampled.predictive(**row.at)
    if psi == "a":
        assert found.pdf("a") == pytest.approx(exact.pdf("a"), abs=0.03)
    else:
        np.testing.assert_allclose(found.cdf(exact.median()), exact.cdf(exact.median()), atol=0.035)


@compiles
def test_sampling_never_uses_the_update(row, monkeypatch):
    fit = row.model.fit(row.data())

    def refuse(*_):
        raise AssertionError("the PyMC path used the exact posterior")

    for method in ("_update", "_posterior"):
        monkeypatch.setattr(type(row.model), method, refuse)
    sampled = fit.sample(seed=2)
    assert np.isfinite(sampled.posterior(row.psi).mean())
    assert sampled.check_prior().passed is not None


@pytest.mark.parametrize("mixed", [False, True], ids=["conjugate", "mixture"])
def test_updating_in_pieces_equals_fitting_at_once(row, mixed):
    model, first, second = robust(row) if mixed else row.model, row.data(1, 12), row.data(2, 12)
    whole = model.fit(join(first, second))
    np.testing.assert_allclose(
        summaries(model.fit(first).update(second)), summaries(whole), rtol=1e-9
    )
    chained = with_prior(row, model.fit(first).posterior()).fit(second)
    assert chained.posterior(row.psi).mean() == pytest.approx(
        whole.posterior(row.psi).mean(), rel=1e-10
    )
    assert model.fit(first).log_marginal + chained.log_marginal == pytest.approx(
        whole.log_marginal, rel=1e-10
    )


def test_log_marginal_is_the_prior_mean_of_the_likelihood(row):
    x = row.data(n=4)
    fit = row.model.fit(x)
    tree = fit.to_datatree(["prior"], draws=400)["prior"]
    draws = {
        name: tree[name].values[0] for name in tree.data_vars if name not in ("sigma2", "precision")
    }
    if row.psi == "a":
        draws = dict(zip("abc", draws["theta"].T, strict=True))
    logs = np.array(
        [
            row.log_likelihood(x, **dict(zip(draws, point, strict=True)))
            for point in zip(*draws.values(), strict=True)
        ]
    )
    ratios = np.exp(logs - fit.log_marginal)
    assert ratios.mean() == pytest.approx(1, abs=4 * stats.sem(ratios))


def test_regions_cover_and_p_values_are_uniform(row):
    rng, count = np.random.default_rng(3), 250
    covered, contents, p_values = [], [], {}
    for _ in range(count):
        truth, x = row.simulate(rng, 12)
        fit = row.model.fit(x)
        region = fit.posterior(row.psi).hpd(0.8)
        covered.append(truth in region)
        contents.append(region.prob)
        for name, check in (*fit.check_model().items(), *fit.check_prior().items()):
            p_values.setdefault(name, []).append(check.p_value)
    assert min(contents) >= 0.8 - 1e-9
    assert stats.binomtest(sum(covered), count, np.mean(contents)).pvalue > 0.001
    for name, found in p_values.items():
        found = np.array(found)[~np.isnan(found)]
        side = "two-sided" if name in row.continuous else "greater"
        assert len(found) > 0.9 * count
        assert stats.kstest(found, "uniform", alternative=side).pvalue > 0.001, name
        assert found.mean() < 0.8, name


@pytest.mark.parametrize("mixed", [False, True], ids=["conjugate", "mixture"])
def test_a_batch_equals_its_single_fits(row, mixed):
    model = robust(row) if mixed else row.model
    samples = {"north": row.data(1, 12), "south": row.data(2, 7)}
    groups = np.repeat(list(samples), [12, 7])
    batch, psi = model.fit(join(*samples.values()), by=groups), row.psi
    value = batch.sel(group="north").posterior(psi).median()
    for verb in (
        lambda f: f.log_marginal,
        lambda f: f.posterior(psi).hpd(0.9).lower,
        lambda f: f.posterior(psi).interval().upper,
        lambda f: f.posterior(psi).mode(),
        lambda f: f.posterior(psi).p_value(value),
        lambda f: next(iter(f.check_model().values())).p_value,
        lambda f: next(iter(f.check_prior().values())).p_value,
        lambda f: f.test(psi, (value, np.inf)).posterior_prob,
        lambda f: f.decide(psi, "absolute").risk,
        lambda f: f.decide(psi, lambda v, a: (v - a) ** 4, actions=[0.1, 0.6]).risk,
        lambda f: f.evidence(psi, value).strength,
        lambda f: f.evidence(psi, (value, np.inf)).bayes_factor,
        lambda f: f.relative_belief(psi).estimate,
        lambda f: f.relative_belief(psi).plausible.prob,
        lambda f: f.relative_belief(psi).region(0.7).upper,
        lambda f: f.posterior(lambda **v: v[psi] + 1).mean(),
        lambda f: f.predictive(**row.at).pdf("a" if psi == "a" else 1),
    ):
        found = verb(batch)
        for name, x in samples.items():
            np.testing.assert_allclose(
                found.sel(group=name), verb(model.fit(x)), rtol=1e-6, atol=1e-12
            )


def test_arviz_takes_the_datatree(row, tmp_path):
    x = row.data()
    fit = row.model.fit(x)
    tree = fit.to_datatree()
    assert np.isfinite(az.summary(tree, kind="stats", round_to="none")["mean"]).all()
    point = {
        name: tree.posterior[name].values[1, 2]
        for name in tree.posterior.data_vars
        if name not in ("sigma2", "precision")
    }
    point = dict(zip("abc", point["theta"], strict=True)) if row.psi == "a" else point
    assert tree.log_likelihood["y"][1, 2].sum() == pytest.approx(row.log_likelihood(x, **point))
    if row.model is not FAMILIES["table"].model:  # importance weights need more than three values
        assert len(az.psense_summary(tree))
        exact = sum(
            fit.log_marginal
            - row.model.fit(np.delete(x, i) if np.ndim(x) == 1 else x.drop(i)).log_marginal
            for i in range(len(x))
        )
        assert az.loo(tree).elpd == pytest.approx(exact, abs=0.3)
    assert tree.posterior_predictive["y"].shape == (4, 1000, len(x))
    tree.to_netcdf(tmp_path / "fit.nc")
    assert az.from_netcdf(tmp_path / "fit.nc").posterior.dataset.equals(tree.posterior.dataset)


def test_planning_matches_simulated_studies(row):
    model, psi, rng, count = row.planned, row.psi, np.random.default_rng(4), 300
    cut = model.fit().prior(psi).ppf(0.6)
    errors, covered, convinced = [], [], []
    for _ in range(count):
        truth, x = row.simulate(rng, 12)
        fit = model.fit(x)
        errors.append((fit.decide(psi).action - truth) ** 2)
        covered.append(fit.relative_belief(psi).ratio(truth) > 1)
        convinced.append(fit.test(psi, (cut, np.inf)).posterior_prob > 0.8)
    for found, field, outcomes in (
        (model.risk(psi, n=12), "value", errors),
        (model.bias(psi, n=12, delta=0.2), "against", np.logical_not(covered)),
        (model.power(psi, (cut, np.inf), 0.8, n=12), "value", convinced),
    ):
        assert getattr(found, field) == pytest.approx(
            np.mean(outcomes), abs=4 * np.hypot(stats.sem(outcomes), found.mcse) + 1e-12
        )


def test_no_data_give_the_prior_and_everything_pickles(row):
    model, psi = row.planned, row.psi
    empty, fit = model.fit(), model.fit(row.data())
    assert empty.posterior(psi).mean() == pytest.approx(empty.prior(psi).mean())
    assert empty.log_marginal == pytest.approx(0, abs=1e-12)
    assert empty.check_model().passed is None
    assert empty.check_prior().passed is None
    assert empty.evidence(psi, empty.prior(psi).median()).ratio == pytest.approx(1)
    assert "neither a pass nor a failure" in " ".join(str(empty.report()).split())
    for thing in (
        model,
        fit,
        fit.posterior(),
        fit.check_model(),
        fit.check_prior(),
        fit.relative_belief(psi),
        fit.predictive(**row.at),
    ):
        assert repr(pickle.loads(pickle.dumps(thing))) == repr(thing)
        assert thing._repr_html_().startswith("<div")
    with pytest.raises(AttributeError):
        fit.model = None
