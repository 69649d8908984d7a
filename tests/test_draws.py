"""Laws known through draws, against the exact laws that the draws come from."""

import pickle
from contextlib import suppress

import arviz as az
import numpy as np
import pymc as pm
import pytest
from pytest import approx
from scipy import special, stats

import ppl_bayes as pb

with pm.Model() as ANY:
    pm.Normal("y", pm.Normal("x"), 1, observed=[0.0])
SEED = 0
TEN = pb.NormalModel(pb.NormalGamma(0, 1, 1, 1)).fit([1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4])
SHARES = pb.MultinomialModel(pb.Dirichlet({"a": 1, "b": 1, "c": 1}))


def adopted(draws, model=ANY):
    tree = az.from_dict({"posterior": {"x": np.reshape(draws, (4, -1)).astype(float)}})
    return pb.from_pymc(model, tree, seed=SEED)


def drawn(law, size=4000, seed=0):
    return adopted(law.rvs(size, np.random.default_rng([SEED, seed]))).posterior("x")


def close(found, right, errors=4):
    return abs(found - right) <= errors * found.mcse


def refused(question):
    with suppress(ValueError):
        return not np.isfinite(question())
    return True


class Law:
    """One of SciPy's laws, or an even mixture of some."""

    def __init__(self, *parts):
        self.parts = parts

    def rvs(self, size, rng):
        return rng.choice(
            np.concatenate([p.rvs(size, random_state=rng) for p in self.parts]), size, replace=False
        )

    def pdf(self, x):
        return np.mean([p.pmf(x) if hasattr(p, "pmf") else p.pdf(x) for p in self.parts], axis=0)


LAWS = {
    "lognormal": Law(stats.lognorm(1)),
    "normal": Law(stats.norm(1e9, 0.2)),
    "gamma": Law(stats.gamma(2, scale=1e-12)),
    "square": Law(stats.chi2(1)),
    "U": Law(stats.beta(0.5, 0.5)),
    "uniform": Law(stats.uniform()),
    "Cauchy": Law(stats.cauchy()),
    "two modes": Law(stats.norm(-3), stats.norm(3, 0.5)),
    "spike": Law(stats.norm(0, 100), stats.norm(30, 0.01)),
    "few values": Law(stats.binom(6, 0.3)),
    "counts": Law(stats.nbinom(2, 1 / 11)),
    "wide counts": Law(stats.nbinom(3, 1e-3)),
    "wide and flat": Law(stats.randint(0, 5000)),
}


@pytest.mark.parametrize("law", LAWS.values(), ids=list(LAWS))
def test_densities_and_p_values_are_within_their_errors(law):
    many = law.rvs(100_000, np.random.default_rng(0))
    points = np.quantile(many, [0.005, 0.03, 0.1, 0.3, 0.6, 0.9, 0.97, 0.995], method="lower")
    heights = law.pdf(many)
    right = [np.mean(heights <= law.pdf(x) * (1 + 1e-9)) for x in points]
    p_errors, density_errors = [], []
    for seed in range(5):
        found = drawn(law, seed=seed)
        for x, p in zip(points, right, strict=True):
            p_errors.append((found.p_value(x) - p) / found.p_value(x).mcse)
            density_errors.append((found.pdf(x) - law.pdf(x)) / found.pdf(x).mcse)
    assert np.sqrt(np.mean(np.square(p_errors))) < 1.7
    assert 0.3 < np.sqrt(np.mean(np.square(density_errors))) < 1.7


def test_a_value_just_past_the_draws_is_not_impossible():
    found = [drawn(LAWS["lognormal"], seed=seed).p_value(0.02) for seed in range(10)]
    assert all(close(p, 0.028, 3) for p in found)
    assert np.median(found) == approx(0.028, abs=0.025)
    assert drawn(LAWS["lognormal"]).p_value(-1) < 0.001


def test_a_steep_pole_at_each_end():
    law = stats.beta(0.02, 0.02)
    found = drawn(Law(law))
    for x in (1e-30, 1e-4, 1 - 1e-4):
        assert close(found.pdf(x), law.pdf(x))
    assert 0.5 not in found.hpd(0.8)


def test_a_gap_between_modes_is_surprising():
    law = drawn(Law(stats.norm(-8), stats.norm(8)), 1000)
    assert law.p_value(0) < 0.01
    assert law.p_value(8) > 0.3
    assert 0 not in law.hpd()


@pytest.mark.parametrize("law", [stats.norm(), stats.t(3), stats.cauchy(), stats.lognorm(1)])
def test_a_tail_has_no_spikes(law):
    heights = drawn(Law(law)).pdf(np.geomspace(law.isf(0.02), law.isf(1e-5), 2000))
    assert (heights <= 1.3 * np.minimum.accumulate(heights)).all()


@pytest.mark.parametrize("side", [1, -1])
def test_draws_that_underflow_rank_highest_and_those_that_overflow_lowest(side):
    rng = np.random.default_rng(SEED)
    logs = side * np.log(rng.random(8000)) / 0.001  # the density falls as 1 / x, or nearly
    with np.errstate(all="ignore"):
        law = adopted(np.exp(logs)).posterior("x")
    x = np.exp(-50.0 * side)
    assert close(law.p_value(x), 1 - np.exp(-0.05) if side == 1 else np.exp(-0.05))
    if side == -1:
        assert refused(law.mean)
        assert refused(lambda: law.p_value(1e305))


def test_a_sampled_prior_check_under_a_vague_prior():
    data = np.random.default_rng(0).normal(5, 2, 30)
    fit = pb.NormalModel(pb.NormalGamma(0, 1000, 0.001, 0.001)).fit(data)
    for name, check in fit.sample(seed=SEED).check_prior().items():
        assert check.reason or check.p_value == approx(fit.check_prior()[name].p_value, abs=0.05)
        assert check.passed is not False


@pytest.mark.parametrize("law", [stats.cauchy(), stats.halfcauchy(), stats.invgamma(0.5)])
def test_draws_give_no_mean_where_there_is_none(law):
    found = drawn(Law(law), 20_000)
    assert refused(found.mean)
    assert refused(found.std)
    assert close(found.median(), law.median())


def test_a_ratio_of_shares_has_no_mean_or_risk():
    fit = SHARES.fit(counts={"a": 10, "b": 0, "c": 3})
    assert refused(fit.posterior(lambda a, b: a / b).mean)
    for loss in ("quadratic", "absolute", lambda value, action: abs(value - action)):
        assert refused(lambda loss=loss: fit.decide(lambda a, b: a / b, loss).risk)
    law = SHARES.fit(counts={"a": 10, "b": 0.0, "c": 3}).posterior(lambda a, b: a / b**0.55)
    assert np.isfinite(law.mean())
    assert refused(law.std)


@pytest.mark.parametrize(
    "law",
    [stats.gamma(0.5), stats.lognorm(1), stats.t(8), stats.halfnorm(), stats.bernoulli(0.003)],
)
def test_ordinary_skewed_draws_keep_their_moments(law):
    found = drawn(Law(law))
    assert close(found.mean(), law.mean())
    assert found.std() == approx(law.std(), rel=0.5)


def test_flat_stretches_jumps_and_folds():
    gap = TEN.posterior("mu").median()
    mu = TEN.posterior("mu")
    flat = TEN.posterior(lambda mu, sigma: np.maximum(mu - gap, 0) * sigma)
    assert close(flat.prob({0}), 0.5)
    assert flat.hpd().values == [0]
    assert close(flat.pdf(0), 0.5)
    rare = TEN.posterior(lambda mu, sigma: np.maximum(mu, 0) * sigma)
    assert close(rare.pdf(0), mu.cdf(0))
    steps = TEN.posterior(lambda mu, sigma: np.floor(mu + 0 * sigma))
    assert steps.hpd().values == [0, 1, 2]
    assert close(steps.pdf(1), mu.prob((1, 2)))
    jump = TEN.posterior(lambda mu, sigma: mu + 0 * sigma + (mu > gap))
    assert np.ravel(jump.hpd().intervals)[1:3] == approx([gap, gap + 1], abs=0.001)
    assert jump.pdf(gap + 0.5) == 0
    fold = TEN.posterior(lambda mu, sigma: abs(mu - gap) + 0 * sigma)
    assert close(fold.pdf(0), 2 * mu.pdf(gap))
    assert fold.pdf(-0.01) == 0
    assert fold.hpd().lower == approx(0, abs=0.001)


def test_evidence_at_a_fold():
    fit = pb.BernoulliModel(pb.Beta(1, 1)).fit(n=20, successes=14)
    ratio = fit.evidence(lambda theta: abs(theta - 0.5), 0).ratio
    assert ratio == approx(stats.beta(15, 7).pdf(0.5), rel=0.1)


def test_evidence_at_a_flat_stretch_is_that_of_its_event():
    found = TEN.evidence(lambda mu, sigma: np.maximum(mu, 0) * sigma, 0)
    right = TEN.evidence("mu", (-np.inf, 0))
    assert close(found.ratio, right.ratio)
    assert close(found.bayes_factor, right.bayes_factor)


@pytest.mark.slow
def test_a_small_strength_is_right_or_a_bound():
    found = TEN.evidence(lambda mu, sigma: mu / sigma, 0)
    assert found.strength == approx(0.00107, rel=0.35)  # by quadrature
    for value in (-3, -1, -0.5, 0, 0.5, 1.5, 3, 4):
        right, found = (
            TEN.evidence("mu", value),
            TEN.evidence(lambda mu, sigma: mu + 0 * sigma, value),
        )
        if found.bound:
            assert right.strength < found.strength <= 0.005
            assert right.ratio < found.ratio
        else:
            assert close(found.strength, right.strength)
            assert close(found.ratio, right.ratio)
            assert found.strength < found.ratio + 3 * found.strength.mcse


def test_each_number_of_the_evidence_has_its_own_error():
    right = TEN.evidence("mu", (1, 2))
    found = pickle.loads(pickle.dumps(TEN.evidence(lambda mu, sigma: mu + 0 * sigma, (1, 2))))
    for name in ("ratio", "log_ratio", "strength", "bayes_factor"):
        assert close(getattr(found, name), getattr(right, name))
        assert 0 < getattr(found, name).mcse < 0.03 * getattr(found, name)


def test_relative_belief_from_draws():
    right, found = TEN.relative_belief("mu"), TEN.relative_belief(lambda mu, sigma: mu + 0 * sigma)
    assert close(found.estimate, right.estimate)
    assert close(found.ratio(1), right.ratio(1))
    for exact, region in ((right.plausible, found.plausible), (right.region(), found.region())):
        assert 0 < region.mcse < 0.05
        np.testing.assert_allclose(region.intervals, exact.intervals, atol=4 * region.mcse)


def test_a_favoured_value_beyond_the_draws_is_not_guessed():
    fit = pb.NormalMeanModel(pb.Normal(0, 0.1)).fit(n=10, mean=2).sample(seed=SEED)
    found = fit.relative_belief()
    assert np.isnan(found.estimate)
    assert found.plausible.mcse == np.inf
    assert "cannot tell" in str(pickle.loads(pickle.dumps(found)))


@pytest.mark.parametrize(("successes", "ratio"), [(0, 13), (1, 0)])
def test_evidence_at_a_bound_of_the_support(successes, ratio):
    with pm.Model() as model:
        pm.Binomial("y", 12, pm.Uniform("x", 0, 1), observed=successes)
    draws = np.random.default_rng(SEED).beta(1 + successes, 13 - successes, 4000)
    found = adopted(draws, model).evidence("x", 0)
    assert found.bound == (None if ratio else "upper")
    assert found.bound or found.ratio == approx(ratio, rel=0.15)


@pytest.mark.filterwarnings("ignore:The draws may be unreliable")
def test_slow_chains_have_larger_errors():
    rng = np.random.default_rng(SEED)
    draws = special.ndtri(rng.random(4000))
    quick, slow = (adopted(x).posterior("x") for x in (draws, draws[:400].repeat(10)))
    assert slow.pdf(0).mcse > 2 * quick.pdf(0).mcse
    assert close(slow.pdf(0), stats.norm.pdf(0))
    assert len(slow.hpd().intervals) == 1
