"""Turn whatever holds a user's values into a NumPy array."""

from collections.abc import Iterator, Mapping, Set, ValuesView
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from ...numerics import Array
from ...numerics.text import show
from .kinds import Container, is_series


def as_array(name: str, values: Container) -> Array:
    """Give the values as they are, with None or nan for those that are missing."""
    if isinstance(values, Set | Mapping):
        raise TypeError(
            f"{name} must be a sequence of values, but it is a {type(values).__name__}, which "
            "keeps no order or repeats. Pass a list, an array or a column."
        )
    if isinstance(values, Iterator | ValuesView):
        values = list(values)
    if is_series(values, "polars") and values.dtype.is_integer() and values.has_nulls():
        values = values.to_list()  # as floats, large keys would merge
    if isinstance(values, np.ma.MaskedArray):
        gap: Any = np.nan if values.dtype.kind in "biuf" else None
        return np.where(values.mask, gap, values.data)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(
            f"{name} must have one shape, but its rows differ in length. For ragged groups, "
            "pass one long column with by=."
        ) from error
    if array.dtype.kind in "USc" and isinstance(values, list | tuple):
        return np.asarray(values, dtype=object)  # NumPy would turn the sound values to text too
    return array


def is_missing(array: Array) -> Array:
    """Mark the missing values."""
    if array.dtype.kind == "O":
        import pandas as pd

        return np.asarray(pd.isna(array))
    return np.isnan(array) if array.dtype.kind == "f" else np.zeros(array.shape, bool)


def as_numbers(name: str, values: Container) -> Array:
    """Give the values as real numbers, with nan for those that are missing."""
    array = as_array(name, values)
    if array.dtype.kind in "biuf":
        return array
    missing = is_missing(array)
    present = array[~missing]
    real = (Real, Decimal, np.bool_)
    wrong = {kind for kind in set(map(type, present)) if not issubclass(kind, real)}
    if wrong or (array.dtype.kind == "m" and array.size):
        shown = next(
            (v for v in present if type(v) in wrong and getattr(v, "imag", None) != 0), present[0]
        )
        raise TypeError(
            f"{name} must hold real numbers, but it holds {show(shown)} "
            f"({type(shown).__name__.rstrip('_')}). Convert the values to numbers first."
        )
    numbers = np.full(array.shape, np.nan)
    numbers[~missing] = present.astype(float)
    return numbers


def as_column(name: str, array: Array) -> Array:
    """Give one dimension of values, from that or from a table with one column."""
    if array.ndim > 2 or (array.ndim == 2 and array.shape[1] != 1):
        raise ValueError(
            f"{name} must have one dimension or one column, but its shape is {array.shape}. "
            "Select a column; for a batch, pass a DataArray with dim=, or one column with by=."
        )
    return array.reshape(-1)
