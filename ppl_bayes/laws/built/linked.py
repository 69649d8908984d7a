"""The link of any continuous quantity."""

from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy import special

from ...numerics import Array, Numbers, Shape, scalar
from ...numerics.batches import lead, rows_of
from ...numerics.warp import Link, Unlink
from ..univariate import Ends, Univariate

_LEVELS = special.ndtr(np.arange(-7, 7.1, 0.25))


class Linked(Univariate):
    """The law of ``scale.forward(X)``, given that X lies in the link's range.

    Where floats run out beside an end, the density goes on as the power law that it has there.
    """

    law: Univariate
    scale: Link

    @property
    def method(self) -> str:
        return self.law.method

    @property
    def noise(self) -> float:
        return self.law.noise

    @cached_property
    def support(self) -> Ends:
        own = self.law.link
        lower, upper = Unlink(self.scale).inverse(np.array([own.lower, own.upper]))
        return lower, upper

    @cached_property
    def _shares(self) -> tuple[Numbers, Numbers, Numbers]:
        """The probability below the link's range, within it, and above it."""
        own, (lower, upper) = self.law.link, map(scalar, (self.scale.lower, self.scale.upper))
        if lower <= own.lower and upper >= own.upper:
            return 0.0, 1.0, 0.0
        return self.law.tails(lower)[0], self.law.between(lower, upper), self.law.tails(upper)[1]

    def _height(self, x: Array) -> Array:
        return self.law.logpdf(x) + np.log(self.scale.slope(x) / self._shares[1])

    @cached_property
    def _slopes(self) -> list[Array]:
        """The log density's slope at each end."""
        ends = (lead(x, len(self.batch_shape)) for x in self.scale.approaches(3))
        slopes = [
            np.diff(self._height(x), axis=0) / np.diff(self.scale.forward(x), axis=0) for x in ends
        ]
        limits = [(4 * near - far) / 3 for near, far in slopes]  # less the part that dies away
        return [np.where(np.isfinite(slope), slope, 0.0) for slope in limits]

    def _rounded(self, u: Array) -> tuple[Array, Numbers]:
        """Give the float nearest to u's value, and the log factor that the rounding leaves out."""
        x, distance = self.scale.rounded(u)
        if not distance.any():
            return x, 0.0
        return x, np.where(np.isinf(u), -np.inf, distance * np.where(u < 0, *self._slopes))

    def logpdf(self, u: Array) -> Array:
        x, omitted = self._rounded(u)
        return np.fmax(self._height(x) + omitted, -np.inf)

    def _tails_at(self, x: Array, rough: bool = False) -> tuple[Array, Array]:
        before, within, after = self._shares
        below, beyond = (self.law.rough_tails if rough and np.all(within == 1) else self.law.tails)(
            x
        )
        if np.all(within == 1):
            return below, beyond
        low = np.where(before < 0.5, below - before, within + after - beyond)
        high = np.where(after < 0.5, beyond - after, within + before - below)
        return np.clip(low / within, 0, 1), np.clip(high / within, 0, 1)

    def tails(self, u: Array) -> tuple[Array, Array]:
        return self._tails(u, rough=False)

    def rough_tails(self, u: Array) -> tuple[Array, Array]:
        return self._tails(u, rough=True)

    def _tails(self, u: Array, rough: bool) -> tuple[Array, Array]:
        x, omitted = self._rounded(u)
        (below, beyond), factor = self._tails_at(x, rough), np.exp(np.fmin(omitted, 1.0))
        moved = np.where(u < 0, below, -beyond) * (1 - factor)
        return (
            np.where(u < 0, below * factor, below - moved),
            np.where(u < 0, beyond + moved, beyond * factor),
        )

    def _quantile(self, p: Array, q: Array, rough: bool) -> Array:
        before, within, after = self._shares
        below, beyond = before + p * within, after + q * within
        if rough and np.all(within > 1e-4):
            x = self.law.rough_ppf(below)
        else:
            x = np.where(
                below < beyond,
                self.law.ppf(np.minimum(below, 0.5)),
                self.law.isf(np.minimum(beyond, 0.5)),
            )
        ends = self.scale.inside(1e-130)
        x = np.clip(x, *ends)
        u = self.scale.forward(x)
        near = (x == ends[0]) | (x == ends[1]) | (self.scale.slope(x) < 1e-7 * np.abs(x))
        if not near.any():
            return u
        below, beyond = self._tails_at(x)
        step = np.log(np.where(u < 0, p / below, q / beyond)) / np.where(u < 0, *self._slopes)
        return u + np.where(near & np.isfinite(step), step, 0.0)

    def invert(self, p: Array, q: Array) -> Array:
        return self._quantile(p, q, rough=False)

    def rough_ppf(self, p: Array) -> Array:
        return self._quantile(p, 1 - p, rough=True)

    def bulk(self) -> tuple[Array, Array]:
        low, middle, high = self.rough_ppf(lead(np.array([0.16, 0.5, 0.84]), len(self.batch_shape)))
        return np.clip(middle, -300, 300), np.clip((high - low) / 2, 1e-15, 1.0)

    def body(self) -> Array:
        own = self.scale.forward(np.clip(self.law.body(), *self.scale.inside(1e-130)))
        whole = np.all(self._shares[1] == 1) and not self.law.hides_mass
        return (
            own if whole else rows_of([own, self.rough_ppf(lead(_LEVELS, len(self.batch_shape)))])
        )

    def draw(self, shape: Shape, rng: Generator) -> Array:
        if np.all(self._shares[1] == 1) and not self.law.hides_mass:
            return self.scale.forward(self.law.draw(shape, rng))
        return super().draw(shape, rng)
