"""Remembering the values of a dear function of arrays, point by point."""

from collections.abc import Callable, Mapping

import numpy as np

from . import Array

_MOST_POINTS = 300_000


class Kept[K, V](dict[K, V]):
    """Results that could be found again. A copy or a pickle starts empty."""

    def __init__(self, most: int) -> None:
        super().__init__()
        self._most = most

    def __reduce__(self) -> tuple[type["Kept[K, V]"], tuple[int]]:
        """Leave the results out."""
        return Kept, (self._most,)

    def keep(self, new: Mapping[K, V]) -> None:
        """Add some results, forgetting the others if there are too many."""
        if len(self) > self._most:
            self.clear()
        self.update(new)


class Memo:
    """The values that one function has given. A copy or a pickle starts empty."""

    def __init__(self) -> None:
        self.values: dict[tuple[float, ...], float | complex] = {}

    def __reduce__(self) -> tuple[type["Memo"], tuple[()]]:
        """Leave the values out."""
        return Memo, ()

    def of(self, function: Callable[..., Array], *columns: Array) -> Array:
        """Give ``function(*columns)``, calling it only on the rows that are new."""
        if len(self.values) > _MOST_POINTS:
            self.values = {}
        known, keys = self.values, list(zip(*(column.tolist() for column in columns), strict=True))
        if new := {key: i for i, key in enumerate(keys) if key not in known}:
            rows = np.fromiter(new.values(), int, len(new))
            found = np.broadcast_to(function(*(column[rows] for column in columns)), rows.shape)
            known.update(zip(new, found.tolist(), strict=True))
        return np.array([known[key] for key in keys])
