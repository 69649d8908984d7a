"""One number that is a function of the coordinates, and how to hold it at a value."""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from ...numerics import Array
from ...numerics.newton import newton
from ...numerics.warp import IDENTITY, LOG, LOGIT, Link
from . import nodes
from .integral import Integral
from .nodes import Coordinates, Elementwise, Node, Program

_LONG = 1e8  # spreads
_ALONG = np.array([-_LONG, *np.sinh(np.linspace(-2, 2, 15)), _LONG])


class Pivot(NamedTuple):
    """A coordinate that a quantity is monotone in: a shared one by its row, or else the effect."""

    row: int | None
    centre: float
    scale: float
    straight: bool


class Quantity:
    """A function of the shared coordinates and at most one effect, on the scale of its link."""

    def __init__(self, integral: Integral, node: Node, group: int | None) -> None:
        self.integral, self.group = integral, group
        self.link, self._relink = IDENTITY, False
        if isinstance(node, Elementwise) and node.function in (np.exp, special.expit):
            self.link, node = LOG if node.function is np.exp else LOGIT, node.inputs[0]
        self._program = Program(nodes.restricted([(node, np.zeros(1))]))
        if self.link is IDENTITY:
            self.link, self._relink = self._range(), True

    @classmethod
    def of_effect(cls, integral: Integral, group: int) -> Self:
        """Give one group's effect itself."""
        return cls(integral, Coordinates(1, (), numbers=integral.roles.effects[[group]]), group)

    def _range(self) -> Link:
        """Tell from values far and wide whether it is a share, is positive, or is neither."""
        rng, shared = np.random.default_rng(0), self.integral.sample(500)
        wide = rng.normal(size=(self.integral.size + 1, 500)) * 10 ** rng.uniform(0, 4, 500)
        shared[: self.integral.size] = wide[1:]
        values = self(shared, wide[None, :1])
        return IDENTITY if (values < 0).any() else LOG if (values > 1).any() else LOGIT

    def __call__(self, shared: Array, own: Array | None = None) -> Array:
        """Give its link as (node, point), where ``own`` has the effect as (1, node, point)."""
        values = self.integral.groups.run(self._program, shared, own)[0]
        return self.link.forward(values) if self._relink else values

    def given(self, shared: Array) -> tuple[Array, Array]:
        """Give its centre and its spread at each of some points."""
        if self.group is None:
            return self(shared)[0], np.zeros(shared.shape[1])
        centre, scale, _ = (x[self.group] for x in self.integral.groups.integrands(shared).humps)
        low, middle, high = self(shared, (centre + scale * np.array([[-0.5], [0], [0.5]]))[None])
        return middle, np.abs(high - low)

    def moved(self, row: int | None, shared: Array, u: Array) -> Array:
        """Give its link where a shared coordinate, or else the effect, has other values."""
        if row is None:
            return self(shared, u[None, None])[0]
        shared = shared.copy()
        shared[row] = u
        return self(shared)[0]

    @cached_property
    def pivots(self) -> list[Pivot]:
        """The coordinates that it can be solved for, the likeliest to serve first."""
        integral, count, found = self.integral, 24, []
        shared = integral.sample(count)
        if self.group is None:
            spreads = np.linalg.norm(integral.peaks.factor[0, integral.best], axis=-1)
            rows = np.flatnonzero(~integral.cells.cut)
            options = [(int(k), shared[k], spreads[k] + 0 * shared[k]) for k in rows]
        else:
            humps = integral.groups.integrands(shared).humps
            options = [(None, humps.centre[self.group], humps.scale[self.group])]
        for row, centre, scale in options:
            u = centre + scale * _ALONG[:, None]
            values = self.moved(row, np.tile(shared, len(u)), u.ravel()).reshape(u.shape)
            slopes = np.diff(values, axis=0) / np.diff(u, axis=0)
            near = slopes[1:-1]
            if np.all((near > 0).all(axis=0) | (near < 0).all(axis=0)):
                straight = np.all(np.ptp(slopes, axis=0) < 1e-7 * np.abs(slopes[0]))
                pivot = Pivot(row, np.median(centre), np.median(scale), bool(straight))
                found.append((not straight, -np.abs(near * scale).min(), pivot))
        return [pivot for *_, pivot in sorted(found, key=lambda each: each[:2])]

    def solve(self, pivot: Pivot, shared: Array, x: Array) -> tuple[Array, Array]:
        """Give the pivot's value where the link is x, and the log of its slope in x; else nan."""
        if isinstance(self._program.outputs[0], Coordinates) and self.link is IDENTITY:
            return x, np.zeros(len(x))

        def excess(u: Array) -> Array:
            return self.moved(pivot.row, shared, u) - x

        u = np.full(len(x), pivot.centre)
        if pivot.straight:  # a long step keeps the digits of a slope that is tiny
            at_centre, step = excess(u), _LONG * pivot.scale
            slope = (excess(u + step) - at_centre) / step
            return u - at_centre / slope, -np.log(np.abs(slope))
        u, slope = newton(excess, u, pivot.scale)
        return u, -np.log(np.abs(slope))
