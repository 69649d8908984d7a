"""The laws of mu, tau and the effects, on the link's scale and on the family's own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from ...laws.built.mapped import Mapped
from ...laws.built.mixture import from_parts
from ...laws.built.sketched import Sketch, sketched
from ...laws.formulas.finite import Finite
from ...laws.univariate import Univariate
from ...numerics import Array, scalar
from ...numerics.batches import chunks
from ...numerics.bumps import draw_between
from ...numerics.chart import Curve
from ...numerics.rules import Unsure
from ...numerics.special import log_sum
from ...numerics.warp import Link, Unlink
from .effects import Effects, LeftOut, NormalEffects
from .groups import IntegratedGroups
from .hyper import Hyper
from .lattice import Lattice
from .rough import Curves
from .split import Slab

_MASS_ERROR = 1e-5
_DRAWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Pool:
    """The posterior of a hierarchical model. Groups are numbered as in ``hyper.groups``."""

    hyper: Hyper

    @property
    def link(self) -> Link:
        """The scale on which the effects are normal."""
        return self.hyper.groups.own.family.parameters[0].link

    @cached_property
    def lattice(self) -> Lattice:
        """The nodes that stand in for the posterior's bulk."""
        return Lattice(self.hyper)

    @property
    def new(self) -> int:
        """The number of the group that has no data."""
        return len(self.hyper.groups.counts) - 1

    @property
    def informative(self) -> int:
        """How many groups have data."""
        return int(self.hyper.groups.counts @ self.hyper.groups.own.informative)

    def marginal(self, name: str) -> Univariate:
        """Give the law of mu or of tau."""
        if not self.informative:
            return (self.hyper.mu if name == "mu" else self.hyper.tau).prior
        return self.mu if name == "mu" else self.hyper.tau_law

    def _mu_starts(self, slab: Slab) -> tuple[Array, Array]:
        tau = self.lattice.taus[0][self.lattice.tau_at([1e-6, 0.5, 1 - 1e-6])]
        places, scales = self.hyper.rough.mu_starts(*self.hyper.groups.pooled(tau)[:2])(slab)
        return places.reshape(-1, 1), scales.reshape(-1, 1)

    @cached_property
    def mu(self) -> Univariate:
        """The posterior of mu."""
        quick = self.lattice.mu_log_likelihood
        return self.hyper.mu.posterior(quick, self._mu_anywhere, self._mu_starts)[0]

    @cached_property
    def _mu_curve(self) -> Curve:
        mean, variance = self.lattice.mu_curves
        centre, spread = np.median(mean), np.sqrt(variance) + self.lattice.taus[0]
        reach = np.max(np.abs(mean - centre) + spread) + self.hyper.rough.finest
        scale = max(spread.min(), self.hyper.rough.finest)
        # No probability or rate that anyone asks about is over 30 from the data on its link.
        horizon = 1e3 * reach if self.link.is_identity else 30 + 10 * reach
        return self.hyper.tail(self.hyper.mu_log_likelihood, centre, scale, horizon)

    def _mu_anywhere(self, mu: Array) -> Array:
        return self._mu_curve(mu)

    @cached_property
    def _effects(self) -> Effects:
        return (NormalEffects if self.hyper.is_normal else Effects)(self.lattice)

    def effects(self, groups: Array) -> Univariate:
        """Give the posteriors of some groups' effects. The last group is a new one."""
        masses = self._masses(np.zeros((*np.shape(groups), 1)))
        return self._law(self._effects, groups, np.zeros(np.shape(groups)), masses)

    @property
    def dispensable(self) -> Array:
        """Whether leaving each group out changes so little that ``left_out`` is right."""
        return self._effects.others.left_out[1]

    def from_others(self, group: Array) -> Univariate:
        """Give the law that all the other groups give one group's effect, in a row of one."""
        if self.dispensable[group].all():
            return self.left_out(group)
        return Pool(self.hyper.without(group.item())).effects(np.array([self.new]))

    def left_out(self, groups: Array) -> Univariate:
        """Give the laws that the other groups give some effects, where they are ``dispensable``."""
        log_totals, own = self._effects.others.left_out[0][groups], self.hyper.groups.own
        masses = self._masses(own(self.hyper.mu.atoms, groups[..., None]) + log_totals[..., None])
        return self._law(LeftOut(self._effects), groups, log_totals, masses)

    def _masses(self, divisor: Array) -> Array | None:
        """Give the log probability that tau is 0 and mu is each of its point masses, if any."""
        hyper = self.hyper
        if not (len(hyper.mu.atoms) and np.any(none := hyper.tau.atoms == 0)):
            return None
        logs = hyper.mu.log_masses + hyper.groups.together(hyper.mu.atoms, np.zeros(1))
        logs = logs + log_sum(hyper.tau.log_masses[none]) - hyper.log_evidence
        return logs - divisor

    def _law(
        self, sketch: Sketch, groups: Array, log_totals: Array, masses: Array | None
    ) -> Univariate:
        """Tabulate a sketch, and check that it holds all that its point masses do not."""
        atoms, listed = None, scalar(-np.inf)
        if masses is not None:
            atoms = Finite.merged(self.link.inverse(self.hyper.mu.atoms), masses)
            listed, hyper = log_sum(masses, axis=-1), self.hyper
            if not (hyper.mu.slabs or hyper.tau.slabs or hyper.tau.atoms.any()):
                return atoms
        law = sketched(sketch, groups)
        log_mass = law.log_total - log_totals
        totals = np.ravel(np.exp(np.logaddexp(log_mass, listed)))
        if (
            wrong := totals[~(np.abs(totals - 1) < _MASS_ERROR + 10 * self.hyper.rough.noise)]
        ).size:
            raise Unsure(
                f"An effect's probabilities must add up to 1, but they give {wrong[0]:.6g}. Use "
                "priors for mu and tau that are smoother or less vague, or use sample()."
            )
        return from_parts(atoms, listed - log_mass, Mapped(law, Unlink(self.link)))

    def draw(self, count: int, rng: Generator) -> tuple[Array, Array]:
        """Draw (mu, tau)."""
        tau = np.minimum(self.hyper.tau_law.draw((count,), rng), 1e140).astype(float)
        mu = [self.hyper.draw_mu(tau[run], rng) for run in chunks((count,), _DRAWS_AT_ONCE)]
        return np.concatenate(mu), tau

    def draw_effects(self, groups: Array, mu: Array, tau: Array, rng: Generator) -> Array:
        """Draw effects on the link's scale, given mu and tau. The arguments broadcast."""
        groups, mu, tau = np.broadcast_arrays(groups, mu, tau)
        mean, variance = self.hyper.rough.effect_curves(Curves(mu, np.zeros(1)), tau, groups)
        found, own = rng.normal(mean, np.sqrt(variance)), self.hyper.groups.own
        if isinstance(self.hyper.groups, IntegratedGroups):
            rows = np.flatnonzero(own.informative[groups] & ~self.hyper.rough.has_no_spread(tau))
            for some in (rows[run] for run in chunks(rows.shape, _DRAWS_AT_ONCE)):
                f = own.averages(groups.flat[some], mu.flat[some], tau.flat[some])
                found.flat[some] = f.anchor + draw_between(f, f.knots(own.concave), rng)
        return found
