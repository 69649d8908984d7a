"""Read a prior: one distribution, the word "reference", or a distribution for each parameter."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, cast

from ...families.family import Family
from ...families.parameters import Parameter, Space, require_support
from ...laws.built.integrated import Independent
from ...laws.built.mixture import parts_of
from ...laws.foreign.wrapped import External, kind_of
from ...laws.formulas.continuous import Normal
from ...laws.formulas.derived import power_of
from ...laws.law import Improper
from ...laws.univariate import Univariate
from ..distributions.distribution import Distribution, held
from ..distributions.priors import as_held_prior, placed
from ..inputs.kinds import Foreign, Prior


def read_prior(family: Family[Any], prior: Prior) -> Distribution:
    """Check a prior against a family's parameters."""
    space = family.space
    if isinstance(prior, Mapping):
        return _independent(space, prior)
    if isinstance(prior, str) and prior == "reference":
        return held(Improper())
    found = as_held_prior("prior", prior)
    if isinstance(found.law, Univariate) and len(space.headline) == 1:
        for part in parts_of(found.law):
            require_support("prior", part, space.parameters[0])
    return found


def _independent(space: Space, priors: Mapping[str, Foreign]) -> Distribution:
    if unknown := [name for name in priors if name not in space.names]:
        raise ValueError(
            f"prior must name only parameters, but {unknown[0]!r} is not among "
            f"{', '.join(map(str, space.names))}. Check its spelling."
        )
    chosen: dict[str, Distribution] = {}
    for parameter in space.parameters:
        elements: list[tuple[Hashable, ...]] = [(label,) for label in parameter.labels]
        for spellings in elements or [parameter.names]:
            if len(own := [str(name) for name in spellings if name in priors]) != 1:
                raise ValueError(
                    f"prior must have one distribution for {spellings[0]!r}, but it has "
                    f"{' and '.join(map(repr, own)) or 'none'}. Give each parameter one."
                )
            chosen[own[0]] = _for_one(own[0], priors[own[0]], parameter)
    laws, labels, _ = placed(chosen)
    if len(laws) == 1:
        power = space.parameters[0].spellings[next(iter(chosen))]
        return held(power_of(cast("Univariate", laws[0]), 1 / power), labels)
    powers = tuple(p.spellings for p in space.parameters if p.powers)
    return held(
        Independent(cast("tuple[Univariate, ...]", tuple(laws)), tuple(chosen), powers), labels
    )


def _for_one(name: str, prior: Foreign, parameter: Parameter) -> Distribution:
    role = f"prior[{name!r}]"
    found = as_held_prior(role, prior)
    if isinstance(law := found.law, External) and kind_of(law.source) in ("norm", "Normal"):
        found = held(Normal(law.mean(), law.std()))
    if parameter.labels and not isinstance(found.law, Normal):
        raise TypeError(
            f"{role} must be normal, as a coefficient's prior is, but it is {found!r}. Pass "
            "pb.Normal(mean, sd), or write the model in PyMC."
        )
    for part in parts_of(found.law):
        require_support(role, part, replace(parameter, name=name))
    return found
