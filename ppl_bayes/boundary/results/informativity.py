"""How much rarer conflict is under one prior than under another."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from ...numerics import Array, Numbers, Shape
from ...numerics.batches import stack
from ...numerics.estimate import mcse_of
from ...numerics.text import brief, measured, number, percent
from ..inputs.kinds import Answer
from ..inputs.labels import Labels, dress
from .result import table
from .shown import Card, Shown

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class Informativity(Shown):
    """The degree to which another prior is weakly informative, relative to the model's.

    At 0.5 it halves the conflicts, at 1 it has none, and below 0 it is the more informative.

    Attributes
    ----------
    parts
        The degree for each part of the prior check, by the check's name.
    mcse
        The greatest of their Monte Carlo errors.
    """

    parts: Mapping[Hashable, Answer]
    n: Answer
    level: float
    mcse: Answer

    @classmethod
    def of(
        cls,
        each: Sequence[Mapping[Hashable, Numbers]],
        n: Array,
        level: float,
        shape: Shape = (),
        labels: Labels | None = None,
    ) -> Self:
        """Join the degrees of a batch's members. A check that one of them lacks is nan there."""
        errors = [max(map(mcse_of, own.values())) for own in each]
        if not shape:
            return cls(each[0], dress(n, None), level, errors[0])
        names = dict.fromkeys(name for own in each for name in own)
        parts = {
            name: dress(stack([own.get(name, np.nan) for own in each], shape), labels)
            for name in names
        }
        return cls(parts, dress(n, labels), level, dress(stack(errors, shape), labels))

    @property
    def value(self) -> Answer | dict[Hashable, Answer]:
        """The degree; where the check has several parts, a dict with that of each."""
        return next(iter(self.parts.values())) if len(self.parts) == 1 else dict(self.parts)

    @property
    def method(self) -> str:
        """How the degrees were found."""
        return "simulation" if np.any(self.mcse) else "exact"

    def to_dataframe(self) -> "pd.DataFrame":
        """Give each part's degree, with one row for each member of the batch."""
        return table({str(name): own for name, own in self.parts.items()} | {"mcse": self.mcse})

    def card(self) -> Card:
        sizes = brief(np.asarray(self.n), digits=16)
        title = f"Weak informativity of the other prior at level {number(self.level)}, n = {sizes}"
        if np.ndim(self.mcse):
            parts = self.parts.items()
            return Card(title, [(str(name), brief(np.ravel(own), 3)) for name, own in parts])
        rows = [
            (
                str(name),
                measured(round(float(own), 7), mcse_of(own)),
                _meaning(float(own), mcse_of(own)),
            )
            for name, own in self.parts.items()
        ]
        return Card(title, rows)


def _meaning(degree: float, mcse: float) -> str:
    if abs(degree) < max(5e-4, 2 * mcse):
        return "conflict is about as common under it" if mcse < 0.15 else "too noisy to tell"
    if degree > 0:
        return f"it removes {percent(round(degree, 3))} of the conflicts"
    return f"it is the more informative: conflict is {number(1 - degree)} times as common"
