"""A law whose density is quick to find in its bulk, and dear in its tails."""

from abc import ABC, abstractmethod
from functools import cached_property
from math import prod

import numpy as np

from ...numerics import Array, scalar
from ...numerics.batches import lead
from ...numerics.bumps import survey
from ...numerics.quadrature import Integrand
from ...numerics.warp import Link, Warp
from .tabulated import Kernel, Tabulated

_TRUSTED = 1e-9  # the tail beyond which the quick density may have lost digits


class Sketch(ABC):
    """Numbered log densities on the real line, each found in two ways that share a constant."""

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

    def log_expect(self, log_f: Integrand, count: int, hints: Array | None = None) -> Array:
        """Integrate over the bulk, and go beyond it for a function that is far larger there."""
        shape, everyone = self.batch_shape, np.arange(count)
        knots = self.kernel.knots.reshape(prod(shape), -1)[everyone % prod(shape)]
        ends = outer = knots[:, [0, -1]]
        if hints is not None:
            finite = np.where(np.isinf(hints), 690 * np.sign(hints), np.nan_to_num(hints))
            inner = np.clip(finite, ends[:, :1], ends[:, 1:])
            knots = np.hstack([knots, inner])
            outer = np.hstack([ends, np.where(inner == finite, ends[:, :1], finite)])
        logs = self.quick.log_integrals(log_f, knots)
        own = self.quick.take(shape, everyone[:, None] % prod(shape))
        log_tails = own.logpdf(ends) + np.log(own.warp.slope(ends)) + 2
        log_tails = np.where(outer <= ends[:, :1], log_tails[:, :1], log_tails[:, 1:])
        beyond = np.fmax.reduce(log_f(outer, everyone[:, None]) + log_tails, axis=1)
        if (rest := np.flatnonzero(beyond > logs - 14)).size:
            some = self.take(shape, rest % prod(shape))
            marks = None if hints is None else hints[rest]
            logs[rest] = Tabulated.log_expect(
                some, lambda u, i: log_f(u, rest[i]), len(rest), marks
            )
        return logs


def _one(u: Array, owner: Array) -> Array:
    return scalar(0)
