"""The model check of any PyMC model: by its residuals, or by a user's own discrepancies."""

from collections.abc import Mapping

import numpy as np
import pymc as pm
import xarray as xr
from numpy.random import Generator

from ...families.capabilities import Discrepancy
from ...families.misfit.pictures import Picture
from ...laws.draws.draws import TailRanked
from ...laws.draws.ranking import counted_p_value
from ...numerics import Array, quiet, scalar
from ...numerics.estimate import Estimate
from ...numerics.progress import progress_bar
from ...updates.sampling.adoption import observed_data, require_drawable
from ...updates.sampling.chains import effective_size
from ...updates.sampling.groups import free_draws, posterior_predictive, values_of
from ...updates.sampling.outcomes import outcome_table
from ...updates.sampling.terms import likelihood_potentials
from ..checks import explained
from ..discrepancies import OWN, Statistic, arguments, value_of
from .pools import Observed
from .predictors import covariates
from .remedies import POTENTIAL
from .residuals import CONSERVATIVE, Residuals

_REPLICATES = (250, 1000)  # the fewest and the most, as the data's size allows
_ELEMENTS = 25_000_000


@quiet
def predictive_checks(
    model: pm.Model,
    posterior: xr.Dataset,
    functions: Mapping[str, Statistic] | None,
    rng: Generator,
) -> dict[str, Discrepancy]:
    """Compare the data with data sets drawn at posterior draws.

    A check is called ``"spread"``, or ``"y: spread"`` when there are several observed variables.
    """
    if functions:
        found = _own_checks(model, posterior, functions, rng)
    else:
        data, draws = _given(model, posterior)
        found = {
            _label(model, variable, name): each
            for variable in data
            for name, each in residuals_of(model, variable, data, draws, rng).checks().items()
        }
    if likelihood_potentials(model):
        found = {name: _without_potential(each) for name, each in found.items()}
    return {name: explained(each) for name, each in found.items()}


@quiet
def residual_pictures(
    model: pm.Model, posterior: xr.Dataset, name: str, rng: Generator
) -> dict[str, Picture]:
    """Give the pictures of one observed variable's residuals."""
    return residuals_of(model, name, *_given(model, posterior), rng).pictures()


def _without_potential(found: Discrepancy) -> Discrepancy:
    meaning = found.meaning and found.meaning.advising(POTENTIAL)
    return found._replace(note=f"{found.note}, ignoring any Potential", meaning=meaning)


def _label(model: pm.Model, variable: str, name: str) -> str:
    return f"{variable}: {name}" if len(model.observed_RVs) > 1 else name


def _given(model: pm.Model, posterior: xr.Dataset) -> tuple[dict[str, Array], dict[str, Array]]:
    """Give the data, and the draws with their chains joined."""
    require_drawable(model, model.observed_RVs)
    draws = {name: np.concatenate(x) for name, x in free_draws(model, posterior).items()}
    return observed_data(model), draws


def residuals_of(
    model: pm.Model,
    name: str,
    data: Mapping[str, Array],
    draws: Mapping[str, Array],
    rng: Generator,
) -> Residuals:
    """Gather one observed variable's residuals."""
    observed, y = Observed(model, model[name], data, draws, rng), data[name]
    table = outcome_table(model, {name: y}) if y.ndim == 1 else None
    ordered = observed.y[0] if table is None else table[:, -1] / table.sum(axis=1)
    return Residuals(
        observed, covariates(model, observed.law, observed.rows, y, data), ordered, rng
    )


def _own_checks(
    model: pm.Model, posterior: xr.Dataset, functions: Mapping[str, Statistic], rng: Generator
) -> dict[str, Discrepancy]:
    """Make posterior predictive checks (Gelman, Meng and Stern, 1996).

    Where a discrepancy depends on parameters, what is shown is the replicate's less the data's.
    """
    require_drawable(model, model.observed_RVs)
    data = observed_data(model)
    wanted = np.clip(_ELEMENTS // sum(x.size for x in data.values()), *_REPLICATES)
    step = -(-posterior.sizes["chain"] * posterior.sizes["draw"] // wanted)
    posterior = posterior.isel(draw=slice(None, None, step))
    results = {}
    for variable, chains in posterior_predictive(model, posterior, rng).items():
        for name, function in functions.items():
            first, needed = arguments(name, function, list(map(str, posterior.data_vars)))
            if first == variable or first not in data:
                label = _label(model, variable, name)
                parameters = {p: np.concatenate(values_of(posterior, p)) for p in needed}
                values = _apply(label, function, data[variable], np.concatenate(chains), parameters)
                statistic = f"replicates' {label}, less the data's" if needed else label
                found = _compare(*values, len(chains), bool(needed))
                results[label] = found._replace(statistic=statistic)
    return results


def _apply(
    label: str,
    function: Statistic,
    observed: Array,
    replicates: Array,
    parameters: Mapping[str, Array],
) -> tuple[Array, Array]:
    """Give the discrepancy of the data, and of the replicate, at each draw."""

    def at(values: Array, index: int) -> float:
        given = {name: draws[index] for name, draws in parameters.items()}
        return value_of(label, function, values, given)

    ours, theirs = np.full((2, len(replicates)), at(observed, 0))
    for index in progress_bar(range(len(replicates)), f"Checking {label}"):
        theirs[index] = at(replicates[index], index)
        if parameters:
            ours[index] = at(observed, index)
    return ours, theirs


def _compare(ours: Array, theirs: Array, chains: int, varies: bool) -> Discrepancy:
    valid = np.isfinite(ours) & np.isfinite(theirs)
    kept, failed = int(valid.sum()), int((~valid).sum())
    if not kept:
        reason = "it is not finite for the data or their replicates"
        return Discrepancy.lacking(reason)._replace(failed=failed)
    tied = np.isclose(theirs, ours, rtol=1e-12, atol=0)
    tail = min((valid & (tied | (theirs > ours))), (valid & (tied | (theirs < ours))), key=np.sum)
    size = min(kept, effective_size(tail.reshape(chains, -1))) if len(tail) >= 8 * chains else kept
    p = counted_p_value(tail.sum(), kept, size / kept)
    reference, shown = (theirs - ours, 0.0) if varies else (theirs, ours[0])
    return Discrepancy(
        TailRanked.of(reference[valid]),
        scalar(shown),
        note=f"a two-sided {CONSERVATIVE}",
        p_value=Estimate(min(1.0, 2 * p), 2 * p.mcse),
        failed=failed,
        meaning=OWN,
    )
