"""Read users' observations, in one group or many."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from ...families.sample import Sample
from ...numerics import Array, Shape
from ...numerics.rules import BadMember, one_of
from ...numerics.text import show
from .containers import as_array, as_column, as_numbers, is_missing
from .kinds import Container
from .labels import UNNAMED, Labels, align, labelled, match, naming


@dataclass(frozen=True, eq=False)
class Observations(Sample):
    """A sample with the labels of its groups."""

    labels: Labels | None = None


def read(
    columns: dict[str, Container],
    numeric: bool,
    dim: str | None,
    by: Container | None,
    missing: str,
) -> Observations:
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
            each = len(flat["data"]) // max(prod(shape), 1)
            group = np.repeat(np.arange(prod(shape)), each)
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
        owner = () if "by" in lost else Sample({}, group, shape).owner(row)
        fault = f"{name} must have no missing value, but it has {gap.sum()}, the first in row {row}"
        with naming(labels):
            raise BadMember(
                fault, "Fill them in, or pass missing='drop' to leave those rows out.", owner
            )
    keep = ~np.any(list(lost.values()), axis=0) if lost else slice(None)
    kept = {
        name: np.array(array[keep], dtype=float if array.dtype.kind == "f" else None)
        for name, array in arrays.items()
    }
    dropped = len(arrays["data"]) - len(kept["data"])
    return Observations(kept, None if group is None else group[keep], shape, dropped, labels)


def _along(columns: dict[str, Container], dim: str) -> tuple[Labels | None, dict[str, Array]]:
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
        if not isinstance(column, xr.DataArray) and as_array(name, column).ndim == 1:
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
