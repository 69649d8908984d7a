"""Posterior draws under any prior: continuous, listed, or a mixture of both."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from numpy.random import Generator
from scipy import special

from ...families.family import Family
from ...families.parameters import Values
from ...laws.law import Law
from ...laws.univariate import Univariate
from ...numerics.batches import Summary
from .factory import log_likelihoods
from .forward import UNCOMPILED
from .nuts import run_nuts
from .priors import held_parts


def sample_posterior(
    family: Family[Any], prior: Law, s: Summary, rng: Generator, options: Mapping[str, Any]
) -> tuple[Values, xr.Dataset | None]:
    """Give values with axes (chain, draw, ...), and the sampler's statistics if NUTS ran.

    No chain crosses between distant modes or reaches a point mass. So each continuous component
    has a run of its own, weighed by bridge sampling on PyMC's density, and each draw's component
    is drawn afterwards from its conditional probability. ``options`` are nutpie's.
    """
    chosen, size = "target_accept" in options, (options["chains"], options["draws"])
    options = {
        "tune": 300,
        "target_accept": 0.85,
        "save_warmup": False,
        "progress_bar": False,
        **options,
    }
    atoms, log_odds, slab = (
        prior.parts() if isinstance(prior, Univariate) else (None, -np.inf, prior)
    )
    parts = held_parts(slab) if slab else []
    weigh = len(parts) > 1 or bool(atoms)
    runs = [run_nuts(family, part, s, weigh, rng, options) for part, _ in parts]
    for i, (part, _) in enumerate(parts):
        if runs[i].stats["diverging"].any() and not chosen:  # a skewed tail needs shorter steps
            runs[i] = run_nuts(family, part, s, weigh, rng, options | {"target_accept": 0.98})
    if not weigh:
        return runs[0].values, runs[0].stats

    own = np.array([log + run.log_evidence for (_, log), run in zip(parts, runs, strict=True)])
    logs = pt.as_tensor(own + special.log_expit(-log_odds))
    if atoms:
        listed = log_likelihoods(
            family, s, atoms.numbers if atoms.numeric else np.arange(len(atoms.values))
        )
        logs = pt.concatenate([logs, listed + atoms.log_masses + special.log_expit(log_odds)])
    choice = pm.Categorical.dist(pt.special.softmax(logs, axis=0), size=size)
    which = pm.draw(choice, random_seed=rng, mode=UNCOMPILED)
    values = (
        family.space.values(atoms, atoms.ordered[np.maximum(which - len(runs), 0)])
        if atoms
        else runs[0].values
    )
    stats = runs[0].stats if runs else None
    for i, run in enumerate(runs):
        values = {
            name: np.where((which == i).T, run.values[name].T, x.T).T for name, x in values.items()
        }
        stats = run.stats.where(xr.DataArray(which == i, dims=("chain", "draw")), stats)
    if stats is not None:  # a draw of a point mass took no step
        stats["diverging"] = stats["diverging"] & (which < len(runs))
    return values, stats
