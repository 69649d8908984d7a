"""Families written from public names alone. The first is the architecture page's own text."""

from typing import NamedTuple

import numpy as np
import pytest
from families import own_family
from scipy import special, stats

import ppl_bayes as pb

GammaAmounts, Totals = own_family.GammaAmounts, own_family.Totals
X = np.random.default_rng(0).gamma(3, 0.5, 24)
SHAPE, RATE = stats.gamma(8, scale=1 / 2), stats.gamma(3, scale=1 / 2)
PRIORS = {"shape": pb.Gamma(8, 2), "rate": pb.Gamma(3, 2)}


class Grid:
    """The posterior on a grid that is even in the logs, from SciPy's densities."""

    def __init__(self, x, shape_prior=SHAPE, rate_density=RATE.logpdf):
        step = 0.01
        self.shape = np.exp(np.arange(-2, 3.5, step))[:, None]
        self.rate = np.exp(np.arange(-3, 3.5, step))
        logs = shape_prior.logpdf(self.shape) + rate_density(self.rate)
        logs = logs + np.log(self.shape * self.rate * step**2)
        logs += sum(stats.gamma.logpdf(value, self.shape, scale=1 / self.rate) for value in x)
        self.log_marginal = special.logsumexp(logs)
        self.weights = np.exp(logs - self.log_marginal)

    def mean(self, values):
        return np.sum(self.weights * values)


@pytest.fixture(scope="module")
def fit():
    return pb.Model(GammaAmounts(), PRIORS).fit(X)


@pytest.fixture(scope="module")
def grid():
    return Grid(X)


@pytest.fixture(scope="module")
def shape():
    """The shape's posterior. Given the shape, a gamma prior on the rate integrates out."""
    a = np.linspace(1e-3, 20, 200_001)
    logs = SHAPE.logpdf(a) + a * np.log(X).sum() - len(X) * special.gammaln(a)
    logs += special.gammaln(3 + len(X) * a) - len(X) * a * np.log(2 + X.sum())
    return a, special.softmax(logs)


def test_moments_match_a_grid(fit, grid):
    assert fit.log_marginal == pytest.approx(grid.log_marginal, abs=1e-8)
    for name, values in {"shape": grid.shape, "rate": grid.rate, "scale": 1 / grid.rate}.items():
        law, mean = fit.posterior(name), grid.mean(values)
        assert law.mean() == pytest.approx(mean, rel=1e-7)
        assert law.std() ** 2 == pytest.approx(grid.mean((values - mean) ** 2), rel=1e-6)


def test_inferences_match_the_marginal_density(fit, shape):
    a, mass = shape
    close = {"abs": 2e-4}  # two steps of the grid
    law, ratio = fit.posterior("shape"), mass / (a[1] - a[0]) / SHAPE.pdf(a)
    at_two = np.interp(2, a, ratio)
    region, belief = law.hpd(0.9), fit.relative_belief("shape")

    assert law.cdf([0, np.inf]).tolist() == [0, 1]
    assert law.mode() == pytest.approx(a[mass.argmax()], **close)
    assert mass[(a > region.lower) & (a < region.upper)].sum() == pytest.approx(0.9, **close)
    assert np.interp(region.lower, a, mass) == pytest.approx(np.interp(region.upper, a, mass), 1e-5)
    assert fit.test("shape", (3, np.inf)).posterior_prob == pytest.approx(
        mass[a > 3].sum(), **close
    )
    assert fit.decide("shape", "absolute").action == pytest.approx(
        np.interp(0.5, mass.cumsum(), a), **close
    )
    assert fit.evidence("shape", 2).ratio == pytest.approx(at_two, rel=1e-6)
    assert fit.evidence("shape", 2).strength == pytest.approx(mass[ratio <= at_two].sum(), **close)
    assert belief.estimate == pytest.approx(a[ratio.argmax()], **close)
    assert belief.plausible.prob == pytest.approx(mass[ratio > 1].sum(), **close)


def test_simulated_answers_match_a_grid(fit, grid):
    below = grid.mean(special.gammainc(grid.shape, grid.rate))
    mean = grid.mean(grid.shape / grid.rate)
    for found, expected in (
        (fit.posterior(lambda shape, rate: shape / rate).mean(), mean),
        (fit.predictive().cdf(1), below),
        (fit.predictive(5).mean(), mean),
        (fit.predict(lambda shape, rate: pb.Gamma(shape, rate)).cdf(1), below),
    ):
        assert found == pytest.approx(expected, abs=4 * found.mcse)


def test_a_prior_may_be_on_a_derived_name():
    scale = stats.lognorm(0.5)
    fit = pb.Model(GammaAmounts(), {"scale": scale, "shape": SHAPE}).fit(X[:8])
    grid = Grid(X[:8], rate_density=lambda rate: scale.logpdf(1 / rate) - 2 * np.log(rate))
    assert fit.log_marginal == pytest.approx(grid.log_marginal, abs=1e-7)
    assert fit.posterior("rate").mean() == pytest.approx(grid.mean(grid.rate), rel=1e-6)


def test_the_checks_find_a_wrong_model_and_a_wrong_prior(fit):
    assert fit.check_model().passed
    assert fit.check_prior().passed
    assert not fit.model.fit(np.concatenate([X, X + 20])).check_model().passed
    checks = fit.model.fit(1000 * X).check_prior()
    assert checks["shape"].passed
    assert not checks["rate"].passed


def test_the_rule_refuses_data(fit):
    with pytest.raises(ValueError, match=r"must be positive, but 0 is in row 1\. Leave out"):
        fit.model.fit([2, 0, 1])


def test_it_plots_and_reports(fit):
    assert fit.plot().get_target("shape", {}).lines
    fit.plot_predictive()
    assert "shape = 2" in str(fit.report(("shape", 2)))


class KnownShape(GammaAmounts):
    """One parameter and a constant, for which a gamma prior is conjugate."""

    parameters = (pb.Parameter("rate", lower=0),)

    def __init__(self, shape):
        self.shape = shape

    def log_likelihood(self, s, at):
        return super().log_likelihood(s, {"shape": self.shape, **at})

    def observation(self, at, columns):
        return stats.gamma(self.shape, scale=1 / at["rate"])

    def pymc_log_likelihood(self, s, at):
        return s.n * self.shape * np.log(at["rate"]) - at["rate"] * s.total


@pytest.mark.xdist_group("pymc")
def test_each_instance_is_sampled_with_its_own_constant():
    for shape in 3.0, 30.0:
        fit = pb.Model(KnownShape(shape), pb.Gamma(3, 2)).fit(X)
        exact = stats.gamma(3 + len(X) * shape, scale=1 / (2 + X.sum()))
        assert fit.posterior().ppf([0.01, 0.6]) == pytest.approx(exact.ppf([0.01, 0.6]), rel=1e-9)
        mean = fit.sample(seed=1).posterior("rate").mean()
        assert mean == pytest.approx(exact.mean(), abs=4 * mean.mcse)


class Sides(NamedTuple):
    n: np.ndarray
    gains: np.ndarray
    total: np.ndarray
    logs: np.ndarray
    lost: np.ndarray


class GainsAndLosses(GammaAmounts):
    """With chance p a gamma gain, and otherwise an exponential loss. Only its fit is used."""

    rule = pb.Rule("finite", np.isfinite, "Correct it.")

    def __init__(self, size):
        self.size = size

    @property
    def parameters(self):
        return (*super().parameters, pb.Parameter("p", 0, 1), pb.Parameter("loss", 0))[: self.size]

    def summarize(self, sample):
        x, gain = sample.x, sample.x > 0
        columns = gain, x * gain, np.log(abs(x)) * gain, -x * ~gain
        return Sides(sample.n, *map(sample.sum, columns))

    def log_likelihood(self, s, at):
        p, loss = at["p"], at.get("loss", 1)
        gains = super().log_likelihood(Totals(s.gains, s.total, s.logs), at) + s.gains * np.log(p)
        return gains + (s.n - s.gains) * (np.log1p(-p) + np.log(loss)) - loss * s.lost


@pytest.mark.parametrize("size", [3, 4])
def test_three_and_four_parameters(size, grid):
    losses, family = np.array([0.3, 1.1, 0.2, 2.5, 0.7, 0.9]), GainsAndLosses(size)
    priors = PRIORS | {"p": pb.Beta(2, 2), "loss": pb.Gamma(1, 1)}
    model = pb.Model(family, {p.name: priors[p.name] for p in family.parameters})
    fit = model.fit(np.concatenate([X, -losses]))

    of_losses = -losses.sum() if size == 3 else special.gammaln(7) - 7 * np.log1p(losses.sum())
    of_signs = special.betaln(26, 8) - special.betaln(2, 2)
    assert fit.log_marginal == pytest.approx(grid.log_marginal + of_signs + of_losses, abs=1e-6)
    if size == 3:  # a marginal of four takes seconds
        assert fit.posterior("p").cdf(0.7) == pytest.approx(stats.beta.cdf(0.7, 26, 8), abs=1e-7)
    mean = fit.posterior(lambda p, shape: p * shape).mean()
    assert mean == pytest.approx(26 / 34 * grid.mean(grid.shape), abs=4 * mean.mcse)


def test_five_parameters_are_refused():
    class Five(GammaAmounts):
        parameters = tuple(map(pb.Parameter, "abcde"))

    with pytest.raises(ValueError, match="at most 4"):
        pb.Model(Five(), dict.fromkeys("abcde", pb.Normal(0, 1)))


class Kept(NamedTuple):
    n: np.ndarray
    x: np.ndarray


class Logistic(pb.Family):
    """It has no sufficient statistic, and takes no notice of batches."""

    parameters = (pb.Parameter("centre"),)
    pymc_observations = pymc_log_likelihood = None

    def summarize(self, sample):
        return Kept(sample.n, sample.x)

    def log_likelihood(self, s, at):
        return stats.logistic.logpdf(s.x, np.asarray(at["centre"])[..., None]).sum(axis=-1)

    def observation(self, at, columns):
        return stats.logistic(at["centre"])


def test_a_summary_that_is_no_sum():
    model, x = pb.Model(Logistic(), pb.Normal(0, 3)), np.array([0.3, 2.1, -0.4, 1.7, 3.0, 0.9])
    grid = np.linspace(-15, 15, 6001)

    def mean(x):
        weights = stats.norm.pdf(grid, 0, 3) * stats.logistic.pdf(x[:, None], grid).prod(axis=0)
        return np.average(grid, weights=weights)

    assert model.fit(x[:3]).update(x[3:]).posterior().mean() == pytest.approx(mean(x))
    batch = model.fit(x[:2], by=["a", "b"]).update(x[2:], by=list("abab")).posterior().mean()
    assert batch.values == pytest.approx([mean(x[::2]), mean(x[1::2])])
    assert model.fit(x).check_model().passed
    with pytest.raises(ValueError, match="one at a time"):
        model.fit(x, by=list("aaaabb"))
