"""Many integrals over one to four dimensions at once, by the trapezoid rule around each peak.

Each peak has a lattice of its own, in coordinates that are whitened there and stretched by a sinh,
so that a power-law tail decays exponentially. A lattice spreads until its edge holds nothing, and
is refined until its odd and even nodes agree. No node is computed twice.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy import special

from . import Array, Numbers
from .batches import chunks
from .peaks import Field, Peaks
from .special import log_sum

MOST_DIMENSIONS = 4
# By dimension: the disagreement allowed at twice the step, whose square is the error of a smooth
# integrand; and the most nodes for one integral.
_TOLERANCE = (0.0, 1e-7, 1e-6, 1e-4, 1e-3)
_MOST_NODES = (1, 2**14, 2**21, 2**21, 2**22)
_AT_ONCE = 2**17
_HELD = 2**20  # values on one lattice, beyond which its problems are taken in halves
_FARTHEST = 600.0


class Effort(NamedTuple):
    """The least disagreement that is asked for, and the most nodes that one integral may have."""

    tolerance: float = 0.0
    nodes: float = np.inf


_FULL = Effort()


def stretched(t: Array) -> Array:
    """Give the whitened coordinates of a lattice's points."""
    return 2 * np.sinh(t / 2)


@dataclass(frozen=True)
class Lattice:
    """One peak's share of some integrands, on a grid of the stretched coordinates t."""

    f: Field
    peaks: Peaks
    which: int
    rows: Array  # the problems
    step: Array
    first: Array  # each axis's first node, in steps
    logs: Array  # (problem, *grid): the log integrand for a unit of t
    known: Array  # (*grid): where that has been computed

    @classmethod
    def around(cls, f: Field, peaks: Peaks, which: int) -> Iterator[Self]:
        """Start with the nodes that a normal law would need, for runs of the problems."""
        size = peaks.centre.shape[-1]
        step, half, radius = (0.25, 20, 12.0) if size == 1 else (0.5, 8, 7.0 if size == 2 else 5.0)
        squares = stretched(step * np.arange(-half, half + 1)) ** 2
        ball = reduce(np.add.outer, [squares] * size) <= radius**2
        live = np.flatnonzero(np.isfinite(peaks.height[which]))
        steps, first = np.full(size, step), np.full(size, -half)
        for part in chunks(live.shape, 1 + _AT_ONCE // ball.size):
            logs, known = np.full((len(part), *ball.shape), -np.inf), np.zeros_like(ball)
            yield cls(f, peaks, which, live[part], steps, first, logs, known).filled(ball)

    def of(self, chosen: Array | slice) -> Self:
        """Keep some of the problems."""
        return replace(self, rows=self.rows[chosen], logs=self.logs[chosen])

    def places(self, cells: Sequence[Array]) -> Array:
        """Give t at some nodes, from their positions along each axis."""
        return (np.stack(cells, axis=-1) + self.first) * self.step

    def points(self, t: Array) -> Array:
        """Give each problem's points."""
        centre, factor, _ = (field[self.which, self.rows] for field in self.peaks)
        return centre[:, None] + stretched(t) @ factor.mT

    def at(self, t: Array) -> Array:
        """Give each problem's log integrand, for a unit of t."""
        peaks, u = Peaks(*(field[:, self.rows] for field in self.peaks)), self.points(t)
        volume = np.linalg.slogdet(peaks.factor[self.which])[1][:, None]
        log = self.f(u, self.rows) + np.log(np.cosh(t / 2)).sum(axis=-1) + volume
        if np.isfinite(peaks.height[1:]).any():  # each point is shared among the peaks
            claims = peaks.height[..., None] - 6 * np.log1p(peaks.distances(u) / 12)
            log = log + claims[self.which] - log_sum(claims)
        return np.fmax(log, -np.inf)

    def filled(self, wanted: Array) -> Self:
        """Compute some more nodes."""
        flat, logs = np.flatnonzero(wanted & ~self.known), self.logs.copy()
        t = self.places(np.unravel_index(flat, wanted.shape))
        for part in chunks((len(t),), 1 + _AT_ONCE // len(self.rows)):
            logs.reshape(len(logs), -1)[:, flat[part]] = self.at(t[part])
        return replace(self, logs=logs, known=self.known | wanted)

    @cached_property
    def total(self) -> Array:
        """Each log integral."""
        return log_sum(self.logs[:, self.known], axis=1) + np.log(self.step).sum()

    @cached_property
    def edge(self) -> Array:
        """The nodes that have a neighbour which is not known."""
        outside = _near(np.pad(~self.known, 1, constant_values=True), 1)
        return self.known & outside[(slice(1, -1),) * self.known.ndim]

    def above(self, level: Array) -> Array:
        """Mark the nodes where some problem is above its level."""
        return (level < self.logs.T).T.any(axis=0)

    def widened(self, marked: Array, width: int) -> tuple[Self, Array]:
        """Make room for so many steps from some nodes, and mark the nodes there."""
        ends = [(int(axis.min()), int(axis.max())) for axis in np.nonzero(marked)]
        pads = [
            (max(width - low, 0), max(high + width + 1 - size, 0))
            for (low, high), size in zip(ends, marked.shape, strict=True)
        ]
        first, known = self.first - [before for before, _ in pads], np.pad(self.known, pads)
        logs = np.pad(self.logs, [(0, 0), *pads], constant_values=-np.inf)
        wanted = _near(np.pad(marked, pads), width)
        return replace(self, first=first, logs=logs, known=known), wanted

    def halved(self, axes: Array, marked: Array) -> tuple[Self, Array]:
        """Halve the step along some axes, and mark the new nodes beside some old ones."""
        ways = 1 + axes
        old = tuple(slice(None, None, way) for way in ways)
        known, wanted = np.zeros((2, *(ways * self.known.shape - axes)), bool)
        logs = np.full((len(self.rows), *known.shape), -np.inf)
        known[old], wanted[old], logs[:, *old] = self.known, marked, self.logs
        for axis in np.flatnonzero(axes).tolist():
            wanted = _near(wanted, 1, [axis])
        finer = replace(self, step=self.step / ways, first=self.first * ways)
        return replace(finer, logs=logs, known=known), wanted

    def fits(self, wanted: Array, nodes: float) -> bool:
        """Say whether some more nodes are within the limits."""
        most = _MOST_NODES[self.known.ndim]
        reach = np.maximum(-self.first, self.first + self.known.shape) * self.step
        within = np.count_nonzero(wanted | self.known) <= min(nodes, most)
        return bool(within and wanted.size <= 4 * most and reach.max() <= _FARTHEST)

    def unevenness(self) -> Array:
        """Give the share by which the odd and even nodes of each axis differ."""
        shares = np.nan_to_num(np.exp(self.logs.T - self.total).T) * self.step.prod()
        # A ridge across the axes shows only on a chequerboard, so every pattern of signs is tried.
        for size in self.known.shape:
            signs = np.stack([np.ones(size), (-1.0) ** np.arange(size)], axis=1)
            shares = np.moveaxis(shares, 1, -1) @ signs
        patterns = (np.abs(shares).take(1, axis) for axis in range(1, shares.ndim))
        return np.stack([own.reshape(len(own), -1).max(axis=1) for own in patterns], axis=1)


def _near(marked: Array, width: int, axes: Sequence[int] | None = None) -> Array:
    """Mark what is within so many steps of a mark, along any one axis."""
    from scipy.ndimage import maximum_filter1d

    along = range(marked.ndim) if axes is None else axes
    return reduce(np.logical_or, (maximum_filter1d(marked, 2 * width + 1, axis) for axis in along))


def _settled(
    lattice: Lattice, floor: Array, effort: Effort, rounds: int = 0
) -> Iterator[tuple[Lattice, Array]]:
    """Give each problem's last lattice, with the relative error that is left there."""
    size = lattice.known.ndim
    while True:
        if lattice.logs.size > _HELD and len(lattice.rows) > 1:
            for half in np.array_split(np.arange(len(lattice.rows)), 2):
                yield from _settled(lattice.of(half), floor, effort, rounds)
            return
        total, least = lattice.total, floor[lattice.rows]
        slack = np.exp(np.clip(least - total, 0, 50)) + 1e-7 * np.abs(total)
        allowed = max(_TOLERANCE[size], effort.tolerance) * np.fmin(slack, 1e30)
        heavy = lattice.above(total + np.log(allowed * 10.0 ** -(2 + max(size, 2) / 2)))
        if (short := heavy & lattice.edge).any():
            rounds += 1
            width = rounds * int(0.5 / lattice.step.max()) if size < 3 else rounds // 4
            larger, wanted = lattice.widened(short, 1 + width)
        else:
            uneven = lattice.unevenness()
            coarse = uneven > allowed[:, None]
            if (done := ~coarse.any(axis=1)).any():
                yield lattice.of(done), uneven[done].max(axis=1) / 3
            if done.all():
                return
            lattice = lattice.of(~done)
            larger, wanted = lattice.halved(coarse.any(axis=0), heavy)
        if not larger.fits(wanted, effort.nodes):
            spilt = np.exp(lattice.logs[:, lattice.edge].max(axis=1) - lattice.total)
            yield lattice, np.fmax(10 * spilt, lattice.unevenness().max(axis=1) / 3)
            return
        lattice = larger.filled(wanted)


def log_integrals(
    f: Field,
    peaks: Peaks,
    floor: Numbers = -np.inf,
    effort: Effort = _FULL,
    kept: list[Lattice] | None = None,
) -> Array:
    """Integrate ``exp(f)`` over all space; nan where that does not converge.

    An integral whose log is below ``floor`` needs only the absolute accuracy that one there has.
    The last lattices are added to ``kept``.
    """
    least = np.maximum(floor, peaks.log_mass[0] - 2)
    totals, errors = np.full(peaks.height.shape, -np.inf), np.zeros(peaks.height.shape)
    for which in range(len(totals)):
        for start in Lattice.around(f, peaks, which):
            for lattice, error in _settled(start, least, effort):
                totals[which, lattice.rows], errors[which, lattice.rows] = lattice.total, error
                if kept is not None:
                    kept.append(lattice)
    total = log_sum(totals)
    error = np.sum(errors * np.nan_to_num(np.exp(totals - np.maximum(total, floor))), axis=0)
    allowed = max(1e-5, effort.tolerance, _TOLERANCE[peaks.centre.shape[-1]])
    return np.where(error <= allowed + 1e-13 * np.abs(total), total, np.nan)


def nodes_of(lattices: Sequence[Lattice]) -> tuple[Array, Array, Array]:
    """List the nodes of some lattices: their points, their problems and their log weights."""
    found = []
    for lattice in lattices:
        u = lattice.points(lattice.places(np.nonzero(lattice.known)))
        logs = lattice.logs[:, lattice.known] + np.log(lattice.step).sum()
        found.append((np.concatenate(u), lattice.rows.repeat(u.shape[1]), logs.ravel()))
    points, problems, log_weights = map(np.concatenate, zip(*found, strict=True))
    return points, problems, log_weights


def draws_from(lattices: Sequence[Lattice], count: int, rng: Generator) -> tuple[Array, Array]:
    """Draw points and problems exactly, by rejection under a step on each cell."""
    from scipy.ndimage import maximum_filter

    pieces = [each.of(slice(i, i + 1)) for each in lattices for i in range(len(each.rows))]
    shares, found = special.softmax([each.total[0] for each in pieces]), []
    counts = rng.multinomial(count, shares)
    for wanted, lattice in zip(counts, pieces, strict=True):
        if not wanted:
            continue
        roof = maximum_filter(lattice.logs[0], 3, mode="nearest") + 0.2
        cumulative = np.cumsum(np.exp(roof - lattice.total))
        rate = 1 / (cumulative[-1] * lattice.step.prod())
        while wanted:
            tries = min(int(1.1 * wanted / rate) + 20, _AT_ONCE)
            chosen = np.searchsorted(cumulative, rng.random(tries) * cumulative[-1])
            t = lattice.places(cells := np.unravel_index(chosen, roof.shape))
            t += lattice.step * (rng.random(t.shape) - 0.5)
            under = lattice.at(t)[0] > roof[cells] - rng.exponential(size=tries)
            found.append(lattice.points(t[under][:wanted])[0])
            wanted -= len(found[-1])
    order, problems = rng.permutation(count), [each.rows[0] for each in pieces]
    return np.concatenate(found)[order], np.repeat(problems, counts)[order]
