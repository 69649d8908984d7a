"""The continuous laws that conjugate priors lead to: t, scaled F, and powers of a gamma."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from ..inputs.rules import FINITE, POSITIVE
from ..numerics import Array, Shape
from ..numerics import special as stable
from .closed_form import ClosedForm
from .continuous import Beta, Gamma, Positive, Symmetric


class StudentT(Symmetric):
    """The law of ``mu + sigma * t``, where t has ``nu`` degrees of freedom."""

    nu: Array
    _fields = ("nu", "mu", "sigma")

    def __init__(self, nu: Any, mu: Any = 0.0, sigma: Any = 1.0) -> None:
        self._declare(nu=(nu, POSITIVE), mu=(mu, FINITE), sigma=(sigma, POSITIVE))

    def _standard_cdf(self, z: Array) -> Array:
        return special.stdtr(self.nu, z)

    def _standard_ppf(self, p: Array) -> Array:
        return special.stdtrit(self.nu, p)

    @cached_property
    def _height(self) -> Array:
        return -stable.log_beta(self.nu / 2, np.float64(0.5)) - np.log(
            np.sqrt(self.nu) * self.sigma
        )

    def _logpdf(self, x: Array) -> Array:
        z = (x - self.mu) / self.sigma
        return self._height - (self.nu + 1) / 2 * np.log1p(z * z / self.nu)

    def _mean(self) -> Array:
        return np.where(self.nu > 1, self.mu, np.nan)

    def _std(self) -> Array:
        heavy = np.where(self.nu > 1, np.inf, np.nan)
        return np.where(self.nu > 2, self.sigma * np.sqrt(self.nu / (self.nu - 2)), heavy)

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self.mu + self.sigma * rng.standard_t(self.nu, shape)


class BetaPrime(Positive):
    """The law of ``scale`` times the odds of a Beta(alpha, beta) variable: a scaled F law."""

    alpha: Array
    beta: Array
    scale: Array
    _fields = ("alpha", "beta", "scale")

    def __init__(self, alpha: Any, beta: Any, scale: Any = 1.0) -> None:
        self._declare(alpha=(alpha, POSITIVE), beta=(beta, POSITIVE), scale=(scale, POSITIVE))

    @cached_property
    def _height(self) -> Array:
        return stable.beta_height(self.alpha, self.beta) - np.log(self.scale)

    def _logpdf(self, x: Array) -> Array:
        share, rest = x / (x + self.scale), self.scale / (x + self.scale)
        log = stable.beta_kernel(share, rest, self.alpha, self.beta, 1) + 2 * np.log(rest)
        return np.where((x >= 0) & (x < np.inf), self._height + log, -np.inf)

    def _tails(self, x: Array) -> tuple[Array, Array]:
        return stable.beta_odds_tails(np.maximum(x, 0) / self.scale, self.alpha, self.beta)

    def _ppf(self, p: Array) -> Array:
        share, rest = Beta._of(self.alpha, self.beta), Beta._of(self.beta, self.alpha)
        return self.scale * share._ppf(p) / rest._isf(p)

    def _isf(self, q: Array) -> Array:
        share, rest = Beta._of(self.alpha, self.beta), Beta._of(self.beta, self.alpha)
        return self.scale * share._isf(q) / rest._ppf(q)

    def _bulk(self) -> tuple[Array, Array]:
        centre = self.scale * self.alpha / self.beta
        return centre, centre * np.sqrt(1 / self.alpha + 1 / self.beta)

    def _log_moment(self, k: float) -> Array:
        log = stable.log_rising(self.alpha, k) + stable.log_rising(self.beta, -k)
        return np.where((self.alpha > -k) & (self.beta > k), log + k * np.log(self.scale), np.inf)

    def _tilted_mode(self, k: float) -> Array:
        return self.scale * np.maximum(self.alpha - 1 + k, 0) / (self.beta + 1 - k)

    def _mean(self) -> Array:
        return np.where(self.beta > 1, self.scale * self.alpha / (self.beta - 1), np.inf)

    def _std(self) -> Array:
        relative = (self.alpha + self.beta - 1) / (self.alpha * (self.beta - 2))
        return np.where(self.beta > 2, self._mean() * np.sqrt(relative), np.inf)

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        top, bottom = (rng.standard_gamma(k, shape) for k in (self.alpha, self.beta))
        return self.scale * top / bottom


class Power(ClosedForm):
    """The law of a power of a positive quantity, such as a standard deviation from a precision."""

    base: Positive
    power: float
    _fields = ("base", "power")
    _support = (0.0, np.inf)

    def _logpdf(self, y: Array) -> Array:
        log_slope = special.xlogy(1 / self.power - 1, y) - np.log(abs(self.power))
        log = self.base._logpdf(y ** (1 / self.power)) + log_slope
        return np.where(y > 0, np.fmax(log, -np.inf), -np.inf)

    def _inside(self) -> tuple[Array, Array]:
        return 1e-130, 1e130  # whose squares are still floats

    def _tails(self, y: Array) -> tuple[Array, Array]:
        below, beyond = self.base._tails(np.maximum(y, 0.0) ** (1 / self.power))
        return (below, beyond) if self.power > 0 else (beyond, below)

    def _ppf(self, p: Array) -> Array:
        return (self.base._ppf(p) if self.power > 0 else self.base._isf(p)) ** self.power

    def _isf(self, q: Array) -> Array:
        return (self.base._isf(q) if self.power > 0 else self.base._ppf(q)) ** self.power

    def _bulk(self) -> tuple[Array, Array]:
        centre, spread = self.base._bulk()
        return centre**self.power, centre**self.power * abs(self.power) * spread / centre

    def _turn(self) -> tuple[Array, Array]:
        return self.base._tilted_mode(1 - self.power) ** self.power, np.True_

    def _mean(self) -> Array:
        return np.exp(self.base._log_moment(self.power))

    def _std(self) -> Array:
        first, second = (self.base._log_moment(k * self.power) for k in (1, 2))
        relative = np.expm1(second - 2 * first)
        # Where the law is so narrow that the moments cancel, it is linear in its base.
        narrow = (self.power * self.base._std() / self.base._mean()) ** 2
        relative = np.where(narrow < 3e-8, narrow, relative)
        return np.where(second < np.inf, np.exp(first) * np.sqrt(relative), np.inf)

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self.base._rvs(shape, rng) ** self.power

    def _title(self) -> str:
        if self.power == -1 and isinstance(self.base, Gamma):
            return f"Inverse{self.base!r}".replace("rate", "scale")
        return f"{self.base!r} ** {self.power:g}"
