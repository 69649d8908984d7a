"""How much rarer conflict is under another prior, for data that a base prior gives.

Let P₁ and P₂ be the two priors' conflict p-values, M₁ the base prior's predictive, and x the least
value with M₁(P₁ ≤ x) ≥ level. The degree of weak informativity is 1 - M₁(P₂ ≤ x) / x (Evans and
Jang, 2011). The data sets with P₂ > x are the other predictive's highest-density region.
"""

from collections.abc import Hashable, Sequence
from typing import Any, cast

import numpy as np
from numpy.random import Generator

from ..families.capabilities import Discrepancy
from ..families.family import Family
from ..families.linear import NormalErrors
from ..laws.built.linear_normal import ScaleMixture
from ..laws.built.mixture import parts_of
from ..laws.draws.draws import Simulated
from ..laws.formulas.normal_gamma import NormalGamma
from ..laws.joint import Joint
from ..laws.law import Law
from ..laws.univariate import Univariate
from ..numerics import Array, Numbers, scalar
from ..numerics.batches import Summary, select
from ..numerics.estimate import Estimate, fixed, mcse_of
from ..numerics.rules import Unsure
from ..updates.choose import choose
from ..updates.linear import Residue, SpreadLikelihood, as_linear
from .conflict import conflicts
from .planning.truth import Conditional

_DRAWS = 200_000
_STRATA, _IN_STRATUM = 24, 10_000
_TIED = 1e-10

type Degrees = dict[Hashable, Numbers]


def degrees(family: Family[Any], base: Law, other: Law, n: Array, level: float) -> Degrees:
    """Give the degree for each part of a family's prior check, at one sample size."""
    rng, space = fixed(), family.space
    typical = space.values(base, np.asarray(base.centre())[None])
    s = select(family.draw_summaries(typical, n, rng), (1,), 0)
    first, second = (conflicts(family, prior, s, False) for prior in (base, other))
    conjugate = all(isinstance(p, NormalGamma) for law in (base, other) for p in parts_of(law))
    found: Degrees = {}
    for name in first:
        if isinstance(family, NormalErrors) and not conjugate and name != "sigma2":
            _require_made(name, second[name])
            found[name] = _of_locations(family, base, other, n, level, rng)
        elif np.all(first[name].usable) or len(first) == 1:
            found[name] = degree(name, first[name], second[name], level)
    return found


def _require_made(name: Hashable, check: Discrepancy) -> Law:
    if check.law is None or not np.all(check.usable):
        raise Unsure(f"The check of {name} must be one that can be made, but {check.reason}.")
    return check.law


def degree(name: Hashable, first: Discrepancy, second: Discrepancy, level: float) -> Numbers:
    """Give the degree from one statistic's laws under the two priors."""
    base, other = _require_made(name, first), _require_made(name, second)
    if isinstance(base, Joint) or isinstance(other, Joint):
        return _of_vectors(base, other, level)
    assert isinstance(base, Univariate) and isinstance(other, Univariate)
    if isinstance(base, Simulated):
        return _of_draws(first.among or (base,), second.among or (other,), level)
    x = _least_p_value(base, level)
    if x > 1 - _TIED:  # every data set is as likely as another, so no p-value is above x
        return 0.0
    region = other.hpd(1 - x)
    kept = sum((base.between(a, b) for a, b in region.spans), scalar(0))
    if isinstance(region.points, tuple) and region.points:
        kept += base.among(np.array(region.points))
    found = 1 - max(1 - float(kept), 0.0) / x
    return _simulated(1 - kept, x, other.values.size) if isinstance(other, Simulated) else found


def _of_draws(base: Sequence[Law], other: Sequence[Law], level: float) -> Estimate:
    """Give the degree from replicates, where a p-value is the greatest that some laws give."""
    draws = np.sort(cast("Simulated", base[-1]).values, axis=None)  # in order, they rank sooner

    first, second = (np.max([ranked(law, draws) for law in laws], axis=0) for laws in (base, other))
    return of_p_values(first, second, level)


def ranked(law: Law, values: Array) -> Array:
    """Give the p-values of many values at once, with no Monte Carlo error of their own."""
    assert isinstance(law, Univariate)
    if not isinstance(law, Simulated):
        return law.p_value(values)
    ranks = np.sort(law.rank(np.sort(law.values, axis=None)))
    return np.searchsorted(ranks, law.rank(values), "right") / len(ranks)


def of_p_values(first: Array, second: Array, level: float) -> Estimate:
    """Give the degree from both priors' p-values, on data sets drawn under the first."""
    x = np.quantile(first, level, method="inverted_cdf")
    return _simulated(np.mean(second <= x), float(np.mean(first <= x)), len(first))


def _least_p_value(law: Univariate, level: float) -> float:
    """Give the least p-value that the law can give, among those of at least the level."""
    content = float(law.hpd(1 - level).prob)
    if 1 - content > level * (1 - _TIED):
        return level
    return float(law.ordering.at_most(law.ordering.level(1 - level)))


def _simulated(rate: Numbers, x: float, count: int) -> Estimate:
    """Give the degree from a rate of conflict, where both it and the region come from draws."""
    rate = float(rate)
    return Estimate(1 - rate / x, np.sqrt(2 * max(rate * (1 - rate), 1 / count) / count) / x)


def _weighed(law: Law, count: int, rng: Generator) -> tuple[Array, Array, bool]:
    """List a law's points with their probabilities, or else draws; and say if it is a listing."""
    if isinstance(law, Joint) and (points := law.listing()) is not None:
        return points, np.exp(law.logpdf(points)), True
    return law.draw((count,), rng), np.full(count, 1 / count), False


def _p_values(law: Law, at: Array, count: int, rng: Generator) -> Array:
    """Give P(density ≤ density at each point), for many points at once."""
    points, weights, _ = _weighed(law, count, rng)
    logs, own = law.logpdf(points), law.logpdf(at)
    order = np.argsort(logs)
    below = np.append(0, np.cumsum(weights[order]))
    own = np.where(np.isfinite(own), own + 1e-12 * (1 + np.abs(own)), own)
    return below[np.searchsorted(logs[order], own, "right")]


def _of_vectors(base: Law, other: Law, level: float) -> Numbers:
    points, weights, listed = _weighed(base, _DRAWS, fixed(1))
    own = _p_values(base, points, _DRAWS, fixed(1))
    x = float(own[own >= level * (1 - _TIED)].min())
    rate = weights @ (_p_values(other, points, _DRAWS, fixed(2)) <= x * (1 + _TIED))
    return 1 - float(rate) / x if listed else _simulated(rate, x, _DRAWS)


def _of_locations(
    family: NormalErrors[Any], base: Law, other: Law, n: Array, level: float, rng: Generator
) -> Estimate:
    """Average over strata of the sum of squares, on which the locations' check is conditional."""
    count, space = 50 * _STRATA, family.space
    drawn = family.draw_summaries(space.draw(base, (count,), rng), n, rng)
    order = np.argsort(family.least_squares(drawn).squares)
    each = []
    for position in order[25::50]:
        s = select(drawn, (count,), position)
        law = cast("Law", conflicts(family, other, s, False)[family.parameters[0].name].law)
        statistics = _statistics(family, other, law, s, _responses(family, base, s, rng))
        if isinstance(law, Univariate):
            each.append(1 - np.mean(law.hpd(1 - level).contains(statistics)))
        else:
            each.append(np.mean(_p_values(law, statistics, _IN_STRATUM, rng) <= level))
    # Neighbouring strata differ by little but their noise, which gives the error.
    error = np.sqrt(np.mean(np.diff(each) ** 2) / 2 / _STRATA) / level
    floor = mcse_of(_simulated(np.mean(each), level, _STRATA * _IN_STRATUM))
    return Estimate(1 - np.mean(each) / level, max(error, floor))


def _responses(family: NormalErrors[Any], prior: Law, s: Summary, rng: Generator) -> Array:
    """Draw the response on the design's span, given the sum of squares."""
    design, response, squares = family.reduced(s)
    free, none = np.maximum(s.n - len(response), 0), np.empty(0)
    residue = Residue(free, squares * (free > 0), scalar(0), none, none, none, none)
    spread = choose(SpreadLikelihood("sigma"), family.space.marginal(prior, "sigma"))
    given = Conditional(prior, "sigma", cast("Univariate", spread.posterior(residue)), np.asarray)
    at = family.space.values(prior, given.draw((_IN_STRATUM,), rng))
    means = at[family.parameters[0].name].reshape(_IN_STRATUM, -1) @ design.T
    return rng.normal(means, at["sigma"][:, None])


def _statistics(
    family: NormalErrors[Any], prior: Law, law: Law, s: Summary, responses: Array
) -> Array:
    """Put responses in the coordinates that a check's law has."""
    design = family.reduced(s).design
    if isinstance(law, Univariate):
        return responses[:, 0] / design[0, 0]
    if not (isinstance(law, ScaleMixture) and (linear := as_linear(prior))):
        return responses
    axes = np.linalg.svd(design @ linear.coefficients.loadings, full_matrices=False)[0]
    return (responses - design @ linear.coefficients.mean) @ axes
