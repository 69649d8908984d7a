"""The law of y when its own law depends on a random x: ∫ p(y | x) dP(x)."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
from scipy import special

from ..inputs.labels import Estimate
from ..inputs.rules import fixed
from ..numerics import Array, Function, Shape
from ..numerics.batches import lead
from .ordering import Line, Ordering
from .region import Region
from .univariate import Univariate

_LEVELS = special.ndtr(np.arange(-7, 7.1, 0.5))
_MOST_BODY = 5_000


def _log_tail(side: int, law: Univariate, y: Array) -> Array:
    return np.log(law._tails(y)[side])


class Compound(Univariate):
    """A predictive law with no formula, by a sum or an integral for each point.

    ``given`` maps an array of x to the batch of y's laws. ``hints``, if any, maps y to a row of
    the x at which p(y | x) jumps or peaks.
    """

    mixing: Univariate
    given: Callable[[Array], Univariate]
    hints: Function | None
    _fields: ClassVar[tuple[str, ...]] = ("mixing", "given", "hints")
    _noise = 1e-10
    _reach = 3.0

    @property
    def method(self) -> str:
        """How its answers are found."""
        return "quadrature" if self.mixing._parts()[2] else "exact"

    @cached_property
    def _typical(self) -> Univariate:
        """The laws of y at values that span x's range."""
        atoms, _, line = self.mixing._parts()
        values = [atoms._nodes(0)[0]] if atoms else []
        if line:
            body, ends = (
                np.sort(line._body()),
                line._rough_ppf(np.array([1e-7, 1 - 1e-7])),
            )
            values.append(np.clip(np.unique(np.clip(body, *ends)), *line._warp.inside(1e-100)))
        return self.given(np.concatenate(values))

    @cached_property
    def _integer(self) -> bool:
        return self._typical._integer

    @cached_property
    def _support(self) -> tuple[Array, Array]:
        lower, upper = self._typical._support
        if line := self.mixing._parts()[2]:
            ends = self.given(np.array(line._inside()))._support
            lower, upper = np.append(lower, ends[0]), np.append(upper, ends[1])
        lower, upper = np.nanmin(lower), np.nanmax(upper)
        return (-np.inf if lower < -1e100 else lower), (np.inf if upper > 1e100 else upper)

    def _log_average(self, log_f: Callable[[Univariate, Array], Array], y: Array) -> Array:
        points = np.ravel(y)
        if not points.size:
            return np.zeros(np.shape(y))
        hints = self.hints(points) if self.hints else None
        logs = self.mixing._log_expect(
            lambda x, i: log_f(self.given(x), points[i]), points.size, hints
        )
        return logs.reshape(np.shape(y))

    def _logpdf(self, y: Array) -> Array:
        return self._log_average(lambda law, y: law._logpdf(y), y)

    def _tails(self, y: Array) -> tuple[Array, Array]:
        low = np.asarray(y < self._bulk()[0])  # integrate the smaller tail
        small = np.zeros(low.shape)
        for side, chosen in enumerate((low, ~low)):
            logs = self._log_average(partial(_log_tail, side), np.asarray(y)[chosen])
            small[chosen] = np.minimum(np.exp(logs), 1.0)
        return np.where(low, small, 1 - small), np.where(low, 1 - small, small)

    @cached_property
    def _some_draws(self) -> Array:
        return np.clip(self._rvs((4000,), fixed()), -1e130, 1e130)

    def _rough_ppf(self, p: Array) -> Array:
        return np.quantile(self._some_draws, p)

    @cached_property
    def _quartiles(self) -> Array:
        return self._rough_ppf(np.array([0.25, 0.5, 0.75]))

    def _bulk(self) -> tuple[Array, Array]:
        low, middle, high = self._quartiles
        return middle, max(high - low, 1e-15 * abs(middle), 1e-300)

    def _points(self, law: Univariate) -> Array:
        """Give points that resolve the features of some of y's laws."""
        rows = law._body() if self._integer else law._ppf(lead(_LEVELS, 1))
        rows = np.sort(np.broadcast_to(rows, (len(rows), *(law.batch_shape or (1,)))), axis=0)
        # Keep no two points closer than the detail of the laws that they come from.
        detail = np.gradient(rows, axis=0).ravel()
        order = np.argsort(rows.ravel())
        kept = [-np.inf]
        for y, gap in zip(rows.ravel()[order].tolist(), detail[order].tolist(), strict=True):
            if y > kept[-1] and y - kept[-1] >= 0.6 * gap:
                kept.append(y)
        points = np.array(kept[1:])
        most = _MOST_BODY if self.method == "exact" else 120
        return points[np.unique(np.linspace(0, len(points) - 1, most).round().astype(int))]

    @cached_property
    def _near(self) -> Array:
        return self._points(self._typical)

    def _body(self) -> Array:
        return self._near

    def _p_value(self, y: Array) -> Array:
        p = super()._p_value(y)
        if np.all(p > 1e-4) or self.method == "exact":
            return p
        # The usual grid stops where the probability is spent, which is too soon for this y.
        grid = np.concatenate(
            [self._grid(), self._outward(np.append(self._near, y), 12.0), np.ravel(y)]
        )
        if np.isinf(self._support).all():
            grid = np.append(grid, 2 * self._bulk()[0] - grid[-np.size(y) - 14 :])
        return Ordering(Line.scanned(self, self._logpdf, grid)).at_most(self._logpdf(y))

    def _mean(self) -> Array:
        return self._moment(lambda law: law._mean())

    def _std(self) -> Array:
        mean = self._mean()
        if not np.isfinite(mean):
            return np.abs(mean)
        return np.sqrt(self._moment(lambda law: law._std() ** 2 + (law._mean() - mean) ** 2))

    def _moment(self, of: Callable[[Univariate], Array]) -> Array:
        if not np.isfinite(typical := np.median(of(self._typical))):
            return typical
        return self.mixing._expect(lambda x: of(self.given(x)))

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self.given(np.asarray(self.mixing._rvs(shape, rng)))._rvs(shape, rng)

    def _title(self) -> str:
        return f"Predictive law, averaged over {self.mixing!r}"


class SampledCompound(Compound):
    """The same where x is one of many draws, so that each answer has a Monte Carlo error."""

    effective: float
    _fields = (*Compound._fields, "effective")
    method = "average over simulated parameters"

    def _estimate(self, value: Array, each: Array) -> Any:
        return Estimate(value, np.std(each) / np.sqrt(self.effective))

    @property
    def mcse(self) -> float:
        """The Monte Carlo error of the mean."""
        return float(self._plain._mean().mcse)

    def _mean(self) -> Array:
        return self._estimate(super()._mean(), self._typical._mean())

    def _tails(self, y: Array) -> tuple[Array, Array]:
        below, beyond = super()._tails(y)
        if np.ndim(y):
            return below, beyond
        each = self._typical._tails(y)[0]
        return self._estimate(below, each), self._estimate(beyond, each)

    def _shift(self, y: Array) -> float:
        """Give the Monte Carlo error of a quantile at y: that of its tail, over the density."""
        return float(self._tails(np.float64(y))[0].mcse / np.exp(self._logpdf(np.float64(y))))

    def _ppf(self, p: Array) -> Array:
        y = super()._ppf(p)
        return y if np.ndim(y) else Estimate(y, self._shift(y))

    def _with_error(self, region: Region) -> Region:
        error = np.nanmax([0.0, self._shift(region.lower), self._shift(region.upper)])
        return replace(region, method=self.method, mcse=error)

    def _interval(self, prob: float) -> Region:
        return self._with_error(super()._interval(prob))

    def _hpd(self, prob: float) -> Region:
        return self._with_error(super()._hpd(prob))

    def _title(self) -> str:
        return "Predictive law, averaged over simulated parameters"
