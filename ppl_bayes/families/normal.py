"""Normal measurements whose mean and standard deviation are both unknown."""

from typing import Any

import numpy as np

from ..distributions.continuous import Normal
from ..distributions.derived import Power
from ..distributions.normal_gamma import LinearNormalGamma, NormalGamma
from ..family import Columns, Discrepancy, Variables, through
from ..misfit.residuals import shape_of_residuals
from ..numerics import Array
from ..numerics.special import LOG_2PI, log_rate_power, rate_kernel
from .moments import Moments, MomentsModel


def spread_conflict(prior: Any, squares: Array, degrees: Array, invariant: bool) -> Discrepancy:
    """Locate the residual sum of squares, or for the invariant check its root, under the prior."""
    law = through(prior, lambda part: part._squares(np.maximum(degrees, 1)))
    if invariant:
        return Discrepancy(
            through(law, lambda part: Power._of(part, 0.5)),
            np.sqrt(squares),
            "root sum of squares",
            degrees > 0,
        )
    return Discrepancy(law, squares, "sum of squares", degrees > 0)


def pymc_squares(pm: Any, v: Variables, degrees: Array, invariant: bool) -> Any:
    """Give PyMC's law of the same statistic."""
    squares = pm.Gamma.dist(alpha=max(degrees, 1) / 2, beta=v["precision"] / 2)
    return squares**0.5 if invariant else squares


def normal_log_likelihood(n: Array, squares: Array, misfit: Array, precision: Array) -> Array:
    """Give the log likelihood, measured from its top where the sum of squares is not 0.

    ``misfit`` is what the locations add to the least sum of squares.
    """
    own = np.where(
        squares > 0, rate_kernel(precision, n / 2, squares / 2), n / 2 * np.log(precision)
    )
    return own - precision * misfit / 2


def normal_log_constant(n: Array, squares: Array) -> Array:
    """Give the rest of that log likelihood."""
    return np.where(squares > 0, log_rate_power(n / 2, squares / 2), 0.0) - n / 2 * LOG_2PI


class NormalModel(MomentsModel):
    """Measurements are normal with mean ``mu`` and standard deviation ``sigma``.

    ``sigma2`` and ``precision`` are parameters too. The prior is a NormalGamma. ``fit`` takes the
    observations, or ``n``, ``mean`` and ``sd``, whose divisor is n - 1.

    >>> NormalModel(NormalGamma(0, 1, 2, 2)).fit([4, 4, 4]).posterior()
    NormalGamma(mu0=3, tau0=0.5, alpha0=3.5, beta0=8)
    """

    _conjugate = NormalGamma
    _model_checks = ("skewness", "kurtosis")
    _description = "normal measurements with mean mu and standard deviation sigma"

    def _accept(self, prior: Any) -> None:
        super()._accept(prior)
        if isinstance(prior, LinearNormalGamma):
            raise TypeError(
                f"prior must have one mean, but {prior!r} is a regression's. Use RegressionModel."
            )

    def _update(self, prior: NormalGamma, s: Moments) -> NormalGamma:
        odds = s.n * prior.tau0**2  # the data's weight on the mean, against the prior's
        return NormalGamma._of(
            s.mean * (odds / (1 + odds)) + prior.mu0 / (1 + odds),
            prior.tau0 / np.sqrt(1 + odds),
            prior.alpha0 + s.n / 2,
            prior.beta0 + s.squares / 2 + s.n * (s.mean - prior.mu0) ** 2 / (2 * (1 + odds)),
        )

    def _log_likelihood(self, s: Moments, point: Array) -> Array:
        return normal_log_likelihood(
            s.n, s.squares, s.n * (point[..., 0] - s.mean) ** 2, point[..., 1]
        )

    def _log_constant(self, s: Moments) -> Array:
        return normal_log_constant(s.n, s.squares)

    def _estimate(self, s: Moments) -> Array:
        return np.stack([s.mean, s.n / s.squares], axis=-1)

    def _misfits(self, columns: Columns, s: Moments) -> dict[str, Discrepancy]:
        return shape_of_residuals(columns["data"] - s.mean)

    def _conflicts(self, prior: Any, s: Moments, invariant: bool) -> dict[str, Discrepancy]:
        return {
            "sigma2": spread_conflict(prior, s.squares, s.n - 1, invariant),
            "mu": Discrepancy(
                self._predictive(prior, np.maximum(s.n, 1)), s.mean, "sample mean", s.n > 0
            ),
        }

    def _predictive(self, law: Any, n: Array, at: Any = None) -> Any:
        return through(law, lambda part: part._t(part.mu0, np.sqrt(part.tau0**2 + 1 / n)))

    def _observation(self, points: Array, columns: Columns) -> Normal:
        return Normal._of(points[..., 0], points[..., 1] ** -0.5)

    def _draw_summaries(self, points: Array, n: Array, rng: np.random.Generator) -> Moments:
        mu, precision = points.T
        mean = mu + rng.standard_normal(len(mu)) / np.sqrt(n * precision)
        return Moments(
            np.full(len(mu), n), mean, 2 * rng.standard_gamma((n - 1) / 2, len(mu)) / precision
        )

    def _pymc_observations(self, pm: Any, v: Variables, columns: Columns) -> Any:
        return pm.Normal(
            "y", v["mu"], v["sigma"], observed=columns["data"].astype(float), dims="observation"
        )

    def _pymc_log_likelihood(self, pt: Any, v: Variables, s: Moments) -> Any:
        return (
            s.n * pt.log(v["precision"])
            - v["precision"] * (s.squares + s.n * (v["mu"] - s.mean) ** 2)
        ) / 2

    def _pymc_predictive(self, pm: Any, v: Variables, n: float, at: Any = None) -> Any:
        return pm.Normal.dist(v["mu"], v["sigma"] / np.sqrt(n))

    def _pymc_statistics(self, pm: Any, v: Variables, s: Moments, invariant: bool) -> Variables:
        return {
            "sigma2": pymc_squares(pm, v, s.n - 1, invariant),
            "mu": self._pymc_predictive(pm, v, max(s.n, 1)),
        }
