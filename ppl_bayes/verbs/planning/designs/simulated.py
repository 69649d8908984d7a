"""The chances of a design by simulating whole trials, for data that no one number sums up."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from ....families.family import Family
from ....families.parameters import Values
from ....numerics import Array, scalar
from ....numerics.batches import Summary, rebuilt, select
from ....numerics.estimate import fixed
from ....numerics.rules import Unsure
from .claim import Claim
from .plan import NEITHER, Outcomes, Plan
from .rule import Rule
from .scenario import Scenario


class Trials:
    """The data of many trials under one truth, which any rules with the same claims can share."""

    def __init__(self, plan: Plan, truths: Sequence[Scenario]) -> None:
        count, rng = min(rule.claim.trials for rule in plan.rules), fixed()
        studies, laws = [arm.study for arm in plan.arms], [truth.whole() for truth in truths]
        self._known: dict[tuple[Claim, int], Array] = {}  # bounds on posterior probabilities
        if plan.sizes.size == 1 and (listed := studies[0].tables(laws[0], plan.sizes[0, 0], count)):
            self._data, self._weights, self._count = [[listed[0]]], listed[1], np.inf
            return
        self._weights, self._count = np.ones(count), count
        self._data = [
            _stages(study.family, study.values(law, count, rng), sizes, rng)
            for study, law, sizes in zip(studies, laws, plan.sizes.T, strict=True)
        ]
        beyond = [
            np.any([np.isinf(v).reshape(count, -1).any(axis=1) for v in arm[-1]], axis=0)
            for arm in self._data
        ]
        if len(beyond) == 2 and (share := np.mean(beyond[0] & beyond[1])) > 1e-3:
            raise Unsure(
                f"The truth must give data within floating point, but in {share:.0%} of the trials "
                "both arms' are beyond it. Pass as at a value, or a less vague distribution."
            )

    def _holds(self, rule: Rule, look: int, trials: Array) -> Array:
        """Say whether a rule holds at a look, in some of the trials."""
        shape = self._weights.shape
        bounds = self._known.setdefault((rule.claim, look), np.outer([0, 1], np.ones(shape)))
        surely, possibly = rule.margin(bounds[:, trials]) > 0
        if (new := trials[possibly & ~surely]).size:
            data = [select(arm[look], shape, new) for arm in self._data]
            bounds[:, new] = rule.claim.bounds(data, rule.prob)
        return rule.margin(bounds[0, trials]) > 0

    def outcomes(self, plan: Plan) -> Outcomes:
        """Run the trials under a design's rules."""
        running, stops = np.arange(len(self._weights)), np.zeros((NEITHER, len(plan.sizes), 1))
        for look in range(len(plan.sizes)):
            holds = [self._holds(rule, look, running) for rule in plan.rules_at(look)]
            decisions = plan.decisions(holds)
            totals = np.bincount(decisions, self._weights[running], minlength=NEITHER)
            stops[:, look, 0] = totals[:NEITHER] / self._weights.sum()
            running = running[decisions == NEITHER]
        return Outcomes(stops, np.array([self._count]))


def _stages(family: Family[Any], at: Values, sizes: Array, rng: Generator) -> list[Summary]:
    """Draw one arm's data so far at each look, for each of a row of values."""
    one = family.draw_summaries(at, scalar(sizes[0] or 1), rng)
    found = [one if sizes[0] else rebuilt(one, map(np.zeros_like, one))]
    for added in np.diff(sizes):
        more = (
            family.merge(found[-1], family.draw_summaries(at, added, rng)) if added else found[-1]
        )
        if more is None:  # its summaries cannot be added, so each look summarizes all the data
            blocks = list(family.simulate(at, sizes[-1], rng))
            return [
                family.summarize_blocks(rows[:, : int(n)] for rows in blocks) if n else found[0]
                for n in sizes
            ]
        found.append(more)
    return found
