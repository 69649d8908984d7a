"""Wider priors for a PyMC model, and how much rarer they make conflict."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import ppl_bayes as pb

X = np.linspace(-1, 1, 21)


def coin(shape, trials=(20,)):
    with pm.Model() as model:
        pm.Binomial("y", trials, pm.Beta("theta", shape, shape), observed=[3] * len(trials))
    return model


def line(slope_sd=1.0):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a", 0, 1) + pm.Normal("b", 0, slope_sd) * X, 1, observed=X)
    return model


def test_a_coin_has_the_degree_that_enumeration_gives():
    found = pb.from_pymc(coin(6), seed=0).weak_informativity(coin(4), draws=20_000)
    assert found.value == pytest.approx(0.5923726, abs=4 * found.mcse)
    assert found.mcse < 0.035


@pytest.mark.parametrize("slope_sd", [0.6, 1.3])
def test_a_slope_has_the_degree_of_its_normal_estimate(slope_sd):
    found = pb.from_pymc(line(), seed=0).weak_informativity(line(slope_sd), draws=10_000)
    ratio = np.sqrt((slope_sd**2 + 1 / (X @ X)) / (1 + 1 / (X @ X)))
    rate = 2 * stats.norm.sf(stats.norm.isf(0.025) * ratio)
    assert found.value["b"] == pytest.approx(1 - rate / 0.05, abs=4 * found.mcse)
    assert found.value["a"] == pytest.approx(0, abs=0.05)  # its estimate is orthogonal
    assert ("removes" if slope_sd > 1 else "more informative") in str(found)


@pytest.mark.slow
def test_a_prior_that_gives_wild_data_does_not_change_the_degree_of_another():
    with pm.Model() as model:
        rho, sigma = pm.Normal("rho", [0.5, 0], 0.4), pm.HalfNormal("sigma")
        pm.AR("y", rho, sigma, init_dist=pm.Normal.dist(), observed=np.sin(np.arange(100)))
    fit = pb.from_pymc(model, seed=0)
    found = fit.weak_informativity(fit.widen({"rho": 2}), draws=600)
    assert found.value["sigma"] == pytest.approx(0, abs=0.5)


def test_widening_gives_a_new_model_in_which_only_the_named_priors_change():
    fit = pb.from_pymc(line()).exact()
    named, every = fit.widen({"b": 4}), fit.widen(2)
    spreads = [each.prior(name).std() for each in (fit, named, every) for name in "ab"]
    assert spreads == pytest.approx([1, 1, 1, 4, 2, 2], rel=1e-5)
    assert named.repaired is None


def test_priors_that_have_no_draws_or_overflow_are_refused():
    with pm.Model() as flat:
        pm.Normal("y", pm.Normal("a") + pm.Flat("b") * X, 1, observed=X)
    with pytest.raises(ValueError, match="'b' has a flat prior"):
        pb.from_pymc(line()).weak_informativity(flat)
    with pm.Model() as wild:
        pm.Poisson("y", pm.math.exp(pm.Normal("u", 0, 100)), observed=[1, 2])
    with pytest.raises(ValueError, match="so vague that its draws overflow"):
        pb.from_pymc(wild, seed=0).weak_informativity(wild, draws=400)


def test_bad_arguments_are_named():
    with pm.Model() as renamed:
        pm.Binomial("y", [20], pm.Beta("p", 4, 4), observed=[3])
    with pm.Model() as whole:
        pm.Poisson("y", 1 + pm.DiscreteUniform("k", 0, 9), observed=[3])
    fit = pb.from_pymc(coin(6))
    for call, message in [
        (lambda: fit.weak_informativity(pb.Beta(4, 4)), "other must be a pymc.Model"),
        (lambda: fit.weak_informativity(coin(4, (20, 20))), "other must observe"),
        (lambda: fit.weak_informativity(renamed), "same names"),
        (lambda: fit.weak_informativity(fit, level=0.001), "draws must be .* from 20000"),
        (lambda: fit.weak_informativity(fit, draws=10**9), "must be at most 100,000,000"),
        (lambda: fit.widen(0.5), "at least 1"),
        (lambda: fit.widen({"y": 2}), "one of 'theta'"),
        (lambda: fit.widen({}), "factor must reach"),
        (lambda: pb.from_pymc(whole).widen(2), "prior of k .* whole numbers"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()
