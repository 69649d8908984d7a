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
    assert "y -0.5 (standard error 0.5)" in text
    assert "whatever the prior" in said(DRUG.report())


def test_a_contrast_gives_the_probability_of_a_tie():
    model = pb.BernoulliModel(pb.Finite([0.3, 0.6]))
    a, b = (stats.binom.pmf(s, 10, [0.3, 0.6]) for s in (5, 4))
    text = said(pb.contrast(*(model.fit(n=10, successes=s) for s in (5, 4))))
    assert f"the same in both, {a @ b / a.sum() / b.sum():.3f}" in text


def test_a_repaired_batch_reports_its_posteriors_under_both_priors():
    text = said(pb.BernoulliModel(pb.Beta(20, 80)).fit(n=40, successes=[30, 8]).repair().report())
    assert "Beta(alpha=20, beta=80)" in text
    assert f"[0] theta {50 / 140:.3f}" in text
