"""A PyTensor mode that runs on NumPy alone.

Numba and C take seconds to compile even a small model. NumPy takes none, and a batch spreads
the cost of its interpreter over many replicates.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import Mode
from pytensor.compile.rewriting import inline_ofg_node
from pytensor.configdefaults import config
from pytensor.graph.basic import Apply
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.op import Op
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.rewriting.db import RewriteDatabaseQuery
from pytensor.link.vm import VM, Loop, VMLinker
from pytensor.scalar.basic import Add, Mul
from pytensor.tensor import TensorVariable
from pytensor.tensor.basic import Split
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import Elemwise

from ...numerics import Array


@node_rewriter([Elemwise])  # type: ignore[untyped-decorator]
def _use_ufuncs(_graph: FunctionGraph, node: Apply) -> list[TensorVariable] | None:
    """Respell the common operations that PyTensor would run one element at a time."""
    x, dtype = node.inputs[0], node.outputs[0].dtype
    match type(node.op.scalar_op).__name__:
        case "Softplus":
            result = pt.maximum(x, 0) + pt.log1p(pt.exp(-pt.abs(x)))
        case "Log1mexp":
            result = pt.switch(x < -np.log(2), pt.log1p(-pt.exp(x)), pt.log(-pt.expm1(x)))
        case "Second":
            result = pt.alloc(node.inputs[1], *pt.broadcast_shape(*node.inputs))
        case "Clip":
            result = pt.minimum(pt.maximum(x, node.inputs[1]), node.inputs[2])
        case "Cast":
            result = x * np.ones((), dtype)
        case _:
            return None
    return [result] if result.dtype == dtype else None


class _BatchedSubstitution(Op):  # type: ignore[misc]
    """Solve many small triangular systems together, where PyTensor would call LAPACK for each."""

    __props__ = ("lower",)

    def __init__(self, lower: bool):
        self.lower = lower

    def make_node(self, *inputs: TensorVariable) -> Apply:
        """Take the matrices, and right-hand sides that are matrices of the full batch shape."""
        return Apply(self, inputs, [inputs[1].type()])

    def perform(
        self, node: Apply, inputs: Sequence[Array], output_storage: list[list[Array]]
    ) -> None:
        """Substitute forwards or backwards, one row of every system at a time."""
        a, b = inputs
        x = np.zeros_like(b)
        for i in range(a.shape[-1])[:: 1 if self.lower else -1]:
            known = slice(i) if self.lower else slice(i + 1, None)
            done = (a[..., i, known, None] * x[..., known, :]).sum(axis=-2)
            x[..., i, :] = (b[..., i, :] - done) / a[..., i, i, None]
        output_storage[0][0] = x


@node_rewriter([Blockwise])  # type: ignore[untyped-decorator]
def _batch_triangular_solves(_graph: FunctionGraph, node: Apply) -> list[TensorVariable] | None:
    """Speed up multivariate normal densities."""
    solve = node.op.core_op
    if type(solve).__name__ != "SolveTriangular" or solve.unit_diagonal:
        return None
    a, b = node.inputs
    b = b[..., None] if solve.b_ndim == 1 else b
    x = _BatchedSubstitution(solve.lower)(a, b + 0 * a[..., :1, :1])
    return [x[..., 0] if solve.b_ndim == 1 else x]


@node_rewriter([Blockwise])  # type: ignore[untyped-decorator]
def _batch_splits(_graph: FunctionGraph, node: Apply) -> list[TensorVariable] | None:
    """Cut a whole batch at once. The gradient of a simplex or a zero-sum vector needs this."""
    split = node.op.core_op
    if not isinstance(split, Split) or not all(node.inputs[1].type.broadcastable[:-1]):
        return None
    x, sizes = node.inputs
    axis, before = node.op.batch_ndim(node) + split.axis, (slice(None),)
    ends = [0, *(sizes.ravel()[: i + 1].sum() for i in range(len(node.outputs)))]
    return [x[(*before * axis, slice(start, end))] for start, end in pairwise(ends)]


@node_rewriter([OpFromGraph])  # type: ignore[untyped-decorator]
def inline(_graph: FunctionGraph, node: Apply) -> list[TensorVariable]:
    """Open a nested graph, such as a log-sum-exp, which could be batched only by a loop."""
    return list(inline_ofg_node(node))


def _direct(node: Apply, thunk: Any) -> Any:
    """Call NumPy itself for an elementwise step, if its inputs have the shapes they had last time.

    PyTensor's checks of them take several times as long as the arithmetic on a small batch. The
    batch's length may change: NumPy refuses lengths that differ, unless one of them is 1.
    """
    op, result = node.op, node.outputs[0]
    if not (isinstance(op, Elemwise) and op.nfunc and result.ndim):
        return thunk
    folded = isinstance(op.scalar_op, Add | Mul) and len(node.inputs) > 1
    plain = isinstance(op.nfunc, np.ufunc) or op.nfunc is np.where
    in_doubles = result.dtype == "float64" and any(x.dtype == "float64" for x in node.inputs[:2])
    fits = folded or (len(node.inputs), 1) == op.nfunc_spec[1:]
    if op.inplace_pattern or not (plain and fits and (in_doubles or result.dtype == "bool")):
        return thunk
    function, cells, (output,), checked = op.nfunc, thunk.inputs, thunk.outputs, None

    def run() -> None:
        nonlocal checked
        values = [cell[0] for cell in cells]
        if (shapes := [(len(x) == 1, x.shape[1:]) for x in values]) == checked:
            output[0] = reduce(function, values) if folded else function(*values)
        else:
            thunk()
            checked = shapes

    return run


class _DirectLinker(VMLinker):  # type: ignore[misc]
    def make_vm(self, *arguments: Any, **options: Any) -> VM:
        machine = super().make_vm(*arguments, **options)
        if isinstance(machine, Loop):  # the other machines ask more of their steps
            machine.thunks = list(map(_direct, machine.nodes, machine.thunks))
        return machine


NUMPY_MODE = Mode(
    _DirectLinker(use_cloop=False, c_thunks=False),
    RewriteDatabaseQuery(
        include=["fast_run", "py_only"],
        exclude=[
            "cxx_only",
            "fusion",
            "inplace_elemwise",
            "BlasOpt",
            "local_pow_to_nested_squaring",
        ],
    ),
).register((in2out(_use_ufuncs, _batch_triangular_solves, _batch_splits), 60))


@contextmanager
def numpy_only() -> Iterator[None]:
    """Keep PyTensor from calling a compiler for inner graphs, and NumPy from warning."""
    with (
        config.change_flags(cxx="", mode=NUMPY_MODE, traceback__limit=0),
        np.errstate(all="ignore"),
    ):
        yield
