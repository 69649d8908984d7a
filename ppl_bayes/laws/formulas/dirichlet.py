"""The Dirichlet prior, and the laws of a table of counts."""

from collections.abc import Hashable, Sequence
from math import comb

import numpy as np
from numpy.random import Generator
from scipy import special

from ...numerics import Array, Shape, scalar
from ...numerics.special import gamma_height, gamma_kernel
from ...numerics.text import brief, number, show
from ..joint import LARGEST_LOG, Assembled, Joint, squeezed
from ..univariate import Univariate
from .continuous import Beta
from .counts import BetaBinomial, Binomial
from .on_link import LogGamma

_MOST_CELLS = 6_000_000  # in a listing of all tables


class Dirichlet(Assembled):
    """The law of a vector of shares, with density ∝ Π θᵢ^(alphaᵢ - 1)."""

    alpha: Array
    categories: tuple[Hashable, ...]
    event_axes = {"alpha": 1}
    shared = ("categories",)

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        return self.categories

    def coordinate(self, name: Hashable) -> Beta:
        index = self.categories.index(name)
        return Beta(self.alpha[..., index], np.delete(self.alpha, index, -1).sum(axis=-1))

    def centre(self) -> Array:
        return self.alpha / self.alpha.sum(axis=-1, keepdims=True)

    def logpdf(self, x: Array) -> Array:
        # Shares are independent gammas over their sum, whose densities keep their digits.
        total = self.alpha.sum(axis=-1)
        each = gamma_kernel(x * total[..., None], self.alpha, 1) + gamma_height(self.alpha)
        log = each.sum(axis=-1) - gamma_height(total) + (len(self.categories) - 1) * np.log(total)
        return np.where((x >= 0).all(axis=-1) & (np.abs(x.sum(axis=-1) - 1) < 1e-9), log, -np.inf)

    @property
    def sources(self) -> Sequence[Univariate]:
        return [LogGamma(alpha, scalar(1)) for alpha in np.moveaxis(self.alpha, -1, 0)]

    def assemble(self, values: Sequence[Array], limit: float = LARGEST_LOG) -> Array:
        logs = np.stack(np.broadcast_arrays(*values), axis=-1)
        return special.softmax(squeezed(logs - logs.max(axis=-1, keepdims=True), limit), axis=-1)

    def given(self, name: Hashable, value: Array, shape: Shape, rng: Generator) -> Array:
        index = self.categories.index(name)
        others = Dirichlet(np.delete(self.alpha, index), self.categories[1:]).draw(shape, rng)
        value = np.broadcast_to(value, shape)
        return np.insert(others * (1 - value[..., None]), index, value, axis=-1)

    def __repr__(self) -> str:
        alpha = self.alpha
        if self.batch_shape or self.categories == tuple(range(len(self.categories))):
            return f"Dirichlet(alpha={brief(alpha)})"
        pairs = (
            f"{show(c)}: {number(a, digits=6)}" for c, a in zip(self.categories, alpha, strict=True)
        )
        return f"Dirichlet({{{', '.join(pairs)}}})"


class CategoryCounts(Joint):
    """A law on the counts of ``n`` outcomes in several categories."""

    n: Array
    weights: Array
    categories: tuple[Hashable, ...]
    event_axes = {"weights": 1}
    shared = ("categories",)

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        return self.categories

    def _count(self, n: Array, weight: Array, rest: Array) -> Univariate:
        """Give the law of one category's count among ``n``."""
        raise NotImplementedError

    def coordinate(self, name: Hashable) -> Univariate:
        index = self.categories.index(name)
        rest = np.delete(self.weights, index, -1).sum(axis=-1)
        return self._count(self.n, self.weights[..., index], rest)

    def logpdf(self, x: Array) -> Array:
        # Each category in turn takes its share of what the earlier ones left.
        left, later = _from_each(x), _from_each(self.weights)
        law = self._count(left[..., :-1], self.weights[..., :-1], later[..., 1:])
        log = np.where(left[..., :-1] == 0, 0.0, law.logpdf(x[..., :-1])).sum(axis=-1)
        return np.where(left[..., 0] == self.n, np.fmax(log, -np.inf), -np.inf)

    def listing(self) -> Array | None:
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


class Multinomial(CategoryCounts):
    """The counts when ``weights`` are the categories' probabilities."""

    def _count(self, n: Array, weight: Array, rest: Array) -> Univariate:
        return Binomial(n, np.where(weight > 0, weight / (weight + rest), 0.0))

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return rng.multinomial(np.int64(self.n), self.weights, shape).astype(float)


class DirichletMultinomial(CategoryCounts):
    """The counts when the categories' probabilities are Dirichlet(weights)."""

    def _count(self, n: Array, weight: Array, rest: Array) -> Univariate:
        return BetaBinomial(n, weight, rest)

    def draw(self, shape: Shape, rng: Generator) -> Array:
        shares = Dirichlet(self.weights, self.categories).draw(shape, rng)
        return Multinomial(self.n, shares, self.categories).draw(shape, rng)


def _from_each(values: Array) -> Array:
    """Sum the last axis from each entry on."""
    return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]
