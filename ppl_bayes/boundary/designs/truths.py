"""Check the truths under which a design is judged, and match their batches."""

from collections.abc import Hashable, Mapping
from math import prod
from typing import NamedTuple

import numpy as np

from ...laws.foreign.external import as_prior
from ...laws.law import Law
from ...numerics import Array, Shape
from ...numerics.batches import numbered
from ...numerics.rules import FINITE
from ...numerics.text import show
from ...verbs.planning.designs.plan import Plan
from ...verbs.planning.designs.scenario import Scenario, Truth
from ...verbs.planning.study import Study
from ..distributions.distribution import Distribution
from ..fits.fit import Fit
from ..inputs.arguments import checked
from ..inputs.kinds import Container, Foreign
from ..inputs.labels import Labels, join
from ..models.model import Model

type ArmTruth = Container | str | Foreign | Mapping[Hashable, Container | Foreign] | None
"""Values of an arm's quantity, a distribution, either for each parameter, or None for the prior."""

type At = ArmTruth | tuple[ArmTruth, ArmTruth]


class Cases(NamedTuple):
    """Each arm's truths in a flat row of cases, with the shape and labels that they had."""

    truths: list[Scenario]
    shape: Shape
    labels: Labels | None


def read_truths(at: object, plan: Plan) -> Cases:
    """Check each arm's truth, and match the members of those that are arrays."""
    each = (at,) * len(plan.arms) if at is None or len(plan.arms) == 1 else at
    if not (isinstance(each, tuple | list) and len(each) == len(plan.arms)):
        raise TypeError(
            f"at must be a pair with each arm's truth, but at={show(at)}. Write at=(0.45, 0.25), "
            "for example; each may be a value, an array, a distribution or None for the prior."
        )
    names = ["at"] if len(each) == 1 else ["at[0]", "at[1]"]
    parts: dict[str, _Part] = {}
    for name, own in zip(names, each, strict=True):
        if isinstance(own, Mapping):
            parts |= {f"{name}[{key!r}]": _part(f"{name}[{key!r}]", own[key]) for key in own}
        elif own is not None:
            parts[name] = _part(name, own)
    flat, shape, labels = _matched(parts)
    if labels and "look" in labels.positions.dims:
        raise ValueError("at must not have a dimension 'look', as the answer adds one. Rename it.")

    def scenario(study: Study, name: str, own: object) -> Scenario:
        truth: Truth = flat.get(name)
        if isinstance(own, Mapping):
            truth = named = {key: flat[f"{name}[{key!r}]"] for key in own}
            only = (
                named.get(study.psi.name) if len(named) == len(study.before.headline) == 1 else None
            )
            truth = only if isinstance(only, Law) else truth  # which can then be summed over
        return Scenario(study, truth, prod(shape))

    stated = zip(plan.arms, names, each, strict=True)
    return Cases([scenario(arm.study, name, own) for arm, name, own in stated], shape, labels)


class _Part(NamedTuple):
    """One argument within ``at``: an arm's whole truth, or one parameter's."""

    value: Array | Law
    shape: Shape
    labels: Labels | None


def _part(name: str, value: object) -> _Part:
    if isinstance(value, Fit | Model):
        raise TypeError(
            f"{name} must be a value or a distribution, but it is of type {type(value).__name__}. "
            "Pass a fit's posterior() or a model's prior. For interim data, use given."
        )
    if hasattr(value, "cdf"):
        law, own = as_prior(name, value), value.labels if isinstance(value, Distribution) else None
        return _Part(law, law.batch_shape, own)
    if isinstance(value, str):
        return _Part(np.array(value, object), (), None)
    values, labels = checked(name, value, FINITE)
    return _Part(values, values.shape, labels)


def _matched(parts: Mapping[str, _Part]) -> tuple[dict[str, Array | Law], Shape, Labels | None]:
    """Give each batch a member for every case, with the shape and labels of the cases."""
    names = list(parts)[::-1]  # the last to be joined has its dimensions first
    shape, labels, places = join(("the design", (), None), *((k, *parts[k][1:]) for k in names))
    if 0 in shape:
        raise ValueError(f"at must have a truth, but its shape is {shape}. Pass a value or more.")
    flat = {}
    for name, place in zip(names, places[1:], strict=True):
        value, own, _ = parts[name]
        members = np.broadcast_to(numbered(own) if place is None else place, shape).ravel()
        members = members if len(members) > 1 else members[0]
        if own:
            value = value.take(own, members) if isinstance(value, Law) else value.flat[members]
        flat[name] = value if isinstance(value, Law) else np.asarray(value)
    return flat, shape, labels
