"""The number of runs, when every order of the outcomes is equally likely."""

from fractions import Fraction
from math import perm

import numpy as np

from ..distributions.draws import Draws
from ..distributions.finite import Finite
from ..family import Discrepancy
from ..numerics import Array
from ..numerics.special import log_choose
from .reference import MOST_SIMULATED, matched, simulate

_NAME = "number of runs"


def runs(x: Array, counts: Array) -> Discrepancy:
    """Locate the number of runs, given each outcome's count. It is exact for two outcomes."""
    counts, n = counts[counts > 0], len(x)
    if n < 3:
        return Discrepancy.lacking()
    observed = np.float64(1 + np.count_nonzero(x[1:] != x[:-1]))
    if len(counts) == 1:
        return Discrepancy(Finite._weighted(np.ones(1), np.zeros(1)), observed, _NAME)
    if len(counts) == 2:
        return Discrepancy(_two_kinds(counts[0], counts[1], observed), observed, _NAME)
    others = n - int(counts.max())
    if others > MOST_SIMULATED:
        mean, variance = _moments([int(count) for count in counts], n)
        law = matched(
            mean, variance, variance if variance < 50 and mean > n / 2 else 0.0, counts=True
        )
        # With few pairs of like neighbours, it is their number that is nearly Poisson.
        if law.base._integer:
            return Discrepancy(
                matched(n - mean, variance, variance, counts=True),
                n - observed,
                "number of like neighbours",
            )
        return Discrepancy(law, observed, _NAME)
    rare = np.repeat(np.arange(len(counts) - 1), np.sort(counts)[:-1].astype(int))

    def draw(count: int, rng: np.random.Generator) -> Array:
        # Shuffle the rarer outcomes, then choose the gaps between them that the commonest fills.
        order = rng.permuted(np.broadcast_to(rare, (count, others)), axis=1)
        like = np.count_nonzero(order[:, 1:] == order[:, :-1], axis=1)
        filled = (
            1 + rng.hypergeometric(n - others - 1, others + 1, others, count)
            if n - others > 1
            else np.ones(count, int)
        )
        return others - like + filled + rng.hypergeometric(like, others + 1 - like, filled)

    return Discrepancy(Draws._from(simulate(draw, others), (len(counts), n)), observed, _NAME)


def _two_kinds(a: Array, b: Array, observed: Array) -> Finite:
    """Give the exact law, on every value whose mass a float can hold, and the observed one."""
    pairs = a * b / (a + b)
    reach = 42 * pairs / np.sqrt(a + b) + 200
    k = np.arange(max(1, np.floor(pairs - reach)), min(a, b, pairs + reach) + 1)
    k = np.union1d(k, [observed // 2])
    first, second = log_choose(a - 1, k - 1), log_choose(b - 1, k - 1)
    # 2k runs split each kind into k; 2k + 1 runs split one of the kinds once more.
    logs = first + second + np.log([np.full(len(k), 2.0), (a + b - 2 * k) / k])
    return Finite._weighted(np.concatenate([2 * k, 2 * k + 1]), logs.ravel())


def _moments(counts: list[int], n: int) -> tuple[float, float]:
    """Give the mean and variance of the number of runs, from those of the like neighbours."""
    two, three = (sum(perm(count, k) for count in counts) for k in (2, 3))
    apart = (
        two**2 - 4 * three - 2 * two
    )  # ways to fill two separate pairs of places with like outcomes
    mean = Fraction(two, n)
    square = mean + Fraction(2 * three + apart, n * (n - 1))
    return float(n - mean), float(square - mean**2)
