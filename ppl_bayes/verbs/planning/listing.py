"""Every table of counts that a study could give, where the hypotheses are listed."""

from dataclasses import dataclass
from math import comb
from typing import Self

import numpy as np
from scipy import special

from ...families.categories import Categorical, Counts
from ...laws.formulas.dirichlet import Multinomial
from ...laws.formulas.finite import Finite
from ...numerics import Array
from ...numerics.special import log_sum


@dataclass(frozen=True, eq=False)
class Listing:
    """``counts`` has a row for each table, and ``log_ways`` its number of orders."""

    family: Categorical
    counts: Array
    log_ways: Array

    @classmethod
    def of(cls, family: Categorical, n: Array, most: int) -> Self | None:
        """List the tables of one size, unless there are too many."""
        k = len(family.categories)
        if comb(int(n) + k - 1, k - 1) > most:
            return None
        if (counts := Multinomial(n, np.ones(k), family.categories).listing()) is None:
            return None
        factorials = special.gammaln(np.arange(1, int(n) + 2))
        return cls(family, counts, factorials[-1] - factorials[counts.astype(int)] @ np.ones(k))

    def log_chances(self, law: Finite) -> Array:
        """Give each table's log probability, under a law of the hypotheses."""
        held = law.logs > -np.inf
        shares = self.family.shares({self.family.parameters[0].name: law.values[held]})
        logs = np.log(np.where(shares > 0, shares, 1.0)) @ self.counts.T + law.logs[held, None]
        if not shares.all():
            logs[(shares == 0) @ (self.counts.T > 0)] = -np.inf
        return (log_sum(logs) if len(logs) > 1 else logs[0]) + self.log_ways

    def chances(self, law: Finite) -> Array:
        """Give the probabilities themselves."""
        chances = np.exp(self.log_chances(law))
        return chances / chances.sum()  # rounding in the factorials moves them all alike

    def possible(self, law: Finite) -> tuple[Counts, Array]:
        """Give the tables that may arise, with their probabilities."""
        chances = self.chances(law)
        counts = self.counts[chances > 0]
        return Counts(counts.sum(axis=1), counts), chances[chances > 0]
