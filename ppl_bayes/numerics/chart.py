"""A dear, smooth function, replaced by Chebyshev series on cells that are made as they are needed.

The cells depend on the function alone, so no value depends on what was asked before.
"""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev

from . import Array, Function
from .rules import Unsure
from .threads import one_thread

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
    Where that is infinite, the column's greatest value stands in. Where it is nan, no series is
    worth making, and the function itself is called.
    """

    def __init__(self, function: Callable[..., Array], axes: int, allowance: Allowance) -> None:
        self._function, self._axes, self._allowance = function, axes, allowance
        # A slot holds 0 until its cell is made, and then a leaf's number from 1, or minus the
        # place of its first child.
        self._slots = np.zeros((2 * _REACH) ** axes, np.int32)
        self._series: list[Array | None] = []  # each (column, term, ...)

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
        allowed = self._allowance(points, values)
        lost, flat = np.isnan(allowed).any(axis=1), allowed == np.inf
        sound = lost | np.all((error <= allowed) | flat, axis=1)
        if flat.any():
            series[flat] = 0.0
            series[(*np.nonzero(flat), *[0] * axes)] = np.fmax(values.max(axis=1)[flat], -1e290)
        if level == _MOST_HALVINGS and not sound.all():
            raise Unsure(
                "A likelihood must be smooth to be integrated, but this one jumps, or is lost in "
                "rounding. Centre or rescale the data, or write the model in PyMC."
            )
        children = len(self._slots) + 2**axes * np.arange(np.sum(~sound))
        self._slots = np.append(self._slots, np.zeros(2**axes * len(children), np.int32))
        self._slots[slots[~sound]] = -children
        self._slots[slots[sound]] = len(self._series) + 1 + np.arange(sound.sum())
        self._series += [None if lost[i] else series[i] for i in np.flatnonzero(sound)]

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
            own = live if level else slice(None)
            leaves[own], places[:, own] = found - 1, 2 * (points - corners) - 1
            if not (deeper := np.flatnonzero(found < 0)).size:
                break
            live, points = live[deeper], 2 * points.take(deeper, axis=1)
            corners = np.floor(points)
            slots = (2 ** np.arange(self._axes) @ (corners.astype(int) & 1)) - found[deeper]
        return leaves, places

    def _cells(self, points: Array) -> Iterator[tuple[Array, Array, Array | None]]:
        """Give each leaf's points' positions, its series, and the polynomials at those points.

        Points with no series come last, with their values (column, point) and no polynomials.
        """
        leaves, places = self._locate(points)
        narrow = leaves.astype(np.min_scalar_type(len(self._series)))  # which sorts by counting
        order, direct = np.argsort(narrow, kind="stable"), []
        basis, leaves = chebyshev.chebvander(places.take(order, axis=1), TERMS - 1), leaves[order]
        starts = np.flatnonzero(np.diff(leaves, prepend=-1)).tolist()
        for start, end in zip(starts, [*starts[1:], len(leaves)], strict=False):
            if (series := self._series[leaves[start]]) is None:
                direct.append(order[start:end])
            else:
                yield order[start:end], series, basis[:, start:end]
        if direct:
            index = np.concatenate(direct)
            yield index, self._function(*points[:, index]).reshape(len(index), -1).T, None

    @one_thread()
    def at(self, *coordinates: Array, column: Array | int = 0) -> Array:
        """Give one column at each point. With one coordinate, each point may have its own."""
        *points, columns = np.broadcast_arrays(*coordinates, column)
        found, each = np.empty(columns.size), columns.ravel() if np.ndim(column) else None
        for index, series, basis in self._cells(np.reshape(points, (self._axes, -1))):
            own = column if each is None else each[index]
            if basis is None:
                found[index] = series[own, np.arange(len(index))]
                continue
            terms = basis[0] @ series[own] if self._axes == 2 else series[own]
            shared = terms.ndim == 1
            found[index] = basis[0] @ terms if shared else np.einsum("ik,ik->i", terms, basis[-1])
        return found.reshape(columns.shape)

    def table(self, first: Array, second: Array) -> Callable[[slice], Array]:
        """Prepare to give runs of columns at a row of points, with axes (column, point)."""
        positions, blocks = [], []
        for index, series, basis in self._cells(np.array([first, second])):
            if basis is not None:
                basis = (basis[0].T[:, None] * basis[1].T).reshape(-1, len(index))
            positions.append(index)
            blocks.append((series.reshape(len(series), -1), basis))
        back = np.argsort(np.concatenate(positions))

        def rows(columns: slice) -> Array:
            each = [
                own[columns] if basis is None else own[columns] @ basis for own, basis in blocks
            ]
            return np.hstack(each).take(back, axis=1)

        return rows


def log_allowance(depth: Array, tolerance: float, usual: float, deepest: float) -> Array:
    """Give the error to allow in a log that is this far below its top.

    One far deeper than the ``usual`` depth needs only some digits, and a deeper one is not
    worth a series.
    """
    share = np.select(
        [depth > 100 * usual + deepest, depth > 10 * usual + 100], [np.nan, 3e-6], 1e-12
    )
    return tolerance * np.clip(depth / 10, 1, 30) + share * np.abs(depth)


class Curve:
    """A dear log density or likelihood on the whole line.

    It is charted in the inverse sinh of the distance from a centre, as far as a horizon. Beyond
    that it goes on falling as it does there: as a power, or faster.
    """

    def __init__(
        self,
        function: Function,
        centre: float,
        scale: float,
        horizon: float,
        tolerance: float,
        usual: float,
    ) -> None:
        self._function, self._centre, self._scale = function, centre, scale
        cells = np.ceil((reach := np.arcsinh(horizon / scale)) / STRIP - 1e-9)
        self._width, self._last, self._tolerance = reach / cells, cells - 1e-9, tolerance
        self._usual, self._chart = usual, Chart(self._column, 1, self._allowance)

    def _column(self, w: Array) -> Array:
        return np.fmax(
            self._function(self._centre + self._scale * np.sinh(self._width * w)), -1e290
        )

    def _allowance(self, _: Array, values: Array) -> Array:
        return log_allowance(np.abs(values).min(axis=1), self._tolerance, self._usual, 1e12)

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
            straight = np.exp(self._width / 4)  # the growth of a line in x, which tails often near
            growth = np.where(np.abs(np.log(growth) / np.log(straight) - 1) < 0.1, straight, growth)
            steps = 4 * np.abs(w - held).flat[far]
            total = np.where(growth > 1.001, growth * (growth**steps - 1) / (growth - 1), steps)
            values.flat[far] -= np.where(fall > 0, fall * total, 0.0)
        return values
