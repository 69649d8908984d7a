"""The groups of a hierarchical model: their labels, and adding more."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...families.family import Family
from ...updates.sampling.names import as_text
from ..inputs.labels import UNNAMED, Labels
from .data import Data


def with_distinct_labels(data: Data) -> Data:
    """Number a label that repeats, as two studies' names may: ``a``, ``a (2)``."""
    if not data.labels:
        return data
    positions = data.labels.positions
    for dim in positions.dims:
        if (index := positions.get_index(dim)).has_duplicates:
            counts = index.to_flat_index().to_series().groupby(level=0, dropna=False).cumcount()
            names = [
                as_text(label) + f" ({count + 1})" * (count > 0) for label, count in counts.items()
            ]
            positions = positions.drop_vars(dim).assign_coords({dim: names})
    return replace(data, labels=Labels(positions))


def _is_row(data: Data) -> bool:
    """Say whether the groups lie in a row with no labels, or with only their positions as those."""
    if len(data.shape) > 1 or not data.labels:
        return len(data.shape) == 1
    positions = data.labels.positions
    numbered = positions.dims == (UNNAMED,) and list(positions.get_index(UNNAMED)) == list(
        range(positions.size)
    )
    return numbered and data.parts is None  # the labels that by= gives are meant


def with_groups(family: Family[Any], old: Data, new: Data) -> Data:
    """Add data. Labelled groups are matched by name, and others are new. New ones come last."""
    if not (old.summary.n.size and new.summary.n.size):
        return old if old.summary.n.size else new
    if _is_row(old) and _is_row(new):
        size = old.shape[0] + new.shape[0]
        places = np.arange(size) - old.shape[0]
        old = old.placed((size,), None, np.where(places < 0, np.arange(size), -1))
        return old.plus(family, new.placed((size,), None, np.maximum(places, -1)))
    if not (old.labels and new.labels) or _is_row(new):
        raise ValueError(
            "The new groups must be labelled if the fit's are, or else lie in a row as the fit's "
            "do, but they do not. Pass both as Series with the groups' names, or use by=."
        )
    before, added = old.labels.positions, new.labels.positions
    if before.ndim == added.ndim == 1:
        added = added.rename({added.dims[0]: before.dims[0]})
    if set(added.dims) != set(before.dims):
        raise ValueError(
            f"The new groups must have the fit's dimensions, {before.dims}, but they have "
            f"{added.dims}. Group them in the same way."
        )
    both = old.plus(family, replace(new, labels=Labels(added)))
    assert both.labels
    order = {d: before.get_index(d).union(added.get_index(d), sort=False) for d in before.dims}
    positions = both.labels.positions.sel(order)
    return both.placed(positions.shape, Labels.like(positions), positions.values)
