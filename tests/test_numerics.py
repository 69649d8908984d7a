"""Special functions and integrals against mpmath, where floating point is at its worst."""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import ppl_bayes as pb

mp.mp.dps = 60
shapes = st.floats(-2, 13).map(lambda power: 10.0**power)


def log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(mp.mpf(a) + b)


def beta_binomial(k, n, a, b):
    return mp.binomial(n, k) * mp.exp(log_beta(mp.mpf(a) + k, mp.mpf(b) + n - k) - log_beta(a, b))


@given(shapes, shapes, st.floats(0.01, 0.99))
def test_beta_density_keeps_its_digits(a, b, q):
    x = min(max(pb.Beta(a, b).ppf(q), 1e-300), 1 - 1e-15)
    right = (mp.mpf(a) - 1) * mp.log(x) + (mp.mpf(b) - 1) * mp.log1p(-mp.mpf(x)) - log_beta(a, b)
    assert pb.Beta(a, b).logpdf(x) == pytest.approx(float(right), abs=2e-8, rel=1e-12)


@given(shapes, shapes, st.integers(1, 60), st.floats(0, 1))
def test_beta_binomial_mass_and_both_tails(a, b, n, share):
    law, k = pb.BernoulliModel(pb.Beta(a, b)).prior_predictive(n), int(share * (n - 1))
    masses = [beta_binomial(i, n, a, b) for i in range(n + 1)]
    found, right = (
        [law.pdf(k), law.cdf(k), law.sf(k)],
        [masses[k], sum(masses[: k + 1]), sum(masses[k + 1 :])],
    )
    np.testing.assert_allclose(found, np.array(right, float), rtol=1e-9, atol=1e-300)


@pytest.mark.parametrize("n", [10**6, 10**12, 10**15])
def test_a_conflict_check_on_any_number_of_trials_is_exact(n):
    # Under Beta(2, 1) the mass rises with s, and P(S ≤ s) = (s + 1)(s + 2) / ((n + 1)(n + 2)).
    for s in (3, n // 7):
        p = pb.BernoulliModel(pb.Beta(2, 1)).fit(n=n, successes=s).check_prior()["theta"].p_value
        assert p == pytest.approx((s + 1) * (s + 2) / ((n + 1) * (n + 2)), rel=1e-9)
    assert (
        pb.BernoulliModel(pb.Beta(1, 1)).fit(n=n, successes=n // 3).check_prior()["theta"].p_value
        == 1
    )


@pytest.mark.parametrize("shape", [3e5, 1e8, 1e12])
def test_the_lower_tail_of_a_large_gamma_shape(shape):
    law, root = pb.Gamma(shape, 1), mp.sqrt(shape)
    x = shape - 6 * shape**0.5
    right = mp.quad(
        lambda t: mp.exp((shape - 1) * mp.log(t) - t - mp.loggamma(shape)),
        [x - k * root for k in (12, 4, 2, 1, 0)],
    )
    assert law.cdf(x) == pytest.approx(float(right), rel=2e-8)
    assert law.cdf(law.ppf(1e-9)) == pytest.approx(1e-9, rel=1e-7)


@pytest.mark.parametrize(
    ("a", "b"), [(1000, 1e9), (1e9, 1000), (1e14, 1e14), (1e15, 3e15), (1000, 5e4)]
)
def test_beta_quantiles_where_scipys_are_wrong(a, b):
    region, law = pb.Beta(a, b).interval(), pb.Beta(a, b)
    edges = [mp.mpf(region.lower), mp.mpf(law.mean()), mp.mpf(region.upper)]
    right = mp.quad(
        lambda x: mp.exp((a - 1) * mp.log(x) + (b - 1) * mp.log1p(-x) - log_beta(a, b)), edges
    )
    assert float(right) == pytest.approx(0.95, abs=1e-7)


def test_an_interval_far_in_a_tail_has_a_finite_log_ratio():
    fit = pb.BernoulliModel(pb.Beta(1, 1)).fit(n=5000, successes=4900)
    right = mp.log(mp.betainc(4901, 101, 0, 0.5, regularized=True) * 2)
    assert fit.evidence("theta", (0, 0.5)).log_ratio == pytest.approx(float(right), rel=1e-10)
    assert fit.evidence("theta", (0.5, 1)).ratio == pytest.approx(2)


@pytest.mark.parametrize(
    ("prior", "twin", "data"),
    [
        (stats.beta(2, 8), pb.Beta(2, 8), {"n": 40, "successes": 17}),
        (stats.beta(0.5, 0.5), pb.Beta(0.5, 0.5), {"n": 9, "successes": 9}),
        (stats.beta(0.3, 2), pb.Beta(0.3, 2), {"n": 9, "successes": 0}),
        (stats.beta(5, 95), pb.Beta(5, 95), {"n": 10**9, "successes": 8 * 10**8}),
        (stats.norm(0, 1), pb.Normal(0, 1), {"n": 1, "mean": 100}),
        (stats.norm(0, 1e9), pb.Normal(0, 1e9), {"n": 100, "mean": 1e9}),
        (stats.norm(0, 2), pb.Normal(0, 2), {"n": 10**12, "mean": 30}),
        (stats.gamma(0.01, scale=100), pb.Gamma(0.01, 0.01), {"n": 5, "total": 0}),
        (stats.gamma(3), pb.Gamma(3, 1), {"n": 100, "total": 9000}),
    ],
)
def test_quadrature_equals_the_conjugate_answer(prior, twin, data):
    kind = {pb.Beta: pb.BernoulliModel, pb.Normal: pb.NormalMeanModel, pb.Gamma: pb.PoissonModel}[
        type(twin)
    ]
    fits = kind(prior).fit(**data), kind(twin).fit(**data)
    (found, right), name = (fit.posterior() for fit in fits), fits[0].parameters[0]
    close = {"abs": 1e-5 * right.std(), "rel": 1e-14}
    for summary in (
        lambda law: law.mean(),
        lambda law: law.std(),
        lambda law: law.ppf(0.9),
        lambda law: law.hpd().upper,
    ):
        assert summary(found) == pytest.approx(summary(right), **close)
    x = right.ppf(1e-20) or right.ppf(0.5)
    assert found.cdf(x) == pytest.approx(right.cdf(x), rel=1e-4)
    for verb in (
        lambda fit: fit.evidence(name, right.mean()).log_ratio,
        lambda fit: fit.check_prior()[name].p_value,
    ):
        assert verb(fits[0]) == pytest.approx(verb(fits[1]), rel=1e-5, abs=1e-300)
