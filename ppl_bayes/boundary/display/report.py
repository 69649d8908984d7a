"""The whole workflow, in order, as text and as one self-contained page."""

from collections.abc import Hashable, Sequence
from functools import cached_property, partial

import numpy as np

from ...families.capabilities import Discrepancy
from ...laws.law import NoPrior
from ...numerics import quiet
from ...numerics.rules import Unsure
from ...numerics.text import chance, number, percent
from ...updates.sampling.names import as_text
from ..fits.fit import Fit, posterior_rows
from ..fits.of_model import ModelFit
from ..inputs.arguments import probability, read_event
from ..inputs.kinds import Answer, Hypothesis, PsiLike
from ..results.checks import Checks, check_of
from ..results.result import cells
from .document import Document, Picture, Section

_MOST_PARAMETERS = 12
_QUESTIONS = {
    "model": "Could this model have produced the data, whatever the prior?",
    "prior": "Are the data surprising, if the parameters come from the prior?",
}
_REMEDIES = {
    "skewness": "Look for outliers and recording errors, or try a transform such as the logarithm.",
    "kurtosis": "If the tails are really not normal, use Student's t errors, say, in a PyMC model.",
    "variance": "The spread is not the one assumed. Let NormalModel estimate it.",
    "runs": "The order matters. Look for a trend, or for dependence between neighbours.",
    "dispersion": (
        "One rate does not describe all the observations. Look for groups, a trend or covariates."
    ),
    "counts": (
        "No row of the table fits these counts. Check the table, and that the outcomes are "
        "independent."
    ),
}
_OTHER_MODEL = "Plot the data against the predictive, and change what the model gets wrong."
_OTHER_PRIOR = (
    "Check the units, and what the prior was based on. If it must change, mix in a vague component "
    "with Mixture, rather than moving it to fit these data."
)


class Report(Document):
    """A fit's ingredients, checks and inferences, for a colleague to read.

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
        self._checks = {"model": fit.check_model(level), "prior": _prior_check(fit, level)}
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

    def question(self, of: str) -> str:
        """Say what the check of the model, or of the prior, asks."""
        return _QUESTIONS[of]

    def remedy(self, check: str) -> str:
        """Say what to try when a model check fails."""
        return _REMEDIES.get(check.split(": ")[-1], _OTHER_MODEL)

    def measured(self) -> tuple[Hashable, ...]:
        """Name the quantities whose evidence is given."""
        return () if self.fit.batch_shape else self.fit.before.headline[:_MOST_PARAMETERS]

    def _failed(self, of: str) -> list[str]:
        return [
            as_text(name)
            for name, c in self._checks[of].items()
            if np.any(np.asarray(c.p_value) < np.asarray(c.threshold))
        ]

    @cached_property
    def alerts(self) -> list[tuple[str, str]]:
        """What is wrong, and what to try next."""
        alerts = []
        where = " in part of the batch" if self.fit.batch_shape else ""
        if failed := self._failed("model"):
            remedies = map(self.remedy, failed)
            what = f"The model check failed{where}: {_listed(failed)}."
            alerts.append((what, " ".join(dict.fromkeys(remedies))))
        if failed := self._failed("prior"):
            what = f"The prior conflicts with the data{where}: {_listed(failed)}."
            alerts.append((what, _OTHER_PRIOR))
        for problem in self.fit.problems:
            remedy = f"{problem[0].upper()}{problem[1:]}."
            alerts.append(("The sampler may not have converged.", remedy))
        return alerts

    def _resting_on(self, *ingredients: str) -> list[str]:
        words = {
            "model": "a model that failed its check",
            "prior": "a prior that conflicts with the data",
        }
        failed = [words[of] for of in ingredients if self._failed(of)]
        return [f"Caution: this rests on {' and on '.join(failed)}."] if failed else []

    def _check(self, of: str, checks: Checks) -> Section:
        made = [c for c in checks.values() if not np.all(np.isnan(c.p_value))]
        status = "failed" if self._failed(of) else "passed" if made else "unchecked"
        against = {
            "model": "The data contradict the model.",
            "prior": "The prior conflicts with the data.",
        }
        finding = {
            "failed": against[of],
            "passed": f"Nothing was found against the {of}, which does not prove it right.",
            "unchecked": "This check could not be made, so it is neither a pass nor a failure.",
        }[status]
        caution = self._resting_on("model") if of == "prior" else []
        card, text = checks.card(), f"{self.question(of)} {finding}"
        pictures: list[Picture] = []
        if made:
            threshold = np.min(np.asarray(made[0].threshold))
            text += f" A check fails when its p-value is below {number(threshold)}."
            about = f"The {of} check: each statistic against its reference distribution"
            pictures.append((about, checks.plot))
        return Section(
            f"{of.capitalize()} check",
            [*caution, text],
            list(card.rows),
            notes=list(card.notes),
            pictures=pictures,
            status=status,
        )

    def inferences(self) -> list[Section]:
        """Give the sections on the posterior."""
        fit, prob = self.fit, self.prob
        lead = (
            f"The posterior ({fit.method}) says what to believe now. A {percent(prob)} HPD region "
            "holds the most probable values."
        )
        section = Section(
            "Inferences",
            [*self._resting_on("model", "prior"), " ".join([lead, *fit.ingredients().notes])],
        )
        if fit.batch_shape:
            frame = fit.to_dataframe(prob)
            section.header, section.rows = ("", *frame.columns), cells(frame, "std", 60)
        else:
            section.rows = posterior_rows(fit, prob, _MOST_PARAMETERS)
        section.pictures.append(("The posterior", partial(fit.plot, prob=prob)))
        observed = not isinstance(fit, ModelFit) or (
            not fit.batch_shape and fit.data.parts and fit.n
        )
        if observed and hasattr(fit, "plot_predictive"):
            about = "The data against the posterior predictive"
            section.pictures.append((about, partial(fit.plot_predictive, prob=prob)))
        return [section]

    def _beliefs(self) -> Section:
        fit = self.fit
        lead = (
            "The data are evidence for a value when they raise belief in it, so that the ratio of "
            "posterior to prior is above 1. Those values make up the plausible region."
        )
        section = Section("Evidence", [*self._resting_on("model", "prior"), lead])
        for name in self.measured():
            try:
                found = fit.relative_belief(name)
            except NoPrior as error:
                section.sentences.append(f"The evidence is not measured. {error}")
                break
            except Unsure as error:
                section.sentences.append(f"The evidence on {name} is not measured. {error}")
                continue
            region = found.plausible.plain
            if region.prob == 0:
                section.sentences.append(f"{found.sentence()}.")
                continue
            content = chance(float(region.prob))
            section.sentences.append(
                f"{found.sentence()}. The plausible region is {region.where()}, with posterior "
                f"probability {content}."
            )
            if len(section.pictures) < 3:
                section.pictures.append((f"The relative belief ratio of {found.psi}", found.plot))
        section.sentences += self._evidence
        return section

    @cached_property
    @quiet
    def sections(self) -> list[Section]:
        ingredients = Section("Ingredients", rows=list(self.fit.ingredients().rows))
        checks = [self._check(of, found) for of, found in self._checks.items()]
        evidence = [self._beliefs()] if self._evidence or not self.fit.batch_shape else []
        return [ingredients, *checks, *self.inferences(), *evidence]


def _listed(names: list[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def _prior_check(fit: Fit, level: float) -> Checks:
    try:
        return fit.check_prior(level)
    except NoPrior as error:
        return Checks.of("prior", [check_of("priors", Discrepancy.lacking(str(error)))], level)


def _evidence(fit: Fit, psi: PsiLike, hypothesis: Hypothesis) -> str:
    try:
        found = fit.evidence(psi, hypothesis)
    except NoPrior:
        name = str(psi) if isinstance(psi, list | str) else fit.before.read(psi).name
        asked = read_event(hypothesis)[0].about(name)
        return f"The evidence on {asked} is not measured, as that needs a proper prior."
    return " ".join(str(found).split()) if found.batch_shape else f"{found.sentence()}."
