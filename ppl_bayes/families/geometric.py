"""The number of trials up to the first success."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..laws.formulas.continuous import Beta
from ..laws.formulas.counts import BetaNegativeBinomial, NegativeBinomial
from ..numerics import Array
from ..numerics.rules import COUNT, require, whole
from ..numerics.special import beta_kernel, log_odds_kernel, log_share_power
from .capabilities import Checked, Conjugate, Discrepancy, OneStatistic, Summarised, pymc_power
from .family import Tensor, Variables
from .misfit.dispersion import of_splits
from .parameters import Parameter, Values
from .sample import Columns, Sample


class Waits(NamedTuple):
    """``total`` trials up to the ``n``th success."""

    n: Array
    total: Array


class Geometric(OneStatistic[Waits], Conjugate[Waits, Beta], Summarised[Waits], Checked[Waits]):
    """Each observation counts trials up to a success of probability ``theta``: 1, 2, …."""

    parameters = (Parameter("theta", 0, 1, open_below=True),)
    description = "numbers of trials up to a success of probability theta"
    rule = whole(1, "Count the trials including the success: add 1 to a count of failures.")
    summaries = {"n": COUNT, "total": COUNT}
    conjugate = Beta
    statistic_name = "total number of trials"
    model_checks = ("dispersion",)

    def summarize(self, sample: Sample) -> Waits:
        return Waits(sample.n, sample.sum(sample.x))

    def from_summaries(self, given: Mapping[str, Array]) -> Waits:
        n, total = self.needed(given, "n", "total")
        message = "total must be the sum of n counts of at least 1"
        require(
            (total >= n) & ((n > 0) | (total == 0)), message, self.rule.remedy, total=total, n=n
        )
        return Waits(n, total)

    def statistic(self, s: Waits) -> tuple[Array, Array]:
        return s.total, s.n

    def summary(self, t: Array, size: Array) -> Waits:
        return Waits(size, t)

    def log_likelihood(self, s: Waits, at: Values) -> Array:
        return beta_kernel(at["theta"], 1 - at["theta"], s.n, s.total - s.n)

    def log_likelihood_on_link(self, s: Waits, u: Array) -> Array:
        return log_odds_kernel(u, s.n, s.total - s.n)

    def log_constant(self, s: Waits) -> Array:
        return log_share_power(s.n, s.total - s.n)

    def best(self, s: Waits) -> Array:
        return s.n / s.total

    def information(self, theta: Array) -> Array:
        return 1 / (theta**2 * (1 - theta))

    def law_at(self, theta: Array, size: Array) -> NegativeBinomial:
        return NegativeBinomial(size, (1 - theta) / theta, size)

    def update(self, prior: Beta, s: Waits) -> Beta:
        return Beta(prior.alpha + s.n, prior.beta + (s.total - s.n))

    def averaged(self, prior: Beta, n: Array, rows: Array | None = None) -> BetaNegativeBinomial:
        return BetaNegativeBinomial(n, prior.alpha, prior.beta)

    def misfits(self, columns: Columns, s: Waits) -> dict[str, Discrepancy]:
        return {"dispersion": of_splits(columns["data"] - 1.0, whole=True)}

    def given_summary(self, columns: Columns, s: Waits, count: int, rng: Generator) -> Array:
        return 1 + rng.multinomial(int(s.total - s.n), rng.dirichlet(np.ones(int(s.n)), count))

    def pymc_observations(self, at: Variables, columns: Columns, **options: object) -> Tensor:
        import pymc as pm

        return pm.Geometric("y", p=at["theta"], **options)

    def pymc_log_likelihood(self, s: Waits, at: Variables) -> Tensor:
        failures = pymc_power(s.total - s.n, np.log1p(-at["theta"]))
        return pymc_power(s.n, np.log(at["theta"])) + failures
