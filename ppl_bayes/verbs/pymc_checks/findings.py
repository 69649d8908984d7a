"""What the check of a PyMC model's prior found, in words."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from ...families.capabilities import Discrepancy
from ...laws.draws.draws import Draws
from ...numerics import Array
from ...numerics.text import number, span
from ...updates.sampling.structure import Roles
from ...updates.sampling.transforms import bounds

FEWEST = 20  # replicates from which a p-value is given
IMPOSSIBLE = (
    "The likelihood of the data is zero, or not a number, at every parameter value that was tried. "
    "Either the data are outside the model's support, or the prior all but rules them out."
)
UNSETTLED = (
    "The search for the values that fit best did not converge. Put the data and the predictors on "
    "a scale near 1, or make the vaguest priors tighter."
)
_MOST_NAMED = 3


class Found(NamedTuple):
    """A variable's check, and where the data put it if it was made."""

    discrepancy: Discrepancy
    estimate: Array | None = None


def too_few(failed: int, tried: int) -> Discrepancy:
    """Stand in for a check whose replicates failed."""
    return Discrepancy.lacking(
        f"{failed} of {tried} prior predictive replicates failed, as they do when a prior is so "
        "vague that its draws overflow. Use priors that give plausible data."
    )._replace(failed=failed)


def integrated(roles: Roles) -> str:
    """Give the clause that names the latent variables, if there are any."""
    names = ", ".join(rv.name for rv in roles.latent)
    return f", with {names} integrated out" if names else ""


def estimate_among(
    found: Discrepancy, model: pm.Model, rv: TensorVariable, estimates: Array, seen: Array
) -> Discrepancy:
    """Have a check show a scalar's estimate among those of its replicates."""
    estimates, (lower, upper) = estimates[np.isfinite(estimates)], bounds(model, rv)
    inside = np.all((lower <= estimates) & (estimates <= upper))
    law = Draws.of(estimates, (np.min(lower), np.max(upper)) if inside else (-np.inf, np.inf))
    return found._replace(law=law, observed=float(seen.item()), statistic=f"estimate of {rv.name}")


def finding(names: Sequence[Hashable], draws: Array, estimate: Array) -> str:
    """Say what the prior expected and what the data say, for the elements that are farthest out."""
    draws, estimate = draws.reshape(len(draws), -1).astype(float), estimate.ravel()
    low, middle, high = np.nanquantile(draws, [0.025, 0.5, 0.975], axis=0, method="nearest")
    out = np.nan_to_num(np.abs(estimate - middle) / np.where(estimate > middle, high - middle, middle - low))
    order = np.argsort(-out, kind="stable")
    far = order[: max(1, np.sum(out > max(1, out.max() / 3)))]
    each = [
        f"The prior expected {names[i]} from {span(low[i], high[i])} (95%), and the data put it "
        f"near {number(estimate[i], abs(estimate[i] - middle[i]))}."
        for i in far[:_MOST_NAMED]
    ]
    more = len(far) - _MOST_NAMED
    return " ".join(each + [f"So it is with {more:,} more."] * (more > 0))
