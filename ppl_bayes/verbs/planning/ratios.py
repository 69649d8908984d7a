"""The relative belief ratios of many simulated data sets, each at a value of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...families.linear import NormalErrors
from ...laws.built.integrated import Independent
from ...numerics import Array, scalar
from ...numerics.batches import Summary, select
from ...numerics.special import log_sum
from ...updates.choose import choose_for_many
from ...updates.mean_alone import MeanAlone
from ...updates.paths import effective_count
from ...updates.update import Update
from ..belief import Belief
from .study import Study, held
from .truth import Cloud, log_density

_FEWEST_EFFECTIVE = 10


@dataclass(frozen=True, eq=False)
class Ratios:
    """Each is the posterior density over the prior's, or else m(x | psi) / m(x)."""

    study: Study

    def logs(self, s: Summary, values: Array) -> Array:
        """Give a row of log ratios for each value, from its run of a row of data sets."""
        study, shape = self.study, (len(values), len(s.n) // len(values))
        family, name = study.family, study.psi.arguments[0]
        if study.one_to_one and not study.listed:
            x = study.inward(values).repeat(shape[1])
            if not isinstance(study.law, Independent):
                belief = Belief(study.argument, study.after(s).marginal(name))
                return belief.log_ratio(x).reshape(shape)
            if isinstance(update := study.update, MeanAlone):
                return (update.log_likelihood(s, x) - update.log_evidence(s)).reshape(shape)
            if isinstance(family, NormalErrors) and name in family.parameters[0].names:
                # To hold a location at a value is to hold it at 0, and move the data.
                given = self._at_zero.log_evidence(family.moved(s, name, -x))
                return (given - self._whole.log_evidence(s)).reshape(shape)
        runs = (select(s, s.n.shape, run) for run in np.arange(len(s.n)).reshape(shape))
        each = [self._evidence(held(v))(run) for v, run in zip(values, runs, strict=True)]
        return np.array(each) - self._whole.log_evidence(s).reshape(shape)

    @cached_property
    def _whole(self) -> Update[Any, Any]:
        return choose_for_many(self.study.family, self.study.law)

    @cached_property
    def _at_zero(self) -> Update[Any, Any]:
        study = self.study
        assert isinstance(study.law, Independent)
        return choose_for_many(study.family, study.law.fixing(study.psi.arguments[0], scalar(0)))

    def _evidence(self, value: Array) -> Callable[[Summary], Array]:
        """Give the function log m(x | psi)."""
        study = self.study
        if isinstance(study.law, Independent) and study.one_to_one:
            fixed = study.law.fixing(study.psi.arguments[0], study.inward(value))
            return choose_for_many(study.family, fixed).log_evidence
        if isinstance(given := study.truth(value, stream=5), Cloud):
            return partial(self._over_cloud, given, value)
        return choose_for_many(study.family, given).log_evidence

    def _over_cloud(self, cloud: Cloud, value: Array, s: Summary) -> Array:
        study, likelihood = self.study, self.study.update.likelihood
        at = study.family.space.values(cloud.like, cloud.points[:, None])
        terms = cloud.logs[:, None] + likelihood.log_likelihood(s, at)
        found, whole = log_sum(np.fmax(terms, -np.inf)), self._whole.log_evidence(s)
        # Where a few points rule the sum and the ratio may be near 1, it cannot be trusted.
        doubtful = np.flatnonzero(
            (effective_count(terms) < _FEWEST_EFFECTIVE) & (found > whole - 30)
        )
        if len(doubtful) > 0.05 * len(found) and len(likelihood.space.headline) > 1:
            after = study.update.posterior(select(s, found.shape, doubtful))
            density = log_density(likelihood.space, after, study.psi, float(value))
            found[doubtful] = whole[doubtful] + density - cloud.log_density
        return found
