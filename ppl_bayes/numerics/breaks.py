"""Find where a function jumps, folds, or starts or stops being flat."""

import numpy as np

from . import Array, Function
from .batches import pick
from .warp import Warp

MOST_BREAKS = 64
_ROUNDING = 1e-14
_EIGHTHS = np.linspace(0, 1, 9)[:, None]


def directions(y: Array) -> Array:
    """Give 1, -1 or 0 for each step of a sequence: it rises, falls, or stays but for rounding."""
    rise = np.nan_to_num(np.diff(y), nan=0.0, posinf=np.inf, neginf=-np.inf)
    size = np.fmin(np.abs(y[1:]), np.abs(y[:-1]))
    return np.sign(rise) * (np.abs(rise) > _ROUNDING * np.fmin(size, 1e308))


def breaks(f: Function, grid: Array, warp: Warp) -> Array | None:
    """Give the points that cut a function into smooth pieces; None if they are too many.

    ``grid`` is sorted, and dense where the function matters.
    """
    found = np.empty(0)
    for _ in range(12):
        # Beside a known break the grid has a point on each side, and their cell is passed over.
        gap = 1e-9 * _local_scale(found, warp)
        x = np.unique(np.concatenate([grid, found - gap, found + gap]))
        x = x[np.searchsorted(found - gap, x) == np.searchsorted(found + gap, x, "right")]
        y = np.asarray(f(x), float)
        x, y = x[~np.isnan(y)], y[~np.isnan(y)]
        clear = np.diff(np.searchsorted(found, x)) == 0
        new = _jumps(f, x, y, clear)
        if not new.size:
            new = np.append(_folds(f, x, y, clear), _flat_edges(f, x, y, clear, warp))
        if not new.size:
            return found
        both = np.unique(np.append(found, new))
        both = both[np.append(True, np.diff(both) > 4e-9 * _local_scale(both[1:], warp))]
        if len(both) == len(found):
            return found
        if len(found := both) > MOST_BREAKS:
            break
    return None


def _local_scale(x: Array, warp: Warp) -> Array:
    return np.maximum(np.minimum(warp.slope(x), np.maximum(np.abs(x), 1.0)), 1e-5 * np.abs(x))


def _simplest(left: Array, right: Array) -> Array:
    """Give the number with the fewest digits in each interval, as breaks are where users type."""
    middle = left / 2 + right / 2
    found = middle
    for digits in (14, 11, 8, 5, 2):
        short = np.array([float(f"{x:.{digits}e}") for x in middle])
        found = np.where((left <= short) & (short <= right), short, found)
    return np.where((left <= 0) & (right >= 0), 0.0, found)


def _jumps(f: Function, x: Array, y: Array, clear: Array) -> Array:
    """Follow each cell's most uneven step. In a smooth function the unevenness dies away."""
    cells = clear & np.isfinite(np.diff(y)) & (np.diff(x) > 1e-9 * np.abs(x[1:]))
    left, right = x[:-1][cells], x[1:][cells]
    least = np.maximum(
        1e-4 * np.abs(np.diff(y)), 1e-10 * np.maximum(np.abs(y[1:]), np.abs(y[:-1]))
    )[cells]
    least = np.maximum(least, 1e-12 * np.median(np.abs(y)) if np.median(np.abs(y)) < 1e3 else 1e-9)
    for _ in range(30):
        points = left + (right - left) * _EIGHTHS
        points[-1] = right
        steps = np.diff(np.clip(np.asarray(f(points), float), -1e300, 1e300), axis=0)
        uneven = np.fmin(np.abs(steps - np.median(steps, axis=0)), np.inf)
        at = uneven.argmax(axis=0)
        live = (pick(uneven, at) > least) & ~np.isnan(steps).any(axis=0)
        left, right, least = pick(points, at)[live], pick(points, at + 1)[live], least[live]
        if not live.any():
            break
    return _simplest(left, right)


def _folds(f: Function, x: Array, y: Array, clear: Array) -> Array:
    sign = directions(y)
    moving = np.flatnonzero((sign != 0) | ~clear)
    first, second = moving[:-1], moving[1:]
    turns = (sign[first] * sign[second] < 0) & clear[first] & clear[second] & (second - first < 4)
    first, second = first[turns], second[turns]
    upward, left, best, right = sign[first], x[first], x[first + 1], x[second + 1]
    for _ in range(60 * turns.any()):
        points = np.concatenate([left + (best - left) * _EIGHTHS, best + (right - best) * _EIGHTHS])
        heights = np.fmax(upward * f(points), -np.inf)
        level = heights >= heights.max(axis=0)
        low, high = (
            np.where(level, points, np.inf).min(axis=0),
            np.where(level, points, -np.inf).max(axis=0),
        )
        best = pick(points, heights.argmax(axis=0))
        left, right = (
            np.where(points < low, points, left).max(axis=0),
            np.where(points > high, points, right).min(axis=0),
        )
    return _simplest(left, right)


def _flat_edges(f: Function, x: Array, y: Array, clear: Array, warp: Warp) -> Array:
    flat = (y[1:] == y[:-1]) & np.isfinite(y[1:]) & (np.diff(x) > 1e-6 * warp.slope(x[1:]))
    moving = (y[1:] != y[:-1]) & clear
    ends = np.flatnonzero(flat[:-1] & clear[:-1] & moving[1:]) + 1
    starts = np.flatnonzero(moving[:-1] & flat[1:] & clear[1:]) + 1
    edge, beyond, level = (
        x[np.append(ends, starts)],
        x[np.append(ends + 1, starts - 1)],
        y[np.append(ends, starts)],
    )
    if not edge.size:
        return edge
    side = np.sign(beyond - edge)
    for _ in range(30):
        points = edge + (beyond - edge) * _EIGHTHS
        points[-1] = beyond
        at = np.maximum((f(points) != level).argmax(axis=0), 1)
        edge, beyond = pick(points, at - 1), pick(points, at)
    room = 1e-12 * np.abs(edge) + 1e-15 * np.minimum(warp.slope(edge), 1)
    edge = _simplest(edge - room, edge + room)
    # A function that has only run out of digits leaves its level in steps of one rounding.
    step = side * 1e-3 * _local_scale(edge, warp)
    near, far = f(edge + step / 2), f(edge + step)
    rounded = np.abs(far - level) <= np.where(
        near == far, 1e-13 * np.maximum(np.abs(level), 1), 1e-13 * np.abs(level) + 1e-300
    )
    return edge[~rounded]
