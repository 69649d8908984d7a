"""Where a density has a corner, as a posterior does under a triangular or a Laplace prior."""

import numpy as np

from ...numerics import Array
from ...numerics.batches import pick
from ..univariate import Univariate

_MOST = 4
_SHARES = np.linspace(0, 1, 33)[:, None]


def corners(law: Univariate, first: float, last: float) -> Array:
    """Give one law's corners between two points, to 1e-6 of its spread; none if they are many.

    Fourth differences of a log density fall with the step beside a corner, and elsewhere with its
    fourth power. So the greatest is followed in each cell, for as long as it stays large.
    """
    if law.noise > 1e-9:  # the last differences would be all noise
        return np.empty(0)
    centre, spread = law.bulk()
    low, high = np.arcsinh((np.array([first, last]) - centre) / spread)
    x = centre + spread * np.sinh(np.linspace(low, high, 24))
    left, right = x[:-2], x[2:]  # they overlap, so that each point is well inside one
    for _ in range(12):
        points, step = left + (right - left) * _SHARES, (right - left) * _SHARES[1]
        uneven = np.nan_to_num(np.abs(np.diff(law.logpdf(points), 4, axis=0)), posinf=0)
        at = uneven.argmax(axis=0)
        live = pick(uneven, at) > 1e-2 * step / spread + law.noise
        left, right = pick(points, at)[live], pick(points, at + 4)[live]
        if np.all(right - left < 2e-6 * spread):
            break
    found = np.sort(left + right) / 2
    found = found[np.diff(found, prepend=-np.inf) > 1e-4 * spread]
    return found if len(found) <= _MOST else found[:0]
