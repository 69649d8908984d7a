"""A set of values with its probability."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..formatting import number, percent, span
from ..inputs.containers import is_a
from ..inputs.labels import Labels, dress
from ..numerics import Array, Function, Shape
from ..results import Result, objects, stack

_MOST_VALUES = 10**7


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Region(Result):
    """An equal-tailed, highest-density or relative-belief region.

    Attributes
    ----------
    lower, upper
        Its least and greatest points; nan where it is empty or holds labels.
    prob
        Its actual content, which passes what was asked for where values tie.
    mcse
        The Monte Carlo error of its ends; the larger of the two.
    """

    kind: str
    lower: Any
    upper: Any
    prob: Any
    _pieces: Array  # (piece, 2, *batch), padded with nan
    _points: Any = ()  # a tuple, or an array of them for a batch
    _integer: bool = False  # the pieces are runs of whole numbers
    _labels: Labels | None = None

    _columns = ("lower", "upper", "prob")

    @classmethod
    def between(cls, kind: str, ends: Array, prob: Array, **rest: Any) -> Self:
        """Make a region of one piece."""
        pieces = np.array([ends])
        lower, upper = pieces[0]
        return cls(kind=kind, lower=lower, upper=upper, prob=prob, _pieces=pieces, **rest)

    @classmethod
    def of(cls, kind: str, pieces: Array, points: Any, prob: Array, **rest: Any) -> Self:
        """Make a region from pieces and separate points."""
        ends = [
            *pieces.reshape(2 * len(pieces), *pieces.shape[2:]),
            np.full(np.shape(prob), np.nan),
        ]
        if isinstance(points, tuple):
            ends += _extremes(points)
        else:
            ends += list(stack([np.array(_extremes(p)) for p in points.flat], points.shape))
        ends = list(np.broadcast_arrays(*ends))
        lower, upper = np.fmin.reduce(ends), np.fmax.reduce(ends)
        return cls(
            kind=kind, lower=lower, upper=upper, prob=prob, _pieces=pieces, _points=points, **rest
        )

    @property
    def intervals(self) -> list[tuple[Any, Any]]:
        """Its continuous pieces, in order. In a batch, a member that lacks a piece has nan."""
        return [] if self._integer else self._present()

    def _present(self) -> list[tuple[Any, Any]]:
        pieces = [piece for piece in self._pieces if not np.isnan(piece).all()]
        return [(dress(a, self._labels), dress(b, self._labels)) for a, b in pieces]

    @property
    def values(self) -> Any:
        """Its discrete points, in order; a ``range`` when they are one very long run."""
        if self.batch_shape:
            members = [self._member(index).values for index in np.ndindex(self.batch_shape)]
            return dress(objects(members).reshape(self.batch_shape), self._labels)
        runs = [range(int(a), int(b) + 1) for a, b in self._present()] if self._integer else []
        if sum(run.stop - run.start for run in runs) <= _MOST_VALUES:
            return [*self._points, *(value for run in runs for value in run)]
        if len(runs) == 1:
            return runs[0]
        raise ValueError(
            f"A region lists at most {_MOST_VALUES:,} values, but this one is {self._where()}. "
            "Test values with `x in region`."
        )

    def _member(self, index: Shape) -> "Region":
        points = self._points if isinstance(self._points, tuple) else self._points[index]
        pieces: Array = np.broadcast_to(self._pieces, self._pieces.shape[:2] + self.batch_shape)
        prob = np.asarray(self.prob)[index]
        return Region.of(self.kind, pieces[:, :, *index], points, prob, _integer=self._integer)

    def contains(self, x: Any) -> Any:
        """Say whether the region holds x; for a batch, whether each member's does."""
        if self._labels and is_a(x, "xarray", "DataArray"):
            x = x.reindex_like(self._labels.positions).broadcast_like(self._labels.positions).values
        if isinstance(self._points, tuple):
            listed = (
                np.isin(
                    x,
                    np.array(
                        self._points, np.asarray(x).dtype if np.asarray(x).dtype == object else None
                    ),
                )
                if np.ndim(x)
                else x in self._points
            )
        else:
            listed = np.vectorize(lambda value, own: value in own, otypes=[bool])(x, self._points)
        if len(self._pieces) and not isinstance(x, str):
            x = np.asarray(x)
            for lower, upper in self._pieces:
                listed = listed | (lower <= x) & (x <= upper) & ((x % 1 == 0) | (not self._integer))
        return dress(np.asarray(listed), self._labels)

    def __contains__(self, x: Any) -> bool:
        """Say whether one data set's region holds x."""
        if self.batch_shape:
            raise TypeError(
                f"`in` needs one region, but this is a batch of shape {self.batch_shape}. "
                "Use region.contains(x)."
            )
        return bool(self.contains(x))

    def _mapped(self, forward: Function, increasing: bool) -> "Region":
        """Give the image under a monotone map."""

        def image(points: tuple[Any, ...]) -> tuple[Any, ...]:
            return tuple(np.sort(forward(np.array(points, float))).tolist())

        pieces = np.where(np.isnan(self._pieces), np.nan, forward(self._pieces))
        pieces = pieces if increasing else pieces[::-1, ::-1]
        own = self._points
        points = image(own) if isinstance(own, tuple) else np.frompyfunc(image, 1, 1)(own)
        return Region.of(self.kind, pieces, points, self.prob, method=self.method)

    def _dressed(self, shape: Shape, labels: Labels | None) -> Self:
        return super(Region, replace(self, _labels=labels) if labels else self)._dressed(
            shape, labels
        )

    @classmethod
    def _stacked(cls, members: Sequence[Self], shape: Shape) -> Self:
        pieces = np.full((max(len(m._pieces) for m in members), 2, len(members)), np.nan)
        for i, member in enumerate(members):
            pieces[: len(member._pieces), :, i] = member._pieces
        return replace(
            super()._stacked(members, shape),
            _pieces=pieces.reshape(len(pieces), 2, *shape),
            _points=stack([member._points for member in members], shape),
        )

    @classmethod
    def _joined(cls, parts: Sequence["Region"], shape: Shape) -> "Region":
        """Join the regions of consecutive runs of a batch, which have no separate points."""
        most = max(len(part._pieces) for part in parts)
        padding = [((0, most - len(part._pieces)), (0, 0), (0, 0)) for part in parts]
        pieces = [
            np.pad(p._pieces, pad, constant_values=np.nan)
            for p, pad in zip(parts, padding, strict=True)
        ]
        prob = np.concatenate([np.broadcast_to(p.prob, p._pieces.shape[2:]) for p in parts])
        whole = np.concatenate(pieces, axis=-1).reshape(most, 2, *shape)
        return cls.of(parts[0].kind, whole, (), prob.reshape(shape), _integer=parts[0]._integer)

    def _where(self) -> str:
        """Write the set."""
        numbers = [p for p in self._points if isinstance(p, int | float)]
        gap = min(np.diff(numbers), default=0.0)
        points = [number(p, gap) for p in self._points]
        points = points if len(points) <= 12 else [*points[:5], "…", *points[-5:]]
        parts = [
            (f"{a:.0f}" if a == b else f"{a:.0f} to {b:.0f}") if self._integer else span(a, b)
            for a, b in self._present()
        ]
        return " and ".join([f"{{{', '.join(points)}}}"] * bool(points) + parts) or "empty"

    def _sentence(self) -> str:
        error = f" (ends ± {number(self.mcse, digits=2)} Monte Carlo error)" if self.mcse else ""
        return f"{percent(self.prob)} {self.kind}: {self._where()}{error}"

    def _title(self) -> str:
        if self.batch_shape:
            return f"{self.kind[0].upper()}{self.kind[1:]}s for a batch of shape {self.batch_shape}"
        return self._sentence()


def _extremes(points: tuple[Any, ...]) -> list[float]:
    if points and isinstance(points[0], int | float) and isinstance(points[-1], int | float):
        return [float(points[0]), float(points[-1])]
    return [np.nan, np.nan]
