"""Tests and decisions."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from ...numerics.estimate import mcse_of
from ...numerics.text import chance, measured
from ..inputs.kinds import Answer
from .result import Result
from .shown import Rows


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Test(Result):
    """The Bayes rule under 0-1 loss: reject when the posterior probability is at most 1/2."""

    __test__ = False  # not a test for pytest to collect

    hypothesis: str
    prior_prob: Answer
    posterior_prob: Answer
    reject: Answer

    columns = ("prior_prob", "posterior_prob", "reject")

    def __bool__(self) -> NoReturn:
        """Refuse, since true could mean that the hypothesis stands or that it falls."""
        raise ValueError("A test is neither true nor false, but it was used as one. Read .reject.")

    def sentence(self) -> str:
        return f"{'Reject' if self.reject else 'Do not reject'} {self.hypothesis}"

    def details(self) -> Rows:
        known = {"prior": self.prior_prob, "posterior": self.posterior_prob}
        return [
            (f"{name} probability", chance(float(p), mcse_of(p)))
            for name, p in known.items()
            if p == p
        ]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Decision(Result):
    """The best action, and its posterior risk.

    ``mcse`` is the error of the action, or of the risk when the actions are listed.
    """

    psi: str
    loss: str
    action: object
    risk: Answer

    columns = ("action", "risk")

    def sentence(self) -> str:
        asked = f"for {self.psi} under {self.loss} loss"
        if self.action != self.action:
            return f"No action is best {asked}, as none has a finite risk"
        action = measured(self.action, mcse_of(self.action), 1e-2 * np.sqrt(np.abs(self.risk)))
        return f"The best action {asked} is {action}"

    def details(self) -> Rows:
        return [("posterior risk", measured(self.risk, mcse_of(self.risk)))]
