"""Check a prior that is the only one which its data bear on, as the exact models do.

The check is that of Evans and Moshonov: the prior predictive probability that a sufficient
statistic's density is at most its observed value. Where the likelihood is an exponential family
in a variable, its score is an affine function of the sufficient statistic, and is used as such.
Elsewhere the maximum likelihood estimate stands in.
"""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
import pymc as pm
from numpy.random import Generator

from ...families.capabilities import Discrepancy
from ...laws.draws.draws import Draws
from ...numerics import Array
from ...numerics.angles import direction, unwrap
from ...numerics.estimate import estimated, mcse_of
from ...updates.sampling import graphs
from ...updates.sampling.adoption import can_draw
from ...updates.sampling.forward import Simulator
from ...updates.sampling.structure import Roles, is_discrete
from ...updates.sampling.terms import upstream
from ...updates.sampling.transforms import is_angle
from ..informativity import ranked
from .estimation import DataSets, Estimator, Problems
from .findings import FEWEST, IMPOSSIBLE, UNSETTLED, Found, are_enough, estimate_among, too_few
from .replicates import in_batches

# Extra replicates sharpen the density of a sufficient statistic. Their number follows from the
# size of the model and never from the clock, so that a seed fixes the result.
_SCORED_ELEMENTS = 10_000_000
_FITTED_ELEMENTS = 600_000
_MOST_BATCHED = 200_000
_MOST_UNBATCHED = 4000
_FITS = 3  # of the real data, each from the last
_SETTLED = 0.05  # what the last may add to the log likelihood


def stands_alone(model: pm.Model, roles: Roles) -> bool:
    """Say whether each observed variable rests on one scalar, and on what that one's prior does."""
    if roles.used != roles.checked or roles.data != model.observed_RVs:
        return False
    if any(is_discrete(rv) for rv in roles.used) or not can_draw(model, roles.data):
        return False
    chains = [upstream(model, [rv]) for rv in roles.used]
    scalars = all(np.prod(shape) == 1 for shape in graphs.shapes(roles.used))
    return scalars and all(upstream(model, [y]) in [[], *chains] for y in roles.data)


class Direct:
    """A model compiled for the check, which serves any data sets of the same shape."""

    def __init__(self, estimator: Estimator, rng: Generator):
        self._estimator, self._objective = estimator, estimator.objective
        self._model, self._checked = self._objective.model, self._objective.roles.checked
        self._simulate = Simulator(self._model, self._model.observed_RVs, rng)
        self._scored = self._exponential_family()
        self._pool = cache(self._replicates)

    def rank(self, data: DataSets, draws: int) -> list[Found]:
        """Check each prior against one data set, among at least ``draws`` replicates."""
        pool, kept = self._pool(draws)
        if not are_enough(kept, draws):
            return [Found(too_few(draws - kept, draws))] * len(self._checked)
        problems = self._freed([x[None] for x in data])
        x, values = self._estimator.first_points(problems), []
        for _ in range(_FITS):
            x, value = self._estimator.fit(problems, x)
            values.append(value[0])
        seen = self._summarise(problems, x)[0]
        if np.isnan(seen[0]) or not values[-2] < values[-1] + _SETTLED:
            reason = UNSETTLED if np.isfinite(values[0]) else IMPOSSIBLE
            return [Found(Discrepancy.lacking(reason)._replace(failed=draws - kept))] * len(
                self._checked
            )
        return [
            self._rank(i, seen, pool, kept, draws - kept)._replace(
                endless=self._estimator.is_endless(problems, x, rv)
            )
            for i, rv in enumerate(self._checked)
        ]

    def _rank(self, index: int, seen: Array, pool: Array, kept: int, failed: int) -> Found:
        """Rank one variable's statistic. The pool's first `kept` rows are shown."""
        rv, (among, value) = self._checked[index], self._statistic(index, pool, seen)
        how = "sufficient statistic" if index in self._scored else "maximum likelihood estimate"
        p = Draws.of(among).p_value(value)
        if p < 1 / (1 + kept):  # the extra replicates sharpen a p-value, but set no new floor
            p = estimated(1 / (1 + kept), np.hypot(mcse_of(p), 1 / kept))
        note = f"ranking the {how} by density among prior predictive replicates"
        found = Discrepancy(note=note, p_value=p, failed=failed)
        return Found(
            estimate_among(found, self._model, rv, pool[:kept, index], seen[index]), seen[index]
        )

    def p_values(self, sets: Iterable[DataSets], draws: int) -> Array:
        """Give a row of p-values for each data set of some batches; nan where its fit failed."""
        pool, kept = self._pool(draws)
        parts = [self._summarise(each, self._fit(each)) for each in map(self._freed, sets)]
        seen = np.vstack([pool[:0], *parts])
        found = np.full((len(seen), len(self._checked)), np.nan)
        if are_enough(kept, draws) and (rows := ~np.isnan(seen[:, 0])).any():
            for i, column in enumerate(found.T):
                among, values = self._statistic(i, pool, seen[rows])
                column[rows] = ranked(Draws.of(among), values)
        return found

    def _statistic(self, index: int, pool: Array, seen: Array) -> tuple[Array, Array]:
        """Pick a variable's statistic from the pool's summaries, and from those of some data."""
        if index in self._scored:
            column = len(self._checked) + self._scored.index(index)
            return pool[:, column], seen[..., column]
        among, values = pool[:, index], seen[..., index]
        if is_angle(self._model, self._checked[index]):
            middle = direction(among, 0)
            return unwrap(among, middle), unwrap(values, middle)
        return among, values

    def _freed(self, data: DataSets) -> Problems:
        return Problems(np.zeros((len(data[0]), len(self._checked))), data)

    def _fit(self, problems: Problems) -> Array:
        x, value = self._estimator.fit(problems, self._estimator.first_points(problems))
        return np.where(np.isfinite(value)[:, None], x, np.nan)

    def _exponential_family(self) -> list[int]:
        """Find the variables in which the likelihood is an exponential family.

        Just then are its scores at any two values affine functions of one another.
        """
        indices, scores = range(len(self._checked)), []
        for problems in self._batches(FEWEST * 2):
            x = self._fit(problems)
            scores.append([[self._score(problems, x, i, at) for at in (0, 0.7)] for i in indices])
        return [i for i in indices if scores and _is_affine(np.concatenate(scores, axis=-1)[i])]

    def _score(self, problems: Problems, x: Array, index: int, at: float = 0) -> Array:
        """Give the log likelihood's slope in one variable, when that alone is moved to `at`."""
        objective, moved = self._objective, x.copy()
        # On a log or logit scale the step is at most a fixed factor, however vague the prior.
        moved[:, index] = at / max(1, objective.curved[index] * objective.spread[index])
        moved[:, objective.beyond.get(self._checked[index], slice(0))] = 0
        return objective(moved, *problems.arguments())[1][:, index]

    def _summarise(self, problems: Problems, x: Array) -> Array:
        """Give a row for each data set: the estimates, then the sufficient statistics."""
        estimates = self._objective.values(x, problems.held).values()
        rows = np.column_stack([*estimates, *(self._score(problems, x, i) for i in self._scored)])
        return np.where(np.isfinite(rows).all(axis=1, keepdims=True), rows, np.nan)

    def _summaries(self, draws: int, fit: bool) -> Array:
        parts = [np.empty((0, len(self._checked) + len(self._scored)))]
        for problems in self._batches(draws):
            x = self._fit(problems) if fit else np.zeros((len(problems.held), self._estimator.size))
            parts.append(self._summarise(problems, x))
        rows = np.vstack(parts)
        return rows[~np.isnan(rows[:, 0])]

    def _replicates(self, draws: int) -> tuple[Array, int]:
        """Summarise so many replicates, and count those that did not fail.

        As many more follow as are cheap, where there is an exact answer to come close to.
        """
        first = self._summaries(draws, fit=True)
        fit = len(self._checked) > 1  # a lone variable's score needs no estimate of the others
        budget = _FITTED_ELEMENTS if fit else _SCORED_ELEMENTS
        most = _MOST_BATCHED if self._simulate.batched and len(first) == draws else _MOST_UNBATCHED
        wanted = min(most, budget // self._objective.elements) if self._scored else 0
        return np.vstack([first, self._summaries(wanted - draws, fit)]), len(first)

    def _batches(self, draws: int) -> Iterator[Problems]:
        return map(self._freed, in_batches(self._simulate, draws, self._objective.elements))


def _is_affine(pair: Array) -> bool:
    """Say whether two rows vary, and lie on one line up to rounding."""
    a, b = pair[:, np.isfinite(pair).all(axis=0)]
    if len(a) < FEWEST // 2 or np.ptp(a) <= 1e-9 * np.abs(a).max():
        return False
    # Each point is held to its own size, or the largest of a heavy tail would decide alone.
    low, high = np.argsort(a)[len(a) // 2], np.abs(a - np.median(a)).argmax()
    slope = (b[high] - b[low]) / (a[high] - a[low])
    error = np.abs(b - b[low] - slope * (a - a[low]))
    return bool(slope > 0 and (error <= 1e-7 * (np.abs(b) + np.median(np.abs(b)))).all())
