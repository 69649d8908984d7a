"""Between named draws and ArviZ's DataTree."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence

import numpy as np
import xarray as xr

from ...families.parameters import Values
from ...laws.formulas.finite import Finite
from ...numerics import Array
from ...updates.sampling.names import element_names, plain_labels, variable_name
from ..inputs.labels import Labels
from .of_model import ModelFit


def stored_name(name: Hashable, dims: Collection[str] = ("chain", "draw")) -> str:
    """Name a variable in a tree, where it may not share the name of a dimension."""
    return f"{name}_" if name in dims else variable_name(name)


def draws_dataset(
    variables: Mapping[str, Array],
    dims: Mapping[str, list[str]],
    coords: Mapping[str, Sequence[Hashable]],
) -> xr.Dataset:
    """Label arrays whose first axes are (chain, draw)."""
    chains, draws = next(iter(variables.values())).shape[:2]
    data = {
        stored_name(name): (["chain", "draw", *dims[name]], values)
        for name, values in variables.items()
    }
    used = {dim for each in dims.values() for dim in each}
    own = {"chain": range(chains), "draw": range(draws), **{d: coords[d] for d in used & {*coords}}}
    return xr.Dataset(data, own, {"sample_dims": ["chain", "draw"]})


def batch_axes(
    shape: tuple[int, ...], labels: Labels | None, taken: Iterable[Hashable]
) -> tuple[list[str], dict[str, Sequence[Hashable]]]:
    """Give the names and labels of a batch's axes."""
    if not labels:
        return [f"batch_{i}" for i in range(len(shape))], {}
    # A dimension may not share the name of a variable, or of ArviZ's own dimensions.
    taken = {"chain", "draw", "observation", *map(str, taken)}
    names = {
        dim: f"{dim}_group" if dim in taken else variable_name(dim) for dim in labels.positions.dims
    }
    indexes = labels.positions.indexes
    coords = {names[dim]: list(plain_labels(list(indexes[dim]))) for dim in names if dim in indexes}
    return list(names.values()), dict(coords)


def parameters_dataset(fit: ModelFit, values: Values) -> xr.Dataset:
    """Label values whose axes are (chain, draw, *batch, ...)."""
    space, prior = fit.model.family.space, fit.model.prior.law
    axes, coords = batch_axes(fit.batch_shape, fit.labels, (*space.names, *space.vectors))
    if len(space.parameters) == len(space.vectors) == 1:  # otherwise each element is a variable
        (vector,) = space.parameters
        coords[vector.dim] = list(plain_labels(vector.labels))
        return draws_dataset(values, {vector.name: [*axes, vector.dim]}, coords)
    named = space.named(values)
    variables, attributes = {str(name): named[name] for name in space.names}, {}
    if isinstance(prior, Finite) and prior.labelled:  # a label is stored as its position
        variables = {name: prior.find(x) for name, x in variables.items()}
        attributes = {"labels": list(map(str, prior.ordered))}
    found = draws_dataset(variables, dict.fromkeys(variables, axes), coords)
    found[next(iter(found))].attrs.update(attributes)
    return found


def scalar_draws(posterior: xr.Dataset) -> dict[Hashable, Array]:
    """Name each variable, and each element of one, as in ``b[0]`` or ``b[north]``."""
    named: dict[Hashable, Array] = {}
    for name, variable in posterior.data_vars.items():
        variable = variable.transpose("chain", "draw", ...)
        named[name] = values = variable.values
        labels = element_names(name, map(variable.get_index, variable.dims[2:]))
        for label, index in zip(labels, np.ndindex(values.shape[2:]), strict=True):
            named.setdefault(label, values[:, :, *index])
    return named
