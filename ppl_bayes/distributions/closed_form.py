"""What continuous laws with formulas share: a density that turns once, and quick quantiles."""

from dataclasses import replace
from math import prod

import numpy as np
from scipy import special

from ..numerics import Array
from ..numerics.batches import chunks, lead
from .ordering import Line
from .region import Region
from .univariate import HPD, Univariate

# The tanh-sinh rule on (0, 1/2), which copes with a quantile function's pole at 0.
_T = np.arange(-19, 25) / 6
_LEVELS = special.expit(-np.pi * np.sinh(_T)) / 2
_WEIGHTS = np.pi / 6 * np.cosh(_T) * _LEVELS * special.expit(np.pi * np.sinh(_T))


class ClosedForm(Univariate):
    """A continuous law whose density is peaked, monotone, U-shaped or flat."""

    def _turn(self) -> tuple[Array, Array]:
        """Give where the density turns, and whether that is its single top.

        A monotone density has its top at an end.
        """
        raise NotImplementedError

    def _line(self) -> Line:
        return Line.turning_at(self, self._logpdf, *self._turn())

    def _mode(self) -> Array:
        turn, peaked = self._turn()
        return turn if np.all(peaked) else np.where(peaked, turn, super()._mode())

    def _hpd(self, prob: float) -> Region:
        if not self.batch_shape:
            ends, found = self._one_piece(prob)
            return Region.between(HPD, ends, prob) if found else super()._hpd(prob)
        size = prod(self.batch_shape)
        pieces, content = np.full((2, 2, size), np.nan), np.full(size, prob)
        for members in chunks(self.batch_shape):
            pieces[0][:, members], found = self._take(self.batch_shape, members)._one_piece(prob)
            if (rest := members[~found]).size:
                region = Univariate._hpd(self._take(self.batch_shape, rest), prob)
                pieces[: len(region._pieces), :, rest], content[rest] = region._pieces, region.prob
        return Region.of(
            HPD, pieces.reshape(2, 2, *self.batch_shape), (), content.reshape(self.batch_shape)
        )

    def _one_piece(self, prob: float) -> tuple[Array, Array]:
        """Give the ends of the HPD interval, and the members that have just one."""
        (lower, upper), (turn, peaked) = self._support, self._turn()
        falls, rises = peaked & (turn == lower), peaked & (turn == upper)
        monotone = falls | rises
        ends, found = np.full((2, *self.batch_shape), np.nan), monotone
        if not monotone.all():
            line = self._line()
            line = replace(line, peak=np.where(monotone, np.nan, line.peak))
            ends, found = line.one_piece(prob)
        if monotone.any():
            first = np.where(falls, lower, self._ppf(1 - prob))
            last = np.where(falls, self._isf(1 - prob), upper)
            ends = np.where(monotone, np.array([first, last]), ends)
        return ends, found | monotone

    def _deviation(self) -> Array:
        levels = lead(_LEVELS, len(self.batch_shape))
        deviation = np.tensordot(_WEIGHTS, self._isf(levels) - self._ppf(levels), 1)
        return np.where(np.isfinite(self._mean()), deviation, np.inf)

    def _verified(self, x: Array, p: Array, q: Array, doubtful: Array) -> Array:
        """Solve again for those of SciPy's quantiles that are doubtful and prove wrong."""
        doubtful = doubtful | np.isnan(x)
        if not doubtful.any():
            return x
        shape, index = np.shape(x), np.flatnonzero(doubtful)
        x, p, q = (np.array(np.broadcast_to(v, shape)) for v in (x, p, q))
        below, beyond = self._take(shape, index)._tails(x.flat[index])
        error = np.where(p.flat[index] < 0.5, below / p.flat[index], beyond / q.flat[index]) - 1
        wrong = index[~(np.abs(error) < 1e-9)]
        if wrong.size:
            wrong = wrong if shape else wrong[0]
            x.flat[wrong] = self._take(shape, wrong)._invert(p.flat[wrong], q.flat[wrong])
        return x
