"""A monotone function of one quantity, by change of variables."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..numerics import Array, Function, Shape
from ..numerics.batches import lead, pick
from ..numerics.quadrature import Integrand
from ..numerics.roots import root
from ..numerics.warp import Warp
from .mixture import mix
from .ordering import Line, Ordering
from .region import Region
from .univariate import HPD, Univariate

_HALVINGS = 0.5 ** np.arange(1, 25)
_OUTWARD = np.cumsum(0.5 * 1.25 ** np.arange(22))


@dataclass(frozen=True, eq=False)
class Monotone:
    """A user's monotone function, with its inverse and its slope found numerically."""

    function: Function
    warp: Warp
    increasing: bool
    grid: Array
    images: Array
    atoms: Array

    @classmethod
    def on(cls, function: Function, law: Univariate) -> Self | None:
        """Give the function if it is monotone on the support, and not flat in the law's bulk."""
        atoms, _, line = law._parts()
        if line is None or line._integer:
            return None
        size = int(np.prod(line.batch_shape))
        some = np.linspace(0, size - 1, min(size, 20)).astype(int)
        laws = [line._take(line.batch_shape, i) for i in some]
        warp = replace(
            laws[0]._warp,
            lower=float(np.min(law._support[0])),
            upper=float(np.max(law._support[1])),
        )
        bulk = np.concatenate(
            [each._ppf(np.linspace(1e-3, 1 - 1e-3, 400 // len(laws))) for each in laws]
        )
        steps = warp.forward(np.clip(np.median(bulk), *warp.inside())) + np.append(
            -_OUTWARD, _OUTWARD
        )
        grid = np.concatenate(
            [
                bulk,
                laws[0]._body(),
                warp.inverse(steps),
                warp.inside(),
                atoms._values if atoms else [],
            ]
        )
        grid = np.unique(np.clip(grid[~np.isnan(grid)], *warp.inside()))
        images = function(grid)
        if images.dtype.kind != "f":
            return None
        # Far out, a formula such as exp(x) / (1 + exp(x)) overflows to nan.
        defined = ~np.isnan(images)
        if not defined[(np.abs(grid) < 700) | (grid >= bulk.min()) & (grid <= bulk.max())].all():
            return None
        grid, images = grid[defined], images[defined]
        sign = np.sign(images[-1] - images[0])
        rise, size = sign * np.diff(images), np.abs(images[1:])
        in_bulk = (grid[:-1] >= bulk.min()) & (grid[1:] <= bulk.max())
        in_bulk &= np.diff(grid) > 1e-6 * warp.slope(grid[1:])
        if abs(sign) != 1 or (rise < -1e-14 * size).any() or not (rise[in_bulk] > 0).all():
            return None
        images = sign * np.maximum.accumulate(sign * images)
        return cls(function, warp, bool(sign > 0), grid, images, atoms._numbers if atoms else ())

    def forward(self, x: Array) -> Array:
        """Give the function; where its formula fails at an end of the support, its limit."""
        y = self.function(np.asarray(x, float))
        return np.where(
            np.isnan(y), np.where(x <= self.grid[0], self.images[0], self.images[-1]), y
        )

    def inverse(self, y: Array) -> Array:
        """Give the x that maps to y, or the nearer end of the support if there is none."""
        sign = 1 if self.increasing else -1
        after = np.clip(np.searchsorted(sign * self.images, sign * y), 1, len(self.grid) - 1)
        ends = self.warp.forward(self.grid[after - 1]), self.warp.forward(self.grid[after])
        x = self.warp.inverse(root(lambda u: self.forward(self.warp.inverse(u)) - y, *ends))
        for atom in self.atoms:  # a root is only near a point mass, which is not enough
            x = np.where(np.abs(self.forward(atom) - y) <= 1e-13 * np.abs(y), atom, x)
        x = np.where(sign * y >= sign * self.images[-1], self.warp.upper, x)
        return np.where(sign * y <= sign * self.images[0], self.warp.lower, x)

    @cached_property
    def support(self) -> tuple[float, float]:
        """The image of the support."""
        lower, upper = np.sort(self.forward(np.array([self.warp.lower, self.warp.upper])))
        return lower, upper

    def _differenced(self, x: Array) -> tuple[Array, Array]:
        """Give the slope and its relative error, by Richardson's method at the best step."""
        steps = self.warp.slope(x) * lead(_HALVINGS, np.ndim(x))
        high, low = self.function(x + steps), self.function(x - steps)
        slopes = (high - low) / ((x + steps) - (x - steps))
        for order in (4, 16, 64):
            slopes = slopes[1:] + np.diff(slopes, axis=0) / (order - 1)
        rounding = 2e-16 * (np.abs(high) + np.abs(low)) / steps
        errors = np.fmin(
            (np.abs(np.diff(slopes, axis=0)) + rounding[4:]) / np.abs(slopes[1:]), np.inf
        )
        best = errors.argmin(axis=0)
        return np.abs(pick(slopes[1:], best)), pick(errors, best)

    @cached_property
    def _trusted(self) -> tuple[Array, Array]:
        """The range of u where rounding leaves a slope to measure, and its trend at each end."""
        u = self.warp.forward(self.grid)
        errors = self._differenced(self.grid)[1]
        sound = u[errors < max(1e-8, 100 * np.median(errors))]
        ends = np.array([sound[0], sound[-1]])
        inward = ends + np.array([1, -1]) * min(1.0, np.ptp(ends) / 4)
        outer, inner = np.log(self._differenced(self.warp.inverse(np.array([ends, inward])))[0])
        trend = (outer - inner) / (ends - inward)
        return ends, np.where(np.abs(trend) < 1e-6, 0.0, trend)

    def log_slope(self, x: Array) -> Array:
        """Give log |dy/dx|, continued as a power law where the function is lost in rounding."""
        (first, last), trend = self._trusted
        u = self.warp.forward(np.clip(x, *self.warp.inside()))
        held = np.clip(u, first, last)
        log = np.log(self._differenced(np.where(held == u, x, self.warp.inverse(held)))[0])
        return log + (u - held) * np.where(u < held, trend[0], trend[1])

    def image(self, law: Univariate) -> Univariate:
        """Give the law of the function."""
        atoms, log_odds, line = law._parts()
        if not line:
            assert atoms
            return atoms._mapped(self.forward)
        moved = Transformed._of(line, self)
        return (
            mix([atoms._mapped(self.forward), moved], [log_odds / 2, -log_odds / 2])
            if atoms
            else moved
        )


class Transformed(Univariate):
    """The law of a monotone function. Its level sets are found on the base's own scale."""

    base: Univariate
    map: Monotone
    _fields = ("base", "map")
    _noise = 1e-8
    method = "change of variables"

    @property
    def _support(self) -> tuple[Array, Array]:
        ends = np.sort(self.map.forward(np.array(self.base._support, float)))
        return ends[0], ends[1]

    def _height(self, x: Array) -> Array:
        """Give the log density at the image of x."""
        x = np.clip(x, *self.base._inside())
        return self.base._logpdf(x) - self.map.log_slope(x)

    def _logpdf(self, y: Array) -> Array:
        lower, upper = self._support
        return np.where((y >= lower) & (y <= upper), self._height(self.map.inverse(y)), -np.inf)

    def _tails(self, y: Array) -> tuple[Array, Array]:
        below, beyond = self.base._tails(self.map.inverse(y))
        return (below, beyond) if self.map.increasing else (beyond, below)

    def _log_closed(self, a: Array, b: Array) -> Array:
        a, b = self.map.inverse(a), self.map.inverse(b)
        return self.base._log_closed(np.minimum(a, b), np.maximum(a, b))

    def _ppf(self, p: Array) -> Array:
        return self.map.forward(self.base._ppf(p) if self.map.increasing else self.base._isf(p))

    def _isf(self, q: Array) -> Array:
        return self.map.forward(self.base._isf(q) if self.map.increasing else self.base._ppf(q))

    def _body(self) -> Array:
        return self.map.forward(self.base._body())

    def _grid(self) -> Array:
        return self.map.forward(self.base._grid())

    @cached_property
    def _pulled_back(self) -> Ordering:
        return Ordering(Line.scanned(self.base, self._height, self.base._grid(), self._noise))

    def _p_value(self, y: Array) -> Array:
        return self._pulled_back.at_most(self._logpdf(y))

    def _mode(self) -> Array:
        return self.map.forward(self._pulled_back.top())

    def _hpd(self, prob: float) -> Region:
        return self._pulled_back.holding(prob, HPD)._mapped(self.map.forward, self.map.increasing)

    def _log_expect(self, log_f: Integrand, count: int, hints: Array = None) -> Array:
        return self.base._log_expect(lambda x, i: log_f(self.map.forward(x), i), count)

    def _nodes(self, size: int, reach: float = 7.0) -> tuple[Array, Array]:
        values, weights = self.base._nodes(size, reach)
        return self.map.forward(values), weights

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self.map.forward(self.base._rvs(shape, rng))

    def _title(self) -> str:
        return f"A monotone function of {self.base!r}"
