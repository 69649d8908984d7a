"""Priors by name, the reference prior, standard errors and trials, against independent answers."""

import mpmath
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats

import ppl_bayes as pb

X = np.random.default_rng(0).normal(3, 2, 9)
HALF = stats.halfnorm(scale=5)
SIGMAS = np.exp(np.arange(-2, 4.5, 0.01))


def table(n=18, seed=1):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=n), "g": list("abc") * (n // 3)})
    return frame.assign(y=rng.normal(1 + 2 * frame.x + (frame.g == "c"), 1.5))


def design(frame):
    return np.column_stack([np.ones(len(frame)), frame.x, frame.g == "b", frame.g == "c"])


def on_sigmas(log_density):
    """Give a prior's log masses on the grid, which is even in log sigma."""
    return log_density(SIGMAS) + np.log(SIGMAS * 0.01)


def normal_grid(x, mus, mu_logs, sigmas, sigma_logs):
    """Give the log marginal likelihood, and the posterior masses with a row for each mu."""
    logs = mu_logs[:, None] + sigma_logs
    logs = logs + sum(stats.norm.logpdf(value, mus[:, None], sigmas) for value in x)
    return special.logsumexp(logs), special.softmax(logs)


def line_of(prior, lower=-25, upper=30):
    mus = np.arange(lower, upper, 0.1)
    return mus, prior.logpdf(mus) + np.log(0.1)


@pytest.mark.parametrize(
    ("mu", "name", "power", "spread"),
    [
        (stats.norm(0, 10), "sigma", 1, HALF),
        (stats.norm(-8, 1), "sigma", 1, stats.halfcauchy(scale=1)),
        (stats.norm(0, 10), "sigma2", 2, stats.invgamma(2, scale=3)),
        (stats.norm(0, 10), "precision", -2, stats.gamma(2, scale=0.5)),
        (stats.t(3, 0, 2), "sigma", 1, HALF),
    ],
)
def test_a_normal_model_matches_a_grid(mu, name, power, spread):
    fit = pb.NormalModel({name: spread, "mu": mu}).fit(X)
    mus, logs = line_of(mu)
    sigma_logs = on_sigmas(
        lambda s: spread.logpdf(s**power) + np.log(abs(power) * s ** (power - 1))
    )
    log_marginal, mass = normal_grid(X, mus, logs, SIGMAS, sigma_logs)
    of_mu, new = mass.sum(axis=1), fit.predictive().cdf(1)

    assert fit.log_marginal == pytest.approx(log_marginal, abs=1e-6)
    assert fit.posterior("mu").mean() == pytest.approx(of_mu @ mus, rel=1e-6)
    assert fit.posterior("sigma").mean() == pytest.approx(mass.sum(axis=0) @ SIGMAS, rel=1e-6)
    assert fit.evidence("mu", mus[270]).ratio == pytest.approx(of_mu[270] / np.exp(logs[270]), 1e-5)
    assert new == pytest.approx(
        np.sum(mass * stats.norm.cdf(1, mus[:, None], SIGMAS)),
        abs=1e-6 + 4 * getattr(new, "mcse", 0),
    )


def test_a_point_mass_by_name():
    slab = stats.norm(0, 3)
    spike = pb.Mixture([pb.Finite([0]), pb.Normal(0, 3)], [0.8, 0.2])
    fit = pb.NormalModel({"mu": spike, "sigma": HALF}).fit(X)
    mus, logs = line_of(slab)
    mus, logs = np.append(0, mus), np.append(np.log(0.8), np.log(0.2) + logs)
    log_marginal, mass = normal_grid(X, mus, logs, SIGMAS, on_sigmas(HALF.logpdf))

    assert fit.log_marginal == pytest.approx(log_marginal, abs=1e-7)
    assert fit.posterior("mu").prob({0}) == pytest.approx(mass[0].sum(), rel=1e-6)
    assert fit.evidence("mu", 0).ratio == pytest.approx(mass[0].sum() / 0.8, rel=1e-6)
    assert fit.posterior("sigma").mean() == pytest.approx(mass.sum(axis=0) @ SIGMAS, rel=1e-6)


def test_a_mixture_and_listed_values_by_name():
    mixture = pb.Mixture([pb.Normal(-2, 1), pb.Normal(6, 2)], [0.7, 0.3])
    fit = pb.NormalModel({"mu": mixture, "sigma": pb.Finite([1, 2, 4], [0.5, 0.3, 0.2])}).fit(X)
    mus = np.arange(-15, 20, 0.05)
    logs = np.log(0.05 * (0.7 * stats.norm.pdf(mus, -2, 1) + 0.3 * stats.norm.pdf(mus, 6, 2)))
    log_marginal, mass = normal_grid(X, mus, logs, np.array([1, 2, 4]), np.log([0.5, 0.3, 0.2]))

    assert fit.log_marginal == pytest.approx(log_marginal, abs=1e-8)
    assert fit.posterior("sigma").pdf([1, 2, 4]) == pytest.approx(mass.sum(axis=0), rel=1e-7)
    assert fit.posterior("mu").mean() == pytest.approx(mass.sum(axis=1) @ mus, rel=1e-7)


def test_a_batch_of_priors_by_name():
    widths = xr.DataArray([0.5, 10], coords={"prior": ["tight", "wide"]})
    batch = pb.NormalModel({"mu": pb.Normal(0, widths), "sigma": HALF}).fit(X)
    for label, width in widths.to_series().items():
        mus, logs = line_of(stats.norm(0, width))
        log_marginal, mass = normal_grid(X, mus, logs, SIGMAS, on_sigmas(HALF.logpdf))
        assert batch.log_marginal.sel(prior=label) == pytest.approx(log_marginal, abs=1e-6)
        mean = batch.posterior("mu").mean().sel(prior=label)
        assert mean == pytest.approx(mass.sum(axis=1) @ mus, rel=1e-6)


def linear_answer(rows, y, mean, sd):
    """Give log m(y) and the coefficients' moments, from the normal equations in 60 digits."""
    logs, firsts, seconds, sigmas = [], [], [], SIGMAS[::8]
    with mpmath.workdps(60):
        x = mpmath.matrix(rows.tolist()) * mpmath.diag(sd)
        rest = mpmath.matrix(list(y)) - mpmath.matrix(rows.tolist()) * mpmath.matrix(mean)
        gram, cross, squares = x.T * x, x.T * rest, (rest.T * rest)[0]
        for variance in map(mpmath.mpf, sigmas**2):
            covariance = (mpmath.eye(len(sd)) + gram / variance) ** -1
            z = covariance * cross / variance
            misfit = (squares - (cross.T * z)[0]) / variance
            volume = mpmath.log(mpmath.det(covariance) / (2 * mpmath.pi * variance) ** len(y))
            logs.append(float(volume - misfit) / 2)
            firsts.append([float(m + s * v) for m, s, v in zip(mean, sd, z, strict=True)])
            seconds.append([float(s**2 * covariance[i, i]) for i, s in enumerate(sd)])
    logs = np.array(logs) + HALF.logpdf(sigmas) + np.log(0.08 * sigmas)
    weights, firsts = special.softmax(logs), np.array(firsts)
    centre = weights @ firsts
    return special.logsumexp(logs), centre, np.sqrt(weights @ (seconds + (firsts - centre) ** 2))


@pytest.mark.parametrize(
    ("second", "sd"),
    [
        (lambda f: (f.g == "c") * 1.0, [10, 2, 1]),
        (lambda f: 1e9 * f.x**2, [1e6, 1e-3, 1e-8]),
        (lambda f: 1e6 + f.x**2, [1e7, 10, 10]),
        (lambda f: f.x + 1e-9 * f.x**2, [10, 1e4, 1e4]),
        (lambda f: f.x, [10, 2, 1]),
    ],
    ids=["plain", "badly scaled", "far from 0", "nearly collinear", "collinear"],
)
def test_a_regression_matches_long_arithmetic(second, sd):
    frame, mean, terms = table().assign(z=second), [0, 1, 0], ["Intercept", "x", "z"]
    priors = dict(zip(terms, map(pb.Normal, mean, sd), strict=True))
    fit = pb.RegressionModel("y ~ x + z", {"sigma": HALF} | priors).fit(frame)
    rows = np.column_stack([np.ones(len(frame)), frame.x, frame.z])
    log_marginal, centres, spreads = linear_answer(rows, frame.y, mean, sd)

    assert fit.log_marginal == pytest.approx(log_marginal, abs=1e-6)
    for term, centre, spread in zip(terms, centres, spreads, strict=True):
        assert fit.posterior(term).mean() == pytest.approx(centre, abs=1e-6 * spread)
        assert fit.posterior(term).std() == pytest.approx(spread, rel=1e-6)


def test_a_factor_covers_its_terms_unless_one_has_its_own():
    frame = table()
    priors = {"Intercept": pb.Normal(0, 10), "x": stats.norm(1, 2), "sigma": HALF}
    for own, last in ({}, 0.5), ({"g[T.c]": pb.Normal(0, 3)}, 3):
        fit = pb.RegressionModel("y ~ x + g", priors | own | {"g": pb.Normal(0, 0.5)}).fit(frame)
        expected = linear_answer(design(frame), frame.y, [0, 1, 0, 0], [10, 2, 0.5, last])
        assert fit.log_marginal == pytest.approx(expected[0], abs=1e-7)
        assert fit.posterior("g[T.c]").mean() == pytest.approx(expected[1][3], rel=1e-6)


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"mu": pb.Normal(0, 1)}, "'sigma', but it has none"),
        ({"mu": pb.Normal(0, 1), "sd": HALF}, "'sd' is not among"),
        ({"mu": pb.Normal(0, 1), "sigma": HALF, "precision": HALF}, "'sigma' and 'precision'"),
        ({"mu": pb.Normal(0, 1), "sigma": pb.Normal(0, 1)}, "support"),
        ({"mu": pb.Normal(0, 1), "sigma": pb.Finite([0, 1])}, "support"),
    ],
)
def test_wrong_priors_by_name_are_refused(priors, message):
    with pytest.raises(ValueError, match=message):
        pb.NormalModel(priors)


def test_a_coefficient_needs_a_normal_prior():
    priors = {"Intercept": pb.Normal(0, 1), "x": stats.laplace(), "sigma": HALF}
    with pytest.raises(TypeError, match=r"prior\['x'\] must be normal"):
        pb.RegressionModel("y ~ x", priors).fit(table())


def ends(region):
    return np.ravel([region.lower, region.upper])


def test_the_reference_prior_gives_the_classical_intervals():
    n, fit = len(X), pb.NormalModel("reference").fit(X)
    squares, new = (n - 1) * X.var(ddof=1), stats.t(n - 1, X.mean(), stats.sem(X) * (n + 1) ** 0.5)
    known = pb.NormalMeanModel("reference", sigma=2).fit(X)
    for found, expected in (
        (fit.posterior("mu").hpd(), stats.ttest_1samp(X, 0).confidence_interval()),
        (fit.posterior("sigma2").interval(), squares / stats.chi2.isf([0.025, 0.975], n - 1)),
        (fit.predictive().interval(), new.interval(0.95)),
        (known.posterior("mu").hpd(), stats.norm.interval(0.95, X.mean(), 2 / n**0.5)),
    ):
        assert ends(found) == pytest.approx(np.array(expected), rel=1e-9)


@pytest.mark.parametrize("unit", [1, 1e-9, 1e9])
def test_the_reference_prior_gives_least_squares(unit):
    frame = table()
    fit = pb.RegressionModel("y ~ x + g", "reference").fit(frame.assign(x=frame.x * unit))
    rows, degrees = design(frame), len(frame) - 4
    best, squares = np.linalg.lstsq(rows, frame.y)[:2]
    errors = np.sqrt(np.diag(np.linalg.inv(rows.T @ rows)) * squares / degrees)
    for i, term in enumerate(["Intercept", "x", "g[T.b]", "g[T.c]"]):
        found = ends(fit.posterior(term).hpd()) * (unit if term == "x" else 1)
        assert found == pytest.approx(stats.t.interval(0.95, degrees, best[i], errors[i]), rel=1e-9)


def test_an_improper_posterior_is_refused():
    frame = table()
    for model, data in (
        (pb.NormalModel("reference"), [1.5]),
        (pb.NormalModel("reference"), [0.1, 0.1, 0.1]),
        (pb.RegressionModel("y ~ x + z", "reference"), frame.assign(z=3 * frame.x)),
        (pb.RegressionModel("y ~ x", "reference"), frame.assign(y=1 + 0.3 * frame.x)),
        (pb.RegressionModel("y ~ x", "reference"), frame[:2]),
    ):
        with pytest.raises(ValueError, match="proper"):
            model.fit(data).posterior("sigma").median()


@pytest.mark.xdist_group("pymc")
def test_an_estimate_with_its_standard_error():
    model = pb.NormalMeanModel(pb.Normal(1, 2), sigma=7)
    fit, precision = model.fit(mean=4, se=0.5), 1 / 4 + 4
    before, after = stats.norm(1, np.hypot(2, 0.5)), stats.norm(16.25 / precision, precision**-0.5)

    assert ends(fit.posterior("mu").hpd()) == pytest.approx(after.interval(0.95))
    assert fit.log_marginal == pytest.approx(before.logpdf(4))
    assert fit.check_prior()["mu"].p_value == pytest.approx(2 * before.sf(4))
    assert fit.check_model().passed is None
    assert fit.evidence("mu", 3).ratio == pytest.approx(after.pdf(3) / stats.norm.pdf(3, 1, 2))
    assert fit.predictive().std() == pytest.approx(np.hypot(7, after.std()))
    assert pb.compare(fit, fit.sample(seed=1)).agrees
    plain = model.to_pymc(mean=4, se=0.5)
    assert plain.point_logps({"mu": 3.0}, round_vals=9)["y"] == pytest.approx(
        stats.norm.logpdf(4, 3, 0.5)
    )


def test_estimates_pool_by_their_precisions():
    means, errors = np.array([0.2, 0.9, -0.4]), np.array([0.3, 0.2, 0.6])
    model, weights = pb.NormalMeanModel("reference"), errors**-2
    pooled = np.average(means, weights=weights)
    pieces = model.fit(mean=0.2, se=0.3).update(mean=0.9, se=0.2).update(mean=-0.4, se=0.6)
    cochran = stats.chi2(2).sf(weights @ (means - pooled) ** 2)
    for fit in model.fit(means, se=errors), pieces:
        assert fit.posterior("mu").mean() == pytest.approx(pooled)
        assert fit.posterior("mu").std() == pytest.approx(weights.sum() ** -0.5)
        assert fit.check_model()["variance"].p_value == pytest.approx(cochran)
    assert model.fit(mean=means, se=errors).posterior("mu").std() == pytest.approx(errors)


def test_binomial_counts_share_one_theta():
    counts, trials = np.array([3, 0, 11, 6]), np.array([10, 4, 25, 20])
    model = pb.BernoulliModel(pb.Beta(2, 3))
    fit, ways = model.fit(counts, trials=trials), np.log(special.comb(trials, counts)).sum()

    assert (fit.posterior().alpha, fit.posterior().beta) == (22, 42)
    assert fit.log_marginal == pytest.approx(ways + special.betaln(22, 42) - special.betaln(2, 3))
    assert fit.check_model()["dispersion"].passed
    assert not model.fit([0, 19, 1, 20, 2], trials=[20] * 5).check_model()["dispersion"].passed
    assert model.fit(counts, trials=25).posterior().beta == 83
    with pytest.raises(ValueError, match="at most trials"):
        model.fit(trials, trials=counts)


def test_two_groups_under_priors_by_name():
    model = pb.NormalModel({"mu": pb.Normal(0, 10), "sigma": stats.halfnorm(scale=3)})
    a, b = model.fit(n=12, mean=3, sd=2), model.fit(n=9, mean=1, sd=1.5)
    x = np.linspace(-20, 20, 4001)
    density = np.trapezoid(a.posterior("mu").pdf(x) * b.posterior("mu").pdf(x), x)
    found = pb.contrast(a, b, "mu").evidence("difference", 0)
    assert found.ratio == pytest.approx(density / stats.norm(0, 200**0.5).pdf(0), rel=1e-6)


def test_a_term_may_be_written_as_the_formula_has_it():
    frame = {"x": [1.0, 2, 3, 5, 6], "z": [0.0, 1, 0, 1, 1], "y": [2.0, 3, 7, 9, 15]}
    rest = {"Intercept": pb.Normal(0, 5), "sigma": stats.expon()}
    typed = rest | {"I(x**2)": pb.Normal(1, 1), "z:x": pb.Normal(2, 1)}
    fit = pb.RegressionModel("y ~ I(x**2) + x:z", typed).fit(frame)
    assert [fit.prior(term).mean() for term in fit.model.terms] == [0, 1, 2]
    with pytest.raises(ValueError, match="must have a term"):
        pb.RegressionModel("y ~ 0", "reference").fit(frame)


def test_successes_with_their_trials():
    fit = pb.BernoulliModel(pb.Beta(1, 1)).fit(successes=3, trials=10)
    assert fit.posterior().mean() == pytest.approx(4 / 12)


@pytest.mark.parametrize(
    ("priors", "n", "psi", "moments"),
    [  # by a dense grid
        ({"mu": stats.cauchy(), "sigma": stats.halfcauchy()}, 2, "sigma", (1.3014, 1.1522)),
        ({"mu": stats.cauchy(), "sigma": stats.halfcauchy()}, 2, "sigma2", (3.0213, np.inf)),
    ],
)
def test_moments_under_heavy_tailed_priors(priors, n, psi, moments):
    law = pb.NormalModel(priors).fit(n=n, mean=0, sd=1).posterior(psi)
    assert (law.mean(), law.std()) == pytest.approx(moments, rel=1e-3)


def test_a_function_whose_tail_begins_beyond_the_draws():
    fit = pb.NormalModel({"mu": stats.t(3), "sigma": stats.halfcauchy()}).fit(n=30, mean=0, sd=0.5)
    assert fit.posterior(lambda mu, sigma: np.exp(mu + sigma**2 / 2)).mean() == np.inf
    assert fit.predict(lambda mu, sigma: stats.lognorm(sigma, 0, np.exp(mu))).mean() == np.inf
    assert fit.posterior(lambda mu, sigma: mu / sigma).mean() == pytest.approx(0, abs=0.005)


def test_the_mean_of_a_huge_new_sample_has_the_law_of_mu():
    fit = pb.NormalModel({"mu": stats.t(3), "sigma": stats.expon()}).fit([4.1, 5.3, 2.2, 6.0])
    found, right = fit.predictive(10**6).hpd(), fit.posterior("mu").hpd()
    assert np.ravel(found.intervals) == pytest.approx(right.intervals[0], abs=4 * found.mcse)


def test_a_perfect_line_leaves_no_proper_posterior():
    priors = {"Intercept": pb.Normal(0, 10), "x": pb.Normal(0, 10), "sigma": stats.expon()}
    x = np.arange(20) * 1.1
    with pytest.raises(ValueError, match="must be proper"):
        pb.RegressionModel("y ~ x", priors).fit({"x": x, "y": 2 * x + 1}).posterior("sigma")


def test_a_risk_that_lies_in_the_tail_of_sigma():
    right = stats.halfcauchy().expect(lambda sigma: 1 / (1e-4 + 10 / sigma**2))
    found = pb.NormalModel({"mu": pb.Normal(0, 100), "sigma": stats.halfcauchy()}).risk("mu", 10)
    assert found.mcse < 0.3 * right
    assert found.value == pytest.approx(right, abs=4 * found.mcse)  # as if sigma were known


def test_every_number_of_a_simulated_predictive_has_its_error():
    model = pb.NormalModel(pb.NormalGamma(0, 1, 3, 3))
    law = model.predict(lambda mu, sigma: pb.Normal(mu, sigma))
    for ask in ("pdf", 1), ("prob", (0, 1)), ("p_value", 2), ("mode",):
        found, right = (getattr(each, ask[0])(*ask[1:]) for each in (law, model.prior_predictive()))
        assert found == pytest.approx(right, abs=5 * found.mcse)


def test_the_funnel_of_two_observations_under_flat_priors():
    priors = {"mu": stats.uniform(-100, 200), "sigma": stats.uniform(0, 100)}

    def given(sigma):  # mu integrates out
        inside = np.diff(stats.norm.cdf([-100, 100], 1.5, sigma / 2**0.5))[0]
        return stats.norm.pdf(1, 0, sigma * 2**0.5) * inside / 200

    right = np.log(priors["sigma"].expect(given, points=[0.1, 1, 10], limit=200))
    assert pb.NormalModel(priors).fit([1, 2]).log_marginal == pytest.approx(right, abs=1e-6)
