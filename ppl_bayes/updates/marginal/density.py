"""An unnormalised log density on the unconstrained scale, for many points in one call."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from math import prod

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator
from pymc.initial_point import make_initial_point_expression
from pytensor.gradient import NullTypeGradError, grad
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorConstant, TensorVariable
from pytensor.tensor.random.type import RandomType

from ...numerics import Array
from ...numerics.angles import direction, unwrap
from ...numerics.rules import Unsure
from ..sampling import graphs
from ..sampling.backend import numpy_only
from ..sampling.forward import prior_draws
from ..sampling.terms import upstream
from ..sampling.transforms import is_angle

_STARTS = 128
_MOST_COORDINATES = 3000


class Density(ABC):
    """Points are rows. The log density is -inf, and never nan, where there is no mass.

    Attributes
    ----------
    names
        The variable that each coordinate belongs to.
    discrete
        Which coordinates are whole numbers, to be summed over.
    """

    names: list[str]
    discrete: Array

    @abstractmethod
    def log(self, points: Array) -> Array:
        """Give the log density at each point."""

    def with_slopes(self, points: Array) -> tuple[Array, Array | None]:
        """Give that and its gradient, if it has one. A rough gradient costs time, not accuracy."""
        return self.log(points), None


class OneByOne(Density):
    """A continuous density from a function that gives one point's log density and gradient."""

    def __init__(self, function: Callable[[Array], tuple[float, Array]], size: int) -> None:
        self._function = function
        self.names, self.discrete = [f"coordinate {i}" for i in range(size)], np.zeros(size, bool)

    def log(self, points: Array) -> Array:
        return self.with_slopes(points)[0]

    def with_slopes(self, points: Array) -> tuple[Array, Array]:
        heights, slopes = zip(*map(self._function, points), strict=True)
        return np.fmax(heights, -np.inf), np.array(slopes)


class ModelDensity(Density):
    """The product of some of a model's terms, and of the priors of all that they rest on.

    Attributes
    ----------
    variables
        The free variables that the points' coordinates stand for, in order.
    batched
        Whether NumPy takes many points at once. Otherwise they go one by one, and compiled.
    """

    def __init__(self, model: pm.Model, terms: Sequence[TensorVariable]) -> None:
        self.model, self.variables = model, upstream(model, terms)
        if not all(isinstance(x, TensorVariable) for x in (*self.variables, *terms)):
            raise ValueError(
                "A marginal likelihood needs plain variables, but the model is written with "
                "pymc.dims, which is not supported. Use pymc's own distributions."
            )
        self._terms = list(dict.fromkeys([*self.variables, *terms]))
        self._shapes = graphs.shapes([self._forward(rv) for rv in self.variables])
        if (size := sum(map(prod, self._shapes))) > _MOST_COORDINATES:
            raise Unsure(
                f"Bridge sampling takes at most {_MOST_COORDINATES:,} parameters, but the model "
                f"has {size:,}. Integrate some out by a formula, or compare models by ArviZ's loo."
            )
        owners = [
            rv for rv, s in zip(self.variables, self._shapes, strict=True) for _ in range(prod(s))
        ]
        self.names = [rv.name for rv in owners]
        self.discrete = np.array([not rv.dtype.startswith("float") for rv in owners], bool)
        angles = {rv for rv in self.variables if is_angle(model, rv)}
        self.angles = np.array([rv in angles for rv in owners], bool)
        self._facing: Array | None = None
        self._point = pt.tensor(dtype="float64", shape=(len(owners),))
        self._log = self._at_point(model.logp(self._terms))
        nodes = list(ancestors([self._log]))
        if any(isinstance(x.type, RandomType) for x in nodes):
            raise ValueError(
                "A marginal likelihood needs a density that is not random, but this model's is. "
                "Remove any minibatch, Simulator or unregistered .dist() from it."
            )
        self.batched = not graphs.has_loop([self._log])
        # A matrix of predictors is mostly multiplied, and so costs a point only its rows.
        arrays = [x.data for x in nodes if isinstance(x, TensorConstant)]
        largest = max(max([x.size // 32, *x.shape]) for x in arrays)
        self._rows = graphs.batch_size(max(largest, len(owners)))
        self._values: dict[str, graphs.Compiled] = {}

    def _forward(self, rv: TensorVariable) -> TensorVariable:
        transform = self.model.rvs_to_transforms[rv]
        return rv if transform is None else transform.forward(rv, *rv.owner.inputs)

    def _at_point(self, graph: TensorVariable) -> TensorVariable:
        """Write an expression in PyMC's value variables as one in the flat point."""
        pieces, start = {}, 0
        for rv, shape in zip(self.variables, self._shapes, strict=True):
            value = self.model.rvs_to_values[rv]
            pieces[value] = (
                self._point[start : start + prod(shape)].reshape(shape).astype(value.dtype)
            )
            start += prod(shape)
        with numpy_only():
            return graphs.detach([clone_replace(graph, pieces, rebuild_strict=False)])[0]

    def _compile(self, outputs: Sequence[TensorVariable]) -> graphs.Compiled:
        return graphs.compile_rows([self._point], outputs, [self._centre])

    @cached_property
    def _stable(self) -> TensorVariable:
        return graphs.stabilised(self._log)

    @cached_property
    def _height(self) -> graphs.Compiled:
        return self._compile([self._stable])

    @cached_property
    def _height_and_slope(self) -> graphs.Compiled | None:
        try:
            slope = grad(self._stable, self._point, disconnected_inputs="ignore")
        except (NotImplementedError, NullTypeGradError):
            return None
        return self._compile([self._stable, slope])

    def _evaluated(self, function: graphs.Compiled, points: Array) -> Array:
        """Give a row for each point: the log density, and any gradient after it."""
        table = np.full((len(points), 1 + points.shape[1]), np.nan)
        usable = np.isfinite(points).all(axis=1)
        if self._facing is not None:  # an angle's density repeats, and only one turn counts
            usable &= (np.abs(points[:, self.angles] - self._facing) <= np.pi).all(axis=1)
        rows = np.flatnonzero(usable)
        for start in range(0, len(rows), self._rows):
            some = rows[start : start + self._rows]
            table[some] = graphs.tabled(function, table.shape[1], points[some])
        table[~np.isfinite(table[:, 0]), 0] = -np.inf
        return table

    def log(self, points: Array) -> Array:
        return self._evaluated(self._height, points)[:, 0]

    def with_slopes(self, points: Array) -> tuple[Array, Array | None]:
        if self._height_and_slope is None:
            return super().with_slopes(points)
        table = self._evaluated(self._height_and_slope, points)
        return table[:, 0], table[:, 1:]

    def value(self, name: str, points: Array) -> Array:
        """Give a free variable or a deterministic, on its own scale, at each point."""
        if name not in self._values:
            if not set(upstream(self.model, [self.model[name]])) <= set(self.variables):
                raise Unsure(f"{name} rests on a variable that the data do not")
            (graph,) = self.model.replace_rvs_by_values([self.model[name]])
            self._values[name] = self._compile([self._at_point(graph)])
        return self._values[name](points)[0]

    @cached_property
    def _unconstrain(self) -> graphs.Compiled:
        slots = {rv: rv.type() for rv in self.variables}
        data = {rv: self.model.rvs_to_values[rv].astype(rv.dtype) for rv in self.model.observed_RVs}
        flat = pt.concatenate([self._forward(rv).ravel() for rv in self.variables])
        moved = clone_replace(flat, slots | data, rebuild_strict=False)
        return graphs.compile_batched(list(slots.values()), graphs.detach([moved]))

    def points_of(self, draws: Mapping[str, Array]) -> Array:
        """Turn the variables' values, with axes (chain, draw, ...), into (chain, draw, coordinate).

        The first draws that are given fix where each angle's circle is cut: opposite to them.
        """
        given = [np.asarray(draws[rv.name], rv.dtype) for rv in self.variables]
        points = self._unconstrain(*map(np.concatenate, given))[0].astype(float)
        if self._facing is None:
            self._facing = direction(points[:, self.angles], 0)
        points[:, self.angles] = unwrap(points[:, self.angles], self._facing)
        return points.reshape(*given[0].shape[:2], -1)

    @cached_property
    def _centre(self) -> Array:
        """PyMC's own starting point."""
        model = self.model
        with numpy_only():
            initial = make_initial_point_expression(
                free_rvs=self.variables,
                rvs_to_transforms=model.rvs_to_transforms,
                initval_strategies=model.rvs_to_initial_values,
                jitter_rvs=set(),
                return_transformed=True,
            )
        return np.concatenate([np.empty(0), *map(np.ravel, graphs.evaluate(initial))])

    def starts(self, rng: Generator) -> Array:
        """Give scattered points, the likelier to be useful first.

        They are in turn near PyMC's own start and from the prior, and then ever farther out.
        """
        reach = np.repeat([1, 2, 5, 20], _STARTS // 4)[:, None] * ~self.discrete
        points = self._centre + reach * rng.uniform(-1, 1, reach.shape)
        try:
            drawn = prior_draws(self.model, self.variables, _STARTS // 2, rng)
        except (ValueError, NotImplementedError):  # a prior that cannot be drawn gives no starts
            return points
        (drawn_points,) = self.points_of({name: x[None] for name, x in drawn.items()})
        points[: 2 * len(drawn_points) : 2] = drawn_points
        return points
