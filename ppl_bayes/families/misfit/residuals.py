"""The skewness and kurtosis of normal residuals, whose direction is uniform on a sphere."""

from functools import lru_cache

import numpy as np
from numpy.random import Generator

from ...laws.draws.draws import Draws, SizeRanked
from ...laws.formulas.derived import StudentT
from ...laws.univariate import Univariate
from ...numerics import Array, scalar
from ..capabilities import Discrepancy
from .leverage import Sums, sums_of_design, sums_of_mean
from .reference import MOST_SIMULATED, Matched, matched, simulate

type _Laws = tuple[Univariate | None, Univariate | None]
"""None stands for a statistic that the design fixes, as pairs fix the skewness at 0."""

_NAMES = ("skewness", "kurtosis")
_ENOUGH = 400  # independent residuals, for matched moments to hold


def shape_of_residuals(
    residuals: Array, design: Array | None = None, to_basis: Array | None = None
) -> dict[str, Discrepancy]:
    """Locate both, for residuals from a mean, or from a design that ``to_basis`` makes orthonormal.

    ``residuals`` is overwritten.
    """
    n, rank = len(residuals), 1 if to_basis is None else to_basis.shape[1]
    if n - rank < 2:
        return dict.fromkeys(_NAMES, Discrepancy.lacking())
    if not (size := np.ptp(residuals)):
        return dict.fromkeys(_NAMES, Discrepancy.lacking("the residuals are all equal"))
    residuals /= size
    shape = _shape(residuals)
    if design is None or to_basis is None:
        laws = _from_a_mean(n)
    else:
        large = n > MOST_SIMULATED and _large(n, rank, sums_of_design(design, to_basis))
        laws = large or _simulated(n, design @ to_basis)
    return {
        name: Discrepancy(law, observed, f"{name} of the residuals")
        if law
        else Discrepancy.lacking("there are too few observations for each term")
        for name, law, observed in zip(_NAMES, laws, shape, strict=True)
    }


def _shape(rows: Array) -> Array:
    """Give the skewness and kurtosis along the last axis, centring the rows in place."""
    rows -= rows.mean(axis=-1, keepdims=True)
    squares, n = rows * rows, rows.shape[-1]
    variance = squares.sum(axis=-1) / n
    third, fourth = np.vecdot(squares, rows) / n, np.vecdot(squares, squares) / n
    return np.array([third / variance**1.5, fourth / variance**2]).T


def _simulated(n: int, basis: Array | None = None) -> _Laws:
    def draw(count: int, rng: Generator) -> Array:
        z = rng.standard_normal((count, n))
        return _shape(z if basis is None else z - (z @ basis) @ basis.T)

    skewness, kurtosis = simulate(draw, n).T
    return (
        SizeRanked.of(skewness) if np.ptp(skewness) > 1e-6 else None,
        Draws.of(kurtosis, (1, n - 2 + 1 / (n - 1))) if np.ptp(kurtosis) > 1e-6 else None,
    )


@lru_cache(maxsize=64)
def _from_a_mean(n: int) -> _Laws:
    return (n > MOST_SIMULATED and _large(n, 1, sums_of_mean(n))) or _simulated(n)


def _large(n: int, rank: int, sums: Sums) -> _Laws | None:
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
