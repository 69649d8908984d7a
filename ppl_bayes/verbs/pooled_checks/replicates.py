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
from ...updates.pooling.groups import OwnLikelihoods
from ...updates.pooling.pool import Pool

REPLICATES = 4000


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

    def replicated(self, group: int, u: Array, rng: Generator) -> tuple[Array, Array]:
        """Give the estimate and its precision in a replicate of one group at each effect's link."""
        parameter = self.family.parameters[0]
        if not parameter.link.is_identity:  # farther out, no data could tell the effects apart
            u = np.clip(u, self._middle - 20, self._middle + 20)
        at = parameter.restated(parameter.name, parameter.link.inverse(u))
        drawn = self.family.redraw(at, self.own.summaries(group), self.columns(group), rng)
        return OwnLikelihoods(self.family, drawn).curves

    @cached_property
    def _middle(self) -> Array:
        return np.median(self.own.curves[0][self.own.informative])
