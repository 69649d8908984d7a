"""A PyMC model's data as users meet them: their labels, new rows, and what a comparison needs."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from ...numerics import Array, Shape
from ...numerics.rules import FINITE
from ...numerics.text import brief
from ...updates.sampling import outcomes, terms
from ...updates.sampling.adoption import observed_data
from ...updates.sampling.graphs import shapes
from ..inputs.arguments import checked
from ..inputs.kinds import Table
from ..inputs.labels import Labels, labelled
from .records import Record, log_ways


def labels_of(model: pm.Model, name: str, shape: Shape) -> Labels | None:
    """Give a variable's dimensions and coordinates, if the model names them."""
    dims = model.named_vars_to_dims.get(name) or ()
    if not shape or len(set(dims) - {None}) != len(shape):
        return None
    known = {dim: list(model.coords.get(dim) or ()) for dim in dims}
    coords = {dim: known[dim] for dim, n in zip(dims, shape, strict=True) if len(known[dim]) == n}
    return Labels.like(xr.DataArray(np.empty(shape), coords, dims))


def row_labels(at: Table, shape: Shape) -> Labels | None:
    """Give a data frame's index, where there is one prediction for each of its rows."""
    if not isinstance(at, pd.DataFrame) or shape != (len(at),):
        return None
    rows = labelled(pd.Series(0, at.index))
    return None if rows is None else Labels.like(rows)


def new_data(model: pm.Model, at: Table) -> dict[str, Array]:
    """Check new values of ``pm.Data``. A frame may have other columns too, but a mapping not."""
    known = [x.name for x in model.data_vars]
    if not (isinstance(at, Mapping) or hasattr(at, "columns")):
        raise TypeError(
            f"at must map names of pm.Data to new values, but it is a {type(at).__name__}. Pass "
            f"at={{{(known or ['x'])[0]!r}: values}}."
        )
    names = list(at) if isinstance(at, Mapping) else [x for x in at.columns if x in known]
    if not names or set(names) - set(known):
        given = list(at if isinstance(at, Mapping) else at.columns)
        raise ValueError(
            f"at must name the model's pm.Data, which are {known}, but it names {given}. Wrap "
            "each predictor in pm.Data, and use that name."
        )
    new = {name: checked(f"at[{name!r}]", np.asarray(at[name]), FINITE)[0] for name in names}
    rows = max(len(np.atleast_1d(values)) for values in new.values())
    return {name: _like(model[name].get_value(), name, x, rows) for name, x in new.items()}


def _like(old: Array, name: str, new: Array, rows: int) -> Array:
    """Give new data the form of the old. A single number stands for every row of a column."""
    if new.ndim == 0 and old.ndim == 1:
        new = np.full(rows, new)
    if new.ndim != old.ndim or not new.size:
        raise ValueError(
            f"at[{name!r}] must have one or more rows, shaped like those of the model's own "
            f"{old.shape}, but its shape is {new.shape}. Reshape it."
        )
    if old.dtype.kind != "f" and not np.array_equal(new, new.astype(old.dtype)):
        raise ValueError(
            f"at[{name!r}] must hold whole numbers, as the model's own {old.dtype} does, but it is "
            f"{brief(new.ravel())}. If it is no index or count, build its pm.Data from floats."
        )
    return new.astype(old.dtype)


def pymc_record(model: pm.Model, log_evidence: Callable[[], float]) -> Record:
    """Describe all that a model observes."""
    data, flat = observed_data(model), terms.improper(model)
    table, kinds = outcomes.outcome_table(model, data), [type(rv.owner.op).__name__ for rv in flat]
    return Record(
        log=log_evidence,
        values=np.concatenate([np.empty(0), *map(np.ravel, data.values())]),
        masses=sum(outcomes.masses(model, model[name], x) for name, x in data.items()),
        table=table,
        log_ways=0.0 if table is None else log_ways(table),
        flats=frozenset(zip([rv.name for rv in flat], kinds, map(str, shapes(flat)), strict=True)),
        hidden=tuple(x.name for x in terms.likelihood_potentials(model)),
    )
