"""The whole workflow, in order, as text and as one self-contained page."""

from collections.abc import Hashable, Sequence
from functools import cached_property, partial
from math import prod
from typing import TYPE_CHECKING, cast

import numpy as np

from ...families.regression import Regression
from ...numerics import quiet
from ...numerics.estimate import mcse_of
from ...numerics.text import chance, listed, number
from ...updates.psi import Psi
from ..fits.described import member_in_words
from ..fits.estimates import MOST_QUANTITIES, Estimates, estimates_of, listed_values, probabilities
from ..fits.fit import Fit
from ..fits.of_model import ModelFit
from ..inputs.arguments import probability
from ..inputs.kinds import Answer, Hypothesis, PsiLike
from ..results.repair import Repair
from ..results.shown import Card, Rows, members_in_words
from .document import MOST_MEMBERS, Alert, Document, Picture, Section
from .priors import intervals
from .repair_report import repair_alert, repair_section
from .report_checks import Verdicts
from .report_evidence import evidence_on, evidence_section

if TYPE_CHECKING:
    from ..fits.any_model import PyMCFit
    from ..models.regression import RegressionModel

_MOST_SUMMARISED = 4  # of many quantities
_FEW = 10  # quantities, which are all summarised


class Report(Document):
    """A fit's data, checks and inferences, for a colleague to read.

    It prints as text, displays in Jupyter, and saves as a page with ``to_html``.
    """

    def __init__(
        self,
        fit: Fit,
        hypotheses: Sequence[tuple[PsiLike, Hypothesis]],
        prob: float,
        level: float,
        title: str | None,
    ) -> None:
        self.fit, self.prob = fit, probability("prob", prob)
        self.title = "Bayesian analysis" if title is None else str(title)
        self.verdicts = Verdicts.of(fit, level)
        for each in hypotheses:
            if not (isinstance(each, tuple | list) and len(each) == 2):
                raise TypeError(
                    f"Each hypothesis must be a pair (psi, value), but one is {each!r}. Write "
                    f"({fit.parameters[0]!r}, 0.5), for example. To save the report, call its "
                    "to_html(path)."
                )
        self._evidence = [evidence_on(fit, psi, value) for psi, value in hypotheses]
        self._asked = [psi for psi, _ in hypotheses]

    @property
    def method(self) -> str:
        """How the posterior was found."""
        return self.fit.method

    @property
    def mcse(self) -> float | dict[Hashable, Answer]:
        """The Monte Carlo error of the posterior means."""
        return self.fit.mcse

    # What a kind of fit may change.

    tails = False
    """Whether its estimates are medians with equal tails, and not means."""

    @property
    def parts(self) -> dict[str, Fit]:
        """The fits that have a model and a prior of their own, by the names of their groups."""
        return {"": self.fit}

    @property
    def prior_free(self) -> bool:
        """Whether the model check leaves the prior out, as a posterior predictive one does not."""
        return all(isinstance(fit, ModelFit) for fit in self.parts.values())

    def model_first(self) -> bool:
        """Say whether the model is the one to mend first, when both checks fail."""
        return self.prior_free

    def model_question(self) -> str:
        """Say what the model check asks."""
        if self.prior_free:
            return "Could this model have produced the data, whatever the prior?"
        return (
            "Do the data look like those that the fitted model predicts? This check uses the "
            "posterior, and so depends on the prior too."
        )

    def implied(self) -> Rows:
        """Say what the prior comes to."""
        return intervals(self.fit.model, self.prob) if isinstance(self.fit, ModelFit) else []

    def measured(self) -> tuple[Hashable, ...]:
        """Name the quantities whose evidence is given."""
        return () if self.fit.batch_shape else self.fit.before.headline[:MOST_QUANTITIES]

    @cached_property
    def estimates(self) -> Estimates:
        """The numbers of the summary and of the inferences."""
        return estimates_of(self.fit, self.prob, MOST_MEMBERS)

    def findings(self) -> list[str]:
        """Give one data set's result, in a sentence or two."""
        if listed_values(self.fit) is not None:
            law = self.fit.posterior(name := self.fit.before.headline[0])
            mass = chance(float(law.pdf(best := law.mode())))
            return [f"The most probable {name} is {best}, with a posterior probability of {mass}."]
        names = list(self.estimates.found)
        left = [n for n in names[_MOST_SUMMARISED:] if len(names) > _FEW and n not in self._asked]
        each = [
            f"The estimate of {self._called(name)} is {self.estimates.phrase(name)}."
            for name in names
            if name not in left
        ]
        return [*each, f"The section on inferences has {listed(left)}."] if left else each

    def functions(self) -> list[Psi]:
        """List the functions that the summary must estimate, besides the findings."""
        return self._functions

    def summary_pictures(self) -> list[Picture]:
        """Give any picture that belongs with the summary."""
        return []

    def table(self) -> Card:
        """Tabulate the posteriors, beside each member's data if there is a batch."""
        fit, data = self.fit, {}
        if not prod(fit.batch_shape):
            return Card("")
        if fit.batch_shape and isinstance(fit, ModelFit):
            members = map(fit.data.member, range(min(prod(fit.batch_shape), MOST_MEMBERS)))
            data = {"data": [member_in_words(fit.model.family, member) for member in members]}
        if (values := listed_values(fit)) is not None:
            return probabilities(fit, values, MOST_MEMBERS, data)
        left = len(fit.before.headline) - MOST_QUANTITIES
        notes = [f"{left:,} more parameters are in fit.to_dataframe()."] * (left > 0)
        return self.estimates.card(data)._replace(notes=notes)

    def pictures(self) -> list[Picture]:
        """Give the pictures of the inferences."""
        fit, prob = self.fit, self.prob
        about = "Each member's posterior" if fit.batch_shape else "Belief before and after the data"
        if isinstance(fit, ModelFit) and len(fit.before.headline) == 1 and not fit.batch_shape:
            about = "The prior, the likelihood and the posterior"
        pictures: list[Picture] = [(about, partial(fit.plot, prob=prob))]
        observed = not isinstance(fit, ModelFit) or (
            not fit.batch_shape and fit.data.parts and fit.n
        )
        if observed and hasattr(fit, "plot_predictive"):
            about = "The data against the posterior predictive distribution"
            if _is_regression(fit):
                about = "The data, with the fitted line and its intervals"
            pictures.append((about, partial(fit.plot_predictive, prob=prob)))
        return pictures

    def model_pictures(self) -> list[Picture]:
        """Give the pictures of the model check."""
        fit = self.fit
        # A failure's plot has its residuals.
        passed = self.verdicts.checks["model"].passed is True
        one_variable = len(getattr(getattr(fit, "model", None), "observed_RVs", ())) == 1  # PyMC's
        if passed and not fit.batch_shape and (one_variable or _is_regression(fit)):
            draw = cast("ModelFit | PyMCFit", fit).plot_residuals
            return [("The residuals, which should show no pattern", draw)]
        return [self._reference("model")]

    def inferences(self) -> list[Section]:
        """Give the sections on the posterior."""
        section = Section.of("Inferences", self.table())
        section.pictures = self.pictures() if prod(self.fit.batch_shape) else []
        lead = " ".join(["The posterior says what to believe now.", *self._ingredients.notes])
        section.sentences = [*self.verdicts.caution(), lead]
        section.notes.append(f"Method: {self.method}.")
        return [section]

    # The rest.

    @cached_property
    def _functions(self) -> list[Psi]:
        return list(map(self.fit.before.read, dict.fromkeys(filter(callable, self._asked))))

    @cached_property
    def _ingredients(self) -> Card:
        return self.fit.ingredients()

    def _called(self, name: str) -> str:
        """Name a parameter, saying what it is if its label alone does not."""
        if isinstance(self.fit, ModelFit) and (vectors := self.fit.model.family.space.vectors):
            vector = next(iter(vectors.values()))
            kind = "coefficient" if _is_regression(self.fit) else "probability"
            if name in map(str, vector.labels) and name != "Intercept":
                return f"the {kind} of {name}"
        return name

    def _reference(self, of: str) -> Picture:
        about = "What each check looks at, against its reference distribution"
        return "The p-values" if self.fit.batch_shape else about, self.verdicts.checks[of].plot

    @property
    def _repairs(self) -> dict[str, Repair]:
        return {name: fit.repaired for name, fit in self.parts.items() if fit.repaired}

    @property
    def _widened(self) -> bool:
        return any(repair.changed for repair in self._repairs.values())

    @cached_property
    def alerts(self) -> list[Alert]:
        problems = [
            Alert("The sampler may not have converged.", f"{problem[0].upper()}{problem[1:]}.")
            for problem in self.fit.problems
        ]
        repairs = [repair_alert(repair, name) for name, repair in self._repairs.items()]
        in_vain = any(not np.all(repair.succeeded) for repair in self._repairs.values())
        return [*self.verdicts.alerts(self.model_first(), in_vain), *problems, *repairs]

    def _summary(self) -> Section:
        rows = self._ingredients.rows
        models = [row for row in rows if row[0].startswith(("model", "each group"))]
        if any(not label for label, _ in rows[: len(models) + 1]):  # it takes several lines
            models = []
        data = [row for row in rows if row[0].startswith("data")]
        about = " ".join(f"{label[0].upper()}{label[1:]}: {text}." for label, text in data + models)
        checks = self.verdicts.in_brief(self._widened)
        found = self._ranges() if self.fit.batch_shape else self.findings() + self._of_functions()
        asked = [answer.brief for answer in self._evidence]
        said = [about, *self.verdicts.caution("the results rest"), *found, *asked, checks]
        return Section("Summary", list(filter(None, said)), pictures=self.summary_pictures())

    def _ranges(self) -> list[str]:
        """Say which members of a batch have the least and the greatest estimates."""
        fit = self.fit
        if not 1 < prod(fit.batch_shape) <= MOST_MEMBERS or listed_values(fit) is not None:
            return []
        names = members_in_words(fit.batch_shape, fit.labels, range(prod(fit.batch_shape)))
        said = []
        for name, each in list(self.estimates.found.items())[:_MOST_SUMMARISED]:
            order = np.argsort([float(one.centre) for one in each])
            low, high = (f"{each[i].value()} ({names[i]})" for i in order[[0, -1]])
            said.append(f"The estimates of {self._called(name)} run from {low} to {high}.")
        return said

    def _of_functions(self) -> list[str]:
        """Estimate each function that a hypothesis is about, as no table has it."""
        said = []
        for psi in self.functions():
            if (law := self.fit.after.of(psi)).parts().line:
                found = Estimates.of({psi.name: law}, self.fit, self.prob, 1, tails=True)
                error = mcse_of(found.found[psi.name][0].centre)
                note = f" (Monte Carlo error {number(error, digits=2)})" * bool(error)
                said.append(f"The median of {psi.name} is {found.phrase(psi.name)}{note}.")
        return said

    @cached_property
    @quiet
    def sections(self) -> list[Section]:
        verdicts = self.verdicts
        rows = sorted(self._ingredients.rows, key=lambda row: not row[0].startswith("data"))
        if _is_regression(self.fit):
            model = cast("RegressionModel", cast("ModelFit", self.fit).model)
            rows[2:2] = model.baseline_rows()  # after the data and the model
        question = "Are the data surprising, if the parameters come from the prior?"
        if self._widened:
            question = f"This check comes after the repair, which sought to pass it. {question}"
        sections = [
            self._summary(),
            Section("Ingredients: the data, the model and the prior", rows=rows + self.implied()),
            *(repair_section(r, name, self.prob, self.tails) for name, r in self._repairs.items()),
            verdicts.section("model", self.model_question(), self.model_pictures()),
            verdicts.section("prior", question, [self._reference("prior")]),
            *self.inferences(),
        ]
        evidence = evidence_section(self.fit, self.measured(), [a.card for a in self._evidence])
        if evidence.rows or evidence.paragraphs or evidence.notes or self._evidence:
            evidence.sentences[:0] = verdicts.caution()
            sections.append(evidence)
        for section in sections:  # three panels in a row would be shrunk to fit the page
            section.pictures = [(text, partial(f, col_wrap=2)) for text, f in section.pictures]
        return sections


def _is_regression(fit: Fit) -> bool:
    return isinstance(fit, ModelFit) and isinstance(fit.model.family, Regression)
