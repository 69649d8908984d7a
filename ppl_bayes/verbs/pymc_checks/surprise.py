"""Put every prior's log density on one scale: that of a standard normal with as many elements.

A value then costs half the square of its normal score, whatever the prior's kind and tails.
"""

from typing import NamedTuple, Self

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy import special

from ...numerics import Array

_SHARES = np.array([0.02, 0.3, 0.6, 0.8, 0.92, 0.975, 0.995])
_FEWEST_BEYOND = 8  # draws past the last knot
_STEEPEST = 3.0  # so that a density which hardly falls, as a uniform's, makes nothing surprising


class Surprise(NamedTuple):
    """A broken line from minus the log density to a cost that is half a chi-square under the prior.

    Attributes
    ----------
    unconstrained
        Whether the density is that on the sampler's scale. It is where the variable's own has a
        pole, beside which any ordinary value would look rare.
    """

    unconstrained: bool
    knots: Array
    slopes: Array

    @classmethod
    def of(cls, own: Array, unconstrained: Array, size: int) -> Self:
        """Fit it to minus the log density of some prior draws, on both scales."""
        top, middle = _quantiles(own, np.array([0.002, 0.5]))
        has_pole = not middle - top < 2 + 2 * np.ptp(special.gammaincinv(size / 2, [0.002, 0.5]))
        shares = _SHARES[len(own) * (1 - _SHARES) >= _FEWEST_BEYOND]
        knots = _quantiles(unconstrained if has_pole else own, shares)
        costs = special.gammaincinv(size / 2, shares)[np.isfinite(knots)]
        if not (knots := knots[np.isfinite(knots)]).size:
            return cls(has_pole, knots, knots)
        between = np.minimum(np.diff(costs) / np.maximum(np.diff(knots), 1e-300), _STEEPEST)
        flat = knots[-1] - knots[0] < 1e-6
        first = knots[0] - (0 if flat else costs[0])
        return cls(has_pole, np.append(first, knots), np.array([1, *between, 1]))

    def cost(self, depth: TensorVariable) -> TensorVariable:
        """Give the cost of a value, from minus its log density."""
        return pt.sum(np.diff(self.slopes, prepend=0) * pt.maximum(depth - self.knots, 0))


def _quantiles(depths: Array, shares: Array) -> Array:
    return np.quantile(np.where(np.isnan(depths), np.inf, depths), shares, method="nearest")
