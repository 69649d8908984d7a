"""A law whose density is quick to find in its bulk, and dear in its tails."""

from abc import ABC, abstractmethod
from functools import cached_property
from math import prod

import numpy as np

from ...numerics import Array, Function, scalar
from ...numerics.batches import lead
from ...numerics.bumps import survey
from ...numerics.quadrature import Integrand
from ...numerics.rules import Unsure
from ...numerics.warp import Link, Warp
from ..univariate import Univariate
from .mapped import Mapped
from .mixture import through
from .tabulated import Kernel, Tabulated

_TRUSTED = 1e-9  # the tail beyond which the quick density may have lost digits
_SPENT = 1e-12  # and the one beyond which it may have none
_OUTWARD = np.arange(0.0, 20.0, 0.5)  # in the warped coordinate


class Sketch(ABC):
    """Numbered log densities on the real line, each found in two ways that share a constant."""

    name = "A distribution found by quadrature"

    @abstractmethod
    def quick(self, u: Array, member: Array) -> Array:
        """Give the log density, which may be too low where it is ``DEPTH`` below its top."""

    @abstractmethod
    def starts(self, members: Array) -> tuple[Array, Array]:
        """Give rows of places where a peak may lie, and their spreads."""

    def exact(self, u: Array, member: Array) -> Array:
        """Give the log density at a row of points, wherever they lie."""
        return self.quick(u, member)

    def ceiling(self, u: Array, member: Array) -> Array:
        """Give a cheap bound on how the log density falls."""
        return scalar(0)

    def log_moments(self, member: int) -> Array | None:
        """Give the logs of E exp(u) and E exp(2u), if they are known apart from the density."""
        return None

    def sure(self, member: Array) -> tuple[Array, Array]:
        """Give a range in which ``quick`` is right however low it is; nan if there is none."""
        return scalar(np.nan), scalar(np.nan)


class _Quick(Kernel):
    """Some members of a sketch, with the knots of their survey."""

    sketch: Sketch
    member: Array
    centre: Array
    scale: Array
    knots: Array

    event_axes = {"knots": 1}
    tolerance = 1e-9

    def __call__(self, u: Array) -> Array:
        return self.sketch.quick(u, self.member)

    def frame(self) -> tuple[Warp, Array]:
        return Warp(-np.inf, np.inf, self.centre, 5 * self.scale), np.moveaxis(self.knots, -1, 0)


def sketched(sketch: Sketch, members: Array) -> "Sketched":
    """Tabulate some members of a sketch: one, or a row of them."""
    row = np.ravel(members)
    knots, centre, scale = survey(lambda u, i: sketch.quick(u, row[i]), *sketch.starts(row))
    fields = (v.reshape(np.shape(members) + v.shape[1:]) for v in (row, centre, scale, knots))
    return Sketched.of(_Quick(sketch, *fields))


class Sketched(Tabulated):
    """The law of a sketch. It asks for the dear density only where an answer depends on it."""

    kernel: _Quick

    noise, reach, deepest, floor = 1e-7, 3.0, -1e4, -25.0

    @cached_property
    def quick(self) -> Tabulated:
        """The same law by the quick density alone, whose tails are too light below 1e-14."""
        return Tabulated(self.kernel, self.table, self.rows)

    @cached_property
    def _trusted(self) -> Array:
        return self.rough_ppf(lead(np.array([_TRUSTED, 1 - _TRUSTED]), len(self.batch_shape)))

    @cached_property
    def _bulk_ends(self) -> Array:
        return self.rough_ppf(lead(np.array([_SPENT, 1 - _SPENT]), len(self.batch_shape)))

    def logpdf(self, u: Array) -> Array:
        sketch, (u, member) = self.kernel.sketch, np.broadcast_arrays(u, self.kernel.member)
        near = (u >= self._trusted[0]) & (u <= self._trusted[1])
        if near.all():
            return sketch.quick(u, member) - self.log_total
        low, high = sketch.sure(member)
        near |= (u >= low) & (u <= high)
        far, logs = ~near & np.isfinite(u), np.full(u.shape, -np.inf)
        for chosen, way in (near, sketch.quick), (far, sketch.exact):
            if chosen.any():
                logs[chosen] = way(u[chosen], member[chosen])
        return np.fmax(logs, -np.inf) - self.log_total

    def ceiling(self, u: Array) -> Array:
        return self.kernel.sketch.ceiling(u, self.kernel.member)

    def far_tail(self, u: Array, side: int) -> Array:
        sign, members = 2 * side - 1, self.take(u.shape, np.arange(len(u)))
        rough = self.rough_tails(u)[side] > 10 * _TRUSTED
        start = self.logpdf(u) + np.log(step := self.warp.slope(u))
        last = np.broadcast_to(self.kernel.knots[..., -side], u.shape)
        knots = [u, np.where(rough, last, u)]
        live = np.flatnonzero(~rough & (start > -800))
        for distance in 0.05 * 4.0 ** np.arange(200):
            if not live.size:
                break
            knots.append(end := knots[-1].copy())
            end[live] = np.clip(u[live] + sign * distance * step[live], -1e130, 1e130)
            own = members.take(u.shape, live)
            height = own.logpdf(end[live]) + np.log(own.warp.slope(end[live]))
            live = live[height > start[live] - 20]
        logs = np.empty(len(u))
        for chosen, law in (rough, self.quick), (~rough, self):
            if (rows := np.flatnonzero(chosen)).size:
                own_knots = np.transpose(knots)[rows]
                logs[rows] = law.take(u.shape, rows).log_integrals(_one, own_knots, self.floor)
        return np.exp(logs)

    def body(self) -> Array:
        return np.clip(super().body(), *self._trusted)

    def grid(self) -> Array:
        return self.body()

    def bounded_grid(self, link: Link, *others: Array) -> Array:
        return super().bounded_grid(link, *others) if others else self.body()

    def log_integrals(self, log_f: Integrand, knots: Array, floor: float = -700.0) -> Array:
        return super().log_integrals(log_f, knots, self.floor)

    def known_mean(self, f: Function) -> Array | None:
        """Give the mean of a quadratic in exp(u) from the moments, which may barely be finite."""
        logs = self.kernel.sketch.log_moments(int(self.kernel.member))
        if logs is None or logs[1] - 2 * logs[0] < 1e-3:  # the moments of a narrow law cancel
            return None
        middle = self.rough_ppf(scalar(0.5))
        low, at, high = f(middle + np.log([0.5, 1.0, 1.5])) + np.zeros(3)
        square = 2 * (low - 2 * at + high)
        terms = np.array([at - (high - low) + square, high - low - 2 * square, square])
        terms[np.abs(terms) < 1e-10 * np.abs(terms).max()] = 0.0
        u = np.append(self.body(), middle + np.arange(-30.0, 100.0))
        parts = terms[:, None] * np.exp(u - middle) ** np.arange(3)[:, None]
        close = np.abs(f(u) - parts.sum(axis=0)) <= 1e-8 * np.abs(parts).sum(axis=0)
        if not (terms[1:].any() and close.all()):
            return None
        moments = np.exp(np.append(0, logs) - middle * np.arange(3))
        each = (terms * moments)[terms != 0]
        return each[-1] if np.isinf(each[-1]) else each.sum()

    def log_bulk_means(
        self, log_f: Integrand, count: int, hints: Array | None
    ) -> tuple[Array, Array]:
        """Give the logs of some means over the bulk, and of how much they may leave out."""
        everyone = np.arange(count)
        members, size = everyone % prod(self.batch_shape), prod(self.batch_shape)
        ends = self._bulk_ends.reshape(2, size).T[members]
        low, high = ends[:, :1], ends[:, 1:]
        marks = ends if hints is None else np.nan_to_num(hints, posinf=690, neginf=-690)
        knots = np.hstack([self.kernel.knots.reshape(size, -1)[members], ends, marks])
        outer = np.hstack([ends, np.where((marks < low) | (marks > high), marks, low)])
        greatest = np.fmax.reduce(log_f(outer, everyone[:, None]) + 0 * outer, axis=1)
        return self.quick.log_integrals(log_f, np.clip(knots, low, high)), greatest + np.log(_SPENT)

    def log_expect(self, log_f: Integrand, count: int, hints: Array | None = None) -> Array:
        """Integrate over the bulk, and go beyond it for a function that is far larger there."""
        logs, beyond = self.log_bulk_means(log_f, count, hints)
        if (rest := np.flatnonzero(beyond > logs + np.log(1e-6))).size:
            some = self.take(self.batch_shape, rest % prod(self.batch_shape))

            def log_g(u: Array, i: Array) -> Array:
                return log_f(u, rest[i])

            marks = None if hints is None else hints[rest]
            logs[rest] = Tabulated.log_expect(some, log_g, len(rest), marks)
            some._require_spent(log_g, len(rest))
        return logs

    def _require_spent(self, log_f: Integrand, count: int) -> None:
        """Refuse a row of means that rest on a tail in which the density has few digits."""
        steps = lead(np.append(-_OUTWARD, _OUTWARD), 1)
        u = self.warp.inverse(np.broadcast_to(steps, (len(steps), count)))
        density = self.logpdf(u)
        terms = (
            density
            + np.log(self.warp.slope(u))
            + (log_f(u.T, np.arange(count)[:, None]) + 0 * u.T).T
        )
        nearer = np.where(density < self.deepest, -np.inf, terms).max(axis=0)
        if np.any((density < self.deepest) & (terms > nearer - 12) & (np.abs(nearer) < 700)):
            raise Unsure(
                "A mean must be settled by the posterior's bulk and near tails, but this one rests "
                "on its farthest. Ask for a median or an interval, or give tau a lighter tail."
            )

    def __repr__(self) -> str:
        return self.kernel.sketch.name


class _Bulk(Sketched):
    def log_expect(self, log_f: Integrand, count: int, hints: Array | None = None) -> Array:
        return self.log_bulk_means(log_f, count, hints)[0]


def in_bulk(law: Univariate) -> Univariate:
    """Give a law whose means leave out any dear tails, where an error of 1e-12 is of no account."""

    def cheap(part: Univariate) -> Univariate:
        if isinstance(part, Mapped) and isinstance(part.base, Sketched):
            return Mapped(_Bulk(**part.base.fields), part.map)
        return part

    return through(law, cheap)


def _one(u: Array, owner: Array) -> Array:
    return scalar(0)
