"""Evaluate one factor of a formula, so that a row has the same value in whatever table it is."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ....numerics import Array
from ....numerics.functions import Portable
from .formula import Expression
from .tables import Frame, plain, refuse_spoiled, require_numbers

if TYPE_CHECKING:
    import pandas as pd
    from formulaic.materializers.types.factor_values import FactorValuesMetadata

_WITNESSES = 200  # rows of the first table on which every later evaluation is checked

type State = dict[str, object]


class Evaluated(NamedTuple):
    """A factor's floats, in one column or several, or its categories; and how to encode them."""

    held: "Array | pd.Categorical"
    metadata: "FactorValuesMetadata"
    state: State

    @property
    def categorical(self) -> bool:
        """Whether the values are categories."""
        return not isinstance(self.held, np.ndarray)

    @property
    def numbers(self) -> Array:
        """The floats, or the categories' codes."""
        return self.held if isinstance(self.held, np.ndarray) else self.held.codes

    def at(self, rows: Array | slice) -> Array:
        """Give some rows' values."""
        return np.asarray(self.held[rows], object if self.categorical else float)


@dataclass(frozen=True, eq=False)
class Factor(Portable):
    """An expression, with the state, the encoding and some rows of the first table."""

    expression: Expression
    state: State
    metadata: "FactorValuesMetadata"
    witnesses: Frame
    expected: Array

    @classmethod
    def learn(cls, expression: Expression, table: Frame) -> "tuple[Factor, Evaluated]":
        """Evaluate on the first table, and refuse values that depend on the other rows."""
        table = {name: table[name] for name in expression.columns}
        values = _evaluate(expression, table, {})
        # Text that became categories unasked, or compared equal to nothing, may be spoiled.
        unasked = values.categorical and values.metadata.encoder is None
        if unasked or not (values.categorical or (values.held != values.held[:1]).any()):
            for name, column in table.items():
                refuse_spoiled(name, column)
        if not (expression.computes and len(values.held)):
            return cls(expression, values.state, values.metadata, {}, np.empty(0)), values
        ends = _extremes(table, values)
        rows = np.union1d(ends, np.arange(0, len(values.held), 1 + len(values.held) // _WITNESSES))
        factor = cls(expression, values.state, values.metadata, _take(table, rows), values.at(rows))
        for some in (rows[:0:-1], *(np.array([row, row]) for row in ends)):
            factor._confirm(_take(table, some), values.at(some))
        return factor, values

    def on(self, table: Frame) -> Evaluated:
        """Evaluate on a later table, and check its rows beside those of the first."""
        import pandas as pd

        table = {name: table[name] for name in self.expression.columns}
        values = _evaluate(self.expression, table, self.state)
        if self.witnesses:
            rows = _extremes(table, values)
            both = {k: pd.concat([v.iloc[rows], self.witnesses[k]]) for k, v in table.items()}
            if values.held.shape[1:] != self.expected.shape[1:]:
                raise self._unsteady()
            self._confirm(both, np.concatenate([values.at(rows), self.expected]))
        return values._replace(metadata=self.metadata)

    def _confirm(self, table: Frame, expected: Array) -> None:
        if not len(expected):
            return
        try:
            found = _evaluate(self.expression, table, self.state)
        except (TypeError, ValueError) as error:
            raise self._unsteady() from error
        if not _same(found.at(slice(None)), expected):
            raise self._unsteady()

    def _unsteady(self) -> ValueError:
        return ValueError(
            f"A term must give each row a value from that row alone, but {self.expression.name} "
            "depends on the other rows, or on something outside the table that varies. Make it a "
            "column first, or use center(), scale(), poly() or bs(), which keep what they learn."
        )


def _take(table: Frame, rows: Array) -> Frame:
    return {name: column.iloc[rows] for name, column in table.items()}


def _extremes(table: Frame, values: Evaluated) -> Array:
    """Give the rows where a dependence on the others, such as a clip at a quantile, shows best."""
    held = values.numbers.reshape(len(values.held), -1)
    numbers = [column.to_numpy() for column in table.values() if column.dtype.kind in "if"]
    keys = [*numbers, *held.T[:1]]
    return np.unique([len(held) - 1, *(end(key) for key in keys for end in (np.argmin, np.argmax))])


def _same(first: Array, second: Array) -> bool:
    """Compare values, up to rounding."""
    import pandas as pd

    if first.shape != second.shape:
        return False
    alike = (first == second) | (pd.isna(first) & pd.isna(second))
    if alike.all() or object in (first.dtype, second.dtype):
        return bool(alike.all())
    size = np.abs(second[np.isfinite(second)]).max(initial=0)
    return bool((np.abs(first[~alike] - second[~alike]) <= 1e-12 * size).all())


def _evaluate(expression: Expression, table: Frame, state: State) -> Evaluated:
    """Evaluate with integers as they are, unless they overflow or truncate.

    Floats show whether they may have. But floats also spell and index differently, so Python's
    unbounded integers settle a disagreement.
    """
    whole = [name for name, column in table.items() if column.dtype.kind == "i"]
    if not (whole and expression.computes):
        return _run(expression, table, state)

    def as_type(kind: type) -> Evaluated | None:
        with suppress(TypeError, ValueError):
            return _run(expression, table | {k: table[k].astype(kind) for k in whole}, state)
        return None

    def agree(first: Evaluated | None, second: Evaluated | None) -> bool:
        if first is None or second is None:
            return False
        if first.categorical and second.categorical:  # their spelling may differ
            return bool((first.numbers == second.numbers).all())
        return _same(first.at(slice(None)), second.at(slice(None)))

    typed, real = as_type(np.int64), as_type(float)
    if typed and agree(typed, real):
        return typed
    if real and not (typed and (real.categorical or not np.isinf(real.held).any())):
        return real
    exact = as_type(object) if typed else None
    best = typed if agree(typed, exact) else real or exact or typed
    return best or _run(expression, table, state)


def _run(expression: Expression, table: Frame, state: State) -> Evaluated:
    """Evaluate once, changing neither the table nor the state."""
    import pandas as pd
    from formulaic.materializers.types import FactorValues
    from formulaic.transforms import TRANSFORMS
    from formulaic.utils.cast import as_columns
    from formulaic.utils.stateful_transforms import stateful_eval

    name, state = expression.name, deepcopy(state)
    if not table:
        raise ValueError(f"A term must read a column, but {name} reads none. Check its spelling.")
    index = next(iter(table.values())).index
    given = {
        alias: pd.Series(table[key].array, name=key, copy=True)
        for alias, key in expression.aliases.items()
    }
    try:
        with np.errstate(all="ignore"):
            result = given.get(expression.code)
            if result is None:
                names = TRANSFORMS | expression.context | given
                result = stateful_eval(expression.code, names, {}, state, None)
        result = FactorValues(result)
        metadata, held = result.__formulaic_metadata__, as_columns(result).__wrapped__
        if isinstance(held, dict):
            held = {key: part for key, part in held.items() if not str(key).startswith("__")}
            metadata = metadata.replace(column_names=tuple(held))
            held = np.array(list(held.values()), float).T
        if np.shape(held)[:1] != index.shape:
            raise ValueError("it does not give one value for each row, from that row alone")
        column = plain(pd.Series(held).set_axis(index)) if np.ndim(held) == 1 else None
    except Exception as error:  # the user's own function may raise anything
        for key, values in table.items():
            refuse_spoiled(key, values)
        raise ValueError(
            f"The formula must apply to the table, but {name} does not: "
            f"{type(error).__name__}: {error}"
        ) from error
    if column is None:
        return Evaluated(np.asarray(held, float), metadata, state)
    if metadata.kind.value != "categorical" and column.dtype.kind == "O":
        metadata = metadata.replace(kind=type(metadata.kind).CATEGORICAL, spans_intercept=True)
    if metadata.kind.value == "categorical":
        return Evaluated(pd.Categorical(column), metadata, state)
    require_numbers(name, column, " For dates, write C(day) or I((day - start).dt.days).")
    return Evaluated(column.to_numpy(float), metadata, state)
