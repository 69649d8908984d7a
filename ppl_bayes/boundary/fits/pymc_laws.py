"""A PyMC model's prior, posterior and marginal likelihood, each found when it is first needed."""

from collections.abc import Hashable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, ClassVar, NoReturn

import numpy as np
import pymc as pm
import xarray as xr
from numpy.random import Generator

from ...families.parameters import Named
from ...laws.law import NoPrior
from ...numerics import Array
from ...numerics.angles import direction, unwrap
from ...numerics.estimate import Estimate
from ...numerics.functions import Portable
from ...numerics.rules import Unsure
from ...updates.marginal.conditioned import Conditioner
from ...updates.marginal.density import ModelDensity
from ...updates.marginal.evidence import Marginal
from ...updates.marginal.integral import Integral, log_ratio
from ...updates.marginal.stated import log_stated_prior
from ...updates.psi import Psi
from ...updates.sampling import groups as trees
from ...updates.sampling.adoption import (
    UserModel,
    adopted_draws,
    can_draw,
    private_copy,
    require_simulable,
)
from ...updates.sampling.chains import diagnose
from ...updates.sampling.forward import prior_draws
from ...updates.sampling.terms import likelihood_potentials, require_proper, upstream
from ...updates.sampling.transforms import is_angle, restricted
from ...updates.sampling.variables import Elements, ModelVariables, OnDemand
from ...verbs.events import Event
from ...verbs.measure import Measure
from ..inputs.arguments import either_seed, generator, probability
from ..inputs.kinds import Answer, PsiLike, Seed
from .datatree import require_room
from .drawn import DrawnFit
from .pymc_data import pymc_record
from .records import Record

if TYPE_CHECKING:
    import bambi


_PRIOR_DRAWS = 40_000
_MOST_PRIOR_CELLS = 4 * 10**7
_MOST_DIAGNOSED = 300


class PyMCLaws(DrawnFit, Portable):
    """What the verbs of a PyMC fit rest on."""

    model: pm.Model
    _options: dict[str, object]
    _given: xr.DataTree | None
    _seed: int
    _bambi: "bambi.Model | None" = None  # whose formula makes new rows
    # These refer back to the fit, or cannot be pickled.
    recomputed: ClassVar[tuple[str, ...]] = (
        "before",
        "after",
        "_stated",
        "_marginal",
        "_integral",
        "_bambi",
    )

    def __init__(
        self, model: UserModel, idata: xr.DataTree | None, seed: Seed, options: dict[str, object]
    ) -> None:
        copy, seed = private_copy(model), either_seed(seed, options)
        if idata is not None and options:
            raise TypeError(
                f"Options are for the sampler, which idata replaces, but {', '.join(options)} came "
                "with it. Leave out one or the other."
            )
        probability("target_accept", options.get("target_accept", 0.8))
        self.__dict__.update(
            model=copy,
            _given=adopted_draws(model, copy, idata),
            _options=options,
            _bambi=None if isinstance(model, pm.Model) else model,
            _seed=int(generator(seed).integers(2**63)),
        )

    def _rng(self, purpose: int) -> Generator:
        """Give each verb its own stream, so that it gives the same answer on every call."""
        return np.random.default_rng([self._seed, purpose])

    @cached_property
    def idata(self) -> xr.DataTree:
        """The posterior draws: the user's, or else PyMC's, sampled on first use."""
        if self._given is not None:
            return self._given
        return trees.sample(self.model, self._rng(0), self._options)

    @property
    def _posterior(self) -> xr.Dataset:
        return self.idata["posterior"].to_dataset()

    @property
    def _is_sampled(self) -> bool:
        return self._given is not None or "idata" in self.__dict__

    @property
    def method(self) -> str:
        if not self._is_sampled:
            return "MCMC by PyMC, not run yet"
        sizes = self.idata["posterior"].sizes
        return f"MCMC by PyMC, {sizes['chain']} × {sizes['draw']:,} draws"

    @property
    def mcse(self) -> float | dict[Hashable, Answer]:
        """The Monte Carlo error of each free variable's posterior mean."""
        return {name: self.posterior(name).mcse for name in self._elements.free}

    @cached_property
    def problems(self) -> tuple[str, ...]:
        posterior, stats, named = self._posterior, self.idata.get("sample_stats", {}), {}
        for name in self._elements.free[:_MOST_DIAGNOSED]:
            variable, index = self._elements.places[name]
            if variable in posterior:
                x = np.moveaxis(trees.values_of(posterior, variable), (0, 1), (-2, -1))[index]
                circular = is_angle(self.model, self.model[variable])
                named[name] = unwrap(x, direction(x)) if circular else x
        return tuple(diagnose(named, np.asarray(stats.get("diverging", ()))))

    @cached_property
    def _elements(self) -> Elements:
        return Elements(self.model)

    @cached_property
    def before(self) -> ModelVariables:
        if likelihood_potentials(self.model):  # which may be a part of the prior
            return ModelVariables(self._elements, lambda _: self._refuse_prior())
        return self._stated

    @cached_property
    def _stated(self) -> ModelVariables:
        return ModelVariables(self._elements, self._prior_draws)

    @cached_property
    def after(self) -> ModelVariables:
        return ModelVariables(self._elements, self._posterior_draws)

    def _prior_draws(self, name: str) -> dict[str, Array]:
        """Draw the prior. A deterministic too large to hold for every draw is refused."""
        drawable = self._drawable
        if name not in drawable:
            self._refuse_prior()
        sizes = {v: int(np.prod(shape)) for v, shape in self._elements.shapes.items()}
        free = sum(sizes[rv.name] for rv in self.model.free_RVs)
        count = int(np.clip(_MOST_PRIOR_CELLS // (4 * free), 1_000, _PRIOR_DRAWS))
        require_room(
            count, sizes[name], f"values of {name}", "Pass psi a function of free variables."
        )
        chosen = [self.model[v] for v in drawable if sizes[v] <= max(free, 100) or v == name]
        try:
            draws = prior_draws(self.model, chosen, count, self._rng(1))
        except ValueError as error:
            raise NoPrior(error) from None
        return {v: x[None] for v, x in draws.items()}

    @cached_property
    def _drawable(self) -> list[str]:
        """The variables and deterministics whose priors can be drawn, though others cannot."""
        model, names = self.model, list(self._elements.shapes)
        return [v for v in names if can_draw(model, upstream(model, [model[v]]))]

    @cached_property
    def _obstacle(self) -> str | None:
        """Why the prior cannot be drawn, if it cannot."""
        try:
            require_simulable(self.model)
            if held := restricted(self.model):
                prior_draws(self.model, held, 100, self._rng(1))
        except ValueError as error:
            return str(error)
        return None

    def _refuse_prior(self) -> NoReturn:
        raise NoPrior(self._obstacle)

    def _posterior_draws(self, name: str) -> dict[str, Array]:
        posterior, _ = self._posterior, self.problems
        if name not in posterior:
            trees.free_draws(self.model, posterior)
            posterior = pm.compute_deterministics(
                posterior, var_names=[name], model=self.model, progressbar=False
            )
        draws = trees.values_of(posterior, name)
        trees.require_shape(name, draws, self._elements.shapes[name])
        return {name: draws.copy()}

    @cached_property
    def _marginal(self) -> Marginal:
        return Marginal(self.model, self._rng(6))

    @cached_property
    def _integral(self) -> Integral[ModelDensity]:
        """The posterior's integral: from the user's draws, or else from as many as it takes."""
        is_own = self._given is None
        longer = partial(trees.sample_longer, self.model, self._rng(7), self._options)
        try:
            return self._marginal.integral(
                lambda: self.idata, longer if is_own else None, is_own and not self._options
            )
        except Unsure:
            self.__dict__.pop("_marginal", None)  # so that asking again gives the same answer
            raise

    @cached_property
    def log_evidence(self) -> Estimate:
        """The log marginal likelihood, with the density of any flat prior taken as 1."""
        return log_ratio(self._integral.log, self._marginal.log_prior_mass)

    @property
    def log_marginal(self) -> Estimate:
        """Log m(y), with PyMC's own constants, by bridge sampling. It has an ``mcse``.

        It is refused under a flat prior, and where the draws cannot be trusted. Unless they are
        the user's own, more are taken as needed.
        """
        require_proper(self.model)
        return self.log_evidence

    def record(self) -> Record:
        return pymc_record(self.model, lambda: self.log_evidence)

    def _conditioner(self) -> Conditioner:
        def named(density: ModelDensity, points: Array) -> Named:
            return OnDemand(self._elements, lambda name: {name: density.value(name, points)})

        return Conditioner(self._marginal, self._integral, named, self._rng(8))

    def _log_stated(self, psis: Sequence[Psi], values: Sequence[float]) -> Estimate | None:
        if any(psi.function for psi in psis):
            return None
        places = [self._elements.places[psi.arguments[0]] for psi in psis]
        require_proper(self.model, [self.model[variable] for variable, _ in places])
        return log_stated_prior(
            self.model, dict(zip(places, values, strict=True)), self._stated.named
        )

    def _stands_for(self, name: PsiLike) -> Sequence[PsiLike]:
        return self._elements.of(name) if name in self.before.vectors else [name]

    def _measure(self, psi: Psi, event: Event) -> tuple[Measure, str] | None:
        found = super()._measure(psi, event)
        if found and likelihood_potentials(self.model):
            return found[0], f"{found[1]}, with each Potential taken as likelihood"
        return found
