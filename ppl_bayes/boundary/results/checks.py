"""The checks of a model, and of a prior against the data."""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from ...families.capabilities import Discrepancy, Words
from ...families.misfit.pictures import Picture
from ...numerics import Array, Shape, quiet
from ...numerics.text import brief, in_short, number, p_equals
from ...updates.sampling.names import as_text
from ...verbs.checks import judge
from ...verbs.explanations import REPAIR, expected
from ..distributions.distribution import Distribution, held
from ..inputs.kinds import Answer
from ..inputs.labels import Labels, dress
from .check_tables import batch_card, rows_of
from .result import Result, dressed, stacked, table
from .shown import Card, Plotted

if TYPE_CHECKING:
    import pandas as pd

_MOST_FINDINGS = 5
_ADVICE = {
    "model": "Look at the data with fit.plot_predictive(), and change what the model gets wrong.",
    "prior": REPAIR,
}
_MODEL_FIRST = (
    "Mend the model first: fit.check_model() fails too, and this check rests on the model. The "
    "conflict may go when the model is right. If it stays:"
)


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
        The statistic's distribution and its value, for one data set.
    finding, advice
        What was expected and what the data say; and, if it fails, what to do next.
    """

    name: Hashable
    p_value: Answer
    passed: Answer | None = None
    threshold: Answer = np.nan
    reason: str | None = None
    failed: int = 0
    statistic: str = ""
    ingredient: str = "model"
    words: tuple[Words, Words] = "", ""  # the finding and the advice, until they are read
    reference: Distribution | None = None
    observed: Answer | None = None
    picture: Picture | None = None

    columns = ("p_value", "passed")
    measured = ("p_value",)

    def __bool__(self) -> bool:
        """Give ``passed``, for one check that was made."""
        return _truth(self.passed, f"the check of {self.name}")

    def _written(self, words: Words) -> str:
        return words if isinstance(words, str) else words(float(self.threshold))

    @cached_property
    @quiet
    def finding(self) -> str:
        """What the ingredient expected, and what the data say; for one data set."""
        if self.batch_shape or self.passed is None:
            return ""
        law, subject = self.reference.law if self.reference else None, f"The {self.ingredient}"
        observed = np.asarray(self.observed)
        plain = partial(expected, subject, self.statistic or "statistic", law, observed)
        return self._written(self.words[0] or plain)

    @cached_property
    @quiet
    def advice(self) -> str:
        """What to do next; empty unless one data set fails."""
        if self.batch_shape or self.passed is not False:
            return ""
        return self._written(self.words[1] or _ADVICE[self.ingredient])

    def verdict(self) -> str:
        """Say whether it passes."""
        if self.batch_shape:
            p = np.asarray(self.p_value)
            if p.size and np.isnan(p).all():
                return "not checked"
            unknown = f", {np.isnan(p).sum():,} not checked" * bool(np.isnan(p).any())
            return f"{(p < np.asarray(self.threshold)).sum():,} of {p.size:,} fail{unknown}"
        if self.passed is None:
            return f"not checked: {self.reason}"
        failed = f"; {self.failed:,} of the replicates failed, and did not count" * bool(
            self.failed
        )
        return ("passes" if self.passed else "FAILS") + failed

    def p_text(self) -> str:
        """Write the p-value."""
        if self.batch_shape:
            return f"p = {brief(np.ravel(self.p_value), digits=3)}"
        return "" if self.passed is None else p_equals(float(self.p_value), float(self.mcse))

    def held_to(self) -> str:
        """Write the threshold, and say if the simulation leaves it open which side p is on."""
        if np.isnan(np.asarray(self.p_value)).all():
            return ""
        low, high = (number(f(np.asarray(self.threshold))) for f in (np.min, np.max))
        gap = np.inf if self.batch_shape else abs(float(self.p_value) - float(self.threshold))
        close = bool(gap < 2 * np.max(np.asarray(self.mcse)))
        return f"(threshold {low}{f' to {high}' * (low != high)}{', too close to call' * close})"

    def sentence(self) -> str:
        p_value = "" if self.batch_shape else self.p_text()
        verdict = ", ".join(filter(None, [p_value, self.verdict()]))
        return f"Check of {self.name}: {verdict} {self.held_to()}".rstrip()

    def printed_columns(self) -> dict[str, Answer]:
        return {name: getattr(self, name) for name in self.columns}

    def cell(self, column: str, value: Any, position: int) -> str:
        if column != "p_value":
            return super().cell(column, value, position)
        return in_short(float(value), np.asarray(self.mcse).flat[position])

    def card(self) -> Card:
        said = [self.finding, f"Next: {self.advice}"] if self.advice else []
        if self.batch_shape and not getattr(self.mcse, "chunks", None):
            said = [self.sentence()]
        return super().card()._replace(paragraphs=said)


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
    )
    if not (keep_law and found.law and np.all(found.usable)) or np.ndim(p_value):
        return check
    reference, observed = held(found.law), dress(found.observed, None)
    words = found.finding, found.advice
    return replace(
        check, reference=reference, observed=observed, words=words, picture=found.picture
    )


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
    model_check: "Callable[[], Checks] | None" = None  # what a failed prior check rests on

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
            replace(c, p_value=p, passed=passed(p), threshold=own, ingredient=ingredient)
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

    def resting_on(self, check_model: "Callable[[float], Checks]") -> Self:
        """Let a prior check that fails find out, when it is read, whether the model fails too."""
        if self.passed is not False:
            return self
        return replace(self, model_check=partial(check_model, self.level))

    @property
    def failures(self) -> list[Check]:
        """The checks that fail, in any member of a batch."""
        return [c for c in self.values() if np.any(np.asarray(c.p_value) < np.asarray(c.threshold))]

    def called(self, check: Check) -> str:
        """Name one of the checks, in a sentence."""
        return as_text(check.name)

    @cached_property
    def findings(self) -> list[str]:
        """For the worst failures in order, what was expected and what the data say."""
        told = [check for check in self.failures if not check.batch_shape]
        worst = sorted(told, key=lambda check: float(check.p_value))[:_MOST_FINDINGS]
        names = {check.name for check in worst}
        return [
            f"{self.called(check)}: " * (len(self) > 1) + check.finding
            for check in told
            if check.name in names and check.finding
        ]

    @cached_property
    def advice(self) -> str:
        """What to do next; empty if nothing fails."""
        if not (failures := self.failures):
            return ""
        if failures[0].batch_shape:
            repair = " fit.repair() widens the priors of those alone." * (
                self.ingredient == "prior"
            )
            return f"To see why a member fails, check fit.sel(...) or fit[i].{repair}"
        each = " ".join(check.advice for check in failures[:_MOST_FINDINGS])
        advice = " ".join(dict.fromkeys(re.split(r"(?<=\.) (?=[A-Z])", each)))  # no sentence twice
        model = self.model_check and self.model_check()
        return after_the_model(advice) if model is not None and model.blames_model else advice

    @property
    def blames_model(self) -> bool:
        """Whether a model check fails in a way that a prior in conflict would not explain."""
        return self.passed is False

    def explanation(self) -> list[str]:
        """Give the paragraphs that follow a failure."""
        return [*self.findings, f"Next: {self.advice}"] if self.advice else []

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
        if shape:
            return batch_card(self, title)
        return Card(title, rows_of(self.values()), self.notes(), paragraphs=self.explanation())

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


def after_the_model(advice: str) -> str:
    """Put advice on a prior behind the advice to mend the model."""
    return f"{_MODEL_FIRST} {advice}"
