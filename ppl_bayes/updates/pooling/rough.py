"""The normal approximation to a hierarchical model, which says where the exact integrals look."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...laws.formulas.continuous import Normal
from ...numerics import Array, Function, scalar
from .groups import Groups
from .split import Slab, Split, Starts

_MOST_STARTS = 3
_NO_SPREAD = 1e-4  # of the spread of mu; the square of a smaller tau changes no digit


class Curves(NamedTuple):
    """Normal laws, by their means and variances."""

    mean: Array
    variance: Array

    def logpdf(self, x: Array) -> Array:
        """Give their log densities."""
        return (x - self.mean) ** 2 / (-2 * self.variance) - np.log(2 * np.pi * self.variance) / 2


@dataclass(frozen=True, eq=False)
class Rough:
    """The model in which each group, and each part of the prior of mu, is a normal curve."""

    groups: Groups
    mu: Split
    tau: Split
    _starts: dict[Slab, tuple[Array, Array]] = field(default_factory=dict, init=False)

    @cached_property
    def _prior_curves(self) -> Curves:
        """The normal curve nearest to each part of the prior of mu."""
        found = [(x, scalar(0)) for x in self.mu.atoms]
        for slab in self.mu.slabs:
            centre, spread = slab.bulk
            found.append((slab.link.inverse(centre), spread * np.exp(slab.link.log_slope(centre))))
        mean, spread = np.transpose(found)
        return Curves(mean[:, None], spread[:, None] ** 2)

    def given_tau(self, tau: Array) -> tuple[Curves, Array]:
        """Give mu's law and the log likelihood of a row of tau, with a row for each part."""
        (mean, precision, height), prior = self.groups.pooled(tau), self._prior_curves
        odds, gap = precision * prior.variance, mean - prior.mean
        centre = np.where(odds > 1, mean - gap / (1 + odds), prior.mean + gap * odds / (1 + odds))
        log = height - (np.log1p(odds) + precision * gap**2 / (1 + odds)) / 2
        return Curves(centre, prior.variance / (1 + odds)), log

    def mu_curves(self, tau: Array) -> Curves:
        """Give the normal laws of mu at a row of tau, with a row for each part of its prior."""
        return self.given_tau(tau)[0]

    def effect_curves(self, mu: Curves, tau: Array, group: Array) -> Curves:
        """Give the normal laws of some effects, from those of mu."""
        estimate, precision = (v[group] for v in self.groups.own.curves)
        kept = 1 / (1 + precision * tau**2)  # the share of mu in the effect's mean
        gap = mu.mean - estimate
        mean = np.where(
            kept < 0.5, estimate + kept * gap, mu.mean - precision * tau**2 * kept * gap
        )
        return Curves(mean, kept * tau**2 + kept**2 * mu.variance)

    @cached_property
    def finest(self) -> float:
        """The spread of mu where tau is 0: the least scale on which anything changes."""
        spreads = np.sqrt(self.mu_curves(np.zeros(1)).variance)
        if spreads.all():
            return float(spreads.min())
        # Beside a point mass of mu, the effects have features on the scale of any tau.
        own = [slab.link.inverse(slab.bulk[0]) for slab in self.tau.slabs]
        scales = np.array([*spreads.ravel(), *own, *self.tau.atoms, self.span[0]])
        return 1e-5 * float(scales[scales > 0].min())

    @cached_property
    def span(self) -> tuple[float, float]:
        """The least and the greatest tau at which the groups' likelihood may turn."""
        estimate, precision = (v[self.groups.counts > 0] for v in self.groups.own.curves)
        estimate, precision, prior = (
            estimate[precision > 0],
            precision[precision > 0],
            self._prior_curves,
        )
        if not len(precision):
            return 1.0, 1.0
        reach = np.ptp(np.append(estimate, prior.mean)) + precision.min() ** -0.5
        return float(precision.max() ** -0.5), float(reach + np.sqrt(prior.variance.max()))

    @cached_property
    def noise(self) -> float:
        """The error to allow in a log density: more with many groups, or far from 0."""
        offset = np.abs(self.mu_curves(np.zeros(1)).mean).max() / self.span[0]
        return float(1e-6 * max(1, self.groups.counts.sum() / 1000) + 1e-13 * offset)

    def mu_starts(self, mean: Array, precision: Array) -> Starts:
        """Say where the prior of mu may peak, once it is multiplied by a row of normal curves."""

        def starts(slab: Slab) -> tuple[Array, Array]:
            centre, spread = (np.full(len(mean), v) for v in slab.bulk)
            if isinstance(slab.law, Normal):
                odds = precision * spread**2
                centre = mean + (centre - mean) / (1 + odds)
                return centre[None], spread[None] / np.sqrt(1 + odds)
            known = precision > 0
            own = np.where(known, slab.inward(mean, precision**-0.5), [centre, spread])
            places, scales = np.array([own[0], centre]), np.array([own[1], spread])
            heights = slab.times(lambda x, _: -precision * (x - mean) ** 2 / 2)(places, known)
            hopeless = heights < heights[::-1] - 200
            return np.where(hopeless, places[::-1], places), np.where(
                hopeless, scales[::-1], scales
            )

        return starts

    def _scan(self, slab: Slab, rough: Function, farthest: float = 0.0) -> tuple[Array, Array]:
        """Find where a slab of tau may peak, times each of some rough likelihoods.

        ``rough`` maps a row of tau to their logs, with axes (approximation, likelihood, tau).
        """
        (low, high), (centre, spread) = self.span, slab.bulk
        ladder = np.exp(np.arange(np.log(low) - 4, np.log(max(high, farthest)) + 1, 0.25))
        own = centre + spread * np.sinh(np.linspace(-3, 3, 13))
        v = np.unique(np.append(slab.inward(ladder, ladder / 4)[0], own))
        logs = np.fmax(slab.law.logpdf(v) + rough(slab.link.inverse(v)), -1e300)
        logs -= logs.max(axis=-1, keepdims=True)
        rise = np.diff(logs, prepend=-np.inf, append=-np.inf)
        heights = np.where((rise[..., :-1] > 0) & (rise[..., 1:] <= 0), logs, -np.inf).max(axis=0).T
        best = np.argsort(-heights, axis=0)[:_MOST_STARTS]
        likely = np.take_along_axis(heights, best, 0) > -100
        best = np.where(likely, best, best[0])[likely.any(axis=1)]
        scale = min(float(spread), 1.5 / np.sqrt(4 + self.groups.counts.sum()))
        return v[best], np.full(best.shape, scale)

    def approximations(self, tau: Array) -> tuple[Curves, Array]:
        """Give ``given_tau``, and a row for a flat prior too if that of mu may have heavy tails."""
        (curves, logs), (mean, precision, height) = self.given_tau(tau), self.groups.pooled(tau)
        if all(isinstance(part.law, Normal) for part in self.mu.slabs) or not precision.all():
            return curves, logs
        flat = Curves(np.vstack([curves.mean, mean]), np.vstack([curves.variance, 1 / precision]))
        return flat, np.vstack([logs, height - np.log(precision) / 2])

    def tau_starts(self, slab: Slab) -> tuple[Array, Array]:
        """Say where the posterior of tau may peak."""
        if slab not in self._starts:
            self._starts[slab] = self._scan(slab, lambda tau: self.approximations(tau)[1][:, None])
        return self._starts[slab]

    @cached_property
    def guess(self) -> tuple[float, float]:
        """A central mu, and minus the log likelihood there, by the normal approximation."""
        peaks = [slab.link.inverse(self.tau_starts(slab)[0][0]) for slab in self.tau.slabs]
        curves, logs = self.given_tau(np.concatenate([self.tau.atoms, *peaks]))
        best, pooled = np.argmax(logs), self.groups.pooled(np.array([self.span[0]])).mean[0]
        # The chart must be fine where the likelihood turns, and a vague posterior may lie far off.
        near = np.sqrt(curves.variance.flat[best]) < 10 * self.span[0]
        return float(curves.mean.flat[best] if near else pooled), float(-logs.flat[best])

    def toward(self, x: Array, rough: Function) -> Starts:
        """Say where tau may peak if mu, or one more effect, is at each of a row of values."""
        gap = np.abs(x - self.guess[0]).max()
        return lambda slab: self._scan(slab, rough, min(gap, 1e130))

    @cached_property
    def _least_tau(self) -> float:
        spreads = np.sqrt(self.mu_curves(np.zeros(1)).variance)
        return _NO_SPREAD * float(spreads[spreads > 0].min() if spreads.any() else self.finest)

    def has_no_spread(self, tau: Array) -> Array:
        """Say where tau is so small that it changes no density of mu."""
        return tau < self._least_tau
