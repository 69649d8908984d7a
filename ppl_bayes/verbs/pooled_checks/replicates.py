"""The groups of a fit, simulated again at other effects."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from ...families.family import Family
from ...families.sample import Columns
from ...numerics import Array
from ...numerics.batches import Summary, chunks, joined
from ...updates.pooling.groups import OwnLikelihoods
from ...updates.pooling.pool import Pool

REPLICATES = 4000
_NUMBERS_AT_ONCE = 2**17


@dataclass(frozen=True, eq=False)
class Replicable:
    """A pool, with its family. ``columns`` gives one group's observations, by its number there."""

    family: Family[Any]
    pool: Pool
    columns: Callable[[int], Columns | None]

    @property
    def own(self) -> OwnLikelihoods:
        """The groups' own likelihoods."""
        return self.pool.hyper.groups.own

    def replicated(self, groups: Array, u: Array, rng: Generator) -> tuple[Array, Array]:
        """Give the estimates and precisions of replicates, at a row of links for each group."""
        # Groups of counts have many replicates in common, so several are estimated together.
        size, found = u.shape[1] * sum(field[0].size for field in self.own.summary), []
        for run in chunks(groups.shape, 1 + _NUMBERS_AT_ONCE // size):
            drawn = joined([self._redrawn(int(groups[i]), u[i], rng) for i in run])
            found.append(OwnLikelihoods(self.family, drawn).curves)
        estimate, precision = np.hstack(found).reshape(2, *u.shape)
        return estimate, precision

    def _redrawn(self, group: int, u: Array, rng: Generator) -> Summary:
        parameter = self.family.parameters[0]
        if not parameter.link.is_identity:  # farther out, no data could tell the effects apart
            u = np.clip(u, self._middle - 20, self._middle + 20)
        at = parameter.restated(parameter.name, parameter.link.inverse(u))
        return self.family.redraw(at, self.own.summaries(group), self.columns(group), rng)

    @cached_property
    def _middle(self) -> Array:
        return np.median(self.own.curves[0][self.own.informative])
