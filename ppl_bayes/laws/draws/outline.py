"""The density from draws as a picture should show it: with no feature that the draws do not need.

The estimate behind p-values follows every cluster of draws, such as a chain's stay in a tail.
"""

import numpy as np

from ...numerics import Array, Function
from ...numerics.warp import Link
from ..univariate import Univariate
from .draws import Draws
from .smoothed import Smoothed

_SHARES = 0.6, 0.4, 0.25, 0.15, 0.08, 0.04  # of the draws, that a local parabola may span
_POINTS = 120


def outline(law: Univariate) -> Function:
    """Give the log density to draw. It is the law's own, unless that is estimated from draws."""
    if not isinstance(law, Draws) or law.tally.step:
        return law.logpdf
    pieces = law.tally.pieces
    curves = [found for piece in pieces if (found := _smoothest(law, piece, law.tally.efficiency))]

    def log_density(x: Array) -> Array:
        logs = law.logpdf(x)
        for link, u, smooth, rough in curves:
            ends, at = link.inverse(u[[0, -1]]), link.forward(x)
            inside = (x >= ends[0]) & (x <= ends[1])
            joined = logs + np.interp(at, u, smooth - rough) * (len(pieces) == 1)
            logs = np.where(inside, np.interp(at, u, smooth), np.fmax(joined, -np.inf))
        return logs

    return log_density


def _smoothest(
    law: Draws, piece: Smoothed, efficiency: float
) -> tuple[Link, Array, Array, Array] | None:
    """Smooth one stretch as widely as keeps its distribution function with that of the draws."""
    # Toward a bound a tail or a pole is a power, and so is straight on the link's scale.
    lower, upper = (
        far if end == "wall" else bound
        for end, bound, far in zip(piece.ends, law.bounds, (-np.inf, np.inf), strict=True)
    )
    link, count = Link(lower, upper), len(piece.draws)
    draws = link.forward(piece.draws)
    if not np.isfinite(draws).all():
        return None
    ranks, spare = np.linspace(0, count - 1, _POINTS).astype(int), count // 2000
    u = np.union1d(draws[ranks], np.linspace(draws[spare], draws[-1 - spare], _POINTS))
    x, widths = link.inverse(u), np.gradient(u)
    rough = law.logpdf(x)
    if not np.isfinite(rough).all():
        return None
    gaps, below = u - u[:, None], np.searchsorted(draws, u) / count
    distances = np.sort(np.abs(draws[ranks] - u[:, None]), axis=1)

    def misfit(logs: Array) -> tuple[float, float]:
        """Give Kuiper's distance from the draws, and the log of the curve's area."""
        heights = np.exp(logs - logs.max()) * link.slope(x)
        masses = np.append(0, np.cumsum((heights[1:] + heights[:-1]) / 2 * np.diff(u)))
        return np.ptp(masses / masses[-1] - below), np.log(masses[-1]) + logs.max()

    noise = (count * efficiency) ** -0.5
    allowed = max(1.5 * noise, misfit(rough)[0] + 0.5 * noise)
    for share in _SHARES:
        z = gaps / np.maximum(distances[:, [int(share * _POINTS)]], 1e-300)
        smooth = _local_parabolas(
            z, rough, widths * np.exp(np.minimum(rough - np.median(rough), 0) / 4)
        )
        distance, log_area = misfit(smooth)
        if distance < allowed:
            return link, u, smooth - log_area + np.log(count / law.values.size), rough
    return None


def _local_parabolas(z: Array, y: Array, weights: Array) -> Array:
    """Fit a parabola to y around each row's 0, with a normal kernel, and give its height there."""
    z = np.clip(z, -20, 20)
    weights = weights * np.exp(-2 * z**2)
    powers = np.stack([np.ones_like(z), z, z**2], axis=1)
    weighted = powers * weights[:, None]
    return np.matvec(np.linalg.pinv(weighted @ powers.mT, hermitian=True), weighted @ y)[:, 0]
