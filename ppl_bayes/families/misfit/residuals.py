"""The skewness and kurtosis of normal residuals, whose direction is uniform on a sphere."""

import numpy as np
from numpy.random import Generator

from ...laws.draws.draws import Draws, SizeRanked
from ...laws.formulas.derived import StudentT
from ...laws.univariate import Univariate
from ...numerics import Array, scalar
from ..capabilities import Discrepancy
from .leverage import Sums, sums_of_mean
from .meanings import KURTOSIS, SKEWNESS
from .pictures import Quantiles
from .reference import MOST_SIMULATED, Matched, matched, remembered, simulate

type _Laws = tuple[Univariate | None, Univariate | None]
"""None stands for a statistic that the design fixes, as pairs fix the skewness at 0."""

NAMES = ("skewness", "kurtosis")
ALL_EQUAL = "the residuals are all equal"
FIXED = "there are too few observations for each term"
_ENOUGH = 400  # independent residuals, for matched moments to hold


def shape_of_residuals(residuals: Array) -> dict[str, Discrepancy]:
    """Locate both, for residuals from a mean, which are overwritten."""
    if len(residuals) < 3:
        return dict.fromkeys(NAMES, Discrepancy.lacking())
    if not (size := np.ptp(residuals)):
        return dict.fromkeys(NAMES, Discrepancy.lacking(ALL_EQUAL))
    residuals /= size
    residuals /= np.sqrt(residuals @ residuals / len(residuals))
    return located(residuals, _from_a_mean(len(residuals)))


def located(residuals: Array, laws: _Laws) -> dict[str, Discrepancy]:
    """Locate both in their laws, centring the standardised residuals in place."""
    picture, each = Quantiles(residuals), (laws, shape(residuals), (SKEWNESS, KURTOSIS))
    return {
        name: Discrepancy(law, value, f"{name} of the residuals", meaning=meaning, picture=picture)
        if law
        else Discrepancy.lacking(FIXED)
        for name, law, value, meaning in zip(NAMES, *each, strict=True)
    }


def off(basis: Array, rows: Array) -> Array:
    """Give what is left of each row, once an orthonormal basis has fitted it."""
    return rows - (rows @ basis) @ basis.T


def directions(basis: Array, count: int, rng: Generator) -> Array:
    """Draw residuals of length 1."""
    rows = off(basis, rng.standard_normal((count, len(basis))))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def shape(rows: Array) -> Array:
    """Give the skewness and kurtosis along the last axis, centring the rows in place."""
    rows -= rows.mean(axis=-1, keepdims=True)
    squares, n = rows * rows, rows.shape[-1]
    variance = squares.sum(axis=-1) / n
    third, fourth = np.vecdot(squares, rows) / n, np.vecdot(squares, squares) / n
    return np.array([third / variance**1.5, fourth / variance**2]).T


def drawn_laws(n: int, skewness: Array, kurtosis: Array) -> _Laws:
    """Give the laws of simulated statistics."""
    return (
        SizeRanked.of(skewness) if np.ptp(skewness) > 1e-6 else None,
        Draws.of(kurtosis, (1, n - 2 + 1 / (n - 1))) if np.ptp(kurtosis) > 1e-6 else None,
    )


@remembered
def _from_a_mean(n: int) -> _Laws:
    if n > MOST_SIMULATED and (laws := large_laws(n, 1, sums_of_mean(n))):
        return laws
    return drawn_laws(n, *simulate(lambda count, rng: shape(rng.standard_normal((count, n))), n).T)


def large_laws(n: int, rank: int, sums: Sums) -> _Laws | None:
    """Match the moments, unless so few residuals carry a statistic that it must be simulated.

    The direction is independent of the length, so a moment of either ratio is that of its sum of
    powers over that of a χ² variable.
    """
    left, symmetric = n - rank, sums.odd < 1e-6
    if sums.effective < _ENOUGH or not (symmetric or sums.odd > 3 * _ENOUGH):
        return None
    _, chi4, chi6, chi8 = np.cumprod(left + np.arange(0.0, 8, 2))
    mean = 3 * n * sums.squares / chi4
    variance = n**2 * (sums.even - 72 * sums.squares**2 / chi4) / chi8
    # Each law has the shape that it has for this many independent values (Fisher, 1930). The
    # skewness has an excess kurtosis of 36 / m, like this t law, so a normal tail is too light.
    m = sums.effective
    symmetric_law = StudentT(mu=scalar(0), sigma=scalar(1), nu=scalar(4 + m / 6))
    skew = 6 * (m**2 - 5 * m + 2) / ((m + 7) * (m + 9))
    skew *= np.sqrt(6 * (m + 3) * (m + 5) / (m * (m - 2) * (m - 3)))
    return (
        None if symmetric else Matched.like(symmetric_law, 0.0, np.sqrt(n * sums.odd / chi6)),
        matched(mean, variance, skew * variance**1.5),
    )
