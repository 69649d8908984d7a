"""A fit as ArviZ's DataTree."""

from collections.abc import Collection, Mapping
from math import prod
from typing import cast

import numpy as np
import xarray as xr
from numpy.random import Generator

from ...families.parameters import Space, Values, at_rows
from ...families.sample import Columns
from ...laws.joint import Joint
from ...laws.law import Improper, Law
from ...numerics import Array
from ...numerics.batches import chunks
from ...numerics.rules import one_of
from ...updates.posterior import Known
from .of_model import ModelFit
from .trees import batch_axes, draws_dataset, parameters_dataset, stored_name

POINTWISE = ("log_likelihood", "posterior_predictive", "prior_predictive")
_OF_THE_PRIOR = ("prior", "log_prior", "prior_predictive")
_OF_THE_DATA = ("observed_data", "constant_data", *POINTWISE)
GROUPS = ("posterior", "prior", "log_prior", "sample_stats", *_OF_THE_DATA)
MOST_CELLS = 10**8
"""The most numbers in one group: 800 MB."""


def read_groups(groups: Collection[str] | None, default: Collection[str] = GROUPS) -> list[str]:
    """Check ``groups``: one group's name, several, or None for the default."""
    wanted = [groups] if isinstance(groups, str) else list(default if groups is None else groups)
    for group in wanted:
        one_of("groups", group, GROUPS)
    return wanted


def wanted_groups(groups: Collection[str] | None, lacking: Mapping[str, str]) -> list[str]:
    """Do the same where some groups cannot be given. ``lacking`` says what each of those needs."""
    wanted = read_groups(groups, [group for group in GROUPS if group not in lacking])
    for group in (group for group in wanted if group in lacking):
        raise ValueError(f"The group {group!r} needs {lacking[group]}. Leave the group out.")
    return wanted


def to_datatree(
    fit: ModelFit, groups: Collection[str] | None, draws: int, rng: Generator
) -> xr.DataTree:
    """Give the groups that are asked for; by default, all that the fit can give."""
    space, prior, shape = fit.model.family.space, fit.model.prior.law, fit.batch_shape
    lacking: dict[str, str] = {}
    if isinstance(prior, Improper):
        lacking |= dict.fromkeys(_OF_THE_PRIOR, "a proper prior, but this one is improper")
    if fit.data.parts is None:
        lacking |= dict.fromkeys(_OF_THE_DATA, "the observations, but this fit has only summaries")
    wanted = wanted_groups(groups, lacking)
    count = 4 * draws if isinstance(fit.after, Known) else prod(fit.after.draws(0, rng)[1])
    require_room(count, prod(shape), "members", "Select some members, or take fewer draws.")
    if set(wanted) & set(POINTWISE):
        remedy = "Pass groups=['posterior', 'prior'], or take fewer draws."
        require_room(count, int(np.sum(fit.data.summary.n)), "observations", remedy)

    after, stats = fit.draws(rng, draws)
    found = {"posterior": parameters_dataset(fit, after), "sample_stats": stats}
    before: Values = {}
    if {"prior", "prior_predictive"} & set(wanted):
        before = space.draw(prior, (1, count, *shape), rng)
    if "prior" in wanted:
        found["prior"] = parameters_dataset(fit, before)
    if "log_prior" in wanted:
        axes, coords = batch_axes(shape, fit.labels, (*space.names, *space.vectors))
        logs = _log_priors(space, prior, after)
        found["log_prior"] = draws_dataset(logs, dict.fromkeys(logs, axes), coords)
    if set(wanted) & set(_OF_THE_DATA):
        sources = zip(POINTWISE, (after, after, at_rows(before, np.s_[:, :draws])), strict=True)
        found |= _of_the_data(
            fit, {name: values for name, values in sources if name in wanted}, rng
        )
    return xr.DataTree.from_dict(
        {name: group for name, group in found.items() if name in wanted and group}
    )


def _log_priors(space: Space, prior: Law, values: Values) -> dict[str, Array]:
    """Give the log prior density, as a term for each free variable."""
    first = space.parameters[0].name
    if not isinstance(prior, Joint):
        return {first: prior.logpdf(values[first])}
    rest = prior.logpdf(space.join(prior.coordinates, values))
    names = map(str, prior.coordinates[len(space.parameters[0].labels) or 1 :])
    others = {name: prior.coordinate(name).logpdf(values[name]) for name in names}
    return {first: rest - sum(others.values())} | others


def _of_the_data(
    fit: ModelFit, sources: Mapping[str, Values], rng: Generator
) -> dict[str, xr.Dataset]:
    """Give the data, member after member, and the pointwise groups at some values."""
    family, size = fit.model.family, prod(fit.batch_shape)
    each = [cast("Columns", fit.data.member(i).columns()) for i in range(size)]
    columns = {name: np.concatenate([own[name] for own in each]) for name in each[0]}
    owner = np.repeat(np.arange(size), [len(own["data"]) for own in each])
    coords, y = {"observation": range(len(owner))}, columns["data"]
    constants = {name: x for name, x in columns.items() if x.ndim == 1 and name != "data"}
    for vector in family.space.vectors.values() if "design" in columns else ():
        names = (stored_name(term, ("chain", "draw", *coords)) for term in vector.labels)
        constants |= zip(names, columns["design"].T, strict=True)
    constants.pop("Intercept", None)
    found = {
        "observed_data": xr.Dataset(
            {"y": ("observation", y.astype(np.result_type(y, int)))}, coords
        ),
        "constant_data": xr.Dataset(
            {name: ("observation", x.astype(float)) for name, x in constants.items()}, coords
        ),
    }
    for group, values in sources.items():
        axes = next(iter(values.values())).shape[:2]
        flat = {
            k: v.reshape(*axes, size, *v.shape[2 + len(fit.batch_shape) :])
            for k, v in values.items()
        }
        blocks = [np.empty((*axes, 0), int)]
        for rows in chunks(owner.shape, 1 + 10**6 // prod(axes)):
            at = at_rows(flat, np.s_[:, :, owner[rows]]) if fit.batch_shape else flat
            some = {name: column[rows] for name, column in columns.items()}
            shape = (*axes, len(rows))
            if group == "log_likelihood":
                blocks.append(np.broadcast_to(family.pointwise(at, some), shape))
            else:
                blocks.append(family.replicate(at, some, shape, rng))
        found[group] = draws_dataset(
            {"y": np.concatenate(blocks, axis=-1)}, {"y": ["observation"]}, coords
        )
    return found


def require_room(count: int, width: int, of: str, remedy: str) -> None:
    """Refuse a group of draws that would not fit in memory."""
    if count * width > MOST_CELLS:
        raise ValueError(
            f"A group must hold at most {MOST_CELLS:,} numbers, but {count:,} draws of {width:,} "
            f"{of} would take {count * width * 8 / 1e9:,.1f} GB of memory. {remedy}"
        )
