"""NumPy's function for each of PyTensor's operations on single numbers."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from pytensor.scalar import ScalarOp
from scipy import special

from ...numerics import Array
from . import nodes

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
    "Softplus": lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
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
