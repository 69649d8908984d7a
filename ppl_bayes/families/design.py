"""From a formula and a table to a response and a design matrix, through formulaic."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..inputs.containers import as_numbers, show
from ..inputs.labels import is_a
from ..inputs.rules import FINITE
from ..inputs.sample import Sample, read
from ..numerics import Array


def parse(formula: str) -> Any:
    """Check a formula, which must have one response."""
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    if not isinstance(formula, str):
        raise TypeError(
            f"formula must be text, but formula={formula!r}. It comes first: RegressionModel('y ~ x', prior)."
        )
    try:
        parsed = Formula(formula)
    except FormulaicError as error:
        raise ValueError(f"formula must be valid, but {formula!r} is not: {error}") from None
    if len(getattr(parsed, "lhs", ())) != 1:
        raise ValueError(
            f"formula must have one response, but formula={formula!r}. Write it as 'y ~ x'."
        )
    return parsed


def _needed(formula: Any, frame: Any, name: str) -> dict[str, Any]:
    """Pick out the columns that a formula uses."""
    if not (hasattr(frame, "columns") or isinstance(frame, Mapping)):
        raise TypeError(
            f"{name} must be a data frame or a mapping of columns, but it is a {type(frame).__name__}. Pass the table."
        )
    names = list(getattr(frame, "columns", frame))
    used = sorted(
        {str(v) if v in names else str(v).split(".")[0] for v in formula.required_variables}
    )
    if absent := [column for column in used if column not in names]:
        raise ValueError(
            f"{name} must have every column that the formula uses, but {absent[0]!r} is not among "
            f"{', '.join(map(str, names))}. Check its spelling."
        )
    return {column: frame[column] for column in used}


def _complete(columns: dict[str, Any], by: Any, missing: str, length: int) -> tuple[Any, Sample]:
    """Give the rows that have every value, as a pandas frame, and how they are grouped."""
    import pandas as pd

    first = next(iter(columns.values()), None)
    rows = (
        pd.Series(np.arange(length), index=first.index)
        if is_a(first, "pandas", "Series")
        else np.arange(length)
    )
    sample = read(
        {"data": rows} | {f"column {name!r}": c for name, c in columns.items()},
        False,
        None,
        by,
        missing,
    )
    frame = pd.DataFrame(index=range(len(sample.x)))
    for name, column in columns.items():
        values = sample.columns[f"column {name!r}"]
        if isinstance(getattr(column, "dtype", None), pd.CategoricalDtype):
            frame[name] = pd.Categorical(values, dtype=column.dtype)
        elif values.dtype.kind in "OU" and all(isinstance(v, str) for v in set(values)):
            frame[name] = pd.Series(values, dtype=object)
        else:  # as floats, so that the square of a small integer cannot overflow
            numbers = as_numbers(f"column {name!r}", values)
            frame[name] = numbers.astype(
                np.int64
                if numbers.dtype.kind in "iu"
                and np.abs(numbers.astype(float)).max(initial=0) < 1000
                else float
            )
    return frame, sample


@dataclass(frozen=True, eq=False)
class Design:
    """A formula, with the categories and transforms that it learnt from the first table."""

    response: Any
    predictors: Any
    rows: Array  # of the first table, which planned samples repeat

    @classmethod
    def learn(cls, formula: Any, frame: Any) -> "Design":
        """Learn from a table's complete rows. It may lack the response."""
        import formulaic

        table, _ = _complete(
            columns := _needed(formula.rhs, frame, "data"), None, "drop", _length(frame, columns)
        )
        matrix = _guarded(
            lambda: formulaic.model_matrix(formula.rhs, table, na_action="ignore", context={})
        )
        return cls(formula.lhs, matrix.model_spec, np.asarray(matrix, float))

    @property
    def terms(self) -> tuple[str, ...]:
        """The coefficients' names."""
        return tuple(map(str, self.predictors.column_names))

    def _matrix(self, table: Any) -> Array:
        for factor, (kind, state) in self.predictors.encoder_state.items():
            column = factor.removeprefix("C(").split(",")[0].removesuffix(")")
            if kind.value == "categorical" and column in table:
                known = list(state["categories"])
                if unknown := [
                    value for value in table[column].unique().tolist() if value not in known
                ]:
                    raise ValueError(
                        f"column {column!r} must hold one of {', '.join(map(show, known))}, but it "
                        f"holds {show(unknown[0])}. The model has no coefficient for a new category."
                    )
        matrix = np.asarray(_guarded(lambda: self.predictors.get_model_matrix(table)), float)
        for term, values in zip(self.terms, matrix.T, strict=True):
            Sample({term: values}).require(term, FINITE)
        return matrix

    def at(self, frame: Any) -> Array:
        """Give the design matrix of new rows."""
        columns = _needed(self.predictors.formula, frame, "at")
        columns = {k: np.atleast_1d(v) if np.ndim(v) == 0 else v for k, v in columns.items()}
        return self._matrix(_complete(columns, None, "error", _length(frame, columns))[0])

    def sample(self, frame: Any, by: Any, missing: str) -> Sample:
        """Give the response as ``data`` and the matrix as ``design``."""
        import formulaic

        columns = _needed(self.response, frame, "data") | _needed(
            self.predictors.formula, frame, "data"
        )
        by = (
            frame[by]
            if isinstance(by, str | list)
            and all(isinstance(k, str) and k in frame for k in np.atleast_1d(by).tolist())
            else by
        )
        table, sample = _complete(columns, by, missing, _length(frame, columns))
        for name in self.response.required_variables & set(table):
            as_numbers(f"column {name!r}", table[name])
        y = np.asarray(
            _guarded(
                lambda: formulaic.model_matrix(self.response, table, na_action="ignore", context={})
            ),
            float,
        )
        return replace(sample, columns={"data": y[:, 0], "design": self._matrix(table)})


def _length(frame: Any, columns: dict[str, Any]) -> int:
    return (
        len(frame) if hasattr(frame, "columns") else max(map(np.size, columns.values()), default=1)
    )


def _guarded(evaluate: Any) -> Any:
    from formulaic.errors import FormulaicError

    try:
        return evaluate()
    except FormulaicError as error:
        raise ValueError(f"The formula must apply to the table, but it does not: {error}") from None
