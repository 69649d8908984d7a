"""The density of each group's effect on the link's scale, with its own data and without them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...laws.built.sketched import Sketch
from ...numerics import Array, scalar
from ...numerics.bumps import DEPTH
from ...numerics.chart import Chart, Curve
from ...numerics.special import log_sum
from .hyper import Curves, Hyper
from .lattice import Lattice

_CELLS_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False)
class Effects(Sketch):
    """A group's likelihood, times the density that all the other groups give its effect."""

    lattice: Lattice
    _curves: dict[int, Curve] = field(default_factory=dict)

    @property
    def hyper(self) -> Hyper:
        """The groups and the priors."""
        return self.lattice.hyper

    def starts(self, members: Array) -> tuple[Array, Array]:
        lattice = self.lattice
        slices = lattice.tau_at([0.5] if self._is_plain else [1e-6, 0.5, 1 - 1e-6])
        mu = Curves(*(v[:, slices, None] for v in lattice.mu_curves))
        mean, variance = self.hyper.effect_curves(mu, lattice.taus[0][slices, None], members)
        spread = np.maximum(np.sqrt(variance), 1e-3 * self.hyper.finest)
        return mean.reshape(-1, len(members)), spread.reshape(-1, len(members))

    @cached_property
    def _is_plain(self) -> bool:
        """Whether tau is known so well that each effect has one peak."""
        low, high = self.lattice.taus[0][self.lattice.tau_at([1e-12, 1 - 1e-12])]
        return bool(high < 3 * low)

    def ceiling(self, u: Array, member: Array) -> Array:
        return self.hyper.groups.own(u, member)

    # In the bulk.

    @cached_property
    def _frame(self) -> tuple[float, float]:
        """The centre and the width of the narrowest feature of the others' density."""
        (first,) = self.lattice.tau_at([1e-9])
        mean, variance = (v[0, first] for v in self.lattice.mu_curves)
        return mean, max(np.sqrt(variance + self.lattice.taus[0][first] ** 2), self.hyper.finest)

    def _place(self, w: Array) -> Array:
        return self._frame[0] + self._frame[1] * np.sinh(4 * np.sinh((w - 0.5) / 4))

    def _coordinate(self, u: Array) -> Array:
        """Give the chart's coordinate, in which even a power-law tail takes few cells."""
        return 4 * np.arcsinh(np.arcsinh((u - self._frame[0]) / self._frame[1]) / 4) + 0.5

    def _columns(self, w: Array) -> Array:
        return np.maximum(self.lattice.spread_from(self._place(w)).T, -1e6)

    def _allowance(self, points: Array, values: Array) -> Array:
        """Ask for full precision where an effect may lie, with its own data or without them."""
        own, ends = self.hyper.groups.own, self._place(np.sort(points[0])[:, [0, -1]])
        width = np.diff(ends)
        low, high = ends[:, :1] - width / 20, ends[:, 1:] + width / 20
        estimate, precision = own.curves
        at_ends = np.maximum(own(low, own.everyone), own(high, own.everyone)) + np.log(width)
        at_peak = own(np.clip(estimate, low, high), own.everyone) + np.log(
            np.minimum(width, 3 * precision**-0.5)
        )
        log_mass = np.maximum(at_ends, at_peak) + values.max(axis=1)
        log_totals, inside = self.lattice.left_out
        without = values.max(axis=1) + np.log(width) - log_totals
        log_mass = np.where(inside, np.maximum(log_mass, without), log_mass)
        start, stop = self.sure(own.everyone)
        depth = np.where((high > start) & (low < stop), 0.0, -log_mass)
        wanted = (self.hyper.groups.counts > 0) | (own.everyone == own.everyone[-1])
        loose = np.minimum(self.hyper.noise * np.exp(np.maximum(depth - 16, 0)), 0.1)
        allowed = np.maximum(self.hyper.noise, loose) + 1e-12 * np.abs(values).min(axis=1)
        return np.where((depth < DEPTH - 4) & wanted, allowed, np.inf)

    @cached_property
    def _chart(self) -> Chart:
        chart = Chart(self._columns, 1, self._allowance)
        # Each round of cells costs a pass over all the groups, so ask for the likely ones at once.
        mu, tau, logs = self.lattice.points
        reach = tau * np.sqrt(2 * np.maximum(logs + 50, 0))
        ends = np.array([np.min(mu - reach), np.max(mu + reach)])
        low, high = self._coordinate(ends)
        chart.at(np.arange(low - 0.25, high + 0.5, 0.25))
        return chart

    def _from_others(self, u: Array, member: Array) -> Array:
        return self._chart.at(self._coordinate(u), column=member)

    def _with_no_spread(self, u: Array) -> Array:
        """Give the part of the density from where tau is 0, and every effect is mu."""
        hyper, lattice = self.hyper, self.lattice
        none = hyper.has_no_spread(lattice.taus[0])
        mu = lattice.points.mu[hyper.has_no_spread(lattice.points.tau)] if none.any() else none[:0]
        if not mu.size:
            return scalar(-np.inf)
        held = np.clip(u, mu.min() - np.ptp(mu), mu.max() + np.ptp(mu))
        logs = hyper.mu.log_density(held) + hyper.groups.together(held, scalar(0))
        return np.where(held == u, logs + log_sum(lattice.log_scales[none]), -np.inf)

    def quick(self, u: Array, member: Array) -> Array:
        spread = self.hyper.groups.own(u, member) + self._from_others(u, member)
        return np.logaddexp(spread, self._with_no_spread(u))

    def quick_without(self, u: Array, member: Array) -> Array:
        """Give the same with the group's own likelihood divided out."""
        none = self._with_no_spread(u)
        own = np.where(none > -np.inf, self.hyper.groups.own(u, member), 0.0)
        return np.logaddexp(self._from_others(u, member), none - own)

    def sure(self, member: Array) -> tuple[Array, Array]:
        inside, (low, high) = self.lattice.left_out[1][member], self.lattice.reach
        return np.where(inside, low, np.nan), np.where(inside, high, np.nan)

    # In the tails.

    def exact(self, u: Array, member: Array) -> Array:
        return self.hyper.groups.own(u, member) + self.exact_without(u, member)

    def exact_without(self, u: Array, member: Array) -> Array:
        """Give the same with the group's own likelihood divided out."""
        logs = np.empty(len(u))
        for group in np.unique(member).tolist():
            if group not in self._curves:
                self._curves[group] = self._curve(group)
            logs[member == group] = self._curves[group](u[member == group])
        return logs - self.hyper.log_evidence

    def _curve(self, group: int) -> Curve:
        hyper, (centre, scale) = self.hyper, self._frame
        others = hyper.without(group) if hyper.groups.counts[group] else hyper
        (last,) = self.lattice.tau_at([1 - 1e-12])
        mean, variance = (v[:, last] for v in self.lattice.mu_curves)
        reach = np.max(np.abs(mean - centre) + np.sqrt(variance)) + self.lattice.taus[0][last]
        return hyper.tail(others.log_joint_of_new, centre, scale, 5 * reach)


class NormalEffects(Effects):
    """The same where all is normal given tau, so that each density is a sum of normal curves."""

    def quick(self, u: Array, member: Array) -> Array:
        tau, logs = self.lattice.taus
        u, member = np.asarray(u), np.asarray(member)
        shape = np.broadcast_shapes(u.shape, member.shape)
        if np.prod(shape) * len(tau) > _CELLS_AT_ONCE and shape[0] > 1:
            halves = (
                np.array_split(v, 2)
                if v.shape[:1] == shape[:1] and v.ndim == len(shape)
                else [v, v]
                for v in (u, member)
            )
            return np.concatenate(list(map(self.quick, *halves)))
        mu = Curves(*(v[0] for v in self.lattice.mu_curves))
        mean, variance = self.hyper.effect_curves(mu, tau, member[..., None])
        terms = u[..., None] - mean
        terms *= terms
        terms *= -0.5 / variance
        terms += logs - np.log(2 * np.pi * variance) / 2
        top = terms.max(axis=-1)
        terms -= top[..., None]
        return top + np.log(np.exp(terms, out=terms).sum(axis=-1))


@dataclass(frozen=True, eq=False)
class LeftOut(Sketch):
    """The density that the other groups give each group's effect."""

    effects: Effects

    def quick(self, u: Array, member: Array) -> Array:
        return self.effects.quick_without(u, member)

    def exact(self, u: Array, member: Array) -> Array:
        return self.effects.exact_without(u, member)

    def starts(self, members: Array) -> tuple[Array, Array]:
        return self.effects.starts(np.full(len(members), -1))

    def sure(self, member: Array) -> tuple[Array, Array]:
        return self.effects.sure(member)
