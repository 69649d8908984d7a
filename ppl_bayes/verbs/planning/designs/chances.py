"""The chances of a design: exact where that can be done, and otherwise by simulation."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from scipy import special

from ....numerics import Array
from ....numerics.rules import Unsure
from ....numerics.threads import one_thread
from .plan import Outcomes, Plan
from .scenario import Scenario
from .simulated import Trials
from .summed import summed


class Chances:
    """Evaluates designs under some truths. Designs of the same sizes share simulated trials.

    They do so only if told to ``keep`` them. If ``rough``, sums leave out wider tails.
    """

    def __init__(self, truths: Sequence[Scenario], keep: bool = False, rough: bool = False) -> None:
        self.truths, self._keep, self._rough = truths, keep, rough
        self._trials: dict[int, Trials] = {}

    @property
    def simulated(self) -> bool:
        """Whether it has kept any trials."""
        return bool(self._trials)

    @one_thread()
    def of(self, plan: Plan) -> Outcomes:
        """Give the outcomes in every case."""
        return self._among(plan, np.arange(self.truths[0].count))

    def _among(self, plan: Plan, cases: Array) -> Outcomes:
        """Work out some cases together if they are near enough, or else each half apart."""
        truths = self.truths
        if len(cases) < truths[0].count:
            truths = [truth.taken(cases if len(cases) > 1 else cases[0]) for truth in truths]
        summable = plan.summable and all(truth.summable for truth in truths)
        if summable and cases[0] not in self._trials:
            with suppress(Unsure):
                return Outcomes(summed(plan, truths, self._rough), np.full(len(cases), np.inf))
        if len(cases) > 1:
            halves = (self._among(plan, half) for half in np.array_split(cases, 2))
            return Outcomes(*(np.concatenate(own, axis=-1) for own in zip(*halves, strict=True)))
        trials = self._trials.get(cases[0]) or Trials(plan, truths)
        if self._keep:
            self._trials[cases[0]] = trials
        return trials.outcomes(plan)


def excess_over(chances: Array, target: float) -> Array:
    """Give the excess over a target in normal scores, in which power is nearly a line."""
    return special.ndtri(np.clip(chances, 1e-15, 1 - 1e-15)) - special.ndtri(target)
