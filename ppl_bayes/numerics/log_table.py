"""A log density on the real line whose every value is dear, as a short series on each panel.

A log density is far smoother than the density, and its table is as right in a tail as at the top.
"""

from itertools import pairwise

import numpy as np
from numpy.polynomial import chebyshev

from . import Array, Function
from .rules import Unsure
from .warp import Warp

_NODES = chebyshev.chebpts2(13) * (1 - 1e-9)  # a density may jump at a panel's end
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1)).T
_TOLERANCE = 5e-6
NEGLIGIBLE = 16.0  # below the top, a stretch that cannot be computed only ends the table
_MOST_SPLITS = 80
DEEPEST = 780.0  # where a density underflows


class LogTable:
    """A table of ``f``, from some marks beside which its peaks lie, down to a depth below its top.

    It also ends at the ``limits``, at a wall, and where a tail gives nan. The panels are in the
    warped coordinate, in order, and may have gaps with no mass.
    """

    def __init__(self, f: Function, warp: Warp, marks: Array, limits: Array, depth: float) -> None:
        self.f, self.warp, self._limits = f, warp, warp.forward(limits)
        self._left, self._right, self._series = np.empty(0), np.empty(0), np.empty((0, len(_NODES)))
        inner = np.unique(warp.forward(marks.clip(*limits)))
        if not np.isfinite(heights := self._heights(inner)).any():  # a peak may be at a wall
            heights = self._heights(inner := np.union1d(inner - 0.3, inner + 0.3))
        self._top, self._depth, self._depths = np.fmax.reduce(heights), depth, [depth, depth]
        if not np.isfinite(self._top):
            raise Unsure(_ROUGH)
        first, last = np.flatnonzero(heights > -np.inf)[[0, -1]]
        inner, drops = inner[first : last + 1], self._top - heights[first : last + 1]
        shallow = np.cumsum(drops < depth)[:-1]
        valleys = np.minimum(drops[1:], drops[:-1]) > depth
        valleys &= (shallow > 0) & (shallow < np.sum(drops < depth))
        between = [pair for pair, deep in zip(pairwise(inner), valleys, strict=True) if not deep]
        self._fill(
            self._walk(inner[0], drops[0], 0) + between + self._walk(inner[-1], drops[-1], 1)
        )

    def deepen(self, u: Array) -> None:
        """Extend the table until it is well below some points, or nothing is left.

        A tail that seems to leave nothing at a point may yet level off, so it is followed too.
        """
        u = np.extract(np.abs(u) < 1e100, u)
        for side in (0, 1):
            while self._depths[side] < DEEPEST and self._tails[side][0] < np.inf:
                end = (self._left[0], self._right[-1])[side]
                beyond = (2 * side - 1) * (self.warp.forward(u) - end) > 0
                near_end = self.holds(u) & ((u > self.warp.centre) == side)
                if (drop := self._drop_to(u[beyond | near_end])) <= self._depths[side] - 6:
                    break
                self._depth = self._depths[side] = min(drop + 16, DEEPEST)
                self._fill(self._walk(end, self._drop(end), side))

    def _drop_to(self, u: Array) -> float:
        return float(self._top - np.min(self(u) + np.log(self.warp.slope(u)), initial=np.inf))

    def _heights(self, w: Array) -> Array:
        u = self.warp.inverse(w)
        return self.f(u.ravel()).reshape(u.shape) + np.log(self.warp.slope(u))

    def _drop(self, w: float) -> float:
        return float(self._top - self._heights(np.array([w]))[0])

    def _walk(self, start: float, drop: float, side: int) -> list[tuple[float, float]]:
        """Give panels that lead out from a start, as far as a tail must be known."""
        warp, end, sign = self.warp, self._limits[side], 2 * side - 1
        w, drops = np.array([start]), np.array([drop])
        while sign * (end - w[-1]) > 0 and drops[-1] < self._depth:
            ahead = sign * w[-1] + max(0.7, 0.2 * abs(w[-1] - start))
            if len(w) > 1 and drops[-1] > (before := max(drops[-2], 0.5)):
                # The drop may grow exponentially, and an integral far too deep is dear.
                a, b = warp.inverse(w[-2:])
                ratio = np.log(1.4 * self._depth / drops[-1]) / np.log(drops[-1] / before)
                ahead = min(ahead, sign * warp.forward(b + (b - a) * ratio))
            ahead = sign * min(ahead, sign * end)
            if not (drop := self._drop(ahead)) < np.inf:
                w = np.append(w, [] if drops[-1] > NEGLIGIBLE else self._wall(w[-1], ahead))
                break
            w, drops = np.append(w, ahead), np.append(drops, drop)
            if _is_straight(warp, w, drops):
                break
        return list(pairwise(np.unique([*w[::3], w[-1]])))

    def _wall(self, inside: float, outside: float) -> float:
        """Find where the density ends, or has become negligible."""
        for _ in range(28):
            drop = self._drop(middle := (inside + outside) / 2)
            inside, outside = (middle, outside) if drop < np.inf else (inside, middle)
            if NEGLIGIBLE < drop < np.inf:
                break
        return inside

    def _fill(self, panels: list[tuple[float, float]]) -> None:
        """Add some panels, halving each until its series has converged."""
        pending, splits = np.array([(*pair, np.inf) for pair in panels]), 0
        while len(pending):
            left, right, before = pending.T
            middle, width = (left + right) / 2, right - left
            logs = self._heights(w := middle[:, None] + width[:, None] / 2 * _NODES)
            self._top = max(self._top, np.fmax.reduce(logs, axis=None))
            below = self._top - np.fmax.reduce(logs, axis=1)
            series = (logs - np.log(self.warp.slope(self.warp.inverse(w)))) @ _TO_SERIES
            error = np.abs(series[:, -2:]).max(axis=1)
            allowed = _TOLERANCE * (1 + below / 5) ** 2 + 1e-13 * abs(self._top)
            slight = (width < 0.05) & (np.log(error * width) - below < -NEGLIGIBLE)
            noisy = (error < 50 * allowed) & (error > before / 3)
            good = np.isfinite(error) & ((error <= allowed) | slight | noisy)
            self._add(left[good], right[good], series[good])
            hopeless = ~np.isfinite(error) & (below - np.log(width) > NEGLIGIBLE)
            split = ~good & ~hopeless & (below < self._depth)
            if (splits := splits + split.sum()) > _MOST_SPLITS:
                if (below[split] < NEGLIGIBLE).any():
                    raise Unsure(_ROUGH)
                break
            halves = np.array([[left, middle, error], [middle, right, error]])
            pending = np.concatenate(halves[..., split].mT)
        if not self._left.size:
            raise Unsure(_ROUGH)
        self._tails = self._tail(0), self._tail(-1)

    def _add(self, left: Array, right: Array, series: Array) -> None:
        order = np.argsort(np.append(self._left, left))
        self._left = np.append(self._left, left)[order]
        self._right = np.append(self._right, right)[order]
        self._series = np.concatenate([self._series, series])[order]

    @property
    def edges(self) -> Array:
        """The panels' ends."""
        return self.warp.inverse(np.union1d(self._left, self._right))

    @property
    def support(self) -> tuple[float, float]:
        """The walls at which the density ends, or infinities."""
        walled = [tail[0] == np.inf for tail in self._tails]
        lower, upper = np.where(walled, self.edges[[0, -1]], [-np.inf, np.inf])
        return lower, upper

    def holds(self, u: Array) -> Array:
        """Say whether a point is on some panel."""
        return self._inside(self.warp.forward(u)) > -np.inf

    def _inside(self, w: Array) -> Array:
        panel = np.maximum(np.searchsorted(self._left, w, "right") - 1, 0)
        t = 2 * (w - self._left[panel]) / (self._right - self._left)[panel] - 1
        terms = np.moveaxis(self._series[panel], -1, 0)
        return np.where(np.abs(t) <= 1 + 1e-9, chebyshev.chebval(t, terms, False), -np.inf)

    def _tail(self, panel: int) -> Array:
        """Say how the log density falls beyond an end: with w, with u, and with a bend in u.

        The last number is the rate at which that bend grows, as it does for a gamma's log.
        """
        end, other = np.array([self._left[panel], self._right[panel]])[:: -1 if panel else 1]
        w = end + np.clip(other - end, -0.5, 0.5) * np.array([0, 0.5, 1])
        logs, u = self._inside(w), self.warp.inverse(w)
        fall, run = np.diff(logs), np.abs(np.diff(u))
        deep = logs[0] + np.log(self.warp.slope(u[0])) < self._top - NEGLIGIBLE / 2
        if not fall[0] > 0 or not (deep or np.isclose(end, self._limits[panel])):
            return np.array([np.inf, 0, 0, 0])  # a wall
        if fall[0] < 1.02 * fall[1]:
            power = _snapped(fall[0] / abs(w[1] - w[0]))
            return np.array([power if power > 1 else np.inf, 0, 0, 0])
        slope, inner = fall / run
        bend = max(slope - inner - 1e-3 * slope, 0.0) / run.sum()
        if bend and (steep := self._steepening(u[0], u[2])) is not None:
            return steep
        return np.array([0, slope + bend * run[0] if bend else _snapped(slope), bend, 0])

    def _steepening(self, end: float, inner: float) -> Array | None:
        """Fit a tail whose log is a line less an exponential, if its bend plainly grows."""
        logs = self._inside(self.warp.forward(np.linspace(end, inner, 4)))
        step, (outer, before) = abs(end - inner) / 3, -np.diff(logs, 2)
        if not (before > 1e-3 and outer > 1.02 * before):
            return None
        ratio = outer / before
        rate, size = np.log(ratio) / step, outer * (ratio / (ratio - 1)) ** 2
        slope = (logs[1] - logs[0] - size * (1 - 1 / ratio)) / step + size * rate
        return np.array([0, slope, size * rate**2 / 2, rate])

    def __call__(self, u: Array) -> Array:
        """Give the log density. Beyond the table, a tail goes on as it was going."""
        w = self.warp.forward(u)
        held = np.clip(w, self._left[0], self._right[-1])
        log = self._inside(held)
        if np.all(inside := np.abs(w - held) < 1e-12):
            return log
        power, slope, bend, rate = (np.where(w < held, *x) for x in zip(*self._tails, strict=True))
        gap = np.abs(u - self.warp.inverse(held))
        square = np.where(rate > 0, 2 * (np.expm1(rate * gap) - rate * gap) / rate**2, gap**2)
        beyond = log - power * np.abs(w - held) - gap * slope - np.where(bend, bend * square, 0)
        beyond = np.fmax(beyond, -np.inf)
        return np.where(inside, log, beyond)


def _snapped(power: float) -> float:
    """Round a power that is whole but for noise, since there a moment is only just infinite."""
    return float(round(power) if power > 0.5 and abs(power - round(power)) < 1e-3 else power)


def _is_straight(warp: Warp, w: Array, drops: Array) -> bool:
    """Say whether a tail has become exponential, or a power law."""
    if len(w) < 4 or drops[-1] < NEGLIGIBLE:
        return False
    u = warp.inverse(w[-3:])
    slopes = np.diff(drops[-3:] + np.log(warp.slope(u))) / np.diff([w[-3:], u])
    return bool((np.abs(slopes[:, 1] / slopes[:, 0] - 1) < 2e-5).any())


_ROUGH = (
    "A marginal density must be smooth enough to tabulate, but this one is not, or its integrals "
    "do not converge. Ask about another quantity, or sample the model."
)
