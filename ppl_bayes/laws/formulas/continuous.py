"""The beta, normal and gamma laws."""

from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy import special

from ...numerics import ALL, Array, Shape, scalar
from ...numerics import special as stable
from ...numerics.warp import LOG, LOGIT, Link
from ..level_sets.region import HPD, Region
from ..univariate import Univariate
from .closed_form import ClosedForm, verified
from .on_link import LogGamma, LogitBeta


class Beta(ClosedForm):
    """The law on [0, 1] with density ∝ x^(alpha - 1) (1 - x)^(beta - 1)."""

    alpha: Array
    beta: Array
    support = (0.0, 1.0)

    @cached_property
    def _height(self) -> Array:
        return stable.beta_height(self.alpha, self.beta)

    def logpdf(self, x: Array) -> Array:
        log = self._height + stable.beta_kernel(x, 1 - x, self.alpha, self.beta, 1)
        return np.where((x >= 0) & (x <= 1), log, -np.inf)

    def tails(self, x: Array) -> tuple[Array, Array]:
        return stable.beta_tails(np.minimum(np.maximum(x, 0), 1), self.alpha, self.beta)

    def ppf(self, p: Array) -> Array:
        x = special.betaincinv(self.alpha, self.beta, p)
        return verified(self, x, p, 1 - p, self.alpha + self.beta > 1e5)

    def isf(self, q: Array) -> Array:
        x = special.betainccinv(self.alpha, self.beta, q)
        return verified(self, x, 1 - q, q, self.alpha + self.beta > 1e5)

    def bulk(self) -> tuple[Array, Array]:
        return self.mean(), self.std()

    def linked(self, link: Link) -> Univariate:
        return LogitBeta(self.alpha, self.beta) if link == LOGIT else super().linked(link)

    def turn(self) -> tuple[Array, Array]:
        a, b = self.alpha - 1, self.beta - 1
        turn = np.where(a * b > 0, a / (a + b), a > b)
        return turn, ((a >= 0) | (b >= 0)) & ((a != 0) | (b != 0))

    def mean(self) -> Array:
        return self.alpha / (self.alpha + self.beta)

    def std(self) -> Array:
        total = self.alpha + self.beta
        return np.sqrt(self.alpha / total * self.beta / total / (total + 1))

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return rng.beta(self.alpha, self.beta, shape)

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        a, b = (self.alpha - 1) / x, (self.beta - 1) / (1 - x)
        return a - b, -a / x - b / (1 - x)


class Symmetric(ClosedForm):
    """A location and a scale on a law that is symmetric about its single peak."""

    mu: Array
    sigma: Array

    def standard_cdf(self, z: Array) -> Array:
        raise NotImplementedError

    def standard_ppf(self, p: Array) -> Array:
        raise NotImplementedError

    def tails(self, x: Array) -> tuple[Array, Array]:
        z = (x - self.mu) / self.sigma
        small = self.standard_cdf(-np.abs(z))
        return np.where(z < 0, small, 1 - small)[()], np.where(z < 0, 1 - small, small)[()]

    def ppf(self, p: Array) -> Array:
        return self.mu + self.sigma * self.standard_ppf(p)

    def isf(self, q: Array) -> Array:
        return self.mu - self.sigma * self.standard_ppf(q)

    def bulk(self) -> tuple[Array, Array]:
        return self.mu, self.sigma

    def turn(self) -> tuple[Array, Array]:
        return self.mu, ALL

    def p_value(self, x: Array) -> Array:
        return 2 * self.standard_cdf(-np.abs(x - self.mu) / self.sigma)

    def hpd(self, prob: float) -> Region:
        rest = scalar((1 - prob) / 2)
        return Region.between(HPD, (self.ppf(rest), self.isf(rest)), prob)


class Normal(Symmetric):
    """The normal law with mean ``mu`` and standard deviation ``sigma``."""

    def standard_cdf(self, z: Array) -> Array:
        return special.ndtr(z)

    def standard_ppf(self, p: Array) -> Array:
        return special.ndtri(p)

    def logpdf(self, x: Array) -> Array:
        return -(((x - self.mu) / self.sigma) ** 2 + stable.LOG_2PI) / 2 - np.log(self.sigma)

    def mean(self) -> Array:
        return self.mu

    def std(self) -> Array:
        return self.sigma

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return self.mu + self.sigma * rng.standard_normal(shape)

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        return (self.mu - x) / self.sigma**2, np.full(np.shape(x), -1.0) / self.sigma**2


class Positive(ClosedForm):
    """A law on the positive numbers whose powers have closed forms too."""

    support = (0.0, np.inf)

    def log_moment(self, k: float) -> Array:
        """Give log E X^k, which is infinite where the moment is."""
        raise NotImplementedError

    def tilted_mode(self, k: float) -> Array:
        """Give the x that maximises x^k times the density."""
        raise NotImplementedError

    def turn(self) -> tuple[Array, Array]:
        return self.tilted_mode(0), ALL


class Gamma(Positive):
    """The law with density ∝ x^(shape - 1) exp(-rate x)."""

    shape: Array
    rate: Array

    @cached_property
    def _height(self) -> Array:
        return stable.gamma_height(self.shape) + np.log(self.rate)

    def logpdf(self, x: Array) -> Array:
        log = self._height + stable.gamma_kernel(x * self.rate, self.shape, 1)
        return np.where((x >= 0) & (x * self.rate < np.inf), log, -np.inf)

    def tails(self, x: Array) -> tuple[Array, Array]:
        return stable.gamma_tails(np.maximum(x, 0) * self.rate, self.shape)

    def ppf(self, p: Array) -> Array:
        x = special.gammaincinv(self.shape, p) / self.rate
        return verified(self, x, p, 1 - p, (self.shape > 1e5) & (p < 1e-4))

    def isf(self, q: Array) -> Array:
        return special.gammainccinv(self.shape, q) / self.rate

    def bulk(self) -> tuple[Array, Array]:
        return self.mean(), self.std()

    def linked(self, link: Link) -> Univariate:
        return LogGamma(self.shape, self.rate) if link == LOG else super().linked(link)

    def log_moment(self, k: float) -> Array:
        log = stable.log_rising(self.shape, k) - k * np.log(self.rate)
        return np.where(self.shape + k > 0, log, np.inf)

    def tilted_mode(self, k: float) -> Array:
        return np.maximum(self.shape - 1 + k, 0) / self.rate

    def mean(self) -> Array:
        return self.shape / self.rate

    def std(self) -> Array:
        return np.sqrt(self.shape) / self.rate

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return rng.standard_gamma(self.shape, shape) / self.rate

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        return (self.shape - 1) / x - self.rate, (1 - self.shape) / x**2
