"""A fit's data in words, such as "14 successes in 24 trials"."""

from collections.abc import Mapping, Sequence
from functools import singledispatch
from math import prod
from typing import Any

import numpy as np

from ...families.bernoulli import Bernoulli, Trials
from ...families.categories import Categorical, Counts
from ...families.exponential import Exponential, Lives
from ...families.family import Family
from ...families.geometric import Geometric, Waits
from ...families.moments import Moments
from ...families.normal import NormalSample
from ...families.normal_mean import Estimates, NormalMean
from ...families.poisson import Events, PoissonCounts
from ...families.regression import Regression
from ...families.sample import Columns
from ...numerics import Array, Numbers
from ...numerics.batches import Summary
from ...numerics.text import brief, listed, number, span
from ..results.shown import Rows
from .data import Data


def data_in_words(family: Family[Any], data: Data, dropped: int = 0) -> str:
    """Describe one data set; or a batch, by its size."""
    if data.shape:
        sizes = data.summary.n
        text = f"{_count(prod(data.shape), 'data set')}, with {_count(sizes.sum(), 'observation')}"
        text += " in all"
    else:
        columns = data.columns() or {}
        text = member_in_words(family, data)
        for name in (name for name in family.extras if name in columns and data.summary.n > 1):
            text += f"; {name} {brief(columns[name] + 0)}" * (name != "censored")
    return text + f", after dropping {dropped:,} with a missing value" * bool(dropped)


def model_in_words(family: Family[Any], s: Summary) -> str:
    """Describe a family as these data use it."""
    if not (isinstance(family, NormalMean) and isinstance(s, Estimates) and np.any(s.n)):
        return family.description
    if np.allclose(s.weight * family.sigma**2, s.n, 1e-9, 0):
        sigma = number(family.sigma, digits=6)
        return f"normal measurements with mean mu and standard deviation {sigma}"
    if np.all(s.n <= 1):
        return "an estimate of mu, which is normal with a known standard error"
    return "estimates of mu, which are normal with known standard errors"


def member_in_words(family: Family[Any], data: Data) -> str:
    """Give the gist of one data set, short enough for a table's cell."""
    return _gist(family, data.summary, data.columns()) if data.summary.n else "no observations"


def observed_in_words(observed: Mapping[str, Array]) -> str:
    """Describe the observed variables of a PyMC model."""
    each = [f"{name} has {_values_in_words(values)}" for name, values in observed.items()]
    return "; ".join(each[:6] + [f"and {len(each) - 6:,} more"] * (len(each) > 6)) or "none"


def side_by_side(names: Sequence[str], own: Sequence[Sequence[tuple[str, ...]]]) -> Rows:
    """Join two groups' rows under their names. What they share at the start is given once."""
    first, second = own
    shared = first if first == second else first[: first[:1] == second[:1]]
    parts = [("both", shared), *zip(names, (rows[len(shared) :] for rows in own), strict=True)]
    return [(label and f"{label} ({name})", text) for name, rows in parts for label, text in rows]


def _count(n: Numbers, one: str, many: str = "") -> str:
    return f"{n:,.0f} {one if n == 1 else many or one + 's'}"


def _values_in_words(values: Array) -> str:
    x = np.ravel(values).astype(float)
    count, x = _count(x.size, "observation"), x[np.isfinite(x)]
    if x.size < 2:
        return count + "".join(f", of {number(value, digits=6)}" for value in x)
    if np.isin(x, (0, 1)).all():
        return f"{count}, of which {x.sum():,.0f} are 1 and the rest 0"
    return f"{count} {_range_in_words(x)}"


def _range_in_words(x: Array) -> str:
    return f"from {span(x.min(), x.max())}, with mean {number(x.mean(), x.std())}"


@singledispatch
def _gist(family: Family[Any], s: Summary, columns: Columns | None) -> str:
    return _values_in_words(columns["data"]) if columns else _count(s.n, "observation")


@_gist.register
def _(family: Bernoulli, s: Trials, columns: Columns | None) -> str:
    text = f"{s.total:,.0f} of {s.trials:,.0f} succeeded"
    return text + f", in {_count(s.n, 'count')}" * bool(1 < s.n != s.trials)


@_gist.register
def _(family: Geometric, s: Waits, columns: Columns | None) -> str:
    return f"{_count(s.total, 'trial')} to reach {_count(s.n, 'success', 'successes')}"


@_gist.register
def _(family: PoissonCounts, s: Events, columns: Columns | None) -> str:
    text = _count(s.total, "event")
    if s.exposure == s.n:
        return f"{_count(s.n, 'count')} with a total of {text}"
    text += f" in an exposure of {number(s.exposure, digits=6)}"
    return text + f", from {_count(s.n, 'count')}" * bool(s.n > 1)


@_gist.register
def _(family: Exponential, s: Lives, columns: Columns | None) -> str:
    censored = f", {s.n - s.events:,.0f} of them censored," * bool(s.events < s.n)
    return f"{_count(s.n, 'lifetime')}{censored} with a total of {number(s.total, digits=6)}"


@_gist.register
def _(family: NormalSample, s: Moments, columns: Columns | None) -> str:
    sd = np.sqrt(s.squares / max(s.n - 1, 1))
    text = f"{_count(s.n, 'measurement')} with mean {number(s.mean, sd / 10, digits=4)}"
    return text + f" and sd {number(sd)}" * bool(s.n > 1 and np.isfinite(sd))


@_gist.register
def _(family: NormalMean, s: Estimates, columns: Columns | None) -> str:
    error = s.weight**-0.5
    mean = f"{number(s.mean, error, digits=4)} (standard error {number(error)})"
    if s.n == 1:
        return mean
    return f"{_count(s.n, 'measurement')} with {'weighted ' * ('se' in (columns or {}))}mean {mean}"


@_gist.register
def _(family: Regression, s: Summary, columns: Columns | None) -> str:
    if not columns or s.n < 2:
        return _count(s.n, "row")
    return f"{_count(s.n, 'row')}, whose response runs {_range_in_words(columns['data'])}"


@_gist.register
def _(family: Categorical, s: Counts, columns: Columns | None) -> str:
    each = [f"{name}: {n:,.0f}" for name, n in zip(family.categories, s.counts, strict=True)]
    return f"{_count(s.n, 'outcome')} ({listed(each)})"
