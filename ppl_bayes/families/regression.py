"""Linear regression with normal errors."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.random import Generator

from ..laws.formulas.continuous import Normal
from ..laws.formulas.derived import StudentT
from ..laws.formulas.normal_gamma import LinearNormalGamma
from ..numerics import Array, Numbers
from ..numerics.rules import FINITE, require
from ..numerics.triangles import alike, beside, solved, triangle
from .capabilities import Conjugate, Discrepancy
from .family import Tensor, Variables
from .linear import NormalErrors, Reduced, Triangle, normal_log_likelihood, require_spread
from .misfit.residuals import directions
from .misfit.structure import NAMES, of_regression
from .parameters import SIGMA, Parameter, Values
from .sample import Columns, Sample

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Regression(NormalErrors[Triangle], Conjugate[Triangle, LinearNormalGamma]):
    """The response is normal around ``design @ coefficients``. Planned samples repeat ``rows``."""

    formula: str
    terms: tuple[str, ...]
    rows: Array

    conjugate = LinearNormalGamma
    model_checks = NAMES

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return Parameter("coefficients", labels=self.terms, dim="term"), SIGMA

    @property
    def description(self) -> str:
        return f"{self.formula}, with normal errors of standard deviation sigma"

    @property
    def constants(self) -> Mapping[str, object]:
        return {}

    def clean(self, sample: Sample) -> Columns:
        sample.require("data", FINITE)
        return sample.columns

    def summarize(self, sample: Sample) -> Triangle:
        def of(columns: Columns) -> Array:
            y, x = columns["data"], columns["design"]
            blocks = (
                np.column_stack([x[i : i + _ROWS_AT_ONCE], y[i : i + _ROWS_AT_ONCE]])
                for i in range(0, len(y) + 1, _ROWS_AT_ONCE)
            )
            return triangle(*(np.linalg.qr(block, mode="r") for block in blocks))

        each = np.array([of(sample.member(i)) for i in range(prod(sample.shape))])
        return Triangle(sample.n, each.reshape(sample.shape + each.shape[1:]))

    def merge(self, first: Triangle, second: Triangle) -> Triangle:
        return Triangle(first.n + second.n, triangle(first.r, second.r))

    def summarize_batch(self, sample: Sample) -> Triangle:
        return self.summarize(sample)

    def least_squares(self, s: Triangle) -> Triangle:
        return s

    def reduced(self, s: Triangle) -> Reduced:
        x, y = s.r[:, :-1], s.r[:, -1]
        lengths = np.linalg.norm(x, axis=0)
        u, sizes, _ = np.linalg.svd(x / np.where(lengths > 0, lengths, 1.0))
        rank = int((sizes > 1e-13 * len(sizes)).sum())
        # Of the span's many bases take the triangular one, so that rounding cannot change it.
        turn, triangular = np.linalg.qr(u[:, :rank].T @ x)
        basis = u[:, :rank] @ turn * np.where(np.diagonal(triangular) < 0, -1, 1)
        rest = u[:, rank:].T @ y
        return Reduced(basis.T @ x, basis.T @ y, np.vecdot(rest, rest))

    def moved(self, s: Triangle, name: Hashable, by: Array) -> Triangle:
        column = s.r[..., self.terms.index(str(name))]
        return Triangle(s.n, beside(s.r[..., :-1], s.r[..., -1] + by[..., None] * column))

    def log_likelihood(self, s: Triangle, at: Values) -> Array:
        gaps = np.matvec(s.r[..., :-1, :-1], at["coefficients"]) - s.r[..., :-1, -1]
        return normal_log_likelihood(s.n, s.squares, np.vecdot(gaps, gaps), at["precision"])

    def estimate(self, s: Triangle) -> Values:
        x, y, squares = self.reduced(s)
        return {"coefficients": np.linalg.lstsq(x, y)[0]} | SIGMA.restated("sigma2", squares / s.n)

    def observation(self, at: Values, columns: Columns) -> Normal:
        return Normal(np.vecdot(at["coefficients"], columns["design"]), at["sigma"])

    def sampling(self, at: Values, n: Array, rows: Array | None = None) -> Normal:
        assert rows is not None
        return Normal(np.vecdot(at["coefficients"], rows), at["sigma"] / np.sqrt(n))

    def layout(self, n: int) -> Columns:
        return {"design": self.rows[np.arange(n) % len(self.rows)]}

    def draw_summaries(self, at: Values, n: Array, rng: Generator) -> Triangle:
        rows, sigma, p = self.rows, at["sigma"], len(self.terms)
        repeats = n // len(rows) + (np.arange(len(rows)) < n % len(rows))
        r = np.zeros((len(sigma), p + 1, p + 1))
        r[:, :p, :p] = x = triangle(rows * np.sqrt(repeats)[:, None])
        errors = sigma[:, None] * rng.standard_normal((len(sigma), p)) * (np.arange(p) < n)
        r[:, :p, p] = at["coefficients"] @ x.T + errors
        r[:, p, p] = sigma * np.sqrt(2 * rng.standard_gamma(np.maximum(n - p, 0) / 2, len(sigma)))
        return Triangle(np.full(len(sigma), n), r)

    def _solved(self, r: Array, start: Numbers, alpha: Array, beta: Numbers) -> LinearNormalGamma:
        """Give the law that a triangle's least squares lead to, as a move from ``start``."""
        root = r[..., :-1, :-1]
        mu = start + solved(root, r[..., :-1, -1])
        tau = np.broadcast_to(np.linalg.norm(np.linalg.inv(alike(root)), axis=-1), mu.shape)
        return LinearNormalGamma(mu, tau, alpha, beta + r[..., -1, -1] ** 2 / 2, root, self.terms)

    def update(self, prior: LinearNormalGamma, s: Triangle) -> LinearNormalGamma:
        # The prior enters as extra rows of data. Solving for the move from mu0 keeps them exact.
        data = beside(s.r[..., :-1], s.r[..., -1] - np.matvec(s.r[..., :-1], prior.mu0))
        r = triangle(data, beside(prior.root, np.zeros(len(self.terms))))
        return self._solved(r, prior.mu0, prior.alpha0 + s.n / 2, prior.beta0)

    def reference(self, s: Triangle) -> LinearNormalGamma:
        lengths = np.linalg.norm(s.r, axis=-2)
        own = np.abs(np.diagonal(s.r, axis1=-2, axis2=-1)) > 1e-12 * lengths
        require_spread(
            s.n, len(self.terms), s.squares * (own[..., -1] | ~own[..., :-1].all(axis=-1))
        )
        for i, term in enumerate(self.terms):
            message = f"The reference prior needs distinct terms, but {term!r} is a mix of others"
            require(own[..., i], message, "Leave it out, or use a proper prior.")
        return self._solved(s.r, 0.0, (s.n - len(self.terms)) / 2, 0.0)

    def averaged(self, prior: LinearNormalGamma, n: Array, rows: Array | None = None) -> StudentT:
        assert rows is not None
        leverage = np.sum(np.vecmat(rows, prior.factor) ** 2, axis=-1)
        return prior.t(np.vecdot(rows, prior.mu0), np.sqrt(leverage + 1 / n))

    def _projection(self, design: Array, s: Triangle) -> tuple[Array, Array]:
        """Give what makes the design orthonormal, and the fitted mean."""
        x, y, _ = self.reduced(s)
        lengths = np.maximum(np.linalg.norm(x, axis=0), 1e-300)
        to_basis = np.linalg.pinv(x / lengths, rtol=0.0) / lengths[:, None]
        return to_basis, design @ (to_basis @ y)

    def misfits(self, columns: Columns, s: Triangle) -> dict[str, Discrepancy]:
        design = columns["design"]
        return of_regression(columns["data"], design, *self._projection(design, s), self.terms)

    def given_summary(self, columns: Columns, s: Triangle, count: int, rng: Generator) -> Array:
        to_basis, fitted = self._projection(columns["design"], s)
        if len(fitted) <= to_basis.shape[1]:
            return np.tile(columns["data"], (count, 1))
        length = np.sqrt(self.reduced(s).squares)
        return fitted + length * directions(columns["design"] @ to_basis, count, rng)

    def pymc_observations(self, at: Variables, columns: Columns, **options: object) -> Tensor:
        import pymc as pm

        design = pm.Data("design", columns["design"], dims=("observation", "term"))
        return pm.Normal("y", design @ at["coefficients"], at["sigma"], **options)

    def pymc_log_likelihood(self, s: Triangle, at: Variables) -> Tensor:
        gaps = (s.r[:, :-1] * at["coefficients"]).sum(axis=1) - s.r[:, -1]
        return (s.n * np.log(at["precision"]) - at["precision"] * (gaps**2).sum()) / 2
