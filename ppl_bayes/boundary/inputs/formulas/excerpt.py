"""A table's predictors as the user gave them, which a design matrix does not show."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from ....numerics import Array
from ....numerics.estimate import fixed
from ..observations import Observations
from .tables import Frame

if TYPE_CHECKING:
    import pandas as pd

    from .design import Design

_MOST_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Tabled(Observations):
    """A regression's observations, with the predictors of some ``rows``, for pictures."""

    _: KW_ONLY
    design: "Design"
    response: str
    predictors: "dict[str, pd.api.extensions.ExtensionArray]"
    rows: Array

    @classmethod
    def of(cls, sample: Observations, design: "Design", response: str, predictors: Frame) -> Self:
        """Keep a copy of every row, or of a random few of very many."""
        count = len(sample.x)
        many = count > _MOST_ROWS
        rows = (
            np.sort(fixed().choice(count, _MOST_ROWS, replace=False)) if many else np.arange(count)
        )
        kept = {name: column.array.take(rows) for name, column in predictors.items()}
        own = sample.columns, sample.group, sample.shape, sample.dropped, sample.labels
        return cls(*own, design=design, response=response, predictors=kept, rows=rows)

    def excerpt(self, position: int) -> "tuple[pd.DataFrame, Array, Array]":
        """Give one member's predictors, with the responses and the design matrix of those rows."""
        import pandas as pd

        table, rows = pd.DataFrame(self.predictors, index=range(len(self.rows))), self.rows
        if self.group is not None:
            mine = self.group[rows] == position
            table, rows = table[mine], rows[mine]
        return table, self.x[rows], self.columns["design"][rows]
