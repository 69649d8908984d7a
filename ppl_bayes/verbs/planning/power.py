"""The chance that a study will convince us of a hypothesis: a design of one arm and one look."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...numerics import Array, Numbers
from ...numerics.estimate import Estimate
from ..events import Event
from .designs.arm import Arm
from .designs.chances import Chances
from .designs.claim import Claim
from .designs.plan import Plan
from .designs.rule import Rule
from .designs.scenario import Scenario, Truth
from .study import Study


@dataclass(frozen=True, eq=False)
class Goal:
    """That a rule holds at the end of a study, under one truth."""

    rule: Rule
    truth: Scenario

    @classmethod
    def of(cls, study: Study, event: Event, prob: float, at: Truth) -> Self:
        """Ask that the posterior give an event more than ``prob``, when the truth is ``at``."""
        return cls(Rule(Claim((Arm(study),), study.psi, event), prob), Scenario(study, at))

    def __str__(self) -> str:
        """Write the goal."""
        return f"{self.rule}, {self.truth}"

    def chance(self, n: Array) -> Numbers:
        """Give the chance at one sample size."""
        plan = Plan(self.rule.claim.arms, np.array([[n]]), (self.rule,))
        found = Chances([self.truth]).of(plan)
        return Estimate(found.power[0], found.error(found.power)[0])
