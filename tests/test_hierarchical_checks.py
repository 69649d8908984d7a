"""The two checks of a hierarchical model: what they catch, and how often they cry wolf."""

import numpy as np
import pandas as pd
import pytest
from hierarchies import MU, STUDIES, TAU, Normals, Spreads
from scipy import optimize, special, stats

import ppl_bayes as pb

NORMAL = pb.HierarchicalModel(pb.NormalMeanModel, MU, TAU)
BINOMIAL = pb.HierarchicalModel(pb.BernoulliModel, MU, TAU)


@pytest.mark.parametrize("first", [0.4, 2.5, 40.0])
def test_a_groups_p_value_is_that_of_the_others_predictive(first):
    y, se = [0.1, 0.3, -0.2, 0.5, 0.0, 0.2], [0.2, 0.3, 0.1, 0.4, 0.2, 0.15]
    others = Normals(y, se, MU, TAU)
    law = stats.norm(others.centre, np.sqrt(others.variance + others.tau**2 + 0.25**2))

    def log(method, x):
        return special.logsumexp(others.logs + getattr(law, method)(x))

    twin = optimize.brentq(lambda x: log("logpdf", x) - log("logpdf", first), -100, 0.05)
    check = NORMAL.fit(mean=[first, *y], se=[0.25, *se]).check_model()[0]
    wanted = np.exp(log("logcdf", twin)) + np.exp(log("logsf", first))
    assert check.p_value == pytest.approx(wanted, rel=1e-4)


@pytest.mark.parametrize("groups", [3, 40])
def test_counts_p_values_sum_the_predictive_of_a_refit(groups):
    rng = np.random.default_rng(groups)
    n = rng.integers(3, 40, groups)
    counts = rng.binomial(n, special.expit(rng.normal(-1.5, 1.2, groups)))
    checks = BINOMIAL.fit(n=n, successes=counts).check_model()
    for i in range(3):
        others = BINOMIAL.fit(n=np.delete(n, i), successes=np.delete(counts, i))
        masses = others.predictive(n[i]).pdf(np.arange(n[i] + 1))
        assert checks[i].p_value == pytest.approx(
            masses[masses <= masses[counts[i]]].sum(), rel=1e-5
        )


def test_the_model_check_names_the_group_that_does_not_fit():
    rng, names = np.random.default_rng(0), [f"site {i}" for i in range(30)]
    counts = pd.Series(rng.binomial(200, special.expit(rng.normal(-1, 0.2, 30))), names)
    counts["site 7"] = 170
    checks = BINOMIAL.fit(n=200, successes=counts).check_model()
    assert [name for name, check in checks.items() if not check.passed] == ["site 7"]
    assert "group site 7 does not fit with the rest" in str(checks)
    assert checks["site 7"].observed == 170
    assert not checks.to_dataframe().passed["site 7"]
    assert checks.plot().get_target("p-value", {}).get_xscale() == "log"


def test_a_family_of_ones_own_is_checked_by_simulation():
    spreads = np.repeat([1, 1.1, 0.9, 1, 1.2, 0.8, 1, 30], 20)
    x, by = np.random.default_rng(0).normal(0, spreads), np.repeat(range(8), 20)
    checks = pb.HierarchicalModel(Spreads, MU, TAU).fit(x, by=by).check_model()
    assert [name for name, check in checks.items() if not check.passed] == [7]
    assert checks.mcse > 0


@pytest.mark.parametrize("study", STUDIES.values(), ids=list(STUDIES))
def test_every_family_has_both_checks(study):
    fit = study.fit()
    assert list(fit.check_prior()) == ["tau", "mu"]
    assert list(fit.check_model()) == ["a", "b", "c"]
    checks = *fit.check_model().values(), *fit.check_prior().values()
    assert all(0.005 < check.p_value <= 1 for check in checks)


@pytest.mark.parametrize(
    ("mu", "tau", "blamed"),
    [
        (MU, TAU, []),
        (pb.Normal(0, 1000), stats.uniform(0, 100), []),
        (pb.Normal(4, 0.5), TAU, ["mu"]),
        (pb.Normal(4, 0.5), stats.halfcauchy(scale=5), ["mu"]),
        (MU, stats.halfnorm(scale=0.05), ["tau"]),
        (MU, stats.lognorm(0.1, scale=4), ["tau"]),
    ],
)
def test_the_prior_check_blames_the_prior_at_fault(mu, tau, blamed):
    counts = [12, 25, 31, 18, 45, 22, 9, 38, 27, 16]
    checks = (
        pb.HierarchicalModel(pb.BernoulliModel, mu, tau).fit(n=100, successes=counts).check_prior()
    )
    assert [name for name, check in checks.items() if not check.passed] == blamed


def test_one_group_has_no_spread_and_no_others():
    fit = BINOMIAL.fit(n=20, successes=6)
    assert fit.check_model().passed is None
    assert [check.passed for check in fit.check_prior().values()] == [None, True]


@pytest.mark.slow
def test_both_checks_keep_their_level():
    rng, model, prior = np.random.default_rng(2), [], []
    for study in range(60):
        se = rng.uniform(0.1, 1, 7)
        y = rng.normal(rng.normal(MU.rvs(random_state=rng), TAU.rvs(random_state=rng), 7), se)
        fit = NORMAL.fit(mean=y, se=se)
        prior.append([check.p_value for check in fit.check_prior().values()])
        if study < 12:
            model += [check.p_value for check in fit.check_model().values()][:3]
    for p_values in model, *np.transpose(prior):
        assert (
            stats.binomtest(int(np.sum(np.array(p_values) < 0.2)), len(p_values), 0.2).pvalue > 1e-3
        )


def test_a_family_of_your_own_has_a_weak_informativity():
    model = pb.HierarchicalModel(Spreads, pb.Normal(0, 1), 0.3)
    found = model.weak_informativity({"mu": pb.Normal(0, 1.3)}, n=[6, 6]).value
    assert found["tau"] == 0
    assert 0.55 < found["mu"] < 0.9  # with normal errors it is 0.76
