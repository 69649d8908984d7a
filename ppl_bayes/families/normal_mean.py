"""Normal measurements whose standard deviations are known."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..laws.formulas.continuous import Gamma, Normal
from ..numerics import Array, scalar
from ..numerics.rules import FINITE, POSITIVE, enforce, require
from ..numerics.special import LOG_2PI
from ..numerics.text import number
from .capabilities import (
    CheckedBySummary,
    Conjugate,
    Discrepancy,
    Flat,
    OneStatistic,
    Parabolic,
    Summarised,
    weighing,
)
from .family import Extra, Tensor, Variables
from .misfit.meanings import KNOWN_SPREAD, Plainly
from .moments import MEASUREMENT, SUMMARIES, Moments
from .parameters import Parameter, Values
from .sample import Columns, Sample

_ERROR = POSITIVE._replace(
    remedy="A standard error of 0 would fix the mean; check how it was rounded."
)


class Estimates(NamedTuple):
    """Moments weighted by 1/se², and ``log_scale``, which is Σ log se."""

    n: Array
    weight: Array
    mean: Array
    squares: Array
    log_scale: Array

    @property
    def moments(self) -> Moments:
        """The weighted moments."""
        return Moments(self.weight, self.mean, self.squares)


@dataclass(frozen=True)
class NormalMean(
    OneStatistic[Estimates],
    Conjugate[Estimates, Normal],
    Summarised[Estimates],
    Flat[Estimates],
    Parabolic[Estimates],
    CheckedBySummary[Estimates],
):
    """Each measurement is normal around ``mu``, with spread ``sigma`` or its own ``se``."""

    sigma: float = 1.0

    parameters = (Parameter("mu"),)
    rule = MEASUREMENT
    summaries = SUMMARIES | {"se": _ERROR}
    conjugate = Normal
    statistic_name = "sample mean"

    @property
    def description(self) -> str:
        sigma = number(self.sigma, digits=6)
        return f"normal measurements with mean mu and standard deviation {sigma}, or their own se"

    @property
    def extras(self) -> Mapping[str, Extra]:
        return {"se": Extra(_ERROR, self.sigma)}

    def statistic_of(self, s: Estimates) -> str:
        return "estimate" if np.all(s.n <= 1) else self.statistic_name

    def _scaled(self, moments: Moments) -> Estimates:
        n, mean, squares = moments
        return Estimates(
            n, n / self.sigma**2, mean, squares / self.sigma**2, n * np.log(self.sigma)
        )

    def summarize(self, sample: Sample) -> Estimates:
        if (se := sample.columns.get("se")) is None:
            return self._scaled(Moments.of(sample))
        se = se.astype(float)
        return Estimates(sample.n, *Moments.of(sample, se**-2), sample.sum(np.log(se)))

    def from_summaries(self, given: Mapping[str, Array]) -> Estimates:
        if "se" not in given:
            n, mean = self.needed(given, "n", "mean")
            return self._scaled(Moments.given(n, mean, given.get("sd")))
        if other := {"n", "sd"} & set(given):
            raise ValueError(
                f"se must come with mean alone, but {other.pop()} was given too. The standard "
                "error already says how precise the mean is."
            )
        mean, se = self.needed(given, "mean", "se")
        enforce("mean", mean, FINITE)
        return Estimates(np.ones_like(se)[()], se**-2, mean, 0 * se, np.log(se))

    def as_observations(self, s: Estimates) -> Columns:
        return {"data": np.atleast_1d(s.mean), "se": np.atleast_1d(s.weight**-0.5)}

    def columns_from(self, s: Estimates) -> Columns | None:
        return self.as_observations(s) if s.n == 1 else None

    def merge(self, first: Estimates, second: Estimates) -> Estimates:
        moments = first.moments.plus(second.moments)
        return Estimates(first.n + second.n, *moments, first.log_scale + second.log_scale)

    def statistic(self, s: Estimates) -> tuple[Array, Array]:
        return s.mean, s.weight * self.sigma**2

    def summary(self, t: Array, size: Array) -> Estimates:
        return self._scaled(Moments(size, t, t * np.nan))

    def log_likelihood(self, s: Estimates, at: Values) -> Array:
        return -s.weight * (at["mu"] - s.mean) ** 2 / 2

    def log_constant(self, s: Estimates) -> Array:
        return -s.n * LOG_2PI / 2 - s.log_scale - s.squares / 2

    def best(self, s: Estimates) -> Array:
        return s.mean

    def parabola(self, s: Estimates) -> tuple[Array, Array]:
        return s.mean, s.weight

    def information(self, theta: Array) -> float:
        return self.sigma**-2

    def law_at(self, theta: Array, size: Array) -> Normal:
        return Normal(theta, self.sigma / np.sqrt(size))

    def observation(self, at: Values, columns: Columns) -> Normal:
        return Normal(at["mu"], self.column(columns, "se"))

    def update(self, prior: Normal, s: Estimates) -> Normal:
        odds = s.weight * prior.sigma**2  # the data's weight on the mean, against the prior's
        return Normal(
            odds / (1 + odds) * s.mean + prior.mu / (1 + odds), prior.sigma / np.sqrt(1 + odds)
        )

    def reference(self, s: Estimates) -> Normal:
        require(s.n > 0, "The posterior is proper only with an observation", "Add data.", n=s.n)
        return Normal(s.mean, s.weight**-0.5)

    def averaged(self, prior: Normal, n: Array, rows: Array | None = None) -> Normal:
        return Normal(prior.mu, np.hypot(prior.sigma, self.sigma / np.sqrt(n)))

    def remark(self, prior: Normal, s: Estimates) -> str:
        return weighing(f"the {self.statistic_of(s)}", s.weight / (s.weight + prior.sigma**-2))

    def summary_misfits(self, s: Estimates) -> dict[str, Discrepancy]:
        chi_squared, unknown = Gamma(np.maximum(s.n - 1, 1) / 2, scalar(0.5)), np.isnan(s.squares)
        name, usable = "sum of squares over sigma²", (s.n > 1) & ~unknown
        ratio = Plainly("ratio of the spread to the stated one", 1 / np.maximum(s.n - 1, 1), 0, 0.5)
        meaning = KNOWN_SPREAD._replace(plainly=ratio)
        found = Discrepancy(chi_squared, np.nan_to_num(s.squares), name, usable, meaning=meaning)
        return {"variance": found._replace(reason="it needs sd") if unknown.any() else found}

    def given_summary(self, columns: Columns, s: Estimates, count: int, rng: Generator) -> Array:
        se = np.full(len(columns["data"]), self.column(columns, "se"), float)
        errors = se * rng.standard_normal((count, len(se)))
        return s.mean + (errors - (errors @ se**-2 / s.weight)[:, None])

    def pymc_observations(self, at: Variables, columns: Columns, **options: object) -> Tensor:
        import pymc as pm

        return pm.Normal("y", at["mu"], self.column(columns, "se"), **options)

    def pymc_log_likelihood(self, s: Estimates, at: Variables) -> Tensor:
        return self.log_likelihood(s, at)
