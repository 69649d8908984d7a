"""Compile parts of a model's graph, without touching the model, for batches of replicates."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.compile.sharedvalue import SharedVariable, shared
from pytensor.graph.replace import clone_replace, vectorize_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor.random.type import RandomType

from ppl_bayes.anymodel.backend import NUMPY_MODE, Tensor, inline, numpy_only

type Compiled = Callable[..., list[NDArray[Any]]]

as_shared: Callable[..., Tensor] = shared

_BATCH_ELEMENTS = 2**17  # keeps a batch's temporary arrays near the processor's cache


def batch_size(elements: int) -> int:
    """Give how many replicates of so many elements to hold at once."""
    return max(1, _BATCH_ELEMENTS // max(1, elements))


def detach(outputs: Sequence[Tensor]) -> list[Tensor]:
    """Copy a graph, with its data as constants and random generators of its own."""
    replacements: dict[Tensor, Tensor] = {
        x: as_shared(np.random.default_rng(0))
        if isinstance(x.type, RandomType)
        else pt.constant(x.get_value(), dtype=x.type.dtype)
        for x in graph_inputs(outputs)
        if isinstance(x, SharedVariable)
    }
    return list(clone_replace(list(outputs), replacements, rebuild_strict=False))


def compile_graph(inputs: Sequence[Tensor], outputs: Sequence[Tensor], seed: int = 0) -> Compiled:
    """Compile a detached graph. Overflow gives inf or nan silently: callers test for both."""
    with numpy_only():
        function = pm.compile(
            list(inputs), list(outputs), random_seed=seed, mode=NUMPY_MODE, on_unused_input="ignore"
        )
    call: Compiled = numpy_only()(function.__call__)
    return call


def compile_batched(inputs: Sequence[Tensor], outputs: Sequence[Tensor], seed: int = 0) -> Compiled:
    """Compile a detached graph so that each input and output has a leading axis of replicates."""
    batched = [pt.tensor(dtype=x.dtype, shape=(None, *x.type.shape)) for x in inputs]
    # Once batched, a check of parameters would fail every replicate for the fault of one.
    unbatchable = in2out(inline, local_check_parameter_to_ninf_switch)
    opened: Tensor = rewrite_graph(list(outputs), include=(), custom_rewrite=unbatchable)
    results: Tensor = vectorize_graph(opened, dict(zip(inputs, batched, strict=True)))
    results = [
        result
        if result.ndim > output.ndim
        else pt.alloc(result, batched[0].shape[0], *result.shape)
        for result, output in zip(results, outputs, strict=True)
    ]
    return compile_graph(batched, results, seed)


def evaluate(outputs: Sequence[Tensor]) -> list[NDArray[Any]]:
    """Give the value of a model's expressions, leaving the model as it is."""
    return compile_graph([], detach([pt.as_tensor(output) for output in outputs]))()


def draw_seed(rng: np.random.Generator) -> int:
    """Draw a seed for a library that takes an integer."""
    return int(rng.integers(2**31))
