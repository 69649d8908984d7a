"""Take xarray's and pandas' labels off a batch, align by them, and put them back."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...numerics import Array, Shape
from ...numerics.batches import numbered
from ...numerics.rules import BadMember
from ...numerics.text import show
from .kinds import Answer, Index, is_dataarray, is_frame, is_series

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


UNNAMED = "group"
"""The dimension of an index that has no name."""


def labelled(value: object) -> "xr.DataArray | None":
    """Give a DataArray, or a pandas Series or frame, as a DataArray; anything else as None."""
    if is_frame(value) and value.shape[1] == 1:
        value = value.iloc[:, 0]
    if is_series(value) or is_frame(value):
        import xarray as xr

        names = zip(value.axes, (UNNAMED, "column"), strict=False)
        return xr.DataArray(np.asarray(value), [(axis.name or name, axis) for axis, name in names])
    return value if is_dataarray(value) and value.ndim else None


@dataclass(frozen=True, eq=False)
class Labels:
    """The names of a batch's axes and members. ``positions`` numbers the members in order."""

    positions: "xr.DataArray"

    @classmethod
    def like(cls, array: "xr.DataArray") -> "Labels":
        """Take the labels of an array."""
        import xarray as xr

        return cls(xr.DataArray(numbered(array.shape), coords=array.coords, dims=array.dims))

    @property
    def shape(self) -> Shape:
        """The batch's shape."""
        return self.positions.shape

    def wrap(self, values: object, event: tuple[str, ...] = ()) -> "xr.DataArray":
        """Label an array. Axes before the batch's are called ``point``; ``event`` come after."""
        import xarray as xr

        values = np.asarray(values)
        split = values.ndim - len(event)
        shape = np.broadcast_shapes(values.shape[:split], self.shape)
        points = point_dims(len(shape) - len(self.shape))
        return xr.DataArray(
            np.array(np.broadcast_to(values, shape + values.shape[split:])),
            coords=self.positions.coords,
            dims=(*points, *self.positions.dims, *event),
        )

    def select(self, labels: Mapping[str, object]) -> "xr.DataArray":
        """Give the positions of the members with these labels."""
        try:
            return self.positions.sel(labels)
        except KeyError:
            known = {dim: list(index[:6]) for dim, index in self.positions.indexes.items()}
            raise ValueError(
                f"sel must name members of the batch, but {labels} is not among {known}. Check it."
            ) from None

    def places(self, index: Index) -> dict[Hashable, Index]:
        """Give the part of an index that belongs to each dimension."""
        parts = list(index) if isinstance(index, tuple) else [index]
        for i, part in enumerate(parts):
            if isinstance(part, str):
                raise TypeError(
                    f"An index must be a position, but it is {part!r}. For a label, use sel."
                )
            if (mask := labelled(part)) is not None and mask.dtype == bool and mask.ndim == 1:
                parts[i] = match({"the batch": self.positions, "the mask": mask})[1].values
        self.positions[tuple(parts)]  # refuse a position that is not there
        for i in [i for i, part in enumerate(parts) if part is ...]:
            parts[i : i + 1] = [slice(None)] * (len(self.shape) - len(parts) + 1)
        return dict(zip(self.positions.dims, parts, strict=False))

    def name(self, index: Shape) -> str:
        """Name one member, as ``site='a'``."""
        member = self.positions[index[-len(self.shape) :]]
        return ", ".join(
            f"{dim}={show(member[dim].values if dim in member.coords else i)}"
            for dim, i in zip(self.positions.dims, index[-len(self.shape) :], strict=True)
        )


def point_dims(count: int) -> list[str]:
    """Name the axes of bare points that are asked of every member."""
    return ["point"] if count == 1 else [f"point_{i}" for i in range(count)]


def match(arrays: "dict[str, xr.DataArray]") -> "list[xr.DataArray]":
    """Put arrays that have the same labels in the order of the first to have them."""
    seen: dict[Hashable, tuple[str, pd.Index]] = {}
    matched = []
    for name, array in zip(arrays, _named(list(arrays.values())), strict=True):
        for dim in set(array.dims) & set(array.indexes):
            own = array.indexes[dim]
            other, index = seen.setdefault(dim, (name, own))
            if own.equals(index):
                continue
            mine, theirs = own.to_flat_index(), index.to_flat_index()
            if odd := [*theirs.symmetric_difference(mine, sort=False), *mine[mine.duplicated()]]:
                raise ValueError(
                    f"{name} and {other} must have the same labels along {dim!r}, once each, but "
                    f"they differ at {show(odd[0])}. Select the same members from both."
                )
            array = array.isel({dim: own.get_indexer(index)})
        matched.append(array)
    return matched


def _named(arrays: "list[xr.DataArray]") -> "list[xr.DataArray]":
    """Give an unnamed index the name of the dimension whose labels it shares, if there is one."""

    def name(array: "xr.DataArray") -> "xr.DataArray":
        for other in arrays if UNNAMED in array.indexes else ():
            for dim in (d for d in other.dims if d in other.indexes and d not in array.coords):
                labels, own = set(other.indexes[dim]), set(array.indexes[UNNAMED])
                # Text that overlaps is the same labels, with some at fault; numbers may be chance.
                if UNNAMED not in other.dims and (
                    own == labels or any(isinstance(x, str) for x in own & labels)
                ):
                    return array.rename({UNNAMED: dim})
        return array

    return list(map(name, arrays))


def joint_dims(each: Sequence[Sequence[Hashable]]) -> tuple[Hashable, ...]:
    """Order the dimensions of some arrays together: the first array's come last."""
    first, *others = each
    return (*dict.fromkeys(dim for own in others for dim in own if dim not in first), *first)


def align(arrays: "dict[str, xr.DataArray]", outer: bool = False) -> tuple[Labels, list[Array]]:
    """Match arrays by label and broadcast them by name. The first keeps its order, axes last.

    With ``outer``, labels need not be shared, and an absent member is nan.
    """
    import xarray as xr

    ordered = _named(list(arrays.values())) if outer else match(arrays)
    matched = xr.broadcast(*xr.align(*ordered, join="outer" if outer else "exact"))
    dims = joint_dims([array.dims for array in ordered])
    matched = tuple(array.transpose(*dims) for array in matched)
    return Labels.like(matched[0]), [np.asarray(array) for array in matched]


def join(
    first: tuple[str, Shape, Labels | None], *others: tuple[str, Shape, Labels | None]
) -> tuple[Shape, Labels | None, list[Array | None]]:
    """Broadcast named batches: their joint shape and labels, and each one's member at each place.

    A member is given by its flat position, and None stands for a batch that is in order already.
    """
    batches = (first, *others)
    named = {name: labels.positions for name, _, labels in batches if labels}
    if not named:
        try:
            shape = np.broadcast_shapes(*(shape for _, shape, _ in batches))
        except ValueError:
            listed = ", ".join(f"{name} has shape {shape}" for name, shape, _ in batches)
            raise ValueError(
                f"The shapes of a batch must broadcast, but {listed}. Give them one length, or "
                "make them DataArrays with different dimensions to get every combination."
            ) from None
        return shape, None, [None] * len(batches)
    for name, shape, labels in batches:
        if shape and not labels:
            raise ValueError(
                f"{name} must be labelled, as {next(iter(named))} is, but it is a bare array of "
                f"shape {shape}. Members are matched by name: pass a DataArray or a Series."
            )
    joint, positions = align(named)
    found = dict(zip(named, positions, strict=True))
    return joint.shape, joint, [found.get(name) for name, _, _ in batches]


class Points(NamedTuple):
    """Where a question is asked: arrays that broadcast together, with their shape and labels."""

    values: list[Array]
    shape: Shape
    labels: Labels | None

    def against(
        self, shape: Shape, labels: Labels | None, pairs: bool = True
    ) -> tuple[list[Array], Labels | None]:
        """Lay them out to broadcast against a batch, and give the answer's labels.

        Bare points are asked of every labelled member, unless they ``pair`` off with the members.
        """
        if labels and not self.labels and not (pairs and self.shape == shape):
            return [np.reshape(v, v.shape + (1,) * len(shape)) for v in self.values], labels
        if not (self.shape and (self.labels or (shape and not labels))):
            return self.values, labels
        _, labels, (_, at) = join(("the batch", shape, labels), ("the argument", *self[1:]))
        return [v.flat[at] if at is not None and v.ndim else v for v in self.values], labels


def dress(values: object, labels: Labels | None) -> Answer:
    """Give one value as a Python value, and a batch as an array, labelled if it was."""
    if labels:
        return labels.wrap(values)
    if isinstance(values, np.ndarray | np.generic) and values.ndim == 0:
        return values.item()
    return values


@contextmanager
def naming(labels: Labels | None) -> Iterator[None]:
    """Name by its labels any member of a batch that the inside refuses."""
    try:
        yield
    except BadMember as error:
        if not labels or len(error.index) < len(labels.shape):
            raise
        raise ValueError(f"{error.fault} for {labels.name(error.index)}. {error.remedy}") from None
