"""What a report says of the two checks: at its top, in its summary and in their own sections."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...families.capabilities import Discrepancy
from ...laws.law import NoPrior
from ...numerics.text import in_short, listed
from ...updates.sampling.names import as_text
from ...verbs.explanations import REPAIR
from ..fits.fit import Fit
from ..results.check import check_of
from ..results.check_tables import CLOSE, failing_members
from ..results.checks import Checks, after_the_model
from .document import Alert, Picture, Section

_AGAINST = {"model": "The data contradict the model", "prior": "The prior conflicts with the data"}
_FAILED = {
    "model": "a model that failed its check",
    "prior": "a prior that conflicts with the data",
}
_DOUBTED = {
    "model": "a model that may have failed its check",
    "prior": "a prior that may conflict with the data",
}
_AFRESH = "A repair has been tried. Check the data and the model, and then state that prior afresh."
_PRIOR_FIRST = (
    "Mend the prior first: this check depends on it, so a prior in conflict can fail it too. If it "
    "still fails:"
)


@dataclass(frozen=True, eq=False)
class Verdicts:
    """A fit's checks, under the keys "model" and "prior"."""

    checks: dict[str, Checks]
    batch: bool

    @classmethod
    def of(cls, fit: Fit, level: float) -> Self:
        """Make both checks."""
        model = fit.check_model(level)
        try:
            prior = replace(fit.check_prior(level), model_check=None)  # that one is at hand
        except NoPrior as error:
            prior = Checks.of("prior", [check_of("priors", Discrepancy.lacking(str(error)))], level)
        return cls({"model": model, "prior": prior}, bool(fit.batch_shape))

    def status(self, of: str) -> str:
        """Give "passed", "failed", "close" or "unchecked"."""
        checks = self.checks[of]
        made = any(not np.all(np.isnan(check.p_value)) for check in checks.values())
        if any(np.any(check.fails & ~check.close) for check in checks.failures):
            return "failed"
        return "close" if checks.close.any() else "passed" if made else "unchecked"

    def alerts(self, model_first: bool, in_vain: bool) -> list[Alert]:
        """Explain each failure. If both checks fail, the advice says which to mend first."""
        advice = {of: checks.advice for of, checks in self.checks.items()}
        if in_vain:  # a repair did not help
            advice["prior"] = advice["prior"].replace(REPAIR, _AFRESH)
        if all(advice.values()) and not self.batch:
            if model_first:
                advice["prior"] = after_the_model(advice["prior"])
            else:
                advice["model"] = f"{_PRIOR_FIRST} {advice['model']}"
        return [
            Alert(self._headline(of), advice[of], checks.findings, self.status(of) == "failed")
            for of, checks in self.checks.items()
            if checks.failures
        ]

    def _headline(self, of: str) -> str:
        """Say which checks failed; in a batch, for which members."""
        checks, clear = self.checks[of], self.status(of) == "failed"
        lead = {"model": "The model check failed", "prior": _AGAINST["prior"]}[of]
        lead = lead if clear else f"The {of} check is {CLOSE}, and is counted as a failure"
        if self.batch:
            return f"{lead} in part of the batch: {'; '.join(failing_members(checks))}."
        names = [
            checks.called(c) + f" ({CLOSE})" * bool(clear and c.close) for c in checks.failures
        ]
        return f"{lead}: {listed(names)}."

    def caution(self, what: str = "this rests", on: tuple[str, ...] = tuple(_FAILED)) -> list[str]:
        """Warn that something rests on an ingredient that failed, if one did."""
        words = {of: _FAILED if self.status(of) == "failed" else _DOUBTED for of in on}
        failed = [words[of][of] for of in on if self.checks[of].failures]
        return [f"Caution: {what} on {' and on '.join(failed)}."] * bool(failed)

    def in_brief(self, widened: bool) -> str:
        """Say which checks passed, and which could not be made."""
        names = {"model": "the model", "prior": "the widened prior" if widened else "the prior"}
        passed, close, unmade = (
            [name for of, name in names.items() if self.status(of) == status]
            for status in ("passed", "close", "unchecked")
        )
        said = [f"The checks found nothing against {' or '.join(passed)}."] * bool(passed)
        said += [f"The check of {name} is {CLOSE}." for name in close]
        said += [f"{' and '.join(unmade).capitalize()} could not be checked."] * bool(unmade)
        return " ".join(said)

    def section(self, of: str, question: str, pictures: list[Picture]) -> Section:
        """Give one check's section. A check that was not made has no picture."""
        checks, status = self.checks[of], self.status(of)
        finding = {
            "failed": f"{_AGAINST[of]}{' in part of the batch' * self.batch}.",
            "close": f"It is {CLOSE}: a p-value is within two Monte Carlo errors of its threshold.",
            "passed": f"Nothing was found against the {of}, which does not prove it right.",
            "unchecked": "This check could not be made, so it is neither a pass nor a failure.",
        }[status]
        section = Section.of(f"{of.capitalize()} check", checks.card(), status=status)
        section.sentences = [
            *self.caution(on=("model",) * (of == "prior" and status != "unchecked")),
            f"{question} {finding}",
        ]
        del section.paragraphs[len(section.paragraphs) - bool(checks.advice) :]  # it is at the top
        if status != "unchecked":
            section.pictures = pictures
            if not self.batch:
                _spell_out(section, checks)
        return section


def _spell_out(section: Section, checks: Checks) -> None:
    """Head one data set's table, and say what each of its rows looks at."""
    named = {as_text(name): check for name, check in checks.items()}
    rows = []
    for name, written, verdict in section.rows:
        check = named[name]
        if check.mcse and written:
            written = in_short(float(check.p_value), float(check.mcse))
        rows.append((name, check.looks_at, written.removeprefix("p = "), verdict))
    errors = " ± Monte Carlo error" * any("±" in row[2] for row in rows)
    section.rows, section.header = list(rows), ("check", "looks at", f"p-value{errors}", "result")
