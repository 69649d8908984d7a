"""What the colleague who is sent a report finds in it."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ppl_bayes as pb

FLAT = pb.BernoulliModel(pb.Beta(1, 1))
DRUG, PLACEBO = FLAT.fit(n=24, successes=14), FLAT.fit(n=22, successes=6)
GAMMA = pb.Gamma(2, 1)


def said(result):
    return " ".join(str(result).split())


def ends(text, row):
    found = re.search(rf"^ *{row} .* (\S+) to (\S+)$", str(text), re.MULTILINE)
    return np.array(found.groups(), float)


def terms(report):
    return re.findall(r"^  ([\w ,()-]+): [A-Z]", str(report).split("\nTerms\n")[1], re.MULTILINE)


@pytest.mark.parametrize(
    ("fit", "data"),
    [
        (DRUG, "14 of 24 succeeded"),
        (FLAT.fit([3, 5], trials=[10, 12]), "8 of 22 succeeded"),
        (pb.GeometricModel(pb.Beta(1, 1)).fit([3, 9]), "12 trials to reach 2 successes"),
        (pb.PoissonModel(GAMMA).fit([3, 4], exposure=[1, 1.5]), "7 events in an exposure of 2.5"),
        (
            pb.ExponentialModel(GAMMA).fit([1, 0.5, 2], censored=[0, 1, 0]),
            "3 lifetimes, 1 of them censored, with a total of 3.5",
        ),
        (pb.NormalModel("reference").fit(n=9, mean=4.25, sd=2), "with mean 4.25 and sd 2"),
        (pb.NormalMeanModel("reference").fit(mean=1.2, se=0.4), "1.2 (standard error 0.4)"),
        (pb.MultinomialModel(pb.Dirichlet({"a": 1, "b": 1})).fit(list("aba")), "a: 2, b: 1"),
        (FLAT.fit(n=9, successes=pd.Series([2, 7], ["x", "y"])), "y 7 of 9 succeeded"),
    ],
)
def test_a_report_gives_the_data(fit, data):
    text = said(fit.report())
    assert data in text
    assert not re.search(r"\bnan\b|HPD|\blaws?\b|\d{9}", text)


def test_a_report_gives_what_was_elicited():
    model = pb.BernoulliModel(pb.Beta.elicit(0.15, 0.85))
    design = pb.Design(model, n=10, success=("theta", (0.5, 1), 0.9))
    for report in model.fit(n=24, successes=14).report(), design.report():
        assert re.search("elicited as .*0.15 to 0.85", str(report))
    repaired = model.fit(n=90, successes=90).repair()
    assert re.search("first elicited as .*0.15 to 0.85", str(repaired.report()))
    prior = pb.NormalGamma.elicit(mean=(299000, 301000), half_width=(50, 500))
    fit = pb.NormalModel(prior).fit(n=9, mean=299900, sd=80)
    for shown in fit, fit.report():
        assert "it gives 99% to a mean in 299615 to 300385" in said(shown)
    named = pb.NormalModel({"mu": pb.Normal.elicit(1, 6), "sigma": GAMMA})
    assert "elicited as mu: 99% certain" in said(named.fit(n=9, mean=3, sd=1))


def test_a_borrowed_prior_is_spelled_out():
    past = pb.Mixture([pb.Beta(6, 18), pb.Beta(20, 60)], [0.75, 0.25])
    control = pb.BernoulliModel(pb.Mixture([past, pb.Beta(1, 1)], [0.8, 0.2]))
    text = said(pb.contrast(DRUG, control.fit(n=9, successes=2)).report())
    assert "Beta(alpha=6, beta=18), with weight 0.6 " in text
    assert f"(b) 95% to theta in {control.prior.ppf(0.025):.3g}" in text
    assert "prior mean (b) 0.3" in text
    assert f"effective sample size of {control.prior_ess():.3g}" in text


def test_a_report_defines_the_terms_that_it_uses_and_no_others():
    plain = terms(DRUG.report())
    assert {"prior", "posterior", "credible region", "p-value", "plausible region"} <= set(plain)
    assert not {"strength", "odds", "credible interval", "Monte Carlo error", "power"} & set(plain)
    assert "strength" in terms(DRUG.report(("theta", 0.5)))
    assert {"odds", "credible interval"} <= set(terms(pb.contrast(DRUG, PLACEBO).report()))


@pytest.mark.parametrize("show", [str, lambda fit: fit.report()], ids=["print", "report"])
def test_a_ratios_interval_does_not_depend_on_which_group_is_on_top(show):
    one, other = (show(pb.contrast(*fits)) for fits in ((DRUG, PLACEBO), (PLACEBO, DRUG)))
    rng = np.random.default_rng(0)
    a, b = rng.beta(15, 11, 400_000), rng.beta(7, 17, 400_000)
    for row, draws in ("ratio", a / b), ("odds_ratio", a / (1 - a) * (1 - b) / b):
        assert ends(one, row) == pytest.approx(1 / ends(other, row)[::-1], rel=0.01)
        assert ends(one, row) == pytest.approx(np.quantile(draws, [0.025, 0.975]), rel=0.02)
    assert f"greater in a than in b is {np.mean(a > b):.2f}"[:-1] in said(one)


def test_a_contrasts_summary_has_equal_tails():
    gain = pb.contrast(DRUG, PLACEBO)
    ends = gain.summary(0.9).loc["odds_ratio", ["lower", "median", "upper"]].to_numpy(float)
    assert gain.posterior("odds_ratio").cdf(ends) == pytest.approx([0.05, 0.5, 0.95])
    frame = gain.to_dataframe(0.9)
    assert frame.iloc[:, :4].equals(gain.summary(0.9))
    assert frame.loc["ratio", "hpd_lower"] == gain.posterior("ratio").hpd(0.9).lower


def test_a_contrast_prints_its_groups_names_everywhere():
    gain = pb.contrast(DRUG, PLACEBO, names=("drug", "<i>placebo"))
    results = gain.evidence("difference", 0), gain.test("ratio", (1, 9)), gain.decide("difference")
    for shown in gain, gain.check_prior(), gain.report(), *results:
        assert "<i>placebo" in str(shown)
    assert list(gain.check_prior()) == ["drug: theta", "<i>placebo: theta"]
    assert "<i>" not in gain._repr_html_()
    assert "data (drug) 14 of 24" in said(gain)


@pytest.mark.parametrize("names", ["ab", ("a",), ("a", "a"), ("a", " "), 3])
def test_names_must_be_two(names):
    with pytest.raises((TypeError, ValueError), match="names must be"):
        pb.contrast(DRUG, PLACEBO, names=names)


@pytest.mark.parametrize("prior", ["reference", pb.NormalGamma(0, 9, 2, 2)])
def test_a_ratio_of_means_is_left_out_and_one_of_spreads_is_not(prior):
    fits = [pb.NormalModel(prior).fit(n=20, mean=mean, sd=1) for mean in (0.2, -0.1)]
    means = pb.contrast(*fits, "mu")
    assert not re.search(r"\bratio\b|\bnan\b|undefined", str(means) + str(means.report()))
    assert ends(pb.contrast(*fits, "sigma"), "ratio").prod() == pytest.approx(1, abs=0.01)


def test_a_repaired_report_has_both_priors_and_both_posteriors():
    fit = pb.NormalMeanModel(pb.Normal(0, 1)).fit(mean=10, se=1)
    assert "call fit.repair()" in said(fit.report())
    text = said(fit.repair().report())
    assert "!! The prior was repaired" in text
    assert "This check comes after the repair" in text
    assert "Normal(mu=0, sigma=1) Normal(mu=0, sigma=8)" in text
    for variance in 1 / 2, 64 / 65:
        low, high = stats.norm(10 * variance, variance**0.5).interval(0.95)
        assert re.search(rf"region of {low:.2f} to {high:.1f}"[:-1], text)


def test_a_contrast_repairs_the_group_that_fails_and_reports_both_results():
    model = pb.BernoulliModel(pb.Beta(20, 80))
    gain = pb.contrast(*(model.fit(n=40, successes=s) for s in (30, 9)), names=("new", "old"))
    mended = gain.repair()
    assert mended.check_prior().passed
    assert mended.groups[1] is gain.groups[1]
    assert mended.repair() is mended
    text = said(mended.report())
    assert "The prior in new was repaired" in text
    assert f"as first stated, t{gain.direction()[1:]}" in text


def test_only_a_check_that_leaves_out_the_prior_says_so():
    model = pb.HierarchicalModel(pb.NormalMeanModel, mu=pb.Normal(0, 5), tau=0.5)
    text = said(model.fit(mean=pd.Series([0.25, -0.5], ["x", "y"]), se=0.5).report())
    assert "whatever the prior" not in text
    assert "y 0.5 -0.5 " in text
    assert "whatever the prior" in said(DRUG.report())


def test_a_meta_analysis_is_reported_as_one_and_can_be_given_as_ratios():
    model = pb.HierarchicalModel(pb.NormalMeanModel, mu=pb.Normal(0, 2), tau=stats.halfnorm())
    fit = model.fit(mean=pd.Series(np.linspace(-1, -0.3, 13), list("abcdefghijklm")), se=0.1)
    report = str(fit.report((lambda mu: np.exp(mu), 1), (lambda mu: 1 - np.exp(mu), (0.2, 1))))
    summary, median = said(report.split("Ingredients")[0]), fit.posterior("mu").median()
    assert not re.search("sample mean|measurements|psi", report)
    assert len(re.findall(r"^  [a-m] +estimate ", report, re.MULTILINE)) == 13
    assert len(re.findall(f"(?:pooled effect|  mu) +{median:.3f}", report)) == 2
    assert "heterogeneity" in summary
    mu = fit.check_prior()["mu"]
    assert mu.mcse < 0.01
    assert mu.p_value == pytest.approx(2 * stats.norm(0, 2).cdf(-0.65), abs=3 * mu.mcse)
    assert f"As np.exp(mu), the pooled effect is {np.exp(median):.3f}" in summary
    assert f"{median:.3f}" not in summary
    assert f"The median of 1 - np.exp(mu) is {1 - np.exp(median):.3f}" in summary
    assert f"The pooled effect is {median:.3f}" in said(fit.report((lambda mu: abs(mu + 0.5), 1)))
    assert "evidence against np.exp(mu) = 1" in summary
    assert "evidence for 0.2 <= 1 - np.exp(mu) <= 1" in summary
    ratios = fit.posterior(lambda effect: np.exp(effect))
    assert ratios.median().values == pytest.approx(np.exp(fit.posterior("effect").median().values))
    assert re.search(rf"\n  m +{ratios.mean().values[-1]:.3f} ", str(ratios))
    for psi, null, scale in ("effect", 0, "linear"), (lambda effect: np.exp(effect), 1, "log"):
        ax = fit.plot(psi).get_target("effect", {})
        assert ax.get_xscale() == scale
        assert [null, null] in [list(line.get_xdata()) for line in ax.lines]
        assert len([each for each in ax.texts if " to " in each.get_text()]) == 2 * 13 + 2


def test_a_summary_says_when_other_values_gained_more():
    fit = pb.NormalMeanModel(pb.Normal(0, 100)).fit(mean=2.5, se=1)
    summary = said(fit.report(("mu", 0), ("mu", 2.4))).split("Ingredients")[0]
    assert "evidence for mu = 0" in summary
    assert re.findall(r"favour more have (\S+)", summary) == [f"{2 * stats.norm.cdf(2.5) - 1:.1%}"]


def test_a_regressions_report_has_every_coefficient_and_the_baselines():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=["y", "x", "z"])
    rows = rows.assign(g=list("abc") * 10, h=list("uv") * 15)
    fit = pb.RegressionModel("y ~ x + z + g + C(h, contr.treatment('v'))", "reference").fit(rows)
    summary, rest = said(fit.report()).split("Ingredients")
    assert all(f"{term} is " in summary for term in fit.model.terms)
    assert "baseline of g the category 'a'" in rest
    assert "treatment('v')) the category 'v'" in rest


def test_a_batch_prints_its_members_by_name_and_its_report_has_a_summary():
    model = pb.BernoulliModel(pb.Beta(20, 80))
    fit = model.fit(n=40, successes=pd.Series([30, 8], pd.Index(["x", "y"], name="site")))
    assert re.search(r"site +mean +sd .*\n  x +0.357 .*\n  y +0.2 ", str(fit.posterior()))
    assert re.search(r"x .* against\n  y .* for$", str(fit.evidence("theta", 0.2)))
    text = said(fit.report(("theta", 0.2)))
    assert "in part of the batch: site x (theta)." in text
    assert "run from 0.2 (site y) to 0.357 (site x)" in text
    assert "theta = 0.2 is for in 1, against in 1" in text
    long = str(model.fit(n=40, successes=np.arange(100_000) % 40).posterior())
    assert re.search(r"\[4\] .*\n  … .*\n  \[99995\] ", long)
    assert len(long.splitlines()) < 16


def test_a_print_shows_the_working_and_leaves_out_what_is_negligible():
    table = {"A": {"bad": 0.02, "ok": 0.98}, "B": {"bad": 0.08, "ok": 0.92}}
    fit = pb.TableModel(pb.Finite({"A": 0.75, "B": 0.25}), table).fit(["bad"])
    assert "A 0.75 0.02 0.015 0.429 B 0.25 0.08 0.02 0.571" in said(fit)
    spiked = pb.BernoulliModel(pb.Mixture([pb.Finite([0.5]), pb.Beta(1, 1)]))
    fit = spiked.fit(n=100, successes=80)
    assert "{0.5} and" not in said(fit) + said(fit.report())
    assert "0.5 has probability 4.27e-08" in said(fit.posterior().hpd())
    assert "by a factor of 11,700,000." in said(fit.evidence("theta", 0.5))
    assert "{0.5} and" in said(spiked.fit(n=100, successes=60))


def test_a_contrast_gives_the_probability_of_a_tie():
    model = pb.BernoulliModel(pb.Finite([0.3, 0.6]))
    a, b = (stats.binom.pmf(s, 10, [0.3, 0.6]) for s in (5, 4))
    text = said(pb.contrast(*(model.fit(n=10, successes=s) for s in (5, 4))))
    assert f"the same in both, {a @ b / a.sum() / b.sum():.3f}" in text


def test_a_repaired_batch_reports_its_posteriors_under_both_priors():
    text = said(pb.BernoulliModel(pb.Beta(20, 80)).fit(n=40, successes=[30, 8]).repair().report())
    assert "Beta(alpha=20, beta=80)" in text
    assert f"[0] theta {50 / 140:.3f}" in text
