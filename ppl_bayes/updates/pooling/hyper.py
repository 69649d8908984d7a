"""The posterior of (mu, tau): an integral over mu at each tau, and one over tau."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...families.capabilities import Parabolic
from ...laws.formulas.continuous import Normal
from ...laws.univariate import Univariate
from ...numerics import Array, Function, scalar
from ...numerics.bumps import Nodes
from ...numerics.chart import STRIP, Curve
from .groups import Groups, IntegratedGroups, Surface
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
    _starts: dict[Slab, tuple[Array, Array]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, groups: Groups, mu: Split, tau: Split) -> "Hyper":
        """Join them, and integrate the groups' likelihoods if they are not normal curves."""
        rough, own = cls(groups, mu, tau), groups.own
        if isinstance(own.family, Parabolic) or not groups.counts @ own.informative:
            return rough
        centre, depth = rough._guess
        return cls(
            IntegratedGroups(own, groups.counts, Surface(own, groups.counts, centre, depth)),
            mu,
            tau,
        )

    def without(self, group: int) -> "Hyper":
        """Leave one group out."""
        groups, precision = self.groups.without(group), self.groups.own.curves[1]
        if precision[group] < 0.2 * (precision @ self.groups.counts):
            return replace(self, groups=groups)
        # The chart was made for a group so precise, and would be dear where the others lead.
        return Hyper.of(Groups(groups.own, groups.counts), self.mu, self.tau)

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
        found = [(x, scalar(0)) for x in self.mu.atoms]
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
        return float(1e-6 * max(1, self.groups.counts.sum() / 1000) + 1e-13 * offset)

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
        curve = Curve(
            self._over_mu, 0.0, least, least * np.sinh(STRIP * strips), self.noise, self._guess[1]
        )
        # Each round of cells has its own search for mu, so ask for the likely ones at once.
        tau = least * np.sinh(STRIP * np.arange(0.5, strips))
        logs = self.tau.log_density(tau) + self._normal(tau)[1].max(axis=0)
        curve(tau[logs > logs.max() - 60])
        return curve

    def tail(self, f: Function, centre: float, scale: float, reach: float) -> Curve:
        """Chart a function of mu or of an effect, whose posterior lies within a reach."""
        # No probability or rate that anyone asks about is over 30 from the data on its link.
        bounded = not self.groups.own.family.parameters[0].link.is_identity
        return Curve(
            f,
            centre,
            scale,
            30 + 10 * reach if bounded else 1e3 * reach,
            3 * self.noise,
            self._guess[1],
        )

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

    def _scan(self, slab: Slab, rough: Function, farthest: float = 0.0) -> tuple[Array, Array]:
        """Find where a slab of tau may peak, times each of some rough likelihoods.

        ``rough`` maps a row of tau to their logs, with axes (approximation, likelihood, tau).
        """
        (low, high), (centre, spread) = self._range, slab.bulk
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

    def _approximations(self, tau: Array) -> tuple[Curves, Array]:
        """Give ``_normal``, and a row for a flat prior too if that of mu may have heavy tails."""
        (curves, logs), (mean, precision, height) = self._normal(tau), self.groups.pooled(tau)
        if all(isinstance(part.law, Normal) for part in self.mu.slabs) or not precision.all():
            return curves, logs
        flat = Curves(np.vstack([curves.mean, mean]), np.vstack([curves.variance, 1 / precision]))
        return flat, np.vstack([logs, height - np.log(precision) / 2])

    def tau_starts(self, slab: Slab) -> tuple[Array, Array]:
        """Say where the posterior of tau may peak."""
        if slab not in self._starts:
            self._starts[slab] = self._scan(slab, lambda tau: self._approximations(tau)[1][:, None])
        return self._starts[slab]

    @cached_property
    def _guess(self) -> tuple[float, float]:
        """A central mu, and minus the log likelihood there, by the normal approximation."""
        peaks = [slab.link.inverse(self.tau_starts(slab)[0][0]) for slab in self.tau.slabs]
        curves, logs = self._normal(np.concatenate([self.tau.atoms, *peaks]))
        best, pooled = np.argmax(logs), self.groups.pooled(np.array([self._range[0]])).mean[0]
        # The chart must be fine where the likelihood turns, and a vague posterior may lie far off.
        near = np.sqrt(curves.variance.flat[best]) < 10 * self._range[0]
        return float(curves.mean.flat[best] if near else pooled), float(-logs.flat[best])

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

    def _toward(self, x: Array, rough: Function) -> Starts:
        """Say where tau may peak if mu, or one more effect, is at each of a row of values."""
        gap = np.abs(x - self._guess[0]).max()
        return lambda slab: self._scan(slab, rough, min(gap, 1e130))

    def mu_log_likelihood(self, mu: Array) -> Array:
        """Give the log likelihood of mu alone, at a row of values."""

        def at(tau: Array, row: Array) -> Array:
            return self.groups.together(mu[row], tau)

        def rough(tau: Array) -> Array:
            return Groups.together(self.groups, mu[None, :, None], tau)

        return self.tau.log_averages(at, len(mu), self._toward(mu, rough))

    @cached_property
    def _least_tau(self) -> float:
        spreads = np.sqrt(self.mu_curves(np.zeros(1)).variance)
        return _NO_SPREAD * float(spreads[spreads > 0].min() if spreads.any() else self.finest)

    def has_no_spread(self, tau: Array) -> Array:
        """Say where tau is so small that it changes no density of mu."""
        return tau < self._least_tau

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

        def rough(tau: Array) -> Array:
            mu, logs = self._approximations(tau)
            new = Curves(mu.mean[:, None], mu.variance[:, None] + tau**2)
            return logs[:, None] + new.logpdf(u[:, None])

        return self.tau.log_averages(at, len(u), self._toward(u, rough))

    def _new_given(self, tau: Array, u: Array) -> Array:
        def at(mu: Array, row: Array) -> Array:
            return self._at_rows(tau, mu, row) + Curves(u[row], tau[row] ** 2).logpdf(mu)

        mean, precision, _ = self.groups.pooled(tau)
        starts = self.mu_starts(
            u + (mean - u) / (1 + 1 / (precision * tau**2)), precision + tau**-2
        )
        return self.mu.log_averages(at, len(tau), starts)
