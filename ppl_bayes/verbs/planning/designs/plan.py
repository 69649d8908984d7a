"""A design's arms, looks and rules, and the chances of how it ends."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ....families.capabilities import OneStatistic
from ....families.family import Family
from ....laws.law import Improper
from ....numerics import Array
from ....numerics.rules import SIZE
from .arm import Arm
from .claim import Claim
from .rule import Rule
from .statistic import Statistic

SUCCESS, FUTILITY, NEITHER = range(3)
"""What a look may conclude."""


def counts_observations(family: Family[Any]) -> bool:
    """Say whether an arm's size is a whole number, and not an exposure."""
    return not isinstance(family, OneStatistic) or family.size_rule is SIZE


@dataclass(frozen=True, eq=False)
class Plan:
    """At each look the trial stops if every rule of success holds, or else every one of futility.

    ``sizes`` has a row for each look, with each arm's size so far.
    """

    arms: tuple[Arm, ...]
    sizes: Array
    success: tuple[Rule, ...]
    futility: tuple[Rule, ...] = ()

    @property
    def rules(self) -> tuple[Rule, ...]:
        """All its rules, those of success first."""
        return self.success + self.futility

    def rules_at(self, look: int) -> list[Rule]:
        """Give the same as they stand at one look."""
        return [rule.before_last(len(self.sizes) - 1 - look) for rule in self.rules]

    @property
    def due(self) -> bool:
        """Whether its first look takes no more data, as when interim data have just reached it."""
        return not self.sizes[0].any()

    @property
    def proper(self) -> bool:
        """Whether every arm has a proper prior."""
        return not any(isinstance(arm.study.law, Improper) for arm in self.arms)

    @property
    def exact(self) -> bool:
        """Whether one statistic from each arm decides every look."""
        return bool(self.arms[0].study.exact) and all(rule.claim.exact for rule in self.rules)

    @property
    def statistics(self) -> list[Statistic]:
        """Those statistics."""
        return [arm.statistic for arm in self.arms]

    @property
    def summable(self) -> bool:
        """Whether its chances can be summed: counts against times make a boundary of all jumps."""
        return self.exact and self.statistics[0].counts <= self.statistics[-1].counts

    @property
    def counts(self) -> bool:
        """Whether those statistics are whole numbers."""
        return self.exact and all(own.counts for own in self.statistics)

    def resized(self, sizes: Array) -> Self:
        """Give the same design with other sizes."""
        return replace(self, sizes=np.reshape(sizes, (-1, len(self.arms))))

    def demanding(self, prob: float) -> Self:
        """Give the same design with another probability in its first rule of success."""
        return replace(self, success=(self.success[0].demanding(prob), *self.success[1:]))

    def for_power(self) -> Self:
        """Give the same design with no futility at the last look, where it takes no success."""
        before = len(self.sizes) - 1
        rules = (Rule(claim, 1.0, earlier or (p,) * before) for claim, p, earlier in self.futility)
        return replace(self, futility=tuple(rules))

    def rest(self, arms: tuple[Arm, ...], sizes: Array) -> Self:
        """Give its last looks, for arms that have other priors and these sizes still to come."""

        def moved(rule: Rule) -> Rule:
            claim = Claim.about(arms, rule.claim.psi, rule.claim.event)
            return rule._replace(claim=claim)

        success, futility = (tuple(map(moved, own)) for own in (self.success, self.futility))
        return replace(self, arms=arms, sizes=sizes, success=success, futility=futility)

    def decisions(self, holds: list[Array]) -> Array:
        """Give what a look concludes, from whether each of ``rules`` holds."""
        success = np.all(holds[: len(self.success)], axis=0)
        futility = np.all(holds[len(self.success) :], axis=0) & bool(self.futility)
        return np.where(success, SUCCESS, np.where(futility, FUTILITY, NEITHER))


class Outcomes(NamedTuple):
    """The chances of stopping, with axes (decision, look, truth), for success and for futility.

    ``trials`` says for each truth how many were simulated; it is infinite where none had to be.
    """

    stops: Array
    trials: Array

    @property
    def power(self) -> Array:
        """The chance of success at any look."""
        return np.minimum(self.stops[SUCCESS].sum(axis=0), 1.0)

    def error(self, chances: Array) -> Array:
        """Give the Monte Carlo error of some chances. If no trials differ, it is one's worth."""
        error = np.sqrt(np.maximum(chances * (1 - chances), 0) / self.trials)
        return np.where(error > 1e-7, error, 1 / self.trials)

    def size(self, totals: Array) -> tuple[Array, Array]:
        """Give the expected size and its Monte Carlo error, from the total size at each look."""
        early, saved = self.stops[:, :-1].sum(axis=0), totals[-1] - totals[:-1]
        mean = saved @ early
        return totals[-1] - mean, np.sqrt(np.maximum(saved**2 @ early - mean**2, 0) / self.trials)
