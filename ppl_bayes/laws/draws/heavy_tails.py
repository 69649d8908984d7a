"""Tell whether draws can support a mean. An average is a number even where no mean exists."""

from typing import cast

import numpy as np

from ...numerics import Array
from ...numerics.estimate import Estimate

NO_MEAN = 0.65
"""The tail index past which an average cannot be trusted. No mean exists from 1."""

_OUTERMOST = 12


class Unresolved(Estimate):
    """A number that draws cannot give. It is nan, and ``reason`` says why."""

    reason: str

    def __new__(cls, reason: str) -> "Unresolved":
        """Attach the reason to nan."""
        self = float.__new__(cls, np.nan)
        self.mcse, self.reason = np.nan, reason
        return self

    def __getnewargs__(self) -> tuple[str]:  # type: ignore[override]
        """Give what a copy is made from."""
        return (self.reason,)


def unresolved(reason: str) -> Array:
    """Give the same where a law's answer is due, as the batch of shape ``()``."""
    return cast("Array", Unresolved(reason))


def no_variance(size: int) -> float:
    """Give the index past which a variance is refused. None exists from 1/2, but it is noisy."""
    return 0.39 + 0.72 * size**-0.25


def tail_index(values: Array, bounds: tuple[float, float] = (-np.inf, np.inf)) -> float:
    """Estimate ξ, where the chance of a distance d from the median falls as d^(-1/ξ).

    Hill's estimate is steady but takes skewness for a tail, and the generalised Pareto shape is
    the reverse, so they are averaged. A side that is bounded has no tail.
    """
    values = np.ravel(values)
    if not np.isfinite(values).all():
        return np.inf
    offsets = values - np.median(values[:: 1 + len(values) // 5000])
    distances = np.abs(offsets.clip(*np.where(np.isinf(bounds), bounds, 0)))
    count = int(min(3 * np.sqrt(values.size), np.count_nonzero(distances) / 2))
    if count <= _OUTERMOST:
        return 0.0
    tail = np.sort(np.partition(distances, -count - 1)[-count - 1 :])
    if _hill(tail, _OUTERMOST) < 0.15:  # the tail stops, as a far mode's or a rare event's does
        return 0.0
    return (_hill(tail, max(count // 3, _OUTERMOST)) + _pareto_shape(tail[1:] - tail[0])) / 2


def _hill(tail: Array, count: int) -> float:
    return float(np.mean(np.log(tail[-count:]) - np.log(tail[-count - 1])))


def _pareto_shape(excesses: Array) -> float:
    """Fit a generalised Pareto law to sorted excesses (Zhang and Stephens, 2009)."""
    excesses = excesses[excesses > 0]
    x, grid = excesses / excesses[len(excesses) // 4], np.arange(0.5, 40)
    rates = 1 / x[-1] + (1 - np.sqrt(len(grid) / grid)) / 3
    shapes = np.log1p(-rates[:, None] * x).mean(axis=1)
    logs = len(x) * (np.log(-rates / shapes) - shapes - 1)
    weights = np.nan_to_num(np.exp(logs - np.nanmax(logs)))
    return float(np.log1p(-np.average(rates, weights=weights) * x).mean())


def too_heavy(what: str, index: float) -> Array:
    """Say why a moment is not given."""
    fault = (
        f"their tail is too heavy (its index is about {index:.2g})"
        if np.isfinite(index)
        else "some of them are infinite"
    )
    return unresolved(
        f"Draws give {what} only if their tail is light enough, but {fault}, so it may be "
        "infinite or undefined. Use the median or an interval, or take a logarithm."
    )
