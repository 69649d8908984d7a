"""Search the coordinates that have no slope to follow: whole numbers, and the places of jumps."""

import numpy as np

from ...numerics import Array
from ...numerics.optimize import Objective

_SWEEPS = 12
_LANDMARKS = 24
_FEW = 3  # so many coordinates are searched at every distance; more, only next door


class Steps:
    """Moves of some coordinates, one at a time.

    Attributes
    ----------
    hops
        Shifts of a point, to start afresh from. A move that pays only once the smooth coordinates
        have followed it is found in no other way.
    """

    def __init__(self, columns: Array, pilot: Array, whole: Array) -> None:
        self._columns, few = columns, len(columns) <= _FEW
        lengths = np.outer(np.where(whole[columns], 1, 1 / 16), 2.0 ** np.arange(9 if few else 2))
        self._offsets = np.hstack([lengths, -lengths])
        shares = (np.arange(_LANDMARKS * few) + 0.5) / _LANDMARKS
        self._landmarks = np.quantile(pilot[:, columns], shares, axis=0, method="nearest").T
        hops = np.zeros((*self._offsets.shape, pilot.shape[1]))
        hops[np.arange(len(columns)), :, columns] = self._offsets
        self.hops = hops.reshape(-1, pilot.shape[1])[: None if few else 0]

    def improve(self, objective: Objective, x: Array, value: Array, most: int) -> Array:
        """Lower each row's value in place, ``most`` trials at a time. Give the rows that moved."""

        def values(points: Array, owners: Array) -> Array:
            starts = range(0, len(points), most)
            return np.concatenate(
                [objective(points[i : i + most], owners[i : i + most])[0] for i in starts]
            )

        before, columns, live = value.copy(), self._columns, np.arange(len(x))
        for _ in range(_SWEEPS):
            start = value.copy()
            for i, column in enumerate(columns):
                near = x[live, column, None] + self._offsets[i]
                tried = np.hstack([near, np.tile(np.unique(self._landmarks[i]), (len(live), 1))])
                points = np.repeat(x[live], tried.shape[1], axis=0)
                points[:, column] = tried.ravel()
                found = values(points, np.repeat(live, tried.shape[1])).reshape(tried.shape)
                better = found.min(axis=1) < value[live] - 1e-6
                x[live[better], column] = tried[better, found[better].argmin(axis=1)]
                value[live[better]] = found[better].min(axis=1)
            if not (live := live[value[live] < start[live]]).size:
                break
        return np.flatnonzero(value < before)
