"""A fit as ArviZ's DataTree."""

from collections.abc import Collection
from math import prod
from typing import Any

import numpy as np
import xarray as xr

from ..family import Columns
from ..inputs.rules import SIZE, fixed, generator, one_of, single
from ..numerics import Array
from ..numerics.batches import chunks
from ..sampling.trees import batch_axes, draws_dataset, parameters_dataset

POINTWISE = ("log_likelihood", "posterior_predictive", "prior_predictive")
GROUPS = ("posterior", "prior", "log_prior", "sample_stats", "observed_data", *POINTWISE)
MOST_CELLS = 10**8
"""The most numbers in one group: 800 MB."""


def read_groups(groups: Collection[str] | None, default: Collection[str] = GROUPS) -> list[str]:
    """Check ``groups``: one group's name, several, or None for the default."""
    wanted = [groups] if isinstance(groups, str) else list(default if groups is None else groups)
    for group in wanted:
        one_of("groups", group, GROUPS)
    return wanted


def to_datatree(fit: Any, groups: Collection[str] | None, draws: int, seed: Any) -> xr.DataTree:
    """Give the groups that are asked for; by default, all that the fit can give."""
    model, shape, rng = fit.model, fit.batch_shape, fixed() if seed is None else generator(seed)
    raw, draws = fit._data.parts is not None, int(single("draws", draws, SIZE))
    possible = GROUPS if raw else GROUPS[:4]
    wanted = read_groups(groups, possible)
    for group in wanted:
        if group not in possible:
            raise ValueError(
                f"The group {group!r} needs the observations, but this fit has only summaries. "
                "Fit the data, or leave it out."
            )
    count, n = fit._draw_count(draws), int(np.sum(fit._data.summary.n))
    require_room(count, prod(shape), "members", "Select some members, or take fewer draws.")
    if set(wanted) & set(POINTWISE):
        require_room(
            count, n, "observations", "Pass groups=['posterior', 'prior'], or take fewer draws."
        )

    (after, stats), before = fit._points(rng, draws), model._prior._rvs((1, count, *shape), rng)
    found = {
        name: parameters_dataset(model, points, shape, fit._labels)
        for name, points in (("posterior", after), ("prior", before))
        if name in wanted
    }
    if stats is not None:
        found["sample_stats"] = stats
    if "log_prior" in wanted:
        axes, coords = batch_axes(shape, fit._labels, (*model.parameters, *model._coords()))
        logs = model._log_priors(after)
        found["log_prior"] = draws_dataset(logs, dict.fromkeys(logs, axes), coords)
    if set(wanted) & {"observed_data", *POINTWISE}:
        columns, owner = _rows(fit)
        coords = {"observation": np.arange(n)}
        found["observed_data"] = xr.Dataset(
            {"y": ("observation", columns["data"].astype(np.result_type(columns["data"], int)))},
            coords,
        )

        def pointwise(points: Array, simulated: bool) -> xr.Dataset:
            flat = points.reshape(*points.shape[:2], prod(shape), *points.shape[2 + len(shape) :])
            blocks = [np.empty((*points.shape[:2], 0), int)]
            for rows in chunks((n,), 1 + 10**6 // count):
                at, some = (
                    flat[:, :, owner[rows]] if shape else flat,
                    {k: c[rows] for k, c in columns.items()},
                )
                size = (*points.shape[:2], len(rows))
                blocks.append(
                    model._replicate(at, some, size, rng)
                    if simulated
                    else np.broadcast_to(model._pointwise(at, some), size)
                )
            return draws_dataset(
                {"y": np.concatenate(blocks, axis=-1)}, {"y": ["observation"]}, coords
            )

        sources = zip(
            POINTWISE, (after, after, before[:, :draws]), (False, True, True), strict=True
        )
        found |= {
            name: pointwise(points, simulated)
            for name, points, simulated in sources
            if name in wanted
        }
    return xr.DataTree.from_dict({name: group for name, group in found.items() if name in wanted})


def require_room(count: int, width: int, of: str, remedy: str) -> None:
    """Refuse a group of draws that would not fit in memory."""
    if count * width > MOST_CELLS:
        raise ValueError(
            f"A group must hold at most {MOST_CELLS:,} numbers, but {count:,} draws of {width:,} "
            f"{of} "
            f"would take {count * width * 8 / 1e9:,.1f} GB of memory. {remedy}"
        )


def _rows(fit: Any) -> tuple[Columns, Array]:
    """Give every member's observations, one after another, and the member that each belongs to."""
    each = [fit._data.member(i).columns() for i in range(prod(fit.batch_shape))]
    columns = {name: np.concatenate([own[name] for own in each]) for name in each[0]}
    return columns, np.repeat(np.arange(len(each)), [len(own["data"]) for own in each])
