"""The sufficient statistics of normal data, kept so that a large mean costs no digits."""

from typing import Any, NamedTuple

import numpy as np

from ..family import Columns
from ..inputs.labels import Labels
from ..inputs.rules import COUNT, FINITE, NONNEGATIVE, Rule, enforce
from ..inputs.sample import Sample
from ..model import Model
from ..numerics import Array

_MEASUREMENT = Rule(
    "finite, and below 1e150 in size", lambda x: (x > -1e150) & (x < 1e150), FINITE.remedy
)
_OR_MISSING = FINITE._replace(test=lambda x: ~np.isinf(x))


class Moments(NamedTuple):
    """``squares`` is Σ(x - mean)², or nan where the user did not give it."""

    n: Array
    mean: Array
    squares: Array


class MomentsModel(Model):
    """A family that sees its data through their count, mean and sum of squares."""

    _summary_form = ("n", "mean", "sd")
    _needs_sd = True

    def _clean(self, sample: Sample) -> Columns:
        sample.require("data", _MEASUREMENT if sample.x.dtype.kind == "f" else FINITE)
        return sample.columns

    def _summarize(self, sample: Sample) -> Moments:
        n = np.maximum(sample.n, 1)
        rough = sample.sum(sample.x) / n
        deviations = sample.x - sample.spread(rough)
        shift = sample.sum(deviations) / n  # what rounding left in the first mean
        deviations -= sample.spread(shift)
        return Moments(sample.n, rough + shift, sample.sum(np.square(deviations, out=deviations)))

    def _from_summaries(
        self, n: Any = None, mean: Any = None, sd: Any = None
    ) -> tuple[Moments, Labels | None]:
        lone = sd is None and (not self._needs_sd or (n is not None and np.all(np.asarray(n) <= 1)))
        # A table of summaries has no mean for an empty group, and no sd for a group of one.
        (n, mean, sd), labels = self._together(
            n=(n, COUNT), mean=(mean, _OR_MISSING), sd=(np.nan if lone else sd, _OR_MISSING)
        )
        mean, sd = np.where(n > 0, mean, 0.0)[()], np.where((n > 1) | (sd < 0), sd, 0.0)[()]
        enforce("mean", mean, FINITE, labels)
        if not lone:
            enforce("sd", sd, NONNEGATIVE, labels)
        return Moments(n, mean, np.maximum(n - 1, 0) * sd**2), labels

    def _merge(self, first: Moments, second: Moments) -> Moments:
        n, gap = first.n + second.n, second.mean - first.mean
        share = second.n / np.maximum(n, 1)
        between = first.n * share * gap**2
        return Moments(n, first.mean + share * gap, first.squares + second.squares + between)
