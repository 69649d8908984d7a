"""Relative belief, bias and study design, against their definitions."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

import ppl_bayes as pb

shapes = st.floats(0.5, 20)
MAPS = [
    lambda theta: theta**3,
    lambda theta: special.logit(theta),
    lambda theta: -np.log(theta),
    lambda theta: 1 / theta,
]


def bernoulli(a, b, n, share):
    return pb.BernoulliModel(pb.Beta(a, b)).fit(n=n, successes=round(share * n))


fits = st.builds(bernoulli, shapes, shapes, st.integers(1, 300), st.floats(0, 1))


@given(fits, st.floats(0.02, 0.98), st.sampled_from(MAPS))
def test_evidence_is_invariant_and_the_strength_is_at_most_the_ratio(fit, value, psi):
    plain, mapped = fit.evidence("theta", value), fit.evidence(psi, psi(value))
    assert (mapped.log_ratio, mapped.strength) == pytest.approx(
        (plain.log_ratio, plain.strength), rel=1e-7, abs=1e-9
    )
    assert fit.relative_belief(psi).plausible.prob == pytest.approx(
        fit.relative_belief("theta").plausible.prob
    )
    grid = fit.posterior().ppf((np.arange(4000) + 0.5) / 4000)
    ratios = stats.beta(fit.posterior().alpha, fit.posterior().beta).logpdf(grid) - stats.beta(
        fit.prior().alpha, fit.prior().beta
    ).logpdf(grid)
    assert plain.strength == pytest.approx(np.mean(ratios <= plain.log_ratio), abs=1e-3)
    assert np.mean(ratios <= plain.log_ratio) <= plain.ratio + 1e-3
    assert plain.strength <= plain.ratio


def test_the_spread_has_one_ratio_on_every_scale():
    fit = pb.NormalModel(pb.NormalGamma(0, 2, 3, 4)).fit([0.3, 2.2, -1.0, 4.1])
    found = [
        fit.evidence(psi, value)
        for psi, value in (
            ("sigma", 2),
            ("sigma2", 4),
            ("precision", 0.25),
            (lambda sigma: np.log(sigma), np.log(2)),
        )
    ]
    np.testing.assert_allclose(
        [(e.ratio, e.strength) for e in found], [(found[0].ratio, found[0].strength)] * 4, rtol=1e-8
    )


@settings(max_examples=12)
@given(shapes, shapes, st.integers(1, 40))
def test_the_plausible_regions_coverage_is_one_minus_the_bias_against(a, b, n):
    model = pb.BernoulliModel(pb.Beta(a, b))
    contents = model.fit(n=n, successes=np.arange(n + 1)).relative_belief("theta").plausible.prob
    coverage = stats.betabinom.pmf(np.arange(n + 1), n, a, b) @ contents
    assert 1 - model.bias("theta", n=n, delta=0.1).against == pytest.approx(coverage, abs=1e-6)


@pytest.mark.parametrize(
    "prior",
    [
        pb.Beta(4, 4),
        pb.Beta(30, 2),
        pb.Beta(0.5, 0.5),
        stats.triang(0.3),
        pb.Mixture([pb.Finite([0.3]), pb.Beta(1, 1)]),
    ],
)
@pytest.mark.parametrize(("n", "value", "delta"), [(1, 0.3, 0.1), (17, 0.3, 0.05), (60, 0.3, 0.4)])
def test_bias_equals_brute_force(prior, n, value, delta):
    model, k = pb.BernoulliModel(prior), np.arange(n + 1)
    ratios = stats.binom.pmf(k, n, value) / model.prior_predictive(n).pdf(k)
    others = np.append(
        np.linspace(value + delta, 1, 3001), np.linspace(0, value - delta, 3001 * (value > delta))
    )
    found = model.bias("theta", value, n=n, delta=delta)
    assert found.against == pytest.approx(stats.binom.pmf(k, n, value) @ (ratios <= 1), abs=1e-10)
    assert found.in_favor == pytest.approx(
        (stats.binom.pmf(k, n, others[:, None]) @ (ratios >= 1)).max(), abs=1e-6
    )
    assert found.mcse == 0


def test_bias_of_a_lifetime_on_the_scale_of_its_mean():
    model, n = pb.ExponentialModel(pb.Gamma(2, 150)), 30

    def log_ratio(t):
        return stats.gamma(n, scale=100).logpdf(t) - stats.betaprime(n, 2, scale=150).logpdf(t)

    ends = optimize.brentq(log_ratio, 1, 3000), optimize.brentq(log_ratio, 3000, 1e5)
    favoured = {life: np.diff(stats.gamma(n, scale=life).cdf(ends))[0] for life in (60, 100, 140)}
    found = model.bias(lambda rate: 1 / rate, 100, n=n, delta=40)
    assert (found.against, found.in_favor) == pytest.approx(
        (1 - favoured[100], max(favoured[60], favoured[140]))
    )


def test_simulated_bias_draws_the_other_parameter_from_its_conditional_prior():
    model, n, rng = pb.NormalModel(pb.NormalGamma(0, 2, 3, 4)), 10, np.random.default_rng(0)

    def ratios(mu):
        precision = rng.gamma(3, 1 / 4, 200_000)
        weights = stats.norm.pdf(mu, 0, 2 / precision**0.5)
        x = rng.normal(
            mu, rng.choice(precision, (20_000, 1), p=weights / weights.sum()) ** -0.5, (20_000, n)
        )
        return model.fit(n=n, mean=x.mean(1), sd=x.std(1, ddof=1)).posterior("mu").pdf(
            3
        ) / model.prior.marginal("mu").pdf(3)

    found = model.bias("mu", 3, n=n, delta=1)
    assert 0 < found.mcse < 0.005
    assert found.against == pytest.approx(np.mean(ratios(3) <= 1), abs=0.01)
    assert found.in_favor == pytest.approx(max(np.mean(ratios(mu) >= 1) for mu in (2, 4)), abs=0.02)
    # The same quantity, hidden in a function of two parameters, needs no formula.
    hidden = model.bias(lambda mu, sigma: mu + 0 * sigma, 3, n=n, delta=1)
    assert hidden.against == pytest.approx(found.against, abs=4 * hidden.mcse)
    assert hidden.in_favor == pytest.approx(found.in_favor, abs=5 * hidden.mcse)


@pytest.mark.parametrize(
    ("model", "psi", "value", "delta"),
    [
        (pb.BernoulliModel(pb.Beta(1, 1)), "theta", 0.2, 0.1),
        (pb.PoissonModel(pb.Gamma(2, 1)), "rate", 1.5, 0.5),
        (pb.GeometricModel(pb.Beta(2, 2)), "theta", 0.4, 0.1),
    ],
    ids=["bernoulli", "poisson", "geometric"],
)
def test_sample_size_is_the_first_whose_whole_doubling_passes(model, psi, value, delta):
    n = model.sample_size(psi, value, delta=delta, against=0.08, in_favor=0.1).n
    curve = model.bias(psi, value, n=np.arange(1, 2 * n + 1), delta=delta)
    passes = (curve.against <= 0.08) & (curve.in_favor <= 0.1)
    assert n == next(m for m in range(1, n + 1) if passes[m - 1 : 2 * m].all())


def test_sample_size_for_estimation_and_by_simulation():
    model = pb.NormalMeanModel(pb.Normal(0, 2))
    n = model.sample_size("mu", delta=0.5, against=0.1, in_favor=0.1).n
    assert list(model.bias("mu", n=[n - 1, n], delta=0.5).in_favor > 0.1) == [True, False]
    found = pb.NormalModel(pb.NormalGamma(0, 2, 3, 4)).sample_size(
        "mu", 0, delta=0.5, against=0.1, in_favor=0.1
    )
    assert found.mcse > 0
    assert 0.09 < found.in_favor <= 0.1


def test_a_target_out_of_reach_says_so():
    with pytest.raises(ValueError, match="No sample size"):
        pb.BernoulliModel(pb.Beta(1, 1)).sample_size("theta", 0.5, delta=0.1, against=1e-12)


def test_power_at_a_value_and_over_a_design_prior():
    model, n = pb.NormalMeanModel(pb.Normal(0, 2)), 25
    cut = stats.norm.ppf(0.95) * (n + 0.25) ** 0.5 / n
    for at, law in (
        (0.4, stats.norm(0.4, 0.2)),
        (pb.Normal(0.4, 0.3), stats.norm(0.4, 0.13**0.5)),
        (stats.norm(0.4, 0.3), stats.norm(0.4, 0.13**0.5)),
    ):
        assert model.power("mu", (0, np.inf), n=n, at=at).value == pytest.approx(
            law.sf(cut), rel=1e-8
        )
    assert model.power(
        lambda mu: np.exp(mu), (1, np.inf), n=n, at=np.exp(0.4)
    ).value == pytest.approx(stats.norm(0.4, 0.2).sf(cut))
    k, narrow = np.arange(401), pb.BernoulliModel(pb.Beta(1, 1))
    convinced = np.diff(stats.beta(k + 1, 401 - k).cdf([[0.25], [0.35]]), axis=0)[0] > 0.9
    assert narrow.power("theta", (0.25, 0.35), 0.9, n=400).value == pytest.approx(convinced.mean())
    both = pb.NormalModel(pb.NormalGamma(0, 1e3, 1e-3, 1e-3)).power(
        "mu", (0, np.inf), n=20, at={"mu": 0.5, "sigma": 1}
    )
    assert both.value == pytest.approx(
        stats.nct(19, 0.5 * 20**0.5).sf(stats.t(20).ppf(0.95) * 0.95**0.5), abs=4 * both.mcse
    )


def test_a_ratio_at_a_boundary_is_its_limit():
    assert pb.BernoulliModel(pb.Beta(0.5, 3)).fit(n=4, successes=0).evidence(
        "theta", 0
    ).ratio == pytest.approx(1 / stats.betabinom.pmf(0, 4, 0.5, 3))
    shares = pb.MultinomialModel(pb.Dirichlet([2, 1, 1]))
    assert shares.fit(counts=[0, 3, 1]).evidence(0, 0).ratio == pytest.approx(
        1 / stats.betabinom.pmf(0, 4, 2, 2)
    )
    assert shares.fit(counts=[1, 3, 1]).evidence(0, 0).ratio == 0
    with pytest.raises(ValueError, match="support"):
        shares.fit(counts=[1, 3, 1]).evidence(0, 1.5)


def test_a_point_mass_far_from_the_data_keeps_a_finite_log_ratio():
    fit = pb.BernoulliModel(pb.Mixture([pb.Finite([0.5]), pb.Beta(1, 1)])).fit(
        n=5000, successes=4900
    )
    right = stats.binom.logpmf(4900, 5000, 0.5) + np.log(5001 * 2)
    assert fit.evidence("theta", 0.5).log_ratio == pytest.approx(right)
    assert "Evidence against theta = 0.5" in str(fit.evidence("theta", 0.5))


def test_risks_against_integrals():
    model = pb.PoissonModel(pb.Gamma(3, 2))
    assert model.risk("rate", n=10**6).value == pytest.approx(3 / (2 * (2 + 10**6)), rel=1e-6)
    assert model.risk("rate", n=5, loss=lambda v, a: (v - a) ** 2).value == pytest.approx(
        3 / 14, rel=1e-4
    )
    lives = pb.ExponentialModel(pb.Gamma(3, 2))
    assert lives.risk("rate", n=5).value == pytest.approx(3 * 4 / 4 / 9, rel=1e-7)
    found = pb.NormalModel(pb.NormalGamma(0, 2, 5, 4)).risk("mu", n=8, rule=np.mean)
    assert found.value == pytest.approx(1 / 8, abs=4 * found.mcse)
    table = pb.TableModel(
        pb.Finite({"ill": 0.3, "well": 0.7}),
        {"ill": {"+": 0.9, "-": 0.1}, "well": {"+": 0.2, "-": 0.8}},
    )
    assert table.risk("theta", n=1, loss=lambda v, a: v != a).value == pytest.approx(
        0.3 * 0.1 + 0.7 * 0.2
    )


def test_decisions_under_own_losses():
    fit = pb.NormalMeanModel(pb.Normal(3, 2)).fit()
    linex = fit.decide("mu", lambda v, a: np.exp(a - v) - (a - v) - 1)
    assert (linex.action, linex.risk) == pytest.approx((3 - 2, 2), rel=1e-5)
    assert fit.decide("mu", lambda v, a: (100 * v - a) ** 2).action == pytest.approx(300, rel=1e-5)
    chosen = fit.decide(
        "mu", lambda v, a: max(v, 0) if a == "wait" else 3.2, actions=["wait", "act"]
    )
    assert (chosen.action, chosen.risk) == (
        "wait",
        pytest.approx(integrate.quad(lambda v: v * stats.norm.pdf(v, 3, 2), 0, 40)[0]),
    )


@pytest.mark.parametrize(
    ("model", "worth"),
    [
        (pb.BernoulliModel(pb.Beta(1, 1)), 0),
        (pb.BernoulliModel(pb.Beta(1.05, 3)), 4.05),
        (pb.BernoulliModel(stats.beta(3, 4)), 7),
        (pb.NormalMeanModel(pb.Normal(5, 2), sigma=6), 9),
        (pb.NormalMeanModel(stats.t(4, 0, 2), sigma=6), 9 * 5 / 7),
        (pb.PoissonModel(pb.Gamma(3, 2)), 2),
        (pb.ExponentialModel(pb.Gamma(3, 2)), 2),
    ],
    ids=repr,
)
def test_prior_ess_has_its_published_forms(model, worth):
    assert model.prior_ess() == pytest.approx(worth, rel=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        pb.BernoulliModel(pb.Beta(0.5, 2)),
        pb.BernoulliModel(pb.Finite([0.2, 0.4])),
        pb.NormalModel(pb.NormalGamma(0, 1, 2, 2)),
    ],
    ids=repr,
)
def test_prior_ess_refuses_where_it_is_not_defined(model):
    with pytest.raises(ValueError, match="prior_ess"):
        model.prior_ess()


@pytest.mark.parametrize(("sd", "mean", "value"), [(1000, 1, 1), (1, 0.1, 0)])
def test_the_ratio_of_a_square_averages_those_of_its_roots(sd, mean, value):
    fit = pb.NormalMeanModel(pb.Normal(0, sd)).fit(n=100, mean=mean)
    likelihood = stats.norm([value, -value], 0.1).pdf(mean).mean()
    right = likelihood / stats.norm(0, np.hypot(sd, 0.1)).pdf(mean)
    assert fit.evidence(lambda mu: mu**2, value).ratio == pytest.approx(right, rel=1e-5)


def test_a_point_mass_keeps_its_bayes_factor_under_a_map():
    fit = pb.NormalMeanModel(pb.Mixture([pb.Finite([0]), pb.Normal(0, 1)])).fit(n=25, mean=0.4)
    right = stats.norm(0, 0.2).pdf(0.4) / stats.norm(0, 1.04**0.5).pdf(0.4)
    assert fit.evidence(lambda mu: np.exp(mu), 1).bayes_factor == pytest.approx(right)


def test_extreme_priors():
    assert pb.NormalMeanModel(pb.Normal(0, 1e-4)).bias(
        "mu", 0, n=1, delta=0.5
    ).against == pytest.approx(2 * stats.norm.sf(1), rel=1e-5)
    assert pb.PoissonModel(stats.gamma(0.001, scale=1000)).fit(
        [0, 0]
    ).posterior().mean() == pytest.approx(0.001 / 2.001)
    assert pb.NormalMeanModel(stats.laplace()).prior_ess() == pytest.approx(1, rel=1e-3)
    steps = pb.BernoulliModel(stats.rv_histogram(([1, 0, 3], [0, 0.3, 0.6, 1]), density=True))
    assert steps.fit([1]).posterior().cdf(0.5) == pytest.approx(0.09 / (0.09 + 3 * 0.64))
    law = pb.NormalMeanModel(pb.Normal(0, 1)).predict(lambda mu, x: pb.Normal(mu + x[0], 1))
    assert law.std() == pytest.approx(6**0.5, abs=4 * law.std().mcse)


@pytest.mark.parametrize(
    "prior",
    [
        pb.NormalGamma(0, 1, 0.1, 0.1),
        pb.NormalGamma(0, 100, 1, 1),
        pb.NormalGamma(0, 1, 0.001, 0.001),
    ],
    ids=repr,
)
def test_a_simulated_ratio_is_honest_under_heavy_tailed_priors(prior):
    fit = pb.NormalModel(prior).fit(np.random.default_rng(0).normal(1, 2, 30))
    for name, psi, value in (
        ("sigma", lambda mu, sigma: sigma + 0 * mu, 2),
        ("mu", lambda mu, sigma: mu + 0 * sigma, 1),
    ):
        found = fit.evidence(psi, value)
        assert found.ratio == pytest.approx(fit.evidence(name, value).ratio, abs=3.5 * found.mcse)
        assert found.mcse < 0.3 * found.ratio


@pytest.mark.slow
def test_a_risk_in_a_heavy_tail():
    def risk(shape):
        return pb.ExponentialModel(pb.Gamma(shape, 1)).risk(lambda rate: 1 / rate, n=3).value

    assert risk(2.2) == pytest.approx(1 / (1.2 * 0.2 * 4.2))
    assert risk(1.5) == np.inf
    assert pb.NormalModel(pb.NormalGamma(0, 1, 0.8, 2)).risk("mu", n=3).value == np.inf


def test_a_table_is_sized_as_the_same_bernoulli_study_is():
    table = pb.TableModel(pb.Finite(["a", "b"]), {"a": [0.98, 0.02], "b": [0.9, 0.1]})
    assert (
        table.sample_size("theta", "a").n
        == pb.BernoulliModel(pb.Finite([0.02, 0.1])).sample_size("theta", 0.02).n
        == 103
    )


def test_results_that_hold_a_lambda_pickle():
    fit = pb.BernoulliModel(pb.Beta(2, 3)).fit([1, 0])
    for law in (
        fit.posterior(lambda theta: theta**2),
        fit.predict(lambda theta: stats.norm(theta)),
    ):
        assert pickle.loads(pickle.dumps(law)).cdf(0.3) == law.cdf(0.3)
