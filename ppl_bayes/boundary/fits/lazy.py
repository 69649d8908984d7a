"""Fits to Dask arrays, whose numbers are computed chunk by chunk when they are asked for."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from operator import attrgetter, itemgetter, methodcaller
from typing import TYPE_CHECKING, Any, NoReturn, Self, cast

import numpy as np
from numpy.typing import DTypeLike

from ...laws.law import Law
from ...numerics import Array
from ...numerics.functions import Portable, UserFunction
from ...updates.posterior import Known, Posterior
from ..distributions.distribution import Distribution, JointDistribution
from ..distributions.priors import Finite
from ..inputs.kinds import Answer, Container, Hypothesis, Index, PsiLike, Seed
from ..results.checks import Checks
from ..results.decisions import Decision, Test
from ..results.evidence import Evidence, RelativeBelief
from ..results.region import Region
from ..results.result import Result, columns_of, with_columns
from ..results.shown import Card
from .chunked import Chunked, Members, narrowed
from .exact import ExactFit
from .fit import Fit, not_one

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from arviz_plots import PlotCollection

    from ..display.report import Report
    from ..models.model import Model


_TYPES: dict[str, DTypeLike] = {"passed": object, "bound": object}
"""The fields whose type the probe cannot show, as it has no data."""


@dataclass(frozen=True, eq=False)
class Deferred[T](Portable):
    """Something that can be made from the fit of any members of a chunked batch."""

    source: Chunked
    make: Callable[[ExactFit, Members], T]
    recomputed = ("probe",)

    def then[U](self, step: Callable[..., U], *arguments: object) -> "Deferred[U]":
        """Take a further step, whose labelled arguments are narrowed to the members at hand."""
        source, make = self.source, self.make
        placed = [source.placed(argument) for argument in arguments]

        def further(fit: ExactFit, members: Members) -> U:
            return step(make(fit, members), *(narrowed(each, members) for each in placed))

        return Deferred(source, further)

    @cached_property
    def probe(self) -> T:
        """What it is for one member with no data, which also finds bad arguments at once."""
        return self.make(self.source.probe, dict.fromkeys(self.source.dims, 0))

    def compute(self) -> T:
        """Load the whole batch, and make it."""
        return self.make(self.source.fit(self.source.arrays.compute()), {})

    def at(self, step: Callable[..., Answer], x: object, pairs: bool = True) -> "xr.DataArray":
        """Give the answers to a question at some points, as a Dask-backed array."""
        return self.then(step, self.source.points(x, pairs)).array()

    def arrays(
        self, fields: Callable[[T], Mapping[Any, Answer]], **types: DTypeLike
    ) -> "dict[Any, xr.DataArray]":
        """Give some of its numbers as Dask-backed arrays, which are computed together."""
        make, names = self.make, list(fields(self.probe))
        dtypes = [(_TYPES | types).get(np.ravel(name)[-1]) for name in names]
        found = self.source.ask(
            lambda fit, members: list(fields(make(fit, members)).values()), dtypes
        )
        return dict(zip(names, found, strict=True))

    def array(self) -> "xr.DataArray":
        """Give it as a Dask-backed array, where it is an array."""
        return self.arrays(lambda found: {"value": found})["value"]


def _result[R: Result](deferred: Deferred[R], **types: DTypeLike) -> R:
    return with_columns(deferred.probe, deferred.arrays(columns_of, **types))


def _extended[R: Result](kind: type[R], deferred: Deferred[Any], **more: object) -> R:
    return kind(**vars(_result(deferred)) | more, deferred=deferred)  # type: ignore[call-arg]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LazyRegion(Region):
    """A batch of regions whose ends are Dask-backed. Their pieces load the whole batch."""

    deferred: Deferred[Region]

    @property
    def intervals(self) -> list[tuple[Answer, Answer]]:
        return self.deferred.compute().intervals

    @property
    def values(self) -> Answer:
        return self.deferred.then(attrgetter("values")).array()

    def contains(self, x: Container) -> Answer:
        return self.deferred.at(Region.contains, x)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LazyRelativeBelief(RelativeBelief):
    """Relative belief whose numbers are Dask-backed."""

    deferred: Deferred[RelativeBelief]

    def region(self, prob: float = 0.95) -> Region:
        return _extended(LazyRegion, self.deferred.then(RelativeBelief.region, prob))

    def ratio(self, x: Container) -> Answer:
        return self.deferred.at(RelativeBelief.ratio, x)


class _LazyArgument:
    """One of a lazy distribution's arguments, if its kind has it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, holder: "LazyDistribution | None", owner: type) -> Answer:
        return self if holder is None else holder.deferred.then(attrgetter(self.name)).array()


class LazyDistribution(Distribution):
    """A batch of laws whose numbers are Dask-backed. Draws, plots and tables load it all."""

    deferred: Deferred[Any]
    alpha, beta, mu, sigma, shape, rate = (_LazyArgument() for _ in range(6))
    mu0, tau0, alpha0, beta0, weights = (_LazyArgument() for _ in range(5))

    def __init__(self, deferred: Deferred[Distribution]) -> None:
        vars(self).update(deferred=deferred, labels=deferred.source.labels)
        _ = deferred.probe  # refuse a bad psi now

    def compute(self) -> Distribution:
        """Load the data, and give the whole batch in memory."""
        return self.deferred.compute()

    @cached_property
    def law(self) -> Law:  # type: ignore[override]
        return self.compute().law

    @property
    def method(self) -> str:
        return self.deferred.probe.method

    @property
    def mcse(self) -> Answer:
        return (
            self.deferred.then(attrgetter("mcse")).array()
            if np.any(self.deferred.probe.mcse)
            else 0.0
        )

    @property
    def values(self) -> Array:
        """The listed values of a finite law."""
        return self.deferred.probe.values

    @property
    def components(self) -> "tuple[Distribution, ...]":
        """The components of a mixture."""
        each = self.deferred.then(attrgetter("components"))
        return tuple(LazyDistribution(each.then(itemgetter(i))) for i in range(len(each.probe)))

    def given(self, event: Hypothesis) -> "LazyDistribution":
        """Give a finite law's conditional law."""
        return LazyDistribution(self.deferred.then(Finite.given, event))

    def marginal(self, name: Hashable) -> "LazyDistribution":
        """Give the law of one named quantity of a joint law."""
        return LazyDistribution(self.deferred.then(lambda law: law.marginal(name)))

    def widen(self, factor: Container) -> Distribution:
        return self.compute().widen(factor)

    def _at(self, question: str, x: Container) -> Answer:
        if isinstance(self.deferred.probe, JointDistribution):  # x is one point, of several entries
            return self.deferred.then(methodcaller(question, x)).array()
        return self.deferred.at(getattr(Distribution, question), x)

    def logpdf(self, x: Container) -> Answer:
        return self._at("logpdf", x)

    def p_value(self, x: Container) -> Answer:
        return self._at("p_value", x)

    def cdf(self, x: Container) -> Answer:
        return self.deferred.at(Distribution.cdf, x)

    def sf(self, x: Container) -> Answer:
        return self.deferred.at(Distribution.sf, x)

    def ppf(self, q: Container) -> Answer:
        return self.deferred.at(lambda law, q: law.ppf(q), q, pairs=False)

    def prob(self, event: Hypothesis) -> Answer:
        if isinstance(event, tuple):
            return self.deferred.at(Distribution.prob, event)
        return self.deferred.then(Distribution.prob, event).array()

    def mean(self) -> Answer:
        return self.deferred.then(lambda law: law.mean()).array()

    def std(self) -> Answer:
        return self.deferred.then(lambda law: law.std()).array()

    def median(self) -> Answer:
        return self.deferred.then(lambda law: law.median()).array()

    def mode(self) -> Answer:
        return self.deferred.then(lambda law: law.mode()).array()

    def _regions(self, of: Callable[[Distribution], Region]) -> Region:
        if isinstance(probe := self.deferred.probe, JointDistribution):
            regions = {name: self.marginal(name)._regions(of) for name in probe.law.names}
            return cast("Region", regions)  # as a joint law gives them
        return _extended(LazyRegion, self.deferred.then(of))

    def interval(self, prob: float = 0.95) -> Region:
        return self._regions(lambda law: law.interval(prob))

    def hpd(self, prob: float = 0.95) -> Region:
        return self._regions(lambda law: law.hpd(prob))

    def to_dataframe(self, prob: float = 0.95) -> "pd.DataFrame":
        return self.compute().to_dataframe(prob)

    def plot(self, *args: object, **options: object) -> "PlotCollection":
        return self.compute().plot(*args, **options)

    def card(self) -> Card:
        return Card(repr(self))

    def __repr__(self) -> str:
        """Describe it without computing it."""
        return f"Lazy {type(self.deferred.probe).__name__} for a batch of shape {self.batch_shape}"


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
        """Load the data, and give the whole batch in memory."""
        return self._deferred.compute()

    def sel(self, **labels: object) -> ExactFit:
        """Load and fit some members alone, as in ``fit.sel(site="a")``."""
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
        """Give the law of a new sample's total or mean, or of one outcome among categories."""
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

    def check_model(self, level: float = 0.05) -> Checks:
        return self._checks(self._deferred.then(ExactFit.check_model, level))

    def check_prior(self, level: float = 0.05, invariant: bool = False) -> Checks:
        return self._checks(self._deferred.then(ExactFit.check_prior, level, invariant))

    def test(self, psi: PsiLike, hypothesis: Hypothesis) -> Test:
        return _result(self._deferred.then(ExactFit.test, psi, hypothesis))

    def decide(
        self,
        psi: PsiLike,
        loss: str | UserFunction = "quadratic",
        actions: Iterable[object] | None = None,
    ) -> Decision:
        listed = list(actions) if isinstance(actions, Iterator) else actions
        deferred = self._deferred.then(lambda fit: fit.decide(psi, loss, listed))
        if not isinstance(listed, Iterable):
            return _result(deferred)
        numeric = all(isinstance(action, Real) for action in listed)
        return _result(deferred, action=np.array(list(listed)).dtype if numeric else object)

    def evidence(self, psi: PsiLike | list[PsiLike], hypothesis: Hypothesis) -> Evidence:
        return _result(self._deferred.then(ExactFit.evidence, psi, hypothesis))

    def relative_belief(self, psi: PsiLike = None) -> RelativeBelief:
        deferred = self._deferred.then(ExactFit.relative_belief, psi)
        plausible = _extended(LazyRegion, deferred.then(lambda found: found.plausible))
        return _extended(LazyRelativeBelief, deferred, plausible=plausible)

    def update(self, data: Container | None = None, **options: Container) -> ExactFit:
        """Load the data, and give the fit to all of it so far."""
        return self.compute().update(data, **options)

    def repair(self, level: float = 0.05) -> ExactFit:
        """Load the data, and repair the prior of each member that fails; see ``Fit.repair``."""
        return self.compute().repair(level)

    def sample(self, *args: int, **options: object) -> NoReturn:
        """Refuse, as for any batch."""
        raise not_one("sample", self.batch_shape)

    def to_datatree(
        self, groups: Collection[str] | None = None, draws: int = 1000, seed: Seed = None
    ) -> "xr.DataTree":
        """Load the data, and give ArviZ's DataTree."""
        return self.compute().to_datatree(groups, draws, seed)

    def to_dataframe(self, prob: float = 0.95) -> "pd.DataFrame":
        return self.compute().to_dataframe(prob)

    def plot(self, *args: object, **options: object) -> "PlotCollection":
        return self.compute().plot(*args, **options)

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
