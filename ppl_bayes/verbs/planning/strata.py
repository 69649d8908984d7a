"""Averaging a simulated chance over a prior, from a share of data sets at each of a few values."""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

from ...numerics import Array
from ...numerics.estimate import Estimate


class Strata(NamedTuple):
    """Rising levels of a law's quantiles, with weights that average 1."""

    levels: Array
    weights: Array

    @classmethod
    def of(cls, size: int, wider: float) -> Self:
        """Spread them ``wider`` times as far as even ones, on the scale of normal scores."""
        z = special.ndtri((np.arange(size) + 0.5) / size)
        weights = np.exp((1 - wider**2) * z**2 / 2)
        return cls(special.ndtr(wider * z), weights / weights.mean())

    def mean(self, shares: Array, count: int) -> Estimate:
        """Average one share of ``count`` draws from each stratum."""
        terms, size = self.weights * shares, len(shares)
        noise = np.mean(self.weights * terms * (1 - shares)) / count
        # Second differences hold that noise, and also what so few strata may miss.
        bends = np.mean(np.diff(terms, 2) ** 2) / 6
        return Estimate(terms.mean(), np.sqrt(max(noise, bends) / size) or 1 / (count * size))


def greatest(shares: Array, count: int) -> Array:
    """Estimate the greatest chance in each stratum's row, from shares of ``count``; nan is none.

    The greatest share is too great, by an amount that no number of strata averages out. So among
    those that may be the greatest, the neighbouring strata choose.
    """
    top = np.fmax.reduce(shares, axis=1, initial=0, keepdims=True)
    possible = shares >= top - 3 * np.sqrt(2 * top * (1 - top) / count) - 2 / count
    apart = np.abs(np.subtract.outer(*[np.arange(len(shares))] * 2))
    beside = 1.0 * ((apart > 0) & (apart <= 2))
    seen = beside @ np.nan_to_num(shares) / (beside @ ~np.isnan(shares))
    votes = np.where(possible, np.where(np.isnan(seen), shares, seen), -np.inf)
    chosen = possible & (votes == votes.max(axis=1, initial=0, keepdims=True))
    return np.where(chosen, shares, 0.0).sum(axis=1) / np.maximum(chosen.sum(axis=1), 1)
