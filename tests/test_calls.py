"""Calls that could be read in two ways are read as they were meant, or refused."""

import os
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import ppl_bayes as pb

COIN = pb.BernoulliModel(pb.Beta(1, 1))
DIE = pb.Finite(range(1, 7))
NORMAL = pb.NormalModel(pb.NormalGamma(0, 1, 2, 2))


def cost(defects, choice, price=100):
    return 2000 * defects if choice == "ship" else price


class Cost:
    def __call__(self, action, theta):
        return cost(theta, action)


@pytest.mark.parametrize(
    "loss",
    [
        cost,
        lambda theta, action: cost(theta, action),
        lambda action, theta: cost(theta, action),
        lambda d, theta: cost(theta, d),
        lambda action, p: cost(p, action),
        lambda a, value: cost(value, a),
        lambda decision, truth, price=100: cost(truth, decision, price),
        partial(lambda action, theta, price: cost(theta, action, price), price=100),
        Cost(),
    ],
)
def test_a_loss_takes_its_arguments_in_the_order_that_their_names_say(loss):
    found = COIN.fit(n=10, successes=3).decide("theta", loss, actions=["ship", "rework"])
    assert (found.action, found.risk) == ("rework", pytest.approx(100))


def test_a_loss_in_the_other_order_chooses_the_right_quantile():
    def short(estimate, theta):
        return np.where(estimate < theta, 9, -1) * (theta - estimate)

    fit = COIN.fit(n=[10], successes=3)
    assert fit.decide("theta", short).action == pytest.approx([stats.beta(4, 8).ppf(0.9)], 1e-4)
    right = COIN.risk("theta", 2, lambda theta, action: short(action, theta), rule=np.mean)
    assert COIN.risk("theta", 2, short, rule=np.mean).value == right.value


LISTED = pb.BernoulliModel(pb.Finite([0.2, 0.4, 0.6]))


@pytest.mark.parametrize(
    "ask",
    [
        lambda: DIE.prob([2, 6]),
        lambda: DIE.prob(np.array([2, 6])),
        lambda: DIE.prob([1, 3, 5]),
        lambda: DIE.prob(pd.Series([2, 6])),
        lambda: DIE.given([2, 6]),
        lambda: pb.Mixture([pb.Finite([0, 1]), pb.Beta(1, 1)]).prob([0, 1]),
        lambda: pb.Finite(["a", "b", "c"]).prob(["a", "c"]),
        lambda: COIN.prior_predictive(10).prob([2, 6]),
        lambda: COIN.fit(n=[5, 6], successes=1).predictive(10).prob([2, 6]),
        lambda: LISTED.fit([1]).test("theta", [0.2, 0.6]),
        lambda: LISTED.fit([1]).evidence("theta", [0.2, 0.6]),
        lambda: LISTED.fit([1]).report(("theta", [0.2, 0.6])),
        lambda: LISTED.power("theta", [0.2, 0.6], n=5),
        lambda: COIN.fit([1]).test(lambda theta: np.floor(4 * theta), [1, 3]),
        lambda: COIN.power(lambda theta: np.floor(4 * theta), [1, 3], n=5),
    ],
)
def test_a_list_of_discrete_values_is_not_taken_for_an_interval(ask):
    with pytest.raises(TypeError, match="set"):
        ask()


def test_sets_and_intervals_that_are_plain_are_answered():
    assert [DIE.prob({2, 6}), DIE.prob((2, 6)), DIE.prob(range(2, 4))] == pytest.approx(
        [2 / 6, 5 / 6, 2 / 6]
    )
    assert pb.Beta(1, 1).prob([0.2, 0.6]) == pytest.approx(0.4)


@pytest.mark.parametrize("load", [xr.DataArray.compute, lambda n: n.chunk(1)], ids=["now", "lazy"])
def test_an_index_picks_members_by_position_and_a_mask_by_label(load):
    fit = COIN.fit(n=load(xr.DataArray([10, 20, 30], {"year": [2, 1, 0]})), successes=3)
    assert fit[0].posterior().mean() == pytest.approx(4 / 12)
    assert [member.n for member in fit] == [10, 20, 30]
    mask = pd.Series([True, False, False], pd.Index([0, 1, 2], name="year"))
    assert fit[mask].n.values.tolist() == fit[fit.n > 25].n.values.tolist() == [30]
    with pytest.raises(TypeError, match="sel"):
        fit["year"]


def test_a_column_without_its_data_does_not_give_the_prior():
    for call in (
        lambda: COIN.fit(trials=10),
        lambda: pb.NormalMeanModel(pb.Normal(0, 1)).fit(mean=None, se=0.5),
        lambda: pb.PoissonModel(pb.Gamma(1, 1)).fit(exposure=10),
    ):
        with pytest.raises(TypeError, match="Pass the data"):
            call()


def test_one_fit_is_not_an_empty_batch():
    with pytest.raises(TypeError, match="one data set"):
        list(COIN.fit([1]))


def test_a_lazy_batch_may_have_stacked_labels():
    n = xr.DataArray([[10, 20], [30, 40]], {"a": [0, 1], "b": [0, 1]}).stack(cell=("a", "b"))
    fit = COIN.fit(n=n.chunk(cell=2), successes=3)
    xr.testing.assert_allclose(fit.posterior().mean().compute(), 4 / (n + 2))
    assert fit.sel(a=1, b=0).n == fit[2].n == 30


def test_labelled_points_are_matched_to_a_batch_in_every_question():
    n = pd.Series({"a": 4, "b": 40})
    fit, x = COIN.fit(n=n, successes=2), pd.Series({"b": 0.05, "a": 0.5})
    right = stats.beta(3, n - 1).pdf([0.5, 0.05])
    np.testing.assert_allclose(fit.relative_belief().ratio(x), right)
    assert fit.posterior().hpd().contains(x).all()
    votes = pb.MultinomialModel(pb.Dirichlet({"u": 1, "v": 1})).fit(list("uuv"), by=list("aab"))
    chosen = pd.Series({"b": "v", "a": "u"})
    np.testing.assert_allclose(votes.predictive().pdf(chosen), [3 / 4, 2 / 3])


@pytest.mark.parametrize(
    "names",
    [("precision", "sigma", "sigma2"), ("theta", "mu", "x"), ("chain", "draw", "category")],
)
def test_a_category_is_only_a_label(names):
    fit = pb.MultinomialModel(pb.Dirichlet(dict.fromkeys(names, 1))).fit(counts=[3, 4, 5])
    means = dict(zip(names, np.array([4, 5, 6]) / 15, strict=True))
    assert fit.to_dataframe()["mean"].to_dict() == pytest.approx(means)
    assert list(fit.posterior().hpd()) == list(names)
    assert all(f"{name}  " in repr(fit) for name in names)
    comparison = pb.compare(fit, fit.to_datatree("posterior"))
    assert comparison.agrees
    assert all(f"{name}  " in repr(comparison) for name in names)


def test_only_a_check_that_was_made_is_true_or_false():
    fit = pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=30)
    assert not fit.check_prior()
    assert not fit.check_prior()["theta"]
    assert COIN.fit(n=40, successes=30).check_prior()
    batch = COIN.fit(n=[40, 50], successes=30).check_prior()
    flat = pb.NormalMeanModel("reference").fit([1.0]).check_prior()
    for check in (fit.check_model(), fit.check_model()["runs"], batch, batch["theta"], flat):
        with pytest.raises(ValueError, match="passed"):
            bool(check)


def test_a_comparison_is_as_true_as_its_verdict_and_a_test_is_neither():
    fit, other = COIN.fit(n=40, successes=30), COIN.fit(n=40, successes=10)
    assert pb.compare(fit, fit.to_datatree("posterior"))
    assert not pb.compare(fit, other.to_datatree("posterior"))
    with pytest.raises(ValueError, match="reject"):
        bool(fit.test("theta", (0, 0.5)))


def test_each_simulated_number_has_its_own_error():
    def effect(mu, sigma):
        return mu / sigma

    fit = NORMAL.fit(np.linspace(-1, 2, 12) ** 3)
    evidence, belief = fit.evidence(effect, 0.3), fit.relative_belief(effect)
    for number in (
        evidence.ratio,
        evidence.log_ratio,
        evidence.strength,
        evidence.bayes_factor,
        belief.estimate,
        belief.ratio(0.3),
        belief.plausible.lower,
        fit.evidence(effect, (0, 1)).ratio,
        fit.test(effect, (0, 1)).posterior_prob,
        fit.decide(effect).action,
        fit.posterior(effect).pdf(0.3),
        fit.posterior(effect).hpd().upper,
        fit.check_model()["skewness"].p_value,
        NORMAL.power("mu", (0, np.inf), n=5).value,
    ):
        assert isinstance(number, float)
        assert 0 < number.mcse < 0.3


def test_the_exact_path_prints_to_a_windows_pipe_and_loads_no_sampler_or_plots():
    program = """
import sys
import ppl_bayes as pb

fit = pb.BernoulliModel(pb.Beta.elicit(0.1, 0.6)).fit([1, 0, 1, 1])
print(fit.test("theta", (0, 0.5)), fit.evidence("theta", (0.5, 1)), fit.report(("theta", 0.5)))
print(fit.model, fit.decide("theta"), fit.model.power("theta", (0.5, 1), n=9))
print(pb.contrast(fit, fit), fit.model.fit([1, 0] * 9, by=range(18)).report())
table = {"x": [1, 2, 3, 4], "y": [2.1, 3.9, 6.2, 7.8]}
print(pb.RegressionModel("y ~ x", "reference").fit(table).report())
assert not {"pymc", "pytensor", "arviz", "arviz_plots", "matplotlib"} & set(sys.modules)
"""
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    subprocess.run(
        [sys.executable, "-c", program], env=environment, check=True, stdout=subprocess.PIPE
    )


@pytest.mark.parametrize(
    "loss",
    [
        lambda theta_hat, p: (p - theta_hat) * (0.9 - (p < theta_hat)),
        lambda pred, y: (y - pred) * (0.9 - (y < pred)),
        lambda d, q: (d - q) * (0.9 - (d < q)),
        lambda a, b: (a - b) * (0.9 - (a < b)),
        lambda q, true_rate: (true_rate - q) * (0.9 - (true_rate < q)),
        lambda *, action, theta: (theta - action) * (0.9 - (theta < action)),
        lambda x, y, share=0.9: (x - y) * (share - (x < y)),
    ],
)
def test_a_pinball_loss_gives_its_quantile_however_it_is_written(loss):
    fit = pb.BernoulliModel(pb.Beta(1, 1)).fit(n=10, successes=3)
    assert fit.decide("theta", loss).action == pytest.approx(fit.posterior().ppf(0.9), rel=1e-4)


def test_a_loss_that_cannot_be_read_is_refused():
    fit = pb.NormalModel(pb.NormalGamma(0, 1, 2, 2)).fit([1, 2, 4])
    with pytest.raises(ValueError, match="in that order"):
        fit.decide("mu", lambda x, y: y if x == "ship" else 100, ["ship", "rework"])
    with pytest.raises(ValueError, match="another parameter"):
        fit.decide("mu", lambda action, sigma: abs(action - sigma))
    with pytest.raises(TypeError, match="a value and an action"):
        fit.decide("mu", lambda mu, sigma, action: abs(action - mu))


def test_a_position_is_not_taken_for_a_numbered_category():
    fit = pb.MultinomialModel(pb.Dirichlet({1: 1, 2: 1})).fit([1, 1, 2])
    with pytest.raises(ValueError, match="psi must be one of 1, 2"):
        fit.posterior(0)


@pytest.mark.parametrize("p", [np.array([0.1, 0.3]), np.array([0.1, 0.3, 0.8])])
def test_a_list_with_each_components_weights(p):
    parts = [pb.Finite([0]), pb.Normal(0, 1)]
    assert pb.Mixture(parts, [p, 1 - p]).prob({0}) == pytest.approx(p)
    assert pb.Mixture(parts, [[q, 1 - q] for q in p]).prob({0}) == pytest.approx(p)
