"""The model check of a hierarchical model, which has a check for each group."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...updates.sampling.names import as_text
from .check import Check
from .check_tables import rows_of
from .checks import Checks
from .shown import Card

if TYPE_CHECKING:
    import pandas as pd
    from arviz_plots import PlotCollection

_MOST_ROWS = 20


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class GroupChecks(Checks):
    """Whether each group fits with the rest."""

    def worst(self, count: int) -> list[Check]:
        """Give the checks with the least p-values; all of them in order, if there are no more."""
        checks = list(self.values())
        order = np.argsort([float(check.p_value) for check in checks], kind="stable")[:count]
        return [checks[i] for i in order] if len(checks) > count else checks

    def called(self, check: Check) -> str:
        return f"group {as_text(check.name)}"

    @property
    def blames_model(self) -> bool:
        """Whether one group stands out. When several do, the prior of tau is the likelier fault."""
        return len(self.failures) == 1

    def to_dataframe(self) -> "pd.DataFrame":
        """Give each group's p-value and verdict."""
        import pandas as pd

        rows = [(check.p_value, check.mcse, check.passed) for check in self.values()]
        return pd.DataFrame(rows, pd.Index(list(self)), ["p_value", "mcse", "passed"])

    def card(self) -> Card:
        failed = [as_text(name) for name, check in self.items() if check.passed is False]
        if self.passed is None:
            title = "not made"
        elif len(failed) == 1:
            title = self.outcome(f"group {failed[0]} does not fit with the rest")
        else:
            title = self.outcome(
                f"{len(failed):,} groups do not fit with the rest" if failed else "no misfit found"
            )
        shown = self.worst(_MOST_ROWS)
        notes = [f"These are the {len(shown)} least p-values of {len(self):,}."] * (
            len(shown) < len(self)
        )
        notes += self.notes()
        return Card(f"Model check: {title}", rows_of(shown), notes, paragraphs=self.explanation())

    def plot(self, *args: object, **options: object) -> "PlotCollection":
        """Draw each group's p-value against the threshold."""
        from ..display.forest import plot_group_checks

        return plot_group_checks(self, *args, **options)
