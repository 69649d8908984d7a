"""Each model as a plain PyMC model, which a user can read and extend."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Interval
from pytensor.graph.replace import vectorize_graph
from pytensor.tensor import TensorVariable
from scipy import special

from ...families.family import Family, Variables
from ...families.parameters import Space, Values
from ...families.sample import Columns
from ...laws.built.integrated import Independent
from ...laws.formulas.finite import Finite
from ...laws.law import Improper, Law
from ...laws.univariate import Univariate
from ...numerics import Array, Numbers
from ...numerics.batches import Summary
from ...numerics.estimate import fixed
from .names import variable_name
from .priors import (
    Recipe,
    add_recipes,
    dims_of,
    held_parts,
    normal_vector,
    recipe_for,
    recipes,
    restated,
)


def to_pymc(family: Family[Any], prior: Law, columns: Columns, s: Summary) -> pm.Model:
    """Build the model: the prior's variables, then ``y``."""
    space, data = family.space, columns["data"]
    labels = {p.dim: list(p.labels) for p in space.vectors.values()}
    coords = {**labels, "observation": np.arange(len(data))}
    with pm.Model(coords=coords) as built:
        at, correction = _add_prior(family, prior, s)
        add_observations(family, at, columns, _somewhere(space, prior))
        if correction is not None:
            pm.Potential("marginalised", correction)
        for name, vector in space.vectors.items() if len(space.parameters) > 1 else ():
            for i, label in enumerate(map(variable_name, vector.labels)):
                if label not in (*built.named_vars, *coords):
                    pm.Deterministic(label, at[name][i])
    return built


def add_observations(family: Family[Any], at: Variables, columns: Columns, sound: Values) -> None:
    """Add ``y``. Its law at any ``sound`` values says whether it takes whole numbers."""
    law = family.law(sound, columns)
    observed = columns["data"].astype(int if isinstance(law, Finite) or law.integer else float)
    own = {name: np.array(column) for name, column in columns.items()}
    family.pymc_observations(at, own, observed=observed, dims="observation")


def _somewhere(space: Space, prior: Law) -> Values:
    """Give any sound values of the parameters."""
    if isinstance(prior, Improper):
        return space.split(space.headline, np.ones(len(space.headline)))
    return space.draw(prior, (1,), fixed())


def log_likelihoods(
    family: Family[Any], s: Summary, values: TensorVariable | Array
) -> TensorVariable:
    """Give PyMC's log likelihood of a summary at each of some values of the one parameter."""
    parameter, values = family.parameters[0], pt.as_tensor(values)
    one = pt.scalar(dtype=values.dtype)
    log = family.pymc_log_likelihood(s, parameter.restated(parameter.name, one))
    return vectorize_graph(log, {one: values})


def _add_prior(
    family: Family[Any], prior: Law, s: Summary
) -> tuple[Variables, TensorVariable | None]:
    """Add the parameters. Also gives any potential that their prior needs."""
    space, name = family.space, family.parameters[0].name
    if isinstance(prior, Univariate):
        atoms, log_odds, slab = prior.parts()
        if not (atoms and slab):
            return restated(space, name, add_scalar(name, prior)), None
        value, correction = _spike_and_slab(
            family, s, atoms, log_odds, _add_density(f"{name}_slab", slab)
        )
        return restated(space, name, pm.Deterministic(name, value)), correction
    if len(parts := held_parts(prior)) == 1:
        return add_recipes(space, recipes(space, parts[0][0])), None
    if not isinstance(prior, Independent):
        return _add_joint_mixture(space, prior), None
    size = len(space.parameters[0].labels)
    known = dict(add_recipes(space, [normal_vector(name, prior.laws[:size])] if size else []))
    for own, law in zip(map(str, prior.order[size:]), prior.laws[size:], strict=True):
        known |= restated(space, own, add_scalar(own, law))
    return known, None


def add_scalar(name: str, prior: Univariate) -> TensorVariable:
    """Add one number. A label is replaced by its position."""
    atoms, log_odds, slab = prior.parts()
    if not atoms:
        return _add_density(name, prior)
    weights = np.exp(atoms.log_masses)
    if not atoms.numeric:
        return pm.Categorical(name, weights)
    values = pt.as_tensor(atoms.numbers)
    if slab:
        values = pt.concatenate([values, _add_density(f"{name}_slab", slab)[None]])
        weights = np.append(weights * special.expit(log_odds), special.expit(-log_odds))
    return pm.Deterministic(name, values[pm.Categorical(f"{name}_index", weights)])


def _add_density(name: str, prior: Univariate) -> TensorVariable:
    """Add a continuous number. A mixture's component is marginalised."""
    parts, logs = zip(*held_parts(prior), strict=True)
    listed = [recipe_for(name, part) for part in parts]
    if len(listed) == 1:
        return listed[0].add({})
    return pm.Mixture(name, np.exp(logs), _components(listed, {}), default_transform=_onto(prior))


def _add_joint_mixture(space: Space, prior: Law) -> Variables:
    """Add each variable as a mixture, whose weights are conditional on the variables before it."""
    parts, weights = zip(*held_parts(prior), strict=True)
    known: dict[str, TensorVariable] = {}
    logs = pt.as_tensor(np.array(weights))
    for listed in zip(*(recipes(space, part) for part in parts), strict=True):
        name, kinds = listed[0].name, {recipe.kind for recipe in listed}
        if "Fixed" in kinds:
            raise TypeError(
                f"to_pymc needs each point mass to be in one parameter's own prior, but the prior "
                f"is {prior!r}. Pass a mapping of mixtures, or use fit(...).sample()."
            )
        if name in space.vectors:
            transform = pm.distributions.transforms.simplex if "Dirichlet" in kinds else None
        else:
            transform = _onto(space.marginal(prior, name))
        laws, given = _components(listed, known), pt.special.softmax(logs, axis=-1)
        x = pm.Mixture(name, given, laws, default_transform=transform, **dims_of(space, name))
        known |= restated(space, name, x)
        logs += pt.stack([pm.logp(law, x) for law in laws])
    return known


def _components(listed: Sequence[Recipe], known: Variables) -> list[TensorVariable]:
    """Give laws that ``pm.Mixture`` takes, which a shifted or scaled one is not."""
    if not any(recipe.is_moved for recipe in listed):
        return [recipe.dist(known) for recipe in listed]
    return [
        pm.CustomDist.dist(dist=lambda size, r=recipe: pt.broadcast_to(r.dist({}), ()))
        for recipe in listed
    ]


def _onto(law: Univariate) -> Interval | None:
    """Give the transform that covers a law's support."""
    ends = [end if np.isfinite(end) else None for end in law.support]
    return None if ends == [None, None] else Interval(*ends)


def _spike_and_slab(
    family: Family[Any], s: Summary, atoms: Finite, log_odds: Numbers, free: TensorVariable
) -> tuple[TensorVariable, TensorVariable]:
    """Give a parameter with point masses and a density, with no discrete variable.

    NUTS cannot reach a point mass, so it samples the slab's value with the component summed out. A
    uniform variable then draws the component from its conditional probability, and a potential
    turns the likelihood at the drawn value into the sum.
    """
    values = pt.concatenate([atoms.numbers, free[None]])
    each = log_likelihoods(family, s, values)
    shares = special.log_expit([log_odds, -log_odds])
    terms = each + np.append(atoms.log_masses + shares[0], shares[1])
    uniform = pm.Uniform(f"{family.parameters[0].name}_choice")
    chosen = (pt.special.softmax(terms, axis=0).cumsum()[:-1] < uniform).sum()
    return values[chosen], pt.logsumexp(terms) - each[chosen]
