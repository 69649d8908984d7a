"""Outcomes in several categories, whose probabilities are unknown."""

from ..laws.formulas.dirichlet import Dirichlet, DirichletMultinomial
from ..numerics import Array
from .capabilities import Checked, Conjugate, Discrepancy
from .categories import Categorical, Counts
from .misfit.runs import runs
from .parameters import Parameter, Values
from .sample import Columns


class Shares(Categorical, Conjugate[Counts, Dirichlet], Checked[Counts]):
    """Each observation is a category, and each category's probability is a parameter."""

    description = "independent outcomes, with one probability for each category"
    conjugate = Dirichlet
    model_checks = ("runs",)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("theta", 0, 1, labels=self.categories, dim="category"),)

    def shares(self, at: Values) -> Array:
        return at["theta"]

    def estimate(self, s: Counts) -> Values:
        return {"theta": s.shares}

    def update(self, prior: Dirichlet, s: Counts) -> Dirichlet:
        return Dirichlet(prior.alpha + s.counts, prior.categories)

    def averaged(
        self, prior: Dirichlet, n: Array, rows: Array | None = None
    ) -> DirichletMultinomial:
        return DirichletMultinomial(n, prior.alpha, prior.categories)

    def misfits(self, columns: Columns, s: Counts) -> dict[str, Discrepancy]:
        return {"runs": runs(columns["data"], s.counts)}
