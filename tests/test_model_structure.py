"""The checks of a regression's structure and of censored lives, against plain formulas."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import ppl_bayes as pb

LIVES = pb.ExponentialModel(pb.Gamma(1, 1))


def fitted(formula, **columns):
    return pb.RegressionModel(formula, "reference").fit(columns)


def on_design(x, y):
    frame = pd.DataFrame(x).add_prefix("x")
    return fitted(f"y ~ 0 + {' + '.join(frame)}", **frame, y=y).check_model()


def residuals(x, y):
    return y - x @ np.linalg.lstsq(x, y)[0]


def t_of_square(x, column, y):
    """Give the t statistic of a column's square, as one more term."""
    square, errors = residuals(x, column**2), residuals(x, y)
    r = square @ errors / np.linalg.norm(square) / np.linalg.norm(errors, axis=0)
    return r * np.sqrt((len(x) - x.shape[1] - 1) / (1 - r**2))


@pytest.mark.parametrize("offset", [0, 1e6])
def test_curvature_is_the_t_test_of_a_square(offset):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, 40)
    y = x + 0.3 * x**2 + rng.normal(size=40)
    check = fitted("y ~ x", x=x + offset, y=y + offset).check_model()["curvature"]
    t = t_of_square(np.c_[np.ones(40), x], x, y)
    assert check.p_value == pytest.approx(2 * stats.t(37).sf(abs(t)), rel=1e-5)
    assert check.mcse == 0


def designs(n, rng):
    return {
        "no intercept": rng.exponential(size=(n, 1)),
        "far rows": np.c_[np.ones(n), rng.standard_cauchy(n)],
        "a small group": np.c_[np.ones(n), np.arange(n) < 4],
        "a smooth trend": np.vander(np.linspace(-1, 1, n), 2),
    }


@pytest.mark.parametrize("n", [25, 1100])
@pytest.mark.parametrize("name", list(designs(5, np.random.default_rng())))
def test_spread_and_order_have_their_laws(name, n):
    rng = np.random.default_rng(1)
    x, z = designs(n, rng)[name], rng.normal(size=(n, 2500))
    checks, r = on_design(x, z[:, 0]), residuals(x, z)
    squares, column = (r**2).sum(axis=0), x[:, np.ptp(x, axis=0).argmax()]
    left = 1 - np.vecdot(x, np.linalg.pinv(x).T)
    slopes = (column - np.average(column, weights=left)) @ r**2 / squares
    for check, draws in (
        (checks["spread"], slopes * checks["spread"].observed / slopes[0]),
        (checks["order"], np.vecdot(r[1:], r[:-1], axis=0) / squares),
    ):
        assert check.observed == pytest.approx(draws[0])
        for share in (0.02, 0.5, 0.98):
            error = np.sqrt(share * (1 - share) * (1 / 2500 + 1 / 4000))
            found = check.reference.cdf(np.quantile(draws, share))
            assert found == pytest.approx(share, abs=4.5 * error)


def test_the_largest_of_several_curves_has_its_law():
    rng = np.random.default_rng(2)
    x, z = np.c_[np.ones(15), rng.normal(size=(15, 2))], rng.normal(size=(15, 4000))
    check, mean = on_design(x, z[:, 0])["curvature"], z[:, 0] - residuals(x, z[:, 0])
    draws = np.abs([t_of_square(x, column, z) for column in (*x.T[1:], mean)]).max(axis=0)
    assert check.observed == pytest.approx(draws[0])
    assert check.reference.cdf(np.quantile(draws, 0.95)) == pytest.approx(0.95, abs=0.016)


def test_a_search_for_changing_spread_keeps_its_level_and_finds_a_narrow_group():
    rng = np.random.default_rng(5)
    x = np.repeat(np.eye(3), [12, 28, 30], axis=0)
    p = np.array([on_design(x, rng.normal(size=70))["spread"].p_value for _ in range(25)])
    assert stats.kstest(p, "uniform").pvalue > 0.001
    check = on_design(x, (1 - 0.85 * x[:, 0]) * rng.normal(size=70))["spread"]
    assert check.passed is False


@pytest.mark.parametrize("n", [150, 1100])
def test_each_fault_is_named_and_explained(n):
    rng = np.random.default_rng(3)
    (x, w), e = rng.uniform(-1, 1, (2, n)), rng.normal(size=n)
    for name, y, words in (
        ("curvature", 3 * x + 3 * w**2 + e, "Add I(w**2)"),
        ("spread", 3 * x + np.exp(w) * e, "The spread changes with w"),
        ("order", 3 * x + signal.lfilter([1], [1, -0.7], e), "pm.AR"),
    ):
        check = fitted("y ~ x + w", x=x, w=w, y=y).check_model()[name]
        assert check.passed is False
        assert words in pickle.loads(pickle.dumps(check)).finding + check.advice


def test_a_design_may_leave_nothing_to_check():
    y, g = np.random.default_rng(4).normal(size=30), list("abc") * 10

    def made(formula, y):
        checks = fitted(formula, g=g, y=y).check_model()
        return [name for name in ("curvature", "spread", "order") if checks[name].reason is None]

    assert made("y ~ 1", y) == ["order"]
    assert made("y ~ g", 1e9 + y) == ["spread", "order"]
    assert made("y ~ g", np.sort(y)) == ["spread"]


STOPS = {
    "at a time": lambda lives, rng: 1.0,
    "at an event": lambda lives, rng: np.sort(lives)[24],
    "at random": lambda lives, rng: rng.uniform(0, 2.5, len(lives)),
}


def censored(lives, end):
    return LIVES.fit(np.minimum(lives, end), censored=lives > end)


@pytest.mark.parametrize("stop", STOPS.values(), ids=list(STOPS))
def test_censored_lives_keep_the_level_and_show_ageing(stop):
    rng = np.random.default_rng(5)

    def check(lives):
        return censored(lives, stop(lives, rng)).check_model()["dispersion"]

    p = np.array([check(rng.exponential(size=40)).p_value for _ in range(200)])
    for level in (0.05, 0.4):
        assert stats.binomtest(int((p < level).sum()), 200, level).pvalue > 0.001
    assert "rises" in check(rng.weibull(3, 100)).finding
    assert "falls" in check(rng.weibull(0.3, 100)).finding


def test_two_events_have_the_triangular_law():
    # The clock reads 4, 7 and 9 at the events, and the study stops at the third.
    fit = LIVES.fit([1, 2, 3, 3], censored=[0, 0, 0, 1])
    check = fit.check_model()["dispersion"]
    assert check.p_value == pytest.approx((2 - 11 / 9) ** 2, abs=4 * check.mcse)


def line(plot, panel, label):
    (found,) = (each for each in plot.get_target(panel, {}).lines if each.get_label() == label)
    return found.get_data()


def test_lives_are_drawn_against_kaplan_and_meier():
    lives, cut = np.array([1, 2, 2, 2, 3, 5, 8, 9.0]), np.array([0, 0, 1, 0, 1, 0, 0, 1], bool)
    plot = LIVES.fit(lives, censored=cut).plot_residuals()
    times, alive = line(plot, "survival", "Kaplan–Meier")
    right = stats.ecdf(stats.CensoredData.right_censored(lives, cut)).sf.evaluate(times)
    np.testing.assert_allclose(alive, right)
    times, expected = line(plot, "survival", "model")
    np.testing.assert_allclose(expected, np.exp(-5 / 32 * times))


def test_the_residual_plot_shows_the_least_squares_residuals():
    x, y = np.random.default_rng(6).normal(size=(2, 30))
    r = residuals(np.c_[np.ones(30), x], y)
    shown = line(fitted("y ~ x", x=x, y=y).plot_residuals(), "against x", "data")
    np.testing.assert_allclose(shown, [x, r / r.std()], atol=1e-9)
    for fit, message in (
        (LIVES.fit(n=3, total=2), "summaries"),
        (LIVES.fit([1, 2], by=[0, 1]), "sel"),
    ):
        with pytest.raises(ValueError, match=message):
            fit.plot_residuals()
