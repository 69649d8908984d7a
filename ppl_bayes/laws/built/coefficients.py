"""The joint law of some of a regression's coefficients, with the others and σ integrated out."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.random import Generator

from ...numerics import Array, Shape
from ...numerics.special import LOG_2PI
from ...numerics.triangles import log_determinant, triangle
from ..formulas.normal_gamma import LinearNormalGamma, MultivariateT
from ..joint import Joint
from ..law import Improper, Law
from .integrated import Independent
from .linear_normal import LinearNormal
from .mixture import through

_NODES = 60


def coefficients_law(law: Law, names: Sequence[Hashable]) -> Law:
    """Give that law, under one prior or posterior."""

    def of_part(part: Law) -> Law:
        match part:
            case Improper():
                part.refuse()
            case Independent():
                return Independent(tuple(map(part.coordinate, names)), tuple(names))
            case LinearNormal():
                return _OverSpread(part, tuple(names))
        assert isinstance(part, LinearNormalGamma)
        at = [part.terms.index(name) for name in names]
        root = np.linalg.inv(triangle(part.factor[at].T).T)
        return MultivariateT(
            LinearNormalGamma(part.mu0[at], part.tau0[at], part.alpha0, part.beta0, root, (*names,))
        )

    return through(law, of_part)


class _OverSpread(Joint):
    """Coefficients that are jointly normal given σ."""

    law: LinearNormal
    order: tuple[Hashable, ...]

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        return self.order

    def _given(self, sigma: Array) -> tuple[Array, Array]:
        """Give their mean, and the lower triangular root of their covariance."""
        at, given = [self.law.order.index(name) for name in self.order], self.law.coefficients
        mean, sd = given.standard(np.clip(sigma, 1e-150, 1e150))
        loadings = given.loadings[at]
        root = np.linalg.qr(sd[..., None] * loadings.T, mode="r").mT
        return given.mean[at] + mean @ loadings.T, root

    def _log_normal(self, points: Array, sigma: Array) -> Array:
        """Give the log density of each row of points, on the last axis, at each σ."""
        mean, root = self._given(sigma)
        z = (points - mean[..., None, :]) @ np.linalg.inv(root).mT
        return -(np.vecdot(z, z) + len(self.order) * LOG_2PI) / 2 - log_determinant(root)[..., None]

    def logpdf(self, x: Array) -> Array:
        """One point may be far in a tail. Many are taken to be draws, which a fixed rule serves."""
        if x.ndim == 1:
            return self.law.sigma.log_expect(lambda s, _: self._log_normal(x[None], s)[..., 0], 1)[
                0
            ]
        total = np.full(x.shape[:-1], -np.inf)
        for sigma, weight in zip(*self.law.sigma.nodes(_NODES), strict=True):
            total = np.logaddexp(total, np.log(weight) + self._log_normal(x, sigma))
        return total

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return self.law.draw(shape, rng)[..., [self.law.order.index(name) for name in self.order]]
