"""What every result is, and how results are joined, labelled and tabulated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ...numerics import Shape
from ...numerics.batches import stack
from ...numerics.estimate import Estimate
from ...numerics.text import number
from ..inputs.kinds import Answer, is_dataarray
from ..inputs.labels import Labels, dress
from .shown import MOST_MEMBERS, Card, Rows, Shown, member_rows

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Result(Shown):
    """An answer, with how it was found and its Monte Carlo standard error (0 when exact)."""

    method: str = "exact"
    mcse: Answer = 0.0

    columns: ClassVar[tuple[str, ...]] = ()
    """The fields that hold one value for each member of a batch."""
    measured: ClassVar[tuple[str, ...]] = ()
    """Those of them whose error is at most ``mcse``."""
    heading: ClassVar[str] = ""
    """What a batch of them is called."""

    @property
    def batch_shape(self) -> Shape:
        """The batch's shape, which is ``()`` for one data set."""
        return tuple(getattr(self.mcse, "shape", ()))

    def to_dataframe(self) -> "pd.DataFrame":
        """Give a table with one row for each member of the batch."""
        return table(columns_of(self))

    def sentence(self) -> str:
        """Say what one data set's result is."""
        raise NotImplementedError

    def details(self) -> Rows:
        """Give the numbers that the sentence leaves out."""
        return []

    def subject(self) -> str:
        """Say what a batch's table is of."""
        name = getattr(self, "kind", self.heading or type(self).__name__)
        if about := getattr(self, "hypothesis", getattr(self, "psi", "")):
            name += f" ({about})"
        return f"{name[0].upper()}{name[1:]}"

    def card(self) -> Card:
        notes = [] if self.method == "exact" else [f"Method: {self.method}."]
        if not self.batch_shape:
            return Card(self.sentence(), self.details(), notes)
        title = f"{self.subject()} for a batch of shape {self.batch_shape}"
        if getattr(self.mcse, "chunks", None):
            return Card(f"{title}, not computed yet")
        columns = self.printed_columns()
        members = range(min(prod(self.batch_shape), MOST_MEMBERS))
        header, rows = member_rows(columns, members, self.cell)
        return Card(title, rows, notes, header)

    def printed_columns(self) -> dict[str, Answer]:
        """Give the columns of a batch's printed table."""
        columns = columns_of(self)
        return columns if np.any(self.mcse) else {name: columns[name] for name in self.columns}

    def cell(self, column: str, value: object, position: int) -> str:
        """Write one of a member's values."""
        return number(value, digits=4)


def columns_of(result: Result) -> dict[str, Answer]:
    """Give the fields that hold one value for each member."""
    return {name: getattr(result, name) for name in (*result.columns, "mcse")}


def with_columns[R: Result](result: R, columns: Mapping[str, Any]) -> R:
    """Give the same result with other values in some columns."""
    return replace(result, **columns)


def dressed[R: Result](result: R, shape: Shape, labels: Labels | None) -> R:
    """Give each column the batch's shape and labels."""
    columns = columns_of(result)
    if shape:
        columns = {name: np.broadcast_to(v, shape) for name, v in columns.items()}
    elif result.mcse:
        bare = (name for name in result.measured if not isinstance(columns[name], Estimate))
        columns |= {name: Estimate(columns[name], result.mcse) for name in bare}
    return with_columns(result, {name: dress(v, labels) for name, v in columns.items()})


def stacked[R: Result](members: Sequence[R], shape: Shape) -> R:
    """Join the members' results into the batch's."""
    columns = {
        name: stack([getattr(m, name) for m in members], shape) for name in columns_of(members[0])
    }
    method = "; ".join(dict.fromkeys(m.method for m in members))
    return with_columns(replace(members[0], method=method), columns)


def table(columns: Mapping[str, Answer]) -> "pd.DataFrame":
    """Make a data frame from columns of one batch, indexed by its labels."""
    import pandas as pd

    if getattr(first := next(iter(columns.values())), "chunks", None):
        import dask

        (columns,) = dask.compute(dict(columns))
        first = next(iter(columns.values()))
    index = None
    if is_dataarray(first):
        index = first.to_series().index
    elif np.ndim(first) > 1:
        index = pd.MultiIndex.from_product(list(map(range, np.shape(first))))
    return pd.DataFrame({name: np.ravel(values) for name, values in columns.items()}, index=index)


def cells(frame: "pd.DataFrame", spread: str, most: int = 12) -> Rows:
    """Write the first rows of a table, with the digits that its column ``spread`` calls for."""
    rows = [
        (
            ", ".join(map(str, name)) if isinstance(name, tuple) else str(name),
            *(
                number(value, 0.0 if c == spread else row.get(spread, 0.0))
                for c, value in row.items()
            ),
        )
        for name, row in frame.head(most).iterrows()
    ]
    return rows + [("…",) * (frame.shape[1] + 1)] * (len(frame) > most)
