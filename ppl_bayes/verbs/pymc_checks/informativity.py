"""The weak informativity of another PyMC model's priors, on data sets drawn from the first."""

from copy import deepcopy

import numpy as np
import pymc as pm
from numpy.random import Generator

from ...numerics import Array, quiet
from ...numerics.rules import Unsure
from ...updates.sampling.adoption import require_evaluable, require_simulable
from ...updates.sampling.forward import Simulator
from ...updates.sampling.structure import find_roles
from ..informativity import Degrees, of_p_values
from .conflict import prior_check
from .objective import ModelObjective
from .replicates import in_batches

_MOST_LOST = 0.05  # share of the data sets that may fail to be drawn or fitted


@quiet
def degrees(base: pm.Model, other: pm.Model, level: float, draws: int, rng: Generator) -> Degrees:
    """Give the degree for each variable whose prior is checked in both models."""
    for model in base, other:
        require_evaluable(model)
        require_simulable(model)
    roles = [find_roles(model) for model in (base, other)]
    ours, theirs = ([rv.name for rv in own.checked] for own in roles)
    if not (names := [name for name in ours if name in theirs]):
        raise ValueError(
            f"other must have a prior for a variable of this model, one of {ours}, but its priors "
            f"are for {theirs}. Give the variables the same names."
        )
    # Both checks get the same random numbers, so that what the models share adds no noise.
    pilot, replicates = rng.spawn(2)
    objectives = [
        ModelObjective(*pair, deepcopy(pilot)) for pair in zip((base, other), roles, strict=True)
    ]

    def p_values(objective: ModelObjective) -> dict[str, Array]:
        simulate = Simulator(base, base.observed_RVs, deepcopy(rng))
        order = [base.observed_RVs.index(base[rv.name]) for rv in objective.model.observed_RVs]
        sets = in_batches(simulate, draws, objectives[0].elements)
        check = prior_check(objective, deepcopy(replicates))
        table = check.p_values(([data[i] for i in order] for data in sets), draws)
        return dict(zip([rv.name for rv in objective.roles.checked], table.T, strict=True))

    first, second = map(p_values, objectives)
    found: Degrees = {}
    for name in names:
        kept = np.isfinite(first[name] + second[name])
        if kept.sum() < (1 - _MOST_LOST) * draws:
            raise Unsure(
                f"The check of {name} must be one that can be made under both priors, but it "
                f"failed on {draws - kept.sum():,} of {draws:,} simulated data sets. That "
                "happens when a prior is so vague that its draws overflow, or the best fit is hard "
                "to find. Use priors that give plausible data."
            )
        found[name] = of_p_values(first[name][kept], second[name][kept], level)
    return found
