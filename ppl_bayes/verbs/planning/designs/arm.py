"""One arm of a trial, and its posteriors where its data come to one number."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ....laws.univariate import Univariate
from ....numerics import Array
from ....numerics.memo import Memo
from ..study import Study
from .sheet import Sheets
from .statistic import Statistic


@dataclass(eq=False)
class Arm:
    """A study whose data arrive in stages. All but ``study`` needs it to have one statistic."""

    study: Study
    _bulks: Memo = field(default_factory=Memo)
    _latest: tuple[Array, Univariate] | None = None

    @cached_property
    def statistic(self) -> Statistic:
        """What sums up its data."""
        assert self.study.exact
        return Statistic(self.study, self.study.exact)

    @cached_property
    def sheets(self) -> Sheets | None:
        """Its posteriors on shared nodes, unless the prior has point masses."""
        law = self.study.law
        return None if isinstance(law, Univariate) and law.parts().atoms else Sheets(self.statistic)

    @property
    def dear(self) -> bool:
        """Whether a posterior takes more than a formula."""
        return self.study.update.cost > 1

    def posteriors(self, places: Array, size: Array) -> Univariate:
        """Give the batch of posteriors. Dear ones are kept, as a search asks for them again."""

        def afresh(places: Array, size: Array) -> Univariate:
            values = self.statistic.values(places, size)
            return self.study.posteriors(self.statistic.family.summaries_at(values, size))

        if not self.dear:
            return afresh(places, size)
        keys, latest = size + 1j * places, self._latest
        if latest is None or not np.isin(keys, latest[0]).all():
            distinct = np.unique(keys)
            self._latest = latest = distinct, afresh(distinct.imag, distinct.real)
        return latest[1].take(latest[0].shape, np.searchsorted(latest[0], keys))

    def bulk(self, places: Array, size: Array) -> tuple[Array, Array]:
        """Give a rough centre and spread of each posterior."""

        def both(places: Array, size: Array) -> Array:
            found = np.full((2, len(places)), np.nan)
            if self.dear and self.sheets:
                found = self.sheets.bulk(places, size)
            if (rest := np.isnan(found).any(axis=0)).any():
                found[0, rest], found[1, rest] = self.posteriors(places[rest], size[rest]).bulk()
            return found[0] + 1j * found[1]

        found = self._bulks.of(both, places, size)
        return found.real, found.imag
