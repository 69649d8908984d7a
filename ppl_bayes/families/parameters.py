"""A family's parameters, and their values by name."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import numpy as np
from numpy.random import Generator

from ..laws.formulas.derived import power_of
from ..laws.joint import SPREADS, Joint, Powers
from ..laws.law import Improper, Law
from ..laws.univariate import Univariate
from ..numerics import Array, Shape
from ..numerics.text import show
from ..numerics.warp import Link

type Values = Mapping[str, Array]
"""Each parameter's values, under each of its names. A vector's elements are on the last axis."""

type Named = Mapping[Hashable, Array]
"""The same, with each element of a vector under its own label too."""


@dataclass(frozen=True)
class Parameter:
    """One number, or a vector of them, that a likelihood depends on.

    Attributes
    ----------
    name
        What priors and questions call it.
    lower, upper
        Its support, which fixes its link: the identity, a log or a logit.
    powers
        Derived quantities: other names, each with the power of the parameter that it is. Priors
        and questions may use any of them.
    labels, dim
        For a vector, the names of its elements and of their dimension.
    open_below
        Whether ``lower`` itself is outside the support, so that no point mass may be there.

    Examples
    --------
    >>> Parameter("rate", lower=0, powers={"scale": -1}).names
    ('rate', 'scale')
    """

    name: str
    lower: float = -np.inf
    upper: float = np.inf
    powers: Mapping[str, float] = field(default_factory=dict)
    labels: tuple[Hashable, ...] = ()
    dim: str = ""
    open_below: bool = False

    @property
    def link(self) -> Link:
        """The scale on which it may take any value."""
        return Link(float(self.lower), float(self.upper))

    @property
    def spellings(self) -> Powers:
        """Its own name and the derived ones, with their powers."""
        return {self.name: 1.0, **self.powers}

    @property
    def names(self) -> tuple[Hashable, ...]:
        """The single numbers that it gives names to."""
        return self.labels or tuple(self.spellings)

    @property
    def entries(self) -> list[tuple[Hashable, ...]]:
        """For each number that it holds, all the names that it may be given under."""
        return [(label,) for label in self.labels] if self.labels else [self.names]

    def restated[T: Array](self, name: str, value: T) -> dict[str, T]:
        """Give its value under every name, from its value under one."""
        own = self.spellings[name]
        return {
            k: value if k == name else cast("T", value ** (p / own))
            for k, p in self.spellings.items()
        }


SIGMA = Parameter(
    "sigma", lower=0, open_below=True, powers={k: p for k, p in SPREADS.items() if p != 1}
)


@dataclass(frozen=True)
class Space:
    """All of a family's parameters."""

    parameters: tuple[Parameter, ...]

    @cached_property
    def names(self) -> tuple[Hashable, ...]:
        """The single numbers that have a name."""
        return tuple(name for parameter in self.parameters for name in parameter.names)

    @cached_property
    def headline(self) -> tuple[Hashable, ...]:
        """The same without the derived quantities."""
        return tuple(name for p in self.parameters for name in p.labels or (p.name,))

    @cached_property
    def vectors(self) -> dict[str, Parameter]:
        """The parameters that are vectors."""
        return {p.name: p for p in self.parameters if p.labels}

    def marginal(self, law: Law, name: Hashable) -> Univariate:
        """Give one named quantity's law, from that of the whole parameter."""
        if isinstance(law, Improper):
            law.refuse()
        if isinstance(law, Joint):
            return law.marginal(name)
        assert isinstance(law, Univariate)
        return power_of(law, self.parameters[0].spellings[str(name)])

    def values(self, law: Law, points: Array) -> Values:
        """Name the parts of a law's points."""
        if not isinstance(law, Joint):
            return self.parameters[0].restated(self.parameters[0].name, points)
        return self.split(law.coordinates, points)

    def split(self, coordinates: Sequence[Hashable], points: Array) -> Values:
        """Do the same from the coordinates' names, which follow the parameters' order."""
        found, start = {}, 0
        for parameter in self.parameters:
            if size := len(parameter.labels):
                found[parameter.name] = points[..., start : start + size]
            else:
                found |= parameter.restated(str(coordinates[start]), points[..., start])
            start += size or 1
        return found

    def join(self, coordinates: Sequence[Hashable], values: Values) -> Array:
        """Give the points that have these values."""
        named = self.named(values)
        return np.stack(np.broadcast_arrays(*(named[name] for name in coordinates)), axis=-1)

    def draw(self, law: Law, shape: Shape, rng: Generator) -> Values:
        """Draw values from a law."""
        return self.values(law, law.draw(shape, rng))

    def named(self, values: Values) -> Named:
        """Give each element of a vector under its label too, which outranks any other name."""
        named: dict[Hashable, Array] = dict(values.items())
        for name, parameter in self.vectors.items():
            named |= zip(parameter.labels, np.moveaxis(values[name], -1, 0), strict=True)
        return named


def at_rows(values: Values, index: object) -> Values:
    """Index every parameter's leading axes alike."""
    return {name: value[cast("Array", index)] for name, value in values.items()}


def require_support(role: str, law: Law, parameter: Parameter) -> None:
    """Refuse a law that is not of one number within a parameter's support."""
    name, least, most = parameter.name, parameter.lower, parameter.upper
    if not isinstance(law, Univariate) or law.labelled:
        raise TypeError(
            f"{role} must be a distribution of the number {name}, but it is {law!r}. Pass one."
        )
    lower, upper, atoms = law.link.lower, law.link.upper, law.parts().atoms
    at_open_end = parameter.open_below and atoms and atoms.support[0] == least
    if lower < least or upper > most or at_open_end:
        allowed = f"{'(' if parameter.open_below else '['}{show(least)}, {show(most)}]"
        raise ValueError(
            f"{role} must have its support in the range of {name}, {allowed}, but {law!r} runs "
            f"from {show(lower)} to {show(upper)}. Truncate it, or use another."
        )
