"""The data sets that a planned study could give, and what would be concluded from each."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.random import Generator

from ...families.bernoulli import Bernoulli
from ...families.capabilities import OneStatistic
from ...families.categories import Categorical
from ...families.family import Family
from ...families.parameters import Values
from ...laws.built.image import Piecewise
from ...laws.formulas.dirichlet import Dirichlet
from ...laws.formulas.finite import Finite
from ...laws.law import Improper, Law
from ...laws.univariate import Univariate
from ...numerics import Array, Numbers
from ...numerics.batches import Summary, chunks, select
from ...numerics.estimate import fixed, mcse_of, mean_of
from ...numerics.memo import Kept
from ...numerics.warp import IDENTITY, Link
from ...updates.choose import choose_for_many
from ...updates.posterior import Known
from ...updates.predictive import predictive
from ...updates.psi import Psi
from ...updates.update import Update
from .listing import Listing
from .truth import Cloud, Conditional, conditioned, given


@dataclass(frozen=True, eq=False)
class Study:
    """One family, with one prior, and a quantity of interest."""

    family: Family[Any]
    law: Law
    psi: Psi
    _clouds: Kept[tuple[object, int], Cloud] = field(default_factory=lambda: Kept(500), init=False)

    @cached_property
    def update(self) -> Update[Any, Any]:
        """The way to each posterior, which may leave out parameters that psi does not take."""
        return choose_for_many(self.family, self.law, self.psi.arguments)

    @cached_property
    def reduced(self) -> "Study":
        """The simplest study that says the same of psi.

        Under a Dirichlet prior, all that is learnt of one category's share is from its own count.
        """
        if not (isinstance(self.law, Dirichlet) and len(self.psi.arguments) == 1):
            return self
        if (category := self.psi.arguments[0]) not in self.law.categories:
            return self
        family = Bernoulli()
        psi = replace(self.psi, arguments=family.space.headline)
        return Study(family, self.law.coordinate(category), psi)

    @cached_property
    def before(self) -> Known:
        """The parameters under the prior."""
        return Known(self.family.space, self.law)

    @cached_property
    def function(self) -> Piecewise | None:
        """Psi as a function of one parameter, if it is a smooth one-to-one function."""
        law = self.psi.function and self.before.argument(self.psi)
        found = self.psi.function and law and Piecewise.on(self.psi.function, law)
        return found if found and found.monotone else None

    @property
    def one_to_one(self) -> bool:
        """Whether psi is a parameter, or such a function."""
        return not self.psi.function or bool(self.function)

    @property
    def exact(self) -> OneStatistic[Any] | None:
        """The family, if one statistic says all there is of psi, so that nothing is simulated."""
        family = self.family
        return family if isinstance(family, OneStatistic) and self.one_to_one else None

    @property
    def argument(self) -> Univariate:
        """The prior of the parameter that psi is one-to-one in."""
        return self.before.marginal(self.psi.arguments[0])

    @cached_property
    def prior(self) -> Univariate:
        """The prior of psi."""
        return self.before.of(self.psi)

    @cached_property
    def bounds(self) -> Link:
        """The range of psi."""
        return IDENTITY if isinstance(self.law, Improper) else self.prior.link

    @property
    def rising(self) -> int:
        """1 if psi rises with the parameter that it is one-to-one in, and otherwise -1."""
        change = self.function and self.function.monotone
        return 1 if not change or change.increasing else -1

    @property
    def listed(self) -> Finite | None:
        """The prior, if it lists its values."""
        atoms, _, line = self.law.parts() if isinstance(self.law, Univariate) else (None, 0, None)
        return None if line else atoms

    @property
    def continuous(self) -> bool:
        """Whether psi has no point mass."""
        return isinstance(self.law, Improper) or not self.prior.parts().atoms

    @property
    def count(self) -> int:
        """How many data sets to simulate, given the cost of each."""
        most = 20_000 if self.one_to_one or self.listed else 1_000
        return int(np.clip(6e6 / self.update.cost, 400, most))

    def inward(self, value: Array) -> Array:
        """Carry values of psi to its parameter's scale."""
        if not (self.function and (change := self.function.monotone)):
            return value
        x, atoms = change.function.link.inverse(change.inverse(value)), self.argument.parts().atoms
        for atom in atoms.numbers if atoms else ():  # a root is only near a point mass
            x = np.where(np.abs(self.outward(atom) - value) <= 1e-13 * np.abs(value), atom, x)
        return x

    def outward(self, x: Array) -> Array:
        """Carry values of the parameter to psi's scale."""
        if not (self.function and (change := self.function.monotone)):
            return x
        return change.forward(change.function.link.forward(np.asarray(x, float)))

    def predictive(self, n: Array, law: Law | None = None) -> Univariate:
        """Give the law of the one statistic, under the prior or another law."""
        return cast("Univariate", predictive(self.family, law or self.law, n))

    def truth(self, value: Array, stream: int = 2) -> Law:
        """Give the conditional prior of the whole parameter, given psi's value."""
        if atoms := self.listed:
            images = self.psi.of_one(atoms.values)
            matches = (
                images == value
                if images.dtype == object
                else np.isclose(images, float(value), 1e-13, 0)
            )
            return Finite.weighted(atoms.values, np.where(matches, atoms.logs, -np.inf))
        if self.one_to_one:
            return Conditional(
                self.law, self.psi.arguments[0], Finite.at(self.inward(value)), np.asarray
            )
        if (key := (value.item(), stream)) not in self._clouds:  # a search asks again at each size
            space, rng = self.family.space, fixed(stream)
            self._clouds.keep({key: conditioned(space, self.law, self.psi, value, rng)})
        return self._clouds[key]

    def after(self, s: Summary) -> Known:
        """Give what is known after each of a batch of data sets."""
        return Known(self.update.likelihood.space, self.update.posterior(s))

    def posteriors(self, s: Summary) -> Univariate:
        """Give psi's posterior for a batch of data sets, where it is one-to-one or listed."""
        after = self.after(s)
        if self.function:
            return self.function.image(after.marginal(self.psi.arguments[0]))
        return after.of(self.psi)

    def posterior_draws(self, s: Summary, count: int) -> Array:
        """Give a row of draws from psi's posterior for each of a row of data sets."""
        space, rng, rows = self.update.likelihood.space, fixed(1), []
        for some in chunks(s.n.shape, 50):
            after, shape = self.update.posterior(select(s, s.n.shape, some)), (count, len(some))
            rows.append(self.psi.at(space.named(space.draw(after, shape, rng)), shape).T)
        return np.concatenate(rows)

    def average(self, of: Callable[[Summary], Array], n: Array, count: int) -> float:
        """Average ``of(summaries)`` over the data sets that the prior gives."""
        if listed := self.tables(self.law, n, count):
            return float(listed[1] @ of(listed[0]))
        rng = fixed()
        return mean_of(of(self.family.draw_summaries(self.values(self.law, count, rng), n, rng)))

    def drawn_at(self, values: Array, n: Array, count: int, rng: Generator) -> Summary:
        """Draw a row of data sets, with a run of them for each of psi's values."""
        if self.one_to_one and not self.listed:
            points = given(self.law, self.psi.arguments[0], self.inward(values).repeat(count), rng)
        else:
            points = np.concatenate([self.truth(held(v)).draw((count,), rng) for v in values])
        at = self.family.space.values(self.law, points)
        return cast("Summary", self.family.draw_summaries(at, n, rng))

    def tables(self, truth: Law, n: Array, count: int) -> tuple[Summary, Array] | None:
        """List the tables of counts with their chances, if they are few beside ``count``."""
        if not (isinstance(truth, Finite) and (listing := self.listing(n, count))):
            return None
        return listing.possible(truth)

    def listing(self, n: Array, count: int) -> Listing | None:
        """List them for any truth."""
        family = self.family
        return Listing.of(family, n, 5 * count) if isinstance(family, Categorical) else None

    def values(self, truth: Law, count: int, rng: Generator) -> Values:
        """Draw a row of the parameters' values."""
        like = truth.like if isinstance(truth, Cloud | Conditional) else truth
        return self.family.space.values(like, truth.draw((count,), rng))


def held(value: object) -> Array:
    """Hold a number or a label as the batch of shape ``()``."""
    return np.asarray(value, object if isinstance(value, str) else None)


def at_each_size(of: Callable[[Array], Numbers], n: Array) -> tuple[Array, Array]:
    """Give a number, and its Monte Carlo error, at each sample size, in the shape of n."""
    each = [of(size) for size in np.ravel(n)]
    errors = [mcse_of(value) for value in each]
    return np.array(each, float).reshape(np.shape(n)), np.reshape(errors, np.shape(n))
