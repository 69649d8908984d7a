"""The whole workflow, in order, as text and as one self-contained page."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from math import prod
from typing import cast

import numpy as np

from ...families.capabilities import Discrepancy
from ...families.regression import Regression
from ...laws.law import NoPrior
from ...numerics import quiet
from ...numerics.rules import Unsure
from ...numerics.text import chance, listed, percent
from ...updates.sampling.names import as_text
from ...verbs.explanations import is_vague
from ..fits.described import member_in_words
from ..fits.estimates import MOST_QUANTITIES, Estimates, estimates_of, listed_values, probabilities
from ..fits.fit import Fit
from ..fits.of_model import ModelFit
from ..inputs.arguments import probability, read_event
from ..inputs.kinds import Answer, Hypothesis, PsiLike
from ..results.checks import Checks, after_the_model, check_of
from ..results.shown import Card, Rows
from .document import Alert, Document, Picture, Section
from .repair_report import repair_alert, repair_section

MOST_MEMBERS = 60
_MOST_SUMMARISED = 4
_AGAINST = {"model": "The data contradict the model", "prior": "The prior conflicts with the data"}
_PRIOR_FIRST = (
    "Mend the prior first: this check depends on it, so a prior in conflict can fail it too. If it "
    "still fails:"
)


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
        self.checks = {"model": fit.check_model(level), "prior": _prior_check(fit, level)}
        for each in hypotheses:
            if not (isinstance(each, tuple | list) and len(each) == 2):
                raise TypeError(
                    f"Each hypothesis must be a pair (psi, value), but one is {each!r}. Write "
                    f"({fit.parameters[0]!r}, 0.5), for example."
                )
        self._evidence = [_evidence(fit, psi, value) for psi, value in hypotheses]

    @property
    def method(self) -> str:
        """How the posterior was found."""
        return self.fit.method

    @property
    def mcse(self) -> float | dict[Hashable, Answer]:
        """The Monte Carlo error of the posterior means."""
        return self.fit.mcse

    # What a kind of fit may change.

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
            "Do the data look like those that the fitted model predicts? This posterior predictive "
            "check depends on the prior too, and since it uses the data twice it tends to pass."
        )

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
        each = [
            f"The estimate of {self._called(name)} is {self.estimates.phrase(name)}."
            for name in names
        ]
        more = f"The section on inferences has {listed(names[_MOST_SUMMARISED:])}."
        return each[:_MOST_SUMMARISED] + [more] * (len(names) > _MOST_SUMMARISED)

    def table(self) -> Card:
        """Tabulate the posteriors, beside each member's data if there is a batch."""
        fit, data = self.fit, {}
        if not prod(fit.batch_shape):
            return Card("")
        if fit.batch_shape and isinstance(fit, ModelFit):
            data = {"data": _members_in_words(fit, range(min(prod(fit.batch_shape), MOST_MEMBERS)))}
        if (values := listed_values(fit)) is not None:
            return probabilities(fit, values, MOST_MEMBERS, data)
        left = len(fit.before.headline) - MOST_QUANTITIES
        notes = [f"{left:,} more parameters are in fit.to_dataframe()."] * (left > 0)
        return self.estimates.card(data)._replace(notes=notes)

    def pictures(self) -> list[Picture]:
        """Give the pictures of the inferences."""
        fit, prob = self.fit, self.prob
        about = "Each member's posterior" if fit.batch_shape else "Belief before and after the data"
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

    def inferences(self) -> list[Section]:
        """Give the sections on the posterior."""
        section = Section.of("Inferences", self.table(), pictures=self.pictures())
        lead = " ".join(["The posterior says what to believe now.", *self._ingredients.notes])
        section.sentences = [*self._resting_on("model", "prior"), lead]
        section.notes.append(f"Method: {self.method}.")
        return [section]

    # The rest.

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

    def _status(self, of: str) -> str:
        checks = self.checks[of]
        made = any(not np.all(np.isnan(check.p_value)) for check in checks.values())
        return "failed" if checks.failures else "passed" if made else "unchecked"

    def _advice(self, of: str) -> str:
        advice = self.checks[of].advice
        if self.fit.batch_shape or not all(checks.failures for checks in self.checks.values()):
            return advice
        if self.model_first():
            return after_the_model(advice) if of == "prior" else advice
        return f"{_PRIOR_FIRST} {advice[0].lower()}{advice[1:]}" if of == "model" else advice

    @cached_property
    def alerts(self) -> list[Alert]:
        alerts, where = [], " in part of the batch" * bool(self.fit.batch_shape)
        leads = {"model": "The model check failed", "prior": _AGAINST["prior"]}
        for of, checks in self.checks.items():
            if failed := [as_text(check.name) for check in checks.failures]:
                what = f"{leads[of]}{where}: {listed(failed)}."
                alerts.append(Alert(what, self._advice(of), checks.findings))
        for problem in self.fit.problems:
            remedy = f"{problem[0].upper()}{problem[1:]}."
            alerts.append(Alert("The sampler may not have converged.", remedy))
        repairs = ((name, fit.repaired) for name, fit in self.parts.items())
        return alerts + [repair_alert(repair, name) for name, repair in repairs if repair]

    def _resting_on(self, *ingredients: str, what: str = "this rests") -> list[str]:
        words = {
            "model": "a model that failed its check",
            "prior": "a prior that conflicts with the data",
        }
        failed = [words[of] for of in ingredients if self.checks[of].failures]
        return [f"Caution: {what} on {' and on '.join(failed)}."] if failed else []

    def _summary(self) -> list[Section]:
        if self.fit.batch_shape:
            return []
        passed, unmade = (
            [f"the {of}" for of in self.checks if self._status(of) == status]
            for status in ("passed", "unchecked")
        )
        checks = [f"The checks found nothing against {' or '.join(passed)}."] * bool(passed)
        checks += [f"{' and '.join(unmade).capitalize()} could not be checked."] * bool(unmade)
        rows = self._ingredients.rows
        models = [row for row in rows if row[0].startswith(("model", "each group"))]
        if any(not label for label, _ in rows[: len(models) + 1]):  # it takes several lines
            models = []
        data = [row for row in rows if row[0].startswith("data")]
        about = " ".join(f"{label[0].upper()}{label[1:]}: {text}." for label, text in data + models)
        caution = self._resting_on("model", "prior", what="the results rest")
        said = [about, *caution, *self.findings(), " ".join(checks)]
        return [Section("Summary", list(filter(None, said)))]

    def _implied(self) -> Rows:
        """Say where a family's prior puts each parameter, since its own numbers do not."""
        fit, rows = self.fit, []
        if not isinstance(fit, ModelFit) or fit.model.prior.batch_shape:
            return []
        for name in fit.before.headline[:MOST_QUANTITIES]:
            law = fit.before.proper(fit.before.read(name))
            if law and law.parts().line and not is_vague(law):
                region = law.interval(self.prob)
                rows.append(f"{percent(float(region.prob))} to {name} in {region.where()}")
        return [("the prior gives" * (i == 0), text) for i, text in enumerate(rows)]

    def _check(self, of: str, checks: Checks) -> Section:
        status = self._status(of)
        finding = {
            "failed": f"{_AGAINST[of]}.",
            "passed": f"Nothing was found against the {of}, which does not prove it right.",
            "unchecked": "This check could not be made, so it is neither a pass nor a failure.",
        }[status]
        question = "Are the data surprising, if the parameters come from the prior?"
        section = Section.of(f"{of.capitalize()} check", checks.card(), status=status)
        section.sentences = self._resting_on("model") if of == "prior" else []
        section.sentences.append(
            f"{question if of == 'prior' else self.model_question()} {finding}"
        )
        section.paragraphs = [text for text in section.paragraphs if not text.startswith("Next: ")]
        if status == "unchecked":
            return section
        if not self.fit.batch_shape:
            self._name_statistics(section, checks)
        about = "Each statistic against its reference distribution"
        section.pictures.append(("The p-values" if self.fit.batch_shape else about, checks.plot))
        if of == "model" and _is_regression(self.fit) and not self.fit.batch_shape:
            about = "The residuals, which should show no pattern"
            section.pictures.append((about, cast("ModelFit", self.fit).plot_residuals))
        return section

    def _name_statistics(self, section: Section, checks: Checks) -> None:
        looks_at = {as_text(name): check.statistic for name, check in checks.items()}
        section.header = ("check", "what it looks at", "p-value", "result")
        section.rows = [(name, looks_at[name], *rest) for name, *rest in section.rows]

    def _beliefs(self) -> Section:
        lead = (
            "The data are evidence for a value when they raise belief in it. That differs from its "
            "being probable, which also depends on the prior."
        )
        section = Section("Evidence", [*self._resting_on("model", "prior"), lead])
        rows: Rows = []
        for name in self.measured():
            try:
                found = self.fit.relative_belief(name)
            except NoPrior:
                section.sentences = ["The evidence is not measured, as that needs a proper prior."]
                break
            except Unsure as error:
                section.notes.append(f"The evidence on {name} is not measured. {error}")
                continue
            region = found.plausible.plain
            if region.prob == 0:
                section.paragraphs.append(f"{found.sentence()}.")
                continue
            rows.append((found.psi, found.favoured(), region.where(), chance(float(region.prob))))
            if len(section.pictures) < 2:
                section.pictures.append((f"The relative belief ratio of {found.psi}", found.plot))
        section.rows = rows
        section.header = ("", "favoured most", "plausible region", "its posterior probability")
        section.sentences += [card.title for card in self._evidence if not card.header]
        section.tables = [card for card in self._evidence if card.header]
        about = "The table gives the value that the data favour most, and all that they favour."
        section.sentences += [about] * bool(rows)
        return section

    @cached_property
    @quiet
    def sections(self) -> list[Section]:
        rows = list(self._ingredients.rows)
        rows = [row for row in rows if row[0].startswith("data")] + [
            *(row for row in rows if not row[0].startswith("data")),
            *self._implied(),
        ]
        repairs = [
            repair_section(f.repaired, name, self.prob)
            for name, f in self.parts.items()
            if f.repaired
        ]
        checks = [self._check(of, found) for of, found in self.checks.items()]
        evidence = [self._beliefs()] if self._evidence or not self.fit.batch_shape else []
        ingredients = Section("Ingredients: the data, the model and the prior", rows=rows)
        return [*self._summary(), ingredients, *repairs, *checks, *self.inferences(), *evidence]


def _is_regression(fit: Fit) -> bool:
    return isinstance(fit, ModelFit) and isinstance(fit.model.family, Regression)


def _members_in_words(fit: ModelFit, positions: Sequence[int]) -> list[str]:
    """Give the gist of some members' data."""
    return [member_in_words(fit.model.family, fit.data.member(i)) for i in positions]


def _prior_check(fit: Fit, level: float) -> Checks:
    try:
        return replace(fit.check_prior(level), model_check=None)  # the report has its own
    except NoPrior as error:
        return Checks.of("prior", [check_of("priors", Discrepancy.lacking(str(error)))], level)


def _evidence(fit: Fit, psi: PsiLike, hypothesis: Hypothesis) -> Card:
    """Give a batch's table, or else a card whose title says it all."""
    try:
        found = fit.evidence(psi, hypothesis)
    except NoPrior:
        name = str(psi) if isinstance(psi, list | str) else fit.before.read(psi).name
        asked = read_event(hypothesis)[0].about(name)
        return Card(f"The evidence on {asked} is not measured, as that needs a proper prior.")
    if found.batch_shape:
        return found.card()
    return Card(f"{found.sentence()}. {found.reading()}".rstrip())
