"""The density of each group's effect on the link's scale, with its own data and without them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...laws.built.sketched import Sketch
from ...numerics import Array, scalar
from ...numerics.batches import chunks
from ...numerics.bumps import DEPTH
from ...numerics.chart import Chart, Curve
from ...numerics.special import log_sum
from ...numerics.warp import LOG
from .hyper import Hyper
from .lattice import Lattice
from .moments import log_moment
from .others import Others
from .rough import Curves

_CELLS_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False)
class Effects(Sketch):
    """A group's likelihood, times the density that all the other groups give its effect."""

    lattice: Lattice
    _curves: dict[int, Curve] = field(default_factory=dict)

    name = "The distribution of an effect in a hierarchical model"

    @property
    def hyper(self) -> Hyper:
        """The groups and the priors."""
        return self.lattice.hyper

    @cached_property
    def others(self) -> Others:
        """The sums that give that density in the bulk."""
        return Others(self.lattice)

    def starts(self, members: Array) -> tuple[Array, Array]:
        lattice = self.lattice
        slices = lattice.tau_at([0.5] if self._is_plain else [1e-6, 0.5, 1 - 1e-6])
        mu = Curves(*(v[:, slices, None] for v in lattice.mu_curves))
        mean, variance = self.hyper.rough.effect_curves(mu, lattice.taus[0][slices, None], members)
        spread = np.maximum(np.sqrt(variance), 1e-3 * self.hyper.rough.finest)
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
        return mean, max(
            np.sqrt(variance + self.lattice.taus[0][first] ** 2), self.hyper.rough.finest
        )

    def _place(self, w: Array) -> Array:
        return self._frame[0] + self._frame[1] * np.sinh(4 * np.sinh((w - 0.5) / 4))

    def _coordinate(self, u: Array) -> Array:
        """Give the chart's coordinate, in which even a power-law tail takes few cells."""
        return 4 * np.arcsinh(np.arcsinh((u - self._frame[0]) / self._frame[1]) / 4) + 0.5

    def _columns(self, w: Array) -> Array:
        return np.maximum(self.others.spread_from(self._place(w)).T, -1e6)

    def _depth(self, low: Array, high: Array, tops: Array) -> Array:
        """Give minus the log of the most mass that each effect may have in each of some cells."""
        own, width = self.hyper.groups.own, high - low
        (estimate, precision), everyone = own.curves, own.everyone
        at_ends = np.maximum(own(low, everyone), own(high, everyone)) + np.log(width)
        peak_width = np.minimum(width, 3 * precision**-0.5)
        at_peak = own(np.clip(estimate, low, high), everyone) + np.log(peak_width)
        log_totals, inside = self.others.left_out
        without = np.where(inside, np.log(width) - log_totals, -np.inf)
        start, stop = self.sure(everyone)
        log_mass = tops + np.max([at_ends, at_peak, without], axis=0)
        return np.where((high > start) & (low < stop), 0.0, -log_mass)

    def _allowance(self, points: Array, values: Array) -> Array:
        """Ask for full precision where an effect may lie, with its own data or without them."""
        ends = self._place(np.sort(points[0])[:, [0, -1]])
        margin, noise = np.diff(ends) / 20, self.hyper.rough.noise
        depth = self._depth(ends[:, :1] - margin, ends[:, 1:] + margin, values.max(axis=1))
        wanted = np.append(self.hyper.groups.counts[:-1] > 0, True)  # the last is a new group
        allowed = np.clip(noise * np.exp(depth - 16), noise, max(noise, 0.1))
        allowed += 1e-12 * np.abs(values).min(axis=1)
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
        none = hyper.rough.has_no_spread(lattice.taus[0])
        mu = (
            lattice.points.mu[hyper.rough.has_no_spread(lattice.points.tau)]
            if none.any()
            else none[:0]
        )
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
        inside, (low, high) = self.others.left_out[1][member], self.others.reach
        return np.where(inside, low, np.nan), np.where(inside, high, np.nan)

    # In the tails.

    def exact(self, u: Array, member: Array) -> Array:
        return self.hyper.groups.own(u, member) + self.exact_without(u, member)

    def log_moments(self, member: int) -> Array | None:
        own, counts = self.hyper.groups.own, self.hyper.groups.counts
        new_rate = own.family.parameters[0].link == LOG and not own.informative[member]
        return self._of_new_rate if new_rate and counts @ own.informative else None

    @cached_property
    def _of_new_rate(self) -> Array:
        return np.array([log_moment(self.hyper, power) for power in (1.0, 2.0)])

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
        # A probability ends at 1, but the moments of a mean or a rate rest on its farthest tail.
        link = hyper.groups.own.family.parameters[0].link
        horizon = 30 + 50 * reach if np.isfinite(link.upper - link.lower) else 5e3 * reach
        return hyper.tail(others.log_joint_of_new, centre, scale, horizon)


class NormalEffects(Effects):
    """The same where all is normal given tau, so that each density is a sum of normal curves."""

    def quick(self, u: Array, member: Array) -> Array:
        shape = np.broadcast_shapes(np.shape(u), np.shape(member))
        if len(shape) != 2 or np.shape(member) != (shape[0], 1):  # else each row is one member's
            u, member = (np.broadcast_to(v, shape).reshape(-1, 1) for v in (u, member))
        size = 1 + _CELLS_AT_ONCE // (u.shape[-1] * len(self.lattice.taus[0]))
        u = np.broadcast_to(u, (len(member), u.shape[-1]))
        runs = [self._sums(u[run], member[run]) for run in chunks((len(u),), size)]
        return np.concatenate([u[:0], *runs]).reshape(shape)

    def _sums(self, u: Array, member: Array) -> Array:
        (tau, logs), mu = self.lattice.taus, Curves(*(v[0] for v in self.lattice.mu_curves))
        mean, variance = self.hyper.rough.effect_curves(mu, tau, member[..., None])
        squares, heights = np.square(u[..., None] - mean), logs - np.log(2 * np.pi * variance) / 2
        return log_sum(heights - squares * (0.5 / variance), axis=-1)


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
