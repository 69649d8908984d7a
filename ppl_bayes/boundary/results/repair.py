"""What a repair changed in a prior, and how far that moved the inferences."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import and_
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...laws.univariate import Univariate
from ...numerics import quiet
from ...numerics.estimate import Estimate, mcse_of
from ...numerics.text import number, p_equals
from ...verbs.ladder import UNIFORM
from ..distributions.printed import in_brief
from ..inputs.kinds import Answer
from .result import table
from .shown import Card, Rows, Shown

if TYPE_CHECKING:
    import pandas as pd

    from ..fits.fit import Fit

_MOST_MOVES = 12


class Change(NamedTuple):
    """What became of one part of a prior that failed its check.

    Attributes
    ----------
    name
        The part, as the prior check calls it.
    before, after
        Its prior, as text. They are the same where no rung helps.
    factor
        The rung: 1 where the prior was kept, and ``inf`` for the uniform law.
    p_before, p_after
        The check's p-values.
    passed
        Whether the part passes now.
    reason
        Why it does not, if there is more to say than that no rung helps.
    """

    name: Hashable
    before: str
    after: str
    factor: Answer
    p_before: Answer
    p_after: Answer
    passed: Answer
    reason: str | None = None

    def rows(self) -> Rows:
        """Say what was done, and give both priors."""
        name, factor = f"prior of {self.name}", np.asarray(self.factor)
        if factor.ndim:
            stuck = np.sum(~np.asarray(self.passed))
            done = f"widened for {np.sum(factor > 1):,} of {factor.size:,}"
            return [(name, done + f"; {stuck:,} still in conflict" * bool(stuck))]
        p_before, p_after = (p_equals(float(p), mcse_of(p)) for p in (self.p_before, self.p_after))
        first = f"{self.before}, {p_before}"
        if factor == 1 and self.passed:
            return [(name, f"kept, as it passes now: {p_after}"), ("  it is", self.before)]
        if factor == 1:
            why = self.reason or "no wider prior of its kind passes"
            return [(name, f"kept, as {why}"), ("  it is", first)]
        done = "made uniform" if factor == UNIFORM else f"widened {float(factor):,.0f}-fold"
        return [
            (name, done + ", and still in conflict" * (not self.passed)),
            ("  before", first),
            ("  after", f"{self.after}, {p_after}"),
        ]


class Move(NamedTuple):
    """A parameter's posterior before and after a repair, as text.

    ``shift`` is the change in its median, in standard deviations of the posterior after. From
    draws, it carries its ``mcse``.
    """

    name: Hashable
    before: str
    after: str
    shift: float

    def rows(self) -> Rows:
        """Say how far it moved, and give both posteriors."""
        moved = f"moved {'up' if self.shift > 0 else 'down'} by {number(abs(self.shift), digits=2)}"
        said = f"{moved} sd" if abs(self.shift) >= 0.01 else "moved by less than 0.01 sd"
        if error := mcse_of(self.shift):
            noise = f"(± {number(error, digits=2)} Monte Carlo error)"
            clear = abs(self.shift) > 3 * error
            said = f"{moved} sd {noise}" if clear else f"no move that the draws can show {noise}"
        return [
            (f"posterior of {self.name}", said if np.isfinite(self.shift) else ""),
            ("  before", self.before),
            ("  after", self.after),
        ]


class Repairing(NamedTuple):
    """What a repaired fit remembers. ``Repair`` describes the fields."""

    original: "Fit"
    changes: tuple[Change, ...]
    level: float
    updated: bool = False


@dataclass(frozen=True, repr=False, eq=False)
class Repair(Shown):
    """The record of a repair, which a repaired fit has as ``fit.repaired``.

    Attributes
    ----------
    fit, original
        The fits to the same data under the prior after, and under the prior as it was stated.
    changes
        A ``Change`` for each part of the prior that failed, in the order that they were taken.
    level
        The level of the prior check.
    updated
        Whether data have come since. The p-values are those of the data at the time of the repair.
    """

    fit: "Fit"
    original: "Fit"
    changes: tuple[Change, ...]
    level: float
    updated: bool

    @property
    def succeeded(self) -> Answer:
        """Whether every part that failed passes now; for a batch, in each member."""
        return reduce(and_, (change.passed for change in self.changes))

    @property
    def changed(self) -> bool:
        """Whether any prior is other than it was."""
        return any(np.any(change.factor != 1) for change in self.changes)

    @cached_property
    @quiet
    def moves(self) -> Sequence[Move]:
        """How one data set's posteriors moved: those of the widened parameters first."""
        if self.fit.batch_shape or not self.changed:
            return []
        before, after = self.original.after, self.fit.after
        widened = [change.name for change in self.changes]
        names = sorted(self.fit.before.headline, key=lambda name: name not in widened)
        return [
            _move(name, before.marginal(name), after.marginal(name)) for name in names[:_MOST_MOVES]
        ]

    def sentence(self) -> str:
        """Say whether the repair worked."""
        level = f"at level {number(self.level)}"
        if np.all(self.succeeded):
            return f"Prior repaired: it conflicted with the data {level}, and was widened"
        if self.changed:
            return f"Prior only partly repaired: it still conflicts with the data {level}"
        return f"Prior NOT repaired: it still conflicts with the data {level}"

    def card(self, moves: bool = True) -> Card:
        """Give what is shown. Without ``moves`` it needs neither posterior."""
        parts: list[Change | Move] = [*self.changes, *(self.moves if moves else ())]
        notes = ["The p-values are those of the data before the update."] * self.updated
        if self.changed:
            notes.append("The prior was changed after seeing the data, so report both analyses.")
        if not np.all(self.succeeded):
            notes.append("Check the data and the model, and then state that prior afresh.")
        return Card(self.sentence(), [row for part in parts for row in part.rows()], notes)

    def to_dataframe(self) -> "pd.DataFrame":
        """Give a row for each part that failed; in a batch, one for each member too."""
        import pandas as pd

        fields = ("factor", "p_before", "p_after", "passed")
        each = {c.name: table({field: getattr(c, field) for field in fields}) for c in self.changes}
        joined = pd.concat(each, names=["part"])
        return joined if self.fit.batch_shape else joined.droplevel(1)


def with_repair(card: Card, repair: Repair | None, moves: bool = True) -> Card:
    """Add any repair to a fit's card."""
    if repair is None:
        return card
    own = repair.card(moves)
    return card._replace(notes=[*card.notes, own.title, *(f"  {line}" for line in own.lines)])


def _move(name: Hashable, before: Univariate, after: Univariate) -> Move:
    shift = np.nan
    if not after.labelled and 0 < (spread := float(after.std())) < np.inf:
        old, new = before.median(), after.median()
        shift = (float(new) - float(old)) / spread
        if error := np.hypot(mcse_of(old), mcse_of(new)):
            shift = Estimate(shift, np.hypot(error, shift * mcse_of(after.std())) / spread)
    return Move(name, in_brief(before), in_brief(after), shift)
