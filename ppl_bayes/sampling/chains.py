"""Draws from Markov chains, summarised and diagnosed by ArviZ."""

import warnings
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from arviz_stats.base import array_stats

from ..distributions.draws import Draws
from ..distributions.joint import Joint
from ..numerics import Array, Shape
from ..verbs.quantity import Parameters, Psi


class ConvergenceWarning(UserWarning):
    """The draws may not represent the posterior."""


def _by_arviz(z: Array, edges: Array, bandwidth: float) -> Array:
    """Smooth with ArviZ's kernel density estimate."""
    _, density, _ = array_stats.kde(
        z, grid_len=len(edges) - 1, bw=float(bandwidth), custom_lims=(edges[0], edges[-1])
    )
    return density * (edges[1] - edges[0]) * len(z)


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

    _smoother = staticmethod(_by_arviz)

    @property
    def method(self) -> str:
        """How its answers are found."""
        return f"{self.values.size:,} draws from PyMC"

    def _effective(self, values: Array) -> float:
        return (
            effective_size(np.reshape(values, self.values.shape))
            if self.values.ndim == 2
            else values.size
        )

    def _shortest(self, prob: float) -> Array:
        return array_stats.hdi(self._sorted, prob)


class Sampled(Parameters):
    """Parameters that are known through draws, each with axes (chain, draw, ...)."""

    def __init__(self, named: Mapping[Hashable, Array], like: Parameters | None = None) -> None:
        """``like`` is the exact prior, if any: it gives the support and the point masses."""
        self.named, self.like = named, like
        self.names = tuple(name for name, draws in named.items() if draws.ndim == 2)
        self.vectors = tuple(str(name) for name, draws in named.items() if draws.ndim > 2)
        self._laws: dict[Hashable, Chains] = {}

    def whole(self) -> Any:
        """Give the law of the whole parameter."""
        if len(self.names) == 1:
            return super().whole()
        exact = self.like.whole() if self.like else None
        return JointChains._of(self, exact.coordinates if exact else self.names)

    def marginal(self, name: Hashable) -> Any:
        """Give one named quantity's law."""
        if name not in self._laws:
            self._laws[name] = self.of(Psi(str(name), (name,)))
        return self._laws[name]

    def draws(self, count: int, rng: np.random.Generator) -> tuple[Any, Shape]:
        """Give the draws that there are."""
        return self.named, self.named[self.names[0]].shape[:2]

    def base(self, psi: Psi) -> None:
        """Give None: a function is applied to the draws, and needs no change of variables."""

    def of(self, psi: Psi, count: int = 0, rng: Any = None) -> Any:
        """Give the law of ``psi``."""
        if not psi.function and psi.arguments[0] in self._laws:
            return self._laws[psi.arguments[0]]
        values = psi.at(*self.draws(count, rng))
        return Chains._from(values, *self._limits(psi, values))

    def _limits(self, psi: Psi, values: Array) -> tuple[Any, Any]:
        """Give psi's support and its point masses, as far as they are known."""
        if not self.like or isinstance(prior := self.like.of(psi, 2_000), Draws):
            return (-np.inf, np.inf), ()
        atoms = prior._parts()[0]
        return (
            -np.inf,
            np.inf,
        ) if values.dtype == object else prior._support, atoms._values if atoms else ()


class JointChains(Joint):
    """Several parameters' draws together."""

    parameters: Sampled
    order: tuple[Hashable, ...]
    _fields = ("parameters", "order")

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        """The names of a point's entries, in order."""
        return self.order

    @property
    def _names(self) -> tuple[Hashable, ...]:
        return self.parameters.names

    @property
    def method(self) -> str:
        """How its answers are found."""
        return self._marginal(self.order[0]).method

    @property
    def mcse(self) -> Array:
        """The Monte Carlo error of each coordinate's mean."""
        return np.array([self._marginal(name).mcse for name in self.order])

    def _marginal(self, name: Hashable) -> Any:
        return self.parameters.marginal(name)

    def _logpdf(self, x: Array) -> Array:
        raise TypeError(
            f"Draws give the density of one quantity, but this law has {len(self.order)}. Use "
            ".marginal(name)."
        )

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        columns = [self._marginal(name).values.ravel() for name in self.order]
        return np.stack(columns, axis=-1)[rng.integers(len(columns[0]), size=shape)]

    def _title(self) -> str:
        return f"A joint law known through {self.method}"


def diagnose(named: Mapping[Hashable, Array], diverging: Array) -> list[str]:
    """List what is wrong with some chains, and warn of it, since nutpie does not."""
    problems = []
    if count := int(np.sum(diverging)):
        problems.append(
            f"{count} of {np.size(diverging):,} transitions diverged; raise target_accept"
        )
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
        from pathlib import Path

        own = (str(Path(__file__).parents[1]), str(Path(np.__file__).parent))
        warnings.warn(
            f"The draws may be unreliable: {'. And '.join(problems)}.",
            ConvergenceWarning,
            skip_file_prefixes=own,
        )
    return problems
