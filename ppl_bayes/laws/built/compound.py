"""The law of y when its own law depends on a random x: ∫ p(y | x) dP(x)."""

from collections.abc import Callable
from functools import cached_property, partial
from math import prod

import numpy as np
from numpy.random import Generator
from scipy import special

from ...numerics import Array, Function, Shape, scalar
from ...numerics.batches import Batched, lead, pick, stack
from ...numerics.estimate import fixed
from ..univariate import Ends, Univariate
from .each import Each
from .expectation import expectation

_LEVELS = special.ndtr(np.arange(-7, 7.1, 0.5))
_MOST_BODY = 5_000


def _log_tail(side: int, law: Univariate, y: Array) -> Array:
    return np.log(law.tails(y)[side])


class Dear(Univariate):
    """A law whose densities and tails are integrals, so that draws say roughly where it lies."""

    noise = 1e-10
    reach = 3.0

    @cached_property
    def some_draws(self) -> Array:
        count = 4000 if prod(self.batch_shape) < 50 else 400
        return np.sort(
            np.clip(self.draw((count, *self.batch_shape), fixed()), -1e130, 1e130), axis=0
        )

    def rough_ppf(self, p: Array) -> Array:
        shape = np.broadcast_shapes(np.shape(p), self.batch_shape)
        draws, place = (
            lead(self.some_draws, len(shape)),
            np.broadcast_to(p, shape) * (len(self.some_draws) - 1),
        )
        low, high = (
            pick(draws, np.floor(place).astype(int)),
            pick(draws, np.ceil(place).astype(int)),
        )
        return low + (high - low) * (place % 1)

    def bulk(self) -> tuple[Array, Array]:
        low, middle, high = self.rough_ppf(lead(np.array([0.25, 0.5, 0.75]), len(self.batch_shape)))
        return middle, np.maximum(high - low, np.maximum(1e-15 * abs(middle), 1e-150))


class Compound(Dear):
    """A predictive law with no formula, by a sum or an integral for each point.

    ``given`` maps an array of x to the batch of y's laws, and may itself be a batch. ``hints``,
    if any, maps y to a row of the x at which p(y | x) jumps or peaks.
    """

    mixing: Univariate
    given: Callable[[Array], Univariate]
    hints: Function | None

    @property
    def method(self) -> str:
        return "quadrature" if self.mixing.parts()[2] else "exact"

    @cached_property
    def typical(self) -> Univariate:
        """The laws of y at values that span x's range."""
        if self.batch_shape:
            return self.take(self.batch_shape, 0).typical
        atoms, _, line = self.mixing.parts()
        values = [atoms.nodes(0)[0]] if atoms else []
        if line:
            body, ends = (
                np.sort(line.body()),
                line.rough_ppf(np.array([1e-7, 1 - 1e-7])),
            )
            values.append(np.clip(np.unique(np.clip(body, *ends)), *line.warp.inside(1e-100)))
        return self.given(np.concatenate(values))

    @cached_property
    def integer(self) -> bool:
        return self.typical.integer

    @cached_property
    def support(self) -> Ends:
        if self.batch_shape:
            lower, upper = self.each(lambda law: np.array(law.support))
            return (lower, upper) if self.integer else (lower.min(), upper.max())
        lower, upper = self.typical.support
        if line := self.mixing.parts()[2]:
            ends = self.given(np.array(line.inside())).support
            lower, upper = np.append(lower, ends[0]), np.append(upper, ends[1])
        lower, upper = np.nanmin(lower), np.nanmax(upper)
        return (-np.inf if lower < -1e100 else lower), (np.inf if upper > 1e100 else upper)

    def log_average(self, log_f: Callable[[Univariate, Array], Array], y: Array) -> Array:
        """Give the log of the average, over x, of a density or a tail of y's law."""
        shape = np.broadcast_shapes(np.shape(y), self.batch_shape)
        points, batch, given = np.broadcast_to(y, shape).ravel(), self.batch_shape, self.given
        if not points.size:
            return np.zeros(shape)
        places = np.arange(points.size)
        if not batch:  # integrals side by side ask about the same points
            points, places = np.unique(points, return_inverse=True)

        def log_term(x: Array, i: Array) -> Array:
            own = given.take(batch, i % prod(batch)) if isinstance(given, Batched) else given
            return log_f(own(x), points[i])

        hints = self.hints(points) if self.hints else None
        logs = self.mixing.spread(batch).log_expect(log_term, points.size, hints)
        return logs[places].reshape(shape)

    def logpdf(self, y: Array) -> Array:
        return self.log_average(lambda law, y: law.logpdf(y), y)

    def tails(self, y: Array) -> tuple[Array, Array]:
        if self.batch_shape:
            below, beyond = (
                np.exp(self.log_average(partial(_log_tail, side), y)) for side in (0, 1)
            )
            return below / (below + beyond), beyond / (below + beyond)
        low = np.asarray(y < self.bulk()[0])  # integrate the smaller tail
        small = np.zeros(low.shape)
        for side, chosen in enumerate((low, ~low)):
            logs = self.log_average(partial(_log_tail, side), np.asarray(y)[chosen])
            small[chosen] = np.minimum(np.exp(logs), 1.0)
        return np.where(low, small, 1 - small), np.where(low, 1 - small, small)

    def between(self, a: Array, b: Array) -> Array:
        if self.method != "exact":
            return super().between(a, b)
        # Between two distant values of x, the difference of y's tails would cancel to nothing.
        a, b = np.broadcast_arrays(a, b)
        places = np.arange(a.size).reshape(a.shape)
        logs = self.log_average(lambda law, i: np.log(law.between(a.flat[i], b.flat[i])), places)
        return np.minimum(np.exp(logs), 1.0)

    def points(self, law: Univariate) -> Array:
        """Give points that resolve the features of some of y's laws."""
        rows = law.body() if self.integer else law.ppf(lead(_LEVELS, 1))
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
    def near(self) -> Array:
        if self.batch_shape:
            each = [law.body() for law in self.members()]
            most = max(map(len, each))
            return stack([np.resize(own, most) for own in each], self.batch_shape)
        return self.points(self.typical)

    def body(self) -> Array:
        return self.near

    def p_value(self, y: Array) -> Array:
        if self.batch_shape:
            return Each.of(self.members(), self.batch_shape).p_value(y)
        if self.method == "exact":
            return super().p_value(y)
        if np.min(self.tails(y)) > 1e-5 and np.all((p := super().p_value(y)) > 1e-4):
            return p
        return self.far_p_value(y)

    def mean(self) -> Array:
        if self.batch_shape:
            return self.each(Compound.mean)
        mean = self.moment(lambda law: law.mean())
        # Spreads that have no mean leave none to y, even where its laws share one centre.
        spread = np.isinf(self.support).all() and np.isfinite(self.typical.std()).all()
        return scalar(np.nan) if spread and self.spreads_diverge() else mean

    def spreads_diverge(self) -> bool:
        return bool(self.moment(lambda law: law.std()) == np.inf)

    def std(self) -> Array:
        if self.batch_shape:
            return self.each(Compound.std)
        mean = self.mean()
        if not np.isfinite(mean):
            return np.abs(mean)
        return np.sqrt(self.moment(lambda law: law.std() ** 2 + (law.mean() - mean) ** 2))

    def moment(self, of: Callable[[Univariate], Array]) -> Array:
        if not np.isfinite(typical := np.median(of(self.typical))):
            return typical
        return expectation(self.mixing, lambda x: of(self.given(x)) + np.zeros(np.shape(x)))

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return self.given(np.asarray(self.mixing.draw(shape, rng))).draw(shape, rng)

    def __repr__(self) -> str:
        return f"Predictive distribution, averaged over {self.mixing!r}"
