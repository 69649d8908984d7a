"""A rule for stopping: the posterior probability that a claim must exceed at each look."""

from itertools import groupby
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
    def printed(self) -> float:
        """The last look's ``prob``, as it prints."""
        return _rounded_up(self.prob)

    @property
    def demand(self) -> str:
        """What it asks at each look where it applies, in words."""
        if not self.earlier:
            return _percent(self.prob)
        texts = []
        for prob, run in groupby(enumerate([*self.earlier, self.prob], 1), lambda each: each[1]):
            first, *later = (look for look, _ in run)
            looks = f"looks {first} to {later[-1]}" if later else f"look {first}"
            texts += [f"{_percent(prob)} at {looks}"] * int(prob < 1)
        *others, last = texts
        return f"{', '.join(others)} and {last}" if others else last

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


def _rounded_up(prob: float) -> float:
    """Keep a typed probability. Round any other up, so that a copy still holds a type I error.

    It keeps three figures of its distance from 0 or 1.
    """
    if round(prob, 8) == prob:
        return prob
    scale = 10 ** (2 - np.floor(np.log10(min(prob, 1 - prob))))
    return float(np.ceil(prob * scale - 1e-9) / scale)


def _percent(prob: float) -> str:
    return f"{number(100 * _rounded_up(prob), digits=12)}%"
