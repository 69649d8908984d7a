"""Two groups, against closed forms and plain simulation."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import ppl_bayes as pb

COIN = pb.BernoulliModel(pb.Beta(1, 1))


def test_a_ratio_of_rates_is_a_scaled_f():
    model = pb.PoissonModel(pb.Gamma(2, 1))
    found = pb.contrast(model.fit(n=9, total=30), model.fit(n=4, total=5), "rate")
    law, right, prior = (
        found.posterior("ratio"),
        stats.betaprime(32, 7, scale=5 / 10),
        stats.betaprime(2, 2),
    )
    assert found.parameters == ("difference", "ratio")
    assert (law.mean(), law.std(), law.median(), law.sf(400)) == pytest.approx(
        (right.mean(), right.std(), right.median(), right.sf(400)), rel=1e-7
    )
    region = law.hpd()
    assert right.pdf(region.lower) == pytest.approx(right.pdf(region.upper), rel=1e-6)
    assert right.cdf(region.upper) - right.cdf(region.lower) == pytest.approx(0.95)
    evidence, grid = found.evidence("ratio", 1), right.ppf((np.arange(10**5) + 0.5) / 10**5)
    assert evidence.ratio == pytest.approx(right.pdf(1) / prior.pdf(1))
    assert evidence.strength == pytest.approx(
        np.mean(right.pdf(grid) / prior.pdf(grid) <= evidence.ratio), abs=1e-4
    )
    assert found.evidence(lambda ratio: np.log(ratio), 0).ratio == pytest.approx(evidence.ratio)


def test_a_difference_of_normal_means_is_normal_at_any_offset():
    model = pb.NormalMeanModel(pb.Normal(1e9, 100))
    a, b = model.fit(n=4, mean=1e9 + 1), model.fit(n=10**6, mean=1e9)
    right = stats.norm(
        a.posterior().mu - b.posterior().mu, np.hypot(a.posterior().sigma, b.posterior().sigma)
    )
    for first, second, sign in ((a, b, 1), (b, a, -1)):
        region = pb.contrast(first, second, "mu").posterior("difference").hpd()
        assert sorted([sign * region.lower, sign * region.upper]) == pytest.approx(
            right.interval(0.95), abs=1e-4
        )


@pytest.mark.parametrize(
    "prior",
    [pb.Beta(0.5, 0.5), pb.Finite([0.2, 0.5, 0.7]), pb.Mixture([pb.Finite([0.5]), pb.Beta(2, 2)])],
    ids=repr,
)
def test_every_comparison_matches_paired_draws(prior):
    a, b = (pb.BernoulliModel(prior).fit(n=6, successes=s) for s in (4, 0))
    x, y = a.posterior().rvs(200_000, seed=1), b.posterior().rvs(200_000, seed=2)
    found = pb.contrast(a, b, "theta")
    for name, draws in {
        "difference": x - y,
        "ratio": x / y,
        "odds_ratio": x * (1 - y) / (y * (1 - x)),
    }.items():
        law, cut = found.posterior(name), np.quantile(draws, 0.6) * 1.001
        assert law.cdf(cut) == pytest.approx(np.mean(draws <= cut), abs=0.005)
    region = found.posterior("difference").hpd(0.8)
    assert np.mean(region.contains(x - y)) == pytest.approx(region.prob, abs=0.005)
    assert found.decide("difference").action == pytest.approx(np.mean(x - y), abs=0.003)


def test_no_difference_has_one_ratio_for_each_way_of_saying_it():
    found = pb.contrast(COIN.fit(n=20, successes=15), COIN.fit(n=20, successes=9), "theta")
    grid = (np.arange(10**5) + 0.5) / 10**5
    overlap = stats.beta(16, 6).pdf(grid) * stats.beta(10, 12).pdf(grid)
    assert found.evidence("difference", 0).ratio == pytest.approx(overlap.mean())
    assert found.evidence("odds_ratio", 1).ratio == pytest.approx(
        np.mean(overlap * grid * (1 - grid)) * 6
    )
    assert "odds_ratio = 1" in str(found.evidence("odds_ratio", 1))
    assert list(found.check_prior()) == ["a: theta", "b: theta"]


def test_an_infinite_prior_density_suggests_an_interval():
    fit = pb.BernoulliModel(pb.Beta(0.5, 0.5)).fit(n=9, successes=4)
    with pytest.raises(ValueError, match="interval"):
        pb.contrast(fit, fit, "theta").evidence("difference", 0)


@pytest.mark.parametrize("name", ["difference", "ratio", "odds_ratio"])
def test_a_batch_of_tests_has_each_ones_own_tails_and_quantiles(name):
    n = np.array([[3, 40, 5000, 90, 10**6], [2, 900, 4000, 90, 50]])
    s = np.array([[0, 40, 510, 70, 300_000], [2, 850, 440, 10, 14]])
    fits = (COIN.fit(n=size, successes=own) for size, own in zip(n, s, strict=True))
    law, levels = pb.contrast(*fits).posterior(name), np.array([[1e-7], [0.025], [0.6], [0.999]])
    first = {
        "difference": lambda b, d: b + d,
        "ratio": lambda b, d: b * d,
        "odds_ratio": lambda b, d: d * b / (1 - b + d * b),
    }[name]
    quantiles = law.ppf(levels)
    assert law.cdf(quantiles) == pytest.approx(levels + 0 * quantiles, rel=1e-7)
    for i, (a, b) in enumerate(
        zip(*(map(stats.beta, 1 + s[k], 1 + n[k] - s[k]) for k in (0, 1)), strict=True)
    ):
        d, x = quantiles[1, i], np.linspace(*b.ppf([1e-12, 1 - 1e-12]), 200_001)
        assert np.trapezoid(b.pdf(x) * a.cdf(first(x, d)), x) == pytest.approx(0.025, abs=1e-8)


def test_a_difference_keeps_its_far_tail_where_a_prior_ends():
    model = pb.ExponentialModel(stats.uniform(0, 5))
    found = pb.contrast(model.fit(n=40, total=100), model.fit(n=60, total=150), "rate")
    a, b = stats.gamma(41, scale=1 / 100), stats.gamma(61, scale=1 / 150)

    def log_density(d):
        logs = a.logpdf((x := np.linspace(0, 5 - d, 20_001)) + d) + b.logpdf(x)
        return np.log(integrate.simpson(np.exp(logs - logs.max()), x=x)) + logs.max()

    points = np.linspace(4.5, 4.99, 60)
    right = [log_density(d) for d in points]
    assert found.posterior("difference").logpdf(points) == pytest.approx(right, abs=1e-6)
    assert found.evidence("difference", 0).ratio == pytest.approx(5 * np.exp(log_density(0)))


def test_a_ratio_has_its_risk_under_absolute_loss():
    model = pb.PoissonModel(pb.Gamma(1.5, 1))
    found = pb.contrast(model.fit(n=9, total=30), model.fit(n=4, total=0), "rate")
    right = stats.betaprime(31.5, 1.5, scale=5 / 10)
    middle = right.median()
    risk = right.expect(lambda x: x - middle, lb=middle) - right.expect(
        lambda x: x - middle, ub=middle
    )
    assert found.decide("ratio", "absolute").risk == pytest.approx(risk, rel=1e-7)


def test_a_ratio_of_means_has_a_median_and_an_infinite_risk():
    model = pb.NormalMeanModel(pb.Normal(0, 2))
    found = pb.contrast(model.fit(n=40, mean=0.5), model.fit(n=60, mean=0.4), "mu")
    decision = found.decide("ratio", "absolute")
    assert decision.risk == np.inf
    assert np.mean(found.posterior("ratio").rvs(40_000) < decision.action) == pytest.approx(
        0.5, abs=0.012
    )


@pytest.mark.parametrize("successes", [12, 16, 21])
def test_a_relative_belief_region_leaves_out_the_pole_of_jeffreys_prior(successes):
    model = pb.BernoulliModel(pb.Beta(0.5, 0.5))
    fits = model.fit(n=40, successes=successes), model.fit(n=60, successes=20)
    region = pb.contrast(*fits, "theta").relative_belief("difference").region()
    a, b = stats.beta(successes + 0.5, 40.5 - successes), stats.beta(20.5, 40.5)
    x = np.linspace(0, 1, 4001)

    def after(of, d):
        return integrate.simpson(of(x + d) * b.pdf(x), x=x)

    edges = np.ravel(region.intervals)
    assert not np.any((edges[::2] <= 0) & (edges[1::2] >= 0))
    assert np.diff([after(a.cdf, d) for d in edges])[::2].sum() == pytest.approx(0.95, abs=1e-7)
    # The difference of two arcsine variables has an elliptic integral as its density.
    ratios = [after(a.pdf, d) / special.ellipkm1(d**2) for d in edges if abs(d) > 1e-9]
    assert ratios == pytest.approx(np.full(len(ratios), ratios[0]), rel=1e-6)
