"""Functions of parameters: infinite moments, flat stretches, jumps, folds and planning."""

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import ppl_bayes as pb

MEAN = pb.NormalMeanModel(pb.Normal(0, 1)).fit(n=10, mean=1.1)
MEAN_LAW = stats.norm(1, 11**-0.5)
COIN = pb.BernoulliModel(pb.Beta(1, 1)).fit(n=20, successes=14)
COIN_LAW = stats.beta(15, 7)
RATE = pb.PoissonModel(pb.Gamma(1, 0.5)).fit([2])  # Gamma(3, 1.5)


def logs(n):
    return pb.NormalModel(pb.NormalGamma(0, 10, 2, 2)).fit(n=n, mean=1, sd=1)


def effect(mu, sigma):
    return mu / sigma


@pytest.mark.parametrize(
    ("fit", "psi", "mean", "std"),
    [
        (logs(20), lambda mu: np.exp(mu), np.inf, np.inf),
        (logs(2000), lambda mu: -np.exp(mu / 10), -np.inf, np.inf),
        (logs(20), lambda sigma: np.exp(sigma), np.inf, np.inf),
        (logs(20), lambda mu, sigma: np.exp(mu + sigma**2 / 2), np.inf, np.inf),
        (logs(20), lambda mu, sigma: sigma / mu, np.nan, np.nan),
        (MEAN, lambda mu: 1 / mu, np.nan, np.nan),
        (MEAN, lambda mu: mu**-2.0, np.inf, np.inf),
        (MEAN, lambda mu: np.exp(mu), np.exp(1 + 1 / 22), stats.lognorm(11**-0.5, 0, np.e).std()),
        (COIN, lambda theta: (1 - theta) ** -4, special.beta(15, 3) / special.beta(15, 7), np.inf),
        (COIN, lambda theta: (1 - theta) ** -7, np.inf, np.inf),
        (COIN, lambda theta: 1 / (theta - 0.5), np.nan, np.nan),
        (logs(20), lambda sigma: 1 / (sigma - 1), np.nan, np.nan),
        (RATE, lambda rate: np.exp(rate), 3**3, np.inf),
        (RATE, lambda rate: np.exp(2 * rate), np.inf, np.inf),
    ],
)
def test_moments_that_are_infinite_say_so(fit, psi, mean, std):
    law = fit.posterior(psi)
    assert (law.mean(), law.std()) == approx((mean, std), nan_ok=True)


def test_a_ratio_of_shares_with_an_empty_denominator_has_no_mean():
    model = pb.MultinomialModel(pb.Dirichlet({"a": 1, "b": 1, "c": 1}))
    law = model.fit(counts={"a": 10, "b": 0, "c": 3}).posterior(lambda a, b: a / b)
    assert law.mean() == np.inf


def test_risks_that_a_t_law_makes_infinite():
    def linex(mu, a):
        return np.exp(a - mu) - (a - mu) - 1

    fit = logs(20)
    assert fit.decide("mu", linex).risk == np.inf
    assert fit.decide(lambda mu: np.exp(mu), "absolute").risk == np.inf
    assert fit.model.risk("mu", 20, linex).value == np.inf
    assert fit.model.risk("mu", 20, linex, rule=np.mean).value == np.inf


def test_a_simulated_prediction_with_no_mean():
    law = logs(20).predict(lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)))
    assert law.mean() == np.inf
    std = logs(20).predict(lambda mu, sigma: pb.Normal(mu, sigma)).std()
    assert std == approx(logs(20).predictive().std(), abs=4 * std.mcse)


def test_a_piece_with_no_mass_is_no_end():
    assert logs(200).posterior(lambda mu: np.exp(mu)).hpd().lower == approx(2.35, abs=0.02)


def test_the_mean_of_a_log_odds_ratio():
    gap = pb.contrast(COIN, COIN.model.fit(n=20, successes=9), "theta")
    law = gap.posterior(lambda odds_ratio: np.log(odds_ratio))
    assert law.mean() == approx(special.digamma([15, 7, 10, 12]) @ [1, -1, -1, 1])


@pytest.mark.parametrize(
    ("fit", "psi", "value", "mass"),
    [
        (MEAN, lambda mu: np.maximum(mu, 0), 0, MEAN_LAW.cdf(0)),
        (MEAN, lambda mu: min(mu, 1.25), 1.25, MEAN_LAW.sf(1.25)),
        (
            MEAN,
            lambda mu: np.sign(mu - 1) * max(abs(mu - 1) - 0.1, 0),
            0,
            2 * MEAN_LAW.cdf(1.1) - 1,
        ),
        (MEAN, lambda mu: np.floor(mu), 1, MEAN_LAW.cdf(2) - 0.5),
        (COIN, lambda theta: np.clip(theta, 0.5, 0.8), 0.5, COIN_LAW.cdf(0.5)),
        (COIN, lambda theta: theta > 0.7, 1, COIN_LAW.sf(0.7)),
        (COIN, lambda theta: theta * (theta > 0.6), 0, COIN_LAW.cdf(0.6)),
    ],
)
def test_a_flat_stretch_is_a_point_mass(fit, psi, value, mass):
    found = fit.posterior(psi).prob({value})
    assert found == approx(mass, rel=1e-6, abs=4 * getattr(found, "mcse", 0))


def test_a_jump_leaves_a_gap():
    law = COIN.posterior(lambda theta: theta + (theta > 0.7))
    low, high = COIN.posterior().hpd().intervals[0]
    assert np.ravel(law.hpd().intervals) == approx([low, 0.7, 1.7, high + 1])
    assert law.prob((0.71, 1.69)) == 0
    with pytest.raises(ValueError, match="prior density is 0"):
        COIN.evidence(lambda theta: theta + (theta > 0.7), 1.2)


def test_a_pole_sends_its_two_sides_opposite_ways():
    gap = pb.contrast(COIN, COIN.model.fit(n=20, successes=9), "theta")
    law, own = gap.posterior(lambda difference: 1 / difference), gap.posterior("difference")
    assert own.prob((1 / law.ppf(0.025), 0)) == approx(0.025)
    assert np.isnan(law.mean())


@pytest.mark.parametrize("value", [0, 0.1])
def test_evidence_beside_a_fold_counts_both_branches(value):
    found = COIN.evidence(lambda theta: abs(theta - 0.5), value)
    assert found.ratio == approx(COIN_LAW.pdf([0.5 - value, 0.5 + value]).mean(), rel=1e-5)


def test_a_small_simulated_strength():
    x = [1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4]
    found = pb.NormalModel(pb.NormalGamma(0, 1, 1, 1)).fit(x).evidence(effect, 0)
    assert found.strength == approx(0.00107, rel=0.35)  # by quadrature


@pytest.mark.parametrize(
    ("tau0", "n", "at", "power"),
    [(100, 200, 0, 0.051), (1000, 50, 0.5, 0.968)],  # from 400,000 simulated studies
)
def test_power_holds_a_function_at_its_value(tau0, n, at, power):
    model = pb.NormalModel(pb.NormalGamma(0, tau0, 3, 4))
    assert model.power(effect, (0, np.inf), n=n, at=at).value == approx(power, abs=0.03)


def test_bias_holds_a_function_at_its_value():
    # The ratio at an effect of 0 depends on the data through t alone, if the prior on σ is flat.
    n, tau0 = 50, 10
    t = stats.t(n - 1).rvs(10**6, np.random.default_rng(0))
    shrunk = (1 + t**2 / (n - 1) / (1 + n * tau0**2)) / (1 + t**2 / (n - 1))
    against = np.mean(np.sqrt(1 + n * tau0**2) * shrunk ** (n / 2) <= 1)
    found = pb.NormalModel(pb.NormalGamma(0, tau0, 0.5, 0.001)).bias(effect, 0, n=n, delta=0.5)
    assert found.against == approx(against, abs=0.01)


@pytest.mark.parametrize("way", ["ratio", "odds_ratio"])
def test_a_ratio_whose_moments_only_just_diverge(way):
    one, none = (COIN.model.fit(n=6, successes=k) for k in (1, 0))
    assert pb.contrast(COIN, one, "theta").posterior(way).std() == np.inf
    assert pb.contrast(COIN, none, "theta").posterior(way).mean() == np.inf


def test_bias_at_a_fold_weighs_both_branches():
    prior, n, totals = stats.expon(), 50, np.arange(400)
    weights = prior.pdf([0.5, 1.5]) / prior.pdf([0.5, 1.5]).sum()
    given = stats.poisson.pmf(totals[:, None], n * np.array([0.5, 1.5])) @ weights
    against = given[given <= stats.nbinom.pmf(totals, 1, 1 / (1 + n))].sum()
    model = pb.PoissonModel(pb.Gamma(1, 1))
    found = model.bias(lambda rate: abs(rate - 1), 0.5, n=n, delta=0.3)
    assert found.against == approx(against, abs=4 * found.mcse)


def test_a_prior_with_no_variance_may_leave_a_finite_risk():
    model = pb.NormalModel({"mu": stats.cauchy(), "sigma": pb.Finite([1.0])})
    found, right = model.risk("mu", 4), pb.NormalMeanModel(stats.cauchy()).risk("mu", 4)
    assert found.value == approx(right.value, abs=4 * found.mcse)
    heavy = pb.NormalModel({"mu": pb.Normal(0, 1), "sigma": stats.halfcauchy()})
    assert heavy.risk("sigma", 4).value == np.inf
    assert np.isnan(heavy.prior_predictive().mean())
