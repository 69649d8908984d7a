"""Values that come one for each category."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...numerics import Array, quiet
from ...numerics.rules import NONNEGATIVE, NUMBER, require
from .arguments import batch, checked
from .containers import as_numbers
from .kinds import Container, is_dataarray, is_frame
from .labels import Labels, labelled, naming

if TYPE_CHECKING:
    import xarray as xr


def by_category(
    values: Container, known: Collection[Hashable] = ()
) -> tuple[Container, tuple[Hashable, ...] | None, Labels | None]:
    """Take the categories' labels off their axis, and the batch's labels off the others."""
    if isinstance(values, Mapping):
        columns, _, labels = batch(
            **{f"the value of {key!r}": (v, NUMBER) for key, v in values.items()}
        )
        return (
            np.stack(np.broadcast_arrays(*columns), axis=-1) if columns else [],
            tuple(values),
            labels,
        )
    if is_frame(values, "polars"):
        return values.to_numpy(), tuple(values.columns), None
    if (array := labelled(values)) is None:
        return values, None, None
    last = category_axis(array, known)
    array = array.transpose(..., last)
    names = tuple(array[last].values.tolist()) if last in array.coords else None
    return (
        array.values,
        names,
        Labels.like(array.isel({last: 0}, drop=True)) if array.ndim > 1 else None,
    )


def category_axis(array: "xr.DataArray", known: Collection[Hashable]) -> Hashable:
    """Give the last axis, unless another has only ``known`` labels."""
    named = [d for d in array.dims if d in array.indexes and set(array.indexes[d]) <= set(known)]
    return (named or array.dims)[-1]


@quiet
def _is_by_component(weights: Sequence[Any], count: int) -> bool:
    """Say whether a list holds each component's weights, and not each member's.

    Where the shapes allow both, weights that sum to 1 tell which.
    """
    shapes = set(map(np.shape, weights))
    if len(weights) != count or shapes == {()}:
        return False
    if shapes != {(count,)}:
        return all(shape[-1:] != (count,) for shape in shapes) or len(shapes) > 1
    return np.allclose(np.sum(weights, axis=0), 1) and not np.allclose(np.sum(weights, axis=1), 1)


def read_weights(weights: Container | None, count: int, of: str) -> tuple[Array, Labels | None]:
    """Check weights, whose last axis has an entry for each of ``count`` things."""
    if weights is None:
        weights = np.ones(count)
    labels = None
    if isinstance(weights, list | tuple) and _is_by_component(weights, count):
        columns, _, labels = batch(
            **{f"weights[{i}]": (w, NONNEGATIVE) for i, w in enumerate(weights)}
        )
        weights = np.stack(np.broadcast_arrays(*columns), axis=-1)
    if is_dataarray(weights) and weights.ndim > 1:
        labels = Labels.like(weights[..., 0].drop_vars(weights.dims[-1], errors="ignore"))
    weights, _ = checked("weights", as_numbers("weights", weights), NONNEGATIVE)
    if weights.shape[-1:] != (count,) or count == 0:
        raise ValueError(
            f"weights must have one entry for each of the {of}, and there must be one at least, "
            f"but there are {count} {of} and weights has shape {weights.shape}. Match them."
        )
    total = weights.sum(axis=-1)
    with naming(labels):
        require(total > 0, "weights must not all be 0", "Give one some weight.", sum=total)
    return weights / total[..., None], labels
