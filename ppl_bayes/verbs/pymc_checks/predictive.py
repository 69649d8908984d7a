"""Posterior predictive checks of a PyMC model (Gelman, Meng and Stern, 1996)."""

import inspect
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pymc as pm
import xarray as xr
from numpy.random import Generator

from ...families.capabilities import Discrepancy
from ...laws.draws.draws import TailRanked
from ...laws.draws.ranking import counted_p_value
from ...numerics import Array, Numbers, scalar
from ...numerics.angles import direction, wrap
from ...numerics.estimate import Estimate
from ...numerics.progress import progress_bar
from ...updates.sampling.adoption import observed_data, require_drawable
from ...updates.sampling.chains import effective_size
from ...updates.sampling.groups import posterior_predictive, values_of
from ...updates.sampling.transforms import is_angle

type Statistic = Callable[..., Numbers]
type Statistics = Statistic | Sequence[Statistic] | Mapping[str, Statistic]

_REPLICATES = (250, 1000)  # the fewest and the most, as the data's size allows
_ELEMENTS = 25_000_000


def predictive_checks(
    model: pm.Model, posterior: xr.Dataset, discrepancy: Statistics | None, rng: Generator
) -> dict[str, Discrepancy]:
    """Compare the data with data sets drawn from the posterior predictive.

    A check is called ``"spread"``, or ``"y: spread"`` when there are several observed variables.
    Where a discrepancy depends on parameters, what is shown is the replicate's less the data's.
    """
    require_drawable(model, model.observed_RVs)
    functions, data = None if discrepancy is None else _named(discrepancy), observed_data(model)
    wanted = np.clip(_ELEMENTS // sum(x.size for x in data.values()), *_REPLICATES)
    step = -(-posterior.sizes["chain"] * posterior.sizes["draw"] // wanted)
    posterior = posterior.isel(draw=slice(None, None, step))
    results = {}
    for variable, chains in posterior_predictive(model, posterior, rng).items():
        observed, replicates = data[variable], np.concatenate(chains)
        chosen = functions or _defaults(observed, replicates, is_angle(model, model[variable]))
        for name, function in chosen.items():
            first, parameters = _arguments(name, function, posterior)
            if first == variable or first not in data:
                label = f"{variable}: {name}" if len(data) > 1 else name
                values = _apply(label, function, observed, replicates, parameters)
                found = _compare(*values, len(chains), bool(parameters))
                results[label] = found._replace(
                    statistic=label + ", standardised" * (not functions)
                )
    return results


def _named(discrepancy: Statistics) -> dict[str, Statistic]:
    if isinstance(discrepancy, Mapping):
        named = dict(discrepancy)
    else:
        functions = discrepancy if isinstance(discrepancy, Sequence) else [discrepancy]
        names = [getattr(f, "__name__", "<") for f in functions]
        names = ["discrepancy" if name.startswith("<") else name for name in names]
        named = {
            name if names.count(name) == 1 else f"{name} {number}": function
            for number, (name, function) in enumerate(zip(names, functions, strict=True), 1)
        }
    if not named or not all(map(callable, named.values())):
        raise TypeError(
            f"discrepancy must be a function, or a list or mapping of them, but it is "
            f"{discrepancy!r}. Pass a function of the data, such as np.max."
        )
    return named


def _defaults(observed: Array, replicates: Array, angles: bool) -> dict[str, Statistic]:
    """Choose discrepancies. Residuals keep covariates and unequal errors from hiding a misfit."""
    centre = direction(replicates, 0) if angles else replicates.mean(axis=0)

    def residuals(values: Array) -> Array:
        return wrap(values - centre) if angles else values - centre

    scale = residuals(replicates).std(axis=0)
    scale = np.where(scale > 0, scale, 1)

    def of_residuals(statistic: Statistic) -> Statistic:
        return lambda values, /: statistic(residuals(values) / scale)

    if observed.size < 3:
        return {"mean": of_residuals(np.mean)}
    discrete = replicates.dtype.kind != "f"
    if discrete and replicates.min() >= 0 and replicates.max() <= 1:
        return {"spread": of_residuals(np.std), "mean": np.mean}
    statistics: dict[str, Statistic] = {
        "spread": np.std,
        "skewness": _skewness,
        "minimum": np.min,
        "maximum": np.max,
    }
    chosen = {name: of_residuals(statistic) for name, statistic in statistics.items()}
    if discrete:
        chosen["zeros"] = lambda values, /: np.mean(values == 0)
    return chosen


def _skewness(values: Array) -> float:
    deviations = values - values.mean()
    squares = deviations**2
    return float(np.mean(squares * deviations) / (squares.mean() ** 1.5 or 1))


def _arguments(
    name: str, function: Statistic, posterior: xr.Dataset
) -> tuple[str, dict[str, Array]]:
    """Give the name of a discrepancy's first argument, and the draws that its others ask for."""
    try:
        first, *others = inspect.signature(function).parameters.values()
    except ValueError:  # a built-in that shows no signature
        return "", {}
    required = [
        p.name
        for p in others
        if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]
    if unknown := [argument for argument in required if argument not in posterior]:
        raise ValueError(
            f"discrepancy {name!r} must take the data and then variables of the posterior, but "
            f"it asks for {unknown}. Choose among {list(posterior.data_vars)}."
        )
    # NumPy's own functions call their first argument "a" or "x", which means no variable.
    own = not (getattr(function, "__module__", None) or "").startswith(("numpy", "scipy"))
    return first.name if own else "", {p: np.concatenate(values_of(posterior, p)) for p in required}


def _apply(
    label: str,
    function: Statistic,
    observed: Array,
    replicates: Array,
    parameters: Mapping[str, Array],
) -> tuple[Array, Array]:
    """Give the discrepancy of the data, and of the replicate, at each draw."""

    def at(values: Array, index: int) -> float:
        # A copy, since a function may sort its argument in place.
        result = function(values.copy(), **{p: draws[index] for p, draws in parameters.items()})
        if np.size(result) != 1 or result is None:
            raise ValueError(
                f"discrepancy {label!r} must return one number, but it returned {result!r}. "
                "Reduce it, for example with np.max."
            )
        return float(np.asarray(result).item())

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
        reason = "The discrepancy is not finite for the data or its replicates."
        return Discrepancy.lacking(reason)._replace(failed=failed)
    tied = np.isclose(theirs, ours, rtol=1e-12, atol=0)
    tail = min((valid & (tied | (theirs > ours))), (valid & (tied | (theirs < ours))), key=np.sum)
    size = min(kept, effective_size(tail.reshape(chains, -1))) if len(tail) >= 8 * chains else kept
    p = counted_p_value(tail.sum(), kept, size / kept)
    reference, shown = (theirs - ours, 0.0) if varies else (theirs, ours[0])
    return Discrepancy(
        TailRanked.of(reference[valid]),
        scalar(shown),
        note="a two-sided posterior predictive check, which uses the data twice and so is "
        "conservative",
        p_value=Estimate(min(1.0, 2 * p), 2 * p.mcse),
        failed=failed,
    )
