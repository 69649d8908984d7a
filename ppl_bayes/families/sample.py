"""Raw observations, in one group or many."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import cast

import numpy as np

from ..numerics import Array, Shape, scalar
from ..numerics.rules import BadMember, Rule
from ..numerics.text import show

type Columns = dict[str, Array]
"""The observations, as ``data``, and whatever else is known of each."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Columns of equal length. In a batch, ``group`` gives each row's member, by flat position.

    The observations are the column ``data``. Integers keep their type, to save memory, and are
    summed as floats, so that they never overflow.

    Parameters
    ----------
    columns
        The arrays, by name.
    group, shape
        Each row's member, and the batch's shape.
    dropped
        How many rows were left out for a missing value.

    Examples
    --------
    >>> import numpy as np
    >>> import ppl_bayes as pb
    >>> sample = pb.Sample({"data": np.array([1, 2, 4])}, np.array([0, 1, 1]), (2,))
    >>> sample.sum(sample.x)
    array([1., 6.])
    """

    columns: Columns
    group: Array | None = None
    shape: Shape = ()
    dropped: int = 0

    @property
    def x(self) -> Array:
        """The observations."""
        return self.columns["data"]

    @cached_property
    def n(self) -> Array:
        """Each member's number of observations."""
        return scalar(len(self.x)) if self.group is None else self.sum(np.ones(len(self.x)))

    def sum(self, values: Array) -> Array:
        """Add up a column within each member."""
        if self.group is None:
            return values.sum(dtype=float)
        totals = np.bincount(self.group, values, prod(self.shape))
        return totals.astype(float).reshape(self.shape)

    def spread(self, each: Array) -> Array:
        """Give each row its member's value."""
        return each if self.group is None else each.ravel()[self.group]

    def require(self, name: str, rule: Rule, values: Array | None = None) -> None:
        """Refuse the first row that breaks a rule; ``values`` stands in for the column."""
        ok = rule.test(self.columns[name] if values is None else values)
        if not ok.all():
            row = int(np.argmin(ok))
            fault = (
                f"{name} must be {rule.text}, but {show(self.columns[name][row])} is in row {row}"
            )
            raise BadMember(fault, rule.remedy, self.owner(row))

    def owner(self, row: int) -> Shape:
        """Give the index of the member that a row belongs to."""
        if self.group is None:
            return ()
        return tuple(map(int, np.unravel_index(self.group[row], self.shape)))

    def member(self, position: int) -> Columns:
        """Give one member's columns."""
        if self.group is None:
            return self.columns
        order, starts = self._sorted
        rows = order[starts[position] : starts[position + 1]]
        return {name: column[rows] for name, column in self.columns.items()}

    @cached_property
    def _sorted(self) -> tuple[Array, Array]:
        starts = np.concatenate([[0], np.cumsum(self.n, dtype=int)])
        return np.argsort(cast("Array", self.group), kind="stable"), starts
