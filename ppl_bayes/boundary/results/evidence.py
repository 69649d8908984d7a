"""Evidence by relative belief (Evans, 2015, chapter 4)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from ...laws.draws.heavy_tails import Unresolved
from ...numerics import Array, quiet
from ...numerics.estimate import Estimate, mcse_of
from ...numerics.text import chance, measured, number, percent
from ...verbs.belief import AnyBelief, Beliefs
from ...verbs.measure import PLAUSIBLE, Bound, Measure
from ..inputs.arguments import probability, read_points
from ..inputs.kinds import Answer, Container
from ..inputs.labels import Labels, dress
from .region import Region, held_region
from .result import Result
from .shown import Card, Plotted, Rows

if TYPE_CHECKING:
    import pandas as pd

_LIMITS: dict[object, str] = {"upper": "at most ", "lower": "at least ", None: ""}
_FOR, _AGAINST = "Evidence for", "Evidence against"
_VERDICTS = {
    "for": _FOR,
    "against": _AGAINST,
    "neither": "No evidence either way on",
    "unclear": "Too few draws to tell the evidence on",
}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Evidence(Result):
    """What the data say about a hypothesis: above 1 the ratio is for it, below 1 against.

    Attributes
    ----------
    ratio, log_ratio
        Posterior over prior belief. The log stays finite where the ratio underflows.
    strength
        For a point, the posterior probability of values whose ratio is no greater. For an interval
        or a set, its posterior probability. Where draws give only an upper limit for it, it is
        that limit, with an ``mcse`` as large, and prints as "at most".
    bayes_factor
        Posterior over prior odds; the ratio itself at a point of a continuous prior.
    bound
        None, or ``"upper"`` or ``"lower"`` where too few draws lie near the hypothesis, so that the
        numbers are limits and not estimates.

    Examples
    --------
    >>> import ppl_bayes as pb
    >>> pb.BernoulliModel(pb.Beta(4, 4)).fit(n=20, successes=8).evidence("theta", 0.5)
    Evidence for theta = 0.5: ratio 1.42, strength 0.311
      The data raised belief in it by 42%. The strength compares it with other values: those that
      the data favour more have 68.9% of the posterior probability.
    """

    psi: str
    hypothesis: str
    ratio: Answer
    log_ratio: Answer
    strength: Answer
    bayes_factor: Answer
    bound: Bound | Answer = None
    _found: Measure

    columns = ("ratio", "log_ratio", "strength", "bayes_factor", "bound")

    @classmethod
    def of(cls, psi: str, hypothesis: str, found: Measure, method: str) -> Self:
        """Make the result from the numbers."""
        ratio = np.exp(found.log_ratio)
        return cls(
            psi=psi,
            hypothesis=hypothesis,
            ratio=Estimate(ratio, found.mcse) if isinstance(found.log_ratio, Estimate) else ratio,
            log_ratio=found.log_ratio,
            strength=found.strength,
            bayes_factor=found.bayes_factor,
            bound=found.bound,
            method=method,
            mcse=found.mcse,
            _found=found,
        )

    @property
    def _sides(self) -> Array:
        """Which way each member's evidence points: a key of ``_VERDICTS``."""
        log, ratio, bound = map(np.asarray, (self.log_ratio, self.ratio, self.bound))
        within_error = np.abs(ratio - 1) < 2 * np.asarray(self.mcse)
        unclear = np.select(
            [bound == "upper", bound == "lower"], [log >= 0, log <= 0], within_error
        )
        cases = [unclear | np.isnan(log), np.abs(log) < 1e-9, log > 0]
        return np.select(cases, ["unclear", "neither", "for"], "against")

    @property
    def _verdict(self) -> str:
        return _VERDICTS[str(self._sides)]

    def tally(self) -> str:
        """Count the members of a batch in which the evidence points each way."""
        sides = self._sides
        each = [f"{side} in {n:,}" for side in _VERDICTS if (n := int(np.sum(sides == side)))]
        return f"Of {sides.size:,} members, the evidence on {self.hypothesis} is {', '.join(each)}"

    def sentence(self, called: str = "ratio") -> str:
        ratio = _LIMITS[self.bound] + _ratio_text(float(self.log_ratio), float(self.mcse))
        return f"{self._verdict} {self.hypothesis}: {called} {ratio}{self._strength_text()}"

    def in_brief(self) -> str:
        """Give the verdict and the change in belief, with any probability that it has now."""
        said = f"{self._verdict} {self.hypothesis}"
        if self._verdict in (_FOR, _AGAINST):
            said = f"The data are evidence {self._sides} {self.hypothesis}"
            said += f": they {_change(float(self.log_ratio), 'at least ' * bool(self.bound))}"
            if self.mcse:
                said += f", a ratio of {_ratio_text(float(self.log_ratio), float(self.mcse))}"
        elif self._sides == "unclear":
            return f"{said}."
        if not (self.bound or self._is_point):
            share = _share(float(self.strength), mcse_of(self.strength))
            return f"{said}. Its posterior probability is {share}."
        known = not (self.bound or self._found.strength_is_most)
        if known and self._verdict == _FOR and self.strength < 0.5:
            share = _share(1 - float(self.strength), mcse_of(self.strength))
            said += f". But values that they favour more have {share} of the posterior probability"
        return f"{said}."

    @property
    def _is_point(self) -> bool:
        return bool(self.bayes_factor == self.ratio or self._found.mass is not None)

    def reading(self) -> str:
        """Say how much belief changed, and what the strength adds to that."""
        if self._verdict not in (_FOR, _AGAINST):
            return ""
        log, strength, found = float(self.log_ratio), float(self.strength), self._found
        change = f"The data {_change(log, 'at least ' * bool(self.bound))}."
        if found.strength_is_most and strength >= 1:
            return change
        at_most = found.strength_is_most or self.bound == "upper"
        error = 0.0 if at_most else mcse_of(self.strength)
        if not self._is_point:
            share = _LIMITS[self.bound] + _share(strength, error)
            return f"{change} The strength is its posterior probability: {share}."
        share = _share(1 - strength, error)
        share = "at least " * (at_most and not share.startswith("over")) + share
        if self.bound == "lower":
            share = f"at most {share}"
        return (
            f"{change} The strength compares it with other values: those that the data favour "
            f"more have {share} of the posterior probability."
        )

    def card(self) -> Card:
        card = super().card()
        return card if self.batch_shape else card._replace(paragraphs=[self.reading()])

    def printed_columns(self) -> dict[str, Answer]:
        columns = super().printed_columns()
        if np.array_equal(self.bayes_factor, self.ratio):
            del columns["bayes_factor"]
        if not np.any(np.asarray(self.bound).astype(bool)):
            del columns["bound"]
        return columns | {"evidence": self._sides}

    def _strength_text(self) -> str:
        strength = float(self.strength)
        if not self._found.strength_is_most:
            error = 0.0 if self.bound else mcse_of(self.strength)
            return f", strength {_LIMITS[self.bound]}{chance(strength, error)}"
        return "" if strength == 1 else f", strength at most {chance(max(strength, 1e-300))}"

    def details(self) -> Rows:
        if self.bayes_factor == self.ratio:
            return []
        limit = _LIMITS["lower" if self._found.factor_is_least else self.bound]
        rows: Rows = [("Bayes factor", limit + number(float(f"{self.bayes_factor:.3g}")))]
        if (mass := self._found.mass) is not None:
            rows.insert(0, ("posterior probability", chance(float(mass))))
        return rows


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BayesFactor(Result):
    """The ratio of two models' marginal likelihoods: above 1 the data favour the first.

    Attributes
    ----------
    value, log_value
        The log stays finite where the value overflows.
    mcse
        The Monte Carlo error of the log, and so the relative error of the value.
    """

    value: Answer
    log_value: Answer

    columns = ("value", "log_value")
    heading = "Bayes factors"

    def sentence(self) -> str:
        log, error = float(self.log_value), float(self.mcse)
        if abs(log) <= max(2 * error, 1e-9):
            verdict = "The data favour neither model" + ", as far as draws can tell" * (error > 0)
        else:
            verdict = f"The data favour the {'first' if log > 0 else 'second'} model"
        return f"{verdict}: Bayes factor {_ratio_text(log, mcse_of(self.value))}"


def _change(log: float, limit: str) -> str:
    """Say what a ratio did to belief: in percent, or as a factor once that is 2 or more."""
    verb = "raised" if log > 0 else "lowered"
    if log == -np.inf:
        return "ruled it out"
    if abs(log) < np.log(2):
        return f"{verb} belief in it by {limit}{number(100 * abs(np.expm1(log)), digits=2)}%"
    factor = _ratio_text(abs(log), 0.0)
    factor = f"{float(factor):,.0f}" if np.log(1000) < abs(log) < np.log(1e12) else factor
    return f"{verb} belief in it by a factor of {limit}{factor}"


def _share(p: float, mcse: float) -> str:
    """Write a probability as a percentage, with no more certainty than it has."""
    if p + 2 * mcse > 0.999:
        return f"over {percent(min(0.999, max(np.floor(1000 * (p - 2 * mcse)) / 1000, 0.0)))}"
    return "about " * (mcse > 0) + percent(p)


def _ratio_text(log: float, mcse: float) -> str:
    if 700 < abs(log) < np.inf:
        return f"exp({number(log, spread=1)})"
    if log > np.log(1000):  # three figures, as a smaller one has
        return measured(float(f"{np.exp(log):.3g}"), mcse)
    return measured(np.exp(log), mcse, 10 * abs(np.expm1(log)) * (abs(log) > 1e-9))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RelativeBelief(Result, Plotted):
    """Inference by the ratio of posterior to prior, which no reparameterisation changes.

    Attributes
    ----------
    estimate
        The value with the greatest ratio.
    plausible
        The Region where the ratio is above 1, with its posterior content.
    """

    psi: str
    estimate: Answer
    plausible: Region
    belief: AnyBelief | Beliefs
    labels: Labels | None = None

    columns = ("estimate",)
    heading = "Relative belief"

    @quiet
    def region(self, prob: float = 0.95) -> Region:
        """Give the smallest level set of the ratio with at least this posterior content."""
        return held_region(
            self.belief.region(probability("prob", prob)), self.batch_shape, self.labels
        )

    @quiet
    def ratio(self, x: Container) -> Answer:
        """Give the ratio at x; nan outside the prior's support, and where draws are too few."""
        points = read_points(x, are_labels=np.asarray(x).dtype.kind in "UO")
        (values,), labels = points.against(self.batch_shape, self.labels)
        return dress(self.belief.ratio(values), labels)

    def to_dataframe(self) -> "pd.DataFrame":
        """Give the estimate and the plausible region, with one row for each member of the batch."""
        region = self.plausible.to_dataframe().drop(columns="mcse").add_prefix("plausible_")
        return super().to_dataframe().join(region)

    def sentence(self) -> str:
        if self.plausible.prob == 0:
            return f"The data favour no value of {self.psi}"
        if isinstance(self.estimate, Unresolved):
            return f"Draws cannot tell the most favoured {self.psi}: {self.estimate.reason}"
        return f"The data favour {self.psi} = {self.favoured()} most"

    def favoured(self) -> str:
        """Write one data set's estimate."""
        if isinstance(self.estimate, Unresolved):
            return "beyond the draws"
        width = np.nan_to_num(self.plausible.upper - self.plausible.lower) / 4
        return measured(self.estimate, float(self.mcse), width)

    def printed_columns(self) -> dict[str, Answer]:
        content = self.plausible.prob
        return super().printed_columns() | {PLAUSIBLE: content, "its probability": content}

    def cell(self, column: str, value: object, position: int) -> str:
        if column != PLAUSIBLE:
            return super().cell(column, value, position)
        index = tuple(map(int, np.unravel_index(position, self.batch_shape)))
        return self.plausible.plain.member(self.batch_shape, index).where()

    def details(self) -> Rows:
        return [tuple(self.plausible.sentence().split(": ", 1))]
