"""A density known only up to a constant, made exact by quadrature."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from ..numerics import Array, Function, Shape
from ..numerics.quadrature import NODES, integrate
from ..numerics.warp import Warp
from .univariate import Univariate

_FAR = 1e-5  # a tail smaller than this is integrated by itself, to keep its relative precision


class _Table(NamedTuple):
    """The density in the warped coordinate, as a Chebyshev series on each panel."""

    log_total: float
    left: Array
    half: Array
    density: Array  # (term, panel), per unit of the panel's own coordinate
    area: Array  # its antiderivative
    before: Array  # the probability to the left of each panel


class Tilted(Univariate):
    """The law with density ∝ prior(x) exp(log_likelihood(x)), for any continuous prior."""

    prior: Univariate
    log_likelihood: Function
    peak: float  # where the likelihood is greatest
    _fields = ("prior", "log_likelihood", "peak")
    _noise = 1e-10
    method = "quadrature"

    @property
    def _support(self) -> tuple[float, float]:
        return self.prior._support

    def _log_kernel(self, x: Array, _: Array = None) -> Array:
        return np.fmax(self.prior._logpdf(x) + self.log_likelihood(x), -np.inf)

    def _tabulated(self, warp: Warp, knots: Array) -> _Table:
        (log_total,), panels, ends = integrate(self._log_kernel, warp, knots[None], 1e-11)
        panels = panels.where(np.argsort(panels.left))
        half = (panels.right - panels.left) / 2
        density = panels.series.T * np.exp(panels.height - log_total) * half
        area = chebyshev.chebint(density, lbnd=-1)
        before = np.cumsum([np.exp(ends[0, 0] - log_total), *area.sum(axis=0)[:-1]])
        return _Table(log_total, panels.left, half, density, area, before)

    @cached_property
    def _fitted(self) -> tuple[Warp, Array, _Table]:
        """The warp, the first knots and the table."""
        warp = self.prior._warp
        knots = np.append(
            self.prior._first_knots, np.clip(np.fmax(self.peak, -1e130), *self._support)
        )
        table = self._tabulated(warp, knots)
        low, middle, high = warp.inverse(self._solve(table, np.array([0.16, 0.5, 0.84])))
        if np.isinf(self._support).all() and 0 < high - low < 1e-3 * warp.slope(middle):
            # A posterior far narrower than its prior needs a coordinate of its own.
            warp = Warp(warp.lower, warp.upper, middle, high - low)
            knots = np.concatenate([knots, warp.inverse(np.arange(-8.0, 9))])
            table = self._tabulated(warp, knots)
        return warp, knots, table

    @property
    def _warp(self) -> Warp:
        return self._fitted[0]

    @property
    def _log_total(self) -> float:
        """The log of the prior mean of the likelihood."""
        return self._fitted[2].log_total

    def _logpdf(self, x: Array) -> Array:
        return self._log_kernel(x) - self._log_total

    def _tails(self, x: Array) -> tuple[Array, Array]:
        warp, _, table = self._fitted
        x = np.clip(x, *self._support)
        u = warp.forward(x)
        panel = np.clip(np.searchsorted(table.left, u) - 1, 0, len(table.left) - 1)
        t = np.clip((u - table.left[panel]) / table.half[panel] - 1, -1, 1)
        below = np.array(table.before[panel] + chebyshev.chebval(t, table.area[:, panel], False))
        beyond = np.array(1 - below)
        for side, (tail, other) in enumerate(((below, beyond), (beyond, below))):
            if (far := np.flatnonzero((tail < _FAR) | (x == self._support[side]))).size:
                tail.flat[far] = self._far_tail(np.ravel(x)[far], side)
                other.flat[far] = 1 - tail.flat[far]
        return below, beyond

    def _far_tail(self, x: Array, side: int) -> Array:
        """Give the lower or upper tail, by adding up the integrals between neighbouring points."""
        warp, knots, table = self._fitted
        sign = 1 - 2 * side
        marks = sign * np.append(knots, warp.inverse(table.left))
        cuts = np.union1d(sign * x, marks[marks < np.max(sign * x)])
        gaps = sign * np.column_stack([cuts[:-1], cuts[1:]])
        logs = integrate(self._log_kernel, warp, gaps).log_value - table.log_total
        return np.append(0.0, np.cumsum(np.exp(logs)))[np.searchsorted(cuts, sign * x)]

    @staticmethod
    def _solve(table: _Table, p: Array) -> Array:
        """Give the quantiles' warped coordinates, by Newton's method inside each one's panel."""
        steps = table.before[:, None] + chebyshev.chebval(NODES, table.area)
        place = np.interp(p, np.maximum.accumulate(steps.ravel()), np.arange(steps.size))
        panel = np.minimum((place + 0.5) // len(NODES), len(steps) - 1).astype(int)
        t = np.interp(place - panel * len(NODES), np.arange(len(NODES)), NODES)
        area, density = table.area[:, panel], table.density[:, panel]
        for _ in range(4):
            excess = table.before[panel] + chebyshev.chebval(t, area, False) - p
            step = excess / chebyshev.chebval(t, density, False)
            t = np.clip(t - np.where(np.abs(step) < 0.1, step, 0.0), -1, 1)
        return table.left[panel] + table.half[panel] * (t + 1)

    def _rough_ppf(self, p: Array) -> Array:
        return self._warp.inverse(self._solve(self._fitted[2], p))

    def _invert(self, p: Array, q: Array) -> Array:
        x, far = np.array(self._rough_ppf(p)), np.minimum(p, q) < _FAR / 10
        if far.any():
            x[far] = super()._invert(np.asarray(p)[far], np.asarray(q)[far])
        return x

    def _body(self) -> Array:
        warp, _, table = self._fitted
        after = np.append(table.before[1:], 1.0)
        used = (after > 1e-15) & (table.before < 1 - 1e-14) & (after - table.before > 1e-16)
        return warp.inverse(
            (table.left + table.half * np.arange(0, 2.1, 0.25)[:, None])[:, used].ravel()
        )

    def _nodes(self, size: int, reach: float = 7.0) -> tuple[Array, Array]:
        return self._normal_scores(size, 7.0, self._rough_ppf, lambda q: self._rough_ppf(1 - q))

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self._rough_ppf(rng.random(shape))

    def _title(self) -> str:
        return f"Posterior by quadrature, from the prior {self.prior!r}"
