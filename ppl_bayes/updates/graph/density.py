"""A PyMC model's density, term by term, as a function of numbered coordinates.

A coordinate is one number of a free variable, on the scale where PyMC samples it.
"""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
import pymc as pm
from pymc.distributions.transforms import Interval, _default_transform
from pymc.initial_point import make_initial_point_expression
from pytensor.tensor import TensorVariable
from pytensor.tensor.math import Sum
from pytensor.xtensor.type import XTensorType

from ...numerics import Array
from ..sampling import graphs
from ..sampling.adoption import private_copy
from ..sampling.transforms import is_angle, steps_of
from .lowering import Tensor, lower
from .nodes import Coordinates, Node, restricted
from .program import Program

_MOST_COORDINATES = 5000
_MOST_VALUES = 2**17


class Density:
    """The terms of a model's log density, and its named quantities.

    Attributes
    ----------
    start
        A value of each coordinate that its prior allows.
    variables
        The free variable that each coordinate belongs to.
    terms
        For each variable and Potential, by name, nodes whose rows add up to its log density.
    """

    def __init__(self, model: pm.Model) -> None:
        if any(isinstance(rv.type, XTensorType) for rv in model.basic_RVs):
            raise ValueError(
                "exact reads PyMC's usual distributions, but this model is written with pymc.dims. "
                "Use pm.Normal and the like, with dims=."
            )
        self.model = model = _on_whole_line(model)
        starts = _starts(model)
        self.start = np.concatenate([np.empty(0), *map(np.ravel, starts)])
        if not 0 < len(self.start) <= _MOST_COORDINATES:
            raise ValueError(
                f"exact needs a model with 1 to {_MOST_COORDINATES:,} unknown numbers, but this "
                f"one has {len(self.start):,}. Sample it instead."
            )
        self.variables = np.repeat([rv.name for rv in model.free_RVs], [x.size for x in starts])
        self._inputs = {
            model.rvs_to_values[rv]: Tensor(
                Coordinates(x.size, (), numbers=self.numbers(rv.name)), x.shape
            )
            for rv, x in zip(model.free_RVs, starts, strict=True)
        }
        factors = model.basic_RVs + model.potentials
        pairs = zip(factors, model.logp(factors, sum=False), strict=True)
        parts = [(x.name, part) for x, logp in pairs for part in _summands(logp)]
        self.terms: dict[str, list[Node]] = {x.name: [] for x in factors}
        lowered = lower([part for _, part in parts], self._inputs)
        for (name, _), term in zip(parts, lowered, strict=True):
            self.terms[name] += [term.node] * bool(term.node.size)
        self._quantities: dict[str, Tensor] = {}
        self._supports: dict[str, Array] = {}

    def numbers(self, variable: str) -> Array:
        """List one free variable's coordinates."""
        return np.flatnonzero(self.variables == variable)

    @cached_property
    def discrete(self) -> Array:
        """Whether each coordinate takes whole numbers."""
        names = [rv.name for rv in self.model.free_RVs if not rv.dtype.startswith("float")]
        return np.isin(self.variables, names)

    def quantity(self, name: str) -> Tensor:
        """Give the elements of a free variable or a deterministic, on its own scale."""
        if name not in self._quantities:
            expressions = self.model.replace_rvs_by_values([self.model[name]])
            (self._quantities[name],) = lower(expressions, self._inputs)
        return self._quantities[name]

    def values(self, name: str, points: Array) -> Array:
        """Compute the same at points (coordinate, point), with the points on the first axis."""
        node, shape = self.quantity(name)
        (rows,) = Program([node])(lambda numbers: points[numbers, None])
        found = np.broadcast_to(rows[:, 0], (node.size, points.shape[1]))
        return found.T.reshape(-1, *shape).astype(self.model[name].dtype)

    def element(self, name: str, position: int) -> tuple[Node, Array]:
        """Give one element of the same, and the coordinates that it depends on."""
        (node,) = restricted([(self.quantity(name).node, np.array([position]))])
        return node, np.flatnonzero(self.reach([node])[0][0])

    def pinned(self, values: Mapping[int, float]) -> Self:
        """Give the density with some coordinates held at values."""
        found = copy(self)
        found.terms = {name: Program(own).pinned(values) for name, own in self.terms.items()}
        return found

    def reach(self, nodes: Sequence[Node]) -> list[Array]:
        """Mark the coordinates that each row of some nodes depends on."""
        return Program(nodes).reach(len(self.start))

    def is_learnt(self, number: int) -> bool:
        """Say whether a coordinate's prior rests on two others or more, as an effect's does."""
        terms = self.terms[self.variables[number]]
        rows = [own[own[:, number]] for own in self.reach(terms)]
        return any((own & ~self.discrete).any(axis=0).sum() > 2 for own in rows)

    def support(self, variable: str) -> Array:
        """List the values that any element of a discrete variable can take."""
        if variable not in self._supports:
            self._supports[variable] = self._support(str(variable))
        return self._supports[variable]

    def _support(self, variable: str) -> Array:
        own, terms = self.numbers(variable), self.terms[variable]
        if any(term.size != len(own) for term in terms):
            raise ValueError(
                f"exact sums over discrete numbers one at a time, but those of {variable!r} have "
                "a joint distribution. Sum it out in the model, or sample the model."
            )
        # The support may widen with a discrete parent, as a binomial's does with its size.
        used = np.any([each.any(axis=0) for each in self.reach(terms)], axis=0) & self.discrete
        settings = np.tile(self.start[:, None], 3)
        for parent in set(self.variables[used]) - {variable}:
            settings[self.numbers(parent), 1:] = self.support(parent)[[0, -1]]

        def possible(values: Array) -> Array:
            def read(numbers: Array) -> Array:
                mine = np.isin(numbers, own)[:, None, None]
                return np.where(mine, values[:, None], settings[numbers, None])

            logs = sum(Program(terms)(read), np.zeros((1, len(values), 1)))
            return values[(logs > -np.inf).any(axis=(0, 2))]

        centre, rungs = np.round(np.median(self.start[own])), 2.0 ** np.arange(40)
        gaps = np.abs(possible(centre + np.append(-rungs, rungs)) - centre)
        if (reach := 2 * gaps.max(initial=32)) * len(
            own
        ) > 64 * _MOST_VALUES or reach > _MOST_VALUES:
            raise ValueError(
                f"exact sums over a discrete variable whose support is finite and small, but "
                f"{variable!r} has an infinite or a huge one. Bound it with pm.Truncated, or "
                "sample the model."
            )
        return possible(centre + np.arange(-reach, reach + 1))


def _on_whole_line(model: pm.Model) -> pm.Model:
    """Copy a model, so that each continuous coordinate ranges once over the whole line."""
    own = private_copy(model)
    for rv in own.free_RVs:
        if is_angle(own, rv):
            own.rvs_to_transforms[rv] = Interval(-np.pi, np.pi)
        elif rv.dtype.startswith("float") and not steps_of(own.rvs_to_transforms[rv]):
            usual = _default_transform(rv.owner.op, rv)
            if usual is not None and usual.forward(rv, *rv.owner.inputs).type == rv.type:
                own.rvs_to_transforms[rv] = usual
    return own


def _starts(model: pm.Model) -> list[Array]:
    """Give PyMC's own starting point, with the user's initial values where they are numbers."""
    given = {rv: x for rv, x in model.rvs_to_initial_values.items() if not isinstance(x, str)}
    expressions = make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies=given,
        return_transformed=True,
    )
    # Tied values have no place on the scale of an ordered transform.
    return [np.nan_to_num(x, posinf=0, neginf=0) for x in graphs.evaluate(expressions)]


def _summands(x: TensorVariable) -> Iterator[TensorVariable]:
    """Take a total apart, as a Potential's often is, so that each group has its own terms."""
    op, inputs = x.owner and x.owner.op, x.owner.inputs if x.owner else []
    name = type(getattr(op, "scalar_op", op)).__name__
    if isinstance(op, Sum) or name in ("ViewOp", "Identity"):
        yield from _summands(inputs[0])
    elif x.ndim == 0 and name in ("Add", "Sub", "Neg"):
        for i, each in enumerate(inputs):
            sign = -1 if name == "Neg" or (name, i) == ("Sub", 1) else 1
            yield from (sign * part for part in _summands(each))
    elif x.ndim == 0 and name in ("Mul", "TrueDiv") and len(inputs) == 2:
        a, b = inputs
        if name == "Mul" and any(part.ndim for part in _summands(b)):
            a, b = b, a
        yield from (op(part, b) for part in _summands(a))
    else:
        yield x
