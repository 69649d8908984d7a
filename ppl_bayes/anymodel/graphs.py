"""Run PyTensor graphs on NumPy, a batch of replicates at a time.

Numba and C take seconds to compile even a small model. NumPy takes none, and a batch spreads
the cost of its interpreter over many replicates.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.compile import SharedVariable
from pytensor.compile.mode import Mode
from pytensor.graph.replace import clone_replace, vectorize_graph
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.rewriting.db import RewriteDatabaseQuery
from pytensor.graph.traversal import graph_inputs
from pytensor.link.vm import VMLinker
from pytensor.tensor.random.type import RandomType

# PyTensor's operators are untyped, so a precise type would check nothing.
type Tensor = Any
type Compiled = Callable[..., list[NDArray[Any]]]

_BATCH_ELEMENTS = 2**17  # keeps a batch's temporary arrays near the processor's cache


@node_rewriter([pt.softplus, pt.log1mexp, pt.second])
def _use_ufuncs(_graph: Any, node: Any) -> list[Tensor]:
    """Respell the common operations that PyTensor would run one element at a time."""
    x = node.inputs[-1]
    name = type(node.op.scalar_op).__name__
    if name == "Softplus":
        result = pt.maximum(x, 0) + pt.log1p(pt.exp(-pt.abs(x)))
    elif name == "Log1mexp":
        result = pt.switch(x < -np.log(2), pt.log1p(-pt.exp(x)), pt.log(-pt.expm1(x)))
    else:
        result = pt.alloc(x, *pt.broadcast_shape(*node.inputs))
    return [result.astype(node.outputs[0].dtype)]


NUMPY_MODE = Mode(
    VMLinker(use_cloop=False, c_thunks=False),
    RewriteDatabaseQuery(
        include=["fast_run", "py_only"], exclude=["cxx_only", "fusion", "inplace", "BlasOpt"]
    ),
).register((in2out(_use_ufuncs), 60))


def batch_size(elements: int) -> int:
    """Give how many replicates of so many elements to hold at once."""
    return max(1, _BATCH_ELEMENTS // max(1, elements))


def detach(outputs: Sequence[Tensor]) -> list[Tensor]:
    """Copy a graph, with its data as constants and random generators of its own."""
    replacements = {
        shared: pytensor.shared(np.random.default_rng(0))
        if isinstance(shared.type, RandomType)
        else pt.constant(shared.get_value(), dtype=shared.type.dtype)
        for shared in graph_inputs(outputs)
        if isinstance(shared, SharedVariable)
    }
    return list(clone_replace(list(outputs), replacements, rebuild_strict=False))


def compile_graph(inputs: Sequence[Tensor], outputs: Sequence[Tensor], seed: int = 0) -> Compiled:
    """Compile a detached graph. Overflow gives inf or nan silently: callers test for both."""
    function = pm.compile(
        list(inputs), list(outputs), random_seed=seed, mode=NUMPY_MODE, on_unused_input="ignore"
    )
    return np.errstate(all="ignore")(function.__call__)


def compile_batched(inputs: Sequence[Tensor], outputs: Sequence[Tensor], seed: int = 0) -> Compiled:
    """Compile a detached graph so that each input and output has a leading axis of replicates."""
    batched = [pt.tensor(dtype=x.dtype, shape=(None, *x.type.shape)) for x in inputs]
    results = vectorize_graph(list(outputs), dict(zip(inputs, batched, strict=True)))
    results = [
        result if result.ndim > output.ndim else pt.alloc(result, batched[0].shape[0], *result.shape)
        for result, output in zip(results, outputs, strict=True)
    ]
    return compile_graph(batched, results, seed)


def evaluate(outputs: Sequence[Tensor]) -> list[NDArray[Any]]:
    """Give the value of a model's expressions, leaving the model as it is."""
    return compile_graph([], detach([pt.as_tensor(output) for output in outputs]))()


def draw_seed(rng: np.random.Generator) -> int:
    """Draw a seed for a library that takes an integer."""
    return int(rng.integers(2**31))
