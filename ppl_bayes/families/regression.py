"""Linear regression with normal errors."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple, Self

import numpy as np

from ..distributions.continuous import Normal
from ..distributions.normal_gamma import POWERS, LinearNormalGamma, MultivariateT, NormalGamma
from ..family import Columns, Discrepancy, Variables, parts_of, through
from ..inputs.containers import is_a
from ..inputs.labels import Labels, labelled
from ..inputs.rules import FINITE, pair
from ..inputs.sample import Sample
from ..misfit.residuals import shape_of_residuals
from ..model import Model
from ..numerics import Array
from .design import Design, parse
from .normal import normal_log_constant, normal_log_likelihood, pymc_squares, spread_conflict

_ROWS_AT_ONCE = 4096


class Triangle(NamedTuple):
    """The R factor of [design, response], which holds all that the normal equations would.

    Its last column is Qᵀy, and its last entry is the root of the residual sum of squares.
    """

    n: Array
    r: Array


def _triangle(*blocks: Array) -> Array:
    """Give the square R factor of some blocks of rows, stacked."""
    width = blocks[0].shape[-1]
    shape = np.broadcast_shapes(*(block.shape[:-2] for block in blocks))
    rows = [np.broadcast_to(b, shape + b.shape[-2:]) for b in (*blocks, np.zeros((width, width)))]
    return np.linalg.qr(np.concatenate(rows, axis=-2), mode="r")


class RegressionModel(Model):
    """The response is normal around a linear function of the terms, with spread ``sigma``.

    The prior is a NormalGamma whose ``mu0`` and ``tau0`` have an entry for each term, in the order
    of ``terms``. ``fit`` takes a data frame. A function may take the vector ``coefficients``.

    >>> model = RegressionModel("y ~ x", NormalGamma([0, 0], [10, 10], 2, 1))
    >>> model.fit({"x": [1, 2, 3, 4], "y": [2.1, 3.9, 6.2, 7.8]}).posterior("x").interval(0.5)
    50% equal-tailed interval: 1.775 to 2.098
    """

    formula: str
    _formula: Any
    _conjugate = NormalGamma
    _model_checks = ("skewness", "kurtosis")
    _conflicts_in_batch = False
    _design: Design | None = None

    def __init__(self, formula: str, prior: Any) -> None:
        self._set(formula=formula, _formula=parse(formula))
        super().__init__(prior)

    @classmethod
    def elicit(
        cls,
        formula: str,
        data: Any,
        coefficients: Mapping[str, Any],
        half_width: Any,
        certainty: float = 0.99,
        coverage: str = "at_least",
    ) -> Self:
        """Make the model whose prior fits intervals of virtual certainty.

        Parameters
        ----------
        formula, data
            These fix the terms. The response is not looked at, and may be absent.
        coefficients
            A mapping from each term to the interval ``(lower, upper)`` where its coefficient lies.
        half_width, certainty, coverage
            As for ``NormalGamma.elicit``, about the errors.
        """
        design = Design.learn(parse(formula), data)
        if not isinstance(coefficients, Mapping) or set(coefficients) != set(design.terms):
            raise ValueError(
                f"coefficients must map each of the terms {', '.join(design.terms)} to an "
                "interval, "
                f"but coefficients={coefficients!r}. Give one for each."
            )
        lower, upper = zip(
            *(pair(f"coefficients[{term!r}]", coefficients[term]) for term in design.terms),
            strict=True,
        )
        return cls(
            formula,
            NormalGamma.elicit((np.array(lower), np.array(upper)), half_width, certainty, coverage),
        )._with(design)

    def at(self, frame: Any) -> Self:
        """Give the model with its terms fixed by a table, whose rows a planned sample repeats.

        The verbs that come before the data, such as ``power``, need this.
        """
        return self._with(
            replace(self._design, rows=self._design.at(frame))
            if self._design
            else Design.learn(self._formula, frame)
        )

    def _bound(self, data: Any) -> Self:
        return self if self._design or data is None else self.at(data)

    def _with(self, design: Design) -> Self:
        terms = design.terms
        if taken := set(terms) & {*POWERS, "coefficients"}:
            raise ValueError(
                f"A term must not share a parameter's name, but one is called {taken.pop()!r}. "
                "Rename that column."
            )

        def linear(part: NormalGamma) -> LinearNormalGamma:
            if isinstance(part, LinearNormalGamma) and part.terms == terms:
                return part
            mu0, tau0 = np.broadcast_arrays(np.atleast_1d(part.mu0), part.tau0)
            if mu0.shape[-1] != len(terms) or isinstance(part, LinearNormalGamma):
                raise ValueError(
                    f"mu0 and tau0 must have one entry for each of the {len(terms)} terms, "
                    f"{', '.join(terms)}, but the prior is {part!r}. List them in that order."
                )
            alpha0, beta0 = (
                v[..., 0] if np.ndim(v) and np.ptp(v, axis=-1).max() == 0 else v
                for v in (part.alpha0, part.beta0)
            )
            return LinearNormalGamma._of(
                mu0, tau0, alpha0[()], beta0[()], np.eye(len(terms)) / tau0[..., None], terms
            )

        prior, labels = self.prior._plain, self.prior._labels
        if labels and not isinstance(
            parts_of(prior)[0], LinearNormalGamma
        ):  # its last axis holds the terms
            positions = labels.positions
            dim = positions.dims[-1]
            if dim in positions.indexes and set(positions.indexes[dim]) == set(terms):
                positions = positions.sel({dim: list(terms)})
            elif dim in positions.indexes:
                raise ValueError(
                    f"The prior's last labels must be the terms {', '.join(terms)}, but they are "
                    f"{list(positions.indexes[dim])}. Rename them."
                )
            prior = prior._take(labels.shape, positions.values)
            labels = (
                Labels.like(positions.isel({dim: 0}, drop=True)) if positions.ndim > 1 else None
            )
        return self._but(prior=through(prior, linear)._dressed(labels), _design=design)

    @property
    def _fixed(self) -> Design:
        if self._design is None:
            raise ValueError(
                "A regression needs a table to know its terms, but it has seen none. Call "
                "fit(frame), or model.at(frame) for the verbs that come before the data."
            )
        return self._design

    @property
    def terms(self) -> tuple[str, ...]:
        """The coefficients' names, once the model has seen a table."""
        return self._fixed.terms

    @property
    def parameters(self) -> tuple[Hashable, ...]:
        """The names that ``psi`` may use."""
        return (*self.terms, *POWERS)

    def _named(self, points: Array) -> dict[Hashable, Array]:
        return super()._named(points) | {"coefficients": points[..., :-1]}

    def _coords(self) -> dict[str, tuple[str, list[Any]]]:
        return {"coefficients": ("term", list(self.terms))}

    def _read(self, columns: dict[str, Any], dim: str | None, by: Any, missing: str) -> Sample:
        if dim is not None:
            raise ValueError(
                f"A regression takes a table, but dim={dim!r} was given. For a batch, use by=."
            )
        if isinstance(columns["data"], list) and not columns["data"]:
            return Sample({"data": np.empty(0), "design": self._fixed.rows[:0]})
        return self._fixed.sample(columns["data"], by, missing)

    def _clean(self, sample: Sample) -> Columns:
        sample.require("data", FINITE)
        return sample.columns

    def _summarize(self, sample: Sample) -> Triangle:
        def of(columns: Columns) -> Array:
            y, x = columns["data"], columns["design"]
            blocks = (
                np.column_stack([x[i : i + _ROWS_AT_ONCE], y[i : i + _ROWS_AT_ONCE]])
                for i in range(0, len(y) + 1, _ROWS_AT_ONCE)
            )
            return _triangle(*(np.linalg.qr(block, mode="r") for block in blocks))

        each = np.array([of(sample.member(i)) for i in range(prod(sample.shape))])
        return Triangle(sample.n, each.reshape(sample.shape + each.shape[1:]))

    def _merge(self, first: Triangle, second: Triangle) -> Triangle:
        return Triangle(first.n + second.n, _triangle(first.r, second.r))

    def _update(self, prior: LinearNormalGamma, s: Triangle) -> LinearNormalGamma:
        # The prior enters as extra rows of data. Solving for the move from mu0 keeps them exact.
        moved = s.r[..., -1] - np.matvec(s.r[..., :-1], prior.mu0)
        data = np.concatenate(
            [np.broadcast_to(s.r[..., :-1], (*moved.shape, len(self.terms))), moved[..., None]],
            axis=-1,
        )
        r = _triangle(
            data, np.concatenate([prior._root, np.zeros_like(prior._root[..., :1])], axis=-1)
        )
        root = r[..., :-1, :-1]
        mu = prior.mu0 + np.linalg.solve(root, r[..., :-1, -1:])[..., 0]
        tau = np.linalg.norm(np.linalg.inv(root), axis=-1)
        return LinearNormalGamma._of(
            mu,
            tau,
            prior.alpha0 + s.n / 2,
            prior.beta0 + r[..., -1, -1] ** 2 / 2,
            root,
            prior.terms,
        )

    def _log_likelihood(self, s: Triangle, point: Array) -> Array:
        gaps = np.matvec(s.r[..., :-1, :-1], point[..., :-1]) - s.r[..., :-1, -1]
        return normal_log_likelihood(
            s.n, s.r[..., -1, -1] ** 2, np.vecdot(gaps, gaps), point[..., -1]
        )

    def _log_constant(self, s: Triangle) -> Array:
        return normal_log_constant(s.n, s.r[..., -1, -1] ** 2)

    @staticmethod
    def _reduced(s: Triangle) -> tuple[Array, Array, Array]:
        """Give one design and response on the design's span, and the residual sum of squares."""
        x, y = s.r[:, :-1], s.r[:, -1]
        lengths = np.linalg.norm(x, axis=0)
        u, sizes, _ = np.linalg.svd(x / np.where(lengths > 0, lengths, 1.0))
        rank = int((sizes > 1e-13 * len(sizes)).sum())
        # Of the span's many bases take the triangular one, so that rounding cannot change it.
        turn, triangular = np.linalg.qr(u[:, :rank].T @ x)
        basis = u[:, :rank] @ turn * np.where(np.diagonal(triangular) < 0, -1, 1)
        return basis.T @ x, basis.T @ y, np.sum((u[:, rank:].T @ y) ** 2)

    def _estimate(self, s: Triangle) -> Array:
        x, y, squares = self._reduced(s)
        return np.append(np.linalg.lstsq(x, y)[0], s.n / squares)

    def _misfits(self, columns: Columns, s: Triangle) -> dict[str, Discrepancy]:
        x, y, _ = self._reduced(s)
        lengths = np.maximum(np.linalg.norm(x, axis=0), 1e-300)
        to_basis = np.linalg.pinv(x / lengths, rtol=0.0) / lengths[:, None]
        residuals = columns["data"] - columns["design"] @ (to_basis @ y)
        if np.abs(residuals).max(initial=0) <= 1e-13 * np.abs(columns["data"]).max(initial=0):
            residuals = np.zeros_like(residuals)
        return shape_of_residuals(residuals, columns["design"], to_basis)

    def _conflicts(self, prior: Any, s: Triangle, invariant: bool) -> dict[str, Discrepancy]:
        x, y, squares = self._reduced(s)

        def fitted(part: LinearNormalGamma) -> MultivariateT:
            # Given σ, Qᵀy is normal with covariance σ² (I + x V xᵀ), where V is the prior's.
            root = np.linalg.inv(_triangle(np.eye(len(y)), (x @ part._spread).T).T)
            tau = np.hypot(1, np.linalg.norm(x @ part._spread, axis=1))
            return MultivariateT._of(
                LinearNormalGamma._of(
                    x @ part.mu0, tau, part.alpha0, part.beta0, root, tuple(range(len(y)))
                )
            )

        location = (
            Discrepancy(through(prior, fitted), y, "least-squares coefficients")
            if len(y)
            else Discrepancy.lacking()
        )
        return {
            "sigma2": spread_conflict(prior, squares, s.n - len(y), invariant),
            "coefficients": location,
        }

    def _new_rows(self, at: Any) -> Array:
        if at is None:
            raise TypeError("at must be a table of the new rows, but at=None. Pass at=frame.")
        return self._fixed.at(at)

    def _row_labels(self, at: Any, labels: Labels | None) -> Labels | None:
        named = is_a(at, "pandas", "DataFrame")
        if not (labels or named):
            return None
        import pandas as pd

        rows = labelled(pd.Series(0, at.index if named else range(len(self._new_rows(at)))))
        assert rows is not None
        if labels and rows.dims[0] in labels.positions.dims:
            rows = rows.rename({rows.dims[0]: "row"})
        return Labels.like(rows + labels.positions if labels else rows)

    def _predictive(self, law: Any, n: Array, at: Any = None) -> Any:
        rows = self._new_rows(at)
        rows = rows.reshape(len(rows), *[1] * len(law.batch_shape), -1)

        def of(part: LinearNormalGamma) -> Any:
            leverage = np.sum(np.vecmat(rows, part._spread) ** 2, axis=-1)
            return part._t(np.vecdot(rows, part.mu0), np.sqrt(leverage + 1 / n))

        return through(law, of)

    def _layout(self, n: int) -> Columns:
        rows = self._fixed.rows
        return {"design": rows[np.arange(n) % len(rows)]}

    def _are_alike(self, columns: Columns) -> bool:
        return False

    def _observation(self, points: Array, columns: Columns) -> Normal:
        return Normal._of(np.vecdot(points[..., :-1], columns["design"]), points[..., -1] ** -0.5)

    def _draw_summaries(self, points: Array, n: Array, rng: np.random.Generator) -> Triangle:
        rows, count, p = self._fixed.rows, len(points), len(self.terms)
        repeats = n // len(rows) + (np.arange(len(rows)) < n % len(rows))
        x, sigma = _triangle(rows * np.sqrt(repeats)[:, None]), points[:, -1] ** -0.5
        r = np.zeros((count, p + 1, p + 1))
        r[:, :p, :p] = x
        r[:, :p, p] = points[:, :-1] @ x.T + sigma[:, None] * rng.standard_normal((count, p)) * (
            np.arange(p) < n
        )
        r[:, p, p] = sigma * np.sqrt(2 * rng.standard_gamma(max(n - p, 0) / 2, count))
        return Triangle(np.full(count, n), r)

    def _pymc_observations(self, pm: Any, v: Variables, columns: Columns) -> Any:
        design = pm.Data("design", columns["design"], dims=("observation", "term"))
        return pm.Normal(
            "y",
            design @ v["coefficients"],
            v["sigma"],
            observed=columns["data"],
            dims="observation",
        )

    def _pymc_log_likelihood(self, pt: Any, v: Variables, s: Triangle) -> Any:
        gaps = (s.r[:, :-1] * v["coefficients"]).sum(axis=1) - s.r[:, -1]
        return (s.n * pt.log(v["precision"]) - v["precision"] * (gaps**2).sum()) / 2

    def _pymc_predictive(self, pm: Any, v: Variables, n: float, at: Any = None) -> Any:
        return pm.Normal.dist(
            v["coefficients"] @ self._new_rows(at).T, v["sigma"][:, None] / np.sqrt(n)
        )

    def _pymc_statistics(self, pm: Any, v: Variables, s: Triangle, invariant: bool) -> Variables:
        x, y, _ = self._reduced(s)
        fitted = pm.Normal.dist(v["coefficients"] @ x.T, v["sigma"][:, None])
        return {"sigma2": pymc_squares(pm, v, s.n - len(y), invariant), "coefficients": fitted}

    def _words(self) -> str:
        return f"{self.formula}, with normal errors of standard deviation sigma"

    def _title(self) -> str:
        return f"RegressionModel({self.formula!r}, {self._prior!r})"

    def _rows(self) -> Any:
        return super()._rows() if self._design else []
