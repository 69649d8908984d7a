"""The spread of binomial counts, given their total."""

from typing import Literal

import numpy as np
from numpy.random import Generator

from ...laws.draws.draws import Draws
from ...numerics import Array
from ..capabilities import Discrepancy
from .reference import MOST_SIMULATED, matched, simulate

_SPARSE = 0.5  # a row that expects fewer of the rarer outcome makes Pearson's statistic lumpy


def of_shares(x: Array, trials: Array) -> Discrepancy:
    """Locate the dispersion. Given their total, the counts are multivariate hypergeometric."""
    x, trials = x[trials > 0].astype(float), trials[trials > 0].astype(float)
    if (total := x.sum()) > (size := trials.sum()) / 2:
        x, total = trials - x, size - total
    if len(x) < 2 or total < 2 or trials.max() < 2:
        return Discrepancy.lacking("there are too few counts, successes or failures")
    share = total / size
    # A row's weight stops growing as it gets sparse, so that no one row can rule the sum.
    weights = 1 / np.maximum(trials * share * (1 - share), _SPARSE)

    def dispersion(counts: Array) -> Array:
        excess = counts - trials * share
        # The second term is the square's regression on the count, whose sum the total fixes.
        return (excess**2 - (1 - 2 * share) * excess) @ weights

    name, observed = "dispersion of the counts", dispersion(x)
    if len(x) <= MOST_SIMULATED and size < 1e9:
        method: Literal["count", "marginals"] = "count" if size < 8 * len(x) else "marginals"

        def draw(count: int, rng: Generator) -> Array:
            return dispersion(
                rng.multivariate_hypergeometric(trials.astype(int), int(total), count, method)
            )

        return Discrepancy(Draws.of(simulate(draw, 4 * len(x))), observed, name)
    # The terms are nearly independent, and each is a binomial's second Krawtchouk polynomial.
    v, pairs = share * (1 - share), trials * (trials - 1)
    variance = 2 * v**2 * pairs @ weights**2 * (1 - trials @ trials / size**2)
    third = (4 * v**2 * (1 - 4 * v) + 8 * v**3 * (trials - 2)) * pairs @ weights**3
    mean = v * (trials * (size - trials) / (size - 1)) @ weights
    return Discrepancy(matched(mean, variance, third, counts=True), observed, name)
