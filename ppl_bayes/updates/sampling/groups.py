"""Sample a user's PyMC model, and make the groups of its DataTree."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from numpy.random import Generator
from pymc.backends.arviz import dict_to_dataset, find_constants

from ...numerics import Array, Shape
from ...numerics.progress import watched
from ...numerics.warning import warn
from . import forward, graphs
from .adoption import observed_data, private_copy, require_drawable
from .interrupts import interruptible
from .structure import imputed

_PRIOR_DRAWS = 1000


def sample(model: pm.Model, rng: Generator, options: Mapping[str, object]) -> xr.DataTree:
    """Run ``pm.sample``, leaving the model as it is."""
    bar = options.get("progressbar", watched(sys.stdout))  # where PyMC draws it, for nutpie too
    usual = {"chains": 4, "progressbar": bar, "quiet": not bar, "compute_convergence_checks": False}
    try:
        with interruptible():
            return pm.sample(model=private_copy(model), random_seed=rng, **{**usual, **options})
    except RuntimeError as error:
        if "initialization points failed" not in str(error):
            raise
        raise ValueError(
            "The sampler needs a start where the data are possible, but found none. Look for the "
            "cause with model.debug(), or pass initvals=."
        ) from None


def sample_longer(model: pm.Model, rng: Generator, options: Mapping[str, Any]) -> xr.DataTree:
    """Run it again with more draws, more tuning and shorter steps."""
    longer = {
        "draws": max(4000, 2 * options.get("draws", 0)),
        "tune": max(1500, options.get("tune", 0)),
    }
    if model.continuous_value_vars and not {"step", "nuts"} & set(options):
        longer["target_accept"] = max(0.97, options.get("target_accept", 0))
    return sample(
        model, rng, {**options, **longer, "var_names": [rv.name for rv in model.free_RVs]}
    )


def values_of(posterior: xr.Dataset, name: str) -> Array:
    """Give one variable's draws, with axes (chain, draw, ...)."""
    return posterior[name].transpose("chain", "draw", ...).to_numpy()


def free_draws(model: pm.Model, posterior: xr.Dataset) -> dict[str, Array]:
    """Give the draws of the free variables. Only those that stand for missing data may lack."""
    held = {rv.name: values_of(posterior, rv.name) for rv in model.free_RVs if rv.name in posterior}
    optional = imputed(model)
    if absent := [rv.name for rv in model.free_RVs if rv.name not in held and rv not in optional]:
        raise ValueError(
            f"idata must hold draws of every free variable, but it lacks {absent}. Sample this "
            "model again, without var_names."
        )
    for name, shape in zip(held, graphs.shapes([model[name] for name in held]), strict=True):
        require_shape(name, held[name], shape)
    return held


def require_shape(name: str, draws: Array, shape: Shape) -> None:
    """Refuse draws of a variable that are not of this model."""
    if draws.shape[2:] != shape:
        raise ValueError(
            f"idata must come from this model, but its {name!r} has shape {draws.shape[2:]}, "
            f"not {shape}. Pass this model's draws, or none."
        )


def posterior_predictive(
    model: pm.Model, posterior: xr.Dataset, rng: Generator
) -> dict[str, Array]:
    """Draw a data set for each posterior draw, with axes (chain, draw, ...)."""
    require_drawable(model, model.observed_RVs)
    size = posterior.sizes["chain"], posterior.sizes["draw"]
    flat = {name: np.concatenate(x) for name, x in free_draws(model, posterior).items()}
    found = forward.replicates(model, flat, sum(x.size for x in observed_data(model).values()), rng)
    return {name: x.reshape(*size, *x.shape[1:]) for name, x in found.items()}


def prior_groups(model: pm.Model, predictive: bool, rng: Generator) -> dict[str, xr.Dataset]:
    """Give the group ``prior``, and if asked ``prior_predictive``, draw for draw."""
    members = {"prior": model.free_RVs + model.deterministics}
    members |= {"prior_predictive": model.observed_RVs} if predictive else {}
    variables = [v for group in members.values() for v in group]
    draws = forward.prior_draws(model, variables, _PRIOR_DRAWS, rng)
    if failed := _PRIOR_DRAWS - len(draws[variables[0].name]):
        warn(
            f"{failed} of {_PRIOR_DRAWS:,} prior draws are left out, as they overflowed or gave "
            "invalid parameters. Use priors that give plausible data."
        )
    return {
        name: as_dataset(model, {v.name: draws[v.name][None] for v in group})
        for name, group in members.items()
    }


def data_groups(model: pm.Model) -> dict[str, xr.Dataset]:
    """Give the groups ``observed_data`` and ``constant_data``, where the model has any."""
    found = {"observed_data": observed_data(model), "constant_data": find_constants(model)}
    return {name: as_dataset(model, x, ()).copy(deep=True) for name, x in found.items() if x}


def as_dataset(
    model: pm.Model, values: Mapping[str, Array], leading: tuple[str, ...] = ("chain", "draw")
) -> xr.Dataset:
    """Give arrays the dimensions and labels that their variables have in the model."""
    return dict_to_dataset(
        values,
        coords={dim: list(labels) for dim, labels in model.coords.items() if labels is not None},
        dims={name: list(dims) for name, dims in model.named_vars_to_dims.items()},
        sample_dims=list(leading),
    )
