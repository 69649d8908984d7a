"""The fit of a hierarchical model by quadrature."""

from collections.abc import Hashable
from functools import cache
from typing import TYPE_CHECKING, cast

from numpy.random import Generator

from ...families.parameters import Named
from ...laws.built.integrated import Independent
from ...laws.law import Law
from ...laws.univariate import Univariate
from ...numerics import Array, quiet
from ...updates.pooling.posterior import EFFECT, Pooled
from ...verbs.repair import Ladder, Verdicts
from ..distributions.distribution import Distribution
from ..inputs.arguments import either_seed, sampler_options
from ..inputs.kinds import Container, Seed, Table
from .hierarchical import HierarchicalFit
from .of_model import predictive_of
from .repairing import concluded, mended, verdicts

if TYPE_CHECKING:
    from .hierarchical_sampled import SampledHierarchicalFit


class ExactHierarchicalFit(HierarchicalFit):
    """The fit by quadrature."""

    method = "exact, by quadrature"

    @property
    def after(self) -> Pooled:
        return self.exact

    @quiet
    def predictive(self, n: float = 1, group: Hashable | None = None) -> Distribution:
        effect = self.after.marginal(self.effect_of(group))
        return predictive_of(self.model.group_model, effect, None, n, None)

    @quiet
    def update(
        self, data: Container | Table | None = None, **options: Container
    ) -> "ExactHierarchicalFit":
        """Give the fit to all the data so far; see ``fit``.

        Labelled groups are matched by name, so they may bring more data or be new. Groups with no
        labels, or with only pandas' default index, are always new.

        Parameters
        ----------
        data, **options
            New observations or summaries, as the model's ``fit`` takes them.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> model = pb.HierarchicalModel(pb.NormalMeanModel, mu=pb.Normal(0, 5), tau=1)
        >>> fit = model.fit(mean=[0.2, 1.1, -0.4], se=0.5)
        >>> len(fit.update(mean=[0.7], se=0.5).groups)
        4
        """
        more = self.with_more(data, options)
        if record := self.repairing:
            stated = cast("HierarchicalFit", record.original).model
            record = record._replace(original=ExactHierarchicalFit(stated, more), updated=True)
        return ExactHierarchicalFit(self.model, more).remembering(record)

    @quiet
    def repair(self, level: float = 0.05) -> "ExactHierarchicalFit":
        @cache
        def under(*priors: Univariate) -> ExactHierarchicalFit:
            return ExactHierarchicalFit(self.model.with_priors(*priors), self.data)

        def check(prior: Law, _: Array) -> Verdicts:
            return verdicts(under(*cast("Independent", prior).laws).check_prior(level))

        checks = self.check_prior(level)
        stated = Independent(tuple(part.prior for part in self.model.parts), ("mu", "tau"))
        prior, changes = mended(Ladder(stated, (), check), {"tau": ["tau"], "mu": ["mu"]}, checks)
        if not changes:
            return self
        return concluded(under(*cast("Independent", prior).laws), self, changes, checks.level)

    def sample(
        self, draws: int = 1000, chains: int = 4, seed: Seed = None, **options: object
    ) -> "SampledHierarchicalFit":
        """Run ``pm.sample``, which takes ``options``, on the model that ``to_pymc`` gives.

        Parameters
        ----------
        draws, chains
            The length of each chain, and their number.
        seed
            A whole number or a Generator; by default the draws are fresh.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> model = pb.HierarchicalModel(pb.NormalMeanModel, mu=pb.Normal(0, 5), tau=1)
        >>> fit = model.fit(mean=[0.2, 1.1, -0.4], se=0.5)
        >>> fit.sample(seed=1).summary()  # doctest: +SKIP
        """
        from .hierarchical_sampled import SampledHierarchicalFit

        seed, options = either_seed(seed, options), sampler_options(draws, chains, options)
        fit = SampledHierarchicalFit(self.model, self.data, seed, options)
        return fit.remembering(self.repairing)

    def draws(self, rng: Generator, count: int) -> tuple[Named, None]:
        named = self.after.draws(4 * count, rng)[0]
        names = *self.after.headline, EFFECT
        return {k: named[k].reshape(4, count, *named[k].shape[1:]) for k in names}, None
