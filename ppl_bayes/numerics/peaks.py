"""The local maxima of many functions at once, with the shape of each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from . import Array

type Field = Callable[[Array, Array], Array]
"""Maps points (problem, point, coordinate), and each problem's number, to log values."""

_LENGTHS = 4.0 ** np.arange(-5, 5)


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
        z = np.linalg.inv(self.factor) @ (u - self.centre[..., None, :]).mT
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


def on_ridges(centre: Array, factor: Array, slope: Array, gap: Array) -> tuple[Array, Array]:
    """Give the top, and the spreads, of each peak where a linear function is raised by ``gap``.

    Each top is on the peak's ridge, as far as that can be trusted to be straight.
    """
    whitened = np.vecmat(slope, factor)
    spread = np.linalg.norm(whitened, axis=-1, keepdims=True)
    z = np.clip(gap[..., None] / spread, -10, 10)
    tops = centre + np.nan_to_num(z * np.matvec(factor, whitened) / spread)
    return tops, np.broadcast_to(np.linalg.norm(factor, axis=-1), tops.shape)
