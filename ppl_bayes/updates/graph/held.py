"""The density of a function of the shared coordinates: an integral at each of its values."""

from collections.abc import Callable

import numpy as np

from ...numerics import Array
from ...numerics.peaks import Field, distinct_peaks, on_ridges
from ...numerics.quadrature import integrate
from ...numerics.special import log_sum
from ...numerics.warp import Warp
from .integral import Integral, over_cells

type Solve = Callable[[Array, Array], tuple[Array, Array]]
"""Maps a shared array, and the function's values, to one coordinate and its log slope in them."""

_HOPELESS = 100.0  # a start so far below another cell's is not climbed from


class Held:
    """A function's log density, where its value decides one coordinate given the others.

    ``tops`` has its value at each peak, and ``slopes`` its gradient there. ``walled`` says that
    for some values of the one other coordinate there is no solution.
    """

    def __init__(
        self, integral: Integral, row: int, solve: Solve, tops: Array, slopes: Array, walled: bool
    ) -> None:
        self._integral, self._row, self._solve = integral, row, solve
        self._tops, self._slopes, self._walled = tops, slopes, walled

    def _field(self, x: Array, cases: Array, levels: Array) -> Field:
        cells, row = self._integral.cells, self._row

        def field(others: Array, owner: Array) -> Array:
            rows = np.arange(len(owner)).repeat(others.shape[1])
            own, v = owner[rows], np.insert(others, row, 0.0, axis=-1).reshape(len(rows), -1)
            shared, log_slopes = cells.shared(v, cases[own])
            shared[row], log_slopes[row] = self._solve(shared, x[own])
            log = self._integral.groups(shared, rows, levels[owner]) + log_slopes.sum(axis=0)
            lower, upper = cells.lower[row, cases[own]], cells.upper[row, cases[own]]
            inside = (lower <= shared[row]) & (shared[row] < upper)
            return np.where(inside, np.fmax(log, -np.inf), -np.inf).reshape(others.shape[:2])

        return field

    def __call__(self, x: Array) -> Array:
        """Give the log density at each value; nan where its integral does not converge."""
        integral, row = self._integral, self._row
        cells, peaks, wanted = integral.cells, integral.peaks, np.isfinite(integral.log_masses)
        if cells.cut[row] and not self._walled:
            wanted = wanted & (cells.lower[row] <= x[:, None]) & (x[:, None] < cells.upper[row])
        which, cases = np.nonzero(np.broadcast_to(wanted, (len(x), cells.count)))
        logs = np.full((len(x), cells.count), -np.inf)
        if which.size:
            gaps = (x[which] - self._tops[:, cases]) * ~cells.cut[row]
            ridges = on_ridges(
                peaks.centre[:, cases], peaks.factor[:, cases], self._slopes[:, cases], gaps
            )
            starts, scales = (np.delete(v, row, axis=-1) for v in ridges)
            starts[peaks.height[:, cases] == -np.inf] = np.nan
            logs[which, cases] = self._integrals(x, which, cases, starts, scales)
        return log_sum(logs, axis=1) - integral.log_total

    def _integrals(
        self, x: Array, which: Array, cases: Array, starts: Array, scales: Array
    ) -> Array:
        def greatest(logs: Array) -> Array:
            """Give the greatest over the cells, for the same value."""
            tops = np.full(len(x), -np.inf)
            np.maximum.at(tops, which, logs)
            return tops[which]

        levels = np.full(len(which), -np.inf)
        field = self._field(x[which], cases, levels)
        first = field(starts.swapaxes(0, 1), np.arange(len(which))).max(axis=1)
        if not starts.shape[-1]:
            return first
        if self._walled:
            return _across_walls(field, starts[0, :, 0], scales[0, :, 0])
        starts[:, first < greatest(first) - _HOPELESS] = np.nan
        peaks = distinct_peaks(field, starts, scales)
        floor = greatest(peaks.log_mass[0])
        levels[:] = floor - np.linalg.slogdet(peaks.factor[0])[1]
        return over_cells(field, peaks, floor - 2, self._integral.effort_in(starts.shape[-1]))


def _across_walls(field: Field, centre: Array, scale: Array) -> Array:
    """Integrate over one coordinate by adaptive panels, which close in on a jump."""
    warp = Warp(-np.inf, np.inf, centre, scale)
    knots = warp.inverse(np.array([-12.0, -4, -2, 0, 2, 4, 12])[:, None]).T
    found = integrate(lambda v, owner: field(v[..., None], owner[:, 0]), warp, knots, 1e-7, np.inf)
    return found.log_value
