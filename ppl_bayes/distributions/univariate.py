"""The law of one quantity. From a density and its tails, all the rest follows numerically."""

from collections.abc import Callable, Set
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from ..formatting import measured, number
from ..inputs.labels import mcse_of
from ..inputs.rules import NUMBER, PROBABILITY, SHARE, pair, require, single
from ..numerics import Array, Function, Shape, quiet
from ..numerics.batches import MEMBERS_AT_ONCE, chunks, lead, rows_of
from ..numerics.quadrature import Integrand, integrate
from ..numerics.roots import last_true, root
from ..numerics.special import log_sum
from ..numerics.warp import Warp
from ..results import first_members, stack, table
from ..shown import Rows
from .distribution import Distribution
from .ordering import Line, Ordering, Points
from .region import Region

if TYPE_CHECKING:
    import pandas as pd

    from .finite import Finite

HPD = "HPD region"
EQUAL_TAILED = "equal-tailed interval"

_TAIL_LEVELS = special.ndtr(-np.arange(0.125, 7.5, 0.25))
_LADDER = np.cumsum(1.3 ** np.arange(17))
_ABOVE_ANY_DENSITY = 2000.0  # no log density of a float reaches this


def signed_mean(log_expect: Callable[[Integrand, int], Array], f: Function) -> Array:
    """Give E f(X), from a rule for the logs of the means of its positive and negative parts."""

    def log_part(x: Array, owner: Array) -> Array:
        return np.log(np.fmax((1 - 2 * owner) * f(x), 0.0))

    positive, negative = np.exp(log_expect(log_part, 2))
    return positive - negative


class Univariate(Distribution):
    """The law of one quantity: continuous, on whole numbers, on listed values, or mixed."""

    _reach = 300.0
    """How far beyond the bulk, in the warped coordinate, a scan of the density goes."""

    @property
    def _integer(self) -> bool:
        return False

    @property
    def _noise(self) -> float:
        """The relative rounding error of the log density, within which values are tied."""
        return 1e-12

    @property
    def _support(self) -> tuple[Any, Any]:
        return -np.inf, np.inf

    def _tails(self, x: Array) -> tuple[Array, Array]:
        """Give P(X ≤ x) and P(X > x), each to full relative precision."""
        raise NotImplementedError

    def cdf(self, x: Any) -> Any:
        """Give P(X ≤ x)."""
        return self._ask(lambda law, x: law._tails(x)[0], x=(x, NUMBER))

    def sf(self, x: Any) -> Any:
        """Give P(X > x), which keeps its digits far in the tail."""
        return self._ask(lambda law, x: law._tails(x)[1], x=(x, NUMBER))

    def ppf(self, q: Any) -> Any:
        """Give the least x with P(X ≤ x) ≥ q."""

        def quantile(law: Univariate, q: Array) -> Array:
            inner = (q > 0) & (q < 1)
            if inner.all():
                return law._ppf(q)
            lower, upper = law._support
            return np.where(inner, law._ppf(np.where(inner, q, 0.5)), np.where(q > 0, upper, lower))

        return self._ask(quantile, q=(q, SHARE))

    def median(self) -> Any:
        """Give the median."""
        return self._ask(lambda law: law._ppf(np.float64(0.5)))

    def mode(self) -> Any:
        """Give the value of greatest density; the least of them where several tie."""
        return self._ask(type(self)._mode)

    def prob(self, event: Any) -> Any:
        """Give the probability of a closed interval ``(a, b)`` or of a set of values."""
        if isinstance(event, Set | range):
            return self._ask(lambda law: law._among(list(event)))
        return self._over(event, type(self)._closed)

    def _over(self, interval: Any, question: Callable[..., Array]) -> Any:
        def ordered(law: Univariate, a: Array, b: Array) -> Array:
            require(
                a <= b, "An interval must have lower ≤ upper", "Swap them.", None, lower=a, upper=b
            )
            return question(law, a, b)

        lower, upper = pair("event", interval)
        return self._ask(ordered, lower=(lower, NUMBER), upper=(upper, NUMBER))

    @quiet
    def interval(self, prob: float = 0.95) -> Region:
        """Give the interval that leaves equal probability in each tail."""
        region = self._plain._interval(single("prob", prob, PROBABILITY))
        return region._dressed(self.batch_shape, self._labels)

    @quiet
    def hpd(self, prob: float = 0.95) -> Region:
        """Give the smallest set {density ≥ c} with at least this probability.

        It may have several pieces. Tied values enter together, and a point mass ranks above any
        density.

        >>> import ppl_bayes as pb
        >>> pb.Beta(0.5, 0.5).hpd(0.9)
        90% HPD region: 0 to 0.422 and 0.578 to 1
        """
        region = self._plain._hpd(single("prob", prob, PROBABILITY))
        return region._dressed(self.batch_shape, self._labels)

    def to_dataframe(self, prob: float = 0.95) -> "pd.DataFrame":
        """Give the mean, the standard deviation and the HPD region's ends of each member."""
        region = self.hpd(prob)
        ends = {"hpd_lower": region.lower, "hpd_upper": region.upper, "hpd_prob": region.prob}
        return table({"mean": self.mean(), "std": self.std()} | ends)

    # Where the law lies.

    def _parts(self) -> "tuple[Finite | None, Array, Univariate | None]":
        """Split into point masses, the log odds of those, and the rest."""
        return None, -np.inf, self

    def _inside(self) -> tuple[Array, Array]:
        """Give the outermost points at which the density can be evaluated."""
        if self._integer:
            return self._support[0], np.minimum(self._support[1], 1e130)
        return Warp(*self._support).inside()

    @cached_property
    def _warp(self) -> Warp:
        lower, upper = self._support
        if np.isfinite(lower) and np.isfinite(upper):
            return Warp(lower, upper)
        centre, scale = self._bulk()
        if np.isfinite(lower) or np.isfinite(upper):
            scale = np.clip(np.minimum(centre - lower, upper - centre), 1e-100, 1e100)
        return Warp(lower, upper, centre, scale)

    def _centre(self) -> Array:
        return np.clip(self._mean(), *self._inside())

    def _bulk(self) -> tuple[Array, Array]:
        """Give a rough centre and spread."""
        low, middle, high = self._ppf(lead(np.array([0.16, 0.5, 0.84]), len(self.batch_shape)))
        return middle, (high - low) / 2

    def _body(self) -> Array:
        """Give rows of points that resolve every feature of the density, unsorted."""
        levels = lead(_TAIL_LEVELS, len(self.batch_shape))
        return rows_of([self._ppf(levels), self._isf(levels)])

    def _grid(self) -> Array:
        """Give the body, and ever longer steps from it toward both ends."""
        body = self._body()
        return rows_of([body, self._outward(body, self._reach)])

    def _outward(self, body: Array, reach: float) -> Array:
        ladder, inside = lead(_LADDER[reach > _LADDER], body.ndim - 1), self._inside()
        low, high = (np.clip(end, *inside) for end in (np.fmin.reduce(body), np.fmax.reduce(body)))
        if self._integer:
            steps = np.floor(np.exp(ladder))
            ends = np.array(
                np.broadcast_arrays(inside[0], np.where(inside[1] < 1e130, inside[1], high))
            )
            return rows_of(
                [low - steps, high + np.maximum(steps, np.floor(high * steps / 10)), ends]
            )
        warp = self._warp
        return rows_of(
            [warp.inverse(warp.forward(low) - ladder), warp.inverse(warp.forward(high) + ladder)]
        )

    # Probabilities.

    def _closed(self, a: Array, b: Array) -> Array:
        """Give P(a ≤ X ≤ b)."""
        (below_a, beyond_a), (below_b, beyond_b) = (
            self._tails(np.ceil(a) - 1 if self._integer else a),
            self._tails(b),
        )
        return np.maximum(np.where(below_b < beyond_a, below_b - below_a, beyond_a - beyond_b), 0.0)

    def _log_closed(self, a: Array, b: Array) -> Array:
        """Give log P(a ≤ X ≤ b), which stays finite where the probability underflows."""
        prob = self._closed(a, b)
        log = np.array(np.log(prob))
        lower, upper = self._support
        a, b, _ = np.broadcast_arrays(np.maximum(a, lower), np.minimum(b, upper), log)
        for i in np.flatnonzero((prob < 1e-280) & (a < b) & (not self._integer)):
            law = self._take(log.shape, i)
            knots = np.clip(np.append(law._knots(), [a.flat[i], b.flat[i]]), a.flat[i], b.flat[i])
            log.flat[i] = law._log_integrals(lambda *_: 0.0, knots[None])[0]
        return log

    def _log_outside(self, a: Array, b: Array) -> Array:
        """Give log P(X < a or X > b), for a law with no mass at a or b."""
        return np.logaddexp(self._log_closed(-np.inf, a), self._log_closed(b, np.inf))

    def _among(self, values: list[Any]) -> Array:
        """Give the probability of a set."""
        points = np.array([single("event", value, NUMBER) for value in values])
        points = lead(points, len(self.batch_shape))
        return self._closed(points, points).sum(axis=0)

    def _ppf(self, p: Array) -> Array:
        return self._invert(p, 1 - p)

    def _isf(self, q: Array) -> Array:
        return self._invert(1 - q, q)

    def _rough_ppf(self, p: Array) -> Array:
        """Give a quantile that is good enough to start from, or to draw by."""
        return self._ppf(p)

    def _invert(self, p: Array, q: Array) -> Array:
        """Find the least x that has p below it and q beyond, working from the smaller tail."""

        def shortfall(x: Array) -> Array:
            below, beyond = self._tails(x)
            return np.where(p < q, np.log(p / below), np.log(beyond / q))

        zeros = np.zeros(np.broadcast_shapes(np.shape(p), self.batch_shape))
        low, high = (end + zeros for end in self._inside())
        if self._integer:
            return last_true(lambda x: shortfall(x) > 1e-12, low - 1, high) + 1
        warp = self._warp
        # Step outward first: a density that takes an integral is slowest at the far ends.
        ends = []
        for end, side in ((warp.forward(low), -1), (warp.forward(high), 1)):
            start = warp.forward(np.clip(self._bulk()[0], low, high))
            u, step = start, np.fmin(0.25, self._bulk()[1] / warp.slope(warp.inverse(start)) + 1e-9)
            while (short := (side * shortfall(warp.inverse(u)) > 0) & (u != end)).any():
                u = np.where(short, side * np.minimum(side * start + step, side * end), u)
                step = step * 4
            ends.append(u)
        return warp.inverse(root(lambda u: shortfall(warp.inverse(u)), *ends))

    def _interval(self, prob: float) -> Region:
        rest = (1 - prob) / 2
        lower, upper = self._ppf(rest), self._isf(rest)
        atoms, _, line = self._parts()
        if not (atoms or self._integer):
            return Region.between(EQUAL_TAILED, (lower, upper), prob)
        content = self._closed(lower, upper)
        if line:
            return Region.between(EQUAL_TAILED, (lower, upper), content, _integer=self._integer)
        assert atoms
        values = lead(atoms._values, len(self.batch_shape))
        held = (values >= lower) & (values <= upper) & (atoms._log_masses > -np.inf)
        chosen = Points(atoms._values, np.exp(atoms._log_masses), held.astype(float))
        return Ordering(points=chosen).above(np.full(self.batch_shape, 0.5), EQUAL_TAILED)

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self._ppf(rng.random(shape))

    # Level sets.

    def _ordered_by(
        self, score: Function, atom_score: Function, line: Line | None = None
    ) -> Ordering:
        """Rank the values by one score for the density, and another for the point masses."""
        atoms, log_odds, rest = self._parts()
        points = None
        if rest:
            line = line or Line.scanned(rest, score, rest._grid())
            line = line.weighted(special.expit(-log_odds))
        if atoms:
            ndim = len(self.batch_shape)
            masses = np.exp(lead(atoms._log_masses, ndim)) * special.expit(log_odds)
            points = Points(atoms._values, masses, atom_score(lead(atoms._values, ndim)))
        return Ordering(line, points)

    @cached_property
    def _ordering(self) -> Ordering:
        """The values ranked by their density."""
        rest = self._parts()[2]
        return self._ordered_by(self._logpdf, self._rank, rest._line() if rest else None)

    def _line(self) -> Line:
        return Line.scanned(self, self._logpdf, self._grid())

    def _rank(self, x: Array) -> Array:
        """Give the score by which ``_ordering`` ranks x."""
        atoms, _, rest = self._parts()
        if not (atoms and rest):
            return self._logpdf(x)
        log_mass = atoms._logpdf(x)
        return np.where(
            log_mass > -np.inf, np.maximum(log_mass, -1000) + _ABOVE_ANY_DENSITY, rest._logpdf(x)
        )

    def _p_value(self, x: Array) -> Array:
        shape = np.broadcast_shapes(np.shape(x), self.batch_shape)
        if prod(shape) <= MEMBERS_AT_ONCE:
            return self._ordering.at_most(self._rank(x))
        x = np.broadcast_to(x, shape).ravel()
        parts = [self._take(shape, i)._p_value(x[i]) for i in chunks(shape)]
        return np.concatenate(parts).reshape(shape)

    def _mode(self) -> Array:
        return self._ordering.top()

    def _hpd(self, prob: float) -> Region:
        if self._integer and self.batch_shape:
            return self._each(lambda law: law._hpd(prob))
        return self._ordering.holding(prob, HPD)

    # Expectations.

    def _each(self, question: Callable[["Univariate"], Any]) -> Any:
        """Answer for a batch, one member at a time."""
        return (
            stack([question(law) for law in self._members()], self.batch_shape)
            if self.batch_shape
            else question(self)
        )

    def _knots(self) -> Array:
        """Give one law's first panels for quadrature."""
        grid = np.sort(self._grid())
        return np.concatenate([self._support, grid[~np.isnan(grid)][::4]])

    def _log_integrals(self, log_f: Integrand, knots: Array) -> Array:
        def weighted(x: Array, owner: Array) -> Array:
            log_density = self._logpdf(x)
            log_value = log_f(x, owner)
            overflow = (log_value == np.inf) & (log_density < -745)
            return np.where(overflow, -np.inf, log_density + log_value)

        return integrate(weighted, self._warp, knots).log_value

    def _log_expect(self, log_f: Integrand, count: int, hints: Array = None) -> Array:
        """Give log E exp(log_f(X, i)) for each i below ``count``, for one law.

        A row of ``hints`` lists points where that integrand changes quickly.
        """
        if self._integer:
            values, weights = self._nodes(20_000)
            logs = np.log(weights) + log_f(values[None], np.arange(count)[:, None])
            return log_sum(np.broadcast_to(logs, (count, len(values))), axis=1)
        knots = np.broadcast_to(self._first_knots, (count, len(self._first_knots)))
        if hints is not None:
            knots = np.hstack([knots, np.clip(np.fmax(hints, -np.inf), *self._support)])
        return self._log_integrals(log_f, knots)

    @cached_property
    def _first_knots(self) -> Array:
        return self._knots()

    def _expect(self, f: Function) -> Array:
        """Give E f(X) for one law: infinite, or nan, where the integral diverges."""
        return signed_mean(self._log_expect, f)

    def _nodes(self, size: int, reach: float = 7.0) -> tuple[Array, Array]:
        """Give about ``size`` values, with weights, that stand in for one law in an average.

        They go as far into the tails as ``reach`` standard deviations of a normal law.
        """
        if self._integer:
            # Each value by itself near the ends of the support, and blocks of them between.
            low, high = self._ppf(special.ndtr(-reach)), self._isf(special.ndtr(-reach))
            warp = Warp(self._support[0] - 1.0, self._support[1] + 1.0)
            steps = warp.inverse(np.linspace(warp.forward(low), warp.forward(high), size))
            edges = np.arange(low, high + 1) if high - low < size else np.unique(np.round(steps))
            edges = np.append(edges, edges[-1] + 1)
            middle = (edges[:-1] + edges[1:] - 1) / 2
            values, others = np.floor(middle), np.ceil(middle)
            wide = values != others
            weights = np.exp(self._logpdf(np.append(values, others[wide])))
            widths = np.diff(edges) / (1 + wide)
            weights = weights * np.append(widths, widths[wide])
            return np.append(values, others[wide]), weights / weights.sum()
        return self._normal_scores(size, reach, self._ppf, self._isf)

    @staticmethod
    def _normal_scores(
        size: int, reach: float, ppf: Function, isf: Function
    ) -> tuple[Array, Array]:
        """Give the trapezoid rule on the scale where the law is standard normal."""
        z = (np.arange(size // 2) + 0.5) * (2 * reach / size)
        values = np.append(ppf(special.ndtr(-z))[::-1], isf(special.ndtr(-z)))
        weights = np.exp(-(np.append(z[::-1], z) ** 2) / 2)
        return values, weights / weights.sum()

    def _mean(self) -> Array:
        def mean(law: Univariate) -> Array:
            centre = law._ppf(np.float64(0.5))
            centre = centre * (abs(centre) > 1e-100)  # nearer to 0, the integrals are extrapolated
            return centre + law._expect(lambda x: x - centre)

        return self._each(mean)

    def _std(self) -> Array:
        def std(law: Univariate) -> Array:
            mean = law._mean()
            return (
                np.sqrt(law._expect(lambda x: (x - mean) ** 2)) if np.isfinite(mean) else abs(mean)
            )

        return self._each(std)

    def _deviation(self) -> Array:
        """Give E|X - median|."""

        def deviation(law: Univariate) -> Array:
            median = law._ppf(np.float64(0.5))
            return law._expect(lambda x: np.abs(x - median))

        return self._each(deviation)

    def _derivatives(self, x: Array) -> tuple[Array, Array]:
        """Give the first two derivatives of the log density."""
        step = self._warp.slope(x) / 500
        a, b, c, d, e = self._logpdf(x + step * lead(np.arange(-2.0, 3), np.ndim(x)))
        bend = 16 * (b + d) - a - e - 30 * c
        bend = np.where(np.abs(bend) > 1e-11 * (1 + np.abs(c)), bend, 0.0)  # below that is rounding
        return (a - 8 * b + 8 * d - e) / (12 * step), bend / (12 * step**2)

    def _in_brief(self, prob: float = 0.95) -> str:
        """Describe one plain law on a line."""
        atoms, region = self._parts()[0], self.hpd(prob)._sentence()
        if atoms and not atoms._numeric:
            return region
        mean, std = self.mean(), self.std()
        return f"mean {measured(mean, mcse_of(mean), std)}, sd {number(std)}; {region}"

    def _rows(self) -> Rows:
        if self.batch_shape:
            return first_members(self, lambda i: self._plain._take(self.batch_shape, i)._in_brief())
        mean, std, region = self.mean(), self.std(), self.hpd()
        return [
            ("mean", measured(mean, mcse_of(mean), std)),
            ("standard deviation", number(std)),
            tuple(region._sentence().split(": ", 1)),
        ]
