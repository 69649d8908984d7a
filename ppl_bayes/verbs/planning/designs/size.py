"""The least size that gives a design its power."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ....laws.law import Law
from ....numerics import Array
from ....numerics.crossings import crossing
from ....numerics.rules import BadMember
from ....numerics.text import chance
from .chances import Chances, excess_over
from .limits import ruled_out
from .plan import Plan, counts_observations
from .scenario import Scenario
from .summed import ROUGH_ERROR, prepare

LARGEST = 100_000
"""Observations in one arm. An exposure has no units of its own, and so no such limit."""
_LARGEST_EXPOSURE = 1e12
_RUN = 20  # for counts, how many further steps must reach the power too
_FEW = 200  # observations beyond those first stated, by which any posterior should be proper
_MOST_PROBES = 400
_USUAL = 32  # in an arm, where a simulated search starts
_COARSEST = 10  # the most that one step may add to the smaller arm


def sample_size(plan: Plan, truths: Sequence[Scenario], target: float) -> Plan:
    """Give the least design in proportion whose power reaches a target at all the truths."""
    search = _Search(plan, truths, target)
    steps = search.reaching(1, 1 if plan.summable else search.start())
    if not (plan.summable and any(own.counts for own in plan.statistics)):
        return search.at(steps)
    while (short := search.last_short(steps)) is not None:
        steps = search.reaching(short + 1, short + 1)
    return search.at(search.earliest(steps))


@dataclass(frozen=True, eq=False)
class _Search:
    """A design at each multiple of its least step, with the least power among the truths."""

    plan: Plan
    truths: Sequence[Scenario]
    target: float
    powers: dict[int, float] = field(default_factory=dict)

    @cached_property
    def step(self) -> Array:
        """The sizes at the first step: in exact proportion, unless that would be too coarse."""
        sizes = self.plan.sizes
        smaller = sizes[-1][sizes[-1] > 0].min()
        common = np.gcd.reduce(sizes.astype(int).ravel()) if np.all(sizes % 1 == 0) else 0
        return sizes / (common if common and smaller / common <= _COARSEST else smaller)

    @cached_property
    def whole(self) -> bool:
        """Whether the sizes count observations, and are not exposures."""
        return all(counts_observations(arm.study.family) for arm in self.plan.arms)

    def at(self, steps: int) -> Plan:
        sizes = steps * self.step
        return self.plan.resized(np.ceil(sizes - 1e-9) if self.whole else sizes)

    def power(self, *steps: int) -> Array:
        if new := {m: self.at(m).for_power() for m in steps if m not in self.powers}:
            prepare(list(new.values()), self.truths)
            self.powers.update({m: self._least_power(plan) for m, plan in new.items()})
        return np.array([self.powers[m] for m in steps])

    def enough(self, steps: int) -> bool:
        return bool(self.power(steps)[0] >= self.target)

    def _least_power(self, plan: Plan) -> float:
        if not np.diff(plan.sizes, axis=0).any(axis=1).all():  # rounding has merged two looks
            return 0.0
        try:
            power = Chances(self.truths, rough=True).of(plan).power.min()
            if plan.summable and abs(power - self.target) < ROUGH_ERROR:
                power = Chances(self.truths).of(plan).power.min()
        except BadMember:  # under the reference prior, so few data may leave no posterior
            if plan.proper or plan.sizes.sum() >= self.plan.sizes.sum() + _FEW:
                raise
            return 0.0
        return float(power)

    def start(self) -> int:
        """Give a step that is short, or else 1. The least trials are the dearest to simulate."""
        steps = max(int(_USUAL / self.step.max()), 1)
        while steps > 1 and self.enough(steps):
            steps //= 2
        return steps

    def reaching(self, least: int, first: int) -> int:
        """Find a step from ``least`` on that reaches the target, where the one before does not."""
        most = int((LARGEST if self.whole else _LARGEST_EXPOSURE) / self.step.max() + 1e-9)
        low, high = least - 1, first
        while high > most or not self.enough(high):
            if high >= most:
                raise ValueError(self._out_of_reach(most))
            onward = least + 5 * (high - least + 1)
            if low >= least and 1e-3 < self.powers[low] < self.powers[high]:
                onward = int(np.clip(1.04 * self._guess(low, high), 1.1 * high, onward))
            low, high = high, min(max(onward, high + 1), most)
        return self._between(low, high)

    def _out_of_reach(self, most: int) -> str:
        best = max(self.powers.values())
        advice = "Ask for less, loosen the rule, or assume a larger effect."
        if any(truth.at is None or isinstance(truth.at, Law) for truth in self.truths):
            advice += " Under a distribution, no size exceeds its chance of a real effect."
        return (
            f"No size up to {self.at(most).sizes.max():,.0f} an arm reaches power={self.target:g}: "
            f"the greatest found is {chance(best)}. {ruled_out(self.plan) or advice}"
        )

    def _guess(self, low: int, high: int) -> float:
        """Say where the target is reached if the power's normal score is a line in √n."""
        first, second = excess_over(self.power(low, high), self.target)
        return float((low**0.5 + (high**0.5 - low**0.5) * first / (first - second)) ** 2)

    def _between(self, low: int, high: int) -> int:
        """Find where the power rises to the target, between a step that is short and one not."""
        if high - low == 1:
            return high

        def excess(steps: Array, _: object = None) -> Array:
            powers = self.power(*map(int, steps))
            return excess_over(powers, self.target) + np.where(powers >= self.target, 1e-12, -1e-12)

        step = (high - low) / np.diff(excess(np.array([low, high])))
        start, first, last = np.array([[self._guess(low, high)], [low], [high]])
        return int(crossing(excess, start, step, (first, last), whole=True)[0]) + 1

    # For counts, whose power is saw-toothed.

    def last_short(self, steps: int) -> int | None:
        """Give the last step that falls short, from this one to the end of its run."""
        short = np.flatnonzero(self.power(*range(steps, steps + _RUN + 1)) < self.target)
        return steps + int(short[-1]) if short.size else None

    def earliest(self, steps: int) -> int:
        """Look back for an earlier run that has the power, since one long tooth may hold it all."""
        stride, probes = max(_RUN + 1, steps // _MOST_PROBES), [steps - 1]
        while probes[-1] > stride and self._within_a_tooth(probes[-1]):
            probes.append(probes[-1] - stride)
        for probe in (m for m in reversed(probes) if m and self.enough(m)):
            failed = max((m for m in self.powers if m < probe and not self.enough(m)), default=0)
            start = self._between(failed, probe) if failed else 1
            while start <= probe:
                if (short := self.last_short(start)) is None:
                    return start
                start = short + 1
        return steps

    def _within_a_tooth(self, steps: int) -> bool:
        """Say whether the power falls short by less than about the greatest mass of one count."""
        pairs = zip(self.truths, self.at(steps).sizes[-1], strict=True)
        spread = np.max([np.min(truth.statistic(size).std()) for truth, size in pairs if size])
        return bool(self.power(steps)[0] > self.target - 0.5 / np.fmax(spread, 0.5))
