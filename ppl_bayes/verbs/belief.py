"""The relative belief ratio, posterior over prior, and the ordering that it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import special

from ..laws.built.image import Piecewise
from ..laws.draws.draws import Simulated
from ..laws.level_sets.ordering import Line, Ordering
from ..laws.level_sets.region import Region
from ..laws.univariate import Univariate
from ..numerics import ALL, NONE, Array, Function, Shape
from ..numerics.batches import lead, pick, stack
from ..numerics.estimate import mcse_of
from ..numerics.rules import require
from ..numerics.warp import Link, Map, Unlink
from ..updates.posterior import FUNCTION_DRAWS, Known, Posterior
from ..updates.psi import Psi
from .events import Event
from .measure import CREDIBLE, PLAUSIBLE, Measure, require_in_support, require_possible
from .simulated_belief import SimulatedBelief

type AnyBelief = Belief | SimulatedBelief

_TOWARD_AN_END = np.geomspace(2, 200, 21)  # on the link's scale
_LOST = -1e9  # two log densities below this differ only by rounding


def belief_of(
    before: Posterior, after: Posterior, psi: Psi, count: int = FUNCTION_DRAWS
) -> AnyBelief | None:
    """Pair psi's prior and posterior; None for a batch that must be taken member by member."""
    prior, posterior, likelihood = before.argument(psi), after.argument(psi), after.likelihood()
    exact = partial(Belief, unmoved=after.unmoved)
    if prior and posterior and not psi.function:
        return exact(prior, posterior, likelihood)
    function = psi.function and prior and posterior and Piecewise.on(psi.function, prior, posterior)
    if prior and posterior and function and function.monotone:
        ratio = likelihood if psi.arguments[0] == before.names[0] else None
        return exact(
            function.image(prior), function.image(posterior), ratio, function.monotone.function.link
        )
    if after.batch_shape:
        return None
    if prior and posterior and function:
        return exact(function.image(prior), function.image(posterior))
    prior, posterior = before.of(psi, count), after.of(psi, count)
    simulated = isinstance(prior, Simulated) or isinstance(posterior, Simulated)
    return SimulatedBelief(prior, posterior) if simulated else exact(prior, posterior)


class _Densities(NamedTuple):
    """The continuous parts on the scale where their ratio is taken, and the map from there."""

    prior: Univariate
    posterior: Univariate
    map: Map | None


@dataclass(frozen=True, eq=False)
class Belief:
    """A quantity's prior and posterior, both exact.

    The ratio does not change under a one-to-one map, so that of the densities is taken on the
    link's scale. ``likelihood`` is the log ratio and its peak, where the parameter is one number.
    ``link`` is given where the quantity is a monotone function of a parameter with that link.
    Members that are ``unmoved`` have a ratio of 1, whose ties no integral's rounding may break.
    """

    prior: Univariate
    posterior: Univariate
    likelihood: tuple[Function, Array] | None = None
    link: Link | None = None
    unmoved: Array | bool = False

    @property
    def method(self) -> str:
        """How the answers are found."""
        laws = (
            self._densities[:2] if self._densities and self.link else (self.prior, self.posterior)
        )
        return next((law.method for law in reversed(laws) if law.method != "exact"), "exact")

    @cached_property
    def _densities(self) -> _Densities | None:
        prior, posterior = self.prior.parts().line, self.posterior.parts().line
        if not (prior and posterior):
            return None
        if self.link:
            (prior, change), (posterior, _) = prior.on_real_line(), posterior.on_real_line()
            return _Densities(prior, posterior, change)
        if self.likelihood or prior.integer:
            return _Densities(prior, posterior, None)
        link = prior.link
        return _Densities(prior.linked(link), posterior.linked(link), Unlink(link))

    def _of_densities(self, u: Array) -> Array:
        if self.likelihood:
            return self.likelihood[0](self.link.inverse(u) if self.link else u)
        assert self._densities
        odds = self.prior.parts().log_odds, self.posterior.parts().log_odds
        shares = special.log_expit(-odds[1]) - special.log_expit(-odds[0])
        before, after = (law.logpdf(u) for law in self._densities[:2])
        log = np.where(self.unmoved, 0.0, shares + after - before)
        log = np.where((before > _LOST) | (before == -np.inf), log, np.nan)
        return np.where(after > -np.inf, log, -np.inf)

    def _of_masses(self, x: Array) -> Array:
        if self.likelihood and not self.link:
            return self.likelihood[0](x)
        (atoms, log_odds, _), before = self.posterior.parts(), self.prior.logpdf(x)
        return atoms.logpdf(x) + special.log_expit(log_odds) - before if atoms else -np.inf - before

    def _has_mass(self, x: Array) -> Array:
        atoms = self.prior.parts().atoms
        return atoms.logpdf(x) > -np.inf if atoms else np.zeros(np.shape(x), bool)

    def _undefined(self, x: Array) -> Array:
        """Say where the prior density is 0 or infinite inside the support, and gives no ratio."""
        if self.likelihood or not (densities := self._densities):
            return NONE
        u = densities.map.inverse(x) if densities.map else x
        return np.isfinite(u) & np.isinf(densities.prior.logpdf(u)) & ~self._has_mass(x)

    def log_ratio(self, x: Array) -> Array:
        """Give the log ratio at a point, or its limit at an end of the support; otherwise nan."""
        if not (densities := self._densities):
            return self._of_masses(x)
        u = densities.map.inverse(x) if densities.map else x
        if self.likelihood or not np.any(np.isinf(u)):
            log = self._of_densities(u)
        else:
            ndim = max(np.ndim(u), len(self.posterior.batch_shape))
            steps = densities.posterior.bulk()[0] + np.sign(u) * lead(_TOWARD_AN_END, ndim)
            steps = np.where(np.isinf(u), steps, u)
            # Go as far as the prior's density keeps its digits.
            kept = np.sum(densities.prior.logpdf(steps) > _LOST, axis=0)
            last = np.where(kept > 1, kept - 1, -1) % len(steps)
            steps = np.broadcast_to(steps, (len(steps), *np.shape(last)))
            before = np.where(last == len(steps) - 1, last - 3, last - 1)
            near, nearer = self._of_densities(np.array([pick(steps, before), pick(steps, last)]))
            falling = np.where((nearer < near) | (nearer == -np.inf), -np.inf, np.nan)
            log = np.where(np.abs(nearer - near) < 1e-5, nearer, falling)
        return (
            np.where(listed, self._of_masses(x), log)
            if np.any(listed := self._has_mass(x))
            else log
        )

    @cached_property
    def ordering(self) -> Ordering:
        """The posterior's values, ranked by the ratio."""
        line = None
        if self._densities:
            prior, law, change = self._densities
            if self.likelihood:
                peak = (
                    Unlink(self.link).inverse(self.likelihood[1])
                    if self.link
                    else self.likelihood[1]
                )
                line = Line.turning_at(law, self._of_densities, peak, ALL)
            else:
                link = self.link or self.prior.link
                grid = law.bounded_grid(link, prior.body())
                line = Line.scanned(
                    law, self._of_densities, grid, max(law.noise, prior.noise, 1e-11)
                )
            line = line.mapped(change) if change else line
        return self.posterior.ordered_by(self._of_densities, self._of_masses, line)

    def estimate(self) -> Array:
        """Give the value that the data favour most."""
        return self.ordering.top()

    def plausible(self) -> Region:
        """Give the values with evidence in their favour."""
        found = self.ordering.above(np.zeros(self.posterior.batch_shape), PLAUSIBLE)
        return replace(found, method=self.method)

    def region(self, prob: float) -> Region:
        """Give the smallest level set of the ratio with this posterior content."""
        return replace(self.ordering.holding(prob, CREDIBLE), method=self.method)

    def _attend(self, x: Array) -> None:
        """Prepare both laws for some points. At an end, the limit lies far down a tail."""
        for law in self.prior, self.posterior:
            if law.grows:
                law.extend_to(np.clip(x, *law.inside()))

    def ratio(self, x: Array) -> Array:
        """Give the ratio; nan where it is not defined."""
        self._attend(x)
        if self.prior.labelled:
            return np.exp(self.log_ratio(x))
        lower, upper = self.prior.support
        known = (x >= lower) & (x <= upper) if self._densities else self._has_mass(x)
        return np.where(known, np.exp(self.log_ratio(x)), np.nan)

    def at_point(self, x: Array, hypothesis: str) -> Measure:
        """Measure the evidence for one value."""
        require_in_support(x, self.prior)
        self._attend(x)
        log = self.log_ratio(x)
        message = f"The ratio must exist, but the prior density is 0 or infinite at {hypothesis}"
        require((log < np.inf) & ~self._undefined(x), message, "Ask about an interval around it.")
        if (law := self.posterior).grows:  # the other tail may hold as much of the strength
            rest = 1e-4 * np.minimum(*law.tails(x))
            self._attend(np.array([law.ppf(rest), law.isf(rest)]))
        strength = self.ordering.at_most(log)
        if not np.any(listed := self._has_mass(x)):
            return Measure(log, strength, np.exp(log))
        event = Event(values=x.reshape(1)) if self.prior.labelled else Event(x, x)
        point = self.of_event(event, hypothesis, listed)
        return Measure(
            log, strength, np.where(listed, point.bayes_factor, np.exp(log)), mass=point.strength
        )

    def of_event(self, event: Event, hypothesis: str, asked: Array | bool = True) -> Measure:
        """Measure the evidence for an interval or a set."""
        (after, not_after), (before, not_before) = (
            event.logs(self.posterior),
            event.logs(self.prior),
        )
        require_possible((before > -np.inf) | np.logical_not(asked), hypothesis)
        log = after - before
        return Measure(log, np.exp(after), np.exp(log - not_after + not_before))


@dataclass(frozen=True, eq=False)
class Beliefs:
    """The same for a batch whose members are answered one at a time."""

    members: Sequence[AnyBelief]
    shape: Shape

    @property
    def method(self) -> str:
        """How the answers are found."""
        return self.members[0].method

    def plausible(self) -> Region:
        """Give each member's plausible region."""
        return Region.joined([member.plausible() for member in self.members], self.shape)

    def region(self, prob: float) -> Region:
        """Give each member's credible region."""
        return Region.joined([member.region(prob) for member in self.members], self.shape)

    def ratio(self, x: Array) -> Array:
        """Give each member's ratio."""
        x = np.broadcast_to(x, np.broadcast_shapes(np.shape(x), self.shape))
        pairs = zip(self.members, np.ndindex(self.shape), strict=True)
        return stack([member.ratio(x[..., *index][()]) for member, index in pairs], self.shape)


def measure(
    before: Posterior, after: Posterior, psi: Psi, event: Event
) -> tuple[Measure, str] | None:
    """Measure the evidence on a hypothesis, and say how; None as for ``belief_of``."""
    hypothesis = event.about(psi.name)
    for count in (FUNCTION_DRAWS, 20 * FUNCTION_DRAWS):
        if not (belief := belief_of(before, after, psi, count)):
            return None
        if event.is_point:
            found = belief.at_point(event.point, hypothesis)
        else:
            found = belief.of_event(event, hypothesis)
        method = belief.method
        # Where draws can be had for the asking, a rough strength is worth more of them.
        rough = found.bound or 10 * mcse_of(found.strength) > np.min(found.strength, initial=1)
        if not (rough and isinstance(after, Known) and len(after.names) <= 10):
            break
    return found, method
