"""The spread of counts or times, given their total."""

from fractions import Fraction
from functools import lru_cache
from itertools import product
from math import factorial, perm, prod

import numpy as np

from ..distributions.draws import Draws
from ..distributions.univariate import Univariate
from ..family import Discrepancy
from ..numerics import Array
from .reference import MOST_SIMULATED, matched, simulate

# x(x - 1), its square and its cube, each as a sum of falling factorials {order: coefficient}.
_POWERS = ({2: 1}, {4: 1, 3: 4, 2: 2}, {6: 1, 5: 12, 4: 38, 3: 32, 2: 4})


def of_counts(x: Array, exposure: Array) -> Discrepancy:
    """Locate Pearson's dispersion. Given their total, Poisson counts are multinomial."""
    if not exposure.all():
        x, exposure = x[exposure > 0], exposure[exposure > 0]
    n, total = len(x), x.sum(dtype=float)
    if n < 2 or total < 2:
        return Discrepancy.lacking("there are too few observations or events")
    if exposure.min() == exposure.max():
        return Discrepancy(
            _equal_counts(n, total), np.float64(_pairs(x)), "number of pairs of events in one count"
        )
    shares = exposure / exposure.sum(dtype=float)
    observed = np.sum((x - total * shares) ** 2 / shares) / total
    if min(n, total) <= MOST_SIMULATED:
        law: Univariate = Draws._from(_weighted_squares(shares, total) / total - total, (0, np.inf))
    else:
        law = matched(*_haldane(n, total, np.sum(1 / shares), np.sum(shares**-2.0)), counts=True)
    return Discrepancy(law, observed, "Pearson's dispersion")


def _pairs(x: Array) -> Array:
    """Give Σ x(x - 1)/2, which is linear in the sum of squares and in Pearson's statistic."""
    return (
        np.einsum("...i,...i", x, x, dtype=float, casting="unsafe") - x.sum(axis=-1, dtype=float)
    ) / 2


@lru_cache(maxsize=64)
def _equal_counts(n: int, total: float) -> Univariate:
    if min(n, total) <= MOST_SIMULATED:
        squares = _weighted_squares(np.full(n, 1 / n), total) / n
        return Draws._from(np.round((squares - total) / 2), (0, np.inf))
    mean, variance, third = _haldane(n, Fraction(total), n**2, n**3)
    unit = Fraction(total) / (2 * n)  # pairs = unit * (Pearson + total - n)
    return matched(
        float(unit * (mean + int(total) - n)),
        float(unit**2 * variance),
        float(unit**3 * third),
        counts=True,
    )


def _weighted_squares(shares: Array, total: float) -> Array:
    """Draw Σ x² / share for multinomial counts, by whichever is fewer: counts or events."""
    n, edges = len(shares), np.cumsum(shares[:-1])

    def draw(count: int, rng: np.random.Generator) -> Array:
        if n <= total:
            return np.square(rng.multinomial(int(total), shares, count), dtype=float) @ (1 / shares)
        cells = np.searchsorted(edges, np.sort(rng.random((count, int(total))), axis=1))
        return ((2 * _earlier(cells) + 1) / shares[cells]).sum(axis=1)

    return simulate(draw, 4 * min(n, total))


def _earlier(cells: Array) -> Array:
    """Count, for each entry of sorted rows, the equal entries before it."""
    places = np.arange(cells.shape[1])
    starts = np.where(np.diff(cells, axis=1, prepend=-1) > 0, places, 0)
    return places - np.maximum.accumulate(starts, axis=1)


def _haldane(k: int, total: Array, first: Array, second: Array) -> tuple[Array, Array, Array]:
    """Give Haldane's central moments of Pearson's statistic, from Σ 1/share and Σ 1/share²."""
    variance = 2 * (k - 1) + (first - k**2 - 2 * k + 2) / total
    third = 8 * (k - 1) + (22 * first - 2 * (9 * k**2 + 18 * k - 16)) / total
    third += (second - (3 * k + 22) * first + 2 * (k**3 + 9 * k**2 + 14 * k - 12)) / total**2
    return k - 1, variance, third


def of_splits(x: Array, whole: bool) -> Discrepancy:
    """Locate the sum of squares, when all splits of the total are equally likely."""
    n, total = len(x), x.sum(dtype=float)
    if n < 2 or (whole and total < 2):
        return Discrepancy.lacking()
    if whole:
        return Discrepancy(
            _splits(n, int(total)),
            np.float64(_pairs(x)),
            "number of pairs of failures in one count",
        )
    shares = x / total
    return Discrepancy(_splits(n, None), shares @ shares, "sum of squared shares of the total")


@lru_cache(maxsize=64)
def _splits(n: int, total: int | None) -> Univariate:
    """Give the law of the pairs in a whole total, or with none that of the squared shares."""

    def draw(count: int, rng: np.random.Generator) -> Array:
        if total and total < n:  # Pólya's urn: each unit opens a cell, or follows an earlier unit
            cells = np.empty((count, total), int)
            for i in range(total):
                pick = rng.integers(n + i, size=count)
                cells[:, i] = np.where(
                    pick < n, pick, cells[np.arange(count), np.maximum(pick - n, 0)]
                )
            return _earlier(np.sort(cells, axis=1)).sum(axis=1)
        shares = rng.dirichlet(np.ones(n), count)
        return _pairs(rng.multinomial(total, shares)) if total else np.vecdot(shares, shares)

    if (cost := min(n, total or n)) <= MOST_SIMULATED:
        return Draws._from(
            simulate(draw, min(cost, 100) if total and total < n else cost * (4 if total else 1)),
            (0, np.inf) if total else (1 / n, 1),
        )

    def moment(*powers: int) -> Fraction:
        """Give the mean product, over different cells, of these powers of x(x - 1) or of x²."""
        terms = [_POWERS[p - 1].items() if total else [(2 * p, 1)] for p in powers]
        return sum(
            (
                Fraction(
                    prod(c * factorial(k) for k, c in term) * (perm(total, order) if total else 1),
                    perm(n + order - 1, order),
                )
                for term in product(*terms)
                for order in [sum(k for k, _ in term)]
            ),
            Fraction(0),
        )

    first = n * moment(1)
    second = n * moment(2) + perm(n, 2) * moment(1, 1)
    third = n * moment(3) + 3 * perm(n, 2) * moment(2, 1) + perm(n, 3) * moment(1, 1, 1)
    unit = 2 if total else 1
    variance, third = second - first**2, third - 3 * first * second + 2 * first**3
    sparse = bool(total and total < n / 10)
    return matched(float(first / unit), float(variance / unit**2), float(third / unit**3), sparse)
