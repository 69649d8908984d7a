"""Locate a statistic of the residuals, allowing for the part of it that the model has fitted.

At one posterior draw the statistic has its replicates' law. Its mean over the draws varies less, by
just its posterior variance. So each direction of the replicates is shrunk to the share of the
variance that is left, which a plain posterior predictive check would have doubled instead.
"""

import numpy as np

from ...families.capabilities import Discrepancy
from ...laws.draws.draws import SizeRanked, TailRanked
from ...laws.draws.ranking import counted_p_value
from ...numerics import Array
from ...numerics.estimate import Estimate

_LEAST_LEFT = 0.2  # a smaller share is too uncertain to rely on
_BLOCKS = 10
_NOTE = "of quantile residuals at posterior draws, less what the model has fitted"


def located(values: Array) -> Discrepancy:
    """Locate the data's statistic, from values with axes (draw, member of the pool, direction)."""
    values = values - values.mean(axis=1, keepdims=True)
    observed, reference = _shrunk(values)
    if np.ptp(reference) < 1e-9:
        return Discrepancy.lacking("every replicate gives the same value")
    p, blocks = _p_value(observed, reference), np.arange(len(values)) * _BLOCKS // len(values)
    without = [_p_value(*_shrunk(values[blocks != block])) for block in range(_BLOCKS)]
    error = max(p.mcse, float(np.std(without) * np.sqrt(_BLOCKS - 1)))
    signed = values.shape[2] == 1
    law = TailRanked.of(reference) if signed else SizeRanked.of(reference, (0, np.inf))
    return Discrepancy(law, observed, note=_NOTE, p_value=Estimate(p, error))


def at_one_spread(values: Array, spread: Array) -> Array:
    """Take from the data's statistic what follows its residuals' spread from draw to draw.

    That part grows with the statistic. Counted as fitted, it would make a large value seem larger.
    """
    along = spread[:, 0] - spread[:, 0].mean(axis=0)
    values = values.copy()
    values[:, 0] -= along @ np.linalg.lstsq(along, values[:, 0])[0]
    return values


def _shrunk(values: Array) -> tuple[Array, Array]:
    """Give the data's z score and the replicates', or for several directions their lengths."""
    ours, theirs = values[:, 0], values[:, 1:].reshape(-1, values.shape[2])
    sizes, axes = np.linalg.eigh(theirs.T @ theirs / len(theirs))
    kept = sizes > max(1e-9 * sizes.max(), 1e-18)
    if not kept.any():
        return np.zeros(()), np.zeros(1)
    whiten = axes[:, kept] / np.sqrt(sizes[kept])
    fitted, axes = np.linalg.eigh(np.atleast_2d(np.cov(ours @ whiten, rowvar=False)))
    surely = 1 - 2 * np.sqrt(2 / len(ours))  # a variance from draws, less two standard errors
    left = np.maximum(1 - surely * fitted, _LEAST_LEFT)
    turn = whiten @ axes / np.sqrt(left.max())
    observed, reference = ours.mean(axis=0) @ turn, theirs @ turn * np.sqrt(left)
    if values.shape[2] == 1:
        return observed[0] * np.sign(turn[0, 0]), reference[:, 0] * np.sign(turn[0, 0])
    return np.linalg.norm(observed), np.linalg.norm(reference, axis=1)


def _p_value(observed: Array, reference: Array) -> Estimate:
    beyond = int(np.sum(reference >= observed - 1e-9))
    if reference.min() >= 0:
        return counted_p_value(beyond, len(reference), 1.0)
    p = counted_p_value(min(beyond, int(np.sum(reference <= observed + 1e-9))), len(reference), 1.0)
    return Estimate(min(1.0, 2 * p), 2 * p.mcse)
