"""Nodes that stand in for the bulk of the posterior of (mu, tau), and sums over them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ...numerics import Array
from ...numerics.batches import chunks
from ...numerics.bumps import DEPTH, Nodes, joined
from ...numerics.special import log_sum
from ...numerics.threads import one_thread
from .groups import IntegratedGroups
from .hyper import Curves, Hyper

_RIM = DEPTH - 8  # nodes of less weight than exp(-_RIM) are at the lattice's edge
_CELLS_AT_ONCE = 2**17
_NODES_AT_ONCE = 1024
_REACH = 30.0  # spreads
_QUARTILES = np.array([[0.25], [0.5], [0.75]])
_WINDOW = np.arange(-2.0, 4.0)


def gauss_rule(x: Array, weights: Array, size: int) -> tuple[Array, Array]:
    """Replace weighted points by a few that have the same first moments (Golub and Welsch)."""
    if len(x) <= size or not np.ptp(x) > 0:
        return x, weights
    centre, spread = (x.max() + x.min()) / 2, np.ptp(x) / 2
    t = (x - centre) / spread
    basis = np.linalg.qr(
        np.sqrt(weights)[:, None] * np.polynomial.chebyshev.chebvander(t, size - 1)
    )[0]
    nodes, vectors = np.linalg.eigh(basis.T * t @ basis)
    return np.clip(centre + spread * nodes, x.min(), x.max()), weights.sum() * vectors[0] ** 2


class Points(NamedTuple):
    """Values of (mu, tau), and the logs of their weights."""

    mu: Array
    tau: Array
    logs: Array


@dataclass(frozen=True, eq=False)
class Lattice:
    """A rule for tau, and one for mu at each of its nodes. The weights sum to 1."""

    hyper: Hyper

    # The rule for tau.

    @cached_property
    def _finest(self) -> float:
        """The tau below which nothing turns. A corner in the prior of mu is sharp at any tau."""
        hyper = self.hyper
        if hyper.is_normal:
            return hyper.finest / 2
        tau = np.atleast_1d(hyper.tau_law.rough_ppf(np.array(0.01)))
        for nodes in hyper.mu_rules(tau)[len(hyper.mu.atoms) :]:
            x = np.sort(nodes.x[nodes.logs > nodes.logs.max() - DEPTH + 10])
            if np.diff(x).min(initial=np.inf) < hyper.finest / 2000:
                return hyper.finest / 1000
        return hyper.finest / 2

    def _cuts(self, knots: Array) -> Array:
        """Cut the range of tau so that no law given tau moves or widens much within a cell."""
        hyper, lowest = self.hyper, max(knots[0, 0], self._finest)
        tau = np.geomspace(lowest, np.clip(knots[0, -1], lowest, 1e140), 40)
        mu, moves = hyper.mu_curves(tau), [np.diff(np.log(tau)) / 1.7]
        mu = Curves(mu.mean[:, None], mu.variance[:, None])
        groups = np.argsort(hyper.groups.own.curves[0])
        extremes = np.unique(np.append(groups[:100], groups[-100:]))[:, None]
        for law in mu, hyper.effect_curves(mu, tau, extremes):
            spread = np.sqrt(law.variance[..., 1:])
            moves.append(np.nan_to_num(np.abs(np.diff(law.mean)) / spread / 5).max(axis=(0, 1)))
        cells = np.append(0, np.cumsum(np.minimum(np.max(moves, axis=0), 8)))
        # The knots cut it already, so each stretch between them is divided on its own.
        ends = np.unique(np.interp(np.log(knots[0]), np.log(tau), cells))
        counts = np.ceil(np.diff(ends)).astype(int)
        places = np.concatenate([[], *map(np.linspace, ends, ends[1:], counts + 1)])
        cuts = np.exp(np.interp(np.setdiff1d(places, ends), cells, np.log(tau)))
        return np.append(cuts, lowest / 2)[None]

    @cached_property
    def taus(self) -> tuple[Array, Array]:
        """The nodes of tau, and the logs of their weights."""
        hyper = self.hyper
        rules = hyper.tau.rules(
            lambda tau, _: hyper.log_likelihood(tau), 1, hyper.tau_starts, self._cuts
        )
        found = joined(rules)
        tau, weights = found.x, np.exp(found.logs - log_sum(found.logs))
        held = weights > np.exp(-DEPTH - 4)
        # All that depends on a small tau is a smooth function of its square.
        small = held & (tau < self._finest) & (np.arange(len(tau)) >= len(hyper.tau.atoms))
        squares, shares = gauss_rule(tau[small] ** 2, weights[small], 4)
        tau = np.append(tau[held & ~small], np.sqrt(squares))
        weights = np.append(weights[held & ~small], shares)
        order = np.argsort(tau)[weights[np.argsort(tau)] > 0]
        return tau[order], np.log(weights[order])

    def tau_at(self, levels: list[float]) -> Array:
        """Give the positions of the nodes of tau that are nearest to some quantiles."""
        return np.minimum(
            np.searchsorted(np.cumsum(np.exp(self.taus[1])), levels), len(self.taus[1]) - 1
        )

    # The rules for mu.

    @cached_property
    def parts(self) -> list[Nodes]:
        """The rules for mu, one for each part of its prior."""
        return self.hyper.mu_rules(self.taus[0])

    @cached_property
    def log_scales(self) -> Array:
        """The log factor, at each tau, that turns prior times likelihood into a weight."""
        tau, logs = self.taus
        own = (
            self.hyper.log_likelihood(tau)
            if self.hyper.is_normal
            else joined(self.parts).totals(len(tau))
        )
        return logs - own

    def _held(self, nodes: Nodes, margin: float) -> Nodes:
        """Leave out the nodes whose weights are negligible, by a margin."""
        return nodes.where(nodes.logs + self.log_scales[nodes.owner] > -DEPTH - margin)

    def _points(self, rules: list[Nodes]) -> Points:
        owner, mu, logs = joined(rules)
        return Points(mu, self.taus[0][owner], logs + self.log_scales[owner])

    @cached_property
    def points(self) -> Points:
        """All the nodes."""
        return self._points([self._held(nodes, 4) for nodes in self.parts])

    @cached_property
    def mu_curves(self) -> Curves:
        """Normal curves with the quartiles of mu at each tau: a row for each part with weight."""
        if self.hyper.is_normal:
            return self.hyper.mu_curves(self.taus[0])
        slices, found = np.arange(len(self.taus[0])), []
        for nodes in self.parts:
            totals = nodes.totals(len(slices))
            if np.max(totals + self.log_scales) > -DEPTH:
                owner, x, logs = nodes.where(np.lexsort((nodes.x, nodes.owner)))
                before = np.cumsum(np.exp(logs - totals[owner]))  # each slice adds 1
                low, middle, high = x[np.searchsorted(before, slices + _QUARTILES)]
                found.append([middle, ((high - low) / 1.35) ** 2])
        return Curves(*np.stack(found, axis=1))

    @cached_property
    def _ranges(self) -> tuple[Array, Array]:
        """The least and the greatest mu that has any weight, at each tau."""
        (owner, x, logs), count = joined(self.parts), len(self.taus[0])
        held, (low, high) = logs + self.log_scales[owner] > -DEPTH - 10, np.full((2, count), np.nan)
        np.fmin.at(low, owner[held], x[held])
        np.fmax.at(high, owner[held], x[held])
        return low - (high - low) / 50, high + (high - low) / 50

    def mu_log_likelihood(self, mu: Array) -> Array:
        """Give the log likelihood of mu alone, in the bulk of its posterior."""
        groups, (mu, tau) = self.hyper.groups, np.broadcast_arrays(mu[..., None], self.taus[0])
        if isinstance(groups, IntegratedGroups):  # whose chart is dear where there is no weight
            held, terms = (
                (mu >= self._ranges[0]) & (mu <= self._ranges[1]),
                np.full(mu.shape, -np.inf),
            )
            terms[held] = groups.together(mu[held], tau[held])
        else:
            terms = groups.together(mu, self.taus[0])
        return log_sum(terms + self.log_scales, axis=-1) + self.hyper.log_evidence

    # Sums with each group's likelihood divided out.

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
        points = self.points
        kernels = np.column_stack([np.zeros(len(points.mu)), np.log(points.logs < -_RIM)])
        whole, rim = self._sums(points, kernels).T
        return whole, rim - whole < -16

    @cached_property
    def _least_resolved(self) -> Array:
        """For each rule for mu, the least tau whose normal curve its widest step resolves."""
        gaps = np.zeros(len(self.taus[0]))
        for nodes in self.parts:
            owner, x, _ = nodes.where(np.lexsort((nodes.x, nodes.owner)))
            np.maximum.at(gaps, owner[1:], np.diff(x) * (np.diff(owner) == 0))
        return 1.8 * gaps

    def spread_from(self, u: Array) -> Array:
        """Give the log density of mu + tau z at a row of points, with a row for each group.

        The weights have that group's likelihood divided out. Nodes with no spread are left out.
        """
        hyper, tau = self.hyper, self.taus[0]
        atoms, some = len(hyper.mu.atoms), ~hyper.has_no_spread(tau)
        rules = [nodes.where(tau > 0) for nodes in self.parts[:atoms]]
        fine = some & (tau > self._least_resolved)
        rules += [self._held(nodes.where(fine[nodes.owner]), 4) for nodes in self.parts[atoms:]]
        if (narrow := np.flatnonzero(some & ~fine)).size:
            finer = hyper.mu_rules(tau[narrow], partial(self._beside, u, tau[narrow, None]))
            # A node in a fine cell may have little weight, although the density there matters.
            rules += [self._held(v._replace(owner=narrow[v.owner]), 25) for v in finer[atoms:]]
        if not any(len(nodes.x) for nodes in rules):
            return np.full((len(hyper.groups.counts), len(u)), -np.inf)
        return self._blurred(self._points(rules), u)

    @cached_property
    def _centre(self) -> Array:
        return self.points.mu[np.argmax(self.points.logs)]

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
        own, top = self.hyper.groups.own, np.argmax(self.points.logs)
        at_top = Points(*(v[top : top + 1] for v in self.points))
        depth = (
            own(own.curves[0], own.everyone) + np.concatenate(list(self._inverses(at_top)))[:, 0]
        )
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
        mu, tau, logs = self.points
        centre, spread = self._centre, max(self.hyper.finest, tau[np.argmax(logs)])
        u = centre + spread * np.array([-1.0, 1.0])[:, None] * np.geomspace(1, _REACH - 8, 12)
        terms = logs + Curves(mu, np.maximum(tau, self.hyper.finest) ** 2).logpdf(u[..., None])
        edge = log_sum(terms + np.log(logs < -_RIM), axis=-1) - log_sum(terms, axis=-1)
        inside = np.where(np.logical_and.accumulate(edge < -12, axis=1), u, centre)
        return float(inside.min()), float(inside.max())


def _scaled(logs: Array, tops: Array) -> Array:
    """Give exp(logs - tops), kept above where a product of two would underflow, which is slow."""
    found = logs - tops
    return np.exp(np.maximum(found, -350, out=found), out=found)
