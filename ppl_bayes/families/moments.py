"""The sufficient statistics of normal data, kept so that a large mean costs no digits."""

from typing import NamedTuple, Self

import numpy as np

from ..numerics import Array
from ..numerics.rules import COUNT, FINITE, NONNEGATIVE, Rule, enforce
from .sample import Sample

MEASUREMENT = Rule(
    "finite, and below 1e150 in size",
    lambda x: (x > -1e150) & (x < 1e150) if x.dtype == float else np.isfinite(x),
    FINITE.remedy,
)
# A table of summaries has no mean for an empty group, and no sd for a group of one.
_OR_MISSING = FINITE._replace(test=lambda x: ~np.isinf(x))
SUMMARIES = {"n": COUNT, "mean": _OR_MISSING, "sd": _OR_MISSING}


class Moments(NamedTuple):
    """A total weight, the weighted mean, and the weighted Σ(x - mean)², or nan if it is unknown."""

    n: Array
    mean: Array
    squares: Array

    @classmethod
    def of(cls, sample: Sample, weights: Array | None = None) -> Self:
        """Summarize observations."""

        def total(values: Array) -> Array:
            return sample.sum(values if weights is None else values * weights)

        n = sample.n if weights is None else sample.sum(weights)
        size = np.where(n > 0, n, 1)
        rough = total(sample.x) / size
        deviations = sample.x - sample.spread(rough)
        shift = total(deviations) / size  # what rounding left in the first mean
        deviations -= sample.spread(shift)
        return cls(n, rough + shift, total(np.square(deviations, out=deviations)))

    @classmethod
    def given(cls, n: Array, mean: Array, sd: Array | None) -> Self:
        """Take a user's summaries."""
        mean = np.where(n > 0, mean, 0.0)[()]
        enforce("mean", mean, FINITE)
        if sd is None:
            return cls(n, mean, np.where(n > 1, np.nan, 0.0)[()])
        sd = np.where((n > 1) | (sd < 0), sd, 0.0)[()]
        enforce("sd", sd, NONNEGATIVE)
        return cls(n, mean, np.maximum(n - 1, 0) * sd**2)

    def plus(self, other: "Moments") -> "Moments":
        """Give the moments of two samples together."""
        n, gap = self.n + other.n, other.mean - self.mean
        share = other.n / np.where(n > 0, n, 1)
        return Moments(
            n, self.mean + share * gap, self.squares + other.squares + self.n * share * gap**2
        )
