"""A density on the real line that is known up to a constant, made exact by quadrature."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import factorial, prod
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.polynomial import chebyshev
from numpy.random import Generator

from ...numerics import Array, Function, Shape, scalar
from ...numerics.batches import Batched, chunks, lead, numbered, rows_of
from ...numerics.quadrature import NODES, Integral, integrate
from ...numerics.rules import Unsure
from ...numerics.warp import Warp
from ..univariate import Univariate

if TYPE_CHECKING:
    from scipy.interpolate import BSpline

_FAR = 1e-5  # a tail smaller than this is integrated by itself, to keep its relative precision
_LAST = 0.999999e130  # just short of where an integral goes on as a power law
_AT_ONCE = 256  # members
_OUTER = 4 * np.sinh(np.linspace(-2, 2, 400))


class Kernel(Batched):
    """A batch of log densities on the real line, each lacking its constant."""

    tolerance: ClassVar[float] = 1e-11

    def __call__(self, u: Array) -> Array:
        """Give the log density. The batch's axes come last."""
        raise NotImplementedError

    def frame(self) -> tuple[Warp, Array]:
        """Give a coordinate to integrate in, and rows of points beside which any peak lies."""
        raise NotImplementedError

    def integrals(
        self, warp: Warp, knots: Array, tolerance: float, floor: float
    ) -> Iterator[Integral]:
        """Integrate the members in runs, over a row of knots for each."""
        shape = self.batch_shape
        for members in chunks(shape, _AT_ONCE):
            some = self.take(shape, members)

            def log_f(u: Array, owner: Array, some: Kernel = some) -> Array:
                return some.take(some.batch_shape, owner)(u)

            yield integrate(log_f, warp.of(members), knots[members], tolerance, floor)

    def flat_frame(self) -> tuple[Warp, Array]:
        """Give the frame with a row for each member."""
        (warp, knots), shape = self.frame(), self.batch_shape
        centre, scale = (np.broadcast_to(v, shape).ravel() for v in (warp.centre, warp.scale))
        rows = np.broadcast_to(lead(np.fmax(knots, -np.inf), len(shape)), (len(knots), *shape))
        return Warp(-np.inf, np.inf, centre, scale), rows.reshape(len(knots), -1).T

    def log_total(self) -> Array:
        """Give the log of each member's integral."""
        runs = [found.log_value for found in self.integrals(*self.flat_frame(), 1e-9, -1e9)]
        return np.concatenate([np.empty(0), *runs]).reshape(self.batch_shape)[()]


@dataclass(frozen=True)
class _Table:
    """Every member's density in its warped coordinate, as a Chebyshev series on each panel."""

    warp: Warp
    log_total: Array
    owner: Array
    left: Array
    half: Array
    density: Array  # (term, panel), per unit of the panel's own coordinate
    area: Array  # its antiderivative
    before: Array  # the member's probability to the left of each panel
    first: Array  # each member's first panel, and then the number of all
    splines: dict[int, Function] = field(default_factory=dict)  # for the tails, as they are needed

    @classmethod
    def of(cls, kernel: Kernel, warp: Warp, knots: Array, floor: float = -np.inf) -> Self:
        totals, ends, kept, done = [], [], [], 0
        for log_value, panels, log_ends in kernel.integrals(warp, knots, kernel.tolerance, floor):
            if np.any(np.isfinite(log_value) & (np.abs(log_value) > 1e11)):
                raise Unsure(
                    "The posterior must be within reach of floating point, but the prior and the "
                    "data conflict so much that its density is all rounding. Use a wider prior."
                )
            panels = panels._replace(height=panels.height - log_value[panels.owner])
            panels = panels.where(np.flatnonzero(panels.log_area > -45))
            panels = panels.where(np.lexsort((panels.left, panels.owner)))
            kept.append(panels._replace(owner=panels.owner + done))
            totals.append(log_value)
            ends.append(np.exp(log_ends[:, 0] - log_value))
            done += len(log_value)
        owner, left, right, height, series = map(np.concatenate, zip(*kept, strict=True))
        first, half = np.searchsorted(owner, np.arange(done + 1)), (right - left) / 2
        if (np.diff(first) == 0).any():
            raise Unsure(
                "The posterior must have a finite, positive total, but its integral gives none. "
                "Check that the prior allows the data, and that the posterior is proper."
            )
        density = series.T * np.exp(height) * half
        area = chebyshev.chebint(density, lbnd=-1)
        masses = np.zeros((done, np.diff(first).max() + 1))
        masses[:, 0], place = np.concatenate(ends), np.arange(len(owner)) - first[owner]
        masses[owner, place + 1] = area.sum(axis=0)
        before = masses.cumsum(axis=1)[owner, place]
        return cls(warp, np.concatenate(totals), owner, left, half, density, area, before, first)

    def find(self, values: Array, members: Array, among: Array) -> Array:
        """Give each member's last panel whose entry in ``among`` is below a value."""
        # Complex numbers sort by their real part first.
        found = np.searchsorted(self.owner + 1j * among, members + 1j * np.clip(values, -1e9, 1e9))
        return np.clip(found - 1, self.first[members], self.first[members + 1] - 1)

    def locate(self, u: Array, members: Array) -> tuple[Array, Array]:
        """Give the panel of each point, and its place there, from -1 to 1 if it is inside."""
        w = self.warp.of(members).forward(u)
        panel = self.find(w, members, self.left)
        return panel, (w - self.left[panel]) / self.half[panel] - 1

    def solve(self, p: Array, members: Array) -> Array:
        """Give quantiles, by Newton's method inside each one's panel."""
        p, members = np.broadcast_arrays(p, members)
        panel = self.find(p, members, self.before).ravel()
        wanted, t = p.ravel() - self.before[panel], np.empty(p.size)
        order = np.argsort(panel)  # so that each run has few panels
        for run in (order[run] for run in chunks(panel.shape)):
            new = np.diff(panel[run], prepend=-1) > 0
            t[run] = _places(self.area[:, panel[run][new]].T, new.cumsum() - 1, wanted[run])
        w = self.left[panel] + self.half[panel] * (t + 1)
        return self.warp.of(members).inverse(w.reshape(p.shape))


def _places(areas: Array, panel: Array, wanted: Array) -> Array:
    """Give the points, from -1 to 1, at which some rows of series reach some values."""
    steps, gap = np.maximum.accumulate(areas @ _AT_CUTS, axis=1).ravel(), panel * len(_CUTS)
    for jump in _JUMPS:
        gap += jump * (steps[gap + jump] < wanted)
    s = np.fmin(np.fmax((wanted - steps[gap]) / (steps[gap + 1] - steps[gap]), 0), 1) * 2 - 1
    powers = (areas @ _TO_GAPS).reshape(len(_TO_GAPS), -1).take(gap - panel, axis=1)
    powers[0] -= wanted
    live = np.arange(len(s))
    for _ in range(12):
        x, value, slope = s[live], powers[-1], scalar(0)
        for power in powers[-2::-1]:
            value, slope = value * x + power, slope * x + value
        s[live] = np.minimum(np.maximum(np.where(slope > 0, x - value / slope, x), -1), 1)
        if not (moving := np.abs(s[live] - x) > 1e-7).any():
            break
        if moving.mean() < 0.5:
            live, powers = live[moving], powers[:, moving]
    gap -= panel * len(_CUTS)
    return _MIDDLES[gap] + _HALVES[gap] * s


# Between two cuts, a panel's series is a short polynomial, to within rounding.
_JUMPS = 16, 8, 4, 2, 1
_CUTS = chebyshev.chebpts2(2 * _JUMPS[0] + 1)
_MIDDLES, _HALVES = (_CUTS[1:] + _CUTS[:-1]) / 2, np.diff(_CUTS) / 2
_AT_CUTS = chebyshev.chebvander(_CUTS, len(NODES)).T
_TO_GAPS = np.array(  # Taylor's terms, with axes (power, term of the series, gap)
    [
        chebyshev.chebval(_MIDDLES, chebyshev.chebder(np.eye(len(NODES) + 1), k))
        * (_HALVES**k / factorial(k))
        for k in range(11)
    ]
)


class Tabulated(Univariate):
    """The law with density ∝ exp(kernel). ``rows`` gives each member's place in the table."""

    kernel: Kernel
    table: _Table
    rows: Array
    floor: ClassVar[float] = -700.0
    """The log of a tail that is too small for its integral to need to converge."""
    noise = 1e-10
    method = "quadrature"

    @classmethod
    def of(cls, kernel: Kernel) -> Self:
        """Integrate a kernel."""
        (warp, knots), everyone = kernel.flat_frame(), np.arange(prod(kernel.batch_shape))
        try:
            table, sure = _Table.of(kernel, warp, knots), True
        except Unsure:  # a rough table still says where the law lies
            table, sure = _Table.of(kernel, warp, knots, floor=np.inf), False
        low, middle, high = table.solve(np.array([[0.16], [0.5], [0.84]]), everyone)
        narrow = (low < high) & (high - low < 1e-3 * warp.slope(middle))
        if narrow.any() or not sure:
            # A law far narrower than its frame needs a coordinate of its own.
            warp = Warp(
                -np.inf,
                np.inf,
                np.where(narrow, middle, warp.centre),
                np.where(narrow, high - low, warp.scale),
            )
            table = _Table.of(
                kernel, warp, np.hstack([knots, warp.inverse(np.arange(-8.0, 9)[:, None]).T])
            )
        return cls(kernel, table, numbered(kernel.batch_shape)[()])

    @property
    def log_total(self) -> Array:
        """The log of the kernel's integral."""
        return self.table.log_total[self.rows]

    @cached_property
    def warp(self) -> Warp:
        return self.table.warp.of(self.rows)

    def bulk(self) -> tuple[Array, Array]:
        return self._bulk

    @cached_property
    def _bulk(self) -> tuple[Array, Array]:
        low, middle, high = self.rough_ppf(lead(np.array([0.16, 0.5, 0.84]), len(self.batch_shape)))
        return middle, (high - low) / 2

    def logpdf(self, u: Array) -> Array:
        return np.fmax(self.kernel(u), -np.inf) - self.log_total

    def rough_tails(self, u: Array) -> tuple[Array, Array]:
        table, (u, rows) = self.table, np.broadcast_arrays(u, self.rows)
        panel, t = table.locate(u, rows)
        area = chebyshev.chebval(np.clip(t, -1, 1), table.area[:, panel], False)
        below = np.array(table.before[panel] + area)
        return below, np.array(1 - below)

    def tails(self, u: Array) -> tuple[Array, Array]:
        below, beyond = self.rough_tails(u)
        u = np.broadcast_to(u, below.shape)
        for side, (tail, other) in enumerate(((below, beyond), (beyond, below))):
            if (far := np.flatnonzero((tail < _FAR) & np.isfinite(u))).size:
                tail.flat[far] = self.take(u.shape, far).far_tail(u.flat[far], side)
                other.flat[far] = 1 - tail.flat[far]
        return np.where(np.isinf(u), u > 0, below), np.where(np.isinf(u), u < 0, beyond)

    def far_tail(self, u: Array, side: int) -> Array:
        """Integrate below each of a row of points, or on side 1 beyond it."""
        sign = 2 * side - 1
        if self.batch_shape:
            return np.exp(self._log_outward(u, sign, scalar(np.inf)))
        # One law's tails overlap, so each is integrated only as far as the next point.
        ends, back = np.unique(np.minimum(sign * u, _LAST), return_inverse=True)
        logs = self._log_outward(sign * ends, sign, np.append(ends[1:], np.inf))
        return np.exp(np.logaddexp.accumulate(logs[::-1])[::-1][back])

    def _log_outward(self, u: Array, sign: int, stop: Array) -> Array:
        """Integrate from each of a row of points, until sign * u reaches a stop."""
        # Out here the density falls away from the point, so a few ever longer panels hold it.
        warp = self.warp
        own = warp.inverse(warp.forward(u) + sign * np.array([0, 0.02, 0.2, 2, np.inf])[:, None])
        marks = np.maximum(sign * lead(self.body()[::4], 1), sign * u)
        knots = sign * np.minimum(rows_of([sign * own, marks]), stop).T
        return self.log_integrals(lambda *_: scalar(0), knots, self.floor)

    def rough_ppf(self, p: Array) -> Array:
        return self.table.solve(*np.broadcast_arrays(p, self.rows))

    def invert(self, p: Array, q: Array) -> Array:
        u = np.array(self.rough_ppf(p))
        p, q = (np.broadcast_to(v, u.shape) for v in (p, q))
        if (far := np.flatnonzero(np.minimum(p, q) < _FAR / 10)).size:
            u.flat[far] = Univariate.invert(self.take(u.shape, far), p.flat[far], q.flat[far])
        return u[()]

    def body(self) -> Array:
        table, ndim = self.table, len(self.batch_shape)
        first, last = table.first[self.rows], table.first[self.rows + 1] - 1
        panels = np.minimum(first + lead(np.arange(np.max(last - first) + 1), ndim), last)
        w = table.left[panels][:, None] + table.half[panels][:, None] * lead(
            np.arange(0, 2, 0.25), ndim
        )
        return self.warp.inverse(w.reshape(-1, *self.batch_shape))

    def nodes(self, size: int, reach: float = 7.0) -> tuple[Array, Array]:
        return self.normal_scores(size, 7.0, self.rough_ppf, lambda q: self.rough_ppf(1 - q))

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return self.rough_ppf(rng.random(shape))

    def __repr__(self) -> str:
        return "A distribution found by quadrature"


class Interpolated(Tabulated):
    """The same where each value of the kernel is an integral, so that the table stands in."""

    noise, floor, deepest = 1e-7, -25.0, -1e4

    def logpdf(self, u: Array) -> Array:
        table, (u, rows) = self.table, np.broadcast_arrays(u, self.rows)
        panel, t = table.locate(u, rows)
        series = table.density[:, panel]
        height = chebyshev.chebval(np.clip(t, -1, 1), series, False)
        log = np.array(np.log(height / (table.half[panel] * table.warp.of(rows).slope(u))))
        error = np.abs(series[-3:]).max(axis=0) + 1e-15 * np.abs(series[0])
        # In the bulk only a sliver around a corner is rough, and a spline would round that off.
        sure = (error < 1e-6 * height) | (height > 1e-2 * table.half[panel])
        if (rest := np.flatnonzero(~((np.abs(t) <= 1) & sure))).size:
            members, splines = np.unique(rows.flat[rest]), table.splines
            if rest.size < 100 * len(set(members) - set(splines)):
                log.flat[rest] = Tabulated.logpdf(self.take(u.shape, rest), u.flat[rest])
                return log[()]
            for row in members:
                own = rest[rows.flat[rest] == row]
                splines[row] = splines.get(row) or self.take(u.shape, own[0])._spline()
                log.flat[own] = splines[row](u.flat[own])
        return log[()]

    def _spline(self) -> Function:
        """Give the log density by a spline, which keeps its relative precision in the tails."""
        from scipy.interpolate import make_interp_spline

        warp = Warp(-np.inf, np.inf, *self.bulk())
        logs = Tabulated.logpdf(self, warp.inverse(_OUTER))
        lost = ~(logs > -1e6)
        first = _OUTER[lost & (_OUTER < 0)].max(initial=-np.inf)
        kept = (first < _OUTER) & (_OUTER[lost & (_OUTER > 0)].min(initial=np.inf) > _OUTER)
        w, logs = _OUTER[kept], logs[kept]
        spline = make_interp_spline(w, np.arcsinh((logs - logs.max()) / 30), k=5)
        return partial(_continued, spline, warp, logs.max())


def _continued(spline: "BSpline", warp: Warp, top: float, u: Array) -> Array:
    """Give a log density from its spline. Beyond its ends, a tail that is heavy stays so."""
    w = warp.forward(u)
    held = np.clip(w, spline.t[0], spline.t[-1])
    value, slope = spline(held), spline(held, 1)
    fall = np.abs(slope * (w - held))
    power_law = np.sinh(value) - np.cosh(value) * fall
    return top + 30 * np.where(value > -3, power_law, np.sinh(value - fall))


class _Density(Kernel):
    """A law's own density."""

    law: Univariate

    tolerance = 1e-8

    def __call__(self, u: Array) -> Array:
        return self.law.logpdf(u)

    def frame(self) -> tuple[Warp, Array]:
        # Far tails are the dearest part. Cut off from the bulk, they need no refining.
        warp = Warp(-np.inf, np.inf, *self.law.bulk())
        outer = warp.inverse(lead(np.array([-8.0, -4.0, 4.0, 8.0]), len(self.batch_shape)))
        return warp, rows_of([self.law.landmarks(), outer])


def interpolated(law: Univariate) -> Univariate:
    """Tabulate a smooth law on the real line whose density is dear, for use inside an integral."""
    return Interpolated.of(_Density(law))
