"""A finite set of hypotheses, each with a table of the outcomes' probabilities."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..distributions.dirichlet import Multinomial
from ..distributions.draws import SizeRanked
from ..distributions.finite import Finite
from ..distributions.mixture import mix
from ..family import Columns, Discrepancy, Variables
from ..inputs.containers import is_a, show
from ..inputs.rules import SHARE, checked, fixed
from ..numerics import Array
from .categories import CategoricalModel, Counts
from .scalar import OneParameterModel


class TableModel(CategoricalModel, OneParameterModel):
    """``table[theta][x]`` is the probability of the outcome x when the truth is ``theta``.

    The prior is a Finite. The table is a mapping of mappings or of lists, or a data frame with a
    row for each theta. An outcome that a row leaves out has probability 0 there.

    >>> table = {"ill": {"+": 0.95, "-": 0.05}, "well": {"+": 0.08, "-": 0.92}}
    >>> TableModel(Finite({"ill": 0.01, "well": 0.99}), table).fit(["+"]).posterior()
    Finite({'ill': 0.1071, 'well': 0.8929})
    """

    _conjugate = Finite
    _model_checks = ("counts",)
    _description = "independent outcomes, with a table of their probabilities for each theta"
    _always_possible = False
    _checks_need_data = False
    _matrix: Array  # a row for each of the prior's values, in their order

    def __init__(self, prior: Any, table: Any) -> None:
        super().__init__(prior)
        atoms = self._prior._parts()[0]
        if is_a(table, "pandas", "DataFrame"):
            table = table.to_dict(orient="index")
        rows = {
            theta: _as_mapping(f"table[{theta!r}]", row)
            for theta, row in _as_mapping("table", table).items()
        }
        if absent := [theta for theta in atoms._values.tolist() if theta not in rows]:
            raise ValueError(
                "table must have a row for each value of the prior, but it has none for "
                f"{show(absent[0])}. Add one."
            )
        categories = tuple(dict.fromkeys(x for row in rows.values() for x in row))
        matrix, _ = checked(
            "table",
            [[rows[theta].get(x, 0.0) for x in categories] for theta in atoms._values.tolist()],
            SHARE,
        )
        for theta, total in zip(atoms._values, matrix.sum(axis=1), strict=True):
            if abs(total - 1) > 1e-6:
                raise ValueError(
                    f"Each row of table must sum to 1, but table[{show(theta)}] sums to "
                    f"{total:.7g}. "
                    "A row holds the outcomes' probabilities given one theta."
                )
        matrix = matrix / matrix.sum(axis=1, keepdims=True)
        self._set(prior=atoms._dressed(self.prior._labels), categories=categories, _matrix=matrix)

    def _shares(self, points: Array) -> Array:
        return self._matrix[self._prior._find(points)]

    def _tables(self, law: Any, n: Array) -> Any:
        rows = [Multinomial._of(n, row, self.categories) for row in self._shares(law._values)]
        return mix(rows, law._log_masses)

    def _next(self, law: Any) -> Array:
        return law.weights @ self._shares(law.values)

    def _outcomes(self, truth: Any, n: Array, count: int, rng: Any) -> tuple[Counts, Array]:
        if isinstance(truth, Finite):
            law = self._tables(truth, n)
            if (tables := law._listing()) is not None and len(tables) <= 5 * count:
                return Counts(np.full(len(tables), n), tables), np.exp(law._logpdf(tables))
        return super()._outcomes(truth, n, count, rng)

    def _pearson(self, s: Counts) -> tuple[Array, Array]:
        """Give Pearson's statistic at the row that fits best, and that row."""
        fits = [
            self._log_likelihood(s, np.array(theta, self._prior._values.dtype))
            for theta in self._prior._values
        ]
        shares = self._matrix[np.argmax(fits, axis=0)]
        expected = s.n[..., None] * shares
        return np.where(shares > 0, (s.counts - expected) ** 2 / expected, 0.0).sum(axis=-1), shares

    def _misfits(self, columns: Columns, s: Counts) -> dict[str, Discrepancy]:
        if s.n < 2:
            return {"counts": Discrepancy.lacking()}
        observed, shares = self._pearson(s)
        count = int(np.clip(2e7 // self._matrix.size, 2_000, 20_000))
        replicates = Counts(np.full(count, s.n), fixed().multinomial(int(s.n), shares, count))
        law = SizeRanked._from(self._pearson(replicates)[0], (0, np.inf))
        return {"counts": Discrepancy(law, observed, "Pearson's statistic")}

    def _variables(self, points: Array) -> Variables:
        return {"theta": points if points.dtype != object else self._prior._find(points)}

    def _pymc_shares(self, pt: Any, v: Variables) -> Any:
        rows = v["theta"]
        if self._prior._numeric:
            rows = pt.argmin(pt.abs(rows[..., None] - self._prior._values), axis=-1)
        return pt.as_tensor(self._matrix)[rows]


def _as_mapping(name: str, value: Any) -> Mapping[Any, Any]:
    if isinstance(value, Mapping):
        return value
    if is_a(value, "pandas", "Series"):
        return value.to_dict()
    if isinstance(value, list | tuple | np.ndarray):
        return dict(enumerate(value))
    raise TypeError(
        f"{name} must be a mapping or a list, but {name}={value!r}. Write table[theta][x] = P(x "
        "given theta)."
    )
