"""A model's log density, compiled once with the data as an input and a switch on each prior."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator
from pymc.logprob.transforms import Transform
from pytensor.gradient import grad
from pytensor.graph.replace import clone_replace
from pytensor.tensor import TensorVariable

from ...numerics import Array
from ...numerics.angles import direction, unwrap
from ...updates.sampling import graphs
from ...updates.sampling.adoption import observed_data
from ...updates.sampling.forward import Simulator, require_some, stand_ins
from ...updates.sampling.structure import Roles, is_discrete
from ...updates.sampling.transforms import is_angle
from .edges import loosened
from .labels import summable, summed_out
from .surprise import Surprise
from .terms import Terms

_PILOT = 400, 4000  # the least and the most prior draws that set the units
_PILOT_CELLS = 10**6
_ROWS_UNSEEN = 100  # a guess at the size of data that are inside a Potential
_WIDEST = 20  # unit on a log or logit scale


class ModelObjective:
    """The log likelihood, less the surprise under each prior that is held.

    A point has the checked and the kept variables; then how far each loosened variable is beyond
    where its prior could put it; then the latent variables. It is unconstrained, and in units of
    the prior's spread about its median, but for whole numbers.

    Attributes
    ----------
    spans, beyond
        The coordinates of each variable, and those of each loosened variable's excess.
    pilot, draws
        Prior draws as points, and those of each variable on its own scale.
    curved, whole
        Which coordinates are on a transformed scale, and which are whole numbers.
    elements
        A measure of the work of one evaluation.
    """

    def __init__(self, model: pm.Model, roles: Roles, rng: Generator) -> None:
        self.model, self.roles = model, roles
        self.data = list(observed_data(model).values())
        free = self._draw_pilot(rng)
        given = dict(zip(model.observed_RVs, self.data, strict=True))
        some = [{rv: x[i] for rv, x in self.draws.items()} | given for i in range(8)]
        self._loose, self._summed = loosened(model, roles, some), summable(model, roles, some[0])
        own = [rv for rv in roles.checked + roles.kept if rv not in self._summed]
        excess = [self._loosely(rv) for rv in self._loose]
        parts = [*(free[rv] for rv in own), *excess, *(free[rv] for rv in roles.latent)]
        spans = spans_of([x[0].size for x in parts])
        extra = slice(len(own), len(own) + len(excess))
        self.beyond = dict(zip(self._loose, spans[extra], strict=True))
        del spans[extra]
        self.spans = dict(zip(own + roles.latent, spans, strict=True))
        self._shapes = {rv: x.shape[1:] for rv, x in free.items()}
        self._set_units(np.hstack([x.reshape(len(x), -1) for x in parts]))
        rows = [x.size for x in self.data] or [_ROWS_UNSEEN]
        self.elements = sum(rows) * max(1, sum(self._summed.values())) + 4 * len(self.centre)
        self._compile()

    def _draw_pilot(self, rng: Generator) -> dict[TensorVariable, Array]:
        """Draw from the prior, and give the draws on the sampler's scale."""
        model, used = self.model, self.roles.used
        outputs = [*used, *(unconstrained(rv, model.rvs_to_transforms[rv]) for rv in used)]
        simulate = Simulator(model, outputs, rng, instead=stand_ins(model))
        cells = sum(np.prod(shape) for shape in graphs.shapes(used))
        count = int(np.clip(_PILOT_CELLS // cells, *_PILOT)) if simulate.batched else _PILOT[0]
        drawn = require_some(simulate(count))
        self.draws = dict(zip(used, drawn[: len(used)], strict=True))
        return {
            rv: unwrap(x, direction(x, 0)) if is_angle(model, rv) else x
            for rv, x in zip(used, drawn[len(used) :], strict=True)
        }

    def _loosely(self, rv: TensorVariable) -> Array:
        x = pt.as_tensor(self.draws[rv])
        return graphs.evaluate([unconstrained(rv, self._loose[rv], x)])[0]

    def _set_units(self, flat: Array) -> None:
        flat = np.nan_to_num(flat.astype(float)).clip(-1e150, 1e150)
        low, self.centre, high = np.quantile(flat, [0.25, 0.5, 0.75], axis=0, method="nearest")
        self.spread = np.where(high > low, (high - low) / 1.35, 1)
        self.curved, self.whole = np.zeros((2, flat.shape[1]), bool)
        for rv, span in self.spans.items():
            self.curved[span] = self.model.rvs_to_transforms[rv] is not None
            self.whole[span] = is_discrete(rv)
        for rv, span in self.beyond.items():
            self.curved[span], self.centre[span], flat[:, span] = self._loose[rv] is not None, 0, 0
        # On a log or logit scale a unit is a fixed factor, however vague the prior.
        self.centre[self.curved & (self.spread > _WIDEST)] = 0
        self.spread[self.curved] = np.minimum(self.spread[self.curved], _WIDEST)
        self.spread[self.whole] = 1
        self.pilot = self.in_units(flat, slice(None))

    def _compile(self) -> None:
        model, roles = self.model, self.roles
        point = pt.tensor(dtype="float64", shape=self.centre.shape)
        held, weight = pt.tensor(dtype="float64", shape=(len(roles.checked),)), pt.dscalar()
        shapes = dict(zip(model.observed_RVs, map(np.shape, self.data), strict=True))
        shapes |= {rv: self._shapes[rv] for rv in self._summed}
        inputs = {rv: pt.tensor(dtype=rv.dtype, shape=shape) for rv, shape in shapes.items()}
        data = [inputs[rv] for rv in model.observed_RVs]
        for rv, span in self.spans.items():
            x = point[span].reshape(self._shapes[rv])
            inputs[rv] = pt.round(x) if is_discrete(rv) else x
        transforms = {rv: model.rvs_to_transforms[rv] for rv in roles.used}
        stated = Terms(model, transforms, inputs)
        for rv, value in zip(self._loose, stated.values(list(self._loose)), strict=True):
            freed, excess = 1 - held[roles.checked.index(rv)], point[self.beyond[rv]]
            inputs[rv] = unconstrained(rv, self._loose[rv], value) + freed * excess.reshape(
                value.shape
            )
        terms = Terms(model, transforms | self._loose, inputs)
        each = terms.each(roles.latent + roles.kept + roles.data)
        each[: len(roles.latent)] = [weight * term for term in each[: len(roles.latent)]]
        for rv, count in self._summed.items():
            each = summed_out(each, inputs[rv], count)
        for i, cost in enumerate(self._costs(stated, point, data)):
            # A whole number may index something, so it keeps to its range even when it is freed.
            ruled_out = pt.isinf(cost) if is_discrete(roles.checked[i]) else np.False_
            each.append(-pt.switch((held[i] > 0) | ruled_out, cost, 0))
        total = graphs.stabilised(pt.add(0.0, *(term.sum() for term in each)))
        outputs = [total, grad(total, point, disconnected_inputs="ignore")]
        example = [self.centre, np.ones(held.type.shape), np.ones(()), *self.data]
        self._density = graphs.compile_rows([point, held, weight, *data], outputs, example)
        self._values = graphs.compile_batched([point, held], terms.values(list(self.spans)))

    def _costs(
        self, terms: Terms, point: TensorVariable, data: Sequence[TensorVariable]
    ) -> list[TensorVariable]:
        """Give the surprise at each checked variable under its prior."""
        checked, count = self.roles.checked, len(self.roles.checked)
        depths = [*terms.depths(checked, jacobian=False), *terms.depths(checked, jacobian=True)]
        given = dict(zip(data, map(pt.as_tensor, self.data), strict=True))
        measure = graphs.compile_batched(
            [point], clone_replace(depths, given, rebuild_strict=False)
        )
        drawn = graphs.tabled(measure, 2 * count, self.centre + self.spread * self.pilot).T
        costs = []
        for i, rv in enumerate(checked):
            surprise = Surprise.of(drawn[i], drawn[count + i], self.size_of(rv))
            costs.append(surprise.cost(depths[i + count * surprise.unconstrained]))
        return costs

    def size_of(self, rv: TensorVariable) -> int:
        """Count a variable's coordinates."""
        return self.spans[rv].stop - self.spans[rv].start

    def __call__(self, x: Array, *arguments: Array) -> tuple[Array, Array]:
        """Give the value and the gradient at each point.

        Each row's arguments are a 1 for each prior that is held, the weight of the latent
        variables' own density, and the data.
        """
        table = graphs.tabled(
            self._density, 1 + x.shape[1], self.centre + self.spread * x, *arguments
        )
        return table[:, 0], np.where(self.whole, 0, table[:, 1:] * self.spread)

    def values(self, x: Array, held: Array) -> dict[TensorVariable, Array]:
        """Give the variables on their own scales, from each row's point and held priors."""
        found = self._values(self.centre + self.spread * x[:, : len(self.centre)], held)
        return dict(zip(self.spans, found, strict=True))

    def in_units(self, values: Array, span: slice) -> Array:
        """Turn rows of unconstrained values into some coordinates of points."""
        return (values - self.centre[span]) / self.spread[span]


def spans_of(sizes: Sequence[int]) -> list[slice]:
    """Cut a line of coordinates into pieces of these sizes."""
    return [slice(int(a), int(b)) for a, b in pairwise(np.cumsum([0, *sizes]))]


def unconstrained(
    rv: TensorVariable, transform: Transform | None, value: TensorVariable | None = None
) -> TensorVariable:
    """Take a variable, or some value of it, through a transform."""
    value = rv if value is None else value
    return value if transform is None else transform.forward(value, *rv.owner.inputs)
