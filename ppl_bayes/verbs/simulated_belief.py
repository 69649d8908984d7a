"""The relative belief ratio where the prior, the posterior or both are known through draws."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..laws.draws.draws import Draws, Simulated
from ..laws.draws.heavy_tails import Unresolved
from ..laws.draws.ranking import noisy_p_value
from ..laws.draws.tally import ENOUGH, Near, at_most
from ..laws.level_sets.region import Region
from ..laws.univariate import Univariate
from ..numerics import Array, Numbers
from ..numerics.estimate import Estimate, estimated, mcse_of
from ..numerics.rules import Unsure
from .events import Event
from .measure import (
    CREDIBLE,
    PLAUSIBLE,
    Bound,
    Measure,
    exponential,
    require_in_support,
    require_possible,
)

_QUANTILES = 4000  # that stand in for the draws of an exact posterior


@dataclass(frozen=True, eq=False)
class SimulatedBelief:
    """A quantity's prior and posterior, of which one at least is simulated.

    Each posterior draw is scored by its log ratio, and regions and strengths count those draws.
    """

    prior: Univariate
    posterior: Univariate

    @property
    def method(self) -> str:
        """How the answers are found."""
        return (self.posterior if isinstance(self.posterior, Simulated) else self.prior).method

    @cached_property
    def _sample(self) -> Simulated:
        if isinstance(self.posterior, Simulated):
            return self.posterior
        return Draws.of(self.posterior.ppf((np.arange(_QUANTILES) + 0.5) / _QUANTILES))

    def has_mass(self, x: Array) -> Array:
        """Say where the ratio is one of masses, and not of densities."""
        if isinstance(self.prior, Simulated):
            return self.prior.tally.has_mass(x) | self._sample.tally.has_mass(x)
        atoms = self.prior.parts()[0]
        return atoms.logpdf(x) > -np.inf if atoms else np.zeros(np.shape(x), bool)

    def _near(self, x: Array) -> list[Near]:
        """Give the posterior's density or mass, and then the prior's."""
        as_mass = self.has_mass(x)
        return [
            law.tally.near(x, as_mass)
            if isinstance(law, Simulated)
            else Near(law.logpdf(x), np.full(np.shape(x), np.inf))
            for law in (self.posterior, self.prior)
        ]

    @cached_property
    def _at_draws(self) -> list[Near]:
        return self._near(self._sample.tally.values)

    @cached_property
    def _scores(self) -> tuple[Array, Array]:
        """The log ratio at each distinct draw, and its error."""
        tally, (after, before) = self._sample.tally, self._at_draws
        scores, x = after.log - before.log, tally.values
        if isinstance(self.prior, Simulated):  # where it has no draws, the ratio is at least this
            unseen = before.count < 1
            limits = self.prior.tally.limit(x[unseen], self.has_mass(x[unseen]))
            scores[unseen] = after.log[unseen] - limits
        elif self.prior.parts()[2] and not self.prior.integer:
            # Draws that underflow pile up on a value, but their ratio is that of their neighbours.
            piled = tally.listed & ~self.has_mass(x)
            if not piled.all():
                scores[piled] = np.interp(x[piled], x[~piled], scores[~piled])
        return np.fmax(scores, -np.inf), np.sqrt(1 / after.count + 1 / before.count)

    @cached_property
    def _sparse_ends(self) -> Array:
        """Mark the draws so far out in a tail that the ratio's course beyond them is unknown."""
        tally = self._sample.tally
        sparse = np.zeros(len(tally.values), bool)
        for piece in tally.pieces:
            few = min(int(ENOUGH / tally.efficiency), len(piece.draws) // 10)
            first, low, high, last = piece.draws[[0, few, -1 - few, -1]]
            sparse |= (piece.ends[0] == "tail") & (tally.values >= first) & (tally.values < low)
            sparse |= (piece.ends[1] == "tail") & (tally.values > high) & (tally.values <= last)
        return sparse & ~tally.listed

    def estimate(self) -> Estimate | Hashable:
        """Give the value that the data favour most, if it lies among the draws."""
        (scores, errors), sparse = self._scores, self._sparse_ends
        best = np.argmax(np.where(sparse, -np.inf, scores))
        at_edge = sparse[max(best - 1, 0) : best + 2].any()
        if at_edge and scores[best] - np.median(scores) > 2 * min(errors[best], 1):
            return Unresolved("the ratio is still rising where the posterior's draws end")
        return self._sample.top(np.where(sparse, -np.inf, scores), errors)

    def plausible(self) -> Region:
        """Give the values with evidence in their favour."""
        return self._region(PLAUSIBLE, None)

    def region(self, prob: float) -> Region:
        """Give the smallest level set of the ratio with this posterior content."""
        return self._region(CREDIBLE, prob)

    def _region(self, kind: str, prob: float | None) -> Region:
        """Give a level set. An end that lies beyond the draws has no limit to its error."""
        region = self._sample.level_set(kind, *self._scores, prob)
        ends = self._sample.tally.values[[0, -1]][self._sparse_ends[[0, -1]]]
        beyond = any(end in region for end in ends)
        return replace(region, method=self.method, mcse=np.inf if beyond else region.mcse)

    def ratio(self, x: Array) -> Array:
        """Give the ratio; nan where it is not defined, or draws cannot tell."""
        after, before = self._near(x)
        known = (np.minimum(after.count, before.count) >= ENOUGH) & np.isfinite(before.log)
        ratio = np.where(known, np.exp(after.log - before.log), np.nan)
        error = np.sqrt(1 / after.count + 1 / before.count)
        return ratio if np.ndim(ratio) else estimated(ratio, ratio * error)

    def log_prior(self, x: Array) -> Estimate:
        """Give the prior's log density or mass at x, if it is known well enough."""
        before = self._near(x)[1]
        at_pole = isinstance(self.prior, Simulated) and self.prior.tally.at_pole(x)
        if before.count < ENOUGH or at_pole:
            raise Unsure("the prior's draws do not give its density there")
        return Estimate(before.log, before.count**-0.5)

    def at_point(self, x: Array, hypothesis: str) -> Measure:
        """Measure the evidence for one value."""
        require_in_support(x := self.posterior.same_as(x), self.prior)
        laws, near, has_mass = (self.posterior, self.prior), self._near(x), self.has_mass(x)
        if isinstance(self.prior, Simulated):
            piled = near[0].count >= ENOUGH and near[1].log > near[0].log + 50
            drawn = isinstance(self.posterior, Simulated)
            regular = has_mass or not (self.prior.tally.at_pole(x) or (piled and drawn))
        else:
            regular = np.isfinite(near[1].log)
        if not regular:
            raise Unsure(
                "Draws give a ratio only where the prior density is positive and finite, but it is "
                f"not at {hypothesis}. Ask about an interval around it, or ask the exact fit."
            )
        limits = [law.tally.limit(x, has_mass) if isinstance(law, Simulated) else 0 for law in laws]
        log, bound = _log_ratio(near, limits, hypothesis)
        ratio = exponential(log)
        measure = Measure(log, self.strength(x, log, bound), ratio, bound, ratio.mcse)
        if not has_mass:
            return measure
        event = self.of_event(Event(values=np.reshape(x, 1)), hypothesis)
        return event._replace(strength=measure.strength, mass=event.strength)

    def strength(self, x: Array, log: float, bound: Bound) -> Estimate:
        """Give the posterior probability of a ratio no greater than that at x, or its limit."""
        tally, (scores, errors) = self._sample.tally, self._scores
        if bound == "upper":  # by Markov's inequality, the strength is at most the ratio too
            count = tally.counts @ (scores - 2 * np.minimum(errors, 1) <= log) * tally.efficiency
            return Estimate(min(at_most(count) / (tally.size * tally.efficiency), np.exp(log), 1))
        if bound == "lower":
            return Estimate(tally.counts @ (scores + 2 * errors <= log) / tally.size)
        variances = [
            law.tally.difference_error(tally.values, near.count, x) ** 2
            for law, near in zip((self.posterior, self.prior), self._at_draws, strict=True)
            if isinstance(law, Simulated)
        ]
        own = np.arange(len(scores)) == tally.find(x)
        excess, errors = np.where(own, 0.0, [scores - log, np.sqrt(sum(variances))])
        return noisy_p_value(excess, errors, tally)

    def of_event(self, event: Event, hypothesis: str) -> Measure:
        """Measure the evidence for an interval or a set."""
        laws = self.posterior, self.prior
        probs = [event.prob(law) for law in laws]
        sizes = [
            law.values.size * law.efficiency if isinstance(law, Simulated) else np.inf
            for law in laws
        ]
        require_possible(probs[1] > 0 or np.isfinite(sizes[1]), hypothesis)
        (inside, limits), (outside, outer_limits) = (
            _counted(each, sizes) for each in (probs, [1 - p for p in probs])
        )
        log, bound = _log_ratio(inside, limits, hypothesis)
        errors = np.array([mcse_of(p) for p in probs]) / probs * (bound is None)
        log = Estimate(log, 0.0 if bound else np.hypot(*errors))
        least = bool(outside[0].count < ENOUGH)
        log_factor = log + outside[1].log - (outer_limits[0] if least else outside[0].log)
        error = 0.0 if bound or least else np.hypot(*(errors / (1 - np.array(probs))))
        factor = exponential(Estimate(log_factor, error))
        if outside[1].count < ENOUGH:
            factor, least = Unresolved("too few prior draws lie outside the hypothesis"), False
        strength = Estimate(np.exp(limits[0])) if bound == "upper" else probs[0]
        return Measure(log, strength, factor, bound, exponential(log).mcse, least)


def _counted(probs: Sequence[Array], sizes: Sequence[float]) -> tuple[list[Near], list[Numbers]]:
    """Give probabilities' logs with the draws behind them, and the logs of their upper limits."""
    counts = np.where(np.isinf(sizes), np.inf, np.multiply(probs, sizes))
    return list(map(Near, np.log(probs), counts)), list(np.log(at_most(counts) / sizes))


def _log_ratio(
    near: Sequence[Near], limits: Sequence[Numbers], hypothesis: str
) -> tuple[Estimate, Bound]:
    """Give the log ratio, or a limit on it. Each argument has the posterior's part first."""
    after, before = near
    match bool(after.count >= ENOUGH), bool(before.count >= ENOUGH):
        case True, True:
            error = np.sqrt(1 / after.count + 1 / before.count)
            return Estimate(after.log - before.log, error), None
        case False, True:
            return Estimate(limits[0] - before.log), "upper"
        case True, False:
            return Estimate(after.log - limits[1]), "lower"
    raise Unsure(
        f"The prior or the posterior must have draws near the hypothesis, but neither has near "
        f"{hypothesis}. Ask about a wider interval, or take more draws."
    )
