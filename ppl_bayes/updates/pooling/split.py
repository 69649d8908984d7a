"""The prior of mu or of tau, taken apart so that a dear likelihood can be averaged over it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...laws.built.mapped import Mapped
from ...laws.built.mixture import mix, weighted_parts
from ...laws.built.sketched import Sketch, sketched
from ...laws.formulas.finite import Finite
from ...laws.univariate import Univariate
from ...numerics import Array, Function
from ...numerics.bumps import Nodes, draw_between, gauss, joined, survey
from ...numerics.quadrature import Integrand
from ...numerics.special import log_sum
from ...numerics.warp import Link, Unlink


@dataclass(frozen=True, eq=False)
class Slab:
    """One continuous part of a prior: the law of its link, and the log of its weight."""

    law: Univariate
    link: Link
    log_weight: float

    @cached_property
    def bulk(self) -> tuple[Array, Array]:
        """The centre and the spread of its link."""
        return self.law.bulk()

    def times(self, f: Integrand) -> Integrand:
        """Multiply by likelihoods, to give integrands on the link's scale."""
        return lambda v, row: self.log_weight + self.law.logpdf(v) + f(self.link.inverse(v), row)

    def inward(self, x: Array, scale: Array) -> tuple[Array, Array]:
        """Carry places and their spreads to the link's scale, from wherever they lie."""
        link = self.link
        if link.is_identity:
            return x, scale
        margin = np.minimum(scale, (link.upper - link.lower) / 4) / 4
        x = np.clip(np.clip(x, link.lower + margin, link.upper - margin), *link.inside())
        return link.forward(x), np.minimum(scale / link.slope(x), 1.0)


def as_power_law(f: Function, last: float, v: Array, _: object = None) -> Array:
    """Give a log function of a log, which beyond the last point goes on in a straight line."""
    logs = f(np.minimum(v, last))
    if not np.any(v > last):
        return logs
    return logs + np.diff(f(last + np.array([-1.0, 0.0])))[0] * np.maximum(v - last, 0.0)


type Starts = Callable[[Slab], tuple[Array, Array]]
"""Gives rows of places on a slab's link where its integrands may peak, and their spreads."""


@dataclass(frozen=True, eq=False)
class Split:
    """A prior's point masses, with the logs of their probabilities, and its slabs."""

    prior: Univariate
    atoms: Array
    log_masses: Array
    slabs: list[Slab]

    @classmethod
    def of(cls, prior: Univariate) -> "Split":
        """Take a prior apart."""
        atoms, logs, slabs = [np.empty(0)], [np.empty(0)], []
        for part, log in weighted_parts(prior):
            assert isinstance(part, Univariate)
            if isinstance(part, Finite):
                atoms.append(part.numbers)
                logs.append(part.log_masses + log)
            elif log > -np.inf:
                slabs.append(Slab(part.linked(part.link), part.link, float(log)))
        values, masses = np.concatenate(atoms), np.concatenate(logs)
        return cls(prior, values[masses > -np.inf], masses[masses > -np.inf], slabs)

    def log_density(self, x: Array) -> Array:
        """Give the log density of the slabs together."""
        total = np.full(np.shape(x), -np.inf)
        for slab in self.slabs:
            own = Mapped(slab.law, Unlink(slab.link)).logpdf(x)
            total = np.logaddexp(total, slab.log_weight + own)
        return total

    def rules(
        self, f: Integrand, count: int, starts: Starts, cuts: Function | None = None
    ) -> list[Nodes]:
        """Give each part's rule for the prior times some likelihoods; the point masses first.

        ``cuts`` maps the rows of the rules' knots to more places where their cells must end.
        """
        rows = np.arange(count)
        found = [
            Nodes(rows, np.full(count, x), log + f(np.full((count, 1), x), rows[:, None])[:, 0])
            for x, log in zip(self.atoms, self.log_masses, strict=True)
        ]
        for slab in self.slabs:
            knots = survey(integrand := slab.times(f), *starts(slab)).knots
            if cuts:
                more = Unlink(slab.link).inverse(cuts(slab.link.inverse(knots)))
                knots = np.sort(np.hstack([knots, np.clip(more, knots[:, :1], knots[:, -1:])]))
            nodes = gauss(integrand, knots)
            found.append(nodes._replace(x=slab.link.inverse(nodes.x)))
        return found

    def log_averages(self, f: Integrand, count: int, starts: Starts) -> Array:
        """Give the log of each likelihood's prior mean."""
        if not count:
            return np.empty(0)
        return joined(self.rules(f, count, starts)).totals(count)

    def draw(self, f: Integrand, count: int, starts: Starts, rng: np.random.Generator) -> Array:
        """Draw once from each likelihood's posterior."""
        draws = [np.full(count, x) for x in self.atoms]
        for slab in self.slabs:
            knots = survey(integrand := slab.times(f), *starts(slab)).knots
            draws.append(slab.link.inverse(draw_between(integrand, knots, rng)))
        if len(draws) == 1:
            return draws[0]
        logs = np.array([rule.totals(count) for rule in self.rules(f, count, starts)])
        return np.choose(np.argmax(logs + rng.gumbel(size=logs.shape), axis=0), draws)

    def posterior(
        self, quick: Function, exact: Function, starts: Starts
    ) -> tuple[Univariate, Array]:
        """Give the posterior under a likelihood, and the log of that likelihood's prior mean."""
        laws: list[Univariate] = []
        logs = []
        if len(self.atoms):
            terms = self.log_masses + exact(self.atoms)
            laws.append(Finite.merged(self.atoms, terms))
            logs.append(log_sum(terms))
        for slab in self.slabs:
            law = sketched(_Updated(slab, quick, exact, starts), np.array(0))
            laws.append(Mapped(law, Unlink(slab.link)))
            logs.append(law.log_total)
        return laws[0] if len(laws) == 1 else mix(laws, logs), log_sum(np.array(logs))


@dataclass(frozen=True, eq=False)
class _Updated(Sketch):
    """A slab times a likelihood that is known in two ways."""

    slab: Slab
    quickly: Function
    exactly: Function
    places: Starts

    def quick(self, u: Array, member: Array) -> Array:
        return self.slab.times(lambda x, _: self.quickly(x))(u, member)

    def exact(self, u: Array, member: Array) -> Array:
        slab = self.slab
        last = np.inf if slab.link.is_identity else 200.0  # then tau itself would overflow
        own = as_power_law(lambda v: self.exactly(slab.link.inverse(v)), last, u)
        return slab.log_weight + slab.law.logpdf(u) + own

    def starts(self, members: Array) -> tuple[Array, Array]:
        return self.places(self.slab)

    def ceiling(self, u: Array, member: Array) -> Array:
        return self.slab.law.logpdf(u)
