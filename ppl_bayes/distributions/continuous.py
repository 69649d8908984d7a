"""The beta, normal and gamma priors."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from ..formatting import percent, span
from ..inputs.rules import FINITE, POSITIVE, PROBABILITY, PROPER, Rule
from ..numerics import Array, Shape, quiet
from ..numerics import special as stable
from ..shown import Rows
from .closed_form import ClosedForm
from .elicitation import beta_between, gamma_between, stated
from .region import Region
from .univariate import HPD


class Elicitable(ClosedForm):
    """A law with two hyperparameters, which two quantiles fix."""

    _range: Rule = FINITE
    stated: tuple[Any, Any, float] | None = None
    """The interval and the certainty that it was elicited from."""

    @classmethod
    @quiet
    def elicit(cls, lower: Any, upper: Any, certainty: float = 0.99) -> Self:
        """Give the member that has ``certainty`` inside an interval, and equal tails outside.

        >>> import ppl_bayes as pb
        >>> pb.Beta.elicit(0.1, 0.6).interval(0.99)
        99% equal-tailed interval: 0.1 to 0.6
        """
        low, high, tail, labels = stated(lower, upper, certainty, cls._range)
        return cls._of(*cls._between(low, high, tail))._dressed(
            labels, stated=(low, high, certainty)
        )

    @staticmethod
    def _between(lower: Array, upper: Array, tail: float) -> tuple[Array, Array]:
        raise NotImplementedError

    def _rows(self) -> Rows:
        if self.batch_shape or not self.stated:
            return super()._rows()
        lower, upper, certainty = self.stated
        return [
            (f"stated {percent(certainty)} equal-tailed interval", span(lower, upper)),
            *super()._rows(),
        ]


class Beta(Elicitable):
    """The law on [0, 1] with density ∝ x^(alpha - 1) (1 - x)^(beta - 1).

    >>> Beta(2, 8).mean()
    0.2
    """

    alpha: Array
    beta: Array
    _fields = ("alpha", "beta")
    _support = (0.0, 1.0)
    _range = PROBABILITY._replace(
        remedy="Write 0.6 for 60%, and leave some room at each end for the tails."
    )
    _between = staticmethod(beta_between)

    def __init__(self, alpha: Any, beta: Any) -> None:
        self._declare(alpha=(alpha, PROPER), beta=(beta, PROPER))

    @cached_property
    def _height(self) -> Array:
        return stable.beta_height(self.alpha, self.beta)

    def _logpdf(self, x: Array) -> Array:
        log = self._height + stable.beta_kernel(x, 1 - x, self.alpha, self.beta, 1)
        return np.where((x >= 0) & (x <= 1), log, -np.inf)

    def _tails(self, x: Array) -> tuple[Array, Array]:
        return stable.beta_tails(np.minimum(np.maximum(x, 0), 1), self.alpha, self.beta)

    def _ppf(self, p: Array) -> Array:
        x = special.betaincinv(self.alpha, self.beta, p)
        return self._verified(x, p, 1 - p, self.alpha + self.beta > 1e5)

    def _isf(self, q: Array) -> Array:
        x = special.betainccinv(self.alpha, self.beta, q)
        return self._verified(x, 1 - q, q, self.alpha + self.beta > 1e5)

    def _bulk(self) -> tuple[Array, Array]:
        return self._mean(), self._std()

    def _turn(self) -> tuple[Array, Array]:
        a, b = self.alpha - 1, self.beta - 1
        turn = np.where(a * b > 0, a / (a + b), a > b)
        return turn, ((a >= 0) | (b >= 0)) & ((a != 0) | (b != 0))

    def _mean(self) -> Array:
        return self.alpha / (self.alpha + self.beta)

    def _std(self) -> Array:
        total = self.alpha + self.beta
        return np.sqrt(self.alpha / total * self.beta / total / (total + 1))

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return rng.beta(self.alpha, self.beta, shape)

    def _derivatives(self, x: Array) -> tuple[Array, Array]:
        a, b = (self.alpha - 1) / x, (self.beta - 1) / (1 - x)
        return a - b, -a / x - b / (1 - x)


class Symmetric(ClosedForm):
    """A location and a scale on a law that is symmetric about its single peak."""

    mu: Array
    sigma: Array

    def _standard_cdf(self, z: Array) -> Array:
        raise NotImplementedError

    def _standard_ppf(self, p: Array) -> Array:
        raise NotImplementedError

    def _tails(self, x: Array) -> tuple[Array, Array]:
        z = (x - self.mu) / self.sigma
        return self._standard_cdf(z), self._standard_cdf(-z)

    def _ppf(self, p: Array) -> Array:
        return self.mu + self.sigma * self._standard_ppf(p)

    def _isf(self, q: Array) -> Array:
        return self.mu - self.sigma * self._standard_ppf(q)

    def _bulk(self) -> tuple[Array, Array]:
        return self.mu, self.sigma

    def _turn(self) -> tuple[Array, Array]:
        return self.mu, np.True_

    def _p_value(self, x: Array) -> Array:
        return 2 * self._standard_cdf(-np.abs(x - self.mu) / self.sigma)

    def _hpd(self, prob: float) -> Region:
        rest = (1 - prob) / 2
        return Region.between(HPD, (self._ppf(rest), self._isf(rest)), prob)


class Normal(Symmetric, Elicitable):
    """The normal law with mean ``mu`` and standard deviation ``sigma``.

    >>> Normal(0, 2).hpd()
    95% HPD region: -3.92 to 3.92
    """

    _fields = ("mu", "sigma")

    def __init__(self, mu: Any, sigma: Any) -> None:
        self._declare(mu=(mu, FINITE), sigma=(sigma, PROPER))

    @staticmethod
    def _between(lower: Array, upper: Array, tail: float) -> tuple[Array, Array]:
        return (lower + upper) / 2, (lower - upper) / (2 * special.ndtri(tail))

    def _standard_cdf(self, z: Array) -> Array:
        return special.ndtr(z)

    def _standard_ppf(self, p: Array) -> Array:
        return special.ndtri(p)

    def _logpdf(self, x: Array) -> Array:
        return -(((x - self.mu) / self.sigma) ** 2 + stable.LOG_2PI) / 2 - np.log(self.sigma)

    def _mean(self) -> Array:
        return self.mu

    def _std(self) -> Array:
        return self.sigma

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self.mu + self.sigma * rng.standard_normal(shape)

    def _derivatives(self, x: Array) -> tuple[Array, Array]:
        return (self.mu - x) / self.sigma**2, np.full(np.shape(x), -1.0) / self.sigma**2


class Positive(ClosedForm):
    """A law on the positive numbers whose powers have closed forms too."""

    _support = (0.0, np.inf)

    def _log_moment(self, k: float) -> Array:
        """Give log E X^k, which is infinite where the moment is."""
        raise NotImplementedError

    def _tilted_mode(self, k: float) -> Array:
        """Give the x that maximises x^k times the density."""
        raise NotImplementedError

    def _turn(self) -> tuple[Array, Array]:
        return self._tilted_mode(0), np.True_


class Gamma(Positive, Elicitable):
    """The law with density ∝ x^(shape - 1) exp(-rate x).

    >>> Gamma(3, 2).mean()
    1.5
    """

    shape: Array
    rate: Array
    _fields = ("shape", "rate")
    _range = POSITIVE
    _between = staticmethod(gamma_between)

    def __init__(self, shape: Any, rate: Any) -> None:
        self._declare(shape=(shape, PROPER), rate=(rate, PROPER))

    @cached_property
    def _height(self) -> Array:
        return stable.gamma_height(self.shape) + np.log(self.rate)

    def _logpdf(self, x: Array) -> Array:
        log = self._height + stable.gamma_kernel(x * self.rate, self.shape, 1)
        return np.where((x >= 0) & (x * self.rate < np.inf), log, -np.inf)

    def _tails(self, x: Array) -> tuple[Array, Array]:
        return stable.gamma_tails(np.maximum(x, 0) * self.rate, self.shape)

    def _ppf(self, p: Array) -> Array:
        x = special.gammaincinv(self.shape, p) / self.rate
        return self._verified(x, p, 1 - p, (self.shape > 1e5) & (p < 1e-4))

    def _isf(self, q: Array) -> Array:
        return special.gammainccinv(self.shape, q) / self.rate

    def _bulk(self) -> tuple[Array, Array]:
        return self._mean(), self._std()

    def _log_moment(self, k: float) -> Array:
        log = stable.log_rising(self.shape, k) - k * np.log(self.rate)
        return np.where(self.shape + k > 0, log, np.inf)

    def _tilted_mode(self, k: float) -> Array:
        return np.maximum(self.shape - 1 + k, 0) / self.rate

    def _mean(self) -> Array:
        return self.shape / self.rate

    def _std(self) -> Array:
        return np.sqrt(self.shape) / self.rate

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return rng.standard_gamma(self.shape, shape) / self.rate

    def _derivatives(self, x: Array) -> tuple[Array, Array]:
        return (self.shape - 1) / x - self.rate, (1 - self.shape) / x**2
