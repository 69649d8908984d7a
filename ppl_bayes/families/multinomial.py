"""Outcomes in several categories, whose probabilities are unknown."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ..distributions.dirichlet import Dirichlet, DirichletMultinomial
from ..family import Columns, Discrepancy, Variables, through
from ..misfit.runs import runs
from ..numerics import Array
from .categories import CategoricalModel, Counts


class MultinomialModel(CategoricalModel):
    """Each observation is a category, and each category's probability is a parameter.

    The prior is a Dirichlet, which names the categories. ``fit`` takes the observations, or
    ``counts``. A function may also take the whole vector, as ``theta``.

    >>> MultinomialModel(Dirichlet({"a": 1, "b": 1, "c": 2})).fit(["a", "c", "a"]).posterior("a")
    Beta(alpha=3, beta=4)
    """

    _conjugate = Dirichlet
    _model_checks = ("runs",)
    _description = "independent outcomes, with one probability for each category"

    def __init__(self, prior: Any) -> None:
        super().__init__(prior)
        self._set(categories=self.prior.coordinates)

    def _named(self, points: Array) -> dict[Hashable, Array]:
        return {"theta": points} | super()._named(points)

    def _variables(self, points: Array) -> Variables:
        return {"theta": points}

    def _coords(self) -> dict[str, tuple[str, list[Any]]]:
        return {"theta": ("category", list(self.categories))}

    def _shares(self, points: Array) -> Array:
        return points

    def _update(self, prior: Dirichlet, s: Counts) -> Dirichlet:
        return Dirichlet._of(prior.alpha + s.counts, prior.categories)

    def _estimate(self, s: Counts) -> Array:
        return self._best(s)

    def _tables(self, law: Any, n: Array) -> Any:
        return through(law, lambda part: DirichletMultinomial._of(n, part.alpha, part.categories))

    def _next(self, law: Any) -> Array:
        return np.stack(
            np.broadcast_arrays(*(law._marginal(c)._mean() for c in self.categories)), axis=-1
        )

    def _misfits(self, columns: Columns, s: Counts) -> dict[str, Discrepancy]:
        return {"runs": runs(columns["data"], s.counts)}

    def _pymc_shares(self, pt: Any, v: Variables) -> Any:
        return v["theta"]
