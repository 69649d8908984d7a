"""What a family may supply as well, for a quicker update, a shorter call or a sharper check."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator

from ..laws.law import Law
from ..laws.univariate import Univariate
from ..numerics import Array, Numbers, scalar
from ..numerics.batches import Summary, rebuilt
from ..numerics.rules import SIZE, Rule
from ..numerics.text import percent
from .family import Family, Tensor
from .misfit.meanings import Meaning
from .misfit.pictures import Picture
from .parameters import Values
from .sample import Columns, Sample

type Given = Callable[[Values], Law]

type Words = str | Callable[[float], str]
"""Text, or what writes it from the check's threshold when it is first read. It must pickle."""


class Discrepancy(NamedTuple):
    """An observed statistic, and the law that it has if the ingredient being checked is right."""

    law: Law | None = None
    observed: Numbers = np.nan
    statistic: str = ""
    usable: Array | bool = True
    reason: str = "there are too few observations"
    """Why the check cannot be made where it is not usable."""
    note: str = ""
    """What the method assumes, if anything."""
    p_value: Numbers | None = None
    """The p-value, where it is not the law's own."""
    failed: int = 0
    """How many simulated replicates failed, and were left out."""
    given: Given | None = None
    """The statistic's law at values of the parameters, where ``law`` is its average."""
    finding: Words = ""
    """What was expected and what the data say, where the law and the statistic do not tell it."""
    advice: Words = ""
    """What to do if the check fails, with the call that comes next."""
    meaning: Meaning | None = None
    """What a model check's failure means, from which the finding and the advice are written."""
    among: tuple[Law, ...] = ()
    """Where ``law`` is whichever of several the data suit best: those, with the true one last."""
    picture: Picture | None = None
    """The data, drawn so as to show the fault."""

    @classmethod
    def lacking(cls, reason: str = "there are too few observations") -> "Discrepancy":
        """Stand in for a check that cannot be made."""
        return cls(usable=False, reason=reason)


class Summarised[S: Summary](Family[S]):
    """``fit`` takes summaries in place of the observations."""

    summaries: ClassVar[Mapping[str, Rule]]
    """Their names and rules. An extra column's name may be among them."""

    @abstractmethod
    def from_summaries(self, given: Mapping[str, Array]) -> S:
        """Make the summary from those that were given, which keep their rules and share a shape."""

    def merge(self, first: S, second: S) -> S:
        """Give the summary of two samples together. By default, statistics are sums."""
        return rebuilt(first, (a + b for a, b in zip(first, second, strict=True)))

    def summarize_batch(self, sample: Sample) -> S:
        return self.summarize(sample)

    def needed(self, given: Mapping[str, Array], *names: str) -> list[Array]:
        """Give some summaries that must be there."""
        if absent := [name for name in names if name not in given]:
            raise TypeError(
                f"The summaries must include {absent[0]}, but it was not given. This model takes "
                f"{', '.join(self.summaries)}."
            )
        return [given[name] for name in names]


class Conjugate[S: Summary, P: Law](Family[S]):
    """One kind of prior gives a posterior of its own kind, by a formula."""

    conjugate: ClassVar[type[Law]]

    @abstractmethod
    def update(self, prior: P, s: S) -> P:
        """Give the posterior."""

    @abstractmethod
    def averaged(self, prior: P, n: Array, rows: Array | None = None) -> Law:
        """Give ``sampling``, averaged over the prior."""

    def remark(self, prior: P, s: S) -> str | None:
        """Say something about one fit that a report should show."""
        return None


class Flat[S: Summary](Family[S]):
    """The reference prior gives a posterior by a formula."""

    @abstractmethod
    def reference(self, s: S) -> Law:
        """Give that posterior, or refuse data that leave it improper."""


class Parabolic[S: Summary](Family[S]):
    """The log likelihood of its one parameter is a parabola, whose top is 0."""

    @abstractmethod
    def parabola(self, s: S) -> tuple[Array, Array]:
        """Give its peak and its precision."""


class Conditioned[S: Summary](Family[S]):
    """Data can be drawn from their law given the sufficient statistic."""

    @abstractmethod
    def given_summary(self, columns: Columns, s: S, count: int, rng: Generator) -> Array:
        """Draw so many rows of cleaned observations, each with this data set's summary."""

    def conditioning(self, s: S) -> str:
        """Say how exact that law is."""
        return "given the sufficient statistic"


class Checked[S: Summary](Conditioned[S]):
    """Some discrepancies have a known law given the sufficient statistic."""

    model_checks: ClassVar[tuple[str, ...]]

    @abstractmethod
    def misfits(self, columns: Columns, s: S) -> dict[str, Discrepancy]:
        """Give one data set's discrepancies."""


class CheckedBySummary[S: Summary](Conditioned[S]):
    """The same, where the summary is enough."""

    @abstractmethod
    def summary_misfits(self, s: S) -> dict[str, Discrepancy]:
        """Give the discrepancies of a batch."""


class Sufficient[S: Summary](Family[S]):
    """What ``sampling`` gives the law of is a sufficient statistic."""

    @abstractmethod
    def conflicts(self, s: S, predictive: Callable[[Array], Law]) -> dict[str, Discrepancy]:
        """Locate the statistic in its prior law, which ``predictive`` gives for a size."""


class OneStatistic[S: Summary](Sufficient[S]):
    """An exponential family of one parameter, whose statistic is a total or a mean.

    Planning for it needs no simulation.
    """

    statistic_name: ClassVar[str]

    def statistic_of(self, s: S) -> str:
        """Name the statistic, as it suits these data."""
        return self.statistic_name

    size_rule: ClassVar[Rule] = SIZE

    @abstractmethod
    def statistic(self, s: S) -> tuple[Array, Array]:
        """Give a summary's statistic and size."""

    @abstractmethod
    def summary(self, t: Array, size: Array) -> S:
        """Give a summary with this statistic and size."""

    @abstractmethod
    def law_at(self, theta: Array, size: Array) -> Univariate:
        """Give the statistic's law at a value of the parameter."""

    @abstractmethod
    def information(self, theta: Array) -> Numbers:
        """Give one observation's Fisher information."""

    @abstractmethod
    def best(self, s: S) -> Array:
        """Give the value that fits the data best."""

    def estimate(self, s: S) -> Values:
        return {self.parameters[0].name: self.best(s)}

    def sampling(self, at: Values, n: Array, rows: Array | None = None) -> Univariate:
        return self.law_at(at[self.parameters[0].name], n)

    def observation(self, at: Values, columns: Columns) -> Univariate:
        return self.sampling(at, scalar(1))

    def summaries_at(self, t: Array, size: Array) -> S:
        """Give the batch of summaries for statistics and sizes that broadcast."""
        return self.summary(*np.broadcast_arrays(np.asarray(t, float), size))

    def draw_summaries(self, at: Values, n: Array, rng: Generator) -> S:
        shape = at[self.parameters[0].name].shape
        return self.summaries_at(self.sampling(at, n).draw(shape, rng), n)

    def redraw(self, at: Values, s: S, columns: Columns | None, rng: Generator) -> S:
        return self.draw_summaries(at, self.statistic(s)[1], rng)

    def conflicts(self, s: S, predictive: Callable[[Array], Law]) -> dict[str, Discrepancy]:
        t, size = self.statistic(s)
        usable = size > 0
        t, size = np.where(usable, t, 1.0)[()], np.where(usable, size, 1.0)[()]
        given = partial(self.sampling, n=size)
        found = Discrepancy(predictive(size), t, self.statistic_of(s), usable, given=given)
        return {self.parameters[0].name: found}


def weighing(estimate: str, weight: Array) -> str:
    """Say how a posterior mean divides its weight."""
    return (
        f"The posterior mean gives a weight of {percent(float(weight))} to {estimate}, and the "
        "rest to the prior mean."
    )


def pymc_power(exponent: Tensor, log_base: Tensor) -> Tensor:
    """Give log(base^exponent), with 0^0 = 1. Unlike in xlogy, PyTensor can simplify the log."""
    import pytensor.tensor as pt

    return pt.switch(pt.eq(exponent, 0), 0.0, exponent * log_base)
