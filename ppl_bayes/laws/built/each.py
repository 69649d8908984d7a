"""A batch of laws that share no formula, answered one member at a time."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from ...numerics import Array, Shape
from ...numerics.batches import Positions, objects, stack
from ..level_sets.region import Region
from ..univariate import Univariate


class Each(Univariate):
    """Holds one law for each member."""

    laws: Array
    shared = ("laws",)

    @classmethod
    def of(cls, laws: Sequence[Univariate], shape: Shape) -> Univariate:
        """Make a batch of this shape; for the empty shape, that is the one law."""
        return cls(objects(laws).reshape(shape)) if shape else laws[0]

    @cached_property
    def batch_shape(self) -> Shape:
        return tuple(self.laws.shape)

    @property
    def method(self) -> str:
        return str(self.laws.flat[0].method)

    @property
    def mcse(self) -> Array:
        return self.each(lambda law: law.mcse)

    def take(self, shape: Shape, positions: Positions) -> Any:
        laws = np.broadcast_to(self.laws, shape).flat[positions]
        return Each(laws) if np.ndim(positions) else laws

    def members(self) -> list[Self]:
        return list(self.laws.flat)

    def _paired(self, *points: Array) -> tuple[Shape, list[tuple[Any, list[Array]]]]:
        """Give a batch's shape, and each member with its own slice of the points."""
        shape = np.broadcast_shapes(self.batch_shape, *map(np.shape, points))
        batch = shape[len(shape) - len(self.batch_shape) :]
        laws, points = (
            np.broadcast_to(self.laws, batch),
            tuple(np.broadcast_to(p, shape) for p in points),
        )
        return batch, [(laws[i], [p[..., *i][()] for p in points]) for i in np.ndindex(batch)]

    def _at(self, method: str, *points: Array) -> Array:
        batch, pairs = self._paired(*points)
        return stack([np.asarray(getattr(law, method)(*own)) for law, own in pairs], batch)

    @property
    def support(self) -> tuple[Array, Array]:
        lower, upper = self.each(lambda law: np.array(law.support))
        return lower, upper

    @property
    def labelled(self) -> bool:
        return bool(self.laws.flat[0].labelled)

    @cached_property
    def grows(self) -> bool:
        return any(law.grows for law in self.laws.flat)

    def extend_to(self, points: Array) -> None:
        for law, (own,) in self._paired(points)[1] if self.grows else ():
            law.extend_to(np.asarray(own))

    def logpdf(self, x: Array) -> Array:
        return self._at("logpdf", x)

    def tails(self, x: Array) -> tuple[Array, Array]:
        below, beyond = self._at("tails", x)
        return below, beyond

    def between(self, a: Array, b: Array) -> Array:
        return self._at("between", a, b)

    def log_between(self, a: Array, b: Array) -> Array:
        return self._at("log_between", a, b)

    def ppf(self, p: Array) -> Array:
        return self._at("ppf", p)

    def isf(self, q: Array) -> Array:
        return self._at("isf", q)

    def p_value(self, x: Array) -> Array:
        # Members of one size share their prior predictive, which locates all their values at once.
        shared: dict[Univariate, list[int]] = {}
        for position, law in enumerate(self.laws.flat):
            shared.setdefault(law, []).append(position)
        if np.shape(x) != self.batch_shape or any(law.method != "quadrature" for law in shared):
            return self._at("p_value", x)
        found = np.empty(self.batch_shape)
        for law, own in shared.items():
            found.flat[own] = law.p_value(x.flat[own if len(own) > 1 else own[0]])
        return found

    def among(self, values: Array) -> Array:
        return self.each(lambda law: law.among(values))

    def mean(self) -> Array:
        return self._at("mean")

    def std(self) -> Array:
        return self._at("std")

    def mode(self) -> Array:
        return self._at("mode")

    def median(self) -> Array:
        return self._at("median")

    def deviation(self) -> Array:
        return self._at("deviation")

    def hpd(self, prob: float) -> Region:
        return Region.joined([law.hpd(prob) for law in self.members()], self.batch_shape)

    def interval(self, prob: float) -> Region:
        return Region.joined([law.interval(prob) for law in self.members()], self.batch_shape)

    def draw(self, shape: Shape, rng: Generator) -> Array:
        size = shape[: len(shape) - len(self.batch_shape)]
        return self.each(lambda law: law.draw(size, rng))

    def __repr__(self) -> str:
        return f"A batch of {self.laws.size} distributions, the first: {self.laws.flat[0]!r}"
