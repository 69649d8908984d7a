"""The law of one quantity. From a density and its tails, all the rest follows numerically."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from math import prod
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, cast

import numpy as np
from numpy.random import Generator
from scipy import special

from ..numerics import Array, Function, Numbers, Shape, scalar
from ..numerics.batches import MEMBERS_AT_ONCE, chunks, lead, rows_of, stack
from ..numerics.quadrature import Integrand, integrate
from ..numerics.roots import last_true, root
from ..numerics.special import log_sum
from ..numerics.warp import Link, Map, Unlink, Warp
from .law import Law
from .level_sets.ordering import Line, Ordering, Points
from .level_sets.region import EQUAL_TAILED, HPD, Region

if TYPE_CHECKING:
    from .formulas.finite import Finite


_TAIL_LEVELS = special.ndtr(-np.arange(0.125, 7.5, 0.25))
_LANDMARKS = np.array([1e-7, 0.02, 0.5, 0.98, 1 - 1e-7])
_LADDER = np.cumsum(1.3 ** np.arange(17))
ABOVE_ANY_DENSITY = 2000.0  # no log density of a float reaches this


type Ends = tuple[Any, Any]
"""Two floats; for counts and bounded comparisons, an array of them for each member."""


def signed_mean(log_expect: Callable[[Integrand, int], Array], f: Function) -> Array:
    """Give E f(X), from a rule for the logs of the means of its positive and negative parts."""

    def log_part(x: Array, owner: Array) -> Array:
        return np.log(np.fmax((1 - 2 * owner) * f(x), 0.0))

    positive, negative = np.exp(log_expect(log_part, 2))
    return positive - negative


class Parts(NamedTuple):
    """A law's point masses, their log odds, and the rest: a density, or masses on whole numbers."""

    atoms: "Finite | None"
    log_odds: Numbers
    line: "Univariate | None"


class Univariate(Law):
    """The law of one quantity: continuous, on whole numbers, on listed values, or mixed.

    A new law needs ``logpdf``, ``tails``, ``bulk`` and any ``support``. The rest is only quicker
    where it has a formula.
    """

    deepest: ClassVar[float] = -1e9
    """The least log density whose slope can be trusted."""

    @property
    def integer(self) -> bool:
        """Whether its values are whole numbers."""
        return False

    @property
    def noise(self) -> float:
        """The relative rounding error of the log density, within which values are tied."""
        return 1e-12

    @property
    def reach(self) -> float:
        """How far beyond the bulk, in the warped coordinate, a scan of the density goes."""
        return 300.0

    @property
    def support(self) -> Ends:
        """Its least and greatest values."""
        return -np.inf, np.inf

    def tails(self, x: Array) -> tuple[Array, Array]:
        """Give P(X ≤ x) and P(X > x), each to full relative precision."""
        raise NotImplementedError

    # Where the law lies.

    def parts(self) -> Parts:
        """Split into point masses and the rest."""
        return Parts(None, -np.inf, self)

    def same_as(self, x: Array) -> Array:
        """Give the value in the support that x stands for: itself, unless it is an angle."""
        return x

    def reaching(self, log_likelihood: Function, peak: Array) -> "Univariate":
        """Give this prior in a form that is right wherever its posterior lies, or refuse.

        The likelihood is greatest at ``peak``, which has the shape of the batch of data sets.
        """
        return self

    @property
    def labelled(self) -> bool:
        """Whether its values are labels, and not numbers."""
        atoms = self.parts().atoms
        return bool(atoms and atoms.values.dtype == object)

    @property
    def link(self) -> Link:
        """The link that suits its support."""
        lower, upper = self.support
        return Link(float(np.min(lower)), float(np.max(upper)))

    def linked(self, link: Link) -> "Univariate":
        """Give the law of a continuous quantity's link, given that it lies in the link's range."""
        from .built.linked import Linked

        return self if link.is_identity else Linked(self, link)

    @property
    def grows(self) -> bool:
        """Whether it is a table that can be extended."""
        return False

    def extend_to(self, points: Array) -> None:
        """Prepare a law that ``grows`` for a user's question about some points."""

    def on_real_line(self) -> "tuple[Univariate, Map]":
        """Give a continuous law as a law on the real line, and the map from there."""
        return self.linked(self.link), Unlink(self.link)

    @cached_property
    def hides_mass(self) -> bool:
        """Whether some of a continuous law lies too near a finite end for floats to tell apart."""
        link = self.link
        if self.integer or link.is_identity:
            return False
        ends = lead(np.array(link.inside(1e-130)), len(self.batch_shape))

        def hidden(below: Array, beyond: Array) -> Array:
            return np.max(
                np.isfinite(link.lower) * below[0] + np.isfinite(link.upper) * beyond[1], initial=0
            )

        return bool(hidden(*self.rough_tails(ends)) > 5e-13 and hidden(*self.tails(ends)) > 1e-12)

    def inside(self) -> Ends:
        """Give the outermost points at which the density can be evaluated."""
        if self.integer:
            return self.support[0], np.minimum(self.support[1], 1e130)
        return Warp(*self.support).inside()

    @cached_property
    def warp(self) -> Warp:
        """The coordinate in which its roots and integrals are taken."""
        lower, upper = self.link.lower, self.link.upper
        if np.isfinite(lower) and np.isfinite(upper):
            return Warp(lower, upper)
        centre, scale = self.bulk()
        if np.isfinite(lower) or np.isfinite(upper):
            scale = np.clip(np.minimum(centre - lower, upper - centre), 1e-100, 1e100)
        return Warp(lower, upper, centre, scale)

    def centre(self) -> Array:
        return np.clip(self.mean(), *self.inside())

    def bulk(self) -> tuple[Array, Array]:
        """Give a rough centre and spread."""
        low, middle, high = self.ppf(lead(np.array([0.16, 0.5, 0.84]), len(self.batch_shape)))
        return middle, (high - low) / 2

    def body(self) -> Array:
        """Give rows of points that resolve every feature of the density, unsorted."""
        levels = lead(_TAIL_LEVELS, len(self.batch_shape))
        return rows_of([self.ppf(levels), self.isf(levels)])

    def landmarks(self) -> Array:
        """Give a few rows of points, between which a continuous density has no sharp feature."""
        ends = np.array(np.broadcast_arrays(*self.support))
        return rows_of([self.rough_ppf(lead(_LANDMARKS, len(self.batch_shape))), ends])

    def grid(self) -> Array:
        """Give the body, and ever longer steps from it toward both ends."""
        body = self.body()
        return rows_of([body, self.outward(body, self.reach)])

    def bounded_grid(self, link: Link, *others: Array) -> Array:
        """Give the grid of a link's law, with other rows, short of where logs cancel to noise."""
        body = rows_of([self.body(), *others])
        reach = 1e130 if link.is_identity else np.fmax(np.fmax.reduce(np.abs(body)), 690.0)
        return np.clip(rows_of([body, self.outward(body, self.reach)]), -reach, reach)

    def outward(self, body: Array, reach: float) -> Array:
        """Give ever longer steps from some points toward both ends."""
        ladder, inside = lead(_LADDER[reach > _LADDER], body.ndim - 1), self.inside()
        low, high = (np.clip(end, *inside) for end in (np.fmin.reduce(body), np.fmax.reduce(body)))
        if self.integer:
            steps = np.floor(np.exp(ladder))
            ends = np.array(
                np.broadcast_arrays(inside[0], np.where(inside[1] < 1e130, inside[1], high))
            )
            return rows_of(
                [low - steps, high + np.maximum(steps, np.floor(high * steps / 10)), ends]
            )
        warp = self.warp
        return rows_of(
            [warp.inverse(warp.forward(low) - ladder), warp.inverse(warp.forward(high) + ladder)]
        )

    # Probabilities.

    def between(self, a: Array, b: Array) -> Array:
        """Give P(a ≤ X ≤ b)."""
        (below_a, beyond_a), (below_b, beyond_b) = (
            self.tails(np.ceil(a) - 1 if self.integer else a),
            self.tails(b),
        )
        return np.maximum(np.where(below_b < beyond_a, below_b - below_a, beyond_a - beyond_b), 0.0)

    def log_between(self, a: Array, b: Array) -> Array:
        """Give log P(a ≤ X ≤ b), which stays finite where the probability underflows."""
        prob = self.between(a, b)
        log = np.array(np.log(prob))
        lower, upper = self.support
        a, b, _ = np.broadcast_arrays(np.maximum(a, lower), np.minimum(b, upper), log)
        for i in np.flatnonzero((prob < 1e-280) & (a < b) & (not self.integer)):
            law = self.take(log.shape, i)
            knots = np.clip(np.append(law.knots, [a.flat[i], b.flat[i]]), a.flat[i], b.flat[i])
            log.flat[i] = law.log_integrals(lambda *_: scalar(0), knots[None])[0]
        return log

    def log_outside(self, a: Array, b: Array) -> Array:
        """Give log P(X < a or X > b), for a law with no mass at a or b."""
        return np.logaddexp(
            self.log_between(scalar(-np.inf), a), self.log_between(b, scalar(np.inf))
        )

    def among(self, values: Array) -> Array:
        """Give the probability of a set."""
        points = lead(values, len(self.batch_shape))
        return self.between(points, points).sum(axis=0)

    def ppf(self, p: Array) -> Array:
        """Give the least x with P(X ≤ x) ≥ p, for p strictly between 0 and 1."""
        return self.invert(p, 1 - p)

    def isf(self, q: Array) -> Array:
        """Give the same for p = 1 - q, with the digits of q."""
        return self.invert(1 - q, q)

    def median(self) -> Array:
        """Give the median."""
        return self.ppf(scalar(0.5))

    def rough_ppf(self, p: Array) -> Array:
        """Give a quantile that is good enough to start from, or to draw by."""
        return self.ppf(p)

    def rough_tails(self, x: Array) -> tuple[Array, Array]:
        """Give tails whose error is small beside 1, though perhaps not beside themselves."""
        return self.tails(x)

    def ceiling(self, x: Array) -> Array:
        """Give the log density far in a tail, or a bound on it where that is much cheaper."""
        return self.logpdf(x)

    def invert(self, p: Array, q: Array) -> Array:
        """Find the least x that has p below it and q beyond, working from the smaller tail."""

        def shortfall(x: Array) -> Array:
            below, beyond = self.tails(x)
            return np.where(p < q, np.log(p / below), np.log(beyond / q))

        zeros = np.zeros(np.broadcast_shapes(np.shape(p), self.batch_shape))
        low, high = (end + zeros for end in self.inside())
        if self.integer:
            return last_true(lambda x: shortfall(x) > 1e-12, low - 1, high) + 1
        warp = self.warp
        # Step outward first: a density that takes an integral is slowest at the far ends.
        ends = []
        for end, side in ((warp.forward(low), -1), (warp.forward(high), 1)):
            start = warp.forward(np.clip(self.bulk()[0], low, high))
            u, step = start, np.fmin(0.25, self.bulk()[1] / warp.slope(warp.inverse(start)) + 1e-9)
            while (short := (side * shortfall(warp.inverse(u)) > 0) & (u != end)).any():
                u = np.where(short, side * np.minimum(side * start + step, side * end), u)
                step = step * 4
            ends.append(u)
        u = root(lambda u: shortfall(warp.inverse(u)), ends[0], ends[1])
        # A quantile beyond the last point that can be evaluated is lost in the support's end.
        x = np.where(u == warp.forward(low), self.support[0], warp.inverse(u))
        return np.where(u == warp.forward(high), self.support[1], x)[()]

    def interval(self, prob: float) -> Region:
        """Give the interval that leaves equal probability in each tail."""
        rest = scalar((1 - prob) / 2)
        lower, upper = self.ppf(rest), self.isf(rest)
        atoms, _, line = self.parts()
        if not (atoms or self.integer):
            return Region.between(EQUAL_TAILED, (lower, upper), prob)
        content = self.between(lower, upper)
        if line:
            return Region.between(EQUAL_TAILED, (lower, upper), content, integer=self.integer)
        assert atoms
        values = lead(atoms.ordered, len(self.batch_shape))
        held = (values >= lower) & (values <= upper) & (atoms.log_masses > -np.inf)
        chosen = Points(atoms.ordered, np.exp(atoms.log_masses), held.astype(float))
        return Ordering(points=chosen).above(np.full(self.batch_shape, 0.5), EQUAL_TAILED)

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return self.ppf(rng.random(shape))

    # Level sets.

    def ordered_by(
        self, score: Function, atom_score: Function, line: Line | None = None
    ) -> Ordering:
        """Rank the values by one score for the density, and another for the point masses."""
        atoms, log_odds, rest = self.parts()
        points = None
        if rest:
            line = line or Line.scanned(rest, score, rest.grid())
            line = line.weighted(special.expit(-log_odds))
        if atoms:
            ndim = len(self.batch_shape)
            masses = np.exp(lead(atoms.log_masses, ndim)) * special.expit(log_odds)
            points = Points(atoms.ordered, masses, atom_score(lead(atoms.ordered, ndim)))
        return Ordering(line, points)

    @cached_property
    def ordering(self) -> Ordering:
        """The values ranked by their density."""
        rest = self.parts()[2]
        return self.ordered_by(self.logpdf, self.rank, rest.line() if rest else None)

    def line(self) -> Line:
        """Order a law with no point masses by its density."""
        if self.hides_mass:
            return self.line_on_link()
        return Line.scanned(self, self.logpdf, self.grid())

    def line_on_link(self, link: Link | None = None) -> Line:
        """Do so on the real line, where no mass is lost beside an end."""
        base, change = self.on_real_line()
        grid = base.bounded_grid(link or self.link)
        score = partial(_mapped_logpdf, base, change)
        return Line.scanned(base, score, grid, max(self.noise, 1e-10)).mapped(change)

    def rank(self, x: Array) -> Array:
        """Give the score by which ``ordering`` ranks x."""
        atoms, _, rest = self.parts()
        if not (atoms and rest):
            return self.logpdf(x)
        log_mass = atoms.logpdf(x)
        return np.where(
            log_mass > -np.inf, np.maximum(log_mass, -1000) + ABOVE_ANY_DENSITY, rest.logpdf(x)
        )

    def p_value(self, x: Array) -> Array:
        shape = np.broadcast_shapes(np.shape(x), self.batch_shape)
        if prod(shape) <= MEMBERS_AT_ONCE:
            return self.ordering.at_most(self.rank(x))
        x = np.broadcast_to(x, shape).ravel()
        parts = [self.take(shape, i).p_value(x[i]) for i in chunks(shape)]
        return np.concatenate(parts).reshape(shape)

    def far_p_value(self, x: Array) -> Array:
        """Give it for one law with no point masses, whose usual scan stops too soon for this x."""
        outer = np.append(self.outward(np.append(self.body(), x), 12.0), x)
        if np.isinf(self.support).all():
            outer = np.append(outer, 2 * self.bulk()[0] - outer)
        line = Line.scanned(self, self.logpdf, np.append(self.grid(), outer))
        return Ordering(line).at_most(self.logpdf(x))

    def mode(self) -> Array:
        """Give the value of greatest density; the least of them where several tie."""
        return self.ordering.top()

    def hpd(self, prob: float) -> Region:
        """Give the smallest set {density ≥ c} with at least this probability."""
        if self.integer and self.batch_shape:
            return Region.joined([law.hpd(prob) for law in self.members()], self.batch_shape)
        if prod(shape := self.batch_shape) > MEMBERS_AT_ONCE and not self.parts().atoms:
            runs = chunks(shape, MEMBERS_AT_ONCE // 4)
            return Region.joined([self.take(shape, run).hpd(prob) for run in runs], shape)
        return self.ordering.holding(prob, HPD)

    # Expectations.

    def each(self, question: Callable[[Self], Numbers]) -> Array:
        """Answer for a batch, one member at a time."""
        return (
            stack([question(law) for law in self.members()], self.batch_shape)
            if self.batch_shape
            else cast("Array", question(self))
        )

    @cached_property
    def knots(self) -> Array:
        """Rows of the first panels' ends, for quadrature."""
        grid = np.sort(np.fmax(self.grid(), -np.inf), axis=0)
        return rows_of([np.array([self.link.lower, self.link.upper]), grid[::4]])

    def log_integrals(self, log_f: Integrand, knots: Array, floor: float = -700.0) -> Array:
        """Integrate against the density, between each row's knots. Rows cycle over the batch."""
        shape = self.batch_shape
        members = np.arange(len(knots)) % prod(shape)

        def weighted(x: Array, owner: Array) -> Array:
            log_density, log_value = self.take(shape, members[owner]).logpdf(x), log_f(x, owner)
            overflow = (log_value == np.inf) & (log_density < -745)
            return np.where(overflow, -np.inf, log_density + log_value)

        warp = self.warp
        centre, scale = (np.broadcast_to(v, shape) for v in (warp.centre, warp.scale))
        warp = replace(warp, centre=centre, scale=scale).of(members)
        return integrate(weighted, warp, knots, floor=floor).log_value

    def log_expect(self, log_f: Integrand, count: int, hints: Array | None = None) -> Array:
        """Give log E exp(log_f(X, i)) for each i below ``count``.

        For a batch of continuous laws, i cycles over the members. A row of ``hints`` lists points
        where that integrand changes quickly.
        """
        if self.integer:
            values, weights = self.nodes(20_000)
            logs = np.log(weights) + log_f(values[None], np.arange(count)[:, None])
            return log_sum(np.broadcast_to(logs, (count, len(values))), axis=1)
        rows = np.broadcast_to(
            lead(self.knots, len(self.batch_shape)), (len(self.knots), *self.batch_shape)
        )
        knots = rows.reshape(len(rows), -1).T[np.arange(count) % prod(self.batch_shape)]
        if hints is not None:
            knots = np.hstack(
                [knots, np.clip(np.fmax(hints, -np.inf), knots[:, :1], knots[:, 1:2])]
            )
        return self.log_integrals(log_f, knots)

    def expect(self, f: Function) -> Array:
        """Give E f(X) for one law, and a function that grows no faster than a power."""
        return signed_mean(self.log_expect, f)

    def divergence(self, f: Function) -> Array:
        """For draws, give what E f(X) is if it is known to diverge: ±inf or nan. Otherwise 0."""
        return scalar(0)

    def known_mean(self, f: Function) -> Array | None:
        """Give E f(X) if the law has a surer way to it than an integral of its density."""
        return None

    def nodes(self, size: int, reach: float = 7.0) -> tuple[Array, Array]:
        """Give about ``size`` values, with weights, that stand in for one law in an average.

        They go as far into the tails as ``reach`` standard deviations of a normal law.
        """
        if self.integer:
            # Each value by itself near the ends of the support, and blocks of them between.
            low, high = self.ppf(special.ndtr(-reach)), self.isf(special.ndtr(-reach))
            warp = Warp(self.support[0] - 1.0, self.support[1] + 1.0)
            steps = warp.inverse(np.linspace(warp.forward(low), warp.forward(high), size))
            edges = np.unique(np.round(steps))
            edges = low + np.arange(int(high - low) + 1) if high - low < size else edges
            edges = np.append(edges, edges[-1] + 1)
            middle = (edges[:-1] + edges[1:] - 1) / 2
            values, others = np.floor(middle), np.ceil(middle)
            wide = values != others
            weights = np.exp(self.logpdf(np.append(values, others[wide])))
            widths = np.diff(edges) / (1 + wide)
            weights = weights * np.append(widths, widths[wide])
            return np.append(values, others[wide]), weights / weights.sum()
        return self.normal_scores(size, reach, self.ppf, self.isf)

    @staticmethod
    def normal_scores(size: int, reach: float, ppf: Function, isf: Function) -> tuple[Array, Array]:
        """Give the trapezoid rule on the scale where the law is standard normal."""
        z = (np.arange(size // 2) + 0.5) * (2 * reach / size)
        values = np.append(ppf(special.ndtr(-z))[::-1], isf(special.ndtr(-z)))
        weights = np.exp(-(np.append(z[::-1], z) ** 2) / 2)
        return values, weights / weights.sum()

    def mean(self) -> Array:
        """Give the mean: ``inf`` where it is infinite, ``nan`` where it is undefined."""

        def mean(law: Univariate) -> Array:
            centre = law.ppf(scalar(0.5))
            centre = centre * (abs(centre) > 1e-100)  # nearer to 0, the integrals are extrapolated
            return centre + law.expect(lambda x: x - centre)

        return self.each(mean)

    def std(self) -> Array:
        """Give the standard deviation."""

        def std(law: Univariate) -> Array:
            mean = law.mean()
            return (
                np.sqrt(law.expect(lambda x: (x - mean) ** 2)) if np.isfinite(mean) else abs(mean)
            )

        return self.each(std)

    def deviation(self) -> Array:
        """Give E|X - median|."""

        def deviation(law: Univariate) -> Array:
            if not np.isfinite(law.mean()):
                return scalar(np.inf)
            median = law.median()
            return law.expect(lambda x: np.abs(x - median))

        return self.each(deviation)

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        """Give the first two derivatives of the log density."""
        step = self.warp.slope(x) / 500
        a, b, c, d, e = self.logpdf(x + step * lead(np.arange(-2.0, 3), np.ndim(x)))
        bend = 16 * (b + d) - a - e - 30 * c
        bend = np.where(np.abs(bend) > 1e-11 * (1 + np.abs(c)), bend, 0.0)  # below that is rounding
        return (a - 8 * b + 8 * d - e) / (12 * step), bend / (12 * step**2)


def _mapped_logpdf(base: Univariate, change: Map, u: Array) -> Array:
    return base.logpdf(u) - change.log_slope(u)
