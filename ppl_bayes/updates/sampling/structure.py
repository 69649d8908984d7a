"""Sort a model's free variables by the part that they play in a check of its prior."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import permutations
from math import prod
from types import UnionType

import numpy as np
import pymc as pm
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors
from pytensor.scalar import Mul
from pytensor.tensor import TensorVariable
from pytensor.tensor.math import Dot
from pytensor.tensor.random.basic import NormalRV

from . import graphs
from .adoption import can_draw
from .forward import stand_ins
from .terms import likelihood_potentials


@dataclass(frozen=True)
class Roles:
    """A model's free variables, in its own order.

    Attributes
    ----------
    checked
        Those with a prior of their own, on which the data depend.
    kept
        Those whose law is taken as it stands: arrays of whole numbers, and what cannot be drawn.
    latent
        Group effects and imputed covariates. Their law is learnt, so they are integrated out.
    idle
        Those on which the data do not depend, other than imputed responses.
    non_centred
        The standardised effects among the latent ones.
    hyperparameters
        The checked variables that set the law of a latent one, or scale it.
    data
        The observed variables, and the Potentials that count as likelihood.
    """

    checked: list[TensorVariable]
    kept: list[TensorVariable]
    latent: list[TensorVariable]
    idle: list[TensorVariable]
    non_centred: set[TensorVariable]
    hyperparameters: set[TensorVariable]
    data: list[TensorVariable]

    @property
    def used(self) -> list[TensorVariable]:
        """The free variables on which the data depend."""
        return self.checked + self.kept + self.latent


def find_roles(model: pm.Model) -> Roles:
    """Decide which variables have a prior of their own."""
    data = model.observed_RVs + likelihood_potentials(model)
    upstream = set(ancestors(data))
    used = [rv for rv in model.free_RVs if rv in upstream]
    direct = _reached(model, _likelihood(model))
    # A parent that the likelihood also uses, as sigma in a normal-gamma prior, only sets the
    # units of its child's prior. One that the data reach only through the child is learnt from it.
    centred = {rv for rv in used if _reached(model, rv.owner.inputs) - direct}
    missing = imputed(model)
    non_centred, scales = non_centred_pairs(model)
    latent = centred | non_centred | missing
    parents = _reached(model, [x for rv in latent & upstream for x in rv.owner.inputs])
    whole = [rv for rv in used if is_discrete(rv) and (rv.ndim or rv in latent)]
    kept = [rv for rv in used if rv in whole or not (rv in latent or can_draw(model, [rv]))]
    return Roles(
        checked=[rv for rv in used if rv not in latent and rv not in kept],
        kept=kept,
        latent=[rv for rv in used if rv in latent and rv not in kept],
        idle=[rv for rv in model.free_RVs if rv not in upstream and rv not in missing],
        non_centred=non_centred,
        hyperparameters=(scales | parents) - latent,
        data=data,
    )


def is_discrete(rv: TensorVariable) -> bool:
    """Say whether a variable takes whole numbers."""
    return not rv.dtype.startswith("float")


def _likelihood(model: pm.Model) -> list[TensorVariable]:
    """Give the expressions through which the data meet the free variables."""
    return [x for rv in model.observed_RVs for x in rv.owner.inputs] or list(model.potentials)


def imputed(model: pm.Model) -> set[TensorVariable]:
    """Find the variables that stand for missing data: PyMC joins each to its observed part."""
    joins = [x.owner.inputs for x in ancestors(model.deterministics) if _is_assignment(x)]
    parts = {
        first.owner.inputs[1]
        for first, second, *_ in joins
        if second in model.observed_RVs and _is_assignment(first)
    }
    return parts & set(model.free_RVs)


def _is_assignment(x: TensorVariable) -> bool:
    return bool(x.owner and getattr(x.owner.op, "set_instead_of_inc", False))


def _reached(
    model: pm.Model, outputs: Sequence[TensorVariable], stop: Collection[TensorVariable] = ()
) -> set[TensorVariable]:
    return graphs.parents(model, outputs, stop) & set(model.free_RVs)


def non_centred_pairs(model: pm.Model) -> tuple[set[TensorVariable], set[TensorVariable]]:
    """Find the two sides of each ``scale * z`` in which the scale is free and has no other use."""
    standard = {rv for rv in model.free_RVs if _is_standardised(model, rv)}
    likelihood = _likelihood(model)
    products = [x for x in ancestors(likelihood) if _operation(x, Mul | Dot)]
    scaled = [x for x in products if _reached(model, [x]) & standard]
    elsewhere = _reached(model, likelihood, stop=scaled)
    effects, scales = set(), set()
    for product in scaled:
        for factor, scale in permutations(product.owner.inputs, 2):
            parents = _reached(model, [scale]) - elsewhere - standard
            for z in _reached(model, [factor]) & standard if parents else ():
                if _is_scale(model, product, scale, z):
                    effects.add(z)
                    scales |= parents
    return effects, scales


def _is_scale(
    model: pm.Model, product: TensorVariable, factor: TensorVariable, z: TensorVariable
) -> bool:
    """Tell a scale from a covariate's effect, which has more distinct values than `z` has.

    A covariance's factor has as many for each row.
    """
    (values,) = graphs.evaluate(clone_replace([factor], stand_ins(model)))
    size = prod(graphs.shapes([z])[0])
    square = values.shape[-2:] == (size, size) and _operation(product, Dot)
    return square or len(np.unique(values)) <= size


def _operation(x: TensorVariable, kind: type | UnionType) -> bool:
    op = x.owner.op if x.owner else None
    return isinstance(getattr(op, "scalar_op", getattr(op, "core_op", op)), kind)


def _is_standardised(model: pm.Model, rv: TensorVariable) -> bool:
    """Say whether a variable is an array of standard normal, t, zero-sum or ICAR values."""
    op = rv.owner.op
    if all(length == 1 for length in rv.type.shape):
        return False
    if isinstance(op, NormalRV) or getattr(op, "name", None) == "t":
        if graphs.parents(model, given := op.dist_params(rv.owner)[-2:]):
            return False
        location, scale = graphs.evaluate(given)
        return bool((location == 0).all() and (scale == 1).all())
    return type(op).__name__ in ("ZeroSumNormalRV", "ICARRV")
