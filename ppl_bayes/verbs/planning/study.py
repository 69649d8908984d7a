"""The data sets that a planned study could give, and what would be concluded from each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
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
from ...laws.built.integrated import Independent
from ...laws.formulas.dirichlet import Dirichlet
from ...laws.formulas.finite import Finite
from ...laws.law import Improper, Law
from ...laws.univariate import Univariate
from ...numerics import Array, Numbers
from ...numerics.batches import Summary, chunks, select
from ...numerics.estimate import fixed, mcse_of, mean_of
from ...numerics.special import log_sum
from ...numerics.warp import IDENTITY, Link
from ...updates.choose import choose
from ...updates.paths import effective_count
from ...updates.posterior import Known
from ...updates.predictive import predictive
from ...updates.psi import Psi
from ...updates.update import Update
from ..belief import Belief
from .listing import Listing
from .truth import Cloud, Conditional, conditioned, log_density

_FEWEST_EFFECTIVE = 10


@dataclass(frozen=True, eq=False)
class Study:
    """One family, with one prior, and a quantity of interest."""

    family: Family[Any]
    law: Law
    psi: Psi

    @cached_property
    def update(self) -> Update[Any, Any]:
        """The way to each posterior."""
        return choose(self.family, self.law)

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
        return conditioned(self.family.space, self.law, self.psi, value, fixed(stream))

    def posteriors(self, s: Summary) -> Univariate:
        """Give psi's posterior for a batch of data sets, where it is one-to-one or listed."""
        after = Known(self.family.space, self.update.posterior(s))
        if self.function:
            return self.function.image(after.marginal(self.psi.arguments[0]))
        return after.of(self.psi)

    def posterior_draws(self, s: Summary, count: int) -> Array:
        """Give a row of draws from psi's posterior for each of a row of data sets."""
        space, rng, rows = self.family.space, fixed(1), []
        for some in chunks(s.n.shape, 50):
            after, shape = self.update.posterior(select(s, s.n.shape, some)), (count, len(some))
            rows.append(self.psi.at(space.named(space.draw(after, shape, rng)), shape).T)
        return np.concatenate(rows)

    def log_ratios(self, value: Array) -> Callable[[Summary], Array]:
        """Give the function from a batch of data sets to the log ratio at a value."""
        space, update = self.family.space, self.update
        if not self.one_to_one or self.listed:
            given = self.truth(value, stream=5)
        elif isinstance(self.law, Independent):
            given = self.law.fixing(self.psi.arguments[0], self.inward(value))
        else:
            name, x, prior = self.psi.arguments[0], self.inward(value), self.argument
            return lambda s: Belief(prior, space.marginal(update.posterior(s), name)).log_ratio(x)
        # The ratio is also m(x | psi) / m(x).
        if not isinstance(given, Cloud):
            held = choose(self.family, given)
            return lambda s: held.log_evidence(s) - update.log_evidence(s)
        at = space.values(given.like, given.points[:, None])

        def log_ratio(s: Summary) -> Array:
            terms = given.logs[:, None] + self.family.log_likelihood(s, at)
            found = log_sum(np.fmax(terms, -np.inf)) - update.log_evidence(s)
            # Where a few points rule the sum and the ratio may be near 1, it cannot be trusted.
            doubtful = np.flatnonzero((effective_count(terms) < _FEWEST_EFFECTIVE) & (found > -30))
            if len(doubtful) > 0.05 * len(found) and len(space.headline) > 1:
                after = update.posterior(select(s, found.shape, doubtful))
                found[doubtful] = (
                    log_density(space, after, self.psi, float(value)) - given.log_density
                )
            return found

        return log_ratio

    def average(
        self,
        of: Callable[[Summary], Array],
        truth: Law,
        n: Array,
        count: int | None = None,
        rng: Generator | None = None,
    ) -> float:
        """Average ``of(summaries)`` over the data sets that ``truth`` gives."""
        count, rng = count or self.count, rng or fixed()
        if listed := self.tables(truth, n, count):
            return float(listed[1] @ of(listed[0]))
        return mean_of(of(self.drawn(truth, n, count, rng)))

    def drawn(self, truth: Law, n: Array, count: int, rng: Generator) -> Summary:
        """Draw a row of the data sets that ``truth`` gives."""
        return cast("Summary", self.family.draw_summaries(self.values(truth, count, rng), n, rng))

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


def at_each_size(of: Callable[[Array], Numbers], n: Array) -> tuple[Array, Array]:
    """Give a number, and its Monte Carlo error, at each sample size, in the shape of n."""
    each = [of(size) for size in np.ravel(n)]
    errors = [mcse_of(value) for value in each]
    return np.array(each, float).reshape(np.shape(n)), np.reshape(errors, np.shape(n))
