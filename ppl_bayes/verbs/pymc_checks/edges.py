"""Find the bounds and orders that only a prior imposes, so that an estimate may pass them.

An estimate held within a prior's bounds could not show that the data lie beyond them, as when a
slope with a half-normal prior is negative.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.mixture import MixtureRV
from pymc.distributions.transforms import Interval, Ordered
from pymc.logprob.transforms import Transform
from pymc.logprob.utils import CheckParameterValue
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from ...numerics import Array, Numbers
from ...updates.sampling import graphs
from ...updates.sampling.structure import Roles
from ...updates.sampling.transforms import MONOTONE, bounds, steps_of
from .terms import Point, Terms


def loosened(
    model: pm.Model, roles: Roles, draws: Sequence[Point]
) -> dict[TensorVariable, Transform | None]:
    """Give the transform that the likelihood needs, for each variable whose prior asks for more.

    Each of ``draws`` has a prior draw of the free variables, and the data.
    """
    parents = graphs.parents(model, [x for rv in model.free_RVs for x in rv.owner.inputs])
    candidates = [rv for rv in roles.checked if rv not in parents | roles.hyperparameters]
    if not (confined := [rv for rv in candidates if _is_confined(model, rv)]):
        return {}
    inputs = {rv: rv.type() for rv in draws[0]}
    terms = Terms(model, dict.fromkeys(roles.used), inputs)
    total = terms.total(roles.latent + roles.data)
    log_density = graphs.compile_graph(list(inputs.values()), [_where_valid(total)])

    def at(values: Mapping[TensorVariable, Numbers]) -> float:
        return float(log_density(*(np.asarray(values[rv], rv.dtype) for rv in inputs))[0])

    # The likeliest draw is the least likely to be near an overflow.
    draw = max(draws, key=lambda values: np.nan_to_num(at(values), nan=-np.inf))

    def is_real(rv: TensorVariable, *beyond: Numbers) -> bool:
        """Say whether the likelihood is undefined beyond a limit, or only mirrored in it."""
        own, mirrored, *far = (at({**draw, rv: x}) for x in (draw[rv], *beyond))
        return not np.isfinite([mirrored, *far]).all() or bool(np.isclose(own, mirrored, 1e-12))

    transforms = {}
    for rv in confined:
        x, limits = draw[rv], bounds(model, rv)
        ordered = any(isinstance(step, Ordered) for step in steps_of(model.rvs_to_transforms[rv]))
        # In a mixture, the order is all that tells the components apart.
        if ordered and (_has_mixture(model) or is_real(rv, x[..., ::-1])):
            continue
        finite = [bool(np.isfinite(b).all()) for b in limits]
        kept = [
            there and (_fades(rv, b, x) or is_real(rv, 2 * b - x, b + 30 * (b - x)))
            for there, b in zip(finite, limits, strict=True)
        ]
        if ordered or kept != finite:
            ends = tuple(b if stays else None for b, stays in zip(limits, kept, strict=True))
            transforms[rv] = Interval(bounds_fn=lambda *_, ends=ends: ends) if any(kept) else None
    return transforms


def _where_valid(log_density: TensorVariable) -> TensorVariable:
    """Apply the checks of parameters last. In a truncated law's density, two of them cancel."""
    nodes = [x.owner for x in ancestors([log_density]) if x.owner]
    checks = [node.inputs[1:] for node in nodes if isinstance(node.op, CheckParameterValue)]
    valid = pt.all([np.True_, *(condition for each in checks for condition in each)])
    return pt.switch(valid, log_density, -np.inf)


def _is_confined(model: pm.Model, rv: TensorVariable) -> bool:
    """Say whether a variable is held within fixed bounds, or in order."""
    steps = steps_of(model.rvs_to_transforms[rv])
    simple = bool(steps) and all(isinstance(step, MONOTONE | Ordered) for step in steps)
    return simple and not graphs.parents(model, rv.owner.inputs)


def _fades(rv: TensorVariable, bound: Numbers, inside: Array) -> bool:
    """Say whether the density vanishes at a bound, so that coming near it is surprise enough."""
    near = [pt.as_tensor(bound + share * (inside - bound)) for share in (1e-12, 1e-6)]
    nearer, farther = graphs.evaluate([pm.logp(rv, x).sum() for x in near])
    return not nearer > farther - 1


def _has_mixture(model: pm.Model) -> bool:
    ops = [x.owner.op for x in ancestors(model.observed_RVs) if x.owner]
    return any(isinstance(op, MixtureRV) for op in ops)
