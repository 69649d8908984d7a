"""Find which priors must give way for the model to fit one data set, and what each would gain."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
from scipy import special

from ...numerics import Array
from .estimation import DataSets, Estimator

type Freed = frozenset[int]  # positions among the checked variables

_FRESH_STARTS = 3
_ROUNDS = 8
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
    """

    value: float
    settled: bool
    held: Array
    point: Array


class Search:
    """A local search among sets of freed priors, in which each fit starts from its neighbours'."""

    def __init__(self, estimator: Estimator, data: DataSets) -> None:
        self._estimator, self._data = estimator, data
        objective = estimator.objective
        self._spans = [objective.spans[rv] for rv in objective.roles.checked]
        sizes = np.array([objective.size_of(rv) for rv in objective.roles.checked])
        self._prices = special.gammainccinv(sizes / 2, _NOTABLE)
        self._best: dict[Freed, Best] = {}

    def gains(self) -> list[Gain]:
        """Give each prior's gain, with those others freed that are themselves in conflict."""
        every = frozenset(range(len(self._spans)))
        none: Freed = frozenset()
        self._start([none, every, *self._beside(none)])
        freed, rounds = min(self._best, key=self._score), _ROUNDS
        while rounds:
            near = self._beside(freed)
            tries = {(s, start) for s in near for start in (s, freed, every, none)}
            tries |= {(freed, start) for start in (freed, every, none, *near)}
            pairs = sorted((t for t in tries if t[1] in self._best), key=lambda t: [sorted(s) for s in t])
            starts = [(s, self._best[start].point) for s, start in pairs]
            if steps := self._estimator.steps:
                starts += [(s, self._best.get(s, self._best[freed]).point + hop) for s in (freed, *near) for hop in steps.hops]
            self._try(starts)
            gains = [self._gain(freed, i) for i in sorted(every)]
            if (better := min(self._best, key=self._score)) != freed:
                freed = better
            elif all(gain.settled for gain in gains):
                break
            else:
                rounds -= 1
        return gains

    def _beside(self, freed: Freed) -> list[Freed]:
        return [freed ^ {i} for i in range(len(self._spans))]

    def _held(self, sets: Iterable[Freed]) -> Array:
        return np.array([[float(i not in s) for i in range(len(self._spans))] for s in sets])

    def _start(self, sets: Collection[Freed]) -> None:
        rows = [s for s in dict.fromkeys(sets) for _ in range(_FRESH_STARTS)]
        problems = self._estimator.observed(self._held(rows), self._data)
        points = self._estimator.first_points(problems, np.arange(len(rows)) % _FRESH_STARTS)
        self._try(list(zip(rows, points, strict=True)))

    def _try(self, starts: Collection[tuple[Freed, Array]]) -> None:
        sets, points = zip(*starts, strict=True)
        problems = self._estimator.observed(self._held(sets), self._data)
        x, values = self._estimator.fit(problems, np.array(points), tolerance=1e-4)
        for freed in dict.fromkeys(sets):
            row = min((i for i, s in enumerate(sets) if s == freed), key=values.__getitem__)
            old = self._best.get(freed, Best(x[row], np.inf, 0))
            improved = values[row] < old.value
            fall = old.value - values[row] if improved else 0.0
            self._best[freed] = Best(x[row], values[row], fall) if improved else old._replace(fall=fall)

    def _score(self, freed: Freed) -> float:
        """Add a price for each freed prior, which grows slowly with how far its variable went."""
        best = self._best[freed]
        far = sum(np.log1p(np.sum(best.point[self._spans[i]] ** 2)) / 2 for i in freed)
        return float(best.value + self._prices[list(freed)].sum() + far)

    def _gain(self, freed: Freed, i: int) -> Gain:
        held, free = self._best[freed - {i}], self._best[freed | {i}]
        gain = held.value - free.value
        # The freer fit can be no worse, and neither may be still on the move.
        doubt = max(held.fall, free.fall, -gain)
        settled = bool(doubt <= _SETTLED + 0.02 * max(gain, 0))
        return Gain(max(gain, 0), settled and free.value < np.inf, self._held([freed | {i}])[0], free.point)
