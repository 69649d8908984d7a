"""One number that is a function of the coordinates, and how to hold it at a value."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from ...numerics import Array, Numbers
from ...numerics.estimate import fixed
from ...numerics.newton import newton
from ...numerics.warp import IDENTITY, LOG, LOGIT, Link
from . import nodes
from .integral import Integral
from .nodes import Coordinates, Elementwise, Node
from .program import Program

_LONG = 1e8  # spreads
_ALONG = np.array([-_LONG, -300, -30, *np.sinh(np.linspace(-2, 2, 15)), 30, 300, _LONG])


class Pivot(NamedTuple):
    """A coordinate that a quantity is monotone in: a shared one by its row, or else the effect.

    It is ``walled`` if it cannot give the quantity every value, whatever the others are.
    """

    row: int | None
    centre: float
    scale: float
    straight: bool
    walled: bool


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
        """Tell its ends from values far and wide, many of which lie at any end that it has."""
        rng, shared = fixed(8), self.integral.sample(500)
        wide = rng.normal(size=(self.integral.size + 1, 500)) * 10 ** rng.uniform(0, 4, 500)
        shared[: self.integral.size] = wide[1:]
        values = self(shared, wide[None, :1])
        lower, upper = (
            end if np.sum(np.isclose(values, end, 1e-12, 1e-12)) > 5 else far
            for end, far in ((np.nanmin(values), -np.inf), (np.nanmax(values), np.inf))
        )
        lower = 0.0 if lower == -np.inf and not (values < 0).any() else lower
        return Link(round(float(lower), 12), round(float(upper), 12))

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

    def scattered(self) -> Array:
        """Give some of its quantiles, roughly, so that no hump of an effect is overlooked."""
        roles, points = self.integral.roles, self.integral.draw(1000, fixed(7))
        own = None if self.group is None else points[None, roles.effects[[self.group]]]
        values = self(points[np.append(roles.shared, roles.listed)], own)
        return np.quantile(values, [0, 0.02, 0.2, 0.5, 0.8, 0.98, 1], method="nearest")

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
        integral, shared = self.integral, self.integral.sample(40, spread=3)
        if self.group is not None:
            centre, scale, _ = (x[self.group] for x in integral.groups.integrands(shared).humps)
            return [pivot for pivot, _ in self._tried(None, shared, centre, scale)]
        tried = [
            found
            for row in range(integral.size)
            for found in self._tried(row, shared, shared[row], shared[row].std() / 2)
        ]
        tried.sort(key=lambda found: (found[0].walled, not found[0].straight, -found[1]))
        # Only an integral over one other coordinate can find a wall.
        return [pivot for pivot, _ in tried if not pivot.walled or integral.size <= 2]

    def _tried(
        self, row: int | None, shared: Array, centre: Array, scale: Numbers
    ) -> Iterator[tuple[Pivot, float]]:
        """Give a coordinate as a pivot, with its least slope, if the quantity is monotone in it."""
        u = centre + scale * _ALONG[:, None]
        values = self.moved(row, np.tile(shared, len(u)), u.ravel()).reshape(u.shape)
        slopes = np.diff(values, axis=0) / np.diff(u, axis=0)
        near, usual = slopes[3:-3], values[len(u) // 2]
        if np.all((near > 0).all(axis=0) | (near < 0).all(axis=0)):
            straight = np.all(np.ptp(slopes, axis=0) < 1e-7 * np.abs(slopes[0]))
            short = (np.nanmin(values, 0) > usual.min()) | (np.nanmax(values, 0) < usual.max())
            walled = short.any() or (row is not None and self.integral.cells.cut[row])
            middle, spread = float(np.median(centre)), float(np.median(scale))
            yield (
                Pivot(row, middle, spread, bool(straight), bool(walled)),
                np.abs(near * scale).min(),
            )

    def solve(self, pivot: Pivot, shared: Array, x: Array) -> tuple[Array, Array]:
        """Give the pivot's value where the link is x, and the log of its slope in x; else nan."""
        if isinstance(self._program.outputs[0], Coordinates) and self.link.is_identity:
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
