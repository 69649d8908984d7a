"""The integral of some factors of a model's density, over every coordinate that they use."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import special

from ...laws.formulas.finite import choose_rows
from ...numerics import Array
from ...numerics.batches import chunks
from ...numerics.cubature import Effort, Lattice, draws_from, log_integrals, nodes_of
from ...numerics.estimate import fixed
from ...numerics.peaks import Field, Peaks
from ...numerics.rules import Unsure
from ...numerics.special import log_sum
from .density import Density
from .groups import Groups
from .propriety import Watch, improper
from .roles import Roles, assign
from .search import find_cells, find_peaks, prior_frame

USUAL_NODES = (1, 60, 2_000, 12_000, 60_000)
"""By dimension, about how many nodes an integral takes."""
_TOLERANCE = (2e-5, 2e-5, 2e-5, 1e-4, 1e-3)  # by dimension; see `log_integrals`
_MOST_WORK = 1e11  # operations; about a minute
_SLIGHT = 25.0  # a cell so far below the greatest is not integrated


class Factors(NamedTuple):
    """Variables and Potentials, by name.

    ``flat`` has the improper priors among them, and ``plain`` says that each is a whole proper one.
    """

    names: tuple[str, ...]
    flat: tuple[str, ...]
    plain: bool


def integral_of(density: Density, factors: Factors, kept: Collection[int]) -> "Integral":
    """Integrate some factors, with the coordinates in ``kept`` among the shared."""
    names, flat, plain = factors
    terms = [term for name in names for term in density.terms[name]]
    reach = np.concatenate(density.reach(terms) or [np.zeros((0, len(density.start)), bool)])
    for name in flat:
        if not reach[:, density.numbers(name)].any(axis=0).all():
            raise improper(f"nothing bears on {name!r}, or on some element of it")
    groups = Groups(density, terms, reach, roles := assign(density, reach, kept))
    if plain:
        owners = np.repeat(names, [sum(x.size for x in density.terms[v]) for v in names])
        others = owners[:, None] != density.variables[roles.effects]
        groups.are_whole = not (reach[:, roles.effects] & others).any()
    if len(roles.effects) or len(roles.labels) or not len(roles.shared):
        return Integral(groups, flat)
    with suppress(_Rough):
        return Integral(groups, flat, wary=True)
    # One integral inside the others follows a curved ridge, or a bound that is not along an axis.
    free = [k for k in roles.shared[::-1] if k not in kept] or roles.shared
    options = [Groups(density, terms, reach, roles.with_effect(k)) for k in free]
    return Integral(next((x for x in options if x.deciders(0)), options[0]), flat)


class _Rough(Unsure):
    """The lattice does not converge."""


class Integral:
    """A density of the shared coordinates, with its cells, their peaks and their lattices.

    Attributes
    ----------
    best
        The cell with the most mass.
    log_masses
        The log integral over each cell.
    """

    def __init__(self, groups: Groups, flat: Sequence[str], wary: bool = False) -> None:
        """``wary`` gives up at once on a wall across the lattice, for there is a better way."""
        self.groups, self.size, rng = groups, len(groups.roles.shared), fixed(5)
        centre, scale = prior_frame(groups)
        self._watch = Watch(groups, flat, scale)
        self.cells = find_cells(groups, centre, scale, rng)
        self._require_affordable(1)
        self._climb(centre, scale, rng)
        if wary and not np.all(groups.run(groups.common, self._around(200, rng)) > -np.inf):
            raise _Rough
        if len(self.roles.effects) and not (groups.are_whole or self._has_one_hump(rng)):
            groups.by_panels = True
            self._climb(centre, scale, rng)
        self.log_masses, self.lattices = self.peaks.log_mass[0], list[Lattice]()
        if self.size:
            self._integrate()

    @property
    def roles(self) -> Roles:
        """The part that each coordinate plays."""
        return self.groups.roles

    @property
    def log_total(self) -> float:
        """The log integral."""
        return float(log_sum(self.log_masses))

    def effort_in(self, size: int) -> Effort:
        """Say how hard to try for an integral over all the shared coordinates, or over a slice."""
        affordable, tolerance = _MOST_WORK / self.groups.work, _TOLERANCE[self.size]
        if size < self.size:  # slices are many, and their total is checked against the whole
            affordable /= 20
            tolerance = max(tolerance, 3e-4) if len(self.roles.effects) else tolerance
        return Effort(tolerance, min(affordable, 100 * USUAL_NODES[size]))

    def field(self, v: Array, cases: Array, levels: Array | None = None) -> Array:
        """Give the log density of the links, at a row of points in each of some cells."""
        rows = np.arange(len(v)).repeat(v.shape[1])
        shared, log_slopes = self.cells.shared(v.reshape(len(rows), self.size), cases[rows])
        least = np.full(len(v), -np.inf) if levels is None else levels[cases]
        return (self.groups(shared, rows, least) + log_slopes.sum(axis=0)).reshape(v.shape[:2])

    def _climb(self, centre: Array, scale: Array, rng: Generator) -> None:
        self.peaks = find_peaks(self.field, self.groups, self.cells, centre, scale, rng)
        if not np.isfinite(self.peaks.log_mass.max()):
            raise Unsure(self._watch.doubt or _NOWHERE)
        self.best = int(self.peaks.log_mass[0].argmax())
        self._top = self._around(1, None)
        self.groups.start_from(self._top)
        spreads = np.linalg.norm(self.peaks.factor[0, self.best], axis=-1)
        self._watch.require_falling(self._top, spreads)

    def _around(self, count: int, rng: Generator | None) -> Array:
        """Give the shared array at the highest peak, or scattered widely about it."""
        centre, factor, _ = (field[0, self.best] for field in self.peaks)
        z = rng.normal(0, 1.5, (count, self.size)) if rng else np.zeros((count, self.size))
        return self.cells.shared(centre + z @ factor.T, np.full(count, self.best))[0]

    def _has_one_hump(self, rng: Generator) -> bool:
        """Hold the quick rules for the groups' integrals against a search of the whole line."""
        integrands = self.groups.integrands(self._around(10, rng))
        quick, slow = (integrands.log_integrals(np.ones(10), way) for way in (False, True))
        return not np.any(np.abs(quick - slow) > 3e-4)

    def _integrate(self) -> None:
        (centre, factor, _), masses = (field[0] for field in self.peaks), self.peaks.log_mass
        self._require_affordable(int(np.sum(masses > masses.max() - _SLIGHT)))
        levels, spreads = (
            masses.max() - np.linalg.slogdet(factor)[1],
            np.linalg.norm(factor, axis=-1),
        )

        def watched(v: Array, cases: Array) -> Array:
            """Give the field. Under a flat prior, stop at once if its mass runs off without end."""
            log = self.field(v, cases, levels)
            if self._watch.doubt:
                widths = np.log1p(np.abs(v - centre[cases, None]) / spreads[cases, None])
                rows, points = np.nonzero(log + widths.sum(axis=-1) > levels[cases, None] - 5)
                self._watch.require_near(
                    self.cells.shared(v[rows, points], cases[rows])[0], self._top
                )
            return log

        floor, effort = np.full(self.cells.count, masses.max() - 2), self.effort_in(self.size)
        self.log_masses = over_cells(watched, self.peaks, floor, effort, self.lattices)
        if not np.isfinite(self.log_total):
            raise _Rough(self._watch.doubt or _UNRESOLVED)

    def _require_affordable(self, cells: int) -> None:
        work = self.groups.work * (cells * USUAL_NODES[self.size] + 100 * self.cells.count)
        if work > _MOST_WORK:
            raise ValueError(
                f"exact takes at most about {_MOST_WORK:.0e} operations, but this model needs "
                f"{work:.0e}. Write the likelihood by sufficient statistics, such as a binomial "
                "count for each group, or sample the model."
            )

    @cached_property
    def nodes(self) -> tuple[Array, Array]:
        """The shared array at the lattices' nodes that have weight, and their log weights."""
        if self.size:
            v, cases, logs = nodes_of(self.lattices)
        else:
            cases, logs = np.arange(self.cells.count), self.log_masses
            v = np.empty((len(cases), 0))
        held = logs > self.log_total - 35
        return self.cells.shared(v[held], cases[held])[0], logs[held] - self.log_total

    def sample(self, count: int, spread: float = 1.0) -> Array:
        """Choose nodes that stand for the density, or for a power of it that is more spread."""
        shared, logs = self.nodes
        return shared[:, fixed(6).choice(len(logs), count, p=special.softmax(logs / spread))]

    def draw(self, count: int, rng: Generator) -> Array:
        """Draw every coordinate exactly, as (coordinate, draw). Those not used keep their start."""
        groups, roles = self.groups, self.roles
        if self.size:
            v, cases = draws_from(self.lattices, count, rng)
        else:
            cases = rng.choice(self.cells.count, count, p=special.softmax(self.log_masses))
            v = np.empty((count, 0))
        shared, found = (
            self.cells.shared(v, cases)[0],
            np.tile(groups.density.start[:, None], count),
        )
        found[np.append(roles.shared, roles.listed)] = shared
        for part in chunks((count,), 1 + 2**15 // max(len(roles.effects), len(roles.labels), 1)):
            if len(roles.effects):
                integrands = groups.integrands(shared[:, part])
                for group, number in enumerate(roles.effects):
                    found[number, part] = integrands.draw(group, groups.by_panels, rng)
            if len(roles.labels):
                shares = special.softmax(groups.label_logs(shared[:, part]), axis=1).swapaxes(0, 1)
                chosen = choose_rows(shares.cumsum(axis=0), rng.random(shares.shape[1:]))
                found[roles.labels[:, None], part] = groups.label_values[chosen]
        return found


def over_cells(
    f: Field, peaks: Peaks, floor: Array, effort: Effort, kept: list[Lattice] | None = None
) -> Array:
    """Integrate over each cell. Laplace's approximation serves for one far below its floor."""
    slight = peaks.log_mass[0] < floor - _SLIGHT
    weighty = peaks._replace(height=np.where(slight, -np.inf, peaks.height))
    rough = peaks.log_mass[0] + peaks.centre.shape[-1] * np.log(2 * np.pi) / 2
    return np.where(slight, rough, log_integrals(f, weighty, floor, effort, kept))


_NOWHERE = (
    "The density must have a peak, but none was found: the priors may rule the data out. Check "
    "the model with model.debug(), or give a variable an initval that is possible."
)
_UNRESOLVED = (
    "Quadrature must converge, but it does not on this density, which has too many jumps or modes, "
    "or too long and thin a ridge. Use less vague priors, or sample the model."
)
