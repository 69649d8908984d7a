"""Lifetimes with a constant hazard, some of them cut short."""

from typing import Any, NamedTuple

import numpy as np

from ..distributions.continuous import Gamma
from ..distributions.derived import BetaPrime
from ..family import Columns, Discrepancy, Variables
from ..inputs.labels import Labels
from ..inputs.rules import COUNT, NONNEGATIVE, Rule, require
from ..inputs.sample import Sample
from ..misfit.dispersion import of_splits
from ..numerics import Array
from ..numerics.special import log_rate_power, rate_kernel
from .scalar import ScalarModel, pymc_power

_FLAG = Rule(
    "True or False", lambda x: (x == 0) | (x == 1), "Mark with True the lives that had not ended."
)


class Lives(NamedTuple):
    """``events`` lives that ended, among ``n`` that were watched for a ``total`` time."""

    n: Array
    total: Array
    events: Array


class ExponentialModel(ScalarModel):
    """Each lifetime is exponential with hazard ``rate``, and so has mean 1 / rate.

    The conjugate prior is a Gamma. ``fit`` takes the times, with ``censored`` true for each life
    that had not ended; or ``n`` and their ``total``, with ``censored`` the number of those.

    >>> ExponentialModel(Gamma(2, 150)).fit([30, 85, 100], censored=[0, 0, 1]).posterior()
    Gamma(shape=4, rate=365)
    """

    _conjugate = Gamma
    _parameter = "rate"
    _range = (0.0, np.inf)
    _positive = True
    _statistic = "total time"
    _summary_form = ("n", "total")
    _extra_columns = ("censored",)
    _model_checks = ("dispersion",)
    _description = "exponential lifetimes with hazard rate"

    def _clean(self, sample: Sample) -> Columns:
        sample.require("data", NONNEGATIVE)
        if "censored" not in sample.columns:
            return sample.columns | self._layout(len(sample.x))
        sample.require("censored", _FLAG)
        return sample.columns | {"censored": sample.columns["censored"].astype(bool)}

    def _layout(self, n: int) -> Columns:
        return {"censored": np.broadcast_to(False, n)}

    def _summarize(self, sample: Sample) -> Lives:
        s = Lives(sample.n, sample.sum(sample.x), sample.n - sample.sum(sample.columns["censored"]))
        return self._timed(s, sample.labels)

    def _from_summaries(
        self, n: Any = None, total: Any = None, censored: Any = 0
    ) -> tuple[Lives, Labels | None]:
        (n, total, censored), labels = self._together(
            n=(n, COUNT), total=(total, NONNEGATIVE), censored=(censored, COUNT)
        )
        require(
            censored <= n,
            "censored must be at most n",
            "Count them among the n.",
            labels,
            censored=censored,
            n=n,
        )
        return self._timed(Lives(n, total, n - censored), labels), labels

    @staticmethod
    def _timed(s: Lives, labels: Labels | None) -> Lives:
        message = "The total time must be positive where a life has ended"
        require(
            (s.total > 0) | (s.events == 0),
            message,
            "Record the times more finely.",
            labels,
            total=s.total,
        )
        return s

    def _summary(self, t: Array, size: Array) -> Lives:
        return Lives(size, t, size)

    def _observed(self, s: Lives) -> tuple[Array, Array]:
        return s.total, s.events

    def _update(self, prior: Gamma, s: Lives) -> Gamma:
        return Gamma._of(prior.shape + s.events, prior.rate + s.total)

    def _log_likelihood(self, s: Lives, point: Array) -> Array:
        return rate_kernel(point, s.events, s.total)

    def _log_constant(self, s: Lives) -> Array:
        return log_rate_power(s.events, s.total)

    def _estimate(self, s: Lives) -> Array:
        return s.events / s.total

    def _information(self, theta: Array) -> Array:
        return 1 / theta**2

    def _sampling(self, theta: Array, size: Array) -> Gamma:
        return Gamma._of(size, theta)

    def _averaged(self, prior: Gamma, size: Array) -> BetaPrime:
        return BetaPrime._of(size, prior.shape, prior.rate)

    def _conflicts(self, prior: Any, s: Lives, invariant: bool) -> dict[str, Discrepancy]:
        found = super()._conflicts(prior, s, invariant)["rate"]._replace(reason="no life has ended")
        note = "with the number of events treated as fixed, since some lives are censored"
        return {"rate": found._replace(note=note) if np.any(s.events < s.n) else found}

    def _misfits(self, columns: Columns, s: Lives) -> dict[str, Discrepancy]:
        if s.events < s.n:
            return {"dispersion": Discrepancy.lacking("some lives are censored")}
        return {"dispersion": of_splits(columns["data"], whole=False)}

    def _pointwise(self, points: Array, columns: Columns) -> Array:
        return ~columns["censored"] * np.log(points) - points * columns["data"]

    def _replicate(self, points: Array, columns: Columns, shape: Any, rng: Any) -> Array:
        limits = np.where(columns["censored"], columns["data"], np.inf)
        return np.minimum(super()._replicate(points, columns, shape, rng), limits)

    def _pymc_observations(self, pm: Any, v: Variables, columns: Columns) -> Any:
        times, censored = columns["data"].astype(float), columns["censored"]
        if not censored.any():
            return pm.Exponential("y", lam=v["rate"], observed=times, dims="observation")
        life, limits = pm.Exponential.dist(lam=v["rate"]), np.where(censored, times, np.inf)
        return pm.Censored("y", life, lower=None, upper=limits, observed=times, dims="observation")

    def _pymc_log_likelihood(self, pt: Any, v: Variables, s: Lives) -> Any:
        return pymc_power(pt, s.events, pt.log(v["rate"])) - s.total * v["rate"]

    def _pymc_predictive(self, pm: Any, v: Variables, n: float, at: Any = None) -> Any:
        return pm.Gamma.dist(alpha=n, beta=v["rate"])
