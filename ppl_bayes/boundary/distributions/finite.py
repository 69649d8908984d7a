"""A distribution on listed values."""

from collections.abc import Hashable, Iterable, Mapping, Set
from numbers import Real
from typing import cast

import numpy as np

from ...laws.formulas import finite
from ...numerics import Array, quiet
from ...numerics.batches import objects
from ...numerics.rules import FINITE, NUMBER, require
from ...numerics.text import show
from ..inputs.arguments import (
    checked,
    pair,
    read_event,
    require_plain_meaning,
    single,
)
from ..inputs.categories import read_weights
from ..inputs.containers import as_column, as_numbers
from ..inputs.kinds import Container, Hypothesis
from ..inputs.labels import naming
from .distribution import Distribution, held
from .making import Argument


class Finite(Distribution, holds=finite.Finite):
    """A distribution on listed values. A point mass is ``Finite([value])``.

    Parameters
    ----------
    values
        Distinct numbers or labels, or a mapping from each to its weight.
    weights
        In proportion to the probabilities; equal by default.

    Examples
    --------
    >>> Finite(range(1, 7)).given({3, 6}).prob({2, 3, 6})
    1.0
    """

    law: finite.Finite
    weights = Argument()

    @quiet
    def __init__(
        self,
        values: Iterable[Hashable] | Mapping[Hashable, float],
        weights: Container | None = None,
    ) -> None:
        if isinstance(values, Mapping):
            if weights is not None:
                raise ValueError(
                    f"weights must be left out when values is a mapping, but weights={weights!r}. "
                    "The mapping holds them."
                )
            weights, values = list(values.values()), list(values)
        if isinstance(values, str) or not np.iterable(values):
            raise TypeError(f"values must be a list, but values={values!r}. Write [{values!r}].")
        if isinstance(values, Set) and weights is not None:
            raise TypeError(
                "values must be in order to have weights, but it is a set. Pass a list."
            )
        values = list(values)
        if all(isinstance(value, Real | np.bool_) for value in values):
            checked("values", values, FINITE)
            listed = as_column("values", as_numbers("values", values))
            listed = listed.astype(float if listed.dtype.kind == "f" else int)
        else:
            listed = objects([v.item() if isinstance(v, np.generic) else v for v in values])
        if len(set(listed.tolist())) < len(listed):
            twice = next(v for i, v in enumerate(values) if v in values[:i])
            raise ValueError(f"values must differ, but {show(twice)} repeats. Add up its weights.")
        shares, labels = read_weights(weights, len(listed), "values")
        listed.flags.writeable = shares.flags.writeable = False
        super().__init__(finite.Finite(listed, shares, np.log(shares)), labels)

    @property
    def values(self) -> Array:
        """The values, as they were listed."""
        return self.law.values

    @quiet
    def given(self, event: Hypothesis) -> "Finite":
        """Condition on an ``event``: a set of values, or a closed interval ``(a, b)``.

        >>> import ppl_bayes as pb
        >>> round(pb.Finite(range(1, 7)).given({2, 4, 6}).pmf(2), 3)
        0.333
        """
        law = self.law
        require_plain_meaning(event, law)
        if isinstance(event, Set | range):
            chosen = law.chosen(cast("Array", read_event(event)[0].values))
        else:
            chosen = law.within(*(single("event", end, NUMBER) for end in pair("event", event)))
        with naming(self.labels):
            message = f"event must have positive probability, but event={event!r} has none"
            require(law.share(chosen) > 0, message, "Condition on something possible.")
        logs = np.moveaxis(np.where(chosen, law.log_masses, -np.inf), 0, -1)
        return cast("Finite", held(finite.Finite.weighted(law.ordered, logs), self.labels))
