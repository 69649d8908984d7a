"""Read the columns of any table as pandas Series that keep their meaning."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ....numerics.imports import is_a
from ....numerics.text import show
from ..containers import as_array, as_column, as_numbers
from ..labels import labelled
from ..observations import Observations, read

if TYPE_CHECKING:
    import pandas as pd

type Frame = dict[str, pd.Series]
"""Columns with no missing value, whose index is the row's position in the user's table."""

_WRITTEN_NUMBER = r"\s*[-+−(]?[$€£]?\s*\d[\d.,'\s]*[%$€£)]?\s*"  # as in 1,5 or $1,200 or 12%
_WRITTEN_DATE = r"\d+[-/.]\d+[-/.]\d+.*"


def names_in(name: str, frame: Any) -> list[str]:
    """Give the names of a table's columns."""
    return [str(key) for key in _keys(name, frame)]


def _keys(name: str, frame: Any) -> list[object]:
    if is_a(frame, "pyarrow", "Table"):
        return list(frame.column_names)
    if isinstance(frame, Mapping):
        return list(frame)
    if hasattr(frame, "__len__") and hasattr(frame, "columns"):
        return list(frame.columns)
    raise TypeError(
        f"{name} must be a data frame or a mapping of columns, but it is a "
        f"{type(frame).__name__}. Pass the table, computed if it is lazy."
    )


def read_table(
    name: str, frame: Any, wanted: Iterable[str], by: object = None, missing: str = "error"
) -> tuple[Frame, Observations]:
    """Give some columns, and a sample that holds the positions and groups of their rows."""
    import pandas as pd

    keys, names = _keys(name, frame), names_in(name, frame)

    def find(key: str) -> Any:
        if names.count(key) != 1:
            raise ValueError(
                f"{name} must have one column called {key!r}, but it has {names.count(key)} among "
                f"{', '.join(map(repr, names))}. Check the spelling."
            )
        return frame[keys[names.index(key)]]

    given = {key: find(key) for key in wanted}
    columns = {key: _series(f"column {key!r}", values) for key, values in given.items()}
    by = find(by) if isinstance(by, str) else by
    if isinstance(frame, Mapping):
        given = given or {key: find(key) for key in names[:1]}
        columns = _lined_up(given, columns)
        lengths = map(len, columns.values()) if columns else map(np.size, given.values())
        index = max((c.index for c in columns.values()), key=len, default=range(max([0, *lengths])))
        indexed = any(labelled(values) is not None for values in given.values())
    else:
        indexed = is_a(frame, "pandas", "DataFrame")
        index = frame.index if indexed else range(len(frame))
    rows = np.arange(len(index))
    gaps = {key: column.isna().to_numpy() for key, column in columns.items()}
    sample = read(
        {"data": pd.Series(rows, index) if indexed and by is not None else rows}
        | {f"column {key!r}": np.where(gap, np.nan, 0) for key, gap in gaps.items() if gap.any()},
        False,
        None,
        by,
        missing,
    )
    table = {key: column.set_axis(range(len(rows))) for key, column in columns.items()}
    if sample.dropped:
        table = {key: _without_gaps(column, sample.x) for key, column in table.items()}
    return {key: plain(c) for key, c in table.items()}, replace(sample, columns={"data": sample.x})


def _series(name: str, values: Any) -> "pd.Series":
    """Give one column, with its index and the order of its categories."""
    import pandas as pd

    if isinstance(getattr(values, "dtype", None), pd.ArrowDtype):
        return values.array.__arrow_array__().to_pandas().set_axis(values.index)
    if is_a(values, "pyarrow", "ChunkedArray") or is_a(values, "pyarrow", "Array"):
        return values.to_pandas()
    if isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(values)
    if is_a(values, "polars", "Series"):
        if is_a(values.dtype, "polars", "Enum"):
            order = values.dtype.categories.to_list()
            codes = values.to_physical().cast(int).fill_null(-1).to_numpy()
            return pd.Series(pd.Categorical.from_codes(codes, order, ordered=True))
        if getattr(values.dtype, "time_zone", None):
            values = values.to_list()  # NumPy has no time zones
    array = as_column(name, np.atleast_1d(as_array(name, values)))
    named = labelled(values)
    return pd.Series(array, None if named is None else named.get_index(named.dims[0]))


def _lined_up(given: Mapping[str, Any], columns: "dict[str, pd.Series]") -> Frame:
    """Match a mapping's columns by index where they have one. One value stands for every row."""
    indexed = [key for key in columns if labelled(given[key]) is not None]
    single = [key for key in columns if len(columns[key]) == 1 and not np.ndim(given[key])]
    bare = [key for key in columns if key not in indexed + single]
    if not (listed := indexed + bare):
        return columns
    index, lined = columns[listed[0]].index, {}
    for key, column in columns.items():
        if key in single:
            column = column.repeat(len(index))
        elif len(column) != len(index):
            raise ValueError(
                f"column {key!r} must have one value for each of the {len(index)} rows of "
                f"{listed[0]!r}, but it has {len(column)}. Take both from one table."
            )
        elif key in indexed and not column.index.equals(index):
            if bare or not (index.is_unique and index.isin(column.index).all()):
                raise ValueError(
                    f"column {key!r} must have the index of {listed[0]!r}, but they differ"
                    f"{f', and {bare[0]!r} has none' if bare else ''}. Take all from one table, "
                    "or pass bare arrays."
                )
            column = column.reindex(index)
        lined[key] = column.set_axis(index)
    return lined


def _without_gaps(column: "pd.Series", rows: np.ndarray) -> "pd.Series":
    """Keep some rows. Numbers that were text only for a dropped row, as of units, are numbers."""
    import pandas as pd

    kept = column.iloc[rows]
    if _is_text(column) and _are_numbers(kept.drop_duplicates()).all():
        return kept if _are_numbers(column.dropna()).all() else pd.to_numeric(kept)
    return kept


def plain(column: "pd.Series") -> "pd.Series":
    """Give numbers, booleans, text and dates one type each, however they were stored."""
    import pandas as pd

    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    held = pd.api.types.infer_dtype(column, skipna=False)
    if held == "boolean" and not column.hasnans:
        return column.astype(bool)
    if held == "integer" and not column.hasnans and not (column.abs() >= 2.0**63).any():
        return column.astype(np.int64)
    if held in ("integer", "boolean", "floating", "mixed-integer-float", "decimal", "empty"):
        return column.astype(float)
    if held in ("date", "datetime"):
        return pd.to_datetime(column)
    if held == "string":
        return column.astype(str).where(column.notna()) if column.hasnans else column.astype(str)
    try:
        return pd.Series(as_numbers("column", column), column.index)
    except TypeError:
        return column.astype(object)


def as_whole(column: "pd.Series") -> "pd.Series":
    """Give floats as integers if they all are, since one missing value makes a column floats."""
    if column.dtype.kind != "f":
        return column
    values = column.to_numpy()
    whole = (values == np.floor(values)).all() and (np.abs(values) <= 2**53).all()
    return column.astype(np.int64) if whole else column


def like(first: "pd.Series", name: str, column: "pd.Series") -> "pd.Series":
    """Give a later table's column the type that it had in the first."""
    import pandas as pd

    if isinstance(first.dtype, pd.CategoricalDtype):
        codes = among(f"column {name!r}", column, list(first.cat.categories))
        return pd.Series(pd.Categorical.from_codes(codes, dtype=first.dtype), column.index)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = plain(column.astype(object))
    if first.dtype.kind in "bif":
        require_numbers(f"column {name!r}", column)
        cast = column.astype(first.dtype) if first.dtype.kind != "i" else as_whole(column * 1)
        return cast if first.dtype.kind == "f" or (cast == column).all() else column
    was, now = (pd.api.types.infer_dtype(values) for values in (first, column))
    zones = {getattr(values.dtype, "tz", None) is None for values in (first, column)}
    if len(column) and not was.startswith("mixed") and (was != now or len(zones) > 1):
        raise TypeError(
            f"column {name!r} must hold values such as {show(first.iloc[0])}, as in the first "
            f"table, but it holds {show(column.iloc[0])}. Convert it."
        )
    cast = column.astype(first.dtype)
    return cast if (cast == column).all() else column


def among(name: str, column: "pd.Series", levels: list[object]) -> np.ndarray:
    """Give each value's place among the levels, and refuse one that has none."""
    codes, values = column.factorize(use_na_sentinel=False)
    place = {level: i for i, level in enumerate(levels)}
    places = np.array([place.get(value, -1) for value in values], int)[codes]
    if (places < 0).any():
        raise ValueError(
            f"{name} must be one of {', '.join(map(show, levels))}, but {cell(column, places < 0)}"
            ". The model has no coefficient for another category."
        )
    return places


def cell(column: "pd.Series", wrong: np.ndarray) -> str:
    """Name the first of some cells."""
    row = int(np.argmax(wrong))
    return f"{show(column.iloc[row])} is in row {column.index[row]}"


def _is_text(column: "pd.Series") -> bool:
    return column.dtype.kind == "O" and column.dtype.name != "category"


def _are_numbers(column: "pd.Series") -> np.ndarray:
    """Mark the cells that are numbers, or would be read as numbers."""
    import pandas as pd

    return pd.to_numeric(column.astype(object), errors="coerce").notna().to_numpy()


def require_numbers(name: str, column: "pd.Series", remedy: str = "") -> None:
    """Refuse a column that does not hold numbers, naming the cell that is most to blame."""
    if column.dtype.kind in "bif":
        return
    wrong = ~_are_numbers(column)
    if not wrong.any():
        wrong = np.array([isinstance(value, str) for value in column])
    held = "text" if isinstance(column.iloc[np.argmax(wrong)], str) else f"of type {column.dtype}"
    raise TypeError(
        f"{name} must hold numbers, but {cell(column, wrong)} and is {held}. Correct it, mark it "
        f"as missing, or convert the column to numbers.{remedy}"
    )


def refuse_spoiled(name: str, column: "pd.Series") -> None:
    """Refuse labels that look alike, and text that is mostly numbers unless a few are labels."""
    if not _is_text(column):
        return
    distinct = column.drop_duplicates()
    numbers, text = _are_numbers(distinct), distinct.astype(str).str
    if numbers.all() or text.fullmatch(_WRITTEN_DATE).all():
        spoiled = len(distinct) > max(10, len(column) / 2) or len(set(map(type, distinct))) > 1
    else:
        spoiled = np.mean(numbers | text.fullmatch(_WRITTEN_NUMBER)) >= 0.5
    if spoiled:
        require_numbers(f"column {name!r}", column, " If it holds categories, wrap it in C().")
    seen = text.strip().str.normalize("NFC")
    if (alike := distinct[seen.duplicated(keep=False)]).size:
        raise ValueError(
            f"column {name!r} must spell each category one way, but it holds "
            f"{', '.join(map(ascii, alike.iloc[:6]))}. Strip the spaces and unify the accents."
        )
