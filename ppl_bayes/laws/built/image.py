"""The exact law of a function of one quantity, piece by monotone or flat piece."""

from itertools import pairwise
from math import prod
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from ...numerics import Array, Function, Numbers, scalar
from ...numerics.batches import Batched
from ...numerics.breaks import breaks, directions
from ...numerics.warp import Link, Warp
from ..formulas.finite import Finite
from ..level_sets.ordering import Line
from ..univariate import Univariate
from .each import Each
from .expectation import mean_by, std_by
from .linked import Linked
from .mapped import Mapped
from .mixture import UnivariateMixture, from_parts, mix
from .monotone import Monotone

_OUTWARD = np.cumsum(np.minimum(0.3 * 1.15 ** np.arange(70), 8.0))
_FAR = 700.0 * 1.5 ** np.arange(30)
_LEAST_MASS = -640.0  # in logs; a piece with less has no quantiles in floating point


class Piece(NamedTuple):
    """A stretch on which a function is monotone, with its map; or flat, with its value."""

    link: Link
    map: Monotone | None
    level: Array | None = None


class Piecewise(Batched):
    """A user's function of one continuous quantity, cut where it jumps, folds or is flat."""

    function: Function
    pieces: list[Piece]

    @classmethod
    def on(cls, function: Function, *laws: Univariate) -> Self | None:
        """Cut a function over some laws' range; None if it has no numbers or no plain shape."""
        lines = [line for law in laws if (line := law.parts().line) and not line.integer]
        if not lines:
            return None
        link = Link(min(law.link.lower for law in lines), max(law.link.upper for law in lines))
        some = [
            law.take(law.batch_shape, i).linked(link)
            for law in lines
            for i in np.unique(np.linspace(0, prod(law.batch_shape) - 1, 8).astype(int))
        ]
        levels = np.linspace(1e-3, 1 - 1e-3, max(400 // len(some), 50))
        bulk = np.concatenate([law.rough_ppf(levels) for law in some])
        warp = Warp(-np.inf, np.inf, *some[-1].bulk())
        around = warp.forward(np.median(bulk)) + np.append(-_OUTWARD, _OUTWARD)
        u = [bulk, *(law.body() for law in some), warp.inverse(around), _OUTWARD, -_OUTWARD]
        x = np.unique(np.clip(link.inverse(np.concatenate(u)), *link.inside(1e-130)))
        x = x[~np.isnan(x)]
        y = function(x)
        usual = (np.abs(x) < 700) | (
            (x >= link.inverse(bulk.min())) & (x <= link.inverse(bulk.max()))
        )
        if y.dtype.kind not in "fiu" or np.isnan(y[usual]).any():
            return None
        cuts = breaks(function, x, warp if link.is_identity else link)
        if cuts is None:
            return None
        edges = [link.lower, *cuts[(cuts > link.lower) & (cuts < link.upper)], link.upper]
        pieces = [
            _piece(function, Link(a, b), x, warp if len(edges) == 2 else None)
            for a, b in pairwise(edges)
        ]
        return None if None in pieces else cls(function, list(filter(None, pieces)))

    @property
    def monotone(self) -> Monotone | None:
        """The function's map, if it is smooth and one-to-one."""
        return self.pieces[0].map if len(self.pieces) == 1 else None

    def image(self, law: Univariate) -> Univariate:
        """Give the law of the function."""
        atoms, log_odds, line = law.parts()
        listed = atoms and atoms.mapped(self.function)
        if not line:
            return from_parts(listed, log_odds, None)
        if self.monotone:
            return from_parts(
                listed, log_odds, Changed(line.linked(self.pieces[0].link), self.monotone)
            )
        if law.batch_shape:
            return Each.of([self.image(member) for member in law.members()], law.batch_shape)
        found: list[tuple[Univariate, Numbers]] = (
            [(listed, special.log_expit(log_odds))] if listed else []
        )
        for link, change, level in self.pieces:
            log = line.log_between(scalar(link.lower), scalar(link.upper)) + special.log_expit(
                -log_odds
            )
            if level is not None:
                found.append((Finite.at(level), log))
            elif change and log > _LEAST_MASS:
                found.append((Changed(Linked(line, link), change), log))
        parts, logs = zip(*found, strict=True)
        whole = mix(parts, logs)
        if not whole.parts().line:
            return from_parts(*whole.parts())
        return Folded(whole.components, whole.weights, whole.logs, (law, self.function))


def _piece(function: Function, link: Link, grid: Array, warp: Warp | None) -> Piece | None:
    """Describe a function on one stretch; None if it proves to be neither monotone nor flat."""
    u = link.forward(grid[(grid > link.lower) & (grid < link.upper)])
    warp = warp or Warp(-np.inf, np.inf, np.median(u) if len(u) else 0.0)
    if not link.is_identity:
        u = np.unique(np.concatenate([u, _OUTWARD, -_OUTWARD, _FAR, -_FAR]))
    # A cut is known only to rounding, so the function is judged a little inside it.
    x, distance = link.rounded(u)
    y = function(x[(distance == 0) & (link.slope(x) > 1e-7 * np.abs(x) * (not link.is_identity))])
    y = y[~np.isnan(y)]
    if not len(y):
        return None
    if np.all(y == y[0]):
        return Piece(link, None, y[0])
    if len(set(directions(y)) - {0}) != 1:
        return None
    return Piece(link, Monotone.on(function, link, u, warp))


class Changed(Mapped):
    """The image under a user's function, whose slope is numerical."""

    method = "change of variables"
    noise = 1e-8

    def line(self) -> Line:
        assert isinstance(self.map, Monotone)
        return self.line_on_link(self.map.function.link)


class Folded(UnivariateMixture):
    """The mixture of the pieces' images. Its moments count the pieces too slight to list."""

    origin: tuple[Univariate, Function]
    method = "change of variables"

    def line(self) -> Line:
        return self.components[0].line() if len(self.components) == 1 else super().line()

    def mean(self) -> Array:
        return mean_by(*self.origin)

    def std(self) -> Array:
        return std_by(*self.origin)

    def __repr__(self) -> str:
        return f"A function of {self.origin[0]!r}"
