"""Check each prior by what the fit gains when that prior alone is freed.

Twice the gain is the likelihood ratio statistic for the agreement of the prior with the data, and
is nearly chi-square whatever the other variables are. So a vague prior elsewhere costs no power.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.random import Generator
from scipy import special

from ...families.capabilities import Discrepancy
from ...laws.draws.draws import SizeRanked
from ...laws.draws.tally import HUGE
from ...numerics import Array
from ...numerics.estimate import estimated
from .estimation import DataSets, Estimator
from .findings import IMPOSSIBLE, UNSETTLED, Found, are_enough, assumed, estimate_among
from .replicates import Replicates, Replicator
from .search import Gain, Search, gains_of_many

_FIRST = 40, 300  # the least and the most replicates that each variable starts with
_FIRST_ELEMENTS = 40_000  # in those of all the variables together
_ENOUGH = 20  # replicates beyond the data, which fix the p-value to a quarter of itself
_AMPLE = 500  # observations for each parameter, with which the chi-square is as good as exact
_UNREMARKABLE = 0.1
_DECISIVE = 1e-6  # the least p-value
_PICTURED = 1000


class Tension:
    """A model compiled for the check, which serves any data sets of the same shape."""

    def __init__(self, estimator: Estimator, rng: Generator) -> None:
        self._estimator, self._objective, self._rng = estimator, estimator.objective, rng
        self._replicator = Replicator(estimator, rng)
        self._sizes = [self._objective.size_of(rv) for rv in self._objective.roles.checked]

    def rank(self, data: DataSets, draws: int) -> list[Found]:
        """Check each prior against one data set, on at most ``draws`` replicates for each."""
        gains = Search(self._estimator, data).gains()
        replicates = self._replicates(gains, draws)
        return [self._found(i, gain, replicates.get(i), data) for i, gain in enumerate(gains)]

    def p_values(self, sets: Iterable[DataSets], draws: int) -> Array:
        """Give a row of p-values for each data set of some batches; nan where its fit failed.

        Each data set adds one replicate for each variable, to a pool that they all are ranked in.
        """
        seen = [np.empty((0, len(self._sizes)))]
        pools: dict[int, list[Array]] = {i: [] for i in self._replicated}
        for data in sets:
            gains = gains_of_many(self._estimator, data)
            seen.append(gains.values)
            for i, pool in pools.items():
                if (rows := np.flatnonzero(np.isfinite(gains.values[:, i]))).size:
                    starts = gains.points[rows, i], gains.held[rows, i], np.full(len(rows), i)
                    pool.append(self._replicator.refit(*starts)[1])
        values = np.vstack(seen)
        found = _tail(values, np.array(self._sizes))
        for i, pool in pools.items():
            among = np.concatenate([np.empty(0), *pool])
            among = among[np.isfinite(among)]
            if are_enough(len(among), draws):
                rank = (1 + _beyond(values[:, i], among)) / (1 + len(among))
                found[:, i] = np.maximum(rank, _tail(values[:, i], 1))
        return found

    @property
    def _replicated(self) -> list[int]:
        """The variables that need replicates, and can have them. Ample data need none."""
        objective = self._objective
        regular = not (objective.roles.latent or self._estimator.steps)
        ample = sum(x.size for x in objective.data) >= _AMPLE * self._estimator.size
        return [] if regular and ample else self._replicator.able

    def _replicates(self, gains: Sequence[Gain], draws: int) -> dict[int, Replicates]:
        """Draw ever more for each variable, until its verdict is clear.

        Where they are dear, a gain that is plainly ordinary needs none.
        """
        objective, wanted = self._objective, [i for i in self._replicated if gains[i].settled]
        if (first := _FIRST_ELEMENTS // (objective.elements * len(gains))) < _FIRST[0] / 2:
            wanted = [i for i in wanted if _tail(gains[i].value, 1) <= _UNREMARKABLE]
        count, tried = min(draws, int(np.clip(first, *_FIRST))), 0
        found: dict[int, Replicates] = {}
        while wanted and count:
            for i, more in zip(wanted, self._replicator(gains, wanted, count), strict=True):
                found[i] = found[i].plus(more) if i in found else more
            wanted = [i for i in wanted if not self._is_clear(i, gains[i].value, found[i])]
            tried += count
            count = min(2 * tried, draws - tried)
        return {i: replicates for i, replicates in found.items() if replicates.suffice}

    def _is_clear(self, i: int, gain: float, replicates: Replicates) -> bool:
        if not replicates.suffice or _tail(gain, 1) > _UNREMARKABLE:
            return True
        beyond = _beyond(gain, replicates.gains)
        return bool(beyond >= _ENOUGH or _ranked(gain, self._sizes[i], replicates) < _DECISIVE)

    def _found(self, i: int, gain: Gain, replicates: Replicates | None, data: DataSets) -> Found:
        if not gain.settled:
            return Found(Discrepancy.lacking(IMPOSSIBLE if np.isnan(gain.value) else UNSETTLED))
        objective, size = self._objective, self._sizes[i]
        model, checked = objective.model, objective.roles.checked
        if replicates:
            gains, count = replicates.gains.clip(min=0), len(replicates.gains)
            p, how = _ranked(gain.value, size, replicates), "among its replicates"
            if p < 1 / (1 + count):
                how = "in a chi-square scaled to its replicates, as it is beyond them all"
        else:  # the error is then that of the prior's cost, which was scaled to its draws
            gains, count = self._rng.gamma(size / 2, size=_PICTURED), len(objective.pilot)
            p, how = float(_tail(gain.value, size)), "in its chi-square approximation"
        p = max(p, _DECISIVE)
        found = Discrepancy(
            SizeRanked.of(gains, (0, np.inf)),
            min(gain.value, HUGE),
            "gain in log density from freeing the prior",
            note=f"ranking the gain from freeing the prior {how}{assumed(model, objective.roles)}",
            p_value=estimated(p, min(p, np.sqrt(p * (1 - p) / count)) or 1 / count),
            failed=replicates.tried - count if replicates else 0,
        )
        estimate = objective.values(gain.point[None], gain.held[None])[checked[i]][0]
        if estimate.size == 1:
            among = replicates.estimates if replicates else objective.draws[checked[i]].ravel()
            found = estimate_among(found, model, checked[i], among, estimate)
        problem, shown = (
            self._estimator.observed(gain.held[None], data),
            p < _UNREMARKABLE and size == 1,
        )
        endless = shown and self._estimator.is_endless(problem, gain.point[None], checked[i])
        return Found(found, estimate, [checked[j].name for j in gain.rivals], endless)


def _ranked(gain: float, size: int, replicates: Replicates) -> float:
    """Give the gain's rank. Beyond every replicate, a chi-square is scaled up to them."""
    gains = replicates.gains
    beyond = int(_beyond(gain, gains))
    p = (1 + beyond) / (1 + len(gains))
    if not beyond:
        scale = max(1, 2 * gains.mean() / size, gains.max() / (size + 5))
        p = min(p, float(_tail(gain / scale, size)))
    # Replicates that say next to nothing of a variable must not make a slight gain look rare.
    return max(p, float(_tail(gain, 1)))


def _beyond(gain: Array | float, among: Array) -> Array:
    """Count the replicates that gain at least as much."""
    return np.asarray(len(among) - np.searchsorted(np.sort(among), gain))


def _tail(gain: Array | float, size: Array | int) -> Array:
    """Give the chance that a chi-square on so many degrees of freedom exceeds twice the gain."""
    return np.asarray(special.gammaincc(size / 2, gain))
