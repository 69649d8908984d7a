"""What users read and see: digits, escaping, the report's order, and what each plot marks."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from arviz_plots import PlotCollection
from families import FAMILIES
from scipy import stats

import ppl_bayes as pb

COIN = pb.BernoulliModel(pb.Beta(4, 4))
NASTY = r"<script>alert(1)</script> $\frac{$"


@pytest.fixture(autouse=True)
def no_figure_stays_open():
    yield
    plt.close("all")


def axes_of(collection):
    assert isinstance(collection, PlotCollection)
    figure = collection.viz["figure"].item()
    figure.canvas.draw()
    return [ax for ax in figure.axes if ax.get_visible()]


def shaded(ax):
    return sorted(
        (path.vertices[:, 0].min(), path.vertices[:, 0].max())
        for path in ax.collections[0].get_paths()
    )


@pytest.mark.parametrize(
    ("region", "text"),
    [
        (
            pb.Normal(1234.5, 0.2).interval(),
            "95% equal-tailed credible interval: 1234.11 to 1234.89",
        ),
        (pb.Beta(1, 5e7).hpd(), "95% highest-density credible region: 0 to 5.99e-08"),
        (
            pb.Normal(1e9, 1).hpd(0.5),
            "50% highest-density credible region: 999999999.33 to 1000000000.67",
        ),
        (pb.Normal(0, 1).hpd(0.99999), "99.999% highest-density credible region: -4.42 to 4.42"),
        (pb.Finite({"a": 3, "b": 1}).hpd(0.5), "75% highest-density credible region: {a}"),
    ],
)
def test_digits_follow_the_uncertainty(region, text):
    assert str(region) == text
    assert text in region._repr_html_()


def test_a_report_has_the_workflows_order_and_puts_a_failure_first(data, tmp_path):
    fit = pb.NormalModel(pb.NormalGamma(0, 10, 2, 50)).fit(data("newcomb").deviation)
    report = fit.report(("mu", 33.02))
    page = report.to_html(tmp_path / "report.html").read_text(encoding="utf-8")
    order = [
        "model check failed",
        "evidence against mu = 33.02",
        "Ingredients",
        "Model check",
        "Prior check",
        "rests on a model",
        "Inferences",
        "Evidence",
        "Evidence against mu = 33.02",
    ]
    for text in (page, str(report), report._repr_html_()):
        places = [text.index(words) for words in order]
        assert places == sorted(places)
    assert page.count("data:image/png") == len(re.findall("src=", page)) >= 5
    assert not re.search("https?:|<script|<link", page)
    assert not plt.get_fignums()


def test_a_report_shows_the_shrinkage_and_a_check_that_was_not_made():
    text = " ".join(str(pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17).report()).split())
    assert "weight of 80%" in text
    assert "neither a pass nor a failure" in text
    assert "!!" not in text


def test_labels_stay_text():
    kinds = pb.MultinomialModel(pb.Dirichlet({NASTY: 1, "_b": 1})).fit([NASTY, "_b", NASTY])
    table = pb.TableModel(
        pb.Finite([NASTY, "b"]), {NASTY: {"$a$": 0.6, "x": 0.4}, "b": {"x": 1}}
    ).fit(["$a$", "x"])
    groups = COIN.fit([1, 0, 1], by=[NASTY, "b", "b"])
    for fit in (kinds, table, groups):
        for html in (
            fit.report(title=NASTY).to_html(),
            fit._repr_html_(),
            fit.posterior()._repr_html_(),
        ):
            assert "<script" not in html
        assert "&lt;script&gt;" in fit.report().to_html()
        labels = [
            t
            for ax in axes_of(fit.plot())
            for t in (ax.xaxis.label, *ax.get_xticklabels(), *ax.get_yticklabels())
        ]
        assert any("script" in t.get_text() for t in labels)
        assert not any(re.search(r"(?<!\\)\$", t.get_text()) for t in labels)


def test_every_piece_of_an_hpd_region_is_shaded():
    fit = pb.BernoulliModel(pb.Mixture([pb.Beta(30, 10), pb.Beta(8, 32)])).fit(n=6, successes=3)
    collection = fit.plot(prob=0.8)
    assert axes_of(collection) == [collection.get_target("theta", {})]
    np.testing.assert_allclose(shaded(axes_of(collection)[0]), fit.posterior().hpd(0.8).intervals)


def test_a_check_shades_its_tails_from_the_observed_value():
    (ax,) = axes_of(pb.NormalMeanModel(pb.Normal(0, 1)).fit(n=100, mean=1.5).check_prior().plot())
    (_, left), (right, _) = shaded(ax)
    assert (left, right) == pytest.approx((-1.5, 1.5), abs=0.03)
    assert ax.lines[-1].get_xdata()[0] == 1.5


def test_relative_belief_shows_the_line_at_one_and_the_plausible_region():
    found = COIN.fit(n=20, successes=8).relative_belief(lambda theta: theta**2)
    (ax,) = axes_of(found.plot())
    x, ratio = ax.lines[0].get_xydata()[1:].T
    np.testing.assert_allclose(
        ratio, stats.beta(12, 16).pdf(x**0.5) / stats.beta(4, 4).pdf(x**0.5), rtol=1e-6
    )
    assert ax.lines[-1].get_ydata()[0] == 1
    np.testing.assert_allclose(shaded(ax), found.plausible.intervals)


def test_an_elicited_prior_shows_what_was_stated():
    mean, width, _ = axes_of(pb.NormalGamma.elicit((60, 76), (3, 12)).plot())
    for ax, stated in (
        (mean, (60, 76)),
        (width, (3, 12)),
        (axes_of(pb.Gamma.elicit(2, 30).plot())[0], (2, 30)),
    ):
        band = ax.patches[-1]
        assert (band.get_x(), band.get_x() + band.get_width()) == stated


def test_planning_curves_pass_through_the_answer():
    size, power = (
        COIN.sample_size("theta", 0.5, delta=0.2),
        COIN.power("theta", (0.5, 1), n=50, at=0.7),
    )
    for found, value in ((size, size.against), (power, power.value)):
        curve = dict(axes_of(found.plot())[0].lines[0].get_xydata())
        assert curve[found.n] == pytest.approx(value)


def test_a_batch_is_a_forest_plot():
    fit = COIN.fit([1, 0, 1, 1], by=list("abbc"))
    (ax,) = axes_of(fit.plot())
    assert [t.get_text() for t in ax.get_yticklabels()] == list("abc")
    np.testing.assert_allclose(
        [s[1, 0] for s in ax.collections[0].get_segments()], fit.posterior().hpd().upper
    )


@pytest.mark.parametrize("row", FAMILIES.values(), ids=list(FAMILIES))
def test_every_family_draws_its_whole_report(row):
    fit = row.model.fit(row.data())
    assert fit.report().to_html().count("<img") >= 5
    assert all(
        ax.has_data() for ax in axes_of(pb.compare(fit, fit.to_datatree("posterior")).plot())
    )


def test_a_report_under_the_reference_prior_says_what_needs_a_proper_one():
    fit = pb.NormalModel("reference").fit([1.0, 2.5, 4.0, 3.1, 2.2, 5.0])
    check, inferences, evidence = str(fit.report(("mu", 3))).split("\n\n")[-4:-1]
    assert "not checked: it needs a proper prior" in check
    assert str(fit.posterior("mu").hpd()).split(": ")[1] in inferences
    assert "mu = 3 is not measured, as that needs a proper prior" in evidence
    assert [line.get_label() for line in axes_of(fit.plot("mu"))[0].lines] == ["posterior"]


def test_a_factors_prior_shows_the_terms_that_it_covers():
    table = {"g": list("abcd") * 3, "y": np.arange(12.0) ** 0.5}
    priors = {"Intercept": pb.Normal(0, 9), "g": pb.Normal(0, 2), "g[T.d]": pb.Normal(1, 3)}
    model = pb.RegressionModel("y ~ g", priors | {"sigma": pb.Gamma(2, 1)}).at(table)
    for shown in (model._repr_html_(), repr(model.fit(table))):
        assert "Normal(mu=0, sigma=2), for each of g[T.b], g[T.c]" in shown
        assert shown.count("for each of") == 1


def test_a_fit_shows_the_columns_that_came_with_its_data():
    assert "trials [10, 12]" in repr(COIN.fit([3, 5], trials=[10, 12]))
    assert "standard error 0.4" in repr(pb.NormalMeanModel(pb.Normal(0, 1)).fit(mean=1.2, se=0.4))


def test_a_vague_prior_leaves_the_axes_on_the_scale_of_the_data():
    model = pb.PoissonModel(pb.Gamma(0.001, 0.001))
    none = model.fit([0, 0, 0])
    for plot in (none.plot, none.relative_belief().plot, none.check_prior().plot):
        assert 0.01 < axes_of(plot())[0].get_xlim()[1] < 10
    for ax in axes_of(pb.contrast(model.fit([12]), model.fit([4])).plot()):
        assert 10 < ax.get_xlim()[1] < 100


def test_rows_with_one_predictive_mean_are_drawn_apart():
    fit = pb.NormalMeanModel("reference").fit([1, 2, 1.4], se=[0.3, 1, 0.5])
    (ax,) = axes_of(fit.plot_predictive())
    assert ax.lines[-1].get_xydata().tolist() == [[0, 1], [1, 2], [2, 1.4]]
