"""A user's monotone function on the real line, with its inverse and slope found numerically."""

from functools import cached_property
from typing import Self

import numpy as np

from ...numerics import Array, Function
from ...numerics.batches import Batched, lead, pick
from ...numerics.roots import root
from ...numerics.trend import OnLink, Trend
from ...numerics.warp import Link, Warp

_HALVINGS = 0.5 ** np.arange(1, 37)


class Monotone(Batched):
    """The map from a link's scale to a function of the quantity.

    ``grid`` is sorted and spans the line, and ``warp`` is the coordinate of the law that it serves.
    """

    function: OnLink
    warp: Warp
    grid: Array
    images: Array
    shared = ("grid", "images")

    @classmethod
    def on(cls, function: Function, link: Link, grid: Array, warp: Warp) -> Self:
        """Tabulate a function that is monotone on the link's range."""
        linked = OnLink(function, link)
        images = linked(grid)
        grid, images = grid[~np.isnan(images)], images[~np.isnan(images)]
        sign = 1 if images[-1] > images[0] else -1
        return cls(linked, warp, grid, sign * np.maximum.accumulate(sign * images))

    @property
    def increasing(self) -> bool:
        """Whether it rises."""
        return bool(self.images[-1] > self.images[0])

    def forward(self, u: Array) -> Array:
        """Give the function; far out, where a formula such as e^x / (1 + e^x) fails, its limit."""
        y = self.function(np.asarray(u, float))
        return np.where(
            np.isnan(y), np.where(u <= self.grid[0], self.images[0], self.images[-1]), y
        )[()]

    def _excess(self, w: Array, y: Array) -> Array:
        """Give the function's excess relative to y, so that a tiny value keeps its digits."""
        return (self.forward(self.warp.inverse(w)) - y) / np.where(y == 0, 1.0, np.abs(y))

    def inverse(self, y: Array) -> Array:
        """Give the u that maps to y, or the nearer infinity if there is none."""
        sign, warp = 1 if self.increasing else -1, self.warp
        after = np.clip(np.searchsorted(sign * self.images, sign * y), 1, len(self.grid) - 1)
        ends = warp.forward(self.grid[after - 1]), warp.forward(self.grid[after])
        u = warp.inverse(root(self._excess, *ends, noise=2e-16, each=np.asarray(y)))
        u = np.where(sign * y >= sign * self.images[-1], np.inf, u)
        return np.where(sign * y <= sign * self.images[0], -np.inf, u)[()]

    def _differenced(self, u: Array) -> tuple[Array, Array]:
        """Give the slope and its relative error, by Richardson's method at the best step."""
        longest = np.maximum(self.warp.slope(u), float(not self.function.link.is_identity))
        steps = longest * lead(_HALVINGS, np.ndim(u))
        high, low = self.function(u + steps), self.function(u - steps)
        slopes = (high - low) / ((u + steps) - (u - steps))
        for order in (4, 16, 64):
            slopes = slopes[1:] + np.diff(slopes, axis=0) / (order - 1)
        rounding = (2e-16 * (np.abs(high) + np.abs(low)) + 1e-300) / steps
        errors = np.fmin(
            (np.abs(np.diff(slopes, axis=0)) + rounding[4:]) / np.abs(slopes[1:]), np.inf
        )
        best = errors.argmin(axis=0)
        return np.abs(pick(slopes[1:], best)), pick(errors, best)

    @cached_property
    def _trusted(self) -> tuple[Array, float, list[Trend]]:
        """The range where rounding leaves a slope, a point inside it, and the ends' trends."""
        link = self.function.link
        grid = self.grid[np.abs(link.rounded(self.grid)[1]) == 0]
        grid = grid[:: 1 + len(grid) // 250]
        errors = self._differenced(grid)[1]
        sound = grid[errors <= max(1e-9, 100 * np.quantile(errors, 0.1, method="lower"))]
        ends, origin, trends = sound[[0, -1]], float(np.median(sound)), []
        for end in ends:
            distances = (end - origin) * 0.97 ** np.arange(4)
            logs = np.log(self._differenced(origin + distances)[0])
            trend = Trend.through(np.log(np.abs(distances)), logs, tolerance=0.1)
            if np.isnan(trend.slope) or not link.is_identity:  # on a link's scale it is a line
                slope = (logs[0] - logs[1]) / 0.03
                whole = np.round(2 * slope / distances[0]) * distances[0] / 2
                slope = whole if abs(slope - whole) < 1e-5 * abs(distances[0]) else slope
                trend = Trend(trend.start, logs[0], slope, 1.0)
            trends.append(trend)
        return ends, origin, trends

    def log_slope(self, u: Array) -> Array:
        """Give log |dy/du|, continued by its trend where the function is lost in rounding."""
        (first, last), origin, trends = self._trusted
        held = np.clip(u, first, last)
        log = np.log(self._differenced(held)[0])
        if np.all(held == u):
            return log
        below, above = (trend(np.log(np.abs(u - origin))) for trend in trends)
        return np.where(u < first, below, np.where(u > last, above, log))
