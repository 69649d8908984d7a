"""Evidence by relative belief (Evans, 2015, chapter 4)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from ...laws.draws.heavy_tails import Unresolved
from ...numerics import quiet
from ...numerics.estimate import Estimate, mcse_of
from ...numerics.text import chance, measured, number
from ...verbs.belief import AnyBelief, Beliefs
from ...verbs.measure import Bound, Measure
from ..inputs.arguments import probability, read_points
from ..inputs.kinds import Answer, Container
from ..inputs.labels import Labels, dress
from .region import Region, held_region
from .result import Result
from .shown import Plotted, Rows

if TYPE_CHECKING:
    import pandas as pd

_LIMITS: dict[object, str] = {"upper": "at most ", "lower": "at least ", None: ""}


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

    def sentence(self) -> str:
        log, limit = float(self.log_ratio), _LIMITS[self.bound]
        unclear = {
            "upper": log >= 0,
            "lower": log <= 0,
            None: abs(float(self.ratio) - 1) < 2 * float(self.mcse),
        }
        if unclear[cast("Bound", self.bound)]:
            verdict = "Too few draws to tell the evidence on"
        elif abs(log) < 1e-9:
            verdict = "No evidence either way on"
        else:
            doubt = self.strength if log < 0 else 1 - self.strength
            degree = "Strong" if doubt <= 0.05 else "Moderate" if doubt <= 0.25 else "Weak"
            graded = not self._found.strength_is_most or (log < 0 and doubt <= 0.05)
            verdict = f"{degree} evidence" if graded else "Evidence"
            verdict += " for" if log > 0 else " against"
        ratio = _ratio_text(log, float(self.mcse))
        return f"{verdict} {self.hypothesis}: ratio {limit}{ratio}{self._strength_text()}"

    def _strength_text(self) -> str:
        strength = float(self.strength)
        if not self._found.strength_is_most:
            limit = _LIMITS[self.bound]
            return f", strength {limit}{chance(strength, mcse_of(self.strength))}"
        return "" if strength == 1 else f", strength at most {chance(max(strength, 1e-300))}"

    def details(self) -> Rows:
        if self.bayes_factor == self.ratio:
            return []
        limit = _LIMITS["lower" if self._found.factor_is_least else self.bound]
        rows: Rows = [("Bayes factor", limit + number(self.bayes_factor))]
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


def _ratio_text(log: float, mcse: float) -> str:
    if 700 < abs(log) < np.inf:
        return f"exp({number(log, spread=1)})"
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
        width = np.nan_to_num(self.plausible.upper - self.plausible.lower) / 4
        estimate = measured(self.estimate, float(self.mcse), width)
        return f"The data favour {self.psi} = {estimate} most"

    def details(self) -> Rows:
        return [tuple(self.plausible.sentence().split(": ", 1))]
