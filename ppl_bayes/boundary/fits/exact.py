"""The exact fit, which MCMC is held against."""

from collections.abc import Hashable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.random import Generator

from ...families.capabilities import OneStatistic
from ...families.parameters import Values
from ...laws.joint import Joint
from ...laws.law import Improper, Law
from ...laws.univariate import Univariate
from ...numerics import Array, quiet
from ...numerics.batches import numbered
from ...numerics.rules import require
from ...updates.choose import choose
from ...updates.posterior import Known
from ...updates.update import ByFormula, Reference, Update, log_ratio_of
from ...verbs.joint_mode import joint_mode
from ...verbs.repair import Ladder, Verdicts, parts_checked
from ..distributions.distribution import Distribution, held
from ..inputs.arguments import either_seed, sampler_options
from ..inputs.kinds import Answer, Container, Index, Seed, Table
from ..inputs.labels import Labels, dress, naming
from ..results.shown import Card
from .data import Data
from .fit import not_one
from .likelihood import likelihood_at
from .of_model import ModelFit, predictive_of
from .repairing import concluded, mended, of_members, verdicts

if TYPE_CHECKING:
    import xarray as xr

    from ..models.model import Model
    from .sampled import SampledFit


class ExactFit(ModelFit):
    """A fit by formula or by quadrature, for one data set or a batch."""

    _update: Update[Any, Any]

    def __init__(self, model: "Model", data: Data) -> None:
        super().__init__(model, data)
        update, s = choose(model.family, model.prior.law), self.data.summary
        with naming(self.labels):
            if (prior := update.reaching(s)) is not update.prior:
                vars(self).update(model=model.with_prior(held(prior, model.prior.labels)))
                update = choose(model.family, prior)
            vars(self).update(_update=update)
            if isinstance(prior, Univariate) and not isinstance(update, ByFormula):
                require(
                    self.log_evidence > -np.inf,
                    f"The data must be possible under the prior, but {prior!r} rules them out",
                    "Give prior weight to values that could have produced them.",
                )

    @cached_property
    def after(self) -> Known:
        update, s = self._update, self.data.summary
        proper = not isinstance(update.prior, Improper)
        one_peak = proper and isinstance(update.likelihood, OneStatistic)
        ratio = partial(log_ratio_of, update, s) if one_peak else None
        with naming(self.labels):
            return Known(update.likelihood.space, update.posterior(s), ratio, s.n == 0)

    @property
    def method(self) -> str:
        return "exact" if self._update.cost == 1 else "exact, by quadrature"

    def member(self, position: Array | int, labels: Labels | None = None) -> "ExactFit":
        if not self.batch_shape:
            return self
        prior = self.model.prior.law.take(self.batch_shape, position)
        model = self.model.with_prior(held(prior, labels if prior.batch_shape else None))
        part = ExactFit(model, self.data.placed(np.shape(position), labels, position))
        return part.remembering(of_members(self, part, position))

    @quiet
    def __getitem__(self, index: Index) -> "ExactFit":
        """Select one fit, or part of the batch, by position."""
        if not self.batch_shape:
            raise TypeError("Only a batch has members, but this is the fit of one data set.")
        if self.labels:
            return self._at(self.labels.positions.isel(self.labels.places(index)))
        return self.member(numbered(self.batch_shape)[cast("int", index)])

    @quiet
    def sel(self, **labels: object) -> "ExactFit":
        """Select one fit, or part of a batch, by the ``labels`` of each dimension.

        >>> import ppl_bayes as pb
        >>> fit = pb.BernoulliModel(pb.Beta(1, 1)).fit([1, 0, 1], by=["a", "b", "a"])
        >>> fit.sel(group="a").posterior()
        Beta(alpha=3, beta=1)
        """
        if not self.labels:
            raise ValueError(
                f"sel needs a labelled batch, but this fit has no labels for {labels}. Use fit[i]."
            )
        return self._at(self.labels.select(labels))

    def _at(self, positions: "xr.DataArray") -> "ExactFit":
        positions = positions.drop_vars(
            [name for name, c in positions.coords.items() if not c.ndim]
        )
        return self.member(positions.values, Labels.like(positions) if positions.ndim else None)

    @quiet
    def predictive(self, n: float = 1, at: Table | None = None) -> Distribution:
        """Give the distribution of a new sample's total or mean, or of one new category.

        Parameters
        ----------
        n
            The size of the new sample.
        at
            For a regression, a table of new rows. The result is a batch, with a member for each.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> fit = pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17)
        >>> round(fit.predictive(n=10).mean(), 6)
        3.8
        """
        return predictive_of(self.model, self.after.law, self.labels, n, at)

    @quiet
    def update(self, data: Container | Table | None = None, **options: Container) -> "ExactFit":
        """Give the fit to all the data so far, under the same prior.

        Parameters
        ----------
        data, **options
            New observations or summaries, as the model's ``fit`` takes them.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> fit = pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17)
        >>> fit.update(n=10, successes=3).posterior()
        Beta(alpha=22, beta=38)
        """
        model, more = self.with_more(data, options)
        if not (record := self.repairing):
            return ExactFit(model, more)
        if self.given.shape not in ((), more.shape):
            raise ValueError(
                "A repaired batch has a prior for each member, but the new data add members. Use "
                "fit.repaired.original.update(...).repair()."
            )
        fit, stated = ExactFit(model, more), cast("ModelFit", record.original).model.prior
        original = ExactFit(model.with_prior(stated), fit.data)  # with its members in that order
        return fit.remembering(record._replace(original=original, updated=True))

    @quiet
    def repair(self, level: float = 0.05) -> "ExactFit":
        model, checks = self.model, self.check_prior(level)

        def check(prior: Law, members: Array) -> Verdicts:
            data = self.data.placed(members.shape, None, members) if self.batch_shape else self.data
            return verdicts(ExactFit(model.with_prior(held(prior)), data).check_prior(level))

        ladder = Ladder(model.prior.law, self.batch_shape, check, model.family, self.data.summary)
        parts = parts_checked(model.family, ladder.prior)
        prior, changes = mended(ladder, parts, checks, self.labels)
        if not changes:
            return self
        if any(np.any(change.factor != 1) for change in changes):
            model = model.with_prior(held(prior, self.labels if prior.batch_shape else None))
        return concluded(ExactFit(model, self.given), self, changes, checks.level)

    @quiet
    def map(self) -> dict[Hashable, Answer]:
        law, name = self.after.law, self.parameters[0]
        if not isinstance(law, Joint):
            return {name: self.posterior().mode()}
        with naming(self.labels):
            point = joint_mode(law.spread(self.batch_shape), self.model.prior.law)
        return {k: dress(v, self.labels) for k, v in zip(law.coordinates, point, strict=True)}

    def likelihood(self, values: Container) -> Answer:
        return likelihood_at(self, values)

    def sample(
        self, draws: int = 1000, chains: int = 4, seed: Seed = None, **options: object
    ) -> "SampledFit":
        """Fit the same model by PyMC, and give a fit with the same methods, from draws.

        NUTS runs through nutpie, on a likelihood of the sufficient statistic that is compiled once
        in a process, so a refit costs the same at any n. It warns of a high R-hat, a low effective
        sample size and divergences. ``options``, such as ``tune`` and ``target_accept``, go to
        ``nutpie.sample``.

        Parameters
        ----------
        draws, chains
            The length of each chain, and their number.
        seed
            A whole number or a Generator; by default the draws are fresh.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> fit = pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17)
        >>> pb.compare(fit, fit.sample(seed=1)).agrees  # doctest: +SKIP
        True
        """
        from .sampled import SampledFit

        if self.batch_shape:
            raise not_one("sample", self.batch_shape)
        if isinstance(self._update, Reference):
            self._update.likelihood.reference(self.data.summary)  # refuse an improper posterior
        seed = either_seed(seed, options)
        fit = SampledFit(self.model, self.given, seed, sampler_options(draws, chains, options))
        return fit.remembering(self.repairing)

    def card(self) -> Card:
        if isinstance(self._update, Reference) and not np.any(self.data.summary.n):
            return self.ingredients()._replace(title="Fit that has no posterior until it has data")
        return super().card()

    def draws(self, rng: Generator, count: int) -> tuple[Values, None]:
        return self.after.space.draw(self.after.law, (4, count, *self.batch_shape), rng), None
