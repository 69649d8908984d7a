"""Raw observations, in one group or many."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from ..numerics import Array, Shape
from .containers import as_array, as_column, as_numbers, is_missing, show
from .labels import UNNAMED, Labels, align, labelled, locate, match
from .rules import Rule, one_of


@dataclass(frozen=True, eq=False)
class Sample:
    """Columns of equal length. In a batch, ``group`` gives each row's member, by flat position.

    The observations are the column ``data``. Integers keep their type, to save memory, and are
    summed as floats, so that they never overflow.
    """

    columns: dict[str, Array]
    group: Array = None
    shape: Shape = ()
    labels: Labels | None = None
    dropped: int = 0

    @property
    def x(self) -> Array:
        """The observations."""
        return self.columns["data"]

    @cached_property
    def n(self) -> Array:
        """Each member's number of observations."""
        return np.float64(len(self.x)) if self.group is None else self.sum(None)

    def sum(self, values: Array) -> Array:
        """Add up a column within each member."""
        if self.group is None:
            return values.sum(dtype=float)
        totals = np.bincount(self.group, values, prod(self.shape))
        return totals.astype(float).reshape(self.shape)

    def spread(self, each: Array) -> Array:
        """Give each row its member's value."""
        return each if self.group is None else each.ravel()[self.group]

    def require(self, name: str, rule: Rule, values: Array = None) -> None:
        """Refuse the first row that breaks a rule; ``values`` stands in for the column."""
        ok = rule.test(self.columns[name] if values is None else values)
        if not ok.all():
            row = int(np.argmin(ok))
            raise ValueError(
                f"{name} must be {rule.text}, but {show(self.columns[name][row])} is in row "
                f"{row}{self.where(row)}. {rule.remedy}"
            )

    def where(self, row: int) -> str:
        """Name the member that a row belongs to."""
        if self.group is None:
            return ""
        return locate(tuple(map(int, np.unravel_index(self.group[row], self.shape))), self.labels)

    def member(self, position: int) -> dict[str, Array]:
        """Give one member's columns."""
        if self.group is None:
            return self.columns
        order, starts = self._sorted
        rows = order[starts[position] : starts[position + 1]]
        return {name: column[rows] for name, column in self.columns.items()}

    @cached_property
    def _sorted(self) -> tuple[Array, Array]:
        starts = np.concatenate([[0], np.cumsum(self.n, dtype=int)])
        return np.argsort(self.group, kind="stable"), starts


def read(columns: dict[str, Any], numeric: bool, dim: str | None, by: Any, missing: str) -> Sample:
    """Read the observations, and the columns that go with them, into a private copy."""
    one_of("missing", missing, ("error", "drop"))
    if dim is not None and by is not None:
        raise ValueError(f"dim and by must not both be given, but dim={dim!r}. Leave one out.")
    convert = as_numbers if numeric else as_array
    shape: Shape = ()
    group, labels = None, None
    if dim is not None:
        labels, flat = _along(columns, dim)
        arrays = {name: convert(name, column) for name, column in flat.items()}
        shape = labels.shape if labels else ()
        if labels:
            group = np.repeat(np.arange(prod(shape)), columns["data"].sizes[dim])
    else:
        data = columns["data"]
        x = as_column("data", convert("data", data))
        arrays = {"data": x} | {
            name: _beside(name, convert(name, _matched(name, column, data)), len(x))
            for name, column in columns.items()
            if name != "data"
        }
        if by is not None:
            group, labels = _groups(by, data, len(x))
            shape = labels.shape

    gaps = {name: is_missing(array) for name, array in arrays.items()}
    if group is not None:
        gaps["by"] = group < 0
    lost = {name: gap for name, gap in gaps.items() if gap.any()}
    if lost and missing == "error":
        name, gap = next(iter(lost.items()))
        row = int(np.argmax(gap))
        where = "" if name == "by" or "by" in lost else Sample({}, group, shape, labels).where(row)
        raise ValueError(
            f"{name} must have no missing value, but it has {gap.sum()}, the first in row "
            f"{row}{where}. Fill them in, or pass missing='drop' to leave those rows out."
        )
    keep = ~np.any(list(lost.values()), axis=0) if lost else slice(None)
    kept = {
        name: np.array(array[keep], dtype=float if array.dtype.kind == "f" else None)
        for name, array in arrays.items()
    }
    dropped = len(arrays["data"]) - len(kept["data"])
    return Sample(kept, None if group is None else group[keep], shape, labels, dropped)


def _along(columns: dict[str, Any], dim: str) -> tuple[Labels | None, dict[str, Array]]:
    """Flatten DataArrays so that each member's observations follow one another."""
    import xarray as xr

    data = columns["data"]
    if not isinstance(data, xr.DataArray):
        raise TypeError(
            f"data must be a DataArray when dim is given, but it is a {type(data).__name__}. "
            f"Wrap it: xr.DataArray(values, dims=('group', {dim!r}))."
        )
    one_of("dim", dim, data.dims)
    named = {}
    for name, column in columns.items():
        if (own := labelled(column)) is not None and not isinstance(column, xr.DataArray):
            own = match({"data": data, name: own})[1]
            column = own if set(own.dims) <= set(data.dims) else column
        if not isinstance(column, xr.DataArray) and np.ndim(column) == 1:
            column = xr.DataArray(_beside(name, as_array(name, column), data.sizes[dim]), dims=dim)
        named[name] = xr.DataArray(column)
        if extra := set(named[name].dims) - set(data.dims):
            raise ValueError(
                f"{name} must have only the dimensions of data, {data.dims}, but it has "
                f"{extra.pop()!r}. Pass a DataArray that is labelled like the data."
            )
    named["data"] = data = data.transpose(..., dim)
    arrays = align(named)[1] if len(named) > 1 else [data.values]
    members = data.isel({dim: slice(0, 0)}).count(dim)
    flat = {name: array.reshape(-1) for name, array in zip(named, arrays, strict=True)}
    return Labels.like(members) if members.ndim else None, flat


def _matched(name: str, column: Any, data: Any) -> Any:
    """Put a labelled column in the order of labelled data."""
    own, theirs = labelled(column), labelled(data)
    if own is None or theirs is None or own.ndim > 1 or theirs.ndim > 1:
        return column
    if not (own.indexes and theirs.indexes):
        return column
    index, wanted = own.get_index(own.dims[0]), theirs.get_index(theirs.dims[0])
    if index.equals(wanted):
        return column
    rows = index.get_indexer(wanted) if index.is_unique else np.array([-1])
    if (rows < 0).any():
        raise ValueError(
            f"{name} must have one value for each label of data, but their indexes differ at "
            f"{show(wanted[int(np.argmin(rows))])}. Take both from one table, or pass bare arrays."
        )
    return column.iloc[rows] if hasattr(column, "iloc") else column[rows]


def _beside(name: str, column: Array, length: int) -> Array:
    """Give a column as long as the data; one value stands for every row."""
    if column.ndim == 0:
        return np.broadcast_to(column, length)
    column = as_column(name, column)
    if len(column) != length:
        raise ValueError(
            f"{name} must have one value for each of the {length} observations, but it has "
            f"{len(column)}. Take both from one table."
        )
    return column


def _groups(by: Any, data: Any, length: int) -> tuple[Array, Labels]:
    """Number the groups, with -1 for a missing key. Each column of ``by`` is a dimension."""
    import pandas as pd
    import xarray as xr

    if isinstance(by, str):
        raise TypeError(f"by must be a column of groups, but by={by!r}. Pass frame[{by!r}].")
    group, coords = np.zeros(length, int), []
    several = (
        isinstance(by, list) and by and all(hasattr(key, "name") and np.ndim(key) for key in by)
    )
    for key in (
        [by[name] for name in by.columns] if hasattr(by, "columns") else by if several else [by]
    ):
        key = _matched("by", key, data)
        # pandas' and Polars' categorical types also list the groups that have no rows.
        listed: Any = getattr(getattr(key, "dtype", None), "categories", None)
        values = _beside("by", as_array("by", key), length)
        keys = pd.Categorical(values, list(listed) if hasattr(listed, "to_list") else None)
        known = (group >= 0) & (keys.codes >= 0)
        group = np.where(known, group * len(keys.categories) + keys.codes, -1)
        name = getattr(key, "name", None)
        coords.append((UNNAMED if name in (None, "") else str(name), np.asarray(keys.categories)))
    empty = np.zeros([len(index) for _, index in coords])
    return group, Labels.like(xr.DataArray(empty, coords=coords))
