"""How far counts lie from the row of a table that fits them best."""

import numpy as np
from numpy.random import Generator
from scipy import special

from ...laws.draws.draws import SizeRanked
from ...numerics import Array
from ..capabilities import Discrepancy
from .meanings import TABLE
from .reference import simulate

_MISSED = 1e-4  # the most chance that the true row is left out as too unlikely


def of_table(counts: Array, table: Array) -> Discrepancy:
    """Locate the distance in its law under the likely row that makes it least surprising.

    Its law differs from row to row, and in a small sample the best row is often not the true one.
    Taking the largest p-value keeps the level whichever is true (Berger and Boos, 1994).
    """
    n = int(counts.sum())
    if n < 2:
        return Discrepancy.lacking()
    logs, swamped = np.fmax(np.log(table), -1e100).T, _swamped(n * table)
    cost = 2 * table.shape[1] + table.size / 20

    def distance(counts: Array) -> Array:
        fits = counts @ logs
        tied = fits >= fits.max(axis=-1, keepdims=True) * (1 + 1e-14)
        means = n * table[tied.argmax(axis=-1)]
        if swamped:
            return 2 * np.maximum(special.kl_div(counts, means), 0).sum(axis=-1)
        return np.where(means > 0, (counts - means) ** 2 / means, 0.0).sum(axis=-1)

    observed, fits = distance(counts), counts @ logs
    likely = np.flatnonzero(fits >= fits.max() + np.log(_MISSED / len(table)))

    def tails(count: int, rng: Generator) -> Array:
        """Weigh draws from all the likely rows, to estimate each one's tail at once."""
        drawn = rng.multinomial(n, table[rng.choice(likely, count)])
        weights = special.softmax(drawn @ logs[:, likely], axis=1)
        return (distance(drawn) >= observed * (1 - 1e-10))[None] @ weights

    row = table[likely[simulate(tails, 4 * cost).sum(axis=0).argmax() if len(likely) > 1 else 0]]
    draws = simulate(lambda count, rng: distance(rng.multinomial(n, row, count)), cost)
    name = "deviance" if swamped else "Pearson's statistic"
    return Discrepancy(SizeRanked.of(draws, (0, np.inf)), observed, name, meaning=TABLE)


def _swamped(means: Array) -> bool:
    """Say whether outcomes that each add 4 sd to Pearson's statistic are apt to turn up."""
    rare = means < 1 / (4 * np.sqrt(2 * means.shape[1]))
    return bool(np.any(means.sum(axis=1, where=rare) > 0.01))
