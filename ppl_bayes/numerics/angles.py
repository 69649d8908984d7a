"""Angles in radians, which are the same after a whole turn."""

import numpy as np

from . import Array


def wrap(angles: Array) -> Array:
    """Give the same angles, from -π to π."""
    return (angles + np.pi) % (2 * np.pi) - np.pi


def direction(angles: Array, axis: int | None = None) -> Array:
    """Give the direction of the sum of the angles' unit vectors."""
    return np.arctan2(np.nansum(np.sin(angles), axis), np.nansum(np.cos(angles), axis))


def unwrap(angles: Array, centre: Array) -> Array:
    """Give the same angles, within half a turn of ``centre``, so that no cut runs through it."""
    return centre + wrap(angles - centre)
