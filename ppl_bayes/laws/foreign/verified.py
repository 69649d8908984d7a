"""Another library's continuous prior, held to its own density.

Only the log density is trusted, and only as far as it can be computed. It must have mass 1. The
source's quantiles, tails and moments are used where they agree with its integrals.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial import Polynomial
from numpy.random import Generator
from scipy import special

from ...numerics import Array, Function, Shape, scalar
from ...numerics.batches import lead
from ...numerics.quadrature import Integrand, integrate
from ...numerics.warp import Warp
from ..built.mapped import unlinked
from ..built.tabulated import Kernel, Tabulated
from ..univariate import Univariate
from .wrapped import External

MASS_ERROR = 1e-5
"""What rounding alone can do to the mass of a law whose parameters are near 1e9."""
NEGLIGIBLE = 21.0
"""The log of the factor by which a part of a posterior is too small to matter."""

_LEVELS = special.ndtr(-np.arange(7.25, 0, -1))
_CLIFF = -25.0  # a density that drops to 0 from above this log does so by design


class _Horizon(NamedTuple):
    """The place in one tail beyond which the source's log density is lost to rounding."""

    side: int
    place: Array
    beyond: Polynomial | None  # the log density there, if it was a parabola or a line until then


def out_of_reach(law: Univariate, place: Array, peak: Array) -> ValueError:
    """Give the error for data that lie where a prior cannot be computed."""
    return ValueError(
        f"prior must have a log density that reaches the data, but that of {law!r} is lost to "
        f"rounding beyond {place:.6g}, and the data point to {np.ravel(peak)[0]:.6g}. The two "
        "conflict: check the units, or use a wider prior."
    )


class Verified(External):
    """One continuous law from another library."""

    @cached_property
    def _stated(self) -> External:
        """The law as its source gives it."""
        return External(self.source)

    @cached_property
    def _quantiles(self) -> Array:
        """The source's quantiles at ``_LEVELS`` in each tail, from left to right."""
        return np.append(self._stated.ppf(_LEVELS), self._stated.isf(_LEVELS[::-1]))

    @cached_property
    def _steps(self) -> Array:
        """A histogram's edges, where the density jumps."""
        edges = getattr(getattr(self.source, "dist", None), "_hbins", None)
        if edges is None:
            return np.empty(0)
        edges = np.interp(edges, edges[[0, -1]], self.support)
        return np.append(edges - 4 * np.spacing(edges), edges + 4 * np.spacing(edges))

    @cached_property
    def warp(self) -> Warp:
        return self._stated.warp

    @cached_property
    def _marks(self) -> Array:
        """Sorted points from one end of the support to the other, closest where the mass is."""
        body = np.clip(self._quantiles[np.isfinite(self._quantiles)], *self.support)
        outward = self.outward(body, self.reach).reshape(2, -1)[:, ::2]
        points = np.concatenate([body, self._steps, *outward])
        return np.unique(np.clip(points, *self.warp.inside(1e-130)))

    @cached_property
    def knots(self) -> Array:
        return np.append(self.support, self._marks)

    def body(self) -> Array:
        return np.append(self._tabulated.body(), np.clip(self._steps, *self.support))

    def log_expect(self, log_f: Integrand, count: int, hints: Array | None = None) -> Array:
        ends = np.array(self.support)
        if not np.any(self.logpdf(ends[ends != 0]) == np.inf):
            return super().log_expect(log_f, count, hints)
        # Floats are too coarse beside such a pole, and on the link's scale they do not run out.
        return unlinked(self.linked(self.link), self.link).log_expect(log_f, count, hints)

    # The log density, as far as it goes.

    def _height(self, x: Array) -> Array:
        """Give the source's log density in the warped coordinate, which has no units."""
        return self._stated.logpdf(x) + np.log(self.warp.slope(x))

    @cached_property
    def _horizons(self) -> list[_Horizon]:
        heights = self._height(self._marks)
        found = []
        for side in (-1, 1):
            marks, ordered = self._marks[::side], heights[::side]
            start = np.argmax(np.where(np.isfinite(ordered), ordered, -np.inf))
            # Past the first loss in a tail, even finite values are noise.
            lost = ~(np.isfinite(ordered) | (side * marks <= side * self._quantiles[::side][-4]))
            lost[: start + 1] = False
            if lost.any() and not self._steps.size:
                found += self._horizon(side, marks[start], *marks[lost.argmax() - 1 :][:2])
        return found

    def _horizon(self, side: int, middle: Array, good: Array, bad: Array) -> list[_Horizon]:
        """Close in on the loss of the density between two points, if it is not a true end."""
        warp = self.warp
        for _ in range(3):
            x = warp.inverse(np.linspace(warp.forward(good), warp.forward(bad), 32))
            first = 1 + np.argmin(np.append(np.isfinite(self._height(x[1:-1])), False))
            good, bad = x[first - 1], x[first]
        if self._height(good) > _CLIFF:
            return []
        x = middle + (good - middle) * np.linspace(0.6, 0.9, 7)
        logs = self._stated.logpdf(x)
        if np.isinf(self.support[side > 0]) and -1000 < logs.min() < -300:
            for degree in (1, 2):
                curve = Polynomial.fit(x, logs, degree)
                if np.abs(curve(x) - logs).max() < 1e-10:
                    return [_Horizon(side, x[-1], curve)]
        return [_Horizon(side, good, None)]

    def logpdf(self, x: Array) -> Array:
        log = self._stated.logpdf(x)
        for side, place, beyond in self._horizons:
            far = np.fmax(beyond(x), -np.inf) if beyond else -np.inf
            log = np.where(side * x > side * place, far, log)
        return log

    def reaching(self, log_likelihood: Function, peak: Array) -> Self:
        """Refuse data whose posterior may have mass where the density is lost."""
        peak = np.clip(np.fmax(peak, -np.inf), *self._marks[[0, -1]])
        for side, place, beyond in self._horizons:
            if beyond:
                continue
            # Out there the density is below its last value, and the likelihood below its greatest.
            lost = self._height(place) + log_likelihood(side * np.fmax(side * peak, side * place))
            marks = lead(self._marks, np.ndim(peak))
            kept = np.fmax(
                np.fmax.reduce(self._height(marks) + log_likelihood(marks)),
                self._height(peak) + log_likelihood(peak),
            )
            if np.any(doubtful := lost > kept - NEGLIGIBLE):
                raise out_of_reach(self, place, np.broadcast_to(peak, doubtful.shape)[doubtful])
        return self

    # What follows from the density.

    @cached_property
    def pieces(self) -> Array:
        """The mass between each two of ``_marks``. The first and last pieces go to the ends."""
        cuts = np.concatenate([self.support[:1], self._marks[1:-1], self.support[1:]])
        law, warp = self.linked(self.link), self.warp
        if not self.link.is_identity:
            cuts = self.link.forward(cuts)
            warp = Warp(-np.inf, np.inf, np.median(cuts))
        rows = np.column_stack([cuts[:-1], cuts[1:]])
        # A piece beside an end may be a few floats wide, but its digits are then not needed.
        found = integrate(lambda u, _: law.logpdf(u), warp, rows, floor=np.log(MASS_ERROR))
        return np.exp(found.log_value)

    @property
    def mass(self) -> float:
        """The integral of the density."""
        return float(self.pieces.sum())

    @cached_property
    def _tabulated(self) -> Univariate:
        """The stated law if its tails and quantiles are right, and else the density's own."""
        levels = np.append(_LEVELS, _LEVELS[::-1])
        x, left = self._quantiles, np.arange(len(levels)) < len(_LEVELS)
        if np.isfinite(x).all():
            index = np.clip(np.searchsorted(self._marks, x), 1, len(self._marks) - 2)
            before, after = np.cumsum(self.pieces), np.cumsum(self.pieces[::-1])[::-1]
            found = np.where(left, before[index - 1], after[index])
            stated = np.where(left, *self._stated.tails(x))
            # A quantile is known only to its last digit, which matters beside an end.
            slack = 1e-7 * levels + 4 * np.abs(np.spacing(x)) * np.exp(self.logpdf(x))
            wrong = ~(np.maximum(np.abs(found - levels), np.abs(stated - levels)) <= slack)
            if not wrong[(x > self._marks[0]) & (x < self._marks[-1])].any():
                return self._stated
        return unlinked(Tabulated.of(_Density(self)), self.link)

    def tails(self, x: Array) -> tuple[Array, Array]:
        below, beyond = map(np.array, self._tabulated.tails(x))
        # A source that is right in the body may still round a remote tail to 0.
        remote = ~(np.minimum(below, beyond) > _LEVELS[0] / 2)
        remote &= (x > self.support[0]) & (x < self.support[1]) & (self.logpdf(x) > -745)
        for i in np.flatnonzero(remote & ~(below * beyond > 0)):
            point = np.ravel(x)[i]
            left = point < self._quantiles[len(_LEVELS)]
            knots = np.append(self.knots, point)
            knots = np.minimum(knots, point) if left else np.maximum(knots, point)
            tail = np.exp(self.log_integrals(lambda *_: scalar(0), knots[None])[0])
            below.flat[i], beyond.flat[i] = (tail, 1 - tail) if left else (1 - tail, tail)
        return below[()], beyond[()]

    def ppf(self, p: Array) -> Array:
        return self._tabulated.ppf(p)

    def isf(self, q: Array) -> Array:
        return self._tabulated.isf(q)

    def rough_ppf(self, p: Array) -> Array:
        return self._tabulated.rough_ppf(p)

    def rough_tails(self, x: Array) -> tuple[Array, Array]:
        return self._tabulated.rough_tails(x)

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return self._tabulated.draw(shape, rng)

    def _tail(self, side: int, order: int) -> str:
        """Say whether a tail's share of a moment is "infinite", "seen" in full, or "unknown"."""
        if np.isfinite(self.support[side > 0]):
            return "seen"
        x = self._marks[self.logpdf(self._marks) > -700][::side][-3:]
        u, heights = side * self.warp.forward(x), self._height(x)
        decay = -np.diff(heights) / np.diff(u)
        if np.ptp(decay) < 1e-6 and decay[-1] < order + 1e-9:  # a power law
            return "infinite"
        ended = abs(x[-1]) < 1e15 * self.warp.scale + np.abs(self.warp.centre)
        return "seen" if ended or heights[-1] + order * u[-1] < -2 * NEGLIGIBLE else "unknown"

    def _moment(self, order: int, stated: Callable[[], Array], found: Callable[[], Array]) -> Array:
        """Give the mean or the standard deviation: the source's, unless the density refutes it."""
        tails = {side: self._tail(side, order) for side in (-1, 1)}
        if infinite := [side**order * np.inf for side in tails if tails[side] == "infinite"]:
            return np.sum(infinite)
        if "unknown" in tails.values():
            return stated()
        theirs, ours = stated(), found()
        spread = np.ptp(self.ppf(np.array([0.25, 0.75])))
        return theirs if abs(theirs - ours) < MASS_ERROR * spread else ours

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        mean = self._moment(1, self._stated.mean, lambda: Univariate.mean(self))
        if not np.isfinite(mean):
            return mean, abs(mean)

        def std() -> Array:
            return np.sqrt(self.expect(lambda x: (x - mean) ** 2))

        return mean, self._moment(2, self._stated.std, std)

    def mean(self) -> Array:
        return self._moments[0]

    def std(self) -> Array:
        return self._moments[1]


class _Density(Kernel):
    """A source's density on its link's scale."""

    law: Verified

    def __call__(self, u: Array) -> Array:
        return self.law.linked(self.law.link).logpdf(u)

    def frame(self) -> tuple[Warp, Array]:
        link, warp = self.law.link, self.law.warp
        return warp if link.is_identity else Warp(-np.inf, np.inf), link.forward(self.law.knots)
