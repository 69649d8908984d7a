"""The number of trials up to the first success."""

from typing import Any, NamedTuple

import numpy as np

from ..distributions.continuous import Beta
from ..distributions.counts import BetaNegativeBinomial, NegativeBinomial
from ..family import Columns, Discrepancy, Variables
from ..inputs.labels import Labels
from ..inputs.rules import COUNT, require, whole
from ..inputs.sample import Sample
from ..misfit.dispersion import of_splits
from ..numerics import Array
from ..numerics.special import beta_kernel, log_share_power
from .scalar import ScalarModel, pymc_power

_TRIALS = whole(1, "Count the trials including the success: add 1 to a count of failures.")


class Waits(NamedTuple):
    """``total`` trials up to the ``n``th success."""

    n: Array
    total: Array


class GeometricModel(ScalarModel):
    """Each observation counts trials up to a success of probability ``theta``: 1, 2, ….

    The conjugate prior is a Beta. ``fit`` takes the observations, or ``n`` and their ``total``.

    >>> GeometricModel(Beta(1, 1)).fit([4]).check_prior()["theta"]
    Check of theta: p = 0.25, passes
    """

    _conjugate = Beta
    _range = (0.0, 1.0)
    _positive = True
    _statistic = "total number of trials"
    _summary_form = ("n", "total")
    _model_checks = ("dispersion",)
    _description = "numbers of trials up to a success of probability theta"

    def _clean(self, sample: Sample) -> Columns:
        sample.require("data", _TRIALS)
        return sample.columns

    def _summarize(self, sample: Sample) -> Waits:
        return Waits(sample.n, sample.sum(sample.x))

    def _from_summaries(self, n: Any = None, total: Any = None) -> tuple[Waits, Labels | None]:
        (n, total), labels = self._together(n=(n, COUNT), total=(total, COUNT))
        possible = (total >= n) & ((n > 0) | (total == 0))
        require(
            possible,
            "total must be the sum of n counts of at least 1",
            _TRIALS.remedy,
            labels,
            total=total,
            n=n,
        )
        return Waits(n, total), labels

    def _summary(self, t: Array, size: Array) -> Waits:
        return Waits(size, t)

    def _update(self, prior: Beta, s: Waits) -> Beta:
        return Beta._of(prior.alpha + s.n, prior.beta + (s.total - s.n))

    def _log_likelihood(self, s: Waits, point: Array) -> Array:
        return beta_kernel(point, 1 - point, s.n, s.total - s.n)

    def _log_constant(self, s: Waits) -> Array:
        return log_share_power(s.n, s.total - s.n)

    def _estimate(self, s: Waits) -> Array:
        return s.n / s.total

    def _information(self, theta: Array) -> Array:
        return 1 / (theta**2 * (1 - theta))

    def _sampling(self, theta: Array, size: Array) -> NegativeBinomial:
        return NegativeBinomial._of(size, (1 - theta) / theta, size)

    def _averaged(self, prior: Beta, size: Array) -> BetaNegativeBinomial:
        return BetaNegativeBinomial._of(size, prior.alpha, prior.beta)

    def _misfits(self, columns: Columns, s: Waits) -> dict[str, Discrepancy]:
        return {"dispersion": of_splits(columns["data"] - 1.0, whole=True)}

    def _pymc_observations(self, pm: Any, v: Variables, columns: Columns) -> Any:
        return pm.Geometric(
            "y", p=v["theta"], observed=columns["data"].astype(int), dims="observation"
        )

    def _pymc_log_likelihood(self, pt: Any, v: Variables, s: Waits) -> Any:
        return pymc_power(pt, s.n, pt.log(v["theta"])) + pymc_power(
            pt, s.total - s.n, pt.log1p(-v["theta"])
        )

    def _pymc_predictive(self, pm: Any, v: Variables, n: float, at: Any = None) -> Any:
        # A negative binomial, as a Poisson count with a gamma mean that cannot overflow.
        mean = pm.Gamma.dist(n, 1.0, shape=v["theta"].shape) * (1 - v["theta"]) / v["theta"]
        return np.float64(n) + pm.Poisson.dist(pm.math.minimum(mean, 1e18))
