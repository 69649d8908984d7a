"""What the check of a PyMC model's prior found, in words."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from ...families.capabilities import Discrepancy
from ...laws.draws.draws import Draws
from ...numerics import Array
from ...numerics.text import listed, number
from ...numerics.warp import Link
from ...updates.sampling.structure import Roles, is_discrete
from ...updates.sampling.transforms import bounds
from ..explanations import REPAIR, ruled_out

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
    """A variable's check.

    Attributes
    ----------
    estimate
        Where the data put it.
    rivals
        The priors that could give way in its place.
    endless
        Whether the likelihood still rises beyond the estimate.
    outside
        By what factor each element's central 95% must grow, on the link's scale, to reach it.
    """

    discrepancy: Discrepancy
    estimate: Array | None = None
    rivals: Sequence[str] = ()
    endless: bool = False
    outside: Array | None = None


def are_enough(kept: int, tried: int) -> bool:
    """Say whether so few replicates failed that the rest can be ranked among."""
    return kept >= max(FEWEST, tried / 4)


def too_few(failed: int, tried: int) -> Discrepancy:
    """Stand in for a check whose replicates failed."""
    return Discrepancy.lacking(
        f"{failed} of {tried} prior predictive replicates failed, as they do when a prior is so "
        "vague that its draws overflow. Use priors that give plausible data."
    )._replace(failed=failed)


def assumed(model: pm.Model, roles: Roles) -> str:
    """Give the clauses that say how any latent variables and Potentials were taken."""
    latent = ", ".join(rv.name for rv in roles.latent)
    potentials = ", ".join(x.name for x in roles.data if x in model.potentials)
    clauses = [f"{latent} integrated out"] * bool(latent)
    clauses += [f"{potentials} taken as likelihood"] * bool(potentials)
    return f", with {' and '.join(clauses)}" if clauses else ""


def estimate_among(
    found: Discrepancy, model: pm.Model, rv: TensorVariable, estimates: Array, seen: Array
) -> Discrepancy:
    """Have a check show a scalar's estimate among its replicates', or among draws of its prior."""
    estimates, (lower, upper) = estimates[np.isfinite(estimates)].astype(float), bounds(model, rv)
    inside = np.all((lower <= estimates) & (estimates <= upper))
    law = Draws.of(estimates, (np.min(lower), np.max(upper)) if inside else (-np.inf, np.inf))
    return found._replace(law=law, observed=float(seen.item()), statistic=f"estimate of {rv.name}")


def explained(
    found: Found, model: pm.Model, rv: TensorVariable, names: Sequence[Hashable], draws: Array
) -> Found:
    """Add the words for a failure, given the elements' names and the prior's draws."""
    if found.estimate is None:
        return found
    draws, estimate = draws.reshape(len(draws), -1).astype(float), found.estimate.ravel()
    low, middle, high = np.nanquantile(draws, [0.025, 0.5, 0.975], axis=0, method="nearest")
    lower, upper = bounds(model, rv)
    link = Link(np.min(lower), np.max(upper))
    left, centre, right, at = map(
        link.forward, (low, middle, high, estimate.clip(link.lower, link.upper))
    )
    out = np.nan_to_num(np.abs(at - centre) / np.where(at > centre, right - centre, centre - left))
    far = np.argsort(-out, kind="stable")[: max(1, np.sum(out > max(1, out.max() / 3)))]
    sides = np.where(found.endless, np.where(estimate > middle, "above", "below"), "near")
    told = [
        f"The prior expected {names[i]} from about {_roughly(low[i], high[i])} (95%), and the "
        f"data put it {sides[i]} {number(estimate[i], abs(estimate[i] - middle[i]))}."
        for i in sorted(far[:_MOST_NAMED])
    ]
    if more := [str(names[i]) for i in far[_MOST_NAMED:]]:
        told.append(f"Also out of line: {listed(more)}.")
    if found.rivals:
        told.append(
            f"A fault in the prior of {' or '.join(found.rivals)} would look much the same."
        )
    return found._replace(
        discrepancy=found.discrepancy._replace(
            finding=" ".join(told), advice=_advice(model, rv, found.estimate)
        ),
        outside=out.reshape(found.estimate.shape),
    )


def _roughly(low: float, high: float) -> str:
    """Write a range with no more digits than the draws that it came from can support."""
    return " to ".join(number(end, high - low, digits=2) for end in (low, high))


def _advice(model: pm.Model, rv: TensorVariable, estimate: Array) -> str:
    if is_discrete(rv):
        return (
            f"{rv.name} takes whole numbers, so fit.repair() cannot widen its prior. Give more "
            "weight to other values, and fit again."
        )
    lower, upper = bounds(model, rv)
    for side, end, beyond in [
        ("below", lower, estimate < lower),
        ("above", upper, estimate > upper),
    ]:
        if np.any(beyond):
            return ruled_out(rv.name, side, np.broadcast_to(end, beyond.shape)[beyond].flat[0])
    return REPAIR
