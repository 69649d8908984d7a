"""What continuous laws with formulas share: a density that turns once, and quick quantiles."""

from collections.abc import Callable
from math import prod
from typing import Self

import numpy as np
from scipy import special

from ...numerics import Array, scalar
from ...numerics.batches import MEMBERS_AT_ONCE, chunks, lead
from ...numerics.threads import on_threads
from ..level_sets.ordering import Line
from ..level_sets.region import EQUAL_TAILED, HPD, Region
from ..univariate import Univariate

# The tanh-sinh rule on (0, 1/2), which copes with a quantile function's pole at 0.
_T = np.arange(-19, 25) / 6
_LEVELS = special.expit(-np.pi * np.sinh(_T)) / 2
_WEIGHTS = np.pi / 6 * np.cosh(_T) * _LEVELS * special.expit(np.pi * np.sinh(_T))


class ClosedForm(Univariate):
    """A continuous law whose density is peaked, monotone, U-shaped or flat."""

    def turn(self) -> tuple[Array, Array]:
        """Give where the density turns, and whether that is its single top.

        A monotone density has its top at an end.
        """
        raise NotImplementedError

    def line(self) -> Line:
        turn, peaked = self.turn()
        if (
            not np.all(peaked & (turn > self.support[0]) & (turn < self.support[1]))
            and self.hides_mass
        ):
            return self.line_on_link()
        return Line.turning_at(self, self.logpdf, turn, peaked)

    def mode(self) -> Array:
        turn, peaked = self.turn()
        return turn if np.all(peaked) else np.where(peaked, turn, super().mode())

    def _in_runs[Found](self, question: Callable[[Self], Found]) -> list[tuple[Array, Found]]:
        """Answer for each run of a batch's members, on threads."""
        shape = self.batch_shape
        return on_threads(lambda run: (run, question(self.take(shape, run))), chunks(shape))

    def interval(self, prob: float) -> Region:
        if prod(self.batch_shape) <= MEMBERS_AT_ONCE:
            return super().interval(prob)
        runs = self._in_runs(lambda law: law.interval(prob).pieces[0])
        ends = np.hstack([ends for _, ends in runs]).reshape(2, *self.batch_shape)
        return Region.between(EQUAL_TAILED, ends, prob)

    def hpd(self, prob: float) -> Region:
        if not self.batch_shape:
            ends, found = self._one_piece(prob)
            return Region.between(HPD, ends, prob) if found else super().hpd(prob)
        size = prod(self.batch_shape)
        pieces, content = np.full((2, 2, size), np.nan), np.full(size, prob)
        for members, (ends, found) in self._in_runs(lambda law: law._one_piece(prob)):
            pieces[0][:, members] = ends
            if (rest := members[~found]).size:
                region = Univariate.hpd(self.take(self.batch_shape, rest), prob)
                pieces[: len(region.pieces), :, rest], content[rest] = region.pieces, region.prob
        return Region(
            HPD, pieces.reshape(2, 2, *self.batch_shape), (), content.reshape(self.batch_shape)
        )

    def _one_piece(self, prob: float) -> tuple[Array, Array]:
        """Give the ends of the HPD interval, and the members that have just one."""
        (lower, upper), (turn, peaked) = self.support, self.turn()
        falls, rises = peaked & (turn == lower), peaked & (turn == upper)
        monotone = falls | rises
        ends, found = np.full((2, *self.batch_shape), np.nan), monotone
        if not monotone.all():
            line = Line.turning_at(self, self.logpdf, turn, peaked & ~monotone)
            ends, found = line.one_piece(prob)
        if monotone.any():
            first = np.where(falls, lower, self.ppf(scalar(1 - prob)))
            last = np.where(falls, self.isf(scalar(1 - prob)), upper)
            ends = np.where(monotone, np.array([first, last]), ends)
        return ends, found | monotone

    def deviation(self) -> Array:
        levels = lead(_LEVELS, len(self.batch_shape))
        deviation = np.tensordot(_WEIGHTS, self.isf(levels) - self.ppf(levels), 1)
        return np.where(np.isfinite(self.mean()), deviation, np.inf)


def verified(law: Univariate, x: Array, p: Array, q: Array, doubtful: Array) -> Array:
    """Solve again for those of SciPy's quantiles that are doubtful and prove wrong."""
    doubtful = doubtful | np.isnan(x)
    if not doubtful.any():
        return x
    shape, index = np.shape(x), np.flatnonzero(doubtful)
    x, p, q = (np.array(np.broadcast_to(v, shape)) for v in (x, p, q))
    below, beyond = law.take(shape, index).tails(x.flat[index])
    error = np.where(p.flat[index] < 0.5, below / p.flat[index], beyond / q.flat[index]) - 1
    wrong = index[~(np.abs(error) < 1e-9)]
    if wrong.size:
        wrong = wrong if shape else wrong[0]
        x.flat[wrong] = Univariate.invert(law.take(shape, wrong), p.flat[wrong], q.flat[wrong])
    return x
