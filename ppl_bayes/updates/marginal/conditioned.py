"""A quantity's posterior density far from the draws, as a ratio of two marginal likelihoods."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pymc as pm
from numpy.random import Generator

from ...families.family import Family
from ...families.parameters import Named
from ...laws.law import Law
from ...laws.univariate import Univariate
from ...numerics import Array, quiet
from ...numerics.batches import Summary
from ...numerics.estimate import Estimate
from ...numerics.rules import Unsure
from ..psi import Psi
from ..sampling.priors import add_recipes, held_parts, recipes
from ..sampling.terms import upstream
from ..sampling.variables import Elements
from .density import ModelDensity
from .evidence import Marginal, draws_in
from .held import Held, Solver, hold
from .integral import Integral, first_good, integrate, log_ratio

type Condition = tuple[Psi, float, float]
"""A quantity, and the ends of the interval that it is in, which may be one value."""

type Naming = Callable[[ModelDensity, Array], Named]
"""Gives the parameters at some of a density's points, by the names that psi uses."""


@dataclass(frozen=True)
class Conditioner:
    """Holds a model to conditions. ``whole`` is its integral with none."""

    marginal: Marginal
    whole: Integral[ModelDensity]
    named: Naming
    rng: Generator

    @classmethod
    def of(cls, marginal: Marginal, named: Naming, rng: Generator) -> Self:
        """Give one that takes its own draws."""
        if not marginal.quick:
            raise Unsure("the chains did not settle")
        return cls(marginal, marginal.quick, named, rng)

    @quiet
    def log_posterior(self, conditions: Sequence[Condition], at_edge: bool = False) -> Estimate:
        """Give the log of the posterior density, or probability, that the conditions hold.

        ``at_edge`` says that one is near the end of its range. If it is a scale, group effects
        are then well behaved only in non-centred form.
        """
        first = self.marginal.forms[-1] if at_edge else self.whole.density
        forms = sorted(self.marginal.forms, key=lambda form: form is not first)
        found = first_good(partial(self._integral, form, conditions) for form in forms)
        if not np.isfinite(found.log):
            raise Unsure("the density is 0 there")
        return log_ratio(found.log, self.whole.log)

    def log_prior(self, conditions: Sequence[Condition]) -> Estimate:
        """Give the same under the prior, for elements of free variables that have no parents."""
        model = self.marginal.model
        places = Elements(model).places
        if any(psi.function or psi.arguments[0] not in places for psi, *_ in conditions):
            raise Unsure("they are not elements of free variables")
        priors = list(dict.fromkeys(model[places[psi.arguments[0]][0]] for psi, *_ in conditions))
        if upstream(model, [x for rv in priors for x in rv.owner.inputs]):
            raise Unsure("their prior rests on other variables, and its density may be infinite")
        without_data = self.of(Marginal(model, self.rng, priors), self.named, self.rng)
        return without_data.log_posterior(conditions)

    def _integral(self, density: ModelDensity, conditions: Sequence[Condition]) -> Integral[Held]:
        holds = [(partial(self._at, psi, density), a, b) for psi, a, b in conditions]
        held, starts = hold(density, draws_in(density, self.whole), holds)
        found = integrate(held, starts, self.rng)
        held.require_met(found.draws[:, -1])
        return found

    @quiet
    def restated(self, psi: Psi, value: float) -> tuple[Psi, float] | None:
        """Give the element that psi is a one-to-one function of, and its value, if there is one."""
        density = self.marginal.forms[0]
        draws = draws_in(density, self.whole)
        solver = Solver.of(partial(self._at, psi, density), draws, density.discrete)
        if len(solver.others) or density.discrete[solver.pivot]:
            return None
        variable = density.names[solver.pivot]
        name = Elements(density.model).of(variable)[solver.pivot - density.names.index(variable)]
        element = Psi(str(name), (name,))
        if name not in self.named(density, draws[:1]):
            return None
        of_element = partial(self._at, element, density)
        own = Solver.of(of_element, draws, density.discrete)
        if len(own.others) or own.pivot != solver.pivot:
            return None
        point = draws[:1].copy()
        point[:, solver.pivot] = solver.solve(point, np.array([value]))[0]
        return element, float(of_element(point)[0])

    def _at(self, psi: Psi, density: ModelDensity, points: Array) -> Array:
        return np.asarray(psi.unchecked(self.named(density, points), (len(points),)), float)


def conditioner_of(family: Family[Any], prior: Law, s: Summary, rng: Generator) -> Conditioner:
    """Give the same for one of this library's models, from PyMC's form of it."""
    space, (*others, (part, _)) = family.space, held_parts(prior)
    if others or (isinstance(prior, Univariate) and prior.parts().atoms):
        raise Unsure("the prior is a mixture, or has point masses")
    with pm.Model(check_bounds=False) as model:
        at = add_recipes(space, recipes(space, part), labelled=False)
        pm.Potential("likelihood", family.pymc_log_likelihood(s, at))

    def named(density: ModelDensity, points: Array) -> Named:
        return space.named({name: density.value(name, points) for name in at})

    return Conditioner.of(Marginal(model, rng), named, rng)
