"""Posterior predictive checks of a PyMC model (Gelman, Meng and Stern, 1996)."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import arviz as az
import numpy as np
import pymc as pm
import xarray as xr
from numpy.typing import NDArray

from ppl_bayes.anymodel import graphs
from ppl_bayes.anymodel.backend import NUMPY_MODE, numpy_only
from ppl_bayes.anymodel.result import Conflict, Floats, not_checked, share_error, simulated_p_value
from ppl_bayes.anymodel.simulation import (
    observed_data,
    private_copy,
    require_drawable,
    require_simulable,
)
from ppl_bayes.anymodel.structure import is_imputed
from ppl_bayes.progress import progress_bar
from ppl_bayes.sampling.forward import silent

type Discrepancy = Callable[..., Any]
type Discrepancies = Discrepancy | Sequence[Discrepancy] | Mapping[str, Discrepancy]

_REPLICATES = (250, 1000)  # the fewest and the most, as the data's size allows
_ELEMENTS = 25_000_000


def posterior_predictive(
    model: pm.Model, idata: xr.DataTree, rng: np.random.Generator
) -> xr.DataTree:
    """Draw one data set for each posterior draw.

    Parameters
    ----------
    model, idata
        A PyMC model and its posterior draws. Both are left as they are.
    rng
        The source of randomness.

    Returns
    -------
    DataTree
        A new tree, with the groups ``posterior_predictive`` and ``observed_data``.
    """
    return _predict(model, _posterior(model, idata), rng)


def predictive_checks(
    model: pm.Model,
    idata: xr.DataTree,
    discrepancy: Discrepancies | None = None,
    rng: np.random.Generator | None = None,
    progress: bool = True,
) -> dict[str, Conflict]:
    """Compare the data with data sets drawn from the posterior predictive.

    Parameters
    ----------
    model, idata
        A PyMC model and its posterior draws. Both are left as they are.
    discrepancy
        A function from one observed variable's data to a number; or a sequence of them, or a
        mapping from name to one. Later arguments that name variables of the posterior get a draw
        of them. If the first argument names an observed variable, it is used for that one alone.
        By default: the spread, skewness, minimum and maximum of the standardised residuals, and
        for counts the share of zeros; for binary data, the spread and the mean.
    rng
        The source of randomness; fresh by default.
    progress
        Whether to show a bar on slow work.

    Returns
    -------
    dict
        A two-sided check for each discrepancy, called ``"spread"``, or ``"y: spread"`` when there
        are several observed variables. For one that depends on parameters, the statistic shown
        is the replicate's value less the data's, so that the observed value is 0.
    """
    rng = np.random.default_rng(rng)
    posterior = _posterior(model, idata)
    functions = None if discrepancy is None else _named(discrepancy)
    data = {rv.name: x for rv, x in zip(model.observed_RVs, observed_data(model), strict=True)}
    wanted = np.clip(_ELEMENTS // sum(x.size for x in data.values()), *_REPLICATES)
    step = -(-posterior.sizes["chain"] * posterior.sizes["draw"] // wanted)
    posterior = posterior.isel(draw=slice(None, None, step))
    predicted = _predict(model, posterior, rng)["posterior_predictive"].to_dataset()
    results = {}
    for variable, observed in data.items():
        replicates = _flat(predicted[variable])
        for name, function in (functions or _defaults(observed, replicates)).items():
            first, parameters = _arguments(name, function, posterior)
            if first == variable or first not in data:
                label = f"{variable}: {name}" if len(data) > 1 else name
                values = _apply(label, function, observed, replicates, parameters, progress)
                results[label] = _compare(*values, posterior.sizes["chain"], bool(parameters))
    return results


def _posterior(model: pm.Model, idata: xr.DataTree) -> xr.Dataset:
    """Give the posterior draws, having made sure that PyMC will not use prior draws instead."""
    if not isinstance(model, pm.Model) or not model.observed_RVs:
        require_simulable(model)
    for rv in model.observed_RVs:
        require_drawable(rv, given=model.free_RVs)
    if not isinstance(idata, xr.DataTree) or "posterior" not in idata.children:
        raise TypeError(
            f"idata must be a DataTree with a posterior group, but this {type(idata).__name__} "
            "has none. Pass the result of pm.sample."
        )
    posterior = idata["posterior"].to_dataset()
    if missing := [
        rv.name for rv in model.free_RVs if rv.name not in posterior and not is_imputed(rv)
    ]:
        raise ValueError(
            f"idata must hold draws of every free variable, but it lacks {missing}. Sample this "
            "model again, without var_names."
        )
    return posterior


def _predict(model: pm.Model, posterior: xr.Dataset, rng: np.random.Generator) -> xr.DataTree:
    given = [rv.name for rv in model.free_RVs if rv.name in posterior]
    with silent(), numpy_only():
        tree: xr.DataTree = pm.sample_posterior_predictive(
            posterior[given],
            model=private_copy(model),
            var_names=[rv.name for rv in model.observed_RVs],
            freeze_vars=given,
            random_seed=graphs.draw_seed(rng),
            progressbar=False,
            compile_kwargs={"mode": NUMPY_MODE},
        )
    return tree


def _flat(draws: xr.DataArray) -> NDArray[Any]:
    values = draws.transpose("chain", "draw", ...).to_numpy()
    return values.reshape(-1, *values.shape[2:])


def _named(discrepancy: Discrepancies) -> dict[str, Discrepancy]:
    if isinstance(discrepancy, Mapping):
        named = dict(discrepancy)
    else:
        functions: Any = discrepancy if isinstance(discrepancy, list | tuple) else [discrepancy]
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


def _defaults(observed: NDArray[Any], replicates: NDArray[Any]) -> dict[str, Discrepancy]:
    """Choose discrepancies. Residuals keep covariates and unequal errors from hiding a misfit."""
    centre, scale = replicates.mean(axis=0), replicates.std(axis=0)
    scale = np.where(scale > 0, scale, 1)

    def of_residuals(statistic: Discrepancy) -> Discrepancy:
        return lambda values, /: statistic((values - centre) / scale)

    if observed.size < 3:
        return {"mean": of_residuals(np.mean)}
    discrete = replicates.dtype.kind != "f"
    if discrete and replicates.min() >= 0 and replicates.max() <= 1:
        return {"spread": of_residuals(np.std), "mean": np.mean}
    statistics: dict[str, Discrepancy] = {
        "spread": np.std,
        "skewness": _skewness,
        "minimum": np.min,
        "maximum": np.max,
    }
    chosen = {name: of_residuals(statistic) for name, statistic in statistics.items()}
    if discrete:
        chosen["zeros"] = lambda values, /: np.mean(values == 0)
    return chosen


def _skewness(values: Floats) -> float:
    deviations = values - values.mean()
    squares = deviations**2
    return float(np.mean(squares * deviations) / (squares.mean() ** 1.5 or 1))


def _arguments(
    name: str, function: Discrepancy, posterior: xr.Dataset
) -> tuple[str, dict[str, NDArray[Any]]]:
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
    return first.name if own else "", {p: _flat(posterior[p]) for p in required}


def _apply(
    label: str,
    function: Discrepancy,
    observed: NDArray[Any],
    replicates: NDArray[Any],
    parameters: Mapping[str, NDArray[Any]],
    progress: bool,
) -> tuple[Floats, Floats]:
    """Give the discrepancy of the data, and of the replicate, at each draw."""

    def at(values: NDArray[Any], index: int) -> float:
        # A copy, since a function may sort its argument in place.
        result = function(values.copy(), **{p: draws[index] for p, draws in parameters.items()})
        if np.size(result) != 1 or result is None:
            raise ValueError(
                f"discrepancy {label!r} must return one number, but it returned {result!r}. "
                "Reduce it, for example with np.max."
            )
        return float(np.asarray(result).item())

    ours, theirs = np.full((2, len(replicates)), at(observed, 0))
    for index in progress_bar(range(len(replicates)), f"Checking {label}", progress):
        theirs[index] = at(replicates[index], index)
        if parameters:
            ours[index] = at(observed, index)
    return ours, theirs


def _compare(ours: Floats, theirs: Floats, chains: int, varies: bool) -> Conflict:
    valid = np.isfinite(ours) & np.isfinite(theirs)
    kept, failed = int(valid.sum()), int((~valid).sum())
    if not kept:
        return not_checked("The discrepancy is not finite for the data or its replicates.", failed)
    tied = np.isclose(theirs, ours, rtol=1e-12, atol=0)
    tail = min((valid & (tied | (theirs > ours))), (valid & (tied | (theirs < ours))), key=np.sum)
    share = tail.sum() / kept
    effective = kept
    if 0 < tail.sum() < len(tail) and len(tail) >= 8 * chains:
        effective = min(kept, max(1, int(az.ess(tail.reshape(chains, -1) * 1.0, method="mean"))))
    method = (
        f"A two-sided posterior predictive check on {kept} replicates. It uses the data twice, "
        "so its p-value is conservative."
    )
    p_value = min(1.0, 2 * simulated_p_value(share, kept))
    reference, shown = (theirs - ours, 0.0) if varies else (theirs, float(ours[0]))
    return Conflict(
        p_value, 2 * share_error(share, effective), method, failed, reference[valid], shown
    )
