"""A smooth map from a law's support onto the real line."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from . import Array


@dataclass(frozen=True)
class Warp:
    """The logit, log or inverse sinh that makes a power-law end or tail decay exponentially.

    Roots and integrals are taken in the warped coordinate u, where a point at 1e-200 and a
    spread of 1 around 1e9 are equally easy.
    """

    lower: float
    upper: float
    centre: Array = 0.0
    scale: Array = 1.0

    @property
    def _open(self) -> tuple[bool, bool]:
        return bool(self.lower == -np.inf), bool(self.upper == np.inf)

    def forward(self, x: Array) -> Array:
        """Give u at x."""
        match self._open:
            case True, True:
                return np.arcsinh((x - self.centre) / self.scale)
            case False, True:
                return np.log((x - self.lower) / self.scale)
            case True, False:
                return -np.log((self.upper - x) / self.scale)
        return np.log((x - self.lower) / (self.upper - x))

    def inverse(self, u: Array) -> Array:
        """Give x at u."""
        match self._open:
            case True, True:
                return self.centre + self.scale * np.sinh(u)
            case False, True:
                return self.lower + self.scale * np.exp(u)
            case True, False:
                return self.upper - self.scale * np.exp(-u)
        inset = (self.upper - self.lower) * special.expit(-np.abs(u))
        return np.where(u < 0, self.lower + inset, self.upper - inset)

    def slope(self, x: Array) -> Array:
        """Give dx/du at x."""
        match self._open:
            case True, True:
                return np.hypot(self.scale, x - self.centre)
            case False, True:
                return x - self.lower
            case True, False:
                return self.upper - x
        return (x - self.lower) * ((self.upper - x) / (self.upper - self.lower))

    def inside(self, nearest: float = 1e-300) -> tuple[float, float]:
        """Give the outermost points at which a density can still be evaluated."""
        return _inset(self.lower, 1, nearest), _inset(self.upper, -1, nearest)


def _inset(end: float, inward: int, nearest: float) -> float:
    return -inward * 1e130 if abs(end) == np.inf else end + inward * max(nearest, abs(end) * 2**-52)
