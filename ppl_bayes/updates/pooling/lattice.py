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
from .groups import IntegratedGroups
from .hyper import Curves, Hyper

_RIM = DEPTH - 8  # nodes of less weight than exp(-_RIM) are at the lattice's edge
_CELLS_AT_ONCE = 2**18
_WINDOW = np.arange(-2.0, 4.0)


def gauss_rule(x: Array, weights: Array, size: int) -> tuple[Array, Array]:
    """Replace weighted points by a few that have the same first moments (Golub and Welsch)."""
    centre, spread = (x.max() + x.min()) / 2, np.ptp(x) / 2
    if len(x) <= size or not spread > 0:
        return x, weights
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
        mu, moves = hyper.mu_curves(tau), [np.diff(np.log(tau)) / 0.9]
        mu = Curves(mu.mean[:, None], mu.variance[:, None])
        groups = np.argsort(hyper.groups.own.curves[0])
        extremes = np.unique(np.append(groups[:100], groups[-100:]))[:, None]
        for law in mu, hyper.effect_curves(mu, tau, extremes):
            spread = np.sqrt(law.variance[..., 1:])
            moves.append(np.nan_to_num(np.abs(np.diff(law.mean)) / spread / 4).max(axis=(0, 1)))
        cells = np.append(0, np.cumsum(np.minimum(np.max(moves, axis=0), 8)))
        return np.exp(np.interp(np.arange(cells[-1] + 1), cells, np.log(tau)))[None]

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
        squares, shares = (
            gauss_rule(tau[small] ** 2, weights[small], 4) if small.any() else ([], [])
        )
        tau, weights = (
            np.append(tau[held & ~small], np.sqrt(squares)),
            np.append(weights[held & ~small], shares),
        )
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

    def _points(self, nodes: Nodes, slices: Array) -> Points:
        logs = nodes.logs + self.log_scales[slices][nodes.owner]
        kept = logs > -DEPTH - 4
        return Points(nodes.x[kept], self.taus[0][slices][nodes.owner[kept]], logs[kept])

    @cached_property
    def points(self) -> Points:
        """All the nodes."""
        return self._points(joined(self.parts), np.arange(len(self.taus[0])))

    @cached_property
    def mu_curves(self) -> Curves:
        """The mean and the variance of mu at each tau, with a row for each part that has weight."""
        if self.hyper.is_normal:
            return self.hyper.mu_curves(self.taus[0])
        count, found = len(self.taus[0]), []
        for owner, x, logs in self.parts:
            totals = Nodes(owner, x, logs).totals(count)
            if np.max(totals + self.log_scales) > -DEPTH:
                weights, origin = np.exp(logs - totals[owner]), x[np.argmax(logs)]
                mean = origin + np.bincount(owner, weights * (x - origin), count)
                found.append([mean, np.bincount(owner, weights * (x - mean[owner]) ** 2, count)])
        return Curves(*np.moveaxis(found, 1, 0))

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

    def _inverses(self, points: Points) -> Iterator[tuple[slice, Array]]:
        """Give runs of groups, with minus their log likelihoods at the points."""
        groups = self.hyper.groups
        rows, size = groups.each(points.mu, points.tau), 1 + _CELLS_AT_ONCE // len(points.mu)
        for start in range(0, len(groups.counts), size):
            run = slice(start, min(start + size, len(groups.counts)))
            yield run, np.negative(logs := rows(run), out=logs)

    def _sums(self, points: Points, log_kernels: Array) -> Array:
        """Give log Σ weight × kernel / likelihood, with axes (group, kernel)."""
        terms = points.logs[:, None] + log_kernels
        tops = np.maximum(terms.max(axis=0), -1e300)
        scaled, found = np.exp(np.maximum(terms - tops, -350)), []
        for _, logs in self._inverses(points):
            most = logs.max(axis=1, keepdims=True)
            sums = np.exp(np.maximum(logs - most, -350)) @ scaled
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

    def spread_from(self, u: Array) -> Array:
        """Give the log density of mu + tau z at a row of points, with a row for each group.

        The weights have that group's likelihood divided out. Nodes with no spread are left out.
        """
        slices = np.flatnonzero(~self.hyper.has_no_spread(tau := self.taus[0]))
        if not slices.size:
            return np.full((len(self.hyper.groups.counts), len(u)), -1e5)
        rules = self.hyper.mu_rules(tau[slices], partial(_beside, u, tau[slices, None]))
        points = self._points(joined(rules), slices)
        runs = chunks(points.mu.shape, 1 + 16 * _CELLS_AT_ONCE // len(u))
        sums = []
        for some in (Points(*(v[run] for v in points)) for run in runs):
            sums.append(
                self._sums(some, Curves(some.mu[:, None], some.tau[:, None] ** 2).logpdf(u))
            )
        return log_sum(np.array(sums))

    @cached_property
    def reach(self) -> tuple[float, float]:
        """The range in which the density of a new effect owes nothing to the lattice's edge."""
        mu, tau, logs = self.points
        centre, spread = mu[np.argmax(logs)], max(self.hyper.finest, tau[np.argmax(logs)])
        u = centre + spread * np.array([-1.0, 1.0])[:, None] * np.geomspace(1, 40, 16)
        terms = logs + Curves(mu, np.maximum(tau, self.hyper.finest) ** 2).logpdf(u[..., None])
        edge = log_sum(terms + np.log(logs < -_RIM), axis=-1) - log_sum(terms, axis=-1)
        inside = np.where(np.logical_and.accumulate(edge < -12, axis=1), u, centre)
        return float(inside.min()), float(inside.max())


def _beside(u: Array, tau: Array, knots: Array) -> Array:
    """Cut each rule for mu beside the points, finely enough for a normal curve of spread tau."""
    origin, step = knots[:, :1], 4.4 * tau
    places = np.sort(np.floor((u - origin) / step), axis=1)
    return (origin[..., None] + step[..., None] * (places[..., None] + _WINDOW)).reshape(
        len(tau), -1
    )
