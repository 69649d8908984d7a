"""The chance that a study will convince us of a hypothesis."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...families.capabilities import OneStatistic
from ...families.parameters import Values, require_support
from ...laws.built.compound import Compound
from ...laws.built.integrated import Independent
from ...laws.formulas.finite import Finite
from ...laws.joint import Joint
from ...laws.law import Improper, Law, NoPrior
from ...laws.level_sets.ordering import Line, Ordering
from ...laws.univariate import Univariate
from ...numerics import Array, Numbers, scalar
from ...numerics.batches import Summary
from ...numerics.estimate import fixed
from ...numerics.text import percent, show
from ..events import Event
from ..measure import require_in_support
from .study import Study
from .truth import Cloud, Conditional

_DRAWS = 4_000  # from each posterior that has no exact law

type Truth = Law | Mapping[Hashable, Array] | Array | None
"""A law, a value for each parameter, psi's value, or None for the prior."""


@dataclass(frozen=True, eq=False)
class Goal:
    """That the posterior gives an event more than ``prob``, when the truth is ``at``."""

    study: Study
    event: Event
    prob: float
    at: Truth

    def __str__(self) -> str:
        """Write the goal."""
        name, at = self.study.psi.name, self.at
        truth = "under the prior" if at is None else f"when {name} = {show(at)}"
        if isinstance(at, Mapping):
            truth = f"when {', '.join(f'{k} = {show(v)}' for k, v in at.items())}"
        elif isinstance(at, Law):
            truth = f"under {at!r}"
        return f"{self.event.about(name)} gets more than {percent(self.prob)}, {truth}"

    def chance(self, n: Array) -> Numbers:
        """Give the chance at one sample size."""
        study = self.study

        def convinced(s: Summary) -> Array:
            if study.one_to_one or study.listed:
                return self.event.prob(study.posteriors(s))
            return self.event.holds(study.posterior_draws(s, _DRAWS)).mean(axis=1)

        if not (family := study.exact):
            return study.average(lambda s: convinced(s) > self.prob, self._truth(), n)
        law, ends = (
            self._statistic(family, n),
            study.inward(np.array([self.event.lower, self.event.upper])),
        )
        # Between the two ends the posterior probability peaks, however narrowly.
        ends = np.clip(np.append(ends, ends.mean()), *family.parameters[0].link.inside())
        grid = np.append(law.body(), family.law_at(ends[np.abs(ends) < 1e100], n).mean())
        grid = np.append(
            np.round(grid) if law.integer else grid,
            [law.ppf(scalar(1e-13)), law.isf(scalar(1e-13))],
        )
        line = Line.scanned(law, lambda t: convinced(family.summaries_at(t, n)), grid)
        return Ordering(line).above(scalar(self.prob), "").prob

    def _statistic(self, family: OneStatistic[Any], n: Array) -> Univariate:
        """Give the law of the sufficient statistic under the truth."""
        study, at, parameter = self.study, self.at, family.parameters[0]
        if at is None:
            return study.predictive(n)
        if not isinstance(at, Law):
            theta = (
                self._values(at)[parameter.name] if isinstance(at, Mapping) else study.inward(at)
            )
            require_support("at", Finite.at(theta), parameter)
            return family.law_at(scalar(theta), n)
        if study.function and isinstance(at, Univariate):
            return Compound(at, lambda value: family.law_at(study.inward(value), n), None)
        require_support("at", at, parameter)
        return study.predictive(n, at)

    def _values(self, at: Mapping[Hashable, Array]) -> Values:
        """Check a value for each parameter."""
        space, given = self.study.family.space, []
        if unknown := [name for name in at if name not in space.names]:
            raise ValueError(
                f"at must name parameters, but {show(unknown[0])} is not among "
                f"{', '.join(map(str, space.names))}. Check its spelling."
            )
        for parameter in space.parameters:
            for spellings in parameter.entries:
                if len(own := [name for name in spellings if name in at]) != 1:
                    raise ValueError(
                        f"at must have one value for {show(spellings[0])}, but it has {len(own)}. "
                        "Give each parameter one."
                    )
                if at[own[0]].dtype != object:
                    require_support("at", Finite.at(at[own[0]]), parameter)
                given += own
        return space.split(given, np.array([at[name][()] for name in given], at[given[0]].dtype))

    def _truth(self) -> Law:
        """Give the law of the whole parameter under the truth."""
        study, at, space = self.study, self.at, self.study.family.space
        if at is None or isinstance(at, Joint):
            return at or study.law
        if isinstance(at, Mapping):
            point = space.join(space.headline, self._values(at))
            like = Independent((), space.headline)
            return Cloud.even(like, point[None])
        if isinstance(study.law, Improper):
            raise NoPrior(
                "at must give every parameter a value when the prior is 'reference', but it leaves "
                f"some to the prior. Pass a mapping for {', '.join(map(str, space.headline))}."
            )
        if not isinstance(at, Law):
            require_in_support(at, study.prior)
            return study.truth(at)
        assert isinstance(at, Univariate)
        if study.listed and not study.psi.function:
            return at
        if study.one_to_one:
            return Conditional(study.law, study.psi.arguments[0], at, study.inward)
        values, rng = at.ppf((np.arange(40) + 0.5) / 40), fixed(6)
        return Cloud.even(
            study.law, np.concatenate([study.truth(v).draw((50,), rng) for v in values])
        )
