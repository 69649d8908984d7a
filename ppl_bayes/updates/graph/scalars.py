"""NumPy's function for each of PyTensor's operations on single numbers, and stable logs."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from pytensor.scalar import ScalarOp
from scipy import special

from ...numerics import Array
from . import nodes
from .nodes import Constant, Elementwise, Node, Take, apply, take


def _log_expit(x: Array) -> Array:
    """Give what SciPy does, in a third of the time."""
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))


_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "Add": nodes.total,
    "Mul": nodes.product,
    "Switch": nodes.switch,
    "AND": lambda *x: reduce(np.logical_and, x),
    "OR": lambda *x: reduce(np.logical_or, x),
    "XOR": np.logical_xor,
    "Invert": np.logical_not,
    "Clip": np.clip,
    "Identity": np.asarray,
    "Sigmoid": special.expit,
    # Beyond this a difference of log-gammas is rounding, which could pass for a peak.
    "GammaLn": lambda x: np.where(x < 1e12, special.gammaln(x), np.nan),
    "Softplus": lambda x: -_log_expit(-x),
    "Log1mexp": lambda x: np.where(x < -np.log(2), np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
}


def function_of(op: ScalarOp, dtype: str) -> Callable[..., Array]:
    """Give an operation on arrays of floats or truth values. Its result has this type."""
    if (name := type(op).__name__) == "Cast":
        kind = {"b": bool, "f": float}.get(np.dtype(dtype).kind)
        return partial(np.asarray, dtype=kind) if kind else np.trunc
    path = (getattr(op, "nfunc_spec", None) or [""])[0]
    named = getattr(special if path.startswith("scipy") else np, path.split(".")[-1], None)
    return _FUNCTIONS.get(name) or named or np.vectorize(op.impl, otypes=[float])


def stable(function: Callable[..., Array], inputs: list[Node], size: int) -> Node:
    """Apply a function. A log is taken without the exponential or the share that it would undo.

    A probability of 1 - 1e-17 is 1 in floating point, and a vague prior puts much mass there.
    """
    found = None
    if function is np.log:
        found = _log(inputs[0])
    elif function is np.log1p and (share := _negated(inputs[0])):
        found = _log(share, of_rest=True)
    return found if found and found.size == size else apply(function, inputs, size)


def _is(x: Node, function: Callable[..., Array]) -> bool:
    return isinstance(x, Elementwise) and x.function is function


def _equals(x: Node, value: float) -> bool:
    return isinstance(x, Constant) and bool(np.all(x.values == value))


def _negated(x: Node) -> Node | None:
    """Give what a node is the negative of, if it is written so."""
    if isinstance(x, Take):
        inner = _negated(x.inputs[0])
        return take(inner, x.index) if inner else None
    by_factor = _is(x, nodes.product) and len(x.inputs) == 2 and _equals(x.inputs[0], -1)
    return x.inputs[-1] if by_factor or _is(x, np.negative) else None


def _log(x: Node, of_rest: bool = False) -> Node | None:
    """Give log x, or log(1 - x), where it has a better formula."""
    if isinstance(x, Take):
        inner = _log(x.inputs[0], of_rest)
        return take(inner, x.index) if inner else None
    if _is(x, special.expit):
        (logit,) = x.inputs
        return apply(
            _log_expit, [apply(np.negative, [logit], x.size) if of_rest else logit], x.size
        )
    if of_rest:
        return None
    if _is(x, np.exp):
        return x.inputs[0]
    if isinstance(x, Constant) and np.all(x.values > 0):
        return nodes.constant(np.log(x.values + 0.0))
    if _is(x, nodes.product) and all(logs := [_log(factor) for factor in x.inputs]):
        return apply(nodes.total, list(filter(None, logs)), x.size)
    if _is(x, np.subtract) and _equals(x.inputs[0], 1):
        return _log(x.inputs[1], of_rest=True)
    return None
