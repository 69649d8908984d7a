"""Rank one score among those of draws: the p-value, and the strength of evidence."""

import numpy as np

from ...numerics import Array
from ...numerics.estimate import Estimate
from .tally import Tally

_TIED = 3  # standard errors within which two scores cannot be told apart
_LEVEL = 0.3  # a greater difference of logs is no tie, however noisy it is
_HEAVY = 0.01  # the least mass of a value whose ties matter


def simulated_p_value(scores: Array, level: Array) -> Estimate:
    """Give P(score ≤ level) from draws whose scores are known."""
    tied = level + 1e-10 * (1 + abs(level)) if level > -np.inf else level
    return counted_p_value(int(np.sum(scores <= tied)), len(scores), 1.0)


def noisy_p_value(excess: Array, errors: Array, tally: Tally) -> Estimate:
    """Give the same where scores are estimates, with an error that includes their noise.

    Each of the tally's values has its score's ``excess`` over the level, and that excess's error.
    """
    counts, size = tally.counts, tally.size
    z = (excess - 1e-9) / errors
    z[np.isnan(z)] = 0.0
    bins = np.bincount(np.ceil(z.clip(-4, 5)).astype(int) + 4, counts, minlength=10)
    below = dict(zip(range(-4, 5), bins.cumsum(), strict=False))
    # True ties have mass where the score is flat, or the values are few, and then they count.
    # Elsewhere counting the near ones would only cost power.
    tied = (np.abs(z) <= _TIED) & (np.abs(excess) < _LEVEL)
    flat = below[-_TIED] < size / 5 and counts @ tied > size / 2
    heavy = counts > _HEAVY * size
    lumped = counts @ (heavy & tally.listed & (z > 0) & (z <= 2))
    count = float(below[_TIED] if flat else below[0] + lumped)
    # The truth is within k errors, if no score is more than k of its own errors out. But a mass
    # is either counted or not, however near the level it is.
    least = 4 if flat else 3.5 if heavy.any() else 1
    noise = max(abs(each - count) / max(abs(k), least) for k, each in below.items() if k)
    lumps = np.linalg.norm(counts[(heavy | tally.listed) & (np.abs(z) <= 4)]) / 2
    p = counted_p_value(count, size, tally.efficiency)
    return Estimate(p, np.hypot(p.mcse, max(noise, lumps) / size))


def counted_p_value(count: float, size: float, efficiency: float) -> Estimate:
    """Give (1 + count) / (1 + size), where a share of the draws count as independent."""
    p, effective = (1 + count) / (1 + size), size * efficiency
    return Estimate(p, np.sqrt(max(p * (1 - p), 1 / effective) / effective))
