"""The checks of a model, and of a prior against the data."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from ...families.capabilities import Discrepancy
from ...numerics import Array, Shape
from ...numerics.text import brief, chance, number
from ...verbs.checks import judge
from ..distributions.distribution import Distribution, held
from ..inputs.kinds import Answer
from ..inputs.labels import Labels, dress
from .result import Result, dressed, stacked, table
from .shown import Card, Plotted, Rows

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Check(Result, Plotted):
    """How surprising one statistic is, if the ingredient being checked is right.

    Attributes
    ----------
    p_value
        P(density ≤ density at the observed value); nan where the check cannot be made.
    passed
        Whether ``p_value`` is at least ``threshold``; None where it cannot be made.
    reason
        Why it cannot be made, or None.
    failed
        How many simulated replicates failed, and were left out.
    reference, observed
        The statistic's law and its value, for one data set.
    """

    name: Hashable
    p_value: Answer
    passed: Answer | None = None
    threshold: Answer = np.nan
    reason: str | None = None
    failed: int = 0
    statistic: str = ""
    finding: str = ""
    advice: str = ""
    reference: Distribution | None = None
    observed: Answer | None = None

    columns = ("p_value", "passed")
    measured = ("p_value",)

    def __bool__(self) -> bool:
        """Give ``passed``, for one check that was made."""
        return _truth(self.passed, f"the check of {self.name}")

    def verdict(self) -> str:
        """Say whether it passes."""
        if self.batch_shape:
            p = np.asarray(self.p_value)
            unknown = f", {np.isnan(p).sum():,} not checked" * bool(np.isnan(p).any())
            return f"{(p < np.asarray(self.threshold)).sum():,} of {p.size:,} fail{unknown}"
        if self.passed is None:
            return f"not checked: {self.reason}"
        failed = f"; {self.failed:,} replicates failed and were left out" * bool(self.failed)
        return ("passes" if self.passed else "FAILS") + failed

    def p_text(self) -> str:
        """Write the p-value."""
        if self.batch_shape:
            return f"p = {brief(np.ravel(self.p_value), digits=3)}"
        p, error = float(self.p_value), float(self.mcse)
        if 0 < p < 0.01 and error > 0.99 * p:  # next to no draw was as extreme
            return f"p < {number(p + 2 * error, digits=1)}, beyond what the draws resolve"
        return "" if self.passed is None else f"p = {chance(p, error)}"

    def sentence(self) -> str:
        return f"Check of {self.name}: " + ", ".join(filter(None, [self.p_text(), self.verdict()]))


def _truth(passed: object, what: str) -> bool:
    if passed is None or np.ndim(cast("Array", passed)):
        why = "was not made" if passed is None else "is of a batch"
        raise ValueError(
            f"Only one check that was made is true or false, but {what} {why}. Read .passed."
        )
    return bool(passed)


def check_of(name: Hashable, found: Discrepancy, keep_law: bool = True) -> Check:
    """Locate a statistic in its law. The check has no threshold until it is in a set."""
    p_value, mcse, method, reason = judge(found)
    check = Check(
        name=name,
        p_value=p_value,
        mcse=mcse,
        method=method,
        reason=reason,
        failed=found.failed,
        statistic=found.statistic,
        finding=found.finding,
        advice=found.advice,
    )
    if not (keep_law and found.law and np.all(found.usable)) or np.ndim(p_value):
        return check
    return replace(check, reference=held(found.law), observed=dress(found.observed, None))


def check_members(each: Sequence[Mapping[str, Check]], shape: Shape) -> list[Check]:
    """Join the checks of a batch's members."""
    joined = []
    for name in each[0]:
        members = [own[name] for own in each]
        reason = "; ".join(dict.fromkeys(m.reason for m in members if m.reason)) or None
        joined.append(replace(stacked(members, shape), reason=reason))
    return joined


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Checks(Mapping[Hashable, Check], Plotted):
    """Checks of one ingredient, in order. A check can find it wrong, but never prove it right.

    Attributes
    ----------
    level
        The chance of a false alarm, at most. Each of k checks that are made is held to level / k.
    passed
        Whether all that could be made passed; None where none could.
    mcse
        The greatest Monte Carlo error among the p-values.
    """

    ingredient: str
    checks: Mapping[Hashable, Check]
    level: float
    passed: Answer | None
    mcse: Answer

    @classmethod
    def of(
        cls,
        ingredient: str,
        checks: Sequence[Check],
        level: float,
        shape: Shape = (),
        labels: Labels | None = None,
    ) -> Self:
        """Share a level among some checks, and judge each."""
        p_values = np.array([np.broadcast_to(check.p_value, shape) for check in checks])
        threshold = level / np.maximum(np.sum(~np.isnan(p_values), axis=0), 1)

        def passed(p: Array) -> Array:
            if np.isnan(p).any():
                return np.where(np.isnan(p), cast("Array", None), p >= threshold)
            return np.asarray(p >= threshold)

        shared = threshold.size and np.ptp(threshold) == 0
        own = float(threshold.flat[0]) if shared else dress(threshold, labels)
        judged = (
            replace(c, p_value=p, passed=passed(p), threshold=own)
            for c, p in zip(checks, p_values, strict=True)
        )
        mcse = reduce(np.fmax, [np.broadcast_to(check.mcse, shape) for check in checks])
        return cls(
            ingredient=ingredient,
            checks={check.name: dressed(check, shape, labels) for check in judged},
            level=level,
            passed=dress(passed(np.fmin.reduce(p_values)), labels),
            mcse=dress(mcse, labels),
        )

    def __getitem__(self, name: Hashable) -> Check:
        """Give one check."""
        if name not in self.checks:
            listed = ", ".join(map(str, list(self)[:20]))
            raise KeyError(
                f"The {self.ingredient} checks are {listed}, but {name!r} was asked for."
            )
        return self.checks[name]

    def __iter__(self) -> Iterator[Hashable]:
        """Give the checks' names."""
        return iter(self.checks)

    def __len__(self) -> int:
        """Count the checks."""
        return len(self.checks)

    def __bool__(self) -> bool:
        """Give ``passed``, for one data set of which a check was made."""
        return _truth(self.passed, f"the {self.ingredient} check")

    @property
    def method(self) -> str:
        """How the p-values were found."""
        return "; ".join(dict.fromkeys(check.method for check in self.values()))

    def to_dataframe(self) -> "pd.DataFrame":
        """Give each check's p-value, and the verdict, with one row for each member of the batch."""
        p_values = {
            str(name) + " (p-value)" * (name == "passed"): c.p_value for name, c in self.items()
        }
        return table(p_values | {"passed": self.passed})

    def card(self) -> Card:
        title = f"{self.ingredient.capitalize()} check"
        words = {
            "model": ("the data contradict the model", "no misfit found"),
            "prior": ("the prior conflicts with the data", "no conflict with the data found"),
        }
        if shape := np.shape(self.mcse):
            title += f" for a batch of shape {shape}"
        elif self.passed is None:
            title += ": not made"
        else:
            title += f": {words[self.ingredient][bool(self.passed)]} at level {number(self.level)}"
        if getattr(self.mcse, "chunks", None):
            return Card(f"{title}, not computed yet")
        rows: Rows = [(str(name), check.p_text(), check.verdict()) for name, check in self.items()]
        if not any(p_value for _, p_value, _ in rows):
            rows = [(name, verdict) for name, _, verdict in rows]
        return Card(title, rows, self.notes())

    def notes(self) -> list[str]:
        """Say how each check was made, unless it is exact."""
        users: dict[str, list[str]] = {}
        for name, check in self.items():
            users.setdefault(check.method, []).append(str(name))
        users.pop("not made", None)
        return [
            f"Method: {method}."
            if len(users) == 1
            else f"Method for {', '.join(names[:12])}: {method}."
            for method, names in users.items()
            if method != "exact"
        ]
