"""Find a log density's mode and scales from its gradient alone, whatever the units."""

from collections.abc import Callable

import numpy as np

from ...numerics import Array

type Density = Callable[[Array], tuple[float, Array]]
"""Maps a point to its log density and gradient."""


def standardise(density: Density, start: Array) -> tuple[Array, Array, float]:
    """Give the mode, a matrix F with which mode + F z is nearly standard normal, and the height.

    This is Newton's method in coordinates that are whitened again at each step, so that its
    differences stay sound from a spread of 1e-9 to one of 1e9.
    """
    u, factor = np.array(start, float), np.diag(np.maximum(1e-6 * np.abs(start), 1.0))
    height, gradient = density(u)
    if not np.isfinite(height):
        return u, factor, -np.inf
    for _ in range(200):
        slopes = np.array([density(u + step)[1] - density(u - step)[1] for step in 0.01 * factor.T])
        hessian = -slopes @ factor / 0.02
        if not np.isfinite(hessian).all():
            factor = factor / 100
            continue
        # Equal diagonals first, so that the eigenvalues of unlike units keep their digits.
        scales = np.clip(np.abs(np.diag(hessian)), 1e-4, np.inf) ** -0.5
        sizes, axes = np.linalg.eigh((hessian + hessian.T) / 2 * scales * scales[:, None])
        change = scales[:, None] * (axes * np.maximum(np.abs(sizes), 1e-8) ** -0.5) @ axes.T
        factor = factor @ change
        whitened = gradient @ factor
        u, height, gradient, moved = _climb(density, u, height, gradient, factor @ whitened)
        if np.abs(change - np.eye(len(u))).max() < 0.1 and (
            np.abs(whitened).max() < 0.05 or not moved
        ):
            break
    return u, factor, height


def _climb(
    density: Density, u: Array, height: float, gradient: Array, step: Array
) -> tuple[Array, float, Array, bool]:
    """Shorten a step until it goes uphill, or lengthen it while it does."""
    for shrunk in range(60):
        if (found := density(u + step))[0] > height and np.isfinite(found[1]).all():
            while (
                not shrunk
                and (further := density(u + 2 * step))[0] > found[0]
                and np.isfinite(further[1]).all()
            ):
                step, found = 2 * step, further
            return u + step, *found, True
        step = step / 3
    return u, height, gradient, False
