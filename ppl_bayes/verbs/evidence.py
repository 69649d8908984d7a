"""Measure evidence by relative belief (Evans, 2015, chapter 4)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..distributions.draws import Draws
from ..distributions.region import Region
from ..formatting import chance, measured, number
from ..inputs.labels import Estimate, Labels, dress, mcse_of
from ..inputs.rules import NUMBER, PROBABILITY, checked, require, single
from ..numerics import Array, quiet
from ..results import Result
from ..shown import Plotted, Rows
from .belief import ENOUGH, Belief, Beliefs, at_most, bound, density
from .events import Event

_LIMITS = {"upper": "at most ", "lower": "at least ", None: ""}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Evidence(Result):
    """What the data say about a hypothesis: above 1 the ratio is for it, below 1 against.

    Attributes
    ----------
    ratio, log_ratio
        Posterior over prior belief. The log stays finite where the ratio underflows.
    strength
        For a point, the posterior probability of values whose ratio is no greater. For an interval
        or a set, its posterior probability.
    bayes_factor
        Posterior over prior odds; the ratio itself at a point of a continuous prior.
    bound
        None, or ``"upper"`` or ``"lower"`` where too few draws lie near the hypothesis, so that the
        numbers are limits and not estimates.
    """

    psi: str
    hypothesis: str
    ratio: Any
    log_ratio: Any
    strength: Any
    bayes_factor: Any
    bound: Any = None
    _factor_is_least: bool = False
    _mass: Any = None  # the posterior probability of a point that has mass

    _columns = ("ratio", "log_ratio", "strength", "bayes_factor", "bound")

    def _ratio_text(self) -> str:
        if abs(self.log_ratio) > 700 and np.isfinite(self.log_ratio):
            return f"exp({number(self.log_ratio, spread=1)})"
        return measured(self.ratio, self.mcse, 10 * abs(self.ratio - 1))

    def _sentence(self) -> str:
        log, limit = self.log_ratio, _LIMITS[self.bound]
        if (self.bound == "upper" and log >= 0) or (self.bound == "lower" and log <= 0):
            verdict = "Too few draws to tell the evidence on"
        elif abs(log) < 1e-9:
            verdict = "No evidence either way on"
        else:
            doubt = self.strength if log < 0 else 1 - self.strength
            degree = "Strong" if doubt <= 0.05 else "Moderate" if doubt <= 0.25 else "Weak"
            verdict = f"{degree} evidence {'for' if log > 0 else 'against'}"
        strength = chance(self.strength, mcse_of(self.strength))
        return (
            f"{verdict} {self.hypothesis}: ratio {limit}{self._ratio_text()}, strength "
            f"{limit}{strength}"
        )

    def _details(self) -> Rows:
        if self.bayes_factor == self.ratio:
            return []
        limit = _LIMITS["lower" if self._factor_is_least else self.bound]
        mass = [] if self._mass is None else [("posterior probability", chance(float(self._mass)))]
        return [*mass, ("Bayes factor", limit + number(self.bayes_factor))]


def evidence(name: str, event: Event, belief: Belief) -> Evidence:
    """Measure the evidence for a point, an interval or a set."""
    hypothesis = event.about(name)
    if not event.is_point:
        numbers = _of_event(_pulled_back(event, belief), belief, hypothesis)
    else:
        x = belief.inward(
            event.lower if event.values is None else np.array(event.values[0], object)
        )
        numbers = _of_point(x, belief, hypothesis)
        atoms = belief.prior._parts()[0]
        if atoms and np.any(listed := atoms._logpdf(x) > -np.inf):
            as_event = _of_event(event if event.values else Event(x, x), belief, hypothesis, listed)
            factor = np.where(listed, as_event.pop("bayes_factor"), numbers["bayes_factor"])
            numbers |= {
                "bayes_factor": factor,
                "_mass": as_event["strength"],
                "_factor_is_least": as_event.get("_factor_is_least", False),
            }
    ratio = np.exp(numbers["log_ratio"])
    return Evidence(psi=name, hypothesis=hypothesis, ratio=ratio, method=belief.method, **numbers)


def _pulled_back(event: Event, belief: Belief) -> Event:
    if not belief.change:
        return event
    if event.values is not None:
        return Event(values=tuple(belief.change.inverse(np.array(event.values, float))))
    a, b = belief.change.inverse(event.lower), belief.change.inverse(event.upper)
    return Event(np.minimum(a, b), np.maximum(a, b))


def _of_point(x: Array, belief: Belief, hypothesis: str) -> dict[str, Any]:
    if not belief.simulated:
        log = belief.limit(x)
        message = (
            "The ratio must exist at the value, but the prior density is 0 or infinite at "
            f"{hypothesis}"
        )
        require(~np.isnan(log), message, "Ask about an interval around it.", None)
        strength = np.minimum(belief.ordering.at_most(log), np.exp(log))
        return {"log_ratio": log, "strength": strength, "bayes_factor": np.exp(log)}
    return _of_point_from_draws(x, belief, hypothesis)


def _of_point_from_draws(x: Array, belief: Belief, hypothesis: str) -> dict[str, Any]:
    laws = posterior, prior = belief.posterior, belief.prior
    logs, counts = zip(*(density(law, x) for law in laws), strict=True)
    regular = not prior._piles_up_at(x) if isinstance(prior, Draws) else np.isfinite(logs[1])
    if not regular:
        raise ValueError(
            "Draws give a ratio only where the prior density is positive and finite, but it is "
            f"not at {hypothesis}. Ask about an interval around it, or ask the exact fit."
        )
    limits = [
        bound(law, x, c) if isinstance(law, Draws) else np.nan
        for law, c in zip(laws, counts, strict=True)
    ]
    log, side, error = _from_draws(logs, counts, limits, hypothesis)
    lesser, strength, greater = (
        float(belief.ordering.at_most(log + k * np.sqrt(2) * error)) for k in (-1, 0, 1)
    )
    atoms = posterior._parts()[0]
    if atoms and atoms._logpdf(x) > -np.inf:  # a point mass never ranks above itself
        lesser = min(strength, lesser + np.exp(posterior._logpdf(x)))
    size = posterior.values.size if isinstance(posterior, Draws) else np.inf
    noise = np.hypot(
        (greater - lesser) / 2, np.sqrt(max(strength * (1 - strength), 1 / size) / size)
    )
    strength = min(max(strength, at_most(0) / size * (side == "upper")), np.exp(log))
    return {
        "log_ratio": log,
        "strength": Estimate(strength, 0.0 if side else noise),
        "bayes_factor": np.exp(log),
        "bound": side,
        "mcse": np.exp(log) * error,
    }


def _of_event(
    event: Event, belief: Belief, hypothesis: str, asked: Array = np.True_
) -> dict[str, Any]:
    if not belief.simulated:
        (after, not_after), (before, not_before) = (
            event.logs(belief.posterior),
            event.logs(belief.prior),
        )
        _require_possible((before > -np.inf) | ~asked, hypothesis)
        log = after - before
        return {
            "log_ratio": log,
            "strength": np.exp(after),
            "bayes_factor": np.exp(log - not_after + not_before),
        }
    laws = belief.posterior, belief.prior
    probs = [event.prob(law) for law in laws]
    sizes = [
        law.values.size * law._efficiency if isinstance(law, Draws) else np.inf for law in laws
    ]
    _require_possible(probs[1] > 0 or np.isfinite(sizes[1]), hypothesis)
    counts = [p * size if size < np.inf else size for p, size in zip(probs, sizes, strict=True)]
    limits = [np.log(at_most(count) / size) for count, size in zip(counts, sizes, strict=True)]
    log, side, _ = _from_draws(np.log(probs), counts, limits, hypothesis)
    error = 0.0 if side else np.hypot(*(mcse_of(p) / p for p in probs))
    outside = [np.float64(1 - p) for p in probs]
    least = bool(outside[0] * sizes[0] < ENOUGH and side != "upper")
    if least:
        outside[0] = at_most(outside[0] * sizes[0]) / sizes[0]
    return {
        "log_ratio": log,
        "strength": np.exp(limits[0]) if side == "upper" else probs[0],
        "bayes_factor": np.exp(log) * outside[1] / outside[0],
        "bound": side,
        "mcse": np.exp(log) * error,
        "_factor_is_least": least,
    }


def _require_possible(possible: Array, hypothesis: str) -> None:
    message = f"A hypothesis must have positive prior probability, but {hypothesis} has none"
    require(possible, message, "No data could be evidence for it.", None)


def _from_draws(
    logs: Any, counts: Any, limits: Any, hypothesis: str
) -> tuple[float, str | None, float]:
    """Give the log ratio, which side it bounds if it is no estimate, and its standard error.

    Each argument holds the posterior's value and then the prior's.
    """
    match tuple(bool(count >= ENOUGH) for count in counts):
        case True, True:
            return float(logs[0] - logs[1]), None, float(np.sqrt(1 / counts[0] + 1 / counts[1]))
        case False, True:
            return float(limits[0] - logs[1]), "upper", 0.0
        case True, False:
            return float(logs[0] - limits[1]), "lower", 0.0
    raise ValueError(
        f"The prior or the posterior must have draws near the hypothesis, but neither has near "
        f"{hypothesis}. Ask about a wider interval, or take more draws."
    )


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
    estimate: Any
    plausible: Region
    _belief: Belief | Beliefs
    _labels: Labels | None = None

    _columns = ("estimate",)

    @quiet
    def region(self, prob: float = 0.95) -> Region:
        """Give the smallest level set of the ratio with at least this posterior content."""
        region: Region = self._belief.region(single("prob", prob, PROBABILITY))
        return region._dressed(self.batch_shape, self._labels)

    @quiet
    def ratio(self, x: Any) -> Any:
        """Give the ratio at x; nan outside the prior's support, and where draws are too few."""
        if np.asarray(x).dtype.kind in "UO":
            return dress(self._belief.ratio(np.asarray(x, object)), self._labels)
        x = checked("x", x, NUMBER)[0]
        if self._labels:
            x = np.reshape(x, x.shape + (1,) * len(self.batch_shape))
        return dress(self._belief.ratio(x), self._labels)

    def to_dataframe(self) -> Any:
        """Give the estimate and the plausible region, with one row for each member of the batch."""
        region = self.plausible.to_dataframe().drop(columns="mcse").add_prefix("plausible_")
        return super().to_dataframe().join(region)

    def _sentence(self) -> str:
        if self.plausible.prob == 0:
            return f"The data favour no value of {self.psi}"
        width = np.nan_to_num(self.plausible.upper - self.plausible.lower) / 4
        return f"The data favour {self.psi} = {measured(self.estimate, self.mcse, width)} most"

    def _details(self) -> Rows:
        return [tuple(self.plausible._sentence().split(": ", 1))]
