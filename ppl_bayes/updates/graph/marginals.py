"""The exact law of one number that is a function of a model's coordinates."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...laws.built.image import Piecewise
from ...laws.built.integrated import EDGE
from ...laws.built.mapped import Mapped, unlinked
from ...laws.built.traced import Traced
from ...laws.formulas.finite import Finite
from ...laws.univariate import Univariate
from ...numerics import Array, Function
from ...numerics.batches import chunks
from ...numerics.log_table import DEEPEST, NEGLIGIBLE, LogTable
from ...numerics.rules import Unsure
from ...numerics.special import log_sum
from ...numerics.warp import Link, Unlink, Warp
from .held import Held
from .integral import USUAL_NODES, Integral
from .lines import EffectDensities
from .nodes import Node
from .program import Program
from .quantity import Quantity

_CHEAP = 3e5  # operations for one value of a density
_AROUND = np.array([-10.0, -4, 0, 4, 10])  # spreads from each of several peaks
_POLE = 5e-6  # of a spread: the distance from a pole within which the density is taken to be flat


class Marginals:
    """The laws that one integral gives."""

    def __init__(self, integral: Integral) -> None:
        self.integral, self._effects = integral, EffectDensities(integral)
        self._coordinates: dict[int, Univariate] = {}
        self._labels: Array | None = None

    def of(self, node: Node, numbers: Array) -> Univariate | None:
        """Give the law of a node of one row, which uses these coordinates; None if out of reach."""
        roles, program = self.integral.roles, Program([node])
        if np.isin(numbers, roles.listed).all():
            values = self.integral.cells.values
            shared = np.vstack([np.zeros((self.integral.size, values.shape[1])), values])
            found = self.integral.groups.run(program, shared)[0, 0]
            held = self.integral.log_masses > -np.inf
            return _listed(found[held], self.integral.log_masses[held])
        if len(numbers) == 1:
            return self._of_one(program.at, int(numbers[0]))
        groups = np.flatnonzero(np.isin(roles.effects, numbers))
        if len(groups) > 1 or np.isin(numbers, roles.labels).any():
            return None
        return self._of_several(Quantity(self.integral, node, groups[0] if len(groups) else None))

    def _of_one(self, function: Function, number: int) -> Univariate | None:
        """Give the law of a function of one coordinate, most often its own inverse link."""
        roles = self.integral.roles
        if number in roles.labels:
            logs = self._label_logs()[np.searchsorted(roles.labels, number)]
            held = logs > -np.inf
            return _listed(function(self.integral.groups.label_values[held]), logs[held])
        u, link = (
            np.array([-3.0, 0.3, 2.0]),
            Link(*map(float, function(np.array([-np.inf, np.inf])))),
        )
        plain = link.lower < link.upper and np.allclose(function(u), link.inverse(u), 1e-12, 0)
        if number not in self._coordinates:
            self._coordinates[number] = self._coordinate(number, plain and not link.is_identity)
        law = self._coordinates[number]
        if plain:
            return law if link.is_identity else Mapped(law, Unlink(link))
        pieces = Piecewise.on(function, law)
        return pieces.image(law) if pieces else None

    def _label_logs(self) -> Array:
        """Give each label's log probabilities, as (label, value)."""
        if self._labels is None:
            (shared, weights), sums = self.integral.nodes, []
            for part in chunks(weights.shape, 1 + 2**18 // len(self.integral.roles.labels)):
                logs = self.integral.groups.label_logs(shared[:, part])
                sums.append(log_sum(logs - log_sum(logs, 1)[:, None] + weights[part], axis=-1))
            self._labels = log_sum(np.array(sums))
        return self._labels

    def _coordinate(self, number: int, is_log: bool) -> Univariate:
        """Give the law of one continuous coordinate."""
        integral = self.integral
        if number in integral.roles.effects:
            group = int(np.searchsorted(integral.roles.effects, number))
            return self._of_several(Quantity.of_effect(integral, group), is_log)
        row, cells = int(np.searchsorted(integral.roles.shared, number)), integral.cells
        edges = np.union1d(cells.lower[row], cells.upper[row])
        link = Link(float(edges[0]), float(edges[-1]))
        tops, slopes, spreads = self._at_peaks(lambda shared: (link.forward(shared[row]), 0.0))
        held = Held(integral, row, lambda _, x: (x, np.zeros(len(x))), tops, slopes, False)

        def density(v: Array) -> Array:
            inside = np.clip(link.inverse(v), *link.inside())
            return held(inside) + link.log_slope(v)

        inner = link.forward(edges[1:-1])
        is_log |= not link.is_identity
        return unlinked(self._traced(density, tops, spreads, is_log, inner), link)

    def _of_several(self, quantity: Quantity, is_log: bool = False) -> Univariate:
        """Give the law of a quantity by solving for one of its coordinates."""
        tops, slopes, spreads = self._at_peaks(quantity.given)
        is_log |= not quantity.link.is_identity
        breaks = quantity.scattered() if self.integral.groups.by_panels else None
        error = Unsure("The quantity must be monotone in some coordinate, but it is in none.")
        for pivot in quantity.pivots[:2]:
            density: Function
            if pivot.row is None:
                density = self._effects.of(quantity)
            else:
                solve = partial(quantity.solve, pivot)
                density = Held(self.integral, pivot.row, solve, tops, slopes, pivot.walled)
            try:
                law = self._traced(density, tops, spreads, is_log, breaks)
                return unlinked(law, quantity.link)
            except Unsure as failure:
                error = failure
        raise error

    def _at_peaks(
        self, given: Callable[[Array], tuple[Array, Array | float]]
    ) -> tuple[Array, Array, Array]:
        """Give a quantity's value, its gradient and its spread at each peak."""
        integral, (centre, factor, _) = self.integral, self.integral.peaks
        steps = np.concatenate(
            [
                np.zeros((1, integral.size)),
                0.5 * np.eye(integral.size),
                -0.5 * np.eye(integral.size),
            ]
        )
        v = centre[..., None, :] + steps @ factor.mT
        cases = np.broadcast_to(np.arange(integral.cells.count)[:, None], v.shape[:-1]).ravel()
        values, own = np.broadcast_arrays(
            *given(integral.cells.shared(v.reshape(len(cases), -1), cases)[0])
        )
        values, own = values.reshape(v.shape[:-1]), own.reshape(v.shape[:-1])
        whitened = np.nan_to_num(np.subtract(*np.split(values[..., 1:], 2, axis=-1)))
        slopes = np.linalg.solve(factor.mT, whitened[..., None])[..., 0]
        return values[..., 0], slopes, np.hypot(np.linalg.norm(whitened, axis=-1), own[..., 0])

    def _traced(
        self, density: Function, tops: Array, spreads: Array, is_log: bool, breaks: Array | None
    ) -> Univariate:
        """Tabulate a log density. With no ``breaks`` known, it may have a pole at 0."""
        integral, masses = self.integral, self.integral.peaks.log_mass.ravel()
        order = np.argsort(-masses)[: np.sum(masses > masses.max() - 20)]
        tops, spreads = tops.ravel()[order], spreads.ravel()[order]
        centre, spread, marks = tops[0], spreads[0], [tops[0]]
        if breaks is not None and len(breaks):
            spread = max(spread, np.std(tops))
            marks += list(breaks)
        else:
            for top, own in zip(tops, spreads, strict=True):
                if np.abs(np.array(marks) - top).min() > 6 * own:
                    marks += list(top + own * _AROUND)
            marks += list(centre + spread * _AROUND) if len(marks) > 1 else []
        if breaks is None and abs(centre) < spread:  # a contrast's density may have a corner at 0
            marks[0] = 0.0
        warp, pole, tabled = Warp(-np.inf, np.inf, centre, 2 * spread), np.nan, density
        if breaks is None and abs(centre) < 10 * spread and _has_pole(density, spread):
            warp, pole = Warp(-np.inf, np.inf, 0.0, _POLE * spread), 0.0
            marks += [side * spread * x for side in (-1, 1) for x in (1e-4, 0.03, 1)]
            tabled = partial(_beside_pole, density, _POLE * spread)
        work = integral.groups.work * USUAL_NODES[max(integral.size - 1, 0)] * len(order)
        dear = work > _CHEAP or len(integral.roles.effects)
        depth = NEGLIGIBLE if dear else 25.0 if breaks is None else DEEPEST
        reach = max(EDGE, abs(centre) + 30) if is_log else abs(centre) + 1e12 * spread
        table = LogTable(tabled, warp, np.array(marks), np.array([-reach, reach]), depth)
        return Traced.through(table, density, pole)


def _listed(values: Array, logs: Array) -> Finite:
    whole = np.all(values == np.round(values)) and np.all(np.abs(values) < 2**53)
    return Finite.merged(values.astype(int) if whole else values, logs)


def _has_pole(density: Function, spread: float) -> bool:
    """Say whether a density keeps rising toward 0, as that of a scale times an effect does."""
    far, near, nearer = density(spread * np.array([1e-3, 1e-4, 1e-5]))
    return bool(nearer - near > max(1e-4, (near - far) / 3))


def _beside_pole(density: Function, least: float, x: Array) -> Array:
    return density(np.copysign(np.hypot(x, least), x))
