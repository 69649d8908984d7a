"""A design in words, with its chances, its plots and its boundary."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from ...numerics import Array, quiet
from ...numerics.text import chance, number, show, typed
from ...verbs.planning.designs.chances import Chances
from ...verbs.planning.designs.claim import Claim
from ...verbs.planning.designs.curves import ErrorCurve, Focus
from ...verbs.planning.designs.rule import Rule
from ..designs.design import Design
from ..designs.results import DesignPower
from ..designs.table import boundaries, round_values
from ..designs.truths import Cases
from ..designs.words import rows_of, sizes_in_words
from ..fits.described import side_by_side
from ..results.shown import Rows
from .document import Alert, Document, Picture, Section

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

_MOST_ROWS = 120  # of the boundary, that a page should hold


class DesignReport(Document):
    """A design as a protocol would state it.

    It prints as text, displays in Jupyter, and saves as a page with ``to_html``.
    """

    def __init__(self, design: Design, cases: Cases, title: str | None) -> None:
        self._design, self._cases = design, cases
        self.title = "Bayesian trial design" if title is None else str(title)
        self._focus = Focus(design.plan, cases.truths)
        self._found = DesignPower.of(design, cases) if "looks" in self._focus.views else None

    @cached_property
    def alerts(self) -> list[Alert]:
        if not (self._found and self._found.reason):
            return []
        return [Alert(self._found.reason, "Look at the boundary, and at the size and the rules.")]

    @cached_property
    @quiet
    def sections(self) -> list[Section]:
        parts = {"looks": self._chances, "power": self._power, "error": self._error}
        parts["boundary"] = self._boundary
        kinds = self._focus.views
        return [self._words(), *(make() for kind, make in parts.items() if kind in kinds)]

    def _pictures(self, kind: str, about: str) -> list[Picture]:
        return [(about, partial(_draw, self._design, kind, self._cases))]

    def _words(self) -> Section:
        design, plan = self._design, self._design.plan
        sizes, name = sizes_in_words(design), plan.arms[0].study.psi.name
        arms = f"The trial has one arm, of {design.models[0].family.description}."
        if len(plan.arms) == 2:
            arms = (
                f"The trial compares {name} between two arms, a and b. A difference is a less b, "
                "a ratio is a over b, and sizes are written a:b."
            )
        when = f"It is analysed once, at n = {sizes[0]}."
        if len(sizes) > 1:
            when = f"It is analysed at up to {len(sizes)} looks, the last at n = {sizes[-1]}."
        opening = "At each look it stops for success" if len(sizes) > 1 else "It is a success"
        rules = f"{opening} if {_in_words(plan.success)}."
        if plan.futility:
            verb = "stops for futility" if len(sizes) > 1 else "is futile"
            rules += f" Otherwise it {verb} if {_in_words(plan.futility)}."
        own = [[("model", m.family.description), *m.prior_rows()] for m in design.models]
        rows = side_by_side(("arm a", "arm b"), own) if len(own) == 2 else own[0]
        said = "model", "arm a", "arm b", "success", "futility", "compared"
        rows += [row for row in rows_of(design) if row[0] not in said]
        return Section("The design", [f"{arms} {when}", rules], rows)

    def _chances(self) -> Section:
        assert self._found
        card, pictures = self._found.card(), []
        if card.rows:
            pictures = self._pictures("looks", "The outcomes at each look")
        notes = [note for note in card.notes if note != self._found.reason]
        said = [f"{card.title}."]
        if card.header[:1] == ("look",):
            said.append("The table gives the chance of each decision at each look.")
        return Section("Chances", said, list(card.rows), card.header, notes, pictures)

    def _power(self) -> Section:
        focus = self._focus
        x, _ = focus.power_curve()
        if focus.plan.arms[0].study.listed:
            x = x[np.unique(np.linspace(0, len(x) - 1, 7).astype(int))]
        else:
            x = round_values(x[0], x[-1], 12)
        truths = focus.along(x)
        found = Chances(truths).of(focus.plan)
        sizes, _ = found.size(self._design.sizes.sum(axis=1))
        each = zip(x, found.power, found.error(found.power), sizes, strict=True)
        width = 3 if len(focus.plan.sizes) > 1 else 2  # with one look the size is fixed
        rows: Rows = [(show(v), chance(p, error), number(n))[:width] for v, p, error, n in each]
        name = truths[0].study.psi.name + " in a" * (len(truths) - 1)
        text = f"The power is the chance of success at each true value of {name}"
        text += f", {truths[1]} in b." if len(truths) == 2 else "."
        header = (name, "power", "expected size")[:width]
        return Section(
            "Power", [text], rows, header, [], self._pictures("power", "The power curve")
        )

    def _worst(self, curves: list[ErrorCurve]) -> tuple[str, float]:
        """Write the greatest type I error on some curves, and give the second arm's value there."""
        found = [Chances(curve.truths).of(self._focus.plan) for curve in curves]
        errors = np.concatenate([own.power for own in found])
        mcse = np.concatenate([own.error(own.power) for own in found])
        worst, second = errors.argmax(), np.concatenate([curve.second for curve in curves])
        return chance(errors[worst], mcse[worst]), second[worst]

    def _error(self) -> Section:
        focus = self._focus
        curves, name = focus.error_curves(), focus.truths[1].study.psi.name
        x = np.concatenate([curve.second for curve in curves])
        (worst, place), spread = self._worst(curves), np.ptp(x) / 10
        edges = " or ".join(map(number, focus.edges))
        text = (
            f"A type I error is a success when the true {focus.plan.success[0].claim.quantity} is "
            f"{edges}. Its chance depends on arm b's true {name}, above all where that arm's prior "
            f"is informative and wrong. Over values from {number(x.min(), spread)} to "
            f"{number(x.max(), spread)}, its greatest chance is {worst}, when that {name} is "
            f"{number(place, spread)}."
        )
        if stated := focus.error_curves(np.ravel(focus.centre(1))):
            text += f" At {show(stated[0].second[0])} it is {self._worst(stated)[0]}."
        about = "The type I error against the true value in arm b"
        return Section("Type I error", [text], pictures=self._pictures("error", about))

    def _boundary(self) -> Section:
        design, arms = self._design, self._design.plan.statistics
        looks = boundaries(design, self._cases.truths, 20, _MOST_ROWS)
        ways = 1 + bool(design.plan.futility)
        rows = [
            (
                str(look),
                size,
                *[number(second, digits=7)] * (len(arms) - 1),
                *map(_spans, line[:ways]),
            )
            for look, size, found in zip(design.looks, sizes_in_words(design), looks, strict=True)
            for second, line in zip(found.second, found.lines, strict=True)
        ]
        text = f"The {arms[0].family.statistic_name} so far decides each look."
        if len(arms) == 2:
            text = f"The {arms[0].family.statistic_name} so far in a decides each look, given b's."
        section = Section("Boundary", [text], pictures=self._pictures("boundary", "The boundary"))
        if len(rows) > _MOST_ROWS:
            section.notes = ["The table is too long for this page; boundary() gives it."]
        else:
            section.rows = [tuple(row) for row in rows]
            if len(arms) == 2 and any((np.diff(look.second) != 1).any() for look in looks):
                section.notes = ["These are some of b's values; boundary() gives more."]
            whose = " if a has" * (len(arms) - 1)
            outcomes = [outcome + whose for outcome in ("success", "futility")[:ways]]
            section.header = ("look", "n", *["in b"] * (len(arms) - 1), *outcomes)
        return section


def _claimed(claim: Claim) -> str:
    event = claim.event
    if event.values is not None or not np.isfinite([event.lower, event.upper]).all():
        return str(claim)
    return f"{claim.psi.name} lies between {typed(event.lower)} and {typed(event.upper)}"


def _in_words(rules: tuple[Rule, ...]) -> str:
    each = (f"that {_claimed(rule.claim)} is above {rule.demand}" for rule in rules)
    return "the posterior probability " + ", and the probability ".join(each)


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
def _draw(design: Design, kind: str, cases: Cases) -> "PlotCollection":
    from .designs import plot_design

    return plot_design(design, kind, cases, {})
