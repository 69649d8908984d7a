"""Find which priors must give way for the model to fit one data set, and what each would gain."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from ...numerics import Array
from .estimation import DataSets, Estimator, Problems

type Freed = frozenset[int]  # positions among the checked variables
type Starts = Sequence[tuple[Freed, Array]]

_FRESH_STARTS = 3
_LEAPS = np.array([12, -12, 4, -4, 7, -7, 24, -24])  # in units of the prior's spread
_SPARE_ELEMENTS = 300_000  # for the starts that only a small model can afford
_LEAP_PRICE = 6  # a distant hill must be this much higher, since replicates do not look for one
_ROUNDS = 8
GAIN_TOLERANCE = 1e-3  # of the many fits whose gains are ranked among one another
_NOTABLE = 0.01  # a prior whose gain is rarer than this is freed while the others are judged
_SETTLED = 0.05  # what one more round may add to a gain, besides 2% of it


class Best(NamedTuple):
    """The best point so far, minus its log density, and how much that fell at the last try."""

    point: Array
    value: float
    fall: float


class Gain(NamedTuple):
    """What the fit gains in log density when one prior is freed.

    Attributes
    ----------
    held, point
        Which priors are held in the freer fit, and its best point.
    rivals
        The priors that could give way in its place, for nearly as good a fit.
    """

    value: float
    settled: bool
    held: Array
    point: Array
    rivals: list[int]


def _prices(estimator: Estimator) -> Array:
    """Give the gain above which each prior is freed while the others are judged."""
    objective = estimator.objective
    sizes = np.array([objective.size_of(rv) for rv in objective.roles.checked])
    return special.gammainccinv(sizes / 2, _NOTABLE)


class Gains(NamedTuple):
    """What ``Gain`` holds, with a first axis of data sets and a second of priors."""

    values: Array
    held: Array
    points: Array


def gains_of_many(estimator: Estimator, data: DataSets) -> Gains:
    """Give the gains of many data sets; nan where one does not settle.

    This is the search cut short: each fit starts from its neighbour's, and at most one other prior
    is freed.
    """
    prices = _prices(estimator)
    problems = Problems(np.ones((len(data[0]), len(prices))), data)
    gains = _one_freed(estimator, problems, estimator.first_points(problems))
    excess = np.nan_to_num(gains.values - prices, nan=-1)
    if len(prices) > 1 and (rows := np.flatnonzero(excess.max(axis=1) > 0)).size:
        worst = excess[rows].argmax(axis=1)
        again = problems.take(rows)._replace(held=gains.held[rows, worst])
        row, other = np.nonzero(again.held)
        beside = _one_freed(estimator, again, gains.points[rows, worst])
        for whole, part in zip(gains, beside, strict=True):
            whole[rows[row], other] = part[row, other]
    return gains


def _one_freed(estimator: Estimator, problems: Problems, x: Array) -> Gains:
    x, before = _at_rest(estimator, problems, x)
    held = problems.held[:, None] * (1 - np.eye(problems.held.shape[1]))
    each = [_at_rest(estimator, problems._replace(held=own), x) for own in held.swapaxes(0, 1)]
    points, after = (np.stack(part, axis=1) for part in zip(*each, strict=True))
    return Gains((before[:, None] - after).clip(min=0), held, points)


def _at_rest(estimator: Estimator, problems: Problems, x: Array) -> tuple[Array, Array]:
    """Fit each row until its value stops falling. That is nan where it never does."""
    x, values = estimator.fit(problems, x, GAIN_TOLERANCE)
    rows = np.flatnonzero(np.isfinite(values))
    for _ in range(_ROUNDS):
        before = values[rows]
        x[rows], values[rows] = estimator.fit(problems.take(rows), x[rows], GAIN_TOLERANCE)
        rows = rows[before - values[rows] > _SETTLED]
    values[rows] = np.nan
    return x, np.where(np.isinf(values), np.nan, values)


class Search:
    """A local search among sets of freed priors, in which each fit starts from its neighbours'."""

    def __init__(self, estimator: Estimator, data: DataSets) -> None:
        self._estimator, self._data = estimator, data
        objective = estimator.objective
        self._spans = [objective.spans[rv] for rv in objective.roles.checked]
        self._every = range(len(self._spans))
        self._sizes = np.array([span.stop - span.start for span in self._spans])
        self._prices = _prices(estimator)
        self._units = np.where(objective.whole, objective.pilot.std(axis=0).clip(min=1), 1)
        self._best: dict[Freed, Best] = {}

    def gains(self) -> list[Gain]:
        """Give each prior's gain, with those others freed that are themselves in conflict."""
        ends = [frozenset[int](), frozenset(self._every)]
        spare = _SPARE_ELEMENTS // (self._estimator.objective.elements * len(self._spans))
        self._afresh([*ends, *self._beside(ends[0])] if spare >= _FRESH_STARTS else ends)
        self._leap(spare)
        freed, rounds = min(self._best, key=self._score), _ROUNDS
        while rounds:
            self._try(self._starts_near(freed, ends))
            gains = [self._gain(freed, i) for i in self._every]
            if (better := min(self._best, key=self._score)) != freed:
                freed = better
            elif all(gain.settled for gain in gains):
                break
            else:
                rounds -= 1
        return gains

    def _beside(self, freed: Freed) -> list[Freed]:
        return [freed ^ {i} for i in self._every]

    def _held(self, sets: Iterable[Freed]) -> Array:
        return np.array([[float(i not in freed) for i in self._every] for freed in sets])

    def _afresh(self, sets: Iterable[Freed]) -> None:
        rows = [freed for freed in dict.fromkeys(sets) for _ in range(_FRESH_STARTS)]
        problems = self._estimator.observed(self._held(rows), self._data)
        points = self._estimator.first_points(problems, np.arange(len(rows)) % _FRESH_STARTS)
        self._try(list(zip(rows, points, strict=True)))

    def _leap(self, count: int) -> None:
        """Start each freed variable far from its prior, where there may be other hills."""
        estimator, starts = self._estimator, []
        for i, span in enumerate(self._spans):
            for j, leap in enumerate(_LEAPS[:count]):
                point, own = estimator.starts[0].copy(), np.arange(span.start, span.stop)
                # A vector moves as a whole, and then one element at a time.
                moved = own if j < len(_LEAPS) // 2 else own[j // 2 % len(own)]
                point[moved] = leap * np.minimum(self._units[moved], estimator.reach[moved] / 4)
                starts.append((frozenset([i]), point))
        if starts:
            self._try(starts, _LEAP_PRICE)

    def _starts_near(self, freed: Freed, ends: Sequence[Freed]) -> Starts:
        """Start a set and its neighbours from each other's best points."""
        near = self._beside(freed)
        pairs = [(s, other) for s in near for other in (s, freed, *ends)]
        pairs += [(freed, other) for other in (freed, *ends, *near)]
        starts = [(s, self._best[o].point) for s, o in dict.fromkeys(pairs) if o in self._best]
        for hop in self._estimator.steps.hops if self._estimator.steps else ():
            starts += [
                (s, self._best.get(s, self._best[freed]).point + hop) for s in (freed, *near)
            ]
        return starts

    def _try(self, starts: Starts, price: float = 0) -> None:
        sets, points = zip(*starts, strict=True)
        problems = self._estimator.observed(self._held(sets), self._data)
        x, values = self._estimator.fit(problems, np.array(points), tolerance=1e-4)
        for freed in dict.fromkeys(sets):
            row = min((i for i, s in enumerate(sets) if s == freed), key=values.__getitem__)
            old = self._best.get(freed, Best(x[row], np.inf, 0))
            if values[row] < old.value - price:
                self._best[freed] = Best(x[row], values[row], old.value - values[row])
            else:
                self._best[freed] = old._replace(fall=0)

    def _score(self, freed: Freed) -> float:
        """Add a price for each freed prior, and the log of how much it would have to widen."""
        best = self._best[freed]
        moved = best.point[: len(self._units)] / self._units
        widths = [np.log1p(np.mean(moved[self._spans[i]] ** 2)) / 2 for i in freed]
        return float(best.value + np.sum(self._prices[[*freed]] + self._sizes[[*freed]] * widths))

    def _gain(self, freed: Freed, i: int) -> Gain:
        held, free = self._best[freed - {i}], self._best[freed | {i}]
        gain = held.value - free.value
        # The freer fit can be no worse, and neither may be still on the move.
        # Rounding swamps the gain where the density runs off without limit.
        doubt = max(held.fall, free.fall, -gain, 1e-14 * abs(free.value))
        settled = bool(doubt <= _SETTLED + 0.02 * max(gain, 0) and free.value < np.inf)
        swaps = {j: self._best.get(freed - {i} | {j}) for j in self._every if j not in freed}
        rivals = [
            j
            for j, swap in swaps.items()
            if i in freed and swap and swap.value < free.value + min(self._prices[j], gain / 2)
        ]
        return Gain(max(gain, 0), settled, self._held([freed | {i}])[0], free.point, rivals)
