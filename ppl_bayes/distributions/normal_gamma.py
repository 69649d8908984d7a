"""The conjugate prior of normal data whose variance is unknown."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import special

from ..formatting import brief, percent, span
from ..inputs.labels import join
from ..inputs.rules import FINITE, POSITIVE, PROPER, one_of, pair, single
from ..numerics import Array, Shape, quiet
from ..numerics.special import LOG_2PI, log_rising
from ..shown import Rows
from .continuous import Gamma
from .derived import BetaPrime, Power, StudentT
from .elicitation import gamma_between, stated
from .joint import Joint
from .univariate import Univariate

POWERS = {"sigma": -0.5, "sigma2": -1.0, "precision": 1.0}
"""The measures of spread, as powers of the precision."""


class NormalGamma(Joint):
    """The law of (mu, precision) with mu | σ² ~ N(mu0, tau0² σ²) and 1/σ² ~ Gamma(alpha0, beta0).

    For a regression, the last axis of ``mu0`` and ``tau0`` holds the coefficients.

    >>> NormalGamma(0, 1, 2, 2).marginal("precision").mean()
    1.0
    """

    mu0: Array
    tau0: Array
    alpha0: Array
    beta0: Array
    stated: tuple[Any, Any, float] | None = None
    """The intervals for the mean and the half-width, and the certainty, that it came from."""
    _fields: ClassVar[tuple[str, ...]] = ("mu0", "tau0", "alpha0", "beta0")

    def __init__(self, mu0: Any, tau0: Any, alpha0: Any, beta0: Any) -> None:
        self._declare(
            mu0=(mu0, FINITE), tau0=(tau0, PROPER), alpha0=(alpha0, PROPER), beta0=(beta0, PROPER)
        )

    @classmethod
    @quiet
    def elicit(
        cls, mean: Any, half_width: Any, certainty: float = 0.99, coverage: str = "at_least"
    ) -> "NormalGamma":
        """Give the prior that fits two intervals of virtual certainty.

        Parameters
        ----------
        mean
            ``(m1, m2)``: where the mean lies.
        half_width
            ``(s1, s2)``: bounds on the half-width of the interval that holds virtually all
            measurements.
        certainty
            The probability that "virtually certain" stands for.
        coverage
            With ``"at_least"``, the mean's interval has that probability even at the largest
            spread. With ``"exact"``, it has it on average, which gives a wider prior.

        Examples
        --------
        >>> NormalGamma.elicit(mean=(60, 76), half_width=(3, 12))
        NormalGamma(mu0=68, tau0=0.666667, alpha0=4.051, beta0=15.0049)
          stated with 99% certainty  mean 60 to 76, half-width 3 to 12
          mu                         99% equal-tailed interval: 63.7 to 72.3
          sigma                      99% equal-tailed interval: 1.16 to 4.66
          one measurement            99% equal-tailed interval: 60.3 to 75.7
        """
        one_of("coverage", coverage, ("at_least", "exact"))
        m1, m2, tail, of_mean = stated(*pair("mean", mean), certainty, FINITE, "mean's ")
        s1, s2, _, of_width = stated(
            *pair("half_width", half_width), certainty, POSITIVE, "half_width's "
        )
        z = -special.ndtri(tail)
        alpha0, beta0 = gamma_between((z / s2) ** 2, (z / s1) ** 2, tail)
        reach = (
            s2
            if coverage == "at_least"
            else -special.stdtrit(2 * alpha0, tail) * np.sqrt(beta0 / alpha0)
        )
        shapes = (np.broadcast_shapes(np.shape(a), np.shape(b)) for a, b in ((m1, m2), (s1, s2)))
        _, labels, places = join(
            *zip(("mean", "half_width"), shapes, (of_mean, of_width), strict=True)
        )
        if places[0] is not None:
            m1, m2 = (np.broadcast_to(v, np.shape(m1 + m2)).flat[places[0]] for v in (m1, m2))
        if places[1] is not None:
            shape = np.shape(alpha0)
            reach, alpha0, beta0 = (
                np.broadcast_to(v, shape).flat[places[1]] for v in (reach, alpha0, beta0)
            )
        law = cls._of((m1 + m2) / 2, (m2 - m1) / (2 * reach), alpha0, beta0)
        return law._dressed(labels, stated=((m1, m2), (s1, s2), certainty))

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        """The names of a point's entries, in order."""
        return (*self._locations, "precision")

    @property
    def _locations(self) -> tuple[Hashable, ...]:
        return ("mu",)

    @property
    def _names(self) -> tuple[Hashable, ...]:
        return (*self._locations, *POWERS)

    @cached_property
    def _precision(self) -> Gamma:
        return Gamma._of(self.alpha0, self.beta0)

    @cached_property
    def _linear(self) -> "LinearNormalGamma":
        """The same law, with its one location as a vector."""
        mu0, tau0 = np.broadcast_arrays(self.mu0, self.tau0)
        root = 1 / tau0[..., None, None]
        return LinearNormalGamma._of(
            mu0[..., None], tau0[..., None], self.alpha0, self.beta0, root, ("mu",)
        )

    def _t(self, centre: Array, tau: Array) -> StudentT:
        """Give the law of a quantity that is N(centre, tau² σ²) given σ."""
        return StudentT._of(2 * self.alpha0, centre, tau * np.sqrt(self.beta0 / self.alpha0))

    def _squares(self, degrees: Array) -> BetaPrime:
        """Give the law of a quantity that is σ² χ²(degrees) given σ."""
        return BetaPrime._of(degrees / 2, self.alpha0, 2 * self.beta0)

    def _location(self, name: Hashable) -> tuple[Array, Array]:
        return self.mu0, self.tau0

    def _marginal(self, name: Hashable) -> Univariate:
        if name in self._locations:
            return self._t(*self._location(name))
        return (
            self._precision
            if name == "precision"
            else Power._of(self._precision, POWERS[str(name)])
        )

    def _named(self, points: Array) -> dict[Hashable, Array]:
        named = super()._named(points)
        precision = named.pop("precision")
        return named | {name: precision**power for name, power in POWERS.items()}

    def _point(self, values: Mapping[Any, Any]) -> Array:
        for name in set(POWERS) & set(values):
            values = {
                **values,
                "precision": single(name, values[name], POSITIVE) ** (1 / POWERS[name]),
            }
        return super()._point(values)

    def _centre(self) -> Array:
        mu0, precision = np.broadcast_arrays(self._linear.mu0, self._precision._mean()[..., None])
        return np.concatenate([mu0, precision[..., :1]], axis=-1)

    def _logpdf(self, x: Array) -> Array:
        return self._linear._logpdf(x)

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self._linear._rvs(shape, rng)

    def _given(self, name: Hashable, value: Array, shape: Shape, rng: np.random.Generator) -> Array:
        return self._linear._given(name, value, shape, rng)

    def _rows(self) -> Rows:
        if self.batch_shape or not self.stated:
            return super()._rows()
        (mean, width, certainty), law = self.stated, self._plain
        implied = {name: law._marginal(name) for name in ("mu", "sigma")}
        implied["one measurement"] = law._t(law.mu0, np.hypot(1, law.tau0))
        return [
            (
                f"stated with {percent(certainty)} certainty",
                f"mean {span(*mean)}, half-width {span(*width)}",
            ),
            *((name, each.interval(certainty)._sentence()) for name, each in implied.items()),
        ]


class LinearNormalGamma(NormalGamma):
    """The same for a vector of named coefficients, which may be correlated.

    Given σ, ``root @ (coefficients - mu0) / σ`` is standard normal, and ``tau0`` holds each
    coefficient's standard deviation in units of σ.
    """

    _root: Array
    terms: tuple[Hashable, ...]
    _fields = ("mu0", "tau0", "alpha0", "beta0", "_root", "terms")
    _events = {"mu0": 1, "tau0": 1, "_root": 2}  # noqa: RUF012
    _shared = ("terms",)

    @property
    def _locations(self) -> tuple[Hashable, ...]:
        return self.terms

    @property
    def _linear(self) -> "LinearNormalGamma":
        return self

    @cached_property
    def _spread(self) -> Array:
        """The inverse of the triangular root."""
        return np.linalg.inv(self._root)

    def _location(self, name: Hashable) -> tuple[Array, Array]:
        index = self.terms.index(name)
        return self.mu0[..., index], self.tau0[..., index]

    def _logpdf(self, x: Array) -> Array:
        precision, z = x[..., -1], np.matvec(self._root, x[..., :-1] - self.mu0)
        normal = len(self.terms) * (np.log(precision) - LOG_2PI) - precision * np.vecdot(z, z)
        log = self._precision._logpdf(precision) + normal / 2 + log_determinant(self._root)
        return np.where(precision > 0, log, -np.inf)

    def _at(self, precision: Array, rng: np.random.Generator) -> Array:
        z = rng.standard_normal((*precision.shape, len(self.terms))) / np.sqrt(precision)[..., None]
        return np.concatenate(
            [self.mu0 + np.matvec(self._spread, z), precision[..., None]], axis=-1
        )

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        # A tiny shape draws precisions that underflow to 0, and then locations that are infinite.
        return self._at(np.asarray(np.maximum(self._precision._rvs(shape, rng), 1e-290)), rng)

    def _given(self, name: Hashable, value: Array, shape: Shape, rng: np.random.Generator) -> Array:
        if name not in self.terms:
            return self._at(np.broadcast_to(value ** (1 / POWERS[str(name)]), shape), rng)
        index, (centre, tau) = self.terms.index(name), self._location(name)
        rate = self.beta0 + ((value - centre) / tau) ** 2 / 2
        points = self._at(Gamma._of(self.alpha0 + 0.5, rate)._rvs(shape, rng), rng)
        # A normal draw is conditioned by moving it along the regression on that coefficient.
        slopes = self._spread @ self._spread[index] / tau**2
        points[..., :-1] += (value - points[..., index])[..., None] * slopes
        return points

    def _title(self) -> str:
        law = self._plain
        listed = ", ".join(f"{name}={brief(getattr(law, name))}" for name in NormalGamma._fields)
        return f"NormalGamma({listed})"


class MultivariateT(Joint):
    """The law of a vector that is N(mu0, σ² (rootᵀ root)⁻¹) given σ, under a normal-gamma law."""

    law: LinearNormalGamma
    _fields = ("law",)

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        """The names of a point's entries, in order."""
        return self.law.terms

    def _marginal(self, name: Hashable) -> Univariate:
        return self.law._marginal(name)

    def _distance(self, x: Array) -> Array:
        z = np.matvec(self.law._root, x - self.law.mu0)
        return np.vecdot(z, z)

    def _logpdf(self, x: Array) -> Array:
        law, half = self.law, len(self.coordinates) / 2
        height = log_rising(law.alpha0, half) - half * (LOG_2PI + np.log(law.beta0))
        fall = (law.alpha0 + half) * np.log1p(self._distance(x) / (2 * law.beta0))
        return height + log_determinant(law._root) - fall

    def _p_value(self, x: Array) -> Array:
        return self.law._squares(np.float64(len(self.coordinates)))._tails(self._distance(x))[1]

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self.law._rvs(shape, rng)[..., :-1]


def log_determinant(triangular: Array) -> Array:
    """Give the log of the size of a triangular matrix's determinant."""
    return np.log(np.abs(np.diagonal(triangular, axis1=-2, axis2=-1))).sum(axis=-1)
