"""A design in words, with its chances, its plots and its boundary."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from ...numerics import Array, quiet
from ...numerics.text import chance, number, show
from ...verbs.planning.designs.curves import ErrorCurve, Focus, round_values
from ...verbs.planning.designs.rule import Rule
from ..designs.design import Design
from ..designs.results import DesignPower
from ..designs.table import boundaries
from ..designs.truths import Cases
from ..designs.words import (
    claimed,
    in_words,
    looks_row,
    model_rows,
    sizes_in_words,
    stating,
    threshold_rows,
)
from ..results.shown import Rows
from .document import Alert, Document, Picture, Section
from .priors import intervals, worth

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

_MOST_ROWS = 120  # of the boundary, that a page should hold
_PAGE = 9.7  # the widest figure, in inches, whose text a page does not shrink


class DesignReport(Document):
    """A design as a protocol would state it.

    It prints as text, displays in Jupyter, and saves as a page with ``to_html``.
    """

    def __init__(self, design: Design, cases: Cases, title: str | None) -> None:
        self.design, self.cases = design, cases
        self.title = "Bayesian trial design" if title is None else str(title)
        self._focus = Focus(design.plan, cases.truths)

    @cached_property
    @quiet
    def found(self) -> DesignPower | None:
        """How the trial will end, unless the truth is left to a prior that is improper."""
        improper = any(truth.improper for truth in self.cases.truths)
        return None if improper else DesignPower.of(self.design, self.cases)

    @cached_property
    @quiet
    def alerts(self) -> list[Alert]:
        alerts = []
        if self.found and self.found.reason:
            alerts = [Alert(self.found.reason, "Look at the boundary, the size and the rules.")]
        if self.design.promise:
            said, holds = self.design.promise.judged(self.design)
            alerts += [Alert(said, "Call threshold again, at this size.")] * (not holds)
        return alerts

    @cached_property
    @quiet
    def sections(self) -> list[Section]:
        return [self.summary(), self.in_words(), *self.parts("looks", "power", "error", "boundary")]

    def parts(self, *kinds: str) -> list[Section]:
        """Give a section for each of these views that the design has."""
        parts = {"looks": self._chances, "power": self._power, "error": self._error}
        parts["boundary"] = self._boundary
        return [parts[kind]() for kind in kinds if kind in self._focus.views]

    def summary(self) -> Section:
        """Give the size, the power and the type I error."""
        design, looks = self.design, len(self.design.looks)
        size = in_words(design.sizes[-1].sum(keepdims=True))
        if len(design.models) == 2:
            each = zip(design.sizes[-1, :, None], design.names, strict=True)
            size += ": {} and {}, the control".format(*(f"{in_words(n)} in {x}" for n, x in each))
        said = [f"The size is {'at most ' * (looks > 1)}{size}."]
        said[0] += f" There are {looks} looks." * (looks > 1)
        if self.found:
            value = chance(float(self.found.value), float(self.found.mcse))
            kind = "assurance" if any(t.averaged for t in self.cases.truths) else "power"
            said.append(f"The {kind} is {value} {stating(design, self.cases.truths)}.")
        return Section("Summary", [*said, *self._errors])

    def _pictures(self, kind: str, about: str) -> list[Picture]:
        return [(about, partial(_draw, self.design, kind, self.cases, self._focus))]

    def in_words(self) -> Section:
        """State the whole design, as it was planned."""
        design, plan = self.design, self.design.whole
        looks, last = len(plan.sizes), in_words(plan.sizes[-1])
        arms = f"The trial has one arm, of {design.models[0].family.description}."
        if len(plan.arms) == 2:
            name, (a, b) = plan.arms[0].study.psi.name, design.names
            used = {x for rule in (*plan.success, *plan.futility) for x in rule.claim.psi.arguments}
            ratio = f" a ratio is {a} over {b}," * (used != {"difference"})
            arms = (
                f"The trial compares {name} in the treated arm, {a}, with {name} in the control "
                f"arm, {b}. A difference is {a} less {b},{ratio} and sizes are written {a}:{b}."
            )
        when = f"It is analysed once, at n = {last}."
        if looks > 1:
            when = f"It is analysed at up to {looks} looks, the last at n = {last}."
        opening = "At each look it stops for success" if looks > 1 else "It is a success"
        rules = f"{opening} if {_rules_in_words(plan.success)}."
        if plan.futility:
            verb = "stops for futility" if looks > 1 else "is futile"
            rules += f" Otherwise it {verb} if {_rules_in_words(plan.futility)}."
        rows = model_rows(design, lambda model: intervals(model, 0.95) + worth(model))
        rows += [looks_row(design), *threshold_rows(design)]
        return Section("The design", [f"{arms} {when}", rules], rows)

    def _chances(self) -> Section:
        assert self.found
        card, pictures = self.found.card(), []
        if len(card.rows) > bool(self.design.fits):
            pictures = self._pictures("looks", "The outcomes at each look")
        notes = [note for note in card.notes if note != self.found.reason]
        said = [f"{card.title}."]
        if card.header[:1] == ("look",):
            said.append("The table gives the chance of each decision at each look.")
        heading = "Chances" + ", given the data so far" * bool(self.design.fits)
        return Section(heading, said, list(card.rows), card.header, notes, pictures)

    def _power(self) -> Section:
        design, focus = self.design, self._focus
        x, found = focus.power_curve
        if focus.plan.arms[0].study.listed:
            x = x[np.unique(np.linspace(0, len(x) - 1, 7).astype(int))]
        elif focus.plan.summable:
            x = round_values(x[0], x[-1], 12)
        found, truths = found if x is focus.power_curve[0] else focus.outcomes(x), focus.along(x)
        sizes, _ = found.size(design.sizes.sum(axis=1))
        each = zip(x, found.power, found.error(found.power), sizes, strict=True)
        width = (
            3 if len(design.looks) - design.plan.due > 1 else 2
        )  # with one look the size is fixed
        rows: Rows = [(show(v), chance(p, error), number(n))[:width] for v, p, error, n in each]
        name = truths[0].study.psi.name + f" in {design.names[0]}" * (len(truths) - 1)
        power, given = (
            ("conditional power", ", given the data so far,") if design.fits else ("power", "")
        )
        text = f"The {power} is the chance of success{given} at each true value of {name}"
        text += f", {truths[1]} in {design.names[1]}." if len(truths) == 2 else "."
        header = (name, power, "expected size")[:width]
        pictures = self._pictures("power", f"The {power} curve")
        return Section(power.capitalize(), [text], rows, header, [], pictures)

    def _worst(self, curves: list[ErrorCurve]) -> tuple[str, float]:
        """Write the greatest type I error on some curves, and give the second arm's value there."""
        found = [curve.outcomes for curve in curves]
        errors = np.concatenate([own.power for own in found])
        mcse = np.concatenate([own.error(own.power) for own in found])
        worst, second = errors.argmax(), np.concatenate([curve.second for curve in curves])
        return chance(errors[worst], mcse[worst]), second[worst]

    @cached_property
    def _errors(self) -> list[str]:
        """The type I error in a sentence or two, if the first rule's claim has an edge."""
        design, focus = self.design, self._focus
        if len(design.models) == 1 and len(focus.edges):
            claim, bounds = focus.plan.success[0].claim, focus.plan.arms[0].study.bounds
            edges = focus.edges[(focus.edges > bounds.lower) & (focus.edges < bounds.upper)]
            if len(edges):
                worst, edge = self._worst([ErrorCurve(edges[0], edges, focus.outcomes(edges))])
                return [f"The type I error is {worst} when {claim.quantity} = {show(edge)}."]
        if not (curves := focus.error_curves):
            return []
        x, name = np.concatenate([c.second for c in curves]), focus.truths[1].study.psi.name
        (worst, place), spread = self._worst(curves), np.ptp(x) / 10
        text = (
            f"The type I error is at worst {worst}, when the true {name} in {design.names[1]} is "
            f"{number(place, spread)}, among values from {number(x.min(), spread)} to "
            f"{number(x.max(), spread)}."
        )
        stated = focus.errors_at(np.ravel(focus.centre(1)))
        if stated and not np.isclose(stated[0].second[0], place, atol=0):
            text += f" At {show(stated[0].second[0])} it is {self._worst(stated)[0]}."
        if any(isinstance(t.at, Mapping) and len(t.at) > 1 for t in focus.truths):
            text += " The other parameters are as stated for the chance of success."
        return [text]

    def _error(self) -> Section:
        focus, control = self._focus, self.design.names[1]
        edges, name = " or ".join(map(number, focus.edges)), focus.truths[1].study.psi.name
        text = (
            f"A type I error is a success when the true {focus.plan.success[0].claim.quantity} is "
            f"{edges}. Its chance depends on the true {name} in {control}, above all where that "
            "arm's prior is informative and wrong."
        )
        pictures = self._pictures("error", f"The type I error against the true value in {control}")
        return Section("Type I error", [text, *self._errors], pictures=pictures)

    def _boundary(self) -> Section:
        design, arms, (a, b) = self.design, self.design.plan.statistics, self.design.names
        looks = boundaries(design, self.cases.truths, 20, _MOST_ROWS)
        each = list(zip(design.looks, sizes_in_words(design), looks, strict=True))
        ways = 1 + bool(design.plan.futility)
        rows = [
            (
                str(look),
                size,
                *[number(second, digits=7)] * (len(arms) - 1),
                *map(_spans, line[:ways]),
            )
            for look, size, found in each[design.plan.due :]
            for second, line in zip(found.second, found.lines, strict=True)
        ]
        text = f"The {arms[0].family.statistic_name} decides each look."
        if len(arms) == 2:
            text = (
                f"The {arms[0].family.statistic_name} in {a} decides each look, given that in {b}."
            )
        text += " It is of all the data up to that look."
        section = Section("Boundary", [text], pictures=self._pictures("boundary", "The boundary"))
        if len(rows) > _MOST_ROWS:
            section.notes = ["The table is too long for this page; boundary() gives it."]
        else:
            section.rows = [tuple(row) for row in rows]
            if len(arms) == 2 and any((np.diff(look.second) != 1).any() for look in looks):
                section.notes = [f"These are some of the values in {b}; boundary() gives more."]
            whose = f" if {a} has" * (len(arms) - 1)
            outcomes = [outcome + whose for outcome in ("success", "futility")[:ways]]
            section.header = ("look", "n", *[f"in {b}"] * (len(arms) - 1), *outcomes)
        return section


def _rules_in_words(rules: tuple[Rule, ...]) -> str:
    each = (f"{claimed(r.claim)} with a posterior probability above {r.demand}" for r in rules)
    return ", and ".join(each)


def _spans(stretches: Array) -> str:
    """Write the values that lead to one decision."""

    def span(low: float, high: float) -> str:
        first, last = (number(end, digits=4 if end % 1 else 15) for end in (low, high))
        if np.isinf(low) or np.isinf(high):
            return (
                "any" if low == -high else f"up to {last}" if np.isinf(low) else f"{first} or more"
            )
        return first if low == high else f"{first} to {last}"

    return ", ".join(span(*ends) for ends in stretches) or "none"


@quiet
def _draw(design: Design, kind: str, cases: Cases, focus: Focus) -> "PlotCollection":
    from .designs import plot_design

    panels = len(design.looks) - design.plan.due if kind == "boundary" else 1
    size = {"figsize": (_PAGE, 3.2 if panels == 3 else 6.2)}
    crowded = len(design.models) == 2 and panels > 2
    return plot_design(design, kind, cases, {"figure_kwargs": size} if crowded else {}, focus)
