"""The exact fit of a user's own PyMC model: an oracle for its sampler."""

from collections.abc import Hashable, Sequence
from functools import cache, cached_property
from typing import NoReturn

import numpy as np
import pymc as pm
import xarray as xr

from ...numerics import Array, quiet, scalar
from ...numerics.estimate import Estimate, fixed
from ...numerics.rules import Unsure
from ...updates.graph.variables import Exact, Solved
from ...updates.posterior import FUNCTION_DRAWS
from ...updates.psi import Psi
from ...updates.sampling import graphs
from ...updates.sampling import groups as trees
from ...updates.sampling.adoption import observed_data
from ...verbs.measure import Measure
from ..distributions.printed import in_brief
from ..inputs.kinds import Answer
from ..results.repair import with_repair
from ..results.shown import Card
from .any_model import PyMCFit

_TREE_DRAWS = 4000
_DRAWING = 1e8  # operations that the draws for a function may take, before any is rejected


class ExactPyMCFit(PyMCFit):
    """A PyMC model's posterior by summation and quadrature. It runs no sampler.

    Free variables, group effects and deterministics have exact laws. A function of several groups'
    effects, a predictive and a check come from independent draws of the exact posterior, and carry
    their Monte Carlo errors.

    >>> import pymc as pm
    >>> import ppl_bayes as pb
    >>> with pm.Model() as model:
    ...     _ = pm.Binomial("y", 40, pm.Beta("theta", 2, 8), observed=17)
    >>> round(pb.from_pymc(model).exact().posterior("theta").mean(), 5)
    0.38
    """

    recomputed = (*PyMCFit.recomputed, "_solved")

    @quiet
    def __init__(self, fit: PyMCFit) -> None:
        # The seed is fixed, since an exact fit gives the same number on every call.
        vars(self).update(model=fit.model, _bambi=fit._bambi, _given=None, _options={}, _seed=0)
        _ = self._solved.density, observed_data(self.model), self._solved.posterior  # or refuse

    @cached_property
    def _solved(self) -> Solved:
        return Solved(self.model)

    def exact(self) -> "ExactPyMCFit":
        return self

    def _under(self, model: pm.Model) -> "ExactPyMCFit":
        return ExactPyMCFit(super()._under(model))

    @property
    def method(self) -> str:
        roles = self._solved.posterior.roles
        integrated = len(roles.shared) + len(roles.effects)
        return "exact, by quadrature" if integrated else "exact, by summation"

    @property
    def problems(self) -> tuple[str, ...]:
        return ()

    @property
    def mcse(self) -> float | dict[Hashable, Answer]:
        """The Monte Carlo error of the posterior means, which is 0."""
        return 0.0

    @property
    def _is_sampled(self) -> bool:
        return True

    @cached_property
    @quiet
    def log_evidence(self) -> Estimate:
        """The log marginal likelihood, with the density of any flat prior taken as 1."""
        return Estimate(self._solved.log_evidence)

    @cached_property
    def _stated(self) -> Exact:
        return Exact(self._elements, self._prior_draws, self._solved, given_data=False)

    @cached_property
    def after(self) -> Exact:
        count = int(
            np.clip(_DRAWING / self._solved.posterior.groups.work, _TREE_DRAWS, FUNCTION_DRAWS)
        )
        free = cache(lambda: self._solved.draws(count - count % 4, fixed()))
        return Exact(self._elements, lambda name: self._with(free(), [name]), self._solved, True)

    def _with(self, free: dict[str, Array], names: list[str]) -> dict[str, Array]:
        """Add some deterministics to draws of the free variables, laid out as four chains."""
        found, model = dict(free), self.model
        if wanted := [model[name] for name in names if name not in free]:
            compute, _ = graphs.compile_draws([model[name] for name in free], wanted, fixed())
            values = compute(len(next(iter(free.values()))), *free.values())
            found.update(zip([x.name for x in wanted], values, strict=True))
        return {name: x.reshape(4, -1, *x.shape[1:]) for name, x in found.items()}

    @cached_property
    @quiet
    def idata(self) -> xr.DataTree:
        """Independent draws from the exact posterior, as a sampler would lay them out."""
        draws = self._with(self._solved.draws(_TREE_DRAWS, fixed()), list(self._elements.shapes))
        return xr.DataTree.from_dict({"posterior": trees.as_dataset(self.model, draws)})

    @quiet
    def card(self) -> Card:
        names = self.before.headline
        quick = [name for name in names if not self.after.is_slow(name)]
        if len(quick) == len(names):
            return super().card()
        rows = [(str(name), in_brief(self.after.marginal(name), 0.95)) for name in quick[:12]]
        rest = f"{len(names) - len(rows)} more; posterior(name) takes a while for each group effect"
        card = Card(f"Fit ({self.method})", [*self.ingredients().rows, *rows, ("…", rest)])
        return with_repair(card, self.repaired, moves=False)

    def _conditioner(self) -> NoReturn:
        raise Unsure("an exact fit runs no sampler")

    def _measure_jointly(self, psis: Sequence[Psi], values: Array) -> tuple[Measure, str]:
        if any(psi.function for psi in psis):
            raise ValueError(
                "A list psi must hold names, but it has a function. Ask about it alone."
            )
        places = [self._stated.place(psi.arguments[0]) for psi in psis]
        log = self._solved.log_ratio(dict(zip(places, values.tolist(), strict=True)))
        return Measure.without_strength(scalar(log), 1.0), self.method
