"""Level sets: the one primitive behind checks, HPD regions, p-values and relative belief.

An ordering ranks a law's values by a score, such as its log density or a log ratio of densities.
It gives the probability that the score is at most a level, and the set where it is above one.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from ...numerics import NONE, Array, Function, Numbers, scalar
from ...numerics.batches import first_true, lead, objects, pick, rows_of
from ...numerics.roots import last_true, root, summit
from ...numerics.warp import Map
from .newton import level_and_edges
from .region import Listed, Region

if TYPE_CHECKING:
    from ..univariate import Univariate


_NO_MASS = 1e-10
"""A piece of a level set that holds less is an artefact of a far tail, and is left out."""
_NO_PEAK = scalar(np.nan)


def _finite(scores: Array) -> Array:
    """Make scores comparable with a tolerance. One that is undefined ranks lowest."""
    return np.fmin(np.fmax(scores, -1e300), 1e300)


class Points(NamedTuple):
    """Values with mass of their own. Masses and scores have one row for each value."""

    values: Array
    masses: Array
    scores: Array


@dataclass(frozen=True)
class Line:
    """A continuous or integer law, with a score that is monotone between neighbouring knots.

    With a ``map``, the law is that of a link, and answers are carried to the quantity's own scale.
    """

    law: "Univariate"
    score: Function
    knots: Array  # (knot, *batch); the score does not cross a level beyond the outer ones
    peak: Array = _NO_PEAK  # where the score is known to rise and then fall: its top
    weight: Numbers = 1.0
    noise: float = 1e-12  # the score's relative rounding error
    map: Map | None = None

    @classmethod
    def turning_at(cls, law: "Univariate", score: Function, turn: Array, peak: Array) -> Self:
        """Order by a score that turns once at most. ``peak`` says where the turn is its top."""
        low, high = law.inside()
        knots = np.empty((3, *np.broadcast_shapes(law.batch_shape, np.shape(turn))))
        knots[0], knots[1], knots[2] = low, np.minimum(np.fmax(turn, low), high), high
        return cls(law, score, knots, np.where(peak, knots[1], np.nan), noise=law.noise)

    @classmethod
    def scanned(cls, law: "Univariate", score: Function, grid: Array, noise: float = 0.0) -> Self:
        """Order by any score, finding its turning points among the rows of ``grid``."""
        grid = np.sort(np.clip(np.fmax(grid, -np.inf), *law.inside()), axis=0)
        if grid.ndim == 1:
            grid = np.unique(grid)
        scores, noise = _finite(score(grid)), max(noise, law.noise)
        grid = np.broadcast_to(grid, scores.shape)
        rise = np.diff(scores, axis=0)
        sign = np.sign(rise) * (np.abs(rise) > noise * (1 + np.abs(scores[1:])))
        steps = lead(np.arange(len(sign)), sign.ndim - 1)
        before = np.maximum.accumulate(np.where(sign != 0, steps, 0), axis=0)[:-1]
        turns = sign[1:] * np.take_along_axis(sign, before, 0) < 0
        if turns.sum(axis=0).max(initial=0) > 1:
            # Past a valley with no mass beyond it, the score is taken to stay down.
            valleys = first_true(turns & (sign[1:] > 0)) + 1
            x = np.take_along_axis(grid, valleys, 0)
            real = np.take_along_axis(turns & (sign[1:] > 0), valleys - 1, 0)
            below, beyond = law.rough_tails(x)
            if np.any(real & (np.minimum(below, beyond) < 1e-6)):
                below, beyond = law.tails(x)
            low = np.where(real & (below < _NO_MASS), x, -np.inf).max(axis=0, initial=-np.inf)
            high = np.where(real & (beyond < _NO_MASS), x, np.inf).min(axis=0, initial=np.inf)
            if ((grid < low) | (grid > high)).any():
                return cls.scanned(law, score, np.clip(grid, low, high), noise)
        at = first_true(turns)
        if not len(at):
            return cls(law, score, grid, noise=noise)._knowing(scores)

        def rows(values: Array, index: Array) -> Array:
            return np.take_along_axis(values, index, 0)

        upward = -rows(sign, at + 1)
        around = rows(grid, rows(before, at)), rows(grid, at + 1), rows(grid, at + 2)
        tops = summit(lambda x: upward * _finite(score(x)), *around, integer=law.integer)
        peak = np.where((turns.sum(axis=0) == 1) & (upward[0] > 0), tops[0], np.nan)
        knots = np.concatenate([grid, tops])
        order = np.argsort(knots, axis=0)
        scores = np.concatenate([scores, _finite(score(tops))])
        return cls(law, score, rows(knots, order), peak, noise=noise)._knowing(rows(scores, order))

    def _knowing(self, scores: Array) -> Self:
        self.__dict__["scores"] = scores
        return self

    def weighted(self, weight: Array) -> Self:
        """Make this one part of a law that has points too."""
        return replace(self, weight=weight)._knowing(self.scores)

    def mapped(self, change: Map) -> Self:
        """Give its answers on the scale that a map leads to."""
        return replace(self, map=change)._knowing(self.scores)

    def outward(self, pieces: Array) -> Array:
        """Carry pieces, with axes (piece, end, ...), to the quantity's own scale."""
        if not self.map:
            return pieces
        pieces = np.where(np.isnan(pieces), np.nan, self.map.forward(pieces))
        return pieces if self.map.increasing else pieces[::-1, ::-1]

    def refined(self, low: Array, high: Array) -> Self | None:
        """Add knots to one integer law where its score passes between two levels, if any fit."""
        a, b = self.scores[:-1], self.scores[1:]
        at = np.flatnonzero((np.minimum(a, b) <= low) & (np.maximum(a, b) >= high))
        start, width, shares = (
            self.knots[at],
            np.diff(self.knots)[at],
            lead(np.linspace(0, 1, 33), 1),
        )
        steps = np.where(width > 1e4, width**shares, width * shares)
        new = np.setdiff1d(np.floor(start + steps), self.knots)
        new = new[new < self.knots[-1]]
        if not new.size:
            return None
        knots, scores = np.append(self.knots, new), np.append(self.scores, _finite(self.score(new)))
        order = np.argsort(knots)
        return replace(self, knots=knots[order])._knowing(scores[order])

    @cached_property
    def scores(self) -> Array:
        """The score at each knot."""
        return _finite(self.score(self.knots))

    def cut(self, level: Array) -> tuple[Array, Array]:
        """Cut the support where the score crosses a level.

        Gives the edges, and whether the score is above the level on each (edge, next edge].
        """
        law, ndim = self.law, max(np.ndim(level), self.scores.ndim - 1)
        above = lead(self.scores, ndim) > level
        knots = np.broadcast_to(lead(self.knots, ndim), above.shape)
        changes = above[1:] != above[:-1]
        at = first_true(changes)
        real, left, was = (np.take_along_axis(v, at, 0) for v in (changes, knots, above))
        right = np.where(real, np.take_along_axis(knots, at + 1, 0), left)
        if law.integer:
            cuts = last_true(lambda x: (self.score(x) > level) == was, left, right)
        else:
            warp, noise = law.warp, self.noise / 50

            def excess(u: Array) -> Array:
                return self.score(warp.inverse(u)) - level

            left, right = warp.forward(left), warp.forward(right)
            if ndim == 0 and len(at) <= 4:
                found = np.array(
                    [root(excess, a, b, noise) for a, b in zip(left, right, strict=True)]
                )
            else:
                found = root(excess, left, right, noise)
            cuts = warp.inverse(found)
        return self.cut_at(np.where(real, cuts, law.support[1]), above[0])

    def cut_at(self, cuts: Array, starts_above: Array) -> tuple[Array, Array]:
        """Give the same from the places where the score crosses."""
        lower, upper = self.law.support
        edges = np.empty((len(cuts) + 2, *starts_above.shape))
        edges[0], edges[1:-1], edges[-1] = lower - self.law.integer, cuts, upper
        return edges, starts_above ^ (lead(np.arange(len(cuts) + 1), starts_above.ndim) % 2 == 1)

    def masses(self, edges: Array) -> Array:
        """Give the probability between each pair of edges, from whichever tail is smaller."""
        below, beyond = np.zeros(edges.shape), np.zeros(edges.shape)
        beyond[0], below[-1] = 1.0, 1.0
        if len(edges) > 2:
            below[1:-1], beyond[1:-1] = self.law.tails(edges[1:-1])
        gaps = np.where(below[1:] < beyond[:-1], below[1:] - below[:-1], beyond[:-1] - beyond[1:])
        # In a deep valley both tails are large, and a mixture's parts know more than their sum.
        lost = (gaps < 1e-7 * np.minimum(below[1:], beyond[:-1])) & (edges[1:] > edges[:-1])
        if lost.any():
            inner = self.law.between(edges[1:-2] + self.law.integer, edges[2:-1])
            gaps[1:-1] = np.where(lost[1:-1], inner, gaps[1:-1])
        return np.maximum(gaps, 0.0) * self.weight

    def tails_beside(self, rest: float, x: Array) -> tuple[Array, Array]:
        """Give tails that add up to ``rest``, beside which a far one needs no digits."""
        return (self.law.rough_tails if rest > 1e-3 else self.law.tails)(x)

    def one_piece(self, prob: float) -> tuple[Array, Array]:
        """Find the level set around a smooth peak, by Newton's method on both ends at once.

        Gives the ends, and the members for which they are right.
        """
        law, warp, rest = self.law, self.law.warp, 1 - prob
        top = warp.forward(self.peak)
        levels = lead(np.array([rest / 2, 1 - rest / 2]), np.ndim(top))
        u = warp.forward(law.rough_ppf(levels)) + 0 * top
        width = u[1] - u[0]
        side = lead(np.array([-1.0, 1.0]), np.ndim(top))
        u = top + side * np.fmax(side * (u - top), width / 8)
        nudge = lead(np.array([0.0, 1.0]), u.ndim) * (1e-6 * width)
        settled = np.isnan(top)
        for _ in range(30):
            x = warp.inverse(u + nudge)
            scores = self.score(x)
            slope = (scores[1] - scores[0]) / nudge[1]
            density = scores[0] if self.score == law.logpdf else law.logpdf(x[0])
            density = np.exp(density) * warp.slope(x[0])
            below, beyond = self.tails_beside(rest, x[0])
            tilt, spill = scores[0, 1] - scores[0, 0], rest - below[0] - beyond[1]
            step = (slope[::-1] * spill - density[::-1] * tilt) / (
                density[0] * slope[1] - density[1] * slope[0]
            )
            u = top + side * np.fmax(side * (u + step - top), side * (u - top) / 4)
            size = np.abs(step).max(axis=0) / width
            settled = size < 1e-7
            if not np.any(size >= 1e-7):
                break
        return warp.inverse(u), settled


@dataclass(frozen=True)
class Ordering:
    """A law's values ranked by a score. Scores that differ only by rounding are tied."""

    line: Line | None = None
    points: Points | None = None

    def _slack(self, level: Array) -> Array:
        return (self.line.noise if self.line else 1e-12) * (1 + np.abs(level))

    def at_most(self, level: Array) -> Array:
        """Give P(score ≤ level)."""
        level = _finite(level)
        return np.minimum(self._split(level + self._slack(level))[0], 1.0)

    def above(self, level: Array, kind: str, ties: bool = False) -> Region:
        """Give the set where the score is above a level, or with ``ties`` at least that level."""
        level = _finite(level)
        return self._region(level + self._slack(level) * (-1 if ties else 1), kind)

    def _region(self, level: Array, kind: str, cuts: Array | None = None) -> Region:
        _, prob, edges, inside, chosen = self._split(level, cuts)
        integer = bool(self.line and self.line.law.integer)
        pieces = np.stack([edges[:-1] + integer, edges[1:]], axis=1)
        inside = inside & (edges[1:] > edges[:-1])
        if self.line:
            if inside.sum(axis=0).max(initial=0) > 1:
                inside &= self.line.masses(edges) > _NO_MASS * prob
            pieces = self.line.outward(np.where(inside[:, None], pieces, np.nan))
            inside = ~np.isnan(pieces[:, 0])
        pieces = np.take_along_axis(pieces, first_true(inside)[:, None], 0)
        points: Listed | Array = ()
        if self.points:
            rows = chosen.reshape(len(chosen), -1).T
            listed = objects([tuple(self.points.values[row].tolist()) for row in rows])
            points = listed.reshape(chosen.shape[1:])[()]
        return Region(kind, pieces, points, np.minimum(prob, 1.0), integer)

    def _split(
        self, level: Array, cuts: Array | None = None
    ) -> tuple[Array, Array, Array, Array, Array]:
        """Give the mass at or below a level and above it, the line's pieces, and the points.

        ``cuts`` are where the line's score crosses the level, if they are known.
        """
        low = high = np.zeros(np.shape(level))
        edges, inside, chosen = low[None], np.zeros((0, *low.shape), bool), NONE
        if self.line:
            line = self.line
            edges, inside = (
                line.cut(level) if cuts is None else line.cut_at(cuts, line.scores[0] > level)
            )
            masses = self.line.masses(edges)
            low, high = (masses * ~inside).sum(axis=0), (masses * inside).sum(axis=0)
        if self.points:
            ndim = max(np.ndim(level), self.points.scores.ndim - 1)
            chosen = _finite(lead(self.points.scores, ndim)) > level
            masses = lead(self.points.masses, ndim)
            low, high = low + (masses * ~chosen).sum(axis=0), high + (masses * chosen).sum(axis=0)
        return low, high, edges, inside, chosen

    def holding(self, prob: float, kind: str) -> Region:
        """Give the smallest level set with at least this probability."""
        line = self.line
        if line and not (self.points or line.law.integer) and not np.isnan(line.peak).any():
            ends, settled = line.one_piece(prob)
            if settled.all():
                return Region(kind, line.outward(ends[None]), (), prob)
        if line and not line.law.integer and self._candidates()[1].ndim == 1:
            _, masses, scores = self.points or Points(*np.empty((3, 0)))
            if found := level_and_edges(line, 1 - prob, _finite(scores), masses):
                region = self._region(found[0], kind, found[1])
                if abs(float(region.prob) - prob) < 1e-9 * min(prob, 1 - prob):
                    return replace(region, prob=prob)
        return self.above(self.level(prob), kind, ties=True)

    def level(self, prob: float) -> Array:
        """Find the greatest level whose set, with its ties, holds ``prob``."""

        def spare(level: Array, side: int = -1) -> Array:
            return (1 - prob) - self._split(level + side * self._slack(level))[0]

        known = np.sort(self._candidates()[1], axis=0)
        rounding = 1e-12 * (1 - prob) + 1e-15
        index = last_true(
            lambda i: spare(pick(known, i[0].astype(int)))[None] >= -rounding,
            np.zeros(known.shape[1:]),
            np.full(known.shape[1:], float(len(known))),
            ways=2,
        ).astype(int)
        low, high = pick(known, index), pick(known, np.minimum(index + 1, len(known) - 1))
        between = spare(low, +1) >= -rounding  # otherwise values tied at `low` are needed
        if not (self.line and between.any()):
            return low
        if self.line.law.integer and not low.ndim:
            finer = self.line.refined(low, high)
            return replace(self, line=finer).level(prob) if finer else low
        middle = np.clip(self.line.score(self.line.law.median()), low, high)
        ends = np.arcsinh(low - middle), np.arcsinh(np.where(between, high, low) - middle)
        level = middle + np.sinh(root(lambda u: spare(middle + np.sinh(u), 0), *ends))
        return np.where(between, level, low)

    def _candidates(self) -> tuple[list[Array], Array]:
        """List the points and the knots, with their scores in one array."""
        values, scores = [], []
        if self.points:
            values.append(self.points.values)
            scores.append(_finite(self.points.scores))
        if self.line:
            values.append(self.line.knots)
            scores.append(self.line.scores)
        return values, rows_of(scores)

    def top(self) -> Array:
        """Give the value with the greatest score; the least of them where several tie."""
        values, scores = self._candidates()
        best = scores.max(axis=0)
        first = np.argmax(scores >= best - self._slack(best), axis=0)
        top = pick(np.broadcast_to(lead(rows_of(values), best.ndim), scores.shape), first)
        if not self.line:
            return top
        line, count = self.line, len(scores) - len(self.line.scores)
        # A score that is still rising at an outer knot has its top at that end of the support.
        (lower, upper), peaked = line.law.support, ~np.isnan(line.peak)
        rising = ~peaked & (line.scores[-1] >= best - self._slack(best))
        x = np.where(peaked, line.peak, top)
        x = np.where(x == line.knots[0], lower, np.where((x == line.knots[-1]) | rising, upper, x))
        return np.where(first >= count, line.map.forward(x) if line.map else x, top)
