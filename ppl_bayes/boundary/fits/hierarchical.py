"""The fit of a hierarchical model: what exact and sampled fits share."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import Generator

from ...families.capabilities import Discrepancy, OneStatistic
from ...families.parameters import Named
from ...families.sample import Columns
from ...numerics import Array, quiet
from ...numerics.batches import Summary, rebuilt
from ...numerics.estimate import fixed
from ...numerics.rules import SIZE
from ...numerics.text import show
from ...updates.pooling.groups import distinct_groups
from ...updates.pooling.hyper import Hyper
from ...updates.pooling.pool import Pool
from ...updates.pooling.posterior import EFFECT, NEW_EFFECT, SHARED, GroupNames, Hierarchy, Pooled
from ...verbs.joint_mode import hyper_mode
from ...verbs.pooled_checks.groups import group_misfits
from ...verbs.pooled_checks.priors import prior_conflicts
from ...verbs.pooled_checks.replicates import Replicable
from ..distributions.distribution import Distribution
from ..inputs.arguments import generator, probability, single
from ..inputs.discrepancies import Statistics, level_and_discrepancies
from ..inputs.kinds import Answer, Container, Hypothesis, PsiLike, Seed, Table
from ..inputs.labels import UNNAMED, Labels, dress
from ..results.check import Check, check_of
from ..results.checks import Checks
from ..results.group_checks import GroupChecks
from ..results.shown import Card
from .data import Data
from .described import model_in_words
from .fit import Fit
from .grouped_data import with_groups
from .of_model import log_constants

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm
    import xarray as xr
    from arviz_plots import PlotCollection

    from ..display.group_report import GroupReport
    from ..models.hierarchical import HierarchicalModel


class HierarchicalFit(Fit):
    """A hierarchical model with data.

    ``psi`` may be ``mu``, ``tau``, ``new_effect``, one group's effect such as ``"effect[north]"``,
    or a function of those and of the vector ``effect``.

    Attributes
    ----------
    data
        The groups, as a batch.
    """

    model: "HierarchicalModel"
    data: Data

    def __init__(self, model: "HierarchicalModel", data: Data) -> None:
        vars(self).update(model=model, data=data)

    @cached_property
    def axes(self) -> dict[Hashable, Sequence[Hashable]]:
        """The groups' labels along each dimension; their positions where they have none."""
        if labels := self.data.labels:
            return {dim: list(labels.positions.get_index(dim)) for dim in labels.positions.dims}
        shape = self.data.shape
        dims = [UNNAMED] if len(shape) == 1 else [f"{UNNAMED}_{i}" for i in range(len(shape))]
        return dict(zip(dims, map(range, shape), strict=True))

    @cached_property
    def names(self) -> GroupNames:
        """The names of the groups' effects."""
        return GroupNames(list(self.axes.values()))

    @cached_property
    def groups(self) -> list[Hashable]:
        """Each group's label, or else its position. Those of several dimensions are tuples."""
        axes = list(self.axes.values())
        return list(axes[0] if len(axes) == 1 else product(*axes))

    def vector_labels(self, vector: str) -> Labels | None:
        return self.data.labels

    @cached_property
    def in_a_row(self) -> Summary:
        """The groups' summaries, in a row."""
        s, shape = self.data.summary, self.data.shape
        return rebuilt(s, (np.reshape(v, (s.n.size, *v.shape[len(shape) :])) for v in s))

    @quiet
    def _pooled(self, s: Summary) -> Pooled:
        groups, rows = distinct_groups(self.model.family, s)
        rows = rows if len(s.n) else np.zeros(len(self.in_a_row.n), int)
        return Pooled(self.names, Pool(Hyper.of(groups, *self.model.parts)), rows)

    @cached_property
    def before(self) -> Pooled:
        return self._pooled(rebuilt(self.in_a_row, (field[:0] for field in self.in_a_row)))

    @cached_property
    def exact(self) -> Pooled:
        """The exact posterior, which the checks and the marginal likelihood rest on."""
        return self._pooled(self.in_a_row)

    @property
    def after(self) -> Hierarchy:
        raise NotImplementedError

    @property
    def n(self) -> Answer:
        """Each group's number of observations."""
        return dress(self.data.summary.n.astype(int), self.data.labels)

    def _columns(self, row: int) -> Columns | None:
        return self.data.member(int(np.argmax(self.exact.rows == row))).columns()

    @cached_property
    def _replicable(self) -> Replicable:
        return Replicable(self.model.family, self.exact.pool, self._columns)

    @cached_property
    def _verdicts(self) -> dict[int, Check]:
        """Each distinct group's check."""
        family = self.model.family
        statistic = family.statistic_of(self.in_a_row) if isinstance(family, OneStatistic) else ""
        return {
            row: check_of(row, found)
            if found.law or not found.usable
            else Check(name=row, p_value=found.p_value, method="quadrature", statistic=statistic)
            for row, found in group_misfits(self._replicable)
        }

    @quiet
    def check_model(
        self, level: float | Statistics = 0.05, discrepancy: Statistics | None = None
    ) -> Checks:
        """Check whether each group fits with the rest. The checks are keyed by the groups' labels.

        A group's total or mean is located in the law that all the other groups give a new one of
        its size. The level is shared among the groups.

        Parameters
        ----------
        level
            The chance of a false alarm, which the checks share.
        discrepancy
            Must be None: a hierarchical fit has only this check.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> model = pb.HierarchicalModel(pb.NormalMeanModel, mu=pb.Normal(0, 5), tau=1)
        >>> fit = model.fit(mean=[0.2, 1.1, -0.4], se=0.5)
        >>> fit.check_model().passed
        True
        """
        (level, functions), rows = (
            level_and_discrepancies(level, discrepancy),
            self.exact.rows.tolist(),
        )
        if functions:
            raise ValueError(
                "discrepancy must be None for a hierarchical fit, whose check compares each group "
                "with the rest, but one was given. Fit the family's own model with by= and pass "
                "it there, or use pb.from_pymc(fit.to_pymc())."
            )
        if not rows:
            return Checks.of(
                "model", [check_of("groups", Discrepancy.lacking("there are no data"))], level
            )
        checks = [
            replace(self._verdicts[row], name=name)
            for name, row in zip(self.groups, rows, strict=True)
        ]
        return GroupChecks.of("model", checks, level)

    @quiet
    def check_prior(self, level: float = 0.05, invariant: bool = False) -> Checks:
        """Check the prior of ``tau`` by the spread of the groups, and then that of ``mu``.

        Each statistic is ranked among simulated replicates of these groups. Both are on the link's
        scale, where they are invariant already, so ``invariant`` changes nothing.

        Parameters
        ----------
        level
            The chance of a false alarm, which the checks share.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> model = pb.HierarchicalModel(pb.NormalMeanModel, mu=pb.Normal(0, 5), tau=1)
        >>> fit = model.fit(mean=[0.2, 1.1, -0.4], se=0.5)
        >>> fit.check_prior()["mu"].passed
        True
        """
        checks = Checks.of("prior", self._conflicts, probability("level", level))
        return checks.resting_on(self.check_model)

    @cached_property
    def _conflicts(self) -> list[Check]:
        return [check_of(name, found) for name, found in prior_conflicts(self._replicable).items()]

    @property
    @quiet
    def log_evidence(self) -> Array:
        """The log marginal likelihood, less the family's ``log_constant``."""
        return self.exact.pool.hyper.log_evidence

    @property
    @quiet
    def log_marginal(self) -> float:
        """Log m(x): the prior predictive density of all the observations, in their order."""
        constants = log_constants(self.model.family, self.data)
        return float(self.log_evidence + constants.sum())

    @quiet
    def map(self) -> dict[Hashable, Answer]:
        return dict(zip(("mu", "tau"), hyper_mode(self.exact.pool.hyper).tolist(), strict=True))

    def effect_of(self, group: Hashable | None) -> str:
        """Name a group's effect from its label; a new group's from None."""
        if group is None:
            return NEW_EFFECT
        if group not in self.groups:
            listed = ", ".join(map(show, self.groups[:12]))
            raise ValueError(f"group must be one of {listed}, but group={show(group)}. Pick one.")
        return str(list(self.names.positions)[self.groups.index(group)])

    def predictive(self, n: float = 1, group: Hashable | None = None) -> Distribution:
        """Give the distribution of the total or the mean of ``n`` more observations.

        They are from a new group, unless ``group`` gives the label of one that has been seen.

        >>> import ppl_bayes as pb
        >>> model = pb.HierarchicalModel(pb.NormalMeanModel, mu=pb.Normal(0, 5), tau=1)
        >>> fit = model.fit(mean=[0.2, 1.1, -0.4], se=0.5)
        >>> round(fit.predictive(n=4, group=1).mean(), 2)
        0.94
        """
        raise NotImplementedError

    def with_more(self, data: Container | Table | None, options: dict[str, Any]) -> Data:
        """Give all the data so far."""
        return with_groups(self.model.family, self.data, self.model.read(data, **options))

    @cached_property
    def coords(self) -> dict[str, Sequence[Hashable]]:
        """The same as ``axes``, under names and labels that PyMC and a file can hold."""
        from ...updates.sampling.names import plain_labels
        from .trees import stored_name

        taken = (
            "chain",
            "draw",
            "observation",
            "y",
            "z",
            "size",
            *SHARED,
            EFFECT,
            *self.model.family.extras,
        )
        return {stored_name(dim, taken): list(plain_labels(own)) for dim, own in self.axes.items()}

    def to_pymc(self) -> "pm.Model":
        """Give the plain non-centred PyMC model of these data.

        >>> import ppl_bayes as pb
        >>> model = pb.HierarchicalModel(pb.NormalMeanModel, mu=pb.Normal(0, 5), tau=1)
        >>> fit = model.fit(mean=[0.2, 1.1, -0.4], se=0.5)
        >>> [variable.name for variable in fit.to_pymc().observed_RVs]
        ['y']
        """
        from ...updates.sampling.pooled import non_centred

        if not self.groups:
            raise ValueError("A PyMC model needs a group, but there are no data. Pass some.")
        mu, tau = (part.prior for part in self.model.parts)
        sample = self.data.together() if self.data.parts else None
        return non_centred(self.model.family, mu, tau, self.coords, self.in_a_row, sample)

    def draws(self, rng: Generator, count: int) -> "tuple[Named, xr.Dataset | None]":
        """Give posterior values with axes (chain, draw, ...), and any sampler's statistics."""
        raise NotImplementedError

    @quiet
    def to_datatree(
        self, groups: Collection[str] | None = None, draws: int = 1000, seed: Seed = None
    ) -> "xr.DataTree":
        """Give ArviZ's DataTree.

        Its ``log_likelihood`` has one term for each group, with the group's effect integrated out.
        So ``az.loo`` estimates how well a new group is predicted.

        Parameters
        ----------
        groups
            Which of ArviZ's groups to hold; by default, all that the fit can give.
        draws, seed
            An exact fit gives four chains of this many draws, by default the same on every call.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> model = pb.HierarchicalModel(pb.NormalMeanModel, mu=pb.Normal(0, 5), tau=1)
        >>> fit = model.fit(mean=[0.2, 1.1, -0.4], se=0.5)
        >>> fit.to_datatree(["posterior"], draws=50)["posterior"]["effect"].shape
        (4, 50, 3)
        """
        from .hierarchical_tree import to_datatree

        rng = fixed() if seed is None else generator(seed)
        return self._noted(to_datatree(self, groups, int(single("draws", draws, SIZE)), rng))

    def to_dataframe(self, prob: float = 0.95) -> "pd.DataFrame":
        """Give the posterior means, standard deviations and regions, with every effect's.

        Parameters
        ----------
        prob
            The probability of each highest-density region.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> model = pb.HierarchicalModel(pb.NormalMeanModel, mu=pb.Normal(0, 5), tau=1)
        >>> fit = model.fit(mean=[0.2, 1.1, -0.4], se=0.5)
        >>> list(fit.to_dataframe().index)
        ['mu', 'tau', 'new_effect', 'effect[0]', 'effect[1]', 'effect[2]']
        """
        import pandas as pd

        if not self.groups:
            return super().to_dataframe(prob)
        effects = self.posterior(EFFECT).to_dataframe(prob).set_axis(list(self.names.positions))
        return pd.concat([super().to_dataframe(prob), effects]).rename_axis("parameter")

    def plot(  # type: ignore[override]
        self, psi: PsiLike | list[PsiLike] = EFFECT, prob: float = 0.95, **options: object
    ) -> "PlotCollection":
        """Draw a forest plot of the groups; or, given ``psi``, its prior and its posterior.

        A function of each effect, such as ``lambda effect: np.exp(effect)``, gives the forest plot
        on that scale.

        Parameters
        ----------
        psi, prob, **options
            As for ``Fit.plot``.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> model = pb.HierarchicalModel(pb.NormalMeanModel, mu=pb.Normal(0, 5), tau=1)
        >>> fit = model.fit(mean=[0.2, 1.1, -0.4], se=0.5)
        >>> forest = fit.plot()
        """
        from ..display.forest import plot_groups

        if (
            self.groups
            and callable(psi)
            and self.after.takes_elements(scale := self.after.read(psi))
        ):
            return plot_groups(self, prob, scale, **options)
        if not (isinstance(psi, str) and psi == EFFECT):
            return super().plot(psi, prob, **options)
        return (
            plot_groups(self, prob, None, **options)
            if self.groups
            else self.plot(None, prob, **options)
        )

    def report(
        self,
        *hypotheses: tuple[PsiLike, Hypothesis],
        prob: float = 0.95,
        level: float = 0.05,
        title: str | None = None,
    ) -> "GroupReport":
        from ..display.group_report import GroupReport

        return GroupReport(self, hypotheses, prob, level, title)

    def ingredients(self) -> Card:
        count, total = len(self.in_a_row.n), self.in_a_row.n.sum()
        data = f"{count:,} group{'s' * (count != 1)}"
        if total > count:
            data += f", with {total:,.0f} observations in all"
        if dropped := self.data.dropped:
            data += f", after dropping {dropped:,} with a missing value"
        rows = self.model.rows(model_in_words(self.model.family, self.in_a_row))
        return Card("Ingredients", [*rows, *self._first_elicited(rows), ("data", data)])
