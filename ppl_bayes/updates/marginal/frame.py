"""The move and the scaling that make some draws nearly standard normal."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ...numerics import Array


@dataclass(frozen=True)
class Frame:
    """A point is ``centre + factor @ z``."""

    centre: Array
    factor: Array

    @classmethod
    def fitted(cls, points: Array, slopes: Array | None) -> Self:
        """Match the points' spread, or balance it against that of the log density's gradients.

        The second is exact for a normal law, from any points that outnumber the coordinates.
        """
        count, size = points.shape
        centre, spread = points.mean(axis=0), points.std(axis=0)
        spread = np.where(spread > 0, spread, 1.0)
        steepness = np.zeros(size) if slopes is None else slopes.std(axis=0)
        # Where the log density is straight, as between two walls, its slope says nothing.
        curved = np.isfinite(steepness) & (steepness * spread > 1e-6)
        scale = np.where(curved, np.sqrt(spread / np.where(curved, steepness, 1.0)), spread)
        x = (points - centre) / scale
        if slopes is not None and curved.all() and count > 1.5 * size:
            g = (slopes - slopes.mean(axis=0)) * scale
            # The factor F solves F F' cov(g) F F' = cov(x).
            root = _power(g.T @ g / count, 0.5)
            factor = np.linalg.solve(root, _power(root @ (x.T @ x / count) @ root, 0.25))
        else:
            factor = _power(x.T @ x / count, 0.5) if count > 20 * size else np.eye(size)
        return cls(centre, scale[:, None] * factor)

    def refined(self, points: Array) -> Self:
        """Move toward the points' own mean and covariance, as far as their two halves agree."""
        halves = np.array_split(self.standard(points), 2)
        means = [z.mean(axis=0) for z in halves]
        excess = [z.T @ z / len(z) - np.eye(z.shape[1]) for z in halves]
        diagonals = [np.diag(np.diag(each)) for each in excess]
        others = [each - diagonal for each, diagonal in zip(excess, diagonals, strict=True)]
        covariance = np.eye(len(self.centre)) + _agreed(*diagonals) + _agreed(*others)
        shift, stretch = _agreed(*means), _power(covariance, 0.5, floor=1e-3)
        return type(self)(self.centre + self.factor @ shift, self.factor @ stretch)

    @cached_property
    def log_volume(self) -> float:
        """The log of the factor's determinant."""
        return float(np.linalg.slogdet(self.factor)[1])

    def point(self, z: Array) -> Array:
        """Give the points that standard ones stand for."""
        return self.centre + z @ self.factor.T

    def standard(self, points: Array) -> Array:
        """Give the standard points."""
        lengths = np.linalg.norm(self.factor, axis=1)  # so that unlike units lose no digits
        offsets = (points - self.centre) / lengths
        return np.linalg.solve(self.factor / lengths[:, None], offsets.T).T


def _power(matrix: Array, power: float, floor: float = 1e-14) -> Array:
    """Raise a symmetric matrix to a power, with no eigenvalue below ``floor`` of their mean."""
    sizes, axes = np.linalg.eigh(matrix)
    typical = sizes.sum() / max(len(sizes), 1) or 1
    return (axes * np.maximum(sizes, floor * typical) ** power) @ axes.T


def _agreed(first: Array, second: Array) -> Array:
    """Shrink the mean of two independent estimates toward 0, by the share of it that is noise."""
    mean = (first + second) / 2
    return mean * np.clip(np.sum(first * second) / (np.sum(mean**2) or 1), 0, 1)
