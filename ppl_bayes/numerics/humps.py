"""The tops of very many functions of one variable.

The functions come as a table, of groups by cases. All the groups of a case are computed together.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from . import Array

type Table = Callable[[Array, Array], Array]
"""Maps points (group, point, case), and each case's number, to log values."""

_FINEST = 1e-12  # a spread, as a share of its centre
_STENCIL = np.array([[-1.0], [0.0], [1.0]])


class Humps(NamedTuple):
    """The centre, the spread and the log height of the normal curve that fits each top."""

    centre: Array
    scale: Array
    height: Array

    def of(self, cases: Array) -> "Humps":
        """Keep some cases."""
        return Humps(*(field[:, cases] for field in self))


def locate(f: Table, centre: Array, scale: Array, turns: int = 50) -> Humps:
    """Find each top from a start, by parabolas through three points, within what brackets it."""
    found, live = np.empty((3, *centre.shape)), np.arange(centre.shape[1])
    c, s, done = centre, scale, np.zeros(centre.shape, bool)
    best_at, (best, lower, upper) = (
        c,
        np.multiply.outer([-np.inf, -np.inf, np.inf], np.ones_like(c)),
    )
    for turn in range(turns):
        logs = np.fmax(f(c[:, None] + s[:, None] * _STENCIL, live), -np.inf)
        low, middle, high = logs[:, 0], logs[:, 1], logs[:, 2]
        seen = np.maximum(np.maximum(low, high), middle)
        side = np.where(middle == seen, 0.0, np.where(high == seen, 1.0, -1.0))
        best_at, best = np.where(seen > best, c + s * side, best_at), np.maximum(seen, best)
        side = np.where(seen > -np.inf, side, np.sign(best_at - c))
        reach = np.where(best > -np.inf, s, np.inf)
        lower = np.where(side < 0, lower, np.maximum(lower, np.where(side > 0, c, c - reach)))
        upper = np.where(side > 0, upper, np.minimum(upper, np.where(side < 0, c, c + reach)))

        if turn and (outside := (best_at < lower) | (best_at > upper)).any():  # on another hump
            lower, upper = np.where(outside, -np.inf, lower), np.where(outside, np.inf, upper)

        shift, bend = _parabola(middle - low, middle - high, middle)
        vertex, spread, top = c + shift * s, s / np.sqrt(bend), middle + bend * shift**2 / 2
        settled = (bend < 5) & (bend > (0.2 if turn < 4 else 1e-3)) & (bend * shift**2 < 0.5)
        if turn >= 4:  # a top that is flat, or against a wall, has no parabola
            lowest = np.where(logs > -np.inf, logs, np.inf).min(axis=1)
            done |= (upper - lower < 7 * s) & (lowest < seen) & (seen - lowest < 0.5)
        done |= settled | ~(s > 1e-3 * _FINEST * np.abs(c)) | (s > 1e25)
        if (ended := done.all(axis=0) | (turn == turns - 1)).any():
            answer = np.where(np.abs(top - best) < 2, [vertex, spread, top], [best_at, s, best])
            found[..., live[ended]] = answer[..., ended]

        # On the side of an exponential, Newton's steps would all be of one length.
        size, width = np.abs(shift), upper - lower
        least = np.where(size < 0.2, 0.0, size * (0.5 if turn else 1e-3 + 0.2 * (side == 0)))
        trusted = (vertex > lower) & (vertex < upper) & ~((side != 0) & (size < 3) & (bend > 20))
        trusted &= (size < 1e6) & ((turn < 4) | (turn % 2 == 0) | (width == np.inf) | (bend < 1))
        bounded = width < np.inf
        ahead = np.where(bounded, (lower + upper) / 2, c + 3 * s * side)
        c = np.where(settled | trusted, vertex, np.where(done, c, ahead))
        fallback = np.where(done, s, np.where(bounded, width / 6, 3 * s))
        s = np.where(settled, spread, np.where(trusted, np.maximum(spread, least * s), fallback))
        if ended.any():
            if not (live := live[~ended]).size:
                break
            state = c, s, done, best_at, best, lower, upper
            c, s, done, best_at, best, lower, upper = (x[:, ~ended] for x in state)
    centre, scale, height = found
    # A hump that is narrower than rounding would be given any height at all.
    return Humps(centre, scale, np.where(scale > _FINEST * np.abs(centre), height, -np.inf))


def _parabola(left: Array, right: Array, middle: Array) -> tuple[Array, Array]:
    """Give the top's place and the second difference, from the drops to both sides; else nan."""
    # Beside a wall, the open side alone tells the spread.
    left, right = (
        np.where((a == np.inf) & (b > 0), b, a) for a, b in ((left, right), (right, left))
    )
    bend = left + right
    bend = np.where((bend > 1e-11 * np.abs(middle)) & (bend < np.inf), bend, np.nan)
    return (left - right) / (2 * bend), bend
