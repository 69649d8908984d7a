"""What all the other groups say of each group: sums over the lattice, less that group's part."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ...numerics import Array
from ...numerics.batches import chunks
from ...numerics.bumps import DEPTH
from ...numerics.special import log_sum
from ...numerics.threads import one_thread
from .hyper import Hyper
from .lattice import Lattice, Points
from .rough import Curves

_RIM = DEPTH - 8  # nodes of less weight than exp(-_RIM) are at the lattice's edge
_CELLS_AT_ONCE = 2**17
_NODES_AT_ONCE = 1024
_REACH = 30.0  # spreads
_WINDOW = np.arange(-2.0, 4.0)


@dataclass(frozen=True, eq=False)
class Others:
    """Sums over a lattice, with a row for each group, whose likelihood is divided out of it."""

    lattice: Lattice

    @property
    def hyper(self) -> Hyper:
        """The groups and the priors."""
        return self.lattice.hyper

    def _inverses(self, points: Points) -> Iterator[Array]:
        """Give minus the log likelihoods at the points, for runs of groups."""
        groups = self.hyper.groups
        rows, size = groups.each(points.mu, points.tau), 1 + _CELLS_AT_ONCE // len(points.mu)
        for start in range(0, len(groups.counts), size):
            run = slice(start, min(start + size, len(groups.counts)))
            yield rows(run) * -np.sign(groups.counts[run, None])  # one that is left out has none

    @one_thread()
    def _sums(self, points: Points, log_kernels: Array) -> Array:
        """Give log Σ weight × kernel / likelihood, with axes (group, kernel)."""
        terms = log_kernels + points.logs[:, None]
        tops = np.maximum(terms.max(axis=0), -1e300)
        scaled, found = _scaled(terms, tops), []
        for logs in self._inverses(points):
            most = logs.max(axis=1, keepdims=True)
            sums = _scaled(logs, most) @ scaled
            found.append(np.log(sums) + most + tops)
            for group in np.flatnonzero((sums < 1e-130).any(axis=1)):  # the two peak far apart
                found[-1][group] = log_sum(logs[group, :, None] + terms)
        return np.concatenate(found)

    @cached_property
    def left_out(self) -> tuple[Array, Array]:
        """For each group: the log evidence of the others over that of all, and whether it is sure.

        It is where the posterior without that group lies well inside the lattice.
        """
        points = self.lattice.points
        kernels = np.column_stack([np.zeros(len(points.mu)), np.log(points.logs < -_RIM)])
        whole, rim = self._sums(points, kernels).T
        return whole, rim - whole < -16

    @cached_property
    def _least_resolved(self) -> Array:
        """For each rule for mu, the least tau whose normal curve its widest step resolves."""
        gaps = np.zeros(len(self.lattice.taus[0]))
        for nodes in self.lattice.parts:
            owner, x, _ = nodes.where(np.lexsort((nodes.x, nodes.owner)))
            np.maximum.at(gaps, owner[1:], np.diff(x) * (np.diff(owner) == 0))
        return 1.8 * gaps

    def spread_from(self, u: Array) -> Array:
        """Give the log density of mu + tau z at a row of points, with a row for each group.

        The weights have that group's likelihood divided out. Nodes with no spread are left out.
        """
        hyper, tau = self.hyper, self.lattice.taus[0]
        atoms, some = len(hyper.mu.atoms), ~hyper.rough.has_no_spread(tau)
        rules = [nodes.where(tau > 0) for nodes in self.lattice.parts[:atoms]]
        fine = some & (tau > self._least_resolved)
        rules += [
            self.lattice.held(nodes.where(fine[nodes.owner]), 4)
            for nodes in self.lattice.parts[atoms:]
        ]
        if (narrow := np.flatnonzero(some & ~fine)).size:
            finer = hyper.mu_rules(tau[narrow], partial(self._beside, u, tau[narrow, None]))
            # A node in a fine cell may have little weight, although the density there matters.
            rules += [
                self.lattice.held(v._replace(owner=narrow[v.owner]), 25) for v in finer[atoms:]
            ]
        if not any(len(nodes.x) for nodes in rules):
            return np.full((len(hyper.groups.counts), len(u)), -np.inf)
        return self._blurred(self.lattice.weighed(rules), u)

    @cached_property
    def _centre(self) -> Array:
        return self.lattice.points.mu[np.argmax(self.lattice.points.logs)]

    def _resolved(self, tau: Array, x: Array) -> Array:
        """Widen tau where x is so far out, in a heavy tail, that floats could not resolve it."""
        return np.maximum(tau, 1e-7 * np.abs(x - self._centre))

    def _beside(self, u: Array, tau: Array, knots: Array) -> Array:
        """Cut each rule for mu beside the points, finely enough for a curve of spread tau."""
        step = 4.4 * tau * 2 ** np.floor(np.log2(self._resolved(tau, u) / tau))
        places = np.floor((u - self._centre) / step)[..., None] + _WINDOW
        return self._centre + (step[..., None] * places).reshape(len(tau), -1)

    @cached_property
    def _pull(self) -> float:
        """How many spreads an effect may lie from mu. A group far from the rest pulls it far."""
        own, top = self.hyper.groups.own, np.argmax(self.lattice.points.logs)
        at_top = Points(*(v[top : top + 1] for v in self.lattice.points))
        inverses = np.concatenate(list(self._inverses(at_top)))[:, 0]
        depth = own(own.curves[0], own.everyone) + inverses
        return _REACH + 2 * float(np.sqrt(depth.max(initial=0)))

    def _blurred(self, points: Points, u: Array) -> Array:
        """Sum the nodes' normal curves. Neighbours go together, and reach only some points."""
        found = np.full((len(self.hyper.groups.counts), len(u)), -np.inf)
        order = np.lexsort((points.mu, np.log(points.tau) // 2))
        for run in chunks(order.shape, _NODES_AT_ONCE):
            some = Points(*(v[order[run]] for v in points))
            mu, tau = some.mu[:, None], self._resolved(some.tau, some.mu)[:, None]
            near = (u > np.min(mu - self._pull * tau)) & (u < np.max(mu + self._pull * tau))
            if near.any():
                sums = self._sums(some, Curves(mu, tau**2).logpdf(u[near]))
                found[:, near] = np.logaddexp(found[:, near], sums)
        return found

    @cached_property
    def reach(self) -> tuple[float, float]:
        """The range in which the density of a new effect owes nothing to the lattice's edge."""
        mu, tau, logs = self.lattice.points
        centre, spread = self._centre, max(self.hyper.rough.finest, tau[np.argmax(logs)])
        u = centre + spread * np.array([-1.0, 1.0])[:, None] * np.geomspace(1, _REACH - 8, 12)
        terms = logs + Curves(mu, np.maximum(tau, self.hyper.rough.finest) ** 2).logpdf(
            u[..., None]
        )
        edge = log_sum(terms + np.log(logs < -_RIM), axis=-1) - log_sum(terms, axis=-1)
        inside = np.where(np.logical_and.accumulate(edge < -12, axis=1), u, centre)
        return float(inside.min()), float(inside.max())


def _scaled(logs: Array, tops: Array) -> Array:
    """Give exp(logs - tops), kept above where a product of two would underflow, which is slow."""
    found = logs - tops
    return np.exp(np.maximum(found, -350, out=found), out=found)
