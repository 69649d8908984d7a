"""The conjugate prior of normal data whose variance is unknown."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np
from numpy.random import Generator

from ...numerics import Array, Shape, scalar
from ...numerics.special import LOG_2PI, log_rising
from ...numerics.text import brief
from ...numerics.triangles import log_determinant
from ...numerics.warp import LOG
from ..joint import LARGEST_LOG, SPREADS, Assembled, Joint, squeezed
from ..univariate import Univariate
from .continuous import Gamma, Normal
from .derived import BetaPrime, StudentT
from .on_link import LogGamma

STANDARD_NORMAL = Normal(scalar(0), scalar(1))


class NormalGamma(Assembled):
    """The law of (mu, precision): mu | σ² ~ N(mu0, tau0² σ²) and 1/σ² ~ Gamma(alpha0, beta0)."""

    mu0: Array
    tau0: Array
    alpha0: Array
    beta0: Array

    powers = (SPREADS,)

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        return "mu", "precision"

    @cached_property
    def precision(self) -> Gamma:
        """The law of 1/σ²."""
        return Gamma(self.alpha0, self.beta0)

    @cached_property
    def linear(self) -> "LinearNormalGamma":
        """The same law, with its one location as a vector."""
        mu0, tau0 = np.broadcast_arrays(self.mu0, self.tau0)
        root = 1 / tau0[..., None, None]
        return LinearNormalGamma(
            mu0[..., None], tau0[..., None], self.alpha0, self.beta0, root, ("mu",)
        )

    def t(self, centre: Array, tau: Array) -> StudentT:
        """Give the law of a quantity that is N(centre, tau² σ²) given σ."""
        return StudentT(
            mu=centre, sigma=tau * np.sqrt(self.beta0 / self.alpha0), nu=2 * self.alpha0
        )

    def squares(self, degrees: Array) -> BetaPrime:
        """Give the law of a quantity that is σ² χ²(degrees) given σ."""
        return BetaPrime(degrees / 2, self.alpha0, 2 * self.beta0)

    def coordinate(self, name: Hashable) -> Univariate:
        return self.precision if name == "precision" else self.t(self.mu0, self.tau0)

    def centre(self) -> Array:
        mu0, precision = np.broadcast_arrays(self.linear.mu0, self.precision.mean()[..., None])
        return np.concatenate([mu0, precision[..., :1]], axis=-1)

    def logpdf(self, x: Array) -> Array:
        return self.linear.logpdf(x)

    @property
    def sources(self) -> Sequence[Univariate]:
        return [*[STANDARD_NORMAL] * (len(self.coordinates) - 1), self.precision.linked(LOG)]

    def assemble(self, values: Sequence[Array], limit: float = LARGEST_LOG) -> Array:
        *z, log_precision = np.broadcast_arrays(*values)
        precision = np.exp(squeezed(log_precision, limit))[..., None]
        locations = self.linear.mu0 + np.matvec(
            self.linear.factor, np.stack(z, axis=-1) / np.sqrt(precision)
        )
        return np.concatenate(
            [locations, np.broadcast_to(precision, (*locations.shape[:-1], 1))], axis=-1
        )

    def given(self, name: Hashable, value: Array, shape: Shape, rng: Generator) -> Array:
        law = self.linear
        z = [rng.standard_normal(shape) for _ in law.terms]
        if name == "precision":
            return self.assemble([*z, np.log(value)])
        index = law.terms.index(name)
        rate = self.beta0 + ((value - law.mu0[index]) / law.tau0[index]) ** 2 / 2
        points = self.assemble([*z, LogGamma(self.alpha0 + 0.5, rate).draw(shape, rng)])
        # A normal draw is conditioned by moving it along the regression on that coefficient.
        slopes = law.factor @ law.factor[index] / law.tau0[index] ** 2
        points[..., :-1] += (value - points[..., index])[..., None] * slopes
        points[..., index] = value
        return points

    def __repr__(self) -> str:
        listed = (f"{name}={brief(getattr(self, name))}" for name in NormalGamma.__match_args__)
        return f"NormalGamma({', '.join(listed)})"


class LinearNormalGamma(NormalGamma):
    """The same for a vector of named coefficients, which may be correlated.

    Given σ, ``root @ (coefficients - mu0) / σ`` is standard normal, and ``tau0`` holds each
    coefficient's standard deviation in units of σ.
    """

    root: Array
    terms: tuple[Hashable, ...]
    event_axes = {"mu0": 1, "tau0": 1, "root": 2}
    shared = ("terms",)

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        return *self.terms, "precision"

    @property
    def linear(self) -> "LinearNormalGamma":
        return self

    @cached_property
    def factor(self) -> Array:
        """The inverse of the triangular root."""
        return np.linalg.inv(self.root)

    def coordinate(self, name: Hashable) -> Univariate:
        if name not in self.terms:
            return self.precision
        index = self.terms.index(name)
        return self.t(self.mu0[..., index], self.tau0[..., index])

    def distance(self, x: Array) -> Array:
        """Give the coefficients' squared distance from ``mu0``, at σ = 1."""
        z = np.matvec(self.root, x - self.mu0)
        return np.vecdot(z, z)

    def logpdf(self, x: Array) -> Array:
        precision = x[..., -1]
        normal = len(self.terms) * (np.log(precision) - LOG_2PI) - precision * self.distance(
            x[..., :-1]
        )
        log = self.precision.logpdf(precision) + normal / 2 + log_determinant(self.root)
        return np.where(precision > 0, log, -np.inf)


class MultivariateT(Joint):
    """The law of the coefficients alone, under a normal-gamma law."""

    law: LinearNormalGamma

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        return self.law.terms

    def coordinate(self, name: Hashable) -> Univariate:
        return self.law.coordinate(name)

    def logpdf(self, x: Array) -> Array:
        law, half = self.law, scalar(len(self.coordinates) / 2)
        height = log_rising(law.alpha0, half) - half * (LOG_2PI + np.log(law.beta0))
        fall = (law.alpha0 + half) * np.log1p(law.distance(x) / (2 * law.beta0))
        return height + log_determinant(law.root) - fall

    def p_value(self, x: Array) -> Array:
        return self.law.squares(scalar(len(self.coordinates))).tails(self.law.distance(x))[1]

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return self.law.draw(shape, rng)[..., :-1]
