"""Fits to Dask arrays, whose numbers are computed chunk by chunk when they are asked for."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, NoReturn, Self

import numpy as np

from ...numerics.functions import UserFunction
from ...updates.posterior import Known, Posterior
from ..distributions.distribution import Distribution
from ..inputs.discrepancies import Statistics, level_and_discrepancies
from ..inputs.kinds import Answer, Container, Hypothesis, Index, PsiLike, Seed
from ..results.checks import Checks
from ..results.decisions import Decision, Test
from ..results.evidence import Evidence, RelativeBelief
from ..results.result import columns_of
from ..results.shown import Card
from .chunked import Chunked, Members
from .deferred import Deferred, LazyRegion, LazyRelativeBelief, extended, lazy_result
from .exact import ExactFit
from .fit import Fit, not_one
from .lazy_distribution import LazyDistribution

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from arviz_plots import PlotCollection

    from ..display.report import Report
    from ..models.model import Model


class LazyFit(Fit):
    """A batch of exact fits whose numbers are Dask-backed.

    ``sel`` and indexing load only the members that they select. ``compute``, and whatever needs the
    whole batch at once, load it all.
    """

    model: "Model"
    _deferred: Deferred[ExactFit]

    @classmethod
    def of(
        cls,
        model: "Model",
        data: object,
        dim: str | None,
        missing: str,
        given: Mapping[str, object],
    ) -> Self:
        """Hold a call of ``fit`` whose input is chunked."""
        inputs = given if data is None else {"data": data, **given}
        source = Chunked.of(model, inputs, dim, missing)
        self = cls()
        vars(self).update(
            model=model,
            _deferred=Deferred(source, _itself),
            labels=source.labels,
            batch_shape=source.labels.shape,
        )
        return self

    def compute(self) -> ExactFit:
        """Load the data, and give the whole batch in memory.

        >>> import xarray as xr
        >>> import ppl_bayes as pb
        >>> successes = xr.DataArray([3, 7], {"site": ["a", "b"]}).chunk(1)
        >>> fit = pb.BernoulliModel(pb.Beta(1, 1)).fit(n=10, successes=successes)
        >>> fit.compute().batch_shape
        (2,)
        """
        return self._deferred.compute()

    def sel(self, **labels: object) -> ExactFit:
        """Load and fit some members alone, as in ``fit.sel(site="a")``.

        ``labels`` gives a label, or a list of them, for each of some dimensions.

        >>> import xarray as xr
        >>> import ppl_bayes as pb
        >>> successes = xr.DataArray([3, 7], {"site": ["a", "b"]}).chunk(1)
        >>> fit = pb.BernoulliModel(pb.Beta(1, 1)).fit(n=10, successes=successes)
        >>> fit.sel(site="a").posterior()
        Beta(alpha=4, beta=8)
        """
        source = self._deferred.source
        source.labels.select(labels)  # refuse a label that is not there
        return source.fit(source.arrays.sel(labels, drop=True).compute())

    def __getitem__(self, index: Index) -> ExactFit:
        """Do the same by position."""
        source = self._deferred.source
        return source.fit(source.arrays.isel(source.labels.places(index), drop=True).compute())

    def member(self, position: int) -> ExactFit:
        return self[tuple(map(int, np.unravel_index(position, self.batch_shape)))]

    @property
    def method(self) -> str:
        return self._deferred.probe.method

    @property
    def before(self) -> Posterior:
        return Known(self.model.family.space, self.model.prior.law)

    @property
    def after(self) -> Posterior:
        return self.compute().after

    @property
    def n(self) -> "xr.DataArray":
        """The number of observations."""
        return self._deferred.then(lambda fit: fit.n).array()

    @property
    def log_marginal(self) -> "xr.DataArray":
        """Log m(x): the prior predictive density of the observations, in their order."""
        return self._deferred.then(lambda fit: fit.log_marginal).array()

    def prior(self, psi: PsiLike = None) -> Distribution:
        if not self.model.prior.batch_shape:
            return self._deferred.probe.prior(psi)
        return LazyDistribution(self._deferred.then(ExactFit.prior, psi))

    def posterior(self, psi: PsiLike = None) -> Distribution:
        return LazyDistribution(self._deferred.then(ExactFit.posterior, psi))

    def predictive(self, n: float = 1) -> Distribution:
        """Give the law of a new sample's total or mean, or of one outcome among categories.

        ``n`` is the size of the sample.

        >>> import xarray as xr
        >>> import ppl_bayes as pb
        >>> successes = xr.DataArray([3, 7], {"site": ["a", "b"]}).chunk(1)
        >>> fit = pb.BernoulliModel(pb.Beta(1, 1)).fit(n=10, successes=successes)
        >>> fit.predictive(n=12).mean().values.round(6)
        array([4., 8.])
        """
        return LazyDistribution(self._deferred.then(ExactFit.predictive, n))

    def predict(self, g: UserFunction) -> Distribution:
        return LazyDistribution(self._deferred.then(ExactFit.predict, g))

    def _checks(self, deferred: Deferred[Checks]) -> Checks:
        def fields(checks: Checks) -> dict[tuple[Hashable, ...], Answer]:
            each = {
                (name, k): v for name, check in checks.items() for k, v in columns_of(check).items()
            }
            return each | {("passed",): checks.passed, ("mcse",): checks.mcse}

        found, probe = deferred.arrays(fields), deferred.probe
        each = {
            name: replace(
                check,
                method="chunk by chunk",
                reason=None,
                **{k: found[name, k] for k in columns_of(check)},
            )
            for name, check in probe.items()
        }
        return replace(probe, checks=each, passed=found["passed",], mcse=found["mcse",])

    def check_model(
        self, level: float | Statistics = 0.05, discrepancy: Statistics | None = None
    ) -> Checks:
        level, functions = level_and_discrepancies(level, discrepancy)
        return self._checks(self._deferred.then(lambda fit: fit.check_model(level, functions)))

    def check_prior(self, level: float = 0.05, invariant: bool = False) -> Checks:
        return self._checks(self._deferred.then(ExactFit.check_prior, level, invariant))

    def test(self, psi: PsiLike, hypothesis: Hypothesis, prob: float = 0.5) -> Test:
        return lazy_result(self._deferred.then(ExactFit.test, psi, hypothesis, prob))

    def decide(
        self,
        psi: PsiLike | list[PsiLike],
        loss: str | UserFunction = "quadratic",
        actions: Iterable[object] | None = None,
    ) -> Decision:
        if len(self._elements_of(psi)) > 1:
            return self.compute().decide(psi, loss, actions)
        listed = list(actions) if isinstance(actions, Iterator) else actions
        deferred = self._deferred.then(lambda fit: fit.decide(psi, loss, listed))
        if not isinstance(listed, Iterable):
            return lazy_result(deferred)
        numeric = all(isinstance(action, Real) for action in listed)
        return lazy_result(deferred, action=np.array(list(listed)).dtype if numeric else object)

    def evidence(self, psi: PsiLike | list[PsiLike], hypothesis: Hypothesis) -> Evidence:
        return lazy_result(self._deferred.then(ExactFit.evidence, psi, hypothesis))

    def relative_belief(self, psi: PsiLike = None) -> RelativeBelief:
        deferred = self._deferred.then(ExactFit.relative_belief, psi)
        plausible = extended(LazyRegion, deferred.then(lambda found: found.plausible))
        return extended(LazyRelativeBelief, deferred, plausible=plausible)

    def update(self, data: Container | None = None, **options: Container) -> ExactFit:
        """Load the data, and give the fit to all of it so far.

        ``data`` and ``options`` are the new data, as ``fit`` takes them.

        >>> import xarray as xr
        >>> import ppl_bayes as pb
        >>> successes = xr.DataArray([3, 7], {"site": ["a", "b"]}).chunk(1)
        >>> fit = pb.BernoulliModel(pb.Beta(1, 1)).fit(n=10, successes=successes)
        >>> fit.update(n=5, successes=successes.compute() - 2).sel(site="a").posterior()
        Beta(alpha=5, beta=12)
        """
        return self.compute().update(data, **options)

    def repair(self, level: float = 0.05) -> ExactFit:
        return self.compute().repair(level)

    def map(self) -> dict[Hashable, Answer]:
        return self._deferred.then(ExactFit.map).arrays(lambda found: found)

    def likelihood(self, values: Container) -> Answer:
        return self._deferred.at(ExactFit.likelihood, values)

    def plot_residuals(self, **options: object) -> NoReturn:
        """Refuse, as for any batch."""
        raise not_one("plot_residuals", self.batch_shape)

    def sample(self, *args: int, **options: object) -> NoReturn:
        """Refuse, as for any batch."""
        raise not_one("sample", self.batch_shape)

    def to_datatree(
        self, groups: Collection[str] | None = None, draws: int = 1000, seed: Seed = None
    ) -> "xr.DataTree":
        """Load the data, and give ArviZ's DataTree.

        ``groups`` names those to hold. There are four chains of ``draws``, which ``seed`` fixes.

        >>> import xarray as xr
        >>> import ppl_bayes as pb
        >>> successes = xr.DataArray([3, 7], {"site": ["a", "b"]}).chunk(1)
        >>> fit = pb.BernoulliModel(pb.Beta(1, 1)).fit(n=10, successes=successes)
        >>> fit.to_datatree(["posterior"], draws=50)["posterior"]["theta"].shape
        (4, 50, 2)
        """
        return self.compute().to_datatree(groups, draws, seed)

    def to_dataframe(self, prob: float = 0.95) -> "pd.DataFrame":
        return self.compute().to_dataframe(prob)

    def plot(  # type: ignore[override]
        self, psi: PsiLike | list[PsiLike] = None, prob: float = 0.95, **options: object
    ) -> "PlotCollection":
        return self.compute().plot(psi, prob, **options)

    def plot_predictive(self, prob: float = 0.95, **options: object) -> NoReturn:
        """Refuse, as for any batch."""
        raise not_one("plot_predictive", self.batch_shape)

    def report(
        self,
        *hypotheses: tuple[PsiLike, Hypothesis],
        prob: float = 0.95,
        level: float = 0.05,
        title: str | None = None,
    ) -> "Report":
        return self.compute().report(*hypotheses, prob=prob, level=level, title=title)

    def card(self) -> Card:
        rows = [("model", self.model.family.description), *self.model.prior_rows()]
        return Card(f"Lazy fit for a batch of shape {self.batch_shape}", rows)


def _itself(fit: ExactFit, members: Members) -> ExactFit:
    return fit
