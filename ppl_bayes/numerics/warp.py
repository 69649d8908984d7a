"""Smooth maps from a law's support onto the real line."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from . import Array, Numbers
from .batches import Batched


@dataclass(frozen=True)
class Warp:
    """The logit, log or inverse sinh that makes a power-law end or tail decay exponentially.

    Roots and integrals are taken in the warped coordinate u, where a point at 1e-200 and a
    spread of 1 around 1e9 are equally easy.
    """

    lower: float
    upper: float
    centre: Numbers = 0.0
    scale: Numbers = 1.0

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

    def of(self, members: Array) -> "Warp":
        """Select from a warp that has a centre or a scale in a row for each member."""
        if not (np.ndim(self.centre) or np.ndim(self.scale)):
            return self
        centre, scale = np.broadcast_arrays(self.centre, self.scale)
        return Warp(self.lower, self.upper, centre.ravel()[members], scale.ravel()[members])


def _inset(end: float, inward: int, nearest: float) -> float:
    return -inward * 1e130 if abs(end) == np.inf else end + inward * max(nearest, abs(end) * 2**-52)


@dataclass(frozen=True)
class Link(Warp):
    """The logit, log or identity that suits a support: the scale on which integrals are worked.

    A value that is too near an end for floating point is an ordinary number on this scale.
    """

    @property
    def is_identity(self) -> bool:
        """Whether the support is the whole line already."""
        return all(self._open)

    def forward(self, x: Array) -> Array:
        """Give u at x."""
        return x if self.is_identity else super().forward(x)

    def inverse(self, u: Array) -> Array:
        """Give x at u."""
        return u if self.is_identity else super().inverse(u)

    def slope(self, x: Array) -> Array:
        """Give dx/du at x."""
        return np.ones(np.shape(x)) if self.is_identity else super().slope(x)

    def log_slope(self, u: Array) -> Array:
        """Give log dx/du at u."""
        match self._open:
            case True, True:
                return np.zeros(np.shape(u))
            case False, True:
                return u
            case True, False:
                return -u
        return np.log(self.upper - self.lower) + special.log_expit(u) + special.log_expit(-u)

    def rounded(self, u: Array) -> tuple[Array, Array]:
        """Give the nearest float inside the support, and how far u lies from it on this scale.

        The distance is 0 but near an end, where floats are sparse or have run out.
        """
        if self.is_identity:
            return u, np.zeros(np.shape(u))
        exact = self.inverse(u)
        x = np.clip(exact, *self.inside(1e-130))
        near = (x != exact) | (self.slope(x) < 1e-7 * np.abs(x))
        return x, np.where(near, u - self.forward(x), 0.0)

    def approaches(self, count: int, back: int = 0) -> list[Array]:
        """Give floats that lead inward from each end, their distances growing fourfold.

        They start where a formula is in its limit but not yet lost in rounding, or ``2**back``
        times as far in.
        """
        found = []
        for bound, last in zip((self.lower, self.upper), self.inside(1e-130), strict=True):
            growth = 2.0 ** (2 * np.arange(count))
            if np.isinf(bound):
                found.append(last / (growth * 2.0**back))
            else:
                found.append(bound + (last - bound) * growth * 2.0 ** (24 if bound else back))
        return found


IDENTITY, LOG, LOGIT = Link(-np.inf, np.inf), Link(0.0, np.inf), Link(0.0, 1.0)


class Map(Protocol):
    """A monotone function on the real line."""

    @property
    def increasing(self) -> bool:
        """Whether it rises."""

    def forward(self, u: Array) -> Array:
        """Give its value."""

    def inverse(self, y: Array) -> Array:
        """Give the point where it has a value, or the nearer infinity if there is none."""

    def log_slope(self, u: Array) -> Array:
        """Give the log of the size of its slope."""


class Unlink(NamedTuple):
    """The map from a link's scale back to the quantity's own."""

    link: Link
    increasing: bool = True

    def forward(self, u: Array) -> Array:
        """Give the quantity."""
        return self.link.inverse(u)

    def inverse(self, y: Array) -> Array:
        """Give its link."""
        return self.link.forward(np.clip(y, self.link.lower, self.link.upper))

    def log_slope(self, u: Array) -> Array:
        """Give the log slope."""
        return self.link.log_slope(u)


class Affine(Batched):
    """The map u → shift + factor u."""

    shift: Numbers
    factor: float

    @property
    def increasing(self) -> bool:
        """Whether it rises."""
        return self.factor > 0

    def forward(self, u: Array) -> Array:
        """Give its value."""
        return self.shift + self.factor * u

    def inverse(self, y: Array) -> Array:
        """Give the point where it has a value."""
        return (y - self.shift) / self.factor

    def log_slope(self, u: Array) -> Array:
        """Give the log of the size of the factor."""
        return np.log(abs(self.factor))
