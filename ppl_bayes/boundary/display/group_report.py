"""The report of a hierarchical fit."""

from functools import cached_property, partial

import numpy as np

from ...numerics import Array
from ...numerics.text import number, percent, span
from ...updates.pooling.posterior import EFFECT
from ...updates.sampling.names import as_text
from ...verbs.explanations import scale_in_words
from ..fits import estimates
from ..fits.described import member_in_words
from ..fits.hierarchical import HierarchicalFit
from ..results.shown import Rows
from .document import Picture, Section
from .forest import Estimates
from .report import Report


class GroupReport(Report):
    """The usual report, with a section on the groups."""

    fit: HierarchicalFit

    def model_first(self) -> bool:
        return self.verdicts.checks["model"].blames_model

    def model_question(self) -> str:
        return "Is each group's result one that the other groups would lead us to expect?"

    def findings(self) -> list[str]:
        if not self.fit.groups:
            return super().findings()
        found, interval = self._found, f"{percent(self.prob)} credible interval"
        (centre, around), (new, within) = _cells(found.centre), _cells(found.new)
        return [
            f"The typical group's {EFFECT} is {centre}, with a {interval} of {around}.",
            f"That of a new group, which is less certain, is {new}, with a {interval} of {within}.",
        ]

    @cached_property
    def _found(self) -> Estimates:
        return Estimates.of(self.fit, self.prob)

    @cached_property
    def estimates(self) -> estimates.Estimates:
        names = self.measured() if self.fit.groups else self.fit.before.headline
        laws = {str(name): self.fit.after.marginal(name) for name in names}
        return estimates.Estimates.of(laws, self.fit, self.prob, 1)

    def pictures(self) -> list[Picture]:
        draw = partial(self.fit.plot, list(self.measured()), prob=self.prob)
        return [("Belief before and after the data", draw)]

    def model_pictures(self) -> list[Picture]:
        return [("Each group's p-value", self.verdicts.checks["model"].plot)]

    def measured(self) -> tuple[str, ...]:
        """Name mu and tau, less one that is fixed. A new group has its row among the groups."""
        priors = {
            name: part.prior for name, part in zip(("mu", "tau"), self.fit.model.parts, strict=True)
        }
        return tuple(name for name, law in priors.items() if np.ptp(law.support)) or ("mu",)

    def inferences(self) -> list[Section]:
        (section,) = super().inferences()
        scale = scale_in_words(self.fit.model.family.parameters[0].link)
        section.sentences.append(
            f"mu is the centre of the groups' effects{scale}, and tau is how far they differ."
        )
        return [section, self._groups()] if self.fit.groups else [section]

    def _groups(self) -> Section:
        fit, found = self.fit, self._found
        interval, credible = (f"{percent(self.prob)} {k}interval" for k in ("", "credible "))
        lead = (
            f"Each group's {EFFECT} is shrunk from its own estimate toward the others, and the "
            f"more so the less data it has. Its own {interval} is from its likelihood alone. The "
            "shrunken estimate is the posterior median."
        )
        rows: Rows = [
            (
                as_text(fit.groups[i]),
                member_in_words(fit.model.family, fit.data.member(i)),
                *_cells(own),
                *_cells(shrunk),
            )
            for i, own, shrunk in zip(found.shown, found.own.T, found.shrunk.T, strict=True)
        ]
        rows += [(found.centre_name, "", "", "", *_cells(found.centre))]
        rows += [("new group", "", "", "", *_cells(found.new))]
        return Section(
            "The groups",
            [lead],
            rows,
            ("group", "data", "own estimate", interval, "shrunken estimate", credible),
            [f"{found.selection}."] * bool(found.selection),
            [
                (
                    "Each group's own estimate beside its shrunken one",
                    partial(fit.plot, prob=self.prob),
                )
            ],
        )


def _cells(values: Array) -> tuple[str, str]:
    lower, middle, upper = values
    if np.isnan(middle):
        return "no data", ""
    return number(middle, (upper - lower) / 4), span(lower, upper)
