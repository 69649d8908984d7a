"""The prior check: the spread of the groups' estimates among replicates, and then their centre.

The spread is replicated around the data's own centre, and the centre with the data's own spread.
So neither prior is blamed for the other's fault, and a vague one hides none.

Under a vague prior most replicates of counts are all or none, and their estimates pile up at two
ends, beside which any real data would look rare. So a conflict must also show
among replicates whose estimates have normal errors. That can only lower the level.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.random import Generator

from ...families.capabilities import Discrepancy, Parabolic
from ...laws.draws.draws import Draws, Symmetric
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
_NO_DATA = "there are no data"
_MOST_ESTIMATES = 400_000
_MOST_GROUPS = 400  # more would add no power


def prior_conflicts(fit: Replicable) -> dict[str, Discrepancy]:
    """Give the discrepancies of tau and of mu."""
    return PriorCheck(fit, fit.pool.hyper.tau).of_both(fit.pool.hyper.mu.prior)


@dataclass(frozen=True, eq=False)
class PriorCheck:
    """A fit's groups under a prior on tau. The fit's own priors play no part."""

    fit: Replicable
    tau: Split

    @cached_property
    def _groups(self) -> Array:
        own, counts = self.fit.own, self.fit.pool.hyper.groups.counts
        return np.repeat(own.everyone, (counts * own.informative).astype(int))

    @cached_property
    def _free(self) -> Pool:
        """The posterior under a prior on mu that is far wider than the data's range."""
        estimate, precision = (v[self.fit.own.informative] for v in self.fit.own.curves)
        wide = Normal(np.median(estimate), 10 * (np.ptp(estimate) + precision.min() ** -0.5))
        return Pool(replace(self.fit.pool.hyper, mu=Split.of(wide), tau=self.tau))

    def of_both(self, mu: Univariate) -> dict[str, Discrepancy]:
        """Give the discrepancies of tau, and of a prior on mu."""
        groups, rng = self._shuffled()
        of_tau = Discrepancy.lacking("it needs two groups" if groups.size else _NO_DATA)
        if len(groups) > 1:
            centre, prior = self._free.mu.median(), self.tau.prior
            of_tau = self._located(0, prior, groups, centre, prior, rng)
        return {"tau": of_tau, "mu": self._of_mu(mu, groups, rng)}

    def of_mu(self, mu: Univariate) -> dict[str, Discrepancy]:
        """Give that of a prior on mu alone."""
        return {"mu": self._of_mu(mu, *self._shuffled())}

    def _shuffled(self) -> tuple[Array, Generator]:
        rng = fixed()
        return rng.permutation(self._groups)[:_MOST_GROUPS], rng

    def _of_mu(self, prior: Univariate, groups: Array, rng: Generator) -> Discrepancy:
        if not groups.size:
            return Discrepancy.lacking(_NO_DATA)
        mu = prior.draw((_replicates(groups),), rng)
        return self._located(1, prior, groups, mu, self._free.hyper.tau_law, rng)

    def _located(
        self,
        which: int,
        prior: Univariate,
        groups: Array,
        mu: Array,
        tau: Univariate,
        rng: Generator,
    ) -> Discrepancy:
        """Rank the spread (0) or the centre (1) among replicates, as the check of a prior."""
        fit, count = self.fit, _replicates(groups)
        estimate, precision = (v[groups] for v in fit.own.curves)
        effects = rng.normal(mu, np.minimum(tau.draw((count,), rng), 1e100), (len(groups), count))
        noise = rng.normal(0, precision[:, None] ** -0.5, effects.shape)
        curves = [(effects + noise, precision[:, None])]
        if not isinstance(fit.family, Parabolic):
            curves.append(fit.replicated(groups, effects, rng))
        laws = tuple(Draws.of(_spread_and_centre(*own)[which], _BOUNDS[which]) for own in curves)
        if which and isinstance(prior, Normal):  # normal errors keep its shape
            laws = replace(Symmetric.of(laws[0].values), middle=float(prior.mu)), *laws[1:]
        value, name = _spread_and_centre(estimate, precision)[which], _NAMES[which]
        law = max(laws, key=lambda law: float(law.p_value(value)))
        note = f"on {_MOST_GROUPS:,} groups taken at random" * (len(self._groups) > _MOST_GROUPS)
        finding = partial(expected, "The prior", name + scale_in_words(fit.pool.link), law, value)
        advice = partial(advice_on, ("tau", "mu")[which], prior, value)
        return Discrepancy(law, value, name, note=note, finding=finding, advice=advice, among=laws)


def _replicates(groups: Array) -> int:
    return min(REPLICATES, _MOST_ESTIMATES // len(groups))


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
