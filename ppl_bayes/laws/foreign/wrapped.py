"""A SciPy or PreliZ distribution behind this library's methods, taken at its word."""

import io
import pickle
from collections.abc import Callable
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np
from numpy.random import Generator

from ...numerics import Array, Shape
from ...numerics.text import brief
from ..univariate import Univariate

type Source = Any
"""A frozen SciPy distribution, one of SciPy's newer classes, or PreliZ's. They share no type."""

# SciPy's newer classes have other names for the same methods, and PreliZ's masses are densities.
_OTHER_NAMES = {
    "sf": "ccdf",
    "ppf": "icdf",
    "isf": "iccdf",
    "std": "standard_deviation",
    "logpmf": "logpdf",
}


def kind_of(source: Source) -> str:
    """Give the name of a frozen SciPy distribution's family, or else of the class."""
    return str(source.dist.name if hasattr(source, "kwds") else type(source).__name__)


def parameters_of(frozen: Source) -> dict[str, Array]:
    """Give a frozen SciPy distribution's arguments by name."""
    names = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    return dict(zip(names, frozen.args, strict=False)) | frozen.kwds


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps SciPy's distributions whole.

    Left to itself, pickle turns ``Normal`` into a standard normal and ``poisson_binom`` into a
    batch, and loses the properties that a newer class gains from its first instance.
    """

    def reducer_override(self, value: Source) -> object:
        if type(value).__name__ == "poisson_binomial_frozen":
            return _poisson_binom, (value.args, value.kwds)
        if not hasattr(type(value), "iccdf"):
            return super().reducer_override(value)
        gained = {k: v for k, v in vars(type(value)).items() if isinstance(v, property)}
        gained = {k: v for k, v in gained.items() if k in getattr(value, "_parameters", ())}
        return _blank, (type(value), gained), vars(value)


def _poisson_binom(args: tuple[Array, ...], kwds: dict[str, Array]) -> Source:
    from scipy import stats

    return stats.poisson_binom(*args, **kwds)


def _blank(kind: type, properties: dict[str, property]) -> object:
    for name in properties.keys() - vars(kind).keys():
        setattr(kind, name, properties[name])
    return object.__new__(kind)


def pickled(value: object) -> bytes:
    """Pickle anything that holds another library's distribution."""
    _Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


class External(Univariate):
    """Another library's one-dimensional distribution."""

    source: Source
    noise = 1e-11

    def __reduce__(self) -> tuple[Callable[..., "External"], tuple[type, bytes]]:
        """Pickle and copy the source in the way that keeps its law."""
        return _restored, (type(self), pickled(self.source))

    def _method(self, name: str) -> Callable[..., Array]:
        return getattr(self.source, name, None) or getattr(self.source, _OTHER_NAMES[name])

    def _call(self, name: str, x: Array) -> Array:
        x = np.asarray(x, float)
        if self.batch_shape:
            return np.asarray(self._method(name)(x), float)
        # PreliZ compiles each method anew for each pattern of axes, so it is given just one.
        # Unless some point is invalid, SciPy works out a law's constant anew for each point.
        flat = np.append(x, np.nan if hasattr(self.source, "kwds") else x.flat[:1])
        return np.asarray(self._method(name)(flat), float)[: x.size].reshape(x.shape)[()]

    @cached_property
    def integer(self) -> bool:
        source = self.source
        if hasattr(source, "kind"):
            return bool(source.kind == "discrete")
        return not hasattr(source, "pdf") or any(
            "Discrete" in c.__name__ for c in type(source).__mro__
        )

    @cached_property
    def _ends(self) -> tuple[Array, Array]:
        support = self.source.support
        lower, upper = np.broadcast_arrays(*(support() if callable(support) else support))
        # SciPy scales and shifts a standard law's ends, so a cut at 0 or 1 may round past it.
        shift = parameters_of(self.source).get("loc", 0) if hasattr(self.source, "kwds") else 0
        ends, whole = np.array([lower, upper], float), np.array([np.ceil(lower), np.floor(upper)])
        lower, upper = np.where(np.isclose(ends, whole, 5e-16, 1e-15 * np.abs(shift)), whole, ends)
        return np.asarray(lower), np.asarray(upper)

    @cached_property
    def support(self) -> tuple[float, float]:
        return float(self._ends[0].min()), float(self._ends[1].max())

    @cached_property
    def batch_shape(self) -> Shape:
        """The shape of its parameters."""
        if not any(map(np.ndim, getattr(self.source, "params", [[]]))):
            return ()
        return np.shape(self.source.cdf(0.5))

    def logpdf(self, x: Array) -> Array:
        log = self._call("logpmf" if self.integer else "logpdf", x)
        return np.where((x >= self._ends[0]) & (x <= self._ends[1]), np.fmax(log, -np.inf), -np.inf)

    def tails(self, x: Array) -> tuple[Array, Array]:
        below, above = x < self._ends[0], x >= self._ends[1]
        return (
            np.where(below | above, above, self._call("cdf", x))[()],
            np.where(below | above, below, self._call("sf", x))[()],
        )

    def ppf(self, p: Array) -> Array:
        return np.clip(self._call("ppf", p), *self._ends)

    def isf(self, q: Array) -> Array:
        return np.clip(self._call("isf", q), *self._ends)

    def mean(self) -> Array:
        return np.asarray(self._method("mean")(), float)[()]

    def std(self) -> Array:
        return np.asarray(self._method("std")(), float)[()]

    def draw(self, shape: Shape, rng: Generator) -> Array:
        if hasattr(self.source, "rvs"):
            return np.asarray(self.source.rvs(size=shape, random_state=rng))
        return super().draw(shape, rng)

    def __repr__(self) -> str:
        source = self.source
        if not hasattr(source, "kwds"):
            return str(source).replace("\x1b[1m", "").replace("\x1b[0m", "")
        listed = [*map(brief, source.args), *(f"{k}={brief(v)}" for k, v in source.kwds.items())]
        return f"{source.dist.name}({', '.join(listed)})"


def _restored(kind: type[External], source: bytes) -> External:
    return kind(pickle.loads(source))
