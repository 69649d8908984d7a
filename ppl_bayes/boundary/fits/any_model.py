"""The usual verbs for any PyMC model."""

from collections.abc import Collection, Hashable, Mapping
from functools import cached_property

import numpy as np
import pymc as pm
import xarray as xr
from numpy.random import Generator

from ...families.capabilities import Discrepancy
from ...laws.built.each import Each
from ...laws.law import NoPrior
from ...numerics import Array, quiet
from ...numerics.angles import direction, unwrap
from ...numerics.functions import Portable
from ...numerics.rules import one_of, whole
from ...updates.sampling import groups as trees
from ...updates.sampling.adoption import (
    UserModel,
    adopted_draws,
    observed_data,
    private_copy,
    require_simulable,
)
from ...updates.sampling.chains import diagnose
from ...updates.sampling.forward import prior_draws
from ...updates.sampling.transforms import is_angle, restricted
from ...updates.sampling.variables import Elements, ModelVariables
from ...verbs.pymc_checks.conflict import FEWEST, prior_conflict
from ...verbs.pymc_checks.predictive import Statistics, predictive_checks
from ..distributions.distribution import Distribution, held
from ..inputs.arguments import either_seed, generator, probability, single
from ..inputs.kinds import Answer, Seed
from ..results.checks import Checks, check_of
from ..results.shown import Card
from .datatree import POINTWISE, read_groups, require_room
from .fit import Fit

_PRIOR_DRAWS = 40_000
_MOST_PRIOR_CELLS = 4 * 10**7
_MOST_DIAGNOSED = 300


class PyMCFit(Fit, Portable):
    """A user's PyMC model with its data. It samples the posterior only when a verb needs it.

    ``psi`` may name a free variable, a deterministic or an element such as ``"b[0]"``, or be a
    function of variables.
    """

    model: pm.Model
    _options: dict[str, object]
    _given: xr.DataTree | None
    _seed: int
    recomputed = ("before", "after")  # they refer back to the fit

    def __init__(
        self, model: UserModel, idata: xr.DataTree | None, seed: Seed, options: dict[str, object]
    ) -> None:
        copy = private_copy(model)
        self.__dict__.update(
            model=copy,
            _given=adopted_draws(model, copy, idata),
            _options=options,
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
        return ModelVariables(self._elements, self._prior_draws)

    @cached_property
    def after(self) -> ModelVariables:
        return ModelVariables(self._elements, self._posterior_draws)

    def _prior_draws(self, name: str) -> dict[str, Array]:
        """Draw the prior. A deterministic too large to hold for every draw is refused."""
        self._require_prior()
        sizes = {v: int(np.prod(shape)) for v, shape in self._elements.shapes.items()}
        free = sum(sizes[rv.name] for rv in self.model.free_RVs)
        count = int(np.clip(_MOST_PRIOR_CELLS // (4 * free), 1_000, _PRIOR_DRAWS))
        require_room(
            count, sizes[name], f"values of {name}", "Pass psi a function of free variables."
        )
        chosen = [self.model[v] for v, size in sizes.items() if size <= max(free, 100) or v == name]
        return {v: x[None] for v, x in prior_draws(self.model, chosen, count, self._rng(1)).items()}

    def _posterior_draws(self, name: str) -> dict[str, Array]:
        posterior, _ = self._posterior, self.problems
        if name not in posterior:
            trees.free_draws(self.model, posterior)
            posterior = pm.compute_deterministics(
                posterior, var_names=[name], model=self.model, progressbar=False
            )
        draws = trees.values_of(posterior, name)
        if draws.shape[2:] != self._elements.shapes[name]:
            raise ValueError(
                f"idata must come from this model, but its {name!r} has shape {draws.shape[2:]}, "
                f"not {self._elements.shapes[name]}. Pass this model's draws, or none."
            )
        return {name: draws.copy()}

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
    def mcse(self) -> dict[Hashable, Answer]:
        """The Monte Carlo error of each free variable's posterior mean."""
        return {name: self.posterior(name).mcse for name in self._elements.free}

    def sample(
        self, draws: int = 1000, chains: int = 4, seed: Seed = None, **options: object
    ) -> "PyMCFit":
        """Give the fit with new draws. ``options`` go to ``pm.sample``.

        ``random_seed`` is another name for ``seed``.
        """
        seed = either_seed(seed, options)
        fit = PyMCFit(self.model, None, seed, {"draws": draws, "chains": chains, **options})
        _ = fit.problems
        return fit

    def check_prior(
        self, level: float = 0.05, invariant: bool = False, draws: int = 1000
    ) -> Checks:
        """Give a p-value for each free variable that has a prior of its own, with no MCMC.

        Each of ``draws`` prior predictive data sets is reduced to estimates of the parameters,
        and the observed estimates are ranked among them by density.
        """
        level = probability("level", level)
        if invariant:
            raise ValueError(
                "invariant must be False for a PyMC model, but it is True. That correction needs "
                "a known sufficient statistic."
            )
        draws = int(single("draws", draws, whole(FEWEST, "1,000 is usual.")))
        self._require_prior()
        return _judged("prior", prior_conflict(self.model, draws, self._rng(2)), level)

    def check_model(
        self, level: float | Statistics = 0.05, discrepancy: Statistics | None = None
    ) -> Checks:
        """Give posterior predictive checks, whose p-values are conservative.

        ``discrepancy`` is a function from the data to a number, or a mapping from name to one.
        Its later arguments may name parameters.
        """
        if callable(level) or isinstance(level, Mapping | list):  # given alone, it needs no name
            return self.check_model(discrepancy=level)
        chance, _ = probability("level", level), self.problems
        found = predictive_checks(self.model, self._posterior, discrepancy, self._rng(3))
        return _judged("model", found, chance)

    @quiet
    def predictive(self, name: str | None = None) -> Distribution:
        """Give the posterior predictive law of each value of an observed variable, as a batch."""
        observed = [rv.name for rv in self.model.observed_RVs]
        name = observed[0] if name is None and len(observed) == 1 else name
        one_of("name", name, observed)
        draws = self.to_datatree(["posterior_predictive"])["posterior_predictive"][name].values
        laws = [
            self._elements.law(str(name), draws, index) for index in np.ndindex(draws.shape[2:])
        ]
        return held(Each.of(laws, draws.shape[2:]))

    def to_datatree(self, groups: Collection[str] | None = None) -> xr.DataTree:
        """Give ArviZ's DataTree, with all that its summaries, plots, LOO and sensitivity need."""
        wanted = read_groups(groups)
        if set(wanted) & set(POINTWISE):
            sizes = self._posterior.sizes if set(wanted) - {"prior", "prior_predictive"} else {}
            require_room(
                sizes.get("chain", 1) * sizes.get("draw", 1000),
                self._size,
                "observations",
                "Pass groups=['posterior', 'prior'].",
            )
        model, priors = private_copy(self.model), {"prior", "prior_predictive"}
        sampled = self._is_sampled or set(wanted) - priors - {"observed_data", "constant_data"}
        found = (
            {k: group.to_dataset() for k, group in self.idata.children.items()} if sampled else {}
        )
        if restricted(model):  # PyMC draws these as if there were no transforms
            found = {name: group for name, group in found.items() if name not in priors}
        absent = set(wanted) - set(found)
        if absent & priors and (groups is not None or self._obstacle is None):
            require_simulable(model)
            found |= trees.prior_groups(model, "prior_predictive" in wanted, self._rng(4))
        if absent & {"observed_data", "constant_data"}:
            found = trees.data_groups(model) | found
        if "posterior_predictive" in absent and model.observed_RVs:
            draws = trees.posterior_predictive(model, self._posterior, self._rng(5))
            places = {dim: self._posterior[dim] for dim in ("chain", "draw")}
            found["posterior_predictive"] = trees.as_dataset(model, draws).assign_coords(places)
        options = {"model": model, "extend_inferencedata": False, "progressbar": False}
        if "log_likelihood" in absent and model.observed_RVs:
            found["log_likelihood"] = pm.compute_log_likelihood(self.idata, **options)
        if "log_prior" in absent:
            found["log_prior"] = pm.stats.compute_log_prior(self.idata, **options)
        return xr.DataTree.from_dict(
            {k: group for k, group in found.items() if k in wanted and group}
        )

    @cached_property
    def _size(self) -> int:
        return sum(values.size for values in observed_data(self.model).values())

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

    def _require_prior(self) -> None:
        if self._obstacle:
            raise NoPrior(self._obstacle)

    def ingredients(self) -> Card:
        lines = [
            " ".join(line.split()) for line in self.model.str_repr().splitlines() if " ~ " in line
        ]
        rows = [
            *(("" if i else "model", line) for i, line in enumerate(lines[:20])),
            ("data", f"{self._size:,} observations"),
        ]
        return Card("Ingredients", rows)

    def card(self) -> Card:
        return (
            super().card()
            if self._is_sampled
            else self.ingredients()._replace(title=f"Fit ({self.method})")
        )


def _judged(of: str, found: Mapping[str, Discrepancy], level: float) -> Checks:
    return Checks.of(of, [check_of(name, each) for name, each in found.items()], level)
