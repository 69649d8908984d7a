"""Draw from the prior and the prior predictive of a PyMC model."""

from collections.abc import Sequence
from typing import Any

import cloudpickle
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.distributions.continuous import FlatRV, HalfFlatRV
from pymc.distributions.transforms import Ordered
from pymc.variational.minibatch_rv import MinibatchRandomVariable
from pytensor.graph.replace import graph_replace
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType

from ppl_bayes.anymodel import graphs
from ppl_bayes.anymodel.backend import Tensor, numpy_only
from ppl_bayes.anymodel.graphs import Compiled
from ppl_bayes.anymodel.result import require_count

_MOST_REJECTIONS = 2000  # for each draw kept; enough to order six exchangeable values


def require_simulable(model: pm.Model) -> None:
    """Raise unless parameters and data can be drawn from the model.

    Raises
    ------
    TypeError
        If `model` is not a PyMC model.
    ValueError
        Naming the variable that cannot be simulated, the reason and the remedy.
    """
    if not isinstance(model, pm.Model):
        raise TypeError(
            f"model must be a pymc.Model, but it is a {type(model).__name__}. "
            "For a Bambi model, call model.build() and pass model.backend.model."
        )
    for potential in model.potentials:
        raise ValueError(
            f"model cannot be simulated: {potential.name!r} is a Potential, which changes the "
            "density but draws nothing. Write it as a distribution: an observed variable, "
            "pm.Truncated, pm.Censored, or pm.CustomDist with dist= or random=."
        )
    if not model.observed_RVs:
        raise ValueError(
            f"model has no observed data: none of {[rv.name for rv in model.free_RVs]} is "
            "observed. Pass observed= to the variable that the data measure."
        )
    for rv in model.basic_RVs:
        require_drawable(rv, given=model.basic_RVs)


def require_drawable(rv: Tensor, given: Sequence[Tensor]) -> None:
    """Raise unless one variable can be drawn, given the values of some others."""
    others = set(given) - {rv}
    ops = [x.owner.op for x in ancestors([rv], others) if x.owner and x not in others]
    for obstacle in filter(None, map(_obstacle, ops)):
        raise ValueError(f"model cannot be simulated: {rv.name!r} {obstacle}")


def _obstacle(op: Any) -> str | None:
    """Say why an operation has no draws, and what to do about it."""
    if isinstance(op, MinibatchRandomVariable):
        return "is observed in minibatches. Pass all the data, without total_size."
    if isinstance(op, FlatRV | HalfFlatRV):
        return (
            "has a flat prior, which is improper and has no draws. "
            "Give it a proper prior, such as a wide pm.Normal or pm.HalfNormal."
        )
    if type(op).__module__.startswith("pytensor.xtensor"):
        return "is written with pymc.dims, which is not supported. Use pymc's own distributions."
    random = getattr(op, "_random_fn", None)
    if getattr(random, "__qualname__", "").startswith("default_not_implemented"):
        return "is a CustomDist with no random method. Pass it random= or dist=."
    if getattr(op, "name", None) == "icar":
        return "has an ICAR prior, which is improper and has no draws. Use pm.CAR."
    return None


def private_copy(model: pm.Model) -> pm.Model:
    """Copy a model for PyMC's samplers, which reseed the generators of the one they are given."""
    # Model.copy refuses a model that has initial values.
    return cloudpickle.loads(cloudpickle.dumps(model))


def observed_data(model: pm.Model) -> list[NDArray[Any]]:
    """Give the data of each observed variable, without its missing values."""
    data = graphs.evaluate([model.rvs_to_values[rv] for rv in model.observed_RVs])
    for rv, values in zip(model.observed_RVs, data, strict=True):
        if values.size == 0 or not np.isfinite(values).all():
            raise ValueError(
                f"the data of {rv.name!r} must be finite and not empty, but "
                f"{np.isfinite(values).sum()} of its {values.size} values are finite. "
                "Correct the data, or drop the variable."
            )
    return data


class Simulator:
    """Joint prior draws of some expressions of a model, compiled once.

    Attributes
    ----------
    batched
        Whether many draws are made in one call, which makes them far cheaper.
    """

    def __init__(self, model: pm.Model, outputs: Sequence[Tensor], rng: np.random.Generator):
        # PyMC draws an ordered variable as if it were not, so such draws are rejected.
        ordered = [rv for rv in model.free_RVs if _is_ordered(model.rvs_to_transforms[rv])]
        self._ordered = [rv.name for rv in ordered]
        in_order = pt.all([pt.all(pt.diff(rv) > 0) for rv in ordered] or [True])
        with numpy_only():
            graph: Tensor = rewrite_graph(
                graphs.detach([in_order, *outputs]), include=["ShapeOpt", "useless"]
            )
        self.batched = _can_batch(graph)
        compile_draws = _draw_at_once if self.batched else _draw_in_turn
        self._draw = compile_draws(graph, graphs.draw_seed(rng))

    def __call__(self, draws: int) -> list[NDArray[Any]]:
        """Give draws on the first axis, less those that failed; an empty list if all did."""
        parts, left = [], draws
        for _ in range(_MOST_REJECTIONS):
            attempts = self._attempt(draws)
            # A rejected draw is made again, but a failed one is not: the caller counts those.
            left -= round(left * (1 - sum(len(part[0]) for part in attempts) / draws))
            for in_order, *values in attempts:
                keep = np.flatnonzero(in_order)[:left]
                parts.append([value[keep] for value in values])
                left -= len(keep)
            if left == 0:
                return [np.concatenate(column) for column in zip(*parts, strict=True)]
        raise ValueError(
            f"model cannot be simulated: the prior draws of {self._ordered} are almost never in "
            "order. Give the elements increasing means, or build them from positive increments."
        )

    def _attempt(self, draws: int) -> list[list[NDArray[Any]]]:
        try:
            return [self._draw(draws)]
        except (ValueError, OverflowError):
            # One wild parameter, such as a Poisson rate of 1e30, fails its whole batch.
            if draws == 1:
                return []
            parts = [draws // 2, draws - draws // 2] if self.batched else [1] * draws
            return [result for part in parts for result in self._attempt(part)]


def _is_ordered(transform: Any) -> bool:
    return any(isinstance(t, Ordered) for t in getattr(transform, "transform_list", [transform]))


def _random_nodes(graph: Sequence[Tensor]) -> list[Any]:
    nodes = dict.fromkeys(x.owner for x in ancestors(graph) if x.owner)
    return [node for node in nodes if any(isinstance(x.type, RandomType) for x in node.inputs)]


def _can_batch(graph: Sequence[Tensor]) -> bool:
    """Say whether every draw is a NumPy or SciPy call of a fixed size, and so broadcasts."""
    return all(
        isinstance(node.op, RandomVariable)
        and not hasattr(node.op, "_random_fn")
        and node.op.dist_params(node)
        and not _random_nodes([node.op.size_param(node)])
        for node in _random_nodes(graph)
    )


def _draw_at_once(graph: list[Tensor], seed: int) -> Compiled:
    # Adding a batch of zeros to one parameter of each variable makes it draw a batch.
    zero = pt.scalar(dtype="int8")
    for index in range(len(_random_nodes(graph))):
        node = _random_nodes(graph)[index]
        rng, size, first, *others = node.inputs
        shifted = node.op.make_node(rng, size, first + zero, *others)
        graph = graph_replace(graph, {node.outputs[1]: shifted.outputs[1]})
    function = graphs.compile_batched([zero], graph, seed)
    return lambda draws: function(np.zeros(draws, dtype="int8"))


def _draw_in_turn(graph: list[Tensor], seed: int) -> Compiled:
    function = graphs.compile_graph([], graph, seed)
    return lambda draws: [
        np.stack(column) for column in zip(*(function() for _ in range(draws)), strict=True)
    ]


def prior_draws(
    model: pm.Model, draws: int, rng: np.random.Generator, names: Sequence[str] = ()
) -> dict[str, NDArray[Any]]:
    """Draw the free variables and deterministics of a model from its prior.

    Parameters
    ----------
    model
        A PyMC model, which is left as it is.
    draws
        The number of draws.
    rng
        The source of randomness.
    names
        The variables to give; by default, all.

    Returns
    -------
    dict
        From each variable's name to its draws, on the first axis. A draw that NumPy refuses,
        as for a Poisson rate beyond 1e18, is left out.
    """
    require_simulable(model)
    require_count("draws", draws, 1)
    variables = [model[name] for name in names] or model.free_RVs + model.deterministics
    values = Simulator(model, variables, rng)(draws)
    if variables and not values:
        raise ValueError(
            f"model cannot be simulated: all {draws} draws from its prior failed. "
            "Look for invalid parameters with model.debug()."
        )
    return {variable.name: value for variable, value in zip(variables, values, strict=True)}
