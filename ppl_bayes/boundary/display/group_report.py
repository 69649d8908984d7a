"""The report of a hierarchical fit."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from ...families import normal_mean
from ...numerics import Array, quiet
from ...numerics.text import number, percent, span
from ...numerics.warp import Link
from ...updates.pooling.posterior import EFFECT
from ...updates.psi import Psi
from ...updates.sampling.names import as_text
from ...verbs.explanations import scale_in_words
from ..fits import estimates
from ..fits.described import member_in_words
from ..fits.hierarchical import HierarchicalFit
from ..results.shown import Rows
from . import canvas
from .densities import densities
from .document import Picture, Section
from .forest import Estimates, is_scale, plot_groups
from .posteriors import repair_heading
from .report import Report

if TYPE_CHECKING:
    from arviz_plots import PlotCollection


class GroupReport(Report):
    """The usual report, with a section on the groups."""

    fit: HierarchicalFit
    tails = True  # as the forest plot's are, so that each quantity has one estimate

    def model_first(self) -> bool:
        return self.verdicts.checks["model"].blames_model

    def model_question(self) -> str:
        return "Is each group's result one that the other groups would lead us to expect?"

    def findings(self) -> list[str]:
        if not self.fit.groups:
            return super().findings()
        found, interval = self._found, f"{percent(self.prob)} credible interval"
        if self._scale and self._scale.function:
            found = found.through(self._scale.function)
        (centre, around), (new, within) = _cells(found.centre), _cells(found.new)
        pooled = f"pooled {EFFECT}" if self._link.is_identity else f"typical group's {EFFECT}"
        spread = f"The groups' heterogeneity, the standard deviation tau of their {EFFECT}s"
        spread += " as they were fitted" if self._scale else scale_in_words(self._link)
        if "tau" in self.estimates.found:
            spread += f", is {self.estimates.phrase('tau')}."
        else:
            spread += f", is fixed at {number(self.fit.model.tau.median())}."
        the = f"As {self._scale.name}, the" if self._scale else "The"
        return [
            f"{the} {pooled} is {centre}, with a {interval} of {around}.",
            f"{the} {EFFECT} in a new group is {new}, with a {interval} of {within}.",
            f"{spread} These estimates are posterior medians.",
        ]

    def functions(self) -> list[Psi]:
        return [psi for psi in self._functions if psi is not self._scale]

    @cached_property
    def _scale(self) -> Psi | None:
        """The first function of mu asked about that can show every effect, as a ratio can."""
        usable = self.fit.groups and self._link.is_identity
        each = (psi for psi in self._functions if usable and psi.arguments == ("mu",))
        return next((psi for psi in each if is_scale(self.fit, psi, self._found)), None)

    def summary_pictures(self) -> list[Picture]:
        if not self.fit.groups:
            return []
        about = (
            f"Each group's own estimate beside its shrunken one, then the {self._found.centre_name}"
        )
        return [(about, partial(plot_groups, self.fit, self.prob, self._scale))]

    @property
    def _link(self) -> Link:
        return self.fit.model.family.parameters[0].link

    @cached_property
    def _found(self) -> Estimates:
        return Estimates.of(self.fit, self.prob)

    @cached_property
    def estimates(self) -> estimates.Estimates:
        names = self.measured() if self.fit.groups else self.fit.before.headline
        laws = {str(name): self.fit.after.marginal(name) for name in names}
        return estimates.Estimates.of(laws, self.fit, self.prob, 1, self.tails)

    def pictures(self) -> list[Picture]:
        return [("Belief before and after the data", self._draw)]

    @quiet
    def _draw(self, **options: object) -> "PlotCollection":
        fit, quantities = self.fit, map(self.fit.before.read, self.measured())
        shown = [p for psi in quantities for p in densities(fit, psi, self.prob, tails=self.tails)]
        return canvas.compose(shown, options, *repair_heading(fit))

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
        scale = scale_in_words(self._link)
        section.sentences.append(
            f"mu is the centre of the groups' effects{scale}, and tau is how far they differ."
        )
        if self._scale:
            section.sentences.append(
                f"The tables below give the effects as they were fitted, not as {self._scale.name}."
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
        s = fit.in_a_row
        # An estimate is its own data, so only its standard error is left to give.
        errors = (
            s.weight**-0.5 if isinstance(s, normal_mean.Estimates) and np.all(s.n == 1) else None
        )
        rows: Rows = [
            (
                as_text(fit.groups[i]),
                member_in_words(fit.model.family, fit.data.member(i))
                if errors is None
                else number(errors[i]),
                *_cells(own),
                *_cells(shrunk),
            )
            for i, own, shrunk in zip(found.shown, found.own.T, found.shrunk.T, strict=True)
        ]
        rows += [(found.centre_name, "", "", "", *_cells(found.centre))]
        rows += [("new group", "", "", "", *_cells(found.new))]
        data = "data" if errors is None else "standard error"
        return Section(
            "The groups",
            [lead],
            rows,
            ("group", data, "own estimate", interval, "shrunken estimate", credible),
            [f"{found.selection}."] * bool(found.selection),
        )


def _cells(values: Array) -> tuple[str, str]:
    lower, middle, upper = values
    if np.isnan(middle):
        return "no data", ""
    return number(middle, (upper - lower) / 4), span(lower, upper)
