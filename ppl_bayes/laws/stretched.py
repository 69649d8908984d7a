"""Any continuous law, stretched about its median on its link's scale."""

from functools import cached_property

import numpy as np
from numpy.random import Generator

from ..numerics import Array, Shape
from ..numerics.batches import lead
from ..numerics.text import brief
from ..numerics.warp import Link, Unlink
from .built.mapped import Mapped
from .univariate import Univariate


class StretchedLink(Univariate):
    """The law of ``pivot + factor * (U - pivot)``, where U is a law's link and pivot its median."""

    law: Univariate
    factor: Array

    @property
    def method(self) -> str:
        return self.law.method

    @property
    def noise(self) -> float:
        return self.law.noise

    @cached_property
    def _link(self) -> Univariate:
        return self.law.linked(self.law.link)

    @cached_property
    def pivot(self) -> Array:
        """The median, which stays where it is."""
        return self._link.median()

    def _outward(self, u: Array) -> Array:
        return self.pivot + self.factor * (u - self.pivot)

    def _inward(self, v: Array) -> Array:
        return self.pivot + (v - self.pivot) / self.factor

    def logpdf(self, v: Array) -> Array:
        return self._link.logpdf(self._inward(v)) - np.log(self.factor)

    def tails(self, v: Array) -> tuple[Array, Array]:
        return self._link.tails(self._inward(v))

    def invert(self, p: Array, q: Array) -> Array:
        return self._outward(self._link.invert(p, q))

    def rough_ppf(self, p: Array) -> Array:
        return self._outward(self._link.rough_ppf(p))

    def bulk(self) -> tuple[Array, Array]:
        spread = self.factor * self._link.bulk()[1]
        return self.pivot, spread if self.law.link.is_identity else np.minimum(spread, 1.0)

    def body(self) -> Array:
        return self._outward(lead(self._link.body(), len(self.batch_shape)))

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return self._outward(self._link.draw(shape, rng))


class Stretched(Mapped):
    """The same on the quantity's own scale."""

    base: StretchedLink

    @cached_property
    def link(self) -> Link:
        return self.base.law.link

    def __repr__(self) -> str:
        law, factor = self.base.law, self.base.factor
        return repr(law) if np.all(factor == 1) else f"{law!r} widened {brief(factor)}-fold"


def stretched(law: Univariate, factor: Array) -> Stretched:
    """Multiply the distance of every quantile from the median, on the link's scale."""
    if isinstance(law, Stretched):
        return stretched(law.base.law, factor * law.base.factor)
    return Stretched(StretchedLink(law, factor), Unlink(law.link))
