"""The density of the shared coordinates, once each group's own has been integrated or summed."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from ...numerics import Array
from ...numerics.batches import chunks
from ...numerics.humps import Table
from ...numerics.integrands import Integrands
from ...numerics.special import log_sum
from . import nodes
from .density import Density
from .nodes import Node
from .program import Program, deciders
from .roles import Roles

_AT_ONCE = 2**16  # numbers in one array, which then stays in the processor's cache
LADDER = np.sinh(np.linspace(-25, 25, 201))
"""Distances of every size, on both sides."""
_NODES = 40  # that a group's integral takes, roughly


class Groups:
    """Some terms of a density, added up group by group.

    A ``shared`` array has a row for each shared and then each listed coordinate, and a column for
    each point.

    Attributes
    ----------
    by_panels
        Whether an effect may have several humps, so that the whole line must be searched.
    are_whole
        Whether each effect has only its own prior, whose integral is known to be 1.
    """

    def __init__(self, density: Density, terms: Sequence[Node], reach: Array, roles: Roles) -> None:
        self.density, self.roles, self._terms = density, roles, terms
        together = np.append(roles.shared, roles.listed)
        self._slots, self._places = np.full((2, len(density.start)), -1)
        self._slots[together] = np.arange(len(together))
        for own in (roles.effects, roles.labels):
            self._places[own] = np.arange(len(own))
        alone = ~reach[:, np.append(roles.effects, roles.labels)].any(axis=1, keepdims=True)
        self.common, self.effects, self._labels = (
            self._sums(marks) for marks in (alone, reach[:, roles.effects], reach[:, roles.labels])
        )
        self._start = density.start[roles.effects, None], np.ones((len(roles.effects), 1))
        self._singles: dict[int, Program] = {}
        self._deciders: dict[int, Program | None] = {}
        self.by_panels = self.are_whole = False

    def _sums(self, marks: Array) -> Program:
        """Add up the rows of the terms that each column marks."""
        blocks = np.split(marks, np.cumsum([term.size for term in self._terms])[:-1])
        wanted = [(x, own) for x, own in zip(self._terms, blocks, strict=True) if own.any()]
        parts = nodes.restricted((x, np.flatnonzero(own.any(axis=1))) for x, own in wanted)
        sums = [
            nodes.linear(sparse.csr_array(own[own.any(axis=1)].T, dtype=float), part)
            for part, (_, own) in zip(parts, wanted, strict=True)
        ]
        size = marks.shape[1]
        return Program(
            [nodes.apply(nodes.total, sums, size) if sums else nodes.constant(np.zeros(size))]
        )

    @cached_property
    def label_values(self) -> Array:
        """The values that any label can take."""
        names = set(self.density.variables[self.roles.labels])
        return np.unique(np.concatenate([np.empty(0), *map(self.density.support, names)]))

    @cached_property
    def work(self) -> int:
        """About how many operations one point takes."""
        summed = self._labels.work * len(self.label_values)
        return 20 + self.common.work + _NODES * self.effects.work + summed

    def run(self, program: Program, shared: Array, own: Array | None = None) -> Array:
        """Compute a node. ``own`` has the groups' coordinates as (group, node, point)."""
        own = np.zeros((1, 1, 1)) if own is None else own
        own = np.broadcast_to(own, (*own.shape[:2], shared.shape[1]))
        found = np.empty((program.outputs[0].size, *own.shape[1:]))
        step = max(_AT_ONCE // (program.widest * own.shape[1]), 16)
        for start in range(0, shared.shape[1], step):
            part = slice(start, start + step)
            (found[..., part],) = program(partial(self._read, shared[:, part], own[..., part]))
        return found

    def _read(self, shared: Array, own: Array, numbers: Array) -> Array:
        slots = self._slots[numbers]
        if (slots >= 0).all():
            return shared[slots, None]
        mine = own.take(self._places[numbers], axis=0, mode="clip") if len(own) > 1 else own
        if (slots < 0).all():
            return mine
        return np.where(slots[:, None, None] < 0, mine, shared[slots, None])

    def single(self, group: int) -> Program:
        """Give the program for one group's terms, whose effect has the one row of ``own``."""
        if group not in self._singles:
            rows = self.effects.outputs[0], np.array([group])
            self._singles[group] = Program(nodes.restricted([rows]))
        return self._singles[group]

    def single_rows(self, found: Sequence[Node]) -> list[Program | None]:
        """For each shared coordinate, gather the rows of some nodes that depend on it alone."""
        reach = self.density.reach(found)
        return [
            _gathered(found, [own[:, number] & (own.sum(axis=1) == 1) for own in reach])
            for number in self.roles.shared
        ]

    def turning(self, program: Program) -> Program | None:
        """Gather a program's deciders that do change sign as the effects move."""
        found, together = deciders(program), np.append(self.roles.shared, self.roles.listed)
        shared = self.density.start[together, None]
        signs = [np.sign(self.run(Program([x]), shared, LADDER[None, :, None])) for x in found]
        return _gathered(
            found, [(x == 1).any(axis=(1, 2)) & (x == -1).any(axis=(1, 2)) for x in signs]
        )

    @cached_property
    def _is_smooth(self) -> bool:
        return not self.turning(self.effects)

    def deciders(self, group: int) -> Program | None:
        """Give the quantities at whose change of sign a group's terms jump or kink, if few."""
        if group not in self._deciders:
            found = None if self._is_smooth else self.turning(self.single(group))
            self._deciders[group] = found if found and found.outputs[0].size <= 40 else None
        return self._deciders[group]

    def integrands(self, shared: Array) -> Integrands:
        """Give each group's density as a function of its effect, at each point."""

        def table(program: Program) -> Table:
            return lambda u, cases: self.run(program, shared[:, cases], u)

        shape = len(self.roles.effects), shared.shape[1]
        return Integrands.of(
            table(self.effects),
            lambda group: table(self.single(group)),
            lambda group: table(found) if (found := self.deciders(group)) else None,
            *(np.broadcast_to(v, shape) for v in self._start),
        )

    def start_from(self, shared: Array) -> None:
        """Seek every later top from where it is at one point."""
        if len(self.roles.effects):
            self._start = self.integrands(shared).humps[:2]

    def label_logs(self, shared: Array) -> Array:
        """Give each label's log weight at each of its values, as (label, value, point)."""
        return np.fmax(self.run(self._labels, shared, self.label_values[None, :, None]), -np.inf)

    def _common_at(self, shared: Array) -> Array:
        """Give the terms that have no group. Where they overflow, they are taken to be nothing."""
        log = self.run(self.common, shared)[0, 0]
        return np.where(log < np.inf, log, -np.inf)

    def parts(self, shared: Array, slack: Callable[[Array, Array], Array]) -> tuple[Array, Array]:
        """Give the log density, and the same without each group that has an effect.

        ``slack`` maps a rough log density, and the points' numbers, to the slack in their accuracy.
        """
        count = len(self.roles.effects)
        log, each = self._common_at(shared), np.zeros((count, shared.shape[1]))
        size = 1 + _AT_ONCE // max(count, len(self.roles.labels), 1)
        live = np.flatnonzero(log > -np.inf)
        for part in chunks(live.shape, size):
            cases = live[part]
            if len(self.roles.labels):
                log[cases] += log_sum(self.label_logs(shared[:, cases]), axis=1).sum(axis=0)
            if count and not self.are_whole:
                integrands = self.integrands(shared[:, cases])
                rough = np.fmax(log[cases] + integrands.rough.sum(axis=0), -np.inf)
                each[:, cases] = integrands.log_integrals(slack(rough, cases), self.by_panels)
        whole = log + each.sum(axis=0)
        return np.fmax(whole, -np.inf), np.fmax(whole - each if count > 1 else log[None], -np.inf)

    def __call__(self, shared: Array, rows: Array, levels: Array) -> Array:
        """Give the log density. It need be less accurate far below the top of its row.

        ``rows`` has each point's row, and ``levels`` a height that each row is known to reach.
        """
        if not len(self.roles.effects) + len(self.roles.labels):
            return self._common_at(shared)
        tops = np.array(levels, float)

        def slack(rough: Array, cases: Array) -> Array:
            np.maximum.at(tops, rows[cases], rough)
            return slack_at(tops[rows[cases]] - rough)

        return self.parts(shared, slack)[0]


def _gathered(found: Sequence[Node], chosen: Sequence[Array]) -> Program | None:
    """Give the program for the marked rows of some nodes, if there are any."""
    pairs = zip(found, chosen, strict=True)
    parts = nodes.restricted((x, np.flatnonzero(own)) for x, own in pairs if own.any())
    return Program([nodes.joined(parts)]) if parts else None


def slack_at(depth: Array) -> Array:
    """Give the factor by which accuracy may fall so far below the top. A tail may be wide."""
    return np.exp(0.6 * np.clip(np.nan_to_num(depth) - 4, 0, 50))
