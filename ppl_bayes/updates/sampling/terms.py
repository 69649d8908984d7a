"""Sort the terms of a model's density into its prior and its likelihood.

A Potential that only rules values out truncates the prior. Any other counts as likelihood.
"""

from collections.abc import Collection, Sequence

import numpy as np
import pymc as pm
from pymc.distributions.continuous import FlatRV, HalfFlatRV
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.math import Sum

from ...laws.law import NoPrior
from . import graphs
from .transforms import restricted


def constraints(model: pm.Model) -> list[TensorVariable]:
    """List the Potentials that are 0 where a condition holds, and minus infinity elsewhere."""
    data = set(model.observed_RVs)  # a condition on these is a part of the likelihood
    free = [x for x in model.potentials if not data & graphs.parents(model, [x])]
    return [potential for potential in free if _takes_only(model, potential, 0.0)]


def _takes_only(model: pm.Model, x: TensorVariable, top: float) -> bool:
    """Say whether an expression is always 0 or -inf (``top`` is 0), or 1 or 0 (it is 1)."""
    if not graphs.parents(model, [x]):
        return bool(np.isin(graphs.evaluate([x])[0], [top, 0 if top else -np.inf]).all())
    if x in model.basic_RVs:
        return False
    op, inputs = x.owner.op, x.owner.inputs
    match type(getattr(op, "scalar_op", op)).__name__:
        case _ if top and x.dtype == "bool":
            return True
        case "Switch":
            return all(_takes_only(model, branch, top) for branch in inputs[1:])
        case "Log" if not top:
            return _takes_only(model, inputs[0], 1.0)
        case kind if kind in ("Cast", "Identity", "ViewOp", "Mul" if top else "Add"):
            return all(_takes_only(model, each, top) for each in inputs)
    passes_on = isinstance(op, DimShuffle) or (isinstance(op, Sum) and not top)
    return passes_on and _takes_only(model, inputs[0], top)


def likelihood_potentials(model: pm.Model) -> list[TensorVariable]:
    """List the other Potentials, which may hold data."""
    hard = constraints(model)
    return [potential for potential in model.potentials if potential not in hard]


def upstream(model: pm.Model, outputs: Sequence[TensorVariable]) -> list[TensorVariable]:
    """List the free variables that some expressions rest on, in the model's order."""
    reached = set(ancestors(outputs))
    # The missing part of a multivariate observation shares its density with the observed part.
    nodes = {x.owner for x in reached}
    return [rv for rv in model.free_RVs if rv.owner in nodes]


def improper(model: pm.Model, outputs: Sequence[TensorVariable] = ()) -> list[TensorVariable]:
    """List the variables with an improper prior that some expressions, or the data, rest on."""
    return [
        rv
        for rv in upstream(model, outputs or [*model.observed_RVs, *model.potentials])
        if isinstance(rv.owner.op, FlatRV | HalfFlatRV) or getattr(rv.owner.op, "name", 0) == "icar"
    ]


def require_proper(model: pm.Model, outputs: Sequence[TensorVariable] = ()) -> None:
    """Refuse a question whose answer would hold an improper prior's arbitrary constant."""
    for rv in improper(model, outputs):
        raise NoPrior(
            f"This needs a proper prior, but {rv.name!r} has a flat or other improper one, whose "
            "constant is arbitrary. Give it a proper prior, such as a wide pm.Normal, or use "
            "bayes_factor against a model that shares it."
        )


def truncations(model: pm.Model) -> list[TensorVariable]:
    """List the variables and Potentials that may cut a proper prior short of its whole mass."""
    return [x for x in [*restricted(model), *constraints(model)] if not improper(model, [x])]


def tied_to(model: pm.Model, outputs: Collection[TensorVariable]) -> list[TensorVariable]:
    """List the truncations that bear on some expressions' prior, directly or through another."""
    tied: list[TensorVariable] = []
    while True:
        variables = set(upstream(model, [*outputs, *tied]))
        found = [x for x in truncations(model) if variables & set(upstream(model, [x]))]
        if len(found) == len(tied):
            return tied
        tied = found
