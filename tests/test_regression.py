"""Regression against mpmath and SciPy, and its handling of tables."""

import mpmath as mp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from scipy import stats

import ppl_bayes as pb

FRAME = pd.DataFrame(
    {"x": [1.0, 2, 3, 4, 5, 6, 8], "g": list("abcabca"), "y": [1.2, 2.9, 2.2, 4.8, 5.1, 5.9, 7.0]}
)
MODEL = pb.RegressionModel("y ~ x + g", pb.NormalGamma(np.zeros(4), 3, 2, 1))


def test_a_nearly_collinear_design_keeps_its_digits():
    rng = np.random.default_rng(0)
    a = 1e4 + rng.normal(size=30)
    frame = pd.DataFrame({"a": a, "b": a + 1e-6 * rng.normal(size=30), "y": rng.normal(size=30)})
    fit = pb.RegressionModel("y ~ a + b", pb.NormalGamma([0, 0, 0], 1e8, 2, 1)).fit(frame)
    with mp.workdps(80):
        x = mp.matrix(frame.assign(y=1.0)[["y", "a", "b"]].values.tolist())
        right = mp.lu_solve(x.T * x + mp.eye(3) / 10**16, x.T * mp.matrix(frame.y.tolist()))
    for term, value in zip(("Intercept", "a", "b"), right, strict=True):
        assert fit.posterior(term).mean() == pytest.approx(
            float(value), abs=1e-5 * fit.posterior(term).std()
        )


def test_a_singular_design_is_fitted_and_checked_on_its_span():
    twice = pb.RegressionModel("y ~ x + I(2 * x)", pb.NormalGamma([0, 0, 0], [3, 1, 1], 2, 1)).fit(
        FRAME
    )
    once = pb.RegressionModel("y ~ x", pb.NormalGamma([0, 0], [3, 5**0.5], 2, 1)).fit(FRAME)
    assert twice.log_marginal == pytest.approx(once.log_marginal)
    for check in (lambda fit: fit.check_prior(), lambda fit: fit.check_model()):
        np.testing.assert_allclose(
            *([c.p_value for c in check(fit).values()] for fit in (twice, once)), rtol=1e-8
        )


def test_the_marginal_and_the_predictive_are_multivariate_t():
    x = np.column_stack([np.ones(7), FRAME.x, FRAME.g == "b", FRAME.g == "c"])
    covariance = (np.eye(7) + 9 * x @ x.T) / 2
    whole, part = (
        stats.multivariate_t(shape=covariance[:n, :n], df=4).logpdf(FRAME.y[:n]) for n in (7, 6)
    )
    assert MODEL.fit(FRAME).log_marginal == pytest.approx(whole)
    assert MODEL.fit(FRAME[:6]).predictive(at=FRAME[6:]).logpdf(
        FRAME.y[6:]
    ).item() == pytest.approx(whole - part)


def test_tables_as_users_hold_them():
    right = MODEL.fit(FRAME).log_marginal
    untidy = (
        FRAME.astype({"x": "Int8", "g": "category", "y": object})
        .assign(note=None)
        .set_axis(list("zzyxwvu"))
    )
    for table in (
        untidy,
        FRAME.to_dict("list"),
        pl.from_pandas(FRAME),
        FRAME.astype({"g": "string"}),
    ):
        assert MODEL.fit(table).log_marginal == pytest.approx(right)
    gap = pd.concat([FRAME, pd.DataFrame({"x": [1], "g": [None], "y": [2]})])
    assert MODEL.fit(gap, missing="drop").log_marginal == pytest.approx(right)
    wide = pb.RegressionModel("y ~ I(x**9)", pb.NormalGamma([0, 0], 1, 2, 1))
    assert wide.fit(FRAME.assign(x=np.int8(FRAME.x) * np.int16(100))).log_marginal == pytest.approx(
        wide.fit(FRAME.assign(x=FRAME.x * 100)).log_marginal
    )


def test_new_rows_keep_the_first_tables_transforms_and_labels():
    model = pb.RegressionModel("np.log(y) ~ center(x) + C(g)", pb.NormalGamma(np.zeros(4), 3, 2, 1))
    fit, rows = model.fit(FRAME), FRAME.set_axis(pd.Index(list("pqrstuv"), name="car"))
    assert fit.predictive(at=rows[4:5]).mean().sel(car="t") == pytest.approx(
        fit.predictive(at=rows).mean()[4]
    )
    assert fit.update(FRAME[:1]).parameters == fit.parameters
    assert fit.posterior(lambda coefficients: coefficients[1]).mean() == pytest.approx(
        fit.posterior("center(x)").mean(), abs=0.01
    )


def test_a_labelled_prior_is_matched_to_the_terms():
    means = pd.Series({"x": 1.0, "Intercept": 5.0})
    fit = pb.RegressionModel("y ~ x", pb.NormalGamma(means, 1, 2, 1)).fit(FRAME)
    assert (fit.prior("x").mean(), fit.prior("Intercept").mean()) == (1, 5)
    scales = xr.DataArray(
        [[1.0, 1], [9, 9]], coords={"width": ["narrow", "wide"], "term": ["Intercept", "x"]}
    )
    batch = pb.RegressionModel("y ~ x", pb.NormalGamma(0, scales, 2, 1)).fit(FRAME)
    assert batch.log_marginal.sel(width="wide") == pytest.approx(
        pb.RegressionModel("y ~ x", pb.NormalGamma([0, 0], 9, 2, 1)).fit(FRAME).log_marginal
    )


def test_elicitation_gives_each_coefficient_its_interval():
    stated = {"x": (0, 2), "Intercept": (-5, 3)}
    model = pb.RegressionModel.elicit(
        "y ~ x", FRAME[["x"]], stated, half_width=(1, 6), coverage="exact"
    )
    for term, interval in stated.items():
        assert model.fit(FRAME).prior(term).prob(interval) == pytest.approx(0.99)


@pytest.mark.parametrize(
    ("call", "shown"),
    [
        (
            lambda: pb.RegressionModel("y ~ x + g", pb.NormalGamma([0, 0], 1, 2, 1)).fit(FRAME),
            r"Intercept, x, g\[T.b\], g\[T.c\]",
        ),
        (lambda: MODEL.fit(FRAME.drop(columns="g")), "'g'"),
        (lambda: MODEL.fit(FRAME.assign(x=[1, None, 3, 4, 5, 6, 7])), "'x'.*missing"),
        (lambda: MODEL.fit(FRAME.assign(x=np.inf)), "inf"),
        (lambda: MODEL.fit(FRAME.assign(y=list("1234567"))), "'1'"),
        (lambda: MODEL.fit(FRAME).predictive(at={"x": [1], "g": ["z"]}), "'z'"),
        (lambda: MODEL.fit(FRAME).predictive(at={"x": ["1"], "g": ["a"]}), "'x'"),
        (lambda: MODEL.fit(FRAME).predictive(), "at"),
        (lambda: MODEL.fit([1, 2]), "data frame"),
        (lambda: MODEL.power("x", (0, 1), n=9), r"model.at"),
        (lambda: pb.RegressionModel("x + g", MODEL.prior), "response"),
        (
            lambda: pb.RegressionModel("y ~ np.log(x - 2)", pb.NormalGamma([0, 0], 1, 2, 1)).fit(
                FRAME
            ),
            "finite",
        ),
    ],
)
def test_bad_tables_are_refused(call, shown):
    with pytest.raises((ValueError, TypeError), match=shown):
        call()
