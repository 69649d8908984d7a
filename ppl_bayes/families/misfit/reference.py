"""A discrepancy's law: simulated for a small sample, and from exact moments for a large one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, lru_cache, wraps
from typing import cast

import numpy as np
from numpy.random import Generator
from scipy import optimize, special

from ...laws.formulas.closed_form import ClosedForm
from ...laws.formulas.continuous import Gamma, Normal
from ...laws.formulas.counts import Poisson
from ...laws.univariate import Univariate
from ...numerics import ALL, Array, Numbers, Shape, scalar
from ...numerics.batches import chunks
from ...numerics.estimate import fixed

MOST_SIMULATED = 1_000
"""The most random numbers that one simulated data set may take."""

_EFFORT = ContextVar("effort", default=(2e6, 20_000))  # the most random numbers, and replicates


def simulate(draw: Callable[[int, Generator], Array], cost: float) -> Array:
    """Draw a statistic as often as its cost allows, in blocks that stay in the cache."""
    rng, (numbers, most) = fixed(), _EFFORT.get()
    count = int(np.clip(numbers // cost, 4_000, most))
    blocks = chunks((count,), 1 + 2**16 // int(cost))
    return np.concatenate([draw(len(block), rng) for block in blocks])


@contextmanager
def more_replicates() -> Iterator[None]:
    """Simulate up to ten times as much, to settle a close call."""
    usual = _EFFORT.set((8e6, 200_000))
    try:
        yield
    finally:
        _EFFORT.reset(usual)


def remembered[F: Callable[..., object]](find: F) -> F:
    """Keep the laws that a function simulates, apart for each number of replicates."""
    kept = lru_cache(maxsize=64)(lambda _, *arguments: find(*arguments))
    return cast("F", wraps(find)(lambda *arguments: kept(_EFFORT.get(), *arguments)))


class Matched(Univariate):
    """The law of ``shift + scale * base``, chosen to have a statistic's first three moments."""

    base: Univariate
    shift: float
    scale: float
    method = "large-sample distribution with the exact first three moments"

    @classmethod
    def like(cls, base: Univariate, mean: Numbers, std: Numbers) -> "Matched":
        """Move and scale a law to this mean and standard deviation."""
        scale = std / base.std()
        return cls(base, float(mean - scale * base.mean()), float(scale))

    def _inward(self, x: Array) -> Array:
        z = (x - self.shift) / self.scale
        return np.maximum(np.round(z), 0) if self.base.integer else z

    @cached_property
    def support(self) -> tuple[float, float]:
        lower, upper = self.shift + self.scale * np.array(self.base.support)
        return lower, upper

    def logpdf(self, x: Array) -> Array:
        return self.base.logpdf(self._inward(x)) - np.log(self.scale)

    def tails(self, x: Array) -> tuple[Array, Array]:
        return self.base.tails(self._inward(x))

    def invert(self, p: Array, q: Array) -> Array:
        return self.shift + self.scale * np.where(p < q, self.base.ppf(p), self.base.isf(q))

    def p_value(self, x: Array) -> Array:
        # An approximation cannot vouch for a smaller p-value than a simulation could.
        return np.maximum(self.base.p_value(self._inward(x)), 1e-6)

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return self.shift + self.scale * self.base.draw(shape, rng)

    def __repr__(self) -> str:
        return f"{self.shift:.6g} + {self.scale:.6g} * {self.base!r}"


class JohnsonSU(ClosedForm):
    """The law of sinh(``shift + scale * Z``), for a standard normal Z (Johnson, 1949)."""

    shift: Array
    scale: Array

    @classmethod
    def skewed(cls, skew: Numbers) -> "JohnsonSU":
        """Give the one with this skewness, and an excess kurtosis of 2.45 times its square.

        The ratio is near 2.5 for normal values' kurtosis and exponential ones' sum of squares.
        """
        shift = scalar(0.75)

        def excess(scale: float) -> float:
            w = np.exp(scale**2)
            waves = w * (w + 2) * np.sinh(3 * shift) + 3 * np.sinh(shift)
            third = np.sqrt(w * (w - 1) / 2) * waves
            return third / (w * np.cosh(2 * shift) + 1) ** 1.5 - skew

        return cls(shift, scalar(optimize.brentq(excess, 0, 3)))

    def _score(self, x: Array) -> Array:
        return (np.arcsinh(x) - self.shift) / self.scale

    def logpdf(self, x: Array) -> Array:
        return -(self._score(x) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * self.scale * np.hypot(1, x))

    def tails(self, x: Array) -> tuple[Array, Array]:
        return special.ndtr(self._score(x)), special.ndtr(-self._score(x))

    def ppf(self, p: Array) -> Array:
        return np.sinh(self.shift + self.scale * special.ndtri(p))

    def isf(self, q: Array) -> Array:
        return np.sinh(self.shift - self.scale * special.ndtri(q))

    def turn(self) -> tuple[Array, Array]:
        peak = optimize.brentq(lambda u: u - self.shift + self.scale**2 * np.tanh(u), 0, self.shift)
        return np.sinh(peak), ALL

    def mean(self) -> Array:
        return np.exp(self.scale**2 / 2) * np.sinh(self.shift)

    def std(self) -> Array:
        stretch = np.exp(self.scale**2) * np.cosh(2 * self.shift) + 1
        return np.sqrt(np.expm1(self.scale**2) * stretch / 2)


def matched(
    mean: Numbers, variance: Numbers, third: Numbers = 0.0, counts: bool = False
) -> Matched:
    """Give a law with these central moments.

    A sum over sparse ``counts`` is nearly Poisson, and over dense ones nearly gamma. A sum of
    powers of continuous values has longer tails.
    """
    skew, one = scalar(third / variance**1.5), scalar(1)
    base: Univariate
    if skew < 1e-3:
        base = Normal(0 * one, one)
    elif counts:
        base = Poisson(skew**-2) if skew > 0.15 else Gamma(4 / skew**2, one)
    else:
        base = JohnsonSU.skewed(skew)
    return Matched.like(base, mean, np.sqrt(variance))
