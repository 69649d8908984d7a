"""The report of a hierarchical fit."""

from functools import partial

import numpy as np

from ...numerics import Array
from ...numerics.text import number, percent, span
from ...updates.pooling.posterior import EFFECT, NEW_EFFECT
from ...updates.sampling.names import as_text
from ..fits.hierarchical import HierarchicalFit
from ..results.shown import Rows
from .document import Section
from .forest import Estimates
from .report import Report

_MEANINGS = (
    "mu is the centre of the groups' effects, and tau is how far they differ; both are on the "
    "scale on which the effects are normal. new_effect is the effect of a group not yet seen."
)


class GroupReport(Report):
    """The usual report, with a section on the groups."""

    fit: HierarchicalFit

    def question(self, of: str) -> str:
        if of == "model":
            return "Is each group's result one that the other groups would lead us to expect?"
        return super().question(of)

    def remedy(self, check: str) -> str:
        return (
            "Look for an error in that group's data, or for what sets it apart. Fit again without "
            "it to see how much it matters."
        )

    def measured(self) -> tuple[str, ...]:
        return "mu", "tau"

    def inferences(self) -> list[Section]:
        (section,) = super().inferences()
        section.sentences.append(_MEANINGS)
        section.pictures = [("The posterior", partial(self.fit.plot, None, prob=self.prob))]
        return [section, self._groups()] if self.fit.groups else [section]

    def _groups(self) -> Section:
        fit, found = self.fit, Estimates.of(self.fit, self.prob)
        interval = f"{percent(self.prob)} interval"
        lead = (
            f"Each group's {EFFECT} is shrunk from its own estimate toward the others, and the "
            f"more so the less data it has. Its own {interval} is from its likelihood alone. The "
            "shrunken estimate is the posterior median, and its interval has equal tails."
        )
        rows: Rows = [
            (as_text(fit.groups[i]), *_cells(own), *_cells(shrunk))
            for i, own, shrunk in zip(found.shown, found.own.T, found.shrunk.T, strict=True)
        ]
        rows += [(found.centre_name, "", "", *_cells(found.centre))]
        rows += [(f"new group ({NEW_EFFECT})", "", "", *_cells(found.new))]
        return Section(
            "The groups",
            [lead],
            rows,
            ("group", "own estimate", interval, "shrunken estimate", interval),
            [f"{found.selection}."] * bool(found.selection),
            [("A forest plot of the groups", partial(fit.plot, prob=self.prob))],
        )


def _cells(values: Array) -> tuple[str, str]:
    lower, middle, upper = values
    if np.isnan(middle):
        return "no data", ""
    return number(middle, (upper - lower) / 4), span(lower, upper)
