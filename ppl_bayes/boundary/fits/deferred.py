"""Numbers and results that wait to be computed, chunk by chunk."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from ...numerics.functions import Portable
from ..inputs.kinds import Answer, Container
from ..results.evidence import RelativeBelief
from ..results.region import Region
from ..results.result import Result, columns_of, with_columns
from .chunked import Chunked, Members, narrowed
from .exact import ExactFit

if TYPE_CHECKING:
    import xarray as xr


_TYPES: dict[str, DTypeLike] = {"passed": object, "bound": object}
"""The fields whose type the probe cannot show, as it has no data."""


@dataclass(frozen=True, eq=False)
class Deferred[T](Portable):
    """Something that can be made from the fit of any members of a chunked batch."""

    source: Chunked
    make: Callable[[ExactFit, Members], T]
    recomputed = ("probe",)

    def then[U](self, step: Callable[..., U], *arguments: object) -> "Deferred[U]":
        """Take a further step, whose labelled arguments are narrowed to the members at hand."""
        source, make = self.source, self.make
        placed = [source.placed(argument) for argument in arguments]

        def further(fit: ExactFit, members: Members) -> U:
            return step(make(fit, members), *(narrowed(each, members) for each in placed))

        return Deferred(source, further)

    @cached_property
    def probe(self) -> T:
        """What it is for one member with no data, which also finds bad arguments at once."""
        return self.make(self.source.probe, dict.fromkeys(self.source.dims, 0))

    def compute(self) -> T:
        """Load the whole batch, and make it."""
        return self.make(self.source.fit(self.source.arrays.compute()), {})

    def at(self, step: Callable[..., Answer], x: object, pairs: bool = True) -> "xr.DataArray":
        """Give the answers to a question at some points, as a Dask-backed array."""
        return self.then(step, self.source.points(x, pairs)).array()

    def arrays(
        self, fields: Callable[[T], Mapping[Any, Answer]], **types: DTypeLike
    ) -> "dict[Any, xr.DataArray]":
        """Give some of its numbers as Dask-backed arrays, which are computed together."""
        make, names = self.make, list(fields(self.probe))
        dtypes = [(_TYPES | types).get(np.ravel(name)[-1]) for name in names]
        found = self.source.ask(
            lambda fit, members: list(fields(make(fit, members)).values()), dtypes
        )
        return dict(zip(names, found, strict=True))

    def array(self) -> "xr.DataArray":
        """Give it as a Dask-backed array, where it is an array."""
        return self.arrays(lambda found: {"value": found})["value"]


def lazy_result[R: Result](deferred: Deferred[R], **types: DTypeLike) -> R:
    """Give a result whose columns are Dask-backed."""
    return with_columns(deferred.probe, deferred.arrays(columns_of, **types))


def extended[R: Result](kind: type[R], deferred: Deferred[Any], **more: object) -> R:
    """Give the same as a subclass, whose methods wait too."""
    return kind(**vars(lazy_result(deferred)) | more, deferred=deferred)  # type: ignore[call-arg]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LazyRegion(Region):
    """A batch of regions whose ends are Dask-backed. Their pieces load the whole batch."""

    deferred: Deferred[Region]

    @property
    def intervals(self) -> list[tuple[Answer, Answer]]:
        return self.deferred.compute().intervals

    @property
    def values(self) -> Answer:
        return self.deferred.then(attrgetter("values")).array()

    def contains(self, x: Container) -> Answer:
        return self.deferred.at(Region.contains, x)

    def __iter__(self) -> Iterator[Answer]:
        """Load the batch, to see that each member is one interval, and give the ends."""
        return iter(self.deferred.compute())


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LazyRelativeBelief(RelativeBelief):
    """Relative belief whose numbers are Dask-backed."""

    deferred: Deferred[RelativeBelief]

    def region(self, prob: float = 0.95) -> Region:
        return extended(LazyRegion, self.deferred.then(RelativeBelief.region, prob))

    def ratio(self, x: Container) -> Answer:
        return self.deferred.at(RelativeBelief.ratio, x)
