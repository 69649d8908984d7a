"""The variables of a user's PyMC model, by name and by element, drawn only when they are needed."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cached_property
from math import prod

import numpy as np
import pymc as pm
from numpy.random import Generator
from pymc.distributions.transforms import CholeskyCovPacked

from ...families.parameters import Named
from ...laws.built.each import Each
from ...laws.law import Law
from ...laws.univariate import Univariate
from ...numerics import Array, Numbers, Shape
from ..posterior import Posterior
from ..psi import Psi
from . import graphs, transforms
from .angles import Angles
from .chains import Chains, JointChains
from .names import bare, element_names
from .structure import imputed, non_centred_pairs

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
        by_position = {bare(f"{v}{list(at)}"): name for name, (v, at) in self.places.items() if at}
        return by_position | {bare(str(name)): name for name, (_, at) in self.places.items() if at}

    @cached_property
    def free(self) -> tuple[Hashable, ...]:
        """The free variables' elements, with the single numbers first."""
        free = {rv.name for rv in self.model.free_RVs}
        places = {name: place for name, place in self.places.items() if place[0] in free}
        return tuple(sorted(places, key=lambda name: bool(places[name][1])))

    @cached_property
    def leading(self) -> tuple[Hashable, ...]:
        """The elements to show: the single numbers, then the vectors that the user would name.

        The z of a non-centred form gives way to the deterministic that is made of it, or else
        comes last. Any other deterministic that is as large as the data is left out.
        """
        model, sizes = self.model, {name: prod(shape) for name, shape in self.shapes.items()}
        try:
            standard = {z.name for z in non_centred_pairs(model)[0]}
        except NotImplementedError:  # a scale with a flat prior has no values to look at
            standard = set()
        rows = min(map(prod, graphs.shapes(model.observed_RVs)), default=1)
        shown, replaced = [rv.name for rv in model.free_RVs], set()
        for x in model.deterministics:
            own = {z.name for z in graphs.parents(model, [x]) if sizes.get(z.name) == sizes[x.name]}
            if own & standard or sizes[x.name] < max(rows, 2):
                shown.append(x.name)
                replaced |= own & standard
        packed = [
            rv for rv, t in model.rvs_to_transforms.items() if isinstance(t, CholeskyCovPacked)
        ]
        last = standard | {rv.name for rv in (*imputed(model), *packed)}
        shown.sort(key=lambda name: (name in last, bool(self.shapes[name])))
        return tuple(name for v in shown if v not in replaced for name in self.of(v))

    def of(self, variable: object) -> list[Hashable]:
        """Name one variable's elements, in order."""
        return [name for name, place in self.places.items() if place[0] == variable]

    def law(self, variable: str, draws: Array, index: Shape) -> Chains:
        """Give one element's law, from (chain, draw, ...) values of its variable."""
        rv = self.model[variable]
        if variable not in self._bounds:
            self._bounds[variable] = transforms.bounds(self.model, rv)
        # Bounds that were set row by row say nothing of new rows, beyond their extremes.
        lower, upper = self._bounds[variable]
        by_row = rv in self.model.observed_RVs
        ends = (
            [
                min(np.min(lower), _element(draws, index).min()),
                max(np.max(upper), _element(draws, index).max()),
            ]
            if by_row
            else [np.broadcast_to(end, draws.shape[2:])[index] for end in (lower, upper)]
        )
        kind = Angles if transforms.is_angle(self.model, rv) else Chains
        return kind.of(_element(draws, index), ends)


def _element(draws: Array, index: Shape) -> Array:
    return draws.T[index[::-1]].T


class OnDemand(Mapping[Hashable, Array]):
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
        self.named = OnDemand(elements, fetch)
        self._laws: dict[Hashable, Chains] = {}
        self._elements, self.names = elements, tuple(elements.places)
        self.vectors = tuple(name for name, shape in elements.shapes.items() if shape)

    def read(self, psi: object) -> Psi:
        """Check the user's ``psi``."""
        if psi is None and len(self._elements.free) == 1:
            return super().read(self._elements.free[0])
        if psi is None or callable(psi):
            return super().read(psi)
        name, places = str(psi), self._elements.places
        if name in self.vectors:
            first = self._elements.of(name)[0]
            raise ValueError(
                f"psi must be one number, but {name!r} has shape {self._elements.shapes[name]}. "
                f"Name an element, such as {first!r}, or pass a function of it."
            )
        if name not in places:
            return super().read(self._elements.aliases.get(bare(name), name))
        return super().read(name)

    def marginal(self, name: Hashable) -> Univariate:
        """Give one element's law."""
        if name not in self._laws:
            variable, index = self._elements.places[name]
            self._laws[name] = self._elements.law(variable, self.named[variable], index)
        return self._laws[name]

    def elements(self, vector: str) -> Univariate:
        laws = [self.marginal(name) for name in self._elements.of(vector)]
        return Each.of(laws, self._elements.shapes[vector])

    @property
    def headline(self) -> tuple[Hashable, ...]:
        return self._elements.leading

    def whole(self) -> Law:
        return JointChains(self, self.names) if len(self.names) > 1 else super().whole()

    def draws(self, count: int, rng: Generator) -> tuple[Named, Shape]:
        return self.named, self.named[self._elements.free[0]].shape[:2]

    def argument(self, psi: Psi) -> Univariate | None:
        return None

    def simulated(self, psi: Psi, count: int, rng: Generator) -> Univariate:
        return Chains.of(psi.at(*self.draws(count, rng)))
