"""What a variable's transform says of it: its bounds, whether it is an angle, what it rules out.

PyMC's sampler reaches only the values that a transform can give, so the joint prior is the
model's own, conditioned on every variable being among them. PyMC's forward draws ignore that.
"""

import warnings

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms as known
from pymc.distributions.truncated import TruncatedRV
from pymc.logprob.transforms import (
    CircularTransform,
    IntervalTransform,
    LogOddsTransform,
    LogTransform,
    SimplexTransform,
    Transform,
)
from pytensor.tensor import TensorVariable
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.random.op import RandomVariable

from ...numerics import Array, Numbers, scalar
from . import graphs

MONOTONE = LogTransform | LogOddsTransform | IntervalTransform | known.LogExpM1
"""The transforms that map each element to an interval of its own."""


def steps_of(transform: Transform | None) -> list[Transform]:
    """List a transform's steps, from the variable's own scale outwards."""
    if isinstance(transform, known.Chain):
        return [step for part in transform.transform_list for step in steps_of(part)]
    return [] if transform is None else [transform]


def default_steps(rv: TensorVariable) -> list[Transform]:
    """Give the transform that covers the support of a variable's own law."""
    with warnings.catch_warnings(action="ignore"):  # PyMC warned when the model was built
        return steps_of(known._default_transform(rv.owner.op, rv))


def is_angle(model: pm.Model, rv: TensorVariable) -> bool:
    """Say whether a variable, free or observed, lives on the circle."""
    if rv not in model.basic_RVs:
        return False
    steps = steps_of(model.rvs_to_transforms[rv]) or default_steps(rv)
    return len(steps) == 1 and isinstance(steps[0], CircularTransform)


def restricted(model: pm.Model) -> list[TensorVariable]:
    """List the variables whose transform may rule out values that their law allows."""

    def kinds(steps: list[Transform]) -> list[object]:
        makers = [getattr(getattr(s, "args_fn", None), "__qualname__", "") for s in steps]
        return [*makers, *((type(s), getattr(s, "zerosum_axes", ())) for s in steps)]

    return [
        rv
        for rv in model.free_RVs
        if (steps := steps_of(model.rvs_to_transforms[rv]))
        and (kinds(steps) != kinds(default_steps(rv)) or _has_signed_scales(rv, steps))
    ]


def _has_signed_scales(rv: TensorVariable, steps: list[Transform]) -> bool:
    """Say whether this is an LKJ covariance that keeps only a part of its scales' law."""
    return isinstance(steps[0], known.CholeskyCovPacked) and not default_steps(rv.owner.inputs[-1])


def is_reached(model: pm.Model, rv: TensorVariable) -> TensorVariable:
    """Say whether the sampler can reach a value: for each element, if each is on its own."""
    x, reached, steps = rv, [], steps_of(model.rvs_to_transforms[rv])
    for step in steps:
        moved = step.forward(x, *rv.owner.inputs)
        reached.append(~pt.isnan(moved))
        if not isinstance(step, MONOTONE | known.Ordered):
            reached.append(pt.isclose(step.backward(moved, *rv.owner.inputs), x, 1e-9, 1e-12))
        x = moved
    independent = isinstance(rv.owner.op, RandomVariable) and rv.owner.op.ndim_supp == 0
    if independent and all(isinstance(step, MONOTONE) for step in steps):
        return reached[-1]
    return pt.all([each.all() for each in reached])


def bounds(model: pm.Model, rv: TensorVariable) -> tuple[Numbers, Numbers]:
    """Give the ends of a variable's range, over all the values of the others."""
    if rv not in model.basic_RVs:
        return -np.inf, np.inf
    return _shared(_range(model, rv, steps_of(model.rvs_to_transforms[rv])), law_bounds(model, rv))


def law_bounds(model: pm.Model, rv: TensorVariable) -> tuple[Numbers, Numbers]:
    """Give the ends of the support of a variable's own law, whatever its transform."""
    ends = _range(model, rv, default_steps(rv))
    if isinstance(rv.owner.op, TruncatedRV):  # its transform knows only of the ends that were set
        base = rv.owner.op.base_rv_op.make_node(*rv.owner.inputs[:-2]).default_output()
        return _shared(ends, _range(model, base, default_steps(base)))
    return ends


def _shared(a: tuple[Numbers, Numbers], b: tuple[Numbers, Numbers]) -> tuple[Numbers, Numbers]:
    return np.maximum(a[0], b[0]), np.minimum(a[1], b[1])


def _range(model: pm.Model, rv: TensorVariable, steps: list[Transform]) -> tuple[Numbers, Numbers]:
    """Carry the ends of the whole line back through a transform's steps."""
    ends: tuple[Numbers, Numbers] = -np.inf, np.inf
    for step in reversed(steps):
        if isinstance(step, IntervalTransform):
            a, b, *_ = step.get_a_and_b(rv.owner.inputs)
            if graphs.parents(model, [pt.as_tensor(a), pt.as_tensor(b)]):
                ends = _extreme(model, a, 0), _extreme(model, b, 1)
                continue
        if isinstance(step, MONOTONE):
            x, y = graphs.evaluate(
                [step.backward(pt.as_tensor(scalar(end)), *rv.owner.inputs) for end in ends]
            )
            ends = np.minimum(x, y), np.maximum(x, y)
        elif isinstance(step, CircularTransform):
            ends = -np.pi, np.pi
        elif isinstance(step, SimplexTransform):
            ends = 0.0, 1.0
        elif isinstance(step, known.CholeskyCovPacked):
            (diagonal,) = graphs.evaluate([step.diag_idxs])
            ends = np.where(np.isin(np.arange(diagonal[-1] + 1), diagonal), 0, -np.inf), np.inf
        elif isinstance(step, known.CholeskyCovTransform):
            ends = np.where(np.eye(int(graphs.evaluate([step.n])[0])), 0, -np.inf), np.inf
        elif isinstance(step, known.CholeskyCorrTransform):
            ends = -1.0, 1.0
        else:
            ends = 0.0 if isinstance(step, known.Ordered) and step.positive else -np.inf, np.inf
    return ends


def _extreme(model: pm.Model, bound: TensorVariable | float, side: int) -> Array:
    """Give the least (side 0) or the greatest (side 1) value that a bound can take."""
    x = pt.as_tensor(bound)
    if not graphs.parents(model, [x]):
        return graphs.evaluate([x])[0].astype(float)
    while isinstance(x.owner.op, DimShuffle):
        x = x.owner.inputs[0]
    return (np.min, np.max)[side](bounds(model, x)[side])
