"""Many log densities of one variable at once, each visited only where it has mass.

``quadrature.integrate`` looks along the whole line. These rules serve where a value far from the
mass is dear, and they start from a guess at where it lies.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from numpy.random import Generator

from . import Array
from .quadrature import Integrand
from .rules import Unsure

DEPTH = 36.0
"""How far below its top a log density is followed."""
_FIRST_STEP = 4.4  # in standard deviations: as much of a normal curve as one cell resolves
_FARTHEST = 1e130
_NODES, _WEIGHTS = legendre.leggauss(12)
_TO_SERIES = legendre.legvander(_NODES, 11) * _WEIGHTS[:, None] * (np.arange(12) + 0.5)
_POWERS = np.linspace(0, 1, 4)
_AROUND = np.array([[-1.0], [0.0], [1.0]])  # first in memory, as short loops are slow


def _heights(f: Integrand, x: Array, owner: Array) -> Array:
    return np.fmax(f(x, owner[:, None]), -1e300)


class Peaks(NamedTuple):
    """Where each log density is greatest, roughly, its spread there, and its height."""

    centre: Array
    scale: Array
    height: Array


def peaks(f: Integrand, start: Array, scale: Array) -> Peaks:
    """Climb each function from a start. No step goes downhill, so a cliff cannot throw it off."""
    centre, scale = (np.array(v, float) for v in np.broadcast_arrays(start, scale))
    height, live = np.empty(len(centre)), np.arange(len(centre))
    narrowed = np.zeros(len(centre), bool)
    for _ in range(300):
        x, s = centre[live], scale[live]
        left, middle, right = _heights(f, (x + s * _AROUND).T, live).T
        bend = 2 * middle - left - right
        step = np.where(bend > 0, (right - left) / (2 * bend), 2 * np.sign(right - left))
        bend /= np.maximum(1, 1e-12 * np.abs(middle))  # below that it is rounding
        on_top = middle >= np.maximum(left, right)
        smooth = (np.abs(step) <= 1) & (bend > 0.2) & (bend < 5)
        done = smooth | (on_top & (bend < 5) & (narrowed[live] | (s > _FARTHEST)))
        resized = s * np.clip(np.abs(bend) ** -0.5, 1 / 8, 4)
        centre[live], scale[live] = x + s * step * smooth, np.where(done & ~smooth, s, resized)
        height[live], narrowed[live] = middle, on_top & (bend >= 5)
        if (uphill := np.flatnonzero(~done & ~on_top)).size:
            own, side = live[uphill], np.sign(right - left)[uphill] + (right == left)[uphill]
            # Newton's step may overshoot a cliff, or creep down one, so others are tried too.
            newton = np.clip(np.abs(step[uphill, None]), 1.5, 1e6)
            moves = np.hstack([newton**_POWERS, 3 * newton]) * (side * s[uphill])[:, None]
            best = _heights(f, x[uphill, None] + moves, own).argmax(axis=1)
            move = moves[np.arange(len(own)), best]
            centre[own] = x[uphill] + move
            scale[own] = np.fmax(scale[own], np.abs(move) / np.where(best == 3, 8, 2))
        if not (live := live[~done]).size:
            break
    return Peaks(centre, scale, height)


class Survey(NamedTuple):
    """A sorted row of knots for each function, and the place and spread of its highest peak."""

    knots: Array
    centre: Array
    scale: Array


def survey(f: Integrand, starts: Array, scales: Array) -> Survey:
    """Find each function's peaks, and step from them to where it is spent.

    ``starts`` has a row for each place where a peak may lie, and a column for each function.
    """
    starts, scales = np.broadcast_arrays(starts, scales)
    count = starts.shape[1]

    def of_start(x: Array, start: Array) -> Array:
        return f(x, start % count)

    found = peaks(of_start, starts.ravel(), scales.ravel())
    centre, scale, height = (v.reshape(starts.shape) for v in found)
    best = height.argmax(axis=0), np.arange(count)
    alike = (np.abs(centre - centre[best]) < 2 * scale[best]) & (scale > scale[best] / 3)
    least = height[best] + np.log(_FIRST_STEP * scale[best]) - DEPTH
    walks = (height + np.log(_FIRST_STEP * scale) > least) & ~alike
    walks[best] = True
    live, owner = np.flatnonzero(walks), np.tile(best[1], len(starts))
    knots = [np.where(walks, centre, centre[best]).ravel()]
    steps = _FIRST_STEP * scale.reshape(-1, 1) * np.array([-1.0, 1.0])
    ends, going = np.repeat(knots[0][:, None], 2, axis=1), np.ones((len(live), 2), bool)
    while live.size:
        x = np.clip(knots[0][live, None] + steps[live], -_FARTHEST, _FARTHEST)
        ends[live] = np.where(going, x, ends[live])
        # In a heavy tail the mass falls more slowly than the density.
        log_mass = _heights(f, ends[live], owner[live]) + np.log(np.abs(steps[live]))
        going &= log_mass > least[owner[live], None]
        going &= np.abs(x) < _FARTHEST
        knots += list(ends.T.copy())
        live, going, steps = live[going.any(axis=1)], going[going.any(axis=1)], 2 * steps
    return Survey(np.sort(np.reshape(knots, (-1, count)).T, axis=1), centre[best], scale[best])


class Nodes(NamedTuple):
    """A rule for many integrals: each node's integral, its place, and the log of its term."""

    owner: Array
    x: Array
    logs: Array

    def where(self, index: Array) -> "Nodes":
        """Select some nodes."""
        return Nodes(*(field[index] for field in self))

    def totals(self, count: int) -> Array:
        """Give the log of each integral."""
        top = np.full(count, -1e300)
        np.maximum.at(top, self.owner, self.logs)
        return top + np.log(np.bincount(self.owner, np.exp(self.logs - top[self.owner]), count))


def joined(parts: list[Nodes]) -> Nodes:
    """Put rules together."""
    return Nodes(*map(np.concatenate, zip(*parts, strict=True)))


def gauss(f: Integrand, knots: Array, tolerance: float = 1e-8) -> Nodes:
    """Give Gauss and Legendre's rule between the knots, on cells that are halved until it holds.

    It holds under a smooth change of weight too, since no cell is wide beside the bend of its log.
    """
    owner, column = np.nonzero(np.diff(knots, axis=1) > 0)
    left, right = knots[owner, column], knots[owner, column + 1]
    top, kept = np.full(len(knots), -1e300), []
    for _ in range(60):
        middle, half = (left + right) / 2, (right - left) / 2
        x = middle[:, None] + half[:, None] * _NODES
        heights = _heights(f, x, owner)
        logs = heights + np.log(half[:, None] * _WEIGHTS)
        greatest = logs.max(axis=1)
        np.maximum.at(top, owner, greatest)
        share = np.exp(greatest - top[owner])
        # A cell's ends may be far higher than its nodes, if it is steep.
        series = np.maximum(heights - heights.max(axis=1, keepdims=True), -1e6) @ _TO_SERIES
        slope, bend, rough = (np.abs(series[:, k]).max(axis=1) for k in ([1], [2], [-2, -1]))
        noise = 1e-11 * np.abs(greatest) + 1e-14 * slope * np.abs(middle) / half
        error = np.maximum(np.minimum(rough - noise, 1), np.minimum(slope / 20, 1) ** 20)
        matters = greatest + slope / 20 > top[owner] - DEPTH + 10
        split = matters & ((share * error > tolerance) | (bend > 2 + noise) | (slope > 40 + noise))
        split &= (half > 1e-14 * np.abs(middle)) & (greatest > -1e12)
        rows = np.broadcast_to(owner[:, None], x.shape)
        kept.append(Nodes(*(v[~split].ravel() for v in (rows, x, logs))))
        if not split.any():
            return joined(kept)
        if split.sum() > 500 * len(knots):
            break
        owner, middle = np.tile(owner[split], 2), middle[split]
        left, right = np.append(left[split], middle), np.append(middle, right[split])
    raise Unsure(
        "An integral must converge, but this one is too rough, or too narrow for floating point. "
        "Centre or rescale the data."
    )


def condensed(x: Array, weights: Array, size: int) -> tuple[Array, Array]:
    """Replace weighted points by a few that have the same first moments (Golub and Welsch)."""
    if len(x) <= size or not np.ptp(x) > 0:
        return x, weights
    centre, spread = (x.max() + x.min()) / 2, np.ptp(x) / 2
    t = (x - centre) / spread
    basis, _ = np.linalg.qr(np.sqrt(weights)[:, None] * legendre.legvander(t, size - 1))
    nodes, vectors = np.linalg.eigh(basis.T * t @ basis)
    return np.clip(centre + spread * nodes, x.min(), x.max()), weights.sum() * vectors[0] ** 2


def draw_between(f: Integrand, knots: Array, rng: Generator) -> Array:
    """Draw once from each density, by rejection under steps that the knots of a survey give."""
    shares, everyone = np.arange(4) / 4, np.arange(len(knots))
    cuts = (knots[:, :-1, None] + np.diff(knots)[:, :, None] * shares).reshape(len(knots), -1)
    cuts = np.column_stack([cuts, knots[:, -1]])
    heights = _heights(f, cuts, everyone)
    roofs = np.maximum(heights[:, :-1], heights[:, 1:]) + 0.3  # a peak lies only near its knot
    areas = np.cumsum(np.exp(roofs - roofs.max(axis=1, keepdims=True)) * np.diff(cuts), axis=1)
    found, live = cuts[everyone, heights.argmax(axis=1)], everyone[areas[:, -1] > 0]
    for _ in range(10_000):
        if not live.size:
            return found
        step = np.sum(areas[live] < areas[live, -1:] * rng.random((len(live), 1)), axis=1)
        found[live] = rng.uniform(cuts[live, step], cuts[live, step + 1])
        margin = _heights(f, found[live, None], live)[:, 0] - roofs[live, step]
        live = live[margin < -rng.exponential(size=len(live))]
    raise Unsure("A density must be smooth to be drawn from, but this one is not. Use sample().")
