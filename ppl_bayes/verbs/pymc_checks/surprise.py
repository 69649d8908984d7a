"""Rank a vector among its replicates by distance, since draws give no density for one."""

import numpy as np
from scipy import special

from ...laws.draws.tally import HUGE
from ...numerics import Array


class DistanceRanking:
    """A vector's distance from its replicates, once each element is made standard normal."""

    def __init__(self, replicates: Array):
        total, width = replicates.shape
        replicates = replicates.clip(-HUGE, HUGE)
        self._scores = np.linspace(-1, 1, 9) * special.ndtri(1 - max(0.01, 5 / total))
        self._quantiles = np.quantile(replicates, special.ndtr(self._scores), axis=0).T
        self._whiten = np.eye(width)
        # A correlation matrix fitted to few replicates would flatter them against the data.
        if total >= 50 * width:
            variances, axes = np.linalg.eigh(np.cov(self.normal_scores(replicates).T))
            self._whiten = axes / np.sqrt(np.maximum(variances, 0.05))
        self.distances = self.distance(replicates)

    def distance(self, vectors: Array) -> Array:
        """Give the distance of each row."""
        return np.asarray(np.linalg.norm(self.normal_scores(vectors) @ self._whiten, axis=1))

    def normal_scores(self, vectors: Array) -> Array:
        scores = np.zeros_like(vectors)
        for column, quantiles in enumerate(self._quantiles):
            x = vectors[:, column].clip(-HUGE, HUGE)
            knots, index = np.unique(quantiles, return_inverse=True)
            levels = np.bincount(index, self._scores) / np.bincount(index)
            # Scores go on growing past the replicates, so one wild element among many shows.
            unit = (knots[-1] - knots[0]) / np.ptp(self._scores) or np.inf
            beyond = (x - x.clip(knots[0], knots[-1])) / unit
            scores[:, column] = np.interp(x, knots, levels) + beyond
        return scores
