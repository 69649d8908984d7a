"""The evidence that several quantities have given values, all at once."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from ..laws.built.coefficients import coefficients_law
from ..laws.draws.tally import ENOUGH, at_most
from ..laws.joint import DRAWS
from ..laws.law import Law
from ..numerics import Array
from ..numerics.estimate import Estimate, fixed, mean_of
from ..updates.posterior import Known, Posterior
from ..updates.psi import Psi
from .measure import Measure


def joint_law(known: Posterior, psis: Sequence[Psi]) -> Law:
    """Give the joint law of some of a regression's coefficients, and refuse any other list."""
    vector = known.space.vectors.get("coefficients") if isinstance(known, Known) else None
    for psi in psis:
        if not vector or psi.function or psi.arguments[0] not in vector.labels:
            raise ValueError(
                f"A list psi must name coefficients of a regression, but {psi.name!r} is not one. "
                "Ask about it alone."
            )
    return coefficients_law(cast("Known", known).law, [psi.arguments[0] for psi in psis])


def joint_measure(prior: Law, posterior: Law, point: Array) -> Measure:
    """Measure it from their exact joint laws. The ratio is exact, and its strength simulated."""
    log = posterior.logpdf(point) - prior.logpdf(point)
    draws = posterior.draw((DRAWS * (5 if len(point) <= 10 else 1),), fixed())
    no_greater = posterior.logpdf(draws) - prior.logpdf(draws) <= log + 1e-9
    if (count := no_greater.sum()) >= ENOUGH:
        share = mean_of(no_greater)
        return Measure(log, Estimate(np.minimum(share, np.exp(log)), share.mcse), np.exp(log))
    return Measure.without_strength(log, at_most(count) / len(draws))
