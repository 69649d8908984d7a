"""The quantity of interest."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from ..families.parameters import Named
from ..numerics import Array, Shape
from ..numerics.functions import Elementwise, call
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

    def is_elementwise(self, vector: Array) -> bool:
        """Say whether it gives a vector for a vector, each element from that element alone."""
        if not self.function:
            return False
        try:
            whole = np.asarray(call(self.function.f, {str(self.arguments[0]): vector.copy()}))
            if whole.shape != vector.shape or whole.dtype.kind not in "biuf":
                return False
            ends = [self.function(np.array(vector.flat[i])) for i in (0, -1)]
        except (TypeError, ValueError, IndexError, KeyError, ArithmeticError):
            return False
        return bool(np.allclose(whole.flat[[0, -1]], ends, 1e-9, 0, equal_nan=True))
