"""What every family promises. A new family needs only a row in `families.py`."""

import pickle

import arviz as az
import numpy as np
import pymc as pm
import pytest
from families import BY_NAME, COLUMNS, FAMILIES, REFERENCE, join, with_prior
from scipy import stats

import ppl_bayes as pb

PROPER = FAMILIES | COLUMNS | BY_NAME
EVERY = PROPER | REFERENCE
DERIVED = ("sigma2", "precision", "scale")

compiles = pytest.mark.xdist_group("pymc")


def case(name, *values, slow):
    return pytest.param(*values, id=name, marks=[pytest.mark.slow] * (name in slow))


def each(rows, slow=()):
    return pytest.mark.parametrize("row", [case(*item, slow=slow) for item in rows.items()])


def each_and_mixtures(rows, slow=()):
    """Take each row, and each family again under a mixture of priors."""
    plain = [case(name, row, False, slow=slow) for name, row in rows.items()]
    mixed = [case(f"{name} mixture", row, True, slow=slow) for name, row in FAMILIES.items()]
    return pytest.mark.parametrize(("row", "mixed"), plain + mixed)


def proper(row):
    return not any(row is other for other in REFERENCE.values())


def made(checks):
    return {name: check for name, check in checks.items() if check.passed is not None}


def summaries(fit):
    laws = [fit.posterior(name) for name in fit.parameters]
    checks = [*fit.check_model().values(), *fit.check_prior().values()]
    return [
        *(f() for law in laws for f in (law.mean, law.std)),
        *(c.p_value for c in checks),
    ]


def robust(row):
    """Give a mixture of the prior and the posterior from other data."""
    other = row.fit(row.data(seed=5, n=12))
    return with_prior(row, pb.Mixture([other.prior(), other.posterior()], [0.3, 0.7]))


@each(EVERY, slow=EVERY.keys() - {"bernoulli", "normal", "poisson"})
def test_exact_fit_agrees_with_mcmc_on_the_plain_model(row):
    x = row.data()
    model = row.model.to_pymc(**row.given(x))
    assert [rv.name for rv in model.observed_RVs] == ["y"]
    assert len(model.coords["observation"]) == len(x)
    options = {"chains": 2, "cores": 1, "progressbar": False, "quiet": True}
    if model.discrete_value_vars:  # Gibbs steps take less time in Python than Numba to compile
        options["compile_kwargs"] = {"mode": "FAST_COMPILE"}
    draws = pm.sample(model=model, random_seed=1, **options)
    comparison = pb.compare(row.fit(x), draws)
    assert comparison.agrees, comparison
    assert set(comparison.table.index.levels[0]) == set(row.fit(x).parameters)


@compiles
@each_and_mixtures(EVERY, slow=[*REFERENCE, "regression by name", "regression mixture"])
def test_sampled_fit_agrees_with_the_exact_one(row, mixed):
    fit = row.fit(row.data(n=14), robust(row) if mixed else row.model)
    sampled, psi = fit.sample(seed=1), row.psi
    assert pb.compare(fit, sampled).agrees
    assert not sampled.problems
    whole = sampled.posterior()
    assert np.all(np.abs(whole.mean() - fit.posterior().mean()) < 4 * whole.mcse)
    assert np.shape(whole.rvs(3)) == np.shape(fit.posterior().rvs(3))
    for name, exact in made(fit.check_prior()).items():
        found = sampled.check_prior()[name]
        assert found.mcse > 0 or "given the sum of squares" in found.method  # that one is shared
        assert abs(found.p_value - exact.p_value) <= 4 * np.hypot(found.mcse, exact.mcse)
    middle = fit.posterior(psi).median()
    for verb, field in (
        *[(lambda f: f.evidence(psi, middle), "ratio")] * proper(row),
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
@each(EVERY, slow=[*REFERENCE, "regression by name"])
def test_sampling_never_uses_the_exact_answer(row, monkeypatch):
    fit = row.fit(row.data(n=14))
    family = type(fit.model.family)
    log_likelihood, estimate = family.log_likelihood, family.estimate

    def refuse(*_):
        raise AssertionError("the PyMC path used the exact posterior")

    def only_symbolic(self, s, at):
        return refuse() if isinstance(s.n, np.ndarray | float) else log_likelihood(self, s, at)

    with np.errstate(all="ignore"):
        start = estimate(fit.model.family, fit.data.summary)  # which knows no prior
    monkeypatch.setattr(family, "estimate", lambda *_: start)
    monkeypatch.setattr(type(fit), "after", property(refuse))
    monkeypatch.setattr(family, "log_likelihood", only_symbolic)
    monkeypatch.setattr(family, "update", refuse, raising=False)
    # This one is called to refuse an improper posterior, but what it gives must go unused.
    monkeypatch.setattr(family, "reference", lambda *_: None, raising=False)
    with pytest.raises(AssertionError, match="used the exact"):
        fit.posterior(row.psi)
    sampled = fit.sample(seed=2)
    assert np.isfinite(sampled.posterior(row.psi).mean())
    monkeypatch.setattr(family, "log_likelihood", log_likelihood)  # a check may need estimates
    monkeypatch.setattr(family, "estimate", estimate)
    assert (sampled.check_prior().passed is not None) == proper(row)


@each_and_mixtures(EVERY)
def test_updating_in_pieces_equals_fitting_at_once(row, mixed):
    model, first, second = robust(row) if mixed else row.model, row.data(1, 12), row.data(2, 12)
    whole, start = row.fit(join(first, second), model), row.fit(first, model)
    pieces = start.update(**row.given(second))
    np.testing.assert_allclose(summaries(pieces), summaries(whole), rtol=1e-9)
    chained = row.fit(second, with_prior(row, start.posterior()))
    assert chained.posterior(row.psi).mean() == pytest.approx(
        whole.posterior(row.psi).mean(), rel=1e-10
    )
    if proper(row):
        for found in pieces.log_marginal, start.log_marginal + chained.log_marginal:
            assert found == pytest.approx(whole.log_marginal, rel=1e-10)


@each(PROPER)
def test_log_marginal_is_the_prior_mean_of_the_likelihood(row):
    x = row.data(n=4)
    fit = row.fit(x)
    tree = fit.to_datatree(["prior"], draws=400)["prior"]
    draws = {name: tree[name].values[0] for name in tree.data_vars if name not in DERIVED}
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


@each(PROPER, slow=[*BY_NAME, "table", "geometric", "regression", "own family"])
def test_regions_cover_and_p_values_are_uniform(row):
    rng, count = np.random.default_rng(3), row.studies
    model, covered, contents, p_values = row.planned, [], [], {}
    for _ in range(count):
        truth, x = row.simulate(rng, 12)
        fit = row.fit(x, model)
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


@each_and_mixtures(EVERY)
def test_a_batch_equals_its_single_fits(row, mixed):
    model = robust(row) if mixed else row.model
    samples = {"north": row.data(1, 12), "south": row.data(2, 9)}
    groups = np.repeat(list(samples), [12, 9])
    batch, psi = row.fit(join(*samples.values()), model, by=groups), row.psi
    value = batch.sel(group="north").posterior(psi).median()
    with_a_prior = (
        lambda f: f.log_marginal,
        lambda f: next(iter(f.check_prior().values())).p_value,
        lambda f: f.evidence(psi, value).strength,
        lambda f: f.evidence(psi, (value, np.inf)).bayes_factor,
        lambda f: f.relative_belief(psi).estimate,
        lambda f: f.relative_belief(psi).plausible.prob,
        lambda f: f.relative_belief(psi).region(0.7).upper,
    )
    singles = {name: row.fit(x, model) for name, x in samples.items()}
    for verb in (
        *with_a_prior * proper(row),
        lambda f: f.posterior(psi).hpd(0.9).lower,
        lambda f: f.posterior(psi).interval().upper,
        lambda f: f.posterior(psi).mode(),
        lambda f: f.posterior(psi).p_value(value),
        lambda f: next(iter(f.check_model().values())).p_value,
        lambda f: f.test(psi, (value, np.inf)).posterior_prob,
        lambda f: f.decide(psi, "absolute").risk,
        lambda f: f.decide(psi, lambda v, a: (v - a) ** 4, actions=[0.1, 0.6]).risk,
        lambda f: f.posterior(lambda **v: v[psi] + 1).mean(),
        lambda f: f.predictive(**row.at).pdf("a" if psi == "a" else 1),
    ):
        found = verb(batch)
        for name, single in singles.items():
            np.testing.assert_allclose(found.sel(group=name), verb(single), rtol=1e-6, atol=1e-12)


@each(EVERY)
def test_arviz_takes_the_datatree(row, tmp_path):
    x = row.data()
    fit = row.fit(x)
    tree = fit.to_datatree()
    assert np.isfinite(az.summary(tree, kind="stats", round_to="none")["mean"]).all()
    point = {
        name: tree.posterior[name].values[1, 2]
        for name in tree.posterior.data_vars
        if name not in DERIVED
    }
    point = dict(zip("abc", point["theta"], strict=True)) if row.psi == "a" else point
    assert tree.log_likelihood["y"][1, 2].sum() == pytest.approx(row.log_likelihood(x, **point))
    # Importance weights need more than three values.
    if proper(row) and row is not FAMILIES["table"]:
        assert len(az.psense_summary(tree))
        exact = sum(
            fit.log_marginal
            - row.fit(np.delete(x, i) if np.ndim(x) == 1 else x.drop(i)).log_marginal
            for i in range(len(x))
        )
        assert az.loo(tree).elpd == pytest.approx(exact, abs=0.3)
    assert tree.posterior_predictive["y"].shape == (4, 1000, len(x))
    tree.to_netcdf(tmp_path / "fit.nc")
    assert az.from_netcdf(tmp_path / "fit.nc").posterior.dataset.equals(tree.posterior.dataset)


@each(FAMILIES | BY_NAME, slow=["regression", "own family"])
def test_planning_matches_simulated_studies(row):
    model, psi, rng, count = row.planned, row.psi, np.random.default_rng(4), row.studies * 6 // 5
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
        value = getattr(found, field)
        spread = np.std(outcomes, ddof=1) if outcomes is errors else np.sqrt(value * (1 - value))
        assert value == pytest.approx(
            np.mean(outcomes), abs=4 * np.hypot(spread / np.sqrt(count), found.mcse) + 1e-12
        )


@each(PROPER)
def test_no_data_give_the_prior(row):
    empty, psi = row.planned.fit(), row.psi
    assert empty.posterior(psi).mean() == pytest.approx(empty.prior(psi).mean())
    assert empty.log_marginal == pytest.approx(0, abs=1e-12)
    assert empty.check_model().passed is None
    assert empty.check_prior().passed is None
    assert empty.evidence(psi, empty.prior(psi).median()).ratio == pytest.approx(1)
    assert "neither a pass nor a failure" in " ".join(str(empty.report()).split())


@each(EVERY)
def test_everything_pickles_and_shows(row):
    model = row.planned
    fit = row.fit(row.data(), model)
    assert "Inferences" in str(fit.report())
    for thing in (
        model,
        fit,
        fit.posterior(),
        fit.check_model(),
        fit.check_prior(),
        fit.relative_belief(row.psi) if proper(row) else fit.test(row.psi, (0, 1)),
        fit.predictive(**row.at),
    ):
        assert repr(pickle.loads(pickle.dumps(thing))) == repr(thing)
        assert thing._repr_html_().startswith("<div")
    with pytest.raises(AttributeError):
        fit.model = None


@each(REFERENCE)
def test_verbs_that_need_a_proper_prior_say_so(row):
    model, psi = row.planned, row.psi
    fit = model.fit(row.data())
    for verb in (
        lambda: fit.log_marginal,
        lambda: fit.prior(psi),
        lambda: fit.evidence(psi, 0),
        lambda: fit.evidence(psi, (0, 1)),
        lambda: fit.relative_belief(psi),
        lambda: fit.to_datatree(["prior"]),
        lambda: model.prior_predictive(**row.at),
        lambda: model.risk(psi, n=12),
        lambda: model.bias(psi, 0, n=12, delta=1),
        lambda: model.sample_size(psi, 0, delta=1),
        lambda: model.power(psi, (0, np.inf), n=12),
        model.prior_ess,
    ):
        with pytest.raises(ValueError, match="proper"):
            verb()
    assert fit.check_prior().passed is None
    assert all("proper" in check.reason for check in fit.check_prior().values())
