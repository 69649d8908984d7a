"""A hierarchical fit as ArviZ's DataTree."""

from collections.abc import Collection
from math import prod

import numpy as np
import xarray as xr
from numpy.random import Generator

from ...families.capabilities import OneStatistic
from ...families.parameters import Named
from ...numerics import Array
from ...updates.pooling.posterior import EFFECT
from ..distributions.distribution import one_quantity
from .datatree import require_room, wanted_groups
from .hierarchical import HierarchicalFit
from .trees import draws_dataset

_REPLICATES = ("posterior_predictive", "prior_predictive")


def to_datatree(
    fit: HierarchicalFit, groups: Collection[str] | None, draws: int, rng: Generator
) -> xr.DataTree:
    """Give the groups that are asked for; by default, all that the fit can give.

    The variable ``y`` is each group's statistic, or its estimate in a family that has none.
    """
    family, s, shape, coords = fit.model.family, fit.in_a_row, fit.data.shape, fit.coords
    lacking = {}
    if not (isinstance(family, OneStatistic) and np.all(family.statistic(s)[1] > 0)):
        lacking = dict.fromkeys(_REPLICATES, "a total or a mean in each group, but one has none")
    wanted = wanted_groups(groups, lacking)
    require_room(4 * draws, prod(shape), "groups", "Take fewer draws.")

    def labelled(values: Named) -> xr.Dataset:
        dims = {str(name): list(coords) * (x.ndim > 2) for name, x in values.items()}
        return draws_dataset({str(name): x for name, x in values.items()}, dims, coords)

    def by_group(**values: Array) -> xr.Dataset:
        return xr.Dataset({k: (list(coords), v.reshape(shape)) for k, v in values.items()}, coords)

    after, stats = fit.draws(rng, draws)
    found, before = {"posterior": labelled(after), "sample_stats": stats}, after
    if {"prior", "prior_predictive"} & set(wanted):
        named = fit.before.draws(after["mu"].size, rng)[0]
        found["prior"] = labelled(before := {name: named[name][None] for name in after})
    priors = {"mu": fit.model.mu.law, "tau": fit.model.tau.law}
    found["log_prior"] = labelled({k: one_quantity(v).logpdf(after[k]) for k, v in priors.items()})
    if "log_likelihood" in wanted:
        found["log_likelihood"] = labelled({"y": _pointwise(fit, after["mu"], after["tau"])})
    if isinstance(family, OneStatistic):
        statistic, size = family.statistic(s)
        found |= {"observed_data": by_group(y=statistic), "constant_data": by_group(size=size)}
        for group, values in zip(_REPLICATES, (after, before), strict=True):
            if group in wanted:
                law = family.law_at(values[EFFECT], size.reshape(shape))
                found[group] = labelled({"y": law.draw(values[EFFECT].shape, rng)})
    else:
        estimate = family.estimate(s)[family.parameters[0].name]
        found |= {"observed_data": by_group(y=estimate), "constant_data": by_group(size=s.n)}
    return xr.DataTree.from_dict({k: group for k, group in found.items() if k in wanted and group})


def _pointwise(fit: HierarchicalFit, mu: Array, tau: Array) -> Array:
    """Give each group's log likelihood at draws of (mu, tau), with any constant that is known."""
    groups, s = fit.exact.pool.hyper.groups, fit.in_a_row
    logs = groups.each(mu.ravel().astype(float), tau.ravel().astype(float))(slice(None))
    constants = np.nan_to_num(fit.model.family.log_constant(s)) * (s.n > 0)
    return (logs[fit.exact.rows].T + constants).reshape(*mu.shape, *fit.data.shape)
