"""Each model as a plain PyMC model, which a user can read and extend."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.replace import vectorize_graph
from scipy import special

from ..distributions.univariate import Univariate
from ..family import Columns, Family, Summary
from .priors import add_continuous, add_listed
from .trees import variable_name


def split_prior(prior: Any) -> tuple[Any, float, Any]:
    """Give a prior's point masses, their log odds, and the rest."""
    return prior._parts() if isinstance(prior, Univariate) else (None, -np.inf, prior)


def log_likelihoods(model: Family, s: Summary, values: Any) -> Any:
    """Give PyMC's log likelihood of a summary at each of some values of the one parameter."""
    name, values = str(model.parameters[0]), pt.as_tensor(values)
    one = pt.scalar(dtype=values.dtype)
    return vectorize_graph(
        model._pymc_log_likelihood(pt, {name: one}, model._pymc_summary(s)), {one: values}
    )


def to_pymc(model: Family, columns: Columns, s: Summary) -> pm.Model:
    """Build the model: the prior's variables, then ``y``."""
    coords = dict(model._coords().values()) | {"observation": np.arange(len(columns["data"]))}
    atoms, log_odds, slab = split_prior(model._prior)
    with pm.Model(coords=coords) as built:
        if atoms and slab:
            v = _spike_and_slab(model, s, atoms, log_odds, slab)
        else:
            v = add_listed(model, atoms) if atoms else add_continuous(model, slab)
        model._pymc_observations(
            pm, v, {name: np.array(column) for name, column in columns.items()}
        )
        if atoms and slab:
            pm.Potential("marginalised", v["correction"])
        for i, term in enumerate(coords.get("term", ())):
            if variable_name(term) not in (*built.named_vars, *coords):
                pm.Deterministic(variable_name(term), v["coefficients"][i])
    return built


def _spike_and_slab(
    model: Family, s: Summary, atoms: Any, log_odds: float, slab: Any
) -> dict[str, Any]:
    """Add a prior with point masses and a density, with no discrete variable.

    NUTS cannot reach a point mass, so it samples the slab's value with the component summed out. A
    uniform variable then draws the component from its conditional probability, and a potential
    turns the likelihood at the drawn value into the sum.
    """
    name = str(model.parameters[0])
    free = add_continuous(model, slab, f"{name}_slab")[name]
    values = pt.concatenate([atoms._numbers, free[None]])
    each = log_likelihoods(model, s, values)
    terms = each + np.append(
        atoms._log_masses + special.log_expit(log_odds), special.log_expit(-log_odds)
    )
    chosen = (pt.special.softmax(terms, axis=0).cumsum()[:-1] < pm.Uniform(f"{name}_choice")).sum()
    return {
        name: pm.Deterministic(name, values[chosen]),
        "correction": pt.logsumexp(terms) - each[chosen],
    }
