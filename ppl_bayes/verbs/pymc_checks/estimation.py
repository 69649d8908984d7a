"""Estimate a model's parameters from each of many data sets, all but ignoring their priors.

A posterior mode would pass one prior's fault to another: a mean held in the wrong place
inflates the scale. So this maximises the likelihood. Group effects are integrated out by a
normal approximation, since their joint mode with their scale is degenerate.
"""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import pymc as pm
from numpy.random import Generator
from pymc.logprob.transforms import Transform
from pytensor.tensor import TensorVariable

from ...numerics import Array
from ...numerics.angles import direction, unwrap
from ...numerics.optimize import Objective, minimize, signs
from ...updates.sampling.forward import Simulator, require_some
from ...updates.sampling.structure import Roles
from ...updates.sampling.transforms import is_angle
from .likelihood import compile_likelihood, likelihood_transforms

type DataSets = Sequence[Array]  # for each observed variable, data sets on the first axis
type LogLikelihood = Callable[[Array, DataSets], tuple[Array, Array]]

_PILOT = 400  # prior draws that set the units of each coordinate
_PULL = 0.02  # weight of log(1 + x**2), which keeps an estimate finite under separation
_PROBED_SINGLY = 12  # the most coordinates whose curvature is measured one by one


class Estimator:
    """A model's likelihood, compiled once with the data as an input.

    A point holds the checked variables, then the means of the latent ones, then their log
    standard deviations. It is unconstrained, and in units of the prior's spread about its median.

    Attributes
    ----------
    spans
        The coordinates of each checked variable.
    size
        The number of coordinates.
    """

    def __init__(self, model: pm.Model, roles: Roles, data: DataSets, rng: Generator):
        transforms = likelihood_transforms(model, roles, rng)
        pilot = Simulator(model, [_unconstrain(*pair) for pair in transforms.items()], rng)(_PILOT)
        require_some(pilot)
        pilot = [
            unwrap(draws, direction(draws, 0)) if is_angle(model, rv) else draws
            for rv, draws in zip(transforms, pilot, strict=True)
        ]
        sizes = [draws[0].size for draws in pilot]
        spans = _spans(sizes + sizes[len(roles.checked) :])
        self.spans = spans[: len(roles.checked)]
        self.size = spans[-1].stop
        self._latent = slice(self.spans[-1].stop, sum(sizes))
        self._signs = signs(self.size - sum(sizes))
        self._roles, self._span = roles, dict(zip(transforms, spans, strict=False))
        self._blocks = spans
        if self._latent.start <= _PROBED_SINGLY:
            self._blocks = _spans([1] * self._latent.start) + spans[len(self.spans) :]

        flat = np.nan_to_num(np.hstack([draws.reshape(len(draws), -1) for draws in pilot]))
        low, self.centre, high = np.quantile(flat.clip(-1e150, 1e150), [0.25, 0.5, 0.75], axis=0)
        self.spread = np.where(high > low, (high - low) / 1.35, 1)
        # On a log or logit scale a unit is a fixed factor, however vague the prior.
        curved = np.repeat([transform is not None for transform in transforms.values()], sizes)
        self.centre[curved & (self.spread > 20)] = 0
        self.spread[curved] = np.minimum(self.spread[curved], 20)
        self._unit = np.where(curved, np.minimum(1, 1 / self.spread), 1)
        reach = np.where(curved, 2 / self.spread, np.inf)
        self.reach = np.pad(reach, (0, len(self._signs)), constant_values=2)
        starts = (np.vstack([self.centre, flat[:30]]) - self.centre) / self.spread
        self._starts = np.pad(starts, [(0, 0), (0, len(self._signs))], constant_values=-1)

        shapes = [draws.shape[1:] for draws in pilot] + [values.shape for values in data]
        self._log_density, self._constrain = compile_likelihood(model, roles, transforms, shapes)

    @np.errstate(all="ignore")
    def fit(self, data: DataSets) -> Array:
        """Give the best point for each data set; nan where its likelihood is not finite."""
        marginal = self._bound if self._signs.size else self._evaluate
        x = np.empty((len(data[0]), self.size))
        lost = np.arange(len(x))
        for start in self._starts:
            x[lost] = start
            lost = lost[~np.isfinite(self._objective(marginal, data)(x[lost], lost)[0])]
            if not lost.size:
                break
        if self._signs.size:
            self._start_unpooled(x, data)
        # The pull comes last: from the start, it would hold back an estimate that is far away.
        for pull, tolerance in [(0, 1e-2), (_PULL, 1e-5)]:
            objective = self._objective(marginal, data, pull)
            x, value = minimize(objective, x, self._blocks, self.reach, tolerance)
        return np.where(np.isfinite(value)[:, None], x, np.nan)

    def _start_unpooled(self, x: Array, data: DataSets) -> None:
        """Fit the effects with no pooling, then their hyperparameters to them, in place.

        Under a prior whose scale is far too small the marginal likelihood is flat, and gives no
        lead. From above, it does. The rest stay put, or a residual scale could collapse to 0.
        """
        point = x[:, : self._latent.stop]
        self._fit_some(point, data, self._roles.latent, weight=0, tolerance=0.1)
        for span in (self._span[rv] for rv in self._roles.non_centred):
            # These have taken up what belongs to their scale.
            point[:, span] /= np.sqrt(np.mean(x[:, span] ** 2, axis=1, keepdims=True)).clip(min=1)
        self._fit_some(point, data, self._roles.hyperparameters, weight=1, tolerance=1e-5)

    def _fit_some(
        self,
        point: Array,
        data: DataSets,
        variables: Collection[TensorVariable],
        weight: float,
        tolerance: float,
    ) -> None:
        """Maximise the joint density in some of the variables, in place."""
        free = np.zeros(self.size, dtype=bool)
        for rv in variables:
            free[self._span[rv]] = True
        joint = self._objective(partial(self._evaluate, weight=weight), data)

        def objective(x: Array, rows: Array) -> tuple[Array, Array]:
            value, gradient = joint(x, rows)
            return value, gradient * free[: x.shape[1]]

        blocks = [block for block in self._blocks if free[block].any()]
        point[:] = minimize(objective, point, blocks, self.reach[: point.shape[1]], tolerance)[0]

    def values(self, x: Array) -> list[Array]:
        """Give each checked variable on its own scale, with one flat row for each point."""
        return self._constrain(self.centre + self.spread * x[:, : self._latent.stop])

    @np.errstate(all="ignore")
    def score(self, x: Array, data: DataSets, coordinate: int, at: float) -> Array:
        """Give the log likelihood's slope in one coordinate, when that alone is moved to `at`."""
        moved = x.copy()
        moved[:, coordinate] = at * self._unit[coordinate]
        return self._evaluate(moved, data)[1][:, coordinate]

    def _evaluate(self, x: Array, data: DataSets, weight: float = 1) -> tuple[Array, Array]:
        weights = np.full(len(x), float(weight))
        value, gradient = self._log_density(self.centre + self.spread * x, weights, *data)
        return value, gradient * self.spread

    def _bound(self, x: Array, data: DataSets) -> tuple[Array, Array]:
        """Give the variational bound on the marginal log likelihood, and its gradient.

        The expectation is taken at two opposite points, one standard deviation from the mean.
        That is exact for effects that are normal and independent given the other variables.
        """
        mean, log_sd = np.hsplit(x, [self._latent.stop])
        shift = np.zeros_like(mean)
        shift[:, self._latent] = np.exp(log_sd) * self._signs
        up, up_slope = self._evaluate(mean + shift, data)
        down, down_slope = self._evaluate(mean - shift, data)
        sd_slope = 1 + ((up_slope - down_slope) * shift)[:, self._latent] / 2
        value = (up + down) / 2 + log_sd.sum(axis=1)
        return value, np.hstack([(up_slope + down_slope) / 2, sd_slope])

    def _objective(
        self, log_likelihood: LogLikelihood, data: DataSets, pull: float = 0
    ) -> Objective:
        def objective(x: Array, rows: Array) -> tuple[Array, Array]:
            subset = data if len(rows) == len(data[0]) else [values[rows] for values in data]
            value, gradient = log_likelihood(x, subset)
            own = x[:, : self._latent.start]
            value = pull * np.log1p(own**2).sum(axis=1) - value
            gradient = -gradient
            gradient[:, : self._latent.start] += 2 * pull * own / (1 + own**2)
            return np.where(np.isfinite(value + gradient.sum(axis=1)), value, np.inf), gradient

        return objective


def _spans(sizes: Sequence[int]) -> list[slice]:
    return [slice(int(a), int(b)) for a, b in pairwise(np.cumsum([0, *sizes]))]


def _unconstrain(rv: TensorVariable, transform: Transform | None) -> TensorVariable:
    return rv if transform is None else transform.forward(rv, *rv.owner.inputs)
