"""Vague priors and zero counts put mass nearer to an end than floating point can go."""

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import ppl_bayes as pb


def coin(n, successes, shape=1):
    return pb.BernoulliModel(pb.Beta(shape, shape)).fit(n=n, successes=successes)


def events(total, shape=0.001):
    return pb.PoissonModel(pb.Gamma(shape, shape)).fit(n=3, total=total)


def measurements(mean):
    return pb.NormalModel(pb.NormalGamma(0, 1000, 0.001, 0.001)).fit(n=10, mean=mean, sd=1)


@pytest.mark.parametrize(
    ("a", "b", "psi", "comparison", "neutral"),
    [
        (events(12), events(4), "rate", "ratio", 1),
        (events(12), events(4), "rate", "difference", 0),
        (coin(20, 15, 0.001), coin(20, 9, 0.001), "theta", "difference", 0),
        (coin(20, 15, 0.001), coin(20, 9, 0.001), "theta", "ratio", 1),
        (coin(20, 15, 0.001), coin(20, 9, 0.001), "theta", "odds_ratio", 1),
        (measurements(1), measurements(0), "mu", "difference", 0),
        (measurements(1), measurements(0), "sigma", "ratio", 1),
    ],
)
def test_like_priors_favour_neither_group(a, b, psi, comparison, neutral):
    found = pb.contrast(a, b, psi).test(comparison, (neutral, np.inf))
    assert found.prior_prob == approx(0.5, abs=1e-6)


def test_more_events_are_evidence_for_a_higher_rate():
    found = pb.contrast(events(12), events(4), "rate").evidence("ratio", (1, np.inf))
    assert found.ratio == approx(2 * stats.beta(12.001, 4.001).sf(0.5))


def test_two_groups_without_events():
    assert pb.contrast(events(0), events(0), "rate").posterior("difference").sf(0) == approx(0.5)
    # Of two such gamma variables, the one with twice the shape is the larger two times in three.
    uneven = pb.contrast(events(0, 0.002), events(0), "rate").posterior("ratio")
    assert uneven.sf(3.001 / 3.002) == approx(stats.beta(0.002, 0.001).sf(0.5), rel=1e-6)


def test_the_log_of_a_rate_without_events():
    law = events(0).posterior(lambda rate: np.log(rate))
    assert law.mean() == approx(special.digamma(0.001) - np.log(3.001), rel=1e-6)
    assert law.std() == approx(special.polygamma(1, 0.001) ** 0.5, rel=1e-6)
    assert law.cdf(-2000) == approx(np.exp(-2) * 3.001**0.001 / special.gamma(1.001), rel=1e-6)


def test_a_loss_on_the_log_of_such_a_rate():
    found = events(0, 0.01).decide("rate", lambda rate, action: (np.log(rate) - action) ** 2)
    assert found.action == approx(special.digamma(0.01) - np.log(3.01), rel=1e-4)


def test_the_log_odds_without_failures():
    law = coin(10, 10, 0.1).posterior(lambda theta: special.logit(theta))
    assert law.std() == approx(special.polygamma(1, [10.1, 0.1]).sum() ** 0.5, rel=1e-5)


@pytest.mark.parametrize(
    ("a", "b", "estimate", "ends", "content", "strength"),
    [  # by convolution on the logit scale
        ((24, 14, 1), (6, 1, 1), 5.73, (1.2944, 38.17), 0.895, 0.0548),
        ((108, 89, 0.5), (825, 512, 0.5), 2.83, (1.5774, 5.430), 0.981, 1.5e-5),
    ],
)
def test_the_favoured_odds_ratios(a, b, estimate, ends, content, strength):
    gap = pb.contrast(coin(*a), coin(*b), "theta")
    belief = gap.relative_belief("odds_ratio")
    found = belief.estimate, belief.plausible.lower, belief.plausible.upper, belief.plausible.prob
    assert found == approx((estimate, *ends, content), rel=0.005)
    assert gap.evidence("odds_ratio", 1).strength == approx(strength, rel=0.03)


def test_a_sampled_prior_check_agrees_or_is_not_made():
    x = np.random.default_rng(0).normal(5, 2, 30)
    fit = pb.NormalModel(pb.NormalGamma(0, 1000, 0.001, 0.001)).fit(x)
    sampled, exact = (each.check_prior()["sigma2"] for each in (fit.sample(seed=1), fit))
    assert sampled.passed is None or sampled.p_value == approx(exact.p_value, abs=0.05)


def test_data_that_fit_perfectly_leave_no_proper_posterior():
    model = pb.NormalModel({"mu": pb.Normal(0, 10), "sigma": stats.halfcauchy()})
    with pytest.raises(ValueError, match="must be proper"):
        model.fit([4, 4, 4]).posterior("sigma")


@pytest.mark.parametrize("shape", [0.001, 0.03])
def test_the_predictive_of_a_vague_precision_by_name(shape):
    model = pb.NormalModel({"mu": pb.Normal(3, 1e-3), "precision": pb.Gamma(shape, shape)})
    law, t = model.prior_predictive(), pb.NormalGamma(3, 1, shape, shape).marginal("mu")
    assert law.median() == approx(3)
    assert law.cdf([-1e100, 50]) == approx(t.cdf([-1e100, 50]), rel=1e-6)
    assert law.interval().upper == approx(t.interval().upper, rel=1e-4)
    assert np.isnan(law.mean())


def test_a_bias_that_rounding_would_decide_is_refused():
    model = pb.NormalModel({"mu": pb.Normal(0, 10), "precision": pb.Gamma(0.001, 0.001)})
    with pytest.raises(ValueError, match="less vague"):
        model.bias("mu", 0, n=20, delta=1)
    for psi in "mu", "sigma":
        with pytest.raises(ValueError, match="less vague"):
            pb.NormalModel(pb.NormalGamma(0, 1, 0.001, 0.001)).bias(psi, n=20, delta=1)
