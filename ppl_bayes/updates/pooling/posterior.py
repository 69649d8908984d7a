"""A hierarchical model's quantities by name, as the verbs ask for them."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from math import prod

import numpy as np
from numpy.random import Generator

from ...families.parameters import Named
from ...laws.univariate import Univariate
from ...numerics import Array, Shape
from ...numerics.text import show
from ..posterior import Posterior
from ..psi import Psi
from ..sampling.names import bare, element_names
from .pool import Pool

EFFECT, NEW_EFFECT = "effect", "new_effect"
SHARED = ("mu", "tau", NEW_EFFECT)
_MOST_EFFECTS = 10**6  # drawn for one function of them all
_FEWEST_DRAWS = 200


class GroupNames:
    """Names each group's effect, as ``effect[north]``. ``axes`` has the labels along each axis."""

    def __init__(self, axes: Sequence[Sequence[Hashable]]) -> None:
        self.axes, self.shape = axes, tuple(map(len, axes))

    @cached_property
    def positions(self) -> dict[Hashable, int]:
        """Each name's flat position."""
        return {name: i for i, name in enumerate(element_names(EFFECT, self.axes))}

    @cached_property
    def aliases(self) -> dict[str, Hashable]:
        """Each name without its spaces and quotes."""
        return {bare(str(name)): name for name in self.positions}


class Hierarchy(Posterior):
    """The names of a hierarchical model's quantities, however their laws are found."""

    vectors = (EFFECT,)

    def __init__(self, groups: GroupNames) -> None:
        self.groups = groups
        self._laws: dict[Hashable, Univariate] = {}

    @cached_property
    def names(self) -> tuple[Hashable, ...]:  # type: ignore[override]
        """The single numbers that have a name."""
        return (*SHARED, *self.groups.positions)

    @property
    def headline(self) -> tuple[Hashable, ...]:
        return SHARED

    def read(self, psi: object) -> Psi:
        """Check the user's ``psi``."""
        if not isinstance(psi, str):
            return super().read(psi)
        if psi in SHARED:
            return Psi(psi, (psi,))
        if psi == EFFECT and self.groups.positions:
            raise ValueError(
                f"psi must be one number, but {EFFECT!r} has one for each group. Name one, such "
                f"as {show(next(iter(self.groups.positions)))}, or use posterior({EFFECT!r})."
            )
        known = psi in self.groups.positions
        return super().read(psi if known else self.groups.aliases.get(bare(psi), psi))

    def marginal(self, name: Hashable) -> Univariate:
        if name not in self._laws:
            self._laws[name] = self.find(name)
        return self._laws[name]

    def find(self, name: Hashable) -> Univariate:
        """Work out one named quantity's law."""
        raise NotImplementedError


class Pooled(Hierarchy):
    """The exact laws. ``rows`` gives each group's number in the pool."""

    def __init__(self, groups: GroupNames, pool: Pool, rows: Array) -> None:
        super().__init__(groups)
        self.pool, self.rows = pool, rows

    def find(self, name: Hashable) -> Univariate:
        pool = self.pool
        if name in ("mu", "tau"):
            return pool.marginal(str(name))
        row = pool.new if name == NEW_EFFECT else self.rows[self.groups.positions[name]]
        return pool.effects(np.array(row))

    @cached_property
    def _effects(self) -> Univariate:
        distinct, back = np.unique(self.rows, return_inverse=True)
        return self.pool.effects(distinct).take(distinct.shape, back.reshape(self.groups.shape))

    def elements(self, vector: str) -> Univariate:
        if not self.rows.size:
            raise ValueError(f"{EFFECT} needs a group, but this fit has none. Ask for new_effect.")
        return self._effects

    def draws(self, count: int, rng: Generator) -> tuple[Named, Shape]:
        return _Drawn(self, count, rng), (count,)

    def simulated(self, psi: Psi, count: int, rng: Generator) -> Univariate:
        if EFFECT in psi.arguments:
            count = min(count, _MOST_EFFECTS // max(len(self.rows), 1))
        if EFFECT in psi.arguments and len(self.rows) * _FEWEST_DRAWS > _MOST_EFFECTS:
            raise ValueError(
                f"A function of every effect takes at most {_MOST_EFFECTS // _FEWEST_DRAWS:,} "
                f"groups, but there are {len(self.rows):,}. Ask about mu, tau or new_effect."
            )
        return super().simulated(psi, count, rng)


class _Drawn(Mapping[Hashable, Array]):
    """Joint draws, in which the effects are drawn only if they are asked for."""

    def __init__(self, pooled: Pooled, count: int, rng: Generator) -> None:
        self._pooled, self._rng = pooled, rng
        self._mu, self._tau = pooled.pool.draw(count, rng)
        self._held: dict[Hashable, Array] = {"mu": self._mu, "tau": self._tau}

    def _effects(self, rows: Array) -> Array:
        pool, mu, tau = self._pooled.pool, self._mu[:, None], self._tau[:, None]
        return pool.link.inverse(pool.draw_effects(rows, mu, tau, self._rng))

    def __getitem__(self, name: Hashable) -> Array:
        pooled, groups = self._pooled, self._pooled.groups
        if name == NEW_EFFECT and name not in self._held:
            self._held[name] = self._effects(np.array([pooled.pool.new]))[:, 0]
        if name == EFFECT and name not in self._held:
            self._held[name] = self._effects(pooled.rows).reshape(-1, *groups.shape)
        if name in self._held:
            return self._held[name]
        return self[EFFECT].reshape(-1, prod(groups.shape))[:, groups.positions[name]]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._pooled.names)

    def __len__(self) -> int:
        return len(self._pooled.names)
