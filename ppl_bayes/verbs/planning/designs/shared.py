"""A contrast's posterior probabilities for many pairs of data sets, from the arms' sheets.

This is the quick way to a boundary. It gives nan where it cannot vouch for an answer.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from ....numerics import Array, Function
from ....numerics.grid import Grid
from ....numerics.memo import Kept
from ....numerics.rules import Unsure
from .sheet import ROUGHNESS, Rows, Sheet, Sheets, by_band

_AT_ONCE = 64  # of the first arm's data sets


class _Pair(NamedTuple):
    """Two sheets, of which the second also resolves what the first's posteriors make of its nodes.

    ``inside`` maps the first's densities to the chance of the claim at each of those nodes.
    """

    first: Sheet
    second: Sheet
    inside: Function

    def chances(self, a: Rows, b: Rows) -> Array:
        """Work out a table for each run of the first arm's data sets, and pick the pairs asked."""
        found, grid, runs = np.empty(len(a.sizes)), self.second.grid, a.distinct()[1] // _AT_ONCE
        for run in range(runs.max() + 1):
            pairs = np.flatnonzero(runs == run)
            (own_a, row), (own_b, column) = a.distinct(pairs), b.distinct(pairs)
            on_a, on_b = self.first.densities(own_a), self.second.densities(own_b)
            inside = self.inside(on_a)
            errors = grid.roughness(inside).T @ grid.heights(on_b)
            errors += self.first.errors(on_a)[:, None] + self.second.errors(on_b)
            on_b *= grid.weights[:, None]
            found[pairs] = np.where(errors < 20 * ROUGHNESS, inside.T @ on_b, np.nan)[row, column]
        return np.clip(found, 0, 1)


@dataclass(frozen=True, eq=False)
class SharedRule:
    """Integrates over the second arm the chance that the first puts the contrast between its ends.

    ``matching`` gives the first arm's quantity at an end, given the second's. ``ends`` are those
    that the contrast could pass, and ``signs`` is 1 for a lower end and -1 for an upper.
    """

    first: Sheets
    second: Sheets
    matching: Callable[[Array, Array], Array]
    ends: Array
    signs: Array
    _pairs: Kept[tuple[Sheet, Sheet], _Pair | None] = field(default_factory=lambda: Kept(30))

    def chances(self, places: Array, sizes: Array) -> Array:
        """Give the posterior probabilities, from a row of each arm's statistics and sizes."""
        found = np.full(places.shape[1], np.nan)
        for members, pair, a, b in self._groups(places, sizes):
            found[members] = pair.chances(a, b)
        return found

    def serves(self, places: Array, sizes: Array) -> bool:
        """Say whether it has sheets for all these data."""
        return sum(len(members) for members, *_ in self._groups(places, sizes)) == places.shape[1]

    def _groups(self, places: Array, sizes: Array) -> Iterator[tuple[Array, _Pair, Rows, Rows]]:
        """Give each group that a pair of sheets can hold, with its data in each arm."""
        for members in by_band(sizes):
            a = self.first.rows(places[0, members], sizes[0, members])
            b = self.second.rows(places[1, members], sizes[1, members])
            first = self.first.holding(a)
            second = first and self.second.holding(b)
            if first and second and (pair := self._paired(first, second)):
                yield members, pair, a, b

    def _paired(self, first: Sheet, second: Sheet) -> _Pair | None:
        def errors(on_a: Array, grid: Grid, on_b: Array) -> Array:
            return grid.errors(self._inside(first.grid, grid)(on_a), on_b.max(axis=1))

        if (first, second) not in self._pairs:
            pair = None
            with suppress(Unsure):
                finer = second.refined(partial(errors, first.densities(first.probes)))
                pair = _Pair(first, finer, self._inside(first.grid, finer.grid))
            self._pairs.keep({(first, second): pair})
        return self._pairs[first, second]

    def _inside(self, first: Grid, second: Grid) -> Function:
        """Give the map from densities on one grid to the claim's chance at the other's nodes."""
        statistic, link = self.first.statistic, self.first.link
        matches = self.matching(self.ends[:, None], self.second.quantities(second.nodes))
        bounds = statistic.study.bounds
        thetas = statistic.study.inward(np.clip(matches, bounds.lower, bounds.upper))
        at_cuts = list(map(first.interpolation, link.forward(thetas.clip(link.lower, link.upper))))
        signs = self.signs * statistic.study.rising  # on the parameter's scale

        def inside(densities: Array) -> Array:
            below = first.cumulative(densities)
            if len(signs) == 2:
                return signs[0] * (at_cuts[1](below) - at_cuts[0](below))
            return at_cuts[0](1 - below if signs[0] > 0 else below)

        return inside
