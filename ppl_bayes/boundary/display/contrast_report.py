"""The report of a contrast."""

from functools import cached_property, partial
from math import prod

from ..fits.contrast import Contrast
from ..fits.described import side_by_side
from ..fits.estimates import Estimates
from ..fits.fit import Fit
from ..fits.of_model import ModelFit
from ..results.shown import Card, Rows
from .document import MOST_MEMBERS, Picture
from .priors import intervals, worth
from .report import Report


class ContrastReport(Report):
    """The usual report, on the comparisons of two groups."""

    fit: Contrast

    @property
    def parts(self) -> dict[str, Fit]:
        return dict(zip(self.fit.names, self.fit.groups, strict=True))

    def implied(self) -> Rows:
        own = [
            intervals(fit.model, self.prob) + worth(fit.model) if isinstance(fit, ModelFit) else []
            for fit in self.fit.groups
        ]
        return side_by_side(self.fit.names, own)

    def measured(self) -> tuple[str, ...]:
        return () if self.fit.batch_shape else ("difference",)

    @cached_property
    def estimates(self) -> Estimates:
        return self.fit.estimates(self.prob, MOST_MEMBERS)

    def findings(self) -> list[str]:
        said = _in_words(self.fit, self.estimates)
        if stated := self.fit.as_stated:
            before = _in_words(stated, stated.estimates(self.prob, 1))
            said.append(f"Under the priors as first stated, t{' '.join(before[:2])[1:]}")
        return said

    def table(self) -> Card:
        if not prod(self.fit.batch_shape):
            return Card("")
        found, fit = self.estimates, self.fit
        said = [
            "The intervals have equal tails, so they say the same whichever group is put first."
        ]
        if not fit.batch_shape:
            found = found._replace(found={**fit.alone(self.prob).found, **found.found})
        return fit.table(found, with_data=True)._replace(paragraphs=said)

    def pictures(self) -> list[Picture]:
        about = "Belief in each comparison" + ", before and after the data" * (
            not self.fit.batch_shape
        )
        return [(about, partial(self.fit.plot, prob=self.prob))]


def _in_words(fit: Contrast, found: Estimates) -> list[str]:
    each = (
        f"The {n.replace('odds_ratio', 'odds ratio', 1)} is {found.phrase(n)}." for n in found.found
    )
    return [fit.direction(), *each]
