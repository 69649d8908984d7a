"""Check each prior by what the fit gains when that prior alone is freed.

Twice the gain is the likelihood ratio statistic for the agreement of the prior with the data, and
is nearly chi-square whatever the other variables are. So a vague prior elsewhere costs no power.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
from numpy.random import Generator
from scipy import special

from ...families.capabilities import Discrepancy
from ...laws.draws.draws import SizeRanked
from ...laws.draws.tally import HUGE
from ...numerics import Array
from ...numerics.estimate import estimated
from ...updates.sampling import graphs
from ...updates.sampling.adoption import can_draw
from ...updates.sampling.forward import surviving
from ...updates.sampling.terms import upstream
from .estimation import DataSets, Estimator, Problems
from .findings import FEWEST, IMPOSSIBLE, UNSETTLED, Found, assumed, estimate_among
from .objective import unconstrained
from .search import Gain, Search

_FIRST_ELEMENTS = 40_000  # in the first replicates of all the variables together
_FIRST = 40, 300
_ENOUGH = 20  # replicates beyond the data, which fix the p-value to a quarter of itself
_UNREMARKABLE = 0.1
_DECISIVE = 1e-6  # the least p-value


class Replicates(NamedTuple):
    """One variable's gains and estimates on the replicates that did not fail."""

    gains: Array
    estimates: Array
    tried: int

    def plus(self, more: "Replicates") -> "Replicates":
        """Join two lots."""
        gains, estimates = (
            np.append(self.gains, more.gains),
            np.append(self.estimates, more.estimates),
        )
        return Replicates(gains, estimates, self.tried + more.tried)

    @property
    def suffice(self) -> bool:
        """Whether so few failed that the rest can be ranked among."""
        return len(self.gains) >= max(FEWEST, self.tried / 4)


class Tension:
    """A model compiled for the check, which serves any data sets of the same shape."""

    def __init__(self, estimator: Estimator, rng: Generator) -> None:
        self._estimator, self._objective, self._rng = estimator, estimator.objective, rng
        model, roles = self._objective.model, self._objective.roles
        stuck = [x for x in roles.kept + roles.latent if not can_draw(model, [x])]
        inert = [x for x in roles.data if x in model.potentials or not can_draw(model, [x])]
        # What cannot be drawn afresh would contradict any new value of what it rests on.
        blind = set(upstream(model, [*inert, *(x for rv in stuck for x in rv.owner.inputs)]))
        drawable = model.observed_RVs and can_draw(model, model.observed_RVs)
        self._simulated = [i for i, rv in enumerate(roles.checked) if drawable and rv not in blind]
        self._given = roles.checked + stuck
        self._redrawn = [rv for rv in self._objective.spans if rv not in self._given]
        if self._simulated:
            row = pt.scalar(dtype="int64")
            effects = [unconstrained(rv, model.rvs_to_transforms[rv]) for rv in self._redrawn]
            outputs = [row + 0, *effects, *model.observed_RVs]
            self._draw = graphs.compile_draws([row, *self._given], outputs, rng)

    def rank(self, data: DataSets, draws: int) -> list[Found]:
        """Check each prior against one data set, on at most ``draws`` replicates for each."""
        gains = Search(self._estimator, data).gains()
        wanted = [i for i in self._simulated if gains[i].settled]
        first = _FIRST_ELEMENTS // (self._objective.elements * max(1, len(wanted)))
        count = min(draws, int(np.clip(first, *_FIRST)))
        found: dict[int, Replicates] = {}
        while wanted and count:
            for i, more in self._replicate(gains, wanted, count).items():
                found[i] = found[i].plus(more) if i in found else more
            tried = found[wanted[0]].tried
            wanted = [i for i in wanted if not self._is_clear(i, gains[i].value, found[i])]
            count = min(2 * tried, draws - tried)
        return [self._found(i, gain, found.get(i)) for i, gain in enumerate(gains)]

    def _replicate(
        self, gains: Sequence[Gain], wanted: Sequence[int], count: int
    ) -> dict[int, Replicates]:
        """Draw each wanted variable from its prior, with the others where the data put them."""
        owners = np.repeat(wanted, count)
        most = graphs.batch_size(self._objective.elements)
        parts = [self._refit(gains, owners[i : i + most]) for i in range(0, len(owners), most)]
        owners, values, estimates = map(np.concatenate, zip(*parts, strict=True))
        sound = np.isfinite(values)
        return {
            i: Replicates(values[mine], estimates[mine], count)
            for i in wanted
            for mine in [sound & (owners == i)]
        }

    def _refit(self, gains: Sequence[Gain], owners: Array) -> tuple[Array, Array, Array]:
        """Give the owner, the gain and the first element's estimate for each replicate."""
        estimator, objective, checked = (
            self._estimator,
            self._objective,
            self._objective.roles.checked,
        )
        x = np.array([gains[i].point for i in owners])
        freer = np.array([gains[i].held for i in owners])
        picks = self._rng.integers(len(objective.pilot), size=len(x))
        for i in np.unique(owners):
            for rv in set(upstream(objective.model, [checked[i]])) & set(objective.spans):
                span = objective.spans[rv]
                x[owners == i, span] = objective.pilot[picks[owners == i], span]
                x[owners == i, objective.beyond.get(rv, slice(0))] = 0
        truth = estimator.values(x, Problems(freer, []))
        given = [np.arange(len(x)), *(np.asarray(truth[rv], rv.dtype) for rv in self._given)]
        if not (drawn := surviving(*self._draw, len(x), given)):
            return owners[:0], np.empty(0), np.empty(0)
        rows, data = drawn[0], drawn[1 + len(self._redrawn) :]
        x, freer, owners = x[rows], freer[rows], owners[rows]
        for rv, values in zip(self._redrawn, drawn[1:], strict=False):
            span = objective.spans[rv]
            x[:, span] = (values.reshape(len(x), -1) - objective.centre[span]) / objective.spread[
                span
            ]
        held = freer.copy()
        held[np.arange(len(x)), owners] = 1
        x, before = estimator.fit(Problems(held, data), x, tolerance=1e-3)
        x, after = estimator.fit(Problems(freer, data), x, tolerance=1e-3)
        found = estimator.values(x, Problems(freer, []))
        firsts = np.array([found[rv].reshape(len(x), -1)[:, 0] for rv in checked], float)
        return owners, before - after, firsts[owners, np.arange(len(x))]

    def _is_clear(self, i: int, gain: float, replicates: Replicates) -> bool:
        """Say whether more replicates could not change the verdict."""
        if not replicates.suffice or _tail(gain, 1) > _UNREMARKABLE:
            return True
        beyond = np.sum(replicates.gains >= gain)
        return bool(beyond >= _ENOUGH or self._ranked(i, gain, replicates) < _DECISIVE)

    def _extended(self, i: int, gain: float, replicates: Replicates) -> float:
        """Give the tail of a chi-square that is scaled up to the replicates (Bartlett, 1937)."""
        size = self._objective.size_of(self._objective.roles.checked[i])
        scale = max(1, 2 * replicates.gains.mean() / size, replicates.gains.max() / (size + 5))
        return _tail(gain / scale, size)

    def _found(self, i: int, gain: Gain, replicates: Replicates | None) -> Found:
        objective, rv = self._objective, self._objective.roles.checked[i]
        if not gain.settled:
            return Found(Discrepancy.lacking(IMPOSSIBLE if np.isnan(gain.value) else UNSETTLED))
        estimate = self._estimator.values(gain.point[None], Problems(gain.held[None], []))[rv][0]
        if replicates := replicates if replicates and replicates.suffice else None:
            gains, count = replicates.gains.clip(min=0), len(replicates.gains)
            p, how = self._ranked(i, gain.value, replicates), "among its replicates"
        else:
            size, count = objective.size_of(rv), len(objective.pilot)
            gains, p = self._rng.gamma(size / 2, size=1000), _tail(gain.value, size)
            how = "in its chi-square approximation"
        p, how = max(p, _DECISIVE), how + assumed(objective.model, objective.roles)
        found = Discrepancy(
            SizeRanked.of(gains, (0, np.inf)),
            min(gain.value, HUGE),
            "gain in log density from freeing the prior",
            note=f"ranking the gain from freeing the prior {how}",
            p_value=estimated(p, min(p, np.sqrt(p * (1 - p) / count)) or 1 / count),
            failed=replicates.tried - count if replicates else 0,
        )
        if replicates and estimate.size == 1:
            found = estimate_among(found, objective.model, rv, replicates.estimates, estimate)
        return Found(found, estimate, [objective.roles.checked[j].name for j in gain.rivals])

    def _ranked(self, i: int, gain: float, replicates: Replicates) -> float:
        beyond = int(np.sum(replicates.gains >= gain))
        p = (1 + beyond) / (1 + len(replicates.gains))
        p = p if beyond else min(p, self._extended(i, gain, replicates))
        # Replicates that say next to nothing of a variable must not make a slight gain look rare.
        return max(p, _tail(gain, 1))


def _tail(gain: float, size: int) -> float:
    return float(special.gammaincc(size / 2, gain))
