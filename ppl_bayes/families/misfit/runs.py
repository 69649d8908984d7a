"""The number of runs, when every order of the outcomes is equally likely."""

from fractions import Fraction
from math import perm

import numpy as np
from numpy.random import Generator

from ...laws.draws.draws import Draws
from ...laws.formulas.finite import Finite
from ...numerics import Array, scalar
from ...numerics.special import log_choose
from ..capabilities import Discrepancy
from .meanings import RUNS
from .reference import matched, simulate

_NAME = "number of runs"
_NEARLY_NORMAL = 400  # the variance at which a step of two runs is a tenth of the spread
_MOST_INSERTED = 12


def runs(x: Array, counts: Array) -> Discrepancy:
    """Locate the number of runs, given each outcome's count. It is exact for two outcomes."""
    return _runs(x, counts)._replace(meaning=RUNS)


def shuffled(x: Array, count: int, rng: Generator) -> Array:
    """Draw so many orders of the outcomes."""
    return rng.permuted(np.tile(x, (count, 1)), axis=1)


def _runs(x: Array, counts: Array) -> Discrepancy:
    counts, n = counts[counts > 0], len(x)
    if n < 3:
        return Discrepancy.lacking()
    observed = scalar(1 + int(np.count_nonzero(x[1:] != x[:-1])))
    if len(counts) == 1:
        return Discrepancy(Finite.weighted(np.ones(1), np.zeros(1)), observed, _NAME)
    if len(counts) == 2:
        return Discrepancy(_two_kinds(counts[0], counts[1], observed), observed, _NAME)
    mean, variance = _like_neighbours(counts)
    if variance >= _NEARLY_NORMAL:
        return Discrepancy(matched(n - mean, variance), observed, _NAME)
    return Discrepancy(Draws.of(n - _inserted(counts), (len(counts), n)), observed, _NAME)


def _inserted(counts: Array) -> Array:
    """Draw the number of like neighbours, by putting each kind into the gaps between the rarer.

    That is exact at any size. Where the kinds are many, the rarest start off with a binomial
    number that has their exact mean and variance.
    """
    counts = np.sort(counts).astype(int)
    first = max(len(counts) - _MOST_INSERTED, int(np.sum(counts == 1)), 1)
    start, (mean, variance) = counts[:first].sum(), _like_neighbours(counts[:first])
    trials = max(int(np.ceil(mean**2 / max(mean - variance, 1e-9))), 1)

    def draw(count: int, rng: Generator) -> Array:
        like = np.minimum(rng.binomial(trials, min(mean / trials, 1), count), start - first)
        length = start
        for size in counts[first:]:
            filled = 1 + rng.hypergeometric(size - 1, length + 1, length, count)
            like += size - filled - rng.hypergeometric(like, length + 1 - like, filled)
            length += size
        return like

    return simulate(draw, 1 + 50 * (len(counts) - first))


def _two_kinds(a: Array, b: Array, observed: Array) -> Finite:
    """Give the exact law, on every value whose mass a float can hold, and the observed one."""
    pairs = a * b / (a + b)
    reach = 42 * pairs / np.sqrt(a + b) + 200
    k = np.arange(max(1, np.floor(pairs - reach)), min(a, b, pairs + reach) + 1)
    k = np.union1d(k, [observed // 2])
    first, second = log_choose(a - 1, k - 1), log_choose(b - 1, k - 1)
    # 2k runs split each kind into k; 2k + 1 runs split one of the kinds once more.
    logs = first + second + np.log([np.full(len(k), 2.0), (a + b - 2 * k) / k])
    return Finite.weighted(np.concatenate([2 * k, 2 * k + 1]), logs.ravel())


def _like_neighbours(counts: Array) -> tuple[float, float]:
    """Give the mean and variance of the number of neighbours that are of one kind."""
    sizes, repeats = (each.tolist() for each in np.unique(counts.astype(int), return_counts=True))
    n, two, three = (
        sum(perm(size, k) * times for size, times in zip(sizes, repeats, strict=True))
        for k in (1, 2, 3)
    )
    apart = two**2 - 4 * three - 2 * two  # ways to fill two separate pairs of places
    mean = Fraction(two, n)
    square = mean + Fraction(2 * three + apart, max(n * (n - 1), 1))
    return float(mean), float(square - mean**2)
