"""Write a model's variables as its author would, with their numbers."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.abstract import MeasurableOp
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.type_other import NoneTypeT

from ...numerics.text import brief
from . import graphs
from .transforms import restricted

_MOST_ENTRIES = 4  # of a matrix that is written out


def statements(model: pm.Model, most: int) -> list[str]:
    """Give a line for each of the first random variables, and for what links them to the data."""
    used, cut = set(ancestors([*model.basic_RVs, *model.potentials])), restricted(model)
    linking = [x for x in model.deterministics if x in used]
    listed = [*model.free_RVs, *linking, *model.observed_RVs, *model.potentials]

    def line(x: TensorVariable) -> str:
        if x in linking:
            return f"{x.name} = {_argument(model, x, x)}"
        if x in model.potentials:
            return f"{x.name} ~ Potential({_argument(model, x, x)})"
        transform = model.rvs_to_values[x].name.removeprefix(x.name).strip("_") if x in cut else ""
        return f"{x.name} ~ {distribution_of(model, x)}" + f", transform {transform}" * bool(
            transform
        )

    more = len(listed) - most
    return [*map(line, listed[:most]), *[f"… and {more:,} more"] * (more > 0)]


def distribution_of(model: pm.Model, rv: TensorVariable) -> str:
    """Write a variable's distribution with its arguments."""
    op, node = rv.owner.op, rv.owner
    try:
        given = list(op.dist_params(node))
    except (AttributeError, ValueError):  # it has no signature to tell them from its other inputs
        given = [x for x in node.inputs if not isinstance(x.type, RandomType | NoneTypeT)]
    name = getattr(op, "_print_name", [type(op).__name__.removesuffix("RV")])[0].lstrip("_")
    match name:  # where what PyMC keeps is not what it takes
        case "Gamma" | "Exponential":
            given[-1] = _reciprocal(given[-1])
        case "HalfNormal":
            given = given[-1:]
        case "Stretched":
            return f"{_argument(model, given[0])} stretched {_argument(model, given[1])}-fold"
        case "lkjcholeskycov":
            name = "LKJCholeskyCov"
        case "Dirichlet" | "Categorical" if not graphs.parents(model, given):
            return f"{name}({brief(graphs.evaluate(given)[0], digits=4)})"
        case "NegativeBinomial":
            return f"{name}(n={_argument(model, given[0])}, p={_argument(model, given[1])})"
    return f"{name}({', '.join(_argument(model, x) for x in given)})"


def _unpadded(x: TensorVariable) -> TensorVariable:
    while x.owner and isinstance(x.owner.op, DimShuffle) and not x.name:
        x = x.owner.inputs[0]
    return x


def _reciprocal(x: TensorVariable) -> TensorVariable:
    op = (x := _unpadded(x)).owner and getattr(x.owner.op, "scalar_op", None)
    return x.owner.inputs[0] if type(op).__name__ == "Reciprocal" else pt.reciprocal(x)


def _argument(model: pm.Model, x: TensorVariable, own: TensorVariable | None = None) -> str:
    """Give a name, a law, a number, or the names that an expression rests on."""
    named = [each for each in model.named_vars.values() if each is not own]
    if (x := _unpadded(x)) in named:
        return str(x.name)
    if x.owner and isinstance(x.owner.op, MeasurableOp) and x is not own:
        return distribution_of(model, x)
    reached = set(ancestors([x], blockers=named))
    if names := [each.name for each in named if each in reached]:
        return f"f({', '.join(names)})"
    if any(isinstance(each.type, RandomType) for each in reached):
        return "…"
    values = np.squeeze(graphs.evaluate([x])[0]) + 0
    if values.size and np.all(values == values.flat[0]):
        return brief(values.flat[0], digits=4)
    if values.ndim == 1 or values.size <= _MOST_ENTRIES:
        return brief(values, digits=4)
    square = values.ndim == 2 and len(values) == values.shape[1]
    diagonal = f" with diagonal {brief(values.diagonal(), digits=4)}" if square else ""
    return f"a {' × '.join(map(str, values.shape))} array{diagonal}"
