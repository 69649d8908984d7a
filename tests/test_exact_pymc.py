"""The exact fit of a user's PyMC model, against formulas, grids and the library's own fits."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
import small_models
import xarray as xr
from families import FAMILIES, own_family
from scipy import integrate, special, stats
from small_models import COACHING, ERRORS

import ppl_bayes as pb

pytestmark = pytest.mark.xdist_group("pymc")


@pytest.fixture(autouse=True)
def no_sampler(monkeypatch):
    monkeypatch.setattr(pm, "sample", lambda *_, **__: pytest.fail("exact ran a sampler"))


def exact(build):
    with pm.Model() as model:
        build()
    return pb.from_pymc(model).exact()


def close(expected, rel=1e-4):
    return pytest.approx(expected, rel=rel, abs=0)


def moments(law):
    return [law.mean(), law.std()]


def weighted(x, logs):
    """Give the mean and the standard deviation of values on a grid."""
    shares = special.softmax(logs)
    mean = np.sum(shares * x)
    return [mean, np.sqrt(np.sum(shares * (x - mean) ** 2))]


@pytest.fixture(scope="module")
def schools():
    return pb.from_pymc(small_models.centred_schools()).exact()


class Schools:
    """Given tau all is normal, so one grid over its log gives every answer."""

    tau = np.exp(np.linspace(-25, 12, 5000))
    variances = tau[:, None] ** 2 + ERRORS**2
    precision = 1 / 25 + (1 / variances).sum(axis=1)
    mu = (COACHING / variances).sum(axis=1) / precision
    prior = special.softmax(stats.halfcauchy(scale=5).logpdf(tau) + np.log(tau))
    misfit = (COACHING**2 / variances + np.log(variances)).sum(axis=1) - precision * mu**2
    shares = special.softmax(np.log(prior) - (misfit + np.log(precision)) / 2)
    pull = ERRORS[0] ** 2 / variances[:, 0]
    first = stats.norm(
        pull * mu + (1 - pull) * COACHING[0],
        np.sqrt(pull**2 / precision + (1 - pull) * ERRORS[0] ** 2),
    )


@pytest.mark.parametrize("x", [-5.0, 6.0, 30.0, 150.0])
def test_an_effect_is_exact_through_the_funnel_and_far_in_its_tail(schools, x):
    after = Schools.shares @ Schools.first.pdf(x)
    before = Schools.prior @ stats.norm.pdf(x, 0, np.hypot(5, Schools.tau))
    assert schools.posterior("theta[0]").sf(x) == close(Schools.shares @ Schools.first.sf(x))
    assert schools.evidence("theta[0]", x).ratio == close(after / before)


def test_a_vector_of_effects_and_a_function_of_several(schools):
    assert schools.posterior("theta").mean()[0] == close(Schools.shares @ Schools.first.mean())
    spread = schools.posterior(lambda theta: theta[0] - theta[2]).mean()
    means = [schools.posterior(f"theta[{i}]").mean() for i in (0, 2)]
    assert 0 < spread.mcse < 0.05
    assert abs(spread - (means[0] - means[1])) < 4 * spread.mcse


def test_its_own_draws_agree_with_it_and_those_of_a_stuck_sampler_do_not(schools):
    draws = schools.to_datatree(["posterior"])["posterior"].to_dataset().isel(theta_dim_0=[0, 1])
    assert pb.compare(schools, xr.DataTree.from_dict({"posterior": draws})).agrees
    shy = np.maximum(draws[["tau"]], 1)  # as NUTS is of the funnel's neck
    assert not pb.compare(schools, xr.DataTree.from_dict({"posterior": shy})).agrees


def test_it_prints_and_pickles(schools):
    assert "exact, by quadrature" in str(schools)
    assert (schools.mcse, schools.problems, schools.log_marginal.mcse) == (0, (), 0)
    assert (
        pickle.loads(pickle.dumps(schools)).posterior("mu").mean() == schools.posterior("mu").mean()
    )


@pytest.mark.parametrize("name", FAMILIES)
def test_it_agrees_with_the_librarys_own_exact_fit(name):
    row = FAMILIES[name]
    x = row.data()
    own, found = row.fit(x), pb.from_pymc(row.model.to_pymc(**row.given(x))).exact()
    psi = next(p for p in found.parameters if p == row.psi or str(p).endswith(f"[{row.psi}]"))
    assert moments(found.posterior(psi)) == close(moments(own.posterior(row.psi)))
    assert pb.bayes_factor(own, found).log_value == pytest.approx(0, abs=1e-4)


def test_it_agrees_with_the_librarys_hierarchical_model():
    model = pb.HierarchicalModel(pb.BernoulliModel, mu=pb.Normal(0, 2), tau=stats.halfnorm())
    given = {"n": [47, 148, 119, 810, 211], "successes": [0, 18, 8, 46, 8]}
    own, found = model.fit(**given), pb.from_pymc(model.to_pymc(**given)).exact()
    for psi in ("tau", "effect[0]"):
        assert moments(found.posterior(psi)) == close(moments(own.posterior(psi)))


@pytest.mark.parametrize("style", ["index", "matrix", "potential"])
def test_groups_with_several_rows_however_they_are_written(style):
    rng = np.random.default_rng(0)
    site = rng.permutation([0, 0, 0, 1, 1, 2, 3, 3, 3, 3])
    y, rows = rng.normal(site, 1), np.eye(4)[site]

    def build():
        pm.modelcontext(None).add_coord("site", list("abcd"))
        tau = pm.HalfNormal("tau", 2)
        u = pm.Deterministic("u", tau * pm.Normal("z", dims="site"), dims="site")
        mean = pm.Normal("mu", 0, 3) + (rows @ u if style == "matrix" else u[pm.Data("i", site)])
        if style == "potential":
            pm.Potential("y", pm.logp(pm.Normal.dist(mean, 1), y).sum())
        else:
            pm.Normal("y", mean, 1, observed=y)

    tau = (np.arange(600) + 0.5) * 0.02
    covariances = np.eye(10) + 9 + tau[:, None, None] ** 2 * (rows @ rows.T)
    logs = [stats.multivariate_normal(cov=c).logpdf(y) for c in covariances]
    logs += stats.halfnorm(scale=2).logpdf(tau) + np.log(0.02)
    last = tau**2 * (np.linalg.solve(covariances, y) @ rows[:, 3])
    fit = exact(build)
    assert fit.log_marginal == pytest.approx(special.logsumexp(logs), abs=1e-5)
    assert fit.posterior("u[d]").mean() == close(weighted(last, logs)[0])


@pytest.mark.parametrize("law", ["t", "laplace", "two humps"])
@pytest.mark.slow
def test_effects_of_any_law(law):
    y = np.array([-3.0, 0.5, 9.0])
    build_effects, density = {
        "t": (lambda m: pm.StudentT("e", nu=2, mu=m, shape=3), stats.t(2).pdf),
        "laplace": (lambda m: pm.Laplace("e", m, 1, shape=3), stats.laplace.pdf),
        "two humps": (
            lambda m: pm.NormalMixture("e", [0.5, 0.5], pt.stack([m - 3, m + 3]), 0.2, shape=3),
            lambda d: (stats.norm.pdf(d, -3, 0.2) + stats.norm.pdf(d, 3, 0.2)) / 2,
        ),
    }[law]
    fit = exact(lambda: pm.Normal("y", build_effects(pm.Normal("m", 0, 2)), 3, observed=y))
    m, d = np.linspace(-12, 12, 121)[:, None, None], np.linspace(-30, 30, 12_001)
    joint = density(d) * stats.norm.pdf(y[:, None], m + d, 3) * 0.005
    logs = np.log(joint.sum(axis=-1)).sum(axis=1) + stats.norm.logpdf(m.ravel(), 0, 2) + np.log(0.2)
    given = ((m + d) * joint).sum(axis=-1) / joint.sum(axis=-1)
    assert fit.log_marginal == pytest.approx(special.logsumexp(logs), abs=3e-5)
    assert fit.posterior("e[2]").mean() == close(weighted(given[:, 2], logs)[0])


def test_a_label_for_each_observation_is_summed_out():
    y, centres = np.array([-1.2, 0.4, 2.9, 3.3, 1.1]), np.array([0.0, 3.0])

    def build():
        w = pm.Beta("w", 2, 2)
        label = pm.Categorical("label", pt.stack([1 - w, w]), shape=5)
        pm.Normal("y", pt.as_tensor(centres)[label], 1, observed=y)

    labels = np.array(list(product([0, 1], repeat=5)))
    logs = stats.norm.logpdf(y, centres[labels]).sum(axis=1) - special.betaln(2, 2)
    logs += special.betaln(2 + labels.sum(axis=1), 7 - labels.sum(axis=1))
    fit = exact(build)
    assert fit.log_marginal == pytest.approx(special.logsumexp(logs), abs=1e-6)
    assert fit.posterior("label[4]").pdf(1) == close(special.softmax(logs) @ labels[:, 4])


def test_a_model_that_is_all_discrete():
    def build():
        ill = pm.Bernoulli("ill", 0.01)
        pm.Bernoulli("positive", pt.switch(ill, 0.9, 0.05), observed=1)

    fit = exact(build)
    assert fit.posterior("ill").pdf(1) == close(0.009 / 0.0585, 1e-6)
    assert fit.evidence("ill", 1).bayes_factor == close(18, 1e-6)


def test_the_strength_of_a_far_value_counts_the_other_tail():
    """By sums over tau, 3.883e-12 lies above 100, and 1.168e-11 below -53.1, where RB is equal."""
    fit = pb.from_pymc(small_models.centred_schools()).exact()
    assert fit.evidence("theta[0]", 100).strength == pytest.approx(1.5565e-11, rel=1e-2, abs=0)


def test_evidence_where_the_density_underflows():
    y = np.full(100, 5.0)
    fit = exact(lambda: pm.Normal("y", pm.Normal("mu", 0, 1), 1, observed=y))
    own = pb.NormalMeanModel(pb.Normal(0, 1), sigma=1).fit(y)
    for value in (0, 3.5):
        found, right = fit.evidence("mu", value), own.evidence("mu", value)
        assert found.log_ratio == pytest.approx(right.log_ratio, abs=1e-5)
        assert found.strength == pytest.approx(right.strength, rel=1e-2, abs=1e-300)


def test_joint_evidence_is_the_bayes_factor_of_the_smaller_model():
    x, y = np.array([[1.0, 0.5], [-1, 2], [0.3, -1], [2, 1]]), np.array([1.2, 0.4, -0.3, 2.5])

    def build(slopes):
        mean = x @ pm.Normal("b", shape=2) if slopes else 0
        pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=y)

    larger, smaller = exact(lambda: build(True)), exact(lambda: build(False))
    right = smaller.log_marginal - larger.log_marginal
    assert larger.evidence("b", 0).log_ratio == pytest.approx(right, abs=1e-5)


def test_flat_priors_give_a_t_law_with_no_variance():
    y = np.array([0, 1.0, 3, 2.5])
    fit = exact(lambda: pm.Normal("y", pm.Flat("mu"), pm.HalfFlat("sigma"), observed=y))
    right = stats.t(2, y.mean(), np.sqrt(y.var() / 2))
    assert fit.posterior("mu").ppf([0.001, 0.9]) == close(right.ppf([0.001, 0.9]))
    assert fit.posterior("mu").std() == np.inf
    for question in (lambda: fit.log_marginal, lambda: fit.prior("mu")):
        with pytest.raises(ValueError, match="proper prior"):
            question()


@pytest.mark.parametrize("shape", [0.5, 0.02])
def test_mass_that_is_nearer_to_1_than_floats_can_tell(shape):
    fit = exact(lambda: pm.Binomial("y", 10, pm.Beta("p", shape, shape), observed=10))
    total = special.betaln(10 + shape, shape) - special.betaln(shape, shape)
    assert fit.log_marginal == pytest.approx(total, abs=1e-5)
    assert fit.evidence("p", 0.5).ratio == close(0.5**10 / np.exp(total))


def test_strong_correlation():
    x = np.arange(2000.0, 2012)
    design, y = np.column_stack([np.ones(12), x]), np.sin(x) + x / 2
    fit = exact(lambda: pm.Normal("y", design @ pm.Flat("b", shape=2), 1, observed=y))
    slope, covariance = np.polyfit(x, y, 1, cov="unscaled")
    assert moments(fit.posterior("b[1]")) == close([slope[0], np.sqrt(covariance[0, 0])])


def test_separate_modes():
    def build():
        pm.Normal("y", pm.Normal("m", 1, 10) ** 2, pm.HalfNormal("s"), observed=[24.0, 25, 26.5])

    m, s = np.linspace(-7, 7, 2801)[:, None], np.arange(1, 400) * 0.02
    logs = sum(stats.norm.logpdf(y, m**2, s) for y in (24, 25, 26.5))
    logs += stats.norm.logpdf(m, 1, 10) + stats.halfnorm.logpdf(s)
    found = exact(build).posterior("m")
    assert moments(found) == close(weighted(m, logs))
    assert len(found.hpd().intervals) == 2


def test_a_bound_that_lies_across_two_parameters():
    def build():
        centre, half = pm.Normal("centre", 0, 10), pm.HalfNormal("half", 5)
        pm.Uniform("y", centre - half, centre + half, observed=[1.0, 2.2, 3.7, 2.9])

    def density(w):
        room = np.diff(stats.norm.cdf([3.7 - w, 1 + w], 0, 10))[0]
        return room * stats.halfnorm.pdf(w, 0, 5) / (2 * w) ** 4

    total, first = (integrate.quad(lambda w, k=k: w**k * density(w), 1.35, 50)[0] for k in (0, 1))
    fit = exact(build)
    assert fit.log_marginal == pytest.approx(np.log(total), abs=5e-5)
    assert fit.posterior("half").mean() == close(first / total)


def test_a_change_point_that_is_continuous():
    y = np.array([0.1, -0.4, 0.3, 1.9, 2.2, 1.4])

    def build():
        pm.Normal("y", 2.0 * (np.arange(6) > pm.Uniform("t", 0, 5)), 1, observed=y)

    logs = [stats.norm.logpdf(y, 2.0 * (np.arange(6) > t)).sum() for t in range(5)]
    assert exact(build).posterior("t").prob((2, 2.5)) == close(special.softmax(logs)[2] / 2)


@pytest.mark.parametrize("way", ["transform", "potential"])
def test_a_prior_that_is_cut_short_is_normalised(way):
    def build():
        if way == "transform":
            x = pm.Normal("x", shape=2, transform=pm.distributions.transforms.ordered)
        else:
            x = pm.Normal("x", shape=2)
            pm.Potential("order", pt.switch(x[0] < x[1], 0, -np.inf))
        pm.Normal("y", x, 1, observed=[0.5, 0.2])

    free = stats.norm.logpdf([0.5, 0.2], 0, np.sqrt(2)).sum()
    fit = exact(build)
    assert fit.log_marginal == pytest.approx(free + np.log(2 * stats.norm.cdf(-0.15)), abs=1e-5)
    assert fit.prior("x[1]").mean() == close(1 / np.sqrt(np.pi))


def test_deterministics_of_several_parameters():
    def build():
        a, b = pm.Beta("a", 1, 1), pm.Beta("b", 1, 1)
        pm.Deterministic("difference", a - b)
        pm.Binomial("y", 20, pt.stack([a, b]), observed=[20, 9])

    arms = (pb.BernoulliModel(pb.Beta(1, 1)).fit(n=20, successes=s) for s in (20, 9))
    own, found = pb.contrast(*arms), exact(build)
    assert moments(found.posterior("difference")) == close(moments(own.posterior("difference")))
    assert found.evidence("difference", 0).ratio == close(own.evidence("difference", 0).ratio)


def test_censored_data_and_a_variable_that_they_do_not_rest_on():
    times, limit = np.array([0.3, 1.1, 2.0, 2.0, 0.7]), 2.0

    def build():
        rate = pm.Gamma("rate", 2, 1)
        pm.Censored("y", pm.Exponential.dist(rate), None, limit, observed=times)
        pm.Exponential("next", rate)
        pm.Poisson("count", rate)

    fit, rate = exact(build), stats.gamma(5, scale=1 / (1 + times.sum()))
    assert moments(fit.posterior("rate")) == close(moments(rate))
    assert fit.posterior("next").median() == close(stats.lomax(5, scale=1 + times.sum()).median())
    count = fit.posterior("count").mean()
    assert abs(count - rate.mean()) < 4 * count.mcse


def test_a_multivariate_likelihood():
    y = np.array([[0.3, 0.8], [-1.2, -0.7], [0.1, -0.4], [1.5, 1.1]])

    def build():
        rho = pm.Uniform("rho", -1, 1)
        pm.MvNormal("y", np.zeros(2), pt.stack([[1, rho], [rho, 1]]), observed=y)

    rho = np.linspace(-0.999, 0.999, 1000)
    logs = [stats.multivariate_normal(cov=[[1, r], [r, 1]]).logpdf(y).sum() for r in rho]
    assert moments(exact(build).posterior("rho")) == close(weighted(rho, logs))


def test_a_bambi_model():
    bambi = pytest.importorskip("bambi")
    table = pd.DataFrame({"g": list("aabbcc"), "y": [0, 1, 4, 6, 2, 2]})
    spread = bambi.Prior("Normal", mu=0, sigma=bambi.Prior("HalfNormal", sigma=1))
    priors = {"Intercept": bambi.Prior("Normal", mu=0, sigma=2), "1|g": spread}
    model = bambi.Model("y ~ 1 + (1|g)", table, family="poisson", priors=priors)
    model.build()
    own = pb.HierarchicalModel(pb.PoissonModel, mu=pb.Normal(0, 2), tau=stats.halfnorm())
    right = own.fit(table.y, by=table.g).posterior("tau")
    assert moments(pb.from_pymc(model).exact().posterior("1|g_sigma")) == close(moments(right))


def test_the_moments_of_a_scale_whose_far_integrals_fail():
    """The library's own quadrature, on a family where two scales compete for one distance."""

    class Chain(own_family.GammaAmounts):
        parameters = (pb.Parameter("m"), pb.Parameter("s", lower=0), pb.Parameter("t", lower=0))

        def log_likelihood(self, _, at):
            m, s, t = at["m"], at["s"], at["t"]
            return -10 * np.log(s * t) - 5 * ((m - 1) ** 2 + 1) / s**2 - 5 * (m**2 + 2) / t**2

    m, s = np.linspace(-6, 7, 131)[:, None], np.arange(1, 400) * 0.05
    each = [-9 * np.log(s) - s - 5 * d / s**2 for d in ((m - 1) ** 2 + 1, m**2 + 2)]
    logs = each[0] + special.logsumexp(each[1], axis=1, keepdims=True) - m**2 / 50
    priors = {"m": pb.Normal(0, 5), "s": pb.Gamma(2, 1), "t": pb.Gamma(2, 1)}
    found = pb.Model(Chain(), priors).fit([1.0, 2.0]).posterior("s")
    assert moments(found) == close(weighted(s, logs))


def crossed():
    rows, columns = pm.Normal("rows", shape=(6, 1)), pm.Normal("columns", shape=6)
    pm.Normal("y", rows + columns, observed=np.zeros((6, 6)))


def funnel_without_end(y=COACHING):
    theta = pm.Normal("theta", pm.Flat("mu"), pt.exp(pm.Flat("log_tau")), shape=8)
    pm.Normal("y", theta, ERRORS, observed=y)


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (crossed, r"at most 4 continuous parameters.*has 6: rows \(6\)"),
        (lambda: pm.Normal("y", pm.Poisson("n", 5), observed=3), "'n' has an infinite"),
        (
            lambda: pm.Normal("y", pm.Bernoulli("k", 0.5, shape=20).sum(), observed=3),
            "combinations",
        ),
        (
            lambda: pm.Poisson("y", pt.exp(pm.Flat("a")), observed=[0, 0]),
            "'a'.*improper|improper.*'a'",
        ),
        (lambda: pm.Bernoulli("y", logit_p=pm.Flat("b") * [-1, 2], observed=[0, 1]), "improper"),
        (lambda: pm.Normal("y", pm.Flat("a") + pm.Flat("b"), observed=[0, 1]), "improper"),
        (lambda: pm.Normal("y", pm.Flat("a"), pm.HalfFlat("s"), observed=[0, 1]), "improper"),
        (funnel_without_end, "improper"),
        (lambda: funnel_without_end(5 * COACHING), "improper.*'log_tau'"),
        (lambda: pm.Uniform("y", 0, pm.Uniform("top", 0, 1), observed=2), "rule the data out"),
    ],
)
def test_what_is_beyond_it_is_refused_with_the_reason(build, reason):
    with pytest.raises(ValueError, match=reason):
        exact(build)


def test_a_tail_that_steepens_without_end_keeps_its_moments():
    top = exact(lambda: pm.Uniform("y", 0, pm.HalfFlat("top"), observed=[2, 7.3, 4.1, 5.5]))
    assert moments(top.posterior("top")) == close(moments(stats.pareto(3, scale=7.3)))


class Spread:
    """The spread of normal effects, whose density levels off far below its top toward 0."""

    y = np.array([1.8, -0.7, 13.5, 0.2, 3])

    @classmethod
    def fit(cls):
        def build():
            effects = pm.Normal("effects", 0, pm.HalfNormal("tau", 2), shape=5)
            pm.Normal("y", effects, 1, observed=cls.y)

        return exact(build)

    @classmethod
    def density(cls, tau):
        spread = np.hypot(tau, 1)[..., None]
        return stats.norm.pdf(tau, 0, 2) * stats.norm.pdf(cls.y, 0, spread).prod(axis=-1)

    @classmethod
    def below(cls, tau):
        return integrate.quad(cls.density, 0, tau, epsabs=0)[0]


def test_a_tail_that_levels_off_beyond_the_table_is_followed():
    total = Spread.below(30)
    assert Spread.below(Spread.fit().posterior("tau").ppf(1e-40)) / total == close(1e-40, 1e-3)
    assert Spread.fit().posterior("tau").pdf(0) == close(Spread.density(0.0) / total, 1e-3)


@pytest.mark.parametrize("columns", [2, 6])
def test_groups_may_be_the_rows_of_a_table(columns):
    y = np.random.default_rng(0).poisson(3, (6, columns))
    fit = exact(lambda: pm.Poisson("y", pm.Gamma("rate", 2, 1, shape=6)[:, None], observed=y))
    assert fit.posterior("rate[1]").mean() == close((2 + y[1].sum()) / (1 + columns))


def test_an_array_of_far_values_is_as_exact_as_one():
    far, total, fit = np.array([15.0, 25.0]), Spread.below(30), Spread.fit()
    assert fit.posterior("tau").pdf(far) == close(Spread.density(far) / total)
    ratio = stats.norm.pdf(Spread.y).prod() / (2 * total)
    assert fit.evidence("tau", 0).ratio == close(ratio, 1e-3)
    assert Spread.fit().relative_belief("tau").ratio([0, 1])[0] == close(ratio, 1e-3)


def test_flat_priors_on_both_ends_of_a_support():
    y = [2, 7.3, 4.1, 5.5, 3, 6]
    fit = exact(lambda: pm.Uniform("y", pm.Flat("low"), pm.Flat("high"), observed=y))
    assert fit.posterior("high").mean() == close(max(y) + np.ptp(y) / (len(y) - 3))


def test_a_moment_that_diverges_only_beyond_the_table_is_infinite():
    assert Spread.fit().posterior(lambda tau: 1 / tau).mean() == np.inf


def test_far_values_of_a_vector_are_as_exact_as_those_of_one_element():
    together = Spread.fit().posterior("effects").sf([[16.0], [18.0]])
    assert together[1, 0] / Spread.fit().posterior("effects[0]").sf(18.0) == close(1, 1e-3)
