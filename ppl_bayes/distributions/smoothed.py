"""A density estimate from draws, which is unbiased for a flat density up to its boundaries."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..numerics import Array, Shape
from ..numerics.quadrature import Integrand
from ..numerics.special import log_sum
from ..numerics.warp import Warp
from .univariate import Univariate

type Smoother = Callable[[Array, Array, float], Array]
"""Maps draws, equal cells' edges and a bandwidth to the smoothed count in each cell."""


def blur(cells: Array, width: float) -> Array:
    """Smooth with a normal kernel, ``width`` cells wide, that reflects at both ends."""
    reach = int(5 * width) + 1
    kernel = np.exp(-((np.arange(-reach, reach + 1) / width) ** 2) / 2)
    return np.convolve(np.pad(cells, reach, "symmetric"), kernel / kernel.sum(), "valid")


def smooth_counts(z: Array, edges: Array, bandwidth: float) -> Array:
    """Smooth sorted draws with NumPy alone."""
    return blur(np.diff(np.searchsorted(z, edges)), bandwidth / (edges[1] - edges[0]))


def sorted_tails(values: Array, x: Array) -> tuple[Array, Array]:
    """Give the shares of sorted draws that are at most x, and above it."""
    below = np.searchsorted(values, x, "right") / len(values)
    return below, 1 - below


def sorted_quantile(values: Array, p: Array) -> Array:
    """Give the least of sorted draws that has a share p of them at or below it."""
    index = np.ceil(np.asarray(p) * len(values) - 1e-9).astype(int) - 1
    return values[np.clip(index, 0, len(values) - 1)]


class Smoothed(Univariate):
    """The empirical law of sorted draws, with a kernel estimate as its density.

    The kernel has a fixed width in a warped coordinate, so it is wide in a heavy tail and narrow
    where the draws pile up at a boundary. Smoothed counts are divided by smoothed widths.
    """

    values: Array
    bounds: tuple[float, float]
    whole: bool
    smoother: Smoother
    _fields = ("values", "bounds", "whole", "smoother")
    _shared = ("values", "bounds")
    _noise = 1e-9

    @property
    def _integer(self) -> bool:
        return self.whole

    @property
    def _support(self) -> tuple[float, float]:
        return self.bounds

    @cached_property
    def _estimate(self) -> tuple[Warp, Array, Array, Array]:
        """The warp, the cells' centres, and their smoothed counts and widths."""
        x, count = self.values, len(self.values)
        if self.whole:  # spread each value over its unit cell
            x = np.sort(x + (np.arange(count) * 0.6180339887498949) % 1 - 0.5)
        lower, upper = self.bounds[0] - self.whole / 2, self.bounds[1] + self.whole / 2
        low, middle, high = x[(np.array([0.1, 0.5, 0.9]) * count).astype(int)]
        outer = min(count // 50, 100)
        first, last = x[outer], x[-1 - outer]
        # Each end is pushed out by its distance from the draws, which bounds the warp's slope.
        least = max(1e-9 * (high - low), 1e-15 * abs(middle), 1e-300)
        ends = lower - max(first - lower, least), upper + max(upper - last, least)
        near = (first - lower < 3 * (high - low), upper - last < 3 * (high - low))
        warp = Warp(
            ends[0] if near[0] else -np.inf,
            ends[1] if near[1] else np.inf,
            middle,
            max(high - low, least),
        )
        z = warp.forward(x)
        # Silverman's rule, on the spread of the densest fifth so as not to merge separate modes.
        fifth = max(count // 5, 1)
        spread = min(z.std(), 1.15 * np.min(z[fifth:] - z[:-fifth], initial=np.inf) / 0.507)
        bandwidth = max(spread * count**-0.2, (z[-1] - z[0]) / 5000, 1e-12)
        edge = warp.forward(np.array([lower, upper]))
        limits = np.clip([z[0] - 5 * bandwidth, z[-1] + 5 * bandwidth], *edge)
        cells = max(int(np.ptp(limits) / bandwidth * 6), 128)
        edges = np.linspace(limits[0], np.nextafter(limits[1], np.inf), cells + 1)
        width = bandwidth / (edges[1] - edges[0])
        widths, counts = (
            blur(np.diff(warp.inverse(edges)), width),
            self.smoother(z, edges, bandwidth),
        )
        # Smoothing once more shows how much smoothing flattens, and dividing by that undoes it.
        flattened = blur(counts, width) / blur(widths, width) * widths / counts
        counts = np.where(counts > 0, counts / np.clip(flattened, 0.5, 2.0), 0.0)
        scale = 2 * np.sqrt(np.pi) * width / 1.44  # the correction adds 44% to the variance
        return warp, (edges[1:] + edges[:-1]) / 2, counts * scale, widths * scale

    def _near(self, x: Array) -> tuple[Array, Array]:
        """Give the kernel's count of draws near x, and the width that it is counted over.

        The count is scaled so that its variance is itself.
        """
        warp, centres, counts, widths = self._estimate
        z = warp.forward(np.clip(x, self.bounds[0], self.bounds[1]))
        step = centres[1] - centres[0]
        beyond = np.maximum(centres[0] - z, z - centres[-1]) > step
        count = np.where(
            beyond | (x < self.bounds[0]) | (x > self.bounds[1]), 0.0, np.interp(z, centres, counts)
        )
        width = np.where(beyond, warp.slope(x) * step * 15, np.interp(z, centres, widths))
        if self.whole:  # a value that was drawn often needs no smoothing
            own = np.searchsorted(self.values, x, "right") - np.searchsorted(self.values, x)
            often = (own >= len(self.values) / 30) | (width < 3)
            return np.where(often, own, count), np.where(often, 1.0, width)
        # Near a pole or a cusp the kernel is too wide, and the nearest draws contradict it.
        values, at = self.values, np.searchsorted(self.values, x)
        for k in (k for k in (1024, 256, 64, 16) if k < len(values)):
            first = np.clip(at - k // 2, 0, len(values) - k - 1)
            span = values[first + k] - values[first]
            contradicted = np.abs(np.log(k / span * width / count)) > 5 / np.sqrt(k)
            use = contradicted & (k < count) & (span > 0) & (x >= values[0]) & (x <= values[-1])
            count, width = np.where(use, k, count), np.where(use, span, width)
        return count, width

    def _logpdf(self, x: Array) -> Array:
        count, width = self._near(x)
        return np.fmax(np.log(count / (width * len(self.values))), -np.inf)

    def _tails(self, x: Array) -> tuple[Array, Array]:
        return sorted_tails(self.values, x)

    def _invert(self, p: Array, q: Array) -> Array:
        return sorted_quantile(self.values, p)

    def _grid(self) -> Array:
        warp, centres = self._estimate[:2]
        grid = np.clip(warp.inverse(centres[::3]), *self.bounds)
        return np.round(grid) if self.whole else grid

    def _body(self) -> Array:
        return self._grid()

    def _log_expect(self, log_f: Integrand, count: int, hints: Array = None) -> Array:
        logs = log_f(self.values[None], np.arange(count)[:, None]) + np.zeros((count, 1))
        return log_sum(logs, axis=1) - np.log(len(self.values))

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return rng.choice(self.values, shape)
