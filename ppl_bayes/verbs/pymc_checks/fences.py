"""Fence off the values at which a density is lost to rounding.

As a t's degrees of freedom or a negative binomial's size grow, the likelihood levels off. Far out
it is a difference of huge log-gammas, and an optimiser would climb the rounding error.
"""

from collections.abc import Callable

import numpy as np

from ...numerics import Array

_OFFSETS = np.arange(3.0, 49, 3)  # from the prior's centre, on the sampler's scale
_NUDGES = np.array([-1e-6, 0, 1e-6])
_LEVEL = 0.01


def fence(log_density: Callable[[Array], Array]) -> float:
    """Give the offset past which a density has levelled off and turned to noise, or else inf."""
    values = log_density(_OFFSETS)
    level = np.flatnonzero(np.abs(np.diff(values)) < _LEVEL)
    if not level.size:
        return np.inf
    far = _OFFSETS[level[0] + 1 :]
    below, at, above = log_density(np.add.outer(_NUDGES, far).ravel()).reshape(3, -1)
    noisy = np.flatnonzero(np.abs(below - 2 * at + above) > _LEVEL)
    return float(far[max(noisy[0] - 1, 0)]) if noisy.size else np.inf
