"""A function of several parameters, followed along one independent source at a time.

Draws show neither that a moment is infinite nor where the function takes one exact value.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy import special

from ..families.parameters import Space
from ..laws.built.expectation import Growth
from ..laws.draws.draws import Draws
from ..laws.joint import LARGEST_LOG, Assembled
from ..numerics import Array, Function, Shape, scalar
from ..numerics.batches import first_true, lead, rows_of
from ..numerics.estimate import fixed
from ..numerics.roots import root
from ..numerics.rules import Unsure
from ..numerics.special import log_sum
from .psi import Psi

_MOST_SOURCES = 16
_PROBES = 2000


@dataclass(frozen=True, eq=False)
class Paths:
    """Psi as a function of the sources of one law."""

    space: Space
    law: Assembled
    psi: Psi

    def points(self, values: Sequence[Array], limit: float = LARGEST_LOG) -> Array:
        """Give the parameter's points."""
        return self.law.assemble(np.broadcast_arrays(*values), limit)

    def at(self, values: Sequence[Array], limit: float = LARGEST_LOG) -> Array:
        """Give psi at values of the sources."""
        points = self.points(values, limit)
        named = self.space.named(self.space.values(self.law, points))
        return np.asarray(self.psi.unchecked(named, points.shape[:-1]), float)

    def along(
        self, index: int, others: Sequence[Array], u: Array, limit: float = LARGEST_LOG
    ) -> Array:
        """Give psi where one source is moved to u."""
        return self.at([*others[:index], u, *others[index + 1 :]], limit)

    def draw(self, shape: Shape, rng: Generator) -> list[Array]:
        """Draw the sources."""
        return [source.draw(shape, rng) for source in self.law.sources]

    def needed(self, count: int) -> int:
        """Say how many draws to solve for: one is enough where there is no other source."""
        return count if len(self.law.sources) > 1 else 1

    @cached_property
    def moving(self) -> list[int]:
        """The continuous sources that psi depends on most."""
        own, other = (
            self.draw((2, *self.law.batch_shape), fixed(3)),
            self.draw((2, *self.law.batch_shape), fixed(4)),
        )
        changes = {
            i: np.abs(np.nan_to_num(self.along(i, own, other[i]) - self.at(own), nan=1.0)).max()
            for i, source in enumerate(self.law.sources)
            if not source.parts().atoms
        }
        return sorted((i for i in changes if changes[i] > 0), key=lambda i: -changes[i])[
            :_MOST_SOURCES
        ]

    def require_in_range(self) -> None:
        """Refuse a function whose values hang on how far beyond floating point a draw lies."""
        values = self.draw((_PROBES,), fixed(3))
        if max(np.abs(v).max() for v in values) < LARGEST_LOG / 2:
            return
        one, other = self.at(values), self.at(values, LARGEST_LOG - 150)
        extreme = [np.abs(np.log10(np.abs(x))) > 50 for x in (one, other)]
        alike = np.isclose(one, other, 1e-6, 0) | (
            extreme[0] & extreme[1] & (np.sign(one) == np.sign(other))
        )
        if (share := np.mean(~alike)) > 0.002:
            raise Unsure(
                f"psi must not depend on values beyond floating point, but {self.psi.name} does "
                f"in {share:.0%} of the draws from {self.law!r}. Use a less vague prior, or a "
                "function of one parameter."
            )

    def infinity(self, f: Function, order: float) -> float:
        """Give the mean of f(psi) to a power if it diverges along some path. Otherwise 0."""
        found, sources = 0.0, self.law.sources
        starts = self.draw((4,), fixed(3))
        for index, k in product(self.moving, range(4)):
            # Every other start is mirrored, so that both signs of each location are tried.
            others = [
                x[k] if k < 2 or s.parts().atoms else s.ppf(s.tails(x[k - 2])[1])
                for x, s in zip(starts, sources, strict=True)
            ]
            path = partial(self.along, index, others, limit=np.inf)
            found += Growth(self.law.source_given(index, others), _after(f, path)).infinity(order)
        return found

    def solve(self, value: float, index: int, others: Sequence[Array]) -> tuple[Array, Array]:
        """Find where one source gives psi a value, for each draw of the others.

        Gives rows of roots, with the log of the source's density over psi's slope: a weight whose
        sum over the rows has psi's density as its mean.
        """
        source = self.law.sources[index]
        warp, ndim = source.warp, np.ndim(others[0])
        levels = special.ndtr(np.linspace(-4, 4, 25 if len(others) > 1 else 800))
        near = source.rough_ppf(lead(levels, len(source.batch_shape)))
        grid = np.sort(rows_of([near, source.outward(near, 5.0)]), axis=0)
        grid = np.broadcast_to(
            grid.reshape(len(grid), *[1] * (ndim + 1 - grid.ndim), *grid.shape[1:]),
            (len(grid), *np.shape(others[0])),
        )

        def excess(w: Array) -> Array:
            return self.along(index, others, warp.inverse(w)) - value

        w = warp.forward(grid)
        above = excess(w) > 0
        at = first_true(above[1:] != above[:-1])
        left, right = np.take_along_axis(w, at, 0), np.take_along_axis(w, at + 1, 0)
        real = np.take_along_axis(above[1:] != above[:-1], at, 0)
        found = root(excess, left, np.where(real, right, left))
        step = 1e-6 * (right - left)
        ahead, behind = excess(found + step), excess(found - step)
        u, slope = warp.inverse(found), np.abs(ahead - behind) / (2 * step)
        # At a pole or a jump the sign changes too, but psi is not near the value on both sides.
        real &= np.abs(ahead - behind) < 0.75 * np.abs(
            excess(found + 2 * step) - excess(found - 2 * step)
        )
        log = source.logpdf(u) + np.log(warp.slope(u) / slope)
        return u, np.where(real & np.isfinite(log), log, -np.inf)

    def best_source(self, value: float) -> int:
        """Choose the source whose solutions have the most even weights."""
        one = replace(self, law=self.law.take(self.law.batch_shape, 0))
        others = one.draw((one.needed(200),), fixed(3))
        return max(
            one.moving or [0], key=lambda i: effective_count(one.solve(value, i, others)[1].ravel())
        )


def _after(f: Function, g: Function) -> Function:
    return lambda u: f(g(u))


def effective_count(log_weights: Array) -> Array:
    """Give how many even draws the weighted ones along the first axis are worth."""
    if not len(log_weights):
        return scalar(0)
    return np.nan_to_num(np.exp(2 * log_sum(log_weights) - log_sum(2 * log_weights)))


class FunctionDraws(Draws):
    """Draws of a function whose moments are first tested along its paths."""

    paths: Sequence[Paths] = ()
    shared = (*Draws.shared, "paths")

    @classmethod
    def following(cls, law: Draws, paths: Sequence[Paths]) -> Self:
        """Give draws their paths."""
        return cls(**law.fields, paths=paths)

    def _infinity(self, f: Function = np.asarray, order: float = 1.0) -> Array:
        return scalar(sum(path.infinity(f, order) for path in self.paths))

    @cached_property
    def _infinite_mean(self) -> Array:
        return self._infinity()

    def mean(self) -> Array:
        return self._infinite_mean or super().mean()

    def std(self) -> Array:
        return np.abs(self._infinite_mean or self._infinity(order=2)) or super().std()

    def deviation(self) -> Array:
        return scalar(np.inf) if self._infinite_mean else super().deviation()

    def divergence(self, f: Function) -> Array:
        return self._infinity(f)
