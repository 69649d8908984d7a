"""The level set with a given probability, in any number of pieces, by Newton's method.

A search over levels takes a root for each edge at each level. Here the level and the edges move
together, so that a few densities and tails do the work of hundreds.
"""

from typing import TYPE_CHECKING

import numpy as np

from ...numerics import Array
from ...numerics.roots import root

if TYPE_CHECKING:
    from .ordering import Line

_NUDGE = 1e-5  # of the distance between two knots
_SETTLED = 1e-7
_NARROW = 1e-9  # knots so close, as beside a pole, place an edge by themselves


def level_and_edges(
    line: "Line", rest: float, point_scores: Array, point_masses: Array
) -> tuple[Array, Array] | None:
    """Give the level with ``rest`` below it, and where one continuous law's score crosses it.

    It is None where the steps do not settle, as at a jump, or where any values are tied there.
    """
    law, scores = line.law, line.scores
    knots, level = law.warp.forward(line.knots), _guess(line, rest, point_scores, point_masses)
    u, rising = np.empty(0), np.empty(0, bool)
    for _ in range(10):
        above = scores > level
        if not (at := np.flatnonzero(above[1:] != above[:-1])).size:
            return None
        left, right = knots[at], knots[at + 1]
        chord = left + (right - left) * (level - scores[at]) / (scores[at + 1] - scores[at])
        u = u if np.array_equal(rising, above[at + 1]) else chord
        u, rising = np.clip(u, left, right), above[at + 1]
        nudge = _NUDGE * np.maximum(right - left, _NARROW)
        x = law.warp.inverse(u + nudge * np.array([[0.0], [1.0]]))
        own, (below, beyond) = line.score(x), line.tails_beside(rest, x)
        placed = right - left < _NARROW
        slope = np.where(placed, np.inf, (own[1] - own[0]) / nudge)
        gap = np.where(placed, 0.0, level - own[0])
        gains = np.where(below[0] < beyond[0], below[1] - below[0], beyond[0] - beyond[1])
        sign = np.where(rising, 1, -1) * line.weight
        rate = sign * gains / nudge / slope  # of the mass below the level, as an edge's score rises
        low = sign @ below[0] + line.weight * ~above[-1] + point_masses @ (point_scores <= level)
        rise = (rest - low - rate @ gap) / rate.sum()
        step = (gap + rise) / slope
        if not np.isfinite(step).all():
            return None
        u, was, level = u + step, level, level + rise
        if np.all(np.abs(step) < _SETTLED * (right - left) + 1e-14) and np.abs(gap).max() < 1e-5:
            others = np.append(scores, point_scores)
            slack = abs(level - was) + 10 * line.noise * (1 + abs(level))
            return (level, law.warp.inverse(u)) if np.abs(others - level).min() > slack else None
    return None


def _guess(line: "Line", rest: float, point_scores: Array, point_masses: Array) -> Array:
    """Give the level if the score were a straight line in the cdf, between each two knots."""
    cells = np.diff(line.law.rough_tails(line.knots)[0], prepend=0, append=1) * line.weight
    scores = np.arcsinh(np.pad(line.scores, 1, "edge"))
    masses, own = np.append(cells, point_masses), np.arcsinh(point_scores)
    low = np.append(np.minimum(scores[1:], scores[:-1]), own)
    width = np.append(np.abs(np.diff(scores)), 0 * own) + 1e-12

    def excess(level: Array) -> Array:
        return masses @ np.clip((level - low) / width, 0, 1) - rest

    return np.sinh(root(excess, low.min(), np.max(low + width)))
