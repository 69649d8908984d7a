"""A density with some quantity held at a value, or within an interval.

One coordinate, the pivot, is solved for given the others, and the density is divided by the
quantity's slope in it. So the integral is the quantity's own density there, or its probability.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy import special

from ...numerics import Array, Function
from ...numerics.rules import Unsure
from .density import Density

_PROBES = 16  # draws at which a quantity's dependence on each coordinate is tried
_SWEEP = np.sinh(np.linspace(-10, 10, 61))  # in standard deviations
_MOST_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class Solver:
    """Finds the pivot at which a quantity, a function of points, takes a given value.

    ``others`` are the other coordinates that it depends on.
    """

    quantity: Function
    pivot: int
    others: Array
    start: float
    spreads: Array

    @classmethod
    def of(cls, quantity: Function, draws: Array, discrete: Array) -> Self:
        """Choose a pivot that moves the quantity one way: if it can, linearly, and the most."""
        spreads = np.where(discrete, 1.0, draws.std(axis=0))
        probes = draws[:: 1 + len(draws) // _PROBES]
        at_probes = quantity(probes)
        moves = np.array([np.abs(quantity(probes + step) - at_probes) for step in np.diag(spreads)])
        used = np.flatnonzero((moves != 0).any(axis=1))
        if discrete[used].any() and not np.array_equal(draws[:, used].T, [quantity(draws)]):
            raise Unsure("the quantity is a function of a discrete variable")
        starts, is_linear = np.median(draws, axis=0), {}
        for pivot in used[np.argsort(-np.median(moves[used], axis=1))][:20]:
            swept = np.repeat(probes, len(_SWEEP), axis=0)
            swept[:, pivot] = np.tile(starts[pivot] + spreads[pivot] * _SWEEP, len(probes))
            rows = quantity(swept).reshape(len(probes), -1)
            if discrete[pivot] or _one_way(rows):
                slopes = np.diff(rows) / np.diff(_SWEEP)
                is_linear[pivot] = np.allclose(slopes, slopes[:, :1], rtol=1e-3, atol=0)
        if not is_linear:
            raise Unsure("the quantity is monotone in no parameter")
        best = max(is_linear, key=is_linear.__getitem__)
        return cls(quantity, int(best), used[used != best], float(starts[best]), spreads)

    def solve(self, points: Array, targets: Array) -> tuple[Array, Array]:
        """Give the pivots, and the quantity's slopes in them; nan where there is no solution.

        This is Newton's method, within a bracket once it has one.
        """
        unit, count = self.spreads[self.pivot], len(points)
        x, slopes = np.full(count, self.start), np.full(count, np.nan)
        low, high, live = np.full(count, -np.inf), np.full(count, np.inf), np.arange(count)
        for step in range(80):
            trios = np.tile(points[live], (3, 1))
            trios[:, self.pivot] = (x[live] + 1e-4 * unit * np.array([[-1], [0], [1]])).ravel()
            below, at, above = self.quantity(trios).reshape(3, -1)
            slope = (above - below) / (2e-4 * unit)
            move = (targets[live] - at) / slope
            done = np.abs(move) < 1e-7 * unit + 1e-15 * np.abs(x[live])
            slopes[live[done]] = slope[done]
            # Where the quantity is flat or undefined, the search has gone too far.
            upward = np.where(np.isfinite(move), move > 0, x[live] < self.start)
            low[live], high[live] = np.where(upward, [x[live], high[live]], [low[live], x[live]])
            reach = unit * 4.0 ** (step + 2)
            tried = x[live] + np.clip(move, -reach, reach)
            inside = done | ((tried > low[live]) & (tried < high[live]))
            x[live] = np.where(inside, tried, (low[live] + high[live]) / 2)
            if not len(live := live[~done & np.isfinite(x[live])]):
                break
        return np.where(np.isnan(slopes), np.nan, x), slopes


def _one_way(rows: Array) -> bool:
    steps = np.diff(rows, axis=1)
    noise = 1e-9 * np.abs(rows[:, 1:])
    return not np.any((steps > noise).any(axis=1) & (steps < -noise).any(axis=1))


class Held(Density):
    """At a value, a point lacks the pivot. Within an interval, its place in that stands instead."""

    def __init__(
        self, whole: Density, solver: Solver, lower: float, upper: float, unit: float
    ) -> None:
        """``unit`` is the quantity's spread, which sets the scale in an interval with one end."""
        self._whole, self.solver, self._ends, self._unit = whole, solver, (lower, upper), unit
        self._is_point = lower == upper
        self._kept = np.delete(np.arange(len(whole.names)), [solver.pivot] * self._is_point)
        self.names = [whole.names[i] for i in self._kept.tolist()]
        self.discrete = whole.discrete[self._kept]
        if whole.discrete[solver.pivot] and not self._is_point:
            raise Unsure("the quantity is discrete")

    def starts(self, draws: Array) -> Array:
        """Turn the whole density's draws into points of this one."""
        points, pivot = draws.copy(), self.solver.pivot
        points[:, pivot] = (points[:, pivot] - self.solver.start) / self.solver.spreads[pivot]
        return points[:, self._kept]

    def _targets(self, places: Array) -> tuple[Array, Array]:
        """Map the real line onto the interval, and give the log of that map's slope."""
        lower, upper = self._ends
        if self._is_point:
            return np.full(len(places), lower), np.zeros(len(places))
        if np.isfinite(width := upper - lower):
            log_slope = np.log(width) + special.log_expit(places) + special.log_expit(-places)
            return lower + width * special.expit(places), log_slope
        gaps = self._unit * np.exp(places)
        return (lower + gaps if np.isfinite(lower) else upper - gaps), np.log(gaps)

    @cached_property
    def _solved_once(self) -> tuple[Array, Array]:
        value = np.array(self._ends[:1], float)
        if self._whole.discrete[self.solver.pivot]:
            return value, np.ones(1)
        return self.solver.solve(np.zeros((1, len(self._whole.names))), value)

    def lifted(self, points: Array) -> tuple[Array, Array]:
        """Give the whole density's points, and the log of the factor that its value takes."""
        full, pivot = np.zeros((len(points), len(self._whole.names))), self.solver.pivot
        full[:, self._kept] = points
        targets, log_slope = self._targets(full[:, pivot])
        constant = self._is_point and not len(self.solver.others)
        full[:, pivot], slopes = self._solved_once if constant else self.solver.solve(full, targets)
        return full, np.fmax(log_slope - np.log(np.abs(slopes)), -np.inf)

    def of_whole(self, quantity: Function, points: Array) -> Array:
        """Give a function of the whole density's points, at this one's."""
        return quantity(self.lifted(points)[0])

    def require_met(self, points: Array) -> None:
        """Refuse if the quantity here depends on a coordinate that it did not at the draws."""
        values, slack = self.of_whole(self.solver.quantity, points), 1e-5 * self._unit
        if not np.all((values >= self._ends[0] - slack) & (values <= self._ends[1] + slack)):
            raise Unsure("the quantity could not be held")

    def log(self, points: Array) -> Array:
        full, log_factor = self.lifted(points)
        return np.fmax(self._whole.log(full) + log_factor, -np.inf)

    def with_slopes(self, points: Array) -> tuple[Array, Array | None]:
        full, log_factor = self.lifted(points)
        heights, slopes = self._whole.with_slopes(full)
        heights = np.fmax(heights + log_factor, -np.inf)
        if slopes is None:
            return heights, None
        # The chain rule, with the pivot's own movement found by differences.
        pivot = self.solver.pivot
        through_pivot = slopes[:, pivot].copy()
        slopes[:, pivot] = 0
        slopes = slopes[:, self._kept]
        steps = 1e-3 * np.where(self._kept == pivot, 1.0, self.solver.spreads[self._kept])
        moving = np.flatnonzero(np.isin(self._kept, [pivot, *self.solver.others]))
        for some in np.array_split(moving, 1 + len(moving) * points.size // _MOST_CELLS):
            if len(some):
                moved = points + np.diag(steps)[some, None]
                near, logs = self.lifted(moved.reshape(-1, points.shape[1]))
                shifts = near[:, pivot].reshape(len(some), -1) - full[:, pivot]
                gains = through_pivot * shifts + logs.reshape(len(some), -1) - log_factor
                slopes[:, some] += gains.T / steps[some]
        return heights, slopes


type Hold = tuple[Function, float, float]
"""A function of points, and the ends of the interval that it is held in, which may be one value."""


def hold(density: Density, draws: Array, holds: Sequence[Hold]) -> tuple[Held, Array]:
    """Hold some quantities, one after another. Also give points to start from."""
    (quantity, lower, upper), *rest = holds
    solver = Solver.of(quantity, draws, density.discrete)
    held = Held(density, solver, lower, upper, float(quantity(draws).std()))
    starts, left = held.starts(draws), []
    for other, a, b in rest:
        lifted = partial(held.of_whole, other)
        # The last of a vector's elements may follow from the others, as where they sum to 0.
        values, slack = lifted(starts), 1e-6 * other(draws).std()
        if not np.ptp(values) < slack:
            left.append((lifted, a, b))
        elif not a - slack <= values[0] <= b + slack:
            raise Unsure("the prior does not allow those values together")
    return hold(held, starts, left) if left else (held, starts)
