"""The prior check names the misplaced prior, whatever else the PyMC model holds."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats
from small_models import DATA

import ppl_bayes as pb

CARS = pd.read_csv(DATA / "cars.csv")
SPEED, DISTANCE = stats.zscore(CARS.speed.to_numpy()), CARS.dist.to_numpy(float)
COAL = pd.read_csv(DATA / "coal.csv").disasters.to_numpy()
RNG = np.random.default_rng


def vague_sigma():
    mean = pm.Normal("a", 40, 30) + pm.Normal("wrong", 0, 1) * SPEED
    pm.Normal("y", mean, pm.HalfCauchy("sigma", 25), observed=DISTANCE)


def flat_priors_and_a_potential():
    sigma = pm.HalfFlat("sigma")
    pm.Potential("jeffreys", -pm.math.log(sigma))
    pm.Normal("y", pm.Flat("a") + pm.Normal("wrong", 0, 1) * SPEED, sigma, observed=DISTANCE)


def data_in_a_potential():
    mean = pm.Normal("a", 40, 30) + pm.Normal("wrong", 0, 1) * SPEED
    pm.Potential("y", pm.logp(pm.Normal.dist(mean, pm.HalfNormal("sigma", 20)), DISTANCE))


def change_point():
    early = np.arange(len(COAL)) <= pm.DiscreteUniform("last", 0, len(COAL) - 1)
    rate = pm.math.switch(early, pm.Exponential("wrong", 20), pm.Exponential("late", 0.5))
    pm.Poisson("y", rate, observed=COAL)


def whole_number():
    pm.Normal("y", pm.Poisson("wrong", 3), pm.HalfNormal("sigma", 2), observed=40 + SPEED)


def occupancy():
    seen = RNG(0).binomial(5, 0.3 * (RNG(1).random(120) < 0.6))
    there = pm.Bernoulli("there", pm.Beta("share", 12, 8), shape=120)
    pm.Binomial("y", 5, there * pm.Beta("wrong", 80, 20), observed=seen)


def zero_sum_effects():
    group = np.arange(60) % 6
    effects = pm.ZeroSumNormal("effects", pm.HalfCauchy("tau", 1), shape=6)
    y = RNG(0).poisson(np.exp(2 + 0.2 * (group - 2.5)))
    pm.Poisson("y", pm.math.exp(pm.Normal("wrong", 0, 0.2) + effects[group]), observed=y)


def far_frequency():
    t = np.linspace(0, 10, 80)
    wave = pm.HalfNormal("height", 2) * pm.math.sin(pm.Normal("wrong", 2, 0.1) * t)
    pm.Normal("y", wave, pm.HalfNormal("sigma"), observed=RNG(0).normal(np.sin(3 * t), 0.4))


def truncation():
    whole = pm.LogNormal.dist(pm.Normal("wrong", 8, 0.5), pm.HalfNormal("sigma"))
    pm.Truncated("y", whole, lower=9.5, observed=DISTANCE[DISTANCE > 9.5])


def check(recipe):
    with pm.Model() as model:
        recipe()
    return pb.from_pymc(model, seed=0).check_prior(draws=100)


def failed(checks):
    return [name for name, each in checks.items() if each.passed is False]


@pytest.mark.parametrize(
    "recipe",
    [
        flat_priors_and_a_potential,
        data_in_a_potential,
        change_point,
        whole_number,
        occupancy,
        zero_sum_effects,
        far_frequency,
        truncation,
    ],
)
def test_the_misplaced_prior_alone_fails(recipe):
    checks = check(recipe)
    assert failed(checks) == ["wrong"]
    assert all("flat prior" in each.reason for each in checks.values() if each.passed is None)


def test_a_vague_scale_hides_nothing_and_the_failure_explains_itself():
    checks = check(vague_sigma)
    assert failed(checks) == ["wrong"]
    assert checks["wrong"].observed == pytest.approx(np.polyfit(SPEED, DISTANCE, 1)[0], rel=0.01)
    text = " ".join(str(checks).split())
    assert "the data put it near 20.6" in text
    assert "fit.repair()" in text


def test_a_growth_curve_keeps_its_positive_scale_positive():
    age = np.tile([118.0, 484, 664, 1004, 1231, 1372, 1582], 5)
    girth = RNG(0).normal(190 / (1 + np.exp((720 - age) / 350)), 20)

    def growth():
        x = (age - pm.Normal("middle", 700, 200)) / pm.LogNormal("scale", np.log(300), 0.5)
        mean = pm.Normal("top", 40, 5) * pm.math.sigmoid(x)
        pm.Normal("y", mean, pm.HalfNormal("sigma", 30), observed=girth)

    checks = check(growth)
    assert failed(checks) == ["top"]
    assert 200 < checks["scale"].observed < 600


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.slow
def test_a_likelihood_that_levels_off_is_not_climbed_in_its_rounding(seed):
    counts, rng = RNG(seed).binomial(12, 0.5, 200), RNG(seed)

    def recipe():
        pm.StudentT("y", nu=pm.Gamma("nu", 2, 0.1), observed=rng.uniform(-1.6, 1.6, 30))
        size = pm.math.exp(pm.Normal("log_size", 6, 3))
        pm.NegativeBinomial("counts", mu=pm.Gamma("mean", 6, 1), alpha=size, observed=counts)

    checks = check(recipe)
    assert all(each.p_value > 0.05 for each in checks.values())
    assert checks["nu"].observed < 1e12


def test_a_close_verdict_has_the_p_value_of_the_normal_formula():
    x = np.column_stack([np.ones(50), SPEED + 1])
    spread = 15**2 * np.eye(50) + x @ np.diag([30, 7]) ** 2 @ x.T
    weights = np.linalg.solve(spread, x[:, 1])
    exact = 2 * stats.norm.sf(abs(weights @ DISTANCE) / np.sqrt(weights @ x[:, 1]))
    with pm.Model() as model:
        mean = pm.Normal("a", 0, 30) + pm.Normal("b", 0, 7) * x[:, 1]
        pm.Normal("y", mean, 15, observed=DISTANCE)
    found = pb.from_pymc(model, seed=0).check_prior()["b"]
    assert 0.001 < exact < 0.02
    assert found.p_value == pytest.approx(exact, abs=3 * found.mcse + exact / 4)


def test_the_element_at_fault_and_a_rival_are_named():
    def recipe():
        pm.modelcontext(None).add_coord("term", ["level", "slope"])
        b = pm.Normal("b", [40, 0], [30, 0.5], dims="term")
        pm.Normal("y", b[0] + (b[1] + pm.Normal("twin")) * SPEED, 15, observed=DISTANCE)
        pm.Normal("other", pm.Normal("c", [0, 0], dims="term"), 0.1, observed=[0.3, 9])

    checks = check(recipe)
    assert failed(checks) == ["twin", "c"]
    assert "prior of b would look much the same" in checks["twin"].finding
    assert "c[slope]" in checks["c"].finding
    assert "c[level]" not in checks["c"].finding
