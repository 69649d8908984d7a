"""Counts of events."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import special

from ..laws.formulas.continuous import Gamma
from ..laws.formulas.counts import NegativeBinomial, Poisson
from ..numerics import Array, scalar
from ..numerics.rules import COUNT, NONNEGATIVE, POSITIVE, Rule, require
from ..numerics.special import log_rate_kernel, log_rate_power, rate_kernel
from .capabilities import Checked, Conjugate, Discrepancy, OneStatistic, Summarised, pymc_power
from .family import Extra, Tensor, Variables
from .misfit.counts import of_counts
from .parameters import Parameter, Values
from .sample import Columns, Sample

_EXPOSED = "positive where there are events"


class Events(NamedTuple):
    """``total`` events in ``n`` counts. ``constant`` is Σ log(exposure^x / x!), if known."""

    n: Array
    total: Array
    exposure: Array
    constant: Array


class PoissonCounts(
    OneStatistic[Events], Conjugate[Events, Gamma], Summarised[Events], Checked[Events]
):
    """Each count is Poisson, with mean ``rate`` times its exposure."""

    parameters = (Parameter("rate", lower=0),)
    description = "Poisson counts with mean rate times exposure"
    rule = COUNT
    extras = {"exposure": Extra(NONNEGATIVE, 1.0)}
    summaries = {"n": COUNT, "total": COUNT, "exposure": NONNEGATIVE}
    conjugate = Gamma
    statistic_name = "total count"
    size_rule = POSITIVE
    model_checks = ("dispersion",)

    def clean(self, sample: Sample) -> Columns:
        if "exposure" in (columns := super().clean(sample)):
            sample.require(
                "exposure", Rule(_EXPOSED, lambda e: (e > 0) | (sample.x == 0), "Check that row.")
            )
        return columns

    def summarize(self, sample: Sample) -> Events:
        x, constant = sample.x, -sample.sum(special.gammaln(sample.x + 1.0))
        if (exposure := sample.columns.get("exposure")) is None:
            return Events(sample.n, sample.sum(x), sample.n, constant)
        constant += sample.sum(special.xlogy(x, exposure, dtype=float))
        return Events(sample.n, sample.sum(x), sample.sum(exposure), constant)

    def from_summaries(self, given: Mapping[str, Array]) -> Events:
        total, size = self.needed(given, "total", "exposure" if "exposure" in given else "n")
        n = given.get("n", np.ones_like(size)[()])
        message = f"n and exposure must be {_EXPOSED}"
        exposed = (n > 0) & (size > 0)
        require(exposed | (total == 0), message, "Check them.", n=n, exposure=size, total=total)
        known = special.xlogy(total, size) - special.gammaln(total + 1)
        return Events(n, total, size, np.where((n <= 1) | (total == 0), known, np.nan))

    def statistic(self, s: Events) -> tuple[Array, Array]:
        return s.total, s.exposure

    def summary(self, t: Array, size: Array) -> Events:
        return Events(size, t, size, t * np.nan)

    def as_observations(self, s: Events) -> Columns:
        return {"data": s.total, "exposure": s.exposure}

    def log_likelihood(self, s: Events, at: Values) -> Array:
        return rate_kernel(at["rate"], s.total, s.exposure)

    def log_likelihood_on_link(self, s: Events, u: Array) -> Array:
        return log_rate_kernel(u, s.total, s.exposure)

    def log_constant(self, s: Events) -> Array:
        return s.constant + log_rate_power(s.total, s.exposure)

    def best(self, s: Events) -> Array:
        return s.total / s.exposure

    def information(self, theta: Array) -> Array:
        return 1 / theta

    def law_at(self, theta: Array, size: Array) -> Poisson:
        return Poisson(theta * size)

    def observation(self, at: Values, columns: Columns) -> Poisson:
        return Poisson(at["rate"] * self.column(columns, "exposure"))

    def update(self, prior: Gamma, s: Events) -> Gamma:
        return Gamma(prior.shape + s.total, prior.rate + s.exposure)

    def averaged(self, prior: Gamma, n: Array, rows: Array | None = None) -> NegativeBinomial:
        return NegativeBinomial(prior.shape, n / prior.rate, scalar(0))

    def misfits(self, columns: Columns, s: Events) -> dict[str, Discrepancy]:
        exposure = np.broadcast_to(self.column(columns, "exposure"), len(columns["data"]))
        return {"dispersion": of_counts(columns["data"], exposure)}

    def given_summary(self, columns: Columns, s: Events, count: int, rng: Generator) -> Array:
        exposure = np.full(len(columns["data"]), self.column(columns, "exposure"), float)
        return rng.multinomial(int(s.total), exposure / (exposure.sum() or 1), count)

    def pymc_observations(self, at: Variables, columns: Columns, **options: object) -> Tensor:
        import pymc as pm

        exposure = np.full(len(columns["data"]), self.column(columns, "exposure"), float)
        return pm.Poisson(
            "y", at["rate"] * pm.Data("exposure", exposure, dims="observation"), **options
        )

    def pymc_log_likelihood(self, s: Events, at: Variables) -> Tensor:
        return pymc_power(s.total, np.log(at["rate"])) - s.exposure * at["rate"]
