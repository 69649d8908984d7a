"""A law on listed values, which may be numbers or labels."""

from collections.abc import Mapping, Set
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from ..formatting import chance, number
from ..inputs.containers import as_column, as_numbers, is_a, show
from ..inputs.labels import Labels
from ..inputs.rules import FINITE, NONNEGATIVE, NUMBER, checked, pair, require, single
from ..numerics import Array, Function, Shape, quiet
from ..numerics.batches import chunks, lead, pick
from ..numerics.quadrature import Integrand
from ..numerics.special import log_sum
from ..results import objects, table
from ..shown import Rows
from .univariate import Univariate

_SAME = 1e-13  # 0.1 * 3 is 0.3


@quiet
def read_weights(weights: Any, count: int, of: str) -> tuple[Array, Labels | None]:
    """Check weights, whose last axis has an entry for each of ``count`` things."""
    if weights is None:
        weights = np.ones(count)
    labels = None
    if is_a(weights, "xarray", "DataArray") and weights.ndim > 1:
        labels = Labels.like(weights[..., 0].drop_vars(weights.dims[-1], errors="ignore"))
    weights, _ = checked("weights", as_numbers("weights", weights), NONNEGATIVE)
    if weights.shape[-1:] != (count,) or count == 0:
        raise ValueError(
            f"weights must have one entry for each of the {of}, and there must be one at least, "
            f"but there are {count} {of} and weights has shape {weights.shape}. Match them."
        )
    total = weights.sum(axis=-1)
    require(total > 0, "weights must not all be 0", "Give one some weight.", labels, sum=total)
    return weights, labels


def normalised(logs: Array) -> tuple[Array, Array]:
    """Give the weights in proportion to ``exp(logs)`` along the last axis, and their logs."""
    logs = logs - logs.max(axis=-1, keepdims=True)
    logs = logs - log_sum(logs, axis=-1)[..., None]
    return np.exp(logs), logs


class Finite(Univariate):
    """A law on listed values. A point mass is ``Finite([value])``.

    Parameters
    ----------
    values
        Distinct numbers or labels, or a mapping from each to its weight.
    weights
        In proportion to the probabilities; equal by default.

    Examples
    --------
    >>> Finite(range(1, 7)).given({3, 6}).prob({2, 3, 6})
    1.0
    """

    values: Array
    weights: Array
    _logs: Array  # the weights' logs, which do not underflow
    _fields = ("values", "weights", "_logs")
    _events = {"weights": 1, "_logs": 1}  # noqa: RUF012
    _shared = ("values",)

    @quiet
    def __init__(self, values: Any, weights: Any = None) -> None:
        if isinstance(values, Mapping):
            if weights is not None:
                raise ValueError(
                    f"weights must be left out when values is a mapping, but weights={weights!r}. "
                    "The mapping holds them."
                )
            values, weights = list(values), list(values.values())
        if isinstance(values, str) or not np.iterable(values):
            raise TypeError(f"values must be a list, but values={values!r}. Write [{values!r}].")
        if isinstance(values, Set) and weights is not None:
            raise TypeError(
                "values must be in order to have weights, but it is a set. Pass a list."
            )
        values = list(values)
        if all(isinstance(value, Real | np.bool_) for value in values):
            checked("values", values, FINITE)
            listed = as_column("values", as_numbers("values", values))
            listed = listed.astype(float if listed.dtype.kind == "f" else int)
        else:
            listed = objects([v.item() if isinstance(v, np.generic) else v for v in values])
        if len(set(listed.tolist())) < len(listed):
            twice = next(v for i, v in enumerate(values) if v in values[:i])
            raise ValueError(f"values must differ, but {show(twice)} repeats. Add up its weights.")
        weights, labels = read_weights(weights, len(listed), "values")
        weights = weights / weights.sum(axis=-1, keepdims=True)
        listed.flags.writeable = weights.flags.writeable = False
        self._become(self._of(listed, weights, np.log(weights)), labels)

    @classmethod
    def _weighted(cls, values: Array, logs: Array) -> Self:
        """Make the law whose weights are in proportion to ``exp(logs)``."""
        return cls._of(values, *normalised(logs))

    @classmethod
    def _merged(cls, values: Array, logs: Array) -> Self:
        """Make the same from values that may repeat, as they are or but for rounding."""
        if values.dtype == object:
            places: dict[Any, int] = {}
            group = np.array([places.setdefault(value, len(places)) for value in values])
            distinct = objects(list(places))
        else:
            distinct, group = np.unique(values + 0, return_inverse=True)
            new = np.append(True, np.diff(distinct) > _SAME * np.abs(distinct[1:]))
            distinct, group = distinct[new], (np.cumsum(new) - 1)[group]
        merged = np.full((len(distinct), *logs.shape[:-1]), -np.inf)
        np.logaddexp.at(merged, group, np.moveaxis(logs, -1, 0))
        return cls._weighted(distinct, np.moveaxis(merged, 0, -1))

    @property
    def _numeric(self) -> bool:
        return bool(self.values.dtype != object)

    @cached_property
    def _order(self) -> Array:
        return np.argsort(self.values) if self._numeric else np.arange(len(self.values))

    @cached_property
    def _values(self) -> Array:
        """The values, in order if they are numbers."""
        return self.values[self._order]

    @cached_property
    def _log_masses(self) -> Array:
        """One row for each of ``_values``."""
        return np.moveaxis(self._logs, -1, 0)[self._order]

    @property
    def _numbers(self) -> Array:
        if not self._numeric:
            raise TypeError(
                f"This needs numbers, but the values are labels, such as {show(self.values[0])}. "
                "Use pdf, prob with a set, mode or hpd, or map the labels to numbers with psi."
            )
        return self._values.astype(float)

    def _row(self, rows: Array, index: Array) -> Array:
        """Give each member's entry in the rows that ``index`` names."""
        ndim = max(np.ndim(index), rows.ndim - 1)
        index = np.reshape(index, (1,) * (ndim - np.ndim(index)) + np.shape(index))
        return pick(lead(rows, ndim), index)

    def _find(self, x: Array) -> Array:
        """Give the position of x among ``_values``, or -1."""
        if not self._numeric:
            places = {value: i for i, value in enumerate(self._values)}
            return np.vectorize(lambda value: places.get(value, -1), otypes=[int])(x)
        slack = _SAME * np.abs(x)
        index = np.minimum(np.searchsorted(self._values, x - slack), len(self._values) - 1)
        return np.where(np.abs(self._values[index] - x) <= np.minimum(slack, 1e300), index, -1)

    def _ask(self, question: Any, **arguments: Any) -> Any:
        if self._numeric or set(arguments) != {"x"}:
            return super()._ask(question, **arguments)
        label = arguments["x"][0]
        asked = objects([label])[0:1].reshape(()) if isinstance(label, tuple) else label
        return super()._ask(lambda law: question(law, np.asarray(asked, dtype=object)))

    def _logpdf(self, x: Array) -> Array:
        index = self._find(x)
        return np.where(index >= 0, self._row(self._log_masses, index), -np.inf)

    @property
    def _support(self) -> tuple[Array, Array]:
        held = self._numbers[(self._log_masses > -np.inf).reshape(len(self.values), -1).any(axis=1)]
        return held[0], held[-1]

    def _parts(self) -> tuple["Finite", Array, None]:
        return self, np.inf, None

    @cached_property
    def _sums(self) -> tuple[Array, Array]:
        """The mass before, and from, each value."""
        masses = np.moveaxis(self.weights, -1, 0)[self._order]
        zero = np.zeros_like(masses[:1])
        before, after = np.cumsum(masses, axis=0), np.cumsum(masses[::-1], axis=0)[::-1]
        return np.concatenate([zero, before / before[-1]]), np.concatenate([after / after[0], zero])

    def _tails(self, x: Array) -> tuple[Array, Array]:
        index = np.searchsorted(self._numbers, x + np.minimum(_SAME * np.abs(x), 1e300), "right")
        return self._row(self._sums[0], index), self._row(self._sums[1], index)

    def _invert(self, p: Array, q: Array) -> Array:
        ndim = max(np.ndim(p), len(self.batch_shape))
        before, after = (lead(sums[1:], ndim) for sums in self._sums)
        short = np.where(p < q, before < p * (1 - 1e-12), after > q * (1 + 1e-12))
        return self._numbers[short.sum(axis=0)]

    def _within(self, a: Array, b: Array) -> Array:
        values = lead(self._numbers, max(np.ndim(a), np.ndim(b), len(self.batch_shape)))
        slack = _SAME * np.abs(values)
        return (values + slack >= a) & (values - slack <= b)

    def _log_closed(self, a: Array, b: Array) -> Array:
        return self._log_share(self._within(a, b))

    def _log_outside(self, a: Array, b: Array) -> Array:
        return self._log_share(~self._within(a, b))

    def _log_share(self, chosen: Array) -> Array:
        return log_sum(np.where(chosen, lead(self._log_masses, chosen.ndim - 1), -np.inf))

    def _closed(self, a: Array, b: Array) -> Array:
        return self._share(self._within(a, b))

    def _share(self, chosen: Array) -> Array:
        masses = lead(np.moveaxis(self.weights, -1, 0)[self._order], chosen.ndim - 1)
        return (masses * chosen).sum(axis=0) / masses.sum(axis=0)

    def _chosen(self, values: list[Any]) -> Array:
        """Mark the rows of ``_values`` that a set holds."""
        if self._numeric:
            index = self._find(np.array([single("event", value, NUMBER) for value in values]))
        else:
            index = self._find(objects(values))
            if (index < 0).any():
                raise ValueError(
                    f"event must hold only the labels {', '.join(map(show, self.values))}, but it "
                    f"holds {show(values[int(np.argmin(index))])}. Check its spelling."
                )
        return lead(np.isin(np.arange(len(self.values)), index), len(self.batch_shape))

    def _among(self, values: list[Any]) -> Array:
        return self._share(self._chosen(values))

    @quiet
    def given(self, event: Any) -> "Finite":
        """Give the conditional law, given a set of values or a closed interval ``(a, b)``."""
        law = self._plain
        if isinstance(event, Set | range):
            chosen = law._chosen(list(event))
        else:
            chosen = law._within(*(single("event", end, NUMBER) for end in pair("event", event)))
        message = f"event must have positive probability, but event={event!r} has none"
        require(law._share(chosen) > 0, message, "Condition on something possible.", self._labels)
        logs = np.moveaxis(np.where(chosen, law._log_masses, -np.inf), 0, -1)
        return Finite._weighted(law._values, logs)._dressed(self._labels)

    def _mapped(self, f: Function) -> "Finite":
        """Give the law of f(X)."""
        return Finite._merged(f(self.values), self._logs)

    def _nodes(self, size: int, reach: float = 7.0) -> tuple[Array, Array]:
        held = self.weights > 0
        return self.values[held], self.weights[held]

    def _log_expect(self, log_f: Integrand, count: int, hints: Array = None) -> Array:
        held = self._logs > -np.inf
        values, logs = self.values[held], self._logs[held]
        sums = [
            log_sum(
                logs + log_f(values[None], owners[:, None]) + np.zeros((len(owners), 1)), axis=1
            )
            for owners in chunks((count,), 1 + 2**18 // len(values))
        ]
        return np.concatenate(sums)

    def _average(self, f: Function) -> Array:
        values = lead(self._numbers, len(self.batch_shape))
        masses = np.exp(self._log_masses)
        return np.where(masses > 0, masses * f(values), 0.0).sum(axis=0)

    def _mean(self) -> Array:
        return self._average(lambda x: x)

    def _std(self) -> Array:
        mean = self._mean()
        return np.sqrt(self._average(lambda x: (x - mean) ** 2))

    def _deviation(self) -> Array:
        median = self._ppf(0.5)
        return self._average(lambda x: np.abs(x - median))

    def _body(self) -> Array:
        return lead(self._numbers, len(self.batch_shape))

    def _grid(self) -> Array:
        return self._body()

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self._values[choose(self._sums[0][1:], rng.random(shape))]

    def to_dataframe(self, prob: float = 0.95) -> Any:
        """Give each member's summaries; where the values are labels, their probabilities."""
        if self._numeric:
            return super().to_dataframe(prob)
        return table({f"P({value})": self.pdf(value) for value in self.values})

    def _title(self) -> str:
        law = self._plain
        if self.batch_shape or len(law.values) > 8:
            return (
                f"Finite({len(law.values)} values, {show(law._values[0])} to "
                f"{show(law._values[-1])})"
            )
        pairs = (
            f"{show(v)}: {number(w, digits=4)}"
            for v, w in zip(law.values, law.weights, strict=True)
        )
        return f"Finite({{{', '.join(pairs)}}})"

    def _rows(self) -> Rows:
        if self._numeric or self.batch_shape:
            return super()._rows()
        return [(str(v), chance(w)) for v, w in zip(self.values[:20], self.weights, strict=False)]


def choose(cumulative: Array, uniform: Array) -> Array:
    """Turn uniform draws into positions, from rows of cumulative probabilities."""
    if cumulative.ndim == 1:
        return np.searchsorted(cumulative[:-1], uniform, "right")
    return sum((uniform >= row for row in cumulative[:-1]), np.zeros(np.shape(uniform), int))
