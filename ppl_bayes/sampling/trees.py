"""Between named draws and ArviZ's DataTree."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from ..family import Family
from ..inputs.labels import Labels
from ..numerics import Array


def variable_name(name: Any) -> str:
    """Give a parameter's name as PyMC and netCDF allow it."""
    return str(name).replace("/", "÷").replace("::", ":")


def draws_dataset(
    variables: Mapping[str, Array], dims: Mapping[str, list[str]], coords: Mapping[str, Any]
) -> xr.Dataset:
    """Label arrays whose first axes are (chain, draw)."""
    chains, draws = next(iter(variables.values())).shape[:2]
    data = {
        variable_name(name): (["chain", "draw", *dims[name]], values)
        for name, values in variables.items()
    }
    used = {dim for each in dims.values() for dim in each}
    own = {"chain": np.arange(chains), "draw": np.arange(draws)} | {
        d: c for d, c in coords.items() if d in used
    }
    return xr.Dataset(data, own, {"sample_dims": ["chain", "draw"]})


def batch_axes(
    shape: tuple[int, ...], labels: Labels | None, taken: Any
) -> tuple[list[str], dict[str, Any]]:
    """Give the names and labels of a batch's axes."""
    if not labels:
        return [f"batch_{i}" for i in range(len(shape))], {}
    # A dimension may not share the name of a variable, or of ArviZ's own dimensions.
    taken = {"chain", "draw", "observation", *map(str, taken)}
    names = {
        dim: f"{dim}_group" if dim in taken else variable_name(dim) for dim in labels.positions.dims
    }
    indexes = labels.positions.indexes
    return list(names.values()), {
        name: [", ".join(map(str, key)) for key in indexes[dim]]
        if indexes[dim].nlevels > 1
        else indexes[dim].to_numpy()
        for dim, name in names.items()
        if dim in indexes
    }


def parameters_dataset(
    model: Family, points: Array, shape: tuple[int, ...] = (), labels: Labels | None = None
) -> xr.Dataset:
    """Give points, with axes (chain, draw, *batch, ...), as named variables."""
    variables, vectors = model._variables(points), model._coords()
    # A vector is left out when each of its elements has a name of its own.
    variables = {k: v for k, v in variables.items() if k not in vectors or len(variables) == 1}
    axes, coords = batch_axes(shape, labels, (*model.parameters, *vectors))
    dims = {name: axes + ([vectors[name][0]] if name in vectors else []) for name in variables}
    found = draws_dataset(variables, dims, coords | dict(vectors.values()))
    if points.dtype == object:
        found["theta"].attrs["labels"] = list(map(str, model._prior._values))
    return found


def scalar_draws(posterior: xr.Dataset) -> dict[Hashable, Array]:
    """Name each variable, and each element of one, as in ``b[0]`` or ``b[north]``."""
    named: dict[Hashable, Array] = {}
    for name, variable in posterior.data_vars.items():
        variable = variable.transpose("chain", "draw", ...)
        named[name] = values = variable.values
        labels = [variable[dim].values.tolist() for dim in variable.dims[2:]]
        for index in np.ndindex(values.shape[2:]) if labels else ():
            named[
                f"{name}[{', '.join(str(own[i]) for own, i in zip(labels, index, strict=True))}]"
            ] = values[:, :, *index]
    return named
