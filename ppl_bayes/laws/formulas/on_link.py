"""The logit of a beta variable and the log of a gamma, which hold all of a vague prior's mass."""

from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy import special

from ...numerics import Array, Shape
from ...numerics.special import (
    beta_kernel,
    beta_odds_tails,
    gamma_height,
    gamma_kernel,
    gamma_tails,
    log_beta,
    log_beta_scale,
    log_gamma_draws,
)
from ..univariate import Univariate
from .closed_form import verified

_LAST = 600.0  # beyond this on the link's scale, a tail is an exponential to every digit


class LogitBeta(Univariate):
    """The law of the log odds of a Beta(alpha, beta) variable."""

    alpha: Array
    beta: Array

    @cached_property
    def _height(self) -> Array:
        return log_beta_scale(self.alpha, self.beta)

    def logpdf(self, u: Array) -> Array:
        near = np.clip(u, -_LAST, _LAST)
        kernel = beta_kernel(special.expit(near), special.expit(-near), self.alpha, self.beta)
        return self._height + kernel + (u - near) * np.where(u < 0, self.alpha, -self.beta)

    def tails(self, u: Array) -> tuple[Array, Array]:
        near = np.clip(u, -_LAST, _LAST)
        below, beyond = beta_odds_tails(np.exp(near), self.alpha, self.beta)
        lost = -np.expm1(-np.abs(u - near) * np.where(u < 0, self.alpha, self.beta))
        kept = np.exp(-np.abs(u - near) * np.where(u < 0, self.alpha, self.beta))
        return (
            np.where(u < 0, below * kept, below + beyond * lost),
            np.where(u < 0, beyond + below * lost, beyond * kept),
        )

    def rough_ppf(self, p: Array) -> Array:
        return self._guess(p, 1 - p)

    def _guess(self, p: Array, q: Array) -> Array:
        a, b = self.alpha, self.beta
        x = np.where(p < q, special.betaincinv(a, b, p), special.betainccinv(a, b, q))
        y = np.where(p < q, special.betainccinv(b, a, p), special.betaincinv(b, a, q))
        log_scale = log_beta(a, b)
        low, high = (np.log(p * a) + log_scale) / a, -(np.log(q * b) + log_scale) / b
        return np.where(low < -_LAST, low, np.where(high > _LAST, high, np.log(x / y)))

    def invert(self, p: Array, q: Array) -> Array:
        return verified(self, self._guess(p, q), p, q, self.alpha + self.beta > 1e5)

    def bulk(self) -> tuple[Array, Array]:
        return np.log(self.alpha / self.beta), np.minimum(self.std(), 1.0)

    def mean(self) -> Array:
        return special.digamma(self.alpha) - special.digamma(self.beta)

    def std(self) -> Array:
        return np.sqrt(special.zeta(2, self.alpha) + special.zeta(2, self.beta))

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return log_gamma_draws(self.alpha, shape, rng) - log_gamma_draws(self.beta, shape, rng)


class LogGamma(Univariate):
    """The law of the log of a Gamma(shape, rate) variable."""

    shape: Array
    rate: Array

    @cached_property
    def _height(self) -> Array:
        return gamma_height(self.shape) + np.log(self.shape)

    def _standard(self, u: Array) -> tuple[Array, Array]:
        """Give the variable at rate 1, held above underflow, and the log factor that this omits."""
        near = np.maximum(u, -_LAST - np.log(self.rate))
        return np.exp(near) * self.rate, self.shape * np.fmin(u - near, 0.0)

    def logpdf(self, u: Array) -> Array:
        x, omitted = self._standard(u)
        return np.where(x < np.inf, self._height + gamma_kernel(x, self.shape) + omitted, -np.inf)

    def tails(self, u: Array) -> tuple[Array, Array]:
        x, omitted = self._standard(u)
        below, beyond = gamma_tails(x, self.shape)
        return below * np.exp(omitted), beyond - below * np.expm1(omitted)

    def invert(self, p: Array, q: Array) -> Array:
        a = self.shape
        x = np.where(p < q, special.gammaincinv(a, p), special.gammainccinv(a, q))
        low = (np.log(p) + special.gammaln(a + 1)) / a
        u = np.where(low < -_LAST, low, np.log(x)) - np.log(self.rate)
        return verified(self, u, p, q, (a > 1e5) & (p < 1e-4))

    def bulk(self) -> tuple[Array, Array]:
        return np.log(self.shape / self.rate), np.minimum(self.std(), 1.0)

    def mean(self) -> Array:
        return special.digamma(self.shape) - np.log(self.rate)

    def std(self) -> Array:
        return np.sqrt(special.zeta(2, self.shape))

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return log_gamma_draws(self.shape, shape, rng) - np.log(self.rate)
