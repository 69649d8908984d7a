"""Check the model, and check the prior against the data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..family import Discrepancy
from ..formatting import brief, chance, number
from ..inputs.labels import Labels, dress, mcse_of
from ..numerics import Array, Shape
from ..results import Result, table
from ..shown import Plotted, Rows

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

    name: str
    p_value: Any
    passed: Any
    threshold: float
    reason: Any = None
    failed: int = 0
    statistic: str = ""
    reference: Any = None
    observed: Any = None

    _columns = ("p_value", "passed")

    @classmethod
    def of(cls, name: str, p_value: Array, threshold: float, **rest: Any) -> Self:
        """Judge a p-value."""
        unknown = np.isnan(p_value)
        passed = (
            np.where(unknown, None, p_value >= threshold) if unknown.any() else p_value >= threshold
        )
        return cls(
            name=name, p_value=p_value, passed=np.asarray(passed), threshold=threshold, **rest
        )

    @classmethod
    def _stacked(cls, members: Sequence[Self], shape: Shape) -> Self:
        whole = super()._stacked(members, shape)
        reason = "; ".join(dict.fromkeys(m.reason for m in members if m.reason)) or None
        rest = {"method": whole.method, "mcse": whole.mcse, "statistic": whole.statistic}
        return cls.of(whole.name, whole.p_value, whole.threshold, reason=reason, **rest)

    def _verdict(self) -> str:
        if self.batch_shape:
            p = np.asarray(self.p_value)
            unknown = f", {np.isnan(p).sum():,} not checked" * bool(np.isnan(p).any())
            return f"{(p < self.threshold).sum():,} of {p.size:,} fail{unknown}"
        if self.passed is None:
            return f"not checked: {self.reason}"
        failed = f"; {self.failed:,} replicates failed and were left out" * bool(self.failed)
        return ("passes" if self.passed else "FAILS") + failed

    def _p_text(self) -> str:
        if self.batch_shape:
            return f"p = {brief(np.ravel(self.p_value), digits=3)}"
        if self.passed is None:
            return ""
        if (
            0 < self.p_value < 0.01 and self.mcse > 0.99 * self.p_value
        ):  # next to no draw was as extreme
            return (
                f"p ≤ {number(self.p_value + 2 * self.mcse, digits=1)}, beyond what the draws "
                "resolve"
            )
        return f"p = {chance(self.p_value, self.mcse)}"

    def _sentence(self) -> str:
        return f"Check of {self.name}: " + ", ".join(
            filter(None, [self._p_text(), self._verdict()])
        )


def judge(name: str, found: Discrepancy, threshold: float) -> Check:
    """Locate a statistic in its law."""
    if not np.any(found.usable):
        return Check.of(name, np.float64(np.nan), threshold, reason=found.reason, method="not made")
    p = found.law._p_value(found.observed)
    error, method = mcse_of(p), found.law.method
    if error and method == "exact":
        method = "simulation"
    whole, one = np.all(found.usable), not np.ndim(p)
    return Check.of(
        name,
        np.float64(p) if whole and one else np.where(found.usable, p, np.nan),
        threshold,
        reason=None if whole else found.reason,
        mcse=error,
        method=", ".join(filter(None, [method, found.note])),
        statistic=found.statistic,
        reference=found.law._dressed() if one else None,
        observed=dress(found.observed, None) if one else None,
    )


class Checks(Mapping[str, Check], Plotted):
    """Checks of one ingredient, in order. Each of k passes when its p-value is at least level / k.

    A check can find an ingredient wrong, but never prove it right.
    """

    def __init__(
        self, of: str, checks: Sequence[Check], level: float, labels: Labels | None = None
    ) -> None:
        self._of, self._checks, self._level, self._labels = (
            of,
            {c.name: c for c in checks},
            level,
            labels,
        )

    @property
    def level(self) -> float:
        """The chance of a false alarm, at most, over the whole set."""
        return float(self._level)

    def __getitem__(self, name: str) -> Check:
        """Give one check."""
        if name not in self._checks:
            raise KeyError(
                f"The {self._of} checks are {', '.join(self)}, but {name!r} was asked for."
            )
        return self._checks[name]

    def __iter__(self) -> Iterator[str]:
        """Give the checks' names."""
        return iter(self._checks)

    def __len__(self) -> int:
        """Count the checks."""
        return len(self._checks)

    @property
    def passed(self) -> Any:
        """Whether all that could be made passed; None where none could."""
        least = np.fmin.reduce([np.asarray(c.p_value) - c.threshold for c in self.values()])
        return dress(Check.of("", least, 0.0).passed, self._labels)

    @property
    def method(self) -> str:
        """How the p-values were found."""
        return "; ".join(dict.fromkeys(check.method for check in self.values()))

    @property
    def mcse(self) -> Any:
        """The greatest Monte Carlo error among the p-values."""
        return dress(reduce(np.fmax, [np.asarray(c.mcse) for c in self.values()]), self._labels)

    def to_dataframe(self) -> "pd.DataFrame":
        """Give each check's p-value, and the verdict, with one row for each member of the batch."""
        return table(
            {name: check.p_value for name, check in self.items()} | {"passed": self.passed}
        )

    def _title(self) -> str:
        title, passed = f"{self._of.capitalize()} check", self.passed
        if np.ndim(passed):
            return f"{title} for a batch of shape {np.shape(passed)}"
        if passed is None:
            return f"{title}: not made"
        words = {
            "model": ("the data contradict the model", "no misfit found"),
            "prior": ("the prior conflicts with the data", "no conflict with the data found"),
        }
        return f"{title}: {words[self._of][passed]} at level {number(self.level)}"

    def _rows(self) -> Rows:
        return [(name, check._p_text(), check._verdict()) for name, check in self.items()]

    def _notes(self) -> list[str]:
        methods = dict.fromkeys(
            c.method for c in self.values() if c.method not in ("exact", "not made")
        )
        return [f"Method: {method}." for method in methods]
