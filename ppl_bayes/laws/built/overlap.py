"""The chance that a comparison of two continuous quantities exceeds a value, by one fixed rule.

Along the curve on which the comparison is d, only the stretch where both laws have mass needs an
integral. That stretch is no longer than either law is wide, so one Gauss-Legendre rule resolves
both densities, and its own antiderivative gives the inner tail. Where a density has corners, there
is a rule between each two. The error is absolute, below 1e-11.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from math import prod
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from ...numerics import Array, Numbers, Shape
from ...numerics.batches import chunks, lead
from ...numerics.threads import one_thread
from ..formulas.closed_form import ClosedForm
from ..formulas.continuous import Normal
from ..formulas.on_link import LogGamma, LogitBeta
from ..univariate import Univariate
from .corners import corners
from .curves import Quotient, Way
from .extent import extent
from .mixture import weighted_parts

_SIZES = 48, 128, 384  # nodes, each tried where the last could not vouch for itself
_TOLERANCE = 5e-12
_NEGLIGIBLE = 1e-15  # as the weight of a pair of components
_VALUES_AT_ONCE = 2**15
_JOINED = LogitBeta, LogGamma, Normal


class Overlap(NamedTuple):
    """P(comparison > d), the comparison's density at d, and a bound on the error of the first."""

    above: Array
    density: Array
    error: Array

    @property
    def sure(self) -> Array:
        """Where the rule can vouch for its answer."""
        return self.error < 2 * _TOLERANCE


@dataclass(frozen=True, eq=False)
class Component:
    """One part of a group's law on the link's scale, with its weight in a row of members.

    Parts with one formula are laid end to end in that row, so that a single rule does them all.
    """

    law: Univariate
    weight: Array
    count: int = 1

    @classmethod
    def all_of(cls, law: Univariate, shape: Shape) -> list[Self]:
        """Take apart a law whose batch broadcasts to this shape."""

        def row(values: Sequence[Numbers]) -> Array:
            return np.concatenate([np.broadcast_to(own, shape).ravel() for own in values])

        parts, log_weights = zip(*weighted_parts(law), strict=True)
        kind, flat = type(parts[0]), (prod(shape),)
        if len(parts) > 1 and kind in _JOINED and all(type(part) is kind for part in parts):
            joined = kind(*map(row, zip(*(part.fields.values() for part in parts), strict=True)))
            return [cls(joined, np.exp(row(log_weights)), len(parts))]
        spread = (p if p.batch_shape == flat else p.take(shape, np.arange(flat[0])) for p in parts)
        return [cls(p, np.exp(row([log]))) for p, log in zip(spread, log_weights, strict=True)]

    def places(self, members: Array) -> Array:
        """Give where some members are in the row, for each part."""
        return members + len(self.weight) // self.count * np.arange(self.count)[:, None]

    @cached_property
    def _marks(self) -> Array:
        (first, last), (centre, spread) = extent(self.law), self.law.bulk()
        bulk = (np.clip(centre + sign * spread, first, last) for sign in (-1, 1))
        return lead(np.array([first, *bulk, last]), 1) + np.zeros(len(self.weight))

    @cached_property
    def corners(self) -> Array:
        """Rows of the places where each member's density has one, unless it has a formula."""
        everyone = np.zeros(len(self.weight))
        if isinstance(self.law, ClosedForm | LogitBeta | LogGamma):
            return np.empty((0, len(everyone)))
        ends = self._marks[[0, -1], : prod(self.law.batch_shape)]
        return corners(self.law, *ends) + everyone

    @property
    def edges(self) -> list[Array]:
        """Rows of corners, and of points that rounding cannot move across an end of the support."""
        ends = np.array(np.broadcast_arrays(*self.law.support))
        rows = [self.corners] if self.corners.size else []
        if np.isinf(ends).all():
            return rows
        step = 1e-13 * np.clip(np.abs(ends), 1, 1e300)
        return [*rows, ends - step, ends + step]

    def of(self, members: Array) -> "_Side":
        """Select some members."""
        law = self.law.take(self.weight.shape, members)
        return _Side(law, self._marks[:, members], self.corners[:, members])


class _Side(NamedTuple):
    law: Univariate
    marks: Array  # four rows: where its mass starts, the two ends of its bulk, and where it stops
    corners: Array


@one_thread()
def overlap(way: Way, a: list[Component], b: list[Component], d: Array, members: Array) -> Overlap:
    """Compare the components of two laws pair by pair, for some members, each at its own d."""
    found = np.zeros((3, len(d)))
    swapped = way.mirrored & (d < 0)
    for first, second, chosen, sign in ((a, b, ~swapped, 1), (b, a, swapped, -1)):
        for one, other in ((one, other) for one in first for other in second if chosen.any()):
            in_one, in_other = one.places(members), other.places(members)
            weights = one.weight[in_one][:, None] * other.weight[in_other]
            i, j, index = np.nonzero(chosen & (weights > _NEGLIGIBLE))
            places, weight = np.array([in_one[i, index], in_other[j, index]]), weights[i, j, index]
            own = _of_pair(way, one, other, sign * d[index], places, weight)
            found += [np.bincount(index, weight * row, len(d)) for row in own]
    above, density, error = found
    return Overlap(np.clip(np.where(swapped, 1 - above, above), 0, 1), density, error)


def _of_pair(way: Way, a: Component, b: Component, d: Array, places: Array, weight: Array) -> Array:
    """Give the rows of an ``Overlap`` for two components, with more nodes where they are needed."""
    if type(way) is Way and isinstance(a.law, Normal) and isinstance(b.law, Normal):
        one, other = a.law.take(a.weight.shape, places[0]), b.law.take(b.weight.shape, places[1])
        gap = Normal(one.mu - other.mu, np.hypot(one.sigma, other.sigma))
        return np.array([special.ndtr((gap.mu - d) / gap.sigma), np.exp(gap.logpdf(d)), 0 * d])
    found, unsure = np.empty((3, len(d))), np.arange(len(d))
    for size in _SIZES:
        for run in chunks(unsure.shape, _VALUES_AT_ONCE // size):
            some = unsure[run]
            sides = a.of(places[0, some]), b.of(places[1, some])
            found[:, some] = _by_rule(way, *sides, d[some], size)
        unsure = unsure[~(found[2, unsure] * weight[unsure] ** 0.5 < _TOLERANCE)]
    return found


def _by_rule(way: Way, a: _Side, b: _Side, d: Array, size: int) -> Array:
    if not isinstance(way, Quotient):
        return _stretch(way, a, b, d, size)
    # Where b is negative, the quotient exceeds d when a is below the curve.
    negative = b.law.rough_tails(0 * d)[0]
    rising = d >= 0
    right = _stretch(way, a, b, d, size, (0.0, np.inf), (negative, 1.0), rising)
    left = _stretch(way, a, b, d, size, (-np.inf, 0.0), (0.0, negative), rising)
    return np.array([right[0] + negative - left[0], *(right[1:] + left[1:])])


def _stretch(
    way: Way,
    a: _Side,
    b: _Side,
    d: Array,
    size: int,
    limits: tuple[float, float] = (-np.inf, np.inf),
    shares: tuple[Array | float, Array | float] = (0.0, 1.0),
    rising: Array | bool = True,
) -> Array:
    """Integrate P(a is above the curve) over the w within limits, where b's cdf has ``shares``."""
    ends, centre, scale = _frame(way, a, b, d, limits)
    inner = np.fmin(np.fmax(np.vstack(way.places(a.corners, b.corners, d)), ends[0]), ends[1])
    cuts = np.sort(np.vstack([ends, inner]), axis=0)
    nodes, weights, onward, last_terms = _rule(size)
    warped = np.arcsinh((cuts - centre) / scale)[:, None]
    half = np.diff(warped, axis=0) / 2
    u = warped[:-1] + half * (nodes[:, None] + 1)  # (panel, node, point)
    pair, log_width = way.pair(centre + scale * np.sinh(u), d), np.log(scale * half * np.cosh(u))
    log_a = a.law.logpdf(pair.a)
    on_a = np.exp(log_a + pair.log_rise + log_width)
    on_b = np.exp(b.law.logpdf(pair.b) + pair.log_step + log_width)

    edges = way.pair(cuts, d)
    (a_below, a_beyond), (b_below, _) = a.law.rough_tails(edges.a), b.law.rough_tails(edges.b)
    before, after = b_below[0] - shares[0], shares[1] - b_below[-1]
    a_above = a_beyond[1:, None] + np.where(rising, 1, -1) * (onward @ on_a)
    above = before * a_beyond[0] + weights @ np.sum(on_b * a_above, axis=0) + after * a_beyond[-1]
    density = weights @ np.sum(on_b * np.exp(log_a + pair.log_slope), axis=0)

    a_before, a_after = np.where(rising, [a_below[0], a_beyond[-1]], [a_beyond[0], a_below[-1]])
    outside = np.abs(before) * a_before + np.abs(after) * a_after
    lost_a = np.abs(weights @ on_a - np.abs(np.diff(a_below, axis=0)))
    lost_b = np.abs(weights @ on_b - np.diff(b_below, axis=0))
    # The rule is exact to twice the degree of its series, so their errors count as squares.
    rough = np.abs(last_terms @ on_a).sum(axis=1) + np.abs(last_terms @ on_b).sum(axis=1)
    return np.array([above, density, outside + np.sum(lost_a + lost_b + rough**2, axis=0)])


def _frame(
    way: Way, a: _Side, b: _Side, d: Array, limits: tuple[float, float]
) -> tuple[Array, Array, Array]:
    """Give the ends of the stretch that both laws reach, and the narrower one's place and scale."""
    on_a, on_b = way.places(a.marks, b.marks, d)
    on_a, on_b = np.sort(np.fmax(on_a, -np.inf), axis=0), np.fmin(on_b, np.inf)
    low, high = np.maximum(on_a[0], on_b[0]), np.minimum(on_a[-1], on_b[-1])
    # Where they do not meet, any point between them will do.
    between = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high, 0.0))
    ends = np.clip(np.where(low < high, [low, high], between), *limits)
    widths = [np.fmin(marks[2] - marks[1], np.inf) for marks in (on_a, on_b)]
    middle = np.where(widths[0] < widths[1], on_a[1] + on_a[2], on_b[1] + on_b[2]) / 2
    centre = np.fmin(np.fmax(middle, ends[0]), ends[1])
    scale = 1.5 * np.minimum(*widths)
    return ends, centre, np.minimum(scale, 3.0) if way.mirrored else scale


@cache
def _rule(size: int) -> tuple[Array, Array, Array, Array]:
    """Give nodes and weights, and the maps from values to integrals up to 1 and to last terms."""
    nodes, weights = legendre.leggauss(size)
    to_series = (np.arange(size) + 0.5)[:, None] * legendre.legvander(nodes, size - 1).T * weights
    onward = -legendre.legvander(nodes, size) @ legendre.legint(to_series, lbnd=1)
    return nodes, weights, onward, to_series[-2:]
