"""Counts of events."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ..distributions.continuous import Gamma
from ..distributions.counts import NegativeBinomial, Poisson
from ..family import Columns, Discrepancy, Variables
from ..inputs.labels import Labels
from ..inputs.rules import COUNT, NONNEGATIVE, POSITIVE, Rule, require
from ..inputs.sample import Sample
from ..misfit.dispersion import of_counts
from ..numerics import Array
from ..numerics.special import log_rate_power, rate_kernel
from .scalar import ScalarModel, pymc_power

_EXPOSED = "positive where there are events"


class Events(NamedTuple):
    """``total`` events in ``n`` counts. ``constant`` is Σ log(exposure^x / x!), if known."""

    n: Array
    total: Array
    exposure: Array
    constant: Array


class PoissonModel(ScalarModel):
    """Each count is Poisson, with mean ``rate`` times its exposure.

    The conjugate prior is a Gamma. ``fit`` takes the counts, or ``n`` and their ``total``. Either
    may come with ``exposure``: that of each count, or with summaries the total. For predictives
    and planning, ``n`` is the exposure.

    >>> PoissonModel(Gamma(3, 1)).fit([0, 4, 9], exposure=[0.5, 2, 7.25]).posterior()
    Gamma(shape=16, rate=10.75)
    """

    _conjugate = Gamma
    _parameter = "rate"
    _range = (0.0, np.inf)
    _size = POSITIVE
    _statistic = "total count"
    _summary_form = ("n", "total")
    _extra_columns = ("exposure",)
    _model_checks = ("dispersion",)
    _description = "Poisson counts with mean rate times exposure"

    def _clean(self, sample: Sample) -> Columns:
        sample.require("data", COUNT)
        if "exposure" not in sample.columns:
            return sample.columns | self._layout(len(sample.x))
        sample.require("exposure", NONNEGATIVE)
        sample.require(
            "exposure", Rule(_EXPOSED, lambda e: (e > 0) | (sample.x == 0), "Check that row.")
        )
        return sample.columns

    def _layout(self, n: int) -> Columns:
        return {"exposure": np.broadcast_to(1.0, n)}

    def _summarize(self, sample: Sample) -> Events:
        x, exposure = sample.x, sample.columns["exposure"]
        constant = -sample.sum(special.gammaln(x + 1.0))
        if np.any(exposure != 1):
            constant += sample.sum(special.xlogy(x, exposure, dtype=float))
        return Events(sample.n, sample.sum(x), sample.sum(exposure), constant)

    def _from_summaries(
        self, n: Any = None, total: Any = None, exposure: Any = None
    ) -> tuple[Events, Labels | None]:
        n, exposure = (
            1 if n is None and exposure is not None else n,
            n if exposure is None else exposure,
        )
        (n, total, exposure), labels = self._together(
            n=(n, COUNT), total=(total, COUNT), exposure=(exposure, NONNEGATIVE)
        )
        possible = (n > 0) & (exposure > 0) | (total == 0)
        require(
            possible,
            f"n and exposure must be {_EXPOSED}",
            "Check them.",
            labels,
            n=n,
            exposure=exposure,
            total=total,
        )
        known = special.xlogy(total, exposure) - special.gammaln(total + 1)
        return Events(n, total, exposure, np.where((n <= 1) | (total == 0), known, np.nan)), labels

    def _summary(self, t: Array, size: Array) -> Events:
        return Events(size, t, size, t * np.nan)

    def _observed(self, s: Events) -> tuple[Array, Array]:
        return s.total, s.exposure

    def _update(self, prior: Gamma, s: Events) -> Gamma:
        return Gamma._of(prior.shape + s.total, prior.rate + s.exposure)

    def _log_likelihood(self, s: Events, point: Array) -> Array:
        return rate_kernel(point, s.total, s.exposure)

    def _log_constant(self, s: Events) -> Array:
        return s.constant + log_rate_power(s.total, s.exposure)

    def _estimate(self, s: Events) -> Array:
        return s.total / s.exposure

    def _information(self, theta: Array) -> Array:
        return 1 / theta

    def _sampling(self, theta: Array, size: Array) -> Poisson:
        return Poisson._of(theta * size)

    def _averaged(self, prior: Gamma, size: Array) -> NegativeBinomial:
        return NegativeBinomial._of(prior.shape, size / prior.rate, np.float64(0))

    def _observation(self, points: Array, columns: Columns) -> Poisson:
        return self._sampling(points, columns["exposure"])

    def _misfits(self, columns: Columns, s: Events) -> dict[str, Discrepancy]:
        return {"dispersion": of_counts(columns["data"], columns["exposure"])}

    def _pymc_observations(self, pm: Any, v: Variables, columns: Columns) -> Any:
        mean = v["rate"] * pm.Data(
            "exposure", columns["exposure"].astype(float), dims="observation"
        )
        return pm.Poisson("y", mu=mean, observed=columns["data"].astype(int), dims="observation")

    def _pymc_log_likelihood(self, pt: Any, v: Variables, s: Events) -> Any:
        return pymc_power(pt, s.total, pt.log(v["rate"])) - s.exposure * v["rate"]

    def _pymc_predictive(self, pm: Any, v: Variables, n: float, at: Any = None) -> Any:
        return pm.Poisson.dist(pm.math.minimum(v["rate"] * n, 1e18))
