"""The chance that a study will convince us of a hypothesis."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..distributions.compound import Compound
from ..distributions.distribution import Distribution
from ..distributions.external import as_prior
from ..distributions.finite import Finite
from ..distributions.joint import Joint
from ..distributions.ordering import Line, Ordering
from ..family import parts_of
from ..formatting import chance, percent
from ..inputs.containers import show
from ..inputs.rules import FINITE, single
from ..numerics import Array
from ..results import Result
from ..shown import Plotted
from ..verbs.events import Event
from .study import Cloud, Conditional, Study, as_sizes, at_each_size, method_of


@dataclass(frozen=True, eq=False)
class Goal:
    """That the posterior gives an event more than ``prob``, when the truth is ``at``."""

    study: Study
    event: Event
    prob: float
    at: Any

    def __str__(self) -> str:
        """Write the goal."""
        name, at = self.study.psi.name, self.at
        truth = "under the prior" if at is None else f"when {name} = {show(at)}"
        if isinstance(at, Distribution | Mapping):
            truth = f"under {at!r}"
        return f"{self.event.about(name)} gets more than {percent(self.prob)}, {truth}"

    def chance(self, n: Array) -> Any:
        """Give the chance at one sample size."""
        study, model = self.study, self.study.model

        def convinced(s: Any) -> Array:
            return self.event.prob(study.posteriors(s))

        if not (study.base and model._one_dimensional):
            return study.average(lambda s: convinced(s) > self.prob, self._truth(), n)
        scalar: Any = model
        law, ends = self._statistic(n), study.inward(np.array([self.event.lower, self.event.upper]))
        # Between the two ends the posterior probability peaks, however narrowly.
        ends = np.clip(np.append(ends, ends.mean()), *study.base[0]._inside())
        grid = np.append(law._body(), scalar._sampling(ends[np.abs(ends) < 1e100], n)._mean())
        grid = np.round(grid) if law._integer else grid
        line = Line.scanned(
            law,
            lambda t: convinced(scalar._summary(*np.broadcast_arrays(t, n))),
            np.append(grid, [law._ppf(np.float64(1e-13)), law._isf(np.float64(1e-13))]),
        )
        return Ordering(line).above(np.float64(self.prob), "").prob

    def _statistic(self, n: Array) -> Any:
        """Give the law of the sufficient statistic under the truth."""
        study, at = self.study, self.at
        model: Any = study.model
        if at is None:
            return model._predictive(model._prior, n)
        if not isinstance(at, Distribution):
            theta = study.inward(at)
            model._accept(Finite._weighted(np.array([theta], float), np.zeros(1)), "at")
            return model._sampling(np.float64(theta), n)
        if study.psi.function:
            return Compound._of(at, partial(_sampling_at, study, n), None)
        for part in parts_of(at):
            model._accept(part, "at")
        return model._predictive(at, n)

    def _truth(self) -> Any:
        """Give the law of the whole parameter under the truth."""
        study, at = self.study, self.at
        prior = study.model._prior
        if at is None or isinstance(at, Joint):
            return at or prior
        if isinstance(at, Mapping):
            return Cloud(study.model._point(at)[None])
        if not isinstance(at, Distribution):
            study.possible(np.asarray(at, object if isinstance(at, str) else float))
            return study.truth(at)
        if study.listed and not study.psi.function:
            return at
        if study.base:
            return Conditional(
                prior, study.psi.arguments[0], lambda shape, rng: study.inward(at._rvs(shape, rng))
            )
        rng = np.random.default_rng(0)
        return Cloud(
            np.concatenate([study.truth(v)._rvs((10,), rng) for v in at._rvs((200,), rng)])
        )


def _sampling_at(study: Study, n: Array, value: Array) -> Any:
    model: Any = study.model
    return model._sampling(study.inward(value), n)


def read_truth(at: Any) -> Any:
    """Check ``at``: a value, a value for each parameter, or a distribution."""
    if at is None or isinstance(at, str | Mapping):
        return at
    return as_prior("at", at)._plain if hasattr(at, "cdf") else single("at", at, FINITE)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Power(Result, Plotted):
    """``value`` is the chance that the posterior will give the hypothesis more than ``prob``."""

    n: Any
    value: Any
    _goal: Goal

    _columns = ("n", "value")

    @classmethod
    def of(cls, goal: Goal, n: Array) -> "Power":
        """Compute the power at one size or at an array of them."""
        value, mcse = at_each_size(goal.chance, n)
        return cls(n=as_sizes(n), value=value, mcse=mcse, method=method_of(mcse), _goal=goal)

    def _sentence(self) -> str:
        return (
            f"With n = {self.n:,}, the chance is {chance(self.value, self.mcse)} that {self._goal}"
        )
