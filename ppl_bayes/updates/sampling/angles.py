"""Draws of an angle, whose summaries do not depend on where the circle is cut."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ...laws.draws.heavy_tails import unresolved
from ...laws.level_sets.region import Region
from ...numerics import Array
from ...numerics.angles import direction, unwrap, wrap
from ...numerics.estimate import estimated, mcse_of
from .chains import Chains


class Angles(Chains):
    """Values from -π to π. A region that crosses that cut has a piece on each side of it.

    The mean is the mean direction, and spread is measured along the circle. ``cdf`` and ``ppf``
    count from -π.
    """

    @cached_property
    def _unrolled(self) -> Chains:
        """The same draws, with the cut opposite their mean."""
        return Chains.of(unwrap(self.values, direction(self.values)))

    def mean(self) -> Array:
        centre = direction(self.values)
        across, along = (self._average(f(self.values - centre)) for f in (np.sin, np.cos))
        if along < 4 * mcse_of(along):
            return unresolved("the draws are spread around the circle, and show no mean direction")
        return estimated(centre, mcse_of(across) / along)

    def std(self) -> Array:
        return self._unrolled.std()

    def median(self) -> Array:
        median = self._unrolled.median()
        return estimated(wrap(median), mcse_of(median))

    def deviation(self) -> Array:
        return self._unrolled.deviation()

    def between(self, a: Array, b: Array) -> Array:
        if np.ndim(a) or np.ndim(b) or np.isinf(b - a):
            return super().between(a, b)
        return self._share((self.values - a) % (2 * np.pi) <= b - a)

    def apart(self, values: Array, centre: Array) -> Array:
        return wrap(values - centre)

    def same_as(self, x: Array) -> Array:
        return np.where(np.abs(x) <= np.pi, x, wrap(x))[()]

    def interval(self, prob: float) -> Region:
        return _rolled(self._unrolled.interval(prob))

    def hpd(self, prob: float) -> Region:
        return _rolled(self._unrolled.hpd(prob))


def _rolled(region: Region) -> Region:
    """Bring a region back between -π and π."""
    turns = (-2 * np.pi, 0, 2 * np.pi)
    moved = [np.clip(np.add(piece, t), -np.pi, np.pi) for piece in region.intervals for t in turns]
    pieces = np.array(sorted((a, b) for a, b in moved if a < b)).reshape(-1, 2)
    points = tuple(np.sort(wrap(np.array(region.points, float))).tolist())
    whole = Region(region.kind, pieces, points, region.prob)
    return replace(whole, method=region.method, mcse=region.mcse)
