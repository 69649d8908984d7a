"""What exact and sampled fits of a ``Model`` share."""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.random import Generator

from ...families.capabilities import Checked, CheckedBySummary, Conjugate, Discrepancy
from ...families.categories import Categorical
from ...families.family import Family
from ...families.misfit.reference import more_replicates
from ...families.parameters import Values
from ...laws.joint import Joint
from ...laws.law import Law
from ...numerics import Array, Shape, quiet
from ...numerics.batches import Summary, select
from ...numerics.estimate import fixed
from ...numerics.progress import progress_bar
from ...numerics.rules import NUMBER, SIZE, require
from ...updates.choose import choose
from ...updates.posterior import Known
from ...updates.predictive import predictive
from ...verbs.checks import explained, misfits, unchecked
from ...verbs.conflict import conflicts, conflicts_in_batch
from ...verbs.discrepancies import own_misfits
from ...verbs.residuals import residual_pictures
from ..distributions.distribution import Distribution, predicted
from ..inputs.arguments import generator, probability, single
from ..inputs.discrepancies import Statistics, level_and_discrepancies
from ..inputs.kinds import Answer, Container, Seed, Table
from ..inputs.labels import Labels, dress, join, naming
from ..results.check import Check, check_members, check_of, too_rough
from ..results.checks import Checks
from ..results.shown import Card, Rows
from .data import Data
from .described import data_in_words, model_in_words
from .fit import Fit

if TYPE_CHECKING:
    import xarray as xr
    from arviz_plots import PlotCollection

    from ..models.model import Model


class ModelFit(Fit):
    """A family and a prior, with data.

    Attributes
    ----------
    data
        The summary and any observations, with one member for each of the fit's.
    """

    model: "Model"
    data: Data
    given: Data  # as the user gave them

    def __init__(self, model: "Model", data: Data) -> None:
        shape: Shape = ()
        prior, labels, placed = model.prior, None, data
        if prior.batch_shape or data.shape:
            shape, labels, places = join(
                ("the prior", prior.batch_shape, prior.labels),
                ("the data", data.shape, data.labels),
            )
            placed = data.placed(shape, labels, places[1] if prior.batch_shape else None)
        vars(self).update(model=model, given=data, data=placed, batch_shape=shape, labels=labels)

    @cached_property
    def before(self) -> Known:
        return Known(self.model.family.space, self.model.prior.law)

    @property
    def n(self) -> Answer:
        """The number of observations."""
        return dress(self.data.summary.n.astype(int), self.labels)

    def observations(self, position: int = 0) -> Array:
        if (columns := self.data.member(position).columns()) is None:
            return super().observations()
        return self.model.family.as_given(columns["data"])

    def _checks(self, of: str, level: float, found: Mapping[str, Discrepancy]) -> Checks:
        checks = [check_of(name, each) for name, each in found.items()]
        return Checks.of(of, checks, level, self.batch_shape, self.labels)

    def _one_by_one(
        self,
        of: str,
        level: float,
        find: Callable[[int], dict[str, Discrepancy]],
        settle: bool = False,
    ) -> Checks:
        """Check each member. With ``settle``, a rough, close call is simulated at more length."""
        shape = self.batch_shape

        def once(i: int) -> dict[str, Check]:
            # A batch keeps no reference laws, which would fill the memory.
            return {name: check_of(name, found, not shape) for name, found in find(i).items()}

        def settled(i: int) -> dict[str, Check]:
            checks = once(i)
            if not (settle and too_rough(list(checks.values()), level)):
                return checks
            with more_replicates():
                return once(i)

        if not shape:
            return Checks.of(of, list(settled(0).values()), level)
        each = [settled(i) for i in progress_bar(range(prod(shape)), f"Checking each {of}")]
        return Checks.of(of, check_members(each, shape), level, shape, self.labels)

    @quiet
    def check_model(
        self, level: float | Statistics = 0.05, discrepancy: Statistics | None = None
    ) -> Checks:
        """Check whether the model could have given these data, whatever the prior.

        Each check locates a discrepancy in its distribution given the sufficient statistic. Without
        the observations, or with too few, it gives its reason and a p-value of nan.

        Parameters
        ----------
        level
            The chance of a false alarm, which the checks share.
        discrepancy
            Your own function from the observations to a number, or a list or mapping of them, in
            place of the family's checks. Its later arguments may name a column such as
            ``exposure`` or ``design``, or a parameter, which gets the value that fits best.

        Examples
        --------
        >>> import numpy as np
        >>> import ppl_bayes as pb
        >>> fit = pb.PoissonModel(pb.Gamma(2, 1)).fit([2, 1, 3, 2, 0, 2, 14, 1])
        >>> fit.check_model(discrepancy=np.max).passed
        False
        """
        level, functions = level_and_discrepancies(level, discrepancy)
        family, data = self.model.family, self.data
        if isinstance(family, CheckedBySummary) and not functions:
            return self._checks("model", level, _explained(family.summary_misfits(data.summary)))

        def of_member(position: int) -> dict[str, Discrepancy]:
            one = data.member(position)
            if functions:
                return _explained(own_misfits(family, one.columns(), one.summary, functions))
            return _explained(misfits(family, one.columns(), one.summary))

        restored = isinstance(family, Checked) and family.columns_from(data.summary) is not None
        if 0 in self.batch_shape or not (data.parts or restored):
            return self._checks("model", level, unchecked(family, functions or ()))
        return self._one_by_one(
            "model", level, of_member, settle=isinstance(family, Checked) and not functions
        )

    def _conflicts(self, prior: Law, s: Summary, invariant: bool) -> dict[str, Discrepancy]:
        return conflicts(self.model.family, prior, s, invariant)

    @quiet
    def check_prior(self, level: float = 0.05, invariant: bool = False) -> Checks:
        """Check whether the data are surprising under the prior (Evans and Moshonov, 2006).

        The p-value is M(m(T) ≤ m(t)), where m is the prior predictive of the sufficient statistic
        T. With ``invariant``, it does not depend on the scale of T (Evans and Jang, 2010). The
        checks share ``level``, the chance of a false alarm.

        >>> import ppl_bayes as pb
        >>> pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=30).check_prior().passed
        False
        """
        level, shape = probability("level", level), self.batch_shape
        prior, s = self.model.prior.law, self.data.summary
        if conflicts_in_batch(self.model.family, prior):
            checks = self._checks("prior", level, self._conflicts(prior, s, invariant))
        else:
            checks = self._one_by_one(
                "prior",
                level,
                lambda i: self._conflicts(prior.take(shape, i), select(s, shape, i), invariant),
            )
        return checks.resting_on(self.check_model)

    @cached_property
    def log_evidence(self) -> Array:
        """The log marginal likelihood, less the family's ``log_constant``."""
        return choose(self.model.family, self.model.prior.law).log_evidence(self.data.summary)

    @property
    @quiet
    def log_marginal(self) -> Answer:
        """Log m(x): the prior predictive density of the observations, in their order."""
        constant = log_constants(self.model.family, self.data)
        return dress(np.broadcast_to(self.log_evidence + constant, self.batch_shape), self.labels)

    def with_more(
        self, data: Container | Table | None, options: Mapping[str, Any]
    ) -> tuple["Model", Data]:
        """Give the model and all the data so far."""
        model, more = self.model.read(data, **options)
        return model, self.given.plus(model.family, more)

    def draws(self, rng: Generator, count: int) -> "tuple[Values, xr.Dataset | None]":
        """Give posterior values with axes (chain, draw, ...), and any sampler's statistics."""
        raise NotImplementedError

    @quiet
    def to_datatree(
        self, groups: Collection[str] | None = None, draws: int = 1000, seed: Seed = None
    ) -> "xr.DataTree":
        """Give ArviZ's DataTree, for its summaries, plots, LOO and sensitivity analysis.

        Parameters
        ----------
        groups
            Which of ``posterior``, ``prior``, ``log_prior``, ``observed_data``, ``log_likelihood``,
            ``constant_data``, ``posterior_predictive``, ``prior_predictive`` and ``sample_stats``
            to hold. By default, all that the fit can give.
        draws
            An exact fit gives four chains of this many independent draws.
        seed
            By default the draws are the same on every call.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> fit = pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17)
        >>> fit.to_datatree(["posterior"], draws=50)["posterior"]["theta"].shape
        (4, 50)
        """
        from .datatree import to_datatree

        rng = fixed() if seed is None else generator(seed)
        return self._noted(to_datatree(self, groups, int(single("draws", draws, SIZE)), rng))

    @quiet
    def plot_predictive(self, prob: float = 0.95, **options: object) -> "PlotCollection":
        """Draw the data against the posterior predictive, and give ArviZ's ``PlotCollection``.

        A regression gives its data with the fitted line and its bands: against the predictors in
        ``x``, with a line for each category of ``by``.
        ``prob`` is the probability of the predictive band, and ``options`` are as for ``plot``.

        >>> import ppl_bayes as pb
        >>> plot = pb.PoissonModel(pb.Gamma(2, 1)).fit([2, 1, 3, 2, 0, 2]).plot_predictive()
        """
        from ..display.predictive import plot_predictive

        return plot_predictive(self, prob, **options)

    @quiet
    def plot_residuals(self, **options: object) -> "PlotCollection":
        """Draw the residuals against the fitted mean, each term, the row and normal quantiles.

        They are normal scores at the values that fit best, and so look like standard normal noise
        if the model is right. Lifetimes are drawn against their Kaplan-Meier estimate.
        ``options`` are as for ``plot``.

        >>> import ppl_bayes as pb
        >>> plot = pb.NormalModel("reference").fit([4.1, 5.3, 2.2, 6.0, 4.4]).plot_residuals()
        """
        from ..display.residuals import plot_pictures

        if self.batch_shape:
            raise ValueError(
                f"plot_residuals takes one data set, but the batch has shape {self.batch_shape}. "
                "Select one with fit.sel(...)."
            )
        if (columns := self.data.columns()) is None or len(columns["data"]) < 2:
            raise ValueError(
                "plot_residuals needs two or more observations, but this fit has fewer, or only "
                "their summaries. Fit the data themselves."
            )
        pictures = residual_pictures(self.model.family, columns, self.data.summary)
        return plot_pictures(pictures, **options)

    def predictive(self, n: float = 1, at: Table | None = None) -> Distribution:
        """Give the distribution of a new sample's total or mean, or of one categorical outcome.

        A regression takes the new rows as ``at``, and gives a batch of them, one for each row.
        """
        raise NotImplementedError

    def ingredients(self) -> Card:
        family, prior, s = self.model.family, self.model.prior.law, self.data.summary
        count = data_in_words(family, self.data, self.given.dropped)
        rows: Rows = [("model", model_in_words(family, s)), *self.model.prior_rows()]
        rows += [*self._first_elicited(rows), ("data", count)]
        remark = None
        if isinstance(family, Conjugate) and isinstance(prior, family.conjugate):
            remark = None if self.batch_shape else family.remark(prior, s)
        return Card("Ingredients", rows, [remark] if remark else [])


def _explained(found: Mapping[str, Discrepancy]) -> dict[str, Discrepancy]:
    return {name: explained(each) for name, each in found.items()}


def log_constants(family: Family[Any], data: Data) -> Array:
    """Give what each member's log likelihood leaves out, or refuse summaries that do not fix it."""
    constant = np.where(data.summary.n > 0, family.log_constant(data.summary), 0.0)
    with naming(data.labels):
        message = "log_marginal needs the observations, as these summaries do not fix it"
        require(~np.isnan(constant), message, "Fit the data themselves, or give every summary.")
    return constant


def predictive_of(
    model: "Model", law: Law, labels: Labels | None, n: float, at: Table | None
) -> Distribution:
    """Give the predictive under a prior or a posterior, as users hold it."""
    family, size = model.family, single("n", model.sizes(n)[0], NUMBER)
    rows, labels = model.new_rows(at, labels)
    if rows is not None:
        rows = rows.reshape(len(rows), *[1] * len(law.batch_shape), -1)
    found = predictive(family, law, size, rows)
    if isinstance(family, Categorical) and size == 1:
        found = family.one_outcome(cast("Joint", found))
    return predicted(found, labels)
