"""Hierarchical models: their numbers against plain sums, and their verbs."""

import pickle

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hierarchies import MU, STUDIES, TAU, Grid, Normals, Outliers, rule
from scipy import special, stats

import ppl_bayes as pb

NAMES = list("ABCDEFGH")
ARMS = {
    "n": pd.Series([20, 107, 44, 51, 39, 139, 78, 35], NAMES),
    "successes": pd.Series([6, 23, 12, 19, 9, 39, 9, 10], NAMES),
}
CAUCHY = stats.halfcauchy()
each_study = pytest.mark.parametrize("study", STUDIES.values(), ids=list(STUDIES))


def binomial(mu=MU, tau=TAU):
    return pb.HierarchicalModel(pb.BernoulliModel, mu=mu, tau=tau)


def normal(mu=MU, tau=TAU):
    return pb.HierarchicalModel(pb.NormalMeanModel, mu=mu, tau=tau)


@pytest.fixture(scope="module")
def arms():
    return binomial().fit(**ARMS)


def agrees(fit, grid, unlink):
    effects, values = fit.posterior("effect"), unlink(grid.u)
    mean = np.array(grid.of_effects(values))
    assert fit.log_marginal == pytest.approx(grid.log_marginal, abs=2e-6)
    np.testing.assert_allclose(effects.mean(), mean, rtol=1e-5)
    np.testing.assert_allclose(effects.std() ** 2, grid.of_effects(values**2) - mean**2, rtol=2e-5)
    for name, own in ("mu", grid.mu), ("tau", grid.tau):
        assert fit.posterior(name).mean() == pytest.approx(grid.mean(own), rel=1e-5)


@each_study
def test_every_family_agrees_with_plain_sums(study):
    agrees(study.fit(), Grid(study), study.unlink)


def together(*rules):
    return tuple(map(np.concatenate, zip(*rules, strict=True)))


def halved(found):
    return found[0], found[1] / 2


POINT = np.zeros(1), np.full(1, 0.5)
NARROW = stats.norm(-1, 0.1), stats.norm(1.5, 0.2)
PRIORS = {
    "bounded mu": ({"mu": stats.uniform(-1, 2)}, {"mu": rule(stats.uniform(-1, 2), -1, 1)}),
    "cornered mu": ({"mu": stats.laplace()}, {"mu": rule(stats.laplace(), -16, -3, 0, 3, 12)}),
    "two modes": (
        {"mu": pb.Mixture(list(NARROW), [0.5, 0.5])},
        {"mu": together(*(halved(rule(law, *law.ppf([1e-9, 0.5, 1 - 1e-9]))) for law in NARROW))},
    ),
    "bounded tau": ({"tau": stats.uniform(0, 2)}, {"tau": rule(stats.uniform(0, 2), 0, 2)}),
    "point masses at 0": (
        {"mu": pb.Mixture([pb.Finite([0]), MU]), "tau": pb.Mixture([pb.Finite([0]), TAU])},
        {
            "mu": together(POINT, halved(rule(MU, -9, -2, 0, 2, 9))),
            "tau": together(POINT, halved(rule(TAU, 0, 5, size=26))),
        },
    ),
    "listed values": (
        {"mu": pb.Finite([-1, 0]), "tau": pb.Finite([0.3, 1])},
        {
            "mu": (np.array([-1.0, 0]), np.full(2, 0.5)),
            "tau": (np.array([0.3, 1]), np.full(2, 0.5)),
        },
    ),
}


@pytest.mark.parametrize(("priors", "rules"), PRIORS.values(), ids=list(PRIORS))
@pytest.mark.slow
def test_any_priors_agree_with_plain_sums(priors, rules):
    study = STUDIES["binomial"]
    agrees(study.fit(**priors), Grid(study, **rules), study.unlink)


def test_a_point_mass_at_no_spread_has_the_bayes_factor_of_complete_pooling(arms):
    fit = binomial(tau=pb.Mixture([pb.Finite([0]), TAU], [0.3, 0.7])).fit(**ARMS)
    mu, weights = rule(MU, -3, -1, 1, size=40)
    p, successes, n = special.expit(mu), ARMS["successes"].sum(), ARMS["n"].sum()
    factor = weights @ (p**successes * (1 - p) ** (n - successes)) / np.exp(arms.log_marginal)
    assert fit.evidence("tau", 0).bayes_factor == pytest.approx(factor, rel=1e-6)
    assert arms.evidence("tau", 0).ratio == pytest.approx(factor, rel=1e-6)
    steep = binomial(tau=stats.invgamma(2)).fit(**ARMS)  # whose density underflows long before 0
    own = factor * np.exp(arms.log_marginal - steep.log_marginal)
    assert steep.evidence("tau", 0).ratio == pytest.approx(own, rel=1e-5)
    assert fit.test("tau", 0).posterior_prob == pytest.approx(0.3 * factor / (0.3 * factor + 0.7))


ESTIMATES = {
    "one group": ([1.0], [0.5], CAUCHY),
    "two, one of them exact": ([1.0, 3.0], [0.5, 1e-6], CAUCHY),
    "gross disagreement": ([-100.0, 0, 100], [0.1] * 3, stats.halfnorm(scale=0.1)),
    "a clear effect": (
        [2.0, 2.2, 1.9, 2.1, 2.05],
        [0.1, 0.2, 0.1, 0.15, 0.05],
        stats.expon(0, 0.02),
    ),
    "many": (*np.random.default_rng(0).gamma(4, 0.25, (2, 150)), stats.lognorm(1)),
}


@pytest.mark.parametrize(("y", "se", "tau"), ESTIMATES.values(), ids=list(ESTIMATES))
def test_estimates_keep_their_digits_far_into_the_tails(y, se, tau):
    fit, truth = normal(tau=tau).fit(mean=y, se=se), Normals(y, se, MU, tau)
    assert fit.log_marginal == pytest.approx(truth.log_marginal, abs=1e-7)
    for name in "mu", "new_effect", "effect[0]":
        law = fit.posterior(name)
        low, middle, high = law.ppf([0.16, 0.5, 0.84])
        for x in middle + (high - low) * np.array([-12, -3, -0.4, 1, 4, 10]):
            tail, method = (law.cdf(x), "logcdf") if x < middle else (law.sf(x), "logsf")
            assert law.logpdf(x) == pytest.approx(truth.log(name, "logpdf", x), rel=1e-6, abs=1e-5)
            assert np.log(tail) == pytest.approx(truth.log(name, method, x), rel=1e-6, abs=1e-5)
    log_ratio = truth.log("mu", "logpdf", 0) - MU.logpdf(0)
    assert fit.evidence("mu", 0).log_ratio == pytest.approx(log_ratio, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize(("unit", "origin"), [(1e-12, 0), (1e15, 0), (1, 1e9)])
def test_units_change_nothing(unit, origin):
    y, se = np.array([0.3, 1.2, -0.4, 0.9]), np.array([0.3, 0.5, 0.4, 0.2])
    plain = normal(tau=CAUCHY).fit(mean=y, se=se)
    model = normal(pb.Normal(origin, 1.5 * unit), stats.halfcauchy(scale=unit))
    moved = model.fit(mean=origin + y * unit, se=se * unit)
    for name in "mu", "tau", "effect", "new_effect":
        found = (moved.posterior(name).ppf(0.9) - origin * (name != "tau")) / unit
        np.testing.assert_allclose(found, plain.posterior(name).ppf(0.9), rtol=1e-6)


def test_huge_counts_are_estimates_with_standard_errors():
    n, p = np.array([1e9, 4e8, 7e8]), np.array([0.25, 0.2, 0.3])
    counts = binomial().fit(n=n, successes=n * p)
    estimates = normal().fit(mean=special.logit(p), se=(n * p * (1 - p)) ** -0.5)
    for name in "mu", "tau":
        levels = [0.025, 0.5, 0.975]
        found, wanted = (fit.posterior(name).ppf(levels) for fit in (counts, estimates))
        np.testing.assert_allclose(found, wanted, rtol=1e-6)


HARD = {
    "sizes from 1 to 1e9": (pb.BernoulliModel, TAU, [1, 1e3, 1e9], [1, 300, 2.5e8]),
    "no events": (pb.BernoulliModel, CAUCHY, [25, 40], [0, 0]),
    "nothing else": (pb.BernoulliModel, TAU, [40, 1e9], [40, 1e9]),
    "gross disagreement": (pb.BernoulliModel, stats.halfnorm(0, 0.1), [1000] * 3, [0, 500, 1000]),
    "rates apart": (pb.PoissonModel, CAUCHY, [1e5, 1, 1], [0, 1e6, 5]),
    "one group": (pb.PoissonModel, TAU, [3], [7]),
}


@pytest.mark.parametrize(("family", "tau", "sizes", "counts"), HARD.values(), ids=list(HARD))
@pytest.mark.slow
def test_a_new_effect_as_a_prior_gives_the_joint_fit(family, tau, sizes, counts):
    """The two are equal by Bayes' theorem (Schmidli and others, 2014), and are found apart."""
    names = ("n", "successes") if family is pb.BernoulliModel else ("exposure", "total")
    model = pb.HierarchicalModel(family, MU, tau)
    joint = model.fit(**dict(zip(names, (sizes, counts), strict=True)))
    others = model.fit(**dict(zip(names, (sizes[1:], counts[1:]), strict=True)))
    prior = others.posterior("new_effect")
    first = family(prior).fit(**dict(zip(names, (sizes[0], counts[0]), strict=True)))
    levels = [0.01, 0.5, 0.9]
    found = joint.posterior("effect[0]").ppf(levels)
    np.testing.assert_allclose(found, first.posterior().ppf(levels), rtol=1e-6)
    assert joint.log_marginal == pytest.approx(others.log_marginal + first.log_marginal, abs=1e-6)


@pytest.mark.slow
def test_moments_that_rest_on_the_tail_of_tau():
    study = STUDIES["poisson"]
    light = stats.halfnorm(scale=0.3)
    grid = Grid(study, tau=rule(light, 0, 3, size=30))
    new, mean = (
        study.fit(tau=light).posterior("new_effect"),
        grid.mean(np.exp(grid.mu + grid.tau**2 / 2)),
    )
    assert new.mean() == pytest.approx(mean, rel=1e-6)
    square = grid.mean(np.exp(2 * grid.mu + 2 * grid.tau**2))
    assert new.std() == pytest.approx(np.sqrt(square - mean**2), rel=1e-5)
    # Under a half-normal of scale 1 the prior and the growth cancel, and the data decide.
    edge_fit = study.fit(tau=stats.halfnorm())
    edge = edge_fit.posterior("new_effect")
    assert edge.median() < edge.mean() < np.inf == edge.std()
    assert edge_fit.predictive(100).mean() == pytest.approx(100 * edge.mean())
    barely = pb.HierarchicalModel(pb.PoissonModel, pb.Normal(0, 3), stats.halfnorm())
    with pytest.raises(ValueError, match="rests on its farthest"):
        barely.fit(total=[3, 9], exposure=[100, 150]).decide("new_effect", "absolute")
    assert study.fit(tau=CAUCHY).posterior("new_effect").mean() == np.inf
    one, two = (normal(tau=CAUCHY).fit(mean=[1, 2][:k], se=0.5) for k in (1, 2))
    assert one.posterior("tau").std() == one.posterior("new_effect").std() == np.inf
    truth = Normals([1, 2], [0.5, 0.5], MU, CAUCHY)
    square = np.exp(truth.logs) @ truth.tau**2
    assert two.posterior("tau").std() ** 2 + two.posterior("tau").mean() ** 2 == pytest.approx(
        square
    )


def test_the_prior_is_the_fit_to_no_data(arms):
    rng = np.random.default_rng(0)
    effects = special.expit(rng.normal(MU.rvs(200_000, rng), TAU.rvs(200_000, rng)))
    for law in (
        arms.prior("new_effect"),
        arms.prior("effect[C]"),
        binomial().fit().posterior("new_effect"),
    ):
        assert law.cdf(0.2) == pytest.approx(np.mean(effects < 0.2), abs=0.004)
    counts = binomial().prior_predictive(10)
    assert counts.pdf(0) == pytest.approx(np.mean((1 - effects) ** 10), abs=0.003)
    assert arms.prior("tau").ppf(0.9) == pytest.approx(TAU.ppf(0.9))


def test_predictives_and_functions_agree_with_plain_sums():
    study = STUDIES["binomial"]
    fit, grid = study.fit(), Grid(study)
    chance = stats.binom.pmf(2, 5, special.expit(grid.u))
    assert fit.predictive(5).pdf(2) == pytest.approx(grid.mean(chance @ grid.normal), rel=1e-6)
    assert fit.predictive(5, group="b").pdf(2) == pytest.approx(
        grid.of_effects(chance)[1], rel=1e-6
    )
    odds = fit.posterior(lambda mu: np.exp(mu))
    assert (odds.mean(), odds.mcse) == pytest.approx((grid.mean(np.exp(grid.mu)), 0), rel=1e-6)
    given = (grid.terms * special.expit(grid.u)).sum(axis=-1) / grid.each
    found = fit.posterior(lambda effect, tau: effect[0] * effect[2] * tau).mean()
    assert found == pytest.approx(grid.mean(given[0] * given[2] * grid.tau), abs=4 * found.mcse)
    assert fit.decide("effect[a]").action == pytest.approx(grid.mean(given[0]), rel=1e-6)


def test_labels_follow_the_groups(arms):
    effects = arms.posterior("effect")
    assert effects.mean().sel(group="G") == pytest.approx(arms.posterior("effect['G']").mean())
    shuffled = binomial().fit(n=ARMS["n"], successes=ARMS["successes"][::-1])
    xr.testing.assert_allclose(shuffled.posterior("effect").mean(), effects.mean())
    assert list(arms.check_model()) == NAMES
    assert list(arms.to_dataframe().index) == ["mu", "tau", "new_effect", *arms.parameters[3:]]


def test_observations_give_what_their_summaries_do():
    frame = pd.DataFrame({"site": list("xxxyyyzzz"), "arm": list("abaababab"), "y": [1, 0, 1] * 3})
    crossed = binomial().fit(frame.y, by=frame[["site", "arm"]])
    counts = frame.groupby(["site", "arm"]).y.agg(["size", "sum"])
    listed = binomial().fit(n=counts["size"].values, successes=counts["sum"].values)
    assert crossed.log_marginal == pytest.approx(listed.log_marginal)
    assert crossed.posterior("effect[y, b]").mean() == pytest.approx(
        listed.posterior("effect[3]").mean()
    )
    assert crossed.check_model()["y", "b"].p_value == pytest.approx(listed.check_model()[3].p_value)
    known = pb.HierarchicalModel(pb.NormalMeanModel, MU, TAU, sigma=2).fit(n=[4, 16], mean=[1, 2])
    assert known.posterior("mu").std() == pytest.approx(
        normal().fit(mean=[1, 2], se=[1, 0.5]).posterior("mu").std()
    )


def test_a_group_with_no_data_is_a_new_one():
    fit = binomial().fit(n=[20, 0, 44], successes=[6, 0, 12])
    assert fit.log_marginal == pytest.approx(
        binomial().fit(n=[20, 44], successes=[6, 12]).log_marginal
    )
    assert fit.posterior("effect[1]").std() == pytest.approx(fit.posterior("new_effect").std())
    assert fit.check_model()[1].passed is None


def test_updating_takes_more_groups_or_more_data(arms):
    n, successes = (ARMS[name] for name in ("n", "successes"))
    start = binomial().fit(n=n[:5] - 10, successes=successes[:5] - 2)
    more = start.update(
        n=n.sub(n[:5] - 10, fill_value=0), successes=successes.sub(successes[:5] - 2, fill_value=0)
    )
    xr.testing.assert_allclose(more.posterior("effect").mean(), arms.posterior("effect").mean())
    bare = binomial().fit(n=n.values[:4], successes=successes.values[:4])
    bare = bare.update(n=n.values[4:7], successes=successes.values[4:7]).update(n=35, successes=10)
    np.testing.assert_allclose(bare.posterior("effect").mean(), arms.posterior("effect").mean())
    study = STUDIES["own, positive"]
    x, by = study.given["data"], study.given["by"]
    pieces = study.model().fit(x[:3], by=by[:3]).update(x[3:], by=by[3:])
    assert pieces.log_marginal == pytest.approx(study.fit().log_marginal)


def test_a_new_study_comes_last_however_its_index_is_named():
    fit = binomial().fit(**{name: column.rename_axis("study") for name, column in ARMS.items()})
    added = pd.DataFrame({"n": [20, 5], "successes": [5, 1]}, index=["0 new", "B"])
    for more in (
        fit.update(**added),
        fit.update([1] * 6 + [0] * 19, by=["0 new"] * 5 + ["B"] + ["0 new"] * 15 + ["B"] * 4),
    ):
        assert more.groups == [*NAMES, "0 new"]
        assert list(more.n) == [20, 112, *ARMS["n"][2:], 20]
    rows = added.reset_index(drop=True)
    assert list(binomial().fit(**rows).update(**rows[:1]).n) == [20, 5, 20]
    assert binomial().fit(**added.set_axis(["a", "a"])).groups == ["a", "a (2)"]


def test_many_groups_find_the_truth_and_cover_their_effects():
    rng = np.random.default_rng(1)
    n, effects = rng.integers(1, 30, 20_000), special.expit(rng.normal(-1, 0.6, 20_000))
    fit = binomial().fit(n=n, successes=rng.binomial(n, effects))
    for name, truth in ("mu", -1), ("tau", 0.6):
        assert 1e-4 < fit.posterior(name).cdf(truth) < 1 - 1e-4
    assert stats.kstest(fit.posterior("effect").cdf(effects), "uniform").pvalue > 1e-4


def test_the_tree_predicts_left_out_groups_and_survives_a_file(arms, tmp_path):
    tree = arms.to_datatree()
    assert pb.compare(arms, tree).agrees
    without = binomial().fit(**{name: column.drop("D") for name, column in ARMS.items()})
    loo = az.loo(tree, pointwise=True).elpd_i.sel(group="D")
    assert float(loo) == pytest.approx(arms.log_marginal - without.log_marginal, abs=0.05)
    tree.to_netcdf(tmp_path / "fit.nc")
    xr.testing.assert_identical(xr.load_datatree(tmp_path / "fit.nc"), tree)
    assert tree["posterior_predictive"]["y"].dims == ("chain", "draw", "group")


def test_a_fit_and_its_laws_can_be_pickled(arms):
    median = arms.posterior("new_effect").median()
    assert pickle.loads(pickle.dumps(arms)).posterior("new_effect").median() == median
    assert pickle.loads(pickle.dumps(arms.posterior("new_effect"))).median() == median


def test_the_forest_plot_and_the_report_keep_labels_as_text():
    names = ["<b>bold</b>", "$a$ and $b$", "a name that is much too long for any axis to hold"]
    fit = binomial().fit(n=pd.Series([20, 30, 25], names), successes=pd.Series([0, 9, 12], names))
    ax = fit.plot().get_target("effect", {})
    rows = [label.get_text() for label in ax.get_yticklabels()]
    assert rows[:2] + rows[3:] == [names[0], r"\$a\$ and \$b\$", "typical group", "new group"]
    own, shrunk = (line.get_xdata() for line in ax.lines[:2])
    np.testing.assert_allclose(own, [0, 0.3, 0.48])
    np.testing.assert_allclose(shrunk, fit.posterior("effect").median())
    low, high = ax.collections[0].get_segments()[1][:, 0]
    drop = stats.binom.logpmf(9, 30, 0.3) - stats.binom.logpmf(9, 30, [low, high])
    np.testing.assert_allclose(2 * drop, stats.chi2.ppf(0.95, 1))
    page = fit.report(("tau", 0)).to_html()
    assert "&lt;b&gt;bold" in page
    assert "<b>bold" not in page
    assert "Evidence against tau = 0" in page


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: binomial(tau=pb.Normal(0, 1)), r"tau must have its support in .*\[0, inf"),
        (lambda: binomial(mu=pb.Normal([0, 1], 1)), "mu must be one distribution"),
        (lambda: binomial(tau=-1), "tau must have its support"),
        (lambda: binomial().fit(n=[5], successes=[1], by=["a"]), "pass Series"),
        (lambda: normal().fit(mean=[1, 2], se=[1, 0]), "se must be positive.*position 1"),
        (lambda: pb.HierarchicalModel(pb.NormalModel, MU, TAU), "one continuous parameter"),
        (lambda: pb.HierarchicalModel(pb.PoissonModel(pb.Gamma(1, 1)), MU, TAU), "no brackets"),
        (lambda: pb.HierarchicalModel(Outliers(), MU, TAU, degrees=3), "degrees"),
        (lambda: binomial().fit([1, 0, 1]), "Pass by="),
        (lambda: binomial().fit(n=np.ones(10**6 + 1), successes=0), "at most 1,000,000 groups"),
        (lambda: binomial().fit(**ARMS).test("effect", (0, 0.2)), r"such as 'effect\[A\]'"),
        (lambda: binomial().fit(**ARMS).predictive(5, group="Z"), "group must be one of 'A'"),
        (lambda: binomial().fit(**ARMS).update(n=5, successes=1), "must be labelled"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
