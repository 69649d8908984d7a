"""PyMC's prior and posterior predictive sampling, with all the draws in one vector.

PyMC would otherwise compile for a second, and then loop over the draws in Python.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import arviz as az
import numpy as np
import pymc as pm
from pytensor.compile.mode import Mode

from ..distributions.finite import Finite
from ..family import Family, Variables
from ..numerics import Array
from .priors import Recipe, add_listed, weighted_parts

UNCOMPILED = Mode(linker="py", optimizer=None)

type Laws = Callable[[Variables], dict[str, Any]]
"""Maps the parameters to unnamed PyMC laws."""


@contextmanager
def silent() -> Iterator[None]:
    """Hold back PyMC's list of the variables that it samples."""
    logger = logging.getLogger("pymc.sampling.forward")
    was, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was


def _register(laws: dict[str, Any]) -> list[str]:
    for name, law in laws.items():
        pm.Deterministic(f"new_{name}", law)
    return [f"new_{name}" for name in laws]


def prior_predictive(
    model: Family, laws: Laws, count: int, rng: np.random.Generator
) -> dict[str, Array]:
    """Draw parameters from the prior, then quantities from their laws."""
    parts, logs = zip(*weighted_parts(model._prior), strict=True)
    found = []
    for part, size in zip(
        parts, rng.multinomial(count, np.exp(logs) / np.exp(logs).sum()), strict=True
    ):
        if not size:
            continue
        with pm.Model(), silent():
            v = (
                add_listed(model, part, (int(size),))
                if isinstance(part, Finite)
                else Recipe.of(part).add(model, (int(size),))
            )
            names = _register(laws(v))
            tree = pm.sample_prior_predictive(
                1,
                var_names=names,
                random_seed=rng,
                return_inferencedata=False,
                compile_kwargs={"mode": UNCOMPILED},
            )
        found.append({name.removeprefix("new_"): tree[name][0] for name in names})
    order = rng.permutation(count)
    return {name: np.concatenate([each[name] for each in found])[order] for name in found[0]}


def posterior_predictive(
    variables: dict[str, Array], law: Callable[[Variables], Any], rng: np.random.Generator
) -> Array:
    """Draw a quantity for each of the posterior draws, which are on the first axis."""
    trace = az.from_dict(
        {"posterior": {f"v{i}": x[None, None] for i, x in enumerate(variables.values())}}
    )
    with pm.Model(), silent():
        v = {
            name: pm.Flat(f"v{i}", shape=x.shape)
            if x.dtype.kind == "f"
            else pm.DiscreteUniform(f"v{i}", 0, x.max(), shape=x.shape)
            for i, (name, x) in enumerate(variables.items())
        }
        names = _register({"y": law(v)})
        found = pm.sample_posterior_predictive(
            trace,
            var_names=names,
            random_seed=rng,
            progressbar=False,
            return_inferencedata=False,
            compile_kwargs={"mode": UNCOMPILED},
        )
    return found[names[0]][0, 0]
