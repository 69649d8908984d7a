"""The one number that sums up an arm's data: a count, a mean or a total time."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ....families.capabilities import OneStatistic
from ....laws.built.extent import extent
from ....laws.univariate import Univariate
from ....numerics import Array, Numbers, scalar
from ....numerics.batches import Summary
from ....numerics.memo import Kept
from ....numerics.warp import IDENTITY, Link
from ..study import Study


@dataclass(frozen=True, eq=False)
class Statistic:
    """How a study's statistic behaves at each size. A place is a value on its link's scale."""

    study: Study
    family: OneStatistic[Any]
    _windows: Kept[tuple[bytes, float, float], Array] = field(default_factory=lambda: Kept(5_000))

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
        rises = self._usual(1, 1).mean() > self._usual(1).mean()
        return self.study.rising if rises else -self.study.rising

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

    def bounded(self, size: float) -> bool:
        """Say whether the statistic has a greatest value."""
        return bool(not size or (self.counts and self.support(scalar(size))[1] < 1e100))

    def window(self, thetas: Array, size: float, tail: float) -> Array:
        """Give the range of places under some values of the parameter, but for a tail."""
        if not size:
            return np.zeros(2)
        key = thetas.tobytes(), float(size), tail
        if key not in self._windows:
            self.prepare_windows(thetas, np.array([size]), tail)
        return self._windows[key]

    def prepare_windows(self, thetas: Array, sizes: Array, tail: float) -> None:
        """Find and remember the windows at many sizes, which takes no longer than at one."""
        name = thetas.tobytes()
        new = np.array([n for n in np.unique(sizes) if n and (name, n, tail) not in self._windows])
        if not new.size:
            return
        inside = np.clip(thetas, *self.family.parameters[0].link.inside(1e-100))
        law = self.family.law_at(*np.broadcast_arrays(inside[:, None], new))
        low, high = extent(law.linked(self.link), tail)
        found = np.clip([low.min(axis=0), high.max(axis=0)], *self.support(new))
        self._windows.keep({(name, n, tail): own for n, own in zip(new, found.T, strict=True)})

    def expected(self, theta: Array, size: Array) -> tuple[Array, Array]:
        """Give the statistic's usual value and its spread, on its link's scale."""
        law = self.family.law_at(theta, size)
        mean = law.mean()
        return self.link.forward(mean), law.std() / self.link.slope(mean)

    def read(self, s: Summary) -> Array:
        """Give a row of some data sets' places, and a row of their sizes."""
        values, sizes = np.broadcast_arrays(*self.family.statistic(s))
        return np.array([self.link.forward(values), sizes], float)

    def values(self, places: Array, size: Numbers) -> Array:
        """Carry points from the link's scale to the statistic's own."""
        return np.where(size > 0, self.link.inverse(places), 0.0)
