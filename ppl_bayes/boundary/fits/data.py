"""The data of a fit: their summary, and the observations where the user gave them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, Self

import numpy as np

from ...families.family import Family
from ...families.sample import Columns, Sample
from ...numerics import Array, Shape
from ...numerics.batches import Summary, numbered, rebuilt, select, spread
from ..inputs.labels import Labels, align, join, naming
from ..inputs.observations import Observations


@dataclass(frozen=True, eq=False)
class Data:
    """A batch of data sets.

    Each of ``parts`` is a sample, with the position in it of every member of the batch, or -1.
    ``parts`` is None once any of the data came as summaries.
    """

    summary: Summary
    labels: Labels | None = None
    parts: tuple[tuple[Sample, Array], ...] | None = None
    defaults: Mapping[str, float] = field(default_factory=dict)  # of the extra columns

    @classmethod
    def of(cls, family: Family[Any], sample: Observations) -> Self:
        """Check and summarize observations."""
        with naming(sample.labels):
            sample = replace(sample, columns=family.clean(sample))
            for column in sample.columns.values():
                column.flags.writeable = False
            summary = family.summarize_batch(sample)
        defaults = {name: extra.default for name, extra in family.extras.items()}
        return cls(summary, sample.labels, ((sample, numbered(sample.shape)),), defaults)

    @property
    def shape(self) -> Shape:
        """The batch's shape."""
        return tuple(self.summary.n.shape)

    @property
    def dropped(self) -> int:
        """How many rows were left out, at the user's request, for a missing value."""
        return sum(sample.dropped for sample, _ in self.parts or ())

    def placed(self, shape: Shape, labels: Labels | None, positions: Array | int | None) -> "Data":
        """Put the members where ``join`` says. Position -1 is a member with no data."""
        if positions is None:
            if shape == self.shape:
                return self
            parts = self.parts and tuple((s, np.broadcast_to(at, shape)) for s, at in self.parts)
            return Data(spread(self.summary, shape), labels, parts, self.defaults)
        there = np.asarray(positions) >= 0
        summary = select(self.summary, self.shape, np.maximum(positions, 0))
        if not there.all():
            summary = rebuilt(summary, (np.where(there.T, own.T, 0.0).T for own in summary))
        parts = self.parts and tuple(
            (s, np.where(there, at.flat[positions], -1)) for s, at in self.parts
        )
        return Data(summary, labels, parts, self.defaults)

    def member(self, position: int) -> "Data":
        """Select one data set."""
        return self.placed((), None, position) if self.shape else self

    def columns(self) -> Columns | None:
        """Give one data set's observations, or None if there are only summaries."""
        if self.parts is None:
            return None
        pieces = [sample.member(int(at)) for sample, at in self.parts if at >= 0]
        if len(pieces) == 1 == len(self.parts):
            return pieces[0]
        empty = {
            name: column[:0] for sample, _ in self.parts for name, column in sample.columns.items()
        }

        def filled(piece: Columns, name: str) -> Array:
            if name in piece:
                return piece[name]
            return np.full(len(piece["data"]), self.defaults[name])

        return {
            name: np.concatenate([column, *(filled(p, name) for p in pieces)])
            for name, column in empty.items()
        }

    def together(self) -> Sample:
        """Give all the observations as one sample."""
        each = [self.member(i).columns() or {} for i in range(prod(self.shape))]
        columns = {name: np.concatenate([own[name] for own in each]) for name in each[0]}
        group = np.repeat(np.arange(len(each)), [len(own["data"]) for own in each])
        return Sample(columns, group if self.shape else None, self.shape)

    def plus(self, family: Family[Any], more: "Data") -> "Data":
        """Add more data. Labelled groups are matched by name, and may be new or absent."""
        labels: Labels | None
        places: list[Array | None]
        if self.labels and more.labels:
            labels, found = align(
                {"the fit": self.labels.positions, "the new data": more.labels.positions},
                outer=True,
            )
            shape, places = labels.shape, [np.nan_to_num(at, nan=-1).astype(int) for at in found]
        elif (
            (self.labels or more.labels)
            and np.any(self.summary.n)
            and not (self.shape and more.shape)
        ):
            raise ValueError(
                "The new data must be grouped as the fit is, but only one of them has groups. "
                "Pass by= or dim= to both."
            )
        else:
            shape, labels, places = join(
                ("the fit", self.shape, self.labels), ("the new data", more.shape, more.labels)
            )
        old, new = (
            data.placed(shape, labels, at) for data, at in zip((self, more), places, strict=True)
        )
        parts = old.parts + new.parts if old.parts and new.parts else None
        if (summary := family.merge(old.summary, new.summary)) is None:
            summary = family.summarize_batch(replace(old, parts=parts).together())
        return Data(summary, labels, parts, self.defaults)
