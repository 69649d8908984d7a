"""Very many integrals over the line, of functions that have one hump or nearly so.

The functions come as a table, of groups by cases, and all the groups of a case are computed
together. Each takes the cheapest rule that passes its own check: the normal integral, then the
trapezoid rule, and then adaptive panels, which also find kinks and jumps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from . import Array
from .batches import pick
from .newton import newton
from .quadrature import Integral, integrate
from .special import LOG_2PI
from .warp import Warp

type Table = Callable[[Array, Array], Array]
"""Maps points (group, point, case), and each case's number, to log values."""

TOLERANCE = 1e-6
_FINEST = 1e-12  # a spread, as a share of its centre
_STENCIL = np.array([[-1.0], [0.0], [1.0]])
_STEP, _STRETCH = 0.5, 3.0
_FARTHEST = 60.0  # in t, which is 1e9 spreads
_KNOTS = np.array([-24, -14, -3.2, 0, 3.2, 14, 24])


class Humps(NamedTuple):
    """The centre, the spread and the log height of the normal curve that fits each top."""

    centre: Array
    scale: Array
    height: Array

    def of(self, cases: Array) -> "Humps":
        """Keep some cases."""
        return Humps(*(field[:, cases] for field in self))

    def at(self, t: Array) -> tuple[Array, Array]:
        """Give the points at stretched distances from each centre, and the log slopes there."""
        t = t[:, None]
        u = self.centre[:, None] + self.scale[:, None] * (_STRETCH * np.sinh(t / _STRETCH))
        return u, np.log(np.cosh(t / _STRETCH))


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

        shift, bend = _parabola(middle - low, middle - high, middle)
        vertex, spread, top = c + shift * s, s / np.sqrt(bend), middle + bend * shift**2 / 2
        settled = (bend < 5) & (bend > (0.2 if turn < 4 else 1e-3)) & (bend * shift**2 < 0.5)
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


@dataclass(frozen=True)
class Integrands:
    """A table of functions, with their humps.

    ``single`` gives one group's function as a table. ``deciders`` gives a table with a row for each
    quantity at whose change of sign that function may jump or kink, or None if it has none.
    """

    f: Table
    single: Callable[[int], Table]
    deciders: Callable[[int], Table | None]
    humps: Humps

    @classmethod
    def of(
        cls,
        f: Table,
        single: Callable[[int], Table],
        deciders: Callable[[int], Table | None],
        centre: Array,
        scale: Array,
    ) -> Self:
        """Find the humps from a start. One that hides between two walls is sought there."""
        found = cls(f, single, deciders, humps := locate(f, centre, scale))
        for group in np.flatnonzero((humps.height == -np.inf).any(axis=1)):
            cases = np.flatnonzero(humps.height[group] == -np.inf)
            walls = np.sort(
                found._breaks(group, cases, centre[group, cases], scale[group, cases]), 0
            )
            if len(walls) > 1:

                def own(u: Array, among: Array, group: int = group, cases: Array = cases) -> Array:
                    return single(group)(u, cases[among])

                middles, widths = (walls[1:] + walls[:-1]) / 2, np.diff(walls, axis=0)
                best = np.fmax(single(group)(middles[None], cases)[0], -np.inf).argmax(axis=0)
                between = locate(own, pick(middles, best)[None], pick(widths, best)[None] / 4)
                for whole, part in zip(humps, between, strict=True):
                    whole[group, cases] = part[0]
        return found

    def _breaks(self, group: int, cases: Array, centre: Array, scale: Array) -> Array:
        """Give rows of points where one group's function may not be smooth, or nan."""
        if not (deciders := self.deciders(group)):
            return np.empty((0, len(cases)))
        rows = np.arange(len(deciders(centre[None, None, :1], cases[:1])))
        start = np.tile(centre, (len(rows), 1))
        return newton(lambda u: deciders(u[None], cases)[rows, rows], start, scale)[0]

    @property
    def rough(self) -> Array:
        """Laplace's approximation to each log integral."""
        return self.humps.height + np.log(self.humps.scale) + LOG_2PI / 2

    def log_integrals(self, slack: Array, by_panels: bool = False) -> Array:
        """Integrate each function; nan where that fails. Each case's tolerance has a slack."""
        found, (centre, scale, _) = self.rough, self.humps
        rounding = 1e-12 * np.abs(found) + 1e-14 * np.abs(centre) / scale
        allowed = TOLERANCE * slack + rounding
        cases = np.flatnonzero((slack < 1e7) & (found > -np.inf).all(axis=0))
        unsure = np.zeros(found.shape, bool)
        unsure[:, cases] = True
        if not by_panels and cases.size:
            unsure[:, cases] = ~self._are_normal(cases, allowed[:, cases])
            if (cases := np.flatnonzero(unsure.any(axis=0))).size:
                found[:, cases], errors = self._trapezoid(cases, allowed[:, cases])
                unsure[:, cases] = ~(errors <= allowed[:, cases])
        for group in np.flatnonzero(unsure.any(axis=1)):
            cases = np.flatnonzero(unsure[group])
            found[group, cases] = self._by_panels(group, cases, allowed[group, cases])
        return found

    def _are_normal(self, cases: Array, allowed: Array) -> Array:
        centre, scale, height = (field[:, None] for field in self.humps.of(cases))
        z = np.array([[-6.0], [6.0]])
        misfit = np.abs(self.f(centre + scale * z, cases) - height + z**2 / 2).max(axis=1)
        return misfit < np.minimum(allowed, 1e-3)

    def _values(self, t: Array, cases: Array) -> Array:
        """Give the integrands in t, as shares of their tops."""
        u, log_slope = (humps := self.humps.of(cases)).at(t)
        return np.exp(np.fmax(self.f(u, cases) + log_slope - humps.height[:, None], -np.inf))

    def _covering(self, cases: Array, allowed: Array) -> tuple[Array, Array]:
        """Give even nodes, and the values there, going further for the cases that need it."""
        t = _STEP * np.arange(-10, 11)
        values = self._values(t, cases)
        for end, way in ((0, -1), (-1, 1)):
            while (short := (values[:, end] > allowed / 10).any(axis=0)).any():
                if abs(t[end]) > _FARTHEST:
                    break
                more = t[end] + way * _STEP * np.arange(1, abs(t[end]) / _STEP // 2)[::way]
                new = np.zeros((len(values), len(more), len(cases)))
                new[..., short] = self._values(more, cases[short])
                t, values = np.hstack([t, more][::way]), np.hstack([values, new][::way])
        return t, values

    def _trapezoid(self, cases: Array, allowed: Array) -> tuple[Array, Array]:
        """Give the log integrals and their errors, halving the step where they are poor."""
        (t, values), live = self._covering(cases, allowed), np.arange(len(cases))
        sums, errors = np.empty((2, *allowed.shape))
        spilt = 3 * np.maximum(values[:, 0], values[:, -1]) / values.sum(axis=1)
        for halvings in range(1 if self.deciders(0) else 5, -1, -1):
            sums[:, live], errors[:, live] = (t[1] - t[0]) * values.sum(axis=1), _aliasing(values)
            poor = (errors[:, live] > allowed[:, live]).any(axis=0)
            if not (halvings and poor.any()):
                break
            live, values = live[poor], values[..., poor]
            weighty = (values > 1e-2 * allowed[:, None, live]).any(axis=(0, 2)) | (abs(t) < 0.1)
            first, last = np.flatnonzero(weighty)[[0, -1]]
            kept = slice(max(first - 1, 0), last + 2)
            t, old = np.linspace(*t[kept][[0, -1]], 2 * len(t[kept]) - 1), values[:, kept]
            values = np.empty((len(old), len(t), len(live)))
            values[:, ::2], values[:, 1::2] = old, self._values(t[1::2], cases[live])
        _, scale, height = self.humps.of(cases)
        return np.log(sums * scale) + height, np.maximum(errors, spilt)

    def _panels(self, group: int, cases: Array, tolerance: float) -> tuple[Integral, Warp]:
        f, (centre, scale, _) = self.single(group), (field[group, cases] for field in self.humps)
        warp = Warp(-np.inf, np.inf, centre, scale)

        def log_f(u: Array, owner: Array) -> Array:
            return f(u.T[None], cases[owner[:, 0]])[0].T

        breaks = np.nan_to_num(warp.forward(self._breaks(group, cases, centre, scale)))
        usual = np.broadcast_to(_KNOTS[:, None], (len(_KNOTS), len(cases)))
        knots = np.concatenate([usual, breaks - 1e-7, breaks + 1e-7]).clip(*_KNOTS[[0, -1]])
        return integrate(log_f, warp, warp.inverse(knots).T, tolerance, floor=np.inf), warp

    def _by_panels(self, group: int, cases: Array, allowed: Array) -> Array:
        (log_value, panels, _), _ = self._panels(group, cases, 100 * allowed.min())
        shares = np.nan_to_num(np.exp(panels.log_area - log_value[panels.owner]))
        outer = np.maximum(-panels.left, panels.right) > _KNOTS[-1] - 1e-3
        errors = np.bincount(panels.owner, shares * (panels.roughness + outer), len(cases))
        return np.where(errors <= 1000 * allowed, log_value, np.nan)

    def draw(self, group: int, rng: Generator) -> Array:
        """Draw from one group's function in each case, by rejection under a step on each panel."""
        f, cases = self.single(group), np.arange(self.humps.centre.shape[1])
        (log_value, panels, _), warp = self._panels(group, cases, 1e-2)
        panels = panels.where(np.argsort(panels.owner, kind="stable"))
        roof, width = panels.height + 0.1, panels.right - panels.left
        ends = np.cumsum(np.nan_to_num(np.exp(roof - log_value[panels.owner]) * width))
        bounds = np.append(0, ends)[np.searchsorted(panels.owner, np.arange(len(cases) + 1))]
        found, cases = self.humps.centre[group].copy(), cases[np.diff(bounds) > 0]
        while cases.size:
            own = np.searchsorted(ends, rng.uniform(bounds[cases], bounds[cases + 1]))
            u = warp.of(cases).inverse(rng.uniform(panels.left[own], panels.right[own]))
            log = f(u[None, None], cases)[0, 0] + np.log(warp.of(cases).slope(u))
            found[cases], cases = u, cases[~(log > roof[own] - rng.exponential(size=len(own)))]
        return found


def _aliasing(values: Array) -> Array:
    """Give the trapezoid rule's relative error, from how fast the spectrum of its values falls.

    Odd and even nodes alone would do, but that they agree by chance for some of so many integrals.
    """
    angles = np.pi * np.array([[0], [0.5], [0.875], [1]]) * np.arange(values.shape[1])
    total, slow, *fast = np.moveaxis(np.hypot(np.cos(angles) @ values, np.sin(angles) @ values), 1, 0)
    last = np.maximum(*fast)
    return last / total * np.clip(np.nan_to_num(last / slow) ** 2, 3e-3, 1.0)
