"""The exact chances of a design, by summing over counts and integrating over means and times.

Given both statistics at a look, the chance that the trial has run so far does not depend on the
truth. It is carried from look to look once, and each truth only weighs it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....laws.formulas.continuous import Normal
from ....numerics import Array, scalar
from ....numerics.batches import chunks
from ....numerics.grid import PANEL_NODES, Grid
from ....numerics.rules import Unsure
from .axis import Axis
from .plan import NEITHER, Plan
from .regions import Lines, Pieces, pieces
from .scenario import Scenario

_REACHES = (1e-13, 6_000), (1e-9, 110_000)  # a tail that may be left out, and the most values
_MOST_CELLS = 12_000_000  # pairs of statistics at one look
_MOST_NODES = 8_000
_PANEL = 4.0  # in units of the narrowest spread that it must resolve
_ROUGHNESS = 1e-8
_GOOD, _FAIR = 1e-7, 1e-5  # mass that is lost or gained


class TooWide(Unsure):
    """The truth spreads the statistics over more values than can be listed."""


def summed(plan: Plan, truths: Sequence[Scenario]) -> Array:
    """Give the chances of stopping, with axes (decision, look, case), or raise ``Unsure``."""
    for reach in _REACHES[:-1]:
        try:
            return _converged(_Lattice(plan, truths, *reach))
        except TooWide:
            continue
    return _converged(_Lattice(plan, truths, *_REACHES[-1]))


def prepare(plans: Sequence[Plan], truths: Sequence[Scenario]) -> None:
    """Cut the lines of several designs for counts together, which is quicker than in turn."""
    lines = []
    for plan in plans if plans[0].counts else ():
        lattice = _Lattice(plan, truths, *_REACHES[0])
        try:
            lines += [lattice.lines(look) for look in range(len(plan.sizes))]
        except TooWide:
            continue
    if len(lines) > 1 and sum(len(own.second) for own in lines) < 20_000:
        pieces(plans[0], Lines.joined(lines))


def _converged(lattice: "_Lattice") -> Array:
    """Use ever finer panels, until the trials that leave each look are those that reach it."""
    chances, lost = lattice.chances()
    while not lost < _GOOD and not lattice.plan.counts and lattice.panel > _PANEL / 16:
        lattice = replace(lattice, panel=lattice.panel / 2)
        try:
            chances, lost = lattice.chances()
        except TooWide:
            break
    if not lost < _FAIR:
        raise Unsure(f"A design's chances must sum to 1, but they are off by {lost:.1g}.")
    return np.clip(chances[:NEITHER], 0, 1)


@dataclass(frozen=True, eq=False)
class _Lattice:
    """A design laid out where some truths put its statistics."""

    plan: Plan
    truths: Sequence[Scenario]
    tail: float
    most: int
    panel: float = _PANEL

    def chances(self) -> tuple[Array, float]:
        """Give the chances of all three decisions, and the most mass that any look mislays."""
        plan, (one, other) = self.plan, (self.truths[0], self.truths[-1])
        found = np.empty((3, len(plan.sizes), one.count))
        axes, going = None, np.ones((1, 1))
        several = len(plan.sizes) > 1
        if several:
            self._require_room()
            prepare([plan], self.truths)
        for look in range(len(plan.sizes)):
            first = self._axis(0, look, listed=several)
            second, cut = self._refined(first, self._axis(1, look, axes and axes[1]), look)
            if axes:
                running = first.averaged(second.averaged(going, axes[1]).T, axes[0]).T
                masses = first.masses(one)
                each = [(running * first.within(cut, kind)) @ masses for kind in range(3)]
                by_line = np.array(each)
            else:
                running = np.ones((1, 1))
                by_line = cut.chances(
                    first.law(one), lambda u: first.arm.link.inverse(u) if first.size else u
                )
            found[:, look] = _paired(
                by_line, second.masses(other), one.places * (by_line.shape[2] > 1), other.places
            )
            if look < len(plan.sizes) - 1:
                axes, going = (first, second), running * first.within(cut, NEITHER)
        arriving = np.concatenate([np.ones((1, one.count)), found[NEITHER, :-1]])
        return found, float(np.abs(found.sum(axis=0) - arriving).max())

    def _size(self, arm: int, look: int) -> float:
        return float(self.plan.sizes[look, arm]) if arm < len(self.plan.arms) else 0.0

    def _window(self, arm: int, look: int) -> Array:
        own, truth = self.plan.arms[-arm], self.truths[-arm]
        return own.window(truth.thetas(self.tail), self._size(arm, look), self.tail)

    def _require_room(self) -> None:
        """Refuse now what the last and widest look would."""
        first, second = (self._axis(arm, len(self.plan.sizes) - 1) for arm in range(2))
        if len(first.places) * len(second.places) > _MOST_CELLS:
            raise TooWide

    def lines(self, look: int) -> Lines:
        """Give the lines of one look, before any are refined."""
        return Lines.at(self._axis(1, look).places, self.plan.sizes[look], self._window(0, look))

    def _detail(self, arm: int, look: int) -> float:
        """Give the narrowest spread at a look: the statistic's, or that of a step to or from it."""
        sizes = self.plan.sizes[:, arm]
        steps = np.diff(np.unique(sizes))
        place = np.searchsorted(np.unique(sizes), sizes[look])
        least = steps[max(place - 1, 0) : place + 1].min(initial=sizes[look])
        return float(self.plan.arms[arm].spread(sizes[look]) * np.sqrt(least / sizes[look]))

    def _axis(self, arm: int, look: int, before: Axis | None = None, listed: bool = True) -> Axis:
        """Lay out one arm's statistic. Unless it is to be ``listed``, only its window matters."""
        own, size, window = self.plan.arms[-arm], self._size(arm, look), self._window(arm, look)
        if not listed or not size or (own.counts and np.ptp(window) < self.most):
            return Axis(own, size, window)
        if own.counts:
            raise TooWide
        width = self.panel * self._detail(arm, look)
        first, last = np.floor(window[0] / width), np.ceil(window[1] / width)
        if len(self.plan.sizes) == 1 and self.truths[arm].random and last - first > 40:
            # One look needs only the truth's own landmarks, since its lines are then refined.
            thetas = np.concatenate([truth.thetas(self.tail) for truth in self.truths])
            marks = own.expected(thetas, scalar(size))[0][:, None] + width * np.arange(-2, 3)
            edges = np.clip(np.append(marks[np.isfinite(marks)], window), *window)
        elif (last - first) * PANEL_NODES > _MOST_NODES:
            raise TooWide
        elif before and before.grid and before.size == size:
            edges = np.append(before.grid.left, before.grid.right[-1])
        else:  # the panels stand at fixed places, so that other truths find their lines cut
            edges = width * np.arange(first, last + 1)
        return Axis(own, size, window, Grid.through(edges))

    def _refined(self, first: Axis, second: Axis, look: int) -> tuple[Axis, Pieces]:
        """Cut a look's lines, with more of them where the boundary is steep or has a corner."""

        def cut(axis: Axis) -> Pieces:
            return pieces(self.plan, Lines.at(axis.places, self.plan.sizes[look], first.window))

        edges, rest = [], second
        for _ in range(16):
            if not rest.grid:
                break
            edges += [rest.grid.left, rest.grid.right]
            rough = self._errors(first, rest, cut(rest), look) > _ROUGHNESS
            if not rough.any():
                second = replace(second, grid=Grid.through(np.concatenate(edges)))
                break
            if sum(map(len, edges)) * PANEL_NODES > 4 * _MOST_NODES:
                raise TooWide
            rest = replace(rest, grid=rest.grid.quartered(rough))
        else:
            raise Unsure("A design's boundary must be smooth but for a few corners.")
        return second, cut(second)

    def _errors(self, first: Axis, second: Axis, cut: Pieces, look: int) -> Array:
        """Give the error of each of the second arm's panels, in the chances that it adds to."""
        assert second.grid
        densities = second.masses(self.truths[1]) / second.grid.weights[:, None]
        laws = first.law(self.truths[0])
        probes = [cut.chances(laws, lambda u: first.arm.link.inverse(u) if first.size else u)]
        if first.grid:  # what is carried on must be right as seen from any value
            detail = self._detail(0, look)
            centres = np.arange(*first.window, 2 * detail)
            probes.append(cut.chances(Normal(centres, scalar(detail))))
        columns = np.concatenate([chances[kind] for chances in probes for kind in range(2)], axis=1)
        return second.grid.errors(columns, densities.max(axis=1)) + second.grid.errors(densities)


def _paired(by_line: Array, masses: Array, first: Array, second: Array) -> Array:
    """Sum over the lines, for each case's pair of distinct truths."""
    if by_line.shape[2] * masses.shape[1] <= 20 * len(first):
        return (masses.T @ by_line)[:, second, first]
    runs = chunks(first.shape, 1 + 10**6 // len(masses))
    return np.hstack([(by_line[:, :, first[i]] * masses[:, second[i]]).sum(axis=1) for i in runs])
