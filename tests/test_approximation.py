"""Conjugate mixtures that stand in for a law, or for draws."""

import numpy as np
import pytest
import xarray as xr
from scipy import special, stats

import ppl_bayes as pb

LAWS = {
    "t": (stats.t(3, 5, 2), pb.Normal),
    "far from 0": (stats.t(8, 1e9, 1), pb.Normal),
    "skewed": (stats.skewnorm(4), pb.Normal),
    "lognormal": (stats.lognorm(1, scale=1e-6), pb.Gamma),
    "weibull": (stats.weibull_min(3, scale=40), pb.Gamma),
    "triangle": (stats.triang(0.2), pb.Beta),
    "sharp": (stats.truncnorm(-8, 8, 0.3, 1e-5), pb.Beta),
    "a spike": (pb.Mixture([pb.Normal(0, 1e-3), pb.Normal(100, 1), pb.Normal(-5, 10)]), pb.Normal),
    "two modes": (pb.Mixture([pb.Beta(40, 160), pb.Beta(90, 10)], [0.9, 0.1]), pb.Beta),
}
MODELS = {pb.Normal: pb.NormalMeanModel, pb.Gamma: pb.PoissonModel, pb.Beta: pb.BernoulliModel}


@pytest.mark.parametrize(("law", "kind"), LAWS.values(), ids=list(LAWS))
def test_the_mixture_is_near_tame_and_prints_as_its_call(law, kind):
    found, levels = pb.Mixture.approximate(law, kind), np.linspace(1e-4, 1 - 1e-4, 1500)
    distance = np.abs(found.cdf(law.ppf(levels)) - levels).max()
    assert distance <= 0.002
    assert found.distance == pytest.approx(distance, abs=2e-5)
    assert "within a distance of" in str(found)
    assert {type(component) for component in found.components} == {kind}
    assert 0 < MODELS[kind](found).prior_ess() < np.inf
    again = eval(repr(found), dict(vars(pb)))
    np.testing.assert_allclose(
        again.logpdf(law.ppf(levels)), found.logpdf(law.ppf(levels)), atol=1e-9
    )


def test_it_takes_the_fewest_components_and_is_the_same_each_time():
    law = stats.t(4)
    found = pb.Mixture.approximate(law, pb.Normal)
    assert repr(found) == repr(pb.Mixture.approximate(law, pb.Normal))
    fewer = pb.Mixture.approximate(law, pb.Normal, components=len(found.components) - 1)
    assert fewer.distance > 0.002
    (only,) = pb.Mixture.approximate(stats.gamma(5, scale=0.5), pb.Gamma).components
    assert (only.shape, only.rate) == pytest.approx((5, 2), rel=2e-3)


def test_draws_get_no_more_components_than_their_noise_allows():
    rng = np.random.default_rng(0)
    assert len(pb.Mixture.approximate(rng.beta(4, 9, 4000), pb.Beta).components) == 1
    assert len(pb.Mixture.approximate(rng.beta(40, 90, 4000).round(2), pb.Beta).components) == 1
    draws = np.append(rng.normal(0, 1, 3000), rng.normal(6, 0.5, 1000))
    chains = xr.DataArray(rng.permutation(draws).reshape(1000, 4), dims=("draw", "chain"))
    for source in draws, list(draws), chains:
        found = pb.Mixture.approximate(source, pb.Normal)
        np.testing.assert_allclose(found.weights, [0.75, 0.25], atol=0.01)
        assert found.distance == pytest.approx(stats.kstest(draws, found.cdf).statistic)


def test_past_control_arms_keep_their_worth_in_patients():
    model = pb.HierarchicalModel(pb.BernoulliModel, pb.Normal(0, 2), stats.halfnorm())
    fit = model.fit(n=[20, 107, 44, 51, 39, 139, 78, 35], successes=[6, 23, 12, 19, 9, 39, 9, 10])
    exact = fit.posterior("new_effect")
    near = pb.Mixture.approximate(exact, pb.Beta)
    worths = [pb.BernoulliModel(prior).prior_ess() for prior in (exact, near)]
    assert worths[1] == pytest.approx(worths[0], rel=0.05)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((stats.norm(), pb.Beta), "0 to 1, but 0.66 of it lies outside"),
        ((stats.norm(), pb.Dirichlet), "kind must be pb.Beta"),
        ((stats.norm(), pb.Normal, 0), "components must be a whole number from 1 to 10"),
        ((pb.Finite([0, 1]), pb.Beta), "one continuous distribution"),
        ((pb.Beta([1, 2], 3), pb.Beta), "one continuous distribution"),
        (([0.1, 0.2], pb.Beta), "at least 50 draws"),
        ((np.linspace(-1, 1, 99), pb.Gamma), "finite draws from 0 to inf"),
        ((special.expit(np.arange(300.0).reshape(100, 3) / 99), pb.Beta), "one quantity"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pb.Mixture.approximate(*arguments)
