"""What the plots draw: their lines, limits and labels, against SciPy and least squares."""

import io
import itertools
import sys
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from pytest import approx
from scipy import stats

import ppl_bayes as pb
from ppl_bayes.boundary.display.saving import png
from ppl_bayes.boundary.distributions.distribution import held
from ppl_bayes.laws.draws.draws import Draws
from ppl_bayes.numerics import progress

COIN = pb.BernoulliModel(pb.Beta(2, 8))
LONG = [
    f"Obstetrics and Gynaecology at the {name} Hospital for $5 or $10, main building, north wing"
    for name in ("Royal", "General", "Royal Free", "Zürich")
] + ["x" * 90, "short"]


@pytest.fixture(autouse=True)
def no_figure_stays_open():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(60, 11)), columns=list("abcdefhijkl"))
    table = table.assign(g=rng.choice(["u", "v", "w"], 60), dose=rng.uniform(1, 50, 60))
    mean = 100 + 3 * table.a - 2 * table.b + np.log(table.dose) + 4 * (table.g == "v")
    return table.assign(y=mean + rng.normal(size=60))


def panels(plot):
    return plot.viz["figure"].item().axes


def curves(ax):
    return {line.get_label(): line.get_xydata().T for line in ax.lines}


def legend(ax):
    return [text.get_text() for text in (ax.get_legend() or ax.figure.legends[0]).get_texts()]


def band(collection, x):
    """Give a filled band's lower and upper edges at some of its points."""
    points = collection.get_paths()[0].vertices
    heights = [points[points[:, 0] == each, 1] for each in x]
    return np.array([[y.min(), y.max()] for y in heights]).T


def test_prior_likelihood_and_posterior_share_a_picture():
    (ax,) = panels(COIN.fit(n=40, successes=17).plot())
    drawn, fine = curves(ax), np.linspace(*ax.get_xlim(), 2000)
    top = stats.beta(19, 31).pdf(18 / 48)
    for name, truth in {
        "prior": stats.beta(2, 8).pdf,
        "posterior": stats.beta(19, 31).pdf,
        "likelihood, scaled": lambda p: top * (p / 0.425) ** 17 * ((1 - p) / 0.575) ** 23,
    }.items():
        assert np.interp(fine, *drawn[name]) == approx(truth(fine), abs=0.005 * top)
    assert list(curves(panels(COIN.fit([1]).plot(likelihood=False))[0])) == ["posterior", "prior"]


def test_a_likelihood_that_the_prior_overrules_is_in_view():
    (ax,) = panels(pb.BernoulliModel(pb.Beta(200, 800)).fit(n=10, successes=9).plot())
    x, y = curves(ax)["likelihood, scaled"]
    assert x[y.argmax()] == approx(0.9, abs=0.01)


def test_a_narrow_component_is_not_missed():
    prior = pb.Mixture([pb.Normal(0, 1), pb.Normal(0.7123, 1e-4)], [0.99, 0.01])
    assert panels(prior.plot())[0].lines[0].get_ydata().max() > 0.01 * 0.39 / 1e-4


@pytest.mark.parametrize(
    "law",
    [
        pb.Gamma(0.001, 0.001),
        pb.NormalGamma(0, 1000, 0.001, 0.001),
        pb.NormalGamma(0, 1, 0.02, 1).marginal("sigma2"),
        pb.Beta(0.001, 0.001),
    ],
    ids=repr,
)
def test_a_vague_prior_is_drawn_where_it_can_be_seen_and_says_where_the_rest_is(law):
    for ax in panels(law.plot()):
        assert 0.1 < np.abs(ax.get_xlim()).max() < 1e4
        marginal = law.marginal(ax.get_xlabel()) if ax.get_xlabel() else law
        share, _, side, value = ax.texts[0].get_text().split()
        truth = (marginal.cdf if side == "below" else marginal.sf)(float(value))
        assert float(share[:-1]) / 100 == approx(truth, abs=0.002)


@pytest.mark.parametrize(
    "truth", [stats.norm(), stats.gamma(3), stats.t(4)], ids=["normal", "gamma", "t"]
)
def test_a_density_from_sticky_draws_has_one_peak(truth):
    rng = np.random.default_rng(2)
    draws = np.repeat(truth.rvs(4000, rng), rng.geometric(0.8, 4000))
    stuck = truth.ppf(0.995) + rng.normal(0, 1e-3, 25)
    x, y = (
        panels(held(Draws.of(np.append(draws, stuck), truth.support())).plot())[0]
        .lines[0]
        .get_data()
    )
    envelope = np.minimum(np.maximum.accumulate(y), np.maximum.accumulate(y[::-1])[::-1])
    assert (envelope - y).max() < 0.05 * y.max()
    assert y == approx(truth.pdf(x), abs=0.15 * y.max())


def test_smoothing_keeps_a_real_second_peak():
    rng = np.random.default_rng(3)
    draws = np.append(rng.normal(0, 1, 3600), rng.normal(2.5, 0.05, 400))
    x, y = panels(held(Draws.of(draws)).plot())[0].lines[0].get_data()
    assert np.interp(2.5, x, y) == approx(0.1 * 0.399 / 0.05, rel=0.3)


def test_two_distributions_share_axes_and_are_told_apart():
    _, ax = plt.subplots()
    assert pb.Normal(0, 1).plot(ax=ax).get_target("x", {}) is ax
    pb.Normal(50, 10).plot(ax=ax, label="_wide $1 or $2")
    assert {"Normal(mu=0, sigma=1)", r" _wide \$1 or \$2"} <= set(legend(ax))
    assert len({to_hex(line.get_color()) for line in ax.lines}) == 2
    assert ax.get_xlim()[0] < -3 < 80 < ax.get_xlim()[1]
    assert ax.get_ylim()[1] > 0.399
    assert (len(plt.get_fignums()), ax.get_title()) == (1, "")


def test_a_plot_keeps_what_the_user_put_on_the_axes():
    _, ax = plt.subplots()
    ax.set_title("mine")
    ax.plot([-20, 0], [0, 2])
    pb.Normal(0, 1).plot(ax=ax)
    assert (ax.get_title(), ax.get_xlim()[0] <= -20, ax.get_ylim()[1] >= 2) == ("mine", True, True)


def test_plots_that_share_axes_match_their_categories_and_rows():
    first = pb.Finite({"a": 1, "b": 3}).plot()
    (ax,) = panels(pb.Finite({"c": 1, "b": 1}).plot(ax=first))
    assert [label.get_text() for label in ax.get_xticklabels()] == ["a", "b", "c"]
    assert len(ax.figure.legends) == 1
    first = COIN.fit([1, 0], by=["a", "b"]).plot()
    (ax,) = panels(COIN.fit([1, 0], by=["b", "c"]).plot(ax=first))
    assert [line.get_ydata().round().tolist() for line in ax.lines] == [[0, 1], [1, 2]]


@pytest.mark.parametrize(
    "fit",
    [
        COIN.fit(n=pd.Series(20, LONG), successes=5),
        pb.HierarchicalModel(pb.NormalMeanModel, pb.Normal(0, 5), pb.Gamma(2, 1)).fit(
            mean=pd.Series(np.arange(6.0), LONG), se=1
        ),
        pb.MultinomialModel(pb.Dirichlet(dict.fromkeys(LONG, 1))).fit(LONG),
    ],
    ids=["batch", "groups", "vector"],
)
@pytest.mark.parametrize("size", [{}, {"figsize": (6, 2.2)}], ids=["own", "squeezed"])
def test_long_labels_stay_apart_distinct_and_on_the_page(fit, size):
    (ax,) = panels(fit.plot(figure_kwargs=size))
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert not any(a.overlaps(b) for a, b in itertools.pairwise(boxes))
    assert min(box.x0 for box in boxes) >= 0
    assert len({label.get_text() for label in ax.get_yticklabels()}) == len(boxes) >= len(LONG)


@pytest.mark.filterwarnings("error")
def test_a_letter_that_the_font_lacks_comes_from_another():
    pb.Finite({"の": 1, "b": 1}).plot().viz["figure"].item().savefig(io.BytesIO())


def held_by_contours(plot, x, y):
    """Give the share of some points inside each contour, by the probability that labels it."""
    (ax,) = panels(plot)
    lines = [each for each in ax.collections if each.get_gid()]
    assert len(lines) == 3
    return {
        float(label.get_text()[:-1]) / 100: each.get_paths()[0].contains_points(np.c_[x, y]).mean()
        for each, label in zip(lines, ax.texts, strict=True)
    }


def test_the_contours_of_mu_and_sigma_are_level_and_hold_what_they_say():
    fit = pb.NormalModel("reference").fit([1.0, 2.5, 4.0, 3.1, 2.2, 5.0])
    x, rng = np.array([1.0, 2.5, 4.0, 3.1, 2.2, 5.0]), np.random.default_rng(4)
    sigma = np.sqrt(5 * x.var(ddof=1) / rng.chisquare(5, 40_000))
    plot = fit.plot(kind="joint")
    for stated, found in held_by_contours(
        plot, rng.normal(x.mean(), sigma / 6**0.5), sigma
    ).items():
        assert found == approx(stated, abs=0.01)
    mu, sigma = panels(plot)[0].collections[1].get_paths()[0].vertices.T
    assert np.ptp(stats.norm.logpdf(x[:, None], mu, sigma).sum(axis=0) - np.log(sigma)) < 0.02


@pytest.mark.parametrize(
    ("named", "pair"),
    [
        (False, ["Intercept", "dose"]),
        (False, ["sigma", "dose"]),
        (True, ["dose", "Intercept"]),
        (True, ["dose", "sigma"]),
        (False, ["dose", lambda sigma: sigma]),
    ],
)
def test_any_two_parameters_have_contours(table, named, pair):
    priors = {"Intercept": pb.Normal(0, 900), "dose": pb.Normal(0, 1), "sigma": pb.Gamma(2, 1)}
    model = pb.RegressionModel("y ~ dose", priors if named else "reference")
    fit = model.fit(table.assign(dose=table.dose + 2000))
    law = fit.posterior()
    draws = dict(zip(law.coordinates, law.rvs(20_000, seed=5).T, strict=True))
    draws["sigma"] = draws["sigma"] if named else draws["precision"] ** -0.5
    plot = fit.plot(pair, kind="joint")
    points = (draws["sigma" if callable(name) else name] for name in pair)
    for stated, found in held_by_contours(plot, *points).items():
        assert found == approx(stated, abs=0.02)
    assert ("draws" in legend(panels(plot)[0])[0]) == callable(pair[1])


@pytest.mark.xdist_group("pymc")
def test_an_exact_pymc_fit_has_the_contours_of_the_same_model_by_name():
    import pymc as pm

    x = [4.1, 5.3, 7.2, 3.3, 6.0]
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 10), pm.HalfNormal("sigma", 5), observed=x)
    same = pb.NormalModel({"mu": pb.Normal(0, 10), "sigma": stats.halfnorm(scale=5)}).fit(x)
    plot = pb.from_pymc(model).exact().plot(kind="joint")
    assert "draws" not in legend(panels(plot)[0])[0]
    contour = panels(plot)[0].collections[1].get_paths()[0].vertices
    assert np.ptp(same.posterior().logpdf(contour)) < 0.02
    for stated, found in held_by_contours(plot, *same.posterior().rvs(20_000, seed=6).T).items():
        assert found == approx(stated, abs=0.015)


@pytest.mark.parametrize("vague", [False, True], ids=["formula", "draws"])
def test_a_regressions_bands_are_those_of_least_squares(table, vague):
    wide = pb.Normal(0, 1e4)
    priors = {"Intercept": wide, "log(dose)": wide, "precision": pb.Gamma(1e-3, 1e-3)}
    fit = pb.RegressionModel("y ~ log(dose)", priors if vague else "reference").fit(table[:30])
    (ax,) = panels(fit.update(table[30:]).plot_predictive(0.9))
    (x, mean), points = curves(ax)["fitted mean"], curves(ax)["data"]
    assert points == approx(table[["dose", "y"]].to_numpy().T)
    design, new = (np.c_[np.ones(len(v)), np.log(v)] for v in (table.dose, x))
    slopes, squares = np.linalg.lstsq(design, table.y)[:2]
    leverage = np.sum(new @ np.linalg.inv(design.T @ design) * new, axis=1)
    assert mean == approx(new @ slopes, abs=0.1 if vague else 1e-9)
    for collection, share in zip(ax.collections, (leverage, 1 + leverage), strict=False):
        half = stats.t.ppf(0.95, 58) * np.sqrt(squares / 58 * share)
        assert np.ptp(band(collection, x), axis=0) == approx(2 * half, rel=0.06 if vague else 1e-9)


def test_a_factor_gives_each_category_its_mean_or_its_line(table):
    (ax,) = panels(pb.RegressionModel("y ~ g", "reference").fit(table).plot_predictive())
    assert [label.get_text() for label in ax.get_xticklabels()] == ["u", "v", "w"]
    means = [segment[0, 1] for segment in ax.collections[0].get_segments()]
    assert means == approx(table.groupby("g").y.mean().tolist())
    (ax,) = panels(pb.RegressionModel("y ~ a * g", "reference").fit(table).plot_predictive())
    batch = pb.RegressionModel("y ~ a", "reference").fit(table, by="g")
    for name, own in table.groupby("g"):
        assert np.polyfit(*curves(ax)[f"g = {name}"], 1) == approx(np.polyfit(own.a, own.y, 1))
    (ax,) = panels(batch.sel(g="w").plot_predictive())
    assert curves(ax)["data"] == approx(own[["a", "y"]].to_numpy().T)


def test_many_terms_give_partial_residuals_and_one_forest_with_a_zero_line(table):
    fit = pb.RegressionModel("y ~ .", "reference").fit(table.drop(columns=["dose", "g"]))
    shown = {ax.get_xlabel(): ax for ax in panels(fit.plot_predictive())}
    assert {"a", "b", "fitted mean"} < set(shown)
    assert np.polyfit(*curves(shown["b"])["data"], 1)[0] == approx(fit.posterior("b").mean())
    forest, spread = panels(fit.plot())
    assert [label.get_text() for label in forest.get_yticklabels()] == list(fit.model.terms)
    ends = [segment[:, 0] for segment in forest.collections[0].get_segments()]
    assert ends[1] == approx(fit.posterior("a").hpd().intervals[0])
    assert list(forest.lines[-1].get_xdata()) == [0, 0]
    assert forest.get_xlim()[1] < 10  # the intercept, of 100, is given in print
    assert float(forest.texts[0].get_text().split()[0]) == approx(104, abs=2)
    assert spread.get_xlabel() == "sigma"


def test_a_repair_shows_both_priors_and_both_posteriors():
    fit = pb.BernoulliModel(pb.Beta(4, 16)).fit(n=40, successes=30).repair()
    (ax,) = panels(fit.plot())
    a, b = fit.model.prior.alpha, fit.model.prior.beta
    assert "repaired" in ax.figure.get_suptitle()
    for name, shapes in {
        "prior as stated": (4, 16),
        "posterior before the repair": (34, 26),
        "prior now": (a, b),
        "posterior": (a + 30, b + 10),
    }.items():
        x, y = curves(ax)[name]
        inner = (x > 0.01) & (x < 0.99)
        assert y[inner] == approx(stats.beta(*shapes).pdf(x[inner]))


def test_posteriors_that_a_repair_moved_far_apart_get_a_panel_each():
    fit = pb.NormalMeanModel(pb.Normal(0, 10)).fit(mean=4.8e6, se=3000).repair()
    before, after = panels(fit.plot())
    assert before.get_xlim()[0] < 0 < 53 < before.get_xlim()[1] < 200
    assert after.get_xlim() == approx((4.8e6, 4.8e6), abs=3e4)


def test_a_repaired_hierarchy_shows_its_groups_before_and_after():
    model = pb.HierarchicalModel(pb.NormalMeanModel, pb.Normal(0, 1), stats.halfnorm(scale=1))
    stated = model.fit(mean=[20.0, 21, 19, 20.5], se=1)
    groups, *shared = panels(stated.repair().plot())
    before = curves(groups)["shrunken under the prior as stated"][0]
    assert before == approx(stated.posterior("effect").median())
    assert {ax.get_xlabel() for ax in shared} == {"mu", "tau"}
    assert {"prior as stated", "prior now"} < set(legend(groups))


def test_a_repaired_contrast_names_the_group_and_shows_the_posterior_before():
    model = pb.BernoulliModel(pb.Beta(4, 16))
    stated = pb.contrast(*(model.fit(n=40, successes=s) for s in (30, 9)), names=("drug", "none"))
    (ax,) = panels(stated.repair().plot("difference"))
    assert ax.figure.get_suptitle().startswith("drug: ")
    x, y = curves(ax)["posterior before the repair"]
    assert np.trapezoid(x * y, x) == approx((34 - 13) / 60, abs=0.002)


def test_a_ratio_is_drawn_on_a_log_scale_with_its_equal_tailed_interval():
    found = pb.contrast(COIN.fit(n=24, successes=14), COIN.fit(n=24, successes=6))
    (ax,) = panels(found.plot("odds_ratio"))
    x, y = curves(ax)["posterior"]
    assert (ax.get_xscale(), np.trapezoid(y, np.log(x))) == ("log", approx(1, abs=0.005))
    shaded = ax.collections[0].get_paths()[0].vertices[:, 0]
    interval = found.posterior("odds_ratio").interval()
    assert (shaded.min(), shaded.max()) == approx((interval.lower, interval.upper), rel=0.01)


def test_a_reports_pictures_have_every_label_on_the_page_and_no_panel_on_another(table):
    fit = pb.RegressionModel("y ~ a + b + g + dose", "reference").fit(table)
    for plot in (fit.plot(), fit.plot_predictive(), COIN.fit([1] * 6, by=LONG).plot()):
        assert png(lambda plot=plot: plot)[0].startswith(b"\x89PNG")
        figure = plot.viz["figure"].item()
        boxes = [each.get_tightbbox() for each in (*figure.axes, *figure.legends, *figure.texts)]
        assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
        assert all(figure.bbox.count_contains(box.corners()) == 4 for box in boxes)


NORMAL = pb.NormalModel("reference").fit([1.0, 2, 4, 3])
LINE = pb.RegressionModel("y ~ x", "reference").fit({"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: NORMAL.plot(ax=plt.gca()), "a panel for each of mu, sigma"),
        (lambda: NORMAL.plot(ax="left"), "ax must be"),
        (lambda: NORMAL.plot(colour="red"), "colour= was given"),
        (lambda: NORMAL.plot(kind="pairs"), "kind must be"),
        (lambda: NORMAL.plot(likelihood=True), "the one parameter"),
        (lambda: NORMAL.plot(["sigma", "precision"], kind="joint"), "sigma fixes precision"),
        (lambda: LINE.plot(kind="joint"), "two quantities, but there are 3"),
        (lambda: LINE.plot_predictive(x="z"), "x must be one of 'x'"),
        (lambda: LINE.plot_predictive(by="x"), "by must be"),
    ],
)
def test_bad_arguments_are_refused(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call()


@pytest.mark.parametrize("place", ["log", "terminal", "Jupyter"])
def test_a_progress_bar_shows_only_where_someone_is_watching(place, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: place == "terminal"
    shell = SimpleNamespace(kernel=None) if place == "Jupyter" else None
    monkeypatch.delenv("TQDM_DISABLE", raising=False)
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_DELAY", 0)
    assert sum(progress.progress_bar(range(4), "Adding")) == 6
    assert ("Adding" in stream.getvalue()) == (place != "log")
