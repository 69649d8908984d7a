"""Where a density has a corner, as a posterior does under a triangular or a Laplace prior."""

import numpy as np

from ...numerics import Array
from ...numerics.batches import chunks, first_true, pick
from ..univariate import Univariate

_MOST = 12
_POINTS = 24
_JUMP = 1e-3  # a fourth difference that stays above this, at any step, is beside a jump
_SHARES = np.linspace(0, 1, 33)[:, None]
_CELLS_AT_ONCE = 2**12


def corners(law: Univariate, first: Array, last: Array) -> Array:
    """Give the corners of a row of laws between two points each, and their jumps.

    A corner is placed to 1e-6 of the spread, and a jump to 1e-13, which costs a rule no digits.
    There is a column for each law, filled up with its first point. One with many corners gets none.
    """
    if law.noise > 1e-9:  # the last differences would be all noise
        return np.empty((0, len(first)))
    centre, spread = (own + np.zeros(len(first)) for own in law.bulk())
    low, high = np.arcsinh((np.array([first, last]) - centre) / spread)
    x = centre + spread * np.sinh(np.linspace(low, high, _POINTS))
    cells = np.array([x[:-2], x[2:]]).reshape(2, -1)  # they overlap, so each point is inside one
    owners, found = np.arange(cells.shape[1]) % len(first), np.empty(cells.shape[1])
    for run in chunks(owners.shape, _CELLS_AT_ONCE):
        found[run] = _followed(law, owners[run], cells[:, run], spread[owners[run]])
    found = np.sort(found.reshape(-1, len(first)), axis=0)
    new = np.diff(found, axis=0, prepend=-np.inf) > 1e-4 * spread
    new &= new.sum(axis=0) <= _MOST
    return np.take_along_axis(np.where(new, found, first), first_true(new), 0)


def _followed(law: Univariate, owners: Array, cells: Array, spread: Array) -> Array:
    """Give the corner in each cell, or nan.

    Fourth differences of a log density fall with the step beside a corner, and elsewhere with its
    fourth power. So the greatest is followed in each cell, for as long as it stays large.
    """
    (left, right), live, found = cells, np.arange(len(owners)), np.full(len(owners), np.nan)
    for _ in range(18):
        points, step = left + (right - left) * _SHARES, (right - left) * _SHARES[1]
        logs = law.take(law.batch_shape, owners[live]).logpdf(points)
        uneven = np.nan_to_num(np.abs(np.diff(logs, 4, axis=0)), posinf=0)
        at = uneven.argmax(axis=0)
        most = pick(uneven, at)
        large = most > 1e-2 * step / spread[live] + law.noise
        left, right = pick(points, at), pick(points, at + 4)
        finest = np.where(most > _JUMP, 1e-13, 2e-6) * spread[live] + 1e-14 * np.abs(left)
        placed = large & (right - left < finest)
        found[live[placed]] = (left + right)[placed] / 2
        left, right, live = (each[large & ~placed] for each in (left, right, live))
        if not live.size:
            break
    return found
