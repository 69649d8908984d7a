"""A PyMC model's variables under its prior or its posterior: exact, or else from exact draws."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import pymc as pm
from numpy.random import Generator
from pytensor.tensor import TensorVariable

from ...laws.draws.draws import Draws
from ...laws.univariate import Univariate
from ...numerics import Array
from ...numerics.cubature import MOST_DIMENSIONS
from ..posterior import Posterior
from ..psi import Psi
from ..sampling import graphs
from ..sampling.terms import improper, require_proper, tied_to, truncations, upstream
from ..sampling.variables import Elements, Fetch, ModelVariables
from . import nodes
from .density import Density
from .integral import Integral, integral_of
from .marginals import Marginals


class Solved:
    """A model's integrals. Each is over just the variables that a question rests on."""

    def __init__(self, model: pm.Model) -> None:
        self.model, self.density = model, Density(model)
        self._known: dict[tuple[tuple[str, ...], tuple[int, ...]], Marginals] = {}

    @cached_property
    def _evidence(self) -> list[TensorVariable]:
        """The factors that do not integrate to 1."""
        model = self.model
        flat = improper(model, model.free_RVs)
        return [*model.observed_RVs, *model.potentials, *truncations(model), *flat]

    def _marginals(
        self, factors: Sequence[TensorVariable], kept: tuple[int, ...] = ()
    ) -> Marginals:
        """Integrate some factors, with the priors of all that they rest on."""
        names = {x.name for x in (*factors, *upstream(self.model, factors))}
        key = tuple(name for name in self.density.terms if name in names), kept
        if key not in self._known:
            flat = bool(improper(self.model, factors))
            self._known[key] = Marginals(integral_of(self.density, key[0], flat, kept))
        return self._known[key]

    @property
    def posterior(self) -> Integral:
        """The integral of the prior times the likelihood."""
        return self._marginals(self._evidence or self.model.free_RVs).integral

    @property
    def log_evidence(self) -> float:
        """The log marginal likelihood, under a prior whose total is 1 even if it was cut short."""
        cuts = truncations(self.model)
        return self.posterior.log_total - (self._marginals(cuts).integral.log_total if cuts else 0)

    def law(self, variable: str, position: int, given_data: bool) -> Univariate | None:
        """Give the law of one element of a variable; None where only draws can give it."""
        sources = upstream(self.model, [self.model[variable]])
        factors = [*sources, *(self._evidence if given_data else tied_to(self.model, sources))]
        (node,) = nodes.restricted([(self.density.quantity(variable).node, np.array([position]))])
        numbers = np.flatnonzero(self.density.reach([node])[0][0])
        marginals = None
        with suppress(ValueError):  # what the data do not rest on may be beyond reach
            marginals = self._marginals(factors or self.model.free_RVs)
            roles = marginals.integral.roles
            # A contrast of effects is exact if there is room for all but one among the shared.
            effects = np.intersect1d(numbers, roles.effects)
            few = len(roles.shared) + len(roles.effects) <= MOST_DIMENSIONS
            if len(effects) > 1 and (few or len(roles.shared) + len(effects) <= 3):
                marginals = self._marginals(factors, tuple(effects[1:].tolist()))
            elif len(roles.shared) and np.array_equal(numbers, roles.effects):  # of no group
                marginals = self._marginals(factors, tuple(numbers.tolist()))
        return marginals and marginals.of(node, numbers)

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


class Exact(ModelVariables):
    """``fetch`` gives independent draws, for a quantity that has no exact law here."""

    def __init__(self, elements: Elements, fetch: Fetch, solved: Solved, given_data: bool) -> None:
        super().__init__(elements, fetch)
        self._solved, self._given_data = solved, given_data
        self._exact: dict[Hashable, Univariate | None] = {}

    def marginal(self, name: Hashable) -> Univariate:
        if name not in self._exact:
            variable, index = self._elements.places[name]
            model = self._elements.model
            if not self._given_data:
                require_proper(model, [model[variable]])
            position = np.ravel_multi_index(index, self._elements.shapes[variable]) if index else 0
            self._exact[name] = self._solved.law(variable, int(position), self._given_data)
        return self._exact[name] or _independent(super().marginal(name))

    argument = Posterior.argument

    def simulated(self, psi: Psi, count: int, rng: Generator) -> Univariate:
        return _independent(super().simulated(psi, count, rng))


def _independent(law: Univariate) -> Univariate:
    """Give the same draws as what they are: no chain's."""
    return Draws(**law.fields) if type(law).__name__ == "Chains" else law
