"""Lifetimes with a constant hazard, some of them cut short."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, cast

import numpy as np
from numpy.random import Generator

from ..laws.formulas.continuous import Gamma
from ..laws.formulas.counts import Poisson
from ..laws.formulas.derived import BetaPrime
from ..laws.law import Law
from ..laws.univariate import Univariate
from ..numerics import Array, Shape, scalar
from ..numerics.rules import COUNT, NONNEGATIVE, Rule, require
from ..numerics.special import log_rate_kernel, log_rate_power, rate_kernel
from .capabilities import Checked, Conjugate, Discrepancy, OneStatistic, Summarised, pymc_power
from .family import Extra, Tensor, Variables
from .misfit.censoring import time_on_test
from .misfit.dispersion import of_splits
from .misfit.hazard import NEARLY, of_censored, relived, survival
from .parameters import Parameter, Values
from .sample import Columns, Sample

_FLAG = Rule(
    "True or False", lambda x: (x == 0) | (x == 1), "Mark with True the lives that had not ended."
)


class Lives(NamedTuple):
    """``events`` lives that ended, among ``n`` that were watched for a ``total`` time."""

    n: Array
    total: Array
    events: Array


class Exponential(OneStatistic[Lives], Conjugate[Lives, Gamma], Summarised[Lives], Checked[Lives]):
    """Each lifetime is exponential with hazard ``rate``, unless it is censored."""

    parameters = (Parameter("rate", lower=0, open_below=True),)
    description = "exponential lifetimes with hazard rate"
    rule = NONNEGATIVE
    extras = {"censored": Extra(_FLAG, False)}
    summaries = {"n": COUNT, "total": NONNEGATIVE, "censored": COUNT}
    conjugate = Gamma
    statistic_name = "total time"
    model_checks = ("dispersion",)

    def summarize(self, sample: Sample) -> Lives:
        censored = (
            sample.sum(sample.columns["censored"]) if "censored" in sample.columns else scalar(0)
        )
        return self.from_summaries(
            {"n": sample.n, "total": sample.sum(sample.x), "censored": censored}
        )

    def from_summaries(self, given: Mapping[str, Array]) -> Lives:
        (n, total), censored = self.needed(given, "n", "total"), given.get("censored", 0.0)
        remedy = "Count them among the n."
        require(censored <= n, "censored must be at most n", remedy, censored=censored, n=n)
        message = "The total time must be positive where a life has ended"
        require(
            (total > 0) | (censored == n), message, "Record the times more finely.", total=total
        )
        return Lives(n, total, n - censored)

    def statistic(self, s: Lives) -> tuple[Array, Array]:
        return s.total, s.events

    def summary(self, t: Array, size: Array) -> Lives:
        return Lives(size, t, size)

    def log_likelihood(self, s: Lives, at: Values) -> Array:
        return rate_kernel(at["rate"], s.events, s.total)

    def log_likelihood_on_link(self, s: Lives, u: Array) -> Array:
        return log_rate_kernel(u, s.events, s.total)

    def log_constant(self, s: Lives) -> Array:
        return log_rate_power(s.events, s.total)

    def best(self, s: Lives) -> Array:
        return s.events / s.total

    def information(self, theta: Array) -> Array:
        return 1 / theta**2

    def law_at(self, theta: Array, size: Array) -> Gamma:
        return Gamma(size, theta)

    def update(self, prior: Gamma, s: Lives) -> Gamma:
        return Gamma(prior.shape + s.events, prior.rate + s.total)

    def averaged(self, prior: Gamma, n: Array, rows: Array | None = None) -> BetaPrime:
        return BetaPrime(n, prior.shape, prior.rate)

    def redraw(self, at: Values, s: Lives, columns: Columns | None, rng: Generator) -> Lives:
        if s.events == s.n:
            return super().redraw(at, s, columns, rng)
        # How the study stopped is not known, so it is taken to have fixed the time on test.
        events = Poisson(at["rate"] * s.total).draw(at["rate"].shape, rng).astype(float)
        return Lives(np.maximum(events, s.n), np.full(events.shape, s.total), events)

    def conflicts(self, s: Lives, predictive: Callable[[Array], Law]) -> dict[str, Discrepancy]:
        if not np.any(s.events < s.n):
            return super().conflicts(s, predictive)
        total_time = cast("Callable[[Array], Univariate]", predictive)
        return {"rate": time_on_test(total_time, s.total, s.events, s.events < s.n)}

    def misfits(self, columns: Columns, s: Lives) -> dict[str, Discrepancy]:
        lives = columns["data"]
        censored = np.broadcast_to(self.column(columns, "censored"), len(lives))
        found = of_censored(lives, censored) if s.events < s.n else of_splits(lives, whole=False)
        return {"dispersion": found._replace(picture=survival(lives, censored, self.best(s)))}

    def given_summary(self, columns: Columns, s: Lives, count: int, rng: Generator) -> Array:
        if s.events < s.n:
            return relived(columns["data"], columns["censored"], count, rng)
        return s.total * rng.dirichlet(np.ones(int(s.n)), count)

    def conditioning(self, s: Lives) -> str:
        return super().conditioning(s) + f", {NEARLY}" * bool(s.events < s.n)

    def _limits(self, columns: Columns) -> Array:
        return np.where(self.column(columns, "censored"), columns.get("data", np.inf), np.inf)

    def pointwise(self, at: Values, columns: Columns) -> Array:
        return np.isinf(self._limits(columns)) * np.log(at["rate"]) - at["rate"] * columns["data"]

    def replicate(self, at: Values, columns: Columns, shape: Shape, rng: Generator) -> Array:
        return np.minimum(super().replicate(at, columns, shape, rng), self._limits(columns))

    def pymc_observations(self, at: Variables, columns: Columns, **options: object) -> Tensor:
        import pymc as pm

        if np.isinf(limits := self._limits(columns)).all():
            return pm.Exponential("y", lam=at["rate"], **options)
        return pm.Censored(
            "y", pm.Exponential.dist(lam=at["rate"]), lower=None, upper=limits, **options
        )

    def pymc_log_likelihood(self, s: Lives, at: Variables) -> Tensor:
        return pymc_power(s.events, np.log(at["rate"])) - s.total * at["rate"]
