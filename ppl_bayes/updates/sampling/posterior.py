"""Posterior draws under any prior: continuous, listed, or a mixture of both."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.random import Generator
from scipy import special

from ...families.family import Family
from ...families.parameters import Values
from ...laws.law import Law
from ...laws.univariate import Univariate
from ...numerics import Array
from ...numerics.batches import Summary
from .factory import log_likelihoods
from .graphs import evaluate
from .nuts import Run, run_nuts
from .priors import held_parts

_DEFAULTS = {"tune": 300, "target_accept": 0.85, "save_warmup": False, "progress_bar": False}


def sample_posterior(
    family: Family[Any], prior: Law, s: Summary, rng: Generator, options: Mapping[str, Any]
) -> tuple[Values, xr.Dataset | None]:
    """Give values with axes (chain, draw, ...), and the sampler's statistics if NUTS ran.

    No chain crosses between distant modes or reaches a point mass. So each continuous component
    has a run of its own, weighed by bridge sampling on PyMC's density, and each draw's component
    is drawn afterwards from its conditional probability. ``options`` are nutpie's.
    """
    chosen, size = "target_accept" in options, (options["chains"], options["draws"])
    options = _DEFAULTS | dict(options)
    atoms, log_odds, slab = (
        prior.parts() if isinstance(prior, Univariate) else (None, -np.inf, prior)
    )
    parts = held_parts(slab) if slab else []
    weigh = len(parts) > 1 or bool(atoms)

    def run_for(part: Law) -> Run:
        run = run_nuts(family, part, s, weigh, rng, options)
        if run.stats and run.stats["diverging"].any() and not chosen:
            # A skewed tail needs shorter steps.
            return run_nuts(family, part, s, weigh, rng, {**options, "target_accept": 0.98})
        return run

    runs = [run_for(part) for part, _ in parts]
    if not weigh:
        return runs[0].values, runs[0].stats

    own = np.array([log + run.log_evidence for (_, log), run in zip(parts, runs, strict=True)])
    logs = own + special.log_expit(-log_odds)
    if atoms:
        points = atoms.numbers if atoms.numeric else np.arange(len(atoms.values))
        (listed,) = evaluate([log_likelihoods(family, s, points)])
        logs = np.append(logs, listed + atoms.log_masses + special.log_expit(log_odds))
    which = rng.choice(len(logs), size, p=special.softmax(logs))
    if atoms:
        values = family.space.values(atoms, atoms.ordered[np.maximum(which - len(runs), 0)])
    else:
        values = runs[0].values
    for i, run in enumerate(runs):
        values = {k: np.where((which == i).T, run.values[k].T, x.T).T for k, x in values.items()}
    return values, _chosen_stats(runs, which)


def _chosen_stats(runs: list[Run], which: Array) -> xr.Dataset | None:
    """Give each draw the statistics of its own run. A draw of a point mass took no step."""
    stepped = {i: run.stats for i, run in enumerate(runs) if run.stats}
    stats = next(iter(stepped.values()), None)
    for i, own in stepped.items():
        stats = own.where(xr.DataArray(which == i, dims=("chain", "draw")), stats)
    if stats:
        stats["diverging"] = stats["diverging"] & np.isin(which, list(stepped))
    return stats
