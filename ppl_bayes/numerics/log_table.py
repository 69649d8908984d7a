"""A log density on the real line whose every value is dear, as a short series on each panel.

A log density is far smoother than the density, and its table is as right in a tail as at the top.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.polynomial import chebyshev

from . import Array, Function
from .rules import Unsure
from .warp import Warp

_NODES = chebyshev.chebpts2(13)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1)).T
_RUNGS = np.cumsum(np.maximum(0.6, 0.15 * 1.3 ** np.arange(20)))
_TOLERANCE = 2e-6
_NEGLIGIBLE = 16.0  # below the top, a stretch that cannot be computed only ends the table
_MOST_PANELS = 160


@dataclass(frozen=True)
class LogTable:
    """The panels are in the warped coordinate, in order, and may have gaps with no mass."""

    warp: Warp
    left: Array
    right: Array
    series: Array  # (panel, term)

    @classmethod
    def of(cls, f: Function, warp: Warp, marks: Array, limits: Array, depth: float) -> Self:
        """Tabulate from some marks, beside which the peaks lie, down to a depth below the top.

        The table also ends at the ``limits``, and in a tail where ``f`` gives nan.
        """

        def heights(w: Array) -> Array:
            u = warp.inverse(w)
            return f(u.ravel()).reshape(u.shape) + np.log(warp.slope(u))

        inner = np.unique(warp.forward(marks.clip(*limits)))
        top = np.fmax.reduce(heights(inner))
        if not np.isfinite(top):
            raise Unsure(_ROUGH)
        low, high = (
            _walk(lambda w: top - heights(w), warp, start, end, depth)
            for start, end in zip(inner[[0, -1]], warp.forward(limits), strict=True)
        )
        edges = np.unique([*low, *inner, *high])
        pending, kept, count = np.array([(*pair, np.inf) for pair in pairwise(edges)]), [], 0
        while len(pending):
            left, right, before = pending.T
            w = (left + right)[:, None] / 2 + (right - left)[:, None] / 2 * _NODES
            logs = heights(w)
            below = (top := max(top, np.fmax.reduce(logs, axis=None))) - np.fmax.reduce(logs, 1)
            series = (logs - np.log(warp.slope(warp.inverse(w)))) @ _TO_SERIES
            error = np.abs(series[:, -2:]).max(axis=1)
            allowed = _TOLERANCE * (1 + below / 10) ** 2 + 1e-13 * abs(top)
            slight = (right - left < 0.05) & (np.log(error * (right - left)) - below < -16)
            noisy = (error < 50 * allowed) & (error > before / 3)
            good = np.isfinite(error) & ((error <= allowed) | slight | noisy)
            kept += list(zip(left[good], right[good], series[good], strict=True))
            hopeless = ~np.isfinite(error) & (below - np.log(right - left) > _NEGLIGIBLE)
            hopeless &= (right - left < 0.1) | (below > 2 * _NEGLIGIBLE)
            split = ~good & ~hopeless & (below < depth)
            if (count := count + len(pending)) > _MOST_PANELS:
                if (below[split] < _NEGLIGIBLE).any():
                    raise Unsure(_ROUGH)
                break
            middle = (left + right) / 2
            halves = np.array([[left, middle, error], [middle, right, error]])
            pending = np.concatenate(halves[..., split].mT)
        if not kept:
            raise Unsure(_ROUGH)
        return cls(warp, *map(np.array, zip(*sorted(kept, key=lambda each: each[0]), strict=True)))

    @property
    def edges(self) -> Array:
        """The panels' ends."""
        return self.warp.inverse(np.union1d(self.left, self.right))

    def holds(self, u: Array) -> Array:
        """Say whether a point is on some panel."""
        return np.abs(self._place(self.warp.forward(u))[1]) <= 1 + 1e-9

    def _place(self, w: Array) -> tuple[Array, Array]:
        panel = np.maximum(np.searchsorted(self.left, w, "right") - 1, 0)
        return panel, 2 * (w - self.left[panel]) / (self.right - self.left)[panel] - 1

    def _inside(self, w: Array) -> Array:
        panel, t = self._place(w)
        terms = np.moveaxis(self.series[panel], -1, 0)
        return np.where(np.abs(t) <= 1 + 1e-9, chebyshev.chebval(t, terms, False), -np.inf)

    @cached_property
    def _tails(self) -> list[Array]:
        """How the log density falls beyond each end: with w, with u, and with the square of u."""
        found = []
        for end, other in ((self.left[0], self.right[0]), (self.right[-1], self.left[-1])):
            w = end + np.clip(other - end, -0.5, 0.5) * np.array([0, 0.5, 1])
            fall, run = np.diff(self._inside(w)), np.abs(np.diff(self.warp.inverse(w)))
            slope, inner = np.maximum(fall / run, 1e-300)
            power = fall[0] < 1.02 * fall[1]
            bend = max(slope - inner - 1e-4 * slope, 0.0) / run.sum()
            found.append(
                np.array([fall[0] / abs(w[1] - w[0]), 0, 0] if power else [0, slope, bend])
            )
        return found

    def __call__(self, u: Array) -> Array:
        """Give the log density. Beyond the table, a tail goes on as it was going."""
        w = self.warp.forward(u)
        held = np.clip(w, self.left[0], self.right[-1])
        log = self._inside(held)
        if np.all(w == held):
            return log
        power, slope, bend = (np.where(w < held, a, b) for a, b in zip(*self._tails, strict=True))
        gap = np.abs(u - self.warp.inverse(held))
        return np.fmax(log - power * np.abs(w - held) - gap * (slope + bend * gap), -np.inf)


def _walk(drop: Function, warp: Warp, start: float, end: float, depth: float) -> list[float]:
    """Give the edges of panels that lead from a start toward an end.

    They stop where they are deep enough, or where the tail has become one that can be continued.
    """
    side, span = np.sign(end - start), abs(end - start)
    steps, drops = np.append(_RUNGS[span > _RUNGS], span), np.empty(0)
    for last in range(len(steps) if span else 0):
        if last == len(drops):
            drops = np.append(drops, drop(start + side * steps[last : last + (2 if last else 4)]))
        if not drops[last] < depth:
            near, shallow = (steps[last - 1], max(drops[last - 1], 1)) if last else (0.0, 1.0)
            share = np.log(depth / shallow) / np.log(drops[last] / shallow)
            span = near + (steps[last] - near) * (share if share > 0 else 1.0 * (shallow < 30))
            break
        if last > 2 and drops[last] > _NEGLIGIBLE:
            w = start + side * steps[last - 2 : last + 1]
            falls = np.diff(drops[last - 2 : last + 1] + np.log(warp.slope(warp.inverse(w))))
            slopes = falls / np.diff([w, warp.inverse(w)])
            if (np.abs(slopes[:, 1] / slopes[:, 0] - 1) < 1e-5).any():
                span = steps[last]
                break
    return [start + side * step for step in (*steps[2::3][steps[2::3] < 0.8 * span], span)]


_ROUGH = (
    "A marginal density must be smooth enough to tabulate, but this one is not, or its integrals "
    "do not converge. Ask about another quantity, or sample the model."
)
