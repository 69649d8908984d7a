"""Where a trial stands: what its rules make of the data so far."""

from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from ...numerics import quiet
from ...numerics.batches import spread
from ...numerics.estimate import mcse_of
from ...numerics.text import number
from ...verbs.planning.designs.plan import FUTILITY, NEITHER, SUCCESS
from ...verbs.planning.designs.rule import Rule
from ..results.decisions import chance_beside
from ..results.shown import Card, Rows
from .words import claimed, sizes_in_words

if TYPE_CHECKING:
    from .design import Design


class Standing(NamedTuple):
    """The rules of the look that is due, or else of the next, with their claims' probabilities."""

    design: "Design"
    rules: list[Rule]
    chances: list[float]  # none while an arm under the reference prior has no data

    @classmethod
    @quiet
    def of(cls, design: "Design") -> Self:
        """Judge a design's data so far."""
        rules = design.whole.rules_at(design.looks[0] - 1)
        summaries = [spread(fit.data.summary, (1,)) for fit in design.fits]
        chances = [rule.claim.of_one(summaries) for rule in rules if design.plan.proper]
        return cls(design, rules, chances)

    @property
    def met(self) -> list[bool]:
        """Whether each rule holds."""
        pairs = zip(self.rules, self.chances, strict=False)
        return [bool(rule.margin(np.array(p)) > 0) for rule, p in pairs]

    @property
    def decision(self) -> str:
        """One of "success", "futility" and "continue"; or, at the last look, "neither"."""
        plan = self.design.plan
        if not (plan.due and self.chances):
            return "continue"
        onward = "continue" if len(plan.sizes) > 1 else "neither"
        names = {SUCCESS: "success", FUTILITY: "futility", NEITHER: onward}
        return names[int(plan.decisions(list(map(np.array, self.met))))]

    @property
    def ended(self) -> bool:
        """Whether the trial stops here."""
        return self.decision != "continue"

    @property
    def final(self) -> bool:
        """Whether the data have reached the last look."""
        return not self.design.plan.sizes.any()

    def sentence(self) -> str:
        """Say what the trial is to do, or how it has ended."""
        design, decision = self.design, self.decision
        look = f"look {design.looks[0]} of {design.looks[-1]}"
        if self.final and decision == "success":
            return "The trial is a success: the planned rule is met at the final analysis"
        if self.final:
            return "The trial is not a success: the planned rule is not met at the final analysis"
        if self.ended:
            return f"Stop for {decision}: the planned rule is met at {look}"
        if design.plan.due:
            return f"Continue: no rule for stopping is met at {look}"
        look = look if len(design.looks) > 1 else "the final analysis"
        return f"Continue: no decision is due until {look}, at n = {sizes_in_words(design)[0]}"

    def reasons(self) -> list[str]:
        """Give the probabilities behind a stop for futility, or else those that success needs."""
        design, count = self.design, len(self.design.plan.success)
        each = list(zip(self.rules, self.chances, strict=False))
        futile = self.decision == "futility" and not self.final
        way, own = ("futility", each[count:]) if futile else ("success", each[:count])
        when = f" at look {design.looks[0]}" * (design.looks[-1] > 1)
        said = []
        for rule, p in own:
            value, least = _written(p, rule)
            needs = f"; {way}{when} needs more than {least}" * (rule.prob < 1)
            said.append(f"The posterior probability is {value} that {claimed(rule.claim)}{needs}.")
        return said

    def card(self) -> Card:
        """Set each rule's posterior probability beside what it needs."""
        design, due = self.design, self.design.plan.due
        rows: Rows = []
        for i, (rule, p, met) in enumerate(zip(self.rules, self.chances, self.met, strict=False)):
            way = "success" if i < len(design.plan.success) else "futility"
            value, least = _written(p, rule)
            needs = f"above {least}" if rule.prob < 1 else "no rule at this look"
            verdict = ["yes" if met else "no"] * due
            rows.append((way, str(rule.claim), value, needs, *verdict))
        needed = "needs" if due else f"needs at look {design.looks[0]}"
        header = "rule", "claim", "posterior probability", needed, *["met"] * due
        return Card(self.sentence(), rows, self._notes(), header)

    def _notes(self) -> list[str]:
        pairs = zip(self.rules, self.chances, strict=False)
        close = self.design.plan.due and any(abs(p - r.prob) < 2 * mcse_of(p) for r, p in pairs)
        return [
            *["A probability is within two Monte Carlo errors of what it needs."] * close,
            *["This assumes that no earlier look stopped the trial."] * (self.design.looks[0] > 1),
        ]


def _written(p: float, rule: Rule) -> tuple[str, str]:
    """Write a probability and what it must exceed, so that rounding keeps their order."""
    least = rule.prob if rule.prob < p <= rule.printed else rule.printed
    text = chance_beside(p, least)
    return "above 0.9999999" if text == "1" else text, number(least, digits=12)
