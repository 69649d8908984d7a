"""The short rules that serve batches and planning, against slower ways to the same numbers."""

from itertools import pairwise

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import integrate, optimize, special, stats

import ppl_bayes as pb

PRIORS = {
    "heavy": stats.cauchy(0, 0.7),
    "narrow": stats.t(3, 0, 0.01),
    "light": stats.logistic(0, 0.05),
    "corner": stats.laplace(0.2),
    "corners": stats.trapezoid(0.2, 0.7, -3, 50),
    "spike": pb.Mixture([stats.t(5, 3, 1e-3), stats.t(5)], [0.01, 0.99]),
}


class TestBatchesOfEvidence:
    @pytest.mark.parametrize("prior", PRIORS.values(), ids=PRIORS)
    def test_a_batch_gives_what_each_member_gives_alone(self, prior):
        model, means = pb.NormalMeanModel(prior), np.array([0.1, -2.0, 3.0, 40.0, 0.3])
        sizes = np.array([1, 20, 400, 5, 10**7])
        batch = model.fit(n=sizes, mean=means).evidence("mu", 0.3).log_ratio
        fits = (model.fit(n=n, mean=mean) for n, mean in zip(sizes, means, strict=True))
        assert batch == approx([fit.evidence("mu", 0.3).log_ratio for fit in fits], 1e-10, 1e-9)

    def test_counts_agree_with_the_conjugate_formula(self):
        data = {"exposure": [0.1, 3, 3, 1e6, 50], "total": [0, 0, 7, 10**6, 5000]}
        ours, theirs = (
            pb.PoissonModel(prior).fit(**data).evidence("rate", 1).log_ratio
            for prior in (stats.gamma(2.5, scale=2), pb.Gamma(2.5, 0.5))
        )
        assert ours == approx(theirs, 1e-10, 1e-9)

    def test_priors_by_name_keep_the_second_peak_of_a_conflict(self):
        model = pb.NormalModel({"mu": pb.Normal(0, 1), "sigma": stats.halfcauchy()})
        rows = np.random.default_rng(0).normal([[0], [6], [9], [12], [40]], 0.5, (5, 12))
        batch = model.fit(rows.ravel(), by=np.arange(5).repeat(12)).log_marginal
        assert np.asarray(batch) == approx([model.fit(row).log_marginal for row in rows], abs=1e-9)

    @pytest.mark.parametrize("prior", [pb.Beta(2.3, 0.7), stats.triang(0.3), pb.Finite([0.1, 0.7])])
    def test_no_data_have_probability_one(self, prior):
        assert pb.BernoulliModel(prior).fit([]).log_marginal == 0


def test_a_predictive_is_right_in_its_bulk_and_its_tails():
    model = pb.PoissonModel(stats.gamma(2.5, scale=2))
    k, predictive = np.array([0, 3, 20, 150, 400]), model.fit(n=4, total=9).predictive(3)
    assert predictive.logpdf(k) == approx(stats.nbinom.logpmf(k, 11.5, 4.5 / 7.5), 1e-10)
    assert predictive.sf(k) == approx(stats.nbinom.sf(k, 11.5, 4.5 / 7.5), 1e-9, 0)


def test_a_predictive_keeps_a_slight_spike_of_the_posterior():
    fit = pb.NormalMeanModel(stats.t(3, 0, 0.01)).fit(n=7, mean=3.2)
    cuts = [-9, -0.1, -0.01, 0, 0.01, 0.1, 1, 3, 9]

    def area(f):
        return mp.quad(
            lambda mu: f(mu) * mp.exp(-3.5 * (mu - 3.2) ** 2) / (3e-4 + mu**2) ** 2, cuts
        )

    wanted = area(lambda mu: mp.npdf(-2, mu, 1)) / area(lambda mu: 1)
    assert fit.predictive().pdf(-2) == approx(float(wanted), 1e-9, 0)


def test_a_batch_of_prior_checks_agrees_with_the_formula():
    data = {"n": [5, 5, 9, 5, 9, 30], "mean": [0.2, -3, 1, 9, -0.1, 2]}
    ours, theirs = (
        pb.NormalMeanModel(prior).fit(**data).check_prior()["mu"].p_value
        for prior in (stats.gennorm(2, 1, 2**0.5), pb.Normal(1, 1))
    )
    assert ours == approx(theirs, 1e-7, 0)


def test_a_large_batch_keeps_its_order_and_shape():
    a, b = np.random.default_rng(0).uniform(2, 500, (2, 3, 6000))
    interval = pb.Beta(a, b).interval(0.9)
    assert np.allclose(special.betainc(a, b, [interval.lower, interval.upper]).T, [0.05, 0.95])


def test_regressions_that_share_a_design_are_fitted_as_each_is_alone():
    rng, model = (
        np.random.default_rng(0),
        pb.RegressionModel("y ~ x", pb.NormalGamma([0, 0], 2, 3, 4)),
    )
    rows = pd.DataFrame({"x": np.tile([1.0, 2, 4, 9], 60), "y": rng.normal(size=240)})
    batch, alone = model.fit(rows, by=np.arange(60).repeat(4)), model.fit(rows[28:32])
    for name in "x", "sigma":
        assert float(batch.posterior(name).ppf(0.2)[7]) == approx(alone.posterior(name).ppf(0.2))


class TestPlanning:
    def test_a_category_is_planned_for_as_a_sum_over_all_tables_would(self):
        alpha, n, value = np.array([2.0, 1, 3]), 12, 0.3
        tables = np.array([(i, j, n - i - j) for i in range(n + 1) for j in range(n + 1 - i)])
        rest = stats.betabinom.pmf(tables[:, 1], n - tables[:, 0], *alpha[1:])
        given = stats.binom.pmf(tables[:, 0], n, value) * rest
        against = given @ (given <= stats.dirichlet_multinomial.pmf(tables, alpha, n))
        bias = pb.MultinomialModel(pb.Dirichlet(alpha)).bias(0, value, n=n, delta=0.2)
        assert (bias.against, bias.mcse) == (approx(against), 0)

    @pytest.mark.parametrize("prior", [pb.Beta(2, 3), stats.beta(2, 3)], ids=["ours", "scipy"])
    def test_the_bias_against_estimation_is_the_mass_outside_the_plausible_regions(self, prior):
        totals, n = np.arange(10), 9
        fits = pb.BernoulliModel(pb.Beta(2, 3)).fit(n=n, successes=totals)
        outside = 1 - fits.relative_belief("theta").plausible.prob
        found = pb.BernoulliModel(prior).bias("theta", n=n, delta=0.2).against
        assert found == approx(stats.betabinom.pmf(totals, n, 2, 3) @ outside, abs=1e-6)

    @pytest.mark.parametrize(
        ("model", "value", "delta", "bounds"),
        [
            (pb.BernoulliModel(pb.Beta(200, 200)), None, 0.4, (0.4, 0.9)),
            (pb.PoissonModel(pb.Gamma(3, 5)), None, 0.8, (0.3, 0.1)),
            (pb.BernoulliModel(stats.beta(1, 2)), 0.01, 0.3, (0.3, 0.1)),
            (
                pb.TableModel(pb.Finite([1, 2]), {1: [0.7, 0.3, 0], 2: [0.3, 0.6, 0.1]}),
                1,
                None,
                (0.1, 0.1),
            ),
        ],
        ids=["narrow", "rate", "rare", "table"],
    )
    def test_a_search_that_skips_sizes_finds_the_first_doubling(self, model, value, delta, bounds):
        psi, (against, in_favor) = model.parameters[0], bounds
        n = model.sample_size(psi, value, delta=delta, against=against, in_favor=in_favor).n
        curve = model.bias(psi, value, n=np.arange(1, 2 * n + 1), delta=delta)
        passes = (curve.against <= against) & (curve.in_favor <= in_favor)
        assert n == next(m for m in range(1, n + 1) if passes[m - 1 : 2 * m].all())


class TestContrasts:
    def test_quantiles_under_a_prior_with_a_corner(self):
        model, means = pb.NormalMeanModel(stats.laplace()), (0.4, -0.1)
        a, b = (model.fit(n=6, mean=mean) for mean in means)
        x = pb.contrast(a, b).posterior("difference").ppf(0.025)

        def weight(mu, mean):
            return np.exp(-abs(mu) - 3 * (mu - mean) ** 2)

        def area(f, high=6):
            return integrate.quad(f, -6, high, points=[min(0, high), min(-x, high)], epsabs=1e-12)[
                0
            ]

        below = area(lambda v: weight(v, means[1]) * area(lambda u: weight(u, means[0]), v + x))
        totals = [area(lambda u, mean=mean: weight(u, mean)) for mean in means]
        assert below / np.prod(totals) == approx(0.025, abs=1e-9)

    def test_evidence_under_a_prior_that_ends_inside_the_range(self):
        model = pb.NormalMeanModel(stats.uniform(-5, 10))
        found = pb.contrast(model.fit(n=8, mean=0.9), model.fit(n=8, mean=0)).evidence(
            "difference", 0
        )
        assert found.ratio == approx(10 * stats.norm.pdf(0, 0.9, 0.5))

    def test_the_absolute_risk_of_a_difference_that_piles_up_at_zero(self):
        model = pb.BernoulliModel(pb.Beta(0.1, 0.1))
        fits = (model.fit(n=n, successes=0) for n in (5, 9))
        found = pb.contrast(*fits).decide("difference", "absolute")

        def between(x):
            a, b = special.betainc(0.1, [5.1, 9.1], np.clip([float(x) + shift, float(x)], 0, 1))
            return a * (1 - b) + b * (1 - a)

        shift = found.action
        assert found.risk == approx(float(mp.quad(between, [-shift, 0, 1e-6, 1e-3, 0.1, 1])), 1e-10)

    @pytest.mark.parametrize(
        ("name", "of"),
        [
            ("difference", lambda b: 0.3 - b),
            ("ratio", lambda b: 0.3 / b),
            ("odds_ratio", lambda b: 3 / 7 * (1 - b) / b),
        ],
    )
    def test_a_point_mass_against_a_density(self, name, of):
        a, b = (pb.BernoulliModel(p).fit([]) for p in (pb.Finite([0.3]), pb.Beta(4, 3)))
        law, other = pb.contrast(a, b).posterior(name), stats.beta(4, 3)
        x = of(other.isf([0.01, 0.6]))
        assert law.cdf(x) == approx([0.01, 0.6])
        assert law.pdf(x) == approx((law.cdf(x + 1e-6) - law.cdf(x - 1e-6)) / 2e-6)
        assert law.pdf(-0.9) == 0
        assert law.mean() == approx(other.expect(of))
        assert law.std() ** 2 == approx(other.expect(lambda b: of(b) ** 2) - law.mean() ** 2)


def test_quantiles_on_both_sides_of_point_masses():
    law = pb.Mixture([pb.Finite([0.0, 2.0]), pb.Gamma(1, 1)], [0.3, 0.7])
    assert list(law.ppf([0.01, 0.15, 0.8])) == [0, 0, 2]
    for p in 0.1501, 0.5, 0.95, 1 - 1e-9:
        x = optimize.brentq(lambda x, p=p: 0.7 * np.exp(-x) + 0.15 * (x < 2) - (1 - p), 0, 50)
        assert law.ppf(p) == approx(x)


class TestContrastsWithCorners:
    def test_a_region_has_its_content_and_one_density_at_its_ends(self):
        model, counts = pb.BernoulliModel(stats.triang(0.3)), (12, 8)
        law = pb.contrast(*(model.fit(n=30, successes=k) for k in counts), "theta").posterior(
            "ratio"
        )

        def area(f, high, *corners):
            inner = [x for x in corners if x < high]
            return integrate.quad(f, 0, high, points=inner, epsabs=0, epsrel=1e-12)[0]

        def kernel(k):
            return lambda x: max(min(x / 0.3, (1 - x) / 0.7), 0) * x**k * (1 - x) ** (30 - k)

        a, b = map(kernel, counts)
        total = area(a, 1, 0.3) * area(b, 1, 0.3)

        def density(r):
            return area(lambda x: x * a(r * x) * b(x), min(1, 1 / r), 0.3, 0.3 / r) / total

        region = law.hpd()
        assert density(region.lower) == approx(density(region.upper), 1e-9)
        content = integrate.quad(density, region.lower, region.upper, points=[1], epsabs=1e-11)[0]
        assert content == approx(0.95, abs=1e-10)

    def test_a_marginal_of_priors_by_name_keeps_its_corner(self):
        model = pb.NormalModel({"mu": stats.laplace(), "sigma": stats.lognorm(1)})
        rows = np.random.default_rng(3).normal([[0.4], [0.1]], 1, (2, 30))
        law = pb.contrast(*map(model.fit, rows), "mu").posterior("ratio")
        sigma = np.geomspace(0.3, 5, 80)[:, None]
        weights = stats.norm.pdf(np.log(sigma)) * sigma**-30

        def below_zero(x):
            def density(mu):
                return np.sum(weights * np.exp(-np.sum((x - mu) ** 2) / 2 / sigma**2 - abs(mu)))

            left, right = (
                integrate.quad(density, *ends, epsabs=0)[0] for ends in ((-3, 0), (0, 3))
            )
            return left / (left + right)

        a, b = map(below_zero, rows)
        assert law.cdf(0) == approx(a * (1 - b) + b * (1 - a), abs=2e-8)


def test_a_difference_has_evidence_under_a_point_mass_with_a_heavy_slab():
    slab, means = stats.cauchy(0, 0.7), (0.45, 0.2)
    model = pb.NormalMeanModel(pb.Mixture([pb.Finite([0.0]), slab], [0.5, 0.5]))
    both = pb.contrast(*(model.fit(n=30, mean=mean) for mean in means), "mu")
    ratio = 1
    for likelihood in (stats.norm(mean, 30**-0.5).pdf for mean in means):
        x = np.linspace(-2, 3, 501)
        ratio *= 2 / (1 + np.trapezoid(likelihood(x) * slab.pdf(x), x) / likelihood(0))
    assert both.evidence("difference", 0).log_ratio == approx(np.log(ratio), 1e-9)


def test_a_mixture_has_quantiles_and_a_region_in_two_pieces():
    parts = stats.norm(0, 1), stats.norm(5, 0.5)
    law = pb.Mixture([pb.Normal(0, 1), pb.Normal(5, 0.5)], [0.6, 0.4])

    def blend(name, x):
        return 0.6 * getattr(parts[0], name)(x) + 0.4 * getattr(parts[1], name)(x)

    for p in 0.01, 0.3, 0.6, 0.9:
        assert blend("cdf", law.ppf(p)) == approx(p, 1e-13)
    ends = np.ravel(law.hpd(0.9).intervals)
    assert blend("cdf", ends) @ [-1, 1, -1, 1] == approx(0.9, 1e-12)
    assert blend("pdf", ends) == approx(blend("pdf", ends[0]), 1e-10)


def test_a_normal_prior_with_a_heavy_part_can_be_checked():
    prior = pb.Mixture([pb.Normal(0, 1), stats.cauchy(0, 0.1)], [0.25, 0.75])
    check = pb.NormalMeanModel(prior).fit(n=30, mean=0.3).check_prior()["mu"]
    heavy = integrate.quad(special.voigt_profile, 0, 0.3, (30**-0.5, 0.1))[0]
    light = stats.norm(0, np.sqrt(1 + 1 / 30)).cdf(0.3) - 0.5
    assert check.p_value == approx(1 - 2 * (0.25 * light + 0.75 * heavy), 1e-8)


def test_a_far_conflict_under_a_mixture_counts_both_tails():
    prior = pb.Mixture([pb.Gamma(30, 10), stats.gamma(30, scale=0.1)], [0.35, 0.65])
    sizes, totals = np.array([200, 100]), np.array([0, 3000])
    found = pb.PoissonModel(prior).fit(n=sizes, total=totals).check_prior()["rate"].p_value
    for n, total, p in zip(sizes, totals, found, strict=True):
        masses = stats.nbinom(30, 10 / (10 + n)).pmf(np.arange(20_000))
        assert p == approx(masses[masses <= masses[total]].sum(), rel=1e-8, abs=0)


@pytest.mark.parametrize("spread", [0, 0.1])
def test_a_mean_between_two_distant_peaks_counts_the_valley(spread):
    peaks = [pb.Normal(mu, spread) if spread else pb.Finite([mu]) for mu in (-10, 10)]
    check = pb.NormalMeanModel(pb.Mixture(peaks, [0.5, 0.5])).fit(n=1, mean=1).check_prior()
    right = 2 * stats.norm(10, np.hypot(1, spread)).cdf(1)
    assert check["mu"].p_value == approx(right, rel=1e-7, abs=0)


def test_a_count_between_two_listed_rates_counts_the_valley():
    fit = pb.BernoulliModel(pb.Finite([0.1, 0.9])).fit(n=500, successes=[150, 200])
    masses = stats.binom.pmf(np.arange(501), 500, [[0.1], [0.9]]).mean(axis=0)
    right = [masses[k : 501 - k].sum() for k in (150, 200)]
    assert fit.check_prior()["theta"].p_value == approx(right, rel=1e-9, abs=0)


STEPS = np.array([1, 3, 5, 2, 6, 2, 1])
ROULETTE = stats.rv_histogram((STEPS, np.linspace(0, 1, 8))).freeze()


def test_a_contrast_under_a_histogram_prior_matches_a_sum_over_its_bins():
    model, edges = pb.BernoulliModel(ROULETTE), np.linspace(0, 1, 8)
    law = pb.contrast(*(model.fit(n=10, successes=k) for k in (3, 6))).posterior("difference")

    def density(u, k):
        shape = stats.beta(k + 1, 11 - k)
        return ROULETTE.pdf(u) * shape.pdf(u) / (STEPS @ np.diff(shape.cdf(edges)) / STEPS.mean())

    def both(u, d):
        return density(u + d, 3) * density(u, 6)

    for d in np.linspace(-0.7, 0.3, 11):
        cuts = np.unique(np.clip([edges, edges - d], 0, 1))
        right = sum(integrate.fixed_quad(both, *ends, (d,), 20)[0] for ends in pairwise(cuts))
        assert law.pdf(d) == approx(right, rel=3e-10)


@pytest.mark.parametrize("prior", [stats.triang(0.3), stats.trapezoid(0.2, 0.6)])
def test_a_batch_of_contrasts_under_a_prior_with_corners_equals_its_members(prior):
    model, sizes, first, second = pb.BernoulliModel(prior), [0, 10, 20], [0, 3, 5], [0, 5, 11]

    def strength(n, a, b):
        fits = (model.fit(n=n, successes=k) for k in (a, b))
        return pb.contrast(*fits).evidence("odds_ratio", 1).strength

    each = list(map(strength, sizes, first, second))
    assert each[0] == approx(1, abs=1e-12)
    assert strength(sizes, first, second) == approx(each, abs=1e-9)


def test_with_no_data_every_value_of_a_contrast_ties():
    empty = pb.NormalModel({"mu": pb.Normal(0, 1), "sigma": stats.halfnorm()}).fit()
    found = pb.contrast(empty, empty, psi="mu").evidence("difference", 0.7)
    assert (found.ratio, found.strength) == approx((1, 1), abs=1e-12)
