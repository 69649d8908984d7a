"""What an update is, and those that need only a formula or a sum."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from ..families.capabilities import Conjugate, Flat
from ..families.family import Likelihood
from ..laws.built.mixture import Mixture, mix
from ..laws.formulas.finite import Finite
from ..laws.law import Improper, Law
from ..laws.univariate import Univariate
from ..numerics import Array, Function
from ..numerics.batches import Summary, lead
from ..numerics.special import log_sum

INTEGRAL = 300
"""About how many values of the likelihood one integral takes."""


@dataclass(frozen=True, eq=False)
class Update[L: Likelihood[Any], P: Law](ABC):
    """One way from a prior to the posteriors of a batch of summaries."""

    likelihood: L
    prior: P

    @property
    def cost(self) -> int:
        """About how many values of the likelihood one posterior takes: 1 for a formula."""
        return 1

    @abstractmethod
    def posterior(self, s: Summary) -> Law:
        """Give the posterior."""

    @abstractmethod
    def log_mean(self, s: Summary) -> Array:
        """Give the log of the prior mean of ``exp(log_likelihood)``."""

    def log_evidence(self, s: Summary) -> Array:
        """Give the same, and where there are no data 0 exactly."""
        found = self.log_mean(s)
        if np.all(s.n):
            return found
        some = [np.any(np.nan_to_num(f), tuple(range(np.ndim(s.n), np.ndim(f)))) for f in s]
        return np.where(np.any(np.broadcast_arrays(*some), axis=0), found, 0.0)[()]

    def reaching(self, s: Summary) -> Law:
        """Give the prior in a form that is right where these data lie, or refuse them."""
        return self.prior

    def log_likelihood(self, s: Summary, points: Array) -> Array:
        """Give the log likelihood at points of the prior's own form."""
        return self.likelihood.log_likelihood(s, self.likelihood.space.values(self.prior, points))


class ByFormula(Update[Conjugate[Any, Any], Law]):
    """A conjugate prior."""

    def posterior(self, s: Summary) -> Law:
        return self.likelihood.update(self.prior, s)

    def log_mean(self, s: Summary) -> Array:
        # m(x) = f(x | θ) π(θ) / π(θ | x) at any θ, and the terms are smallest at the centre.
        posterior = self.posterior(s)
        point = posterior.centre()
        return self.log_likelihood(s, point) + self.prior.logpdf(point) - posterior.logpdf(point)


class Reference(Update[Flat[Any], Improper]):
    """The improper prior, under which the data have no marginal likelihood."""

    def posterior(self, s: Summary) -> Law:
        return self.likelihood.reference(s)

    def log_mean(self, s: Summary) -> Array:
        self.prior.refuse()

    def reaching(self, s: Summary) -> Law:
        if np.any(s.n):  # with no data at all, the fit only waits for an update
            self.posterior(s)
        return self.prior


class OneParameter[P: Univariate](Update[Likelihood[Any], P]):
    """Any prior on one number."""

    def peak(self, s: Summary) -> Array:
        """Give the value that fits the data best."""
        return self.likelihood.estimate(s)[self.likelihood.parameters[0].name]

    def reaching(self, s: Summary) -> P:
        return cast("P", self.prior.reaching(partial(self.log_likelihood, s), self.peak(s)))


class BySum(OneParameter[Finite]):
    """A prior that lists its values."""

    def _terms(self, s: Summary) -> tuple[Finite, Array]:
        """Give the prior, and a row for each value: its log weight plus its log likelihood."""
        prior = self.reaching(s)
        ndim = max(np.ndim(s.n), len(prior.batch_shape))
        logs = lead(np.moveaxis(prior.logs, -1, 0), ndim)
        return prior, np.fmax(logs + self.log_likelihood(s, lead(prior.values, ndim)), -np.inf)

    def posterior(self, s: Summary) -> Law:
        prior, terms = self._terms(s)
        terms = np.moveaxis(terms, 0, -1)
        # A mixture's component that the data rule out keeps its shape, and loses its weight.
        return prior.reweighted(np.where(terms.max(-1, keepdims=True) > -np.inf, terms, prior.logs))

    def log_mean(self, s: Summary) -> Array:
        return log_sum(self._terms(s)[1])


@dataclass(frozen=True, eq=False)
class ByComponent(Update[Likelihood[Any], Mixture[Any]]):
    """A mixture: each component has its own update, and is reweighted by its evidence."""

    parts: tuple[Update[Any, Any], ...]

    @property
    def cost(self) -> int:
        return max(part.cost for part in self.parts)

    def _terms(self, s: Summary) -> Array:
        each = dict(zip(self.prior.components, self.parts, strict=True))
        return self.prior.log_terms(lambda law: each[law].log_evidence(s))

    def posterior(self, s: Summary) -> Law:
        terms, laws = self._terms(s), []
        for part, law, log in zip(self.parts, self.prior.components, terms, strict=True):
            ruled_out = part.cost > 1 and np.all(log < terms.max(axis=0) - 1e6)
            laws.append(law if ruled_out else part.posterior(s))
        return mix(laws, terms)

    def log_mean(self, s: Summary) -> Array:
        return log_sum(self._terms(s))

    def reaching(self, s: Summary) -> Law:
        own = tuple(
            law if (reached := part.reaching(s)) is part.prior else reached
            for law, part in zip(self.prior.components, self.parts, strict=True)
        )
        return self.prior if own == self.prior.components else replace(self.prior, components=own)


def log_ratio_of(update: Update[Any, Any], s: Summary) -> tuple[Function, Array]:
    """Give the log of posterior over prior, and its peak, for a family with one statistic."""
    return partial(_log_ratio, update, s, update.log_evidence(s)), update.likelihood.best(s)


def _log_ratio(update: Update[Any, Any], s: Summary, log_evidence: Array, x: Array) -> Array:
    return update.log_likelihood(s, x) - log_evidence
