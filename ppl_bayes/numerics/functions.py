"""Call a user's function on arrays, whether or not it was written for them."""

import inspect
import pickle
import re
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..numerics import Array, Shape
from .tracing import traced

type UserFunction = Callable[..., object]
"""A function that a user wrote, of whatever arguments and for numbers or arrays."""


def arguments_of(role: str, f: UserFunction, names: Collection[Hashable]) -> tuple[str, ...]:
    """Give the parameters that a function asks for by name."""
    if not callable(f):
        raise TypeError(f"{role} must be a function of the parameters, but {role}={f!r}.")
    known = [name for name in names if isinstance(name, str)]
    if len(known) == 1 and _takes_position(f):
        return tuple(known)
    declared = inspect.signature(f).parameters.values()
    if any(p.kind is p.VAR_KEYWORD for p in declared):
        return tuple(known)
    for p in declared:
        if p.name not in known and p.default is p.empty and p.kind is not p.VAR_POSITIONAL:
            raise ValueError(
                f"The arguments of {role} must be among {', '.join(known)}, but it takes "
                f"{p.name!r}. Rename that argument."
            )
    return tuple(p.name for p in declared if p.name in known)


def _takes_position(f: UserFunction) -> bool:
    return isinstance(f, np.ufunc) or inspect.isbuiltin(f)


def call(f: UserFunction, named: Mapping[str, object]) -> object:
    """Call with named arguments, or by position for a function such as ``np.log``."""
    return f(*named.values()) if _takes_position(f) else f(**named)


def describe(f: UserFunction, arguments: Collection[str], trace: bool = False) -> str:
    """Name a function for display: by a lambda's own text, where that can be found.

    Where it cannot, ``trace`` allows a call on symbols to find it.
    """
    name = getattr(f, "__name__", "psi")
    if name == "<lambda>":
        import ast

        name = "psi"
        try:
            source = inspect.getsource(f)
        except (OSError, SyntaxError):
            source = ""
        if source.count("lambda") == 1:
            text = " ".join(source[source.index("lambda") :].split())
            for end in (m.start() for m in re.finditer(r"[,)\]}]|$", text)):
                try:
                    tree: Any = ast.parse(text[:end], mode="eval")
                    return ast.unparse(tree.body.body)
                except (SyntaxError, AttributeError):
                    continue
        if trace and (expression := traced(f, arguments)):
            return expression
    return f"{name}({', '.join(arguments)})" if name == "psi" or _takes_position(f) else name


class Portable:
    """Holds a user's function, and can be pickled even when that is a lambda."""

    recomputed: ClassVar[tuple[str, ...]] = ()
    """Cached attributes to leave out."""

    def __getstate__(self) -> bytes:
        """Give the attributes, pickled by value."""
        import cloudpickle

        return cloudpickle.dumps(
            {k: v for k, v in self.__dict__.items() if k not in self.recomputed}
        )

    def __setstate__(self, state: bytes) -> None:
        """Restore the attributes."""
        self.__dict__.update(pickle.loads(state))


@dataclass(frozen=True)
class Elementwise(Portable):
    """A function that is tried on whole arrays, and called point by point if that fails.

    An argument with more axes than ``shape`` is a vector or matrix at each point.
    """

    f: UserFunction
    names: tuple[str, ...] | None = None  # None passes the arguments by position

    def _call(self, values: Sequence[object]) -> object:
        return (
            self.f(*values)
            if self.names is None
            else call(self.f, dict(zip(self.names, values, strict=True)))
        )

    def __call__(self, *values: Array, shape: Shape | None = None) -> Array:
        """Give the function's value at each point."""
        if shape is None:
            values = tuple(np.broadcast_arrays(*values))
            shape = values[0].shape
        axes = range(len(shape))
        vectors = any(v.ndim > len(shape) for v in values)
        if all(v.dtype != object for v in values):
            try:
                # With the points' axes last, `b[0]` is the first element at every point.
                moved = [
                    np.array(np.moveaxis(v, axes, [a - len(shape) for a in axes]))[()]
                    for v in values
                ]
                whole = np.asarray(self._call(moved))
                probes = (
                    [np.unravel_index(i, shape) for i in (0, whole.size - 1)] if vectors else []
                )
                if whole.shape == shape and all(
                    np.allclose(whole[i], self._one(values, i), 1e-9, 0) for i in probes
                ):
                    return _plain(whole)
            except (TypeError, ValueError, IndexError, KeyError, ArithmeticError):
                pass  # a real fault is raised again below
        each = [self._one(values, index) for index in np.ndindex(shape)]
        if wrong := [value for value in each[:1] if np.ndim(value) or value is None]:
            raise ValueError(
                f"The function must give one value at each point, but it gave {wrong[0]!r}. "
                "Ask for one quantity at a time."
            )
        return _plain(np.array(each).reshape(shape))

    def _one(self, values: Sequence[Array], index: tuple[int | np.intp, ...]) -> Any:
        try:
            return self._call([v[index] for v in values])
        except ArithmeticError:
            return np.nan
        except ValueError as error:  # `math` raises where NumPy gives nan
            if "domain" in str(error) or "expected a" in str(error):
                return np.nan
            raise


def _plain(values: Array) -> Array:
    if values.dtype.kind in "US":
        return values.astype(object)
    return values.astype(int) if values.dtype == bool else values
