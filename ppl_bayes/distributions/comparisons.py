"""The laws of a difference, a ratio and an odds ratio of two independent quantities."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from ..inputs.rules import fixed
from ..numerics import Array, Shape
from ..numerics.batches import lead
from .compound import Compound
from .draws import Draws
from .finite import Finite
from .joint import DRAWS
from .mixture import mix
from .transformed import Monotone
from .univariate import Univariate


class Difference:
    """A way to compare a with b, solved for each of its arguments."""

    @staticmethod
    def of(a: Array, b: Array) -> Array:
        """Give the result."""
        return a - b

    @staticmethod
    def first(result: Array, b: Array) -> tuple[Array, Array]:
        """Give a, and its slope in the result."""
        return result + b, np.float64(1)

    @staticmethod
    def second(result: Array, a: Array) -> Array:
        """Give b."""
        return a - result


class Ratio(Difference):
    """a / b."""

    @staticmethod
    def of(a: Array, b: Array) -> Array:
        """Give the result."""
        return a / b

    @staticmethod
    def first(result: Array, b: Array) -> tuple[Array, Array]:
        """Give a, and its slope in the result."""
        return result * b, b

    @staticmethod
    def second(result: Array, a: Array) -> Array:
        """Give b."""
        return a / result


class OddsRatio(Difference):
    """The odds of a over those of b."""

    @staticmethod
    def of(a: Array, b: Array) -> Array:
        """Give the result."""
        return a * (1 - b) / (b * (1 - a))

    @staticmethod
    def first(result: Array, b: Array) -> tuple[Array, Array]:
        """Give a, and its slope in the result."""
        total = 1 - b + np.maximum(result, 0) * b
        return np.minimum(result * b / total, 1.0), b * (1 - b) / total**2

    @staticmethod
    def second(result: Array, a: Array) -> Array:
        """Give b."""
        return a / (a + result * (1 - a))


WAYS = {"difference": Difference, "ratio": Ratio, "odds_ratio": OddsRatio}


class Against(Univariate):
    """The law of a comparison of a random a with a fixed b."""

    way: type[Difference]
    a: Univariate
    b: Array
    _fields = ("way", "a", "b")

    @property
    def _support(self) -> tuple[Array, Array]:
        ends = self.way.of(lead(np.array(self.a._support), np.ndim(self.b)), self.b)
        return ends.min(axis=0), ends.max(axis=0)

    def _logpdf(self, x: Array) -> Array:
        a, slope = self.way.first(x, self.b)
        return self.a._logpdf(a) + np.log(np.abs(slope))

    def _tails(self, x: Array) -> tuple[Array, Array]:
        a, slope = self.way.first(x, self.b)
        below, beyond = self.a._tails(a)
        return np.where(slope < 0, beyond, below), np.where(slope < 0, below, beyond)

    def _ppf(self, p: Array) -> Array:
        return self.way.of(self.a._rough_ppf(p), self.b)  # it serves only to lay out a grid

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self.way.of(self.a._rvs(shape, rng), self.b)


class Compared(Compound):
    """The law of a comparison of two independent quantities, by one integral over b."""

    way: type[Difference]
    a: Univariate
    _fields = (*Compound._fields, "way", "a")

    @classmethod
    def _between(cls, way: type[Difference], a: Univariate, b: Univariate) -> "Compared":
        marks = np.append(a._support, a._rough_ppf(np.array([1e-6, 0.1, 0.5, 0.9, 1 - 1e-6])))
        return cls._of(b, partial(Against._of, way, a), partial(_solved, way, marks), way, a)

    @cached_property
    def _support(self) -> tuple[Array, Array]:
        (a_low, a_high), (b_low, b_high) = self.a._support, self.mixing._support
        if self.way is Ratio and b_low < 0 <= b_high:
            return -np.inf, np.inf
        corners = self.way.of(np.array([a_low, a_high])[:, None], np.array([b_low, b_high]))
        return np.nanmin(corners), np.nanmax(corners)

    def _power(self, k: int) -> Array:
        """Give the mean of a ratio's kth power, which is a product of one mean for each group."""
        odds = self.way is OddsRatio
        top = self.a._expect(lambda a: (a / (1 - a) if odds else a) ** k)
        lower, upper = self.mixing._support
        if lower < 0 < upper and self.mixing._parts()[2]:
            return np.float64(np.nan if k % 2 else np.inf)
        return top * self.mixing._expect(lambda b: ((1 - b) / b if odds else 1 / b) ** k)

    def _mean(self) -> Array:
        return self.a._mean() - self.mixing._mean() if self.way is Difference else self._power(1)

    def _std(self) -> Array:
        if self.way is Difference:
            return np.hypot(self.a._std(), self.mixing._std())
        mean = self._mean()
        return np.sqrt(self._power(2) - mean**2) if np.isfinite(mean) else np.abs(mean)

    def _title(self) -> str:
        return f"{self.way.__name__} of {self.a!r} and {self.mixing!r}"


def _solved(way: type[Difference], marks: Array, results: Array) -> Array:
    return way.second(results[:, None], marks)


def compared(way: type[Difference], a: Univariate, b: Univariate) -> Univariate:
    """Give the exact law of a comparison, whether each side has point masses, a density or both."""
    (a_atoms, a_odds, a_line), (b_atoms, b_odds, b_line) = a._parts(), b._parts()
    if not a_atoms:
        assert a_line
        return Compared._between(way, a_line, b)
    laws: list[Any] = [Compared._between(way, a_line, b)] if a_line else []
    logs = [-np.logaddexp(0, a_odds)] * len(laws)
    listed = a_atoms._log_masses - np.logaddexp(0, -a_odds)
    if b_atoms:
        results = way.of(a_atoms._numbers[:, None], b_atoms._numbers).ravel()
        if not np.isfinite(results).all():
            raise ValueError(
                f"A {way.__name__} must be finite, but {a!r} and {b!r} give weight to an end of "
                "the range. Use the difference."
            )
        laws.append(
            Finite._merged(results, (a_atoms._log_masses[:, None] + b_atoms._log_masses).ravel())
        )
        logs.append(-np.logaddexp(0, -a_odds) - np.logaddexp(0, -b_odds))
    for value, log in zip(a_atoms._numbers, listed, strict=True):
        if not b_line:
            break
        change = Monotone.on(partial(way.of, value), b_line)
        laws.append(
            change.image(b_line)
            if change
            else Draws._from(way.of(value, b_line._rvs((DRAWS,), fixed())))
        )
        logs.append(log - np.logaddexp(0, b_odds))
    return laws[0] if len(laws) == 1 else mix(laws, logs)
