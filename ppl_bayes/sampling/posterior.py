"""Posterior draws under any prior: continuous, listed, or a mixture of both."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from scipy import special

from ..family import Family, Summary
from ..inputs.rules import PROBABILITY, generator, single, whole
from ..numerics import Array
from .factory import log_likelihoods, split_prior
from .forward import UNCOMPILED
from .nuts import run_nuts
from .priors import weighted_parts


def sample_posterior(
    model: Family, s: Summary, draws: int, chains: int, seed: Any, **options: Any
) -> tuple[Array, xr.Dataset | None]:
    """Give points with axes (chain, draw, ...), and the sampler's statistics if NUTS ran.

    No chain crosses between distant modes or reaches a point mass. So each continuous component
    has a run of its own, weighed by bridge sampling on PyMC's density, and each draw's component
    is drawn afterwards from its conditional probability.
    """
    size = (
        int(single("chains", chains, whole(1, "Four is usual."))),
        int(single("draws", draws, whole(20, "1,000 is usual."))),
    )
    options["progress_bar"] = options.pop("progressbar", options.get("progress_bar", False))
    if chosen := "target_accept" in options:
        single("target_accept", options["target_accept"], PROBABILITY)
    options = {
        "chains": size[0],
        "draws": size[1],
        "tune": 300,
        "target_accept": 0.85,
        "save_warmup": False,
    } | options
    rng = generator(seed)
    atoms, log_odds, slab = split_prior(model._prior)
    parts = weighted_parts(slab, special.log_expit(-log_odds)) if slab else []
    weigh = len(parts) > 1 or bool(atoms)
    runs = [run_nuts(model, part, s, weigh, rng, options) for part, _ in parts]
    for i, (part, _) in enumerate(parts):
        if runs[i].stats["diverging"].any() and not chosen:  # a skewed tail needs shorter steps
            runs[i] = run_nuts(model, part, s, weigh, rng, options | {"target_accept": 0.98})
    if not weigh:
        return runs[0].points, runs[0].stats

    logs = pt.as_tensor(
        np.array([log + run.log_evidence for (_, log), run in zip(parts, runs, strict=True)])
    )
    if atoms:
        values = atoms._numbers if atoms._numeric else np.arange(len(atoms.values))
        listed = log_likelihoods(model, s, values) + atoms._log_masses + special.log_expit(log_odds)
        logs = pt.concatenate([logs, listed])
    choice = pm.Categorical.dist(pt.special.softmax(logs, axis=0), size=size)
    which = pm.draw(choice, random_seed=rng, mode=UNCOMPILED)
    points = atoms._values[np.maximum(which - len(runs), 0)] if atoms else runs[0].points
    stats = runs[0].stats if runs else None
    for i, run in enumerate(runs):
        points = np.where((which == i).T, run.points.T, points.T).T
        stats = run.stats.where(xr.DataArray(which == i, dims=("chain", "draw")), stats)
    if stats is not None:  # a draw of a point mass took no step
        stats["diverging"] = stats["diverging"] & (which < len(runs))
    return points, stats
