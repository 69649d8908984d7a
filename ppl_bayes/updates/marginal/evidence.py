"""The marginal likelihood of a user's PyMC model."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial

import numpy as np
import pymc as pm
import xarray as xr
from numpy.random import Generator
from pytensor.tensor import TensorVariable

from ...numerics import Array, quiet
from ...numerics.estimate import Estimate
from ...numerics.rules import Unsure
from ..sampling import groups, terms
from ..sampling.adoption import require_drawable
from ..sampling.chains import divergences, warn_of
from .density import ModelDensity
from .ensemble import MOST_LEAPS, Ensemble
from .integral import Integral, first_good, from_chains, from_draws, integrate, tuned
from .prior_mass import log_prior_mass
from .recentring import non_centred

type Source = Callable[[], xr.DataTree]
"""Gives a run of PyMC's sampler."""

_MOST_COORDINATES = 400  # for chains that learn a whole covariance matrix
_SURE_ERROR = 0.02  # draws of a funnel give a larger one


class Marginal:
    """The integral of a model's prior times its likelihood, where a flat density is 1."""

    def __init__(
        self, model: pm.Model, rng: Generator, priors: Sequence[TensorVariable] = ()
    ) -> None:
        """Given ``priors``, it is the integral of those variables' priors alone."""
        self.model, self._rng = model, rng
        # A variable that nothing rests on integrates to 1, unless it is cut short.
        used = priors or [*model.observed_RVs, *model.potentials]
        if not used:
            require_drawable(model, [])  # which refuses a model with no data
        self._cuts = terms.tied_to(model, used)
        self._terms = [*used, *self._cuts]
        self._density = ModelDensity(model, self._terms)
        self._earlier: list[Array] = []  # the end of each chain of each run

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
        smooth = not (density.discrete.any() or density.angles.any())
        if smooth and density.batched and len(density.names) <= _MOST_COORDINATES:
            with suppress(Unsure):
                return tuned(density, density.starts(self._rng), self._rng)
        return None

    @cached_property
    def _scouts(self) -> Ensemble | None:
        return self._chains_on(self._density)

    @cached_property
    def quick(self) -> Integral[ModelDensity] | None:
        """The integral with no compiled sampler, if the posterior is easy enough."""
        if not self._density.variables:
            return integrate(self._density, np.empty((1, 0)), self._rng)
        if not self._scouts:
            return None
        _, *others = self.forms
        started = [(self._density, self._scouts), *((d, self._chains_on(d)) for d in others)]
        easy = [(d, chains) for d, chains in started if chains and chains.leaps <= MOST_LEAPS]
        easy.sort(key=lambda pair: pair[1].difficulty)
        with suppress(Unsure):
            return first_good(partial(from_chains, *pair, self._rng) for pair in easy)
        return None

    def integral(
        self, run: Source, longer_run: Source | None, quick_first: bool
    ) -> Integral[ModelDensity]:
        """Integrate from draws that are good enough, or say why none will do."""
        try:
            found = (quick_first and self.quick) or self._from_runs(run, longer_run)
        except Unsure as error:
            raise Unsure(
                f"The marginal likelihood needs draws that represent the posterior, but {error}. "
                "Take more draws, raise target_accept, write group effects in non-centred form, or "
                "put a mixture's components in order. For a small model, use exact()."
            ) from None
        if found.diverged:
            widened = "the marginal likelihood may be too low, which its mcse allows for"
            warn_of([divergences(found.diverged, found.transitions), widened])
        return found

    def _from_runs(self, run: Source, longer_run: Source | None) -> Integral[ModelDensity]:
        if longer_run is None:
            return self._from_run(run)
        with suppress(Unsure):
            if (found := self._from_run(run)).is_good:
                return found
        quick = self.quick
        if quick and quick.is_good and not self._missed_mode(draws_in(self._density, quick)):
            return quick
        # The longer run decides: a shorter one that passes where it fails was only lucky.
        return self._from_run(longer_run)

    def _from_run(self, run: Source) -> Integral[ModelDensity]:
        tree = run()
        draws = groups.free_draws(self.model, tree["posterior"].to_dataset())
        diverged = int(np.sum(np.asarray(tree.get("sample_stats", {}).get("diverging", 0))))
        points = self._density.points_of(draws)
        self._earlier += list(points[:, -100:])
        found = from_draws(self._density, points, diverged, self._rng)
        missed = self._missed_mode(np.concatenate(points))
        # Chains may leave out the neck of a funnel, and yet never diverge.
        in_funnel = found.log.mcse > _SURE_ERROR and len(self.forms) > 1
        doubtful = missed or diverged or in_funnel or not found.is_good
        quick = self._quick_around(points) if doubtful else None
        if quick and (quick.is_good if missed else quick.log.mcse < found.log.mcse):
            if diverged and not quick.diverged:
                warn_of([divergences(diverged, found.transitions)])
            return quick
        if missed:
            raise Unsure(
                f"the chains missed a mode or a funnel's neck, at other values of {missed}"
            )
        return found

    def _quick_around(self, points: Array) -> Integral[ModelDensity] | None:
        """Give the quick integral, if its draws surround the middle of some others."""
        if self.quick is None:
            return None
        own, middle = draws_in(self._density, self.quick), np.median(points, axis=(0, 1))
        surrounded = np.all((own.min(axis=0) < middle) & (middle < own.max(axis=0)))
        return self.quick if surrounded else None

    @quiet
    def _missed_mode(self, points: Array) -> str | None:
        """Name a variable in which another chain keeps far from all the draws, and as high."""
        density, low, high = self._density, points.min(axis=0), points.max(axis=0)
        width = high - low + 4 * density.discrete

        def beyond(others: Array) -> Array:
            return np.maximum(low - others, others - high) / width

        chains = list(self._earlier)
        if self._scouts and beyond(self._scouts.points).max() > 0.5:
            chains += list(self._scouts.draw(100))
        for chain in chains:
            nearest = beyond(chain).min(axis=0)
            # One that is stuck may be in a thin part of a funnel, which has height but no mass.
            if nearest.max() > 0.25 and np.diff(chain, axis=0).any(axis=1).mean() > 0.5:
                level = np.quantile(density.log(points[:: 1 + len(points) // 500]), 0.01)
                if np.median(density.log(chain)) > level:
                    return density.names[int(nearest.argmax())]
        return None


def draws_in(form: ModelDensity, integral: Integral[ModelDensity]) -> Array:
    """Give some of an integral's draws, as points of any form of its density."""
    own, draws = integral.density, np.concatenate(integral.draws)
    draws = draws[np.linspace(0, len(draws) - 1, 512).astype(int)]
    if form is own:
        return draws
    return form.points_of({rv.name: own.value(rv.name, draws)[None] for rv in own.variables})[0]
