"""The usual verbs for any PyMC model."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, NoReturn

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from numpy.random import Generator

from ...families.capabilities import Discrepancy
from ...families.parameters import Named
from ...laws.built.each import Each
from ...laws.law import NoPrior
from ...numerics import Array, quiet
from ...numerics.angles import direction, unwrap
from ...numerics.estimate import Estimate
from ...numerics.functions import Portable
from ...numerics.rules import Unsure, one_of, whole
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
    observed_data,
    private_copy,
    require_drawable,
    require_simulable,
)
from ...updates.sampling.chains import diagnose, divergences, warn_of
from ...updates.sampling.forward import prior_draws
from ...updates.sampling.new_rows import bambi_predictions, predictions
from ...updates.sampling.terms import likelihood_potentials, require_proper, upstream
from ...updates.sampling.transforms import is_angle, restricted
from ...updates.sampling.variables import Elements, ModelVariables, OnDemand
from ...updates.sampling.wording import statements
from ...verbs.events import Event
from ...verbs.measure import Measure
from ...verbs.pymc_checks.conflict import FEWEST, prior_conflict
from ...verbs.pymc_checks.predictive import Statistics, predictive_checks
from ..distributions.distribution import Distribution, held
from ..inputs.arguments import either_seed, generator, probability, sampler_options, single
from ..inputs.kinds import Answer, PsiLike, Seed, Table
from ..inputs.labels import Labels
from ..results.checks import Checks, check_of
from ..results.shown import Card
from .datatree import POINTWISE, read_groups, require_room
from .drawn import DrawnFit
from .pymc_data import labels_of, new_data, pymc_record, row_labels
from .records import Record

if TYPE_CHECKING:
    import bambi
    from arviz_plots import PlotCollection

    from .exact_pymc import ExactPyMCFit

_PRIOR_DRAWS = 40_000
_MOST_PRIOR_CELLS = 4 * 10**7
_MOST_DIAGNOSED = 300
_MOST_PLOTTED_CELLS = 5 * 10**6


class PyMCFit(DrawnFit, Portable):
    """A user's PyMC model with its data. It samples the posterior only when a verb needs it.

    ``psi`` may name a free variable, a deterministic or an element such as ``"b[0]"``, or be a
    function of variables.
    """

    model: pm.Model
    _options: dict[str, object]
    _given: xr.DataTree | None
    _seed: int
    _bambi: "bambi.Model | None" = None  # whose formula makes new rows
    # These refer back to the fit, or are compiled.
    recomputed = ("before", "after", "_stated", "_marginal", "_integral")

    def __init__(
        self, model: UserModel, idata: xr.DataTree | None, seed: Seed, options: dict[str, object]
    ) -> None:
        copy, seed = private_copy(model), either_seed(seed, options)
        if idata is not None and options:
            raise TypeError(
                f"Options are for the sampler, which idata replaces, but {', '.join(options)} came "
                "with it. Leave out one or the other."
            )
        sampler_options(options.get("draws", 1000), options.get("chains", 4), options)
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

    @property
    def _tabled(self) -> Sequence[Hashable]:
        return list(dict.fromkeys([*self._elements.leading, *self._elements.free]))

    def vector_labels(self, vector: str) -> Labels | None:
        return labels_of(self.model, vector, self._elements.shapes[vector])

    def record(self) -> Record:
        return pymc_record(self.model, lambda: self.log_evidence)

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
        fit = PyMCFit(self.model, None, seed, {"draws": draws, "chains": chains, **options})
        fit.__dict__["_bambi"], _ = self._bambi, fit.problems
        return fit

    def exact(self) -> "ExactPyMCFit":
        """Give the fit by summation and quadrature, with the same verbs and no MCMC.

        Finite discrete variables are summed over, and scalar group effects integrated out. At most
        four continuous parameters may remain. See docs/exact-pymc.md for what is refused.
        """
        from .exact_pymc import ExactPyMCFit

        return ExactPyMCFit(self)

    @cached_property
    def _marginal(self) -> Marginal:
        return Marginal(self.model, self._rng(6))

    @cached_property
    def _integral(self) -> Integral[ModelDensity]:
        """The posterior's integral: from the user's draws, or else from as many as it takes."""
        marginal, given = self._marginal, self._given is not None
        runs = [
            lambda: self.idata,
            partial(trees.sample_longer, self.model, self._rng(7), self._options),
        ]
        try:
            found = None if given or self._options else marginal.quickly()
            found = found or marginal.from_runs(runs[:1] if given else runs)
        except Unsure as error:
            del self.__dict__["_marginal"]  # so that asking again gives the same answer
            raise Unsure(
                f"The marginal likelihood needs draws that represent the posterior, but {error}. "
                "Take more draws, raise target_accept, write group effects in non-centred form, or "
                "put a mixture's components in order."
            ) from None
        if found.diverged:
            warn_of([divergences(found.diverged, found.transitions)])
        return found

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
        if self._obstacle:
            self._refuse_prior()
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
    def predictive(self, name: str | None = None, at: Table | None = None) -> Distribution:
        """Give the posterior predictive law of each value of an observed variable, as a batch.

        ``at`` maps names of ``pm.Data`` to new values, or is a new table for a Bambi model.
        ``name`` is needed only where several variables are observed.
        """
        name, _ = self._observed(name), self.problems
        if at is None:
            draws = self._replicates(name)
        elif self._bambi:
            draws = bambi_predictions(
                self._bambi, name, pd.DataFrame(at), self._posterior, self._rng(9)
            )
        else:
            draws = predictions(
                self.model, name, new_data(self.model, at), self._posterior, self._rng(9)
            )
        shape = draws.shape[2:]
        laws = [self._elements.law(name, draws, index) for index in np.ndindex(shape)]
        labels = labels_of(self.model, name, shape) if at is None else row_labels(at, shape)
        return held(Each.of(laws, shape), labels)

    def _observed(self, name: str | None) -> str:
        require_drawable(self.model, [])
        observed = [rv.name for rv in self.model.observed_RVs]
        name = observed[0] if name is None and len(observed) == 1 else name
        one_of("name", name, observed)
        return str(name)

    def _replicates(self, name: str) -> Array:
        tree = self.to_datatree(["posterior_predictive"])
        return trees.values_of(tree["posterior_predictive"].to_dataset(), name)

    @quiet
    def plot_predictive(
        self, prob: float = 0.95, name: str | None = None, **options: object
    ) -> "PlotCollection":
        """Draw the data against the posterior predictive, and give ArviZ's ``PlotCollection``.

        There is a panel for each observed variable, or for the one that ``name`` picks.
        """
        from ..display.laws import plot_replicates

        prob, data, _ = probability("prob", prob), observed_data(self.model), self.problems
        require_drawable(self.model, self.model.observed_RVs)
        most = max(100, _MOST_PLOTTED_CELLS // (self._size * self._posterior.sizes["chain"]))
        step = -(-self._posterior.sizes["draw"] // most)
        some = self._posterior.isel(draw=slice(None, None, step))
        draws = trees.posterior_predictive(self.model, some, self._rng(5))
        names = list(data) if name is None else [self._observed(name)]
        return plot_replicates({v: (data[v], draws[v]) for v in names}, prob, options)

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

    def _refuse_prior(self) -> NoReturn:
        raise NoPrior(self._obstacle)

    def ingredients(self) -> Card:
        lines = statements(self.model, 20)
        rows = [
            *(("" if i else "model", line) for i, line in enumerate(lines)),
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
