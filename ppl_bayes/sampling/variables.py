"""The variables of a user's PyMC model, by name and by element, drawn only when they are needed."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pymc as pm
import pytensor

from ..numerics import Array
from ..verbs.quantity import Psi
from .chains import Sampled

_RANGES = {"log": (0.0, np.inf), "logodds": (0.0, 1.0), "simplex": (0.0, 1.0)}


class Elements:
    """Names each number among a model's free variables and deterministics, as ``b[north]``."""

    def __init__(self, model: pm.Model) -> None:
        self.model, variables = model, model.free_RVs + model.deterministics
        shapes = pytensor.function([], [v.shape for v in variables], mode="FAST_COMPILE")()
        self.shapes = {
            v.name: tuple(map(int, shape)) for v, shape in zip(variables, shapes, strict=True)
        }
        self.places: dict[Hashable, tuple[str, tuple[int, ...]]] = {}
        for name, shape in self.shapes.items():
            for label, index in zip(
                element_names(model, name, shape), np.ndindex(shape), strict=True
            ):
                self.places[label] = name, index

    @cached_property
    def aliases(self) -> dict[str, Hashable]:
        """The other ways to write an element: by position, and with no spaces or quotes."""
        by_position = {_bare(_spelt(*place)): name for name, place in self.places.items()}
        return by_position | {_bare(str(name)): name for name in self.places}

    def bounds(self, name: Hashable) -> tuple[float, float]:
        """Give a free variable's range, where its transform shows it."""
        variable = self.model[self.places[name][0]]
        transform = self.model.rvs_to_transforms.get(variable)
        return _RANGES.get(getattr(transform, "name", ""), (-np.inf, np.inf))


def element_names(model: pm.Model, name: str, shape: tuple[int, ...]) -> list[str]:
    """Name each element of a variable, by its coordinates where they tell the elements apart."""
    dims = model.named_vars_to_dims.get(name) or [None] * len(shape)
    coords = [model.coords.get(dim) or () for dim in dims]
    axes = [c if len(set(c)) == n else range(n) for c, n in zip(coords, shape, strict=True)]
    return [_spelt(name, index) for index in product(*axes)]


def _spelt(name: str, index: Any) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if len(index) else name


def _bare(name: str) -> str:
    return name.translate(str.maketrans("", "", " '\""))


class _OnDemand(Mapping[Hashable, Array]):
    """Draws by variable or by element, each variable being fetched once."""

    def __init__(self, elements: Elements, fetch: Callable[[str], dict[str, Array]]) -> None:
        self._elements, self._fetch = elements, fetch
        self._held: dict[str, Array] = {}

    def __getitem__(self, name: Hashable) -> Array:
        variable, index = self._elements.places.get(name, (name, ()))
        if variable not in self._held:
            self._held |= self._fetch(str(variable))
        return self._held[str(variable)][:, :, *index]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._elements.places)

    def __len__(self) -> int:
        return len(self._elements.places)


class ModelVariables(Sampled):
    """A PyMC model's variables under its prior or its posterior.

    ``fetch`` gives the (chain, draw, ...) values of a variable, and of any that come with it.
    """

    def __init__(self, elements: Elements, fetch: Callable[[str], dict[str, Array]]) -> None:
        self.named, self.like, self._laws, self._elements = (
            _OnDemand(elements, fetch),
            None,
            {},
            elements,
        )
        self.names = tuple(elements.places)
        self.vectors = tuple(name for name, shape in elements.shapes.items() if shape)

    def read(self, psi: Any) -> Psi:
        """Check the user's ``psi``."""
        if isinstance(psi, str) and psi not in self._elements.places:
            if psi in self.vectors:
                first = next(
                    name for name, place in self._elements.places.items() if place[0] == psi
                )
                raise ValueError(
                    f"psi must be one number, but {psi!r} has shape {self._elements.shapes[psi]}. "
                    f"Name an element, such as {first!r}, or pass a function of it."
                )
            psi = self._elements.aliases.get(_bare(psi), psi)
        return super().read(psi)

    def _limits(self, psi: Psi, values: Array) -> tuple[Any, Any]:
        return ((-np.inf, np.inf) if psi.function else self._elements.bounds(psi.arguments[0])), ()
