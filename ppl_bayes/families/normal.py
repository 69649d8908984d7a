"""Normal measurements whose mean and standard deviation are both unknown."""

from collections.abc import Hashable, Mapping

import numpy as np
from numpy.random import Generator

from ..laws.formulas.continuous import Normal
from ..laws.formulas.derived import StudentT
from ..laws.formulas.normal_gamma import NormalGamma
from ..numerics import Array
from .capabilities import Conjugate, Discrepancy, Summarised
from .family import Tensor, Variables
from .linear import NormalErrors, Reduced, Triangle, normal_log_likelihood, require_spread
from .misfit.residuals import NAMES, directions, shape_of_residuals
from .moments import MEASUREMENT, SUMMARIES, Moments
from .parameters import SIGMA, Parameter, Values
from .sample import Columns, Sample


class NormalSample(NormalErrors[Moments], Conjugate[Moments, NormalGamma], Summarised[Moments]):
    """Measurements are normal with mean ``mu`` and standard deviation ``sigma``."""

    parameters = (Parameter("mu"), SIGMA)
    description = "normal measurements with mean mu and standard deviation sigma"
    rule = MEASUREMENT
    summaries = SUMMARIES
    conjugate = NormalGamma
    model_checks = NAMES

    def summarize(self, sample: Sample) -> Moments:
        return Moments.of(sample)

    def from_summaries(self, given: Mapping[str, Array]) -> Moments:
        n, mean = self.needed(given, "n", "mean")
        return Moments.given(
            n, mean, self.needed(given, "sd")[0] if np.any(n > 1) else given.get("sd")
        )

    def merge(self, first: Moments, second: Moments) -> Moments:
        return first.plus(second)

    def least_squares(self, s: Moments) -> Triangle:
        root = np.sqrt(s.n)
        r = np.stack([root, root * s.mean, 0 * root, np.sqrt(s.squares)], axis=-1)
        return Triangle(s.n, r.reshape(*np.shape(root), 2, 2))

    def reduced(self, s: Moments) -> Reduced:
        r = self.least_squares(s).r
        return Reduced(r[..., :1, :1], r[..., :1, 1], s.squares)

    def moved(self, s: Moments, name: Hashable, by: Array) -> Moments:
        return s._replace(mean=s.mean + by)

    def log_likelihood(self, s: Moments, at: Values) -> Array:
        return normal_log_likelihood(
            s.n, s.squares, s.n * (at["mu"] - s.mean) ** 2, at["precision"]
        )

    def estimate(self, s: Moments) -> Values:
        return {"mu": s.mean} | SIGMA.restated("sigma2", s.squares / s.n)

    def observation(self, at: Values, columns: Columns) -> Normal:
        return Normal(at["mu"], at["sigma"])

    def sampling(self, at: Values, n: Array, rows: Array | None = None) -> Normal:
        return Normal(at["mu"], at["sigma"] / np.sqrt(n))

    def draw_summaries(self, at: Values, n: Array, rng: Generator) -> Moments:
        shape = at["mu"].shape
        squares = 2 * rng.standard_gamma((n - 1) / 2, shape) * at["sigma2"]
        return Moments(np.full(shape, n), self.sampling(at, n).draw(shape, rng), squares)

    def update(self, prior: NormalGamma, s: Moments) -> NormalGamma:
        odds = s.n * prior.tau0**2  # the data's weight on the mean, against the prior's
        return NormalGamma(
            s.mean * (odds / (1 + odds)) + prior.mu0 / (1 + odds),
            prior.tau0 / np.sqrt(1 + odds),
            prior.alpha0 + s.n / 2,
            prior.beta0 + s.squares / 2 + s.n * (s.mean - prior.mu0) ** 2 / (2 * (1 + odds)),
        )

    def reference(self, s: Moments) -> NormalGamma:
        require_spread(s.n, 1, s.squares)
        return NormalGamma(s.mean, s.n**-0.5, (s.n - 1) / 2, s.squares / 2)

    def averaged(self, prior: NormalGamma, n: Array, rows: Array | None = None) -> StudentT:
        return prior.t(prior.mu0, np.sqrt(prior.tau0**2 + 1 / n))

    def misfits(self, columns: Columns, s: Moments) -> dict[str, Discrepancy]:
        return shape_of_residuals(columns["data"] - s.mean)

    def given_summary(self, columns: Columns, s: Moments, count: int, rng: Generator) -> Array:
        n = len(columns["data"])
        return s.mean + np.sqrt(s.squares) * directions(np.full((n, 1), n**-0.5), count, rng)

    def pymc_observations(self, at: Variables, columns: Columns, **options: object) -> Tensor:
        import pymc as pm

        return pm.Normal("y", at["mu"], at["sigma"], **options)

    def pymc_log_likelihood(self, s: Moments, at: Variables) -> Tensor:
        squares = s.squares + s.n * (at["mu"] - s.mean) ** 2
        return (s.n * np.log(at["precision"]) - at["precision"] * squares) / 2
