"""Draws from Markov chains, summarised and diagnosed by ArviZ."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from arviz_stats.base import array_stats
from numpy.random import Generator

from ...families.parameters import Named, Space, Values
from ...laws.draws.draws import Draws, Simulated
from ...laws.joint import SPREADS, Joint
from ...laws.law import Improper, Law
from ...laws.univariate import Univariate
from ...numerics import Array, Shape
from ...numerics.estimate import fixed
from ...numerics.warning import warn
from ..posterior import Known, Posterior
from ..psi import Psi


class ConvergenceWarning(UserWarning):
    """The draws may not represent the posterior."""


def effective_size(values: Array) -> float:
    """Give ArviZ's effective sample size for the mean of (chain, draw) values."""
    values = np.asarray(values, float)
    if not 0 < (spread := np.ptp(values)) < np.inf:
        return float(values.size)
    return float(array_stats.ess((values - values.mean()) / spread, method="mean"))


def r_hat(values: Array) -> float:
    """Give ArviZ's rank-normalised R-hat. One chain is compared with its own halves."""
    if len(values) == 1:
        values = values[0, : values.shape[1] // 2 * 2].reshape(2, -1)
    with np.errstate(all="ignore"):
        # The folded part is undefined for a quantity that takes two values equally often.
        return float(np.fmax(*(array_stats.rhat(values, method=m) for m in ("z_scale", "folded"))))


class Chains(Draws):
    """Draws with axes (chain, draw), whose autocorrelation enters every Monte Carlo error."""

    @property
    def method(self) -> str:
        return f"{self.values.size:,} draws from PyMC"

    def effective_size(self, values: Array) -> float:
        """Give the number of independent draws that a function of the draws is worth."""
        return effective_size(values) if self.values.ndim == 2 else values.size


class Sampled(Posterior):
    """Parameters that are known through draws, each with axes (chain, draw, ...)."""

    def __init__(self, space: Space, values: Values, prior: Law) -> None:
        """The prior gives the supports and the point masses."""
        self.space, self.values, self.prior = space, values, prior
        self.names, self.vectors = space.names, tuple(space.vectors)
        self._named = space.named(values)
        self._laws: dict[Hashable, Univariate] = {}

    @property
    def headline(self) -> tuple[Hashable, ...]:
        return self.space.headline

    def whole(self) -> Law:
        if len(self.headline) == 1:
            return self.marginal(self.names[0])
        if isinstance(self.prior, Joint):
            return JointChains(self, self.prior.coordinates)
        return JointChains(self, (*self.headline[:-1], "precision"))  # as the reference posterior

    def marginal(self, name: Hashable) -> Univariate:
        if name not in self._laws:
            self._laws[name] = self.of(Psi(str(name), (name,)))
        return self._laws[name]

    def draws(self, count: int, rng: Generator) -> tuple[Named, Shape]:
        return self._named, self._named[self.names[0]].shape[:2]

    def of(self, psi: Psi, count: int = 0) -> Univariate:
        if not psi.function and psi.arguments[0] in self._laws:
            return self._laws[psi.arguments[0]]
        values = psi.at(*self.draws(count, fixed()))
        if isinstance(self.prior, Improper):
            positive = not psi.function and psi.arguments[0] in SPREADS
            return Chains.of(values, (0 if positive else -np.inf, np.inf))
        before = Known(self.space, self.prior)
        if not before.argument(psi) or isinstance(prior := before.of(psi, 100), Simulated):
            return Chains.of(values)
        atoms = prior.parts().atoms
        bounds = (-np.inf, np.inf) if prior.labelled else prior.support
        return Chains.of(values, bounds, atoms.ordered if atoms else ())


class JointChains(Joint):
    """Several parameters' draws together."""

    parameters: Posterior
    order: tuple[Hashable, ...]

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        return self.order

    @property
    def names(self) -> tuple[Hashable, ...]:
        return self.parameters.names

    @property
    def method(self) -> str:
        return self.marginal(self.order[0]).method

    @property
    def mcse(self) -> Array:
        """The Monte Carlo error of each coordinate's mean."""
        return np.array([self.marginal(name).mcse for name in self.order])

    def marginal(self, name: Hashable) -> Univariate:
        return self.parameters.marginal(name)

    def logpdf(self, x: Array) -> Array:
        raise TypeError(
            f"Draws give the density of one quantity, but these are of {len(self.order)}. Use "
            ".marginal(name)."
        )

    def draw(self, shape: Shape, rng: Generator) -> Array:
        columns = [self.parameters.draws(0, rng)[0][name].ravel() for name in self.order]
        return np.stack(columns, axis=-1)[rng.integers(len(columns[0]), size=shape)]

    def __repr__(self) -> str:
        return f"A joint distribution known through {self.method}"


def diagnose(named: Mapping[Hashable, Array], diverging: Array) -> list[str]:
    """List what is wrong with some chains, and warn of it, since nutpie does not."""
    problems = []
    if count := int(np.sum(diverging)):
        problems.append(divergences(count, np.size(diverging)))
    moving = {name: x for name, x in named.items() if x.dtype != object and np.ptp(x) > 0}
    if moving:
        high = {name: r_hat(x) for name, x in moving.items()}
        low = {
            name: min(
                array_stats.ess(x, method="bulk"),
                array_stats.ess(x, method="tail", prob=(0.05, 0.95)),
            )
            for name, x in moving.items()
        }
        if not high[worst := max(high, key=high.__getitem__)] <= 1.01:
            problems.append(
                f"R-hat is {high[worst]:.3f} for {worst}, above 1.01; tune longer, or take more "
                "draws"
            )
        if low[worst := min(low, key=low.__getitem__)] < 400:
            problems.append(
                f"the effective sample size is {low[worst]:.0f} for {worst}, below 400; take more "
                "draws"
            )
    if problems:
        warn_of(problems)
    return problems


def divergences(count: int, transitions: int) -> str:
    """Word the problem of divergences."""
    return f"{count} of {transitions:,} transitions diverged; raise target_accept"


def warn_of(problems: Sequence[str]) -> None:
    """Warn at the user's own line."""
    warn(f"The draws may be unreliable: {'. And '.join(problems)}.", ConvergenceWarning)
