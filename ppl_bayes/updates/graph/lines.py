"""The density of a group's effect, or of a function of it and the shared coordinates.

With the effect held, a small spread between groups pins their centre to it: the integrand is a
funnel, which no one lattice resolves. So it is integrated along lines that cross the funnel, each
with its own peak, and then over the lines. What the other groups contribute is smooth along a line,
and is tabulated there once for all the effects.
"""

from functools import partial

import numpy as np
from scipy import special

from ...numerics import Array, Function
from ...numerics.batches import chunks
from ...numerics.cubature import log_integrals, stretched
from ...numerics.humps import locate
from ...numerics.integrands import TOLERANCE, Integrands, aliasing
from ...numerics.peaks import Peaks
from ...numerics.special import log_sum
from .groups import slack_at
from .integral import Integral
from .quantity import Quantity

_STEP, _HALF, _ORDER = 0.25, 22, 8
_STEPS = _STEP * np.arange(-_HALF, _HALF + 1)
_PLACES, _LOG_WEIGHTS = stretched(_STEPS), np.log(_STEP * np.cosh(_STEPS / 2))
_DIFFERENCE = special.comb(_ORDER - 1, np.arange(_ORDER)) * (-1) ** np.arange(_ORDER)
_TO_POWERS = np.linalg.inv(np.vander(np.arange(_ORDER) - (_ORDER - 1) / 2))
_TRUSTED, _ROUGH = 70.0, 200.0  # depths below the top


class Lines:
    """Lines through one cell, along one shared coordinate. Each has a centre and a unit."""

    def __init__(self, integral: Integral, case: int, row: int) -> None:
        self._integral, self._case, self._row = integral, case, row
        self._centre, factor, self._top = (field[0, case] for field in integral.peaks)
        # With that coordinate last, a triangular factor moves it alone along its last axis.
        order = np.append(np.delete(np.arange(integral.size), row), row)
        self._factor = np.linalg.qr(factor[order].T, mode="r").T[np.argsort(order)]
        self._numbers: dict[bytes, int] = {}
        self._origins, self._units = np.empty((0, integral.size)), np.empty(0)
        self._table = np.empty((len(integral.roles.effects), 0, len(_PLACES)))

    def _shared(self, lines: Array, z: Array) -> tuple[Array, Array]:
        """Give the shared array at places on some lines, and the log of its volume there."""
        v = self._origins[lines]
        v[:, self._row] += z * self._units[lines]
        shared, log_slopes = self._integral.cells.shared(v, np.full(len(v), self._case))
        return shared, log_slopes.sum(axis=0)

    def _parts(self, lines: Array, z: Array, deepest: float) -> tuple[Array, Array]:
        """Give the log density, and the same without each group; roughly, below some depth."""

        def slack(rough: Array, _: Array) -> Array:
            depth = np.maximum(self._top - rough, 0)
            return np.where(depth < deepest, (1 + np.minimum(depth, 100) / 3) ** 2, np.inf)

        shared, log_slope = self._shared(lines, z)
        whole, without = self._integral.groups.parts(shared, slack)
        return whole + log_slope, without + log_slope

    def _find(self, across: Array) -> Array:
        """Number the lines at some whitened places across them, and tabulate any that are new."""
        numbers, known = self._numbers, len(self._numbers)
        found = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in across])
        if len(numbers) > known:
            self._add(across[np.unique(found, return_index=True)[1][known - len(numbers) :]])
        return found

    def _add(self, across: Array) -> None:
        new, unit = len(self._units) + np.arange(len(across)), abs(self._factor[self._row, -1])
        self._origins = np.vstack([self._origins, self._centre + across @ self._factor[:, :-1].T])
        self._units = np.append(self._units, np.full(len(new), unit))

        def rough(z: Array, cases: Array) -> Array:
            lines = np.broadcast_to(new[cases], z.shape).ravel()
            return self._parts(lines, z.ravel(), 0.0)[0].reshape(z.shape)

        start = np.zeros((1, len(new)))
        (centre,), (scale,), (height,) = locate(rough, start, start + 1, turns=6)
        self._origins[new, self._row] += unit * np.where(height > -np.inf, centre, 0)
        self._units[new] *= np.where(height > -np.inf, scale.clip(1, 100), 1)
        _, logs = self._parts(new.repeat(len(_PLACES)), np.tile(_PLACES, len(new)), _ROUGH)
        self._table = np.hstack([self._table, logs.reshape(len(logs), len(new), -1)])

    def _interpolated(self, group: int, lines: Array, z: Array) -> tuple[Array, Array]:
        """Give the other groups' log density from the table, and its error."""
        held, table = np.clip(np.nan_to_num(z), _PLACES[0], _PLACES[-1]), self._table[group]
        place = 2 * np.arcsinh(held / 2) / _STEP + _HALF
        first = np.clip(place.astype(int) - _ORDER // 2 + 1, 0, len(_PLACES) - _ORDER)
        values = np.lib.stride_tricks.sliding_window_view(table, _ORDER, axis=1)[lines, first]
        log, offset = np.zeros(len(z)), place - first - (_ORDER - 1) / 2
        for coefficient in _TO_POWERS @ values.T:
            log = log * offset + coefficient
        error = 2e-3 * np.abs(values @ _DIFFERENCE)
        if (poor := np.flatnonzero(~(error < 0.1) | (held != z))).size:  # a high guess
            left = np.minimum(place[poor].astype(int), len(_PLACES) - 2)
            a, b = table[lines[poor], left], table[lines[poor], left + 1]
            beyond = np.abs(2 * np.arcsinh(z[poor] / 2) / _STEP + _HALF - place[poor])
            log[poor], error[poor] = np.maximum(a, b) - np.fmin(np.abs(a - b), 1e3) * beyond, 1.0
        return log, np.where(log < table[0].max() - _TRUSTED, 1.0, error)

    def _along(
        self, quantity: Quantity, x: Array, lines: Array, which: Array, tops: Array
    ) -> Array:
        """Integrate along each line, with the quantity at x. ``tops`` has each x's best so far.

        Outside the funnel the table's own nodes will do.
        """
        own = _own_part(
            quantity,
            self._shared(np.tile(lines, len(_PLACES)), _PLACES.repeat(len(lines)))[0],
            np.tile(x, len(_PLACES)),
        )
        table = self._table[quantity.group]
        others = table[lines].T
        logs = np.fmax(own.reshape(others.shape) + others + _LOG_WEIGHTS[:, None], -np.inf)
        shares = np.exp(logs - (found := log_sum(logs)))
        doubtful = shares * (others < table[0].max() - _TRUSTED)
        errors = aliasing(shares[None])[0] + 10 * (shares[0] + shares[-1]) + doubtful.sum(axis=0)
        found += np.log(self._units[lines])
        np.maximum.at(tops, which[errors < 1e-4], found[errors < 1e-4])
        allowed = np.minimum(TOLERANCE * slack_at(tops[which] - found), 1e-4)
        if (poor := ~(errors < allowed)).any():
            found[poor] = self._around_peaks(quantity, x[poor], lines[poor], which[poor], tops)
        return found

    def _around_peaks(
        self, quantity: Quantity, x: Array, lines: Array, which: Array, tops: Array
    ) -> Array:
        """Do so with nodes that follow each line's own peak."""
        groups, group, log_units = self._integral.groups, quantity.group, np.log(self._units[lines])
        assert group is not None
        levels, turning = tops[which] - log_units + 8, groups.deciders(group)

        def f(z: Array, cases: Array) -> Array:
            own, places = np.broadcast_to(cases, z.shape).ravel(), z.ravel()
            log = _own_part(quantity, self._shared(lines[own], places)[0], x[own])
            others, error = self._interpolated(group, lines[own], places)
            if (poor := np.log(error) + others + log > levels[own] - 12).any():
                others[poor] = self._parts(lines[own[poor]], places[poor], np.inf)[1][group]
            return (log + others).reshape(z.shape)

        def deciders(z: Array, cases: Array) -> Array:
            assert turning
            own = np.broadcast_to(cases, z.shape).ravel()
            shared, _ = self._shared(lines[own], z.ravel())
            effect, _ = quantity.solve(quantity.pivots[0], shared, x[own])
            return groups.run(turning, shared, effect[None, None]).reshape(-1, *z.shape[1:])

        start = np.zeros((1, len(x)))
        table = deciders if turning else None
        integrands = Integrands.of(f, lambda _: f, lambda _: table, start, start + 1)
        rough = np.fmax(integrands.rough[0] + log_units, -np.inf)
        np.maximum.at(tops, which, rough)
        depth = tops[which] - rough
        levels[:] = integrands.humps.height[0] + 0.8 * depth
        return integrands.log_integrals(slack_at(depth), groups.by_panels)[0] + log_units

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
            logs = log_integrals(field, peaks, effort=self._integral.effort_in(size))
        across = np.delete(self._factor, self._row, axis=0)[:, :-1]
        return logs + np.linalg.slogdet(across)[1]


def _own_part(quantity: Quantity, shared: Array, x: Array) -> Array:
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

    def of(self, quantity: Quantity) -> Function:
        """Give one quantity's log density."""
        integral = self._integral
        cases = np.flatnonzero(integral.log_masses > integral.log_total - 20)
        if not integral.size:
            return partial(self._summed, quantity, cases)
        row = self._row(quantity)
        for case in cases.tolist():
            if (case, row) not in self._lines:
                self._lines[case, row] = Lines(integral, case, row)
        return partial(
            self._integrated, quantity, [self._lines[case, row] for case in cases.tolist()]
        )

    def _row(self, quantity: Quantity) -> int:
        """Choose the coordinate with which the quantity's law, given the rest, changes fastest."""
        integral = self._integral
        shared, changes = integral.sample(60, spread=3), []
        centre, spread = quantity.given(shared)
        for row in range(integral.size):
            moved = shared.copy()
            moved[row] += 0.05 * shared[row].std()
            new_centre, new_spread = quantity.given(moved)
            change = np.abs(new_centre - centre) / spread + np.abs(np.log(new_spread / spread))
            changes.append(np.nanmax(change))
        return int(np.argmax(changes))

    def _integrated(self, quantity: Quantity, lines: list[Lines], x: Array) -> Array:
        return log_sum(np.array([each(quantity, x) for each in lines])) - self._integral.log_total

    def _summed(self, quantity: Quantity, cases: Array, x: Array) -> Array:
        integral = self._integral
        shared = integral.cells.values[:, cases]
        _, without = integral.groups.parts(shared, lambda rough, _: np.ones(len(rough)))
        own = _own_part(quantity, shared.repeat(len(x), axis=1), np.tile(x, len(cases)))
        logs = own.reshape(len(cases), -1) + without[quantity.group, :, None]
        return log_sum(np.fmax(logs, -np.inf)) - integral.log_total
