"""A comparison of two independent continuous quantities, as one integral on the link's scale."""

from functools import cached_property
from itertools import product

import numpy as np
from numpy.random import Generator
from scipy import special

from ...numerics import Array, Numbers, Shape, scalar
from ...numerics.batches import chunks, lead, numbered, rows_of
from ...numerics.quadrature import integrate
from ...numerics.rules import Unsure
from ...numerics.special import LOG_2PI
from ...numerics.warp import Warp
from ..univariate import Ends, Univariate
from .compound import Dear
from .curves import Quotient, Way
from .overlap import Component, Overlap, overlap

_EDGE = 1e129  # beyond this a heavy tail is a power law, and no shift matters
_FAR = 1e-4  # a smaller tail would not get its relative precision from the fixed rule
_LEVELS = special.ndtr(np.arange(-3.25, 3.3, 0.25))
_TINY = np.array([1e-150, 1e-300])
_TOWARD_A_POLE = 10.0 ** -np.array([1, 1.5, 2, 3, 4, 5, 6, 8, 10, 12, 14])  # of the spread
_BEYOND = np.array([1.3, 1.7, 2.3, 3.0])


class Paired(Dear):
    """The law of a comparison, where ``a`` and ``b`` are the laws of the two links."""

    way: Way
    a: Univariate
    b: Univariate
    ends: tuple[float, float] = (-np.inf, np.inf)
    method = "quadrature"

    @property
    def support(self) -> Ends:
        return self.ends

    @cached_property
    def warp(self) -> Warp:
        # Two vague groups pile their difference at 0, more finely than any other scale resolves.
        centre, spread = self.bulk()
        piled = (
            np.mean(
                np.abs(self.some_draws) < 1e-12 * np.abs(self.some_draws[[0, -1]]).min(axis=0),
                axis=0,
            )
            > 0.002
        )
        if self.way.mirrored and piled.any():
            return Warp(
                -np.inf, np.inf, np.where(piled, 0.0, centre), np.where(piled, 1e-150, spread)
            )
        return Warp(*self.ends, centre, spread) if np.isinf(self.ends).all() else super().warp

    @cached_property
    def _marks(self) -> list[Array]:
        shape, found = self.batch_shape, []
        for law, parts in zip((self.a, self.b), self._components, strict=True):
            rows = lead(law.landmarks(), len(shape))
            flat = np.broadcast_to(rows, (len(rows), *shape)).reshape(len(rows), -1)
            found.append(rows_of([flat, *(rows for part in parts for rows in part.edges)]))
        return found

    def _log_integrals(
        self, d: Array, members: Array, side: int | None, swapped: bool, rough: bool
    ) -> Array:
        """Give the log density, or with ``side`` a log tail, of some members at their d."""
        way, shape = self.way, self.batch_shape
        (a, b), marks = (self.a, self.b), [rows[:, members] for rows in self._marks]
        if swapped:
            a, b, marks, d, side = b, a, marks[::-1], -d, side if side is None else 1 - side

        def log_f(w: Array, i: Array) -> Array:
            pair, own = way.pair(w, d[i]), a.take(shape, members[i])
            log_weight = b.take(shape, members[i]).logpdf(pair.b) + pair.log_step
            if side is None:
                return log_weight + own.logpdf(pair.a) + pair.log_slope
            tails = own.rough_tails(pair.a) if rough else own.tails(pair.a)
            flipped = isinstance(way, Quotient) & (w < 0)
            return log_weight + np.log(np.where(flipped, tails[1 - side], tails[side]))

        places = way.places(marks[0], marks[1], d)
        knots = np.fmax(
            rows_of([*places, *(w[None] for w in way.bends(d)), np.array([-np.inf, np.inf])]),
            -np.inf,
        )
        centre, spread = (np.broadcast_to(v, shape).flat[members] for v in b.bulk())
        # Beside an end of the support, the two groups overlap by a few floats, and give few digits.
        gaps = np.abs(np.subtract.outer(-d if swapped else d, self.ends)).min(axis=1)
        floor = np.where(gaps < 1e-11 * np.abs(d), np.inf, np.log(_FAR) if rough else -700.0)
        warp = Warp(-np.inf, np.inf, centre, spread)
        logs = integrate(log_f, warp, np.clip(knots.T, -_EDGE, _EDGE), floor=floor).log_value
        if side is None:
            return logs
        rest = (
            np.broadcast_to(self._beyond_floats[side], shape).flat[members]
            if not way.mirrored
            else 0.0
        )
        if side == 0 and np.any(np.isfinite(last := way.last_b(d))):
            rest = b.take(shape, members).tails(np.asarray(last))[1]
        return np.logaddexp(logs, np.log(rest))

    @cached_property
    def _beyond_floats(self) -> tuple[Numbers, Numbers]:
        """What each tail gets from the values of b that are too large to integrate over."""
        edges = lead(_EDGE * np.array([-1, -1e-9, 1, 1e-9]), len(self.batch_shape))
        # Within one tail, a is the farther out with a chance that the two powers fix.
        own = [
            np.concatenate([law.tails(edges[:2])[0], law.tails(edges[2:])[1]])
            for law in (self.a, self.b)
        ]
        (a_tails, a_powers), (b_tails, b_powers) = ((t[::2], np.log(t[1::2] / t[::2])) for t in own)
        if np.all(b_tails < 1e-100):
            return 0.0, 0.0
        if isinstance(self.way, Quotient) and np.any(b_tails > 1e-9):
            raise Unsure(
                "A ratio needs its denominator within floating point, but so vague a prior puts "
                "much of it beyond 1e129. Ask about the difference, or use a less vague prior."
            )
        farther = np.nan_to_num(b_tails * a_tails * b_powers / (a_powers + b_powers))
        return farther[0] + b_tails[1] - farther[1], farther[1] + b_tails[0] - farther[0]

    def _carefully(
        self, d: Array, members: Array, side: Array | None, rough: bool = False
    ) -> Array:
        """Give the log density, or the log tail on each point's own side, by adaptive panels.

        A ``rough`` tail is made of the groups' rough tails, and so has only an absolute precision.
        """
        found = np.full(d.shape, -np.inf)
        for swapped, own in product((False, True), (None,) if side is None else (0, 1)):
            chosen = ((self.way.mirrored & (d < 0)) == swapped) & (side is None or side == own)
            for part in chunks((int(chosen.sum()),), 512):
                index = np.flatnonzero(chosen)[part]
                found[index] = self._log_integrals(d[index], members[index], own, swapped, rough)
        return found

    @cached_property
    def _components(self) -> tuple[list[Component], list[Component]]:
        return Component.all_of(self.a, self.batch_shape), Component.all_of(
            self.b, self.batch_shape
        )

    def _quickly(self, d: Array) -> tuple[Array, Array, Array, Overlap]:
        """Apply the fixed rule at the points inside the support: their mask, d and members too."""
        d, members = np.broadcast_arrays(d, numbered(self.batch_shape))
        inside = (d > self.ends[0]) & (d < self.ends[1])
        d, members = d[inside], members[inside]
        return inside, d, members, overlap(self.way, *self._components, d, members)

    @cached_property
    def _outline(self) -> tuple[Array, Array]:
        """A first guess at the centre and the spread, from those of the two groups."""
        (a, a_spread), (b, b_spread), of = self.a.bulk(), self.b.bulk(), self.way.of
        moves = of(a + a_spread, b) - of(a - a_spread, b), of(a, b + b_spread) - of(a, b - b_spread)
        everyone = np.zeros(self.batch_shape)
        return (of(a, b) + everyone).ravel(), (np.hypot(*moves) / 2 + everyone).ravel()

    def _log_density(self, points: Array) -> Array:
        inside, d, members, quick = self._quickly(points)
        # The rule leaves out a little mass, which would tell in a tail, a valley or a pole at 0.
        width = np.minimum(
            self._outline[1][members], 30 * np.abs(d) if self.way.mirrored else np.inf
        )
        plain = (
            quick.sure & (quick.density * width > _FAR) & (np.abs(quick.above - 0.5) < 0.5 - _FAR)
        )
        logs, found = np.log(quick.density), np.full(inside.shape, -np.inf)
        logs[~plain] = self._carefully(d[~plain], members[~plain], None)
        found[inside] = logs
        return found

    def logpdf(self, d: Array) -> Array:
        zero = self.way.mirrored & (d == 0)
        if not np.any(zero):
            return self._log_density(d)
        d = np.broadcast_to(d, np.broadcast_shapes(np.shape(d), self.batch_shape))
        near, nearer = self._log_density(np.where(zero, lead(_TINY, d.ndim), [np.nan * d, d]))
        return np.where(zero & (nearer > near + 1e-6), np.inf, nearer)  # a pole: it still grows

    def _tails(self, points: Array, least: float) -> tuple[Array, Array]:
        """Give both tails, integrating by itself any small one that is below ``least``."""
        inside, d, members, quick = self._quickly(points)
        high, small = quick.above < 0.5, np.minimum(quick.above, 1 - quick.above)
        if (rest := ~quick.sure | (small < least)).any():
            if not (placed := quick.error < 0.01).all():  # draws say which tail is the smaller
                centre = np.broadcast_to(self.bulk()[0], self.batch_shape).flat[members]
                high = np.where(placed, high, d >= centre)
            # A group's own far tails may be integrals, which only a far tail of theirs needs.
            for rough in True, False:
                chosen = rest & (small + quick.error >= least) if rough else rest
                logs = self._carefully(d[chosen], members[chosen], high[chosen].astype(int), rough)
                small[chosen] = np.minimum(np.exp(logs), 1.0)
                rest &= ~(chosen & (small >= least))
        past = np.broadcast_to(points >= self.ends[1], inside.shape)
        below, beyond = np.array(past, float), np.array(~past, float)
        below[inside], beyond[inside] = np.where(high, [1 - small, small], [small, 1 - small])
        return below, beyond

    def tails(self, d: Array) -> tuple[Array, Array]:
        return self._tails(d, _FAR)

    def rough_tails(self, d: Array) -> tuple[Array, Array]:
        return self._tails(d, 0.0)

    def invert(self, p: Array, q: Array) -> Array:
        shape = np.broadcast_shapes(np.shape(p), self.batch_shape)
        p, q, members = (
            np.broadcast_to(v, shape).ravel() for v in (p, q, numbered(self.batch_shape))
        )
        found = self._by_newton(p, members)
        if (rest := np.flatnonzero(np.isnan(found))).size:
            rest = rest if shape else rest[0]
            found[rest] = Dear.invert(self.take(self.batch_shape, members[rest]), p[rest], q[rest])
        return found.reshape(shape)[()]

    def _by_newton(self, p: Array, members: Array) -> Array:
        """Solve for normal scores, in which a cdf is nearly a line; nan where that fails."""
        wanted, found = special.ndtri(p), np.full(len(p), np.nan)
        centre, spread = (own[members] for own in self._outline)
        d, live = centre + wanted * spread, np.flatnonzero(np.abs(p - 0.5) < 0.5 - _FAR)
        for _ in range(14):
            live = live[(d[live] > self.ends[0]) & (d[live] < self.ends[1])]
            quick = overlap(self.way, *self._components, d[live], members[live])
            score = -special.ndtri(quick.above)
            # Where a density has a corner, the rule only leads to the place, and gives the slope.
            if (near := ~quick.sure & (np.abs(wanted[live] - score) < 0.01)).any():
                side = (score[near] > 0).astype(int)
                logs = self._carefully(d[live[near]], members[live[near]], side, rough=True)
                score[near] = (1 - 2 * side) * special.ndtri_exp(logs)
            step = (wanted[live] - score) * np.exp(-(score**2 + LOG_2PI) / 2) / quick.density
            d[live] += np.clip(step, -3 * spread[live], 3 * spread[live])
            settled = np.abs(wanted[live] - score) < np.where(quick.sure, 1e-7, 1e-9)
            found[live[settled]] = d[live[settled]]
            if not (live := live[(quick.error < 0.01) & ~settled]).size:
                break
        return found

    def body(self) -> Array:
        warp, ndim = self.warp, len(self.batch_shape)
        inner = np.clip(self.rough_ppf(lead(_LEVELS, ndim)), *self.inside())
        low, middle, high = warp.forward(inner[[0, len(inner) // 2, -1]])
        outer = [warp.inverse(middle + (end - middle) * lead(_BEYOND, ndim)) for end in (low, high)]
        rows = [inner, *outer, np.array([-1e-150, 1e-150])[: 2 * self.way.mirrored]]
        if self.way.mirrored and np.any(self.logpdf(scalar(0)) == np.inf):
            rungs = lead(_TOWARD_A_POLE, ndim) * self.bulk()[1]
            rows += [-rungs, rungs]
        return np.clip(rows_of(rows), *self.inside())

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return self.way.of(self.a.draw(shape, rng), self.b.draw(shape, rng))

    def __repr__(self) -> str:
        return "A comparison of two groups, by quadrature"
