"""The values of one arm's statistic at one look, and the step back to the look before."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from ....laws.formulas.finite import Finite
from ....laws.univariate import Univariate
from ....numerics import Array, scalar
from ....numerics.batches import chunks
from ....numerics.grid import Grid
from .regions import Pieces
from .scenario import Scenario
from .statistic import Statistic

_FEW = 12
_BLOCK = 512  # values whose past is worked out together


@dataclass(frozen=True, eq=False)
class Axis:
    """Every whole number in a window; or for a mean or a time, the nodes of a quadrature rule."""

    statistic: Statistic
    size: float
    window: Array
    grid: Grid | None = None

    @cached_property
    def places(self) -> Array:
        """The values, on the link's scale."""
        return self.grid.nodes if self.grid else np.arange(self.window[0], self.window[1] + 1)

    @cached_property
    def values(self) -> Array:
        """The same on the statistic's own."""
        return self.statistic.values(self.places, self.size)

    @cached_property
    def weights(self) -> Array:
        """What turns the statistic's density at each value into a mass."""
        if not self.grid:
            return np.ones(len(self.places))
        return self.grid.weights * self.statistic.link.slope(self.values)

    def broken_at(self, places: Array) -> Self:
        """End panels at some more places."""
        if not self.grid:
            return self
        inside = np.clip(places, self.grid.edges[0], self.grid.edges[-1])
        return replace(self, grid=Grid.through(np.append(self.grid.edges, inside)))

    def chances(self, pieces: Pieces, truth: Scenario) -> Array:
        """Give each decision's chance on each line, with axes (decision, line, distinct truth)."""
        edges = pieces.edges
        edges = np.where(
            np.isfinite(edges) & (self.size > 0), self.statistic.link.inverse(edges), edges
        )
        law = truth.statistic(self.size) if self.size else Finite.at(0.0)
        found = pieces._replace(edges=edges).chances(law)
        return np.broadcast_to(found, (*found.shape[:2], truth.places.max() + 1))

    def masses(self, truth: Scenario) -> Array:
        """Give a row for each value, with its mass under each distinct truth."""
        masses = truth.densities(self.size, self.values) if self.size else np.ones((1, 1))
        masses = masses * self.weights[:, None]
        return np.broadcast_to(masses, (len(masses), truth.places.max() + 1))

    def within(self, pieces: Pieces, decision: int) -> Array:
        """Give a row for each line, with the share of each value's mass that has a decision.

        A count is in or out. In a panel that a cut crosses, the shares integrate up to the cut.
        """
        chosen = (pieces.decisions == decision).astype(float)
        shares = np.repeat(chosen[-1][:, None], len(self.places), axis=1)
        for cut, change in zip(pieces.edges[1:-1], chosen[:-1] - chosen[1:], strict=True):
            if change.any():
                below = self.grid.below(cut) if self.grid else self.places <= cut[:, None]
                shares += change[:, None] * below
        return shares

    def averaged(self, rows: Array, before: "Axis") -> Array:
        """Average rows, one for each value at the look before, over its law given each value here.

        The statistic is sufficient, so that law is the same under every truth.
        """
        if not before.size:
            return np.broadcast_to(rows, (len(self.places), rows.shape[1]))
        if before.size == self.size:
            if before.grid and len(before.places) != len(self.places):
                return before.grid.interpolation(self.places)(rows)
            return rows
        found = np.empty((len(self.places), rows.shape[1]))
        for some in chunks(self.places.shape, _BLOCK):
            near, chances = self._past(self.values[some], before)
            found[some] = chances @ rows[near]
        return found

    def _past(self, now: Array, before: "Axis") -> tuple[Array, Array]:
        """Give the earlier values that can lead to these, and a row of their chances for each."""
        statistic, family, size = self.statistic, self.statistic.family, scalar(self.size)
        best = family.best(family.summaries_at(now[[0, len(now) // 2, -1]], size))
        near = np.arange(len(before.places))
        if len(near) > _BLOCK:
            low, high = statistic.window(best, before.size, 1e-15)
            near = near[(before.places >= low) & (before.places <= high)]
        # Any value of the parameter would do, and one that suits these data costs no digits.
        theta = np.clip(
            best[1], *family.parameters[0].link.inside(1e-3 / self.size * statistic.counts)
        )
        density = partial(self._density_before, now[:, None], before.size, theta)
        if not before.grid or statistic.averages or self.size - before.size >= _FEW:
            return near, density(before.values[near]) * before.weights[near]

        # A total time cannot fall, and after only a few more events its density has a corner there.
        def on_link(places: Array) -> Array:
            earlier = statistic.link.inverse(places)
            return density(earlier) * statistic.link.slope(earlier)

        nodes, heights = before.grid.cut_off(on_link, statistic.link.forward(now))
        near = np.union1d(near, nodes)
        chances = np.where(near < nodes[:, :1], on_link(before.places[near]), 0.0)
        np.put_along_axis(chances, np.searchsorted(near, nodes), heights, axis=1)
        return near, chances * before.grid.weights[near]

    def _density_before(self, now: Array, done: float, theta: Array, earlier: Array) -> Array:
        """Give the density of the statistic at an earlier size, given its value now."""
        law_at, size = self.statistic.family.law_at, scalar(self.size)
        stretch = size / (size - done) if self.statistic.averages else 1.0
        new = earlier + (now - earlier) * stretch if self.statistic.averages else now - earlier
        logs = _log_density(law_at(theta, size - done), new)
        logs += law_at(theta, scalar(done)).logpdf(earlier)
        logs -= law_at(theta, size).logpdf(now)
        return stretch * np.exp(logs)


def _log_density(law: Univariate, x: Array) -> Array:
    """Evaluate a law on a table, in which the same few counts come again and again."""
    if not law.integer or not x.size or np.ptp(x) > x.size:
        return law.logpdf(x)
    return law.logpdf(np.arange(x.min(), x.max() + 1))[(x - x.min()).astype(int)]
