"""A monotone function of one quantity, by change of variables."""

from functools import cached_property

import numpy as np
from numpy.random import Generator

from ...numerics import Array, Shape, scalar
from ...numerics.batches import chunks, lead
from ...numerics.quadrature import Integrand
from ...numerics.warp import Link, Map, Unlink
from ..level_sets.ordering import Line
from ..univariate import Ends, Univariate
from .expectation import expectation, mean_by, std_by

_AT_ONCE = 256  # members


class Mapped(Univariate):
    """The image of a law on the real line. Its level sets and moments are found on that line."""

    base: Univariate
    map: Map

    @property
    def method(self) -> str:
        return self.base.method

    @property
    def noise(self) -> float:
        return self.base.noise

    @cached_property
    def support(self) -> Ends:
        own = self.base.link
        ends = self.map.forward(lead(np.array([own.lower, own.upper]), len(self.batch_shape)))
        return ends.min(), ends.max()

    def on_real_line(self) -> tuple[Univariate, Map]:
        return self.base, self.map

    def linked(self, link: Link) -> Univariate:
        return self.base if self.map == Unlink(link) else super().linked(link)

    @property
    def grows(self) -> bool:
        return self.base.grows

    def extend_to(self, points: Array) -> None:
        if self.grows:
            self.base.extend_to(self.map.inverse(points))

    def logpdf(self, y: Array) -> Array:
        (lower, upper), u = self.support, self.map.inverse(y)
        if np.isinf(u).any():  # at an end of the support, the density has its limit
            u = np.where(
                np.isinf(u),
                np.sign(u) * 690 + self.base.bulk()[0] * (abs(self.base.bulk()[0]) > 300),
                u,
            )
        log = self.base.logpdf(u) - self.map.log_slope(u)
        return np.where(
            (y >= lower) & (y <= upper) & np.isfinite(y), np.fmax(log, -np.inf), -np.inf
        )

    def tails(self, y: Array) -> tuple[Array, Array]:
        below, beyond = self.base.tails(self.map.inverse(y))
        return (below, beyond) if self.map.increasing else (beyond, below)

    def rough_tails(self, y: Array) -> tuple[Array, Array]:
        below, beyond = self.base.rough_tails(self.map.inverse(y))
        return (below, beyond) if self.map.increasing else (beyond, below)

    def log_between(self, a: Array, b: Array) -> Array:
        a, b = self.map.inverse(a), self.map.inverse(b)
        return self.base.log_between(np.minimum(a, b), np.maximum(a, b))

    def ppf(self, p: Array) -> Array:
        return self.map.forward(self.base.ppf(p) if self.map.increasing else self.base.isf(p))

    def isf(self, q: Array) -> Array:
        return self.map.forward(self.base.isf(q) if self.map.increasing else self.base.ppf(q))

    def invert(self, p: Array, q: Array) -> Array:
        return self.map.forward(self.base.invert(*((p, q) if self.map.increasing else (q, p))))

    def rough_ppf(self, p: Array) -> Array:
        return self.map.forward(self.base.rough_ppf(p if self.map.increasing else 1 - p))

    def bulk(self) -> tuple[Array, Array]:
        centre, spread = self.base.bulk()
        return self.map.forward(centre), spread * np.exp(self.map.log_slope(centre))

    def body(self) -> Array:
        return self.map.forward(self.base.body())

    def grid(self) -> Array:
        return self.map.forward(self.base.grid())

    def line(self) -> Line:
        return self.line_on_link()

    def log_expect(self, log_f: Integrand, count: int, hints: Array | None = None) -> Array:
        base, forward = self.base.spread(self.batch_shape), self.map.forward
        inward = None if hints is None else self.map.inverse(hints)
        return base.log_expect(lambda u, i: log_f(forward(u), i), count, inward)

    @cached_property
    def _moments(self) -> tuple[Array, Array] | None:
        """The mean and the standard deviation of a whole batch, if both plainly exist."""
        if not isinstance(self.map, Unlink):
            return None
        shape = self.batch_shape
        far = lead(np.array([-1, 1]) * (1e50 if self.map.link.is_identity else 290.0), len(shape))
        log_size = np.log1p(np.abs(self.map.forward(far)))
        bounded = np.isfinite(lead(np.array(self.support), len(shape)))
        if not np.all(bounded | (self.base.ceiling(far) + 3 * log_size < -100)):
            return None
        runs = [self.take(shape, run)._integrated(len(run)) for run in chunks(shape, _AT_ONCE)]
        mean, std = np.hstack([np.empty((2, 0)), *runs]).reshape(2, *shape)
        return mean, std

    def _integrated(self, count: int) -> Array:
        """Give the means and the standard deviations of a row of members."""
        centre = np.broadcast_to(self.rough_ppf(scalar(0.5)), count)

        def log_part(x: Array, i: Array) -> Array:
            gap = x - centre[i % count]
            return np.log(np.choose(i // count, [gap, -gap, gap**2]).clip(0))

        logs = self.log_expect(log_part, 3 * count, np.tile(centre, 3)[:, None])
        above, below, square = np.exp(logs).reshape(3, count)
        return np.array([centre + above - below, np.sqrt(square - (above - below) ** 2)])

    def mean(self) -> Array:
        if self._moments:
            return self._moments[0]
        return self.each(lambda law: mean_by(law.base, law.map.forward))

    def std(self) -> Array:
        if self._moments:
            return self._moments[1]
        return self.each(lambda law: std_by(law.base, law.map.forward))

    def deviation(self) -> Array:
        def deviation(law: Mapped) -> Array:
            median = law.median()
            return expectation(law.base, lambda u: np.abs(law.map.forward(u) - median))

        return self.each(deviation)

    def nodes(self, size: int, reach: float = 7.0) -> tuple[Array, Array]:
        values, weights = self.base.nodes(size, reach)
        return self.map.forward(values), weights

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return self.map.forward(self.base.draw(shape, rng))

    def __repr__(self) -> str:
        return (
            repr(self.base)
            if isinstance(self.map, Unlink)
            else "A monotone function of one quantity"
        )


def unlinked(law: Univariate, link: Link) -> Univariate:
    """Give the law of the quantity whose link has this law."""
    return law if link.is_identity else Mapped(law, Unlink(link))
