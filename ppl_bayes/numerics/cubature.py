"""Many integrals over one to four dimensions at once, by the trapezoid rule around each peak.

Each peak has a lattice of its own, in coordinates that are whitened there and stretched by a sinh,
so that a power-law tail decays exponentially. A lattice grows until its faces hold nothing, and
is refined until its odd and even nodes agree.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import special

from . import Array, Numbers
from .batches import chunks
from .special import log_sum

type Field = Callable[[Array, Array], Array]
"""Maps points (problem, point, coordinate), and each problem's number, to log values."""

MOST_DIMENSIONS = 4
# By dimension: the disagreement allowed at twice the step, whose square is the error of a smooth
# integrand; and the most nodes for one integral.
_TOLERANCE = (0.0, 1e-7, 1e-6, 1e-4, 1e-3)
_MOST_NODES = (1, 2**14, 2**21, 2**21, 2**23)
_LENGTHS = 4.0 ** np.arange(-5, 5)
_AT_ONCE = 2**17


class Peaks(NamedTuple):
    """Local maxima. ``centre + factor @ z`` is nearly standard normal in z around each."""

    centre: Array
    factor: Array
    height: Array

    @property
    def log_mass(self) -> Array:
        """Laplace's approximation to each peak's integral, less a constant."""
        return np.fmax(self.height + np.linalg.slogdet(self.factor)[1], -np.inf)

    def distances(self, u: Array) -> Array:
        """Give the squared whitened distance of points (..., point, coordinate) from each."""
        z = np.linalg.solve(self.factor, np.swapaxes(u - self.centre[..., None, :], -1, -2))
        return np.square(z).sum(axis=-2)


def climb(f: Field, start: Array, scale: Array, owner: Array) -> Peaks:
    """Find a peak from each row of ``start``, by Newton's method on differences.

    The coordinates are whitened again at each step, so the differences suit any units.
    """
    size = start.shape[1]
    unit = np.eye(size)
    pairs = [(i, j) for i in range(size) for j in range(i)]
    diagonal = np.array([unit[i] + unit[j] for i, j in pairs]).reshape(-1, size)
    stencil = 0.1 * np.concatenate([unit, diagonal, -unit, -diagonal])
    u, factor = np.array(start, float), np.broadcast_to(scale, start.shape)[..., None] * unit
    height = np.fmax(f(u[:, None], owner)[:, 0], -np.inf)
    live = np.flatnonzero(np.isfinite(height))
    for _ in range(100):
        if not live.size:
            break
        around = f(u[live, None] + stencil @ factor[live].mT, owner[live]) - height[live, None]
        ahead, behind = np.split(around, 2, axis=1)
        slope, bend = (ahead - behind)[:, :size] / 0.2, -(ahead + behind) / 0.01
        hessian = bend[:, :size, None] * unit
        for k, (i, j) in enumerate(pairs):
            hessian[:, i, j] = hessian[:, j, i] = (bend[:, size + k] - bend[:, i] - bend[:, j]) / 2
        wild = ~np.isfinite(around).all(axis=1)
        hessian[wild], slope[wild] = 1e4 * unit, 0.0
        sizes, axes = np.linalg.eigh(hessian)
        noise = 1e-12 * np.abs(height[live, None])  # differences of large values tell no more
        change = axes * np.clip(np.abs(sizes) - noise, 1e-2, 1e6)[:, None] ** -0.5
        factor[live] = factor[live] @ change
        whitened = np.vecmat(slope, change)
        newton = np.matvec(
            factor[live],
            whitened / np.maximum(1, np.abs(whitened).max(axis=1, keepdims=True) / 1e3),
        )
        trials = u[live, None] + _LENGTHS[:, None] * newton[:, None]
        heights = np.fmax(f(trials, owner[live]), -np.inf)
        best = heights.argmax(axis=1)
        gain = heights[np.arange(len(live)), best] - height[live]
        better = (gain > 0) & (gain < np.inf)
        u[live[better]] = trials[better, best[better]]
        height[live[better]] += gain[better]
        shaped = (np.abs(np.log(np.abs(sizes))) < 0.7).all(axis=1) | (noise[:, 0] > 1)
        live = live[
            ~(shaped & (gain < 1e-3 + noise[:, 0]))
            & (np.abs(factor[live]).max(axis=(1, 2)) < 1e140)
        ]
    broken = ~(np.abs(np.linalg.det(factor / np.abs(factor).max(axis=2, keepdims=True))) > 1e-14)
    factor[broken], height[broken] = unit, -np.inf
    # Of all the factors take the triangular one, so that a funnel lies along the lattice.
    return Peaks(u, np.linalg.qr(factor.mT, mode="r").mT, height)


def distinct_peaks(f: Field, starts: Array, scales: Array) -> Peaks:
    """Climb from starts (start, problem, coordinate). A repeated or slight peak has no height."""
    ways, count, size = starts.shape
    flat = np.broadcast_to(scales, starts.shape).reshape(-1, size)
    found = climb(f, starts.reshape(-1, size), flat, np.tile(np.arange(count), ways))
    order = np.argsort(-found.log_mass.reshape(ways, count), axis=0) * count + np.arange(count)
    peaks = Peaks(*(field[order] for field in found))
    slight = peaks.log_mass < peaks.log_mass[0] - 30
    for k in range(1, ways):
        near = (
            Peaks(*(field[:k] for field in peaks)).distances(peaks.centre[k][:, None])[..., 0] < 1
        )
        peaks.height[k, near.any(axis=0) | slight[k]] = -np.inf
    return Peaks(
        *(field[np.isfinite(peaks.height).any(axis=1) | (np.arange(ways) == 0)] for field in peaks)
    )


@dataclass(frozen=True)
class _Lattice:
    """One peak's share of some integrands, on a grid of the stretched coordinates t."""

    f: Field
    peaks: Peaks
    which: int
    step: Array
    reach: Array  # (axis, side)

    @cached_property
    def axes(self) -> list[Array]:
        return [
            h * np.arange(-(a // h), b // h + 1)
            for h, (a, b) in zip(self.step, self.reach, strict=True)
        ]

    @property
    def size(self) -> int:
        return prod(map(len, self.axes))

    def at(self, t: Array, rows: Array) -> tuple[Array, Array]:
        """Give the points for each problem, and the log integrand there for a unit of t."""
        peaks = Peaks(*(field[:, rows] for field in self.peaks))
        centre, factor, _ = (field[self.which] for field in peaks)
        u = centre[:, None] + 2 * np.sinh(t / 2) @ factor.mT
        log = (
            self.f(u, rows)
            + np.log(np.cosh(t / 2)).sum(axis=-1)
            + np.linalg.slogdet(factor)[1][:, None]
        )
        if np.isfinite(peaks.height[1:]).any():  # each point is shared among the peaks
            claims = peaks.height[..., None] - 6 * np.log1p(peaks.distances(u) / 12)
            log = log + claims[self.which] - log_sum(claims)
        return u, np.fmax(log, -np.inf)

    def values(self, rows: Array) -> Array:
        """Give the log integrand on the whole grid, with an axis for the problems first."""
        t = np.stack(np.meshgrid(*self.axes, indexing="ij"), axis=-1).reshape(self.size, -1)
        logs = [self.at(t[part], rows)[1] for part in chunks((self.size,), _AT_ONCE)]
        return np.concatenate(logs, axis=1).reshape(len(rows), *map(len, self.axes))

    def sums(self, rows: Array) -> tuple[Array, Array, Array]:
        """Give each log integral, the share on each face, and each axis's odd-even difference."""
        logs, dims = self.values(rows), range(1, len(self.axes) + 1)
        total = log_sum(logs.reshape(len(rows), -1), axis=1)
        shares = np.nan_to_num(np.exp(logs.T - total).T)
        profiles = [shares.sum(axis=tuple(d for d in dims if d != axis)) for axis in dims]
        faces = np.stack(
            [p[:, [0, -1]] / h for p, h in zip(profiles, self.step, strict=True)], axis=1
        )
        # A ridge across the axes shows only on a chequerboard, so every pattern of signs is tried.
        for axis in self.axes:
            signs = np.stack([np.ones(len(axis)), (-1.0) ** np.arange(len(axis))], axis=1)
            shares = np.moveaxis(shares, 1, -1) @ signs
        patterns = (np.abs(shares).take(1, axis).reshape(len(rows), -1) for axis in dims)
        uneven = np.stack([own.max(axis=1) for own in patterns], axis=1)
        return total + np.log(self.step).sum(), faces, uneven


def _converged(f: Field, peaks: Peaks, which: int, floor: Array) -> tuple[Array, Array, _Lattice]:
    """Give one peak's log integrals, their disagreements, and the last lattice."""
    count, size = peaks.centre.shape[1:]
    lattice = _Lattice(
        f, peaks, which, np.full(size, 0.25 if size < 3 else 0.5), np.full((size, 2), 5.0)
    )
    total, error = np.full(count, -np.inf), np.zeros(count)
    live = np.flatnonzero(np.isfinite(peaks.height[which]))
    while live.size:
        runs = [
            lattice.sums(live[part]) for part in chunks(live.shape, 1 + _AT_ONCE // lattice.size)
        ]
        total[live], faces, uneven = map(np.concatenate, zip(*runs, strict=True))
        slack = np.exp(np.clip(floor[live] - total[live], 0, 50)) + 1e-7 * np.abs(total[live])
        allowed = (_TOLERANCE[size] * slack)[:, None]
        short, coarse = faces > 1e-3 * allowed[..., None], uneven > allowed
        error[live] = np.maximum(faces.max(axis=(1, 2)), uneven.max(axis=1) / 3)
        unfinished = short.any(axis=(1, 2)) | coarse.any(axis=1)
        if not (live := live[unfinished]).size:
            break
        step = lattice.step / np.where(coarse.any(axis=0) & ~short.any(axis=(0, 2)), 2, 1)
        finer = replace(
            lattice, step=step, reach=lattice.reach * np.where(short.any(axis=0), 1.5, 1)
        )
        if finer.size > _MOST_NODES[size] or finer.reach.max() > 600:
            break
        lattice = finer
    return total, error, lattice


def log_integrals(f: Field, peaks: Peaks, floor: Numbers = -np.inf) -> Array:
    """Integrate ``exp(f)`` over all space; nan where that does not converge.

    An integral whose log is below ``floor`` needs only the absolute accuracy that one there has.
    """
    least = np.maximum(floor, peaks.log_mass[0] - 2)
    totals, errors, _ = zip(
        *(_converged(f, peaks, k, least) for k in range(len(peaks.height))), strict=True
    )
    total = log_sum(np.array(totals))
    error = np.sum(errors * np.nan_to_num(np.exp(totals - np.maximum(total, floor))), axis=0)
    allowed = max(1e-5, _TOLERANCE[peaks.centre.shape[-1]]) + 1e-13 * np.abs(total)
    return np.where(error <= allowed, total, np.nan)


def draws_from(f: Field, peaks: Peaks, count: int, rng: Generator) -> Array:
    """Draw exactly from one problem's density, by rejection under a step on each cell."""
    from scipy.ndimage import maximum_filter

    only, found = np.zeros(1, int), []
    pieces = [_converged(f, peaks, k, peaks.log_mass[0] - 2) for k in range(len(peaks.height))]
    totals = np.array([total[0] for total, _, _ in pieces])
    for wanted, (total, _, lattice) in zip(
        rng.multinomial(count, special.softmax(totals)), pieces, strict=True
    ):
        if not wanted:
            continue
        roof = maximum_filter(lattice.values(only)[0], 3, mode="nearest") + 0.2
        cumulative = np.cumsum(np.exp(roof - total))
        rate = 1 / (cumulative[-1] * lattice.step.prod())
        while wanted:
            tries = min(int(1.1 * wanted / rate) + 20, _AT_ONCE)
            cells = np.unravel_index(
                np.searchsorted(cumulative, rng.random(tries) * cumulative[-1]), roof.shape
            )
            t = np.stack([axis[i] for axis, i in zip(lattice.axes, cells, strict=True)], axis=-1)
            u, log = lattice.at(t + lattice.step * (rng.random(t.shape) - 0.5), only)
            found.append(u[0, log[0] > roof[cells] - rng.exponential(size=tries)][:wanted])
            wanted -= len(found[-1])
    return rng.permutation(np.concatenate(found))
