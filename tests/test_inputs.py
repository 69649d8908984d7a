"""Data as users hold them give one answer, and bad input gets an error that shows the fault."""

import datetime
import subprocess
import sys
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import preliz as pz
import pytest
import xarray as xr
from scipy import stats

import ppl_bayes as pb

X = [1, 0, 1, 1, 0] * 60
COIN, NORMAL = pb.BernoulliModel(pb.Beta(2, 3)), pb.NormalModel(pb.NormalGamma(1, 2, 3, 4))
COUNTS, LIVES = pb.PoissonModel(pb.Gamma(2, 1)), pb.ExponentialModel(pb.Gamma(2, 1))
KINDS = pb.MultinomialModel(pb.Dirichlet({"a": 1, "b": 2}))
HOLDERS = {
    "generator": lambda x: (v for v in x),
    **{
        kind: lambda x, kind=kind: np.array(x, kind)
        for kind in ("bool", "int8", "uint8", "uint64", "float16", "float32", "object")
    },
    **{
        f"pandas {kind}": lambda x, kind=kind: pd.Series(x).astype(kind)
        for kind in ("Int8", "boolean", "Float32", "category", "object", "int64[pyarrow]")
    },
    "decimals": lambda x: list(map(Decimal, x)),
    "masked": np.ma.array,
    "column": lambda x: np.array(x)[:, None],
    "frame": lambda x: pd.DataFrame({"x": x}),
    "polars": pl.Series,
    "polars booleans": lambda x: pl.Series(x).cast(pl.Boolean),
    "polars frame": lambda x: pl.DataFrame({"x": x}),
    "xarray": xr.DataArray,
}
WITH_A_GAP = [
    [*X, None],
    [*X, pd.NA],
    np.ma.array([*X, 7], mask=[0] * len(X) + [1]),
    pd.Series([*X, None], dtype="boolean"),
    pd.Series([*X, None], dtype="category"),
    pl.Series([*X, None]),
    pl.Series([*map(bool, X), None]),
]


def answers(fit):
    return [
        fit.log_marginal,
        *(c.p_value for c in (*fit.check_model().values(), *fit.check_prior().values())),
    ]


@pytest.mark.parametrize("hold", HOLDERS.values(), ids=list(HOLDERS))
def test_every_container_gives_the_same_answers(hold):
    for model in (COIN, NORMAL, COUNTS, LIVES, pb.MultinomialModel(pb.Dirichlet([1, 2]))):
        np.testing.assert_allclose(answers(model.fit(hold(X))), answers(model.fit(X)), rtol=1e-12)


@pytest.mark.parametrize("kind", ["int8", "uint8"])
def test_small_integers_never_overflow(kind):
    x = [127, 120, 3, 127, 99] * 9
    for model in (NORMAL, COUNTS, LIVES, pb.GeometricModel(pb.Beta(1, 1))):
        np.testing.assert_allclose(
            answers(model.fit(np.array(x, kind))),
            answers(model.fit(np.array(x, float))),
            rtol=1e-12,
        )


@pytest.mark.parametrize("values", WITH_A_GAP, ids=lambda v: type(v).__name__)
def test_a_missing_value_is_dropped_only_on_request(values):
    with pytest.raises(ValueError, match=r"missing.*row 300"):
        COIN.fit(values)
    fit = COIN.fit(values, missing="drop")
    assert answers(fit) == answers(COIN.fit(X))
    assert "dropping 1" in str(fit)


@pytest.mark.parametrize(
    ("call", "shown"),
    [
        (lambda: NORMAL.fit([1.5, "2,5"]), "'2,5'"),
        (lambda: NORMAL.fit(pd.Series(["1.5", "2"])), "'1.5'"),
        (lambda: NORMAL.fit("data.csv"), "data.csv"),
        (lambda: NORMAL.fit(pd.to_datetime(["2020-01-31"])), "2020-01-31"),
        (lambda: NORMAL.fit([datetime.date(2020, 1, 31)]), "2020"),
        (lambda: LIVES.fit(pd.Series(pd.to_timedelta([3], "h"))), "timedelta"),
        (lambda: NORMAL.fit([1, 2 + 1j]), r"2\+1j"),
        (lambda: NORMAL.fit(np.array([1, 2 + 1j])), r"2\+1j"),
        (lambda: NORMAL.fit([[1, 2], [3]]), "by="),
        (lambda: NORMAL.fit(pd.DataFrame(np.ones((4, 2)))), r"\(4, 2\)"),
        (lambda: NORMAL.fit({1.0, 2.0}), "set"),
        (lambda: NORMAL.fit(n=5, mean=1), "sd"),
        (lambda: NORMAL.fit(n=5, mean=1, sd=-2), "sd=-2"),
        (lambda: NORMAL.fit(n=5, mean=np.nan, sd=1), "mean"),
        (lambda: NORMAL.fit([1], missing="skip"), "skip"),
        (lambda: COIN.fit(n=5, k=1), "successes.*'k'"),
        (lambda: COIN.fit(n=1e16, successes=1), "1e15"),
        (lambda: COIN.fit([1]).check_prior(level=5), "level=5"),
        (lambda: COIN.fit([1]).posterior(lambda p: p), "theta.*'p'"),
        (lambda: COIN.fit([1]).test("theta", (0.6, 0.2)), "lower=0.6"),
        (lambda: COIN.fit([1]).decide("theta", "squared"), "quadratic"),
        (lambda: COIN.fit([1]).sample(draws=0), "draws=0"),
        (lambda: COIN.bias("theta", 0.5, n=10), "delta"),
        (lambda: COIN.power("theta", (0, 0.5), n=10, at=2), "at must"),
        (lambda: NORMAL.fit([1]).posterior(lambda mu: np.log(mu)), "nan at mu=-"),
        (lambda: COUNTS.fit([1, -2]), "-2"),
        (lambda: COUNTS.fit([1, 2.5]), "2.5"),
        (lambda: COUNTS.fit([0, 3], exposure=[1, 0]), "exposure.*row 1"),
        (lambda: COUNTS.fit([0, 3], exposure=[1, 2, 3]), "exposure.*3"),
        (lambda: COUNTS.fit(n=3, total=5).log_marginal, "observations"),
        (lambda: LIVES.fit([1, -2.0]), "-2"),
        (lambda: LIVES.fit([1, 2], censored=[0, 2]), "censored"),
        (lambda: KINDS.fit(["a", "B"]), "'B'"),
        (lambda: KINDS.fit(counts={"a": 1, "z": 2}), "'z'"),
        (lambda: KINDS.fit(counts=[1, 2, 3]), r"\(3,\)"),
        (lambda: pb.TableModel(pb.Finite("ab"), {}), "list"),
        (lambda: pb.TableModel(pb.Finite(["a"]), {"a": {"x": 0.5, "y": 0.6}}), "1.1"),
        (
            lambda: pb.TableModel(pb.Finite(["a"]), {"a": {"x": 1, "y": 0}}).fit(["y"]),
            "possible under the prior",
        ),
        (lambda: pb.Finite([1, 1]), "repeats"),
        (lambda: pb.Finite([1, 2], [1, -1]), "weights=-1"),
        (lambda: pb.Finite([1, 2]).given({3}), "positive probability"),
        (lambda: pb.Mixture([pb.Beta(1, 1)], [0.5, 0.5]), "1 components"),
        (lambda: pb.Normal(0, np.inf), "sigma=inf"),
        (lambda: pb.Beta(2, 2).ppf(95), "q=95"),
        (lambda: pb.Beta.elicit(10, 60), "lower=10"),
        (lambda: pb.NormalGamma.elicit((0, 1), (0, 2)), "half_width"),
        (lambda: pb.NormalModel(pb.Normal(0, 1)), "NormalGamma"),
        (lambda: pb.PoissonModel(stats.norm(50, 1)), "support"),
        (lambda: pb.BernoulliModel(stats.beta), "parameters set"),
        (lambda: pb.BernoulliModel(stats.kstwobign()), "support"),
        (lambda: pb.PoissonModel(stats.rayleigh()).to_pymc([1]), "rayleigh.*cannot be translated"),
    ],
)
def test_bad_input_is_refused_with_the_fault_shown(call, shown):
    with pytest.raises((ValueError, TypeError), match=shown):
        call()


def test_a_fit_and_its_input_are_independent():
    x, alpha = np.array([0.5, 2.0, 4.0, 1.0, 9.0]), np.array([1.0, 2.0])
    fit, prior, before = NORMAL.fit(x), pb.Beta(alpha, 1), np.random.get_state()[1].copy()  # noqa: NPY002
    expected = answers(fit)
    assert x.tolist() == [0.5, 2.0, 4.0, 1.0, 9.0]
    x[:], alpha[:] = 0, 5
    assert answers(fit) == expected
    assert prior.alpha.tolist() == [1, 2]
    assert prior.rvs(1).tolist() != prior.rvs(1).tolist()
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002


@pytest.mark.parametrize(
    "prior",
    [stats.gamma(3, scale=0.5), pz.Gamma(3, 2), stats.make_distribution(stats.gamma)(a=3) * 0.5],
    ids=["scipy", "preliz", "new scipy"],
)
def test_other_libraries_priors(prior):
    fit = pb.PoissonModel(prior).fit([1, 4, 2])
    assert fit.posterior().ppf(0.1) == pytest.approx(stats.gamma(10, scale=1 / 5).ppf(0.1))
    assert fit.check_prior()["rate"].p_value == pytest.approx(
        pb.PoissonModel(pb.Gamma(3, 2)).fit([1, 4, 2]).check_prior()["rate"].p_value
    )


def test_a_discrete_scipy_prior_is_listed():
    fit, k = pb.PoissonModel(stats.poisson(4)).fit([6, 7]), np.arange(80)
    weights = stats.poisson(4).pmf(k) * stats.poisson(2 * k).pmf(13)
    assert fit.posterior().mean() == pytest.approx(weights @ k / weights.sum())


@pytest.mark.parametrize("model", [COIN, NORMAL, COUNTS, LIVES], ids=repr)
def test_large_data_take_a_few_times_their_memory(model):
    x = np.random.default_rng(0).integers(0, 2, 2_000_000).astype(float)
    tracemalloc.start()
    fit = model.fit(x)
    answers(fit)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * x.nbytes
    with pytest.raises(ValueError, match=r"GB.*groups="):
        fit.to_datatree()


def test_the_exact_path_loads_no_sampler_or_plotter():
    code = """
import sys, ppl_bayes as pb
fit = pb.NormalModel(pb.NormalGamma.elicit((0, 9), (1, 5))).fit([1, 4, 2, 8, 5])
str(fit.report()), fit.posterior(lambda mu, sigma: mu / sigma).hpd(), fit.model.risk("mu", n=3)
print([m for m in sys.modules if m.startswith(("pymc", "arviz", "matplotlib", "xarray"))])
"""
    assert (
        subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True
        ).stdout
        == "[]\n"
    )
