"""Where each of many dear functions crosses 0, from as few of their values as will do.

A function is given on whole numbers or on the line. A cut parts the points at or below it from
those above, so on whole numbers it is the last point before the sign changes.
"""

from collections.abc import Callable
from itertools import count

import numpy as np

from . import Array

type Score = Callable[[Array, Array], Array]
"""Maps points, and the number of the function that each belongs to, to values of order 1."""

_SECANT_TURNS = 8  # after these, every other step halves the bracket
_REFINEMENTS = 20


def crossing(
    score: Score, start: Array, step: Array, window: tuple[Array, Array], whole: bool
) -> Array:
    """Cut rising functions where they pass 0; at -inf or inf if that is not within the window.

    The search takes secant steps from ``start``. Over ``step`` a function rises by about 1.
    """
    cuts, live = np.empty(len(start)), np.arange(len(start))
    low, high = np.full(len(start), -np.inf), np.full(len(start), np.inf)
    x = np.clip(np.round(start) if whole else start, *window)
    last_x, last_value = x, np.full(len(start), np.nan)
    for turn in count():
        if not live.size:
            break
        value, own = score(x, live), step[live]
        low, high = np.where(value > 0, low, x), np.where(value > 0, x, high)
        slope = (value - last_value) / (x - last_x) if turn else 1 / own
        secant = np.where(slope > 0, x - value / slope, np.nan)
        first, last = window[0][live], window[1][live]

        grain = np.maximum(1.0 if whole else 1e-11 * own, 1e-15 * np.abs(x))
        close = (not whole) & (np.abs(value) < 1e-7) & (np.abs(secant - x) < 1e-4 * own)
        close &= turn > 0 or value == 0
        done = close | (high - low <= grain) | (high <= first) | (low >= last)
        found = np.where(close, secant, np.where(low >= last, np.inf, low))
        cuts[live[done]] = found[done]

        # Before the sign has changed, strides grow ever faster; after, they stay in the bracket.
        reach = 6 * own * np.exp2(turn * (turn + 1) / 2)
        onward = x + np.where(value > 0, -1, 1) * np.fmin(np.abs(secant - x), reach)
        trusted = (secant > low) & (secant < high) & (turn < _SECANT_TURNS or turn % 2 == 0)
        inward = np.where(trusted, secant, _halfway(low, high, start[live], own))
        proposed = np.where(np.isfinite(high - low), inward, onward)
        margin = np.ceil(grain) if whole else grain / 2
        proposed = np.clip(np.floor(proposed) if whole else proposed, low + margin, high - margin)
        state = live, low, high, x, value, np.clip(proposed, first, last)
        live, low, high, last_x, last_value, x = (each[~done] for each in state)
    return cuts


def _halfway(low: Array, high: Array, centre: Array, scale: Array) -> Array:
    """Give a bracket's middle; if it is vast, that of its distances' logs."""
    first, last = np.arcsinh((low - centre) / scale), np.arcsinh((high - centre) / scale)
    return np.where(
        last - first > 2, centre + scale * np.sinh((first + last) / 2), (low + high) / 2
    )


def crossings(score: Score, grid: Array, whole: bool) -> tuple[Array, Array]:
    """Cut any smooth functions, each scanned on its own column of ``grid``.

    Gives whether each is above 0 at first, and rows of its cuts, padded with inf.
    """
    columns = grid.shape[1]
    owner, x, value = _scanned(score, grid, whole)
    above = value > 0
    at = np.flatnonzero((owner[1:] == owner[:-1]) & (above[1:] != above[:-1]))
    sign, left, right = np.where(above[at], -1.0, 1.0), x[at], x[at + 1]
    step = (right - left) / np.abs(value[at + 1] - value[at])

    def rising(points: Array, index: Array) -> Array:
        return sign[index] * score(points, owner[at[index]])

    found = crossing(rising, left + step * np.abs(value[at]), step, (left, right), whole)
    place = np.arange(len(at)) - np.searchsorted(owner[at], owner[at])
    cuts = np.full((place.max(initial=-1) + 1, columns), np.inf)
    cuts[place, owner[at]] = np.clip(found, left, right - whole)
    return above[np.searchsorted(owner, np.arange(columns))], cuts


def _scanned(score: Score, grid: Array, whole: bool) -> tuple[Array, Array, Array]:
    """Evaluate on a grid, and more finely wherever a function turns back just short of 0."""
    # Complex numbers sort by their real part first, which holds the function's number.
    points, value = np.empty(0, complex), np.empty(0)
    new = np.arange(grid.shape[1]) + 1j * grid
    for _ in range(_REFINEMENTS):
        new = np.setdiff1d(new.real + 1j * np.round(new.imag) if whole else new, points)
        if not new.size:
            break
        value = np.append(value, score(new.imag, new.real.astype(int)))
        order = np.argsort(points := np.append(points, new))
        points, value = points[order], value[order]
        sign = np.sign(value[1:-1])
        before, here, after = sign * value[:-2], np.abs(value[1:-1]), sign * value[2:]
        turns = (points.real[:-2] == points.real[2:]) & (here <= np.minimum(before, after))
        at = 1 + np.flatnonzero(turns & (here < 4 * (before + after - 2 * here)))
        new = np.append(points[at - 1] + points[at], points[at] + points[at + 1]) / 2
    return points.real.astype(int), points.imag, value
