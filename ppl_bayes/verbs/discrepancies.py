"""A user's own discrepancy, in its law given the sufficient statistic (Evans, 2015)."""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from ..families.capabilities import Conditioned, Discrepancy
from ..families.family import Family
from ..families.misfit.meanings import Meaning, Reading
from ..families.parameters import Values
from ..families.sample import Columns
from ..laws.draws.draws import Draws, TailRanked
from ..numerics import Array, Numbers, scalar
from ..numerics.batches import Summary, chunks
from ..numerics.estimate import fixed
from .checks import NO_OBSERVATIONS

type Statistic = Callable[..., Numbers]

_REPLICATES = (1000, 8000)  # the fewest and the most, as the data's size allows
_ELEMENTS = 20_000_000
_AT_THE_BEST = "at the values that fit best and not given the sufficient statistic, so conservative"
_ADVICE = (
    "Compare the data with the model in fit.plot_predictive() and fit.plot_residuals(), and add "
    "what it lacks."
)
OWN = Meaning(
    Reading("The model seldom gives so low a value.", _ADVICE),
    Reading("The model seldom gives so high a value.", _ADVICE),
)


def arguments(name: str, function: Statistic, known: Collection[str]) -> tuple[str, list[str]]:
    """Give the name of a discrepancy's first argument, and those of the others that it needs."""
    try:
        first, *others = inspect.signature(function).parameters.values()
    except ValueError:  # a built-in that shows no signature
        return "", []
    required = [
        p.name
        for p in others
        if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]
    if unknown := [argument for argument in required if argument not in known]:
        raise ValueError(
            f"discrepancy {name!r} must take the data and then the model's variables by name, but "
            f"it asks for {unknown}. Choose among {list(known)}."
        )
    # NumPy's own functions call their first argument "a" or "x", which means no variable.
    own = not (getattr(function, "__module__", None) or "").startswith(("numpy", "scipy"))
    return first.name if own else "", required


def value_of(name: str, function: Statistic, data: Array, given: Mapping[str, Array]) -> float:
    """Apply a discrepancy to copies, since it may sort an argument in place."""
    result = function(data.copy(), **{key: value.copy() for key, value in given.items()})
    if isinstance(result, float):
        return result
    try:
        if result is not None and not isinstance(result, str):
            return float(np.asarray(result).item())
    except (TypeError, ValueError):
        pass
    raise ValueError(
        f"discrepancy {name!r} must return one number, but it returned {result!r}. Reduce it, for "
        "example with np.max."
    )


def own_misfits(
    family: Family[Any], columns: Columns | None, s: Summary, functions: Mapping[str, Statistic]
) -> dict[str, Discrepancy]:
    """Locate each function of one data set among its values on others like it.

    Those have the same sufficient statistic where the family can draw them so, and otherwise come
    from the values that fit best. Later arguments get those values, or the data's other columns.
    """
    if columns is None or len(columns["data"]) < 2:
        lacking = Discrepancy.lacking(NO_OBSERVATIONS) if columns is None else Discrepancy.lacking()
        return dict.fromkeys(functions, lacking)
    x, best, rng = columns["data"], family.estimate(s), fixed()
    known = {k: np.full(len(x), extra.default) for k, extra in family.extras.items()}
    known |= {k: np.asarray(v) for k, v in {**best, **columns}.items() if k != "data"}
    if isinstance(family, Conditioned):
        draw, note = partial(family.given_summary, columns, s), family.conditioning(s)
    elif all(np.isfinite(value).all() for value in best.values()):
        draw, note = partial(_at_the_best, family, columns, best), _AT_THE_BEST
    else:
        return dict.fromkeys(functions, Discrepancy.lacking("no values fit these data best"))
    calls = [
        partial(value_of, name, f, given={k: known[k] for k in arguments(name, f, known)[1]})
        for name, f in functions.items()
    ]
    # Small integers would overflow in a function, and the data must look as the replicates do.
    kind = np.result_type((first := draw(1, rng)).dtype, np.int64)

    def apply(rows: Array) -> Array:
        return np.array([[f(row) for f in calls] for row in family.as_given(rows.astype(kind))])

    observed = apply(x[None])[0]
    count = int(np.clip(_ELEMENTS // len(x), *_REPLICATES))
    blocks = chunks((count,), 1 + 2**18 // len(x))
    values = np.concatenate([apply(draw(len(block), rng)) for block in blocks])
    # What rounding does to each function. Whole numbers cannot be nudged to find out.
    noise = 1e-13 * ((values.min(axis=0) <= 0) & (values.max(axis=0) >= 0))
    if np.any(first % 1):
        nudged = first * (1 + 1e-13 * rng.standard_normal((5, len(x))))
        noise = np.nan_to_num(np.abs(apply(nudged) - apply(first)).max(axis=0), posinf=0.0)
    return {
        name: _located(name, *each)._replace(note=note)
        for name, *each in zip(functions, observed, values.T, noise, strict=True)
    }


def _at_the_best(
    family: Family[Any],
    columns: Columns,
    best: Values,
    count: int,
    rng: Generator,
) -> Array:
    return family.replicate(best, columns, (count, len(columns["data"])), rng)


def _located(name: str, observed: Array, draws: Array, noise: Array) -> Discrepancy:
    """Rank a value by density, among draws that tie with it if only rounding parts them."""
    values = np.append(draws[~np.isnan(draws)], observed)
    failed, finite = len(draws) + 1 - len(values), values[np.isfinite(values)]
    if np.isnan(observed) or len(values) < 100:
        where = "these data" if np.isnan(observed) else "nearly every replicate"
        return Discrepancy.lacking(f"it is not a number for {where}")._replace(failed=failed)
    order, size = np.argsort(values), np.abs(finite).max(initial=0)
    ranked = values[order]
    if ranked[0] == ranked[-1] or np.ptp(values) <= noise + 1e-13 * size:
        return Discrepancy.lacking(
            "it has one value in all the data sets drawn, as a function of the sufficient "
            "statistic does, so it cannot check anything"
        )
    typical = np.median(np.abs(finite)) if len(finite) else 0.0
    starts = np.append(True, np.diff(ranked) > 1e-13 * np.fmin(np.abs(ranked[1:]) + typical, size))
    values[order] = ranked[starts][np.cumsum(starts) - 1]
    law = Draws if len(finite) == len(values) else TailRanked  # infinity has no density
    return Discrepancy(law.of(values[:-1]), scalar(values[-1]), name, failed=failed, meaning=OWN)
