"""The PyMC path on hard cases, and the comparison that polices it."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import arviz as az
import numpy as np
import nutpie
import preliz as pz
import pymc as pm
import pytest
from scipy import stats

import ppl_bayes as pb

pytestmark = pytest.mark.xdist_group("pymc")
NOISE = np.random.default_rng(0).normal(size=30)
FLAT = pb.BernoulliModel(pb.Beta(1, 1))
SPIKE = pb.BernoulliModel(pb.Mixture([pb.Finite([0.5]), pb.Beta(2, 2)]))
HARD = {
    "offset": pb.NormalModel(pb.NormalGamma(0, 1e10, 2, 2)).fit(1e9 + NOISE),
    "offset in conflict": pb.NormalModel(pb.NormalGamma(0, 100, 2, 2)).fit(1e9 + NOISE),
    "offset, known sigma": pb.NormalMeanModel(pb.Normal(0, 1e10)).fit(n=30, mean=1e9),
    "tiny": pb.NormalModel(pb.NormalGamma(0, 10, 2, 2e-12)).fit(1e-6 * NOISE),
    "one observation": pb.NormalModel(pb.NormalGamma(0, 1, 1.5, 2)).fit([3.0]),
    "one observation, vague": pb.NormalModel(pb.NormalGamma(0, 1000, 0.001, 0.001)).fit([5.0]),
    "all of a vast number": pb.BernoulliModel(pb.Beta(2, 3)).fit(n=10**12, successes=10**12),
    "skewed": FLAT.fit(n=100, successes=100),
    "constant": pb.NormalModel(pb.NormalGamma(0, 1, 2, 2)).fit([3.0] * 5),
    "no data": FLAT.fit(),
    "vast": FLAT.fit(n=10**12, successes=3 * 10**11),
    "rare": FLAT.fit(n=10**9, successes=0),
    "certain": pb.BernoulliModel(pb.Beta(0.5, 0.5)).fit(n=50, successes=50),
    "distant modes": pb.NormalMeanModel(
        pb.Mixture([pb.Normal(-50, 0.1), pb.Normal(50, 0.1)], [0.3, 0.7]), 100
    ).fit([5.0]),
    "point mass": SPIKE.fit(n=100, successes=60),
    "grid": pb.GeometricModel(pb.Finite(np.arange(1, 11) / 10)).fit([3, 1, 6]),
    "labels": pb.TableModel(
        pb.Finite({"ill": 1, "well": 9}),
        {"ill": {"+": 0.9, "-": 0.1}, "well": {"+": 0.1, "-": 0.9}},
    ).fit(["+"]),
    "scipy": pb.BernoulliModel(stats.uniform(0.2, 0.4)).fit(n=50, successes=40),
    "estimate": pb.NormalMeanModel(pb.Normal(0, 1)).fit(mean=2.0, se=1e-3),
    "trials": FLAT.fit([3, 0, 900], trials=[5, 2, 1000]),
    "two grids": pb.NormalModel({"mu": pb.Finite([-0.3, 0]), "sigma": pb.Finite([0.7, 1])}).fit(
        NOISE
    ),
    "point masses by name": pb.NormalModel(
        {"mu": pb.Mixture([pb.Finite([0]), pb.Normal(0, 1)]), "sigma": pb.Finite([0.7, 1])}
    ).fit(NOISE),
    "censored": pb.ExponentialModel(pb.Gamma(2, 150)).fit([3, 50, 70], censored=[0, 1, 1]),
}


def tree(**draws):
    return az.from_dict({"posterior": draws})


@pytest.mark.parametrize("fit", HARD.values(), ids=list(HARD))
def test_default_settings_are_right_on_hard_cases(fit):
    sampled = fit.sample(seed=3)
    assert pb.compare(fit, sampled).agrees
    assert pb.compare(fit, sampled.idata).agrees
    assert not sampled.problems


def test_a_refit_compiles_nothing_and_a_seed_repeats(monkeypatch):
    first = FLAT.fit(n=9, successes=3).sample(seed=1)
    monkeypatch.setattr(nutpie, "compile_pymc_model", None)
    other = pb.BernoulliModel(pb.Beta(5, 2)).fit(np.ones(1000))
    assert other.sample().posterior().mean() != other.sample().posterior().mean()
    assert first.idata.posterior.dataset.equals(
        FLAT.fit(n=9, successes=3).sample(seed=1).idata.posterior.dataset
    )
    assert first.update([1, 1]).n == 11


class Sums(NamedTuple):
    n: np.ndarray
    total: np.ndarray


@dataclass
class KnownShape(pb.Family):
    """Gamma amounts whose shape is a constant."""

    shape: float
    parameters = (pb.Parameter("rate", lower=0),)

    def summarize(self, sample):
        return Sums(sample.n, sample.sum(sample.x))

    def log_likelihood(self, s, at):
        return s.n * self.shape * np.log(at["rate"]) - s.total * at["rate"]

    def observation(self, at, columns):
        return stats.gamma(self.shape, scale=1 / at["rate"])

    def pymc_observations(self, at, columns, **options):
        return pm.Gamma("y", self.shape, at["rate"], **options)

    pymc_log_likelihood = log_likelihood


def test_a_familys_constants_enter_the_compiled_sampler_as_data(monkeypatch):
    for shape in (2.0, 30.0):
        fit = pb.Model(KnownShape(shape), pb.Gamma(3, 2)).fit([1.0, 2.5, 4.5])
        mean = fit.sample(seed=1).posterior().mean()
        assert mean == pytest.approx((3 + 3 * shape) / 10, abs=4.5 * mean.mcse)
        monkeypatch.setattr(nutpie, "compile_pymc_model", None)


@pytest.mark.slow
def test_a_scale_that_is_a_rate_in_pymc():
    fit = pb.NormalMeanModel(pz.AsymmetricLaplace(kappa=1, mu=0, b=5)).fit(n=4, mean=2)
    assert fit.sample(seed=1).posterior("mu").mean() == pytest.approx(1.95, abs=0.05)


def test_trouble_is_warned_of():
    with pytest.warns(UserWarning, match="effective sample size"):
        sampled = FLAT.fit([1, 0]).sample(draws=30, seed=1)
    assert "converged" in str(sampled.report())
    with pytest.warns(UserWarning, match="diverged"):
        FLAT.fit([1, 0]).sample(seed=1, max_energy_error=0.01)


@pytest.mark.parametrize(
    ("prior", "n"),
    [
        (pb.Beta(1, 1), 5000),
        (pb.Beta(1, 1), 10**8),
        (pb.Beta(2, 8), 5000),
        (pb.Beta(0.5, 0.5), 200),
    ],
    ids=str,
)
def test_the_sampled_conflict_check_keeps_its_level_on_a_wide_support(prior, n):
    model = pb.BernoulliModel(prior)
    law = model.prior_predictive(n)
    observed = law.ppf((np.arange(400) + 0.5) / 400)
    reference = model.fit(n=n, successes=1).sample(seed=1).check_prior()["theta"].reference
    found, exact = reference.p_value(observed), law.p_value(observed)
    assert np.mean(found <= 0.05) <= 0.055
    assert (
        np.mean(found[exact == 1] < 0.5) < 0.05
        if prior.beta == 1
        else np.median(np.abs(found - exact)) < 0.05
    )


def test_regions_from_draws_have_the_right_pieces():
    for fit, prob in (
        (HARD["distant modes"], 0.9),
        (pb.BernoulliModel(pb.Beta(0.5, 0.5)).fit(), 0.8),
        (HARD["point mass"], 0.9),
    ):
        exact, found = fit.posterior().hpd(prob), fit.sample(seed=1).posterior().hpd(prob)
        np.testing.assert_allclose(found.intervals, exact.intervals, atol=0.07)
        assert found.values == exact.values
        assert sum(
            map(fit.posterior().prob, [*found.intervals, set(found.values)])
        ) == pytest.approx(prob, abs=0.03)


def test_beyond_the_draws_a_ratio_is_found_by_holding_the_model_there():
    fit = pb.NormalMeanModel(pb.Normal(0, 2)).fit(n=25, mean=0.3)
    sampled = fit.sample(seed=1)
    for hypothesis in (1.5, (1.5, 9)):
        exact, found = fit.evidence("mu", hypothesis), sampled.evidence("mu", hypothesis)
        assert found.bound is None
        assert found.log_ratio == pytest.approx(exact.log_ratio, abs=4.5 * found.log_ratio.mcse)
    assert sampled.evidence("mu", 0).bound is None
    assert np.isnan(sampled.relative_belief("mu").ratio(1.5))
    assert "at least" in str(sampled.evidence("mu", (-2, 2)))


def test_a_contrast_of_sampled_fits_is_not_fooled_by_a_shared_seed():
    a, b = FLAT.fit(n=20, successes=15), FLAT.fit(n=20, successes=9)
    assert pb.compare(
        pb.contrast(a, b, "theta"), pb.contrast(a.sample(seed=1), b.sample(seed=1), "theta")
    ).agrees


@pytest.mark.parametrize(
    "fit",
    [HARD["one observation"], HARD["certain"], HARD["grid"], HARD["distant modes"]],
    ids=["heavy", "skewed", "discrete", "gap"],
)
@pytest.mark.slow
def test_right_draws_are_rarely_called_wrong(fit):
    name = fit.parameters[0]
    draws = fit.posterior(name).rvs((150, 4, 250), seed=1)
    assert sum(not pb.compare(fit, tree(**{name: each})).agrees for each in draws) <= 3


def test_wrong_draws_are_caught():
    fit, rng = pb.PoissonModel(pb.Gamma(3, 2)).fit([1, 0, 2]), np.random.default_rng(0)
    right = rng.gamma(6, 1 / 5, (4, 1000))
    stuck = np.vstack([right[:3], np.full(1000, 1.15)])
    assert pb.compare(fit, tree(rate=right)).agrees
    for wrong in (
        rng.gamma(6, 1 / 3.5, (4, 1000)),
        stuck,
        np.full((4, 1000), 1.2),
        1.2 + 0.85 * (right - 1.2),
        np.sort(right[:1]),
    ):
        assert not pb.compare(fit, tree(rate=wrong)).agrees
    with pytest.raises(ValueError, match="rate"):
        pb.compare(fit, tree(other=right))


@pytest.mark.slow
def test_a_point_mass_needs_no_discrete_variable_in_pymc():
    x = [1] * 13 + [0] * 7
    model = SPIKE.to_pymc(x)
    assert not model.discrete_value_vars
    draws = pm.sample(
        model=model,
        chains=2,
        cores=1,
        random_seed=1,
        progressbar=False,
        quiet=True,
        target_accept=0.9,
    )
    assert pb.compare(SPIKE.fit(x), draws).agrees


PRIORS = [
    stats.norm(1, 2),
    stats.t(3, 1, 2),
    stats.cauchy(1, 2),
    stats.laplace(1, 2),
    stats.logistic(1, 2),
    stats.gumbel_r(1, 2),
    stats.skewnorm(3, 1, 2),
    stats.uniform(1, 2),
    stats.triang(0.3, 1, 2),
    stats.truncnorm(-1, np.inf, 1, 2),
    stats.beta(2, 3, 1, 2),
    stats.gamma(a=3, scale=2),
    stats.chi2(3, 1, 2),
    stats.expon(1, 2),
    stats.invgamma(3, scale=2),
    stats.lognorm(0.5, scale=2),
    stats.halfnorm(1, 2),
    stats.halfcauchy(scale=2),
    stats.weibull_min(3, scale=2),
    stats.pareto(3, scale=2),
    pz.StudentT(3, 1, 2),
    pz.Gamma(mu=2, sigma=1),
    pz.LogNormal(0, 2),
    pz.Exponential(scale=3),
    pz.Weibull(2, 3),
]


@pytest.mark.parametrize(
    "prior", PRIORS, ids=lambda prior: str(getattr(prior, "dist", prior).__class__.__name__)
)
@pytest.mark.slow
def test_translated_priors_have_the_same_quantiles(prior):
    variable = pb.NormalMeanModel(prior).to_pymc([1.0])["mu"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        draws = pm.draw(variable, 600, random_seed=1, mode="FAST_COMPILE")
    assert stats.kstest(draws, prior.cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("model", "point"),
    [
        (
            pb.BernoulliModel(pb.Mixture([pb.Beta(30, 10), stats.uniform(0, 1)], [0.7, 0.3])),
            {"theta": 0.6},
        ),
        (
            pb.BernoulliModel(pb.Mixture([pb.Beta(3, 1), stats.beta(2, 3, 0.2, 0.6)])),
            {"theta": 0.6},
        ),
        (
            pb.NormalModel(
                pb.Mixture([pb.NormalGamma(0, 1, 2, 3), pb.NormalGamma(2, 3, 4, 1)], [0.7, 0.3])
            ),
            {"mu": 1.0, "precision": 1.5},
        ),
        (
            pb.MultinomialModel(
                pb.Mixture([pb.Dirichlet([2, 3]), pb.Dirichlet([9, 1])], [0.7, 0.3])
            ),
            {"theta": np.array([0.6, 0.4])},
        ),
    ],
    ids=["beta", "shifted", "normal-gamma", "dirichlet"],
)
@pytest.mark.slow
def test_a_mixture_is_marginalised_in_pymc(model, point):
    built = pm.model.transform.conditioning.remove_value_transforms(model.to_pymc([1, 0]))
    assert {rv.name for rv in built.free_RVs} == set(point)
    found = built.compile_fn(built.varlogp, inputs=built.value_vars, mode="FAST_COMPILE")(point)
    assert found == pytest.approx(model.prior.logpdf(np.squeeze(list(point.values()))))


HALF = stats.halfnorm(scale=5)
ROWS = {"x": NOISE[:8], "y": NOISE[8:16]}
BY_NAME = [{"mu": pb.Normal(0, 9), "sigma": HALF}, {"mu": stats.t(3), "sigma": stats.uniform(0, 2)}]
TWO_LINES = [pb.NormalGamma([0, 0], [3, 1], 2, 2), pb.NormalGamma([1, 0], [1, 2], 4, 2)]
JOINT = {
    "by name": (pb.NormalModel(BY_NAME[0]), NOISE),
    "on the variance": (pb.NormalModel({"sigma2": stats.invgamma(3), "mu": stats.t(3)}), NOISE),
    "a mixture by name": (
        pb.NormalModel({"mu": pb.Mixture([pb.Normal(0, 9), pb.Normal(1, 1)]), "sigma": HALF}),
        NOISE,
    ),
    "a mixture of mappings": (
        pb.NormalModel(pb.Mixture([pb.NormalModel(each).prior for each in BY_NAME])),
        NOISE,
    ),
    "regression by name": (
        pb.RegressionModel(
            "y ~ x", {"sigma": HALF, "x": pb.Normal(1, 2), "Intercept": stats.norm(0, 9)}
        ),
        ROWS,
    ),
    "regression, mixture": (pb.RegressionModel("y ~ x", pb.Mixture(TWO_LINES)), ROWS),
}


@pytest.mark.parametrize(("model", "data"), JOINT.values(), ids=list(JOINT))
def test_the_pymc_model_has_the_exact_joint_density(model, data):
    fit = model.fit(data)
    built = pm.model.transform.conditioning.remove_value_transforms(model.to_pymc(data))
    logp = built.compile_fn(built.logp(), inputs=built.value_vars, mode="FAST_COMPILE")
    (spread,) = {rv.name for rv in built.free_RVs} - {"mu", "coefficients"}
    for point in fit.posterior().rvs(3, seed=1):
        location = {"coefficients": point[:-1]} if data is ROWS else {"mu": point[0]}
        expected = fit.posterior().logpdf(point) + fit.log_marginal
        assert logp(location | {spread: point[-1]}) == pytest.approx(expected, abs=1e-5)


def test_an_estimate_is_one_observation_in_pymc():
    built = pb.NormalMeanModel("reference").to_pymc(mean=1.2, se=0.4)
    found = built.compile_logp(mode="FAST_COMPILE")({"mu": 0.5})
    assert found == pytest.approx(stats.norm(0.5, 0.4).logpdf(1.2))


@pytest.mark.slow
def test_calibration_passes_a_model_and_fails_a_mismatch():
    model = pb.NormalMeanModel(pb.Normal(0, 1))
    right = pb.calibrate(model, n=5, simulations=100, draws=200, seed=1)
    assert right.passed
    assert right.to_dataframe().shape == (100, 1)
    assert len(right.plot().viz["figure"].item().axes) == 1
    assert not pb.calibrate(
        model,
        n=5,
        simulations=100,
        draws=200,
        seed=1,
        simulator=pb.NormalMeanModel(pb.Normal(0, 1), 2),
    ).passed
