"""The prior check: the spread of the groups' estimates among replicates, and then their centre.

The spread is replicated around the data's own centre, and the centre with the data's own spread.
So neither prior is blamed for the other's fault, and a vague one hides none.

Under a vague prior most replicates of counts are all or none, and their estimates pile up at two
ends, beside which any real data would look rare. So a conflict must also show
among replicates whose estimates have normal errors. That can only lower the level.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ...families.capabilities import Discrepancy, Parabolic
from ...laws.draws.draws import Draws
from ...laws.formulas.continuous import Normal
from ...laws.univariate import Univariate
from ...numerics import Array
from ...numerics.estimate import fixed
from ...updates.pooling.pool import Pool
from ...updates.pooling.split import Split
from ..explanations import advice_on, expected, scale_in_words
from .replicates import REPLICATES, Replicable

_NAMES = "spread of the groups' estimates", "centre of the groups' estimates"
_BOUNDS = (0, np.inf), (-np.inf, np.inf)
_MOST_ESTIMATES = 400_000
_MOST_GROUPS = 400  # more would add no power


def prior_conflicts(fit: Replicable) -> dict[str, Discrepancy]:
    """Give the discrepancies of tau and of mu."""
    hyper, own, rng = fit.pool.hyper, fit.own, fixed()
    groups = np.repeat(own.everyone, (hyper.groups.counts * own.informative).astype(int))
    if not groups.size:
        return dict.fromkeys(("tau", "mu"), Discrepancy.lacking("there are no data"))
    note = f"on {_MOST_GROUPS:,} groups taken at random" * (len(groups) > _MOST_GROUPS)
    groups, free = rng.permutation(groups)[:_MOST_GROUPS], _with_any_mu(fit)
    count = min(REPLICATES, _MOST_ESTIMATES // len(groups))

    estimate, precision = (v[groups] for v in own.curves)
    observed = _spread_and_centre(estimate, precision)
    scale = scale_in_words(fit.pool.link)

    def located(which: int, mu: Array, tau: Univariate) -> Discrepancy:
        effects = rng.normal(mu, np.minimum(tau.draw((count,), rng), 1e100), (len(groups), count))
        noise = rng.normal(0, precision[:, None] ** -0.5, effects.shape)
        plain = _spread_and_centre(effects + noise, precision[:, None] + 0 * noise)[which]
        laws = [Draws.of(plain, _BOUNDS[which])]
        if not isinstance(fit.family, Parabolic):
            pairs = zip(groups.tolist(), effects, strict=True)
            curves = np.stack([fit.replicated(group, u, rng) for group, u in pairs], axis=1)
            laws.append(Draws.of(_spread_and_centre(*curves)[which], _BOUNDS[which]))
        law = max(laws, key=lambda law: float(law.p_value(observed[which])))
        value, name = observed[which], _NAMES[which]
        finding = partial(expected, "The prior", name + scale, law, value)
        advice = partial(advice_on, ("tau", "mu")[which], (hyper.tau, hyper.mu)[which].prior, value)
        return Discrepancy(
            law, value, name, note=note, finding=finding, advice=advice, among=tuple(laws)
        )

    of_tau = Discrepancy.lacking("it needs two groups")
    if len(groups) > 1:
        of_tau = located(0, free.mu.median(), hyper.tau.prior)
    return {"tau": of_tau, "mu": located(1, hyper.mu.prior.draw((count,), rng), free.hyper.tau_law)}


def _with_any_mu(fit: Replicable) -> Pool:
    """Give the posterior under a prior on mu that is far wider than the data's range."""
    estimate, precision = (v[fit.own.informative] for v in fit.own.curves)
    wide = Normal(np.median(estimate), 10 * (np.ptp(estimate) + precision.min() ** -0.5))
    return Pool(replace(fit.pool.hyper, mu=Split.of(wide)))


def _spread_and_centre(estimate: Array, precision: Array) -> Array:
    """Give the weighted standard deviation and mean of some estimates, along the first axis.

    The weights allow for the spread that a first pass finds (DerSimonian and Laird, 1986).
    """
    weights = precision
    for _ in range(2):
        shares = weights / weights.sum(axis=0)
        centre = np.sum(shares * estimate, axis=0)
        free = np.sum(shares * (1 - shares), axis=0)
        variance = np.sum(shares * (estimate - centre) ** 2, axis=0) / free
        excess = np.fmax(variance - (len(estimate) - 1) / weights.sum(axis=0) / free, 0.0)
        weights = precision / (1 + precision * excess)
    return np.array([np.sqrt(variance), centre])
