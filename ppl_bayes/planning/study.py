"""The data sets that a planned study could give, and what would be concluded from each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..distributions.finite import Finite
from ..distributions.transformed import Monotone
from ..distributions.univariate import Univariate
from ..family import Family, Summary, select
from ..inputs.labels import Estimate, mcse_of
from ..inputs.rules import fixed
from ..numerics import Array, Shape
from ..numerics.special import log_sum
from ..verbs.belief import Belief
from ..verbs.quantity import Known, Psi

_CLOUD = 400_000  # prior draws, of which the nearest stand for a conditional prior
_NEAREST = 1_000


@dataclass(frozen=True)
class Conditional:
    """The prior given one named parameter, whose value may be a law of its own."""

    prior: Any
    name: Any
    value: Any

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        value = self.value(shape, rng) if callable(self.value) else self.value
        return self.prior._given(self.name, value, shape, rng)


@dataclass(frozen=True)
class Cloud:
    """The law that is equally likely to be each of some points."""

    points: Array

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self.points[rng.integers(len(self.points), size=shape)]


@dataclass(frozen=True, eq=False)
class Study:
    """One model, with one prior, and a quantity of interest."""

    model: Family
    psi: Psi

    @cached_property
    def before(self) -> Known:
        """The parameters under the prior."""
        return Known(self.model, self.model._prior)

    @cached_property
    def base(self) -> tuple[Univariate, Monotone | None] | None:
        """The prior of the parameter that psi is a one-to-one function of, and that function."""
        return self.before.base(self.psi)

    @cached_property
    def prior(self) -> Univariate:
        """The prior of psi."""
        return self.before.of(self.psi)

    @property
    def listed(self) -> bool:
        """Whether the prior lists its values."""
        return isinstance(self.model._prior, Univariate) and not self.model._prior._parts()[2]

    @property
    def count(self) -> int:
        """How many data sets to simulate, given the cost of each."""
        return 20_000 if self.base or self.listed else 1_000

    def inward(self, value: Array) -> Array:
        """Carry values of psi to its parameter's scale."""
        return self.base[1].inverse(value) if self.base and self.base[1] else value

    def outward(self, x: Array) -> Array:
        """Carry values of the parameter to psi's scale."""
        return self.base[1].forward(x) if self.base and self.base[1] else x

    def possible(self, value: Array) -> Array:
        """Refuse a value of psi that the prior rules out, and carry it inward."""
        prior, change = self.base or (self.prior, None)
        return Belief(prior, prior, change).inward(value)

    @cached_property
    def _cloud(self) -> tuple[Array, Array]:
        points = self.model._prior._rvs((_CLOUD,), fixed(2))
        return points, self.psi.at(self.model._named(points), (_CLOUD,))

    def truth(self, value: Any) -> Any:
        """Give the conditional prior of the whole parameter, given psi's value."""
        prior = self.model._prior
        if self.listed:
            atoms = prior._parts()[0]
            images = self.psi.at({self.psi.arguments[0]: atoms.values}, atoms.values.shape)
            labels = images.dtype == object
            matches = images == value if labels else np.isclose(images, value, 1e-13, 0)
            return Finite._weighted(atoms.values, np.where(matches, atoms._logs, -np.inf))
        if self.base:
            return Conditional(prior, self.psi.arguments[0], self.inward(value))
        points, images = self._cloud
        distance = np.abs(images - value) if images.dtype != object else 1.0 * (images != value)
        has_mass = np.count_nonzero(distance == 0) >= 10
        reach = 0.0 if has_mass else np.partition(distance, _NEAREST)[_NEAREST]
        return Cloud(points[distance <= reach][:_NEAREST])

    def posteriors(self, s: Summary) -> Univariate:
        """Give psi's posterior for a batch of data sets."""
        after = Known(self.model, self.model._posterior(self.model._prior, s))
        return after.of(self.psi, 4_000, fixed(1))

    def log_ratios(self, value: Any, s: Summary) -> Array:
        """Give the log relative belief ratio at a value, for a batch of data sets."""
        model = self.model
        if self.base and not self.listed:
            after = model._marginal(model._posterior(model._prior, s), self.psi.arguments[0])
            return Belief(self.base[0], after).limit(self.inward(value))
        # The ratio is also m(x | psi) / m(x).
        truth = self.truth(value)
        if self.listed:
            given = model._log_evidence(truth, s)
        else:
            given = log_sum(np.array([model._log_likelihood(s, p) for p in truth.points])) - np.log(
                len(truth.points)
            )
        return given - model._log_evidence(model._prior, s)

    def average(
        self, of: Any, truth: Any, n: Array, count: int | None = None, rng: Any = None
    ) -> Any:
        """Average ``of(summaries)`` over the data sets that ``truth`` gives."""
        count = count or self.count
        s, weights = self.model._outcomes(truth, n, count, rng or fixed())
        if weights is not None:
            held = np.flatnonzero(weights > 0)
            return np.float64(weights[held] @ of(select(s, weights.shape, held)))
        return mean_of(of(s))


def mean_of(values: Array) -> Estimate:
    """Average independent draws. If none differ, the error is that of one draw's worth."""
    values = np.asarray(values, float)
    error = values.std() / np.sqrt(len(values))
    return Estimate(values.mean(), error or 1 / len(values))


def at_each_size(of: Callable[[Array], Any], n: Array) -> tuple[Array, Array]:
    """Give a number, and its Monte Carlo error, at each sample size, in the shape of n."""
    each = [of(size) for size in np.ravel(n)]
    errors = [mcse_of(value) for value in each]
    return np.array(each, float).reshape(np.shape(n)), np.reshape(errors, np.shape(n))


def as_sizes(n: Array) -> Array:
    """Give sample sizes as integers, unless some are fractional."""
    return n.astype(int) if np.all(n % 1 == 0) else n


def method_of(error: Array) -> str:
    """Say how a result with this Monte Carlo error was found."""
    return "simulation" if np.any(error) else "exact"
