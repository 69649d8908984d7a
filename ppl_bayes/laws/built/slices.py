"""Lines through a posterior found by quadrature, along which its tails can be followed."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np

from ...numerics import Array
from ..formulas.continuous import Normal
from ..joint import LARGEST_LOG, Assembled
from ..univariate import Univariate
from .integrated import EDGE, Integrated


class Slices(Assembled):
    """One posterior as its sources only roughly, but with its own density along each of them."""

    law: Integrated

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        return self.law.coordinates

    @cached_property
    def sources(self) -> Sequence[Univariate]:
        spreads = np.linalg.norm(self.law.factors[0], axis=-1)
        free = dict(
            zip(self.law.origin.links, map(Normal, self.law.centres[0], spreads), strict=True)
        )
        return [free.get(i, law) for i, law in enumerate(self.law.origin.laws)]

    def assemble(self, values: Sequence[Array], limit: float = LARGEST_LOG) -> Array:
        return self.law.origin.assemble(values, limit)

    def source_given(self, index: int, values: Sequence[Array]) -> Univariate:
        rough, free = self.sources[index], list(self.law.origin.links)
        point = np.array([values[i] for i in free])
        return _Slice(rough.mean(), rough.std(), self.law, point, free.index(index))


class _Slice(Normal):
    """The joint density along one link, less a constant. A normal law says where it lies."""

    law: Integrated
    point: Array
    axis: int
    shared = ("point",)

    def logpdf(self, u: Array) -> Array:
        points = np.where(
            np.arange(len(self.point)) == self.axis, np.asarray(u)[..., None], self.point
        )
        link = list(self.law.origin.links.values())[self.axis]
        known = np.abs(u) <= (1e50 if link.is_identity else EDGE)
        return np.where(known, np.fmax(self.law.linked_logpdf(points), -np.inf), -np.inf)
