"""Coefficients that are normal given σ, with any law for σ: what independent priors lead to."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator

from ...numerics import Array, Numbers, Shape, scalar
from ...numerics.batches import Batched, lead, rows_of
from ...numerics.special import LOG_2PI, log_sum
from ...numerics.triangles import alike, beside, triangle
from ...numerics.warp import LOG
from ..formulas.continuous import Normal
from ..formulas.finite import Finite
from ..formulas.normal_gamma import STANDARD_NORMAL
from ..joint import LARGEST_LOG, SPREADS, Assembled, Joint
from ..level_sets.region import HPD, Region
from ..univariate import Univariate
from .compound import Compound
from .integrated import Independent
from .mapped import unlinked
from .mixture import from_parts
from .smooth import Smooth


class GivenSpread(Batched):
    """A normal prior, updated by rows of data whose errors have standard deviation σ.

    The coefficients are ``mean + loadings @ z``, where z is standard normal before the data, which
    say that ``sizes * z`` is ``shifts`` to within σ.
    """

    mean: Array
    loadings: Array
    sizes: Array
    shifts: Array
    event_axes = {"mean": 1, "loadings": 2, "sizes": 1, "shifts": 1}

    @classmethod
    def independent(cls, mean: Array, sd: Array) -> Self:
        """Make the law that has seen no data."""
        return cls(
            mean, sd[..., None] * np.eye(sd.shape[-1]), np.zeros(sd.shape), np.zeros(sd.shape)
        )

    def updated(self, design: Array, response: Array) -> tuple[Self, Array]:
        """Add rows. Also gives the sum of squares that no coefficients can remove."""
        size = self.sizes.shape[-1]
        design = alike(design)
        rows = beside(design @ self.loadings, response - np.matvec(design, self.mean))
        r = triangle(rows, beside(self.sizes[..., None] * np.eye(size), self.shifts))
        # With its longest columns first, a matrix in unlike units keeps its small singular values.
        square, loadings = np.broadcast_arrays(alike(r[..., :size, :size]), self.loadings)
        order = np.argsort(-np.linalg.norm(square, axis=-2), axis=-1)[..., None, :]
        left, sizes, right = np.linalg.svd(np.take_along_axis(square, order, -1))
        loadings = np.take_along_axis(loadings, order, -1) @ right.mT
        shifts = np.vecmat(r[..., :size, size], left)
        return type(self)(self.mean, loadings, sizes, shifts), r[..., -1, -1] ** 2

    def standard(self, sigma: Array) -> tuple[Array, Array]:
        """Give the mean and the standard deviation of z."""
        total = np.hypot(self.sizes, sigma[..., None])
        return self.sizes / total * self.shifts / total, sigma[..., None] / total


def log_shrinkage(sizes: Array, shifts: Array, sigma: Array) -> Array:
    """Give the log mean of exp(-|sizes * z - shifts|² / 2σ²), for standard normal z."""
    log = scalar(0)
    for size, shift in zip(np.moveaxis(sizes, -1, 0), np.moveaxis(shifts, -1, 0), strict=True):
        if size.any() or shift.any():
            total = _hypot(size, sigma)
            log = log + np.log(sigma / total) - (shift / total) ** 2 / 2
    return log


def _hypot(a: Array, b: Array) -> Array:
    """Give ``np.hypot``, several times sooner where no square leaves floating point."""
    total = np.sqrt(a * a + b * b)
    return (
        total if 1e-150 < total.min(initial=1) <= total.max(initial=1) < 1e150 else np.hypot(a, b)
    )


class Combination(Batched):
    """Maps σ to the law of ``row @ coefficients`` plus an error whose spread is ``noise`` σ."""

    given: GivenSpread
    row: Array
    noise: Numbers
    event_axes = {"row": 1}

    def __call__(self, sigma: Array) -> Normal:
        """Give the normal laws."""
        sigma = np.clip(sigma, 1e-150, 1e150)
        (mean, sd), weights = self.given.standard(sigma), np.vecmat(self.row, self.given.loadings)
        centre = np.vecdot(self.row, self.given.mean) + np.vecdot(weights, mean)
        return Normal(centre, np.hypot(np.linalg.norm(weights * sd, axis=-1), self.noise * sigma))


class OverSpread(Smooth):
    """A ``Combination`` averaged over σ."""

    given: Combination
    hints: None = None

    support = (-np.inf, np.inf)
    integer = False
    period = 2.0

    def allowed_ripple(self, found: Array) -> Numbers:
        """Allow more, as no normal curve is narrow in log σ, and more again far in a tail."""
        return np.tanh(5e-4 * np.exp(np.maximum(-found, 0) / 15))

    @cached_property
    def adaptive(self) -> Compound:
        """The same law by an integral at each point, over log σ, where no mass is lost."""
        atoms, log_odds, line = self.mixing.parts()
        mixing = from_parts(atoms, log_odds, line and unlinked(line.linked(LOG), LOG))
        return Compound(mixing, self.given, None)

    def bulk(self) -> tuple[Array, Array]:
        line = self.mixing.parts().line
        sigma = np.exp(line.linked(LOG).bulk()[0]) if line else self.mixing.median()
        return self.given(sigma).bulk()

    def mean(self) -> Array:
        if np.any(self.given.noise) or not self.rule:  # an error may have no mean
            return super().mean()
        laws, logs = self.rule
        return np.sum(np.exp(logs) * laws.mean(), axis=0)

    def std(self) -> Array:
        if np.any(self.given.noise) or not self.rule:
            return super().std()
        laws, logs = self.rule
        return np.sqrt(
            np.sum(np.exp(logs) * (laws.std() ** 2 + (laws.mean() - self.mean()) ** 2), axis=0)
        )

    def hpd(self, prob: float) -> Region:
        centre, spread = self.bulk()
        if np.all(spread < 1e-14 * np.abs(centre)):  # floats are too coarse to show its shape
            return replace(self.interval(prob), kind=HPD)
        return super().hpd(prob)

    def body(self) -> Array:
        centre, spread = self.bulk()
        levels = lead(np.linspace(0.02, 0.98, 25), len(self.batch_shape))
        around = centre + spread * np.sinh(lead(np.linspace(-4, 4, 41), len(self.batch_shape)))
        return rows_of([around, self.rough_ppf(levels)])


class LinearNormal(Assembled):
    """The joint law of the coefficients and of sigma, under one of its names."""

    coefficients: GivenSpread
    spread_law: Univariate
    order: tuple[Hashable, ...]

    powers = (SPREADS,)

    @property
    def method(self) -> str:
        return self.spread_law.method

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        return self.order

    @cached_property
    def sigma(self) -> Univariate:
        """The law of σ."""
        return self.marginal("sigma")

    def as_sigma(self, spread: Array) -> Array:
        """Give σ from the last coordinate."""
        return np.clip(np.asarray(spread, float) ** self.restated("sigma")[1], 1e-150, 1e150)

    def combination(self, row: Array, noise: Numbers = 0.0) -> Univariate:
        """Give the law of a linear function of the coefficients, with any error added."""
        if not (np.any(noise) or np.any(np.vecmat(row, self.coefficients.loadings))):
            return Finite.at(np.vecdot(row, self.coefficients.mean).flat[0])
        return OverSpread(self.sigma, Combination(self.coefficients, row, noise))

    def coordinate(self, name: Hashable) -> Univariate:
        index = self.order.index(name)
        return (
            self.combination(np.eye(len(self.order) - 1)[index])
            if name != self.order[-1]
            else self.spread_law
        )

    @cached_property
    def _spread(self) -> Independent:
        return Independent((self.spread_law,), self.order[-1:])

    @property
    def sources(self) -> Sequence[Univariate]:
        return [*[STANDARD_NORMAL] * (len(self.order) - 1), *self._spread.sources]

    def assemble(self, values: Sequence[Array], limit: float = LARGEST_LOG) -> Array:
        *z, last = np.broadcast_arrays(*values)
        spread, given = self._spread.assemble([last], limit)[..., 0], self.coefficients
        mean, sd = given.standard(self.as_sigma(spread))
        coefficients = given.mean + np.matvec(given.loadings, mean + sd * np.stack(z, axis=-1))
        return beside(coefficients, spread)

    def logpdf(self, x: Array) -> Array:
        given = self.coefficients
        mean, sd = given.standard(self.as_sigma(x[..., -1]))
        z = (
            np.linalg.solve(given.loadings, (x[..., :-1] - given.mean)[..., None])[..., 0] - mean
        ) / sd
        normal = (
            -np.sum((z**2 + LOG_2PI) / 2 + np.log(sd), axis=-1)
            - np.linalg.slogdet(given.loadings)[1]
        )
        return np.fmax(self.spread_law.logpdf(x[..., -1]) + normal, -np.inf)

    def centre(self) -> Array:
        return self.assemble([source.bulk()[0] for source in self.sources])

    def __repr__(self) -> str:
        return (
            f"Posterior of {', '.join(map(str, self.order))}, by quadrature over {self.order[-1]}"
        )


class ScaleMixture(Joint):
    """Independent N(0, sizes² + σ²) variables that share one random σ."""

    sizes: Array
    sigma: Univariate
    event_axes = {"sizes": 1}

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        return tuple(range(len(self.sizes)))

    def coordinate(self, name: Hashable) -> Univariate:
        size = self.sizes[self.coordinates.index(name)]
        given = GivenSpread.independent(np.zeros(1), np.array([size]))
        return OverSpread(self.sigma, Combination(given, np.ones(1), 1.0))

    def logpdf(self, x: Array) -> Array:
        sigmas, weights = self.sigma.nodes(100)
        variances = self.sizes**2 + sigmas[:, None] ** 2
        heights = np.log(weights) - np.sum(np.log(variances) + LOG_2PI, axis=1) / 2
        squares = x.reshape(-1, len(self.sizes)) ** 2
        runs = np.array_split(squares, 1 + len(squares) // 500)  # each stays in the cache
        logs = [log_sum(heights[:, None] - (0.5 / variances) @ run.T) for run in runs]
        return np.concatenate(logs).reshape(x.shape[:-1])[()]

    def draw(self, shape: Shape, rng: Generator) -> Array:
        spreads = np.hypot(self.sizes, self.sigma.draw(shape, rng)[..., None])
        return spreads * rng.standard_normal(spreads.shape)
