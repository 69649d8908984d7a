"""The integral of a density, from its draws, by bridge sampling (Meng and Wong, 1996).

A normal proposal is fitted to one half of each chain and weighed against the other, both ways
round. The density is averaged with its mirror image in the proposal's centre, which removes its
skewness (Meng and Schilling, 2002). The error is that of Frühwirth-Schnatter (2004).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy import special

from ...numerics import Array, quiet
from ...numerics.estimate import Estimate
from ...numerics.rules import Unsure
from ...numerics.special import LOG_2PI
from ..sampling.chains import effective_size
from .density import Density
from .frame import Frame

_MOST_BINS = 30
_LARGEST_ERROR = 0.3  # beyond which the formula for the error is itself in doubt


@quiet
def bridge(density: Density, draws: Array, rng: Generator) -> Estimate:
    """Give the log integral, from draws with axes (chain, draw, coordinate).

    It raises ``Unsure`` where estimates that should agree do not. It cannot see a mode that the
    draws missed.
    """
    first, second = np.array_split(draws, 2, axis=1)
    folds = [
        _Weighed.of(density, _Proposal.fitted(density, fitted, rng), weighed, rng)
        for fitted, weighed in ((first, second), (second, first))
    ]
    levels = [fold.best_level() for fold in folds]
    # The halves' errors are correlated, since each fits the proposal that the other meets.
    own, fresh = np.transpose([fold.errors(at) for fold, at in zip(folds, levels, strict=True)])
    error = np.hypot(own.mean(), np.hypot(*fresh) / 2)
    if not error <= _LARGEST_ERROR:
        raise Unsure(
            "the draws are too far from any normal law for bridge sampling, whose error is "
            f"{error:.2g}, above {_LARGEST_ERROR}"
        )
    pairs = [[fold.estimate(at) for fold, at in zip(folds, levels, strict=True)]]
    pairs += [[fold.estimate(at) for at in fold.other_levels()] for fold in folds]
    for a, b in pairs:
        if not abs(a - b) <= 4 * np.hypot(a.mcse, b.mcse) + 1e-3:
            raise Unsure(
                f"bridge sampling gives estimates that disagree, {a:.2f} and {b:.2f}, so the "
                "draws are not from this model's posterior"
            )
    return Estimate(np.mean(levels), error)


@dataclass(frozen=True)
class _Weighed:
    """The log of the density over the proposal: at the chains' draws, and at the proposal's."""

    own: Array
    fresh: Array

    @classmethod
    def of(cls, density: Density, proposal: "_Proposal", draws: Array, rng: Generator) -> Self:
        def log_ratios(z: Array) -> Array:
            sides = [density.log(x) + log for x, log in map(proposal.point, (z, -z))]
            return np.logaddexp(*sides) - np.log(2) - _log_normal(z).sum(axis=1)

        z = proposal.standard(np.concatenate(draws), rng)
        covered = np.isfinite(z).all(axis=1)
        own = np.full(len(z), np.inf)
        own[covered] = log_ratios(z[covered])
        fresh = log_ratios(rng.standard_normal((max(len(z), 1000), z.shape[1])))
        return cls(own.reshape(draws.shape[:2]), fresh)

    def _terms(self, level: float) -> tuple[Array, Array]:
        return special.expit(level - self.own), special.expit(self.fresh - level)

    def estimate(self, level: float) -> Estimate:
        """Give the log integral. Any level gives one, and the integral's own log is the best."""
        own, fresh = self._terms(level)
        return Estimate(level + np.log(fresh.mean() / own.mean()), np.hypot(*self.errors(level)))

    def errors(self, level: float) -> tuple[float, float]:
        """Give the parts of its error that come from the chains, and from the proposal."""
        own, fresh = self._terms(level)
        if not np.isfinite(own).all():
            return np.inf, np.inf
        return (
            own.std() / own.mean() / np.sqrt(min(effective_size(own), own.size)),
            fresh.std() / fresh.mean() / np.sqrt(fresh.size),
        )

    def best_level(self) -> float:
        """Give the level that is its own estimate."""
        level = float(np.median(self.own))
        for _ in range(200):
            own, fresh = self._terms(level)
            level += (step := np.clip(np.log(fresh.mean() / own.mean()), -20, 20))
            if not abs(step) > 1e-9:
                break
        return level

    def other_levels(self) -> Array:
        """Give a low and a high level, whose estimates differ if the draws have another law."""
        best = self.best_level()
        low, high = np.quantile(self.own, [0.1, 0.9], method="nearest")
        return np.clip([low, high], best - 2, best + 2)


@dataclass(frozen=True)
class _Histogram:
    """Maps a whole number, spread over its unit interval, to a standard normal value."""

    edges: Array
    below: Array

    @classmethod
    def of(cls, values: Array) -> Self:
        if len(marks := np.unique(values)) > _MOST_BINS:
            marks = np.quantile(values, np.linspace(0, 1, _MOST_BINS), method="nearest")
        reach = np.ptp(values) + 1.5
        edges = np.unique([marks[0] - reach, *(marks - 0.5), *(marks + 0.5), marks[-1] + reach])
        counts = np.histogram(values, edges)[0] + 0.25
        return cls(edges, np.append(0, counts.cumsum()) / counts.sum())

    def standard(self, values: Array, rng: Generator) -> Array:
        spread = values + rng.uniform(-0.5, 0.5, len(values))
        return special.ndtri(np.interp(spread, self.edges, self.below))

    def value(self, scores: Array) -> tuple[Array, Array]:
        """Map back, and give the log of the map's slope."""
        shares = special.ndtr(scores)
        bins = np.searchsorted(self.below[1:-1], shares)
        log_widths = np.log(np.diff(self.edges) / np.diff(self.below))[bins]
        return np.round(np.interp(shares, self.below, self.edges)), log_widths + _log_normal(scores)


@dataclass(frozen=True)
class _Proposal:
    """A map from standard normal points to ones like the draws."""

    frame: Frame
    histograms: dict[int, _Histogram]

    @classmethod
    def fitted(cls, density: Density, draws: Array, rng: Generator) -> Self:
        points = np.concatenate(draws)
        histograms = {int(i): _Histogram.of(points[:, i]) for i in np.flatnonzero(density.discrete)}
        points = _continuous(points, histograms, rng)
        if histograms:
            return cls(Frame.fitted(points, None).refined(points), histograms)
        some = points[:: max(1, len(points) // max(500, 10 * points.shape[1]))]
        slopes = density.with_slopes(some)[1]
        factor = Frame.fitted(points if slopes is None else some, slopes).factor
        centre = points.mean(axis=0)
        if slopes is not None and np.isfinite(slopes).all():  # Newton's step to the mean
            centre = some.mean(axis=0) + factor @ (slopes.mean(axis=0) @ factor)
        return cls(Frame(centre, factor).refined(points), histograms)

    def standard(self, points: Array, rng: Generator) -> Array:
        """Give the standard points; not finite for one that the map never reaches."""
        return self.frame.standard(_continuous(points, self.histograms, rng))

    def point(self, z: Array) -> tuple[Array, Array]:
        """Give the points, and the log of the map's volume at each."""
        points, log_volume = self.frame.point(z), np.full(len(z), self.frame.log_volume)
        for i, histogram in self.histograms.items():
            points[:, i], log_slope = histogram.value(points[:, i])
            log_volume += log_slope
        return points, log_volume


def _continuous(points: Array, histograms: dict[int, _Histogram], rng: Generator) -> Array:
    points = points.copy()
    for i, histogram in histograms.items():
        points[:, i] = histogram.standard(points[:, i], rng)
    return points


def _log_normal(z: Array) -> Array:
    return -(z**2 + LOG_2PI) / 2
