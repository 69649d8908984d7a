"""The gain from freeing a prior, on data for which that prior is right.

The variable is drawn from its prior. The others stay where the real data put them, so that a
replicate is as tame as those data, however vague their own priors are.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
from numpy.random import Generator

from ...numerics import Array
from ...numerics.batches import chunks
from ...numerics.progress import progress_bar
from ...updates.sampling import graphs
from ...updates.sampling.adoption import can_draw
from ...updates.sampling.forward import Simulator, surviving
from ...updates.sampling.terms import upstream
from .estimation import DataSets, Estimator, Problems
from .findings import are_enough
from .objective import unconstrained
from .search import GAIN_TOLERANCE, Gain


def in_batches(simulate: Simulator, count: int, elements: int) -> Iterator[DataSets]:
    """Draw so many prior predictive data sets, less those that fail, as memory allows."""
    runs = chunks((count,), graphs.batch_size(elements))
    for run in progress_bar(runs, "Prior predictive replicates"):
        if data := simulate(len(run)):
            yield data


class Replicates(NamedTuple):
    """One variable's gains and estimates on the replicates that did not fail."""

    gains: Array
    estimates: Array
    tried: int

    def plus(self, more: "Replicates") -> "Replicates":
        """Join two lots."""
        gains = np.append(self.gains, more.gains)
        return Replicates(gains, np.append(self.estimates, more.estimates), self.tried + more.tried)

    @property
    def suffice(self) -> bool:
        """Whether so few failed that the rest can be ranked among."""
        return are_enough(len(self.gains), self.tried)


class Replicator:
    """Draws replicates, and fits each with one prior held and then freed.

    Attributes
    ----------
    able
        The positions of the checked variables that can have replicates.
    """

    def __init__(self, estimator: Estimator, rng: Generator) -> None:
        self._estimator, self._objective, self._rng = estimator, estimator.objective, rng
        model, roles = self._objective.model, self._objective.roles
        stuck = [x for x in roles.kept + roles.latent if not can_draw(model, [x])]
        inert = [x for x in roles.data if x in model.potentials]
        # What cannot be drawn afresh would contradict any new value of what it rests on.
        blind = set(upstream(model, [*inert, *(x for rv in stuck for x in rv.owner.inputs)]))
        drawable = model.observed_RVs and can_draw(model, model.observed_RVs)
        self.able = [i for i, rv in enumerate(roles.checked) if drawable and rv not in blind]
        self._given = roles.checked + stuck
        self._redrawn = [rv for rv in self._objective.spans if rv not in self._given]
        if self.able:
            row = pt.scalar(dtype="int64")  # passed through, to tell which draws did not fail
            effects = [unconstrained(rv, model.rvs_to_transforms[rv]) for rv in self._redrawn]
            outputs = [row + 0, *effects, *model.observed_RVs]
            self._draw = graphs.compile_draws([row, *self._given], outputs, rng)

    def __call__(
        self, gains: Sequence[Gain], wanted: Sequence[int], count: int
    ) -> list[Replicates]:
        """Give so many replicates for each wanted variable."""
        owners, most = np.repeat(wanted, count), graphs.batch_size(self._objective.elements)
        points, held = np.array([g.point for g in gains]), np.array([g.held for g in gains])
        lots = (owners[rows] for rows in chunks(owners.shape, most))
        parts = [self.refit(points[lot], held[lot], lot) for lot in lots]
        owners, values, estimates = map(np.concatenate, zip(*parts, strict=True))
        each = [np.isfinite(values) & (owners == i) for i in wanted]
        return [Replicates(values[rows], estimates[rows], count) for rows in each]

    def refit(self, points: Array, freer: Array, owners: Array) -> tuple[Array, Array, Array]:
        """Give the owner, the gain and the first element's estimate for each replicate.

        Each starts from some data's best point with its owner's prior freed, and the priors held.
        """
        estimator, objective = self._estimator, self._objective
        x = self._truths(points, owners)
        truths = objective.values(x, freer)
        given = [np.arange(len(x)), *(np.asarray(truths[rv], rv.dtype) for rv in self._given)]
        if not (drawn := surviving(*self._draw, len(x), given)):
            return owners[:0], np.empty(0), np.empty(0)
        rows, data = drawn[0], drawn[1 + len(self._redrawn) :]
        x, freer, owners, each = x[rows], freer[rows], owners[rows], np.arange(len(rows))
        for rv, effects in zip(self._redrawn, drawn[1:], strict=False):
            span = objective.spans[rv]
            x[:, span] = objective.in_units(effects.reshape(len(x), -1), span)
        held = freer.copy()
        held[each, owners] = 1
        x, before = estimator.fit(Problems(held, data), x, GAIN_TOLERANCE)
        x, after = estimator.fit(Problems(freer, data), x, GAIN_TOLERANCE)
        found = objective.values(x, freer)
        firsts = np.array([found[rv].reshape(len(x), -1)[:, 0] for rv in objective.roles.checked])
        return owners, before - after, firsts[owners, each]

    def _truths(self, points: Array, owners: Array) -> Array:
        """Give the data's best points, with each owner and its parents drawn from the prior."""
        objective, x = self._objective, points.copy()
        drawn = objective.pilot[self._rng.integers(len(objective.pilot), size=len(x))]
        for i in np.unique(owners):
            for rv in upstream(objective.model, [objective.roles.checked[i]]):
                for spans in (objective.spans, objective.beyond):
                    span = spans.get(rv, slice(0))
                    x[owners == i, span] = drawn[owners == i, span]
        return x
