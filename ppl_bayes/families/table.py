"""A finite set of hypotheses, each with a table of the outcomes' probabilities."""

from dataclasses import dataclass

import numpy as np

from ..laws.formulas.finite import Finite
from ..numerics import Array
from ..numerics.batches import lead
from .capabilities import Checked, Discrepancy
from .categories import Categorical, Counts
from .family import Tensor, Variables
from .misfit.table import of_table
from .parameters import Parameter, Values
from .sample import Columns


@dataclass(frozen=True, eq=False)
class Hypotheses(Categorical, Checked[Counts]):
    """``matrix`` has a row of the outcomes' probabilities for each of ``thetas.ordered``."""

    thetas: Finite
    matrix: Array

    parameters = (Parameter("theta"),)
    description = "independent outcomes, with a table of their probabilities for each theta"
    model_checks = ("counts",)

    def columns_from(self, s: Counts) -> Columns:
        return {}  # the counts are all that the check reads

    def shares(self, at: Values) -> Array:
        return self.matrix[self.thetas.find(at["theta"])]

    def estimate(self, s: Counts) -> Values:
        fits = self.log_likelihood(s, {"theta": lead(self.thetas.ordered, np.ndim(s.n))})
        return {"theta": self.thetas.ordered[fits.argmax(axis=0)]}

    def misfits(self, columns: Columns, s: Counts) -> dict[str, Discrepancy]:
        return {"counts": of_table(s.counts, self.matrix)}

    def pymc_shares(self, at: Variables) -> Tensor:
        import pytensor.tensor as pt

        rows = at["theta"]  # in PyMC a label is its position
        if self.thetas.numeric:
            rows = pt.argmin(pt.abs(rows[..., None] - self.thetas.ordered), axis=-1)
        return pt.as_tensor(self.matrix)[rows]
