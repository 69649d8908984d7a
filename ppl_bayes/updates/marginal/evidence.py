"""The marginal likelihood of a user's PyMC model."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from numpy.random import Generator
from pytensor.tensor import TensorVariable

from ...numerics import Array, quiet
from ...numerics.estimate import Estimate
from ...numerics.rules import Unsure
from ..sampling import graphs, groups, terms
from ..sampling.adoption import can_draw
from ..sampling.transforms import is_reached
from .density import ModelDensity
from .ensemble import MOST_LEAPS, Ensemble
from .integral import Integral, first_good, from_chains, from_draws, integrate, tuned
from .recentring import non_centred

type Source = Callable[[], xr.DataTree]
"""Gives a run of PyMC's sampler."""

_COUNTED = 2**18


class Marginal:
    """The integral of a model's prior times its likelihood, where a flat density is 1."""

    def __init__(self, model: pm.Model, rng: Generator) -> None:
        self.model, self._rng = model, rng
        # A variable that nothing rests on integrates to 1, unless it is cut short.
        used = [*model.observed_RVs, *model.potentials]
        self._cuts = terms.tied_to(model, used)
        self._terms = [*used, *self._cuts]
        self._density = ModelDensity(model, self._terms)
        self._visited: list[Array] = []  # where the chains of each run ended

    @cached_property
    def log_prior_mass(self) -> Estimate:
        """The log of what the prior's own density integrates to."""
        return log_prior_mass(self.model, self._cuts, self._rng)

    @cached_property
    def forms(self) -> list[ModelDensity]:
        """The density as it was written, and then with any group effects non-centred."""
        if other := non_centred(self.model):
            return [self._density, ModelDensity(other, [other[term.name] for term in self._terms])]
        return [self._density]

    def _chains_on(self, density: ModelDensity) -> Ensemble | None:
        """Start chains from scattered points, where they are cheap and need no draws as guides."""
        if not (density.discrete.any() or density.angles.any()) and density.batched:
            with suppress(Unsure):
                return tuned(density, density.starts(self._rng), self._rng)
        return None

    @cached_property
    def _scouts(self) -> Ensemble | None:
        return self._chains_on(self._density)

    def quickly(self) -> Integral[ModelDensity] | None:
        """Integrate with no compiled sampler, if the posterior is easy enough."""
        if not self._density.variables:
            return integrate(self._density, np.empty((1, 0)), self._rng)
        if not self._scouts:
            return None
        _, *others = self.forms
        started = [(self._density, self._scouts), *((d, self._chains_on(d)) for d in others)]
        easy = [(d, chains) for d, chains in started if chains and chains.leaps <= MOST_LEAPS]
        easy.sort(key=lambda pair: pair[1].leaps)
        with suppress(Unsure):
            return first_good(partial(from_chains, *pair, self._rng) for pair in easy)
        return None

    def from_runs(self, sources: Iterable[Source]) -> Integral[ModelDensity]:
        """Integrate from the first of some runs that is good enough."""
        return first_good(partial(self._from_run, source) for source in sources)

    def _from_run(self, source: Source) -> Integral[ModelDensity]:
        tree = source()
        draws = groups.free_draws(self.model, tree["posterior"].to_dataset())
        diverged = int(np.sum(np.asarray(tree.get("sample_stats", {}).get("diverging", 0))))
        points = self._density.points_of(draws)
        self._visited.append(points[:, -1])
        found = from_draws(self._density, points, diverged, self._rng)
        self._require_every_mode(np.concatenate(points))
        return found

    @quiet
    def _require_every_mode(self, points: Array) -> None:
        """Refuse if another chain has settled far from all the draws, and as high as they are."""
        density = self._density
        others = np.concatenate([*self._visited, *([self._scouts.points] if self._scouts else [])])
        low, high = points.min(axis=0), points.max(axis=0)
        beyond = np.maximum(low - others, others - high) / (high - low + 4 * density.discrete)
        level = np.quantile(density.log(points[:: 1 + len(points) // 500]), 0.01)
        beyond[density.log(others) < level] = 0
        if beyond.max() > 0.5:
            name = density.names[beyond.max(axis=0).argmax()]
            raise Unsure(f"the chains missed a part of the posterior, at other values of {name}")


def log_prior_mass(model: pm.Model, cuts: Sequence[TensorVariable], rng: Generator) -> Estimate:
    """Give the log of the prior mass that some transforms and constraints leave."""
    if not cuts:
        return Estimate(0.0)
    with suppress(ValueError):  # a prior that cannot be drawn can still be integrated
        kept = _kept(model, cuts, rng)
        if kept.all() or kept.sum() >= 10_000:
            return Estimate(np.log(kept.mean()), np.sqrt((1 - kept.mean()) / kept.sum()))
    density = ModelDensity(model, cuts)
    return integrate(density, density.starts(rng), rng).log


def _kept(model: pm.Model, cuts: Sequence[TensorVariable], rng: Generator) -> Array:
    """Say which of PyMC's forward draws, which ignore the cuts, fall within them."""
    variables = terms.upstream(model, cuts)
    if not can_draw(model, variables):
        raise Unsure("the prior cannot be drawn")
    inside = [x > -np.inf if x in model.potentials else is_reached(model, x) for x in cuts]
    draw, batched = graphs.compile_draws([], [pt.all([x.all() for x in inside])], rng)
    if (first := draw(2000)[0]).all() or not batched:
        return first
    step = graphs.batch_size(sum(np.prod(shape, dtype=int) for shape in graphs.shapes(variables)))
    return np.concatenate([draw(step)[0] for _ in range(min(64, -(-_COUNTED // step)))])
