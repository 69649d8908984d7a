"""The types of what users pass and get."""

from collections.abc import Hashable, Iterable, Mapping, Set
from types import EllipsisType
from typing import TYPE_CHECKING, Literal, Protocol, TypeGuard

from numpy.random import Generator
from numpy.typing import ArrayLike

from ...numerics import Array
from ...numerics.functions import UserFunction
from ...numerics.imports import is_a

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

type Container = ArrayLike | pd.Series | pd.DataFrame | xr.DataArray | Iterable[object]
"""A value, or values in any container: a list, an array, a column, a DataArray."""

type Table = pd.DataFrame | Mapping[str, Container]
"""Columns by name: a pandas or Polars frame, or a mapping."""

type Answer = float | Array | xr.DataArray
"""A float for one data set, an array for a batch, and a DataArray for a labelled batch."""

type PsiLike = Hashable | UserFunction | None
"""A parameter's name, or a function of parameters."""

type Hypothesis = Container | tuple[Container, Container] | Set[Hashable] | str
"""A value, a closed interval ``(a, b)``, or a set of values."""

type Index = ArrayLike | slice | EllipsisType | tuple[ArrayLike | slice | EllipsisType, ...]
"""Positions in a batch, as for an array."""

type Seed = int | Generator | None


class Foreign(Protocol):
    """A distribution with its parameters set: this library's, SciPy's or PreliZ's."""

    def cdf(self, x: float, /) -> object:
        """Give P(X ≤ x)."""


type Prior = Foreign | Mapping[str, Foreign] | Literal["reference"]


def is_dataarray(value: object) -> "TypeGuard[xr.DataArray]":
    """Recognise a DataArray, without importing xarray."""
    return is_a(value, "xarray", "DataArray")


def is_frame(value: object, library: str = "pandas") -> "TypeGuard[pd.DataFrame]":
    """Recognise a library's data frame, without importing it."""
    return is_a(value, library, "DataFrame")


def is_series(value: object, library: str = "pandas") -> "TypeGuard[pd.Series]":
    """Recognise a library's column, without importing it."""
    return is_a(value, library, "Series")
