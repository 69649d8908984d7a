"""Fit a model to each of many data sets, with some priors held and the rest all but ignored.

Group effects are integrated out by a normal approximation, since their joint mode with their
scale is degenerate.
"""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from pytensor.tensor import TensorVariable

from ...numerics import Array, optimize
from ...updates.sampling import graphs
from .fences import fence
from .objective import ModelObjective, spans_of
from .steps import Steps

type DataSets = Sequence[Array]  # for each observed variable, data sets on the first axis
type LogDensity = Callable[..., tuple[Array, Array]]

_PULL = 0.02  # weight of log(1 + x**2), which keeps an estimate finite under separation
_PROBED_SINGLY = 12  # the most coordinates whose curvature is measured one by one
_TRIED = 30  # prior draws that serve as starts
_ALTERNATIONS = 6


class Problems(NamedTuple):
    """For each row, which priors are held, and a data set."""

    held: Array
    data: DataSets

    def arguments(self, weight: float = 1) -> list[Array]:
        """Give what the objective takes besides the points."""
        return [self.held, np.full(len(self.held), float(weight)), *self.data]

    def take(self, rows: Array) -> "Problems":
        """Select some rows."""
        return Problems(self.held[rows], [x[rows] for x in self.data])


class Estimator:
    """Finds best points: the objective's, then the latent variables' log standard deviations.

    Attributes
    ----------
    size
        The number of coordinates.
    reach
        The longest safe step in each coordinate.
    starts
        The prior's centre, some of its draws, and points far outside it.
    """

    def __init__(self, objective: ModelObjective) -> None:
        self.objective, latent = objective, [objective.spans[rv] for rv in objective.roles.latent]
        width = len(objective.centre)
        self._latent = slice(latent[0].start if latent else width, width)
        self._signs = optimize.signs(width - self._latent.start)
        self.size = width + len(self._signs)
        self._blocks = [
            s for s in (*objective.spans.values(), *objective.beyond.values()) if s not in latent
        ]
        if self._latent.start <= _PROBED_SINGLY:
            self._blocks = spans_of([1] * self._latent.start)
        shift = len(self._signs)
        self._blocks += [*latent, *(slice(s.start + shift, s.stop + shift) for s in latent)]
        self.reach = self.padded(np.where(objective.curved, 2 / objective.spread, np.inf), 2)
        self._pulled = ~objective.whole[: self._latent.start]
        near = objective.pilot[:_TRIED]
        far = near * 2.0 ** (np.arange(len(near)) % 6 + 1)[:, None]
        for rv, span in objective.beyond.items():
            far[:, span] = far[:, objective.spans[rv]]
        self.starts = self.padded(np.vstack([np.zeros(width), near, far]), -1)
        self._fences = self._find_fences()
        self.steps = self._find_steps()

    def padded(self, x: Array, log_sd: float) -> Array:
        """Add the latent variables' coordinates of spread to the objective's."""
        return np.concatenate([x, np.full((*x.shape[:-1], len(self._signs)), log_sd)], axis=-1)

    def _find_fences(self) -> Array:
        """Give the least and the greatest value of each coordinate that may be tried."""
        objective, checked = self.objective, self.objective.roles.checked

        def along(span: slice, side: int, offsets: Array) -> Array:
            x = np.zeros((len(offsets), len(objective.centre)))
            x[:, span] = side * offsets[:, None] / objective.spread[span]
            return objective(x, *self.observed(np.zeros((len(x), len(checked)))).arguments())[0]

        fences = np.outer([-1, 1], np.full(len(objective.centre), np.inf))
        for span in (*(objective.spans[rv] for rv in checked), *objective.beyond.values()):
            for row, side in zip(fences, (-1, 1), strict=True):
                row[span] = side * fence(partial(along, span, side)) / objective.spread[span]
        return fences[:, : self._latent.start]

    def _find_steps(self) -> Steps | None:
        objective, x = self.objective, self.objective.pilot[:8]
        freed = self.observed(np.zeros((len(x), len(objective.roles.checked))))
        value, slope = objective(x, *freed.arguments())
        level = (slope[np.isfinite(value)] == 0).all(axis=0) & np.isfinite(value).any()
        single = np.zeros_like(level)
        for rv in objective.roles.checked:
            single[objective.spans[rv]] = objective.size_of(rv) == 1
        columns = np.flatnonzero(objective.whole | (level & single))
        pilot = self.padded(objective.pilot, 0)
        return Steps(columns, pilot, objective.whole) if columns.size else None

    def observed(self, held: Array, data: DataSets | None = None) -> Problems:
        """Pose one data set, by default the model's own, under each row of ``held``."""
        data = self.objective.data if data is None else data
        return Problems(held, [np.broadcast_to(x, (len(held), *x.shape)) for x in data])

    def first_points(self, problems: Problems, first: Array | int = 0) -> Array:
        """Fit each row roughly, from the first start after ``first`` that has a finite density."""
        count, objective = len(problems.held), self._minus(self._marginal, problems)
        x, lost = np.empty((count, self.size)), np.arange(count)
        for skipped in range(len(self.starts)):
            x[lost] = self.starts[
                (np.broadcast_to(first, count)[lost] + skipped) % len(self.starts)
            ]
            if not (lost := lost[~np.isfinite(objective(x[lost], lost)[0])]).size:
                break
        if self._signs.size:
            self._start_unpooled(x, problems._replace(held=0 * problems.held))
        # The pull comes last: from the start, it would hold back an estimate that is far away.
        return self.fit(problems, x, tolerance=1e-2, pull=0)[0]

    def fit(
        self, problems: Problems, start: Array, tolerance: float = 1e-5, pull: float = _PULL
    ) -> tuple[Array, Array]:
        """Give each row's best point, and minus its log density; inf where it has none."""
        x, value = start.copy(), np.empty(len(start))
        for i, rv in enumerate(self.objective.roles.checked):
            x[problems.held[:, i] > 0, self.objective.beyond.get(rv, slice(0))] = 0
        most = graphs.batch_size(self.objective.elements)
        for first in range(0, len(x), most):
            rows = np.arange(first, min(first + most, len(x)))
            for _ in range(_ALTERNATIONS):
                objective = self._minus(self._marginal, problems.take(rows), pull)
                y, least = optimize.minimize(
                    objective, x[rows], self._blocks, self.reach, tolerance
                )
                moved = self.steps.improve(objective, y, least, most) if self.steps else rows[:0]
                x[rows], value[rows] = y, least
                if not (rows := rows[moved]).size:
                    break
        return x, value

    def is_endless(self, problems: Problems, x: Array, rv: TensorVariable) -> bool:
        """Say whether only the pull stops a variable at one best point, as under separation."""
        moved = self.fit(problems, x, _PULL / 1000, pull=0)[0] - x
        spans = self.objective.spans[rv], self.objective.beyond.get(rv, slice(0))
        return any(np.any(np.abs(moved[0, s]) > 0.1 * np.abs(x[0, s]).clip(min=1)) for s in spans)

    def _start_unpooled(self, x: Array, problems: Problems) -> None:
        """Fit the effects with no pooling, then their hyperparameters to them, in place.

        Under a prior whose scale is far too small the marginal likelihood is flat, and gives no
        lead. From above, it does. The rest stay put, or a residual scale could collapse to 0.
        """
        point, roles = x[:, : self._latent.stop], self.objective.roles
        self._fit_some(point, problems, roles.latent, weight=0, tolerance=0.1)
        for span in (self.objective.spans[rv] for rv in roles.latent if rv in roles.non_centred):
            # These have taken up what belongs to their scale.
            point[:, span] /= np.sqrt(np.mean(x[:, span] ** 2, axis=1, keepdims=True)).clip(min=1)
        self._fit_some(point, problems, roles.hyperparameters, weight=1, tolerance=1e-3)

    def _fit_some(
        self,
        point: Array,
        problems: Problems,
        variables: Collection[TensorVariable],
        weight: float,
        tolerance: float,
    ) -> None:
        """Maximise the joint density in some of the variables, in place."""
        free = np.zeros(self.size, dtype=bool)
        for rv in variables:
            free[self.objective.spans.get(rv, slice(0))] = True
        joint = self._minus(self.objective, problems, weight=weight)

        def objective(x: Array, rows: Array) -> tuple[Array, Array]:
            value, gradient = joint(x, rows)
            return value, gradient * free[: x.shape[1]]

        blocks, reach = [b for b in self._blocks if free[b].any()], self.reach[: point.shape[1]]
        point[:] = optimize.minimize(objective, point, blocks, reach, tolerance)[0]

    def _marginal(self, x: Array, *arguments: Array) -> tuple[Array, Array]:
        """Give the variational bound on the marginal log density, and its gradient.

        The expectation is taken at two opposite points, one standard deviation from the mean.
        That is exact for effects that are normal and independent given the other variables.
        """
        if not self._signs.size:
            return self.objective(x, *arguments)
        mean, log_sd = np.hsplit(x, [self._latent.stop])
        shift = np.zeros_like(mean)
        shift[:, self._latent] = np.exp(log_sd) * self._signs
        up, up_slope = self.objective(mean + shift, *arguments)
        down, down_slope = self.objective(mean - shift, *arguments)
        sd_slope = 1 + ((up_slope - down_slope) * shift)[:, self._latent] / 2
        value = (up + down) / 2 + log_sd.sum(axis=1)
        return value, np.hstack([(up_slope + down_slope) / 2, sd_slope])

    def _minus(
        self, log_density: LogDensity, problems: Problems, pull: float = 0, weight: float = 1
    ) -> optimize.Objective:
        everything = problems.arguments(weight)

        def objective(x: Array, rows: Array) -> tuple[Array, Array]:
            whole = np.array_equal(rows, np.arange(len(problems.held)))
            value, gradient = log_density(
                x, *(everything if whole else (a[rows] for a in everything))
            )
            own = x[:, : self._latent.start] * self._pulled
            value = pull * np.log1p(own**2).sum(axis=1) - value
            gradient = -gradient
            gradient[:, : self._latent.start] += 2 * pull * own / (1 + own**2)
            inside = ((self._fences[0] <= own) & (own <= self._fences[1])).all(axis=1)
            sound = inside & np.isfinite(value + gradient.sum(axis=1))
            return np.where(sound, value, np.inf), gradient

        return objective
