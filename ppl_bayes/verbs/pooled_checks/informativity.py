"""The weak informativity of other priors on mu and tau, averaged over simulated sets of groups."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from ...families.family import Family
from ...laws.univariate import Univariate
from ...numerics import Array, Numbers
from ...numerics.batches import Summary, joined
from ...numerics.estimate import Estimate, fixed, mcse_of
from ...updates.pooling.groups import distinct_groups
from ...updates.pooling.hyper import Hyper
from ...updates.pooling.pool import Pool
from ...updates.pooling.split import Split
from ..informativity import Degrees, degree
from .priors import PriorCheck
from .replicates import Replicable

_SETS = 8


def degrees(
    family: Family[Any], base: Sequence[Split], other: Sequence[Split], sizes: Array, level: float
) -> Degrees:
    """Give the degrees of tau and of mu. Each pair of priors is that of mu, then that of tau."""
    (mu, tau), (other_mu, other_tau) = base, other
    each: dict[Hashable, list[Numbers]] = {"tau": [], "mu": []}
    for s in _simulated(family, mu.prior, tau.prior, sizes):
        # Both priors are checked on one fit, so that its groups are integrated once.
        pool = Pool(Hyper.of(distinct_groups(family, s)[0], mu, tau))
        check = PriorCheck(Replicable(family, pool, lambda _: None), tau)
        if other_tau is tau:  # the check of tau is then the same under both
            first, second = check.of_mu(mu.prior), check.of_mu(other_mu.prior)
            each["tau"] += [0.0] * (pool.informative > 1)
        else:
            first = check.of_both(mu.prior)
            second = PriorCheck(check.fit, other_tau).of_both(other_mu.prior)
        for name in (name for name in first if first[name].usable):
            each[name].append(degree(name, first[name], second[name], level))
    return {name: _mean(own) for name, own in each.items() if own}


def _simulated(
    family: Family[Any], mu: Univariate, tau: Univariate, sizes: Array
) -> Iterator[Summary]:
    """Draw the summaries of some sets of groups from a hierarchical prior, stratified by tau."""
    rng, parameter = fixed(1), family.parameters[0]
    shares = (np.arange(_SETS) + 0.5) / _SETS
    for centre, spread in zip(mu.ppf(rng.permutation(shares)), tau.ppf(shares), strict=True):
        u = rng.normal(centre, spread, (len(sizes), 1))
        effects = parameter.link.inverse(u if parameter.link.is_identity else np.clip(u, -20, 20))
        each = [
            family.draw_summaries(parameter.restated(parameter.name, effect), size, rng)
            for effect, size in zip(effects, sizes, strict=True)
        ]
        yield joined(each)


def _mean(each: Sequence[Numbers]) -> Estimate:
    """Average degrees whose own errors do not average out, as their checks share a seed."""
    values = np.array(each, float)
    between = values.std(ddof=1) / np.sqrt(len(each)) if len(each) > 1 else 0.0
    return Estimate(values.mean(), np.hypot(between, np.mean(list(map(mcse_of, each)))))
