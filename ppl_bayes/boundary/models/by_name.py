"""Read a prior: one distribution, the word "reference", or a distribution for each parameter."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...families.capabilities import Flat
from ...families.family import Family
from ...families.parameters import Parameter, Space, require_support
from ...laws.built.integrated import Independent
from ...laws.built.mixture import parts_of
from ...laws.foreign.external import suggesting
from ...laws.foreign.wrapped import External, kind_of
from ...laws.formulas.continuous import Normal
from ...laws.formulas.derived import power_of
from ...laws.joint import Powers
from ...laws.law import Improper, Law
from ...laws.univariate import Univariate
from ...numerics.text import span
from ...numerics.warp import IDENTITY, LOG, LOGIT
from ..distributions.distribution import Distribution, held, one_quantity
from ..distributions.making import as_held_prior, placed
from ..inputs.kinds import Foreign, Prior
from ..results.shown import ELICITED, Rows


def read_prior(family: Family[Any], prior: Prior) -> Distribution:
    """Check a prior against a family's parameters."""
    space = family.space
    if isinstance(prior, Mapping):
        return _independent(space, prior)
    if isinstance(prior, str) and prior == "reference":
        return held(Improper())
    with suggesting(_accepted(family)):
        found = as_held_prior("prior", prior)
    if isinstance(found.law, Univariate) and len(space.headline) == 1:
        for part in parts_of(found.law):
            require_support("prior", part, space.parameters[0])
    return found


def _such_as(parameter: Parameter) -> str:
    """Suggest a prior that suits a parameter's range."""
    if parameter.labels:
        return "pb.Normal(0, 10)"
    usual = {IDENTITY: "pb.Normal(0, 10)", LOG: "pb.Gamma(2, 1)", LOGIT: "pb.Beta(2, 8)"}
    ends = span(parameter.lower, parameter.upper)
    return usual.get(parameter.link, f"SciPy's or PreliZ's on the range {ends}")


def _accepted(family: Family[Any]) -> str:
    """Suggest the priors that a family takes."""
    first, *others = family.parameters
    listed = ", ".join(f"{p.name!r}: {_such_as(p)}" for p in family.parameters)
    example = f"{{{listed}}}" if others else _such_as(first)
    return f"Pass one such as {example}{", or 'reference'" * isinstance(family, Flat)}."


def _independent(space: Space, priors: Mapping[str, Foreign]) -> Distribution:
    if unknown := [name for name in priors if name not in space.names]:
        raise ValueError(
            f"prior must name only parameters, but {unknown[0]!r} is not among "
            f"{', '.join(map(str, space.names))}. Check its spelling."
        )
    chosen: dict[str, Distribution] = {}
    for parameter in space.parameters:
        for spellings in parameter.entries:
            if len(own := [str(name) for name in spellings if name in priors]) != 1:
                raise ValueError(
                    f"prior must have one distribution for {spellings[0]!r}, but it has "
                    f"{' and '.join(map(repr, own)) or 'none'}. Give each parameter one."
                )
            chosen[own[0]] = prior_for(
                f"prior[{own[0]!r}]", priors[own[0]], replace(parameter, name=own[0])
            )
    if len(chosen) == 1:
        ((name, found),) = chosen.items()
        power = space.parameters[0].spellings[name]
        return held(power_of(one_quantity(found.law), 1 / power), found.labels)
    return independent(chosen, tuple(p.spellings for p in space.parameters if p.powers))


def independent(
    priors: Mapping[str, Distribution], powers: tuple[Powers, ...] = ()
) -> Distribution:
    """Join the priors of independent quantities, matching their batches."""
    if not priors:
        raise ValueError("prior must have a distribution for each parameter, but it is empty.")
    laws, labels, _ = placed(priors)
    return held(Independent(tuple(map(one_quantity, laws)), tuple(priors), powers), labels)


def one_prior(role: str, prior: Foreign) -> Distribution:
    """Check the prior of one number. Another library's normal law becomes this one's."""
    found = as_held_prior(role, prior)
    if not isinstance(law := found.law, Univariate):
        raise TypeError(
            f"{role} must be a distribution of one number, but it is {law!r}. Pass one."
        )
    if isinstance(law, External) and kind_of(law.source) in ("norm", "Normal"):
        return held(Normal(law.mean(), law.std()))
    return found


def prior_for(role: str, prior: Foreign, parameter: Parameter) -> Distribution:
    """Check the prior of one number against its parameter's support."""
    with suggesting(f"Pass one such as {_such_as(parameter)}."):
        found = one_prior(role, prior)
    if parameter.labels and not isinstance(found.law, Normal):
        raise TypeError(
            f"{role} must be normal, as a coefficient's prior is, but it is {found.law!r}. Pass "
            "pb.Normal(mean, sd), or write the model in PyMC."
        )
    for part in parts_of(found.law):
        require_support(role, part, parameter)
    return found


def statements(prior: object) -> dict[Law, Rows]:
    """Give the rows that say what a prior, or each prior of a mapping, was elicited from."""
    each = prior.items() if isinstance(prior, Mapping) else [("", prior)]
    return {
        own.law: elicited_as(own, name)
        for name, own in each
        if isinstance(own, Distribution) and own.statement
    }


def elicited_as(prior: Distribution, name: str) -> Rows:
    """Give those of one prior, with the name of its parameter if there are several."""
    if not prior.statement:
        return []
    first, *others = prior.statement.splitlines()
    return [(ELICITED, f"{name}: " * bool(name) + first), *(("", line) for line in others)]
