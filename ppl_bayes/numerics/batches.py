"""Batches: arrays whose last axes list the members, and the values that are made of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, ClassVar, Protocol, Self, cast, dataclass_transform

import numpy as np

from . import Array, Shape

MEMBERS_AT_ONCE = 8192  # so that the working arrays stay in the cache

type Positions = Array | int | np.intp
"""Members of a batch, numbered as if it were flat."""


def pick(rows: Array, index: Array) -> Array:
    """Give ``rows[index]`` along the first axis, separately for each member of the batch."""
    return np.take_along_axis(rows, np.asarray(index)[None], axis=0)[0]


def first_true(flags: Array) -> Array:
    """List the rows at which ``flags`` is true, padded to one length with rows where it is not."""
    return np.argsort(~flags, axis=0, kind="stable")[: flags.sum(axis=0).max(initial=0)]


def lead(values: Array, ndim: int) -> Array:
    """Keep the first axis first, and make room after it for a batch with ``ndim`` axes."""
    values = np.asarray(values)
    return values.reshape(len(values), *[1] * (ndim + 1 - values.ndim), *values.shape[1:])


def rows_of(blocks: list[Array]) -> Array:
    """Join blocks of rows whose batch axes broadcast."""
    ndim = max(np.ndim(block) for block in blocks) - 1
    blocks = [lead(block, ndim) for block in blocks]
    shape = np.broadcast_shapes(*(block.shape[1:] for block in blocks))
    return np.concatenate([np.broadcast_to(block, (len(block), *shape)) for block in blocks])


def numbered(shape: Shape) -> Array:
    """Give each member of a batch its flat position."""
    return np.arange(prod(shape)).reshape(shape)


def chunks(shape: Shape, size: int = MEMBERS_AT_ONCE) -> list[Array]:
    """Divide a batch's flat positions into runs."""
    return [np.arange(i, min(i + size, prod(shape))) for i in range(0, prod(shape), size)]


def objects(items: Sequence[object]) -> Array:
    """Hold anything in an array, without NumPy looking inside it."""
    return np.fromiter(items, dtype=object, count=len(items))


def stack(members: Sequence[object], shape: Shape) -> Array:
    """Join one number, label or array for each member. The batch's axes come last."""
    if any(member is None or isinstance(member, str | tuple) for member in members):
        return objects(members).reshape(shape)
    joined = np.stack(np.broadcast_arrays(*map(np.asarray, members)), axis=-1)
    return joined.reshape(joined.shape[:-1] + shape)


class Summary(Protocol):
    """A named tuple of sufficient statistics.

    Every field starts with the batch's axes, and all zeros stand for no data.
    """

    @property
    def _fields(self) -> tuple[str, ...]: ...

    @property
    def n(self) -> Array:
        """Each member's number of observations."""

    def __iter__(self) -> Iterator[Array]:
        """Give the fields."""


def rebuilt[S: Summary](summary: S, values: Iterable[object]) -> S:
    """Give a summary of the same kind, with other values."""
    return type(summary)(*values)


def spread[S: Summary](summary: S, shape: Shape) -> S:
    """Broadcast a summary to a larger batch."""
    axes = np.ndim(summary.n)
    return rebuilt(summary, (np.broadcast_to(f, shape + np.shape(f)[axes:]) for f in summary))


def joined[S: Summary](rows: Sequence[S]) -> S:
    """Put rows of summaries end to end."""
    return rebuilt(rows[0], map(np.concatenate, zip(*rows, strict=True)))


def distinct(row: Summary) -> tuple[Array, Array, Array]:
    """Give the first of each kind in a row of summaries, each member's kind, and their counts."""
    table = np.column_stack([np.reshape(f, (len(f), prod(f.shape[1:]))) for f in row]).astype(float)
    # Equal rows have equal bytes, and these sort far sooner as whole numbers.
    columns, kinds = table.view(">u8").T.astype(np.uint64), np.zeros(len(table), int)
    for column in columns[np.any(columns != columns[:, :1], axis=1)]:
        ranks = np.unique(column, return_inverse=True)[1]
        kinds = np.unique(kinds * len(table) + ranks, return_inverse=True)[1]
        if kinds.max() == len(table) - 1:
            break
    counts = np.bincount(kinds)
    first = np.full(len(counts), len(table))
    np.minimum.at(first, kinds, np.arange(len(table)))
    return first, kinds, counts


def select[S: Summary](summary: S, shape: Shape, positions: Positions) -> S:
    """Take members of a batch of summaries, broadcast to ``shape``, by their flat positions."""
    index = np.unravel_index(positions, shape) if shape else ()
    return rebuilt(summary, (field[index] for field in spread(summary, shape)))


@dataclass_transform(frozen_default=True, eq_default=False)
class Batched:
    """A frozen dataclass whose fields hold a batch: arrays, summaries, or other such values."""

    __match_args__: ClassVar[tuple[str, ...]]
    event_axes: ClassVar[dict[str, int]] = {}
    """For a field that holds a vector or a matrix for each member, its number of such axes."""
    shared: ClassVar[Sequence[str]] = ()
    """The array fields that belong to the whole batch."""

    def __init_subclass__(cls) -> None:
        """Make the subclass a frozen dataclass."""
        super().__init_subclass__()
        dataclass(frozen=True, eq=False, repr=False)(cls)

    @property
    def fields(self) -> dict[str, Any]:
        """What it was made from, by name."""
        return {name: getattr(self, name) for name in self.__match_args__}

    @cached_property
    def batch_shape(self) -> Shape:
        """The batch's shape, which is ``()`` for one member."""
        shapes = {
            _shape_of(getattr(self, name), self.event_axes.get(name, 0))
            for name in self.__match_args__
            if name not in self.shared
        }
        return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)

    def take(self, shape: Shape, positions: Positions) -> Self:
        """Select members of the batch, once broadcast to ``shape``, by their flat positions."""
        if not self.batch_shape:
            return self
        index = np.unravel_index(positions, shape)

        def taken(value: Any, axes: int = 0) -> object:
            if isinstance(value, Batched):
                return value.take(shape, positions)
            if isinstance(value, np.ndarray) and value.ndim > axes:
                return np.broadcast_to(value, shape + value.shape[value.ndim - axes :])[index]
            if hasattr(value, "n") and isinstance(value, tuple):
                return select(cast("Summary", value), shape, positions)
            return tuple(map(taken, value)) if type(value) is tuple else value

        held = self.fields
        for name in held.keys() - self.shared:
            held[name] = taken(held[name], self.event_axes.get(name, 0))
        return type(self)(**held)

    def spread(self, shape: Shape) -> Self:
        """Broadcast a batch to a larger one. One member stands for any batch as it is."""
        return self if self.batch_shape in ((), shape) else self.take(shape, numbered(shape))

    def members(self) -> list[Self]:
        """List the batch's members."""
        return [self.take(self.batch_shape, i) for i in range(prod(self.batch_shape))]


def _shape_of(value: object, axes: int = 0) -> Shape:
    if isinstance(value, np.ndarray):
        return tuple(value.shape[: value.ndim - axes])
    if isinstance(value, Batched):
        return value.batch_shape
    if isinstance(value, tuple):
        return (
            np.shape(value.n)
            if hasattr(value, "n")
            else np.broadcast_shapes(*map(_shape_of, value))
        )
    return ()
