"""The evidence for a hypothesis that a sampler's draws seldom or never reach.

The ratio is m(y | hypothesis) / m(y), and each is found by bridge sampling.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from ..laws.draws.draws import Simulated
from ..laws.draws.tally import ENOUGH
from ..numerics import Array, scalar
from ..numerics.estimate import Estimate, mcse_of
from ..numerics.rules import Unsure
from ..updates.marginal.integral import log_ratio
from ..updates.psi import Psi
from .events import Event
from .measure import Measure, exponential
from .simulated_belief import SimulatedBelief

if TYPE_CHECKING:
    from ..updates.marginal.conditioned import Conditioner

type StatedPrior = Callable[[Sequence[Psi], Sequence[float]], Estimate | None]
"""Gives the joint log prior density of some quantities at some values, where a formula has it."""

METHOD = "bridge sampling, on the model held to the hypothesis"
_PRECISE = 0.05  # the error of a log ratio, below which the draws' own answer stands
_TOWARD_AN_END = (1e-6, 1e-7)  # of the way from it to the posterior's median


def sharpened(
    belief: SimulatedBelief,
    psi: Psi,
    event: Event,
    conditioner: Callable[[], "Conditioner"],
    stated: StatedPrior,
) -> tuple[Measure, str]:
    """Measure the evidence from the draws; where they are too few, by holding the model there."""
    hypothesis, rough, conditioner = event.about(psi.name), None, cache(conditioner)
    try:
        if event.is_point:
            rough = belief.at_point(event.point, hypothesis)
        else:
            rough = belief.of_event(event, hypothesis)
        if not rough.bound and mcse_of(rough.log_ratio) <= _PRECISE:
            return rough, belief.method
    except Unsure as error:
        refusal = error
    with suppress(Unsure):
        if event.is_point:
            return _at_point(belief, psi, event.point, conditioner, stated, rough), METHOD
        return _in_interval(belief, psi, event, conditioner), METHOD
    if rough is None:
        raise refusal
    return rough, belief.method


def _at_point(
    belief: SimulatedBelief,
    psi: Psi,
    x: Array,
    conditioner: Callable[[], "Conditioner"],
    stated: StatedPrior,
    rough: Measure | None,
) -> Measure:
    if belief.prior.labelled:
        raise Unsure("a label cannot be held")
    at = partial(_log_ratio_at, belief, psi, conditioner, stated)
    if (x := belief.posterior.same_as(x)) in belief.prior.support and not belief.has_mass(x):
        near, log = (
            at(x + share * (belief.posterior.median() - x), True) for share in _TOWARD_AN_END
        )
        noise = 4 * np.hypot(near.mcse, log.mcse) + 0.01
        if log > near + noise:
            raise Unsure("the ratio has no finite limit at the end of the range")
        if log < near - noise:  # it falls toward the end, and so is at most what it is near there
            most = Estimate(float(near))
            return Measure(most, belief.strength(x, most, "upper"), exponential(most), "upper")
    else:
        log = at(x, False)
    if rough and not rough.bound:
        strength = Estimate(min(rough.strength, np.exp(log)), mcse_of(rough.strength))
        found = Measure(log, strength, exponential(log), mcse=exponential(log).mcse)
    else:
        found = Measure.without_strength(log, belief.strength(x, log, "upper"))
    if not belief.has_mass(x):
        return found
    whole = _of_probabilities(log, belief.prior.among(np.reshape(x, 1)))
    return found._replace(bayes_factor=whole.bayes_factor, mass=whole.strength)


def _log_ratio_at(
    belief: SimulatedBelief,
    psi: Psi,
    conditioner: Callable[[], "Conditioner"],
    stated: StatedPrior,
    x: Array,
    at_edge: bool,
) -> Estimate:
    before = stated([psi], [float(x)])
    if before is None and isinstance(belief.prior, Simulated):
        # The ratio is the same for a one-to-one function of a parameter as for the parameter.
        element = conditioner().restated(psi, float(x))
        if element and (before := stated([element[0]], [element[1]])) is not None:
            psi, x = element[0], scalar(element[1])
    if before is None:
        before = belief.log_prior(x)
    if not np.isfinite(before):
        raise Unsure("the prior density is 0 or infinite")
    return log_ratio(conditioner().log_posterior([(psi, float(x), float(x))], at_edge), before)


def _in_interval(
    belief: SimulatedBelief, psi: Psi, event: Event, conditioner: Callable[[], "Conditioner"]
) -> Measure:
    before = event.prob(belief.prior)
    unlikely = event.prob(belief.posterior) < 0.2
    if event.values is not None or not unlikely or not before > np.sqrt(ENOUGH) * mcse_of(before):
        raise Unsure("only an interval that the prior reaches, and the posterior seldom, is held")
    if belief.prior.parts().atoms:
        raise Unsure("a point mass cannot be held")
    least, most = belief.prior.support
    ends = float(np.maximum(event.lower, least)), float(np.minimum(event.upper, most))
    after = conditioner().log_posterior([(psi, *ends)])
    return _of_probabilities(
        log_ratio(after, Estimate(np.log(before), mcse_of(before) / before)), before
    )


def _of_probabilities(log: Estimate, before: Array) -> Measure:
    """Measure a hypothesis that has a prior probability."""
    after = exponential(Estimate(log + np.log(before), log.mcse))
    factor = exponential(Estimate(log + np.log1p(-before) - np.log1p(-after), log.mcse))
    return Measure(log, after, factor, mcse=exponential(log).mcse)


def jointly(
    psis: Sequence[Psi], values: Sequence[float], conditioner: "Conditioner", stated: StatedPrior
) -> tuple[Measure, str]:
    """Measure the evidence on several quantities at once."""
    conditions = [(psi, x, x) for psi, x in zip(psis, values, strict=True)]
    if (before := stated(psis, values)) is None:
        before = conditioner.log_prior(conditions)
    after = conditioner.log_posterior(conditions)
    return Measure.without_strength(log_ratio(after, before), 1.0), METHOD
