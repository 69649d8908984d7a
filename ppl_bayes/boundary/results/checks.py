"""The checks of a model, and of a prior against the data."""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from ...numerics import Array, Shape
from ...numerics.text import number
from ...updates.sampling.names import as_text
from ..inputs.kinds import Answer
from ..inputs.labels import Labels, dress
from .check import Check, truth
from .check_tables import batch_card, rows_of, verdict_of
from .result import dressed, table
from .shown import Card, Plotted

if TYPE_CHECKING:
    import pandas as pd

_MOST_FINDINGS = 5
_MODEL_FIRST = (
    "Mend the model first: fit.check_model() fails too, and this check rests on the model. The "
    "conflict may go when the model is right. If it stays:"
)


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
        return [check for check in self.values() if check.fails.any()]

    @cached_property
    def close(self) -> Array:
        """Whether each member's verdict could turn on the simulation's error."""
        close = np.array([check.close for check in self.values()])
        fails = np.array([check.fails for check in self.values()])
        return close.any(axis=0) & ~(fails & ~close).any(axis=0)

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
        return truth(self.passed, f"the {self.ingredient} check")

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
            title += f": {self.outcome(words[self.ingredient][bool(self.passed)])}"
        if getattr(self.mcse, "chunks", None):
            return Card(f"{title}, not computed yet")
        if shape:
            return batch_card(self, title)
        return Card(title, rows_of(self.values()), self.notes(), paragraphs=self.explanation())

    def outcome(self, clear: str) -> str:
        """Give one data set's headline, which is ``clear`` unless the call is close."""
        said = verdict_of(self.passed, True) + "," if self.close else clear
        return f"{said} at level {number(self.level)}"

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
