"""The integral of some factors of a model's density, over every coordinate that they use."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property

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
from .nodes import Program
from .roles import Roles, assign
from .search import find_cells, find_peaks, prior_frame

USUAL_NODES = (1, 60, 2_000, 12_000, 60_000)
"""By dimension, about how many nodes an integral takes."""
_MOST_WORK = 1e11  # operations; about a minute
_TOLERANCE = (2e-5, 2e-5, 2e-5, 1e-4, 1e-3)  # by dimension; see `log_integrals`
_SLIGHT = 25.0  # a case so far below the greatest is left out


class Improper(ValueError):
    """The density has no finite integral."""


def integral_of(
    density: Density, factors: Sequence[str], flat: bool, kept: Collection[int] = ()
) -> "Integral":
    """Integrate the named factors. ``flat`` says whether any of them is an improper prior."""
    terms = [term for name in factors for term in density.terms[name]]
    reach = np.concatenate(density.reach(terms))
    for name in factors:  # a flat prior has no term that would show its variable to be there
        own = density.numbers(name)
        if len(unused := own[~reach[:, own].any(axis=0)]):
            raise Improper(_improper(f"nothing bears on {density.variables[unused[0]]!r}"))
    groups = Groups(density, terms, reach, roles := assign(density, reach, kept))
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
    log_masses
        The log integral over each cell.
    """

    def __init__(self, groups: Groups, flat: bool, wary: bool = False) -> None:
        """``wary`` gives up at once on a wall across the lattice, for there is a better way."""
        self.groups, self._flat = groups, flat
        self.size, rng = len(self.roles.shared), fixed(5)
        centre, self._scale = prior_frame(groups)
        self.cells = find_cells(groups, centre, self._scale, rng)
        self._require_affordable(1)
        if self.size:
            self.peaks = find_peaks(self.field, self.cells, centre, self._scale, groups.work, rng)
        else:
            empty = np.empty((self.cells.count, 1, 0))
            heights = self.field(empty, np.arange(self.cells.count)).T
            self.peaks = Peaks(empty.swapaxes(0, 1), np.empty((*heights.shape, 0, 0)), heights)
        if wary and self._meets_wall(rng):
            raise _Rough
        self._integrate()
        if len(self.roles.effects) and not self._has_one_hump():
            groups.by_panels = True
            self._integrate()

    @property
    def roles(self) -> Roles:
        """The part that each coordinate plays."""
        return self.groups.roles

    def effort_in(self, size: int) -> Effort:
        """Say how hard to try for an integral over all the shared coordinates, or over a slice."""
        affordable, tolerance = _MOST_WORK / self.groups.work, _TOLERANCE[self.size]
        if size < self.size:  # slices are many, and their total is checked against the whole
            affordable, tolerance = affordable / 20, max(tolerance, 3e-4 * bool(len(self.roles.effects)))
        return Effort(tolerance, min(affordable, 100 * USUAL_NODES[size]))

    @property
    def log_total(self) -> float:
        """The log integral."""
        return float(log_sum(self.log_masses))

    def field(self, v: Array, cases: Array, levels: Array | None = None) -> Array:
        """Give the log density of the links, at a row of points in each of some cells."""
        rows = np.arange(len(v)).repeat(v.shape[1])
        shared, log_slopes = self.cells.shared(v.reshape(len(rows), -1), cases[rows])
        least = np.full(len(v), -np.inf) if levels is None else levels[cases]
        return (self.groups(shared, rows, least) + log_slopes.sum(axis=0)).reshape(v.shape[:2])

    def _integrate(self) -> None:
        masses = self.peaks.log_mass
        if not np.isfinite(masses.max()):
            raise Unsure(_NOWHERE + _IF_FLAT * self._flat)
        self.best = int(masses[0].argmax())
        self._top, _ = self.cells.shared(self.peaks.centre[0, [self.best]], np.array([self.best]))
        self._require_near(self._top, np.zeros_like(self._top), 200)
        self.groups.start_from(self._top)
        self.log_masses, self.lattices = masses[0], list[Lattice]()
        if not self.size:
            return
        self._require_affordable(int(np.sum(masses > masses.max() - _SLIGHT)))
        peaks, floor = self.peaks, np.full(self.cells.count, masses.max() - 2)
        self.log_masses = over_cells(self._watched, peaks, floor, self.effort_in(self.size), self.lattices)
        if not np.isfinite(self.log_total):
            raise _Rough(_UNRESOLVED + _IF_FLAT * self._flat)

    def _watched(self, v: Array, cases: Array) -> Array:
        """Give the field. Under a flat prior, stop at once if its mass runs off without end."""
        centre, factor, _ = (field[0] for field in self.peaks)
        levels = self.peaks.log_mass.max() - np.linalg.slogdet(factor)[1]
        log = self.field(v, cases, levels)
        if self._flat:
            z = np.abs(v - centre[cases, None]) / np.linalg.norm(factor, axis=-1)[cases, None]
            rows, points = np.nonzero(log + np.log1p(z).sum(axis=-1) > levels[cases, None] - 5)
            self._require_near(self.cells.shared(v[rows, points], cases[rows])[0], self._top, 23)
        return log

    @cached_property
    def _exponents(self) -> list[Program | None]:
        """For each shared coordinate, the logs and logits that it alone decides."""
        steps = self.groups.common.steps | self.groups.effects.steps
        found = [step.inputs[0] for step in steps if step.function in (np.exp, special.expit)]
        return self.groups.single_rows(found)

    def _require_near(self, shared: Array, origin: Array, folds: float) -> None:
        """Refuse mass at points that are so many e-folds from another."""
        for k, program in enumerate(self._exponents if shared.size else ()):
            far = np.abs(shared[k] - origin[k]).max() > 1e15 * np.fmax(self._scale[k], 1)
            if program and not far:
                change = self.groups.run(program, shared) - self.groups.run(program, origin)
                far = np.abs(change).min(axis=0).max() > folds
            if far:
                name = str(self.groups.density.variables[self.roles.shared[k]])
                raise Improper(_improper(f"its mass does not fall off toward an end of {name!r}"))

    def _require_affordable(self, cells: int) -> None:
        work = self.groups.work * (cells * USUAL_NODES[self.size] + 100 * self.cells.count)
        if work > _MOST_WORK:
            raise ValueError(
                f"exact takes at most about {_MOST_WORK:.0e} operations, but this model needs "
                f"{work:.0e}. Write the likelihood by sufficient statistics, such as a binomial "
                "count for each group, or sample the model."
            )

    def _meets_wall(self, rng: Generator) -> bool:
        best = self.peaks.log_mass[0].argmax(keepdims=True)
        centre, factor, height = (field[0, best] for field in self.peaks)
        around = centre[:, None] + rng.normal(0, 1.5, (200, self.size)) @ factor.mT
        return bool(height > -np.inf and (self.field(around, best) == -np.inf).any())

    def _has_one_hump(self) -> bool:
        """Hold the quick rules for the groups' integrals against a search of the whole line."""
        integrands = self.groups.integrands(shared := self.sample(6))
        quick, slow = (
            integrands.log_integrals(np.ones(shared.shape[1]), way) for way in (False, True)
        )
        return not np.any(np.abs(quick - slow) > 1e-4)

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
                    found[number, part] = integrands.draw(group, rng)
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


def _improper(reason: str) -> str:
    return (
        f"The posterior must be proper, but this one is improper, or too nearly so: {reason}. "
        "Give that variable a proper prior, or one that falls off faster."
    )


_NOWHERE = (
    "The density must have a peak, but none was found: the priors may rule the data out. Check "
    "the model with model.debug(), or give a variable an initval that is possible."
)
_UNRESOLVED = (
    "Quadrature must converge, but it does not on this density, which has too many jumps or modes, "
    "or too long and thin a ridge. Use less vague priors, or sample the model."
)
_IF_FLAT = " With its flat prior, the posterior may also be improper."
