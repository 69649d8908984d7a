"""The prior check of any PyMC model, against exact answers and planted faults."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import optimize, stats

import ppl_bayes as pb

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def standard(n):
    """Give a sample with mean 0 and standard deviation 1 exactly, and a normal shape."""
    return stats.zscore(stats.norm.ppf((np.arange(n) + 0.5) / n), ddof=1)


def check(model, draws=300):
    return dict(pb.from_pymc(model, seed=0).check_prior(draws=draws))


def check_each(model, data, draws=300):
    """Check the model with each data set in place of its own."""
    return [check(pm.observe(model, {"y": y}), draws) for y in data]


def blamed(results):
    assert all(result.reason is None for result in results.values())
    return {name for name, result in results.items() if result.p_value < 0.02}


def exact_tail(law, value):
    if hasattr(law, "pmf"):
        mass = law.pmf(np.arange(law.isf(1e-10) + 1))
        return mass[mass <= law.pmf(value) * (1 + 1e-9)].sum()
    return np.mean(law.pdf(law.ppf((np.arange(4000) + 0.5) / 4000)) <= law.pdf(value))


def assert_exact(model, data, laws):
    """Hold each data set's p-values to the exact ones. `laws` maps a name to (law, statistics)."""
    results = check_each(model, data, 1000)
    for name, (law, statistics) in laws.items():
        for result, statistic in zip(results, statistics, strict=True):
            exact = exact_tail(law, statistic)
            allowed = 0.05 if exact < 0.2 else 3 * result[name].mcse
            assert result[name].p_value == pytest.approx(exact, abs=allowed), (name, statistic)


@pytest.mark.parametrize(("alpha", "beta"), [(2, 9), (1, 1)])
@pytest.mark.slow
def test_bernoulli_matches_the_exact_check(alpha, beta):
    with pm.Model() as model:
        pm.Bernoulli("y", pm.Beta("theta", alpha, beta), observed=np.zeros(20))
    totals = np.array([0, 2, 9, 13, 19])
    data = (np.arange(20) < totals[:, None]).astype(int)
    assert_exact(model, data, {"theta": (stats.betabinom(20, alpha, beta), totals)})


def test_poisson_matches_the_exact_check():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 1), observed=np.zeros(10))
    totals = np.array([0, 3, 35, 50, 200])
    data = [np.bincount(np.arange(total) % 10, minlength=10) for total in totals]
    assert_exact(model, data, {"rate": (stats.nbinom(2, 1 / 11), totals)})


@pytest.mark.parametrize("unit", [1e-6, 4.8e6])
@pytest.mark.slow
def test_exponential_matches_the_exact_check_in_any_units(unit):
    with pm.Model() as model:
        pm.Exponential("y", pm.Gamma("rate", 3, 2 * unit), observed=np.ones(10))
    law = stats.betaprime(10, 3, scale=2 * unit)
    totals = law.ppf([1e-6, 0.02, 0.6, 0.95])
    assert_exact(model, np.outer(totals, np.full(10, 0.1)), {"rate": (law, totals)})


def test_normal_mean_matches_the_exact_check_whatever_the_spread():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 1, 1), 2, observed=np.zeros(16))
    means = np.array([2, -0.6, 3.2] * 2)
    data = means[:, None] + np.repeat([2, 8], 3)[:, None] * standard(16)
    assert_exact(model, data, {"mu": (stats.norm(1, np.sqrt(1.25)), means)})


@pytest.mark.slow
def test_normal_gamma_matches_the_exact_checks():
    with pm.Model() as model:
        tau = pm.Gamma("tau", 3, 2)
        pm.Normal("y", pm.Normal("mu", 0, tau=tau), tau=tau, observed=np.zeros(15))
    means, variances = np.array([0.5, 1.3, -2, 3, 9]), np.array([0.1, 0.16, 1, 2, 4])
    data = means[:, None] + np.sqrt(variances)[:, None] * standard(15)
    laws = {
        "tau": (stats.f(14, 6, scale=2 / 3), variances),
        "mu": (stats.t(6, 0, np.sqrt((1 + 1 / 15) * 2 / 3)), means),
    }
    assert_exact(model, data, laws)


def test_data_far_beyond_both_priors_are_caught():
    with pm.Model() as model:
        y = 4.8e6 + 1e6 * standard(50)
        pm.Normal("y", pm.Normal("mu", 0, 10), pm.HalfNormal("sigma", 10), observed=y)
    results = check(model)
    assert blamed(results) == {"mu", "sigma"}
    assert results["mu"].observed == pytest.approx(4.8e6, rel=0.01)
    assert results["sigma"].observed == pytest.approx(y.std(), rel=0.01)


def test_student_t_names_the_prior_at_fault():
    with pm.Model() as model:
        mu, sigma = pm.Normal("mu", 0, 3), pm.LogNormal("sigma", 0, 0.4)
        pm.StudentT("y", nu=4, mu=mu, sigma=sigma, observed=np.zeros(40))
    data = np.array([standard(40), 50 + standard(40), 10 * standard(40), standard(40) / 100])
    results = check_each(model, data)
    assert list(map(blamed, results)) == [set(), {"mu"}, {"sigma"}, {"sigma"}]


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("scale", [5, 0.01])
@pytest.mark.slow
def test_eight_schools_checks_the_hyperparameters(centred, scale):
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfNormal("tau", scale)
        theta = pm.Normal("t", mu, tau, shape=8) if centred else mu + tau * pm.Normal("z", shape=8)
        pm.Normal("y", theta, ERRORS, observed=EFFECTS)
    data = np.array([EFFECTS, EFFECTS + 60, 5 * (EFFECTS - 8)])
    results = check_each(model, data)
    assert set(results[0]) == {"mu", "tau"}
    assert list(map(blamed, results)) == [set(), {"mu"}, {"tau"}]


@pytest.mark.parametrize(("spread", "expected"), [(20, set()), (0.3, {"slope"})])
def test_separation_conflicts_only_with_a_narrow_prior(spread, expected):
    x = standard(30)
    with pm.Model() as model:
        logit = pm.Normal("intercept", 0, 2) + pm.Normal("slope", 0, spread) * x
        pm.Bernoulli("y", logit_p=logit, observed=x > 0)
    results = check(model)
    assert blamed(results) == expected
    assert results["slope"].failed == 0
    assert not expected or "the data put it above" in results["slope"].finding


@pytest.mark.slow
def test_false_alarms_stay_at_the_level():
    x = np.random.default_rng(1).normal(size=(40, 2))
    with pm.Model() as model:
        logit = pm.Normal("intercept", 0, 1.5) + x @ pm.Normal("slopes", 0, 2.5, shape=2)
        pm.Bernoulli("y", logit_p=logit, observed=np.zeros(40))
    data = pb.from_pymc(model, seed=0).to_datatree(["prior_predictive"])["prior_predictive"]["y"]
    results = check_each(model, data.values[0, :8], 100)
    p_values = [result[name].p_value for result in results for name in ("intercept", "slopes")]
    assert sum(p < 0.05 for p in p_values) <= 4
    assert 0.25 < np.mean(p_values) < 0.8


@pytest.mark.slow
def test_data_beyond_a_bound_of_the_prior_are_blamed_on_it():
    x = standard(40)
    with pm.Model() as model:
        mean = pm.Uniform("level", 0, 10) + pm.HalfNormal("slope") * x
        pm.Normal("y", mean, pm.Uniform("sigma", 0, 2), observed=x)
    noise = np.random.default_rng(0).permutation(x)
    data = np.array([5 + x + noise, 13 + x + noise, 5 - 2 * x + noise, 5 + x + 4 * noise])
    results = check_each(model, data)
    assert list(map(blamed, results)) == [set(), {"level"}, {"slope"}, {"sigma"}]


def test_labels_data_containers_simplexes_and_several_observed_variables():
    with pm.Model(coords={"site": list("abc"), "row": range(30)}) as model:
        site = pm.Data("site_of", np.arange(30) % 3, dims="row")
        rate = pm.Gamma("rate", 3, 1, dims="site")
        pm.Poisson("y", rate[site], observed=pm.Data("counts", np.full(30, 3)), dims="row")
        pm.Multinomial("votes", 60, pm.Dirichlet("share", [10, 10, 10]), observed=[50, 5, 5])
        pm.Normal("unused")
    results = check(model)
    assert "do not depend" in results.pop("unused").reason
    assert blamed(results) == {"share"}


@pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
def test_missing_responses_are_left_out():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), 1, observed=np.append(2 + standard(10), [np.nan] * 5))
    (result,) = check(model, 1000).values()
    assert result.p_value == pytest.approx(2 * stats.norm.sf(2 / np.sqrt(1.1)), abs=0.01)


def test_correlated_observations_give_the_least_squares_estimate():
    with pm.Model() as model:
        chol = pm.HalfNormal("sigma", 2) * np.array([[1, 0], [0.8, 0.6]])
        y = np.random.default_rng(0).normal(7, 1, size=(20, 2))
        pm.MvNormal("y", pm.Normal("mu") * np.ones(2), chol=chol, observed=y)
    results = check(model)
    assert blamed(results) == {"mu"}
    assert results["mu"].observed == pytest.approx(y.mean(), abs=0.01)


def test_a_bambi_model_with_group_effects():
    bambi = pytest.importorskip("bambi")
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=40), "g": np.arange(40) % 5})
    frame["y"] = 3 * frame.x + rng.normal(size=5)[frame.g] + rng.normal(size=40)
    priors = {"x": bambi.Prior("Normal", mu=-20, sigma=1)}
    model = bambi.Model("y ~ x + (1|g)", frame, priors=priors)
    model.build()
    results = check(model.backend.model, 100)
    assert set(results) == {"sigma", "Intercept", "x", "1|g_sigma"}
    assert blamed(results) == {"x"}


def test_failed_replicates_are_counted_and_a_vague_prior_does_not_conflict():
    with pm.Model() as model:
        tau = pm.Gamma("tau", 0.001, 0.001)
        pm.Normal("y", pm.Normal("mu", 0, 1000), tau=tau, observed=5 + standard(200))
    results = check(model, 90)  # given more, it would stop once the verdict was clear
    assert blamed(results) == set()
    assert 30 < results["tau"].failed == 90 - len(results["tau"].reference.law.values)


def test_replicates_with_invalid_parameters_leave_the_rest_alone():
    y = np.random.default_rng(0).gamma(3, size=20)
    with pm.Model() as model:
        pm.Gamma("y", pm.Normal("shape", 3, 2), pm.HalfNormal("rate", 2), observed=y)
    result = check(model, 200)["shape"]

    def misfit(x):  # with the rate's prior held
        return x[1] ** 2 / 8 - stats.gamma.logpdf(y, x[0], scale=1 / x[1]).sum()

    best = optimize.minimize(misfit, [3, 1], method="Nelder-Mead").x
    assert result.observed == pytest.approx(best[0], rel=0.02)
    assert 3 < result.failed < 30  # 6.7% of the shapes are negative


def test_impossible_data_give_their_reason():
    with pm.Model() as model:
        pm.Binomial("y", 10, pm.Beta("theta", 2, 2), observed=np.full(200, 12))
    (result,) = check(model).values()
    assert np.isnan(result.p_value)
    assert "likelihood of the data" in result.reason


def test_a_likelihood_with_no_maximum_gives_no_verdict():
    with pm.Model() as model:
        a, b = pm.Normal("a"), pm.Normal("b")
        pm.Potential("rising", a**3 + b)
    assert check(model)["a"].passed is None


def test_a_gap_between_modes_is_surprising():
    with pm.Model() as model:
        pm.Normal("y", pm.NormalMixture("mu", [0.5, 0.5], [-8, 8], 1), observed=np.zeros(10))
    gap, mode = check_each(model, [standard(10), 8 + standard(10)])
    assert gap["mu"].p_value < 0.01
    assert mode["mu"].p_value > 0.3


def test_one_wild_element_among_many_is_surprising():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("b", shape=200), 0.1, observed=np.zeros(200))
    usual, wild = check_each(model, [standard(200), np.append(20, standard(199))], 1000)
    assert wild["b"].p_value < 0.01 < usual["b"].p_value
