"""Build a model's log likelihood as a graph with the data as an input."""

from collections.abc import Mapping, Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator
from pymc.distributions.mixture import MixtureRV
from pymc.distributions.transforms import Interval, Ordered
from pymc.logprob.basic import transformed_conditional_logp
from pymc.logprob.transforms import Transform
from pymc.logprob.utils import replace_rvs_by_values
from pymc.pytensorf import rewrite_pregrad
from pytensor.gradient import grad
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from ...numerics import Array
from ...updates.sampling import graphs
from ...updates.sampling.backend import numpy_only
from ...updates.sampling.forward import Simulator
from ...updates.sampling.graphs import Compiled
from ...updates.sampling.structure import Roles
from ...updates.sampling.transforms import MONOTONE, bounds, steps_of

type Transforms = Mapping[TensorVariable, Transform | None]


def compile_likelihood(
    model: pm.Model, roles: Roles, transforms: Transforms, shapes: Sequence[tuple[int, ...]]
) -> tuple[Compiled, Compiled]:
    """Compile the log density of the data and the latent variables, for batches.

    ``shapes`` are those of the unconstrained variables, then of the data. The first function maps
    flat points, a weight for the latent variables' own density and the data to the log density and
    its gradient. The second maps points to the checked variables, each on its own scale and flat.
    """
    free = len(transforms)
    sizes = [int(np.prod(shape)) for shape in shapes[:free]]
    point = pt.tensor(dtype="float64", shape=(sum(sizes),))
    pieces = [
        point[end - size : end].reshape(shape)
        for end, size, shape in zip(np.cumsum(sizes), sizes, shapes, strict=False)
    ]
    data = [
        pt.tensor(dtype=rv.dtype, shape=shape)
        for rv, shape in zip(model.observed_RVs, shapes[free:], strict=True)
    ]
    weight = pt.scalar()
    total, *natural = _graph(model, roles, transforms, pieces + data, weight)
    gradient = grad(total, point, disconnected_inputs="ignore")
    return (
        graphs.compile_batched([point, weight, *data], [total, gradient]),
        graphs.compile_batched([point], natural),
    )


def _graph(
    model: pm.Model,
    roles: Roles,
    transforms: Transforms,
    inputs: Sequence[TensorVariable],
    weight: TensorVariable | int = 1,
) -> list[TensorVariable]:
    """Give the log density and then each checked variable, in terms of one input a variable."""
    maps = {**transforms, **dict.fromkeys(model.observed_RVs)}
    values = {rv: (rv if maps[rv] is None else model.rvs_to_values[rv]).type() for rv in maps}
    terms = transformed_conditional_logp(
        roles.latent + model.observed_RVs, rvs_to_values=values, rvs_to_transforms=maps
    )
    natural = replace_rvs_by_values(roles.checked, rvs_to_values=values, rvs_to_transforms=maps)
    weights = [weight] * len(roles.latent) + [1] * len(model.observed_RVs)
    total = pt.add(0.0, *(w * term.sum() for w, term in zip(weights, terms, strict=True)))
    outputs = [total, *(x.ravel() for x in natural)]
    given = {v: x.astype(v.dtype) for v, x in zip(values.values(), inputs, strict=True)}
    total, *natural = graphs.detach(clone_replace(outputs, given, rebuild_strict=False))
    with numpy_only():
        return [rewrite_pregrad(total), *natural]


def likelihood_transforms(model: pm.Model, roles: Roles, rng: Generator) -> Transforms:
    """Give each variable's transform, less any bound or order that only its prior imposes.

    An estimate held within a prior's bounds could not show that the data lie beyond them, as
    when a slope with a half-normal prior is negative.
    """
    transforms = {rv: model.rvs_to_transforms[rv] for rv in roles.checked + roles.latent}
    confined = [
        rv for rv in roles.checked if rv not in roles.hyperparameters and _is_confined(model, rv)
    ]
    variables = [*transforms, *model.observed_RVs]
    if not confined or not (draws := Simulator(model, variables, rng)(8)):
        return transforms
    inputs = [rv.type() for rv in variables]
    log_density = graphs.compile_graph(
        inputs, _graph(model, roles, dict.fromkeys(transforms), inputs)[:1]
    )
    # The likeliest draw is the least likely to be near an overflow.
    draw = max(
        zip(*draws, strict=True), key=lambda x: np.nan_to_num(log_density(*x)[0], nan=-np.inf)
    )

    def is_real(index: int, *beyond: Array) -> bool:
        """Say whether the likelihood is undefined beyond a limit, or only mirrored in it."""
        own, mirrored, *far = (
            log_density(*draw[:index], np.asarray(x, draw[index].dtype), *draw[index + 1 :])[0]
            for x in (draw[index], *beyond)
        )
        return not np.isfinite([mirrored, *far]).all() or bool(np.isclose(own, mirrored, 1e-12))

    for rv in confined:
        index = variables.index(rv)
        x = draw[index]
        ordered = any(isinstance(step, Ordered) for step in steps_of(transforms[rv]))
        # In a mixture, the order is all that tells the components apart.
        if ordered and (_has_mixture(model) or is_real(index, x[..., ::-1])):
            continue
        ends = tuple(
            b if np.isfinite(b).all() and is_real(index, 2 * b - x, b + 30 * (b - x)) else None
            for b in bounds(model, rv)
        )
        real = any(end is not None for end in ends)
        transforms[rv] = Interval(bounds_fn=lambda *_, ends=ends: ends) if real else None
    return transforms


def _is_confined(model: pm.Model, rv: TensorVariable) -> bool:
    """Say whether a variable is held within fixed bounds, or in order."""
    steps = steps_of(model.rvs_to_transforms[rv])
    simple = bool(steps) and all(isinstance(step, MONOTONE | Ordered) for step in steps)
    return simple and not graphs.parents(model, rv.owner.inputs)


def _has_mixture(model: pm.Model) -> bool:
    ops = [x.owner.op for x in ancestors(model.observed_RVs) if x.owner]
    return any(isinstance(op, MixtureRV) for op in ops)
