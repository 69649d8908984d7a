"""What a design does to the sums of the cubes and fourth powers of normal residuals."""

from typing import NamedTuple

import numpy as np

from ...numerics import Array

_HIGH = 0.1  # below this leverage, a residual's cubed correlations sum to next to nothing


class Sums(NamedTuple):
    """Sums over the residuals' covariance M = I - H, whose diagonal is v, for errors of size 1."""

    squares: float
    """Σ v², a third of the mean of Σ r⁴."""
    odd: float
    """The variance of Σ (r - r̄)³: 6 Σ M³ + 9 eᵀMe, where e is v less its mean."""
    even: float
    """That of Σ r⁴, net of Σ r²: 24 Σ M⁴ + 72 Σ dᵢ dⱼ M², where d = v - Σ v² / Σ v."""
    effective: float
    """The number of independent residuals whose Σ r⁴ is as skewed."""


def sums_of_mean(n: int) -> Sums:
    """Give the sums for residuals from a mean."""
    v = 1 - 1 / n
    return Sums(n * v**2, 6 * v * (n - 2), 24 * (n * v**4 + v / n**2), n)


def sums_of_design(design: Array, to_basis: Array) -> Sums:
    """Give the sums in one pass over a design, which ``to_basis`` makes orthonormal."""
    n, rank = len(design), to_basis.shape[1]
    powers, along, high = np.zeros(4), np.zeros(rank), []
    for i in range(0, n, 2**13):
        basis = design[i : i + 2**13] @ to_basis
        leverage = np.einsum("ij,ij->i", basis, basis)
        v, uneven = 1 - leverage, rank / n - leverage
        square = v * v
        cube = square * v
        powers += v @ v, square @ v, cube @ v, cube @ cube
        along += uneven @ basis
        high.append(basis[leverage > _HIGH])
    v2, v3, v4, v6 = powers
    left = n - rank
    centre, basis = v2 / left, np.concatenate(high)
    v = 1 - np.vecdot(basis, basis)
    cubes, fourths, crossed = _between_rows(basis, v - centre)
    linear = v2 - left**2 / n - along @ along
    quadratic = v4 - 2 * centre * v3 + centre**2 * v2 + crossed
    # Residuals that move together, as a pair's do, count as one larger residual.
    quartic = v4 + fourths.sum()
    sextic = v6 + np.sum(2 * fourths * v**2 + fourths**2 / np.maximum(v**2, 1e-12))
    return Sums(
        v2, 6 * (v3 + cubes) + 9 * linear, 24 * quartic + 72 * quadratic, quartic**3 / sextic**2
    )


def _between_rows(basis: Array, d: Array) -> tuple[float, Array, float]:
    """Give Σ M³, each row's Σ M⁴, and Σ dᵢ dⱼ M², all off the diagonal."""
    cubes, fourths, crossed = 0.0, np.zeros(len(basis)), 0.0
    for i in range(0, len(basis), 128):
        rows = slice(i, i + 128)
        hat = basis[rows] @ basis.T
        np.fill_diagonal(hat[:, rows], 0.0)
        squares = hat * hat
        cubes -= np.vdot(squares, hat)
        fourths[rows] = np.vecdot(squares, squares)
        crossed += d[rows] @ squares @ d
    return cubes, fourths, crossed
