"""The posterior of (mu, tau): an integral over mu at each tau, and one over tau."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...laws.formulas.continuous import Normal
from ...laws.univariate import Univariate
from ...numerics import Array, Function, scalar
from ...numerics.bumps import Nodes
from ...numerics.chart import STRIP, Curve
from .groups import Groups, IntegratedGroups
from .split import Slab, Split, Starts

_MOST_STARTS = 3
_NO_SPREAD = 1e-4  # of the spread of mu; the square of a smaller tau changes no digit


class Curves(NamedTuple):
    """Normal laws, by their means and variances."""

    mean: Array
    variance: Array

    def logpdf(self, x: Array) -> Array:
        """Give their log densities."""
        return -((x - self.mean) ** 2 / self.variance + np.log(2 * np.pi * self.variance)) / 2


@dataclass(frozen=True, eq=False)
class Hyper:
    """Groups, with priors on the mean and the spread of their effects.

    The normal curves that are nearest to the groups and to the prior of mu say where to look.
    """

    groups: Groups
    mu: Split
    tau: Split

    def without(self, group: int) -> "Hyper":
        """Leave one group out."""
        return replace(self, groups=self.groups.without(group))

    # The normal approximation.

    @cached_property
    def is_normal(self) -> bool:
        """Whether the normal curves are exact, so that all is normal given tau."""
        mu = self.mu
        normal = not len(mu.atoms) and len(mu.slabs) == 1 and isinstance(mu.slabs[0].law, Normal)
        return normal and not isinstance(self.groups, IntegratedGroups)

    @cached_property
    def _prior_curves(self) -> Curves:
        """The normal curve nearest to each part of the prior of mu."""
        found = [(x, 0.0) for x in self.mu.atoms]
        for slab in self.mu.slabs:
            centre, spread = slab.bulk
            found.append((slab.link.inverse(centre), spread * np.exp(slab.link.log_slope(centre))))
        mean, spread = np.transpose(found)
        return Curves(mean[:, None], spread[:, None] ** 2)

    def _normal(self, tau: Array) -> tuple[Curves, Array]:
        """Give mu's law and the log likelihood of a row of tau, with a row for each part."""
        (mean, precision, height), prior = self.groups.pooled(tau), self._prior_curves
        odds, gap = precision * prior.variance, mean - prior.mean
        centre = np.where(odds > 1, mean - gap / (1 + odds), prior.mean + gap * odds / (1 + odds))
        log = height - (np.log1p(odds) + precision * gap**2 / (1 + odds)) / 2
        return Curves(centre, prior.variance / (1 + odds)), log

    def mu_curves(self, tau: Array) -> Curves:
        """Give the normal laws of mu at a row of tau, with a row for each part of its prior."""
        return self._normal(tau)[0]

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
        scales = np.array([*spreads.ravel(), *own, *self.tau.atoms, self._range[0]])
        return 1e-5 * float(scales[scales > 0].min())

    @cached_property
    def _range(self) -> tuple[float, float]:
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
        offset = np.abs(self.mu_curves(np.zeros(1)).mean).max() / self._range[0]
        return float(1e-7 * max(1, self.groups.counts.sum() / 1000) + 1e-13 * offset)

    # Given tau.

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

    def mu_rules(self, tau: Array, cuts: Function | None = None) -> list[Nodes]:
        """Give rules for the prior of mu times the likelihood, at each of a row of tau."""
        starts = self.mu_starts(*self.groups.pooled(tau)[:2])
        return self.mu.rules(partial(self._at_rows, tau), len(tau), starts, cuts)

    def _at_rows(self, tau: Array, mu: Array, row: Array) -> Array:
        return self.groups.together(mu, tau[row])

    def _over_mu(self, tau: Array) -> Array:
        starts = self.mu_starts(*self.groups.pooled(tau)[:2])
        return self.mu.log_averages(partial(self._at_rows, tau), len(tau), starts)

    @cached_property
    def _charted(self) -> Curve:
        least, greatest = self._range
        strips = np.ceil(np.arcsinh(1e6 * greatest / least) / STRIP)  # as the groups' chart has
        return Curve(self._over_mu, 0.0, least, least * np.sinh(STRIP * strips), self.noise)

    def tail(self, f: Function, centre: float, scale: float, reach: float) -> Curve:
        """Chart a function of mu or of an effect, whose posterior lies within a reach."""
        # No probability or rate that anyone asks about is over 30 from the data on its link.
        bounded = not self.groups.own.family.parameters[0].link.is_identity
        return Curve(f, centre, scale, 30 + 10 * reach if bounded else 1e3 * reach, 10 * self.noise)

    def log_likelihood(self, tau: Array) -> Array:
        """Give the log likelihood of tau alone."""
        if self.is_normal:
            return self._normal(np.minimum(np.ravel(tau), 1e140))[1].reshape(np.shape(tau))
        return self._charted(tau) if self.groups.counts.any() else np.zeros(np.shape(tau))

    def draw_mu(self, tau: Array, rng: Generator) -> Array:
        """Draw mu at each of a row of tau."""
        if self.is_normal:
            mean, variance = self.mu_curves(tau)
            return rng.normal(mean[0], np.sqrt(variance[0]))
        starts = self.mu_starts(*self.groups.pooled(tau)[:2])
        return self.mu.draw(partial(self._at_rows, tau), len(tau), starts, rng)

    # Over tau.

    def tau_starts(self, slab: Slab) -> tuple[Array, Array]:
        """Scan the normal approximation for the peaks of tau's posterior."""
        (low, high), (centre, spread) = self._range, slab.bulk
        ladder = np.exp(np.arange(np.log(low) - 4, np.log(high) + 1, 0.25))
        own = centre + spread * np.sinh(np.linspace(-3, 3, 13))
        v = np.unique(np.append(slab.inward(ladder, ladder / 4)[0], own))
        tau = slab.link.inverse(v)
        # A heavy-tailed prior of mu may give way to the data, as a flat one would.
        _, precision, height = self.groups.pooled(tau)
        rows = [self._normal(tau)[1].max(axis=0)]
        if not all(isinstance(part.law, Normal) for part in self.mu.slabs) and precision.all():
            rows.append(height - np.log(precision) / 2)
        logs = np.pad(slab.law.logpdf(v) + rows, [(0, 0), (1, 1)], constant_values=-np.inf)
        logs = logs - logs.max(axis=1, keepdims=True)
        tops = (logs[:, 1:-1] > logs[:, :-2]) & (logs[:, 1:-1] >= logs[:, 2:])
        heights = np.where(tops, logs[:, 1:-1], -np.inf).max(axis=0)
        best = np.argsort(-heights)[:_MOST_STARTS]
        best = best[(heights[best] > -100) | (best == best[0])]
        scale = min(float(spread), 1.5 / np.sqrt(4 + self.groups.counts.sum()))
        return v[best, None], np.full((len(best), 1), scale)

    @cached_property
    def _of_tau(self) -> tuple[Univariate, Array]:
        return self.tau.posterior(self.log_likelihood, self.log_likelihood, self.tau_starts)

    @property
    def tau_law(self) -> Univariate:
        """The posterior of tau."""
        return self._of_tau[0]

    @property
    def log_evidence(self) -> Array:
        """The log of the likelihood's prior mean."""
        return self._of_tau[1]

    # Anywhere, however far from the posterior's bulk.

    def _starts_toward(self, x: Array) -> Starts:
        """Say where tau may peak if mu, or one more effect, is at each of a row of values."""
        gap = np.abs(x - self.mu_curves(np.array([self._range[0]])).mean[0])

        def starts(slab: Slab) -> tuple[Array, Array]:
            places, scales = (np.repeat(v, len(x), axis=1) for v in self.tau_starts(slab))
            wide = np.maximum(gap, self.finest) / np.sqrt(1 + self.groups.counts.sum())
            far = np.maximum(slab.inward(wide, wide / 4)[0], places[0])
            if slab.law.logpdf(far).min() < -1e4:  # a light tail will not go there
                return places, scales
            return np.vstack([places, far]), np.vstack([scales, scales[:1]])

        return starts

    def mu_log_likelihood(self, mu: Array) -> Array:
        """Give the log likelihood of mu alone, at a row of values."""

        def at(tau: Array, row: Array) -> Array:
            return self.groups.together(mu[row], tau)

        return self.tau.log_averages(at, len(mu), self._starts_toward(mu))

    def has_no_spread(self, tau: Array) -> Array:
        """Say where tau is so small that every effect is mu."""
        return tau < _NO_SPREAD * self.finest

    def log_joint_of_new(self, u: Array) -> Array:
        """Give the log density of a new effect at a row of values, times the evidence."""

        def at(tau: Array, row: Array) -> Array:
            tau, x = np.broadcast_arrays(np.minimum(tau, 1e140), u[row])
            none, logs = self.has_no_spread(tau), np.empty(tau.shape)
            if self.is_normal:
                mu, log = self._normal(tau.ravel())
                new = Curves(mu.mean, mu.variance + tau.ravel() ** 2)
                return (log + new.logpdf(x.ravel())).reshape(tau.shape)
            if none.any():
                logs[none] = self.mu.log_density(x[none]) + self.groups.together(x[none], scalar(0))
            if not none.all():
                logs[~none] = self._new_given(tau[~none], x[~none])
            return logs

        return self.tau.log_averages(at, len(u), self._starts_toward(u))

    def _new_given(self, tau: Array, u: Array) -> Array:
        def at(mu: Array, row: Array) -> Array:
            return self._at_rows(tau, mu, row) + Curves(u[row], tau[row] ** 2).logpdf(mu)

        mean, precision, _ = self.groups.pooled(tau)
        starts = self.mu_starts(
            u + (mean - u) / (1 + 1 / (precision * tau**2)), precision + tau**-2
        )
        return self.mu.log_averages(at, len(tau), starts)
