"""The posterior of (mu, tau): an integral over mu at each tau, and one over tau."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.random import Generator

from ...families.capabilities import Parabolic
from ...laws.formulas.continuous import Normal
from ...laws.univariate import Univariate
from ...numerics import Array, Function, scalar
from ...numerics.bumps import Nodes
from ...numerics.chart import STRIP, Curve
from .groups import Groups, IntegratedGroups, Surface
from .rough import Curves, Rough
from .split import Split


@dataclass(frozen=True, eq=False)
class Hyper:
    """Groups, with priors on the mean and the spread of their effects."""

    groups: Groups
    mu: Split
    tau: Split

    @classmethod
    def of(cls, groups: Groups, mu: Split, tau: Split) -> "Hyper":
        """Join them, and integrate the groups' likelihoods if they are not normal curves."""
        own, counts = groups.own, groups.counts
        if isinstance(own.family, Parabolic) or not counts @ own.informative:
            return cls(groups, mu, tau)
        surface = Surface(own, counts, *Rough(groups, mu, tau).guess)
        return cls(IntegratedGroups(own, counts, surface), mu, tau)

    @cached_property
    def rough(self) -> Rough:
        """The normal approximation."""
        return Rough(self.groups, self.mu, self.tau)

    def without(self, group: int) -> "Hyper":
        """Leave one group out."""
        groups, precision = self.groups.without(group), self.groups.own.curves[1]
        if precision[group] < 0.2 * (precision @ self.groups.counts):
            return replace(self, groups=groups)
        # The chart was made for a group so precise, and would be dear where the others lead.
        return Hyper.of(Groups(groups.own, groups.counts), self.mu, self.tau)

    @cached_property
    def is_normal(self) -> bool:
        """Whether the normal curves are exact, so that all is normal given tau."""
        mu = self.mu
        normal = not len(mu.atoms) and len(mu.slabs) == 1 and isinstance(mu.slabs[0].law, Normal)
        return normal and not isinstance(self.groups, IntegratedGroups)

    # Given tau.

    def mu_rules(self, tau: Array, cuts: Function | None = None) -> list[Nodes]:
        """Give rules for the prior of mu times the likelihood, at each of a row of tau."""
        starts = self.rough.mu_starts(*self.groups.pooled(tau)[:2])
        return self.mu.rules(partial(self._at_rows, tau), len(tau), starts, cuts)

    def _at_rows(self, tau: Array, mu: Array, row: Array) -> Array:
        return self.groups.together(mu, tau[row])

    def _over_mu(self, tau: Array) -> Array:
        starts = self.rough.mu_starts(*self.groups.pooled(tau)[:2])
        return self.mu.log_averages(partial(self._at_rows, tau), len(tau), starts)

    @cached_property
    def _charted(self) -> Curve:
        least, greatest = self.rough.span
        strips = np.ceil(np.arcsinh(1e6 * greatest / least) / STRIP)  # as the groups' chart has
        curve = Curve(
            self._over_mu,
            0.0,
            least,
            least * np.sinh(STRIP * strips),
            self.rough.noise,
            self.rough.guess[1],
        )
        # Each round of cells has its own search for mu, so ask for the likely ones at once.
        tau = least * np.sinh(STRIP * np.arange(0.5, strips))
        logs = self.tau.log_density(tau) + self.rough.given_tau(tau)[1].max(axis=0)
        curve(tau[logs > logs.max() - 60])
        return curve

    def tail(self, f: Function, centre: float, scale: float, horizon: float) -> Curve:
        """Chart a function of mu or of an effect."""
        return Curve(f, centre, scale, horizon, 3 * self.rough.noise, self.rough.guess[1])

    def log_likelihood(self, tau: Array) -> Array:
        """Give the log likelihood of tau alone."""
        if self.is_normal:
            return self.rough.given_tau(np.minimum(np.ravel(tau), 1e140))[1].reshape(np.shape(tau))
        return self._charted(tau) if self.groups.counts.any() else np.zeros(np.shape(tau))

    def draw_mu(self, tau: Array, rng: Generator) -> Array:
        """Draw mu at each of a row of tau."""
        if self.is_normal:
            mean, variance = self.rough.mu_curves(tau)
            return rng.normal(mean[0], np.sqrt(variance[0]))
        starts = self.rough.mu_starts(*self.groups.pooled(tau)[:2])
        return self.mu.draw(partial(self._at_rows, tau), len(tau), starts, rng)

    # Over tau.

    @cached_property
    def _of_tau(self) -> tuple[Univariate, Array]:
        return self.tau.posterior(self.log_likelihood, self.log_likelihood, self.rough.tau_starts)

    @property
    def tau_law(self) -> Univariate:
        """The posterior of tau."""
        return self._of_tau[0]

    @property
    def log_evidence(self) -> Array:
        """The log of the likelihood's prior mean."""
        return self._of_tau[1]

    # Anywhere, however far from the posterior's bulk.

    def mu_log_likelihood(self, mu: Array) -> Array:
        """Give the log likelihood of mu alone, at a row of values."""

        def at(tau: Array, row: Array) -> Array:
            return self.groups.together(mu[row], tau)

        def rough(tau: Array) -> Array:
            return Groups.together(self.groups, mu[None, :, None], tau)

        return self.tau.log_averages(at, len(mu), self.rough.toward(mu, rough))

    def log_joint_of_new(self, u: Array) -> Array:
        """Give the log density of a new effect at a row of values, times the evidence."""

        def at(tau: Array, row: Array) -> Array:
            tau, x = np.broadcast_arrays(np.minimum(tau, 1e140), u[row])
            none, logs = self.rough.has_no_spread(tau), np.empty(tau.shape)
            if self.is_normal:
                mu, log = self.rough.given_tau(tau.ravel())
                new = Curves(mu.mean, mu.variance + tau.ravel() ** 2)
                return (log + new.logpdf(x.ravel())).reshape(tau.shape)
            if none.any():
                logs[none] = self.mu.log_density(x[none]) + self.groups.together(x[none], scalar(0))
            if not none.all():
                logs[~none] = self._new_given(tau[~none], x[~none])
            return logs

        def rough(tau: Array) -> Array:
            mu, logs = self.rough.approximations(tau)
            new = Curves(mu.mean[:, None], mu.variance[:, None] + tau**2)
            return logs[:, None] + new.logpdf(u[:, None])

        return self.tau.log_averages(at, len(u), self.rough.toward(u, rough))

    def _new_given(self, tau: Array, u: Array) -> Array:
        def at(mu: Array, row: Array) -> Array:
            return self._at_rows(tau, mu, row) + Curves(u[row], tau[row] ** 2).logpdf(mu)

        mean, precision, _ = self.groups.pooled(tau)
        starts = self.rough.mu_starts(
            u + (mean - u) / (1 + 1 / (precision * tau**2)), precision + tau**-2
        )
        return self.mu.log_averages(at, len(tau), starts)
