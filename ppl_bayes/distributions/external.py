"""SciPy's and PreliZ's distributions, as this library's."""

from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np

from ..formatting import brief
from ..numerics import Array, Shape, quiet
from .distribution import Distribution
from .finite import Finite
from .univariate import Univariate

_MOST_VALUES = 1_000_000
# SciPy's newer classes have other names for the same methods.
_NEWER = {
    "sf": "ccdf",
    "ppf": "icdf",
    "isf": "iccdf",
    "std": "standard_deviation",
    "logpmf": "logpdf",
}


class External(Univariate):
    """Another library's one-dimensional distribution."""

    source: Any
    _fields = ("source",)
    _noise = 1e-11

    def _call(self, method: str, *args: Array) -> Array:
        found = getattr(self.source, method, None) or getattr(self.source, _NEWER[method])
        return np.asarray(found(*args), dtype=float)[()]

    @cached_property
    def _integer(self) -> bool:
        source = self.source
        if hasattr(source, "kind"):
            return bool(source.kind == "discrete")
        return not hasattr(source, "pdf") or any(
            "Discrete" in c.__name__ for c in type(source).__mro__
        )

    @cached_property
    def _ends(self) -> tuple[Array, Array]:
        support = self.source.support
        lower, upper = support() if callable(support) else support
        return np.asarray(lower, float), np.asarray(upper, float)

    @cached_property
    def _support(self) -> tuple[float, float]:
        return float(self._ends[0].min()), float(self._ends[1].max())

    @cached_property
    def batch_shape(self) -> Shape:
        """The shape of its parameters."""
        return np.shape(self._call("cdf", 0.5))

    def _logpdf(self, x: Array) -> Array:
        log = self._call("logpmf" if self._integer else "logpdf", x)
        return np.where((x >= self._ends[0]) & (x <= self._ends[1]), np.fmax(log, -np.inf), -np.inf)

    def _tails(self, x: Array) -> tuple[Array, Array]:
        return self._call("cdf", x), self._call("sf", x)

    def _ppf(self, p: Array) -> Array:
        return self._call("ppf", p)

    def _isf(self, q: Array) -> Array:
        return self._call("isf", q)

    def _mean(self) -> Array:
        return self._call("mean")

    def _std(self) -> Array:
        return self._call("std")

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        if hasattr(self.source, "rvs"):
            return np.asarray(self.source.rvs(size=shape, random_state=rng))
        return super()._rvs(shape, rng)

    def _title(self) -> str:
        source = self.source
        if not hasattr(source, "kwds"):
            return str(source).replace("\x1b[1m", "").replace("\x1b[0m", "")
        listed = [*map(brief, source.args), *(f"{k}={brief(v)}" for k, v in source.kwds.items())]
        return f"{source.dist.name}({', '.join(listed)})"


def as_distribution(name: str, law: Any) -> Distribution:
    """Take one of ours as it is, and wrap a frozen SciPy or PreliZ distribution."""
    if isinstance(law, Distribution):
        return law
    if type(law).__name__ in ("rv_histogram", "rv_sample"):  # these have no parameters to set
        law = law.freeze()
    unfrozen = hasattr(law, "freeze") or not getattr(law, "is_frozen", True)
    if isinstance(law, type) or unfrozen or not (hasattr(law, "cdf") and hasattr(law, "support")):
        raise TypeError(
            f"{name} must be a distribution with its parameters set, but {name}={law!r}. Pass one "
            "such as pb.Beta(2, 8), or a one-dimensional one from SciPy or PreliZ."
        )
    return External._of(law)


@quiet
def as_prior(name: str, law: Any) -> Distribution:
    """Do the same for a prior, whose discrete values are listed so that it updates exactly."""
    law = as_distribution(name, law)
    if isinstance(law, External):
        if law.batch_shape or np.isnan(law._support).any():
            raise ValueError(
                f"{name} must have one valid value for each of its parameters, but it is {law!r}. "
                "For a batch of priors, use this library's own distributions."
            )
        law = External._of(deepcopy(law.source))  # PreliZ's can be changed in place
    if not (isinstance(law, Univariate) and law._integer):
        return law
    plain, (lower, upper) = law._plain, law._plain._support
    family = getattr(law.source, "dist", None) if isinstance(law, External) else None
    if family is not None and hasattr(family, "xk"):  # SciPy's own list of values
        values = family.xk + (lower - family.xk[0])
    else:
        if upper - lower > 1000:
            lower, upper = max(lower, plain._ppf(1e-15) - 200), min(upper, plain._isf(1e-15) + 200)
        if not upper - lower < _MOST_VALUES:
            raise ValueError(
                f"A discrete {name} must have at most {_MOST_VALUES:,} values, but {law!r} runs "
                f"from {lower:g} to {upper:g}. Use a continuous one."
            )
        values = np.arange(lower, upper + 1)
    return Finite._weighted(values, plain._logpdf(values))._dressed()
