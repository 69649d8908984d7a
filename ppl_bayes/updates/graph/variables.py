"""A PyMC model's variables under its prior or its posterior: exact, or else from exact draws."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial

import numpy as np
import pymc as pm
from numpy.random import Generator
from pytensor.tensor import TensorVariable

from ...laws.draws.draws import Draws
from ...laws.univariate import Univariate
from ...numerics import Array, Numbers
from ...numerics.batches import numbered
from ...numerics.cubature import MOST_DIMENSIONS
from ...numerics.newton import newton
from ...numerics.rules import Unsure
from ..posterior import Posterior
from ..psi import Psi
from ..sampling import graphs
from ..sampling.terms import improper, require_proper, tied_to, truncations, upstream
from ..sampling.variables import Elements, Fetch, ModelVariables
from .density import Density
from .integral import Factors, Integral, integral_of
from .marginals import Marginals
from .program import Program
from .roles import Roles


class Solved:
    """A model's integrals. Each is over just the variables that a question rests on."""

    def __init__(self, model: pm.Model) -> None:
        self.model, self.density = model, Density(model)
        self._known: dict[tuple[Factors, tuple[int, ...]], Marginals] = {}

    @cached_property
    def _evidence(self) -> list[TensorVariable]:
        """The factors that do not integrate to 1."""
        model = self.model
        flat = improper(model, model.free_RVs)
        return [*model.observed_RVs, *model.potentials, *truncations(model), *flat]

    def _factors(self, factors: Sequence[TensorVariable]) -> Factors:
        """Name some factors, with the priors of all that they rest on."""
        factors = [*factors, *upstream(self.model, factors)]
        if not set(factors) & set(self.model.free_RVs):
            factors += self.model.free_RVs
        names = {x.name for x in factors}
        return Factors(
            names=tuple(name for name in self.density.terms if name in names),
            flat=tuple(rv.name for rv in improper(self.model, factors)),
            plain=not set(factors) & set(self._evidence),
        )

    def _bearing_on(self, variables: Sequence[str], given_data: bool) -> Factors:
        sources = upstream(self.model, [self.model[name] for name in variables])
        others = self._evidence if given_data else tied_to(self.model, sources)
        return self._factors([*sources, *others])

    def _marginals(self, factors: Factors, kept: tuple[int, ...] = ()) -> Marginals:
        if (factors, kept) not in self._known:
            self._known[factors, kept] = Marginals(integral_of(self.density, factors, kept))
        return self._known[factors, kept]

    @cached_property
    def posterior(self) -> Integral:
        """The integral of the prior times the likelihood."""
        return self._marginals(self._factors(self._evidence)).integral

    @property
    def log_evidence(self) -> float:
        """The log marginal likelihood, under a prior whose total is 1 even if it was cut short."""
        if cuts := truncations(self.model):
            return (
                self.posterior.log_total - self._marginals(self._factors(cuts)).integral.log_total
            )
        return self.posterior.log_total

    def log_ratio(self, values: Mapping[tuple[str, int], float]) -> float:
        """Give the posterior over the prior density of several elements together, in logs."""
        held = dict(self._coordinate_at(*place, x) for place, x in values.items())
        if len(held) < len(values):
            raise ValueError(
                "A list psi must name separate quantities, but two of these are functions of one "
                "parameter. Leave one out."
            )
        pinned, logs = self.density.pinned(held), []
        for given_data in (True, False):
            factors = self._bearing_on([variable for variable, _ in values], given_data)
            whole = self._marginals(factors).integral.log_total
            logs.append(integral_of(pinned, factors._replace(plain=False), ()).log_total - whole)
        return logs[0] - logs[1]

    def _coordinate_at(self, variable: str, position: int, x: float) -> tuple[int, float]:
        """Give the one coordinate that an element is a function of, and its value at x."""
        node, numbers = self.density.element(variable, position)
        u = _solving(Program([node]), x, self.density.start[numbers[:1]])[0]
        if len(numbers) != 1 or np.isnan(u).any():
            raise ValueError(
                "A list psi must name quantities that each rest on one parameter, at values inside "
                f"their supports, but {variable!r} at {x:g} is not one. Ask about it alone."
            )
        return int(numbers[0]), float(np.round(u[0], 11))

    def log_joint(self, places: Sequence[tuple[str, int]], *values: Array) -> Array:
        """Give the posterior's log density of elements that are all its coordinates, one each."""
        density = self.density
        u, log_slopes = np.empty((len(places), values[0].size)), np.zeros(values[0].size)
        for place, x in zip(places, values, strict=True):
            node, (number,) = density.element(*place)
            u[number], slope = _solving(Program([node]), x.ravel(), density.start[number])
            log_slopes += np.log(np.abs(slope))
        terms = Program([node for nodes in density.terms.values() for node in nodes])
        parts = np.array_split(u, 1 + u.size * sum(x.size for x in terms.outputs) // 10**7, axis=1)
        logs = np.concatenate([_total(terms, part) for part in parts if part.size])
        return np.reshape(logs - log_slopes - self.posterior.log_total, values[0].shape)

    def law(self, variable: str, position: int, given_data: bool) -> Univariate | None:
        """Give the law of one element of a variable; None where only draws can give it."""
        node, numbers = self.density.element(variable, position)
        factors, marginals = self._bearing_on([variable], given_data), None
        with suppress(ValueError):  # what the data do not rest on may be beyond reach
            marginals = self._marginals(factors)
            if kept := self._to_share(marginals.integral.roles, numbers):
                marginals = self._marginals(factors, kept)
        try:
            return marginals.of(node, numbers) if marginals else None
        except Unsure:
            if given_data and len(numbers) == 1 and numbers[0] in self.posterior.roles.shared:
                raise  # draws come from the same lattice, and would be no surer
            return None

    def _to_share(self, roles: Roles, numbers: Array) -> tuple[int, ...]:
        """Choose effects that should be shared for the sake of a quantity, if there is room."""
        if len(roles.shared) and len(numbers) == 1 and np.array_equal(numbers, roles.effects):
            return () if self.density.is_learnt(numbers[0]) else (int(numbers[0]),)
        effects = np.intersect1d(numbers, roles.effects).tolist()
        few = len(roles.shared) + len(roles.effects) <= MOST_DIMENSIONS
        effects.sort(key=lambda k: len(self.density.numbers(self.density.variables[k])))
        return tuple(effects[:-1]) if few or len(roles.shared) + len(effects) <= 3 else ()

    def draws(self, count: int, rng: Generator) -> dict[str, Array]:
        """Draw every free variable from the posterior, independently, along a first axis."""
        model, integral = self.model, self.posterior
        points, used = integral.draw(count, rng), np.concatenate(integral.roles)
        inside = [rv for rv in model.free_RVs if self.density.numbers(rv.name)[0] in used]
        found = {rv.name: self.density.values(rv.name, points) for rv in inside}
        if others := [rv for rv in model.free_RVs if rv not in inside]:
            draw, _ = graphs.compile_draws(inside, others, rng)
            found.update(zip([rv.name for rv in others], draw(count, *found.values()), strict=True))
        return found


def _solving(element: Program, x: Numbers, start: Array) -> tuple[Array, Array]:
    """Give the coordinate at which an element is x, and the element's slope there."""
    return newton(lambda u: element.at(u) - x, start + np.zeros(np.shape(x)), 1.0)


def _total(terms: Program, u: Array) -> Array:
    """Add up some terms at points (coordinate, point)."""
    rows = terms(lambda numbers: u[numbers, None])
    return sum((each.sum(axis=(0, 1)) for each in rows), np.zeros(u.shape[1]))


class Exact(ModelVariables):
    """``fetch`` gives independent draws, for a quantity that has no exact law here."""

    def __init__(self, elements: Elements, fetch: Fetch, solved: Solved, given_data: bool) -> None:
        super().__init__(elements, fetch)
        self._solved, self._given_data = solved, given_data
        self._exact: dict[Hashable, Univariate | None] = {}

    @property
    def compared(self) -> tuple[Hashable, ...]:
        """The free variables, and the deterministics but for those as large as the data."""
        return tuple(dict.fromkeys([*self._elements.free, *self.headline]))

    def place(self, name: Hashable) -> tuple[str, int]:
        """Give an element's variable and its flat position there. A prior must be proper."""
        (variable, index), model = self._elements.places[name], self._elements.model
        if not self._given_data:
            require_proper(model, [model[variable]])
        return variable, int(numbered(self._elements.shapes[variable])[index])

    def joint_density(self, *names: Hashable) -> Callable[..., Array] | None:
        """Give the log posterior density of some elements, if they are all that is unknown."""
        density, places = self._solved.density, list(map(self.place, names))
        if not self._given_data or density.discrete.any():
            return None
        numbers = sorted(density.element(*place)[1].tolist() for place in places)
        free = all(variable in density.variables for variable, _ in places)
        if not free or numbers != [[k] for k in range(len(density.start))]:
            return None
        return partial(self._solved.log_joint, places)

    def is_slow(self, name: Hashable) -> bool:
        """Say whether an element rests on an effect under three or more shared parameters."""
        roles = self._solved.posterior.roles
        _, numbers = self._solved.density.element(*self.place(name))
        return len(roles.shared) >= 3 and bool(np.isin(numbers, roles.effects).any())

    def marginal(self, name: Hashable) -> Univariate:
        """Give one element's law."""
        if name not in self._exact:
            self._exact[name] = self._solved.law(*self.place(name), self._given_data)
        return self._exact[name] or Draws(**super().marginal(name).fields)

    def argument(self, psi: Psi) -> Univariate | None:
        return Posterior.argument(self, psi)

    def simulated(self, psi: Psi, count: int, rng: Generator) -> Univariate:
        return Draws.of(psi.at(*self.draws(count, rng)).ravel())
