"""A trial's interim or final analysis: its data, its decision, and what may still come."""

from contextlib import suppress
from functools import cached_property

from ...numerics import quiet
from ...numerics.rules import Unsure
from ..designs.design import Design
from ..designs.results import DesignPower
from ..designs.standing import Standing
from ..designs.truths import Cases, read_truths
from ..designs.words import data_rows
from ..fits.contrast import contrast
from .design_report import DesignReport
from .document import Alert, Section
from .report import Report


class AnalysisReport(DesignReport):
    """What a design's rules make of the data so far.

    It prints as text, displays in Jupyter, and saves as a page with ``to_html``.
    """

    def __init__(self, design: Design, cases: Cases, title: str | None) -> None:
        self._standing = standing = Standing.of(design)
        usual = "Final analysis of a trial" if standing.final else "Interim analysis of a trial"
        super().__init__(design, cases, usual if title is None else title)
        self._inner = _report_of_fits(design) if design.plan.proper else None

    @cached_property
    def alerts(self) -> list[Alert]:
        fit = "pb.contrast of the fits" if len(self.design.fits) == 2 else "the fit"
        advice = f"Weigh this beside the decision. The report of {fit} has the checks in full."
        found = [a._replace(advice=advice) for a in self._inner.alerts] if self._inner else []
        return found if self._standing.ended else [*found, *super().alerts]

    @cached_property
    @quiet
    def sections(self) -> list[Section]:
        standing, sections = self._standing, [self.summary()]
        if standing.chances:
            sections.append(Section.of("The rules, on these data", standing.card()))
        if self._inner:
            sections.append(Section.of("Estimates", self._inner.table()))
            if standing.ended and len(self.design.whole.sizes) > 1:
                sections[-1].notes.append(
                    "The estimates are not adjusted for the rules for stopping."
                )
        ahead = [] if standing.ended else self.parts("looks", "power", "boundary")
        return [*sections, *ahead, self.in_words()]

    def summary(self) -> Section:
        design, standing, inner = self.design, self._standing, self._inner
        said = [f"{standing.sentence()}."]
        said.append(" ".join(f"{k[0].upper()}{k[1:]}: {text}." for k, text in data_rows(design)))
        if inner:
            said += inner.verdicts.caution("the decision rests")
            said += standing.reasons()
            # A contrast's first finding is its direction, which the reasons have given.
            said += inner.findings()[len(design.fits) - 1 :] if standing.ended else []
        if not standing.ended:
            believed = read_truths(None, design.plan)
            if design.plan.proper and any(truth.at is not None for truth in self.cases.truths):
                with suppress(Unsure):  # a vague prior with no data yet is too wide to be a truth
                    said.append(f"{DesignPower.of(design, believed).sentence()}.")
            said += [f"{self.found.sentence()}."] if self.found else []
        said += [inner.verdicts.in_brief(widened=False)] if inner else []
        return Section("Summary", list(filter(None, said)))


def _report_of_fits(design: Design) -> Report:
    """Give the report of the one arm's fit, or of the arms' contrast, for its checks and table."""
    first, *others = design.fits
    fit = contrast(first, others[0], design.parameter, design.names) if others else first
    return fit.report()
