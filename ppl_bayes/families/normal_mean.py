"""Normal measurements whose standard deviation is known."""

from typing import Any

import numpy as np

from ..distributions.continuous import Gamma, Normal
from ..family import Columns, Discrepancy, Variables
from ..formatting import number, percent
from ..inputs.rules import POSITIVE, single
from ..numerics import Array
from ..numerics.special import LOG_2PI
from .moments import Moments, MomentsModel
from .scalar import ScalarModel


class NormalMeanModel(MomentsModel, ScalarModel):
    """Measurements are normal with mean ``mu`` and known standard deviation ``sigma``.

    The conjugate prior is a Normal. ``fit`` takes the observations, or ``n`` and ``mean``, with
    ``sd`` if the model is to be checked.

    >>> NormalMeanModel(Normal(0, 2), sigma=1).fit(n=25, mean=0.3).posterior()
    Normal(mu=0.29703, sigma=0.199007)
    """

    sigma: float
    _conjugate = Normal
    _parameter = "mu"
    _range = (-np.inf, np.inf)
    _statistic = "sample mean"
    _model_checks = ("variance",)
    _needs_sd = False

    def __init__(self, prior: Any, sigma: float = 1.0) -> None:
        super().__init__(prior)
        self._set(sigma=float(single("sigma", sigma, POSITIVE)))

    def _summary(self, t: Array, size: Array) -> Moments:
        return Moments(size, t, t * np.nan)

    def _observed(self, s: Moments) -> tuple[Array, Array]:
        return s.mean, s.n

    def _weight(self, prior: Normal, s: Moments) -> tuple[Array, Array]:
        """Give the shares of the posterior precision that come from the data and from the prior."""
        odds = s.n * (prior.sigma / self.sigma) ** 2
        return odds / (1 + odds), 1 / (1 + odds)

    def _update(self, prior: Normal, s: Moments) -> Normal:
        of_data, of_prior = self._weight(prior, s)
        return Normal._of(of_data * s.mean + of_prior * prior.mu, prior.sigma * np.sqrt(of_prior))

    def _log_likelihood(self, s: Moments, point: Array) -> Array:
        return -s.n * ((point - s.mean) / self.sigma) ** 2 / 2

    def _log_constant(self, s: Moments) -> Array:
        return -s.n * (LOG_2PI / 2 + np.log(self.sigma)) - s.squares / (2 * self.sigma**2)

    def _estimate(self, s: Moments) -> Array:
        return s.mean

    def _information(self, theta: Array) -> Array:
        return self.sigma**-2

    def _sampling(self, theta: Array, size: Array) -> Normal:
        return Normal._of(theta, self.sigma / np.sqrt(size))

    def _averaged(self, prior: Normal, size: Array) -> Normal:
        return Normal._of(prior.mu, np.hypot(prior.sigma, self.sigma / np.sqrt(size)))

    def _summary_misfits(self, s: Moments) -> dict[str, Discrepancy]:
        usable = (s.n > 1) & ~np.isnan(s.squares)
        chi_squared = Gamma._of(np.maximum(s.n - 1, 1) / 2, np.float64(0.5))
        found = Discrepancy(
            chi_squared,
            np.nan_to_num(s.squares) / self.sigma**2,
            "sum of squares over sigma²",
            usable,
        )
        return {
            "variance": found._replace(reason="it needs sd") if np.isnan(s.squares).any() else found
        }

    def _remark(self, prior: Any, s: Moments) -> str | None:
        if not isinstance(prior, Normal):
            return None
        return (
            f"The posterior mean gives a weight of {percent(self._weight(prior, s)[0])} to the "
            "sample mean, and the rest to the prior mean."
        )

    def _pymc_observations(self, pm: Any, v: Variables, columns: Columns) -> Any:
        return pm.Normal(
            "y", v["mu"], self.sigma, observed=columns["data"].astype(float), dims="observation"
        )

    def _pymc_summary(self, s: Moments) -> Moments:
        return s._replace(n=s.n / self.sigma**2)  # so that one compiled model serves every sigma

    def _pymc_log_likelihood(self, pt: Any, v: Variables, s: Moments) -> Any:
        return -s.n * (v["mu"] - s.mean) ** 2 / 2

    def _pymc_predictive(self, pm: Any, v: Variables, n: float, at: Any = None) -> Any:
        return pm.Normal.dist(v["mu"], self.sigma / np.sqrt(n))

    def _words(self) -> str:
        return (
            "normal measurements with mean mu and standard deviation "
            f"{number(self.sigma, digits=6)}"
        )

    def _title(self) -> str:
        return f"NormalMeanModel({self._prior!r}, sigma={number(self.sigma, digits=6)})"
