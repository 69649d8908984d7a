"""What exact and sampled fits of this library's models share."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from ..family import Discrepancy, Family, Summary, select
from ..formatting import brief
from ..inputs.labels import dress, join
from ..inputs.rules import PROBABILITY, require, single
from ..numerics import Array, Shape, quiet
from ..progress import progress_bar
from ..results import stack
from ..shown import Rows
from ..verbs.checks import Check, Checks, judge
from ..verbs.quantity import Known
from .data import Data
from .fit import Fit

if TYPE_CHECKING:
    import xarray as xr


class ModelFit(Fit):
    """One of this library's models, with data."""

    model: Family
    _given: Data  # as the user gave them
    _data: Data  # with one member for each of the fit's

    def __init__(self, model: Family, data: Data) -> None:
        shape: Shape = ()
        prior, labels, placed = model.prior, None, data
        if prior.batch_shape or data.shape:
            shape, labels, places = join(
                ("the prior", prior.batch_shape, prior._labels),
                ("the data", data.shape, data.labels),
            )
            placed = data.placed(shape, labels, places[1] if prior.batch_shape else None)
        self.__dict__.update(
            model=model, _given=data, _data=placed, batch_shape=shape, _labels=labels
        )

    @cached_property
    def _before(self) -> Known:
        return Known(self.model, self.model._prior)

    @property
    def n(self) -> Any:
        """The number of observations."""
        return dress(self._data.summary.n.astype(int), self._labels)

    def _observations(self, position: int) -> Array:
        columns = self._data.member(position).columns()
        return (
            super()._observations(position)
            if columns is None
            else self.model._as_given(columns["data"])
        )

    def _checks(self, of: str, checks: list[Check], level: float) -> Checks:
        return Checks(
            of, [c._dressed(self.batch_shape, self._labels) for c in checks], level, self._labels
        )

    @staticmethod
    def _judged(found: dict[str, Discrepancy], level: float) -> list[Check]:
        return [judge(name, each, level / len(found)) for name, each in found.items()]

    @quiet
    def check_model(self, level: float = 0.05) -> Checks:
        """Check whether the model could have given these data, whatever the prior.

        Each check locates a discrepancy in its law given the sufficient statistic. Without the
        observations, or with too few, it gives its reason and a p-value of nan.
        """
        level, model, data = single("level", level, PROBABILITY), self.model, self._data
        if found := model._summary_misfits(data.summary):
            return self._checks("model", self._judged(found, level), level)
        if (data.parts is None and model._checks_need_data) or 0 in self.batch_shape:
            lacking = Discrepancy.lacking("it needs the observations, not their summaries")
            return self._checks(
                "model", self._judged(dict.fromkeys(model._model_checks, lacking), level), level
            )

        def misfits(position: int) -> dict[str, Discrepancy]:
            one = data.member(position)
            return model._misfits(one.columns() or {}, one.summary)

        return self._one_by_one("model", misfits, level)

    def _one_by_one(
        self, of: str, find: Callable[[int], dict[str, Discrepancy]], level: float
    ) -> Checks:
        shape = self.batch_shape
        if not shape:
            return self._checks(of, self._judged(find(0), level), level)
        members = progress_bar(range(prod(shape)), f"Checking each {of}")
        # A batch keeps no reference laws, which would fill the memory.
        each = [[replace(c, reference=None) for c in self._judged(find(i), level)] for i in members]
        return self._checks(of, [stack(column, shape) for column in zip(*each, strict=True)], level)

    def _conflicts(self, prior: Any, s: Summary, invariant: bool) -> dict[str, Discrepancy]:
        return self.model._conflicts(prior, s, invariant)

    @quiet
    def check_prior(self, level: float = 0.05, invariant: bool = False) -> Checks:
        """Check whether the data are surprising under the prior (Evans and Moshonov, 2006).

        The p-value is M(m(T) ≤ m(t)), where m is the prior predictive of the sufficient statistic
        T. With ``invariant``, it does not depend on the scale of T (Evans and Jang, 2010).

        >>> import ppl_bayes as pb
        >>> pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=30).check_prior()
        Prior check: the prior conflicts with the data at level 0.05
          theta  p = 0.000684  FAILS
        """
        level = single("level", level, PROBABILITY)
        prior, s, shape = self.model._prior, self._data.summary, self.batch_shape
        if self.model._conflicts_in_batch:
            return self._checks(
                "prior", self._judged(self._conflicts(prior, s, invariant), level), level
            )
        return self._one_by_one(
            "prior",
            lambda i: self._conflicts(prior._take(shape, i), select(s, shape, i), invariant),
            level,
        )

    @property
    @quiet
    def log_marginal(self) -> Any:
        """Log m(x): the prior predictive density of the observations, in their order."""
        constant = self.model._log_constant(self._data.summary)
        message = "log_marginal needs the observations, as these summaries do not fix it"
        require(
            ~np.isnan(constant),
            message,
            "Fit the data themselves, or give every summary.",
            self._labels,
        )
        return dress(np.broadcast_to(self._log_evidence + constant, self.batch_shape), self._labels)

    @cached_property
    def _log_evidence(self) -> Array:
        return self.model._log_evidence(self.model._prior, self._data.summary)

    def _more(self, data: Any, options: dict[str, Any]) -> tuple[Family, Data]:
        """Give the model and all the data so far."""
        model = self.model._bound(data)
        dim, by, missing = (
            options.pop("dim", None),
            options.pop("by", None),
            options.pop("missing", "error"),
        )
        return model, self._given.plus(model, Data.read(model, data, dim, by, missing, options))

    def _draw_count(self, draws: int) -> int:
        return 4 * draws

    def _points(self, rng: np.random.Generator, draws: int) -> tuple[Array, "xr.Dataset | None"]:
        """Give posterior points with axes (chain, draw, ...), and any sampler's statistics."""
        raise NotImplementedError

    @quiet
    def to_datatree(
        self, groups: Collection[str] | None = None, draws: int = 1000, seed: Any = None
    ) -> "xr.DataTree":
        """Give ArviZ's DataTree, for its summaries, plots, LOO and sensitivity analysis.

        Parameters
        ----------
        groups
            Which of ``posterior``, ``prior``, ``log_prior``, ``observed_data``, ``log_likelihood``,
            ``posterior_predictive``, ``prior_predictive`` and ``sample_stats`` to hold. By default,
            all that the fit can give.
        draws
            An exact fit gives four chains of this many independent draws.
        seed
            By default the draws are the same on every call.
        """
        from .datatree import to_datatree

        return to_datatree(self, groups, draws, seed)

    def _predictive_plot(self) -> Callable[..., Any] | None:
        observed = not self.batch_shape and self._data.parts is not None and self.n > 0
        return self.plot_predictive if observed else None

    @quiet
    def plot_predictive(self, prob: float = 0.95, **options: Any) -> Any:
        """Draw the data against the posterior predictive, and give ArviZ's ``PlotCollection``."""
        from ..display.laws import plot_predictive

        return plot_predictive(self, prob, **options)

    def _ingredients(self) -> Rows:
        n = self._data.summary.n
        count = f"{n:,.0f}" if not self.batch_shape else brief(np.ravel(n), digits=16)
        count += " observation" + "s" * bool(np.any(n != 1))
        if dropped := self._given.dropped:
            count += f", after dropping {dropped:,} with a missing value"
        return [("model", self.model._words()), ("prior", repr(self.model._prior)), ("data", count)]

    def _remarks(self) -> list[str]:
        remark = (
            None if self.batch_shape else self.model._remark(self.model._prior, self._data.summary)
        )
        return [remark] if remark else []
