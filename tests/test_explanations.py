"""What a failed check says, how a rough p-value prints, and how evidence is put into words."""

import pickle
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ppl_bayes as pb

NUMBER = r"(-?[\d.]+(?:e[-+]\d+)?)"
NOISE = stats.norm.ppf((np.arange(30) + 0.5) / 30)[np.arange(30) * 7 % 30]


def said(result):
    return " ".join(str(result).split())


def numbers(pattern, text):
    return [float(x) for x in re.search(pattern.replace("#", NUMBER), text).groups()]


def coin(prior, successes, n=100):
    return pb.BernoulliModel(prior).fit(n=n, successes=successes)


def test_a_failure_gives_the_range_the_data_the_threshold_and_the_next_call():
    checks = coin(pb.Beta(2, 8), 30, n=40).check_prior()
    text = said(checks)
    low, high, prob, seen = numbers(r"to be # to #, with probability #%, but it is #\. ", text)
    mass = stats.betabinom.pmf(np.arange(41), 40, 2, 8)
    held = np.argsort(-mass)[: np.searchsorted(np.cumsum(np.sort(mass)[::-1]), 0.95) + 1]
    assert (low, high, seen) == (held.min(), held.max(), 30)
    assert prob == pytest.approx(100 * mass[held].sum(), abs=0.05)
    assert numbers("theta in # to #,", text) == pytest.approx(stats.beta(2, 8).interval(0.95), 2e-3)
    assert "FAILS (threshold 0.05)" in text
    assert "fit.repair()" in checks["theta"].advice
    assert checks["theta"].finding in said(checks["theta"])
    assert "fit.repair()" in checks._repr_html_()
    assert said(pickle.loads(pickle.dumps(coin(pb.Beta(2, 8), 30, n=40).check_prior()))) == text


def test_a_pass_gives_its_threshold_and_no_advice():
    checks = pb.NormalModel(pb.NormalGamma(0, 1, 3, 3)).fit(NOISE).check_prior(level=0.1)
    assert said(checks).count("passes (threshold 0.05)") == 2
    assert checks.advice == checks["mu"].advice == ""


def test_what_fails_lies_outside_the_range_at_any_level():
    fit = pb.NormalMeanModel(pb.Normal(0, 1)).fit(mean=1.5, se=1e-3)
    ends = numbers("to be # to #,", said(fit.check_prior(level=0.2)))
    assert ends == pytest.approx(stats.norm.interval(0.8), abs=0.01)


@pytest.mark.parametrize(
    ("fit", "advice"),
    [
        (pb.PoissonModel(pb.Gamma(0.001, 0.001)).fit([3, 4, 2, 5]), "already vague.*Gamma.elicit"),
        (coin(pb.Beta(0.01, 1), 60), "already vague.*Beta.elicit"),
        (coin(pb.Beta(0.5, 0.5), 50), r"U shape.*Beta\(1, 1\)"),
        (coin(pb.Beta(0.001, 0.001), 30), r"U shape.*Beta\(1, 1\)"),
        (coin(pb.Finite([0.1, 0.2]), 70), "listed values.*nothing to widen"),
        (coin(stats.uniform(0, 0.3), 70), "rules out any theta above 0.3"),
        (pb.MultinomialModel(pb.Dirichlet([0.3] * 3)).fit(counts=[20] * 3), "not too narrow"),
    ],
)
def test_advice_fits_a_prior_that_is_not_just_too_narrow(fit, advice):
    text = fit.check_prior().advice
    assert re.search(advice, text)
    assert "call fit.repair()" not in text


@pytest.mark.parametrize("invariant", [False, True])
def test_a_spread_is_told_as_a_standard_deviation_and_mended_first(invariant):
    fit = pb.NormalModel(pb.NormalGamma(0, 1, 20, 2)).fit(50 + 3 * NOISE)
    checks = fit.check_prior(invariant=invariant)
    low, high, seen = numbers(r"deviation to be # to #,.* it is #\.$", checks["sigma2"].finding)
    assert seen == pytest.approx(np.std(3 * NOISE, ddof=1), abs=0.01)
    assert np.diff(stats.f(29, 40, scale=0.1).cdf([low**2, high**2])) == pytest.approx(0.95, 2e-3)
    assert "mend that prior first" in checks["mu"].advice
    alone = pb.NormalModel(pb.NormalGamma(0, 1, 5, 45)).fit(50 + 3 * NOISE).check_prior()
    assert "first" not in alone.advice


@pytest.mark.parametrize("wrong", ["x", "z"])
def test_the_coefficient_at_fault_is_named_with_its_least_squares_estimate(wrong):
    table = pd.DataFrame({"x": np.linspace(-2, 2, 30), "z": np.cos(np.arange(30))})
    table["y"] = 5 * table[wrong] + NOISE
    priors = {"Intercept": pb.Normal(0, 5), "x": pb.Normal(0, 0.2), "z": pb.Normal(0, 0.2)}
    model = pb.RegressionModel("y ~ x + z", priors | {"sigma": pb.Gamma(2, 1)})
    finding = model.fit(table).check_prior()["coefficients"].finding
    assert re.findall(r"coefficient of (\w+)", finding) == [wrong]
    design, place = np.column_stack([np.ones(30), table.x, table.z]), 1 + (wrong == "z")
    best, (squares,), *_ = np.linalg.lstsq(design, table.y)
    error = np.sqrt(squares / 27 * np.linalg.inv(design.T @ design)[place, place])
    found = numbers(r"at # \(standard error #\)", finding)
    assert found == pytest.approx([best[place], error], abs=0.006)


def test_no_coefficient_is_blamed_that_the_data_do_not_fix():
    x = np.linspace(-2, 2, 30)
    model = pb.RegressionModel("y ~ x + twice", pb.NormalGamma([0] * 3, [0.1] * 3, 20, 20))
    checks = model.fit({"x": x, "twice": 2 * x, "y": 9 * x + NOISE}).check_prior()
    assert "only combinations of the coefficients of x, twice" in checks["coefficients"].finding


def test_the_category_at_fault_is_named():
    model = pb.MultinomialModel(pb.Dirichlet(dict.fromkeys("abcd", 30)))
    finding = model.fit(counts={"a": 20, "b": 20, "c": 0, "d": 22}).check_prior()["theta"].finding
    assert re.findall(r"count of (\w)", finding) == ["c"]


def test_a_prior_check_says_when_it_rests_on_a_model_that_fails():
    model = pb.PoissonModel(pb.Gamma(20, 10))
    assert model.fit([30, 1, 2, 70, 5, 4]).check_prior().advice.startswith("Mend the model first")
    assert "model" not in model.fit([18, 21, 15, 24, 17, 19]).check_prior().advice


def test_a_hierarchical_model_explains_its_group_and_its_prior():
    model = pb.HierarchicalModel(pb.NormalMeanModel, mu=pb.Normal(30, 1), tau=0.5)
    fit = model.fit(mean=pd.Series([0, 0.4, -0.3, 9.0], list("abcd")), se=0.1)
    low, high, seen = numbers(r"to be # to #,.* it is #\.$", fit.check_model()["d"].finding)
    assert seen == 9 > high > low
    prior = fit.check_prior()
    assert "nothing to widen" in prior["tau"].advice
    assert numbers(r"to be # to #,", prior["mu"].finding) == pytest.approx([28, 32], abs=0.4)


def test_a_p_value_that_simulation_leaves_open_prints_as_a_bound():
    fit = pb.NormalModel("reference").fit(np.append(NOISE, 40))
    check = fit.check_model()["skewness"]
    (bound,) = numbers("p < # ", said(check))
    assert check.p_value + 2 * check.mcse <= bound < 2 * (check.p_value + 2 * check.mcse)
    rough = replace(check, p_value=0.92, passed=True, mcse=0.52)
    assert "anywhere from 0 to 1" in said(rough)
    assert "p > 0.72 " in said(replace(rough, mcse=0.1))
    assert "±" not in said(check) + said(rough)


def test_evidence_says_how_far_belief_moved_with_no_adjective():
    slight = pb.NormalMeanModel(pb.Normal(0, 1)).fit(mean=0, se=7).evidence("mu", 0)
    assert "raised belief in it by 1%" in said(slight)
    fit = coin(pb.Beta(4, 4), 80, n=200)
    factor, share = numbers(
        r"factor of #\. .* have #%", said(against := fit.evidence("theta", 0.5))
    )
    assert factor == pytest.approx(stats.beta(4, 4).pdf(0.5) / stats.beta(84, 124).pdf(0.5), 1e-3)
    assert share == pytest.approx(100 * (1 - against.strength), abs=0.05)
    (share,) = numbers("its posterior probability: #%", said(fit.evidence("theta", (0.35, 0.4))))
    assert share == pytest.approx(100 * np.diff(stats.beta(84, 124).cdf([0.35, 0.4]))[0], abs=0.05)
    assert not re.search("strong|weak|moderate", said(slight) + said(against), re.IGNORECASE)


def test_a_batch_prints_as_a_labelled_table_with_its_failures_first():
    sites = pd.Index([f"s{i}" for i in range(30)], name="site")
    fit = coin(pb.Beta(2, 8), pd.Series([8] * 29 + [35], sites), n=40)
    _, header, first, *_ = map(str.split, str(fit.check_prior()).splitlines())
    assert (header[0], first[0], first[-1]) == ("site", "s29", "FAILS")
    _, header, first, *rest = map(str.split, str(fit.evidence("theta", 0.2)).splitlines())
    ratio = stats.beta(10, 40).pdf(0.2) / stats.beta(2, 8).pdf(0.2)
    assert (header[:2], first[0]) == (["site", "ratio"], "s0")
    assert float(first[1]) == pytest.approx(ratio, 1e-3)
    assert rest[-1] == ["…", "18", "more"]


def test_a_ragged_range_is_given_by_its_ends():
    fit = pb.PoissonModel(pb.Finite([10, 100, 400])).fit([900])
    low, high = numbers(
        "to be # to #, with probability at least", fit.check_prior()["rate"].finding
    )
    assert np.mean(np.diff(stats.poisson.cdf([low - 1, high], [[10], [100], [400]]))) >= 0.95
    assert high < 450


def test_the_dispersion_of_few_events_is_exact_and_shown_as_a_variance():
    fit = pb.PoissonModel(pb.Gamma(2, 1)).fit(counts := [12, 3, 10, 9, 2])
    splits = np.indices([37] * 4).reshape(4, -1).T
    splits = np.column_stack([splits, 36 - splits.sum(axis=1)])[splits.sum(axis=1) <= 36]
    masses = np.bincount(
        np.square(splits).sum(axis=1), stats.multinomial.pmf(splits, 36, [0.2] * 5)
    )
    check = fit.check_model()["dispersion"]
    assert check.mcse == 0
    assert check.p_value == pytest.approx(masses[masses <= masses[np.dot(counts, counts)]].sum())
    assert "pairs" not in str(fit.report())
    ax = check.plot().get_target("dispersion", {})
    ticks = [float(label.get_text()) for label in ax.get_xticklabels()]
    assert ax.get_xlabel() == "variance of the counts"
    assert np.interp(check.observed, ax.get_xticks(), ticks) == pytest.approx(19.7)


def test_a_gross_misfit_of_a_few_large_counts_is_no_close_call():
    check = pb.PoissonModel(pb.Gamma(2, 1)).fit([100, 200, 700, 1000]).check_model()["dispersion"]
    assert check.p_value + 2 * check.mcse < 0.001


def test_a_close_call_gets_more_draws_and_every_headline_says_if_it_is_still_close():
    model, x = pb.NormalModel("reference"), [4.1, 5.3, 2.2, 6, 4.4, 9.9, 3, 4]
    fit = model.fit(x)
    rough = pb.PoissonModel(pb.Gamma(2, 1)).fit([500, 520, 440, 540]).check_model()["dispersion"]
    assert "200,000 draws" in rough.method
    assert "FAILS" in str(rough)
    level = 2.001 * fit.check_model()["skewness"].p_value
    batch = model.fit(x, by=pd.Series(["a"] * 8, name="site"))
    assert fit.check_model(level).passed is False
    for each in fit, batch:
        report = " ".join(str(each.report(level=level)).split())
        assert "!! The model check is too close to call" in report
        for text in str(each.check_model(level)), report:
            assert "too close to call, counted as a failure" in text
            assert not re.search("FAILS|contradict|that failed", text)
    assert "site a (skewness: too close to call)" in report
