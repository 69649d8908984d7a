"""A law on listed values, which may be numbers or labels."""

from collections.abc import Hashable
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator

from ...numerics import Array, Function, Numbers, Shape, scalar
from ...numerics.batches import chunks, lead, objects, pick
from ...numerics.quadrature import Integrand
from ...numerics.special import log_sum
from ...numerics.text import number, show
from ..univariate import Parts, Univariate

_SAME = 1e-13  # 0.1 * 3 is 0.3


def normalised(logs: Array) -> tuple[Array, Array]:
    """Give the weights in proportion to ``exp(logs)`` along the last axis, and their logs."""
    logs = logs - logs.max(axis=-1, keepdims=True)
    logs = logs - log_sum(logs, axis=-1)[..., None]
    return np.exp(logs), logs


class Finite(Univariate):
    """A law on listed values."""

    values: Array
    weights: Array
    logs: Array  # the weights' logs, which do not underflow
    event_axes = {"weights": 1, "logs": 1}
    shared = ("values",)

    @classmethod
    def at(cls, value: Numbers) -> Self:
        """Make a point mass."""
        return cls(np.array([value]), np.ones(1), np.zeros(1))

    @classmethod
    def weighted(cls, values: Array, logs: Array) -> Self:
        """Make the law whose weights are in proportion to ``exp(logs)``."""
        return cls(values, *normalised(logs))

    @classmethod
    def merged(cls, values: Array, logs: Array) -> Self:
        """Make the same from values that may repeat, as they are or but for rounding."""
        if values.dtype == object:
            places: dict[Hashable, int] = {}
            group = np.array([places.setdefault(value, len(places)) for value in values])
            distinct = objects(list(places))
        else:
            distinct, group = np.unique(values + 0, return_inverse=True)
            new = np.append(True, np.diff(distinct) > _SAME * np.abs(distinct[1:]))
            distinct, group = distinct[new], (np.cumsum(new) - 1)[group]
        merged = np.full((len(distinct), *logs.shape[:-1]), -np.inf)
        np.logaddexp.at(merged, group, np.moveaxis(logs, -1, 0))
        return cls.weighted(distinct, np.moveaxis(merged, 0, -1))

    def reweighted(self, logs: Array) -> "Finite":
        """Give the same values weights in proportion to ``exp(logs)``."""
        return Finite.weighted(self.values, logs)

    @property
    def numeric(self) -> bool:
        """Whether the values are numbers."""
        return bool(self.values.dtype != object)

    @cached_property
    def _order(self) -> Array:
        return np.argsort(self.values) if self.numeric else np.arange(len(self.values))

    @cached_property
    def ordered(self) -> Array:
        """The values, in order if they are numbers."""
        return self.values[self._order]

    @cached_property
    def log_masses(self) -> Array:
        """One row for each of ``ordered``."""
        return np.moveaxis(self.logs, -1, 0)[self._order]

    @property
    def numbers(self) -> Array:
        """The values in order, as floats; an error if they are labels."""
        if not self.numeric:
            raise TypeError(
                f"This needs numbers, but the values are labels, such as {show(self.values[0])}. "
                "Use pdf, prob with a set, mode or hpd, or map the labels to numbers with psi."
            )
        return self.ordered.astype(float)

    def _row(self, rows: Array, index: Array) -> Array:
        """Give each member's entry in the rows that ``index`` names."""
        ndim = max(np.ndim(index), rows.ndim - 1)
        index = np.reshape(index, (1,) * (ndim - np.ndim(index)) + np.shape(index))
        return pick(lead(rows, ndim), index)

    def find(self, x: Array) -> Array:
        """Give the position of x among ``ordered``, or -1."""
        if not self.numeric:
            places = {value: i for i, value in enumerate(self.ordered)}
            return np.vectorize(lambda value: places.get(value, -1), otypes=[int])(x)
        if np.asarray(x).dtype == object:
            raise TypeError(
                f"The value must be a number, but it is {show(np.ravel(x)[0])}. Pass one."
            )
        slack = _SAME * np.abs(x)
        index = np.minimum(np.searchsorted(self.ordered, x - slack), len(self.ordered) - 1)
        return np.where(np.abs(self.ordered[index] - x) <= np.minimum(slack, 1e300), index, -1)

    def logpdf(self, x: Array) -> Array:
        index = self.find(x)
        return np.where(index >= 0, self._row(self.log_masses, index), -np.inf)

    @property
    def support(self) -> tuple[Array, Array]:
        held = self.numbers[(self.log_masses > -np.inf).reshape(len(self.values), -1).any(axis=1)]
        return held[0], held[-1]

    def parts(self) -> Parts:
        return Parts(self, np.inf, None)

    @cached_property
    def _sums(self) -> tuple[Array, Array]:
        """The mass before, and from, each value."""
        masses = np.moveaxis(self.weights, -1, 0)[self._order]
        zero = np.zeros_like(masses[:1])
        before, after = np.cumsum(masses, axis=0), np.cumsum(masses[::-1], axis=0)[::-1]
        return np.concatenate([zero, before / before[-1]]), np.concatenate([after / after[0], zero])

    def tails(self, x: Array) -> tuple[Array, Array]:
        index = np.searchsorted(self.numbers, x + np.minimum(_SAME * np.abs(x), 1e300), "right")
        return self._row(self._sums[0], index), self._row(self._sums[1], index)

    def invert(self, p: Array, q: Array) -> Array:
        ndim = max(np.ndim(p), len(self.batch_shape))
        before, after = (lead(sums[1:], ndim) for sums in self._sums)
        short = np.where(p < q, before < p * (1 - 1e-12), after > q * (1 + 1e-12))
        return self.numbers[short.sum(axis=0)]

    def within(self, a: Array, b: Array) -> Array:
        """Mark the rows of ``ordered`` that a closed interval holds."""
        values = lead(self.numbers, max(np.ndim(a), np.ndim(b), len(self.batch_shape)))
        slack = _SAME * np.abs(values)
        return (values + slack >= a) & (values - slack <= b)

    def log_between(self, a: Array, b: Array) -> Array:
        return self.log_share(self.within(a, b))

    def log_outside(self, a: Array, b: Array) -> Array:
        return self.log_share(~self.within(a, b))

    def log_share(self, chosen: Array) -> Array:
        """Give the log probability of the marked rows."""
        return log_sum(np.where(chosen, lead(self.log_masses, chosen.ndim - 1), -np.inf))

    def between(self, a: Array, b: Array) -> Array:
        return self.share(self.within(a, b))

    def share(self, chosen: Array) -> Array:
        """Give the probability of the marked rows."""
        masses = lead(np.moveaxis(self.weights, -1, 0)[self._order], chosen.ndim - 1)
        return (masses * chosen).sum(axis=0) / masses.sum(axis=0)

    def chosen(self, values: Array) -> Array:
        """Mark the rows of ``ordered`` that a set holds."""
        index = self.find(values)
        if not self.numeric and (index < 0).any():
            raise ValueError(
                f"event must hold only the labels {', '.join(map(show, self.values))}, but it "
                f"holds {show(values[int(np.argmin(index))])}. Check its spelling."
            )
        return lead(np.isin(np.arange(len(self.values)), index), len(self.batch_shape))

    def among(self, values: Array) -> Array:
        return self.share(self.chosen(values))

    def mapped(self, f: Function) -> "Finite":
        """Give the law of f(X)."""
        return Finite.merged(f(self.values), self.logs)

    def nodes(self, size: int, reach: float = 7.0) -> tuple[Array, Array]:
        held = self.weights > 0
        return self.values[held], self.weights[held]

    def log_expect(self, log_f: Integrand, count: int, hints: Array | None = None) -> Array:
        rows = self.logs.reshape(-1, len(self.values))
        held = (rows > -np.inf).any(axis=0)
        values, rows, sums = self.values[held], rows[:, held], []
        for owners in chunks((count,), 1 + 2**18 // len(values)):
            logs = rows[owners % len(rows)]
            terms = np.where(logs > -np.inf, logs + log_f(values[None], owners[:, None]), -np.inf)
            sums.append(log_sum(terms, axis=1))
        return np.concatenate(sums)

    def _average(self, f: Function) -> Array:
        values = lead(self.numbers, len(self.batch_shape))
        masses = np.exp(self.log_masses)
        return np.where(masses > 0, masses * f(values), 0.0).sum(axis=0)

    def mean(self) -> Array:
        return self._average(lambda x: x)

    def std(self) -> Array:
        mean = self.mean()
        return np.sqrt(self._average(lambda x: (x - mean) ** 2))

    def deviation(self) -> Array:
        median = self.ppf(scalar(0.5))
        return self._average(lambda x: np.abs(x - median))

    def body(self) -> Array:
        return lead(self.numbers, len(self.batch_shape))

    def grid(self) -> Array:
        return self.body()

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return self.ordered[choose_rows(self._sums[0][1:], rng.random(shape))]

    def __repr__(self) -> str:
        if self.batch_shape or len(self.values) > 8:
            return (
                f"Finite({len(self.values)} values, {show(self.ordered[0])} to "
                f"{show(self.ordered[-1])})"
            )
        pairs = (
            f"{show(v)}: {number(w, digits=4)}"
            for v, w in zip(self.values, self.weights, strict=True)
        )
        return f"Finite({{{', '.join(pairs)}}})"


def choose_rows(cumulative: Array, uniform: Array) -> Array:
    """Turn uniform draws into positions, from rows of cumulative probabilities."""
    if cumulative.ndim == 1:
        return np.searchsorted(cumulative[:-1], uniform, "right")
    return sum((uniform >= row for row in cumulative[:-1]), np.zeros(np.shape(uniform), int))
