"""The mean of a user's function, which may be infinite although every sum over nodes is not."""

from functools import cached_property
from itertools import product

import numpy as np

from ...numerics import Array, Function, scalar
from ...numerics.batches import Batched
from ...numerics.breaks import breaks
from ...numerics.rules import Unsure
from ...numerics.trend import OnLink, Trend
from ...numerics.warp import Unlink
from ..draws.draws import Simulated
from ..univariate import Univariate
from .mixture import UnivariateMixture

_EVEN = np.linspace(1e-3, 1 - 1e-3, 200)
_RUNGS = 2.0 ** np.arange(0, 432, 1.0)


def expectation(law: Univariate, f: Function) -> Array:
    """Give E f(X) for one law: infinite, or nan, where the integral diverges."""
    if isinstance(law, Simulated):
        return law.divergence(f) or law.expect(f)
    if isinstance(law, UnivariateMixture):
        return law.blend(lambda part: expectation(part, f))
    if law.integer or law.parts().atoms:
        return law.expect(f)
    base, change = law.on_real_line()
    g = OnLink(f, change.link) if isinstance(change, Unlink) else lambda u: f(change.forward(u))
    growth = Growth(base, g)
    if infinite := growth.infinity():
        return scalar(infinite)

    def log_part(u: Array, owner: Array) -> Array:
        sign, log_size = growth.continued(u)
        if (np.isnan(log_size) & (base.logpdf(u) + np.log(base.warp.slope(u)) > -25)).any():
            raise Unsure(
                "The function must have a value wherever the law has mass, but some of that lies "
                "where it is nan, or beyond floating point with no plain trend. Ask for a median "
                "or an interval, or use a less vague prior."
            )
        return np.where(sign == 1 - 2 * owner, log_size, -np.inf)

    positive, negative = np.exp(base.log_expect(log_part, 2, np.array([growth.breaks] * 2)))
    return positive - negative


def mean_by(law: Univariate, f: Function) -> Array:
    """Give the mean of f(X), with the digits of a law that is narrow and far from 0."""
    centre = np.nan_to_num(f(np.asarray(law.rough_ppf(scalar(0.5)))), posinf=0.0, neginf=0.0)
    return centre + expectation(law, lambda x: f(x) - centre)


def std_by(law: Univariate, f: Function) -> Array:
    """Give the standard deviation of f(X)."""
    if not np.isfinite(mean := mean_by(law, f)):
        return np.abs(mean)
    return np.sqrt(expectation(law, lambda x: (f(x) - mean) ** 2))


class Growth(Batched):
    """How a function grows, toward both ends and at any pole, against one law on the real line."""

    law: Univariate
    function: Function

    @cached_property
    def _ladders(self) -> list[Array]:
        """Points that double their distance from the bulk, on each side."""
        centre, spread = self.law.bulk()
        distances = np.minimum(np.maximum(spread, 1e-15 * abs(centre)), 1.0) * _RUNGS
        return [centre + side * distances for side in (-1, 1)]

    @cached_property
    def _trends(self) -> list[tuple[Trend, float]]:
        """On each side, the trend of the function's log before it overflows, and its sign."""
        found = []
        for u in self._ladders:
            for _ in range(3):
                last = max(int(np.append(np.isfinite(self.function(u)), False).argmin()) - 1, 0)
                u = np.linspace(u[last], u[min(last + 1, len(u) - 1)], 33)
            distance = (u[0] - self.law.bulk()[0]) * 0.97 ** np.arange(4)
            near = self.function(self.law.bulk()[0] + distance)
            trend = Trend.through(np.log(np.abs(distance)), np.log(np.abs(near)), tolerance=0.5)
            found.append((trend, np.sign(near[0])))
        return found

    def continued(self, u: Array) -> tuple[Array, Array]:
        """Give the function's sign and its log size, which goes on past overflow."""
        values = np.asarray(self.function(u), float)
        sign, log_size = np.sign(values), np.log(np.abs(values))
        if np.isfinite(values).all():
            return sign, log_size
        distance = u - self.law.bulk()[0]
        for side, (trend, own_sign) in zip((-1, 1), self._trends, strict=True):
            w = np.log(side * distance)
            lost = (
                ~np.isfinite(values)
                & (w > trend.start)
                & (trend.value > np.where(np.isnan(values), 30, -np.inf))
            )
            log_size = np.where(
                lost, np.fmax(trend(w), np.where(np.isinf(values), 709.0, np.nan)), log_size
            )
            sign = np.where(lost, own_sign, sign)
        return sign, log_size

    @cached_property
    def breaks(self) -> Array:
        """Where the function jumps, folds or has a pole."""
        law = self.law
        grid = np.unique(np.concatenate([law.rough_ppf(_EVEN), *(u[::3] for u in self._ladders)]))
        found = breaks(self.function, grid[np.abs(grid) < 1e130], law.warp)
        return np.empty(0) if found is None else found

    def infinity(self, order: float = 1.0) -> float:
        """Give the mean of the function's power if it diverges: ±inf or nan. Otherwise 0."""
        law, signs = self.law, set()
        for u in self._ladders:
            # Far out, the function must lose to the density by a margin that rounding cannot make.
            log_density, (sign, log_size) = law.logpdf(u), self.continued(u)
            log_width = np.log(np.abs(u - law.bulk()[0]))
            terms = order * log_size + log_density + log_width
            usable = np.flatnonzero(
                np.isfinite(log_density) & ~np.isnan(terms) & (log_density > -1e9)
            )
            if len(usable) > 4 and usable[-1] - usable[-4] == 3:
                inner, outer = usable[-4], usable[-1]
                margin = 1e-7 * abs(log_density[outer] - log_density[inner])
                if log_size[outer] > -np.inf and not terms[outer] < terms[inner] - margin:
                    signs.add(sign[outer] ** order)
        for pole, side in product(self.breaks, (-1, 1)):
            reach = max(abs(pole) * 1e-9, np.minimum(law.warp.slope(pole), 1.0) * 1e-12)
            u = pole + side * reach * np.array([1.0, 64.0])
            values = self.function(u)
            near, far = order * np.log(np.abs(values)) + np.maximum(law.logpdf(u), -1e4)
            if (
                near - far > 0.999 * np.log(64)
                and np.isfinite(law.logpdf(u[0]))
                and np.isfinite(far)
            ):
                signs.add(np.sign(values[0]) ** order)
        return float(np.sum([sign * np.inf for sign in signs]))
