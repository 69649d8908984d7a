"""The verbs of a PyMC fit that judge or change its priors. None of them runs a sampler."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pymc as pm

from ...numerics import quiet
from ...numerics.rules import whole
from ...updates.sampling.adoption import (
    observed_data,
    private_copy,
)
from ...verbs.pymc_checks.conflict import prior_conflict
from ...verbs.pymc_checks.findings import FEWEST, Found
from ...verbs.pymc_checks.informativity import degrees
from ...verbs.pymc_checks.repair import Checked, Climb
from ..inputs.arguments import probability, single
from ..results.checks import Checks
from ..results.informativity import Informativity
from .pymc_laws import PyMCLaws
from .pymc_repair import changes, checked, prior_checks, require_same_data, widened_model
from .repairing import concluded

if TYPE_CHECKING:
    from ...updates.sampling.adoption import UserModel

_REPLICATES = 1000
_DATA_SETS = 4000
_MOST_SIMULATED = 10**8


class PyMCPriors(PyMCLaws):
    """The check of a PyMC model's priors, and the ways to widen them."""

    @abstractmethod
    def _under(self, model: pm.Model) -> Self:
        """Give the same kind of fit to another model of the same data."""

    @cached_property
    def _size(self) -> int:
        return sum(values.size for values in observed_data(self.model).values())

    def check_prior(
        self, level: float = 0.05, invariant: bool = False, draws: int = _REPLICATES
    ) -> Checks:
        """Give a p-value for each free variable that has a prior of its own, with no MCMC.

        A prior conflicts with the data if the fit gains more from freeing it than it does on data
        drawn from that prior. ``draws`` is the number of such replicates for a close verdict.
        ``level`` is the chance of a false alarm, which the checks share. ``invariant`` must be
        False.

        >>> import pymc as pm
        >>> import ppl_bayes as pb
        >>> with pm.Model() as model:
        ...     _ = pm.Normal("y", pm.Normal("mu", 0, 5), 1, observed=[1.2, 0.3, 2.1, 1.5, 0.9])
        >>> pb.from_pymc(model, seed=1).check_prior()["mu"].passed
        True
        """
        level = probability("level", level)
        if invariant:
            raise ValueError(
                "invariant must be False for a PyMC model, but it is True. That correction needs "
                "a known sufficient statistic."
            )
        draws = int(single("draws", draws, whole(FEWEST, "1,000 is usual.")))
        return prior_checks(self._conflicts(draws), level)

    def _conflicts(self, draws: int) -> dict[str, Found]:
        known = vars(self).setdefault("_found", {})
        if draws not in known:
            known[draws] = prior_conflict(self.model, draws, self._rng(2))
        return dict(known[draws])

    def repair(self, level: float = 0.05) -> Self:
        level = probability("level", level)

        def check(model: pm.Model) -> Checked:
            return checked(model, prior_conflict(model, _REPLICATES, self._rng(2)), level)

        if not (first := checked(self.model, self._conflicts(_REPLICATES), level)).failed:
            return self
        climb, fit = Climb(first, check), self
        if climb.factors:
            fit = self._under(climb.now.model)
            vars(fit)["_found"] = {_REPLICATES: climb.now.found}
        return concluded(fit, self, changes(first, climb), level)

    @quiet
    def widen(self, factor: float | Mapping[str, float]) -> Self:
        """Give the fit under wider priors, each as ``Distribution.widen`` makes it.

        ``factor`` maps names to factors, or is one for every prior that ``check_prior`` checks.
        The result's ``model`` is a new PyMC model.

        >>> import pymc as pm
        >>> import ppl_bayes as pb
        >>> with pm.Model() as model:
        ...     _ = pm.Normal("y", pm.Normal("mu", 0, 5), 1, observed=[1.2, 0.3, 2.1, 1.5, 0.9])
        >>> round(pb.from_pymc(model).widen({"mu": 4}).exact().prior("mu").std(), 3)
        20.0
        """
        return self._under(widened_model(self.model, factor))

    def weak_informativity(
        self, other: "PyMCPriors | UserModel", *, level: float = 0.05, draws: int = _DATA_SETS
    ) -> Informativity:
        """Give how much rarer conflict is under other priors; see ``Model.weak_informativity``.

        ``other`` is the same model with those priors, or its fit, such as ``fit.widen(2)``. Both
        are checked at ``level`` on ``draws`` data sets from this model's prior, so the observed
        values play no part. Each variable that both check has a degree.

        >>> import pymc as pm
        >>> import ppl_bayes as pb
        >>> with pm.Model() as model:
        ...     _ = pm.Normal("y", pm.Normal("mu", 0, 5), 1, observed=[1.2, 0.3, 2.1, 1.5, 0.9])
        >>> fit = pb.from_pymc(model, seed=1)
        >>> fit.weak_informativity(fit.widen(2)).value > 0.95
        True
        """
        level = probability("level", level)
        least = int(np.ceil(FEWEST / level))
        draws = int(single("draws", draws, whole(least, f"That is {FEWEST} conflicts at level.")))
        if draws * self._size > _MOST_SIMULATED:
            raise ValueError(
                f"draws times the number of observations must be at most {_MOST_SIMULATED:,}, but "
                f"it is {draws:,} × {self._size:,}. Pass fewer draws, or a model of fewer rows."
            )
        given = other.model if isinstance(other, PyMCPriors) else other
        require_same_data(self.model, copy := private_copy(given, "other"))
        found = degrees(self.model, copy, level, draws, self._rng(10))
        return Informativity.of([found], np.asarray(self._size), level)
