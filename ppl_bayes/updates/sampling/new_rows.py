"""Posterior predictive draws at new values of a model's data."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from numpy.random import Generator
from pymc.distributions.shape_utils import change_dist_size
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from ...numerics import Array
from . import graphs, groups
from .adoption import private_copy, require_drawable

if TYPE_CHECKING:
    import bambi


def predictions(
    model: pm.Model, name: str, at: Mapping[str, Array], posterior: xr.Dataset, rng: Generator
) -> Array:
    """Draw an observed variable at each posterior draw, with some ``pm.Data`` replaced.

    A free variable that has one value for each row is drawn afresh for the new rows.
    """
    require_drawable(model, [model[name]])
    model, draws = private_copy(model), groups.free_draws(model, posterior)
    rv = model[name]
    (shape,) = graphs.shapes([model.rvs_to_values[rv]])
    batch = shape[: len(shape) - (getattr(rv.owner.op, "ndim_supp", 0) or 0)]
    fresh = _row_effects(model, draws, [model[key] for key in at], batch[:1])
    lengths = _set_data(model, at)
    kept = [model[key] for key in draws if key not in fresh]
    for x in kept:
        if changed := set(lengths) & set(draws[x.name].shape[2:]) - set(batch):
            old = min(changed)
            raise ValueError(
                f"at may change only the number of rows, but it turns an axis of {old}, as "
                f"{x.name!r} has, into one of {lengths[old]}. Keep the model's own columns."
            )
    try:
        if (size := tuple(lengths.get(n, n) for n in batch)) != batch:
            rv = change_dist_size(rv, size)
        draw, _ = graphs.compile_draws(kept, [rv], rng)
        given = [np.asarray(np.concatenate(draws[x.name]), x.dtype) for x in kept]
        (found,) = draw(posterior.sizes["chain"] * posterior.sizes["draw"], *given)
    except (ValueError, TypeError, IndexError, AssertionError) as error:
        left = [x.name for x in model.data_vars if x.name not in at]
        missing = f" (not given: {', '.join(left)})" if left else ""
        raise ValueError(
            f"at must give all that {name!r} needs for the new rows, but it cannot be drawn with "
            f"these {', '.join(at)} ({str(error).splitlines()[0].rstrip('.')}). Put everything "
            f"that varies by row in pm.Data, and give it in at{missing}. An index must be of a "
            "group that was fitted."
        ) from None
    return found.reshape(posterior.sizes["chain"], posterior.sizes["draw"], *found.shape[1:])


def _row_effects(
    model: pm.Model, draws: Mapping[str, Array], data: list[TensorVariable], rows: tuple[int, ...]
) -> set[str]:
    """Name the free variables that are laid out along the rows of some data."""
    dims = model.named_vars_to_dims
    row_dims = {dims[x.name][0] for x in data if dims.get(x.name)}
    return {
        name
        for name, values in draws.items()
        if values.shape[2:3] == rows != ()
        and (set(data) & set(ancestors([model[name]])) or row_dims & set(dims.get(name, ())[:1]))
    }


def _set_data(model: pm.Model, at: Mapping[str, Array]) -> dict[int, int]:
    """Put the new values in, and give the new length of each axis that changed, by its old one."""
    lengths: dict[int, int] = {}
    for name, values in at.items():
        old = model[name].get_value()
        model[name].set_value(values)
        lengths |= {a: b for a, b in zip(old.shape, values.shape, strict=True) if a != b}
        for dim, length in zip(model.named_vars_to_dims.get(name, ()), values.shape, strict=False):
            if isinstance(held := model.dim_lengths.get(dim), SharedVariable):
                held.set_value(length)
    return lengths


def bambi_predictions(
    model: "bambi.Model", name: str, at: Any, posterior: xr.Dataset, rng: Generator
) -> Array:
    """Draw the response for a new table, through Bambi's own formula."""
    tree = xr.DataTree.from_dict({"posterior": posterior.copy(deep=True)})
    tree = model.backend._clean_results(tree, False, False)  # to the intercept that Bambi reports
    try:
        model.predict(tree, kind="response", data=_frame(at), random_seed=rng)
    except KeyError as error:
        raise ValueError(
            f"at must have every column of the formula, but it lacks {error}. Add it."
        ) from None
    return groups.values_of(tree["posterior_predictive"].to_dataset(), name)


def _frame(at: Any) -> pd.DataFrame:
    """Give any kind of frame, or a mapping, as pandas' own. A single value fills its column."""
    if isinstance(at, pd.DataFrame):
        return at
    names = list(getattr(at, "columns", at))
    columns = np.broadcast_arrays(*(np.atleast_1d(at[name]) for name in names))
    return pd.DataFrame(dict(zip(names, columns, strict=True)))
