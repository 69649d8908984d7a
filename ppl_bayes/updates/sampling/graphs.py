"""Compile parts of a model's graph, without touching the model, for batches of replicates."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pymc.pytensorf import rewrite_pregrad
from pytensor.compile.sharedvalue import SharedVariable, shared
from pytensor.graph.basic import Apply
from pytensor.graph.replace import clone_replace, graph_replace, vectorize_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors, graph_inputs, toposort
from pytensor.scan.op import Scan
from pytensor.tensor import TensorVariable
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType

from ...numerics import Array, Shape
from .backend import NUMPY_MODE, inline, numpy_only

type Compiled = Callable[..., list[Array]]

_BATCH_ELEMENTS = 2**17  # keeps a batch's temporary arrays near the processor's cache


def batch_size(elements: int) -> int:
    """Give how many replicates of so many elements to hold at once."""
    return max(1, _BATCH_ELEMENTS // max(1, elements))


def parents(
    model: pm.Model, outputs: Sequence[TensorVariable], stop: Collection[TensorVariable] = ()
) -> set[TensorVariable]:
    """Give the random variables that the outputs use with no other in between."""
    return set(ancestors(outputs, blockers=[*model.basic_RVs, *stop])) & set(model.basic_RVs)


def detach(outputs: Sequence[TensorVariable]) -> list[TensorVariable]:
    """Copy a graph, with its data as constants and random generators of its own."""
    replacements: dict[TensorVariable, TensorVariable] = {
        x: shared(np.random.default_rng(0))
        if isinstance(x.type, RandomType)
        else pt.constant(x.get_value(), dtype=x.type.dtype)
        for x in graph_inputs(outputs)
        if isinstance(x, SharedVariable)
    }
    return list(clone_replace(list(outputs), replacements, rebuild_strict=False))


def compile_graph(
    inputs: Sequence[TensorVariable], outputs: Sequence[TensorVariable], seed: int = 0
) -> Compiled:
    """Compile a detached graph. Overflow gives inf or nan silently: callers test for both."""
    with numpy_only():
        function = pm.compile(
            list(inputs), list(outputs), random_seed=seed, mode=NUMPY_MODE, on_unused_input="ignore"
        )
    call: Compiled = numpy_only()(function.__call__)
    return call


def compile_batched(
    inputs: Sequence[TensorVariable], outputs: Sequence[TensorVariable], seed: int = 0
) -> Compiled:
    """Compile a detached graph so that each input and output has a leading axis of replicates."""
    batched = [pt.tensor(dtype=x.dtype, shape=(None, *x.type.shape)) for x in inputs]
    # Once batched, a check of parameters would fail every replicate for the fault of one.
    unbatchable = in2out(inline, local_check_parameter_to_ninf_switch)
    opened = rewrite_graph(list(outputs), include=(), custom_rewrite=unbatchable)
    results = vectorize_graph(opened, dict(zip(inputs, batched, strict=True)))
    results = [
        result
        if result.ndim > output.ndim
        else pt.alloc(result, batched[0].shape[0], *result.shape)
        for result, output in zip(results, outputs, strict=True)
    ]
    return compile_graph(batched, results, seed)


def compile_rows(
    inputs: Sequence[TensorVariable], outputs: Sequence[TensorVariable], example: Sequence[Array]
) -> Compiled:
    """Compile for batches a graph that will run very many times, given one row of its inputs.

    NumPy serves unless PyTensor cannot batch the graph. Machine code then takes a row at a time.
    """
    if not has_loop(outputs):
        with suppress(ValueError, TypeError, NotImplementedError, IndexError, AssertionError):
            function = compile_batched(inputs, outputs)
            function(*(np.stack([x] * 3) for x in example))
            return function
    one = pm.compile(list(inputs), list(outputs), on_unused_input="ignore")
    return lambda *rows: [np.stack(column) for column in zip(*map(one, *rows), strict=True)]


def stabilised(log_density: TensorVariable) -> TensorVariable:
    """Give a log density with its shapes known, and its formulas safe from overflow."""
    with numpy_only():
        return rewrite_pregrad(rewrite_graph(log_density, include=["ShapeOpt", "canonicalize"]))


def has_loop(outputs: Sequence[TensorVariable]) -> bool:
    """Say whether a graph has a scan, which NumPy would take one step of one row at a time."""
    return any(x.owner and isinstance(x.owner.op, Scan) for x in ancestors(outputs))


def tabled(function: Compiled, width: int, *arguments: Array) -> Array:
    """Put a batched function's outputs side by side, with nan in each row that makes it fail."""
    table = np.full((count := len(arguments[0]), width), np.nan)
    try:
        found = np.column_stack(function(*arguments))
        table[:, : found.shape[1]] = found
    except (IndexError, ValueError):  # an index out of range, or a matrix that is not finite
        for half in (slice(count // 2), slice(count // 2, None)) if count > 1 else ():
            table[half] = tabled(function, width, *(x[half] for x in arguments))
    return table


def compile_draws(
    inputs: Sequence[TensorVariable],
    outputs: Sequence[TensorVariable],
    rng: Generator,
    instead: Mapping[TensorVariable, TensorVariable] | None = None,
) -> tuple[Compiled, bool]:
    """Compile a function from a count, and so many values of some variables, to so many draws.

    Also say whether it makes them all in one call, which is far cheaper. ``instead`` maps other
    variables to the laws that stand in for theirs.
    """
    slots, seed = [x.type() for x in inputs], draw_seed(rng)
    with numpy_only():
        replaced = {**(instead or {}), **dict(zip(inputs, slots, strict=True))}
        graph = detach(clone_replace(list(outputs), replaced, rebuild_strict=not instead))
        graph = rewrite_graph(graph, include=["ShapeOpt", "useless"])
    if _can_batch(graph):
        with suppress(ValueError):  # a size that is read off a variable cannot be batched
            return _batched_draws(slots, graph, seed), True
    one = compile_graph(slots, graph, seed)

    def in_turn(count: int, *given: Array) -> list[Array]:
        rows = [one(*(x[i] for x in given)) for i in range(count)]
        return [np.stack(column) for column in zip(*rows, strict=True)]

    return in_turn, False


def _batched_draws(
    slots: Sequence[TensorVariable], graph: Sequence[TensorVariable], seed: int
) -> Compiled:
    # Adding a batch of zeros to one parameter of each variable makes it draw a batch.
    zero = pt.scalar(dtype="int8")
    for index in range(len(_random_nodes(graph))):
        node = _random_nodes(graph)[index]
        generator, size, first, *others = node.inputs
        shifted = node.op.make_node(generator, size, first + zero, *others)
        graph = graph_replace(graph, {node.outputs[1]: shifted.outputs[1]})
    many = compile_batched([zero, *slots], graph, seed)
    return lambda count, *given: many(np.zeros(count, dtype="int8"), *given)


def _random_nodes(graph: Sequence[TensorVariable]) -> list[Apply]:
    nodes = dict.fromkeys(x.owner for x in ancestors(graph) if x.owner)
    return [node for node in nodes if any(isinstance(x.type, RandomType) for x in node.inputs)]


def _can_batch(graph: Sequence[TensorVariable]) -> bool:
    """Say whether every draw is a NumPy or SciPy call of a fixed size, and so broadcasts."""
    return all(
        isinstance(node.op, RandomVariable)
        and not hasattr(node.op, "_random_fn")
        and node.op.dist_params(node)
        and not _random_nodes([node.op.size_param(node)])
        for node in _random_nodes(graph)
    )


def evaluate(outputs: Sequence[TensorVariable]) -> list[Array]:
    """Give the value of a model's expressions, leaving the model as it is."""
    graph = detach([pt.as_tensor(output) for output in outputs])
    nodes = list(toposort(graph))
    if not all(isinstance(node.op, Elemwise | DimShuffle) for node in nodes):
        return compile_graph([], graph)()
    # Plain arithmetic on constants takes far less time to do than to compile.
    values = {x: np.array(x.data) for x in graph_inputs(graph)}
    with numpy_only():
        for node in nodes:
            cells: list[list[Array]] = [[np.empty(0)] for _ in node.outputs]
            node.op.perform(node, [values[x] for x in node.inputs], cells)
            values.update(zip(node.outputs, (cell[0] for cell in cells), strict=True))
    return [values[x] for x in graph]


def shapes(variables: Sequence[TensorVariable]) -> list[Shape]:
    """Give the shape of each of a model's expressions, whether or not it can be drawn."""
    return [tuple(map(int, shape)) for shape in evaluate([x.shape for x in variables])]


def draw_seed(rng: Generator) -> int:
    """Draw a seed for a library that takes an integer."""
    return int(rng.integers(2**31))
