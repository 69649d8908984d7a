"""Results: frozen values whose numbers are floats for one data set and arrays for a batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from .formatting import brief, number
from .inputs.containers import is_a
from .inputs.labels import Labels, dress
from .numerics import Array, Shape
from .shown import Rows, Shown

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Result(Shown):
    """An answer, with how it was found and its Monte Carlo standard error (0 when exact)."""

    method: str = "exact"
    mcse: Any = 0.0

    _columns: ClassVar[tuple[str, ...]] = ()
    """The fields that hold one value for each member of a batch."""

    @property
    def batch_shape(self) -> Shape:
        """The batch's shape, which is ``()`` for one data set."""
        return () if isinstance(self.mcse, float) else tuple(self.mcse.shape)

    def _dressed(self, shape: Shape, labels: Labels | None) -> Self:
        """Give each column the batch's shape and labels."""
        columns = {name: getattr(self, name) for name in (*self._columns, "mcse")}
        if shape:
            columns = {name: np.broadcast_to(v, shape) for name, v in columns.items()}
        return replace(self, **{name: dress(v, labels) for name, v in columns.items()})

    @classmethod
    def _stacked(cls, members: Sequence[Self], shape: Shape) -> Self:
        """Join the members' results into the batch's."""
        columns: dict[str, Any] = {
            name: stack([getattr(member, name) for member in members], shape)
            for name in (*cls._columns, "mcse")
        }
        methods = "; ".join(dict.fromkeys(member.method for member in members))
        return replace(members[0], method=methods, **columns)

    def to_dataframe(self) -> "pd.DataFrame":
        """Give a table with one row for each member of the batch."""
        return table({name: getattr(self, name) for name in (*self._columns, "mcse")})

    def _sentence(self) -> str:
        """Say what one data set's result is."""
        raise NotImplementedError

    def _title(self) -> str:
        if self.batch_shape:
            return f"{type(self).__name__} for a batch of shape {self.batch_shape}"
        return self._sentence()

    def _details(self) -> Rows:
        return []

    def _rows(self) -> Rows:
        if self.batch_shape:
            return [(c, brief(np.ravel(getattr(self, c)), digits=4)) for c in self._columns]
        return self._details()

    def _notes(self) -> list[str]:
        return [] if self.method == "exact" else [f"Method: {self.method}."]


def stack(members: Sequence[Any], shape: Shape) -> Any:
    """Join one number, array or result for each member. The batch's axes come last."""
    if isinstance(members[0], Result):
        return type(members[0])._stacked(members, shape)
    if any(member is None or isinstance(member, str | tuple) for member in members):
        return objects(members).reshape(shape)
    joined = np.stack(np.broadcast_arrays(*members), axis=-1)
    return joined.reshape(joined.shape[:-1] + shape)


def first_members(batch: Any, describe: Callable[[int], str], most: int = 6) -> Rows:
    """Give a row for each of a batch's first members."""
    shape, labels = batch.batch_shape, batch._labels
    rows: Rows = [
        (labels.name(index) if labels else str(list(index)), describe(i))
        for i, index in zip(range(most), np.ndindex(shape), strict=False)
    ]
    return rows + [("…", f"{prod(shape) - most:,} more")] * (prod(shape) > most)


def objects(items: Sequence[Any]) -> Array:
    """Hold anything in an array, without NumPy looking inside it."""
    return np.fromiter(items, dtype=object, count=len(items))


def table(columns: dict[Any, Any]) -> "pd.DataFrame":
    """Make a data frame from columns of one batch, indexed by its labels."""
    import pandas as pd

    first = next(iter(columns.values()))
    index = None
    if is_a(first, "xarray", "DataArray"):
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
