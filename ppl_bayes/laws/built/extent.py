"""Where a law's mass starts and stops, from its density alone: quantiles would cost far more."""

import numpy as np

from ...numerics import Array
from ...numerics.batches import lead
from ..univariate import Univariate

_RUNGS = np.append(np.geomspace(2, 24, 20), 32 * 1.5 ** np.cumsum(1.25 ** np.arange(14)))
_SIDES = np.array([-1.0, 1.0])


def extent(law: Univariate, tail: float = 1e-13) -> Array:
    """Give two rows of points, beyond which a law with one peak has about this much or less."""
    centre, spread = law.bulk() if not law.integer else (law.mean(), law.std() + 0.5)
    ndim = len(law.batch_shape)
    distances = spread * lead(_RUNGS, ndim + 1)
    points = centre + lead(_SIDES, ndim) * distances
    points = np.round(points) if law.integer else points
    points = np.broadcast_to(points, (len(_RUNGS), 2, *law.batch_shape))
    held = law.logpdf(points) + np.log(distances) > np.log(10 * tail)
    rung = np.where(held, lead(np.arange(1, len(_RUNGS) + 1), ndim + 1), 0).max(axis=0)
    ends = np.take_along_axis(points, np.minimum(rung, len(_RUNGS) - 1)[None], axis=0)[0]
    return np.clip(ends, *law.support)
