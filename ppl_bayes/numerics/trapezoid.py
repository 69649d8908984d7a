"""The means of many likelihoods under one smooth prior, by a short trapezoid rule for each.

The nodes are on lattices that all members share, so the prior is evaluated once. The rule's error
falls exponentially, so a few dozen nodes do the work of a thousand adaptive ones.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from . import Array, Function
from .batches import chunks
from .special import log_sum
from .warp import Warp

type OfMembers = Callable[[Array, Array], Array]
"""Maps rows of points, and the member that each column belongs to, to logs."""

PERIOD, RIPPLE = 2.25, 5e-6
"""A trapezoid rule's error is the integrand's wave whose period is one step. For a smooth one that
is below the square of the wave at this longer period, which must be this small."""

_STEPS = 2.0 ** -np.arange(3, 7)  # the longest that resolves the prior is used
_REACH = 64.0  # in the warped coordinate
_SIZES = 48, 96, 192, 384  # nodes, each tried where the last could not vouch for itself
_PROBES = 8.0 ** -np.arange(8)[:, None]
LEFT_OUT = -27.0
_VALUES_AT_ONCE = 2**14


class Sum(NamedTuple):
    """A log sum; the shares of its wave and of its greater end term; and its terms' mean place."""

    log: Array
    ripple: Array
    edge: Array
    place: Array


def summed(logs: Array, period: float = PERIOD) -> Sum:
    """Add a rule's terms, whose logs are the rows."""
    top, places = logs.max(axis=0), np.arange(len(logs))
    terms, turns = np.exp(logs - top), 2 * np.pi / period * places
    rows = np.array([np.ones(len(logs)), places, np.cos(turns), np.sin(turns)])
    total, place, *wave = (rows @ terms.reshape(len(logs), -1)).reshape(4, *top.shape)
    edge = np.maximum(terms[0], terms[-1])
    return Sum(top + np.log(total), np.hypot(*wave) / total, edge / total, place / total)


class Likelihoods(NamedTuple):
    """A row of log likelihoods, each under a ``ceiling`` that rises to its ``peak`` and falls."""

    log: OfMembers
    ceiling: OfMembers
    peak: Array


@dataclass(frozen=True, eq=False)
class Trapezoid:
    """A prior on the real line, with a step that resolves it and the logs of its tails there."""

    logpdf: Function
    warp: Warp
    step: float
    tails: Array

    @classmethod
    def of(cls, logpdf: Function, warp: Warp) -> Self | None:
        """Find that step. A prior with a corner, a jump or a spike has none."""
        for step in _STEPS:
            logs = _heights(logpdf, warp, np.arange(-_REACH, _REACH + step, step)) + np.log(step)
            if all(abs(log_sum(logs[start::2]) + np.log(2)) < 1e-10 for start in (0, 1)):
                below, beyond = (np.logaddexp.accumulate(logs[::way])[::way] for way in (1, -1))
                return cls(logpdf, warp, step, np.array([below, beyond]))
        return None

    def log_means(self, of: Likelihoods) -> Array:
        """Give the log of each likelihood's mean, to 1e-10; nan where the rule is not sure."""
        found, live = np.full(len(of.peak), np.nan), np.arange(len(of.peak))
        centre, step = self._start(of)
        for size in _SIZES:
            for run in chunks(live.shape, _VALUES_AT_ONCE // size):
                i = live[run]
                found[i], centre[i], step[i] = self._by_rule(of, i, centre[i], step[i], size)
            live = live[np.isnan(found[live]) & (np.abs(centre[live]) < _REACH / 2)]
        return found

    def _start(self, of: Likelihoods) -> tuple[Array, Array]:
        """Guess where each integrand lies, and its step, from how fast the ceiling falls."""
        top, everyone = self.warp.forward(of.peak), np.arange(len(of.peak))
        top = np.where(np.abs(top) < _REACH / 2, top, 0.0)
        logs = of.ceiling(self.warp.inverse(np.vstack([top, top + _PROBES])), everyone)
        drops = logs[0] - logs[1:]
        # Of the probes that fall by a little, the shortest sees the peak's own width.
        widths = np.where(drops > 0.05, _PROBES / np.sqrt(2 * drops), np.nan)
        last = len(_PROBES) - 1 - np.argmax(widths[::-1] > 0, axis=0)
        step = 2 ** (np.floor(4 * np.log2(0.55 * widths[last, everyone])) / 4)
        return top, np.fmin(step, 2 * self.step)

    def _by_rule(
        self, of: Likelihoods, members: Array, centre: Array, step: Array, size: int
    ) -> tuple[Array, Array, Array]:
        """Give the log means, and a better centre and step for those that are nan."""
        first = 2 * np.round(centre / step / 2) - size // 2
        w, own = _shared_nodes(first, step, size)
        u, heights = self.warp.inverse(w)[own], _heights(self.logpdf, self.warp, w)[own]
        total, ripple, edge, place = summed(np.fmax(heights + of.log(u, members), -np.inf))
        found = total + np.log(step)

        # Beyond each end, the likelihood is below its ceiling, and the prior has only its tail.
        peak, ends = of.peak[members], w[own[[0, -1]]]
        highest = of.ceiling(np.array([np.fmin(peak, u[0]), np.fmax(peak, u[-1])]), members)
        places = np.floor((ends + _REACH) / self.step) + np.array([[1], [0]])
        places = np.clip(places, 0, self.tails.shape[1] - 1).astype(int)
        outside = np.max(highest + np.take_along_axis(self.tails, places, axis=1), axis=0)
        held, smooth = outside < found + LEFT_OUT, ripple < RIPPLE
        # A rule that ends too soon is rough for that reason alone.
        finer = np.where(smooth | (edge > RIPPLE), step, step / 2**0.5)
        return np.where(held & smooth, found, np.nan), (first + place) * step, finer


def _shared_nodes(first: Array, step: Array, size: int) -> tuple[Array, Array]:
    """List the nodes of some rules once each, and give a column of each rule's positions."""
    rules, own = np.unique(step + 1j * first, return_inverse=True)
    step, first = rules.real, rules.imag
    moved = np.where(np.diff(step) == 0, np.diff(first), size)
    new = np.append(size, np.fmin(moved, size)).astype(int)  # the nodes that the one before lacks
    start, rule = np.cumsum(new) - size, np.repeat(np.arange(len(new)), new)
    nodes = (first[rule] + (np.arange(len(rule)) - start[rule])) * step[rule]
    return nodes, start[own] + np.arange(size)[:, None]


def _heights(logpdf: Function, warp: Warp, w: Array) -> Array:
    """Give a log density in the warped coordinate."""
    u = warp.inverse(w)
    return np.fmax(logpdf(u) + np.log(warp.slope(u)), -np.inf)
