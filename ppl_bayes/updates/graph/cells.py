"""Cut the shared coordinates where the density jumps or kinks, so that each piece is smooth.

That finds a bound that the data set, a change point, and the corner of a Laplace law alike.
"""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from scipy import special

from ...numerics import Array
from .groups import LADDER, Groups
from .program import Program, deciders

MOST_BREAKS = 400


@dataclass(frozen=True)
class Cells:
    """The cases that are summed over: values of the listed coordinates, in a box of the shared.

    In a box each coordinate u has a link v, which ranges over the whole line.
    """

    values: Array  # (listed coordinate, case)
    lower: Array  # (shared coordinate, case)
    upper: Array

    @classmethod
    def of(cls, supports: list[Array], edges: list[Array]) -> "Cells":
        """Combine each listed coordinate's values with the stretches between each one's edges."""
        choices = list(product(*supports, *map(pairwise, edges)))
        values = np.array([each[: len(supports)] for each in choices], float)
        ends = np.array([each[len(supports) :] for each in choices], float)
        return cls(values.T, *ends.reshape(len(choices), len(edges), 2).T)

    @property
    def count(self) -> int:
        """How many there are."""
        return int(self.values.shape[1])

    @property
    def cut(self) -> Array:
        """Whether each shared coordinate has any edge."""
        return (np.isfinite(self.lower) | np.isfinite(self.upper)).any(axis=1)

    def shared(self, v: Array, cases: Array) -> tuple[Array, Array]:
        """Give the shared array at links (point, coordinate), and each log du/dv."""
        found, log_slopes = np.concatenate([v.T, self.values[:, cases]]), np.zeros(v.T.shape)
        for k in np.flatnonzero(self.cut):
            a, b, own = self.lower[k, cases], self.upper[k, cases], v[:, k]
            kinds = [b == np.inf, a == -np.inf]
            inside = a + (b - a) * special.expit(own)
            found[k] = np.select(kinds, [a + np.exp(own), b - np.exp(-own)], inside)
            shares = special.log_expit(own) + special.log_expit(-own)
            log_slopes[k] = np.select(kinds, [own, -own], np.log(b - a) + shares)
        return found, log_slopes

    def links(self, u: Array, cases: Array) -> Array:
        """Give the links of points (point, coordinate); nan where one is outside its cell."""
        above, below = u - self.lower[:, cases].T, self.upper[:, cases].T - u
        v = np.log(np.where(above == np.inf, 1, above)) - np.log(
            np.where(below == np.inf, 1, below)
        )
        return np.where(self.cut, v, u)


def breaks(groups: Groups, centre: Array, scale: Array) -> list[Array]:
    """List the values of each shared coordinate at which the density is not smooth."""
    ladders = centre[:, None] + scale[:, None] * LADDER
    pairs = zip(groups.single_rows(deciders(groups.common)), ladders, strict=True)
    return [
        _roots(groups, program, ladder) if program else np.empty(0) for program, ladder in pairs
    ]


def _roots(groups: Groups, program: Program, ladder: Array) -> Array:
    """Find where the rows of a function of one coordinate change sign between rungs."""
    slots = len(groups.roles.shared) + len(groups.roles.listed)

    def signs(u: Array) -> Array:
        return np.sign(groups.run(program, np.broadcast_to(u, (slots, len(u))))[:, 0])

    # A value that only reaches 0, as one that underflows does, has not changed its sign.
    at_rungs = signs(ladder)
    rows, rungs = np.nonzero(np.abs(at_rungs) == 1)
    turns = np.flatnonzero((np.diff(rows) == 0) & (np.diff(at_rungs[rows, rungs]) != 0))
    turns = turns[
        np.bincount(rows[turns], minlength=len(at_rungs))[rows[turns]] <= 2
    ]  # or is noise
    rows, low, high = rows[turns], ladder[rungs[turns]], ladder[rungs[turns + 1]]
    before = at_rungs[rows, rungs[turns]]
    for _ in range(64 if len(rows) else 0):
        middles, own = np.unique((low + high) / 2, return_inverse=True)
        same = signs(middles)[rows, own] == before
        low, high = np.where(same, middles[own], low), np.where(same, high, middles[own])
        if len(middles) > MOST_BREAKS:  # only the outermost can be bounds, and the rest are slight
            outer = (own < 2) | (own >= len(middles) - 2)
            rows, low, high, before = rows[outer], low[outer], high[outer], before[outer]
    found = np.unique(high)
    return found[np.diff(found, prepend=-np.inf) > 1e-13 * np.abs(found)]
