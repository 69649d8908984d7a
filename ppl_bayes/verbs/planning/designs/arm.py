"""One arm of a trial, and its statistic where that is one number."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ....families.capabilities import OneStatistic
from ....laws.built.extent import extent
from ....laws.law import Improper
from ....laws.univariate import Univariate
from ....numerics import Array, Numbers, scalar
from ....numerics.memo import Memo
from ....numerics.warp import IDENTITY, Link
from ..study import Study


@dataclass(eq=False)
class Arm:
    """A study whose data arrive in stages. All but ``study`` and ``bounds`` need one statistic."""

    study: Study
    _bulks: Memo = field(default_factory=Memo)
    _windows: Memo = field(default_factory=Memo)
    _latest: tuple[Array, Univariate] | None = None

    @cached_property
    def bounds(self) -> Link:
        """The range of the quantity of interest."""
        return IDENTITY if isinstance(self.study.law, Improper) else self.study.prior.link

    @property
    def family(self) -> OneStatistic[Any]:
        """The family, whose statistic says all there is of the parameter."""
        family = self.study.family
        assert isinstance(family, OneStatistic)
        return family

    def _usual(self, size: Numbers, place: float = 0.0) -> Univariate:
        """Give the statistic's law at an ordinary value of the parameter."""
        return self.family.law_at(
            self.family.parameters[0].link.inverse(scalar(place)), scalar(size)
        )

    @cached_property
    def counts(self) -> bool:
        """Whether the statistic is a whole number."""
        return self._usual(1).integer

    @cached_property
    def averages(self) -> bool:
        """Whether the statistic is a mean, and not a total."""
        return bool(self._usual(1, 1).mean() == self._usual(2, 1).mean())

    @cached_property
    def direction(self) -> int:
        """1 if a greater statistic points to a greater quantity of interest, and otherwise -1."""
        change = self.study.function and self.study.function.monotone
        rises = bool(self._usual(1, 1).mean() > self._usual(1).mean())
        return 1 if rises == (change.increasing if change else True) else -1

    @cached_property
    def link(self) -> Link:
        """The scale on which a statistic that is not a count has one spread at every truth."""
        return IDENTITY if self.counts else self._usual(1).link

    def spread(self, size: float) -> float:
        """Give that spread."""
        return float(self._usual(size).linked(self.link).bulk()[1])

    def support(self, size: Array) -> Array:
        """Give rows of the least and greatest statistics, on its link's scale; 0 with no data."""
        law = self._usual(size)
        lower, upper = law.inside() if self.counts else self.link.inside(1e-130)
        ends = self.link.forward(np.array(np.broadcast_arrays(lower, upper, size)[:2]))
        return np.where(size > 0, ends, 0.0)

    def window(self, thetas: Array, size: float, tail: float) -> Array:
        """Give the range of the statistic, on its link's scale, under values of the parameter."""

        def ends(thetas: Array, sizes: Array, _: Array) -> Array:
            low, high = extent(self.family.law_at(thetas, sizes).linked(self.link), tail)
            least, most = self.support(sizes)
            return np.clip(low, least, most) + 1j * np.clip(high, least, most)

        if not size:
            return np.zeros(2)
        thetas = np.clip(thetas, *self.family.parameters[0].link.inside(1e-100))
        found = self._windows.of(ends, *np.broadcast_arrays(thetas, size, tail))
        return np.array([found.real.min(), found.imag.max()])

    def expected(self, theta: Array, size: Array) -> tuple[Array, Array]:
        """Give the statistic's usual value and its spread, on its link's scale."""
        law = self.family.law_at(theta, size)
        mean = law.mean()
        return self.link.forward(mean), law.std() / self.link.slope(mean)

    def statistics(self, places: Array, size: Numbers) -> Array:
        """Carry points from the link's scale to the statistic's own."""
        return np.where(size > 0, self.link.inverse(places), 0.0)

    def posteriors(self, places: Array, size: Array) -> Univariate:
        """Give the batch of posteriors. Dear ones are kept, as a search asks for them again."""

        def afresh(places: Array, size: Array) -> Univariate:
            summaries = self.family.summaries_at(self.statistics(places, size), size)
            return self.study.posteriors(summaries)

        if self.study.update.cost == 1:
            return afresh(places, size)
        keys, latest = size + 1j * places, self._latest
        if latest is None or not np.isin(keys, latest[0]).all():
            distinct = np.unique(keys)
            self._latest = latest = distinct, afresh(distinct.imag, distinct.real)
        return latest[1].take(latest[0].shape, np.searchsorted(latest[0], keys))

    def bulk(self, places: Array, size: Array) -> tuple[Array, Array]:
        """Give a rough centre and spread of each posterior."""

        def both(places: Array, size: Array) -> Array:
            centre, spread = self.posteriors(places, size).bulk()
            return centre + 1j * spread

        found = self._bulks.of(both, places, size)
        return found.real, found.imag
