"""The parts of the sufficient statistic, with their laws under the prior (Evans and Moshonov)."""

from functools import partial
from typing import Any, cast

import numpy as np
from numpy.random import Generator

from ..families.capabilities import Discrepancy, OneStatistic, Sufficient
from ..families.categories import Categorical
from ..families.family import Family
from ..families.linear import NormalErrors
from ..families.parameters import Values
from ..laws.built.compound import Compound
from ..laws.built.integrated import Independent
from ..laws.built.linear_normal import Combination, OverSpread, ScaleMixture
from ..laws.built.mixture import parts_of, through
from ..laws.draws.draws import Draws
from ..laws.draws.ranking import simulated_p_value
from ..laws.formulas.continuous import Gamma, Normal
from ..laws.formulas.derived import power_of
from ..laws.formulas.normal_gamma import LinearNormalGamma, MultivariateT, NormalGamma
from ..laws.joint import DRAWS
from ..laws.law import Improper, Law
from ..laws.univariate import Univariate
from ..numerics import Array, Shape, scalar
from ..numerics.batches import Summary
from ..numerics.estimate import fixed
from ..numerics.triangles import triangle
from ..updates.choose import choose
from ..updates.linear import Residue, SpreadLikelihood, as_linear
from ..updates.predictive import predictive
from .conflict_words import Conflict, OfCounts, OfEstimate, OfLocations, OfSpread

_REPLICATES = 2000


def conflicts_in_batch(family: Family[Any], prior: Law) -> bool:
    """Say whether ``conflicts`` takes a whole batch, and not just one data set."""
    if isinstance(family, NormalErrors):
        return not family.space.vectors and all(
            isinstance(part, NormalGamma) for part in parts_of(prior)
        )
    return isinstance(family, OneStatistic)


def conflicts(
    family: Family[Any], prior: Law, s: Summary, invariant: bool
) -> dict[str, Discrepancy]:
    """Give the discrepancies that check a prior, in the order that they are read."""
    if isinstance(prior, Improper):
        return {"prior": Discrepancy.lacking("it needs a proper prior, and this one is improper")}
    if isinstance(family, Sufficient):
        kind = OfCounts if isinstance(family, Categorical) else Conflict
        return {
            name: kind(family, prior, s, family.parameters[0], found).explained()
            for name, found in family.conflicts(s, partial(predictive, family, prior)).items()
        }
    if isinstance(family, NormalErrors):
        return _of_normal_errors(family, prior, s, invariant)
    return _of_estimates(family, prior, s)


def _of_normal_errors(
    family: NormalErrors[Any], prior: Law, s: Summary, invariant: bool
) -> dict[str, Discrepancy]:
    """Check σ by the residual sum of squares, or its root, and then the locations."""
    design, response, squares = family.reduced(s)
    degrees, power = s.n - response.shape[-1], 0.5 if invariant else 1.0
    given = partial(_squares, np.maximum(degrees, 1), power)
    conjugate = all(isinstance(part, NormalGamma) for part in parts_of(prior))
    if conjugate:
        law = through(prior, lambda part: power_of(part.squares(np.maximum(degrees, 1)), power))
    else:
        law = Compound(
            family.space.marginal(prior, "sigma"), given, partial(_spread_near, degrees, power)
        )
    name = "root sum of squares" if invariant else "sum of squares"
    location, sigma = family.parameters
    plain = Discrepancy(law, squares**power, name, degrees > 0)
    of_spread = OfSpread(family, prior, s, sigma, plain, power)
    spread = of_spread.explained()._replace(given=lambda at: given(at["sigma"]))
    if not np.any(s.n) or not response.size:
        return {"sigma2": spread, location.name: Discrepancy.lacking()}
    if not conjugate:
        found = _given_spread(family, prior, s, np.maximum(degrees, 0))
    elif location.labels:
        fitted = partial(_fitted, design)
        found = Discrepancy(
            through(prior, partial(_multivariate_t, design)),
            response,
            "least-squares coefficients",
            given=fitted,
        )
    else:
        size = np.maximum(s.n, 1)
        mean = family.estimate(s)[location.name]
        found = Discrepancy(
            predictive(family, prior, size),
            mean,
            "sample mean",
            s.n > 0,
            given=partial(family.sampling, n=size),
        )
    found = OfLocations(family, prior, s, location, found, of_spread).explained()
    return {"sigma2": spread, location.name: found}


def _squares(degrees: Array, power: float, sigma: Array) -> Univariate:
    return power_of(Gamma(degrees / 2, np.clip(sigma, 1e-150, 1e150) ** -2.0 / 2), power)


def _spread_near(degrees: Array, power: float, statistic: Array) -> Array:
    return np.sqrt(statistic ** (1 / power) / np.maximum(degrees, 1))[:, None]


def _fitted(design: Array, at: Values) -> Law:
    return _Vectors(Normal(at["coefficients"] @ design.T, at["sigma"][:, None]))


class _Vectors(Law):
    """The last axis of a batch of laws, as one vector."""

    law: Univariate

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return self.law.draw(self.law.batch_shape, rng)


def _multivariate_t(design: Array, prior: LinearNormalGamma) -> MultivariateT:
    # Given σ, Qᵀy is normal with covariance σ² (I + X V Xᵀ), where V is the prior's.
    loadings, size = design @ prior.factor, len(design)
    root = np.linalg.inv(triangle(np.eye(size), loadings.T).T)
    tau = np.hypot(1, np.linalg.norm(loadings, axis=1))
    return MultivariateT(
        LinearNormalGamma(
            design @ prior.mu0, tau, prior.alpha0, prior.beta0, root, tuple(range(size))
        )
    )


def _given_spread(family: NormalErrors[Any], prior: Law, s: Summary, degrees: Array) -> Discrepancy:
    """Locate the least-squares locations, given the sum of squares.

    Under a vague prior on σ, their marginal law would be so wide that nothing could conflict.
    """
    design, response, squares = family.reduced(s)
    empty, note = np.empty(0), "given the sum of squares"
    residue = Residue(degrees, squares * (degrees > 0), scalar(0), empty, empty, empty, empty)
    sigma = cast(
        "Univariate",
        choose(SpreadLikelihood("sigma"), family.space.marginal(prior, "sigma")).posterior(residue),
    )
    linear, labels = as_linear(prior), family.parameters[0].labels
    if linear and not linear.coefficients.sizes.any():
        before = linear.coefficients
        if not labels:
            law = OverSpread(sigma, Combination(before, np.ones(1), s.n**-0.5))
            return Discrepancy(law, response[0] / design[0, 0], "sample mean", note=note)
        left, sizes, _ = np.linalg.svd(design @ before.loadings, full_matrices=False)
        return Discrepancy(
            ScaleMixture(sizes, sigma),
            (response - design @ before.mean) @ left,
            "least-squares coefficients",
            note=note,
        )
    if not (isinstance(prior, Independent) and not labels):
        return Discrepancy.lacking(
            "the prior is itself a posterior; check the fit that update gives"
        )
    rng = fixed()
    means = (
        prior.laws[0].draw((DRAWS,), rng)
        + sigma.draw((DRAWS,), rng) * rng.standard_normal(DRAWS) / design[0, 0]
    )
    return Discrepancy(Draws.of(means), response[0] / design[0, 0], "sample mean", note=note)


def _of_estimates(family: Family[Any], prior: Law, s: Summary) -> dict[str, Discrepancy]:
    """Rank each parameter's estimate, on its link's scale, among prior predictive replicates."""
    if s.n < len(family.parameters):
        return {p.name: Discrepancy.lacking() for p in family.parameters}
    rng, found = fixed(), {}
    replicates = family.estimate(
        family.draw_summaries(family.space.draw(prior, (_REPLICATES,), rng), s.n, rng)
    )
    observed = family.estimate(s)
    for parameter in family.parameters:
        name, link = parameter.name, parameter.link
        own, value = link.forward(replicates[name]), link.forward(observed[name])
        kept = own[~np.isnan(own)]
        plain = Discrepancy(
            Draws.of(kept) if len(kept) else None,
            value,
            f"estimate of {name}" + ("" if link.is_identity else ", on its link's scale"),
            bool(len(kept) > _REPLICATES / 4 and not np.isnan(value)),
            "the data, or most of the replicates, have no estimate",
            failed=_REPLICATES - len(kept),
        )
        found[name] = OfEstimate(family, prior, s, parameter, plain).explained()
    return found


def by_simulation(found: Discrepancy, values: Values, rng: Generator) -> Discrepancy:
    """Replace a statistic's law by its draws at a row of prior draws, where that can be done."""
    if not (found.given and found.law and found.usable):
        return found
    draws = found.given(values).draw((len(next(iter(values.values()))),), rng)
    if isinstance(found.law, Univariate):
        return found._replace(law=Draws.of(draws, found.law.support))
    # Kernels fail in many dimensions, so the known density ranks the draws.
    p_value = simulated_p_value(
        found.law.logpdf(draws), found.law.logpdf(np.asarray(found.observed))
    )
    return found._replace(p_value=p_value)
