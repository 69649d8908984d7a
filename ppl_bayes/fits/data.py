"""The data of a fit: their summary, and the observations where the user gave them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..family import Columns, Family, Summary, select, spread
from ..inputs.labels import Labels, align, join
from ..inputs.sample import Sample
from ..numerics import Array, Shape
from ..numerics.batches import numbered


@dataclass(frozen=True, eq=False)
class Data:
    """A batch of data sets.

    Each of ``parts`` is a sample, with the position in it of every member of the batch, or -1.
    ``parts`` is None once any of the data came as summaries.
    """

    summary: Summary
    labels: Labels | None = None
    parts: tuple[tuple[Sample, Array], ...] | None = None

    @classmethod
    def read(
        cls, model: Family, data: Any, dim: Any, by: Any, missing: str, given: dict[str, Any]
    ) -> "Data":
        """Check what the user passed to ``fit``."""
        form, extra = model._summary_form, model._extra_columns
        name = type(model).__name__
        if unknown := set(given) - {*form, *extra}:
            options = ", ".join(("data", *extra, *form))
            raise TypeError(
                f"{name}.fit takes {options}, but it was given {unknown.pop()!r}. Use those names."
            )
        given = {key: value for key, value in given.items() if value is not None}
        if summaries := [key for key in given if key in form]:
            if data is not None or dim is not None or by is not None:
                raise ValueError(
                    f"fit takes observations or summaries, but it was given both: {summaries[0]} "
                    "with data, dim or by. Leave one out, or add the other with update()."
                )
            return cls(*model._from_summaries(**given))
        sample = model._read({"data": [] if data is None else data} | given, dim, by, missing)
        sample = replace(sample, columns=model._clean(sample))
        for column in sample.columns.values():
            column.flags.writeable = False
        positions = numbered(sample.shape)
        return cls(model._summarize(sample), sample.labels, ((sample, positions),))

    @property
    def shape(self) -> Shape:
        """The batch's shape."""
        return tuple(self.summary.n.shape)

    @property
    def dropped(self) -> int:
        """How many rows were left out, at the user's request, for a missing value."""
        return sum(sample.dropped for sample, _ in self.parts or ())

    def placed(self, shape: Shape, labels: Labels | None, positions: Array) -> "Data":
        """Put the members where ``join`` says. Position -1 is a member with no data."""
        if positions is None:
            if shape == self.shape:
                return self
            parts = self.parts and tuple((s, np.broadcast_to(at, shape)) for s, at in self.parts)
            return Data(spread(self.summary, shape), labels, parts)
        there = np.asarray(positions) >= 0
        summary = select(self.summary, self.shape, np.maximum(positions, 0))
        if not there.all():
            summary = summary._make(np.where(there.T, field.T, 0.0).T for field in summary)
        parts = self.parts and tuple(
            (s, np.where(there, at.flat[positions], -1)) for s, at in self.parts
        )
        return Data(summary, labels, parts)

    def member(self, position: int) -> "Data":
        """Select one data set."""
        return self.placed((), None, position) if self.shape else self

    def columns(self) -> Columns | None:
        """Give one data set's observations, or None if there are only summaries."""
        if self.parts is None:
            return None
        pieces = [sample.member(int(at)) for sample, at in self.parts if at >= 0]
        if len(pieces) == 1:
            return pieces[0]
        empty = {name: column[:0] for name, column in self.parts[0][0].columns.items()}
        return {
            name: np.concatenate([column, *(p[name] for p in pieces)])
            for name, column in empty.items()
        }

    def plus(self, model: Family, more: "Data") -> "Data":
        """Add more data. Labelled groups are matched by name, and may be new or absent."""
        labels: Labels | None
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
        return Data(model._merge(old.summary, new.summary), labels, parts)
