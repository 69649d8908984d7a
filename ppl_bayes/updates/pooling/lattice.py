"""Nodes that stand in for the bulk of the posterior of (mu, tau)."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...numerics import Array
from ...numerics.bumps import DEPTH, Nodes, condensed, joined
from ...numerics.special import log_sum
from .groups import IntegratedGroups
from .hyper import Hyper
from .rough import Curves

_QUARTILES = np.array([[0.25], [0.5], [0.75]])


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
            return hyper.rough.finest / 2
        tau = np.atleast_1d(hyper.tau_law.rough_ppf(np.array(0.01)))
        for nodes in hyper.mu_rules(tau)[len(hyper.mu.atoms) :]:
            x = np.sort(nodes.x[nodes.logs > nodes.logs.max() - DEPTH + 10])
            if np.diff(x).min(initial=np.inf) < hyper.rough.finest / 2000:
                return hyper.rough.finest / 1000
        return hyper.rough.finest / 2

    def _cuts(self, knots: Array) -> Array:
        """Cut the range of tau so that no law given tau moves or widens much within a cell."""
        hyper, lowest = self.hyper, max(knots[0, 0], self._finest)
        tau = np.geomspace(lowest, np.clip(knots[0, -1], lowest, 1e140), 40)
        mu, moves = hyper.rough.mu_curves(tau), [np.diff(np.log(tau)) / 1.7]
        mu = Curves(mu.mean[:, None], mu.variance[:, None])
        groups = np.argsort(hyper.groups.own.curves[0])
        extremes = np.unique(np.append(groups[:100], groups[-100:]))[:, None]
        for law in mu, hyper.rough.effect_curves(mu, tau, extremes):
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
            lambda tau, _: hyper.log_likelihood(tau), 1, hyper.rough.tau_starts, self._cuts
        )
        found = joined(rules)
        tau, weights = found.x, np.exp(found.logs - log_sum(found.logs))
        held = weights > np.exp(-DEPTH - 4)
        # All that depends on a small tau is a smooth function of its square.
        small = held & (tau < self._finest) & (np.arange(len(tau)) >= len(hyper.tau.atoms))
        squares, shares = condensed(tau[small] ** 2, weights[small], 4)
        tau = np.append(tau[held & ~small], np.sqrt(squares))
        weights = np.append(weights[held & ~small], shares)
        order = np.argsort(tau)[weights[np.argsort(tau)] > 0]
        return tau[order], np.log(weights[order])

    def tau_at(self, levels: list[float]) -> Array:
        """Give the positions of the nodes of tau that are nearest to some quantiles."""
        return np.searchsorted(np.cumsum(np.exp(self.taus[1]))[:-1], levels)

    # The rules for mu.

    @cached_property
    def parts(self) -> list[Nodes]:
        """The rules for mu, one for each part of its prior."""
        return self.hyper.mu_rules(self.taus[0])

    @cached_property
    def log_scales(self) -> Array:
        """The log factor, at each tau, that turns prior times likelihood into a weight."""
        tau, logs = self.taus
        if self.hyper.is_normal:
            return logs - self.hyper.log_likelihood(tau)
        return logs - joined(self.parts).totals(len(tau))

    def held(self, nodes: Nodes, margin: float) -> Nodes:
        """Leave out the nodes whose weights are negligible, by a margin."""
        return nodes.where(nodes.logs + self.log_scales[nodes.owner] > -DEPTH - margin)

    def weighed(self, rules: list[Nodes]) -> Points:
        """Give the nodes of some rules for mu, with their weights in the posterior."""
        owner, mu, logs = joined(rules)
        return Points(mu, self.taus[0][owner], logs + self.log_scales[owner])

    @cached_property
    def points(self) -> Points:
        """All the nodes."""
        return self.weighed([self.held(nodes, 4) for nodes in self.parts])

    @cached_property
    def mu_curves(self) -> Curves:
        """Normal curves with the quartiles of mu at each tau: a row for each part with weight."""
        if self.hyper.is_normal:
            return self.hyper.rough.mu_curves(self.taus[0])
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
            held = (mu >= self._ranges[0]) & (mu <= self._ranges[1])
            terms = np.full(mu.shape, -np.inf)
            terms[held] = groups.together(mu[held], tau[held])
        else:
            terms = groups.together(mu, self.taus[0])
        return log_sum(terms + self.log_scales, axis=-1) + self.hyper.log_evidence
