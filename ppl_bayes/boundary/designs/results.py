"""What a design answers with."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from ...numerics import Array, quiet
from ...numerics.estimate import Estimate, mcse_of
from ...numerics.text import chance, in_short, measured, typed
from ...verbs.planning.designs.chances import Chances
from ...verbs.planning.designs.limits import why_never
from ...verbs.planning.designs.plan import FUTILITY, SUCCESS, Outcomes
from ...verbs.planning.designs.scenario import Scenario
from ..inputs.kinds import Answer
from ..inputs.labels import dress
from ..results.decisions import chance_beside
from ..results.result import Result, cells, table
from ..results.shown import Card, Plotted, Rows
from .standing import Standing
from .truths import Cases
from .words import sizes_in_words, stating

if TYPE_CHECKING:
    import pandas as pd
    from arviz_plots import PlotCollection

    from .design import Design, Sizes


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class DesignPower(Result, Plotted):
    """How a trial will end, under one truth or each of a batch.

    Attributes
    ----------
    value
        The chance of success at any look. Its Monte Carlo error is ``mcse``.
    success, futility
        The chance of stopping for each reason at each look, which is the last axis.
    expected_n
        The expected size at the end, over all arms.
    reason
        Why the chance of success is 0, if it is under every truth.
    """

    value: Answer
    success: Answer
    futility: Answer
    expected_n: Answer
    reason: str
    design: "Design"
    cases: Cases
    outcomes: Outcomes

    columns = ("value", "expected_n")

    @classmethod
    def of(cls, design: "Design", cases: Cases) -> Self:
        """Evaluate a design."""
        found = Chances(cases.truths).of(design.plan)
        shape, labels = cases.shape, cases.labels

        def each_case(values: Array, errors: Array | None = None) -> Answer:
            if not shape and errors is not None and errors[0]:
                return Estimate(values[0], errors[0])
            return dress(values.reshape(shape), labels)

        def each_look(chances: Array) -> Answer:
            rows = chances.T.reshape(*shape, -1)
            if not labels:
                return rows
            return labels.wrap(rows, ("look",)).assign_coords(look=design.looks)

        errors = found.error(found.power)
        summable = design.plan.summable and all(truth.summable for truth in cases.truths)
        return cls(
            value=each_case(found.power, errors),
            success=each_look(found.stops[SUCCESS]),
            futility=each_look(found.stops[FUTILITY]),
            expected_n=each_case(*found.size(design.sizes.sum(axis=1))),
            mcse=each_case(errors),
            method=_method(np.isfinite(found.trials), summable),
            reason="" if found.power.any() else why_never(design.plan, cases.truths),
            design=design,
            cases=cases,
            outcomes=found,
        )

    def to_dataframe(self) -> "pd.DataFrame":
        """Give a row for each truth, with the chances at each look in columns of their own."""
        columns = {"value": self.value, "expected_n": self.expected_n, "mcse": self.mcse}
        for name, chances in zip(("success", "futility"), self.outcomes.stops, strict=True):
            columns |= {
                f"{name}_{i}": own for i, own in zip(self.design.looks, chances, strict=True)
            }
        return table(columns)

    def sentence(self) -> str:
        value, truths = chance(float(self.value), float(self.mcse)), self.cases.truths
        if self.design.fits and all(truth.at is None for truth in truths):
            return f"Given the data so far, the predictive probability of success is {value}"
        return f"{self.subject()} is {value} {stating(self.design, truths)}"

    def subject(self) -> str:
        return f"{'Given the data so far, the' if self.design.fits else 'The'} chance of success"

    def details(self) -> Rows:
        design, stops = self.design, self.outcomes.stops
        errors = self.outcomes.error(stops)
        shown = (SUCCESS, FUTILITY) if design.plan.futility else (SUCCESS,)
        return [
            (str(look), size, *(in_short(stops[k, i, 0], errors[k, i, 0]) for k in shown))
            for i, (look, size) in enumerate(zip(design.looks, sizes_in_words(design), strict=True))
        ][design.plan.due :]

    def card(self) -> Card:
        if self.design.plan.due and (standing := Standing.of(self.design)).ended:
            return standing.card()
        exact, notes = self.method == "exact", [self.reason] if self.reason else []
        if not exact:
            notes.append(f"Method: {self.method}.")
        if self.batch_shape:
            frame = self.to_dataframe()[[*self.columns] if exact else [*self.columns, "mcse"]]
            title = f"{self.subject()} for a batch of truths of shape {self.batch_shape}"
            return Card(title, cells(frame, "mcse"), notes, ("", *frame.columns))
        rows, header = self.details(), ("look", "n", "success", "futility")
        if len(rows) <= 1 and not self.design.plan.futility:
            return Card(self.sentence(), notes=notes)
        size = measured(self.expected_n, mcse_of(self.expected_n))
        notes = [f"Expected size: {size}."] * (len(rows) > 1) + notes
        return Card(self.sentence(), rows, notes, header[: len(rows[0])])

    @quiet
    def plot(self, *args: object, **options: object) -> "PlotCollection":
        """Draw the outcomes at each look; for a batch of truths, the curve or the surface."""
        from ..display.designs import plot_outcomes

        return plot_outcomes(self, *args, **options)


def _method(simulated: Array, summable: bool) -> str:
    if not simulated.any():
        return "exact"
    why = ", since the truth spreads the data too widely to sum over" if summable else ""
    return ("simulation" if simulated.all() else "exact, or simulation") + why


class Promise(NamedTuple):
    """The type I error that ``threshold`` was to hold, and the truths at which."""

    alpha: float
    truths: list[Scenario]

    @quiet
    def judged(self, design: "Design") -> tuple[str, bool]:
        """Say what that error is in a design that may since have been resized, and if it holds."""
        found = Chances(self.truths).of(design.plan.for_power())
        worst = int(found.power.argmax())
        error, mcse = found.power[worst], found.error(found.power)[worst]
        holds = bool(error <= self.alpha * (1 + 1e-6) + 2 * mcse)
        written = chance(error, mcse) if holds or mcse else chance_beside(error, self.alpha)
        truth = stating(design, [truth.taken(worst) for truth in self.truths])
        return (
            f"The type I error is {written} {truth}, which is {'within' if holds else 'above'} the "
            f"{typed(self.alpha)} that the threshold was set for."
        ), holds


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class DesignSize(Result):
    """The least size that gives a design its power.

    Attributes
    ----------
    n
        The sizes, in the form in which the design was given them.
    design
        The design with these sizes.
    value
        Its chance of success; among several truths, the least.
    """

    n: "Sizes"
    design: "Design"
    value: float
    target: float
    truth: str

    columns = ("value",)

    @classmethod
    def of(cls, design: "Design", cases: Cases, target: float) -> Self:
        """Evaluate a design that has been sized."""
        found = DesignPower.of(design, cases)
        worst = int(found.outcomes.power.argmin())
        value, error = float(np.ravel(found.value)[worst]), float(np.ravel(found.mcse)[worst])
        return cls(
            n=design.n,
            design=design,
            value=Estimate(value, error) if error else value,
            mcse=error,
            method=found.method,
            target=target,
            truth=stating(design, [truth.taken(worst) for truth in cases.truths]),
        )

    def to_dataframe(self) -> "pd.DataFrame":
        """Give a row for each look, with each arm's size so far."""
        import pandas as pd

        names = ["n"] if len(self.design.models) == 1 else ["n_a", "n_b"]
        sizes = np.reshape(self.n, (-1, len(names)))
        return pd.DataFrame(sizes, pd.Index(self.design.looks, name="look"), names)

    def sentence(self) -> str:
        value = chance(self.value, float(self.mcse))
        enough = f"n = {self.n} is enough for a power of {chance(self.target)}"
        given = ", given the data so far" * bool(self.design.fits)
        return f"{enough}{given}: it is {value} {self.truth}"

    def card(self) -> Card:
        if not self.design.promise:
            return super().card()
        said, holds = self.design.promise.judged(self.design)
        said += " Call threshold again, on this result's design." * (not holds)
        return super().card()._replace(paragraphs=[said])
