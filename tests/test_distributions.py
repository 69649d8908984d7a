"""Level sets of every shape against brute force, and the laws against SciPy's."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import ppl_bayes as pb

shapes = st.sampled_from([0.4, 1.0]) | st.floats(0.3, 60)
probs = st.floats(0.05, 0.995)
PRIOR = pb.NormalGamma(1, 2, 3, 4)
PAIRS = [
    (pb.Beta(2, 5), stats.beta(2, 5)),
    (pb.Normal(1, 2), stats.norm(1, 2)),
    (pb.Gamma(3, 2), stats.gamma(3, scale=0.5)),
    (PRIOR.marginal("mu"), stats.t(6, 1, 2 * (4 / 3) ** 0.5)),
    (PRIOR.marginal("sigma2"), stats.invgamma(3, scale=4)),
    (PRIOR.marginal("sigma"), stats.gengamma(3, -2, scale=2)),
    (pb.ExponentialModel(pb.Gamma(5, 2)).prior_predictive(3), stats.f(6, 10, scale=2 * 3 / 5)),
    (pb.BernoulliModel(pb.Beta(2, 3)).prior_predictive(30), stats.betabinom(30, 2, 3)),
    (pb.GeometricModel(pb.Beta(5, 3)).prior_predictive(4), stats.betanbinom(4, 5, 3, loc=4)),
    (pb.PoissonModel(pb.Gamma(3, 2)).prior_predictive(5), stats.nbinom(3, 2 / 7)),
    (pb.PoissonModel(pb.Finite([2.5])).prior_predictive(2), stats.poisson(5)),
    (pb.GeometricModel(pb.Finite([0.3])).prior_predictive(), stats.geom(0.3)),
    (pb.Finite([4, 1, 9], [1, 2, 5]), stats.rv_discrete(values=([1, 4, 9], [0.25, 0.125, 0.625]))),
    (pb.NormalMeanModel(pb.Normal(0, 1)).fit().prior(lambda mu: math.exp(mu)), stats.lognorm(1)),
    (
        pb.NormalMeanModel(pb.Normal(1, 3)).predict(lambda mu: stats.norm(2 * mu, 8)),
        stats.norm(2, 10),
    ),
]


@pytest.mark.parametrize(("law", "twin"), PAIRS, ids=[repr(law)[:30] for law, _ in PAIRS])
def test_every_call_matches_scipy(law, twin):
    q = np.array([0.001, 0.3, 0.5, 0.97])
    x = twin.ppf(q)
    np.testing.assert_allclose(law.ppf(q), x, rtol=1e-8)
    np.testing.assert_allclose(
        law.pdf(x), twin.pmf(x) if hasattr(twin, "pmf") else twin.pdf(x), rtol=1e-7
    )
    np.testing.assert_allclose(
        [law.cdf(x), law.sf(x)], [twin.cdf(x), twin.sf(x)], rtol=1e-8, atol=1e-15
    )
    np.testing.assert_allclose(
        [law.mean(), law.std(), law.median()], [twin.mean(), twin.std(), twin.median()], rtol=1e-8
    )
    assert (law.cdf(-np.inf), law.cdf(np.inf), law.pdf(-1e200), law.prob((-np.inf, np.inf))) == (
        0,
        1,
        0,
        1,
    )
    draws = law.rvs(4000, seed=1)
    assert np.mean(draws <= x[1]) == pytest.approx(twin.cdf(x[1]), abs=0.03)
    assert type(law.mean()) is float


def assert_is_level_set(law, region, prob, grid):
    density, inside = law.pdf(grid), region.contains(grid)
    assert sum(law.prob(piece) for piece in region.intervals) == pytest.approx(
        region.prob, abs=1e-8
    )
    assert region.prob >= prob - 1e-9
    if not inside.all():
        assert region.prob == pytest.approx(prob, abs=1e-8)
        assert density[inside].min() >= density[~inside].max() * (1 - 1e-9)


@given(shapes, shapes, probs)
def test_beta_hpd_is_a_level_set_for_every_shape(a, b, prob):
    law = pb.Beta(a, b)
    if min(a, b) > 0.35 or prob > 0.3:
        assert_is_level_set(law, law.hpd(prob), prob, law.ppf(np.linspace(0.002, 0.998, 400)))


@given(
    st.lists(
        st.tuples(st.floats(-30, 30), st.floats(0.05, 5), st.floats(0.05, 1)),
        min_size=2,
        max_size=4,
    ),
    probs,
)
def test_mixture_hpd_is_a_level_set_and_p_values_match_it(parts, prob):
    law = pb.Mixture([pb.Normal(mu, sigma) for mu, sigma, _ in parts], [w for *_, w in parts])
    region = law.hpd(prob)
    assert_is_level_set(law, region, prob, np.linspace(-50, 50, 20_001))
    assert law.p_value(region.lower) == pytest.approx(1 - prob, abs=1e-7)


@given(shapes, shapes, st.integers(1, 300), probs)
def test_discrete_level_sets_equal_sorting_the_masses(a, b, n, prob):
    law, k = pb.BernoulliModel(pb.Beta(a, b)).prior_predictive(n), np.arange(n + 1)
    masses = stats.betabinom.pmf(k, n, a, b)
    if 0 < np.ptp(np.log(masses)) < 1e-6 and (a, b) != (1, 1):
        return  # SciPy's rounding is as large as the differences
    ranked = np.sort(masses)[::-1]
    least = ranked[np.argmax(np.cumsum(ranked) >= prob - 1e-11)]
    assert law.hpd(prob).values == k[masses >= least * (1 - 1e-10)].tolist()
    np.testing.assert_allclose(
        law.p_value(k), (masses <= masses[:, None] * (1 + 1e-10)) @ masses, rtol=1e-8
    )
    assert law.pdf(law.mode()) == pytest.approx(masses.max())


def test_a_region_on_a_vast_support_lists_nothing():
    region = pb.BernoulliModel(pb.Beta(2, 8)).prior_predictive(10**12).hpd()
    limit = pb.Beta(2, 8).hpd()
    assert (region.lower, region.upper) == pytest.approx(
        (1e12 * limit.lower, 1e12 * limit.upper), rel=1e-8
    )
    assert isinstance(region.values, range)
    assert 10**11 in region
    assert 10**11 + 0.5 not in region


def test_a_point_mass_ranks_above_any_density():
    law = pb.Mixture([pb.Finite([40]), pb.Normal(0, 1e-6)], [0.1, 0.9])
    assert (law.hpd(0.05).values, law.hpd(0.05).intervals, law.mode()) == ([40], [], 40)
    region = law.hpd(0.55)
    assert region.values == [40]
    np.testing.assert_allclose(region.intervals, [stats.norm(0, 1e-6).interval(0.5)], rtol=1e-8)
    assert (law.p_value(40), law.p_value(0), law.ppf(0.95)) == pytest.approx((1, 0.9, 40))


def test_plateaus_enter_together():
    law = pb.Mixture([stats.uniform(0, 1), stats.uniform(2, 4)], [0.5, 0.5])
    np.testing.assert_allclose(law.hpd(0.3).intervals, [[0, 1]], atol=1e-12)
    np.testing.assert_allclose(law.hpd(0.6).intervals, [[0, 1], [2, 6]], atol=1e-12)
    assert (law.hpd(0.3).prob, law.p_value(3), law.p_value(1.5)) == pytest.approx((0.5, 0.5, 0))


def test_moments_that_do_not_exist():
    heavy, fit = (
        pb.NormalGamma(0, 1, 0.5, 1),
        pb.BernoulliModel(pb.Beta(1, 1)).fit(n=3, successes=3),
    )
    assert np.isnan(heavy.marginal("mu").mean())
    assert heavy.marginal("sigma2").mean() == np.inf
    assert fit.posterior(lambda theta: theta / (1 - theta)).mean() == np.inf
    assert fit.posterior(lambda theta: 1 / theta).mean() == pytest.approx(4 / 3)
    assert fit.prior(lambda theta: 1 / theta).mean() == np.inf
    assert np.isnan(pb.NormalMeanModel(stats.cauchy()).fit().posterior().mean())


def test_a_function_that_is_not_monotone_is_exact():
    fit, right = pb.NormalMeanModel(pb.Normal(0, 1)).fit(), stats.chi2(1)
    law = fit.posterior(lambda mu: mu**2)
    found = law.mean(), law.cdf(1), law.ppf(0.9), law.hpd().upper
    assert found == pytest.approx((1, right.cdf(1), right.ppf(0.9), right.ppf(0.95)))
    assert fit.posterior(lambda mu: mu > 1).prob({1}) == pytest.approx(stats.norm.sf(1))


def test_joint_densities_match_scipy():
    right = stats.gamma(3, scale=1 / 4).logpdf(0.7) + stats.norm(1, 2 / 0.7**0.5).logpdf(0.2)
    assert PRIOR.logpdf([0.2, 0.7]) == pytest.approx(right)
    np.testing.assert_allclose(PRIOR.rvs(20_000, seed=1).mean(axis=0), PRIOR.mean(), atol=0.06)
    assert pb.Dirichlet([2, 3, 0.5]).pdf([0.2, 0.7, 0.1]) == pytest.approx(
        stats.dirichlet([2, 3, 0.5]).pdf([0.2, 0.7, 0.1])
    )
    with pytest.raises(TypeError, match="marginal"):
        PRIOR.cdf(1)


def test_predict_takes_any_function():
    model = pb.BernoulliModel(pb.Beta(2, 3))
    fit = model.fit([1, 0, 1])
    assert fit.predict(lambda theta: stats.binom(10, theta)).pdf(4) == pytest.approx(
        stats.betabinom(10, 4, 4).pmf(4)
    )
    assert fit.predict(lambda theta: pb.Finite({"yes": theta, "no": 1 - theta})).pdf(
        "yes"
    ) == pytest.approx(0.5)
    assert fit.predict(lambda theta, x: pb.Normal(theta + x.sum(), 1)).mean() == pytest.approx(2.5)
    narrow = fit.predict(lambda theta: stats.norm(theta, 1e-4))
    assert narrow.pdf(0.3) == pytest.approx(stats.beta(4, 4).pdf(0.3), rel=1e-6)
    mean = model.predict(lambda theta, x: pb.Normal(theta + x.sum(), 1), n=3).mean()
    assert mean == pytest.approx(0.4 + 1.2, abs=4 * mean.mcse)
    both = pb.NormalModel(PRIOR).fit([1, 4, 2])
    found = both.predict(lambda mu, sigma: stats.norm(mu, sigma)).cdf(3)
    assert found == pytest.approx(both.predictive().cdf(3), abs=4 * found.mcse)
    region = both.predict(lambda mu, sigma: stats.norm(mu, sigma)).hpd()
    assert region.upper == pytest.approx(both.predictive().hpd().upper, abs=4 * region.mcse)
    assert 0 < region.mcse < 0.05


ends = st.tuples(st.floats(-14, 14), st.floats(0.001, 25))


@given(ends, st.sampled_from([0.2, 0.5, 0.9, 0.99, 0.9999]))
def test_elicitation_needs_no_starting_guess(stated, certainty):
    low, high = stated[0], min(sum(stated), 15)
    tails = [(1 - certainty) / 2] * 2
    a, b = 1 / (1 + np.exp([-low, -high]))
    beta, gamma = (
        pb.Beta.elicit(a, b, certainty),
        pb.Gamma.elicit(np.exp(low), np.exp(high), certainty),
    )
    np.testing.assert_allclose(
        [stats.beta(beta.alpha, beta.beta).cdf(a), stats.beta(beta.alpha, beta.beta).sf(b)],
        tails,
        rtol=1e-5,
    )
    np.testing.assert_allclose(
        [gamma.cdf(np.exp(low)), stats.gamma(gamma.shape).sf(np.exp(high) * gamma.rate)],
        tails,
        rtol=1e-6,
    )


def test_an_elicited_normal_gamma_keeps_both_statements():
    prior = pb.NormalGamma.elicit(mean=(60, 76), half_width=(3, 12), coverage="exact")
    precision, z = stats.gamma(prior.alpha0, scale=1 / prior.beta0), stats.norm.ppf(0.995)
    np.testing.assert_allclose(precision.cdf([(z / 12) ** 2, (z / 3) ** 2]), [0.005, 0.995])
    inside = integrate.quad(
        lambda t: precision.pdf(t) * (2 * stats.norm.cdf(8 * t**0.5 / prior.tau0) - 1), 0, np.inf
    )
    assert inside[0] == pytest.approx(0.99)
    assert "one measurement" in prior._repr_html_()
