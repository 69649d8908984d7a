"""What kind of thing a model's observations are: counts of outcomes, or values with a mass."""

import numpy as np
import pymc as pm
from pymc.distributions.censored import CensoredRV
from pytensor.tensor import TensorVariable

from ...numerics import Array
from . import graphs


def masses(model: pm.Model, rv: TensorVariable, values: Array) -> int:
    """Count the observations that have a probability, and not a density."""
    is_censored = isinstance(rv.owner.op, CensoredRV)
    if not (rv.owner.inputs[0] if is_censored else rv).dtype.startswith("float"):
        return values.size
    limits = [x for x in rv.owner.inputs[1:] if is_censored and not graphs.parents(model, [x])]
    return sum(int(np.sum(values == limit)) for limit in graphs.evaluate(limits)) if limits else 0


def outcome_table(model: pm.Model, data: dict[str, Array]) -> Array | None:
    """Give a row of counts of the outcomes for each observation, if all are of known trials."""
    tables = [_table(model, model[name], values) for name, values in data.items()]
    found = [table for table in tables if table is not None]
    alike = len(found) == len(tables) and len({table.shape[1] for table in found}) == 1
    return np.concatenate(found).astype(float) if alike else None


def _table(model: pm.Model, rv: TensorVariable, values: Array) -> Array | None:
    match getattr(rv.owner.op, "name", None):
        case "multinomial" | "dirichlet_multinomial":
            return values.reshape(-1, values.shape[-1])
        case "bernoulli":
            trials = np.ones(())
        case "binomial" | "beta_binomial":
            if graphs.parents(model, size := rv.owner.op.dist_params(rv.owner)[:1]):
                return None
            (trials,) = graphs.evaluate(size)
        case _:
            return None
    return np.column_stack([np.ravel(trials - values), values.ravel()])
