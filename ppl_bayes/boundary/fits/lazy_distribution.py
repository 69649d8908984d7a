"""A batch of distributions whose numbers are Dask-backed."""

from collections.abc import Callable, Hashable
from functools import cached_property
from operator import attrgetter, itemgetter, methodcaller
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ...laws.law import Law
from ...numerics import Array
from ..distributions.distribution import Distribution, JointDistribution
from ..distributions.finite import Finite
from ..inputs.kinds import Answer, Container, Hypothesis
from ..results.region import Region
from ..results.shown import Card
from .deferred import Deferred, LazyRegion, extended

if TYPE_CHECKING:
    import pandas as pd
    from arviz_plots import PlotCollection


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
        """Load the data, and give the whole batch in memory.

        >>> import xarray as xr
        >>> import ppl_bayes as pb
        >>> successes = xr.DataArray([3, 7], {"site": ["a", "b"]}).chunk(1)
        >>> fit = pb.BernoulliModel(pb.Beta(1, 1)).fit(n=10, successes=successes)
        >>> fit.posterior().compute().alpha.values
        array([4., 8.])
        """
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
        """Give a finite law's conditional law.

        ``event`` is a closed interval ``(a, b)``, or a set of values.

        >>> import xarray as xr
        >>> import ppl_bayes as pb
        >>> successes = xr.DataArray([3, 7], {"site": ["a", "b"]}).chunk(1)
        >>> fit = pb.BernoulliModel(pb.Finite([0.2, 0.5, 0.8])).fit(n=10, successes=successes)
        >>> fit.posterior().given({0.2, 0.8}).mode().values
        array([0.2, 0.8])
        """
        return LazyDistribution(self.deferred.then(Finite.given, event))

    def marginal(self, name: Hashable) -> "LazyDistribution":
        """Give the law of one named quantity of a joint law.

        ``name`` is that quantity's.

        >>> import xarray as xr
        >>> import ppl_bayes as pb
        >>> means = xr.DataArray([3.0, 7.0], {"site": ["a", "b"]}).chunk(1)
        >>> fit = pb.NormalModel("reference").fit(n=10, mean=means, sd=1)
        >>> fit.posterior().marginal("mu").mean().values
        array([3., 7.])
        """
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

    def pmf(self, x: Container) -> Answer:
        return self.deferred.at(Distribution.pmf, x)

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
        return extended(LazyRegion, self.deferred.then(of))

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
