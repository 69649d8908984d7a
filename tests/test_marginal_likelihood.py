"""Marginal likelihoods of PyMC models, and the evidence that they give, against known answers."""

import arviz as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pymc.distributions.transforms import Interval, ordered
from scipy import integrate, special, stats

import ppl_bayes as pb

SEED = 1
Y = np.random.default_rng(3).normal(2, 1, 10)
EXACT = pb.NormalMeanModel(pb.Normal(0, 2)).fit(Y)
LOG_M = stats.multivariate_normal(np.zeros(10), np.eye(10) + 4).logpdf(Y)
SCORES = np.array([28.0, 8, -30, 7, -1, 1, 18, 42])


def agrees(found, right, most=0.05):
    return abs(found - right) <= 4.5 * found.mcse + 1e-9 and found.mcse <= most


def with_draws(model, diverging=None, **draws):
    stats = {} if diverging is None else {"sample_stats": {"diverging": diverging}}
    return pb.from_pymc(model, az.from_dict({"posterior": draws, **stats}), seed=SEED)


def normal_mean(extra=lambda: 0.0):
    """Whatever proper prior the extra variable has, the marginal likelihood is the same."""
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 2) + 0 * pt.sum(extra()), 1, observed=Y)
    return model


def constrained():
    pair = pm.Normal("pair", shape=2, initval=[-1, 1])
    pm.Potential("in_order", pt.switch(pair[0] < pair[1], 0, -np.inf))
    return pair


PRIORS = {
    "ordered": lambda: pm.Normal("c", [0, 0.1, 0.3], transform=ordered),
    "long order": lambda: pm.Normal("c", shape=7, transform=ordered, initval=np.arange(7) / 4),
    "cut by a transform": lambda: pm.Normal("c", transform=Interval(1, 3), initval=2),
    "cut by a Potential": constrained,
    "simplex": lambda: pm.Dirichlet("c", np.ones(4)),
    "LKJ": lambda: pm.LKJCholeskyCov(
        "c", n=2, eta=2, sd_dist=pm.Exponential.dist(1, shape=2), compute_corr=False
    ),
    "zero sum": lambda: pm.ZeroSumNormal("c", pm.HalfNormal("scale"), shape=4),
}


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.slow
def test_every_prior_is_normalised(prior):
    assert agrees(pb.from_pymc(normal_mean(PRIORS[prior]), seed=SEED).log_marginal, LOG_M)


def schools(errors):
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
        pm.Normal("y", theta, errors, observed=SCORES)

    def given(tau):
        return stats.multivariate_normal(0 * SCORES, np.eye(8) * (errors**2 + tau**2) + 25).pdf(
            SCORES
        )

    whole = integrate.quad(lambda t: 1e20 * given(t) * stats.halfcauchy.pdf(t, scale=5), 0, 500)[0]
    return pb.from_pymc(model, seed=SEED), np.log(whole / 1e20), np.log(given(0))


def test_a_funnel_is_integrated_without_pymcs_sampler(monkeypatch):
    monkeypatch.setattr(pm, "sample", None)
    fit, right, _ = schools(25.0)
    assert agrees(fit.log_marginal, right)


def scalar_effects():
    tau = pm.Gamma("tau", 2, 4)
    effects = pm.LogNormal("a", 1, tau, shape=3) + pm.Gamma("b", 1 + tau**-2, 2, shape=3)
    return effects + pm.Beta("c", 1 + tau**-2, 1 + 2 * tau**-2, shape=3)


def vector_effects():
    tau = pm.Gamma("tau", 2, 4)
    start = pm.Normal.dist(0, 1)
    walks = pm.GaussianRandomWalk("a", [1, -1], tau, init_dist=start, shape=(2, 3))
    shares = pm.Dirichlet("c", 1 + np.arange(1, 4) * tau**-2)
    return walks + shares + pm.MvNormal("b", [1, 2, 3], tau**2 * (np.eye(3) + 1))


@pytest.mark.parametrize("effects", [scalar_effects, vector_effects])
@pytest.mark.slow
def test_so_are_funnels_of_other_laws(effects, monkeypatch):
    monkeypatch.setattr(pm, "sample", None)
    assert agrees(pb.from_pymc(normal_mean(effects), seed=SEED).log_marginal, LOG_M, 0.06)


def test_the_error_allows_for_the_neck_that_divergent_chains_left_out():
    rng, shape = np.random.default_rng(SEED), (4, 2000)
    model = normal_mean(  # with a discrete variable, no other chains can replace these
        lambda: pm.Normal("theta", 0, pm.HalfNormal("tau"), shape=8) + pm.Bernoulli("z", 0.5)
    )
    tau = stats.truncnorm(0.25, np.inf).rvs(shape, random_state=rng)  # a fifth of it is missing
    fit = with_draws(
        model,
        np.arange(8000).reshape(shape) % 250 == 0,
        mu=EXACT.posterior().rvs(shape, seed=SEED),
        tau=tau,
        theta=rng.normal(0, tau[..., None], (*shape, 8)),
        z=rng.binomial(1, 0.5, shape),
    )
    with pytest.warns(UserWarning, match="32 of 8,000 transitions diverged"):
        found = fit.log_marginal
    assert abs(found - LOG_M) < 2 * found.mcse < 0.4


def test_data_in_large_units_and_a_model_with_no_parameter():
    y = 4.8e6 + 1e3 * Y
    prior = {"mu": pb.Normal(0, 1e7), "sigma": stats.halfnorm(scale=1e4)}
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 1e7), pm.HalfNormal("sigma", 1e4), observed=y)
    found = pb.from_pymc(model, seed=SEED).log_marginal
    assert agrees(found, pb.NormalModel(prior).fit(y).log_marginal)
    assert found == pb.from_pymc(model, seed=SEED).log_marginal
    with pm.Model() as fixed:
        pm.Normal("y", observed=Y)
    assert pb.from_pymc(fixed).log_marginal == pytest.approx(stats.norm.logpdf(Y).sum())


@pytest.mark.slow
def test_the_error_is_that_of_repeated_runs():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 0.5, 1, shape=3), observed=[0, 1, 4])
    right, rng = stats.nbinom.logpmf([0, 1, 4], 0.5, 0.5).sum(), np.random.default_rng(SEED)
    scores = []
    for seed in range(10):  # each draw is repeated, as a slow chain's would be
        draws = rng.gamma([0.5, 1.5, 4.5], 0.5, (4, 150, 3)).repeat(4, axis=1)
        idata = az.from_dict({"posterior": {"rate": draws}})
        found = pb.from_pymc(model, idata, seed=seed).log_marginal
        scores.append((found - right) / found.mcse)
    assert 0.35 < np.sqrt(np.mean(np.square(scores))) < 1.8


def test_discrete_variables_and_angles_are_summed_and_integrated_once():
    rng, shape = np.random.default_rng(SEED), (4, 1000)
    model = normal_mean(
        lambda: (
            pm.Bernoulli("z", 0.05, shape=12).sum() + pm.Poisson("k", 90) + pm.VonMises("a", 3, 1)
        )
    )
    fit = with_draws(
        model,
        mu=EXACT.posterior().rvs(shape, seed=SEED),
        z=rng.binomial(1, 0.05, (*shape, 12)),
        k=rng.poisson(90, shape),
        a=rng.vonmises(3, 1, shape),
    )
    assert agrees(fit.log_marginal, LOG_M)
    assert agrees(fit.evidence("mu", -1).log_ratio, EXACT.evidence("mu", -1).log_ratio, 0.1)


def test_draws_that_cannot_be_trusted_are_refused_and_a_few_divergences_warn():
    model, good = normal_mean(), EXACT.posterior().rvs((4, 500), seed=SEED)
    diverging = np.arange(2000).reshape(4, 500) % 400 == 0
    with pytest.warns(UserWarning, match="5 of 2,000 transitions diverged"):
        assert agrees(with_draws(model, diverging, mu=good).log_marginal, LOG_M)
    narrow = good.mean() + 0.85 * (good - good.mean())  # as variational draws may be
    assert agrees(with_draws(model, mu=narrow).log_marginal, LOG_M)
    cycle = np.sort(good[0, :50])
    faults = {
        "R-hat": with_draws(model, mu=good + np.array([[0], [0], [0], [0.5]])),
        "effective sample size": with_draws(model, mu=np.tile([*cycle, *cycle[::-1]], (1, 2))),
        "disagree": with_draws(model, mu=good + 0.25),
        "must come from this model": with_draws(model, mu=np.stack([good, good], axis=-1)),
        "diverged": with_draws(model, ~diverging, mu=good),
    }
    for reason, fit in faults.items():
        with pytest.raises(ValueError, match=reason):
            _ = fit.log_marginal


def test_a_mode_that_every_chain_missed_is_noticed():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("root", 0, 3) ** 2, 0.2, observed=4.0)
    grid = np.linspace(1.5, 2.5, 10**5)
    weights = special.softmax(stats.norm.logpdf(grid, 0, 3) + stats.norm.logpdf(4, grid**2, 0.2))
    fit = with_draws(model, root=np.random.default_rng(SEED).choice(grid, (4, 500), p=weights))
    with pytest.raises(ValueError, match=r"missed a mode.*root"):
        _ = fit.log_marginal


def test_a_short_run_of_the_librarys_own_is_made_longer():
    fit = pb.from_pymc(normal_mean(), seed=SEED, draws=20, chains=2, cores=1, progressbar=False)
    assert agrees(fit.log_marginal, LOG_M)
    assert fit.idata.posterior.sizes["draw"] == 20
    with pytest.raises(TypeError, match="target_accept came with it"):
        pb.from_pymc(normal_mean(), fit.idata, target_accept=0.9)
    with pytest.raises(ValueError, match="target_accept"):
        pb.from_pymc(normal_mean(), target_accept=2)


def test_a_flat_prior_has_no_marginal_likelihood_but_may_be_shared():
    def sleep(effect):  # Cushny and Peebles (1905); Rouder and others' default t test gives 17.259
        with pm.Model() as model:
            sigma = pt.exp(pm.Flat("log_sigma"))
            gains = [1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4]
            pm.Normal("y", effect() * sigma, sigma, observed=gains)
        return pb.from_pymc(model, seed=SEED)

    full, null = sleep(lambda: pm.Cauchy("delta", 0, 0.5**0.5)), sleep(lambda: 0)
    with pytest.raises(ValueError, match=r"'log_sigma' has a flat"):
        _ = full.log_marginal
    assert agrees(pb.bayes_factor(full, null).log_value, np.log(17.25888))
    assert agrees(full.evidence("delta", 0).log_ratio, -np.log(17.25888))
    with pytest.raises(ValueError, match="does not share"):
        pb.bayes_factor(full, pb.from_pymc(normal_mean()))


@pytest.fixture(scope="module")
def pair():
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 2, shape=2)
        pm.Deterministic("gap", mu[1] - mu[0])
        pm.Normal("y", mu[:, None], 1, observed=[Y, Y + 3])
    exact = pb.NormalMeanModel(pb.Normal(0, 2)).fit([*Y, *(Y + 3)], by=np.repeat([0, 1], 10))
    draws = np.asarray(exact.posterior().rvs((4, 1000), seed=SEED))
    return with_draws(model, mu=draws), exact


@pytest.mark.parametrize("hypothesis", [0, -8, 1.1, (-0.1, 0.1), (-np.inf, 0), (5, np.inf)])
def test_evidence_beyond_the_draws_is_a_number(pair, hypothesis):
    found, right = pair[0].evidence("mu[0]", hypothesis), EXACT.evidence("mu", hypothesis)
    assert found.bound is None
    assert agrees(found.log_ratio, right.log_ratio, 0.1)
    assert found.bayes_factor == pytest.approx(right.bayes_factor, rel=0.2)
    assert abs(found.strength - right.strength) <= 4.5 * found.strength.mcse


def test_so_is_that_on_a_deterministic_a_function_or_a_vector(pair):
    fit, exact = pair
    means, spread = np.asarray(exact.posterior().mean()), float(EXACT.posterior().std())
    right = stats.norm.logpdf(0, means[1] - means[0], spread * 2**0.5) - stats.norm.logpdf(
        0, 0, 8**0.5
    )
    assert agrees(fit.evidence("gap", 0).log_ratio, right)
    assert agrees(fit.evidence(lambda mu: np.exp(mu[1]) / np.exp(mu[0]), 1).log_ratio, right, 0.1)
    each = np.asarray(exact.evidence("mu", 0).log_ratio)
    assert agrees(fit.evidence(lambda mu: np.exp(mu[0]), 1).log_ratio, each[0])
    assert agrees(fit.evidence("mu", 0).log_ratio, each.sum())
    assert "strength at most" in str(fit.evidence("gap", 0))
    assert fit.evidence(lambda mu: mu[0] ** 2, 25).bound == "upper"  # two roots cannot be held


def test_joint_evidence_on_effects_that_sum_to_zero():
    group = np.arange(10) % 3
    with pm.Model() as model:
        effects = pm.ZeroSumNormal("effects", 1, shape=3)
        pm.Normal("y", pm.Normal("mu", 0, 2) + effects[group], 1, observed=Y)
    covariance = np.eye(10) + 4 + (group == group[:, None]) - 1 / 3
    right = LOG_M - stats.multivariate_normal(np.zeros(10), covariance).logpdf(Y)
    fit = pb.from_pymc(model, seed=SEED)
    assert agrees(fit.evidence("effects", 0).log_ratio, right)
    with pytest.raises(ValueError, match="does not allow those values together"):
        fit.evidence("effects", 1)


def test_a_ratio_that_falls_to_zero_at_the_end_of_a_range_has_a_close_bound():
    with pm.Model() as model:
        pm.Binomial("y", 200, pm.Beta("p", 1, 1), observed=3)
    found = with_draws(model, p=pb.Beta(4, 198).rvs((4, 500), seed=SEED)).evidence("p", 0)
    assert found.bound == "upper"
    assert found.ratio < 1e-12


@pytest.mark.slow
def test_evidence_that_groups_do_not_differ():
    unsampled, whole, at_zero = schools(5.0)
    rng, shape = np.random.default_rng(SEED), (4, 500)
    grid = np.linspace(1, 120, 600)
    logs = [
        stats.multivariate_normal(cov=np.eye(8) * (25 + t**2) + 25).logpdf(SCORES) for t in grid
    ]
    tau = rng.choice(grid, shape, p=special.softmax(logs + stats.halfcauchy.logpdf(grid, scale=5)))
    precision = 8 / (25 + tau**2) + 1 / 25
    mu = rng.normal(SCORES.sum() / (25 + tau**2) / precision, precision**-0.5)
    weight = (tau**2 / (25 + tau**2))[..., None]
    theta = rng.normal(weight * SCORES + (1 - weight) * mu[..., None], 5 * weight**0.5)
    fit = with_draws(unsampled.model, mu=mu, tau=tau, theta=theta)
    assert agrees(fit.evidence("tau", 0).log_ratio, at_zero - whole)


def test_a_potential_counts_as_likelihood():
    with pm.Model() as model:
        pm.Potential("data", pm.logp(pm.Normal.dist(pm.Normal("mu", 0, 2), 1), Y))
    fit = with_draws(model, mu=EXACT.posterior().rvs((4, 500), seed=SEED))
    assert agrees(fit.log_marginal, LOG_M)
    found = fit.evidence("mu", 0)
    assert agrees(found.log_ratio, EXACT.evidence("mu", 0).log_ratio)
    assert "Potential" in found.method
    with pytest.warns(UserWarning, match="'data' cannot be compared"):
        assert agrees(pb.bayes_factor(fit, EXACT).log_value, 0)
