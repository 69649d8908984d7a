"""Planning that must simulate, against plain simulations whose posteriors are sums on a grid."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats

import ppl_bayes as pb

N, SETS = 12, 1500
MU, SIGMA = np.linspace(-5, 6, 441), stats.uniform(1, 2)


def posteriors(prior, truth):
    """Give the posterior masses on MU, with a row for each data set that a true mean gives."""
    rng = np.random.default_rng(0)
    x = rng.normal(truth, SIGMA.rvs((SETS, 1), rng), (SETS, N))
    squares = N * (x.var(axis=1)[:, None] + (MU - x.mean(axis=1)[:, None]) ** 2)
    # Over a uniform sigma, the likelihood's integral is an incomplete gamma function.
    ends = [special.gammainc((N - 1) / 2, squares / (2 * end**2)) for end in SIGMA.support()]
    heights = prior.pdf(MU) * squares ** ((1 - N) / 2) * (ends[0] - ends[1])
    return heights / heights.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("prior", [stats.t(3), stats.laplace(0.2), stats.uniform(-2, 5)])
def test_a_mean_under_any_prior_with_unknown_spread(prior):
    model, at = pb.NormalModel({"mu": prior, "sigma": SIGMA}), 240
    each = [posteriors(prior, MU[at] + step) for step in (0, -1, 1)]
    favoured = [np.mean(masses[:, at] / 0.025 > prior.pdf(MU[at])) for masses in each]
    bias = model.bias("mu", MU[at], n=N, delta=1)
    expected = 1 - favoured[0], max(favoured[1:])
    assert (bias.against, bias.in_favor) == approx(expected, abs=4 * bias.mcse)
    power = model.power("mu", (0.0125, np.inf), n=N, at=MU[at])
    assert power.value == approx(np.mean(each[0][:, 201:].sum(axis=1) > 0.95), abs=4 * power.mcse)


def test_the_bias_in_favour_of_estimates_is_within_its_error():
    # From 20,000 data sets on each side of each of 400 quantiles, with the t laws' own densities.
    bias = pb.NormalModel(pb.NormalGamma(0, 2, 3, 4)).bias("mu", n=2000, delta=0.2)
    assert bias.mcse < 0.001
    assert bias.in_favor == approx(0.0352, abs=3 * bias.mcse)
    assert bias.against.mcse < bias.in_favor.mcse == bias.mcse
    assert f"(± {bias.against.mcse:.2g} Monte" in str(bias).splitlines()[1]


def test_few_data_sets_for_each_value_do_not_inflate_it():
    known = pb.NormalMeanModel(pb.Normal(0, 1)).bias("mu", n=100, delta=0.4).in_favor
    rows = pd.DataFrame({"x": [-1.0, 1.0]})
    priors = {"Intercept": pb.Normal(0, 3), "x": pb.Normal(0, 1), "sigma": stats.lognorm(1e-3)}
    bias = pb.RegressionModel("y ~ x", priors).at(rows).bias("x", n=100, delta=0.4)
    assert bias.in_favor == approx(known, abs=3 * bias.mcse)


@pytest.mark.parametrize("event", [(0, np.inf), (-np.inf, 1.2), (-0.1, 1.1)])
@pytest.mark.parametrize(
    "prior",
    [pb.NormalGamma(0, 2, 1e6, 1e6), {"mu": pb.Normal(0, 2), "sigma": stats.lognorm(1e-3)}],
    ids=["conjugate", "by name"],
)
def test_two_arms_whose_spread_is_all_but_known_have_the_exact_power(prior, event):
    simulated, exact = (
        pb.Design((model, model), (60, 30), ("difference", event, 0.95), parameter="mu").power(
            at=(0.5, 0.0)
        )
        for model in (pb.NormalModel(prior), pb.NormalMeanModel(pb.Normal(0, 2)))
    )
    assert 0.2 < exact.value < 0.95
    assert simulated.value == approx(exact.value, abs=4 * simulated.mcse)


@pytest.mark.parametrize(("prob", "power"), [(0.69, 1), (0.72, 0)])
def test_a_precise_arm_against_an_external_control_with_a_robust_prior(prob, power):
    # The control's mean is below 1 with probability 0.705 or so, whatever the trial's data.
    treated = pb.NormalModel({"mu": stats.laplace(), "sigma": SIGMA})
    parts = [pb.NormalGamma(0, 1e-4, 30, 30), pb.NormalGamma(5, 1e4, 30, 30)]
    control = pb.NormalModel(pb.Mixture(parts, [0.425, 0.575]))
    trial = pb.Design(
        (treated, control), (1000, 0), ("difference", (0, np.inf), prob), parameter="mu"
    )
    assert trial.power(at=({"mu": 1, "sigma": 1.5}, None)).value == approx(power)


def test_two_arms_with_a_point_mass_on_each_mean():
    prior = pb.Mixture([pb.Finite([0]), pb.Normal(0, 1)], [0.5, 0.5])
    simulated, exact = (
        pb.Design((model, model), (10, 10), ("difference", (0, np.inf), 0.8), parameter="mu").power(
            at=(0.5, 0.0)
        )
        for model in (
            pb.NormalModel({"mu": prior, "sigma": stats.lognorm(1e-3)}),
            pb.NormalMeanModel(prior),
        )
    )
    assert simulated.mcse < 0.016
    assert simulated.value == approx(exact.value, abs=4 * simulated.mcse)


def test_the_bias_against_estimates_is_the_same_for_a_function_that_levels_off():
    model = pb.NormalModel(pb.NormalGamma(0, 1, 3, 3))
    bounded, plain = (
        model.bias(psi, n=10, delta=0.2) for psi in (lambda mu: np.tanh(5 * mu), "mu")
    )
    assert bounded.against == approx(plain.against, abs=2 * plain.mcse)
