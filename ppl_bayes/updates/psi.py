"""The quantity of interest."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from ..families.parameters import Named
from ..numerics import Array, Shape
from ..numerics.functions import Elementwise
from ..numerics.text import show


@dataclass(frozen=True)
class Psi:
    """One parameter, or a function of some."""

    name: str
    arguments: tuple[Hashable, ...]
    function: Elementwise | None = None

    def unchecked(self, named: Named, shape: Shape) -> Array:
        """Give its values at draws of the parameters, with nan where it has none."""
        if not self.function:
            return named[self.arguments[0]]
        return self.function(*(named[name] for name in self.arguments), shape=shape)

    def at(self, named: Named, shape: Shape) -> Array:
        """Give the same, or refuse a function that lacks a value."""
        values = self.unchecked(named, shape)
        if self.function and values.dtype.kind == "f" and (bad := np.isnan(values)).any():
            index = np.unravel_index(np.argmax(bad), shape)
            where = ", ".join(f"{name}={show(named[name][index])}" for name in self.arguments)
            raise ValueError(
                f"psi must be defined for every value of the parameters, but {self.name} is nan at "
                f"{where}. Choose a function that is, or a prior that excludes such values."
            )
        return values

    def of_one(self, x: Array) -> Array:
        """Give its values where it has one argument."""
        return self.at({self.arguments[0]: x}, np.shape(x))
