"""The least size that gives a design its power."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ....laws.law import Improper
from ....numerics import Array
from ....numerics.crossings import crossing
from ....numerics.rules import SIZE, BadMember
from ....numerics.text import chance
from .chances import Chances, excess_over
from .plan import Plan
from .scenario import Scenario
from .summed import ROUGH_ERROR, prepare

LARGEST = 100_000
"""Observations in one arm. An exposure has no units of its own, and so no such limit."""
_LARGEST_EXPOSURE = 1e12
RUN = 20
"""For counts, how many further steps must reach the power too."""
_FEW = 200  # observations beyond those first stated, by which any posterior should be proper
_MOST_PROBES = 400
_COARSEST = 10  # the most that one step may add to the smaller arm


def whole_sizes(plan: Plan) -> bool:
    """Say whether a design's sizes count observations, and are not exposures."""
    return all(not arm.study.exact or arm.study.exact.size_rule is SIZE for arm in plan.arms)


@dataclass(frozen=True, eq=False)
class _Sizes:
    """A design at each multiple of its least step, with the least power among the truths."""

    plan: Plan
    truths: Sequence[Scenario]
    target: float
    powers: dict[int, float] = field(default_factory=dict)

    @property
    def step(self) -> Array:
        """The sizes at the first step: in exact proportion, unless that would be too coarse."""
        sizes = self.plan.sizes
        smaller = sizes[-1][sizes[-1] > 0].min()
        common = np.gcd.reduce(sizes.astype(int).ravel()) if np.all(sizes % 1 == 0) else 0
        return sizes / (common if common and smaller / common <= _COARSEST else smaller)

    def at(self, steps: int) -> Plan:
        sizes = steps * self.step
        return self.plan.resized(np.ceil(sizes - 1e-9) if whole_sizes(self.plan) else sizes)

    def power(self, steps: Sequence[int]) -> Array:
        if new := {m: self.at(m).for_power() for m in steps if m not in self.powers}:
            prepare(list(new.values()), self.truths)
            self.powers.update({m: self._least_power(plan) for m, plan in new.items()})
        return np.array([self.powers[m] for m in steps])

    def _least_power(self, plan: Plan) -> float:
        if not np.diff(plan.sizes, axis=0).any(axis=1).all():  # rounding has merged two looks
            return 0.0
        try:
            power = Chances(self.truths, rough=True).of(plan).power.min()
            if plan.summable and abs(power - self.target) < ROUGH_ERROR:
                power = Chances(self.truths).of(plan).power.min()
            return float(power)
        except BadMember:  # under the reference prior, so few data may leave no posterior
            improper = any(isinstance(arm.study.law, Improper) for arm in plan.arms)
            if improper and plan.sizes.sum() < self.plan.sizes.sum() + _FEW:
                return 0.0
            raise

    def tooth(self, steps: int) -> float:
        """Bound how far the power can fall back: by about the greatest mass of one count."""
        pairs = zip(self.truths, self.at(steps).sizes[-1], strict=True)
        spreads = [np.min(truth.statistic(size).std()) for truth, size in pairs if size]
        return float(0.5 / np.fmax(np.max(spreads), 0.5))


def sample_size(plan: Plan, truths: Sequence[Scenario], target: float) -> Plan:
    """Give the least design in proportion whose power reaches a target at all the truths."""
    sizes = _Sizes(plan, truths, target)
    most = int((LARGEST if whole_sizes(plan) else _LARGEST_EXPOSURE) / sizes.step.max() + 1e-9)
    run = RUN if plan.summable and any(own.counts for own in plan.statistics) else 0
    steps = 1
    while True:
        steps = _reaching(sizes, steps, most, target)
        if (short := _last_short(sizes, steps, run, target)) is None:
            break
        steps = short + 1
    return sizes.at(_earliest(sizes, steps, target) if run else steps)


def _earliest(sizes: _Sizes, steps: int, target: float) -> int:
    """Look back for an earlier run that has the power, since one long tooth may hold it all."""
    stride, probes = max(RUN + 1, steps // _MOST_PROBES), [steps - 1]
    while probes[-1] > stride and sizes.power(probes[-1:])[0] > target - sizes.tooth(probes[-1]):
        probes.append(probes[-1] - stride)
    for probe in (m for m in reversed(probes) if m and sizes.power([m])[0] >= target):
        failed = max(
            (m for m, own in sizes.powers.items() if m < probe and own < target), default=0
        )
        start = _between(sizes, failed, probe, target) if failed else 1
        while start <= probe:
            if (short := _last_short(sizes, start, RUN, target)) is None:
                return start
            start = short + 1
    return steps


def _last_short(sizes: _Sizes, steps: int, run: int, target: float) -> int | None:
    """Give the last step that falls short, from this one to the end of its run."""
    short = np.flatnonzero(sizes.power(range(steps, steps + run + 1)) < target)
    return steps + int(short[-1]) if short.size else None


def _reaching(sizes: _Sizes, least: int, most: int, target: float) -> int:
    """Find a step from ``least`` on that reaches the target, where the one before does not."""
    low, high = least - 1, least
    while high > most or sizes.power([high])[0] < target:
        if high >= most:
            raise ValueError(
                f"No size up to {sizes.at(most).sizes.max():,.0f} an arm reaches power={target:g}: "
                f"the greatest found is {chance(max(sizes.powers.values()))}. Ask for less, loosen "
                "the rule, or assume a larger effect. If the truth is a distribution, no size "
                "exceeds its chance of a real effect."
            )
        onward = least + 5 * (high - least + 1)
        if low >= least and 1e-3 < sizes.powers[low] < sizes.powers[high]:
            onward = int(np.clip(1.04 * _guess(sizes, low, high, target), 1.1 * high, onward))
        low, high = high, min(max(onward, high + 1), most)
    return _between(sizes, low, high, target)


def _guess(sizes: _Sizes, low: int, high: int, target: float) -> float:
    """Say where the target is reached if the power's normal score is a line in √n."""
    first, second = excess_over(sizes.power([low, high]), target)
    return float((low**0.5 + (high**0.5 - low**0.5) * first / (first - second)) ** 2)


def _between(sizes: _Sizes, low: int, high: int, target: float) -> int:
    """Find where the power rises to the target, between a step that is short and one not."""
    if high - low == 1:
        return high

    def excess(steps: Array, _: object = None) -> Array:
        powers = sizes.power([int(m) for m in steps])
        return excess_over(powers, target) + np.where(powers >= target, 1e-12, -1e-12)

    step = (high - low) / np.diff(excess(np.array([low, high])))
    start, first, last = np.array([[_guess(sizes, low, high, target)], [low], [high]])
    return int(crossing(excess, start, step, (first, last), whole=True)[0]) + 1
