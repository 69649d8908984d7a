"""The law of each group's total or mean, given the law of its effect."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from ...families.capabilities import OneStatistic
from ...laws.built.compound import Compound
from ...laws.built.sketched import in_bulk
from ...laws.level_sets.ordering import Line, Ordering
from ...laws.univariate import Ends, Univariate
from ...numerics import Array, scalar
from ...numerics.batches import Batched, Summary, lead, rows_of
from ..checks import judge

_SCORES = np.array([0.3, 0.6, 1.0, 1.4, 1.9, 2.5, 3.3, 4.2])
_LEVELS = special.ndtr(np.concatenate([-_SCORES[::-1], [0.0], _SCORES]))
_LADDER = np.array([[0.5], [1.0], [2.0], [4.0], [10.0]])
_MOST_COUNTED = 1e13  # beyond this, floats cannot resolve a count's likelihood


class _Sampling(Batched):
    """Maps effects to the laws of their groups' statistics."""

    family: OneStatistic[Any]
    size: Array

    def __call__(self, effect: Array) -> Univariate:
        return self.family.law_at(effect, self.size)

    def best(self, t: Array) -> Array:
        """Give the effect that fits each of a row of statistics best. They cycle over the batch."""
        sizes = np.resize(self.size, t.shape)
        return self.family.best(self.family.summaries_at(t, sizes))[:, None]


class _Statistics(Compound):
    """The laws of a row of groups' statistics. Only if ``far`` do p-values look in the tails."""

    given: _Sampling
    far: bool

    @cached_property
    def typical(self) -> Univariate:
        """The statistics' laws at their effects' medians."""
        return self.given(self.mixing.rough_ppf(np.full(self.batch_shape, 0.5)))

    @cached_property
    def support(self) -> Ends:
        return self.typical.support

    @cached_property
    def near(self) -> Array:
        levels = lead(_LEVELS, 1)
        effects = np.clip(self.mixing.rough_ppf(levels), *self.mixing.link.inside(1e-100))
        return self.given(effects).rough_ppf(levels)

    def bulk(self) -> tuple[Array, Array]:
        low, middle, high = self.near[[5, len(_SCORES), -6]]
        return middle, (high - low) / 2

    def _opposite(self, y: Array) -> Array:
        """Give rows of points that lead out along the tail in which y does not lie."""
        link, middle = self.mixing.link, self.mixing.rough_ppf(np.full(self.batch_shape, 0.5))
        best = np.clip(self.given.best(y)[:, 0], *link.inside(1e-15 * np.abs(middle).min()))
        u = link.forward(middle) + (link.forward(middle) - link.forward(best)) * _LADDER
        return self.given(np.clip(link.inverse(u), *link.inside(1e-100))).rough_ppf(scalar(0.5))

    def p_value(self, y: Array) -> Array:
        # Knots on both sides of the observed value show which way the density slopes there.
        step = 1.0 if self.integer else 1e-4 * np.minimum(self.bulk()[1], self.warp.slope(y))
        ends = self.near[[0, -1]] + step * np.array([[1.0], [-1.0]])
        knots = rows_of([self.near, ends, y + step * lead(np.arange(-1.0, 2), 1)])
        low, high = self.inside() if self.far else self.near[[0, -1]]
        high = np.minimum(high, np.maximum(10 * y, _MOST_COUNTED)) if self.integer else high
        knots = rows_of([knots, self._opposite(y)]) if self.far else knots
        knots = np.sort(np.clip(knots, low, high), axis=0)
        line = Line(self, self.logpdf, knots, noise=self.mixing.noise / 100)
        p = Ordering(line).at_most(self.logpdf(np.clip(y, low, high)))
        return np.where((y < low) | (y > high), 0.0, p)


def p_values_of(family: OneStatistic[Any], s: Summary, effects: Univariate, far: bool) -> Array:
    """Locate a row of groups' statistics. Unless ``far``, one that is far out has 0."""

    def statistics(size: Array) -> Univariate:
        sampling = _Sampling(family, np.broadcast_to(size, s.n.shape))
        return _Statistics(effects if far else in_bulk(effects), sampling, sampling.best, far)

    (found,) = family.conflicts(s, statistics).values()
    return judge(found).p_value
