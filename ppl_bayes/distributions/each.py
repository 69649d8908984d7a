"""A batch of laws that share no formula, answered one member at a time."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..inputs.labels import mcse_of
from ..numerics import Array, Shape
from ..results import objects, stack
from .region import Region
from .univariate import Univariate


class Each(Univariate):
    """Holds one law for each member."""

    laws: Array
    _fields = ("laws",)
    _shared = ("laws",)

    @classmethod
    def _from(cls, laws: Sequence[Univariate], shape: Shape) -> Univariate:
        """Make a batch of this shape; for the empty shape, that is the one law."""
        return cls._of(objects(laws).reshape(shape)) if shape else laws[0]

    @cached_property
    def batch_shape(self) -> Shape:
        """The batch's shape."""
        return tuple(self.laws.shape)

    @property
    def method(self) -> str:
        """How the members' answers are found."""
        return str(self.laws.flat[0].method)

    @property
    def mcse(self) -> Array:
        """The Monte Carlo error of each member's mean."""
        return self._plain._each(lambda law: mcse_of(law._mean()) if law.mcse else 0.0)

    def _take(self, shape: Shape, positions: Array) -> Any:
        laws = np.broadcast_to(self.laws, shape).flat[positions]
        return Each._of(laws) if np.ndim(positions) else laws

    def _members(self) -> list[Any]:
        return list(self.laws.flat)

    def _at(self, method: str, *points: Array) -> Array:
        """Call each member with its own slice of the points."""
        shape = np.broadcast_shapes(self.batch_shape, *map(np.shape, points))
        batch = shape[len(shape) - len(self.batch_shape) :]
        laws, points = (
            np.broadcast_to(self.laws, batch),
            tuple(np.broadcast_to(p, shape) for p in points),
        )
        answers = [
            np.asarray(getattr(laws[index], method)(*(p[..., *index][()] for p in points)))
            for index in np.ndindex(batch)
        ]
        return stack(answers, batch)

    @property
    def _support(self) -> tuple[Array, Array]:
        lower, upper = self._each(lambda law: np.array(law._support))
        return lower, upper

    def _logpdf(self, x: Array) -> Array:
        return self._at("_logpdf", x)

    def _tails(self, x: Array) -> tuple[Array, Array]:
        below, beyond = self._at("_tails", x)
        return below, beyond

    def _closed(self, a: Array, b: Array) -> Array:
        return self._at("_closed", a, b)

    def _log_closed(self, a: Array, b: Array) -> Array:
        return self._at("_log_closed", a, b)

    def _ppf(self, p: Array) -> Array:
        return self._at("_ppf", p)

    def _isf(self, q: Array) -> Array:
        return self._at("_isf", q)

    def _p_value(self, x: Array) -> Array:
        return self._at("_p_value", x)

    def _among(self, values: list[Any]) -> Array:
        return self._each(lambda law: law._among(values))

    def _mean(self) -> Array:
        return self._at("_mean")

    def _std(self) -> Array:
        return self._at("_std")

    def _mode(self) -> Array:
        return self._at("_mode")

    def _deviation(self) -> Array:
        return self._at("_deviation")

    def _hpd(self, prob: float) -> Region:
        return self._each(lambda law: law._hpd(prob))

    def _interval(self, prob: float) -> Region:
        return self._each(lambda law: law._interval(prob))

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        size = shape[: len(shape) - len(self.batch_shape)]
        return self._each(lambda law: law._rvs(size, rng))

    def _title(self) -> str:
        return f"A batch of {self.laws.size} laws, the first: {self.laws.flat[0]!r}"
