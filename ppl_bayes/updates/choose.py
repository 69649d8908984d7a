"""The one place where an update is chosen."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np

from ..families.capabilities import Conjugate, Flat
from ..families.family import Likelihood
from ..families.linear import NormalErrors
from ..families.normal import NormalSample
from ..laws.built.integrated import Independent, OnLinks
from ..laws.built.linear_normal import LinearNormal
from ..laws.built.mixture import Mixture, mix
from ..laws.formulas.finite import Finite
from ..laws.law import Improper, Law
from ..laws.univariate import Univariate
from ..numerics.cubature import MOST_DIMENSIONS
from .linear import SpreadLikelihood, ThroughSpread, as_linear
from .mean_alone import MeanAlone, MeanLikelihood
from .quadrature import OnLattice, OnLine
from .update import ByComponent, ByFormula, BySum, Reference, Update


def choose(likelihood: Likelihood[Any], prior: Law) -> Update[Any, Any]:
    """Give the quickest exact update for a likelihood and a prior, or refuse the pair."""
    if isinstance(prior, Improper) and isinstance(likelihood, Flat):
        return Reference(likelihood, prior)
    if isinstance(prior, Mixture):
        return ByComponent(
            likelihood, prior, tuple(choose(likelihood, law) for law in prior.components)
        )
    if isinstance(likelihood, Conjugate) and type(prior) is likelihood.conjugate:
        return ByFormula(likelihood, prior)
    if isinstance(prior, Univariate) and len(likelihood.space.headline) == 1:
        return BySum(likelihood, prior) if isinstance(prior, Finite) else OnLine(likelihood, prior)
    if not (isinstance(prior, OnLinks | LinearNormal) and prior.names == likelihood.space.names):
        raise TypeError(f"prior must be {_options(likelihood)}, but it is {prior!r}. Pass one.")
    if isinstance(likelihood, NormalErrors) and (linear := as_linear(prior)):
        return ThroughSpread(
            likelihood, linear, choose(SpreadLikelihood(str(linear.order[-1])), linear.spread_law)
        )
    if isinstance(prior, Independent) and len(parts := prior.expanded()) > 1:
        return choose(likelihood, mix(*zip(*parts, strict=True)))
    if isinstance(prior, LinearNormal) or len(prior.origin.links) > MOST_DIMENSIONS:
        raise ValueError(
            f"Quadrature takes at most {MOST_DIMENSIONS} continuous parameters, but the prior is "
            f"{prior!r}. Write the model in PyMC, and use from_pymc."
        )
    return OnLattice(likelihood, prior)


def choose_for_many(
    likelihood: Likelihood[Any], prior: Law, names: Collection[Hashable] = ()
) -> Update[Any, Any]:
    """Do the same for many data sets of one size, where only these parameters are asked about."""
    of_mean = isinstance(likelihood, NormalSample) and set(names) <= {"mu"}
    if of_mean and isinstance(prior, Independent) and not as_linear(prior):
        spread = choose(SpreadLikelihood(str(prior.order[1])), prior.laws[1])
        centre = 2 * np.log(np.clip(prior.marginal("sigma").median(), 1e-50, 1e50))
        if (averaged := MeanLikelihood(spread, float(centre))).reaches_everywhere():
            return MeanAlone(averaged, prior.laws[0], choose(averaged, prior.laws[0]))
    return choose(likelihood, prior)


def _options(likelihood: Likelihood[Any]) -> str:
    """Say in words which priors a likelihood takes."""
    space, options = likelihood.space, []
    if len(space.headline) == 1:
        options.append(f"a distribution of the number {space.headline[0]}")
    elif len(space.parameters) > 1:
        options.append(
            f"a mapping with a distribution for each of {', '.join(map(str, space.headline))}"
        )
    if isinstance(likelihood, Conjugate):
        options.append(
            f"a {likelihood.conjugate.__name__.removeprefix('Linear')} or a Mixture of them"
        )
    return ", or ".join(options + ["'reference'"] * isinstance(likelihood, Flat))
