"""A set of values with its probability."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ...numerics import Array, Numbers, Shape
from ...numerics.batches import objects, stack
from ...numerics.text import number, percent, span

type Listed = tuple[Hashable, ...]

HPD = "highest-density credible region"
EQUAL_TAILED = "equal-tailed credible interval"


@dataclass(frozen=True, eq=False)
class Region:
    """Pieces of a line and separate points, for one law or for a batch."""

    kind: str
    pieces: Array  # (piece, 2, *batch), padded with nan
    points: Listed | Array  # an array of them for a batch
    prob: Numbers
    integer: bool = False  # the pieces are runs of whole numbers
    method: str = "exact"
    mcse: Numbers = 0.0

    @classmethod
    def between(cls, kind: str, ends: ArrayLike, prob: Numbers, integer: bool = False) -> Self:
        """Make a region of one piece."""
        return cls(kind, np.array([ends]), (), prob, integer)

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """Its least and greatest points; nan where it is empty or holds labels."""
        pieces, points = self.pieces, self.points
        if len(pieces) == 1 and isinstance(points, tuple) and not points:
            return pieces[0, 0], pieces[0, 1]
        if isinstance(points, tuple):
            listed = _extremes(points)
        else:
            listed = stack([_extremes(own) for own in points.flat], points.shape)
        ends = np.broadcast_arrays(*pieces[:, 0], *pieces[:, 1], *listed, self.prob * np.nan)
        return np.fmin.reduce(ends), np.fmax.reduce(ends)

    @property
    def lower(self) -> Array:
        """Its least point."""
        return self.ends[0]

    @property
    def upper(self) -> Array:
        """Its greatest point."""
        return self.ends[1]

    @property
    def spans(self) -> list[tuple[Array, Array]]:
        """The pieces that some member has."""
        return [(piece[0], piece[1]) for piece in self.pieces if not np.isnan(piece).all()]

    @property
    def intervals(self) -> list[tuple[Array, Array]]:
        """Its continuous pieces, in order."""
        return [] if self.integer else self.spans

    def member(self, shape: Shape, index: Shape) -> "Region":
        """Select one region of a batch of this shape."""
        points = self.points if isinstance(self.points, tuple) else self.points[index]
        pieces = np.broadcast_to(self.pieces.T, shape[::-1] + self.pieces.T.shape[-2:]).T
        prob = np.broadcast_to(self.prob, shape)[index]
        return Region(self.kind, pieces.T[index[::-1]].T, points, prob, self.integer)

    def __contains__(self, x: float) -> bool:
        """Say whether one region holds x."""
        return bool(self.contains(x))

    def contains(self, x: ArrayLike) -> Array:
        """Say whether each member's region holds x."""
        points = self.points
        if not isinstance(points, tuple):
            held = np.vectorize(lambda value, own: value in own, otypes=[bool])(x, points)
        elif np.ndim(x):
            held = np.isin(
                x, objects(points) if np.asarray(x).dtype == object else np.array(points)
            )
        else:
            held = np.asarray(x in points)
        if len(self.pieces) and not isinstance(x, str):
            x = np.asarray(x)
            for lower, upper in self.pieces:
                held = held | (lower <= x) & (x <= upper) & ((x % 1 == 0) | (not self.integer))
        return held

    @classmethod
    def joined(cls, parts: Sequence["Region"], shape: Shape) -> "Region":
        """Join the regions of a batch's members, or of consecutive runs of them."""
        most = max(len(part.pieces) for part in parts)
        sizes = [prod(part.pieces.shape[2:]) for part in parts]
        pieces = np.full((most, 2, sum(sizes)), np.nan)
        for part, size, end in zip(parts, sizes, np.cumsum(sizes), strict=True):
            pieces[: len(part.pieces), :, end - size : end] = part.pieces.reshape(
                len(part.pieces), 2, size
            )

        def column(values: list[Numbers]) -> Array:
            return np.concatenate(list(map(np.broadcast_to, values, sizes))).reshape(shape)

        return cls(
            parts[0].kind,
            pieces.reshape(most, 2, *shape),
            stack([part.points for part in parts], shape) if max(sizes) == 1 else (),
            column([part.prob for part in parts]),
            any(part.integer for part in parts),
            "; ".join(dict.fromkeys(part.method for part in parts)),
            column([part.mcse for part in parts]),
        )

    def where(self) -> str:
        """Write the set."""
        numbers = [p for p in self.points if isinstance(p, int | float)]
        gap = min(np.diff(numbers), default=0.0)
        points = [number(p, gap) for p in self.points]
        points = points if len(points) <= 12 else [*points[:5], "…", *points[-5:]]
        parts = [
            (f"{a:.0f}" if a == b else f"{a:.0f} to {b:.0f}") if self.integer else span(a, b)
            for a, b in self.spans
        ]
        return " and ".join([f"{{{', '.join(points)}}}"] * bool(points) + parts) or "empty"

    def __str__(self) -> str:
        """Write one region, with its content."""
        error = f" (ends ± {number(self.mcse, digits=2)} Monte Carlo error)" if self.mcse else ""
        return f"{percent(float(self.prob))} {self.kind}: {self.where()}{error}"


def _extremes(points: Listed) -> Array:
    if points and isinstance(points[0], int | float) and isinstance(points[-1], int | float):
        return np.array([points[0], points[-1]], float)
    return np.full(2, np.nan)
