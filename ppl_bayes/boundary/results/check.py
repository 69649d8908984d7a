"""One check: how surprising a statistic is, and the verdict on it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ...families.capabilities import Discrepancy, Words
from ...families.misfit.meanings import Plainly
from ...families.misfit.pictures import Picture
from ...numerics import Array, Numbers, Shape, quiet
from ...numerics.text import brief, in_short, number, p_equals
from ...verbs.checks import judge
from ...verbs.explanations import REPAIR, expected
from ..distributions.distribution import Distribution, held
from ..inputs.kinds import Answer
from ..inputs.labels import dress
from .check_tables import CLOSE, verdict_of
from .result import Result, stacked
from .shown import Card, Plotted

if TYPE_CHECKING:
    pass

_ADVICE = {
    "model": "Look at the data with fit.plot_predictive(), and change what the model gets wrong.",
    "prior": REPAIR,
}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Check(Result, Plotted):
    """How surprising one statistic is, if the ingredient being checked is right.

    Attributes
    ----------
    p_value
        P(density ≤ density at the observed value); nan where the check cannot be made.
    passed
        Whether ``p_value`` is at least ``threshold``; None where it cannot be made.
    reason
        Why it cannot be made, or None.
    failed
        How many simulated replicates failed, and were left out.
    reference, observed
        The statistic's distribution and its value, for one data set.
    finding, advice
        What was expected and what the data say; and, if it fails, what to do next.
    """

    name: Hashable
    p_value: Answer
    passed: Answer | None = None
    threshold: Answer = np.nan
    reason: str | None = None
    failed: int = 0
    statistic: str = ""
    ingredient: str = "model"
    words: tuple[Words, Words] = "", ""  # the finding and the advice, until they are read
    reference: Distribution | None = None
    observed: Answer | None = None
    picture: Picture | None = None
    plainly: Plainly | None = None  # the statistic as it is shown

    columns = ("p_value", "passed")
    measured = ("p_value",)

    def __bool__(self) -> bool:
        """Give ``passed``, for one check that was made."""
        return truth(self.passed, f"the check of {self.name}")

    @property
    def close(self) -> Array:
        """Whether the simulation leaves it open which side of the threshold the p-value is on."""
        return _is_close(self, np.asarray(self.threshold))

    @property
    def fails(self) -> Array:
        """Whether the p-value is below the threshold, in each member."""
        return np.asarray(self.p_value) < np.asarray(self.threshold)

    @property
    def looks_at(self) -> str:
        """The statistic's name, in the form that text, tables and plots show it."""
        return self.plainly.name if self.plainly else self.statistic

    def _written(self, words: Words) -> str:
        return words if isinstance(words, str) else words(float(self.threshold))

    @cached_property
    @quiet
    def finding(self) -> str:
        """What the ingredient expected, and what the data say; for one data set."""
        if self.batch_shape or self.passed is None:
            return ""
        law, subject = self.reference.law if self.reference else None, f"The {self.ingredient}"
        observed = np.asarray(self.observed)
        plain = partial(expected, subject, self.statistic or "statistic", law, observed)
        return self._written(self.words[0] or plain)

    @cached_property
    @quiet
    def advice(self) -> str:
        """What to do next; empty unless one data set fails."""
        if self.batch_shape or self.passed is not False:
            return ""
        return self._written(self.words[1] or _ADVICE[self.ingredient])

    def verdict(self) -> str:
        """Say whether it passes."""
        if self.batch_shape:
            p = np.asarray(self.p_value)
            if p.size and np.isnan(p).all():
                return "not checked"
            unknown = f", {np.isnan(p).sum():,} not checked" * bool(np.isnan(p).any())
            close = f", {self.close.sum():,} {CLOSE}" * bool(self.close.any())
            return f"{(self.fails & ~self.close).sum():,} of {p.size:,} fail{close}{unknown}"
        if self.passed is None:
            return f"not checked: {self.reason}"
        failed = f"; {self.failed:,} of the replicates failed, and did not count" * bool(
            self.failed
        )
        return verdict_of(self.passed, self.close) + failed

    def p_text(self) -> str:
        """Write the p-value."""
        if self.batch_shape:
            return f"p = {brief(np.ravel(self.p_value), digits=3)}"
        return "" if self.passed is None else p_equals(float(self.p_value), float(self.mcse))

    def held_to(self) -> str:
        """Write the threshold."""
        if np.isnan(np.asarray(self.p_value)).all():
            return ""
        low, high = (number(f(np.asarray(self.threshold))) for f in (np.min, np.max))
        return f"(threshold {low}{f' to {high}' * (low != high)})"

    def sentence(self) -> str:
        p_value = "" if self.batch_shape else self.p_text()
        verdict = ", ".join(filter(None, [p_value, self.verdict()]))
        return f"Check of {self.name}: {verdict} {self.held_to()}".rstrip()

    def printed_columns(self) -> dict[str, Answer]:
        return {name: getattr(self, name) for name in self.columns}

    def cell(self, column: str, value: Any, position: int) -> str:
        if column == "passed" and self.close.flat[position]:
            return f"{value} ({CLOSE})"
        if column != "p_value":
            return super().cell(column, value, position)
        return in_short(float(value), np.asarray(self.mcse).flat[position])

    def card(self) -> Card:
        said = [self.finding, f"Next: {self.advice}"] if self.advice else []
        if self.batch_shape and not getattr(self.mcse, "chunks", None):
            said = [self.sentence()]
        return super().card()._replace(paragraphs=said)


def _is_close(check: Check, threshold: Numbers) -> Array:
    return np.abs(np.asarray(check.p_value) - threshold) < 2 * np.asarray(check.mcse)


def too_rough(checks: Sequence[Check], level: float) -> bool:
    """Say whether a check is too close to call, with an error of over a tenth of its threshold."""
    made = [check for check in checks if not np.isnan(check.p_value)]
    threshold = level / max(len(made), 1)
    return any(_is_close(c, threshold) and c.mcse > threshold / 10 for c in made)


def truth(passed: object, what: str) -> bool:
    """Give a verdict as a condition, or refuse one that is neither true nor false."""
    if passed is None or np.ndim(cast("Array", passed)):
        why = "was not made" if passed is None else "is of a batch"
        raise ValueError(
            f"Only one check that was made is true or false, but {what} {why}. Read .passed."
        )
    return bool(passed)


def check_of(name: Hashable, found: Discrepancy, keep_law: bool = True) -> Check:
    """Locate a statistic in its law. The check has no threshold until it is in a set."""
    p_value, mcse, method, reason = judge(found)
    check = Check(
        name=name,
        p_value=p_value,
        mcse=mcse,
        method=method,
        reason=reason,
        failed=found.failed,
        statistic=found.statistic,
    )
    if not (keep_law and found.law and np.all(found.usable)) or np.ndim(p_value):
        return check
    reference, observed = held(found.law), dress(found.observed, None)
    return replace(
        check,
        reference=reference,
        observed=observed,
        words=(found.finding, found.advice),
        picture=found.picture,
        plainly=found.meaning.plainly if found.meaning else None,
    )


def check_members(each: Sequence[Mapping[str, Check]], shape: Shape) -> list[Check]:
    """Join the checks of a batch's members."""
    joined = []
    for name in each[0]:
        members = [own[name] for own in each]
        reason = "; ".join(dict.fromkeys(m.reason for m in members if m.reason)) or None
        joined.append(replace(stacked(members, shape), reason=reason))
    return joined
