"""The exact chances of a design, by summing over counts and integrating over means and times.

Given both statistics at a look, the chance that the trial has run so far does not depend on the
truth. It is carried from look to look once, and each truth only weighs it.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ....laws.formulas.continuous import Normal
from ....numerics import Array, scalar
from ....numerics.batches import chunks
from ....numerics.grid import PANEL_NODES, Grid
from ....numerics.rules import Unsure
from .axis import Axis
from .plan import NEITHER, Plan
from .regions import Lines, Pieces, pieces, regions
from .rule import Rule
from .scenario import Scenario

# A tail that may be left out, and the most values of a statistic that it is worth.
_REACHES = (1e-13, 6_000), (1e-9, 20_000), (1e-7, 110_000)
_MOST_CELLS = 12_000_000  # pairs of statistics at one look
_MOST_LINES = 16_000
_MOST_DEAR = 2_500  # lines along a count's long tail, where posteriors have no formula
_PANEL = 6.0  # in units of the narrowest spread that it must resolve
_ROUGHNESS = 1e-8
_GOOD, _FAIR = 1e-6, 1e-5  # errors of a chance
ROUGH_ERROR = 2 * _FAIR


class TooWide(Unsure):
    """The truth spreads the statistics over more values than can be listed."""


def summed(plan: Plan, truths: Sequence[Scenario], rough: bool = False) -> Array:
    """Give the chances of stopping, with axes (decision, look, case), or raise ``Unsure``.

    If ``rough``, they may be off by ``ROUGH_ERROR``.
    """
    for reach in () if rough else _REACHES[:-1]:
        with suppress(TooWide):
            return _converged(_Lattice(plan, truths, *reach))
    return _converged(_Lattice(plan, truths, *_REACHES[-1]))


def prepare(plans: Sequence[Plan], truths: Sequence[Scenario]) -> None:
    """Get several designs ready for their rough chances, which is quicker than each in turn."""
    if all(truth.summable for truth in truths):
        _cut_together([_Lattice(plan, truths, *_REACHES[-1]) for plan in plans])


def _cut_together(lattices: Sequence["_Lattice"]) -> None:
    """Find and remember the regions of counts at every look, in one search for each rule."""
    first, sizes = lattices[0], np.vstack([lattice.plan.sizes for lattice in lattices])
    if not first.plan.counts:
        return
    for statistic, truth, own in zip(first.plan.statistics, first.truths, sizes.T, strict=True):
        statistic.prepare_windows(truth.thetas(first.tail), own, first.tail)
    wanted: dict[Rule, list[Lines]] = {}
    for lattice in lattices:
        plan = lattice.plan
        with suppress(TooWide):
            lattice.require_room()
            for look, lines in enumerate([lattice.lines(i) for i in range(len(plan.sizes))]):
                for rule in plan.rules_at(look):
                    wanted.setdefault(rule, []).append(lines)
    for rule, looks in wanted.items():
        if sum(len(lines.second) for lines in looks) < _MOST_LINES:
            regions(rule, looks)


def _converged(lattice: "_Lattice") -> Array:
    """Use ever finer panels, until the trials that leave each look are those that reach it.

    Where the rule meets corners that it cannot place, two resolutions must agree as well.
    """
    chances, doubt = lattice.chances()
    doubt = np.inf if lattice.cornered else doubt
    while not doubt < _GOOD and not lattice.plan.counts and lattice.panel > _PANEL / 16:
        lattice, coarse = replace(lattice, panel=lattice.panel / 2), chances
        try:
            chances, doubt = lattice.chances()
        except TooWide:
            break
        doubt = max(doubt, np.abs(chances - coarse).max() / 4)  # an error falls with the square
    if not doubt < _FAIR:
        raise Unsure(f"A design's chances must converge, but their error is {doubt:.1g}.")
    return np.clip(chances[:NEITHER], 0, 1)


@dataclass(frozen=True, eq=False)
class _Lattice:
    """A design laid out where some truths put its statistics."""

    plan: Plan
    truths: Sequence[Scenario]
    tail: float
    most: int
    panel: float = _PANEL

    @property
    def cornered(self) -> bool:
        """Whether one of two arms adds so few lifetimes in a stage that its law has a corner."""
        added = np.diff(self.plan.sizes, axis=0)
        timed = [not (own.counts or own.averages) for own in self.plan.statistics]
        return len(timed) == 2 and bool(((added > 0) & (added < 5) & timed).any())

    def chances(self) -> tuple[Array, float]:
        """Give the chances of all three decisions, and the most mass that any look mislays."""
        looks, (one, other) = len(self.plan.sizes), (self.truths[0], self.truths[-1])
        found, corners = np.empty((3, looks, one.count)), np.empty(0)
        before: tuple[Axis, Axis] | None = None
        going = running = np.ones((1, 1))
        if looks > 1:
            self.require_room()
            _cut_together([self])
        for look in range(looks):
            first = self._axis(0, look, before and before[0], listed=looks > 1)
            second, cut = self._refined(first, self._axis(1, look, before and before[1]), look)
            if len(second.places) == 1 and not first.statistic.averages:
                # What is carried along one line of total times has a corner at every cut so far.
                first = first.broken_at(corners := np.append(corners, cut.edges))
            if before:
                running = first.averaged(second.averaged(going, before[1]).T, before[0]).T
                masses = first.masses(one)
                by_line = np.array(
                    [running * first.within(cut, kind) @ masses for kind in range(3)]
                )
            else:
                by_line = first.chances(cut, one)
            found[:, look] = _paired(by_line, second.masses(other), one.places, other.places)
            if look < looks - 1:
                shares = first.within(cut, NEITHER)
                if first.grid and self._pauses(first, look):
                    shares = first.grid.projected(shares)
                before, going = (first, second), running * shares
        arriving = np.concatenate([np.ones((1, one.count)), found[NEITHER, :-1]])
        return found, float(np.abs(found.sum(axis=0) - arriving).max())

    def _size(self, arm: int, look: int) -> float:
        return float(self.plan.sizes[look, arm]) if arm < len(self.plan.arms) else 0.0

    def _window(self, arm: int, look: int) -> Array:
        own, truth = self.plan.statistics[-arm], self.truths[-arm]
        return own.window(truth.thetas(self.tail), self._size(arm, look), self.tail)

    def require_room(self) -> None:
        """Refuse now what the last and widest of several looks would."""
        if len(self.plan.sizes) == 1:
            return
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
        return float(self.plan.statistics[arm].spread(sizes[look]) * np.sqrt(least / sizes[look]))

    def _axis(self, arm: int, look: int, before: Axis | None = None, listed: bool = True) -> Axis:
        """Lay out one arm's statistic. Unless it is to be ``listed``, only its window matters."""
        own, size, window = (
            self.plan.statistics[-arm],
            self._size(arm, look),
            self._window(arm, look),
        )
        dear = arm == 1 and self.plan.arms[-1].dear and self.truths[-1].random
        most = _MOST_DEAR if dear and not own.bounded(size) else self.most
        if not listed or not size or (own.counts and np.ptp(window) < most):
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
        elif (last - first) * PANEL_NODES > (min(self.most, _MOST_LINES) if arm else self.most):
            raise TooWide
        elif before and before.grid and before.size == size:
            edges = before.grid.edges
        else:  # the panels stand at fixed places, so that other truths find their lines cut
            edges = width * np.arange(first, last + 1)
        return Axis(own, size, window, Grid.through(edges))

    def _refined(self, first: Axis, second: Axis, look: int) -> tuple[Axis, Pieces]:
        """Cut a look's lines, with more of them where the boundary is steep or has a corner."""

        def cut(axis: Axis) -> Pieces:
            return pieces(
                self.plan, look, Lines.at(axis.places, self.plan.sizes[look], first.window)
            )

        edges, rest = [], second
        for _ in range(16):
            if not rest.grid:
                break
            edges.append(rest.grid.edges)
            rough = self._errors(first, rest, cut(rest), look) > _ROUGHNESS
            if not rough.any():
                second = replace(second, grid=Grid.through(np.concatenate(edges)))
                break
            if sum(map(len, edges)) * PANEL_NODES > 2 * _MOST_LINES:
                raise TooWide
            rest = replace(rest, grid=rest.grid.quartered(rough))
        else:
            raise Unsure("A design's boundary must be smooth but for a few corners.")
        return second, cut(second)

    def _errors(self, first: Axis, second: Axis, cut: Pieces, look: int) -> Array:
        """Give the error of each of the second arm's panels, in the chances that it adds to."""
        assert second.grid
        densities = second.masses(self.truths[1]) / second.grid.weights[:, None]
        columns = [*first.chances(cut, self.truths[0])[:NEITHER]]
        if self._pauses(first, look):
            masses = first.masses(self.truths[0]).max(axis=1)
            columns.append(first.within(cut, NEITHER) * masses)
        elif first.grid:  # what is carried on must be right as seen from any value
            detail = self._detail(0, look)
            centres = np.arange(first.window[0], first.window[1], 2 * detail)
            columns += [*cut.chances(Normal(centres, scalar(detail)))[:NEITHER]]
        errors = second.grid.errors(np.hstack(columns), densities.max(axis=1))
        return errors + second.grid.errors(densities)

    def _pauses(self, first: Axis, look: int) -> bool:
        """Say whether the next look cuts the same nodes, with no new data to smooth this cut."""
        return bool(first.grid) and first.size in self.plan.sizes[look + 1 :, 0]


def _paired(by_line: Array, masses: Array, first: Array, second: Array) -> Array:
    """Sum over the lines, for each case's pair of distinct truths."""
    if by_line.shape[2] * masses.shape[1] <= 20 * len(first):
        return (masses.T @ by_line)[:, second, first]
    runs = chunks(first.shape, 1 + 10**6 // len(masses))
    return np.hstack([(by_line[:, :, first[i]] * masses[:, second[i]]).sum(axis=1) for i in runs])
