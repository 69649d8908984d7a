"""Check each prior of a PyMC model for conflict with the data."""

from collections.abc import Iterable
from typing import Protocol

import pymc as pm
from numpy.random import Generator
from pytensor.gradient import NullTypeGradError
from pytensor.tensor import TensorVariable

from ...families.capabilities import Discrepancy
from ...laws.law import NoPrior
from ...numerics import Array, quiet
from ...updates.sampling import graphs
from ...updates.sampling.adoption import can_draw, require_drawable, require_evaluable
from ...updates.sampling.structure import Roles, find_roles
from ...updates.sampling.variables import Elements
from .direct import Direct, stands_alone
from .estimation import DataSets, Estimator
from .findings import Found, explained
from .objective import ModelObjective
from .tension import Tension


class PriorCheck(Protocol):
    """A model compiled for the check, which serves any data sets of the same shape."""

    def rank(self, data: DataSets, draws: int) -> list[Found]:
        """Check each prior against one data set."""

    def p_values(self, sets: Iterable[DataSets], draws: int) -> Array:
        """Give a row of p-values for each data set of some batches; nan where its fit failed.

        They are all ranked among the same replicates, of which there are about ``draws``.
        """


def prior_check(objective: ModelObjective, rng: Generator) -> PriorCheck:
    """Choose the check that is exact, if the model has one, or else the general one."""
    alone = stands_alone(objective.model, objective.roles)
    return (Direct if alone else Tension)(Estimator(objective), rng)


@quiet
def prior_conflict(model: pm.Model, draws: int, rng: Generator) -> dict[str, Found]:
    """Check each free variable that has a prior of its own, on at most so many replicates.

    Group effects, centred or not, have none: their hyperparameters are checked with them
    integrated out.
    """
    try:
        require_evaluable(model)
        if not (roles := find_roles(model)).checked and roles.kept:
            require_drawable(model, roles.kept)
    except ValueError as error:
        raise NoPrior(error) from None
    results = {
        rv: Found(Discrepancy.lacking(why)) for rv, why in _passed_over(model, roles).items()
    }
    try:
        if roles.checked:
            objective = ModelObjective(model, roles, rng)
            found = prior_check(objective, rng).rank(objective.data, draws)
            elements = Elements(model)
            for rv, each in zip(roles.checked, found, strict=True):
                results[rv] = explained(each, model, rv, elements.of(rv.name), objective.draws[rv])
    except (NotImplementedError, NullTypeGradError) as error:
        reason = f"The check needs the likelihood and its gradient, but PyMC says: {error}"
        results |= dict.fromkeys(roles.checked, Found(Discrepancy.lacking(reason)))
    return {rv.name: results[rv] for rv in model.free_RVs if rv in results}


def _passed_over(model: pm.Model, roles: Roles) -> dict[TensorVariable, str]:
    """Say why each variable that has a prior of its own, and is not checked, is not."""
    reasons = {
        rv: f"The data do not depend on {rv.name!r}, so cannot conflict with it."
        for rv in roles.idle
    }
    for rv in roles.kept:
        if not can_draw(model, [rv]):
            reasons[rv] = f"{rv.name!r} has a flat prior, or another with no draws to compare with."
        elif not graphs.parents(model, rv.owner.inputs):
            reasons[rv] = (
                f"{rv.name!r} is an array of whole numbers, whose prior is taken as given."
            )
    return reasons
