"""The variables of a user's PyMC model, by name and by element, drawn only when they are needed."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cached_property

import numpy as np
import pymc as pm
from numpy.random import Generator

from ...families.parameters import Named
from ...laws.law import Law
from ...numerics import Array, Numbers, Shape
from ..posterior import Posterior
from ..psi import Psi
from . import graphs, transforms
from .angles import Angles
from .chains import Chains, JointChains
from .names import element_names

type Fetch = Callable[[str], dict[str, Array]]
"""Gives the (chain, draw, ...) values of a variable, and of any that come with it."""


class Elements:
    """Names each number among a model's free variables and deterministics, as ``b[north]``.

    Attributes
    ----------
    places
        For each name, the variable and the index.
    """

    def __init__(self, model: pm.Model) -> None:
        self.model, variables = model, model.free_RVs + model.deterministics
        self.shapes = dict(zip([v.name for v in variables], graphs.shapes(variables), strict=True))
        self.places: dict[Hashable, tuple[str, Shape]] = {}
        self._bounds: dict[str, tuple[Numbers, Numbers]] = {}
        for name, shape in self.shapes.items():
            dims = model.named_vars_to_dims.get(name) or [None] * len(shape)
            coords = [model.coords.get(dim) or () for dim in dims]
            axes = [c if len(c) == n else range(n) for c, n in zip(coords, shape, strict=False)]
            for label, index in zip(element_names(name, axes), np.ndindex(shape), strict=True):
                # A variable may itself be called "b[0]".
                while shape and (label in self.shapes or label in self.places):
                    label += " (element)"
                self.places[label] = name, index

    @cached_property
    def aliases(self) -> dict[str, Hashable]:
        """The other ways to write an element: by position, and with no spaces or quotes."""
        by_position = {_bare(f"{v}{list(at)}"): name for name, (v, at) in self.places.items() if at}
        return by_position | {_bare(str(name)): name for name, (_, at) in self.places.items() if at}

    @cached_property
    def free(self) -> tuple[Hashable, ...]:
        """The free variables' elements, with the single numbers first."""
        free = {rv.name for rv in self.model.free_RVs}
        places = {name: place for name, place in self.places.items() if place[0] in free}
        return tuple(sorted(places, key=lambda name: bool(places[name][1])))

    def law(self, variable: str, draws: Array, index: Shape) -> Chains:
        """Give one element's law, from (chain, draw, ...) values of its variable."""
        rv = self.model[variable]
        if variable not in self._bounds:
            self._bounds[variable] = transforms.bounds(self.model, rv)
        ends = [np.broadcast_to(end, draws.shape[2:])[index] for end in self._bounds[variable]]
        kind = Angles if transforms.is_angle(self.model, rv) else Chains
        return kind.of(_element(draws, index), ends)


def _element(draws: Array, index: Shape) -> Array:
    return draws.T[index[::-1]].T


def _bare(name: str) -> str:
    return name.translate(str.maketrans("", "", " '\"()"))


class _OnDemand(Mapping[Hashable, Array]):
    """Draws by variable or by element, each variable being fetched once."""

    def __init__(self, elements: Elements, fetch: Fetch) -> None:
        self._elements, self._fetch = elements, fetch
        self._held: dict[str, Array] = {}

    def __getitem__(self, name: Hashable) -> Array:
        variable, index = self._elements.places.get(name, (name, ()))
        if variable not in self._held:
            self._held |= self._fetch(str(variable))
        return _element(self._held[str(variable)], index)

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._elements.places)

    def __len__(self) -> int:
        return len(self._elements.places)


class ModelVariables(Posterior):
    """A PyMC model's variables under its prior or its posterior."""

    def __init__(self, elements: Elements, fetch: Fetch) -> None:
        self.named = _OnDemand(elements, fetch)
        self._laws: dict[Hashable, Chains] = {}
        self._elements, self.names = elements, tuple(elements.places)
        self.vectors = tuple(name for name, shape in elements.shapes.items() if shape)

    def read(self, psi: object) -> Psi:
        """Check the user's ``psi``."""
        if psi is None or callable(psi):
            return super().read(psi)
        name, places = str(psi), self._elements.places
        if name in self.vectors:
            first = next(label for label, (variable, _) in places.items() if variable == name)
            raise ValueError(
                f"psi must be one number, but {name!r} has shape {self._elements.shapes[name]}. "
                f"Name an element, such as {first!r}, or pass a function of it."
            )
        if name not in places:
            return super().read(self._elements.aliases.get(_bare(name), name))
        return super().read(name)

    def marginal(self, name: Hashable) -> Chains:
        """Give one element's law."""
        if name not in self._laws:
            variable, index = self._elements.places[name]
            self._laws[name] = self._elements.law(variable, self.named[variable], index)
        return self._laws[name]

    @property
    def headline(self) -> tuple[Hashable, ...]:
        return self._elements.free

    def whole(self) -> Law:
        return JointChains(self, self.names) if len(self.names) > 1 else super().whole()

    def draws(self, count: int, rng: Generator) -> tuple[Named, Shape]:
        return self.named, self.named[self.headline[0]].shape[:2]

    def argument(self, psi: Psi) -> None:
        return None

    def simulated(self, psi: Psi, count: int, rng: Generator) -> Chains:
        return Chains.of(psi.at(*self.draws(count, rng)))
