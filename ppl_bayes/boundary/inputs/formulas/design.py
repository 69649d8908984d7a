"""From a formula and a table to a response and a design matrix, through formulaic."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ....numerics import Array
from ....numerics.rules import FINITE
from ..observations import Observations
from .excerpt import Tabled
from .factor import Evaluated, Factor
from .formula import Expression, Formula
from .tables import Frame, among, as_whole, cell, like, names_in, read_table, require_numbers

if TYPE_CHECKING:
    from formulaic import ModelMatrix, ModelSpec
    from formulaic.parser.types import Term

_MOST_ROWS = 1_000_000  # kept from the first table, for planning


@dataclass(frozen=True, eq=False)
class Design:
    """A formula, with the types, categories and transforms that it learnt from the first table."""

    formula: Formula
    predictors: tuple[Factor, ...]
    spec: "ModelSpec"  # formulaic's, which turns the predictors' values into columns
    types: Frame  # examples of each column
    rows: Array  # of the first table, which planned samples repeat
    response: Factor | None = None  # until a table has it

    @classmethod
    def learn(
        cls, formula: Formula, frame: object, by: object = None, planned: bool = False
    ) -> "Design":
        """Learn from the rows that a fit would keep; a ``planned`` row needs no response."""
        formula, names = formula.in_calling_scope(), names_in("data", frame)
        response, terms = formula.sides([n for n in names if not (isinstance(by, str) and n == by)])
        expressions = {
            factor.expr: formula.expression(factor, names)
            for term in terms
            for factor in term.factors
            if factor.eval_method.value != "literal"
        }
        wanted = _columns(expressions.values())
        observed = [] if planned else [name for name in response.columns if name in names]
        table, sample = read_table("data", frame, wanted + observed, by, "drop")
        if observed and not len(sample.x):
            table, sample = read_table("data", frame, wanted, by, "drop")
        if sample.dropped and not len(sample.x):
            raise ValueError(
                f"data must have a complete row, but each has a missing value among "
                f"{', '.join(map(repr, wanted))}. Fill them in, or leave out the empty column."
            )
        table = {name: as_whole(table[name]) for name in wanted}
        learnt = {name: Factor.learn(each, table) for name, each in expressions.items()}
        values = {name: found for name, (_, found) in learnt.items()}
        spec = _specification(terms, values)
        rows = _matrix(spec, values, sample.x)
        if len(rows) > _MOST_ROWS:
            rows = rows[:: 1 + len(rows) // _MOST_ROWS].copy()
        predictors = tuple(factor for factor, _ in learnt.values())
        design = cls(formula, predictors, spec, _examples(table), rows)
        return design._answered(response, frame, by)

    def with_response(self, frame: object, by: object = None) -> "Design":
        """Learn the response's transforms from this table, unless an earlier one had it."""
        if self.response:
            return self
        response, _ = self.formula.in_calling_scope().sides(names_in("data", frame))
        return self._answered(response, frame, by)

    def _answered(self, response: Expression, frame: object, by: object) -> "Design":
        if response.code not in response.aliases:  # a bare column has nothing to learn
            with suppress(TypeError, ValueError):  # only a fit needs it, and will say what is wrong
                wanted = [*self._wanted, *response.columns]
                table, sample = read_table("data", frame, wanted, by, "drop")
                table = {name: as_whole(table[name]) for name in response.columns}
                if len(sample.x):
                    factor, types = _response(response, table), _examples(table) | self.types
                    return replace(self, response=factor, types=types)
        return self

    @property
    def terms(self) -> tuple[str, ...]:
        """The coefficients' names."""
        return tuple(map(str, self.spec.column_names))

    @property
    def factors(self) -> dict[str, tuple[str, ...]]:
        """The coefficients of each term of the formula. ``C(g)`` also goes by ``g``."""
        bare = {factor.expression.name: factor.expression.bare for factor in self.predictors}
        written, short = {}, {}
        for term, _, columns in self.spec.structure:
            parts = [factor.expr for factor in term.factors] if term.degree else ["Intercept"]
            written[":".join(parts)] = tuple(columns)
            short[":".join(bare.get(part, part) for part in parts)] = tuple(columns)
        return written | {name: each for name, each in short.items() if name not in written}

    @property
    def _wanted(self) -> list[str]:
        return _columns(factor.expression for factor in self.predictors)

    def _typed(self, table: Frame) -> Frame:
        return table | {k: like(v, k, table[k]) for k, v in self.types.items() if k in table}

    def _design(self, table: Frame, rows: Array) -> Array:
        values = {factor.expression.name: factor.on(table) for factor in self.predictors}
        return _matrix(self.spec, values, rows)

    def at(self, frame: object) -> Array:
        """Give the design matrix of new rows."""
        table, sample = read_table("at", frame, self._wanted)
        return self._design(self._typed(table), sample.x) if len(sample.x) else self.rows[:0]

    def sample(self, frame: object, by: object, missing: str) -> Observations:
        """Give the response as ``data`` and the matrix as ``design``."""
        known = self.response
        wanted = known.expression if known else self.formula.sides(names_in("data", frame))[0]
        table, sample = read_table("data", frame, [*wanted.columns, *self._wanted], by, missing)
        if not len(sample.x):
            return replace(sample, columns={"data": np.empty(0), "design": self.rows[:0]})
        table = self._typed(table)
        y = (known or _response(wanted, table)).on(table).held.reshape(-1)
        _require_finite([wanted.name], y[:, None], sample.x)
        sample = replace(sample, columns={"data": y, "design": self._design(table, sample.x)})
        return Tabled.of(sample, self, wanted.name, {name: table[name] for name in self._wanted})

    @property
    def categories(self) -> set[str]:
        """The columns that enter as categories, even if they hold numbers."""
        states = self.spec.encoder_state
        coded = {name for name, (_, state) in states.items() if state.get("categories") is not None}
        return {f.expression.bare for f in self.predictors if f.expression.name in coded}

    @property
    def baselines(self) -> dict[str, str]:
        """For each factor whose terms are differences, the category that they are measured from."""
        found, terms = {}, ":".join(self.terms)
        for name, (_, state) in self.spec.encoder_state.items():
            if (levels := state.get("categories")) is not None:
                left = [str(level) for level in levels if f"{name}[T.{level}]" not in terms]
                if len(left) == 1 < len(levels):
                    found[name] = left[0]
        return found


def _columns(expressions: Iterable[Expression]) -> list[str]:
    return list(dict.fromkeys(name for each in expressions for name in each.columns))


def _examples(table: Frame) -> Frame:
    """Keep enough of each column to tell its type."""
    return {
        name: column.drop_duplicates() if column.dtype == object else column.iloc[:1].copy()
        for name, column in table.items()
        if len(column)
    }


def _response(expression: Expression, table: Frame) -> Factor:
    if name := expression.aliases.get(expression.code):
        require_numbers(f"column {name!r}", table[name])
    factor, values = Factor.learn(expression, table)
    if values.categorical or values.held.size != len(values.held):
        raise TypeError(
            f"The response must be one number for each row, but {expression.name} gives "
            f"{'categories' if values.categorical else 'several'}. Model one column of numbers."
        )
    return factor


def _specification(terms: "list[Term]", values: dict[str, Evaluated]) -> "ModelSpec":
    """Have formulaic lay out the columns, for factors that it is to look up and not evaluate."""
    from formulaic import ModelSpec
    from formulaic.parser import types

    def looked_up(factor: types.Factor) -> types.Factor:
        return types.Factor(factor.expr, eval_method="lookup") if factor.expr in values else factor

    terms = [types.Term(map(looked_up, term.factors)) for term in terms]
    spec = ModelSpec(formula=terms, na_action="ignore")
    empty = {name: each._replace(held=each.held[:0]) for name, each in values.items()}
    spec = _encoded(spec, empty, 0).model_spec
    if twice := [name for name in spec.column_names if spec.column_names.count(name) > 1]:
        raise ValueError(
            f"Terms must have different names, but two are called {twice[0]!r}. Rename that column."
        )
    return spec


def _encoded(spec: "ModelSpec", values: dict[str, Evaluated], length: int) -> "ModelMatrix":
    import pandas as pd
    from formulaic.errors import FormulaicError
    from formulaic.materializers.types import FactorValues

    context = {name: FactorValues(each.held, each.metadata) for name, each in values.items()}
    try:
        return spec.get_model_matrix(pd.DataFrame(index=range(length)), context)
    except FormulaicError as error:
        raise ValueError(f"The formula must apply to the table, but it does not: {error}") from None


def _matrix(spec: "ModelSpec", values: dict[str, Evaluated], rows: Array) -> Array:
    """Encode values. Left alone, formulaic would take an unknown category for the first."""
    import pandas as pd

    values = dict(values)
    for name, (kind, state) in spec.encoder_state.items():
        if (levels := state.get("categories")) is not None:
            codes = among(name, pd.Series(values[name].held, rows), levels)
            values[name] = values[name]._replace(held=pd.Categorical.from_codes(codes, levels))
        elif kind.value == "numerical" and values[name].categorical:
            require_numbers(name, pd.Series(values[name].held, rows))
    with np.errstate(all="ignore"):
        matrix = np.asarray(_encoded(spec, values, len(rows)), float)
    _require_finite(spec.column_names, matrix, rows)
    return matrix


def _require_finite(names: Iterable[str], matrix: Array, rows: Array) -> None:
    import pandas as pd

    if not np.isfinite(matrix).all():
        for name, column in zip(names, matrix.T, strict=True):
            if (wrong := ~np.isfinite(column)).any():
                where = cell(pd.Series(column, rows), wrong)
                raise ValueError(f"{name} must be finite, but {where}. {FINITE.remedy}")
