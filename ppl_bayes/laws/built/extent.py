"""Where a law's mass starts and stops, from its density alone: quantiles would cost far more."""

import numpy as np
from scipy import special

from ...numerics import Array
from ...numerics.batches import lead
from ..univariate import Univariate

# Distances from the centre, in units of the one that a normal law would need.
_NEAR = np.array([0.55, 0.8, 0.94, 1.04, 1.16, 1.35, 1.7])
_FAR = np.concatenate([_NEAR, 1.7 * 1.2 ** np.cumsum(1.25 ** np.arange(18))])
_SIDES = np.array([-1.0, 1.0])


def extent(law: Univariate, tail: float = 1e-13) -> Array:
    """Give two rows of points, beyond which a law with one peak has about this much or less."""
    ends, short = _first_spent(law, tail, _NEAR)
    if short.any():
        shape, members = law.batch_shape, np.flatnonzero(short)
        ends.reshape(2, -1)[:, members] = _first_spent(law.take(shape, members), tail, _FAR)[
            0
        ].reshape(2, -1)
    return np.clip(ends, *law.support)


def _first_spent(law: Univariate, tail: float, rungs: Array) -> tuple[Array, Array]:
    """Give on each side the first rung past all the mass, and the members for which none is."""
    centre, spread = (law.mean(), law.std() + 0.5) if law.integer else law.bulk()
    ndim = len(law.batch_shape)
    distances = -special.ndtri(tail) * spread * lead(rungs, ndim + 1)
    points = centre + lead(_SIDES, ndim) * distances + np.zeros(law.batch_shape)
    points = np.round(points) if law.integer else points
    held = law.logpdf(points) + np.log(distances) > np.log(-2 * tail * np.log(tail))
    rung = (held * lead(np.arange(1, len(rungs) + 1), ndim + 1)).max(axis=0)
    ends = np.take_along_axis(points, np.minimum(rung, len(rungs) - 1)[None], axis=0)[0]
    return ends, held[-1].any(axis=0)
