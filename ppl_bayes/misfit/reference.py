"""A discrepancy's law: simulated for a small sample, and from exact moments for a large one."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..distributions.continuous import Gamma, Normal
from ..distributions.counts import Poisson
from ..distributions.derived import Power
from ..distributions.univariate import Univariate
from ..inputs.rules import fixed
from ..numerics import Array, Shape
from ..numerics.batches import chunks

MOST_SIMULATED = 1_000
"""The most random numbers that one simulated data set may take."""


def simulate(draw: Callable[[int, np.random.Generator], Array], cost: float) -> Array:
    """Draw a statistic as often as its cost allows, in blocks that stay in the cache."""
    rng, count = fixed(), int(np.clip(2e6 // cost, 4_000, 20_000))
    return np.concatenate(
        [draw(len(block), rng) for block in chunks((count,), 1 + 2**16 // int(cost))]
    )


class Matched(Univariate):
    """The law of ``shift + scale * base``, chosen to have a statistic's first three moments."""

    base: Univariate
    shift: float
    scale: float
    _fields = ("base", "shift", "scale")
    method = "large-sample law with the exact first three moments"

    @classmethod
    def _like(cls, base: Univariate, mean: float, std: float) -> "Matched":
        scale = std / base._std()
        return cls._of(base, float(mean - scale * base._mean()), float(scale))

    def _inward(self, x: Array) -> Array:
        z = (x - self.shift) / self.scale
        return np.maximum(np.round(z), 0) if self.base._integer else z

    @cached_property
    def _support(self) -> tuple[float, float]:
        lower, upper = self.shift + self.scale * np.array(self.base._support)
        return lower, upper

    def _logpdf(self, x: Array) -> Array:
        return self.base._logpdf(self._inward(x)) - np.log(self.scale)

    def _tails(self, x: Array) -> tuple[Array, Array]:
        return self.base._tails(self._inward(x))

    def _invert(self, p: Array, q: Array) -> Array:
        return self.shift + self.scale * np.where(p < q, self.base._ppf(p), self.base._isf(q))

    def _p_value(self, x: Array) -> Array:
        # An approximation cannot vouch for a smaller p-value than a simulation could.
        return np.maximum(self.base._p_value(self._inward(x)), 1e-6)

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self.shift + self.scale * self.base._rvs(shape, rng)

    def _title(self) -> str:
        return f"{self.shift:.6g} + {self.scale:.6g} * {self.base!r}"


def matched(mean: float, variance: float, third: float = 0.0, counts: bool = False) -> Matched:
    """Give a law with these central moments.

    A sum over sparse ``counts`` is nearly Poisson, and over dense ones nearly gamma. A sum of
    powers of continuous values has a longer tail, like an inverse gamma's (Anscombe and Glynn).
    """
    skew, one = np.float64(third / variance**1.5), np.float64(1)
    base: Univariate
    if skew < 1e-3:
        base = Normal._of(0 * one, one)
    elif counts:
        base = Poisson._of(skew**-2) if skew > 0.15 else Gamma._of(4 / skew**2, one)
    else:
        base = Power._of(Gamma._of(3 + 4 / skew * (2 / skew + np.sqrt(1 + 4 / skew**2)), one), -1.0)
    return Matched._like(base, mean, np.sqrt(variance))
