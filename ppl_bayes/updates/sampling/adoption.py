"""Take in a user's model and draws, from PyMC or Bambi, and say what cannot be done with them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import cloudpickle
import numpy as np
import pymc as pm
import xarray as xr
from pymc.distributions.continuous import FlatRV, HalfFlatRV
from pymc.variational.minibatch_rv import MinibatchRandomVariable
from pytensor.graph.op import Op
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from ...numerics import Array
from ...numerics.warning import warn
from . import graphs
from .names import plain_labels

if TYPE_CHECKING:
    import bambi

type UserModel = pm.Model | bambi.Model

_MINIBATCH = "is observed in minibatches. Pass all the data, without total_size."
_DIMS = "is written with pymc.dims, which is not supported. Use pymc's own distributions."


def private_copy(model: UserModel, name: str = "model") -> pm.Model:
    """Copy a PyMC model, or the one that Bambi built, since PyMC's samplers reseed what they get.

    Labels that a sampler or a file cannot hold, such as tuples, become text.
    """
    built = getattr(getattr(model, "backend", None), "model", model)
    if not isinstance(built, pm.Model):
        raise TypeError(
            f"{name} must be a pymc.Model, but it is a {type(model).__name__}. For a Bambi model, "
            "call model.build() first."
        )
    copy = cloudpickle.loads(cloudpickle.dumps(built))  # Model.copy refuses initial values
    copy.coords.update({d: plain_labels(c) for d, c in copy.coords.items() if c is not None})
    return copy


def adopted_draws(model: UserModel, copy: pm.Model, idata: object) -> xr.DataTree | None:
    """Give a private copy of any draws, in the order and the terms of the model's copy."""
    if idata is None:
        return None
    if not (isinstance(idata, xr.DataTree) and "posterior" in idata):
        raise TypeError(
            "idata must be a DataTree with a posterior, but it is a "
            f"{type(idata).__name__} without one. Pass what pm.sample gave, or nothing."
        )
    tree = idata.map_over_datasets(lambda group: _in_own_order(copy, group))
    tree["posterior"] = tree["posterior"].to_dataset().copy(deep=True)
    if tree["posterior"].attrs.get("modeling_interface") != "bambi":
        return tree
    # Bambi samples an intercept at the predictors' means, and then reports the one at 0.
    if isinstance(model, pm.Model):
        warn(
            "idata is not used: Bambi has shifted its intercept, so it no longer fits the PyMC "
            "model, which will be sampled again. To reuse the draws, pass the Bambi model itself."
        )
        return None
    tree = model._re_center_intercept(tree)
    del tree["posterior"].attrs["modeling_interface"]
    return tree


def _in_own_order(model: pm.Model, group: xr.Dataset) -> xr.Dataset:
    """Match a group's coordinates to the model's by label."""
    for dim, labels in model.coords.items():
        if labels is not None and dim in group.indexes:
            held = plain_labels(group.indexes[dim])
            levels = {dim, *filter(None, group.indexes[dim].names)}
            group = group.drop_vars(levels).assign_coords({dim: list(held)})
            if len(set(held)) == len(held) and set(held) == set(labels):
                group = group.sel({dim: list(labels)})
    return group.copy()


def require_simulable(model: pm.Model) -> None:
    """Raise unless parameters and data can be drawn, naming the variable that cannot."""
    for potential in model.potentials:
        raise ValueError(
            f"model cannot be simulated: {potential.name!r} is a Potential, which changes the "
            "density but draws nothing. Write it as a distribution: an observed variable, "
            "pm.Truncated, pm.Censored, or pm.CustomDist with dist= or random=."
        )
    require_drawable(model, model.basic_RVs)


def require_drawable(model: pm.Model, variables: Sequence[TensorVariable]) -> None:
    """Raise unless the model has data, and each of these can be drawn given all the others."""
    if not model.observed_RVs:
        raise ValueError(
            f"model has no observed data: none of {[rv.name for rv in model.free_RVs]} is "
            "observed. Pass observed= to the variable that the data measure."
        )
    for rv in variables:
        for obstacle in _obstacles(model, rv):
            raise ValueError(f"model cannot be simulated: {rv.name!r} {obstacle}")


def require_evaluable(model: pm.Model) -> None:
    """Raise unless the model has data, and a density that can be written in other values."""
    if not model.potentials:
        require_drawable(model, [])
    unusable = [rv for rv in model.basic_RVs if {_MINIBATCH, _DIMS} & set(_obstacles(model, rv))]
    for rv in unusable:
        require_drawable(model, [rv])


def can_draw(model: pm.Model, variables: Sequence[TensorVariable]) -> bool:
    """Say whether each of these can be drawn given all the others."""
    return not any(_obstacles(model, rv) for rv in variables)


def _obstacles(model: pm.Model, rv: TensorVariable) -> list[str]:
    others = set(model.basic_RVs) - {rv}
    ops = [x.owner.op for x in ancestors([rv], others) if x.owner and x not in others]
    return list(filter(None, map(_obstacle, ops)))


def _obstacle(op: Op) -> str | None:
    """Say why an operation has no draws, and what to do about it."""
    if isinstance(op, MinibatchRandomVariable):
        return _MINIBATCH
    if isinstance(op, FlatRV | HalfFlatRV):
        return (
            "has a flat prior, which is improper and has no draws. "
            "Give it a proper prior, such as a wide pm.Normal or pm.HalfNormal."
        )
    if type(op).__module__.startswith("pytensor.xtensor"):
        return _DIMS
    random = getattr(op, "_random_fn", None)
    if getattr(random, "__qualname__", "").startswith("default_not_implemented"):
        return "is a CustomDist with no random method. Pass it random= or dist=."
    if getattr(op, "name", None) == "icar":
        return "has an ICAR prior, which is improper and has no draws. Use pm.CAR."
    return None


def observed_data(model: pm.Model) -> dict[str, Array]:
    """Give the data of each observed variable, without its missing values."""
    held = graphs.evaluate([model.rvs_to_values[rv] for rv in model.observed_RVs])
    data = {rv.name: values for rv, values in zip(model.observed_RVs, held, strict=True)}
    for name, values in data.items():
        if values.size == 0 or not np.isfinite(values).all():
            raise ValueError(
                f"the data of {name!r} must be finite and not empty, but "
                f"{np.isfinite(values).sum()} of its {values.size} values are finite. "
                "Correct the data, or drop the variable."
            )
    return data
