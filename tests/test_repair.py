"""Widening a prior, its weak informativity, and the repair of a fit that conflicts with it."""

import pickle

import numpy as np
import pandas as pd
import preliz as pz
import pytest
import xarray as xr
from scipy import special, stats

import ppl_bayes as pb

QUARTILES = np.array([0.25, 0.5, 0.75])
RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(RNG.normal(size=(40, 2)), columns=["x", "z"])
ROWS["y"] = 1 + 20 * ROWS.x + RNG.normal(size=40)
NAMED = {name: pb.Normal(0, 1) for name in ("Intercept", "x", "z")} | {"sigma": pb.Gamma(2, 2)}
COIN = pb.BernoulliModel(pb.Beta(2, 50))


def taken(prior):
    return pb.NormalMeanModel(prior).prior


@pytest.mark.parametrize(
    ("prior", "link", "kind"),
    [
        (pb.Beta(3e4, 2e5), special.logit, "Beta("),
        (pb.Beta(0.8, 40), special.logit, "Beta("),
        (pb.Gamma(0.7, 1e6), np.log, "Gamma("),
        (pb.Normal(5, 2), np.asarray, "Normal("),
        (stats.beta(5, 3), special.logit, "Beta("),
        (stats.chi2(7), np.log, "Gamma("),
        (stats.invgamma(4, scale=3), np.log, "InverseGamma("),
        (stats.gumbel_r(3, 2), np.asarray, "gumbel_r("),
        (stats.lognorm(0.4, scale=3), np.log, "lognorm("),
        (stats.halfnorm(2, 3), lambda x: np.log(x - 2), "halfnorm(2, 3) widened 3-fold"),
        (stats.triang(0.2, 1, 4), lambda x: special.logit((x - 1) / 4), "triang"),
        (pz.Gamma(3, 2), np.log, "Gamma("),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_widening_keeps_the_median_and_moves_the_quartiles_apart(prior, link, kind):
    wide = taken(prior).widen(3)
    before, after = link(taken(prior).ppf(QUARTILES)), link(wide.ppf(QUARTILES))
    assert after[1] == pytest.approx(before[1], abs=1e-8)
    assert np.ptp(after) == pytest.approx(3 * np.ptp(before), rel=1e-8)
    assert repr(wide).startswith(kind)


def test_a_stretched_exponential_is_a_weibull():
    wide, median = taken(stats.expon()).widen(2).widen(2), np.log(2)
    weibull, x = stats.weibull_min(0.25, scale=median**-3), np.array([1e-9, 0.3, 50, 1e4])
    np.testing.assert_allclose(wide.logpdf(x), weibull.logpdf(x), 1e-8)
    np.testing.assert_allclose(wide.sf(x), weibull.sf(x), 1e-8)
    assert wide.mean() == pytest.approx(weibull.mean(), rel=1e-7)


def test_joint_priors_and_mixtures_are_widened_part_by_part():
    wide, gamma = pb.NormalGamma(1, 2, 20, 4).widen(4), pb.Gamma(20, 4).widen(4)
    assert (wide.mu0, wide.tau0, wide.alpha0, wide.beta0) == (1, 8, gamma.shape, gamma.rate)
    shares = pb.Dirichlet([40, 12, 8])
    assert shares.widen([2, 100]).alpha.tolist() == [[10, 3, 2], [1, 1, 1]]
    spike = pb.Mixture([pb.Finite([0]), pb.Normal(1, 2)], [0.3, 0.7]).widen(5)
    assert (spike.pmf(0), spike.components[1].sigma) == (pytest.approx(0.3), 10)
    assert pb.RegressionModel("y ~ x + z", NAMED).prior.widen(2).marginal("z").sigma == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pb.Finite([0, 1]).widen(2), "listed values has nothing to widen"),
        (lambda: pb.Normal(0, 1).widen(0.5), "factor must be finite and at least 1"),
        (lambda: pb.Gamma(2, 1).widen(1e6), "floating point"),
        (lambda: pb.NormalMeanModel(pb.Finite([0, 1])).fit(mean=9, se=1).repair(), "listed"),
        (lambda: pb.NormalModel("reference").fit([1, 2, 4]).repair(), "improper"),
        (lambda: COIN.weak_informativity(pb.Normal(0, 1), n=5), "range of theta"),
        (lambda: COIN.fit().repair(level=5), "level"),
    ],
)
def test_what_cannot_be_widened_says_why(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("kind", "prior", "data"),
    [
        (pb.BernoulliModel, pb.Beta(30, 70), {"n": 40, "successes": 27}),
        (pb.GeometricModel, pb.Beta(50, 50), {"n": 10, "total": 300}),
        (pb.PoissonModel, stats.halfnorm(), {"n": 10, "total": 200}),
        (pb.ExponentialModel, pb.Gamma(20, 4), {"n": 10, "total": 900, "censored": 2}),
        (pb.NormalMeanModel, pb.Mixture([pb.Finite([0]), pb.Normal(0, 1)]), {"mean": 50, "se": 1}),
        (pb.MultinomialModel, pb.Dirichlet([300, 200, 200]), {"counts": [10, 20, 15]}),
    ],
)
def test_a_repair_takes_the_first_rung_that_passes(kind, prior, data):
    fit = kind(prior).fit(**data)
    repaired, factor = fit.repair(), 2
    while not kind(fit.model.prior.widen(factor)).fit(**data).check_prior():
        factor *= 2
    (change,) = repaired.repaired.changes
    assert repr(repaired.model.prior) == repr(fit.model.prior.widen(factor)) == change.after
    assert change.factor == factor
    assert change.p_before < 0.05 <= change.p_after == repaired.check_prior()[change.name].p_value
    assert repaired.repaired.original is fit
    assert fit.repaired is None
    assert repaired.repair() is repaired


def test_the_last_rung_on_a_bounded_range_is_the_uniform():
    repaired = COIN.fit(n=100, successes=60).repair()
    assert repr(repaired.posterior()) == "Beta(alpha=61, beta=41)"
    for part in "made uniform", "Beta(alpha=2, beta=50)", "mean 0.408", "mean 0.598", "up by 4 sd":
        assert part in str(repaired)
        assert part in str(pickle.loads(pickle.dumps(repaired)))


def test_a_repair_says_when_no_rung_helps():
    fit = pb.PoissonModel(pb.Gamma(0.001, 0.001)).fit(n=10, total=5000)
    with pytest.warns(UserWarning, match="No rung repairs the prior of rate") as caught:
        kept = fit.repair()
    assert caught[0].filename == __file__
    assert kept.model.prior is fit.model.prior
    assert kept.repaired.succeeded is False
    assert "NOT repaired" in str(kept)


def test_only_what_failed_is_widened_and_the_scale_first():
    model = pb.NormalModel(pb.NormalGamma(0, 1, 20, 20))
    far = model.fit(n=30, mean=9, sd=1).repair().model.prior
    assert (far.tau0, far.alpha0, far.beta0) == (4, 20, 20)
    # Once sigma may be large, so may the mean: its conflict goes with no change to tau0.
    noisy = model.fit(n=30, mean=9, sd=100).repair()
    assert noisy.model.prior.tau0 == 1
    assert [(c.name, c.factor > 1, c.passed) for c in noisy.repaired.changes] == [
        ("sigma2", True, True),
        ("mu", False, True),
    ]


def test_of_coefficients_by_name_only_the_misplaced_one_is_widened():
    repaired = pb.RegressionModel("y ~ x + z", NAMED).fit(ROWS).repair()
    assert [repaired.prior(name).std() for name in ("Intercept", "x", "z")] == [1, 8, 1]
    assert 20 in repaired.posterior("x").hpd(0.999)
    assert "prior of x          Normal(mu=0, sigma=8)" in str(repaired)
    assert repaired.update(ROWS).repaired.original.prior("x").std() == 1


def test_each_member_of_a_batch_has_its_own_rung_and_keeps_its_record():
    successes = pd.Series({"z": 3, "b": 20, "c": 60})
    batch = COIN.fit(n=100, successes=successes).repair()
    assert batch.repaired.to_dataframe()["factor"].tolist() == [1, 4, np.inf]
    assert batch.check_prior().passed.all()
    for name, count in successes.items():
        assert str(batch.sel(group=name)) == str(COIN.fit(n=100, successes=count).repair())
    later = batch.update(n=10, successes=successes[::-1] // 10)[1:][0].repaired
    assert (later.updated, later.changes[0].factor) == (True, 4)
    assert repr(later.original.posterior()) == "Beta(alpha=24, beta=138)"
    with pytest.raises(ValueError, match="add members"):
        batch.update(n=10, successes=pd.Series({"d": 1}))
    lazy = COIN.fit(n=100, successes=xr.DataArray(successes).chunk(2)).repair()
    np.testing.assert_array_equal(lazy.model.prior.alpha, batch.model.prior.alpha)


def test_a_second_repair_remembers_the_prior_that_was_stated():
    first = pb.NormalMeanModel(pb.Normal(0, 1)).fit(n=10, mean=3).repair()
    second = first.update(n=1000, mean=14).repair().repaired
    assert (second.changes[0].factor, second.changes[0].before) == (8, "Normal(mu=0, sigma=1)")
    assert (second.original.prior().sigma, second.original.n) == (1, 1010)


def test_a_hierarchical_fit_repairs_tau_and_then_mu():
    means = np.array([40.0, 45, 50, 38, 44, 52])
    model = pb.HierarchicalModel(pb.NormalMeanModel, pb.Normal(0, 1), stats.halfnorm(scale=0.2))
    both, spread = model.fit(n=10, mean=means).repair(), model.fit(n=10, mean=means - 45).repair()
    assert [change.name for change in both.repaired.changes] == ["tau", "mu"]
    assert both.check_prior()
    assert both.posterior("mu").median() == pytest.approx(means.mean(), abs=1)
    assert spread.model.mu is model.mu
    assert both.update(n=[10], mean=[41]).repaired.original.model.tau is model.tau


@pytest.mark.xdist_group("pymc")
def test_a_sampled_fit_is_repaired_and_keeps_saying_so():
    sampled = COIN.fit(n=100, successes=20).sample(draws=200, seed=1).repair()
    assert "widened 4-fold" in str(sampled.update(n=10, successes=2))
    assert pb.compare(COIN.fit(n=100, successes=20).repair(), sampled).agrees
    assert sampled.repair() is sampled
    assert sampled.summary().loc["theta", "r_hat"] < 1.1
    assert sampled.map() == {"theta": pytest.approx(0.19, abs=0.01)}


@pytest.mark.xdist_group("pymc")
@pytest.mark.parametrize(
    "prior", [stats.halfnorm(0, 3), stats.triang(0.2, 1, 4), pz.StudentT(3, 1, 2)]
)
@pytest.mark.slow
def test_pymc_stretches_each_quantile_of_a_prior_as_the_exact_path_does(prior):
    wide = taken(prior).widen(3)
    model = pb.NormalMeanModel(wide).to_pymc([3.0])
    for q in QUARTILES:
        found = model["mu"].eval({model["mu_standard"]: prior.ppf(q)}, mode="FAST_COMPILE")
        assert found == pytest.approx(wide.ppf(q))


def conflict_rates(base, other, level=0.05):
    """Give the degree by its definition, from the masses of all the data sets."""
    p_base, p_other = (
        np.array([m[m <= own * (1 + 1e-9)].sum() for own in m]) for m in (base, other)
    )
    x = p_base[p_base >= level].min()
    return 1 - base[p_other <= x * (1 + 1e-9)].sum() / x


@pytest.mark.parametrize("other", [(3, 1), (40, 10), (0.5, 0.05), (12, 3)])
def test_weak_informativity_of_counts_follows_its_definition(other):
    base, given = (stats.nbinom(a, b / (b + 5)).pmf(np.arange(4000)) for a, b in ((12, 3), other))
    found = pb.PoissonModel(pb.Gamma(12, 3)).weak_informativity(pb.Gamma(*other), n=5)
    assert found.value == pytest.approx(conflict_rates(base, given), abs=1e-8)


def test_weak_informativity_of_a_table_and_of_a_batch():
    tables = [(a, b, 12 - a - b) for a in range(13) for b in range(13 - a)]
    base, other = (stats.dirichlet_multinomial(w, 12).pmf(tables) for w in ([9, 5, 2], [4, 3, 1]))
    model = pb.MultinomialModel(pb.Dirichlet([9, 5, 2]))
    found = model.weak_informativity(pb.Dirichlet([4, 3, 1]), n=12)
    assert found.value == pytest.approx(conflict_rates(base, other))
    sigma = pd.Series({"narrow": 0.5, "wide": 2})
    each = pb.NormalMeanModel(pb.Normal(0, 1)).weak_informativity(pb.Normal(0, sigma), n=4).value
    rates = 2 * stats.norm.sf(stats.norm.isf(0.025) * np.hypot(sigma, 0.5) / np.hypot(1, 0.5))
    np.testing.assert_allclose(each.sel(group=["narrow", "wide"]), 1 - rates / 0.05)


def test_each_part_of_a_check_has_its_own_degree():
    model = pb.RegressionModel("y ~ x + z", pb.NormalGamma([0, 0, 0], [9, 9, 9], 4, 4)).at(ROWS)
    found = model.weak_informativity(pb.NormalGamma([0, 0, 0], [12, 12, 12], 4, 4), n=40).value
    # Beside such priors the errors are slight, so the F statistic shrinks by (9 / 12)².
    right = 1 - stats.f(3, 8).sf(stats.f(3, 8).isf(0.05) * (12 / 9) ** 2) / 0.05
    assert found["sigma2"] == pytest.approx(0, abs=1e-8)
    assert abs(found["coefficients"] - right) < 4 * found["coefficients"].mcse < 0.05


def test_a_degree_by_simulation_agrees_with_that_of_a_known_spread():
    right = (
        pb.NormalMeanModel(pb.Normal(0, 1), 2).weak_informativity(pb.Normal(0.3, 1.4), n=9).value
    )
    priors = (
        {"mu": mu, "sigma": pb.Gamma(4e4, 2e4)} for mu in (pb.Normal(0, 1), pb.Normal(0.3, 1.4))
    )
    named = pb.NormalModel(next(priors)).weak_informativity(next(priors), n=9).value["mu"]
    assert abs(named - right) < 4 * named.mcse < 0.05
    pooled = pb.HierarchicalModel(pb.NormalMeanModel, mu=pb.Normal(0, 1), tau=0, sigma=2)
    groups = pooled.weak_informativity({"mu": pb.Normal(0.3, 1.4)}, n=[3, 3, 3]).value["mu"]
    assert abs(groups - right) < 4 * groups.mcse < 0.3
