"""Take a user's model and draws, from PyMC or from Bambi, and make sure that they match."""

import warnings
from typing import Any

import pymc as pm
import xarray as xr


def adopted_draws(model: Any, idata: Any) -> xr.DataTree | None:
    """Give a private copy of any draws, in the PyMC model's own order and terms."""
    if idata is None:
        return None
    if not (isinstance(idata, xr.DataTree) and "posterior" in idata):
        raise TypeError(
            "idata must be a DataTree with a posterior, but it is a "
            f"{type(idata).__name__} without one. Pass what pm.sample gave, or nothing."
        )
    return _in_own_terms(model, _in_own_order(as_pymc(model), idata.copy()))


def _in_own_order(model: pm.Model, idata: xr.DataTree) -> xr.DataTree:
    """Match the draws' coordinates to the model's by label."""
    posterior = idata["posterior"].to_dataset()
    for dim, labels in model.coords.items():
        if labels is not None and dim in posterior.indexes:
            held = posterior.indexes[dim]
            if held.is_unique and set(held) == set(labels):
                posterior = posterior.isel({dim: held.get_indexer(list(labels))})
    idata["posterior"] = posterior.copy(deep=True)
    return idata


def _in_own_terms(model: Any, idata: xr.DataTree) -> xr.DataTree | None:
    """Give draws as the PyMC model defines them, or None if Bambi's changes cannot be undone.

    Bambi samples an intercept at the predictors' means, and then reports the one at 0.
    """
    if idata["posterior"].attrs.get("modeling_interface") != "bambi":
        return idata
    if isinstance(model, pm.Model):
        warnings.warn(
            "idata is not used: Bambi has shifted its intercept, so it no longer fits the PyMC "
            "model, which will be sampled again. To reuse the draws, pass the Bambi model itself.",
            stacklevel=5,
        )
        return None
    idata = model._re_center_intercept(idata)
    del idata["posterior"].attrs["modeling_interface"]
    return idata


def as_pymc(model: Any) -> pm.Model:
    """Take a PyMC model, or the one that a Bambi model has built."""
    built = getattr(getattr(model, "backend", None), "model", model)
    if not isinstance(built, pm.Model):
        raise TypeError(
            f"model must be a pymc.Model, but it is a {type(model).__name__}. For a Bambi model, "
            "call model.build() first."
        )
    return built
