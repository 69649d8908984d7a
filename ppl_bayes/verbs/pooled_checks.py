"""A hierarchical model's checks: each group against the others, and all against the priors."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from ..families.capabilities import Discrepancy, OneStatistic
from ..families.family import Family
from ..families.sample import Columns
from ..laws.built.compound import Compound
from ..laws.draws.draws import Draws
from ..laws.formulas.continuous import Normal
from ..laws.level_sets.ordering import Line, Ordering
from ..laws.univariate import Ends, Univariate
from ..numerics import Array, scalar
from ..numerics.batches import Batched, Summary, chunks, lead, rebuilt, rows_of
from ..numerics.estimate import fixed
from ..numerics.progress import progress_bar
from ..updates.pooling.groups import OwnLikelihoods
from ..updates.pooling.pool import Pool
from ..updates.pooling.split import Split
from ..updates.predictive import predictive
from .checks import judge

_SCORES = np.array([0.3, 0.6, 1.0, 1.4, 1.9, 2.5, 3.3, 4.2])
_LEVELS = special.ndtr(np.concatenate([-_SCORES[::-1], [0.0], _SCORES]))
_LADDER = np.array([[0.5], [1.0], [2.0], [4.0], [10.0]])
_PLAIN = 1e-5  # a smaller p-value needs the tails, and is found for its group alone
_MOST_COUNTED = 1e13  # beyond this, floats cannot resolve a count's likelihood
_AT_ONCE = 256  # groups
_MOST_LAWS = 12
_REPLICATES = 4000
_MOST_ESTIMATES = 400_000
_MOST_CHECKED = 400  # groups whose spread is replicated; more would add no power


class _Sampling(Batched):
    """Maps effects to the laws of their groups' statistics."""

    family: OneStatistic[Any]
    size: Array

    def __call__(self, effect: Array) -> Univariate:
        return self.family.law_at(effect, self.size)

    def best(self, t: Array) -> Array:
        """Give the effect that fits each of a row of statistics best. They cycle over the batch."""
        sizes = np.resize(self.size, t.shape)
        return self.family.best(self.family.summaries_at(t, sizes))[:, None]


class _Statistics(Compound):
    """The laws of a row of groups' statistics. Only if ``far`` do p-values look in the tails."""

    given: _Sampling
    far: bool

    @cached_property
    def typical(self) -> Univariate:
        """The statistics' laws at their effects' medians."""
        return self.given(self.mixing.rough_ppf(np.full(self.batch_shape, 0.5)))

    @cached_property
    def support(self) -> Ends:
        return self.typical.support

    @cached_property
    def near(self) -> Array:
        levels = lead(_LEVELS, 1)
        effects = np.clip(self.mixing.rough_ppf(levels), *self.mixing.link.inside(1e-100))
        return self.given(effects).rough_ppf(levels)

    def bulk(self) -> tuple[Array, Array]:
        low, middle, high = self.near[[5, len(_SCORES), -6]]
        return middle, (high - low) / 2

    def _opposite(self, y: Array) -> Array:
        """Give rows of points that lead out along the tail in which y does not lie."""
        link, middle = self.mixing.link, self.mixing.rough_ppf(np.full(self.batch_shape, 0.5))
        best = np.clip(self.given.best(y)[:, 0], *link.inside(1e-15 * np.abs(middle).min()))
        u = link.forward(middle) + (link.forward(middle) - link.forward(best)) * _LADDER
        return self.given(np.clip(link.inverse(u), *link.inside(1e-100))).rough_ppf(scalar(0.5))

    def p_value(self, y: Array) -> Array:
        # Knots on both sides of the observed value show which way the density slopes there.
        step = 1.0 if self.integer else 1e-4 * np.minimum(self.bulk()[1], self.warp.slope(y))
        ends = self.near[[0, -1]] + step * np.array([[1.0], [-1.0]])
        knots = rows_of([self.near, ends, y + step * lead(np.arange(-1.0, 2), 1)])
        low, high = self.inside() if self.far else self.near[[0, -1]]
        high = np.minimum(high, np.maximum(10 * y, _MOST_COUNTED)) if self.integer else high
        knots = np.sort(
            np.clip(rows_of([knots, self._opposite(y)]) if self.far else knots, low, high), axis=0
        )
        line = Line(self, self.logpdf, knots, noise=self.mixing.noise / 100)
        p = Ordering(line).at_most(self.logpdf(np.clip(y, low, high)))
        return np.where((y < low) | (y > high), 0.0, p)


@dataclass(frozen=True, eq=False)
class PooledChecks:
    """A pool, with its family. ``columns`` gives one group's observations, by its number there."""

    family: Family[Any]
    pool: Pool
    columns: Callable[[int], Columns | None]

    @property
    def _own(self) -> OwnLikelihoods:
        return self.pool.hyper.groups.own

    def _summaries(self, groups: Array | int) -> Summary:
        return rebuilt(self._own.summary, (v[groups] for v in self._own.summary))

    def _replicated(self, group: int, effects: Array, rng: Generator) -> tuple[Array, Array]:
        """Give the estimate and its precision in a replicate of one group at each effect."""
        at = self.family.parameters[0].restated(self.family.parameters[0].name, effects)
        drawn = self.family.redraw(at, self._summaries(group), self.columns(group), rng)
        return OwnLikelihoods(self.family, drawn).curves

    def _within_reach(self, u: Array) -> Array:
        """Give the effects at some links, short of where no data could tell them apart."""
        link, middle = self.pool.link, np.median(self._own.curves[0][self._own.informative])
        return u if link.is_identity else link.inverse(np.clip(u, middle - 20, middle + 20))

    # The model.

    def _located(self, group: int, p_value: Array) -> Discrepancy:
        """Locate one group's statistic in the law that all the others give it."""
        own, groups = self._own, self.pool.hyper.groups
        if not own.informative[group]:
            return Discrepancy.lacking("the group has no data")
        if groups.counts @ own.informative < 2:
            return Discrepancy.lacking("it needs another group")
        others = self.pool.from_others(row := np.array([group]))
        if not isinstance(family := self.family, OneStatistic):
            return self._by_simulation(group, others.take((1,), 0))
        for far in False, True:
            if not p_value > _PLAIN:
                p_value = self._together(family, row, others, far)[0]
        statistic, size = family.statistic(self._summaries(group))
        law = predictive(family, others.take((1,), 0), np.where(size > 0, size, 1.0)[()])
        return Discrepancy(law, statistic, family.statistic_name, p_value=p_value)

    def _by_simulation(self, group: int, others: Univariate) -> Discrepancy:
        """Rank its estimate among replicates: more of them, if the level that it shares needs it."""
        estimate, groups = self._own.curves[0][group], self.pool.hyper.groups.counts.sum()
        for count in _REPLICATES, int(np.clip(200 * groups, 2e4, 2e5)):
            u = self.pool.link.forward(others.draw((count,), rng := fixed(group)))
            law = Draws.of(self._replicated(group, self._within_reach(u), rng)[0])
            if law.p_value(estimate) > 0.01:
                break
        return Discrepancy(law, estimate, "estimate, on the link's scale")

    def _together(
        self, family: OneStatistic[Any], groups: Array, effects: Univariate, far: bool
    ) -> Array:
        """Give the p-values of a row of groups' statistics, given the laws of their effects."""

        def statistics(size: Array) -> Univariate:
            sampling = _Sampling(family, np.broadcast_to(size, groups.shape))
            return _Statistics(effects, sampling, sampling.best, far)

        (found,) = family.conflicts(self._summaries(groups), statistics).values()
        return judge(found).p_value

    def of_groups(self) -> Iterator[tuple[int, Discrepancy]]:
        """Locate every group, in any order. Of many, only the most surprising get a law each."""
        counts, informative = self.pool.hyper.groups.counts, self._own.informative
        p_values = np.zeros(len(counts))
        if isinstance(self.family, OneStatistic) and counts @ informative > 1:
            rows = np.flatnonzero(self.pool.lattice.left_out[1] & informative)
            for run in progress_bar(chunks(rows.shape, _AT_ONCE), "Checking the groups"):
                effects = self.pool.left_out(some := rows[run])
                p_values[some] = self._together(self.family, some, effects, far=False)
        order = np.argsort(p_values[:-1])
        alone = max(_MOST_LAWS, np.sum(p_values[:-1] <= _PLAIN))
        for group in progress_bar(order[:alone].tolist(), "Checking the least likely groups"):
            yield group, self._located(group, p_values[group])
        for group in order[alone:].tolist():
            yield group, Discrepancy(p_value=p_values[group])

    # The priors.

    @cached_property
    def _free(self) -> Pool:
        """The posterior under a prior on mu that is far wider than the data's range."""
        estimate, precision = (v[self._own.informative] for v in self._own.curves)
        width = 10 * (np.ptp(estimate) + precision.min() ** -0.5)
        wide = Normal(np.median(estimate), width)
        return Pool(replace(self.pool.hyper, mu=Split.of(wide)))

    def _statistics(self, groups: Array, mu: Array, tau: Array, rng: Generator) -> Array:
        """Give the spread and the centre of replicates of some groups, at each (mu, tau)."""
        effects = self._within_reach(rng.normal(mu, tau, (len(groups), len(tau))))
        curves = [
            self._replicated(g, own, rng) for g, own in zip(groups.tolist(), effects, strict=True)
        ]
        return _spread_and_centre(*np.stack(curves, axis=1))

    def of_priors(self) -> dict[str, Discrepancy]:
        """Rank the spread of the groups' estimates among replicates, and then their centre.

        The spread is replicated around the data's own centre, and the centre with the data's own
        spread. So neither prior is blamed for the other's fault, and a vague one hides none.
        """
        hyper, own, rng = self.pool.hyper, self._own, fixed()
        groups = np.repeat(own.everyone, (hyper.groups.counts * own.informative).astype(int))
        if not groups.size:
            return dict.fromkeys(("tau", "mu"), Discrepancy.lacking("there are no data"))
        note = f"on {_MOST_CHECKED:,} groups taken at random" * (len(groups) > _MOST_CHECKED)
        groups = rng.permutation(groups)[:_MOST_CHECKED]
        count = min(_REPLICATES, _MOST_ESTIMATES // len(groups))
        spread, centre = _spread_and_centre(*(v[groups] for v in own.curves))
        found = {"tau": Discrepancy.lacking("it needs two groups")}
        if len(groups) > 1:
            taus = np.minimum(hyper.tau.prior.draw((count,), rng), 1e100)
            spreads = self._statistics(groups, self._free.mu.rough_ppf(scalar(0.5)), taus, rng)[0]
            name = "spread of the groups' estimates"
            found["tau"] = Discrepancy(Draws.of(spreads, (0, np.inf)), spread, name, note=note)
        mus, taus = hyper.mu.prior.draw((count,), rng), self._free.hyper.tau_law.draw((count,), rng)
        centres = self._statistics(groups, mus, np.minimum(taus, 1e100), rng)[1]
        name = "centre of the groups' estimates"
        return found | {"mu": Discrepancy(Draws.of(centres), centre, name, note=note)}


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
