"""A rule for stopping: the posterior probability that a claim must exceed at each look."""

from typing import NamedTuple

import numpy as np
from scipy import special

from ....numerics import Array
from ....numerics.text import number
from .claim import Claim

TIE = 1e-9
"""A posterior probability whose normal score is within this of a rule's does not exceed it."""


class Rule(NamedTuple):
    """It holds when the posterior gives the claim more than ``prob``, so at 1 it never does."""

    claim: Claim
    prob: float
    earlier: tuple[float, ...] = ()  # the same at each look before the last, if they differ

    @property
    def demand(self) -> str:
        """What it asks, in words. It is rounded up, so that a copy still holds a type I error."""
        probs = np.ceil(np.array([*self.earlier, self.prob]) * 1e8 - 1e-6) / 1e6
        texts = [f"{number(prob, digits=8)}%" for prob in probs]
        return ", ".join(texts) + " at the looks in turn" * bool(self.earlier)

    def __str__(self) -> str:
        """Write the rule."""
        return f"{self.claim} gets more than {self.demand}"

    def before_last(self, looks: int) -> "Rule":
        """Give the rule at one look, counting back from the last."""
        return Rule(self.claim, self.earlier[-looks] if looks and self.earlier else self.prob)

    def demanding(self, prob: float) -> "Rule":
        """Ask for another probability. The earlier looks' normal scores keep their proportions."""
        shape = special.ndtri(self.earlier) / special.ndtri(self.prob)
        earlier = np.where(np.isinf(shape), 1.0, special.ndtr(shape * special.ndtri(prob)))
        return Rule(self.claim, prob, tuple(np.where(shape == 1, prob, earlier).tolist()))

    def margin(self, chances: Array, discrete: bool = True) -> Array:
        """Say by how much posterior probabilities exceed ``prob``, in normal scores."""
        needed = special.ndtri(self.prob)
        most = min(max(6.0, abs(needed) + 0.5), 40.0)  # beyond this a probability may be rounding
        scores = np.clip(special.ndtri(np.clip(chances, 0, 1)), -most, most)
        return scores - needed - TIE * discrete
