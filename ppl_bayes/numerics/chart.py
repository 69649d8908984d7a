"""A dear, smooth function, replaced by Chebyshev series on cells that are made as they are needed.

The cells depend on the function alone, so no value depends on what was asked before.
"""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev

from . import Array, Function
from .rules import Unsure

TERMS = 14
STRIP = 1.5
"""The width of a first cell, in the inverse sinh of a distance."""
_NODES = chebyshev.chebpts1(TERMS)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, TERMS - 1))
_REACH = 160  # cells on each side of 0, which covers the inverse sinh of 1e130 at a width of 2
_MOST_HALVINGS = 30

type Allowance = Callable[[Array, Array], Array]
"""Maps points (axis, cell, node) and values (cell, node, column) to errors (cell, column)."""


@cache
def _unit_nodes(axes: int) -> Array:
    """Give the nodes of the unit cell, with axes (axis, node)."""
    return np.array(np.meshgrid(*[(_NODES + 1) / 2] * axes, indexing="ij")).reshape(axes, -1)


class Chart:
    """Several functions of one or two coordinates: its columns.

    ``function`` maps a row of points for each coordinate to a row of columns for each point. A cell
    starts as a unit square, and is halved until each column's error is within its ``allowance``.
    """

    def __init__(self, function: Callable[..., Array], axes: int, allowance: Allowance) -> None:
        self._function, self._axes, self._allowance = function, axes, allowance
        # A slot holds 0 until its cell is made, and then a leaf's number from 1, or minus the
        # place of its first child.
        self._slots = np.zeros((2 * _REACH) ** axes, np.int32)
        self._series: list[Array] = []  # each (column, term, ...)

    def _make(self, slots: Array, corners: Array, level: int) -> None:
        axes, count = self._axes, len(slots)
        points = (corners[:, :, None] + _unit_nodes(axes)[:, None]) / 2.0**level
        values = self._function(*points.reshape(axes, -1)).reshape(count, TERMS**axes, -1)
        series = np.moveaxis(values, -1, 1).reshape(count, -1, *[TERMS] * axes) @ _TO_SERIES.T
        error = np.abs(series[..., -2:]).max(axis=-1)
        if axes == 2:
            series = _TO_SERIES @ series
            last = np.abs(series[..., -2:]), np.abs(series[..., -2:, :])
            error = np.maximum(*(terms.max(axis=(-2, -1)) for terms in last))
        sound = np.all(error <= self._allowance(points, values), axis=1)
        if level == _MOST_HALVINGS and not sound.all():
            raise Unsure(
                "A likelihood must be smooth to be integrated, but this one jumps, or is lost in "
                "rounding. Centre or rescale the data, or write the model in PyMC."
            )
        children = len(self._slots) + 2**axes * np.arange(np.sum(~sound))
        self._slots = np.append(self._slots, np.zeros(2**axes * len(children), np.int32))
        self._slots[slots[~sound]] = -children
        self._slots[slots[sound]] = len(self._series) + 1 + np.arange(sound.sum())
        self._series += list(series[sound])

    def _locate(self, points: Array) -> tuple[Array, Array]:
        """Give each point's leaf, and its place there, from -1 to 1."""
        points = np.clip(points, -_REACH, _REACH - 1e-9)
        leaves, places = np.empty(points.shape[1], int), np.empty(points.shape)
        live, corners = np.arange(len(leaves)), np.floor(points)
        slots = np.ravel_multi_index(tuple(corners.astype(int) + _REACH), [2 * _REACH] * self._axes)
        for level in range(_MOST_HALVINGS + 1):
            if (new := np.flatnonzero(self._slots[slots] == 0)).size:
                first = new[np.unique(slots[new], return_index=True)[1]]
                self._make(slots[first], corners[:, first], level)
            found = self._slots[slots]
            leaves[live], places[:, live] = found - 1, 2 * (points - corners) - 1
            if not (deeper := np.flatnonzero(found < 0)).size:
                break
            live, points = live[deeper], 2 * points[:, deeper]
            corners = np.floor(points)
            slots = (2 ** np.arange(self._axes) @ (corners % 2)).astype(int) - found[deeper]
        return leaves, places

    def _cells(self, points: tuple[Array, ...]) -> Iterator[tuple[Array, Array, Array]]:
        """Give each leaf's series, its points' positions, and the polynomials at those."""
        leaves, places = self._locate(np.array(points, float).reshape(self._axes, -1))
        order = np.argsort(leaves, kind="stable")
        basis, leaves = chebyshev.chebvander(places[:, order], TERMS - 1), leaves[order]
        starts = np.flatnonzero(np.diff(leaves, prepend=-1)).tolist()
        for start, end in zip(starts, [*starts[1:], len(leaves)], strict=False):
            yield self._series[leaves[start]], order[start:end], basis[:, start:end]

    def at(self, *points: Array, column: Array | int = 0) -> Array:
        """Give one column at each point. With one coordinate, each point may have its own."""
        *points_, columns = np.broadcast_arrays(*points, column)
        found, own = np.empty(columns.size), columns.ravel() if np.ndim(column) else None
        for series, index, basis in self._cells(tuple(points_)):
            terms = series[column if own is None else own[index]]
            if self._axes == 2:
                terms = basis[0] @ terms
            found[index] = np.einsum("...k,...k->...", terms, basis[-1])
        return found.reshape(columns.shape)

    def table(self, first: Array, second: Array) -> Callable[[slice], Array]:
        """Prepare to give runs of columns at a row of points, with axes (column, point)."""
        blocks = [
            (series, index, (x[:, :, None] * y[:, None]).reshape(len(index), -1).T)
            for series, index, (x, y) in self._cells((first, second))
        ]
        back = np.argsort(np.concatenate([index for _, index, _ in blocks]))

        def rows(columns: slice) -> Array:
            each = [series[columns].reshape(-1, len(basis)) @ basis for series, _, basis in blocks]
            return np.hstack(each).take(back, axis=1)

        return rows


def log_allowance(depth: Array, tolerance: float) -> Array:
    """Give the error to allow in a log that is this far below 0. One that is far needs less."""
    lost = np.where(depth > 1e12, np.inf, 1e-12 * depth)
    return tolerance * np.clip(depth / 10, 1, 100) + lost


class Curve:
    """A dear log density or likelihood on the whole line.

    It is charted in the inverse sinh of the distance from a centre, as far as a horizon. Beyond
    that it goes on falling as it does there: as a power, or faster.
    """

    def __init__(
        self, function: Function, centre: float, scale: float, horizon: float, tolerance: float
    ) -> None:
        self._function, self._centre, self._scale = function, centre, scale
        cells = np.ceil((reach := np.arcsinh(horizon / scale)) / STRIP - 1e-9)
        self._width, self._last, self._tolerance = reach / cells, cells - 1e-9, tolerance
        self._chart = Chart(self._column, 1, self._allowance)

    def _column(self, w: Array) -> Array:
        return np.fmax(
            self._function(self._centre + self._scale * np.sinh(self._width * w)), -1e290
        )

    def _allowance(self, _: Array, values: Array) -> Array:
        return log_allowance(np.abs(values).min(axis=1), self._tolerance)

    def __call__(self, x: Array) -> Array:
        """Give its values."""
        w = np.arcsinh((np.asarray(x) - self._centre) / self._scale) / self._width
        held = np.clip(np.nan_to_num(w), -self._last, self._last)
        values = self._chart.at(held)
        if (far := np.flatnonzero(held != w)).size:
            inward = held.flat[far] - np.sign(held.flat[far]) * np.array([[0.25], [0.5]])
            inner, innermost = self._chart.at(inward)
            fall = np.maximum(inner - values.flat[far], 0.0)
            growth = np.minimum(np.fmax(fall / (innermost - inner), 1.0), 3.0)
            steps = 4 * np.abs(w - held).flat[far]
            total = np.where(growth > 1.001, growth * (growth**steps - 1) / (growth - 1), steps)
            values.flat[far] -= np.where(fall > 0, fall * total, 0.0)
        return values
