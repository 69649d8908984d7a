"""Very many integrals over the line, of functions that have one hump or nearly so.

Each takes the cheapest rule that passes its own check: the normal integral, then the trapezoid
rule, and then adaptive panels, which also find kinks and jumps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from . import Array
from .batches import pick
from .humps import Humps, Table, locate
from .newton import newton
from .quadrature import Integral, integrate
from .special import LOG_2PI
from .warp import Warp

TOLERANCE = 1e-6
_STEP, _STRETCH = 0.5, 3.0
_FARTHEST = 60.0  # in t, which is 1e9 spreads
_KNOTS = np.array([-24, -14, -3.2, 0, 3.2, 14, 24])
_MANY_KNOTS = np.union1d(_KNOTS, 0.8 * np.arange(-9, 10))  # to find a second hump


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
        for group in np.flatnonzero((humps.height == -np.inf).any(axis=1)).tolist():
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
        for group in np.flatnonzero(unsure.any(axis=1)).tolist():
            cases = np.flatnonzero(unsure[group])
            knots = _MANY_KNOTS if by_panels else _KNOTS
            found[group, cases] = self._by_panels(group, cases, allowed[group, cases], knots)
        return found

    def _are_normal(self, cases: Array, allowed: Array) -> Array:
        centre, scale, height = (field[:, None] for field in self.humps.of(cases))
        z = np.array([[-6.0], [6.0]])
        misfit = np.abs(self.f(centre + scale * z, cases) - height + z**2 / 2).max(axis=1)
        return misfit < np.minimum(allowed, 1e-3)

    def _values(self, t: Array, cases: Array) -> Array:
        """Give the integrands in t, as shares of their tops."""
        centre, scale, height = (field[:, None] for field in self.humps.of(cases))
        bent = t[:, None] / _STRETCH
        logs = self.f(centre + scale * _STRETCH * np.sinh(bent), cases) - height
        return np.exp(np.fmax(logs, -np.inf)) * np.cosh(bent)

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
            sums[:, live], errors[:, live] = (t[1] - t[0]) * values.sum(axis=1), aliasing(values)
            poor = (errors[:, live] > allowed[:, live]).any(axis=0)
            if not (halvings and poor.any()):
                break
            live, values = live[poor], values[..., poor]
            weighty = (values > 1e-2 * allowed[:, None, live]).any(axis=(0, 2)) | (abs(t) < 0.1)
            first, last = np.flatnonzero(weighty)[[0, -1]]
            kept = slice(max(first - 1, 0), last + 2)
            t, old = np.linspace(t[kept][0], t[kept][-1], 2 * len(t[kept]) - 1), values[:, kept]
            values = np.empty((len(old), len(t), len(live)))
            values[:, ::2], values[:, 1::2] = old, self._values(t[1::2], cases[live])
        _, scale, height = self.humps.of(cases)
        return np.log(sums * scale) + height, np.maximum(errors, spilt)

    def _panels(
        self, group: int, cases: Array, tolerance: float, knots: Array
    ) -> tuple[Integral, Warp]:
        f, (centre, scale, _) = self.single(group), (field[group, cases] for field in self.humps)
        warp = Warp(-np.inf, np.inf, centre, scale)

        def log_f(u: Array, owner: Array) -> Array:
            return f(u.T[None], cases[owner[:, 0]])[0].T

        breaks = np.nan_to_num(warp.forward(self._breaks(group, cases, centre, scale)))
        usual = np.broadcast_to(knots[:, None], (len(knots), len(cases)))
        knots = np.concatenate([usual, breaks - 1e-7, breaks + 1e-7]).clip(*_KNOTS[[0, -1]])
        return integrate(log_f, warp, warp.inverse(knots).T, tolerance, floor=np.inf), warp

    def _by_panels(self, group: int, cases: Array, allowed: Array, knots: Array) -> Array:
        (log_value, panels, _), _ = self._panels(group, cases, 100 * allowed.min(), knots)
        shares = np.nan_to_num(np.exp(panels.log_area - log_value[panels.owner]))
        outer = np.maximum(-panels.left, panels.right) > _KNOTS[-1] - 1e-3
        errors = np.bincount(panels.owner, shares * (panels.roughness + outer), len(cases))
        return np.where(errors <= 1000 * allowed, log_value, np.nan)

    def draw(self, group: int, by_panels: bool, rng: Generator) -> Array:
        """Draw from one group's function in each case, by rejection under a step on each panel."""
        f, cases = self.single(group), np.arange(self.humps.centre.shape[1])
        (log_value, panels, _), warp = self._panels(
            group, cases, 1e-2, _MANY_KNOTS if by_panels else _KNOTS
        )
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


def aliasing(values: Array) -> Array:
    """Give the trapezoid rule's relative error, from how fast the spectrum of its values falls.

    Odd and even nodes alone would do, but that they agree by chance for some of so many integrals.
    """
    angles = np.pi * np.array([[0], [0.5], [0.875], [1]]) * np.arange(values.shape[1])
    total, slow, *fast = np.moveaxis(
        np.hypot(np.cos(angles) @ values, np.sin(angles) @ values), 1, 0
    )
    last = np.maximum(*fast)
    return last / total * np.clip(np.nan_to_num(last / slow) ** 2, 3e-3, 1.0)
