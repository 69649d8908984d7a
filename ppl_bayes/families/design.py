"""From a formula and a table to a response and a design matrix, through formulaic."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..inputs.containers import as_numbers, is_a, show
from ..inputs.rules import FINITE
from ..inputs.sample import Sample, read
from ..numerics import Array

_MOST_ROWS = 1_000_000  # kept from the first table, for planning


def parse(formula: str) -> Any:
    """Check a formula, which must have one response."""
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    if not isinstance(formula, str):
        raise TypeError(
            f"formula must be text, but formula={formula!r}. It comes first: RegressionModel('y ~ "
            "x', prior)."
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


def _columns_in(formula: Any) -> dict[str, bool]:
    """Give the names that a formula reads, and whether each is inside ``C(...)``.

    formulaic's own list leaves out the arguments of transforms that learn from the data.
    """
    found: dict[str, bool] = {}
    for factor in (factor for term in formula for factor in term.factors):
        if factor.eval_method.value == "lookup":
            found.setdefault(factor.expr, False)
        elif factor.eval_method.value == "python":
            nodes = list(ast.walk(ast.parse(re.sub("`.*?`", "0", factor.expr))))
            called = [node.func for node in nodes if isinstance(node, ast.Call)]
            names = [node.id for node in nodes if isinstance(node, ast.Name) and node not in called]
            names += re.findall("`(.*?)`", factor.expr)
            found |= {name: found.get(name) or factor.expr.startswith("C(") for name in names}
    return found


def _complete(
    formulas: list[Any], frame: Any, name: str, by: Any = None, missing: str = "error"
) -> tuple[Any, Sample]:
    """Give the columns that formulas read, as a pandas frame, and how their rows are grouped."""
    import pandas as pd
    from formulaic.transforms import TRANSFORMS

    if not (hasattr(frame, "columns") or isinstance(frame, Mapping)):
        raise TypeError(
            f"{name} must be a data frame or a mapping of columns, but it is a "
            f"{type(frame).__name__}. Pass the table."
        )
    held = list(getattr(frame, "columns", frame))
    used = {key: coded for formula in formulas for key, coded in _columns_in(formula).items()}
    if absent := [key for key in used if key not in held and key not in TRANSFORMS]:
        raise ValueError(
            f"{name} must have every column that the formula uses, but {absent[0]!r} is not among "
            f"{', '.join(map(str, held))}. Check its spelling."
        )
    columns = {f"column {key!r}": frame[key] for key in used if key in held}
    length = (
        len(frame) if hasattr(frame, "columns") else max(map(np.size, columns.values()), default=1)
    )
    rows = (
        pd.Series(np.zeros(length, bool), frame.index)
        if is_a(frame, "pandas", "DataFrame")
        else np.zeros(length, bool)
    )
    sample = read({"data": rows} | columns, False, None, by, missing)
    table: dict[str, Any] = {}
    for key in (key for key in used if key in held):
        values, kind = sample.columns[f"column {key!r}"], getattr(frame[key], "dtype", None)
        if isinstance(kind, pd.CategoricalDtype):
            table[key] = pd.Categorical(values, dtype=kind)
        elif values.dtype.kind in "OU" and all(isinstance(value, str) for value in set(values)):
            table[key] = pd.Series(values, dtype=object)
        else:  # floats, whose powers cannot overflow; but a category's code keeps its spelling
            numbers = as_numbers(f"column {key!r}", values).astype(float, copy=False)
            table[key] = numbers.astype(int) if used[key] and not (numbers % 1).any() else numbers
    return pd.DataFrame(table, range(len(sample.x)), copy=False), replace(sample, columns={})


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

        table, _ = _complete([formula.rhs], frame, "data", missing="drop")
        matrix = _guarded(
            lambda: formulaic.model_matrix(formula.rhs, table, na_action="ignore", context={})
        )
        rows = np.array(matrix.iloc[:: 1 + len(table) // _MOST_ROWS], float)
        return cls(formula.lhs, matrix.model_spec, rows)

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
                        f"holds {show(unknown[0])}. The model has no coefficient for a new "
                        "category."
                    )
        matrix = np.asarray(_guarded(lambda: self.predictors.get_model_matrix(table)), float)
        for term, values in zip(self.terms, matrix.T, strict=True):
            Sample({term: values}).require(term, FINITE)
        return matrix

    def at(self, frame: Any) -> Array:
        """Give the design matrix of new rows."""
        return self._matrix(_complete([self.predictors.formula], frame, "at")[0])

    def sample(self, frame: Any, by: Any, missing: str) -> Sample:
        """Give the response as ``data`` and the matrix as ``design``."""
        import formulaic

        if isinstance(by, str) and by in frame:
            by = frame[by]
        table, sample = _complete(
            [self.response, self.predictors.formula], frame, "data", by, missing
        )
        for key in set(_columns_in(self.response)) & set(table):
            as_numbers(f"column {key!r}", table[key])
        y = _guarded(
            lambda: formulaic.model_matrix(self.response, table, na_action="ignore", context={})
        )
        return replace(
            sample, columns={"data": np.asarray(y, float)[:, 0], "design": self._matrix(table)}
        )


def _guarded(evaluate: Any) -> Any:
    from formulaic.errors import FormulaicError

    try:
        return evaluate()
    except FormulaicError as error:
        raise ValueError(f"The formula must apply to the table, but it does not: {error}") from None
