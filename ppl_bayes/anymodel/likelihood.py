"""Build a model's log likelihood as a graph with the data as an input."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Interval
from pymc.logprob.basic import transformed_conditional_logp
from pymc.logprob.transforms import IntervalTransform, LogOddsTransform, LogTransform
from pymc.logprob.utils import replace_rvs_by_values
from pymc.pytensorf import rewrite_pregrad
from pytensor.gradient import grad
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors

from ppl_bayes.anymodel import graphs
from ppl_bayes.anymodel.backend import Tensor, numpy_only
from ppl_bayes.anymodel.graphs import Compiled
from ppl_bayes.anymodel.simulation import Simulator
from ppl_bayes.anymodel.structure import Roles

type Transforms = Mapping[Tensor, Any]


def compile_likelihood(
    model: pm.Model, roles: Roles, transforms: Transforms, shapes: Sequence[tuple[int, ...]]
) -> tuple[Compiled, Compiled]:
    """Compile the log density of the data and the latent variables, for batches.

    Parameters
    ----------
    model, roles
        The model, and the parts that its free variables play.
    transforms
        For each checked and latent variable, its map to unconstrained values, or None.
    shapes
        The shapes of those values, then of each observed variable.

    Returns
    -------
    log_density
        From flat unconstrained points, a weight for the latent variables' own density, and the
        data, to the log density and its gradient.
    constrain
        From such points to the checked variables, each on its own scale and flat.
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
    inputs: Sequence[Tensor],
    weight: Tensor = 1,
) -> list[Tensor]:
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


def likelihood_transforms(model: pm.Model, roles: Roles, rng: np.random.Generator) -> Transforms:
    """Give each variable's transform, less any bound that only its prior imposes.

    An estimate held within a prior's bounds could not show that the data lie beyond them, as
    when a slope with a half-normal prior is negative.
    """
    transforms = {rv: model.rvs_to_transforms[rv] for rv in roles.checked + roles.latent}
    bounded = [
        rv
        for rv in roles.checked
        if _has_fixed_bounds(model, rv) and rv not in roles.hyperparameters
    ]
    variables = [*transforms, *model.observed_RVs]
    if not bounded or not (draws := Simulator(model, variables, rng)(8)):
        return transforms
    inputs = [rv.type() for rv in variables]
    log_density = graphs.compile_graph(
        inputs, _graph(model, roles, dict.fromkeys(transforms), inputs)[:1]
    )
    # The likeliest draw is the least likely to be near an overflow.
    draw = max(
        zip(*draws, strict=True), key=lambda x: np.nan_to_num(log_density(*x)[0], nan=-np.inf)
    )

    def is_real(rv: Tensor, bound: Any) -> bool:
        """Say whether the likelihood is undefined beyond a bound, or only mirrored in it."""
        index = variables.index(rv)
        beyond = [np.asarray(bound + k * (draw[index] - bound), rv.dtype) for k in (1, -1, -30)]
        own, mirrored, far = (log_density(*draw[:index], x, *draw[index + 1 :])[0] for x in beyond)
        return not np.isfinite([mirrored, far]).all() or bool(np.isclose(own, mirrored, rtol=1e-12))

    for rv in bounded:
        ends = [transforms[rv].backward(pt.full_like(rv, x), *rv.owner.inputs) for x in (-1e4, 1e4)]
        bounds = graphs.evaluate([pt.minimum(*ends), pt.maximum(*ends)])
        lower, upper = (b if np.isfinite(b).all() and is_real(rv, b) else None for b in bounds)
        if lower is None and upper is None:
            transforms[rv] = None
        elif (lower is None or upper is None) and np.isfinite(bounds).all():
            transforms[rv] = Interval(bounds_fn=lambda *_, ends=(lower, upper): ends)
    return transforms


def _has_fixed_bounds(model: pm.Model, rv: Tensor) -> bool:
    kinds = LogTransform | LogOddsTransform | IntervalTransform
    has_parents = set(ancestors(rv.owner.inputs)) & set(model.basic_RVs)
    return isinstance(model.rvs_to_transforms[rv], kinds) and not has_parents
