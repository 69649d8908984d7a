"""The values of one arm's statistic at one look, and the step back from there to the look before."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....laws.formulas.finite import Finite
from ....laws.univariate import Univariate
from ....numerics import Array, scalar
from ....numerics.batches import chunks
from ....numerics.grid import Grid
from .arm import Arm
from .regions import Pieces
from .scenario import Scenario

_BLOCK = 512  # values whose past is worked out together


@dataclass(frozen=True, eq=False)
class Axis:
    """Every whole number in a window; or for a mean or a time, the nodes of a quadrature rule."""

    arm: Arm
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
        return self.arm.statistics(self.places, self.size)

    @cached_property
    def weights(self) -> Array:
        """What turns the statistic's density at each value into a mass."""
        if not self.grid:
            return np.ones(len(self.places))
        return self.grid.weights * self.arm.link.slope(self.values)

    def law(self, truth: Scenario) -> Univariate:
        """Give the statistic's law under a truth."""
        return truth.statistic(self.size) if self.size else Finite.at(0.0)

    def masses(self, truth: Scenario) -> Array:
        """Give a row for each value, with its mass under each distinct truth."""
        masses = np.exp(self.law(truth).logpdf(self.values[:, None])) * self.weights[:, None]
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
            return before.grid.interpolated(rows, self.places) if before.grid else rows
        found = np.empty((len(self.places), rows.shape[1]))
        for some in chunks(self.places.shape, _BLOCK):
            near, chances = self._past(self.values[some], before)
            found[some] = chances @ rows[near]
        return found

    def _past(self, now: Array, before: "Axis") -> tuple[slice, Array]:
        """Give the earlier values that can lead to these, and a row of their chances for each."""
        arm, family, size = self.arm, self.arm.family, scalar(self.size)
        added = size - before.size
        best = family.best(family.summaries_at(now[[0, len(now) // 2, -1]], size))
        near = slice(None)
        if len(before.places) > _BLOCK:
            low, high = arm.window(best, before.size, 1e-15)
            near = slice(
                np.searchsorted(before.places, low), np.searchsorted(before.places, high, "right")
            )
        earlier, theta = (
            before.values[near],
            np.clip(
                best[1], *family.parameters[0].link.inside(1e-3 / size if arm.counts else 1e-300)
            ),
        )
        if arm.averages:
            new, stretch = (
                now[:, None] + (now[:, None] - earlier) * before.size / added,
                size / added,
            )
        else:
            new, stretch = now[:, None] - earlier, 1.0
        logs = _log_density(family.law_at(theta, added), new)
        logs += family.law_at(theta, scalar(before.size)).logpdf(earlier)
        logs -= family.law_at(theta, size).logpdf(now)[:, None]
        chances = np.exp(logs) * (stretch * before.weights[near])
        if before.grid:  # a few more lifetimes have a law with a corner, which the rule misses
            totals = chances.sum(axis=1, keepdims=True)
            chances /= np.where(np.abs(totals - 1) < 0.3, totals, 1.0)
        return near, chances


def _log_density(law: Univariate, x: Array) -> Array:
    """Evaluate a law on a table, in which the same few counts come again and again."""
    if not law.integer or not x.size or np.ptp(x) > x.size:
        return law.logpdf(x)
    return law.logpdf(np.arange(x.min(), x.max() + 1))[(x - x.min()).astype(int)]
