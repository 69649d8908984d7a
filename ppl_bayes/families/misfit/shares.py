"""The spread of binomial counts, which given their total are multivariate hypergeometric.

The statistic is a weighted sum, over the pairs of trials in one count, of the products of their
residuals. Where every count is large it is Pearson's statistic, less the number of counts.
"""

import numpy as np
from numpy.random import Generator

from ...laws.draws.draws import Draws, TailRanked
from ...numerics import Array
from ..capabilities import Discrepancy
from .counts import earlier
from .meanings import SHARES
from .reference import MOST_SIMULATED, Matched, matched, simulate

_NAME = "dispersion of the counts"
_SPARSE = 0.5  # a count's weight stops growing below this variance, so that none can rule the sum
_MOST_TRIALS = 1e9  # that NumPy's hypergeometric draws take


def of_shares(x: Array, trials: Array) -> Discrepancy:
    """Locate the dispersion."""
    x, trials = x[trials > 0].astype(float), trials[trials > 0].astype(float)
    if (total := x.sum()) > (size := trials.sum()) / 2:
        x, total = trials - x, size - total
    if len(x) < 2 or total < 2 or trials.max() < 2:
        return Discrepancy.lacking("there are too few counts, successes or failures")
    share = total / size
    variances = trials * share * (1 - share)
    weights = 1 / np.maximum(variances, _SPARSE)

    def dispersion(counts: Array) -> Array:
        excess = counts - trials * share
        return (excess**2 - (1 - 2 * share) * excess - variances) @ weights

    if min(len(x), total) > MOST_SIMULATED:
        return Discrepancy(_large(trials, weights, total), dispersion(x), _NAME, meaning=SHARES)
    edges, with_none = np.cumsum(trials), dispersion(0 * x)

    def by_successes(count: int, rng: Generator) -> Array:
        places = [rng.choice(int(size), int(total), False, shuffle=False) for _ in range(count)]
        rows = np.searchsorted(edges, np.sort(places), "right")
        return with_none + 2 * np.vecdot(earlier(rows) - (trials[rows] - 1) * share, weights[rows])

    def by_counts(count: int, rng: Generator) -> Array:
        return dispersion(dealt(trials.astype(int), int(total), count, rng))

    if total <= MOST_SIMULATED and (total < len(x) or size >= _MOST_TRIALS):
        draws = simulate(by_successes, 500)
    else:
        draws = simulate(by_counts, 4 * len(x))
    # Rare, heavy pairs make a density too lumpy to rank by. Rounding makes equal sums tie.
    kind = TailRanked if variances.min() < _SPARSE else Draws
    law = kind.of(np.round(draws, 7))
    return Discrepancy(law, np.round(dispersion(x), 7), _NAME, meaning=SHARES)


def dealt(trials: Array, total: int, count: int, rng: Generator) -> Array:
    """Deal the successes out among the trials at random, so many times."""
    if trials.sum() < _MOST_TRIALS:
        return rng.multivariate_hypergeometric(trials, total, count)
    # Independent counts miss the total by so little that the rest can be dealt with replacement.
    x = rng.binomial(trials, total / trials.sum(), (count, len(trials)))
    short = total - x.sum(axis=1, keepdims=True)
    pool = np.where(short > 0, trials - x, x)
    moved = rng.multinomial(np.abs(short[:, 0]), pool / pool.sum(axis=1, keepdims=True))
    return np.clip(x + np.sign(short) * moved, 0, trials)


def _large(trials: Array, weights: Array, total: float) -> Matched:
    """Match the moments of a quadratic form in residuals that sum to 0."""
    size = trials.sum()
    v, pairs = total / size * (1 - total / size), trials * (trials - 1)
    a, b, c = (trials @ (v * weights * (trials - 1)) ** k / size for k in (1, 2, 3))
    variance = 2 * (v**2 * pairs @ weights**2 - 2 * b + a**2)
    triangles = v**3 * (pairs * (trials - 2)) @ weights**3 - 3 * c + 3 * a * b - a**3
    third = 4 * v**2 * (1 - 4 * v) * pairs @ weights**3 + 8 * triangles
    return matched(-a, variance, third, counts=True)
