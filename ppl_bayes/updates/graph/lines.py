"""The density of a group's effect, or of a function of it and the shared coordinates.

With the effect held, a small spread between groups pins their centre to it: the integrand is a
funnel, which no one lattice resolves. So it is integrated along lines that cross the funnel, each
with its own peak, and then over the lines. What the other groups contribute is smooth along a line,
and is tabulated there once for all the effects.
"""

from functools import partial

import numpy as np
from scipy import special

from ...numerics import Array
from ...numerics.batches import chunks
from ...numerics.cubature import log_integrals, stretched
from ...numerics.humps import Integrands
from ...numerics.peaks import Peaks
from ...numerics.special import log_sum
from .groups import slack_at
from .integral import Integral
from .quantity import Quantity

_STEP, _HALF, _ORDER = 0.25, 26, 8
_PLACES = stretched(_STEP * np.arange(-_HALF, _HALF + 1))
_DIFFERENCE = special.comb(_ORDER - 1, np.arange(_ORDER)) * (-1) ** np.arange(_ORDER)
_TO_POWERS = np.linalg.inv(np.vander(np.arange(_ORDER) - (_ORDER - 1) / 2))
_TRUSTED, _ROUGH = 100.0, 300.0  # depths below the top


class Lines:
    """Parallel lines through one cell, along one whitened axis of its peak."""

    def __init__(self, integral: Integral, case: int, axis: int) -> None:
        self._integral, self._case, self._axis = integral, case, axis
        self._centre, self._factor, self._top = (field[0, case] for field in integral.peaks)
        self._numbers: dict[bytes, int] = {}
        self._origins = np.empty((0, integral.size))
        self._table = np.empty((len(integral.roles.effects), 0, len(_PLACES)))

    def _shared(self, origins: Array, z: Array) -> tuple[Array, Array]:
        v = origins + z[:, None] * self._factor[:, self._axis]
        shared, log_slopes = self._integral.cells.shared(v, np.full(len(v), self._case))
        return shared, log_slopes.sum(axis=0)

    def _others(self, origins: Array, z: Array, deepest: float) -> Array:
        """Give the log density without each group in turn."""

        def slack(rough: Array, _: Array) -> Array:
            depth = np.maximum(self._top - rough, 0)
            return np.where(depth < deepest, (1 + np.minimum(depth, 100) / 3) ** 2, np.inf)

        shared, log_slope = self._shared(origins, z)
        return self._integral.groups.parts(shared, slack)[1] + log_slope

    def _find(self, across: Array) -> Array:
        """Number the lines at some whitened places across them, and tabulate any that are new."""
        numbers, known = self._numbers, len(self._numbers)
        found = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in across])
        if len(numbers) > known:
            new = across[np.unique(found, return_index=True)[1][known - len(numbers) :]]
            origins = self._centre + new @ np.delete(self._factor, self._axis, axis=1).T
            logs = self._others(origins.repeat(len(_PLACES), 0), np.tile(_PLACES, len(new)), _ROUGH)
            self._origins = np.concatenate([self._origins, origins])
            self._table = np.hstack([self._table, logs.reshape(len(logs), len(new), -1)])
        return found

    def _interpolated(self, group: int, lines: Array, z: Array) -> tuple[Array, Array]:
        """Give the other groups' log density from the table, and its error."""
        held = np.clip(np.nan_to_num(z), _PLACES[0], _PLACES[-1])
        place = 2 * np.arcsinh(held / 2) / _STEP + _HALF
        first = np.clip(place.astype(int) - _ORDER // 2 + 1, 0, len(_PLACES) - _ORDER)
        windows = np.lib.stride_tricks.sliding_window_view(self._table[group], _ORDER, axis=1)
        values = windows[lines, first]
        log, offset = np.zeros(len(z)), place - first - (_ORDER - 1) / 2
        for coefficient in _TO_POWERS @ values.T:
            log = log * offset + coefficient
        error = 2e-3 * np.abs(values @ _DIFFERENCE)
        if (poor := np.flatnonzero(~(error < 0.1) | (held != z))).size:  # a chord is a safe guess
            left = np.minimum(place[poor].astype(int), len(_PLACES) - 2)
            a, b = (self._table[group, lines[poor], left + i] for i in (0, 1))
            share = (z[poor] - _PLACES[left]) / np.diff(_PLACES)[left]
            log[poor], error[poor] = (
                np.fmin(a + share * (b - a), np.fmax(a, b)),
                1.0,
            )
        return log, np.where(log < self._table[group, 0].max() - _TRUSTED, 1.0, error)

    def _along(
        self, quantity: Quantity, x: Array, lines: Array, which: Array, tops: Array
    ) -> Array:
        """Integrate along each line with the quantity at x. ``tops`` has each value's best so far."""
        group, levels = quantity.group, tops[which] + 8
        assert group is not None

        def f(z: Array, cases: Array) -> Array:
            own = np.broadcast_to(cases, z.shape).ravel()
            origins = self._origins[lines[own]]
            log = own_part(quantity, self._shared(origins, z.ravel())[0], x[own])
            others, error = self._interpolated(group, lines[own], z.ravel())
            if (poor := np.log(error) + others + log > levels[own] - 12).any():
                others[poor] = self._others(origins[poor], z.ravel()[poor], np.inf)[group]
            return (log + others).reshape(z.shape)

        def deciders(z: Array, cases: Array) -> Array:
            own = np.broadcast_to(cases, z.shape).ravel()
            shared, _ = self._shared(self._origins[lines[own]], z.ravel())
            effect, _ = quantity.solve(quantity.pivots[0], shared, x[own])
            return groups.run(turning, shared, effect[None, None]).reshape(-1, *z.shape[1:])

        groups, start = self._integral.groups, np.zeros((1, len(x)))
        turning = groups.deciders(group)
        integrands = Integrands.of(
            f, lambda _: f, lambda _: deciders if turning else None, start, start + 1
        )
        rough = np.fmax(integrands.rough[0], -np.inf)
        np.maximum.at(tops, which, rough)
        depth = tops[which] - rough
        levels[:] = integrands.humps.height[0] + 0.8 * depth
        return integrands.log_integrals(slack_at(depth))[0]

    def __call__(self, quantity: Quantity, x: Array) -> Array:
        """Give the log of the integral over the cell, with the quantity at each value."""
        tops, size = np.full(len(x), -np.inf), self._integral.size - 1

        def field(across: Array, owner: Array) -> Array:
            lines = np.tile(self._find(across[0]), len(owner))
            which = owner.repeat(across.shape[1])
            logs = [
                self._along(quantity, x[which[part]], lines[part], which[part], tops)
                for part in chunks(which.shape, 2048)
            ]
            return np.concatenate(logs).reshape(across.shape[:2])

        logs = field(np.zeros((len(x), 1, size)), np.arange(len(x)))[:, 0]
        if size:  # every value has the same lattice, and so the same lines
            factors = np.broadcast_to(np.eye(size), (1, len(x), size, size))
            peaks = Peaks(np.zeros((1, len(x), size)), factors, np.fmax(logs, -1e300)[None])
            effort = self._integral.effort
            logs = log_integrals(field, peaks, effort=effort._replace(nodes=effort.nodes / 50))
        return logs + np.linalg.slogdet(self._factor)[1]


def own_part(quantity: Quantity, shared: Array, x: Array) -> Array:
    """Give the log of one group's own terms, as a density of the quantity's link."""
    groups = quantity.integral.groups
    assert quantity.group is not None
    effect, log_slope = quantity.solve(quantity.pivots[0], shared, x)
    return groups.run(groups.single(quantity.group), shared, effect[None, None])[0, 0] + log_slope


class EffectDensities:
    """The log densities of any functions of one effect each, with the lines that they share."""

    def __init__(self, integral: Integral) -> None:
        self._integral = integral
        self._lines: dict[tuple[int, int], Lines] = {}

    def of(self, quantity: Quantity) -> "partial[Array]":
        """Give one quantity's log density."""
        integral = self._integral
        cases = np.flatnonzero(integral.log_masses > integral.log_total - 20)
        if not integral.size:
            return partial(self._summed, quantity, cases)
        axis = self._axis(quantity)
        for case in cases:
            if (case, axis) not in self._lines:
                self._lines[case, axis] = Lines(integral, case, axis)
        return partial(self._integrated, quantity, [self._lines[case, axis] for case in cases])

    def _axis(self, quantity: Quantity) -> int:
        """Choose the axis along which the quantity's law, given the rest, can change fastest."""
        integral = self._integral
        shared, changes = integral.sample(60, spread=3), []
        centre, spread = quantity.given(shared)
        for step in 0.01 * integral.peaks.factor[0, integral.best].T:
            moved, wider = quantity.given(
                shared
                + np.append(step * ~integral.cells.cut, np.zeros(len(shared) - len(step)))[:, None]
            )
            changes.append(
                np.nanmax(np.abs(moved - centre) / spread + np.abs(np.log(wider / spread)))
            )
        return int(np.argmax(changes))

    def _integrated(self, quantity: Quantity, lines: list[Lines], x: Array) -> Array:
        return log_sum(np.array([each(quantity, x) for each in lines])) - self._integral.log_total

    def _summed(self, quantity: Quantity, cases: Array, x: Array) -> Array:
        integral = self._integral
        shared = integral.cells.values[:, cases]
        _, without = integral.groups.parts(shared, lambda rough, _: np.ones(len(rough)))
        own = own_part(quantity, shared.repeat(len(x), axis=1), np.tile(x, len(cases)))
        others = without[quantity.group, :, None]
        return log_sum(np.fmax(own.reshape(len(cases), -1) + others, -np.inf)) - integral.log_total
