"""The repair of a PyMC model's priors."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import ppl_bayes as pb

NOISE = stats.zscore(stats.norm.ppf((np.arange(25) + 0.5) / 25))


def repaired(recipe):
    with pm.Model() as model:
        recipe()
    return pb.from_pymc(model, seed=0).repair()


def test_a_mean_of_millions_comes_out_right_after_one_call():
    y = 4.8e6 + 1e6 * NOISE
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 10), pm.HalfNormal("sigma", 10), observed=y)
    before = model.str_repr()
    fit = pb.from_pymc(model, seed=0).repair()
    assert model.str_repr() == before
    assert isinstance(fit.model, pm.Model)
    assert fit.check_prior().passed
    assert [change.name for change in fit.repaired.changes] == ["mu", "sigma"]
    assert "Normal(0, 10)" in str(fit)
    exact = fit.exact()
    assert exact.repaired is not None
    assert exact.posterior("mu").mean() == pytest.approx(4.8e6, rel=0.01)
    assert exact.posterior("sigma").median() == pytest.approx(1e6, rel=0.06)

    # A half-normal is stretched about its median, on the log scale.
    factor, stated = fit.repaired.changes[1].factor, stats.halfnorm(scale=10)
    quartiles = stated.median() * (stated.ppf([0.25, 0.75]) / stated.median()) ** factor
    assert exact.prior("sigma").cdf(quartiles) == pytest.approx([0.25, 0.75], abs=1e-5)
    assert fit.prior("sigma").cdf(quartiles) == pytest.approx([0.25, 0.75], abs=0.015)


@pytest.mark.parametrize(
    ("recipe", "own"),
    [
        (
            lambda: pm.Normal("y", pm.Normal("x", 0, 0.5), 3, observed=6 + NOISE),
            pb.NormalMeanModel(pb.Normal(0, 0.5), sigma=3).fit(6 + NOISE),
        ),
        (
            lambda: pm.Binomial("y", 40, pm.Beta("x", 30, 70), observed=29),
            pb.BernoulliModel(pb.Beta(30, 70)).fit(n=40, successes=29),
        ),
        (
            lambda: pm.Poisson("y", pm.Gamma("x", 20, 4), observed=[16] * 10),
            pb.PoissonModel(pb.Gamma(20, 4)).fit([16] * 10),
        ),
    ],
    ids=["normal", "beta", "gamma"],
)
def test_the_prior_is_the_one_that_the_exact_model_arrives_at(recipe, own):
    fit, wanted = repaired(recipe), own.repair().model.prior
    quartiles = wanted.ppf([0.25, 0.5, 0.75])
    assert fit.prior("x").cdf(quartiles) == pytest.approx([0.25, 0.5, 0.75], abs=0.015)


def test_only_the_element_at_fault_is_widened():
    def recipe():
        pm.modelcontext(None).add_coord("site", ["north", "south"])
        b = pm.Normal("b", 0, 1, dims="site", initval=[0.1, 0.2])
        pm.Normal("y", b, 0.1, observed=pm.Data("seen", [0.3, 9]))

    fit = repaired(recipe)
    assert fit.prior("b").std().values == pytest.approx([1, 4], rel=0.03)


def test_a_sound_prior_is_left_and_a_hard_limit_is_kept():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", 0, 1), 3, observed=NOISE)
    fit = pb.from_pymc(model, seed=0)
    assert fit.repair() is fit
    with pytest.warns(UserWarning, match="No rung repairs the prior of x"):
        stuck = repaired(lambda: pm.Normal("y", pm.Uniform("x", 0, 1), 1, observed=9 + NOISE))
    assert not stuck.repaired.succeeded
    assert "beyond its range, 0 to 1" in str(stuck)


def test_a_covariance_is_written_with_the_numbers_that_a_repair_changes():
    with pm.Model() as model:
        x = pm.MvNormal("x", np.zeros(3), np.diag([0.1, 0.2, 0.3]))
        pm.Normal("y", x, 1, observed=np.ones(3))
    assert "with diagonal [0.1, 0.2, 0.3]" in str(pb.from_pymc(model))
