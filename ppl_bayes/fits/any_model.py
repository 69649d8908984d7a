"""The usual verbs for any PyMC model."""

import os
from collections.abc import Callable, Collection, Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from ..anymodel.adoption import adopted_draws, as_pymc
from ..anymodel.conflict import prior_conflict
from ..anymodel.predictive import posterior_predictive, predictive_checks
from ..anymodel.result import Conflict
from ..anymodel.simulation import observed_data, prior_draws, private_copy, require_simulable
from ..distributions.draws import Draws, SizeRanked, TailRanked
from ..distributions.each import Each
from ..inputs.rules import PROBABILITY, generator, one_of, single
from ..numerics import Array, quiet
from ..sampling.chains import Chains, diagnose
from ..sampling.forward import silent
from ..sampling.variables import Elements, ModelVariables
from ..shown import Rows
from ..verbs.checks import Check, Checks
from ..verbs.functions import Portable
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
    _options: dict[str, Any]
    _given: xr.DataTree | None
    _seed: int
    _recomputed = ("_before", "_after")  # they refer back to the fit

    def __init__(self, model: Any, idata: Any, seed: Any, options: dict[str, Any]) -> None:
        self.__dict__.update(
            model=private_copy(as_pymc(model)),
            _given=adopted_draws(model, idata),
            _options=options,
            _seed=int(generator(seed).integers(2**63)),
        )

    def _rng(self, purpose: int) -> np.random.Generator:
        """Give each verb its own stream, so that it gives the same answer on every call."""
        return np.random.default_rng([self._seed, purpose])

    @cached_property
    def idata(self) -> xr.DataTree:
        """The posterior draws: the user's, or else PyMC's, sampled on first use."""
        if self._given is not None:
            return self._given
        options = {
            "chains": 4,
            "progressbar": not os.environ.get("TQDM_DISABLE"),  # as it does the other bars
            "compute_convergence_checks": False,
        } | self._options
        with silent():
            return pm.sample(
                model=private_copy(self.model),
                random_seed=self._rng(0),
                quiet=not options["progressbar"],
                **options,
            )

    @cached_property
    def problems(self) -> tuple[str, ...]:
        """What the convergence diagnostics found; empty if nothing."""
        posterior, stats = self.idata["posterior"], self.idata.get("sample_stats", {})
        named = {}
        for name in self._headline[:_MOST_DIAGNOSED]:
            variable, index = self._elements.places[name]
            if variable in posterior:
                named[name] = (
                    posterior[variable].transpose("chain", "draw", ...).values[:, :, *index]
                )
        return tuple(
            diagnose(named, np.asarray(stats["diverging"]) if "diverging" in stats else np.zeros(0))
        )

    @cached_property
    def _elements(self) -> Elements:
        return Elements(self.model)

    @cached_property
    def _before(self) -> ModelVariables:
        return ModelVariables(self._elements, self._prior_draws)

    @cached_property
    def _after(self) -> ModelVariables:
        return ModelVariables(self._elements, self._posterior_draws)

    def _prior_draws(self, name: str) -> dict[str, Array]:
        """Draw the prior. A deterministic too large to hold for every draw is refused."""
        sizes = {v: int(np.prod(shape)) for v, shape in self._elements.shapes.items()}
        free = sum(sizes[rv.name] for rv in self.model.free_RVs)
        count = int(np.clip(_MOST_PRIOR_CELLS // (4 * free), 1_000, _PRIOR_DRAWS))
        names = [v for v, size in sizes.items() if size <= max(free, 100)]
        if name not in names:
            require_room(
                count,
                sizes[name],
                f"values of {name}",
                "Pass psi a function of the free variables.",
            )
            names = [*names, name]
        return {v: x[None] for v, x in prior_draws(self.model, count, self._rng(1), names).items()}

    def _posterior_draws(self, name: str) -> dict[str, Array]:
        posterior, _ = self.idata["posterior"].to_dataset(), self.problems
        if name not in posterior:
            if absent := [rv.name for rv in self.model.free_RVs if rv.name not in posterior]:
                raise ValueError(
                    f"idata must hold the model's free variables, but it lacks {absent[0]!r}. "
                    "Pass this model's draws, or none."
                )
            posterior = pm.compute_deterministics(
                posterior, var_names=[name], model=self.model, progressbar=False
            )
        draws = posterior[name].transpose("chain", "draw", ...).values
        if draws.shape[2:] != self._elements.shapes[name]:
            raise ValueError(
                f"idata must come from this model, but its {name!r} has shape {draws.shape[2:]}, "
                f"not {self._elements.shapes[name]}. Pass this model's draws, or none."
            )
        return {name: draws.copy()}

    @property
    def _headline(self) -> tuple[Hashable, ...]:
        """The free variables' elements, with the single numbers first."""
        free = {rv.name for rv in self.model.free_RVs}
        places = {name: place for name, place in self._elements.places.items() if place[0] in free}
        return tuple(sorted(places, key=lambda name: bool(places[name][1])))

    @property
    def _is_sampled(self) -> bool:
        return self._given is not None or "idata" in self.__dict__

    @property
    def method(self) -> str:
        """How the posterior is found."""
        if not self._is_sampled:
            return "MCMC by PyMC, not run yet"
        sizes = self.idata["posterior"].sizes
        return f"MCMC by PyMC, {sizes['chain']} × {sizes['draw']:,} draws"

    @property
    def mcse(self) -> dict[Hashable, float]:
        """The Monte Carlo error of each free variable's posterior mean."""
        return {name: self.posterior(name).mcse for name in self._headline}

    def sample(
        self, draws: int = 1000, chains: int = 4, seed: Any = None, **options: Any
    ) -> "PyMCFit":
        """Give the fit with new draws. ``options`` go to ``pm.sample``."""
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
        level = single("level", level, PROBABILITY)
        if invariant:
            raise ValueError(
                "invariant must be False for a PyMC model, but it is True. That correction needs "
                "a known sufficient statistic."
            )

        def shown(name: str, replicates: Array) -> tuple[str, Draws]:
            if self._elements.shapes[name]:
                return "distance from the replicates' centre", SizeRanked._from(
                    replicates, (0, np.inf)
                )
            lower, upper = self._elements.bounds(name)
            inside = lower <= replicates.min() and replicates.max() <= upper
            return f"estimate of {name}", Draws._from(
                replicates, (lower, upper) if inside else (-np.inf, np.inf)
            )

        return _checks("prior", prior_conflict(self.model, draws, self._rng(2)), level, shown)

    def check_model(self, level: Any = 0.05, discrepancy: Any = None) -> Checks:
        """Give posterior predictive checks, whose p-values are conservative.

        ``discrepancy`` is a function from the data to a number, or a mapping from name to one.
        Its later arguments may name parameters.
        """
        if callable(level) or isinstance(level, Mapping | list):  # given alone, it needs no name
            level, discrepancy = 0.05, level
        level = single("level", level, PROBABILITY)
        _ = self.problems
        found = predictive_checks(self.model, self.idata, discrepancy, self._rng(3))
        of = "" if discrepancy else ", standardised"
        return _checks("model", found, level, lambda name, x: (name + of, TailRanked._from(x)))

    @quiet
    def predictive(self, name: str | None = None) -> Any:
        """Give the posterior predictive law of each value of an observed variable, as a batch."""
        observed = [rv.name for rv in self.model.observed_RVs]
        name = observed[0] if name is None and len(observed) == 1 else name
        one_of("name", name, observed)
        draws = self.to_datatree(["posterior_predictive"])["posterior_predictive"][name].values
        laws = [Chains._from(draws[:, :, *index]) for index in np.ndindex(draws.shape[2:])]
        return Each._from(laws, draws.shape[2:])._dressed()

    def to_datatree(self, groups: Collection[str] | None = None) -> xr.DataTree:
        """Give ArviZ's DataTree, with all that its summaries, plots, LOO and sensitivity need."""
        wanted = read_groups(groups)
        if set(wanted) & set(POINTWISE):
            sizes = self.idata["posterior"].sizes
            require_room(
                sizes["chain"] * sizes["draw"],
                self._size,
                "observations",
                "Pass groups=['posterior', 'prior'].",
            )
        tree, model = self.idata.copy(), private_copy(self.model)
        absent = set(wanted) - set(tree.children)
        with silent():
            if absent & {"prior", "prior_predictive"} and (groups is not None or self._simulable):
                require_simulable(model)
                names = (
                    None
                    if "prior_predictive" in wanted
                    else [v.name for v in model.free_RVs + model.deterministics]
                )
                tree.update(
                    pm.sample_prior_predictive(
                        1000, model=model, var_names=names, random_seed=self._rng(4)
                    )
                )
            if absent & {"posterior_predictive", "observed_data"} and model.observed_RVs:
                tree.update(posterior_predictive(model, self.idata, self._rng(5)))
            if "log_likelihood" in absent and model.observed_RVs:
                pm.compute_log_likelihood(tree, model=model, progressbar=False)
            if "log_prior" in absent:
                pm.stats.compute_log_prior(tree, model=model, progressbar=False)
        return xr.DataTree.from_dict(
            {name: group.to_dataset() for name, group in tree.children.items() if name in wanted}
        )

    @cached_property
    def _size(self) -> int:
        return sum(values.size for values in observed_data(self.model))

    @cached_property
    def _obstacle(self) -> str | None:
        try:
            require_simulable(self.model)
        except ValueError as error:
            return str(error)
        return None

    @property
    def _simulable(self) -> bool:
        return self._obstacle is None

    def _prior_to_show(self, psi: Any) -> Any:
        return super()._prior_to_show(psi) if self._simulable else None

    def _prior_check_to_show(self, level: float) -> Checks:
        if self._obstacle is None:
            return self.check_prior(level)
        return Checks(
            "prior",
            [
                Check.of("priors", np.float64(np.nan), level, reason=self._obstacle)._dressed(
                    (), None
                )
            ],
            level,
        )

    def _ingredients(self) -> Rows:
        lines = [
            " ".join(line.split()) for line in self.model.str_repr().splitlines() if " ~ " in line
        ]
        return [
            *(("" if i else "model", line) for i, line in enumerate(lines[:20])),
            ("data", f"{self._size:,} observations"),
        ]

    def _rows(self) -> Rows:
        return super()._rows() if self._is_sampled else self._ingredients()


def _checks(
    of: str,
    found: dict[str, Conflict],
    level: float,
    shown: Callable[[str, Array], tuple[str, Draws]],
) -> Checks:
    """Judge the engine's p-values. ``shown`` names a statistic, and gives its law for a plot."""
    made, checks = max(1, sum(each.reason is None for each in found.values())), []
    for name, each in found.items():
        details: dict[str, Any] = {"reason": each.reason, "method": "not made"}
        if each.reason is None:
            statistic, law = shown(name, each.reference[np.isfinite(each.reference)])
            details = {
                "statistic": statistic,
                "reference": law._dressed(),
                "observed": each.observed,
            }
            details |= {
                "method": each.method[0].lower() + each.method[1:].rstrip("."),
                "mcse": each.mcse,
            }
        checks.append(
            Check.of(name, np.float64(each.p_value), level / made, failed=each.failed, **details)
        )
    return Checks(of, [check._dressed((), None) for check in checks], level)
