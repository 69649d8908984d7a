"""Continue a function beyond the range of floating point, from its last few values."""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from . import Array, Function, Numbers
from .batches import Batched
from .warp import Link


class Trend(NamedTuple):
    """A constant plus a power or a logarithm of the distance to an end, or a log's square.

    Far from the bulk, nearly every formula that a user writes is one of these. In the log w of the
    distance they are ``c + k exp(rate w)`` and a quadratic.
    """

    start: float
    value: float
    slope: float
    rate: float = 0.0
    bend: float = 0.0

    @classmethod
    def through(cls, w: Array, values: Array, tolerance: float = 1e-4) -> Self:
        """Fit three of four even steps inward. Unless the fourth agrees, the trend is nan."""
        step, (first, second, third) = w[0] - w[1], -np.diff(values)
        if np.abs([first, second]).max() <= 1e-13 * abs(values[0]):
            return cls(w[0], values[0], 0.0)
        if abs(first - second) <= 1e-6 * abs(first):
            return cls(w[0], values[0], first / step)
        slack = tolerance * abs(third) + 1e-13 * abs(values[0])
        geometric, quadratic = abs(second / first * second - third), abs(2 * second - first - third)
        if second / first > 0 and geometric <= min(slack, quadratic):
            rate = np.log(first / second) / step
            return cls(w[0], values[0], -first * rate / np.expm1(-rate * step), rate)
        if quadratic <= slack:
            bend = (first - second) / step**2
            return cls(w[0], values[0], first / step + bend * step / 2, bend=bend)
        if abs(first) < abs(second) / 2 < abs(third) / 4:  # it settles, in whatever manner
            return cls(w[0], values[0], 0.0)
        return cls(w[0], values[0], np.nan)

    def carry(self, y: Numbers, w: Numbers, distance: Array) -> Array:
        """Give the value at ``w + distance`` of the function that is y at w."""
        if not self.rate:
            slope = self.slope + (self.bend and self.bend * (w - self.start + distance / 2))
            return y + np.where(slope == 0, 0.0, distance * slope)
        if abs(self.slope / self.rate - self.value) <= 1e-6 * abs(self.value):  # a pure power
            return y * np.exp(self.rate * distance)
        slope = self.slope * np.exp(self.rate * (w - self.start))
        return y + slope * np.expm1(self.rate * distance) / self.rate

    def __call__(self, w: Array) -> Array:
        """Give its value."""
        return self.carry(self.value, self.start, w - self.start)


class OnLink(Batched):
    """A function of x, as a function of x's link, which goes on where x has run out of floats."""

    function: Function
    link: Link

    @cached_property
    def _trends(self) -> list[Trend]:
        def trend(side: int) -> Trend:
            for back in range(0, 430, 60):  # the formula itself may overflow at the very end
                x = self.link.approaches(4, back)[side]
                if np.isfinite(values := self.function(x)).all():
                    return Trend.through(self.link.forward(x), values)
            return Trend(0.0, 0.0, 0.0)

        return [trend(0), trend(1)]

    def __call__(self, u: Array) -> Array:
        """Give the function's value."""
        x, distance = self.link.rounded(u)
        y = self.function(np.asarray(x, float))
        if not distance.any():
            return y
        below, above = (trend.carry(y, self.link.forward(x), distance) for trend in self._trends)
        carried = np.where(u < 0, below, above)
        if np.isinf(u).any():  # at an end itself the formula has the last word, unless it jumps
            at_end = self.function(np.where(np.isinf(u), self.link.inverse(u), x))
            slack = 1e-9 * (1 + np.abs(y))
            jumps = np.isinf(carried) | (np.abs(carried - y) <= slack) & (abs(at_end - y) > slack)
            carried = np.where(np.isinf(u) & ~np.isnan(at_end) & ~jumps, at_end, carried)
        rounding = np.isnan(carried) & (np.abs(distance) < 1)
        return np.where((distance == 0) | np.isinf(y) | rounding, y, carried)
