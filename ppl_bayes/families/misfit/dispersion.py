"""The spread of waits or lifetimes, when all splits of their total are equally likely."""

from fractions import Fraction
from itertools import product
from math import factorial, perm, prod

import numpy as np
from numpy.random import Generator

from ...laws.draws.draws import Draws
from ...laws.univariate import Univariate
from ...numerics import Array, scalar
from ..capabilities import Discrepancy
from .counts import earlier, pairs, variance_from_pairs
from .meanings import AGEING, EARLY_FAILURE, WAITS, Meaning, Plainly
from .reference import MOST_SIMULATED, matched, remembered, simulate

# x(x - 1), its square and its cube, each as a sum of falling factorials {order: coefficient}.
_POWERS = ({2: 1}, {4: 1, 3: 4, 2: 2}, {6: 1, 5: 12, 4: 38, 3: 32, 2: 4})


def of_splits(x: Array, whole: bool) -> Discrepancy:
    """Locate the sum of squares, when all splits of the total are equally likely."""
    n, total = len(x), x.sum(dtype=float)
    if n < 2 or (whole and total < 2):
        return Discrepancy.lacking()
    if whole:
        name = "number of pairs of failures in one count"
        meaning = WAITS._replace(plainly=variance_from_pairs(n, total))
        return Discrepancy(_splits(n, int(total)), scalar(pairs(x)), name, meaning=meaning)
    shares, name = x / total, "sum of squared shares of the total"
    ratio = Plainly("lives' standard deviation over their mean", n**2 / (n - 1), n / (1 - n), 0.5)
    meaning = Meaning(AGEING, EARLY_FAILURE, ratio)
    return Discrepancy(_splits(n, None), shares @ shares, name, meaning=meaning)


@remembered
def _splits(n: int, total: int | None) -> Univariate:
    """Give the law of the pairs in a whole total, or with none that of the squared shares."""

    def draw(count: int, rng: Generator) -> Array:
        if total and total < n:  # Pólya's urn: each unit opens a cell, or follows an earlier unit
            cells = np.empty((count, total), int)
            for i in range(total):
                pick = rng.integers(n + i, size=count)
                cells[:, i] = np.where(
                    pick < n, pick, cells[np.arange(count), np.maximum(pick - n, 0)]
                )
            return earlier(np.sort(cells, axis=1)).sum(axis=1)
        shares = rng.dirichlet(np.ones(n), count)
        return pairs(rng.multinomial(total, shares)) if total else np.vecdot(shares, shares)

    if (cost := min(n, total or n)) <= MOST_SIMULATED:
        return Draws.of(
            simulate(draw, min(cost, 100) if total and total < n else cost * (4 if total else 1)),
            (0, np.inf) if total else (1 / n, 1),
        )

    def moment(*powers: int) -> Fraction:
        """Give the mean product, over different cells, of these powers of x(x - 1) or of x²."""
        terms = [_POWERS[p - 1].items() if total else [(2 * p, 1)] for p in powers]
        mean = Fraction(0)
        for term in product(*terms):
            order, factor = sum(k for k, _ in term), prod(c * factorial(k) for k, c in term)
            ways = perm(total, order) if total else 1
            mean += Fraction(factor * ways, perm(n + order - 1, order))
        return mean

    first = n * moment(1)
    second = n * moment(2) + perm(n, 2) * moment(1, 1)
    third = n * moment(3) + 3 * perm(n, 2) * moment(2, 1) + perm(n, 3) * moment(1, 1, 1)
    unit = 2 if total else 1
    variance, third = second - first**2, third - 3 * first * second + 2 * first**3
    sparse = bool(total and total < n / 10)
    return matched(float(first / unit), float(variance / unit**2), float(third / unit**3), sparse)
