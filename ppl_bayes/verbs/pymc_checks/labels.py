"""Sum out an array of labels, such as the component that each observation came from."""

from collections.abc import Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import zero_grad
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from ...numerics import Array
from ...updates.sampling import graphs
from ...updates.sampling.structure import Roles
from .terms import Point, Terms

_MOST_LEVELS = 12
_PROBES = 6


def summable(model: pm.Model, roles: Roles, draw: Point) -> dict[TensorVariable, int]:
    """Find the labels of which each bears only on its own row, and count the values they take.

    ``draw`` has a prior draw of the free variables, and the data.
    """
    counts = {rv: _levels(rv) for rv in roles.kept if rv.ndim}
    if not (counts := {rv: count for rv, count in counts.items() if 1 < count <= _MOST_LEVELS}):
        return {}
    inputs = {rv: rv.type() for rv in draw}
    terms = Terms(model, dict.fromkeys(roles.used), inputs)
    each = terms.each(roles.kept + roles.latent + roles.data)
    evaluate = graphs.compile_graph(list(inputs.values()), each)
    found: dict[TensorVariable, int] = {}
    taken: set[int] = set()
    for rv, count in counts.items():
        touched, labels = _touched(each, inputs[rv]), draw[rv]

        def at(values: Array, rv: TensorVariable = rv) -> list[Array]:
            return evaluate(*{**draw, rv: values}.values())

        before = at(labels)
        aligned = all(before[i].shape[: rv.ndim] == labels.shape for i in touched)
        rng = np.random.default_rng(0)
        for _ in range(_PROBES if aligned else 0):
            moved = rng.random(labels.shape) < 0.5
            after = at(np.where(moved, (labels + 1) % count, labels))
            aligned &= all(np.array_equal(before[i][~moved], after[i][~moved]) for i in touched)
        if aligned and not taken & set(touched):
            found[rv] = count
            taken |= set(touched)
    return found


def summed_out(
    terms: Sequence[TensorVariable], slot: TensorVariable, count: int
) -> list[TensorVariable]:
    """Give the terms of the log density with one input summed over, row by row."""
    touched = _touched(terms, slot)
    rows = sum(terms[i].sum(axis=tuple(range(slot.ndim, terms[i].ndim))) for i in touched)
    values = [pt.constant(np.full(slot.type.shape, k, slot.dtype)) for k in range(count)]
    each = pt.stack([clone_replace(rows, {slot: value}) for value in values])
    top = zero_grad(each.max(axis=0))
    total = top + pt.log(pt.exp(each - top).sum(axis=0))
    return [total, *(term for i, term in enumerate(terms) if i not in touched)]


def _levels(rv: TensorVariable) -> int:
    match getattr(rv.owner.op, "name", None):
        case "bernoulli":
            return 2
        case "categorical":
            return graphs.shapes([rv.owner.inputs[-1]])[0][-1]
    return 0


def _touched(terms: Sequence[TensorVariable], slot: TensorVariable) -> list[int]:
    return [i for i, term in enumerate(terms) if slot in ancestors([term])]
