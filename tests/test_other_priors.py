"""SciPy's and PreliZ's distributions as priors: right, or refused with a reason."""

import contextlib
import copy
import pickle
import subprocess
import sys

import numpy as np
import preliz as pz
import pymc as pm
import pytensor
import pytest
from preliz.internal import distribution_helper
from pytensor.compile.mode import Mode
from pytest import approx
from scipy import integrate, special, stats

import ppl_bayes as pb

pytestmark = pytest.mark.xdist_group("other priors")

UNCOMPILED = Mode("py", "fast_compile")


@pytest.fixture(autouse=True)
def preliz_uncompiled(monkeypatch):
    """PreliZ would spend seconds compiling each method of each distribution."""

    @pytensor.config.change_flags(cxx="")  # a loop's inner graph would go to the C compiler
    def function(*args, **options):
        return pytensor.function(*args, **options | {"mode": UNCOMPILED})

    monkeypatch.setattr(distribution_helper, "function", function)


def taken(prior):
    return pb.NormalMeanModel(prior).prior


def posterior(prior, n, mean):
    return pb.NormalMeanModel(prior).fit(n=n, mean=mean).posterior()


def weighted_mean(x, logs):
    return special.softmax(logs) @ x


def by_grid(logpdf, n, mean, lower, upper):
    """The posterior mean, by the midpoint rule."""
    x = lower + (upper - lower) * (np.arange(40_000) + 0.5) / 40_000
    return weighted_mean(x, logpdf(x) - n * (x - mean) ** 2 / 2)


NORMAL = stats.Normal(mu=100, sigma=15)
COPIED = [
    (NORMAL, 100),
    (2 * NORMAL + 1, 201),
    (stats.exp(stats.Normal(mu=3, sigma=0.1)), np.exp(3.005)),
    (stats.truncate(NORMAL, lb=100), 100 + 15 * np.sqrt(2 / np.pi)),
    (abs(stats.Normal(mu=3, sigma=1)), stats.foldnorm(3).mean()),
    (stats.order_statistic(NORMAL, r=2, n=3), 100),
    (stats.Mixture([NORMAL, stats.Uniform(a=0, b=2)], weights=[0.25, 0.75]), 25.75),
    (stats.make_distribution(stats.gamma)(a=3) * 2, 6),
    (stats.Binomial(n=10, p=0.3), 3),
    (stats.poisson_binom([0.1, 0.6, 0.7, 0.8]), 2.2),
]


class TestCopies:
    def test_the_newer_normal_keeps_its_parameters(self):
        assert posterior(NORMAL, 1, 110).mean() == approx((100 + 110 * 225) / 226)
        logged = stats.exp(stats.Normal(mu=3, sigma=0.1))
        assert pb.PoissonModel(logged).fit([]).posterior().median() == approx(np.exp(3))

    @pytest.mark.parametrize(("prior", "mean"), COPIED)
    def test_a_prior_is_the_same_law_however_it_is_copied(self, prior, mean):
        model = pb.NormalMeanModel(prior)
        for each in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
            assert each.fit().posterior().mean() == approx(mean)

    def test_a_fit_is_the_same_in_a_new_process(self):
        fits = [pb.NormalMeanModel(prior).fit([3.0]) for prior, _ in COPIED]
        job = (
            "import pickle, sys; fits = pickle.load(sys.stdin.buffer); "
            "pickle.dump([(repr(f.model), f.posterior().mean()) for f in fits], sys.stdout.buffer)"
        )
        done = subprocess.run(
            [sys.executable, "-c", job], input=pickle.dumps(fits), capture_output=True
        )
        assert not done.returncode, done.stderr.decode()
        assert pickle.loads(done.stdout) == [
            (repr(fit.model), approx(fit.posterior().mean())) for fit in fits
        ]

    def test_a_lazy_batch(self):
        import dask.array as da
        import xarray as xr

        means = xr.DataArray(da.from_array([90.0, 110.0], chunks=1), dims="site")
        found = posterior(NORMAL, 1, means).mean().compute()
        assert found.values == approx((100 + np.array([90, 110]) * 225) / 226)

    def test_later_changes_to_the_source_do_not_reach_the_model(self):
        source = stats.norm(loc=3)
        model = pb.NormalMeanModel(source)
        source.kwds["loc"] = 9
        assert model.fit().posterior().mean() == approx(3)


class Unnormalised(stats.rv_continuous):
    def _pdf(self, x):
        return np.exp(-(x**2) / 2)


class HalfAtOnePoint(stats.rv_continuous):
    def _pdf(self, x):
        return np.full_like(x, 0.5)

    def _cdf(self, x):
        return (x + (x >= 0.3)) / 2


class TestMass:
    @pytest.mark.parametrize("prior", [Unnormalised()(), HalfAtOnePoint(a=0, b=1)()])
    def test_a_density_whose_mass_is_not_1(self, prior):
        with pytest.raises(ValueError, match="mass 1"):
            taken(prior)

    def test_von_mises_is_one_turn(self):
        prior = stats.vonmises(2, loc=1)
        expected = by_grid(prior.logpdf, 1, 3.9, 1 - np.pi, 1 + np.pi)
        assert posterior(prior, 1, 3.9).mean() == approx(expected)

    def test_vague_priors_have_mass_1(self):
        fit = pb.PoissonModel(stats.gamma(1e-3, scale=1e3)).fit([3, 4])
        assert fit.posterior().mean() == approx(7.001 / 2.001)
        fit = pb.BernoulliModel(stats.beta(1e-3, 1e-3)).fit(n=10, successes=0)
        assert fit.posterior().mean() == approx(1e-3 / 10.002)

    def test_censoring_is_a_point_mass(self):
        found = posterior(pz.Censored(pz.Normal(0, 1), 0, np.inf), 4, 0.2)
        slab = stats.truncnorm(-0.16 * 5**0.5, np.inf, 0.16, 5**-0.5)
        odds = stats.norm(0, 1.25**0.5).pdf(0.2) * stats.norm.sf(slab.a) / stats.norm.pdf(0.4)
        assert found.prob({0}) == approx(1 / (1 + odds))
        assert found.mean() == approx(slab.mean() * odds / (1 + odds))
        assert found.mean() == approx(0.1597, abs=1e-3)

    def test_censoring_at_both_ends(self):
        prior = taken(pz.Censored(pz.Normal(0, 1), -1, 2))
        assert [prior.prob({-1}), prior.prob({2})] == approx(stats.norm.sf([1, 2]))

    def test_a_hurdle_is_a_point_mass(self):
        found = pb.PoissonModel(pz.Hurdle(pz.Gamma(2, 1), 0.6)).fit([0, 0]).posterior()
        assert found.prob({0}) == approx(0.4 / (0.4 + 0.6 / 9))
        with pytest.raises(ValueError, match="positive values"):
            taken(pz.Hurdle(pz.Normal(0, 1), 0.6))

    def test_zero_inflation_far_from_the_rest(self):
        prior = taken(pz.ZeroInflatedPoisson(0.7, 5000))
        assert [prior.pdf(0), prior.mean()] == approx([0.3, 3500])

    @pytest.mark.parametrize("library", ["scipy", "preliz"])
    def test_a_narrow_component_is_seen(self, library):
        if library == "scipy":
            parts = [stats.Normal() * 1e-3 + 3, stats.Normal() * 10]
            prior = stats.Mixture(parts, weights=[0.02, 0.98])
        else:
            prior = pz.Mixture([pz.Normal(3, 1e-3), pz.Normal(0, 10)], [0.02, 0.98])
        twin = pb.Mixture([pb.Normal(3, 1e-3), pb.Normal(0, 10)], [0.02, 0.98])
        assert posterior(prior, 10, 2.5).mean() == approx(posterior(twin, 10, 2.5).mean())
        assert posterior(prior, 10, 2.5).mean() == approx(2.578037)

    def test_a_prediction_keeps_its_point_mass(self):
        model = pb.NormalMeanModel(pb.Finite([0.0, 1.0]))
        law = model.predict(lambda mu: pz.Censored(pz.Normal(mu, 1), 0, np.inf))
        assert law.prob({0}) == approx(stats.norm.sf([0, 1]).mean())

    def test_a_histogram_with_empty_bins(self):
        prior = stats.rv_histogram(([0, 1, 0, 0, 3, 0], np.arange(7)), density=True)
        for mean in (-5, 2.99, 3.01, 9):
            expected = by_grid(prior.logpdf, 20, mean, 1, 5)
            assert posterior(prior, 20, mean).mean() == approx(expected, abs=1e-5)

    def test_a_discrete_law_with_a_fractional_shift(self):
        assert taken(stats.poisson(3, loc=0.1)).mean() == approx(3.1)
        listed = stats.rv_discrete(values=([1, 2.5, 7], [0.2, 0.3, 0.5]))
        assert taken(listed(loc=1)).mean() == approx(5.45)


class TestFarData:
    @pytest.mark.parametrize(
        ("prior", "mean", "expected"),
        [
            (stats.laplace(), 1000, 999.9),
            (stats.laplace(5, 0.01), -1000, -990),
            (stats.hypsecant(), -2000, -1999.9),
            (stats.foldnorm(2), 100, 1002 / 11),
        ],
    )
    def test_a_log_density_that_underflows_is_continued(self, prior, mean, expected):
        assert posterior(prior, 10, mean).mean() == approx(expected, rel=1e-9)

    @pytest.mark.parametrize(
        "prior",
        [stats.rice(1), stats.kstwobign(), stats.dlaplace(8), pb.Mixture([stats.rice(1)])],
    )
    def test_or_else_the_data_are_refused(self, prior):
        assert posterior(prior, 10, 2).mean() > 0
        for mean in (500, [2, 500]):
            with pytest.raises(ValueError, match="reaches the data"):
                posterior(prior, 10, mean)

    @pytest.mark.parametrize("prior", [stats.logistic(5, 1e-3), stats.t(3, 5, 1e-3)])
    def test_a_narrow_posterior_far_from_the_prior(self, prior):
        found = posterior(prior, 1e8, 1e6)
        slope = prior.logpdf(1e6 + 0.5) - prior.logpdf(1e6 - 0.5)
        assert found.mean() == approx(1e6 + slope / 1e8, abs=1e-7)
        assert found.std() == approx(1e-4, rel=1e-4)

    @pytest.mark.parametrize("n", [1e6, 1e8])
    def test_a_conflict_beyond_floating_point_is_right_or_refused(self, n):
        with contextlib.suppress(ValueError):
            found = posterior(stats.norm(5, 1e-3), n, 1e6).median()
            assert found == approx((5e6 + n * 1e6) / (1e6 + n), abs=1e-5)

    def test_a_discrete_prior_lists_values_as_far_as_the_data(self):
        k, model = np.arange(1, 3000), pb.PoissonModel(stats.poisson(5))
        logs = stats.poisson.logpmf(k, 5) + stats.poisson.logpmf(40_000, 100 * k)
        fit = model.fit(n=100, total=40_000)
        assert fit.posterior().mean() == approx(weighted_mean(k, logs))
        assert fit.posterior().mean() == approx(383.368, abs=0.01)
        assert "Evidence for" in str(fit.evidence("rate", 383))
        batch = model.fit(n=[100, 0], total=[40_000, 0])
        assert batch.posterior().mean() == approx([weighted_mean(k, logs), 5])
        pieces = model.fit(n=1, total=3).update(n=99, total=39_997)
        assert pieces.posterior().mean() == approx(weighted_mean(k, logs))

    def test_and_downward_and_in_a_mixture(self):
        k, wide = np.arange(9000), stats.poisson(5000)
        logs = np.logaddexp(wide.logpmf(k), stats.poisson.logpmf(k, 6000)) - (k - 90) ** 2 / 2
        found = posterior(pb.Mixture([wide, stats.poisson(6000)]), 1, 90)
        assert found.mean() == approx(weighted_mean(k, logs))

    @pytest.mark.parametrize("first", [stats.poisson(5), stats.rice(1)])
    def test_a_posterior_as_the_next_prior(self, first):
        earlier = posterior(first, 1, 3)
        assert posterior(earlier, 1, 4).mean() == approx(posterior(first, 2, 3.5).mean())
        with pytest.raises(ValueError, match=r"reach(es)? the data"):
            posterior(earlier, 100, 900)

    def test_too_many_values(self):
        with pytest.raises(ValueError, match="1,000,000 values"):
            pb.PoissonModel(stats.poisson(5)).fit(n=1, total=1e9)


class TestWhatTheSourceGetsWrong:
    def test_moments(self):
        prior, truth = taken(pz.Truncated(pz.Normal(0, 1), 1, None)), stats.truncnorm(1, np.inf)
        assert [prior.mean(), prior.std()] == approx([truth.mean(), truth.std()])
        assert taken(stats.levy_l()).mean() == -np.inf
        assert np.isnan(taken(stats.t(0.5)).mean())
        assert taken(stats.t(2)).std() == np.inf
        assert taken(stats.pareto(2.001)).std() == approx(stats.pareto(2.001).std())

    def test_quantiles(self):
        source = pz.VonMises(2, 3)  # its density is on (-π, π), and its quantiles are around mu
        median = taken(source).median()
        assert integrate.quad(stats.vonmises(3, 2).pdf, -np.pi, median)[0] == approx(0.5)

    def test_remote_tails(self):
        assert taken(pz.Gamma(2, 1)).sf([30, 60]) / stats.gamma(2).sf([30, 60]) == approx(1)


SCIPY = [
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
    stats.gamma(3, 1, 2),
    stats.gamma(1e-3, scale=1e3),
    stats.chi2(3, 1, 2),
    stats.expon(1, 2),
    stats.invgamma(3, 1, 2),
    stats.lognorm(0.5, 1, 2),
    stats.halfnorm(1, 2),
    stats.halfcauchy(1, 2),
    stats.weibull_min(3, 1, 2),
    stats.pareto(3, 1, 2),
    stats.Normal(),
    NORMAL,
    3 - 2 * NORMAL,
    stats.Uniform(a=1, b=4),
    1 - 2 * stats.Uniform(a=1, b=4),
]
# Each of PreliZ's continuous laws that PyMC has, in each of its parameterisations.
PRELIZ = {
    "AsymmetricLaplace": ["kappa mu b", "q mu b"],
    "Beta": ["alpha beta", "mu sigma", "mu nu"],
    "Cauchy": ["alpha beta"],
    "ChiSquared": ["nu"],
    "ExGaussian": ["mu sigma nu"],
    "Exponential": ["lam", "scale"],
    "Gamma": ["alpha beta", "mu sigma"],
    "Gumbel": ["mu beta"],
    "HalfCauchy": ["beta"],
    "HalfNormal": ["sigma", "tau"],
    "HalfStudentT": ["nu sigma", "nu lam"],
    "InverseGamma": ["alpha beta", "mu sigma"],
    "Kumaraswamy": ["a b"],
    "Laplace": ["mu b"],
    "Logistic": ["mu s"],
    "LogitNormal": ["mu sigma", "mu tau"],
    "LogNormal": ["mu sigma"],
    "Moyal": ["mu sigma"],
    "Normal": ["mu sigma", "mu tau"],
    "Pareto": ["alpha m"],
    "Rice": ["nu sigma", "b sigma"],
    "SkewNormal": ["mu sigma alpha", "mu tau alpha"],
    "SkewStudentT": ["mu sigma a b", "mu lam a b"],
    "StudentT": ["nu mu sigma", "nu mu lam"],
    "Triangular": ["lower c upper"],
    "TruncatedNormal": ["mu sigma lower upper"],
    "Uniform": ["lower upper"],
    "VonMises": ["mu kappa"],
    "Wald": ["mu lam", "mu phi", "lam phi"],
    "Weibull": ["alpha beta"],
}
VALUES = {"mu": 0.4, "sigma": 0.3, "q": 0.2, "lower": 0.1, "c": 0.6, "alpha": 3.0, "a": 4.0}


def assert_pymc_has_the_density_of(source):
    model = pb.NormalMeanModel(source)
    x = model.prior.ppf([0.6, 0.8, 0.99] if model.prior.ppf(0.02) < 1e-99 else [0.02, 0.4, 0.97])
    mu = model.to_pymc([1.0])["mu"]
    value = pytensor.tensor.scalar()
    density = pytensor.function([value], pm.logp(mu, value), mode=Mode("py", None))
    assert [density(point) for point in x] == approx(source.logpdf(x), abs=1e-6)


class TestTranslation:
    @pytest.mark.parametrize("source", SCIPY)
    def test_scipy(self, source):
        assert_pymc_has_the_density_of(source)

    @pytest.mark.parametrize(
        ("kind", "names"), [(kind, names) for kind in PRELIZ for names in PRELIZ[kind]]
    )
    def test_preliz(self, kind, names):
        arguments = {name: VALUES.get(name, 2.5) for name in names.split()}
        assert_pymc_has_the_density_of(getattr(pz, kind)(**arguments))

    def test_no_shared_name_is_left_out(self):
        shared = {
            kind.__name__ for kind in pz.distributions.all_continuous if hasattr(pm, kind.__name__)
        }
        assert shared == set(PRELIZ)

    def test_a_name_is_not_trusted(self):
        class Normal(pz.Laplace):
            @property
            def params_dict(self):
                return {"mu": self.mu, "sigma": self.b}

        class Shifted(type(stats.norm)):
            def _logpdf(self, x):
                return super()._logpdf(x - 1)

        for impostor in (Normal(0, 1), Shifted(name="norm")()):
            with pytest.raises(TypeError, match="cannot be translated"):
                pb.NormalMeanModel(impostor).to_pymc([1.0])


@pytest.mark.parametrize(("mu", "sigma"), [(0.3, 0.1), (0.35, 0.15), (0.7, 0.3), (0.1, 0.07)])
def test_a_normal_cut_to_the_unit_interval_may_round_past_its_ends(mu, sigma):
    prior = stats.truncnorm((0 - mu) / sigma, (1 - mu) / sigma, mu, sigma)
    posterior = pb.BernoulliModel(prior).fit(n=24, successes=14).posterior("theta")
    x = np.linspace(0, 1, 20_001)
    weights = stats.norm(mu, sigma).pdf(x) * stats.binom.pmf(14, 24, x)
    assert posterior.mean() == pytest.approx(np.average(x, weights=weights), rel=1e-9)


@pytest.mark.parametrize("shape", [0.2, 0.5])
def test_a_prior_with_two_poles_ties_no_successes_with_no_failures(shape):
    fit = pb.BernoulliModel(stats.beta(shape, shape)).fit(n=5000, successes=0)
    assert fit.check_prior()["theta"].p_value == pytest.approx(1, abs=1e-9)
