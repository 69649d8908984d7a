"""The Dirichlet prior, and the laws of a table of counts."""

from collections.abc import Hashable, Mapping
from math import comb
from typing import Any

import numpy as np
from scipy import special

from ..formatting import brief, number
from ..inputs.containers import as_numbers, is_a, show
from ..inputs.labels import Labels, labelled
from ..inputs.rules import NUMBER, PROPER, batch, checked
from ..numerics import Array, Shape
from ..numerics.special import gamma_height, gamma_kernel
from .continuous import Beta
from .counts import BetaBinomial, Binomial
from .joint import Joint
from .univariate import Univariate

_MOST_CELLS = 6_000_000  # in a listing of all tables


def by_category(
    values: Any, known: Any = ()
) -> tuple[Any, tuple[Hashable, ...] | None, Labels | None]:
    """Take the categories' labels off their axis, and the batch's labels off the others.

    That axis is the last, unless another has only ``known`` labels.
    """
    if isinstance(values, Mapping):
        columns, _, labels = batch(
            **{f"the value of {key!r}": (v, NUMBER) for key, v in values.items()}
        )
        return (
            np.stack(np.broadcast_arrays(*columns), axis=-1) if columns else [],
            tuple(values),
            labels,
        )
    if is_a(values, "polars", "DataFrame"):
        return values.to_numpy(), tuple(values.columns), None
    if (array := labelled(values)) is None:
        return values, None, None
    named = [d for d in array.dims if d in array.indexes and set(array.indexes[d]) <= set(known)]
    last = (named or array.dims)[-1]
    array = array.transpose(..., last)
    names = tuple(array[last].values.tolist()) if last in array.coords else None
    return (
        array.values,
        names,
        Labels.like(array.isel({last: 0}, drop=True)) if array.ndim > 1 else None,
    )


class Dirichlet(Joint):
    """The law of a vector of shares, with density ∝ Π θᵢ^(alphaᵢ - 1).

    ``alpha`` is a vector, or a mapping from each category's label to its weight.

    >>> Dirichlet({"yes": 3, "no": 1}).marginal("yes").mean()
    0.75
    """

    alpha: Array
    categories: tuple[Hashable, ...]
    _fields = ("alpha", "categories")
    _events = {"alpha": 1}  # noqa: RUF012
    _shared = ("categories",)

    def __init__(self, alpha: Any) -> None:
        alpha, names, labels = by_category(alpha)
        alpha, _ = checked("alpha", as_numbers("alpha", alpha), PROPER)
        if alpha.ndim == 0 or alpha.shape[-1] < 2:
            raise ValueError(
                f"alpha must have a weight for each of two or more categories, but "
                f"alpha={brief(alpha)}. Pass a list or a mapping."
            )
        self._become(self._of(alpha, names or tuple(range(alpha.shape[-1]))), labels)

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        """The categories, in order."""
        return self.categories

    def _marginal(self, name: Hashable) -> Beta:
        index = self.categories.index(name)
        return Beta._of(self.alpha[..., index], np.delete(self.alpha, index, -1).sum(axis=-1))

    def _centre(self) -> Array:
        return self.alpha / self.alpha.sum(axis=-1, keepdims=True)

    def _logpdf(self, x: Array) -> Array:
        # Shares are independent gammas over their sum, whose densities keep their digits.
        total = self.alpha.sum(axis=-1)
        each = gamma_kernel(x * total[..., None], self.alpha, 1) + gamma_height(self.alpha)
        log = each.sum(axis=-1) - gamma_height(total) + (len(self.categories) - 1) * np.log(total)
        return np.where((x >= 0).all(axis=-1) & (np.abs(x.sum(axis=-1) - 1) < 1e-9), log, -np.inf)

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        size = (*shape, len(self.categories))
        # In logs, since a gamma with a small shape underflows.
        logs = (
            np.log(rng.standard_gamma(self.alpha + 1, size))
            - rng.exponential(size=size) / self.alpha
        )
        return special.softmax(logs, axis=-1)

    def _given(self, name: Hashable, value: Array, shape: Shape, rng: np.random.Generator) -> Array:
        index = self.categories.index(name)
        others = Dirichlet._of(np.delete(self.alpha, index), self.categories[1:])._rvs(shape, rng)
        value = np.broadcast_to(value, shape)
        return np.insert(others * (1 - value[..., None]), index, value, axis=-1)

    def _title(self) -> str:
        alpha = self._plain.alpha
        if self.batch_shape or self.categories == tuple(range(len(self.categories))):
            return f"Dirichlet(alpha={brief(alpha)})"
        pairs = (
            f"{show(c)}: {number(a, digits=6)}" for c, a in zip(self.categories, alpha, strict=True)
        )
        return f"Dirichlet({{{', '.join(pairs)}}})"


class Table(Joint):
    """A law on the counts of ``n`` outcomes in several categories."""

    n: Array
    weights: Array
    categories: tuple[Hashable, ...]
    _fields = ("n", "weights", "categories")
    _events = {"weights": 1}  # noqa: RUF012
    _shared = ("categories",)

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        """The categories, in order."""
        return self.categories

    def _count(self, n: Array, weight: Array, rest: Array) -> Univariate:
        """Give the law of one category's count among ``n``."""
        raise NotImplementedError

    def _marginal(self, name: Hashable) -> Univariate:
        index = self.categories.index(name)
        rest = np.delete(self.weights, index, -1).sum(axis=-1)
        return self._count(self.n, self.weights[..., index], rest)

    def _logpdf(self, x: Array) -> Array:
        # Each category in turn takes its share of what the earlier ones left.
        left, later = _from_each(x), _from_each(self.weights)
        law = self._count(left[..., :-1], self.weights[..., :-1], later[..., 1:])
        log = np.where(left[..., :-1] == 0, 0.0, law._logpdf(x[..., :-1])).sum(axis=-1)
        return np.where(left[..., 0] == self.n, np.fmax(log, -np.inf), -np.inf)

    def _listing(self) -> Array:
        n, k = int(self.n), len(self.categories)
        if comb(n + k - 1, k - 1) * k > _MOST_CELLS:
            return None
        tables = np.full((1, 1), n)
        for _ in range(k - 1):
            ways = tables[:, -1] + 1
            first = np.arange(ways.sum()) - np.repeat(np.cumsum(ways) - ways, ways)
            tables = np.repeat(tables, ways, axis=0)
            tables = np.column_stack([tables[:, :-1], first, tables[:, -1] - first])
        return tables.astype(float)


class Multinomial(Table):
    """The counts when ``weights`` are the categories' probabilities."""

    def _count(self, n: Array, weight: Array, rest: Array) -> Univariate:
        return Binomial._of(n, np.where(weight > 0, weight / (weight + rest), 0.0))

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return rng.multinomial(np.int64(self.n), self.weights, shape).astype(float)


class DirichletMultinomial(Table):
    """The counts when the categories' probabilities are Dirichlet(weights)."""

    def _count(self, n: Array, weight: Array, rest: Array) -> Univariate:
        return BetaBinomial._of(n, weight, rest)

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        shares = Dirichlet._of(self.weights, self.categories)._rvs(shape, rng)
        return Multinomial._of(self.n, shares, self.categories)._rvs(shape, rng)


def _from_each(values: Array) -> Array:
    """Sum the last axis from each entry on."""
    return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]
