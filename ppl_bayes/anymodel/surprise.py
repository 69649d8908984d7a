"""Rank a statistic among its replicates: by density for a number, by distance for a vector."""

import numpy as np
from scipy import special

from ppl_bayes.anymodel.result import Floats, share_error

_CELLS = 60
_HUGE = 1e150  # its square is still finite
_GRID = 2000  # quantiles that stand in for the replicates when they are counted
_TIE = 2.5  # standard errors within which two densities cannot be told apart
_PLATEAU = (
    1 / 3,
    0.2,
)  # a density is flat if more than this share ties, and less than this is lower
_ATOM = 0.01  # the least mass of a value whose ties matter
_GAP = 7  # a point this many expected spacings from every replicate lies in a gap


class DensityRanking:
    """The probability that a scalar's density is at most its value at a point, from draws.

    The log density is smoothed as a function of the logit of the rank. On that axis power tails,
    exponential tails and boundaries are all straight lines, and no bandwidth depends on units.
    """

    def __init__(self, replicates: Floats, rng: np.random.Generator):
        self._centre = np.median(replicates.clip(-_HUGE, _HUGE))
        ordered = np.sort(replicates).clip(-_HUGE, _HUGE) - self._centre
        # One value of a discrete statistic, summed in another order, differs in its last digits.
        self._rounding = 1e-11 * min(1e3, np.quantile(np.abs(ordered), 0.99))
        first = np.flatnonzero(np.append(True, np.diff(ordered) > self._slack(ordered[1:])))
        self._values, self._below = ordered[first], np.append(first, len(ordered))
        self._tops = ordered[self._below[1:] - 1]
        self._total = len(ordered)
        if len(first) == 1:
            return
        self._knots, rough, counts = self._histogram()
        self._fit, self._root = _smooth(self._knots, rough, counts)
        self._residual = rough - self._fit
        self._noise = self._root @ rng.standard_normal((len(rough), 200))
        quantiles = (np.arange(_GRID) + 0.5) / _GRID * self._total
        self._grid = self._weights(np.searchsorted(self._below, quantiles, side="right") - 1)

    def tail(self, observed: float) -> tuple[float, float]:
        """Give the share of replicates no denser than `observed`, and its standard error."""
        observed = np.clip(observed, -_HUGE, _HUGE) - self._centre
        distances = np.maximum(self._values - observed, observed - self._tops)
        nearest = int(distances.argmin())
        drawn = distances[nearest] <= self._slack(observed)
        if not drawn and not self._values[0] < observed < self._values[-1]:
            return 0.0, share_error(0, self._total)
        if len(self._values) == 1:
            return 1.0, share_error(1, self._total)
        here = self._weights(np.array([nearest]))
        contrast = self._grid - here
        excess = contrast @ self._fit - 1e-9
        if not drawn:
            # Ranks cannot see a gap between two modes, but an empty stretch bounds the density.
            excess += max(0, (here @ self._fit).item() - np.log(_GAP / distances[nearest]))
        share = float(np.mean(excess <= 0))
        wobble = np.mean(excess[:, None] + contrast @ self._noise <= 0, axis=0).std()
        # Smoothing has a bias as well, of about the size of the change that it makes.
        bias = np.mean(excess + contrast @ self._residual <= 0) - share
        tied = np.abs(excess) <= _TIE * np.linalg.norm(contrast @ self._root, axis=1)
        is_flat = tied.mean() > _PLATEAU[0] and np.mean(~tied & (excess < 0)) < _PLATEAU[1]
        is_atom = drawn and np.diff(self._below)[nearest] > _ATOM * self._total
        # Elsewhere, ties have no mass, and counting the near ones would only cost power.
        added = float(np.mean(tied & (excess > 0))) if is_atom or is_flat else 0
        errors = [share_error(share, self._total), wobble, bias, added / 2]
        return share + added, float(np.linalg.norm(errors))

    def _slack(self, values: Floats | float) -> Floats:
        return np.asarray(self._rounding + 1e-11 * np.abs(values))

    def _histogram(self) -> tuple[Floats, Floats, Floats]:
        """Give each cell's position, log count per unit and count. No value is split."""
        end = special.logit(min(0.25, 5 / self._total))
        # Even steps in the logit resolve the tails, and even steps in the rank the middle.
        even = np.linspace(0, 1, _CELLS + 1)
        tails = special.expit(np.arange(end, -2.5, 0.5))
        shares = np.concatenate([tails, even[(even > 0.08) & (even < 0.92)], 1 - tails])
        inner = np.searchsorted(self._below, shares * self._total)
        heavy = np.flatnonzero(np.diff(self._below) > _ATOM * self._total)
        cuts = np.unique(np.concatenate([[0, len(self._values)], inner, heavy, heavy + 1]))
        padded = np.pad(self._values, 1, mode="reflect", reflect_type="odd")
        edges = (padded[cuts] + padded[cuts + 1]) / 2
        counts = np.diff(self._below[cuts]).astype(float)
        knots = special.logit((self._below[cuts[:-1]] + counts / 2) / self._total)
        return knots, special.digamma(counts) - np.log(np.diff(edges)), counts

    def _weights(self, index: np.typing.NDArray[np.intp]) -> Floats:
        """Give the matrix that interpolates from the cells to some of the distinct values."""
        at = special.logit((self._below[index] + self._below[index + 1]) / (2 * self._total))
        return np.column_stack([np.interp(at, self._knots, e) for e in np.eye(len(self._knots))])


def _smooth(x: Floats, y: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """Fit a smoothing spline by marginal likelihood. Give it and a root of its covariance."""
    slopes = np.diff(np.eye(len(x)), axis=0) / np.diff(x)[:, None]
    bends = np.diff(slopes, axis=0) / np.sqrt(x[2:] - x[:-2])[:, None]
    sd = precision**-0.5
    roughness, basis = np.linalg.eigh((bends * sd).T @ (bends * sd))
    roughness = np.append([0, 0], np.maximum(roughness[2:], 1e-12))  # lines are not rough
    components = basis.T @ (y / sd)
    kept = 1 / (1 + np.logspace(-4, 5, 37)[:, None] * roughness)
    deviance = ((1 - kept) * components**2)[:, 2:] - np.log1p(-kept[:, 2:].clip(max=1 - 1e-16))
    best = kept[deviance.sum(axis=1).argmin()]
    return sd * (basis @ (best * components)), sd[:, None] * basis * np.sqrt(best)


class DistanceRanking:
    """A vector's distance from its replicates, once each element is made standard normal."""

    def __init__(self, replicates: Floats):
        total, width = replicates.shape
        replicates = replicates.clip(-_HUGE, _HUGE)
        self._scores = np.linspace(-1, 1, 9) * special.ndtri(1 - max(0.01, 5 / total))
        self._quantiles = np.quantile(replicates, special.ndtr(self._scores), axis=0).T
        self._whiten = np.eye(width)
        # A correlation matrix fitted to few replicates would flatter them against the data.
        if total >= 50 * width:
            variances, axes = np.linalg.eigh(np.cov(self._normal_scores(replicates).T))
            self._whiten = axes / np.sqrt(np.maximum(variances, 0.05))
        self.distances = self.distance(replicates)

    def distance(self, vectors: Floats) -> Floats:
        """Give the distance of each row."""
        return np.asarray(np.linalg.norm(self._normal_scores(vectors) @ self._whiten, axis=1))

    def tail(self, distance: float) -> tuple[float, float]:
        """Give the share of replicates at least this far out, and its standard error."""
        share = float(np.mean(self.distances >= distance * (1 - 1e-6)))
        return share, share_error(share, len(self.distances))

    def _normal_scores(self, vectors: Floats) -> Floats:
        scores = np.zeros_like(vectors)
        for column, quantiles in enumerate(self._quantiles):
            x = vectors[:, column].clip(-_HUGE, _HUGE)
            knots, index = np.unique(quantiles, return_inverse=True)
            levels = np.bincount(index, self._scores) / np.bincount(index)
            # Scores go on growing past the replicates, so one wild element among many shows.
            unit = (knots[-1] - knots[0]) / np.ptp(self._scores) or np.inf
            beyond = (x - x.clip(knots[0], knots[-1])) / unit
            scores[:, column] = np.interp(x, knots, levels) + beyond
        return scores
