"""Designs against published figures, closed forms and every path of small trials."""

import pickle
import re
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pytest import approx
from scipy import integrate, stats

import ppl_bayes as pb

INF = np.inf
COIN, MEAN = pb.BernoulliModel(pb.Beta(1, 1)), pb.NormalMeanModel("reference")
HISTORY = pb.BernoulliModel(pb.Mixture([pb.Beta(8, 24), pb.Beta(1, 1)], [0.75, 0.25]))
BETTER, LITTLE = ("difference", (0, 1), 0.9), ("difference", (-1, 0.1), 0.7)
LOOKS = [(4, 2), (8, 5), (12, 7)]
TRIAL = pb.Design((COIN, HISTORY), LOOKS, BETTER, LITTLE)
CELLS = (np.arange(4000) + 0.5) / 4000


def said(result):
    return " ".join(str(result).split())


def after(m, a, k, b, design=TRIAL):
    return design.given(COIN.fit(n=m, successes=a), HISTORY.fit(n=k, successes=b))


def chance_above(m, k, gap):
    """Give a table of TRIAL's posterior probability that the difference exceeds a gap."""
    a, b = np.arange(m + 1)[:, None], np.arange(k + 1)[:, None]
    control = (0.75 * stats.beta.pdf(CELLS, 8, 24) + 0.25) * CELLS**b * (1 - CELLS) ** (k - b)
    return stats.beta.sf(CELLS + gap, 1 + a, 1 + m - a) @ control.T / control.sum(axis=1)


@pytest.fixture(scope="module")
def decisions():
    """For each look of TRIAL, tables of which counts succeed and which are futile."""
    found = []
    for m, k in LOOKS:
        above = [chance_above(m, k, gap) for gap in (0, 0.1)]
        found.append((above[0] > 0.9, (above[0] <= 0.9) & (above[1] < 0.3)))
    return found


def by_paths(decisions, first, second, start=(0, 0), done=(0, 0)):
    """Carry the chance of every pair of counts forward, one patient at a time."""
    table, found = np.zeros((13, 8)), []
    table[start] = 1
    for (m, k), (success, futility) in zip(LOOKS, decisions, strict=True):
        if m < done[0] or k < done[1]:
            continue
        for _ in range(m - done[0]):
            table = table * (1 - first) + np.roll(table, 1, axis=0) * first
        for _ in range(k - done[1]):
            table = table * (1 - second) + np.roll(table, 1, axis=1) * second
        reached, done = table[: m + 1, : k + 1], (m, k)
        found.append((reached[success].sum(), reached[futility].sum()))
        reached[success | futility] = 0
    return np.transpose(found)


@pytest.mark.parametrize("at", [(0.6, 0.25), (0, 0), (1, 0.5), (0.3, 1)])
def test_every_path_of_a_small_trial(decisions, at):
    found = TRIAL.power(at)
    assert np.array([found.success, found.futility]) == approx(by_paths(decisions, *at), abs=1e-12)
    assert (found.value, found.mcse, found.method) == (approx(found.success.sum()), 0, "exact")


def test_assurance_shares_one_truth_among_the_looks(decisions):
    x, w = np.polynomial.legendre.leggauss(12)
    each = [by_paths(decisions, p, 0.3) * stats.beta.pdf(p, 3, 2) for p in (x + 1) / 2]
    right = np.tensordot(w / 2, each, 1)
    for truth in (pb.Beta(3, 2), stats.beta(3, 2)):
        assert TRIAL.power((truth, 0.3)).success == approx(right[0], abs=1e-9)


@pytest.mark.parametrize(
    ("counts", "done", "looks"),
    [((3, 1), (5, 3), [2, 3]), ((2, 1), (4, 2), [1, 2, 3]), ((4, 0), (4, 2), [1, 2, 3]),
     ((5, 2), (9, 4), [3]), ((4, 2), (8, 7), [3]), ((9, 1), (12, 7), [3])],
)  # fmt: skip
def test_conditional_power_on_and_off_a_look(decisions, counts, done, looks):
    fits = [arm.fit(n=n, successes=s) for arm, n, s in zip(TRIAL.models, done, counts, strict=True)]
    rest = TRIAL.given(*fits)
    found, right = rest.power((0.6, 0.25)), by_paths(decisions, 0.6, 0.25, counts, done)
    assert rest.looks == looks
    assert np.array([found.success, found.futility]) == approx(right, abs=1e-12)
    assert found.expected_n >= sum(done)
    assert rest.power().value == approx(rest.power([fit.posterior() for fit in fits]).value)


def test_the_boundary_lists_the_counts_that_decide(decisions):
    rest = TRIAL.given(COIN.fit(n=6, successes=3), HISTORY.fit(n=3, successes=1))
    for design, (fewest, failures) in ((TRIAL, (0, 0)), (rest, (3, 3))):
        for row in design.boundary().astype(float).itertuples():
            a = np.arange(fewest, int(row.n_a) - failures + 1)
            success, futility = (table[a, int(row.b)] for table in decisions[int(row.look) - 1])
            assert np.array_equal(success, (a >= row.success_from) & (a <= row.success_to))
            assert np.array_equal(futility, (a >= row.futility_from) & (a <= row.futility_to))
    assert len(TRIAL.boundary()) == 3 + 6 + 8


def test_a_two_sided_rule_can_have_four_boundaries():
    split = pb.NormalMeanModel(pb.Mixture([pb.Normal(-3, 0.5), pb.Normal(3, 0.5)]))
    design = pb.Design((MEAN, split), (4, 0), ("difference", (-1, 1), 0.3))
    ends = design.boundary()[["success_from", "success_to"]].to_numpy()
    chances = sum(np.diff(stats.norm.cdf([-1, 1], ends[..., None] - b, 0.5**0.5)) for b in (-3, 3))
    assert ends.shape == (2, 2)
    assert chances / 2 == approx(0.3)
    assert design.power((2, 0)).value == approx(np.diff(stats.norm.cdf(ends, 2, 0.5)).sum())


def test_the_boundary_of_means_is_a_line_before_and_after_interim_data():
    design = pb.Design((MEAN, MEAN), [(10, 10), (40, 20)], ("difference", (0, INF), 0.975))
    rest = design.given(MEAN.fit(n=15, mean=3), MEAN.fit(n=12, mean=2))
    for table in (design.boundary(), rest.boundary(), design.boundary(at=(1e3, 1e3))):
        gap = stats.norm.ppf(0.975) * np.sqrt(1 / table.n_a + 1 / table.n_b)
        assert (table.success_from - table.b).values == approx(gap.to_numpy(float))
        assert np.isinf(table.success_to).all()


def test_predictive_probability_for_a_mean_is_the_textbook_formula():
    rest = pb.Design(MEAN, 100, ("mu", (0, INF), 0.975)).given(MEAN.fit(n=30, mean=0.25))
    z, share = 0.25 * 30**0.5, 0.3
    right = stats.norm.cdf((z - stats.norm.ppf(0.975) * share**0.5) / (1 - share) ** 0.5)
    assert rest.power().value == approx(right, rel=1e-8)


def test_censored_lives_count_their_time_but_not_as_events():
    model = pb.ExponentialModel(pb.Gamma(1, 1))
    rest = pb.Design(model, 20, ("rate", (0, 1), 0.9)).given(model.fit(n=15, censored=7, total=11))
    needed = stats.gamma(21).ppf(0.9) - 12
    assert rest.power(0.7).value == approx(stats.gamma(12, scale=1 / 0.7).sf(needed), rel=1e-8)
    assert rest.boundary().success_from[0] == approx(needed + 11)


@pytest.mark.parametrize("n", [[(20, 20), (40, 20)], [(20, 20), (20, 40)], [(90, 3), (91, 300)]])
def test_two_looks_at_means_are_a_bivariate_normal(n):
    first, last = np.sqrt((1 / np.array(n)).sum(axis=1))
    z, between = stats.norm.ppf([0.975, 0.8]), np.sqrt(first**2 - last**2)
    going = np.array([0.3 - z[1] * first, z[0] * first])

    def reaching(gap):
        return stats.norm.pdf(gap, 0.6, last) * np.diff(stats.norm.cdf(going, gap, between))[0]

    rules = ("difference", (0, INF), 0.975), ("difference", (-INF, 0.3), 0.8)
    right = integrate.quad(reaching, z[0] * last, 4, epsabs=1e-12)[0]
    for offset in (0, 1e6):
        found = pb.Design((MEAN, MEAN), n, *rules).power((offset + 0.6, offset))
        assert found.success[1] == approx(right, abs=3e-8)


@pytest.mark.parametrize(("looks", "error"), [(2, 0.083), (5, 0.142), (10, 0.193), (50, 0.320)])
def test_repeated_significance_tests(looks, error):
    # Armitage, McPherson and Rowe (1969): two-sided tests at 5% after equal groups.
    rules = ("mu", (0, INF), 0.975), ("mu", (-INF, 0), 0.975)
    found = pb.Design(MEAN, range(1, looks + 1), *rules).power(0)
    assert found.value + found.futility.sum() == approx(error, abs=6e-4)


def test_gerber_and_gsponer_2016():
    arm = pb.NormalMeanModel("reference", sigma=88)
    success = [("difference", (0, INF), 0.975), ("difference", (50, INF), 0.5)]
    design = pb.Design((arm, arm), [(20, 20), (40, 40)], success, ("difference", (-INF, 40), 0.9))
    found = design.power(([0, 60], 0))
    assert found.value == approx([0.028, 0.761], abs=0.0013)
    assert found.futility.sum(axis=-1) == approx([0.807, 0.029], abs=0.0013)


@pytest.mark.parametrize(
    ("prior", "controls", "percent"),
    [
        (
            pb.Beta(4, 16),
            20,
            [[0, 1.6, 6.1, 13.7, 26.0, 44.4], [81.6, 87.8, 93.4, 97.9, 99.6, 100]],
        ),
        (pb.Beta(1, 1), 38, [[1.8, 2.3, 2.4, 2.6, 2.8, 2.6], [89.7, 82.1, 79.5, 79.5, 81.9, 89.8]]),
    ],
)
def test_schmidli_and_others_2014(prior, controls, percent):
    # Their Table 2 was simulated, with the prior's worth taken off the 40 controls.
    design = pb.Design(
        (COIN, pb.BernoulliModel(prior)), (40, controls), ("difference", (0, 1), 0.975)
    )
    control = np.arange(1, 7) / 10
    found = design.power((control + np.array([[0], [0.3]]), control))
    assert 100 * found.value == approx(np.array(percent), abs=2.5)


def test_labelled_truths_give_a_labelled_surface():
    a, b = xr.DataArray([0.3, 0.5, 0.7], {"a": [3, 5, 7]}), xr.DataArray([0.2, 0.4], {"b": [*"xy"]})
    found, one = TRIAL.power((a, b)), TRIAL.power((0.5, 0.4))
    assert found.success.dims == ("a", "b", "look")
    assert found.success.sel(a=5, b="y").values == approx(one.success)
    assert found.expected_n.sel(a=5, b="y") == approx(one.expected_n)
    assert found.to_dataframe().loc[(5, "y"), "futility_2"] == approx(one.futility[1])
    priors = TRIAL.power((pb.Beta([2, 6], 3), [0.2, 0.4]))
    assert priors.value[1] == approx(TRIAL.power((pb.Beta(6, 3), 0.4)).value)


def test_truths_far_apart_are_each_exact():
    design = pb.Design((MEAN, MEAN), [(5, 5), (10, 10)], ("difference", (0, INF), 0.95))
    found = design.power((np.array([0, 1e5, -1e7]) + 0.5, [0, 1e5, -1e7]))
    assert found.value == approx(design.power((0.5, 0)).value, abs=1e-7)


@pytest.mark.parametrize(
    "prior", [pb.Finite([0.2, 0.3, 0.5]), pb.Mixture([pb.Finite([0.3]), pb.Beta(2, 2)])], ids=repr
)
@pytest.mark.parametrize("rule", [("difference", (0.1, 1), 0.6), ("odds_ratio", (0.6, 1.5), 0.45)])
def test_point_masses(prior, rule):
    arm, right = pb.BernoulliModel(prior), 0.0
    for a, b in product(range(4), range(3)):
        fit = pb.contrast(arm.fit(n=3, successes=a), arm.fit(n=2, successes=b))
        holds = fit.posterior(rule[0]).prob(rule[1]) > rule[2]
        right += holds * stats.binom.pmf(a, 3, 0.5) * stats.binom.pmf(b, 2, 0.3)
    assert 0 < right < 1
    assert pb.Design((arm, arm), (3, 2), rule).power((0.5, 0.3)).value == approx(right)


def test_equal_counts_do_not_exceed_one_half():
    a, b = stats.binom(30, 0.4).pmf(np.arange(31)), stats.binom(30, 0.3).pmf(np.arange(31))
    design = pb.Design((COIN, COIN), (30, 30), ("difference", (0, 1), 0.5))
    assert design.power((0.4, 0.3)).value == approx(np.tril(np.outer(a, b), -1).sum())


def test_a_rule_may_be_on_a_function():
    def power(psi, interval):
        return pb.Design((COIN, HISTORY), LOOKS, (psi, interval, 0.6)).power((0.5, 0.3))

    assert power(lambda ratio: -np.log(ratio), (-INF, -0.2)).value == approx(
        power("ratio", (np.exp(0.2), INF)).value
    )
    near, right = (
        power(lambda difference: abs(difference), (0, 0.25)),
        power("difference", (-0.25, 0.25)),
    )
    assert near.value == approx(right.value, abs=4 * near.mcse + 0.02)


def test_a_prior_from_past_studies_serves_as_it_is():
    past = pb.HierarchicalModel(pb.BernoulliModel, mu=pb.Normal(0, 2), tau=stats.halfnorm())
    prior = past.fit(n=[107, 44, 51, 39], successes=[23, 12, 19, 9]).posterior("new_effect")
    weights = np.diff(prior.cdf(np.linspace(0, 1, 1001)))
    cells, b = (np.arange(1000) + 0.5) / 1000, np.arange(7)[:, None]
    joint = weights * stats.binom.pmf(b, 6, cells)
    a = np.arange(25)[:, None]
    holds = stats.beta.sf(cells, 1 + a, 25 - a) @ joint.T / joint.sum(axis=1) > 0.9
    found = pb.Design((COIN, pb.BernoulliModel(prior)), (24, 6), BETTER).power((0.5, None))
    right = stats.binom.pmf(a[:, 0], 24, 0.5) @ holds @ joint.sum(axis=1)
    assert found.value == approx(right, abs=1e-5)


def test_interim_data_under_another_prior_that_prints_alike_are_refused():
    def arm(successes):
        return pb.BernoulliModel(pb.BernoulliModel(stats.beta(2, 2)).fit(successes).posterior())

    design = pb.Design(arm([1, 1]), 10, ("theta", (0.3, 1), 0.9))
    assert design.given(arm([1, 1]).fit([1, 0])).n == 10
    with pytest.raises(ValueError, match="another prior"):
        design.given(arm([0, 0]).fit([1, 0]))


@pytest.mark.parametrize(
    ("a", "b", "rule"),
    [
        (pb.Beta(0.5, 0.5), pb.Beta(0.5, 0.5), ("odds_ratio", (1.2, 5), 0.4)),
        (pb.Beta(0.001, 0.001), pb.Beta(1, 1), ("ratio", (0.5, 2), 0.6)),
        (pb.Beta(1, 1), pb.Mixture([pb.Beta(3e4, 7e4), pb.Beta(1, 1)], [0.9, 0.1]), LITTLE),
        (stats.uniform(0.1, 0.6), pb.Beta(2, 3), ("difference", (-0.2, 0.1), 0.5)),
    ],
)
def test_a_boundary_is_what_each_contrast_would_decide(a, b, rule):
    arms, (psi, (lower, upper), prob) = (pb.BernoulliModel(a), pb.BernoulliModel(b)), rule
    counts = np.arange(15)[:, None], np.arange(9)
    fits = (arm.fit(n=k.max(), successes=k) for arm, k in zip(arms, counts, strict=True))
    law = pb.contrast(*fits).posterior(psi)
    holds = law.cdf(upper) - law.cdf(lower) > prob
    right = stats.binom.pmf(np.arange(15), 14, 0.6) @ holds @ stats.binom.pmf(counts[1], 8, 0.4)
    assert pb.Design(arms, (14, 8), rule).power((0.6, 0.4)).value == approx(right, abs=1e-12)


def test_a_distribution_may_be_given_by_its_parameters_name():
    named = TRIAL.power(({"theta": pb.Beta(4, 3)}, {"theta": 0.2}))
    assert (named.value, named.method) == (TRIAL.power((pb.Beta(4, 3), 0.2)).value, "exact")


@pytest.mark.parametrize(("null", "truth"), [(0.3, 0.5), (0.01, 0.04)])
def test_sample_size_is_the_first_of_a_run_that_has_the_power(null, truth):
    n, k = np.arange(1, 500)[:, None], np.arange(500)
    holds = (k <= n) & (stats.beta.sf(null, 1 + k, 1 + np.maximum(n - k, 0)) > 0.975)
    enough = (holds * stats.binom.pmf(k, n, truth)).sum(axis=1) >= 0.8
    right = 1 + np.argmax(np.lib.stride_tricks.sliding_window_view(enough, 21).all(axis=1))
    assert pb.Design(COIN, 10, ("theta", (null, 1), 0.975)).sample_size(0.8, truth).n == right


def test_sample_size_keeps_the_form_and_proportions_of_n():
    design = pb.Design((MEAN, MEAN), [(20, 10), (60, 30)], ("difference", (0, INF), 0.98))
    found = design.sample_size(0.9, ([0.5, 0.8], 0))
    step = found.n[0][1]
    assert found.n == found.design.n == [(2 * step, step), (6 * step, 3 * step)]
    smaller = pb.Design(design.models, np.array(found.n) // step * (step - 1), design.success)
    assert smaller.power((0.5, 0)).value < 0.9 <= found.value
    assert found.value == approx(found.design.power((0.5, 0)).value)


def test_a_simulated_sample_size_is_near_the_t_tests():
    design = pb.Design(pb.NormalModel("reference"), 10, ("mu", (0, INF), 0.975))
    found = design.sample_size(0.8, {"mu": 0.5, "sigma": 1})
    assert found.n == approx(34, abs=1)
    assert found.value.mcse == found.mcse > 0


def test_threshold_is_the_least_that_holds_the_error_at_every_truth():
    nulls = (np.linspace(0.1, 0.7, 7),) * 2
    found = TRIAL.threshold(0.1, nulls)
    assert found.success == (*BETTER[:2], found.prob)
    assert TRIAL.prob == 0.9
    held, less = (
        pb.Design(TRIAL.models, LOOKS, (*BETTER[:2], found.prob - gap), LITTLE).power(nulls).value
        for gap in (0, 1e-7)
    )
    assert held.max() <= 0.1 < less.max()
    printed = float(re.search(r"more than ([\d.]+)%", str(found))[1]) / 100
    assert found.prob <= printed == np.ceil(found.prob * 1e4) / 1e4
    copied = pb.Design(TRIAL.models, LOOKS, (*BETTER[:2], printed), LITTLE)
    assert copied.power(nulls).value == approx(held)


def test_a_new_size_says_what_became_of_the_type_i_error():
    design = pb.Design((COIN, COIN), (5, 5), BETTER).threshold(0.05, (0.3, 0.3))
    sized = design.sample_size(0.8, (0.8, 0.3))
    error = sized.design.power((0.3, 0.3)).value
    for shown in sized, sized.design.report():
        assert f"error is {error:.3g} when theta = 0.3 in each arm, which is above" in said(shown)
    assert "!!" not in str(sized.design.threshold(0.05, (0.3, 0.3)).report())


@pytest.mark.parametrize(("looks", "z"), [(1, 1.960), (2, 2.178), (4, 2.361)])
def test_threshold_gives_pococks_constants(looks, z):
    n = [(10 * k, 10 * k) for k in range(1, looks + 1)]
    found = pb.Design((MEAN, MEAN), n, [("difference", (0, INF), 0.9)]).threshold(0.025, (0, 0))
    assert stats.norm.ppf(found.success[0][2]) == approx(z, abs=6e-4)
    assert 0.025 - 1e-7 < found.power((0, 0)).value <= 0.025


def test_threshold_keeps_the_shape_of_obrien_and_flemings_boundary():
    shape = np.sqrt(4 / np.arange(1, 5))
    design = pb.Design(MEAN, [5, 10, 15, 20], ("mu", (0, INF), stats.norm.cdf(shape)))
    found = design.threshold(0.025, 0)
    assert stats.norm.ppf(found.success[2]) == approx(2.024 * shape, rel=3e-4)
    rest = found.given(MEAN.fit(n=12, mean=0.4))
    assert rest.boundary().success_from.values == approx(
        2.024 * shape[2:] / np.sqrt([15, 20]), rel=3e-4
    )


def test_a_look_for_futility_alone(decisions):
    design = pb.Design(
        TRIAL.models, LOOKS, (*BETTER[:2], [1, 1, 0.9]), (*LITTLE[:2], [0.7, 0.7, 1])
    )
    (_, first), (_, second), (last, _) = decisions
    right = by_paths(
        [(first & False, first), (second & False, second), (last, last & False)], 0.5, 0.3
    )
    found = design.power((0.5, 0.3))
    assert np.array([found.success, found.futility]) == approx(right, abs=1e-12)
    held = design.threshold(0.01, (0.3, 0.3))
    assert held.success[2][:2] == [1, 1]
    assert 0.005 < held.power((0.3, 0.3)).value <= 0.01


def test_a_simulated_threshold_is_the_t_tests():
    design = pb.Design(pb.NormalModel("reference"), 8, ("mu", (0, INF), 0.8))
    found = design.threshold(0.05, {"mu": 0, "sigma": 3})
    assert found.prob == approx(0.95, abs=4 * found.prob.mcse)
    assert found.prob.mcse == approx(np.sqrt(0.05 * 0.95 / 20_000), rel=0.15)
    assert "Monte Carlo error" in str(found)


def test_one_arm_and_one_look_is_the_models_power():
    rule, at = ("theta", (0.3, 0.6), 0.8), pb.Beta(4, 6)
    assert pb.Design(HISTORY, 60, rule).power(at).value == HISTORY.power(*rule, n=60, at=at).value


def test_the_largest_trial_is_all_but_normal():
    found = pb.Design((COIN, COIN), (10**5, 10**5), BETTER).power((0.503, 0.5))
    assert found.value == approx(stats.norm.sf(stats.norm.ppf(0.9) - 0.003 / 5e-6**0.5), abs=2e-3)


@pytest.mark.parametrize(
    ("design", "at", "why"),
    [
        (pb.Design(COIN, 3, ("theta", (0.5, 1), 0.99)), 0.9, "never.*at best.*93.8%"),
        (pb.Design((COIN, COIN), (2, 2), (*BETTER[:2], 0.99)), None, "never.*at best.*95%"),
        (pb.Design(COIN, 50, ("theta", (2, 3), 0.5)), 0.9, "never.*prior gives.*no probability"),
        (pb.Design(COIN, 50, [("theta", (0.6, 1), 0.9), ("theta", (0, 0.4), 0.9)]), 0.5, "at once"),
        (pb.Design(COIN, 50, ("theta", (0.5, 1), 0.9)), 0, "rules them out"),
    ],
)
def test_a_design_that_cannot_succeed_says_why(design, at, why):
    found = design.power(at)
    assert found.value == 0
    assert re.search(why, str(found))
    assert found.reason in " ".join(str(design.report(at)).split())


BOTH = pb.NormalModel(pb.NormalGamma(0, 1, 2, 2))
ON_MU = pb.Design(BOTH, 5, ("mu", (0, INF), 0.9))
DIE = pb.MultinomialModel(pb.Dirichlet({"a": 1, "b": 1}))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: pb.Design((COIN, COIN), [(20, 10), (30, 5)], BETTER), "n must grow.*look 2"),
        (lambda: pb.Design((COIN, COIN), [(20, 10), (20, 10)], BETTER), "n must grow"),
        (lambda: pb.Design((COIN, COIN), 50, BETTER), "n must be a pair"),
        (lambda: pb.Design((COIN, COIN), (10.5, 5), BETTER), "whole number"),
        (lambda: pb.Design((COIN, COIN), (100_001, 5), BETTER), "at most 100,000"),
        (lambda: pb.Design((COIN, COIN.fit()), (5, 5), BETTER), "models must"),
        (lambda: pb.Design((COIN, MEAN), (5, 5), BETTER), "same quantity"),
        (lambda: pb.Design(pb.BernoulliModel(pb.Beta([1, 2], 1)), 5, BETTER), "one prior"),
        (lambda: pb.Design((BOTH, BOTH), (5, 5), BETTER), "parameter must"),
        (lambda: pb.Design((COIN, COIN), (5, 5), ("theta", (0, 1), 0.9)), "'difference'"),
        (lambda: pb.Design((MEAN, MEAN), (5, 5), ("odds_ratio", (1, 2), 0.9)), "psi must"),
        (lambda: pb.Design((COIN, COIN), (5, 5), BETTER[:2]), "success must be a rule"),
        (lambda: pb.Design((COIN, COIN), (5, 5), (*BETTER[:2], 95)), "0.95 for 95%"),
        (lambda: pb.Design(TRIAL.models, LOOKS, (*BETTER[:2], [0.9, 0.9])), "the looks number 3"),
        (lambda: pb.Design(TRIAL.models, [(20, 10), (40,)], BETTER), "n must be a pair"),
        (lambda: TRIAL.power(("high", 0.3)), "at must give theta a number"),
        (lambda: TRIAL.power(0.3), "at must be a pair"),
        (lambda: TRIAL.power((0.3, [0.2, 1.2])), "the value 1.2"),
        (lambda: TRIAL.power((COIN.fit([1]), 0.3)), r"posterior\(\)"),
        (lambda: TRIAL.power((xr.DataArray([0.3], dims="look"), 0.3)), "dimension 'look'"),
        (lambda: pb.Design(COIN, 5, ("theta", (2, 3), 0.9)).sample_size(0.8, 0.4), "never"),
        (lambda: TRIAL.power(([0.3, 0.4, 0.5], [0.2, 0.3])), "broadcast"),
        (lambda: pb.Design(MEAN, 5, ("mu", (0, INF), 0.9)).power(), "proper"),
        (lambda: TRIAL.given(COIN.fit(n=13, successes=2), HISTORY.fit()), "beyond the last look"),
        (lambda: TRIAL.given(HISTORY.fit(), COIN.fit()), "own arm's model"),
        (lambda: TRIAL.given(COIN.fit()), "a fit for each"),
        (lambda: pb.Design(COIN, 5, ("theta", (0.5, 1), 0.9)).sample_size(0.8, 0.4), "No size"),
        (lambda: TRIAL.threshold(2, (0, 0)), "alpha must"),
        (
            lambda: pb.Design(TRIAL.models, (9, 9), [LITTLE, BETTER]).threshold(0.5, (0, 0)),
            "no least",
        ),
        (lambda: pb.Design(MEAN, 9, ("mu", (0, INF), 0.9)).threshold(0.05, 9), "No probability"),
        (lambda: ON_MU.boundary(), "one statistic"),
        (lambda: ON_MU.threshold(1e-6, {"mu": 0, "sigma": 1}), "alpha must be at least 0.00025"),
        (lambda: pb.Design(DIE, 9, ("a", (0.3, 1), 0.9)).power({"a": 0.7, "b": 0.7}), "sum to 1"),
        (lambda: TRIAL.plot("shape"), "kind must"),
        (lambda: after(12, 9, 7, 1).plot(), "a look to come"),
        (lambda: pb.Design(TRIAL.models, LOOKS, BETTER, names=("x", "x")), "names must"),
        (lambda: pb.Design(COIN, 5, ("theta", (0.5, 1), 0.9), names=("x", "y")), "two arms"),
    ],
)
def test_bad_input_is_refused(ask, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ask()


def test_a_design_and_its_answers_can_be_kept():
    design = pb.Design((COIN, HISTORY), LOOKS, (lambda ratio: np.log(ratio), (0, INF), 0.9))
    found = design.power((0.5, 0.2))
    twin = pickle.loads(pickle.dumps(found))
    assert repr(twin) == repr(found)
    assert twin.design.power((0.6, 0.2)).value == design.power((0.6, 0.2)).value


def test_the_plots_show_the_designs_own_numbers():
    shown = TRIAL.plot(at=(0.6, 0.25))
    x, y = shown.get_target("power", {}).lines[0].get_data()
    assert y == approx(TRIAL.power((x, 0.25)).value)
    x, y = shown.get_target("error", {}).lines[0].get_data()
    assert y == approx(TRIAL.power((x, x)).value)
    low, high = shown.get_target("error", {}).get_xlim()
    assert sum(low <= tick <= high for tick in shown.get_target("error", {}).get_xticks()) > 2
    bars = shown.get_target("looks", {}).containers[0]
    assert bars.datavalues == approx(TRIAL.power((0.6, 0.25)).success.cumsum())
    grid = np.linspace(0.1, 0.9, 8)
    for at in ((grid, 0.3), (grid[:, None], grid), (grid[:, None], [0.2, 0.3])):
        assert "theta" in TRIAL.power(at).plot().get_target("power", {}).get_xlabel()
    named = TRIAL.power((pd.Series([0.4, 0.6], ["$low$", "high"]), 0.2)).plot()
    assert list(named.get_target("power", {}).lines[0].get_xdata()) == [r"\$low\$", "high"]
    plt.close("all")


def test_the_report_states_the_design_and_keeps_a_title_as_text():
    report = TRIAL.report((0.6, 0.25), title="<b>Phase II</b>")
    text, page = " ".join(str(report).split()), report.to_html()
    assert "success if difference is at least 0 with a posterior probability above 90%" in text
    summary, rates = text.split("The design")[0], np.linspace(0.01, 0.99, 99)
    assert "at most 19: 12 in a and 7 in b, the control" in summary
    assert f"The power is {TRIAL.power((0.6, 0.25)).value:.3f}" in summary
    worst = float(re.search(r"at worst ([\d.]+)", summary)[1])
    assert worst == approx(TRIAL.power((rates, rates)).value.max(), abs=1e-3)
    assert "prior mean (b) 0.312" in text
    assert f"effective sample size of {HISTORY.prior_ess():.3g}" in text
    assert f"{TRIAL.power((0.6, 0.25)).value:.3f}" in text
    assert f"At 0.25 it is {TRIAL.power((0.25, 0.25)).value:.3g}." in text
    assert f" 0.4 {TRIAL.power((0.4, 0.25)).value:.3g} " in text
    assert text.encode("cp1252")
    assert page.count("<img") == 4
    assert "&lt;b&gt;Phase II" in page


@pytest.mark.parametrize(
    ("data", "decision", "opening"),
    [
        ((4, 4, 2, 0), "success", "Stop for success"),
        ((8, 0, 5, 3), "futility", "Stop for futility"),
        ((4, 2, 2, 1), "continue", "Continue: no rule for stopping is met at look 1 of 3"),
        ((6, 6, 3, 0), "continue", "Continue: no decision is due until look 2 of 3"),
        ((12, 9, 7, 1), "success", "The trial is a success"),
        ((12, 5, 7, 2), "neither", "The trial is not a success"),
    ],
)
def test_an_analysis_gives_the_data_and_the_decision(data, decision, opening):
    (m, a, k, b), rest = data, after(*data)
    assert rest.decision == decision
    report, going = said(rest.report((0.6, 0.25))), decision == "continue"
    for text in said(rest), report:
        assert opening in text
        assert f"{a} of {m} succeeded" in text
        printed = re.search(r"success 0 <= difference <= 1 ([\d.]+) above 0.9 ", text)[1]
        assert float(printed) == approx(chance_above(m, k, 0)[a, b], abs=6e-4)
    assert "ype I error" not in report
    assert ("The difference (a - b) is " in report) == ("not adjusted" in report) != going
    assert "The power is" not in report
    assert ("Conditional power" in report) == ("Boundary" in report) == going
    predictive = f"so far, the predictive probability of success is {rest.power().value:.3g}"
    assert (predictive in report) == going
    assert (predictive if going else opening) in said(rest.power())


def test_the_report_of_a_simulated_arm_has_its_type_i_error():
    design = pb.Design(DIE, 9, ("a", (0.3, 1), 0.9))
    assert f"type I error is {design.power(0.3).value:.3g}" in said(design.report(0.6))


def test_the_arms_names_are_shown_as_text_and_a_decided_look_is_not_drawn():
    rule = (*BETTER[:2], [1, 0.99, 0.9])
    design = pb.Design((COIN, HISTORY), LOOKS, rule, names=("$new$", "<i>old"))
    rest = after(4, 2, 2, 1, design)
    assert "more than 99% at look 2 and 90% at look 3" in said(design)
    assert "$new$ against <i>old, the control" in said(design)
    assert "in <i>old" in said(rest.power((0.6, 0.25)))
    assert "<i>" not in rest._repr_html_()
    shown = rest.plot("boundary")
    assert list(shown.viz["plot"].data_vars) == ["boundary 2", "boundary 3"]
    assert shown.get_target("boundary 2", {}).get_ylabel().endswith(r"in \$new\$")
    plt.close("all")
