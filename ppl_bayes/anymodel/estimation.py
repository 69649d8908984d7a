"""Estimate a model's parameters from each of many data sets, all but ignoring their priors.

A posterior mode would pass one prior's fault to another: a mean held in the wrong place
inflates the scale. So this maximises the likelihood. Group effects are integrated out by a
normal approximation, since their joint mode with their scale is degenerate.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.logprob.basic import transformed_conditional_logp
from pymc.logprob.utils import replace_rvs_by_values
from pymc.pytensorf import rewrite_pregrad
from pytensor.graph.replace import clone_replace

from ppl_bayes.anymodel import graphs
from ppl_bayes.anymodel.graphs import Compiled, Tensor
from ppl_bayes.anymodel.optimize import Objective, Rows, minimize, signs
from ppl_bayes.anymodel.result import Floats
from ppl_bayes.anymodel.simulation import Simulator
from ppl_bayes.anymodel.structure import Roles

type Data = Sequence[NDArray[Any]]  # for each observed variable, data sets on the first axis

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

    def __init__(self, model: pm.Model, roles: Roles, data: Data, rng: np.random.Generator):
        variables = roles.checked + roles.latent
        pilot = Simulator(model, [_unconstrain(model, rv) for rv in variables], rng)(_PILOT)
        if not pilot:
            raise ValueError(
                f"model cannot be simulated: every draw of {[rv.name for rv in variables]} "
                "failed. Look for invalid parameters with model.debug()."
            )
        sizes = [draws[0].size for draws in pilot]
        spans = _spans(sizes + sizes[len(roles.checked) :])
        self.spans = spans[: len(roles.checked)]
        self.size = spans[-1].stop
        self._latent = slice(self.spans[-1].stop, sum(sizes))
        self._signs = signs(self.size - sum(sizes))
        self._blocks = spans
        if self._latent.start <= _PROBED_SINGLY:
            self._blocks = _spans([1] * self._latent.start) + spans[len(self.spans) :]

        flat = np.nan_to_num(np.hstack([draws.reshape(len(draws), -1) for draws in pilot]))
        low, self._centre, high = np.quantile(flat.clip(-1e150, 1e150), [0.25, 0.5, 0.75], axis=0)
        self._spread = np.where(high > low, (high - low) / 1.35, 1)
        # On a log or logit scale a unit is a fixed factor, however vague the prior.
        curved = np.repeat([model.rvs_to_transforms[rv] is not None for rv in variables], sizes)
        self._centre[curved & (self._spread > 20)] = 0
        self._spread[curved] = np.minimum(self._spread[curved], 20)
        reach = np.where(curved, 2 / self._spread, np.inf)
        self._reach = np.pad(reach, (0, len(self._signs)), constant_values=2)
        starts = (np.vstack([self._centre, flat[:30]]) - self._centre) / self._spread
        self._starts = np.pad(starts, [(0, 0), (0, len(self._signs))], constant_values=-1)

        shapes = [draws.shape[1:] for draws in pilot]
        self._log_density, self._constrain = _compile(model, roles, shapes, data)

    def fit(self, data: Data) -> Floats:
        """Give the best point for each data set; nan where its likelihood is not finite."""
        x = np.empty((len(data[0]), self.size))
        lost = np.arange(len(x))
        for start in self._starts:
            x[lost] = start
            lost = lost[~np.isfinite(self._objective(data, 0)(x[lost], lost)[0])]
            if not lost.size:
                break
        # The pull comes second: from the start, it would hold back an estimate that is far away.
        for pull, tolerance in [(0, 1e-2), (_PULL, 1e-5)]:
            objective = self._objective(data, pull)
            x, value = minimize(objective, x, self._blocks, self._reach, tolerance)
        return np.where(np.isfinite(value)[:, None], x, np.nan)

    def values(self, x: Floats) -> list[Floats]:
        """Give each checked variable on its own scale, with one flat row for each point."""
        return self._constrain(self._centre + self._spread * x[:, : self._latent.stop])

    def score(self, x: Floats, data: Data, coordinate: int, at: float) -> Floats:
        """Give the log likelihood's slope in one coordinate, when that alone is moved to `at`."""
        moved = x.copy()
        moved[:, coordinate] = at / max(1, self._spread[coordinate] * self._is_curved(coordinate))
        return self._evaluate(moved, data)[1][:, coordinate]

    def _is_curved(self, coordinate: int) -> bool:
        return bool(np.isfinite(self._reach[coordinate]))

    def _evaluate(self, x: Floats, data: Data) -> tuple[Floats, Floats]:
        value, gradient = self._log_density(self._centre + self._spread * x, *data)
        return value, gradient * self._spread

    def _bound(self, x: Floats, data: Data) -> tuple[Floats, Floats]:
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

    def _objective(self, data: Data, pull: float) -> Objective:
        log_likelihood = self._bound if self._signs.size else self._evaluate

        @np.errstate(all="ignore")
        def objective(x: Floats, rows: Rows) -> tuple[Floats, Floats]:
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


def _unconstrain(model: pm.Model, rv: Tensor) -> Tensor:
    transform = model.rvs_to_transforms[rv]
    return rv if transform is None else transform.forward(rv, *rv.owner.inputs)


def _compile(
    model: pm.Model, roles: Roles, shapes: Sequence[tuple[int, ...]], data: Data
) -> tuple[Compiled, Compiled]:
    """Compile the log density of the data and latent variables, and the map to their own scale."""
    variables = roles.checked + roles.latent
    values = {rv: model.rvs_to_values[rv].type() for rv in variables}
    values |= {rv: rv.type() for rv in model.observed_RVs}
    transforms = {rv: model.rvs_to_transforms[rv] for rv in values}
    terms = transformed_conditional_logp(
        roles.latent + model.observed_RVs, rvs_to_values=values, rvs_to_transforms=transforms
    )
    natural = replace_rvs_by_values(
        roles.checked, rvs_to_values=values, rvs_to_transforms=transforms
    )

    spans = _spans([int(np.prod(shape)) for shape in shapes])
    point = pt.tensor(dtype="float64", shape=(spans[-1].stop,))
    inputs = [pt.tensor(dtype=x.dtype, shape=x.shape) for x in data]
    pieces = [point[span].reshape(shape) for span, shape in zip(spans, shapes, strict=True)]
    given = {
        value: piece.astype(value.dtype)
        for value, piece in zip(values.values(), pieces + inputs, strict=True)
    }
    outputs = [pt.add(0.0, *(term.sum() for term in terms)), *(x.ravel() for x in natural)]
    total, *natural = graphs.detach(clone_replace(outputs, given, rebuild_strict=False))
    total = rewrite_pregrad(total)
    gradient = pytensor.grad(total, point, disconnected_inputs="ignore")
    return (
        graphs.compile_batched([point, *inputs], [total, gradient]),
        graphs.compile_batched([point], natural),
    )
