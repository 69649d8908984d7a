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
from ...numerics.threads import one_thread
from ..sampling.chains import effective_size
from .density import Density
from .frame import Frame

_MOST_BINS = 30
_LARGEST_GAP = 0.03  # between two estimates, beyond their errors
_LARGEST_ERROR = 0.3  # beyond which the formula for the error is itself in doubt


@quiet
@one_thread()
def bridge(density: Density, draws: Array, rng: Generator) -> Estimate:
    """Give the log integral, from draws with axes (chain, draw, coordinate).

    It raises ``Unsure`` where estimates that should agree do not. It cannot see a mode that the
    draws missed.
    """
    first, second = np.array_split(draws, 2, axis=1)
    folds, plain = zip(
        _weighed(density, first, second, rng), _weighed(density, second, first, rng), strict=True
    )
    levels, own, fresh = np.transpose([fold.best() for fold in folds])
    # The halves' errors are correlated, since each fits the proposal that the other meets.
    error = np.hypot(own.mean(), np.hypot(*fresh) / 2)
    if not error <= _LARGEST_ERROR:
        raise Unsure(
            "the draws are too far from normal for bridge sampling, whose error is "
            f"{error:.2g}, above {_LARGEST_ERROR}"
        )
    between_halves = Estimate(levels[0] - levels[1], np.hypot(*np.hypot(own, fresh)))
    # Without the mirror image, draws that are off to one side show at once.
    gaps = [between_halves, *(fold.inconsistency() for fold in (*folds, *plain))]
    for gap in gaps:
        if abs(gap) > 4 * gap.mcse + _LARGEST_GAP:
            raise Unsure(
                f"bridge sampling gives estimates that disagree by {abs(gap):.2g}, so the draws "
                "may not be from this model's posterior"
            )
    # A smaller disagreement, as from draws that are slightly too narrow, counts as error.
    disagreement = max((abs(gap) for gap in gaps if abs(gap) > 4 * gap.mcse), default=0.0)
    return Estimate(np.mean(levels), np.hypot(error, disagreement))


def _weighed(
    density: Density, fitted: Array, draws: Array, rng: Generator
) -> tuple["_Weighed", "_Weighed"]:
    """Weigh a proposal against some draws: for the density with its mirror image, and without."""
    proposal = _Proposal.fitted(density, fitted, rng)

    def log_ratios(z: Array) -> Array:
        here, opposite = (density.log(x) + log for x, log in map(proposal.point, (z, -z)))
        return np.array([np.logaddexp(here, opposite) - np.log(2), here]) - _log_normal(z).sum(1)

    z = proposal.standard(np.concatenate(draws), rng)
    covered, own = np.isfinite(z).all(axis=1), np.full((2, len(z)), np.inf)
    own[:, covered] = log_ratios(z[covered])
    fresh = log_ratios(rng.standard_normal((max(len(z), 1000), z.shape[1])))
    mirrored, plain = map(_Weighed, own.reshape(2, *draws.shape[:2]), fresh)
    return mirrored, plain


@dataclass(frozen=True)
class _Weighed:
    """The log of the density over the proposal: at the chains' draws, and at the proposal's."""

    own: Array
    fresh: Array

    def _at(self, level: float) -> tuple[float, Array, Array]:
        """Give an estimate of the log integral, and the terms of its two means, each over its own.

        Any level gives one, and the integral's own log gives the best.
        """
        own, fresh = special.expit(level - self.own), special.expit(self.fresh - level)
        return level + np.log(fresh.mean() / own.mean()), own / own.mean(), fresh / fresh.mean()

    def best(self) -> tuple[float, float, float]:
        """Give the level that is its own estimate, and the two parts of its error."""
        level = float(np.median(self.own))
        for _ in range(200):
            estimate, own, fresh = self._at(level)
            level += (step := np.clip(estimate - level, -20, 20))
            if not abs(step) > 1e-9:
                break
        return level, *_errors(own, fresh)

    def inconsistency(self) -> Estimate:
        """Give the gap between the estimates at two levels, which is 0 if the draws are right."""
        level = self.best()[0]
        low, high = self._at(level - 2), self._at(level + 2)
        return Estimate(high[0] - low[0], np.hypot(*_errors(high[1] - low[1], high[2] - low[2])))


def _errors(own: Array, fresh: Array) -> tuple[float, float]:
    """Give the errors of the means of some terms: along the chains, and of independent draws."""
    if not np.isfinite(own).all():
        return np.inf, np.inf
    worth = min(effective_size(own), own.size)
    return own.std() / np.sqrt(worth), fresh.std() / np.sqrt(fresh.size)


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
