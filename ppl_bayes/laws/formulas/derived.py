"""The continuous laws that conjugate priors lead to: t, scaled F, and powers of a gamma."""

from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy import special

from ...numerics import ALL, Array, Shape, scalar
from ...numerics import special as stable
from ...numerics.special import log_gamma_draws
from ...numerics.warp import LOG, Affine, Link, Unlink
from ..built.mapped import Mapped
from ..built.mixture import from_parts
from ..univariate import Univariate
from .closed_form import ClosedForm
from .continuous import Gamma, Positive, Symmetric
from .on_link import LogitBeta


class StudentT(Symmetric):
    """The law of ``mu + sigma * t``, where t has ``nu`` degrees of freedom."""

    nu: Array

    @property
    def _log_squares(self) -> LogitBeta:
        """The law of log(t² / nu), for the tails that reach beyond the squares of floats."""
        return LogitBeta(scalar(0.5), self.nu / 2)

    def standard_cdf(self, z: Array) -> Array:
        below, far = special.stdtr(self.nu, z), (np.abs(z) > 1e100) & (self.nu < 4)
        if not far.any():
            return below
        tail = self._log_squares.tails(2 * np.log(np.abs(z)) - np.log(self.nu))[1] / 2
        return np.where(far, np.where(z < 0, tail, 1 - tail), below)

    def standard_ppf(self, p: Array) -> Array:
        z = special.stdtrit(self.nu, p)
        if np.all(np.abs(z) < 1e50):
            return z
        size = np.sqrt(self.nu) * np.exp(self._log_squares.isf(2 * np.minimum(p, 1 - p)) / 2)
        return np.where(np.abs(z) < 1e50, z, np.where(p < 0.5, -size, size))

    @cached_property
    def _height(self) -> Array:
        return -stable.log_beta(self.nu / 2, scalar(0.5)) - np.log(np.sqrt(self.nu) * self.sigma)

    def logpdf(self, x: Array) -> Array:
        z = (x - self.mu) / self.sigma
        fall = np.where(
            np.abs(z) < 1e140, np.log1p(z * z / self.nu), 2 * np.log(np.abs(z)) - np.log(self.nu)
        )
        return self._height - (self.nu + 1) / 2 * fall

    def mean(self) -> Array:
        return np.where(self.nu > 1, self.mu, np.nan)

    def std(self) -> Array:
        heavy = np.where(self.nu > 1, np.inf, np.nan)
        return np.where(self.nu > 2, self.sigma * np.sqrt(self.nu / (self.nu - 2)), heavy)

    def draw(self, shape: Shape, rng: Generator) -> Array:
        log_precision = log_gamma_draws(self.nu / 2, shape, rng) - np.log(self.nu / 2)
        return self.mu + self.sigma * rng.standard_normal(shape) * np.exp(-log_precision / 2)


class BetaPrime(Positive):
    """The law of ``scale`` times the odds of a Beta(alpha, beta) variable: a scaled F law."""

    alpha: Array
    beta: Array
    scale: Array

    @cached_property
    def _height(self) -> Array:
        return stable.beta_height(self.alpha, self.beta) - np.log(self.scale)

    def logpdf(self, x: Array) -> Array:
        share, rest = x / (x + self.scale), self.scale / (x + self.scale)
        log = stable.beta_kernel(share, rest, self.alpha, self.beta, 1) + 2 * np.log(rest)
        return np.where((x >= 0) & (x < np.inf), self._height + log, -np.inf)

    def tails(self, x: Array) -> tuple[Array, Array]:
        return stable.beta_odds_tails(np.maximum(x, 0) / self.scale, self.alpha, self.beta)

    def linked(self, link: Link) -> Univariate:
        if link != LOG:
            return super().linked(link)
        return Mapped(LogitBeta(self.alpha, self.beta), Affine(np.log(self.scale), 1.0))

    def invert(self, p: Array, q: Array) -> Array:
        return self.scale * np.exp(LogitBeta(self.alpha, self.beta).invert(p, q))

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return np.exp(self.linked(LOG).draw(shape, rng))

    def bulk(self) -> tuple[Array, Array]:
        centre = self.scale * self.alpha / self.beta
        return centre, centre * np.sqrt(1 / self.alpha + 1 / self.beta)

    def log_moment(self, k: float) -> Array:
        log = stable.log_rising(self.alpha, k) + stable.log_rising(self.beta, -k)
        return np.where((self.alpha > -k) & (self.beta > k), log + k * np.log(self.scale), np.inf)

    def tilted_mode(self, k: float) -> Array:
        return self.scale * np.maximum(self.alpha - 1 + k, 0) / (self.beta + 1 - k)

    def mean(self) -> Array:
        return np.where(self.beta > 1, self.scale * self.alpha / (self.beta - 1), np.inf)

    def std(self) -> Array:
        relative = (self.alpha + self.beta - 1) / (self.alpha * (self.beta - 2))
        return np.where(self.beta > 2, self.mean() * np.sqrt(relative), np.inf)


class Power(ClosedForm):
    """The law of a power of a positive quantity, such as a standard deviation from a precision."""

    base: Positive
    power: float
    support = (0.0, np.inf)

    def linked(self, link: Link) -> Univariate:
        return self._log if link == LOG else super().linked(link)

    @cached_property
    def _log(self) -> Univariate:
        return Mapped(self.base.linked(LOG), Affine(0.0, self.power))

    def logpdf(self, y: Array) -> Array:
        return np.fmax(self._log.logpdf(np.log(y)) - np.log(y), -np.inf)

    def tails(self, y: Array) -> tuple[Array, Array]:
        return self._log.tails(np.log(np.maximum(y, 0.0)))

    def invert(self, p: Array, q: Array) -> Array:
        return np.exp(self._log.invert(p, q))

    def bulk(self) -> tuple[Array, Array]:
        centre, spread = self.base.bulk()
        return centre**self.power, centre**self.power * abs(self.power) * spread / centre

    def turn(self) -> tuple[Array, Array]:
        return self.base.tilted_mode(1 - self.power) ** self.power, ALL

    def mean(self) -> Array:
        return np.exp(self.base.log_moment(self.power))

    def std(self) -> Array:
        first, second = (self.base.log_moment(k * self.power) for k in (1, 2))
        relative = np.expm1(second - 2 * first)
        # Where the law is so narrow that the moments cancel, it is linear in its base.
        narrow = (self.power * self.base.std() / self.base.mean()) ** 2
        relative = np.where(narrow < 3e-8, narrow, relative)
        return np.where(second < np.inf, np.exp(first) * np.sqrt(relative), np.inf)

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return np.exp(self._log.draw(shape, rng))

    def __repr__(self) -> str:
        if self.power == -1 and isinstance(self.base, Gamma):
            return f"Inverse{self.base!r}".replace("rate", "scale")
        return f"{self.base!r} ** {self.power:g}"


def power_of(law: Univariate, power: float) -> Univariate:
    """Give the law of a power of any positive quantity."""
    if power == 1:
        return law
    if isinstance(law, Positive):
        return Power(law, power)
    if isinstance(law, Power):
        return power_of(law.base, law.power * power)
    atoms, log_odds, line = law.parts()
    return from_parts(
        atoms and atoms.mapped(lambda x: x.astype(float) ** power),
        log_odds,
        line and Mapped(Mapped(line.linked(LOG), Affine(0.0, power)), Unlink(LOG)),
    )
