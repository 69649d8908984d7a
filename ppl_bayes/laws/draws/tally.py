"""Sort draws into point masses and smooth stretches, and read the density anywhere."""

from dataclasses import dataclass

import numpy as np

from ...numerics import NONE, Array, Numbers, quiet
from ..formulas.finite import Finite
from .smoothed import pieces

HUGE = 1e150
"""Beyond this a draw, or its square, has overflowed. No density is less than theirs."""
ENOUGH = 10
"""Independent draws that it takes to estimate a density or a probability, and not just bound it."""

_FEW = 20  # distinct values that are too few to smooth


@dataclass(frozen=True)
class Near:
    """The log density or mass at some points, and the independent draws that it is worth."""

    log: Array
    count: Array


def at_most(count: Numbers) -> Array:
    """Give an upper limit, at about 95%, on the expected number of draws where some were seen."""
    return count + 2 * np.sqrt(count) + 3


class Tally:
    """The distinct values of some draws, with their counts.

    Attributes
    ----------
    values, counts
        In order, with values that differ only by rounding taken as one.
    listed
        Which of them have a mass of their own, known from their count alone.
    pieces
        The density of the others, between gaps.
    step
        The spacing of the lattice that the pieces lie on, or 0 if they are continuous.
    """

    @quiet
    def __init__(self, draws: Array, bounds: tuple[float, float], atoms: Array, efficiency: float):
        self.size, self.bounds, self.efficiency = draws.size, bounds, efficiency
        self.values, self.counts, self._rounding = _distinct(draws)
        finite = np.abs(self.values) < HUGE
        # A chain that stays put repeats a value, so only its returns show a point mass.
        arrivals = draws[np.append(True, draws[1:] != draws[:-1])]
        visits = self.counts
        if len(arrivals) < self.size:
            visits = np.diff(np.searchsorted(np.sort(arrivals), self.values), append=len(arrivals))
        few = finite.sum() <= max(visits[finite].sum() / 10, _FEW)
        whole = np.all(self.values == np.round(self.values))
        tied = few or (whole and (visits.max() > 1 or np.isfinite(bounds[0])))
        self.step = _lattice(self.values[finite]) if tied and finite.sum() > _FEW else 0.0

        often = 3 if np.sum(visits > 1) <= 5 + len(visits) / 2000 else max(self.size / 100, 30)
        own = np.isin(self.values, atoms) | (few | (visits >= often)) & (not self.step)
        self.listed = finite & (own | (np.sum(finite & ~own) <= _FEW))
        smooth = finite & ~self.listed
        rest = np.repeat(self.values[smooth], self.counts[smooth])
        self.pieces = pieces(rest, bounds, self.step, efficiency) if len(rest) else []
        if self.step and self._jagged():
            self.listed, self.pieces = finite, []

    def _jagged(self) -> bool:
        """Say whether a lattice's masses are too uneven to smooth."""
        near = self.smooth(self.values)
        # A spline that chases them from value to value says less than their own counts do.
        if self.counts @ (near.count < self.counts * self.efficiency / 4) > self.size / 4:
            return True
        expected = np.exp(near.log) * self.size
        busy = np.maximum(2 * expected, self.counts / 3) * self.efficiency >= ENOUGH
        z = 2 * (np.sqrt(self.counts) - np.sqrt(expected))[busy] * np.sqrt(self.efficiency)
        return bool(np.sum(z**2) > 1.2 * len(z) + 6 * np.sqrt(2 * len(z)))

    def find(self, x: Array) -> Array:
        """Give the place of x among the values, or -1."""
        slack = self._rounding + 1e-13 * np.minimum(np.abs(x), HUGE) * (not self.pieces)
        place = np.minimum(np.searchsorted(self.values, x - slack), len(self.values) - 1)
        return np.where(np.abs(self.values[place] - x) <= slack, place, -1)

    def has_mass(self, x: Array) -> Array:
        """Say whether x is a listed value."""
        place = self.find(x)
        return (place >= 0) & self.listed[place]

    def fall(self, x: Array) -> float:
        """Give how far the log mass has fallen by x, past the last of many listed values.

        The tail is taken to go on as the outermost values do, falling exponentially.
        """
        values = self.values
        if len(values) <= _FEW or values[0] <= x <= values[-1]:
            return 0.0
        outer = values[:ENOUGH] if x < values[0] else values[: -ENOUGH - 1 : -1]
        return float(np.nan_to_num(abs(x - outer[0]) / np.abs(outer - outer[-1]).mean()))

    def at_pole(self, x: Array) -> bool:
        """Say whether x is at an end where the density grows without limit."""
        for piece in (piece for piece in self.pieces if piece.covers(x)):
            (low, high), (first, last) = piece.ends, piece.draws[[0, -1]]
            if (low == "pole" and x <= first) or (high == "pole" and x >= last):
                return True
        return False

    def near(self, x: Array, as_mass: Array = NONE) -> Near:
        """Give the density at x; its mass where it has one, or ``as_mass`` is true."""
        place, smooth = self.find(x), self.smooth(x)
        count = np.where(place >= 0, self.counts[place], 0)
        own = (place >= 0) & self.listed[place] | as_mass & np.bool_(not self.step)
        return Near(
            np.where(own, np.log(count / self.size), smooth.log),
            np.where(own, count * self.efficiency, smooth.count),
        )

    def smooth(self, x: Array) -> Near:
        """Give the density at x, leaving the listed values aside."""
        log, count = np.full(np.shape(x), -np.inf), np.zeros(np.shape(x))
        if not self.pieces:
            return Near(log, count)
        possible = (x >= self.bounds[0]) & (x <= self.bounds[1]) & (np.abs(x) < HUGE)
        if self.step:
            steps = (x - self.values[self.counts.argmax()]) / self.step
            possible &= np.abs(steps - np.round(steps)) < 1e-3
        for piece in self.pieces:
            own, worth = piece.at(x)
            better = possible & (own > log)
            log, count = np.where(better, own, log), np.where(better, worth, count)
        return Near(log + np.log((self.step or 1) / self.size), count)

    def limit(self, x: Array, as_mass: Array = NONE) -> Array:
        """Give the log of an upper limit on what ``near`` estimates, where draws are too few.

        The density is taken not to fall between x and the draws that are nearest to it.
        """
        effective = self.size * self.efficiency
        by_count = np.log(at_most(self.near(x, as_mass).count) / effective)
        if not self.pieces:
            return by_count
        draws = np.concatenate([piece.draws for piece in self.pieces])
        count, rank = int(ENOUGH / self.efficiency), np.searchsorted(draws, x)
        sides = [(rank - count, -1), (rank + count - 1, 1)]
        widths = [
            np.where((i >= 0) & (i < len(draws)), side * (draws.take(i, mode="clip") - x), np.inf)
            for i, side in sides
        ]
        width = np.minimum(np.minimum(*widths), np.abs(x - draws[0]) + np.abs(x - draws[-1]))
        width = width / self.step + 1 if self.step else width
        by_width = np.log(at_most(ENOUGH) / effective / width)
        return np.where(self.has_mass(x) | as_mass & np.bool_(not self.step), by_count, by_width)

    def difference_error(self, others: Array, counts: Array, x: Array) -> Array:
        """Give the error of each log density less that at x, from the draws that each is worth."""
        counts, own = np.maximum(counts, 1), self.near(x).count or 1
        if not self.pieces:  # small counts are compared by their square roots, whose errors are 1/2
            return np.sqrt(2 / np.sqrt(counts * own))
        errors = np.sqrt(1 / counts + 1 / own)
        for piece in self.pieces:
            if piece.covers(x) and not self.has_mass(x):
                shared = piece.covers(others)
                shared &= ~self.has_mass(others) if self.listed.any() else True
                errors[shared] = piece.difference_error(others[shared], x)
        return errors


class LabelTally(Tally):
    """The same for draws of labels, whose shares are those of ``law``."""

    def __init__(self, law: Finite, size: int):
        self.law, self.size, self.efficiency, self.step, self.pieces = law, size, 1.0, 0.0, []
        self.values, self.counts = law.values, np.round(law.weights * size)
        self.listed = np.ones(len(self.values), bool)

    def find(self, x: Array) -> Array:
        """Give the place of x among the labels, or -1."""
        return self.law.find(x)


def _distinct(draws: Array) -> tuple[Array, Array, float]:
    """Count the distinct values, and give the rounding error within which they are one.

    A discrete statistic, summed in another order, differs in its last digits.
    """
    values, counts = np.unique(draws, return_counts=True)
    finite = values[np.abs(values) < HUGE]
    rounding = 1e-11 * np.quantile(np.abs(finite), 0.9) if len(finite) else 0.0
    gaps = np.diff(values)
    new = np.append(True, ~(gaps <= rounding))
    clear = np.sum((gaps > rounding) & (gaps < 1000 * rounding)) <= new.sum() / 1000
    if not clear or new.sum() > len(draws) / 2 or np.ptp(values) <= rounding:
        return values, counts, 0.0
    if np.any(np.diff(np.flatnonzero(new), append=len(values)) > 100):  # a pile, not one value
        return values, counts, 0.0
    return values[new], np.add.reduceat(counts, np.flatnonzero(new)), float(rounding)


def _lattice(values: Array) -> float:
    """Give the step of a lattice that holds the sorted values, or 0."""
    gaps = np.diff(values)
    if np.all(values == np.round(values)):
        return float(np.gcd.reduce(gaps[gaps < 2**53].astype(int), initial=0) or 1)
    steps = gaps / gaps.min()
    whole = np.round(steps)
    return float(gaps.sum() / whole.sum()) if np.abs(steps - whole).max() < 1e-4 else 0.0
