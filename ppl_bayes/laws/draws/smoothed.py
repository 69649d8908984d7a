"""The one density estimate from draws: a smoothing spline of the log density against the rank.

On the logit of the rank, power tails, exponential tails and poles are all straight lines, and no
bandwidth depends on units. The spline's covariance gives the error of every number read from it.
"""

from typing import Literal

import numpy as np

from ...numerics import Array, scalar
from ...numerics.threads import one_thread

type End = Literal["tail", "wall", "pole"]
"""Whether a density falls to 0 at an end, stops at a positive height, or grows without limit."""

_CELL = 0.125  # a cell's length on the axis of ranks
_FEWEST = 5  # independent draws in a cell
_EDGE = 30  # the outermost draws, whose spacings say little
_EMPTY = 7  # more draws than this are not expected in a stretch that has none


class Smoothed:
    """The density of sorted draws, as the log of the expected number of draws in a unit.

    ``step`` is the spacing of a lattice that they lie on, or 0. ``efficiency`` is the share of
    them that count as independent.
    """

    @one_thread()
    def __init__(self, draws: Array, bounds: tuple[float, float], step: float, efficiency: float):
        self.draws, self.efficiency = draws, efficiency
        low, lower = _end(draws, bounds[0] - step / 2, step, efficiency)
        high, upper = _end(-draws[::-1], -bounds[1] - step / 2, step, efficiency)
        self.ends, self.reach = (low, high), (lower, -upper)

        below = np.append(np.flatnonzero(np.diff(draws, prepend=-np.inf)), len(draws))
        values = draws[below[:-1]]
        self._origin, self.unit = _log_scale(values, step)
        z = self._stretched(values)
        padded = np.pad(z, 1, "reflect", reflect_type="odd")
        edges = (padded[1:] + padded[:-1]) / 2
        # Toward a wall the density is smooth in the rank itself, and the logit would waste draws.
        a, b = (0.25 * (end == "wall") for end in self.ends)
        ranks = (below[1:] + below[:-1]) / (2 * len(draws))
        axis = np.log((ranks + a) / (1 - ranks + b))
        if self.unit:  # the cluster that sets the scale is a sliver of the ranks: magnify it
            axis += np.arcsinh((below[1:] - np.searchsorted(draws, self._origin)) / _EDGE) / 2

        cuts = _refined(_cells(axis, below, _FEWEST / efficiency), edges, below, efficiency)
        counts, at = np.diff(below[cuts]), (axis[cuts[:-1]] + axis[cuts[1:] - 1]) / 2
        widths = np.maximum(np.diff(edges[cuts]), np.spacing(np.abs(edges[cuts[1:]])))
        rough = np.log((counts - min(0.5 / efficiency, counts.min() / 2) * (step == 0)) / widths)
        fit, root = _spline(at, rough, counts * efficiency)
        if self.unit:  # a scale that is taken from the draws adds noise; this much, by simulation
            root *= 1.5

        knots = np.union1d(at, np.append(axis[: cuts[0] + 1], axis[cuts[-1] - 1 :]))
        lines = _lines(knots, at)
        self._knots, self._fit = np.interp(knots, axis, z), lines @ fit
        # Where the density leaps from one knot to the next, its course between them is unknown.
        leaps = np.pad(np.abs(np.diff(self._fit)), 1)
        self.root = np.hstack([lines @ root, np.diag(np.maximum(leaps[1:], leaps[:-1]) ** 2 / 4)])

    def _stretched(self, x: Array) -> Array:
        """Give x, or its inverse sinh where the draws span many orders of magnitude."""
        if not self.unit:
            return x
        offset = x - self._origin
        return np.sign(offset) * (np.log(np.abs(offset) + self._slope(x)) - np.log(self.unit))

    def _slope(self, x: Array) -> Array:
        return np.hypot(x - self._origin, self.unit) if self.unit else scalar(1)

    def covers(self, x: Array) -> Array:
        """Say whether x is among the draws, or as good as on a wall or a pole that ends them."""
        return np.logical_and(x >= self.reach[0], x <= self.reach[1])

    def at(self, points: Array) -> tuple[Array, Array]:
        """Give the estimate at some points, and the independent draws that it is worth."""
        draws, size = self.draws, len(self.draws)
        x = np.clip(points, draws[0], draws[-1])
        z, rank = self._stretched(x), np.searchsorted(draws, x)
        log = np.interp(z, self._knots, self._fit)
        worth = 1 / np.interp(z, self._knots, (self.root**2).sum(axis=1))
        outside = np.searchsorted(draws, x, "right"), size - rank
        for end, beyond in zip(self.ends, outside, strict=True):
            if end != "wall":  # the last few draws do not vouch for a line drawn through them
                worth = np.minimum(worth, 2 * beyond * self.efficiency)
        # Ranks cannot see a valley between two modes, but an empty stretch bounds its density.
        nearest = np.abs(self._stretched(draws[np.array([rank, rank - 1])]) - z).min(axis=0)
        most = np.log(_EMPTY / (self.efficiency * nearest))
        empty = (most < log) & (np.minimum(*outside) > _EDGE)
        log, worth = np.where(empty, most, log), np.where(empty, 1.0, worth)
        # Past the last draw a tail is taken to fall exponentially, and to hold under one draw.
        # Toward a pole, the estimate at the last draw is only a lower limit.
        past = ~self.covers(points)
        tail, pole = (
            np.where(points < x, *(end == kind for end in self.ends)) for kind in ("tail", "pole")
        )
        fall = np.where(tail, 1.5 * np.exp(log) * np.abs(self._stretched(points) - z), np.inf)
        worth = np.where((points != x) & pole, 0.0, worth)
        log, error = log - np.log(self._slope(x)), worth**-0.5
        return np.where(past, log - fall, log), np.where(past, (error + fall / 5) ** -2, worth)

    def difference_error(self, others: Array, x: Array) -> Array:
        """Give the standard error of the estimate at other points, less the estimate at x."""
        z = self._stretched(np.clip(x, self.draws[0], self.draws[-1]))
        here = _lines(np.array([z]), self._knots) @ self.root
        errors, place = np.linalg.norm(self.root - here, axis=1), np.searchsorted(self._knots, z)
        knots, errors = np.insert(self._knots, place, z), np.insert(errors, place, 0.0)
        return np.interp(self._stretched(others), knots, errors)


def pieces(
    draws: Array, bounds: tuple[float, float], step: float, efficiency: float
) -> list[Smoothed]:
    """Estimate the density of sorted draws, in stretches that one spline can serve."""
    found = []
    for part in _apart(draws, step):
        piece = Smoothed(part, bounds, step, efficiency)
        halves = np.split(part, [np.searchsorted(part, (part[0] + part[-1]) / 2)])
        # One logarithmic scale cannot resolve a steep pole at each end.
        two = piece.unit and piece.ends == ("pole", "pole")
        if two and min(len(np.unique(half)) for half in halves) > _EDGE:
            found += [Smoothed(half, bounds, step, efficiency) for half in halves]
        else:
            found.append(piece)
    return found


def _apart(draws: Array, step: float) -> list[Array]:
    """Split sorted draws at gaps far wider than the spread of the draws on either side."""
    values = np.unique(draws)
    if len(values) <= 2 * _EDGE:
        return [draws]
    spans = values[_EDGE - 1 :] - values[: 1 - _EDGE]
    gaps = np.diff(values)[_EDGE - 1 : 1 - _EDGE]
    wide = gaps > np.maximum(2 * (spans[:-_EDGE] + spans[_EDGE:]), step)
    wide &= gaps > 1e-4 * (values[-_EDGE] - values[_EDGE])
    return np.split(draws, np.searchsorted(draws, values[np.flatnonzero(wide) + _EDGE]))


def _end(draws: Array, bound: float, step: float, efficiency: float) -> tuple[End, float]:
    """Say how the density behaves at the least draw, and how far down it can be read."""
    few = min(int(10 / efficiency), len(draws) // 4)
    reach = max(2 * draws[0] - draws[few], bound)
    origin = bound if reach == bound else draws[0] - step / 2
    # Where the mass within d of the end grows as d to a power, this is minus the power's log.
    most = min(int(2 * len(draws) ** (2 / 3)), len(draws) // 4)
    excesses = []
    for count in (most, most // 8 + 2):
        distances = draws[:count] - origin
        logs = np.log((draws[count] - origin) / distances[distances > 0])
        excesses.append(
            (np.log(logs.mean()) if logs.size else np.inf, (count * efficiency) ** -0.5)
        )
    (wide, error), (close, close_error) = excesses
    allowed = min(0.3, 4 * error + 0.05)
    if wide < -allowed or close < -3 * close_error:
        return "tail", draws[0]
    if wide > allowed and close > 0:
        return "pole", reach
    return "wall", reach


def _log_scale(values: Array, step: float) -> tuple[float, float]:
    """Give the place and width of the densest cluster; width 0 unless distances from it vary."""
    count, least = min(_EDGE, len(values) // 4), np.inf
    while count < len(values):
        spans = values[count:] - values[:-count]
        first, least = spans.argmin(), min(least, spans.min() / count)
        if spans[first] / count > 1.5 * least:
            break
        origin, unit, count = values[first + count // 2], spans[first] / 2, 2 * count
    pairs = values[2:] - values[:-2]
    if pairs.min() < 1e-4 * least:  # at a steep pole, even the closest draws differ in magnitude
        origin, unit = values[pairs.argmin() + 1], pairs.min()
    near, far = np.quantile(np.abs(values - origin), [0.25, 0.75])
    return origin, max(unit, 3 * step) * (far > 25 * near)


def _cells(axis: Array, below: Array, fewest: float) -> Array:
    """Cut distinct values into cells. Those at the very ends, whose spacing is wild, join none."""
    spare = min(2, below[-1] // 20)
    start, stop = (
        np.searchsorted(below, spare, "right") - 1,
        np.searchsorted(below, below[-1] - spare),
    )
    fewest, cuts = min(fewest, below[-1] / 5), [start]
    for cut in np.searchsorted(axis, np.arange(axis[0], axis[-1] + _CELL, _CELL)).tolist():
        if min(below[cut] - below[cuts[-1]], below[stop] - below[cut]) >= fewest:
            cuts.append(cut)
    return np.array([*cuts, stop])


def _refined(cuts: Array, edges: Array, below: Array, efficiency: float) -> Array:
    """Halve each cell whose draws are plainly uneven, as they are at a pole, a jump or a gap."""
    for _ in range(12):
        density = np.diff(below[cuts]) / np.diff(edges[cuts])
        uneven = np.zeros(len(density), bool)
        for parts in (2, 8, 32):
            inner = np.linspace(cuts[:-1], cuts[1:], parts + 1).astype(int)
            counts = np.diff(below[inner], axis=0)
            # The cube root of a gamma variable is nearly normal (Wilson and Hilferty).
            roots = np.cbrt(np.diff(edges[inner], axis=0) * density / counts)
            uneven |= (3 * np.sqrt(counts * efficiency) * np.abs(roots - 1) > 5).any(axis=0)
        middles = (cuts[:-1] + cuts[1:]) // 2
        halves = np.minimum(below[middles] - below[cuts[:-1]], below[cuts[1:]] - below[middles])
        uneven &= halves * efficiency >= _FEWEST
        if not uneven.any() or len(cuts) > 400:
            break
        cuts = np.union1d(cuts, middles[uneven])
    return cuts


def _spline(x: Array, y: Array, precision: Array) -> tuple[Array, Array]:
    """Fit a smoothing spline that is slack where it must be. Give it and a covariance's root."""
    sd, steps = precision**-0.5, np.maximum(np.diff(x), _CELL / 3)[:, None]
    slopes = np.diff(np.diag(sd), axis=0) / steps
    bends = np.diff(slopes, axis=0) / np.sqrt(steps[1:] + steps[:-1])
    # A bend that is plain in the raw counts is a feature, and is left as it is.
    smooth = np.abs(bends @ (y / sd)) < 4.5 * np.linalg.norm(bends, axis=1)
    for _ in range(4):
        fit, root = _penalised(y / sd, bends[smooth])
        # A milder feature shows as a run of residuals of one sign.
        missed = np.zeros(len(x))
        for width in (width for width in (1, 3, 7) if width + 8 <= len(x)):
            runs = np.convolve(y / sd - fit, np.ones(width), "same") / np.sqrt(width)
            missed += np.convolve(np.abs(runs) > 3, np.ones(width + 8), "same")
        if not missed.any():
            break
        bends[missed[1:-1] > 0] /= 10
    return sd * fit, sd[:, None] * root


def _penalised(y: Array, bends: Array) -> tuple[Array, Array]:
    """Smooth values with unit errors, as much as the marginal likelihood calls for."""
    roughness, basis = np.linalg.eigh(bends.T @ bends)
    free = len(y) - len(bends)
    roughness = np.append(np.zeros(free), np.maximum(roughness[free:], 1e-14))
    components = basis.T @ y
    stiffness = np.logspace(-3, 10, 53)[:, None] * roughness
    removed = (stiffness / (1 + stiffness))[:, free:]
    deviance = (removed * components[free:] ** 2 - np.log(removed)).sum(axis=1)
    kept = 1 / (1 + stiffness[deviance.argmin()])
    return basis @ (kept * components), basis * np.sqrt(kept)


def _lines(x: Array, knots: Array) -> Array:
    """Give the matrix that joins values at the knots by straight lines, and carries them on."""
    if len(knots) == 1:
        return np.ones((len(x), 1))
    right = np.clip(np.searchsorted(knots, x), 1, len(knots) - 1)
    share = np.nan_to_num((x - knots[right - 1]) / (knots[right] - knots[right - 1]))[:, None]
    return (1 - share) * np.eye(len(knots))[right - 1] + share * np.eye(len(knots))[right]
