"""The skewness and kurtosis of normal residuals, whose direction is uniform on a sphere."""

from functools import lru_cache

import numpy as np

from ..distributions.draws import Draws, SizeRanked
from ..distributions.univariate import Univariate
from ..family import Discrepancy
from ..numerics import Array
from .reference import MOST_SIMULATED, matched, simulate


def shape_of_residuals(
    residuals: Array, design: Array = None, to_basis: Array = None
) -> dict[str, Discrepancy]:
    """Locate both, for residuals from a mean, or from a design that ``to_basis`` makes orthonormal.

    ``residuals`` is overwritten.
    """
    n, rank = len(residuals), 1 if design is None else to_basis.shape[1]
    if n - rank < 2:
        return dict.fromkeys(("skewness", "kurtosis"), Discrepancy.lacking())
    if not (size := np.ptp(residuals)):
        return dict.fromkeys(
            ("skewness", "kurtosis"), Discrepancy.lacking("the residuals are all equal")
        )
    residuals /= size
    skewness, kurtosis = _shape(residuals)
    if design is None:
        laws = _from_a_mean(n)
    elif n <= MOST_SIMULATED:
        laws = _simulated(n, design @ to_basis)
    else:
        laws = _large(n, design, to_basis)
    return {
        "skewness": Discrepancy(laws[0], skewness, "skewness of the residuals"),
        "kurtosis": Discrepancy(laws[1], kurtosis, "kurtosis of the residuals", n - rank > 2),
    }


def _shape(rows: Array) -> Array:
    """Give the skewness and kurtosis along the last axis, centring the rows in place."""
    rows -= rows.mean(axis=-1, keepdims=True)
    squares, n = rows * rows, rows.shape[-1]
    variance = squares.sum(axis=-1) / n
    return (
        np.array(
            [np.vecdot(squares, rows) / variance**1.5, np.vecdot(squares, squares) / variance**2]
        ).T
        / n
    )


def _simulated(n: int, basis: Array = None) -> tuple[Univariate, Univariate]:
    def draw(count: int, rng: np.random.Generator) -> Array:
        z = rng.standard_normal((count, n))
        return _shape(z if basis is None else z - (z @ basis) @ basis.T)

    skewness, kurtosis = simulate(draw, n).T
    return SizeRanked._from(skewness), Draws._from(kurtosis, (1, n - 2 + 1 / (n - 1)))


@lru_cache(maxsize=64)
def _from_a_mean(n: int) -> tuple[Univariate, Univariate]:
    return _simulated(n) if n <= MOST_SIMULATED else _large(n)


def _large(n: int, design: Array = None, to_basis: Array = None) -> tuple[Univariate, Univariate]:
    """Give laws with the exact moments for residuals from a mean (Fisher, 1930).

    Unequal leverages make the residuals' variances differ, which raises the mean kurtosis.
    """
    mean = 3 * (n - 1) / (n + 1)
    if design is not None:
        blocks = (design[i : i + 2**16] @ to_basis for i in range(0, n, 2**16))
        squares, left = (
            sum(np.sum((1 - np.vecdot(q, q)) ** 2) for q in blocks),
            n - to_basis.shape[1],
        )
        mean = 3 * n * squares / (left * (left + 2))
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    skew = (
        6
        * (n**2 - 5 * n + 2)
        / ((n + 7) * (n + 9))
        * (6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3))) ** 0.5
    )
    return matched(0.0, 6 * (n - 2) / ((n + 1) * (n + 3))), matched(
        mean, variance, skew * variance**1.5
    )
