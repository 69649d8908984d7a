"""Each model as a plain PyMC model, which a user can read and extend."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.replace import vectorize_graph
from pytensor.tensor import TensorVariable
from scipy import special

from ...families.family import Family, Variables
from ...families.parameters import Space, Values
from ...families.sample import Columns
from ...laws.built.integrated import Independent
from ...laws.formulas.dirichlet import Dirichlet
from ...laws.formulas.finite import Finite
from ...laws.formulas.normal_gamma import NormalGamma
from ...laws.law import Improper, Law
from ...laws.univariate import Univariate
from ...numerics import Array, Numbers
from ...numerics.batches import Summary
from ...numerics.estimate import fixed
from .names import variable_name
from .priors import add_recipes, dims_of, held_parts, recipes, restated


def to_pymc(family: Family[Any], prior: Law, columns: Columns, s: Summary) -> pm.Model:
    """Build the model: the prior's variables, then ``y``."""
    space, data = family.space, columns["data"]
    coords = {p.dim: list(p.labels) for p in space.vectors.values()} | {
        "observation": np.arange(len(data))
    }
    with pm.Model(coords=coords) as built:
        at, correction = _add_prior(family, prior, s)
        discrete = (
            isinstance(law := family.law(_somewhere(space, prior), columns), Finite) or law.integer
        )
        own = {name: np.array(column) for name, column in columns.items()}
        family.pymc_observations(
            at, own, observed=data.astype(int if discrete else float), dims="observation"
        )
        if correction is not None:
            pm.Potential("marginalised", correction)
        for name, vector in space.vectors.items() if len(space.parameters) > 1 else ():
            for i, label in enumerate(map(variable_name, vector.labels)):
                if label not in (*built.named_vars, *coords):
                    pm.Deterministic(label, at[name][i])
    return built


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
    return vectorize_graph(
        family.pymc_log_likelihood(s, parameter.restated(parameter.name, one)), {one: values}
    )


def _add_prior(
    family: Family[Any], prior: Law, s: Summary
) -> tuple[Variables, TensorVariable | None]:
    """Add the parameters. Also gives any potential that their prior needs."""
    space, name = family.space, family.parameters[0].name
    if isinstance(prior, Univariate):
        atoms, log_odds, slab = prior.parts()
        if not (atoms and slab):
            return restated(space, name, _add_scalar(space, name, prior)), None
        value, correction = _spike_and_slab(
            family, s, atoms, log_odds, _add_mixed(space, f"{name}_slab", slab)
        )
        return restated(space, name, pm.Deterministic(name, value)), correction
    if len(parts := held_parts(prior)) == 1:
        return add_recipes(space, recipes(space, parts[0][0])), None
    if isinstance(prior, Independent):
        size = len(space.parameters[0].labels)
        known = dict(add_recipes(space, recipes(space, parts[0][0])[-1:])) if size else {}
        for own, law in zip(map(str, prior.order[size:]), prior.laws[size:], strict=True):
            known |= restated(space, own, _add_scalar(space, own, law))
        return known, None
    if all(isinstance(part, NormalGamma) for part, _ in parts):
        return _add_normal_gammas(space, parts), None
    if not isinstance(parts[0][0], Dirichlet):
        raise TypeError(
            f"prior must have mixtures only inside its mapping, but it is {prior!r}. Mix each parameter's prior."
        )
    return {name: _add_mixed(space, name, prior)}, None


def _add_scalar(space: Space, name: str, prior: Univariate) -> TensorVariable:
    """Add one number. A label is replaced by its position."""
    atoms, log_odds, slab = prior.parts()
    if not atoms:
        return _add_mixed(space, name, prior)
    weights = np.exp(atoms.log_masses)
    if not atoms.numeric:
        return pm.Categorical(name, weights)
    values = pt.as_tensor(atoms.numbers)
    if slab:
        values = pt.concatenate([values, _add_mixed(space, f"{name}_slab", slab)[None]])
        weights = np.append(weights * special.expit(log_odds), special.expit(-log_odds))
    return pm.Deterministic(name, values[pm.Categorical(f"{name}_index", weights)])


def _add_mixed(space: Space, name: str, prior: Law) -> TensorVariable:
    """Add a continuous number, or a vector of shares. A mixture's component is marginalised."""
    parts, logs = zip(*held_parts(prior), strict=True)
    listed, options = (
        [recipes(space, part)[0]._replace(name=name) for part in parts],
        dims_of(space, name),
    )
    if len(listed) == 1:
        return listed[0].add({}, **options)
    transform = pm.distributions.transforms.simplex
    if isinstance(prior, Univariate):
        ends = [end if np.isfinite(end) else None for end in prior.support]
        transform = None if ends == [None, None] else pm.distributions.transforms.Interval(*ends)
    laws = [recipe.dist() for recipe in listed]
    if any(recipe.is_moved for recipe in listed):
        laws = [
            pm.CustomDist.dist(dist=lambda size, r=recipe: pt.broadcast_to(r.dist(), ()))
            for recipe in listed
        ]
    return pm.Mixture(name, np.exp(logs), laws, default_transform=transform, **options)


def _add_normal_gammas(space: Space, parts: list[tuple[Law, Numbers]]) -> Variables:
    """Add a precision, then the locations given it, with the component marginalised."""
    precisions, locations = zip(*(recipes(space, part) for part, _ in parts), strict=True)
    logs, gammas = np.array([log for _, log in parts]), [recipe.dist() for recipe in precisions]
    known = restated(space, "precision", pm.Mixture("precision", np.exp(logs), gammas))

    def location(mu0: Array, tau0: Array) -> TensorVariable:
        if not tau0.ndim:
            return pm.Normal.dist(mu0, known["sigma"] * tau0)
        return pm.MvNormal.dist(
            mu0, chol=known["sigma"] * (np.diag(tau0) if tau0.ndim == 1 else tau0)
        )

    given = pt.special.softmax(
        logs + pt.stack([pm.logp(g, known["precision"]) for g in gammas]), axis=-1
    )
    name, laws = locations[0].name, [location(**recipe.arguments) for recipe in locations]
    return known | {name: pm.Mixture(name, given, laws, **dims_of(space, name))}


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
    terms = each + np.append(
        atoms.log_masses + special.log_expit(log_odds), special.log_expit(-log_odds)
    )
    uniform = pm.Uniform(f"{family.parameters[0].name}_choice")
    chosen = (pt.special.softmax(terms, axis=0).cumsum()[:-1] < uniform).sum()
    return values[chosen], pt.logsumexp(terms) - each[chosen]
