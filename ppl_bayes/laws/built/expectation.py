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
_FAR = np.array([-1e50, 1e50])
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
    if (known := base.known_mean(g)) is not None:
        return known
    base.extend_to(_FAR)  # a tail that falls steeply may level off, and the function win
    growth = Growth(base, g)
    if infinite := growth.infinity():
        return scalar(infinite)

    def log_part(u: Array, owner: Array) -> Array:
        sign, log_size = growth.continued(u)
        lost = u[np.isnan(log_size)]
        if lost.size and np.any(base.logpdf(lost) + np.log(base.warp.slope(lost)) > -25):
            raise Unsure(
                "The function must have a value wherever the quantity has mass, but some of that "
                "lies where it is nan, or beyond floating point with no plain trend. Ask for a "
                "median or an interval, or use a less vague prior."
            )
        return np.where(sign == 1 - 2 * owner, log_size, -np.inf)

    positive, negative = np.exp(base.log_expect(log_part, 2, np.array([growth.breaks] * 2)))
    return positive - negative


def mean_by(law: Univariate, f: Function) -> Array:
    """Give the mean of f(X), with the digits of a law that is narrow and far from 0."""
    low, high = f(law.rough_ppf(np.array([0.25, 0.75])))
    centre = low if abs(high - low) < 0.1 * abs(low) else 0.0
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
    def _centre(self) -> Array:
        return self.law.bulk()[0]

    @cached_property
    def _ladders(self) -> list[Array]:
        """Points that double their distance from the bulk, on each side."""
        centre, spread = self._centre, self.law.bulk()[1]
        distances = np.minimum(np.maximum(spread, 1e-15 * abs(centre)), 1.0) * _RUNGS
        return [centre + side * distances for side in (-1, 1)]

    def _last(self, u: Array, holds: Function) -> Array:
        """Give four points that lead inward from where something stops holding on a ladder."""
        for _ in range(3):
            last = max(int(np.append(holds(u), False).argmin()) - 1, 0)
            u = np.linspace(u[last], u[min(last + 1, len(u) - 1)], 33)
        return self._centre + (u[0] - self._centre) * 0.97 ** np.arange(4)

    @cached_property
    def _edges(self) -> list[Array]:
        """On each side, the last points before the function overflows."""
        return [self._last(u, lambda u: np.isfinite(self.function(u))) for u in self._ladders]

    @cached_property
    def _trends(self) -> list[tuple[Trend, float]]:
        """The trend of the function's log there, and its sign."""
        found = []
        for u in self._edges:
            values, w = self.function(u), np.log(np.abs(u - self._centre))
            found.append((Trend.through(w, np.log(np.abs(values)), 0.5), np.sign(values[0])))
        return found

    def continued(self, u: Array) -> tuple[Array, Array]:
        """Give the function's sign and its log size, which goes on past overflow."""
        values = np.asarray(self.function(u), float)
        sign, log_size = np.sign(values), np.log(np.abs(values))
        if np.isfinite(values).all():
            return sign, log_size
        distance = u - self._centre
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

    def _wins_at_last(self, ladder: Array, order: float) -> bool:
        """Say whether the integrand has not begun to fall where the density can last be trusted."""

        def usable(u: Array) -> Array:
            return (self.law.logpdf(u) > self.law.deepest) & ~np.isnan(self.continued(u)[1])

        def rising(u: Array) -> bool:
            log_density, log_size = self.law.logpdf(u), self.continued(u)[1]
            outer, inner = order * log_size + log_density + np.log(np.abs(u - self._centre))
            noise = max(1e-7, 1000 * self.law.noise)
            margin = noise * abs(log_density[0] - log_density[1])  # which rounding cannot make
            return bool(log_size[0] > -np.inf and not outer < inner - margin)

        # Each density may be an integral, so every 16th rung shows first how far to go.
        if (seen := np.flatnonzero(usable(ladder[::16]))).size:
            ladder = ladder[: 16 * seen[-1] + 17]
        rungs = np.flatnonzero(usable(ladder))
        if len(rungs) < 2 or not rising(ladder[rungs[[-1, -2]]]):
            return False
        return rising(self._last(ladder[rungs[-1] :], usable)[::3])

    def _wins_by_overflow(self, edge: Array, order: float) -> bool:
        """Say whether a function that overflows steadily outgrows the density's fall."""
        log_size = np.log(np.abs(self.function(edge)))
        if not log_size[0] > 300:
            return False
        outer, _, inner = -order * np.diff(log_size) / np.diff(self.law.logpdf(edge))
        return bool(outer > 1 + 1e-6 and outer / inner > (log_size[2] / log_size[0]) ** 0.1)

    def infinity(self, order: float = 1.0) -> float:
        """Give the mean of the function's power if it diverges: ±inf or nan. Otherwise 0."""
        law, signs = self.law, set()
        for u, edge in zip(self._ladders, self._edges, strict=True):
            if self._wins_at_last(u, order) or self._wins_by_overflow(edge, order):
                signs.add(np.sign(self.function(edge)[0]) ** order)
        usual = np.median(np.nan_to_num(np.abs(self.function(law.rough_ppf(_EVEN[::20])))))
        for pole, side in product(self.breaks, (-1, 1)):
            reach = max(abs(pole) * 1e-9, np.minimum(law.warp.slope(pole), 1.0) * 1e-10)
            u = pole + side * reach * np.array([1.0, 64.0])
            values = self.function(u)
            growth, log_density = -order * np.diff(np.log(np.abs(values)))[0], law.logpdf(u)
            fall = np.diff(log_density)[0] * (law.logpdf(pole) == -np.inf)
            large = abs(values[0]) > usual and np.isfinite(log_density[0])
            if large and growth - fall > 0.99 * np.log(64):
                signs.add(np.sign(values[0]) ** order)
        return float(np.sum([sign * np.inf for sign in signs]))
