"""Very many integrals over the line, of functions that have one hump or nearly so.

The functions come as a table, of groups by cases, and all the groups of a case are computed
together. Each takes the cheapest rule that passes its own check: the normal integral, then the
trapezoid rule, and then adaptive panels, which also find kinks and jumps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from . import Array
from .quadrature import integrate
from .special import LOG_2PI, log_sum
from .warp import Warp

type Table = Callable[[Array, Array], Array]
"""Maps points (group, point, case), and each case's number, to log values."""

TOLERANCE = 1e-6
_STRETCH = 3.0
_FARTHEST = 60.0  # in t, which is 1e9 spreads
_KNOTS = np.array([-24, -12, -7, -4, -2.5, -1.2, 0, 1.2, 2.5, 4, 7, 12, 24])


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
        t = t[:, None] if t.ndim == 1 else t
        u = self.centre[:, None] + self.scale[:, None] * (_STRETCH * np.sinh(t / _STRETCH))
        return u, np.log(np.cosh(t / _STRETCH))


def locate(f: Table, centre: Array, scale: Array) -> Humps:
    """Find each top from a start, by parabolas through three points that straddle it at last."""
    centre, scale = np.array(centre, float), np.array(scale, float)
    height, best, best_at = np.full_like(centre, -np.inf), np.full_like(centre, -np.inf), centre + 0
    boldness, live = np.full_like(centre, 1e12), np.arange(centre.shape[1])
    for _ in range(40):
        c, s, bold = centre[:, live], scale[:, live], boldness[:, live]
        logs = np.fmax(f(c[:, None] + s[:, None] * np.arange(-1.0, 2)[:, None], live), -np.inf)
        low, middle, high = np.moveaxis(logs, 1, 0)
        left, right = middle - low, middle - high
        # Beside a wall, the open side alone tells the spread.
        left, right = (np.where(a == np.inf, abs(b), a) for a, b in ((left, right), (right, left)))
        bend = left + right
        curved = (bend > 1e-11 * np.abs(middle)) & (bend < np.inf)
        uphill = np.sign(np.nan_to_num(high - low))
        shift = np.where(curved, np.clip((left - right) / (2 * bend), -bold, bold), uphill)
        change = np.where(curved, bend**-0.5, np.where(bend == np.inf, 0.1, 3.0))
        change = np.clip(change, np.where(np.abs(shift) < 0.2, 1e-12, 1 / bold), bold)
        # A leap that lands lower than the best so far is taken back, and no more are made.
        fell, back = middle < best[:, live] - 1, best_at[:, live]
        centre[:, live] = np.where(fell, back, c + shift * s)
        scale[:, live] = np.where(fell, np.abs(c - back) / np.clip(bold, 8, 64), s * change)
        boldness[:, live] = np.where(fell | (change < 1e-3), 4.0, bold)
        height[:, live] = middle + np.where(curved, bend * shift**2 / 2, 0.0)
        better = (top := logs.max(axis=1)) > best[:, live]
        best_at[:, live] = np.where(better, c + s * (logs.argmax(axis=1) - 1), back)
        best[:, live] = np.maximum(top, best[:, live])
        found = curved & ~fell & (np.abs(shift) < 0.7) & (bend > 0.2) & (bend < 5)
        lost = ~(scale[:, live] > 1e-15 * np.abs(c)) | (scale[:, live] > 1e100)
        if not (live := live[~(found | lost).all(axis=0)]).size:
            break
    astray = ~(np.abs(height - best) < 2)
    return Humps(np.where(astray, best_at, centre), scale, np.where(astray, best, height))


@dataclass(frozen=True)
class Integrands:
    """A table of functions, with their humps. ``single`` gives one group's, as a table."""

    f: Table
    single: Callable[[int], Table]
    humps: Humps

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
            found[group, cases] = self._panels(group, cases, allowed[group, cases])
        return found

    def _are_normal(self, cases: Array, allowed: Array) -> Array:
        centre, scale, height = (field[:, None] for field in self.humps.of(cases))
        z = np.array([[-6.0], [6.0]])
        misfit = np.abs(self.f(centre + scale * z, cases) - height + z**2 / 2).max(axis=1)
        return misfit < np.minimum(allowed, 1e-3)

    def _logs(self, t: Array, cases: Array) -> Array:
        u, log_slope = self.humps.of(cases).at(t)
        return np.fmax(self.f(u, cases), -np.inf) + log_slope

    def _trapezoid(self, cases: Array, allowed: Array) -> tuple[Array, Array]:
        """Lengthen the rule for the cases whose ends hold mass, then refine it where it is poor."""
        step, height = 0.5, self.humps.height[:, None, cases]
        t = step * np.arange(-10, 11)
        values = np.exp(self._logs(t, cases) - height)
        for end, sign in ((0, -1), (-1, 1)):
            while (short := (values[:, end] > allowed / 10).any(axis=0)).any():
                if abs(t[end]) > _FARTHEST:
                    break
                more = t[end] + sign * step * np.arange(1, int(abs(t[end]) / step / 8) * 4 + 1)
                new = np.zeros((len(values), len(more), len(cases)))
                new[..., short] = np.exp(self._logs(more, cases[short]) - height[..., short])
                t = np.concatenate([t, more][::sign])
                values = np.concatenate([values, new][::sign], axis=1)
                order = np.argsort(t)
                t, values = t[order], values[:, order]
        sums = step * values.sum(axis=1)
        spilt = 3 * np.maximum(values[:, 0], values[:, -1]) / sums
        at_twice, at_four = (
            np.abs(step * np.einsum("k,gkc->gc", wave, values)) / sums
            for wave in (np.cos(np.pi * t / step), np.exp(0.5j * np.pi * t / step))
        )
        errors, live = _extrapolated(at_twice, at_four), np.arange(len(cases))
        weighty = values > 1e-3 * allowed[:, None]
        for _ in range(4):
            if not (live := live[(errors[:, live] > allowed[:, live]).any(axis=0)]).size:
                break
            used = t[weighty[..., live].any(axis=(0, 2)) | (t == 0)]
            between = np.arange(used[0] - 0.5 + step / 2, used[-1] + 0.5, step)
            new = step * np.exp(self._logs(between, cases[live]) - height[..., live]).sum(axis=1)
            change = np.abs(new - sums[:, live]) / (new + sums[:, live])
            errors[:, live], at_twice[:, live] = _extrapolated(change, at_twice[:, live]), change
            sums[:, live], step = (new + sums[:, live]) / 2, step / 2
        logs = np.log(sums * self.humps.scale[:, cases]) + height[:, 0]
        return logs, np.maximum(errors, spilt)

    def _panels(self, group: int, cases: Array, allowed: Array) -> Array:
        f, (centre, scale, _) = self.single(group), (field[group, cases] for field in self.humps)
        warp = Warp(-np.inf, np.inf, centre, scale)

        def log_f(u: Array, owner: Array) -> Array:
            return f(u.T[None], cases[owner[:, 0]])[0].T

        knots = warp.inverse(_KNOTS[:, None]).T
        log_value, panels, _ = integrate(log_f, warp, knots, 10 * allowed.min(), floor=np.inf)
        shares = np.nan_to_num(np.exp(panels.log_area - log_value[panels.owner]))
        outer = np.maximum(-panels.left, panels.right) > _KNOTS[-1] - 1e-3
        errors = np.bincount(panels.owner, shares * (panels.roughness + outer), len(cases))
        return np.where(errors <= 300 * allowed, log_value, np.nan)

    def draw(self, rng: Generator) -> Array:
        """Draw from each function as a density, by rejection under a step on each cell."""
        step, cases = 0.25, np.arange(self.humps.centre.shape[1])
        t = step * np.arange(-60, 61)
        logs = self._logs(t, cases)
        roof = np.maximum(logs[:, 1:], logs[:, :-1]) + 0.2
        cumulative = np.cumsum(np.exp(roof - roof.max(axis=1, keepdims=True)), axis=1)
        found = np.full(self.humps.centre.shape, np.nan)
        while (cases := np.flatnonzero(np.isnan(found).any(axis=0))).size:
            own, shape = cumulative[..., cases], (len(found), 1, len(cases))
            cells = (own < rng.random(shape) * own[:, -1:]).sum(axis=1, keepdims=True)
            tried = t[cells] + step * rng.random(shape)
            level = np.take_along_axis(roof[..., cases], cells, 1) - rng.exponential(size=shape)
            kept = (self._logs(tried, cases) >= level)[:, 0] & np.isnan(found[:, cases])
            u = self.humps.of(cases).at(tried)[0][:, 0]
            found[:, cases] = np.where(kept, u, found[:, cases])
        return found


def _extrapolated(last: Array, before: Array) -> Array:
    """Give a rule's error from its last two changes, which fall ever faster if all is smooth."""
    return last * np.clip(np.nan_to_num(last / before) ** 2, 1e-3, 0.5)
