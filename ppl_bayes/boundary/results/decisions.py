"""Tests and decisions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, ClassVar, NoReturn, Self

import numpy as np

from ...numerics.estimate import Estimate, mcse_of
from ...numerics.text import chance, measured, number, typed
from ..inputs.kinds import Answer
from ..inputs.labels import Labels
from .result import Result, table
from .shown import Card, Rows

if TYPE_CHECKING:
    import pandas as pd


def chance_beside(p: Answer, *cutoffs: float) -> str:
    """Write a probability with the digits that show on which side of each cutoff it lies."""
    gap = min(abs(float(p) - cutoff) for cutoff in cutoffs)
    if mcse_of(p) or not 1e-12 < gap < 1e-3:
        return chance(float(p), mcse_of(p))
    return number(float(p), 10 * min(gap, 1 - float(p)))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Test(Result):
    """A hypothesis is supported, rejected or undecided, by its posterior probability.

    It is rejected at 1 - ``prob`` or less, and otherwise supported above ``prob``. At 1/2 none is
    undecided, and this is the Bayes rule under 0-1 loss.
    """

    __test__ = False  # not a test for pytest to collect

    hypothesis: str
    prior_prob: Answer
    posterior_prob: Answer
    reject: Answer
    prob: float = 0.5

    columns = ("prior_prob", "posterior_prob", "reject")

    def __bool__(self) -> NoReturn:
        """Refuse, since true could mean that the hypothesis stands or that it falls."""
        raise ValueError("A test is neither true nor false, but it was used as one. Read .reject.")

    def _verdicts(self, posterior_prob: Answer, reject: Answer) -> Answer:
        above = np.asarray(posterior_prob) > self.prob * (1 + 2e-14)  # a tie, up to rounding
        return np.select([np.asarray(reject, bool), above], ["rejected", "supported"], "undecided")

    def sentence(self) -> str:
        verdict = str(self._verdicts(self.posterior_prob, self.reject))
        neither = " is neither supported nor rejected" * (verdict == "undecided")
        return f"{verdict.capitalize()}: {self.hypothesis}{neither}"

    def details(self) -> Rows:
        known = {"prior": self.prior_prob, "posterior": self.posterior_prob}
        return [
            (f"{name} probability", chance_beside(p, self.prob, 1 - self.prob))
            for name, p in known.items()
            if p == p
        ]

    def printed_columns(self) -> dict[str, Answer]:
        columns = super().printed_columns()
        del columns["reject"]
        return columns | {"verdict": self._verdicts(self.posterior_prob, self.reject)}

    def to_dataframe(self) -> "pd.DataFrame":
        """Give a row for each member of the batch, with its ``verdict`` in words."""
        frame = super().to_dataframe()
        return frame.assign(verdict=self._verdicts(frame["posterior_prob"], frame["reject"]))

    def card(self) -> Card:
        card, most = super().card(), round(1 - self.prob, 15)
        above, below = typed(max(self.prob, most)), typed(most)
        rule = (
            f"Rule: a posterior probability above {above} supports it; {below} or less rejects it."
        )
        return card._replace(notes=[rule, *card.notes])


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Decision(Result):
    """The best action, and its posterior risk.

    ``mcse`` is the error of the action, or of the risk when the actions are listed.
    """

    psi: str
    loss: str
    action: object
    risk: Answer

    columns: ClassVar[tuple[str, ...]] = ("action", "risk")

    def sentence(self) -> str:
        asked = f"for {self.psi} under {self.loss} loss"
        if self.action != self.action:
            return f"No action is best {asked}, as none has a finite risk"
        return f"The best action {asked} is {self.action_text()}"

    def action_text(self) -> str:
        """Write the action, with the digits that its risk calls for."""
        return measured(self.action, mcse_of(self.action), 1e-2 * np.sqrt(np.abs(self.risk)))

    def details(self) -> Rows:
        return [("posterior risk", measured(self.risk, mcse_of(self.risk)))]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class VectorDecision(Decision):
    """The same for a vector, whose loss is the sum of its elements' losses.

    ``action`` has the elements on its last axis, and ``parts`` has the decision on each.
    """

    parts: Sequence[Decision]

    columns = ("risk",)
    heading = "Decision"

    @classmethod
    def of(cls, parts: Sequence[Decision], labels: Labels | None) -> Self:
        """Join the elements' decisions."""
        actions = np.stack([np.asarray(part.action) for part in parts], axis=-1)
        risk = sum(part.risk for part in parts)
        error = sum(mcse_of(part.risk) for part in parts)  # a bound, as they share their draws
        return cls(
            psi=", ".join(part.psi for part in parts),
            loss=parts[0].loss,
            action=labels.wrap(actions, ("component",)) if labels else actions,
            risk=Estimate(risk, error) if error else risk,
            method="; ".join(dict.fromkeys(part.method for part in parts)),
            mcse=reduce(np.maximum, (part.mcse for part in parts)),
            parts=tuple(parts),
        )

    def sentence(self) -> str:
        return f"The best action for ({self.psi}) under {self.loss} loss, summed over its elements"

    def details(self) -> Rows:
        return [*((part.psi, part.action_text()) for part in self.parts), *super().details()]

    def printed_columns(self) -> dict[str, Answer]:
        return {f"action for {p.psi}": p.action for p in self.parts} | super().printed_columns()

    def to_dataframe(self) -> "pd.DataFrame":
        return table(self.printed_columns() | {"mcse": self.mcse})
