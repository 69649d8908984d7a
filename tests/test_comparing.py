"""Bayes factors of any two fits, and the evidence on several coefficients at once."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from pytest import approx
from scipy import integrate, special, stats

import ppl_bayes as pb

UNIFORM = pb.BernoulliModel(pb.Beta(1, 1))
TRIALS = [1] * 7 + [0] * 13
Y = np.random.default_rng(0).normal(1, 2, 12)
MOMENTS = {"n": 12, "mean": Y.mean(), "sd": Y.std(ddof=1)}
NORMAL = pb.NormalModel(pb.NormalGamma(0, 2, 2, 3))


def in_pymc(law, *arguments, prior=lambda: pm.Beta("p", 1, 1), **options):
    with pm.Model() as model:
        law("y", *arguments, prior(), **options)
    return pb.from_pymc(model, seed=1)


def is_one(a, b):
    found = pb.bayes_factor(a, b)
    return abs(found.log_value) <= 4.5 * found.mcse + 1e-9 < 0.1


def test_trials_and_their_counts_are_the_same_data():
    forms = [
        UNIFORM.fit(TRIALS),
        UNIFORM.fit(TRIALS[::-1]),
        UNIFORM.fit(n=20, successes=7),
        UNIFORM.fit([7], trials=[20]),
        UNIFORM.fit([3, 4], trials=[8, 12]),
        pb.MultinomialModel(pb.Dirichlet([1, 1])).fit(counts=[13, 7]),
        in_pymc(pm.Bernoulli, observed=TRIALS),
        in_pymc(pm.Binomial, [12, 8], observed=[4, 3]),
    ]
    assert all(is_one(a, b) for a in forms for b in forms)


def test_a_table_of_counts_has_its_coefficient_taken_out():
    labels = pb.MultinomialModel(pb.Dirichlet({"u": 1, "v": 1, "w": 1})).fit(list("uvvwwww"))
    table = in_pymc(
        pm.Multinomial, 7, prior=lambda: pm.Dirichlet("p", np.ones(3)), observed=[1, 2, 4]
    )
    assert is_one(labels, table)


def test_summaries_stand_for_the_observations_that_give_them():
    known = pb.NormalMeanModel(pb.Normal(0, 3), sigma=2)
    right = known.fit(Y).log_marginal - NORMAL.fit(Y).log_marginal
    for a in (known.fit(Y), known.fit(**MOMENTS)):
        for b in (NORMAL.fit(Y), NORMAL.fit(**MOMENTS)):
            assert pb.bayes_factor(a, b).log_value == approx(right)
            assert pb.bayes_factor(b, a).log_value == approx(-right)
    counts, (wide, tight) = [3, 0, 5], (pb.PoissonModel(pb.Gamma(k, k)) for k in (1, 9))
    right = wide.fit(counts).log_marginal - tight.fit(counts).log_marginal
    for a in (wide.fit(counts), wide.fit(n=3, total=8)):
        assert pb.bayes_factor(a, tight.fit(n=3, total=8)).log_value == approx(right)
    rate = in_pymc(pm.Poisson, prior=lambda: pm.Gamma("rate", 1, 1), observed=counts)
    assert is_one(rate, wide.fit(n=3, total=8))


LIVES = pb.ExponentialModel(pb.Gamma(1, 1))
DIFFERENT = {
    "one value": (NORMAL.fit(Y), NORMAL.fit([*Y[1:], 0.5])),
    "another scale": (NORMAL.fit(np.exp(Y)), NORMAL.fit(Y)),
    "a large offset": (NORMAL.fit(1e9 + Y), NORMAL.fit(1e9 + Y + 0.01)),
    "another summary": (NORMAL.fit(Y), NORMAL.fit(**MOMENTS | {"sd": 1.0})),
    "failures for successes": (UNIFORM.fit(n=20, successes=13), UNIFORM.fit(TRIALS)),
    "more trials": (UNIFORM.fit([7], trials=[20]), UNIFORM.fit([7], trials=[30])),
    "other groups": (UNIFORM.fit([3, 7], trials=[10, 10]), UNIFORM.fit([5, 5], trials=[10, 10])),
    "mass and density": (pb.PoissonModel(pb.Gamma(1, 1)).fit([1, 4]), NORMAL.fit([1, 4])),
    "censoring": (LIVES.fit([1, 4]), LIVES.fit([1, 4], censored=[False, True])),
}


@pytest.mark.parametrize("fault", DIFFERENT)
def test_different_data_are_refused(fault):
    for a, b in (DIFFERENT[fault], DIFFERENT[fault][::-1]):
        with pytest.raises(ValueError, match="same data"):
            pb.bayes_factor(a, b)


def test_only_fits_with_proper_priors_are_compared():
    with pytest.raises(ValueError, match="proper prior"):
        pb.bayes_factor(pb.NormalModel("reference").fit(Y), NORMAL.fit(Y))
    with pytest.raises(TypeError, match="fit_b must be a fit"):
        pb.bayes_factor(NORMAL.fit(Y), NORMAL)


def test_batches_go_member_by_member_or_as_unrelated_groups():
    wins, games = pd.Series({"a": 2, "b": 9}), pd.Series({"a": 10, "b": 10})
    apart = UNIFORM.fit(n=games, successes=wins)
    fair = pb.BernoulliModel(pb.Finite([0.5])).fit(n=games, successes=wins[::-1])
    each = special.betaln(1 + wins, 11 - wins)
    found = pb.bayes_factor(apart, fair).to_dataframe()["log_value"]
    assert found.to_dict() == approx((each + 10 * np.log(2)).to_dict())
    pooled = pb.bayes_factor(apart, UNIFORM.fit(n=20, successes=11))
    assert pooled.log_value == approx(each.sum() - special.betaln(12, 10))
    assert "favour the first" in str(pooled)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(2)
    g, x = np.repeat(list("abc"), 8), rng.normal(size=24)
    return pd.DataFrame({"g": g, "x": x, "y": x + 0.8 * (g == "b") + rng.normal(size=24)})


BY_NAME = {"Intercept": pb.Normal(0, 5), "x": pb.Normal(0, 2), "sigma": stats.halfnorm(scale=3)}


@pytest.mark.parametrize("shift", [0, 30])
def test_a_factor_at_zero_is_the_model_without_it(frame, shift):
    frame = frame.assign(y=frame.y + shift * (frame.g == "c"))
    fit = pb.RegressionModel("y ~ x + g", BY_NAME | {"g": pb.Normal(0, 10)}).fit(frame)
    right = pb.RegressionModel("y ~ x", BY_NAME).fit(frame).log_marginal - fit.log_marginal
    for psi in ("g", ["g[T.b]", "g[T.c]"], ["g", "g[T.c]"]):
        assert fit.evidence(psi, 0).log_ratio == approx(right, abs=1e-6)
    assert ("at most" in str(fit.evidence("g", 0))) == bool(shift)


@pytest.mark.slow
def test_the_joint_ratio_and_its_strength_under_a_conjugate_prior(frame):
    fit = pb.RegressionModel("y ~ x + g", pb.NormalGamma([0] * 4, [5, 2, 1, 1], 2, 2)).fit(frame)
    design = np.column_stack([np.ones(24), frame.x, frame.g == "b", frame.g == "c"])
    inverse = np.linalg.inv(design.T @ design + np.diag([1 / 25, 1 / 4, 1, 1]))
    mean = inverse @ design.T @ frame.y
    rate = 2 + (frame.y @ frame.y - mean @ design.T @ frame.y) / 2
    after = stats.multivariate_t(mean[2:], inverse[2:, 2:] * rate / 14, df=28)
    before = stats.multivariate_t([0, 0], df=4)
    found, level = fit.evidence("g", [0, 0.5]), after.pdf([0, 0.5]) / before.pdf([0, 0.5])
    grid = np.linspace(-5, 5, 801)
    points = np.stack(np.meshgrid(grid, grid), axis=-1)
    heights = np.where(after.pdf(points) <= level * before.pdf(points), after.pdf(points), 0)
    assert found.ratio == approx(level)
    strength = integrate.trapezoid(integrate.trapezoid(heights, grid), grid)
    assert found.strength == approx(strength, abs=4.5 * found.strength.mcse)
    sampled = fit.sample(seed=1).evidence("g", [0, 0.5]).log_ratio
    assert sampled == approx(np.log(level), abs=4.5 * sampled.mcse)


def test_joint_evidence_for_a_batch_a_mixture_and_bad_input(frame):
    parts = [pb.NormalGamma([0] * 3, [5, t, t], 2, 2) for t in (0.5, 4)]
    fits = [pb.RegressionModel("y ~ g", prior).fit(frame) for prior in parts]
    mixed = pb.RegressionModel("y ~ g", pb.Mixture(parts, [0.5, 0.5])).fit(frame)
    at_zero = np.array([0.5, 4]) ** -2.0  # each part's prior density there, up to a constant
    held = [
        fit.evidence("g", 0).ratio * np.exp(fit.log_marginal - mixed.log_marginal) for fit in fits
    ]
    assert mixed.evidence("g", 0).ratio == approx(np.average(held, weights=at_zero))
    twice = pd.concat([frame.assign(site="n"), frame.assign(site="s", y=2 * frame.y)])
    batch = pb.RegressionModel("y ~ g", parts[0]).fit(twice, by="site").evidence("g", 0)
    assert batch.ratio.sel(site="n") == approx(fits[0].evidence("g", 0).ratio)
    for psi, value, message in [
        ("g", (0, 1), "one value, or a list"),
        (["g", "sigma"], 0, "'sigma' is not one"),
        (["g", "h"], 0, "psi must be one of"),
        ([], 0, "covers none"),
    ]:
        with pytest.raises(ValueError, match=message):
            mixed.evidence(psi, value)
    with pytest.raises(ValueError, match="proper prior"):
        pb.RegressionModel("y ~ g", "reference").fit(frame).evidence("g", 0)


def test_a_hierarchical_fit_is_compared_with_pooling_and_with_its_own_pymc_form():
    counts, hours = np.array([2, 14, 9, 30]), np.array([20.0, 30, 25, 40])
    priors = {"mu": pb.Normal(0, 2), "tau": stats.halfnorm()}
    model = pb.HierarchicalModel(pb.PoissonModel, **priors)
    fit = model.fit(total=counts, exposure=hours)
    with pm.Model() as own:
        logs = pm.Normal("u", pm.Normal("mu", 0, 2), pm.HalfNormal("tau"), shape=4)
        pm.Poisson("y", hours * pm.math.exp(logs), observed=counts)
    found = pb.bayes_factor(fit, pb.from_pymc(own, seed=1))
    assert abs(found.log_value) < 4.5 * found.mcse
    pooled = pb.PoissonModel(pb.Gamma(1, 1)).fit(counts, exposure=hours)
    whole = model.fit(counts, exposure=hours, by=list("abcd")).log_marginal
    assert pb.bayes_factor(fit, pooled).log_value == approx(whole - pooled.log_marginal)
