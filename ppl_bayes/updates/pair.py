"""The comparisons of one quantity between two independent groups."""

from collections.abc import Hashable, Mapping
from copy import copy
from dataclasses import replace
from math import prod
from types import MappingProxyType
from typing import Self

import numpy as np
from numpy.random import Generator

from ..families.parameters import Named
from ..laws.built.compared import COMPARISONS, compared
from ..laws.built.each import Each
from ..laws.draws.draws import Draws, Simulated
from ..laws.law import Improper
from ..laws.univariate import Univariate
from ..numerics import NONE, Array, Shape
from ..numerics.estimate import fixed
from .posterior import FUNCTION_DRAWS, Posterior
from .psi import Psi


class TwoGroups(Posterior):
    """``difference``, ``ratio`` and perhaps ``odds_ratio``, from each group's own law."""

    _meanings: Mapping[Hashable, str] = MappingProxyType({})
    _signed = False

    def __init__(
        self,
        names: tuple[Hashable, ...],
        a: Univariate | None,
        b: Univariate | None,
        shape: Shape,
        unmoved: Array = NONE,
    ) -> None:
        """A law is None under a prior that is improper."""
        self.names, self.batch_shape, self._sides, self.unmoved = names, shape, (a, b), unmoved
        self._laws: dict[Hashable, Univariate] = {}

    def described(self, meanings: Mapping[Hashable, str], signed: bool) -> Self:
        """Give the same with what each comparison means, and whether a group may be below 0."""
        twin = copy(self)
        twin._meanings, twin._signed = meanings, signed
        return twin

    @property
    def headline(self) -> tuple[Hashable, ...]:
        """The comparisons, less the ratio of quantities that may be negative, which has no mean."""
        return self.names[:1] if self._signed else self.names

    def read(self, psi: object) -> Psi:
        found = super().read(psi)
        meaning = None if found.function else self._meanings.get(found.arguments[0])
        return replace(found, name=f"{found.name} ({meaning})") if meaning else found

    @property
    def sides(self) -> tuple[Univariate, Univariate]:
        """The two groups' laws."""
        a, b = self._sides
        return (a, b) if a and b else Improper().refuse()

    def marginal(self, name: Hashable) -> Univariate:
        if name not in self._laws:
            self._laws[name] = self._compared(name)
        return self._laws[name]

    def _compared(self, name: Hashable) -> Univariate:
        shape, way = self.batch_shape, COMPARISONS[str(name)]
        if shape and any(isinstance(side, Each | Simulated) for side in self.sides):
            return Each.of(
                [self.member(shape, i).marginal(name) for i in range(prod(shape))], shape
            )
        if drawn := [side for side in self.sides if isinstance(side, Draws)]:
            values = self.draws(FUNCTION_DRAWS, fixed())[0][name]
            return type(drawn[0]).of(
                values, (0 if way.divides and values.min() >= 0 else -np.inf, np.inf)
            )
        return compared(way, *self.sides)

    def draws(self, count: int, rng: Generator) -> tuple[Named, Shape]:
        """Pair the groups' draws. Chains keep their order, and the other group's are shuffled."""
        a, b = self.sides
        b_leads = isinstance(b, Simulated) and not isinstance(a, Simulated)
        one, other = (b, a) if b_leads else (a, b)
        x = one.values if isinstance(one, Simulated) else one.draw((count,), rng)
        if isinstance(other, Simulated):
            # Shifted, since two chains run from one seed would move together.
            y = np.resize(np.roll(other.values, other.values.size // 3 + 1), x.shape)
        else:
            y = other.draw(x.shape, rng)
        return {
            name: COMPARISONS[str(name)].of(*((y, x) if b_leads else (x, y))) for name in self.names
        }, x.shape

    def simulated(self, psi: Psi, count: int, rng: Generator) -> Univariate:
        law = self.marginal(psi.arguments[0])
        return (
            type(law).of(psi.at(*self.draws(count, rng)))
            if isinstance(law, Draws)
            else super().simulated(psi, count, rng)
        )

    def member(self, shape: Shape, position: int) -> Self:
        a, b = (side and side.take(shape, position) for side in self._sides)
        unmoved = np.broadcast_to(self.unmoved, shape).flat[position]
        return type(self)(self.names, a, b, (), unmoved) if shape else self

    def neutral(self, psi: Psi) -> float | None:
        return None if psi.function else float(COMPARISONS[str(psi.arguments[0])].divides)
