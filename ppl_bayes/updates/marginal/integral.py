"""A density's integral, with the checks that its draws must pass first."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from numpy.random import Generator

from ...numerics import Array, quiet
from ...numerics.estimate import Estimate
from ...numerics.rules import Unsure
from ...numerics.threads import one_thread
from ..sampling.chains import r_hat
from .bridge import bridge
from .density import Density
from .ensemble import MOST_LEAPS, Ensemble

_WANTED_ERROR = 0.03  # of a log integral, where more draws can be had
_HIGHEST_R_HAT = 1.05
_LEAST_EFFECTIVE_SIZE = 100
_MOST_DIVERGING = 0.05
# Chains that diverge leave out a narrow part of the density. In funnels, the log integral is then
# too low by about twice the root of the share that diverged.
_ERROR_PER_ROOT_SHARE = 2.5
_MOST_DIAGNOSED = 300
_FIRST_DRAWS = 100  # of each chain
_MOST_GRADIENTS = 8000  # of each chain


class _FarApart(Unsure):
    """The chains differ by so much that a few more draws would not bring them together."""


class Integral[D: Density](NamedTuple):
    """A density's log integral, the draws behind it, and how many of their transitions diverged."""

    density: D
    bridged: Estimate
    draws: Array
    diverged: int = 0

    @property
    def log(self) -> Estimate:
        """The estimate, with an error that allows for what divergent chains may have left out."""
        return Estimate(self.bridged, np.hypot(self.bridged.mcse, self.allowance))

    @property
    def allowance(self) -> float:
        """The part of that error that more draws of the same kind would not lessen."""
        return float(_ERROR_PER_ROOT_SHARE * np.sqrt(self.diverged / self.transitions))

    @property
    def is_good(self) -> bool:
        """Whether it is precise enough to look no further."""
        return self.log.mcse <= 2 * _WANTED_ERROR

    @property
    def transitions(self) -> int:
        """How many draws there are."""
        return len(self.draws) * len(self.draws[0])


def log_ratio(top: Estimate, bottom: Estimate) -> Estimate:
    """Give the difference of two logs whose errors are independent."""
    return Estimate(top - bottom, np.hypot(top.mcse, bottom.mcse))


@quiet
def from_draws[D: Density](density: D, draws: Array, diverged: int, rng: Generator) -> Integral[D]:
    """Integrate from draws with axes (chain, draw, coordinate), or say why they will not do."""
    count = draws.shape[0] * draws.shape[1]
    if count < _LEAST_EFFECTIVE_SIZE or draws.shape[1] < 8:
        raise Unsure(
            f"{len(draws)} × {draws.shape[1]} draws cannot show an effective sample size of "
            f"{_LEAST_EFFECTIVE_SIZE}"
        )
    if not (finite := np.isfinite(draws).all(axis=(0, 1))).all():
        name = density.names[finite.argmin()]
        raise Unsure(f"some draws of {name} are not inside the range of its prior")
    _require_mixed(density, draws)
    if diverged > _MOST_DIVERGING * count:
        raise Unsure(f"{diverged:,} of {count:,} transitions diverged")
    return Integral(density, bridge(density, draws, rng), draws, diverged)


def _require_mixed(density: Density, draws: Array) -> None:
    # A discrete coordinate may rightly keep one value nearly always, and then shows nothing.
    changing = (draws != np.median(draws, axis=(0, 1))).mean(axis=(0, 1)) > 0.05
    judged = np.flatnonzero(changing | ~density.discrete)
    judged = judged[:: 1 + len(judged) // _MOST_DIAGNOSED]
    if not len(judged):
        return
    highs = np.nan_to_num([r_hat(draws[..., i]) for i in judged], nan=np.inf, posinf=np.inf)
    if highs.max() > _HIGHEST_R_HAT:
        name = density.names[judged[highs.argmax()]]
        kind = _FarApart if highs.max() > 1.3 else Unsure
        raise kind(f"R-hat is {highs.max():.3f} for {name}, above {_HIGHEST_R_HAT}")
    sizes = np.array([array_stats.ess(draws[..., i], method="bulk") for i in judged])
    if sizes.min() < _LEAST_EFFECTIVE_SIZE:
        raise Unsure(
            f"the effective sample size is {sizes.min():.0f} for "
            f"{density.names[judged[sizes.argmin()]]}, below {_LEAST_EFFECTIVE_SIZE}"
        )


@quiet
@one_thread()
def tuned(density: Density, starts: Array, rng: Generator) -> Ensemble:
    """Give chains that have left their starts, and are ready to draw."""
    chains = Ensemble(density, starts, rng)
    chains.tune()
    return chains


@quiet
@one_thread()
def from_chains[D: Density](density: D, chains: Ensemble, rng: Generator) -> Integral[D]:
    """Integrate, drawing more until the error is small or the work allowed is done."""
    draws, diverged = chains.draw(_FIRST_DRAWS), chains.diverged
    for _ in range(2):
        if diverged and chains.leaps <= MOST_LEAPS:
            chains.shorten_steps()
            draws, diverged = chains.draw(_FIRST_DRAWS), chains.diverged
    while True:
        work = draws.shape[1] * (chains.leaps + int(density.discrete.sum()))
        last = 2 * work > _MOST_GRADIENTS or draws.shape[1] >= 16 * _FIRST_DRAWS
        try:
            found = from_draws(density, draws, diverged, rng)
            if last or found.bridged.mcse <= max(_WANTED_ERROR, found.allowance):
                return found
        except Unsure as error:
            if last or (isinstance(error, _FarApart) and draws.shape[1] > _FIRST_DRAWS):
                raise
        draws = np.concatenate([draws, chains.draw(draws.shape[1])], axis=1)
        diverged += chains.diverged


def integrate[D: Density](density: D, starts: Array, rng: Generator) -> Integral[D]:
    """Integrate a density that has no draws yet, from some points where it may be positive."""
    if not len(density.names):
        return Integral(density, Estimate(density.log(np.empty((1, 0)))[0]), np.empty((1, 1, 0)))
    return from_chains(density, tuned(density, starts, rng), rng)


def first_good[D: Density](attempts: Iterable[Callable[[], Integral[D]]]) -> Integral[D]:
    """Give the first integral that is precise, or else the best."""
    found, refusal = [], Unsure("no chain could start")
    for attempt in attempts:
        try:
            found.append(last := attempt())
            if last.is_good:
                return last
        except Unsure as error:
            refusal = error
    if not found:
        raise refusal
    return min(found, key=lambda each: each.log.mcse)
