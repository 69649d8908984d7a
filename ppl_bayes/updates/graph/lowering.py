"""Turn PyTensor's graph into one of flat arrays.

An operation that only moves numbers is run once on their positions, so none needs a rule of its
own. One that is not understood is run by PyTensor, and taken to use all of its inputs.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import combinations
from math import prod
from typing import Any, NamedTuple

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.elemwise import CAReduce
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor
from scipy import sparse

from ...numerics import Array, Shape
from ..sampling import graphs
from ..sampling.backend import inline, numpy_only
from . import nodes
from .nodes import Constant, Node, apply, constant, joined, linear, take
from .program import Program
from .scalars import function_of, stable


class Tensor(NamedTuple):
    """A node, with the shape that its rows have in PyTensor."""

    node: Node
    shape: Shape

    @property
    def positions(self) -> Array:
        """The row of each element."""
        return np.arange(self.node.size).reshape(self.shape)

    def spread(self, shape: Shape) -> Node:
        """Broadcast it."""
        return take(self.node, np.broadcast_to(self.positions, shape))


def lower(outputs: Sequence[Variable], inputs: Mapping[Variable, Tensor]) -> list[Tensor]:
    """Give the nodes for some expressions of the inputs, in their numerically stable forms."""
    with numpy_only():
        opened = rewrite_graph(graphs.detach(outputs), include=(), custom_rewrite=in2out(inline))
        stable = rewrite_graph(opened, include=("ShapeOpt", "canonicalize", "stabilize"))
        return [_as_tensor(x) for x in _lowered(stable, dict(inputs))]


def _lowered(outputs: Sequence[Variable], known: dict[Variable, Any]) -> list[Any]:
    """Give a ``Tensor`` for each output, or its plain value where it depends on no input."""

    def of(x: Variable) -> Any:
        if isinstance(x.type, RandomType):
            raise ValueError(
                "exact needs a density that is a formula, but this model's has random numbers in "
                "it, as a Simulator or a minibatch does. Give the likelihood of all the data."
            )
        return known[x] if x.owner or x in known else x.data

    for step in toposort(outputs, blockers=list(known)):
        results = _step(step, [of(x) for x in step.inputs], of)
        known.update(zip(step.outputs, results, strict=True))
    return [of(x) for x in outputs]


def _step(step: Apply, given: list[Any], of: Callable[[Variable], Any]) -> list[Any]:
    op, name = step.op, type(step.op).__name__
    if isinstance(op, OpFromGraph):
        return _lowered(op.inner_outputs, dict(zip(op.inner_inputs, given, strict=True)))
    if isinstance(op, CheckAndRaise):
        conditions = [of(x) for own in step.inputs[1:] for x in _conditions(own)]
        return [reduce(_required, map(_as_tensor, conditions), _as_tensor(given[0]))]
    if name == "Elemwise":
        return [_plain(_elementwise(step, list(map(_as_tensor, given))), step)]
    varying = [i for i, x in enumerate(given) if isinstance(x, Tensor)]
    if not varying or name in ("Shape", "Shape_i"):
        return _perform(step, [np.zeros(x.shape) if isinstance(x, Tensor) else x for x in given])
    if name in _MOVES and set(varying) <= set(moved := range(len(given))[_MOVES[name]]):
        return _moved(step, given, moved)
    if isinstance(op, CAReduce):
        return [_reduced(op, given[0])]
    if name in ("Subtensor", "AdvancedSubtensor") and (found := _looked_up(step, given)):
        return [found]
    if name in ("IncSubtensor", "AdvancedIncSubtensor") and max(varying) < 2:
        return [_assigned(step, given)]
    if type(getattr(op, "core_op", op)).__name__ in ("Dot", "StructuredDot"):
        return [_dot(*given)]
    return _opaque(step, given, varying)


def _as_tensor(x: Any) -> Tensor:
    return x if isinstance(x, Tensor) else Tensor(constant(x), np.shape(x))


def _plain(x: Tensor, step: Apply) -> Tensor | Array:
    if isinstance(x.node, Constant):
        return x.node.values.reshape(x.shape).astype(step.outputs[0].dtype)
    return x


def _perform(step: Apply, values: Sequence[Any], op: Any = None) -> list[Any]:
    storage: list[list[Any]] = [[None] for _ in step.outputs]
    (op or step.op).perform(step, list(values), storage)
    return [cell[0] for cell in storage]


# Operations on one number at a time.


def _elementwise(step: Apply, given: list[Tensor]) -> Tensor:
    op, dtype = step.op.scalar_op, step.outputs[0].dtype
    name, shape = type(op).__name__, np.broadcast_shapes(*(x.shape for x in given))
    inputs = [x.spread(shape) for x in given]
    if name == "Second":
        return Tensor(inputs[1], shape)
    if dtype != "bool":  # NumPy would add truth values as "or"
        for i, x in enumerate(step.inputs):
            if x.dtype == "bool" and (name, i) != ("Switch", 0):
                inputs[i] = apply(partial(np.asarray, dtype=float), [inputs[i]], prod(shape))
    return Tensor(stable(function_of(op, dtype), inputs, prod(shape)), shape)


def _conditions(x: Variable) -> Iterator[Variable]:
    """Take apart a check of a whole array, which would tie every group to every other."""
    op = x.owner and x.owner.op
    name = type(getattr(op, "scalar_op", op)).__name__
    if name in ("AND", "MakeVector", "DimShuffle", "ScalarFromTensor"):
        for each in x.owner.inputs:
            yield from _conditions(each)
    else:
        yield x


def _required(x: Tensor, condition: Tensor) -> Tensor:
    """Give a density that is 0 where its parameters are not valid."""
    if isinstance(condition.node, Constant) and condition.node.values.all():
        return x
    if condition.node.size > 1 and len(condition.shape) < len(x.shape):
        condition = _aligned(condition, x)
    size, lead = condition.node.size, condition.shape[:-1]
    if not _fits(condition.shape, x.shape):
        lead = lead if _fits(lead, x.shape) else ()
        whole = nodes.Reduced(prod(lead), (condition.node,), np.all) if size else constant(True)
        condition = Tensor(nodes.folded(whole), lead)
    inputs = [condition.spread(x.shape), x.node, constant(-np.inf)]
    return Tensor(apply(nodes.switch, inputs, x.node.size), x.shape)


def _aligned(condition: Tensor, x: Tensor) -> Tensor:
    """Restore the unit axes that PyTensor drops from a check, so that it ties no groups."""
    axes, program = range(len(x.shape)), Program([condition.node, x.node])
    numbers = [step.numbers for step in program.steps if isinstance(step, nodes.Coordinates)]
    checked, used = program.reach(1 + max((own.max(initial=0) for own in numbers), default=0))
    for chosen in combinations(axes, len(condition.shape)):
        lengths = dict(zip(chosen, condition.shape, strict=True))
        placed = Tensor(condition.node, tuple(lengths.get(axis, 1) for axis in axes))
        if _fits(placed.shape, x.shape):
            rows = np.broadcast_to(placed.positions, x.shape).ravel()
            if np.all(checked[rows] <= used):
                return placed
    return condition


def _fits(shape: Shape, into: Shape) -> bool:
    pairs = zip(shape[::-1], into[::-1], strict=False)
    return len(shape) <= len(into) and all(own in (1, other) for own, other in pairs)


# Operations that move numbers, with the inputs whose numbers they move.

_MOVING_FIRST = (
    *("DimShuffle", "Reshape", "JoinDims", "SplitDims", "Alloc", "Repeat", "Split", "ExtractDiag"),
    *("Subtensor", "AdvancedSubtensor", "SpecifyShape", "ViewOp", "DeepCopyOp"),
    *("TensorFromScalar", "ScalarFromTensor"),
)
_MOVES = {"MakeVector": slice(None), "Join": slice(None)} | dict.fromkeys(_MOVING_FIRST, slice(1))
_READERS = {"IncSubtensor": Subtensor, "AdvancedIncSubtensor": AdvancedSubtensor}


def _numbered(given: list[Any], moved: Sequence[int]) -> tuple[Node, list[Any]]:
    """Join the inputs that are moved, and put their positions in the place of their values."""
    parts, values, start = [], list(given), 0
    for i in moved:
        x = _as_tensor(given[i])
        parts.append(x.node)
        values[i], start = np.asarray(start + x.positions), start + x.node.size
    return joined(parts), values


def _moved(step: Apply, given: list[Any], moved: Sequence[int]) -> list[Tensor]:
    source, values = _numbered(given, moved)
    match type(step.op).__name__:  # these two would cast the positions to their own type
        case "MakeVector":
            found = [np.array(values)]
        case "Join":
            found = [np.concatenate(values, axis=step.op.axis)]
        case _:
            found = _perform(step, values)
    return [Tensor(take(source, index), np.shape(index)) for index in found]


def _assigned(step: Apply, given: list[Any]) -> Tensor:
    """Set or increase part of an array."""
    source, (old, new, *index) = _numbered(given, (0, 1))
    if step.op.set_instead_of_inc:
        return Tensor(take(source, _perform(step, [old, new, *index])[0]), old.shape)
    reader = _READERS[type(step.op).__name__](step.op.idx_list)
    (targets,) = _perform(step, [old, *index], reader)
    rows, columns = np.append(old, targets), np.append(old, np.broadcast_to(new, targets.shape))
    matrix = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (old.size, source.size))
    return Tensor(linear(matrix, source), old.shape)


def _looked_up(step: Apply, given: list[Any]) -> Tensor | None:
    """Index by whole numbers that vary, as ``mu[label]`` does. A position is linear in each."""
    table, (_, *index) = _as_tensor(given[0]), given
    varying = {i: x for i, x in enumerate(index) if isinstance(x, Tensor)}
    if any(step.inputs[i + 1].dtype == "bool" for i in varying):
        return None

    def positions(changed: Mapping[int, Array | int]) -> Array:
        values = list(index)
        for i, x in varying.items():
            values[i] = np.broadcast_to(changed.get(i, 0), x.shape)
        return np.asarray(_perform(step, [table.positions, *values])[0])

    first = positions({})
    terms: list[Node] = [constant(first)]
    for i, x in varying.items():
        if not (last := (positions({i: -1}) - first).max()):
            continue
        stride = (positions({i: 1}) - first).max()
        # Which element of the index serves each element of the result is read bit by bit.
        bits = range(x.node.size.bit_length())
        rows = sum((positions({i: x.positions >> b & 1}) - first) // stride << b for b in bits)
        wrapped = partial(_offset, last // stride + 1, stride)
        terms.append(take(apply(wrapped, [x.node], x.node.size), np.asarray(rows)))
    where = apply(nodes.total, terms, first.size)
    return Tensor(nodes.Lookup(first.size, (table.node, where)), first.shape)


def _offset(length: int, stride: int, index: Array) -> Array:
    return index % length * stride


# Operations that combine numbers.

_REDUCTIONS: dict[str, Callable[..., Array]] = {
    "Mul": np.prod,
    "Maximum": np.max,
    "Minimum": np.min,
    "AND": np.all,
    "OR": np.any,
}


def _reduced(op: CAReduce, x: Tensor) -> Tensor:
    axes = list(range(len(x.shape)) if op.axis is None else op.axis)
    shape = tuple(n for axis, n in enumerate(x.shape) if axis not in axes)
    runs = np.moveaxis(x.positions, axes, range(-len(axes), 0)).reshape(prod(shape), -1)
    if (name := type(op.scalar_op).__name__) != "Add":
        return Tensor(nodes.Reduced(len(runs), (take(x.node, runs),), _REDUCTIONS[name]), shape)
    return Tensor(_weighted_sums(x.node, runs, np.ones(runs.shape)), shape)


def _weighted_sums(x: Node, runs: Array, weights: Array) -> Node:
    rows, columns = np.nonzero(weights)
    entries = weights[rows, columns], (rows, runs[rows, columns])
    return linear(sparse.csr_array(entries, (len(runs), x.size), float), x)


def _dot(*given: Any) -> Tensor:
    """Multiply matrices, or stacks of them."""
    a, b = (_as_tensor(x.toarray() if sparse.issparse(x) else x) for x in given)
    left, right = np.broadcast_arrays(a.positions[..., None, :], b.positions.mT[..., None, :, :])
    shape, inner = left.shape[:-1], left.shape[-1]
    left, right = left.reshape(-1, inner), right.reshape(-1, inner)
    for data, rows, other, runs in ((a.node, left, b.node, right), (b.node, right, a.node, left)):
        if isinstance(data, Constant):
            return Tensor(_weighted_sums(other, runs, data.values[rows]), shape)
    products = apply(nodes.product, [take(a.node, left), take(b.node, right)], left.size)
    return Tensor(nodes.Reduced(len(left), (products,), np.sum), shape)


def _opaque(step: Apply, given: list[Any], varying: list[int]) -> list[Tensor]:
    """Leave an operation, such as a Cholesky factor or a scan, to PyTensor."""
    slots = [
        x.type() if i in varying else x.type.make_constant(given[i])
        for i, x in enumerate(step.inputs)
    ]
    outputs = step.clone_with_new_inputs(slots).outputs
    compiled = graphs.compile_batched([slots[i] for i in varying], outputs)

    def batched(*values: Array) -> list[Array]:
        """Give the outputs, with the two axes of points as one, which comes first."""
        points, arguments = np.broadcast_shapes(*(x.shape[1:] for x in values)), []
        for i, x in zip(varying, values, strict=True):
            rows = np.broadcast_to(x, (given[i].node.size, *points)).reshape(-1, prod(points))
            arguments.append(rows.T.reshape(-1, *given[i].shape).astype(slots[i].dtype))
        return compiled(*arguments)

    def run(which: int, *values: Array) -> Array:
        points = np.broadcast_shapes(*(x.shape[1:] for x in values))
        return batched(*values)[which].reshape(prod(points), -1).T.reshape(-1, *points) + 0.0

    inputs = tuple(given[i].node for i in varying)
    example = batched(*Program(inputs)(lambda numbers: np.full((len(numbers), 1, 1), 0.5)))
    return [
        Tensor(Node(x.size, inputs, partial(run, i)), x.shape[1:]) for i, x in enumerate(example)
    ]
