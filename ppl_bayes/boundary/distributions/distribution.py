"""A distribution as users hold it: a plain law, with the labels of its batch."""

import re
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ...laws.foreign.external import as_prior
from ...laws.joint import Joint
from ...laws.law import Law
from ...laws.widening import obstacle, pieces, widened
from ...numerics import Array, Shape, quiet
from ...numerics.estimate import Estimate
from ...numerics.rules import COUNT, FACTOR, NUMBER, Unsure
from ...numerics.text import show
from ..inputs.arguments import (
    checked,
    generator,
    probability,
    single,
)
from ..inputs.containers import as_numbers
from ..inputs.kinds import Answer, Container, Foreign, Seed
from ..inputs.labels import Labels, dress, join
from ..results.region import Region, held_region
from ..results.result import table
from ..results.shown import Card
from .pointwise import Pointwise
from .pointwise import one_quantity as one_quantity
from .printed import batch_table, labels_of, one_table, slight_points

if TYPE_CHECKING:
    import pandas as pd
    from arviz_plots import PlotCollection

_HOLDERS: dict[type[Law], type["Distribution"]] = {}


class Distribution(Pointwise):
    """The distribution of one quantity; with array arguments, a batch of them.

    Its methods check their arguments, and give floats, arrays or labelled arrays to suit the batch.
    ``Distribution(law)`` gives them to a distribution from SciPy or PreliZ.

    Attributes
    ----------
    law
        The same law on plain arrays, with the batch's axes last.
    labels
        The names of the batch's axes and members, if it has any.

    Examples
    --------
    >>> import ppl_bayes as pb
    >>> isinstance(pb.BernoulliModel(pb.Beta(2, 8)).prior_predictive(n=10), pb.Distribution)
    True
    """

    statement: str = ""
    """What it was elicited from, in words, if it was."""
    about: str = ""
    """What it is the distribution of, if a fit or a model gave it."""

    def __init__(self, law: Law | Foreign, labels: Labels | None = None) -> None:
        if not isinstance(law, Law):
            labels = law.labels if isinstance(law, Distribution) else labels
            law = as_prior("law", law)
        vars(self).update(law=law, labels=labels)

    def __init_subclass__(cls, holds: type[Law] | None = None) -> None:
        """Note which plain law a class holds."""
        super().__init_subclass__()
        if holds:
            _HOLDERS[holds] = cls

    @quiet
    def mean(self) -> Answer:
        """Give the mean: ``inf`` where it is infinite, ``nan`` where it is undefined.

        >>> import ppl_bayes as pb
        >>> pb.Gamma(3, 2).mean()
        1.5
        """
        return self._answer(self._one.mean())

    @quiet
    def std(self) -> Answer:
        """Give the standard deviation: ``inf`` where it is infinite.

        >>> import ppl_bayes as pb
        >>> pb.Gamma(4, 2).std()
        1.0
        """
        return self._answer(self._one.std())

    @quiet
    def var(self) -> Answer:
        """Give the variance: ``inf`` where it is infinite.

        >>> import ppl_bayes as pb
        >>> pb.Normal(0, 3).var()
        9.0
        """
        std = self.std()
        return Estimate(std**2, 2 * std * std.mcse) if isinstance(std, Estimate) else std * std

    @quiet
    def median(self) -> Answer:
        """Give the median.

        >>> import ppl_bayes as pb
        >>> pb.Normal(3, 2).median()
        3.0
        """
        return self._answer(self._one.median())

    @quiet
    def mode(self) -> Answer:
        """Give the value of greatest density; the least of them where several tie.

        >>> import ppl_bayes as pb
        >>> pb.Beta(2, 4).mode()
        0.25
        """
        return self._answer(self._one.mode())

    @quiet
    def interval(self, prob: float = 0.95) -> Region:
        """Give the interval that leaves equal probability in each tail.

        Parameters
        ----------
        prob
            The probability that it holds.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> low, high = pb.Beta(1, 1).interval(0.5)
        >>> low, high
        (0.25, 0.75)
        """
        return held_region(
            self._one.interval(probability("prob", prob)), self.batch_shape, self.labels
        )

    @quiet
    def hpd(self, prob: float = 0.95) -> Region:
        """Give the highest-density region: the smallest set with at least this probability.

        It may have several pieces. Tied values enter together, and a point mass ranks above any
        density.

        Parameters
        ----------
        prob
            The probability that it holds.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> pb.Beta(0.5, 0.5).hpd(0.9)
        90% highest-density credible region: 0 to 0.422 and 0.578 to 1
        """
        plain = self._one.hpd(probability("prob", prob))
        slight = {} if self.batch_shape else slight_points(self._one, plain)
        return replace(held_region(plain, self.batch_shape, self.labels), slight=slight)

    @quiet
    def rvs(self, size: int | Shape | None = None, seed: Seed = None) -> Answer:
        """Draw values.

        Parameters
        ----------
        size
            How many draws of each member. Its axes come first.
        seed
            A whole number or a Generator; by default the draws are fresh.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> pb.Normal([0, 10], 1).rvs(5, seed=1).shape
        (5, 2)
        """
        sizes = () if size is None else size if isinstance(size, tuple) else (size,)
        shape = tuple(int(single("size", length, COUNT)) for length in sizes) + self.batch_shape
        draws = self.law.draw(shape, generator(seed))
        if self.labels and np.ndim(draws) > len(shape):
            return self.labels.wrap(draws, ("component",))
        return dress(draws, self.labels)

    @quiet
    def widen(self, factor: Container) -> "Distribution":
        """Give a prior of the same kind and median, with more spread.

        The distance between the quartiles is multiplied by ``factor``: on the logit scale for a
        bounded range, and on the log scale for a positive one. Where its kind cannot do both, as a
        half-normal cannot, the distribution is stretched about its median on that scale.

        A mixture widens each component, and keeps any point mass. A ``NormalGamma`` widens its
        gamma and multiplies ``tau0``. A ``Dirichlet`` divides its total by the factor's square,
        and is uniform once the total is down to the number of categories.

        Parameters
        ----------
        factor
            At least 1. An array gives a batch.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> pb.Beta(30, 70).widen(3)
        Beta(alpha=3.58982, beta=7.99331)
        """
        if why := obstacle(self.law):
            raise ValueError(
                f"widen needs a proper continuous prior, but {why}: it is {self.law!r}. State "
                "another prior."
            )
        factors, own = checked("factor", factor, FACTOR)
        shape, labels, (mine, places) = join(
            ("the prior", self.batch_shape, self.labels), ("factor", factors.shape, own)
        )
        law = self.law if mine is None else self.law.take(self.batch_shape, mine)
        factors = factors if places is None else factors.flat[places]
        return held(widened(law, dict.fromkeys(pieces(law), factors)).spread(shape), labels)

    @quiet
    def to_dataframe(self, prob: float = 0.95) -> "pd.DataFrame":
        """Give each member's mean, standard deviation and region; of labels, their masses.

        Parameters
        ----------
        prob
            The probability of each highest-density region.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> list(pb.Beta(2, 8).to_dataframe())
        ['mean', 'std', 'hpd_lower', 'hpd_upper', 'hpd_prob']
        """
        law = self._one
        if law.labelled:
            return table({f"P({value})": self.pdf(value) for value in labels_of(law)})
        region = self.hpd(prob)
        moments = {"mean": self._answer(law.mean() + 0.0), "std": self._answer(law.std() + 0.0)}
        return table(
            moments
            | {"hpd_lower": region.lower, "hpd_upper": region.upper, "hpd_prob": region.prob}
        )

    def plot(self, *args: object, **options: object) -> "PlotCollection":
        """Draw the density with its highest-density region, and give ArviZ's ``PlotCollection``.

        Parameters
        ----------
        data
            For one quantity, observations to draw it over.
        prob
            The probability of the shaded region.
        **options
            ``ax`` takes Matplotlib's axes or an earlier plot, and ``label`` names this one in their
            legend. For several quantities, ``names`` picks some, and ``kind="joint"`` gives the
            contours of two.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> first = pb.Beta(2, 8).plot(label="before")
        >>> both = pb.Beta(19, 31).plot(ax=first, label="after")
        """
        return super().plot(*args, **options)

    @property
    def _call(self) -> str:
        """The call that makes this law, if there is one."""
        return text if re.match(r"\w+\(|[{']", text := repr(self.law)) else ""

    @quiet
    def card(self) -> Card:
        law, shape, call = self.law, self.batch_shape, self._call
        notes = [] if call or law.method == "exact" else [f"Method: {law.method}."]
        try:
            card = batch_table(law, shape, self.labels) if shape else one_table(law)
        except Unsure as error:
            card, notes = Card(""), [f"It cannot be summarised. {error}"]
        if not shape:
            return card._replace(title=call or self.about or repr(law), notes=notes)
        title = f"{self.about or 'Distribution'} for a batch of shape {shape}"
        if call and not self.about:
            return card._replace(title=call, notes=notes)
        return card._replace(title=title, notes=[call] if call else notes)

    def __repr__(self) -> str:
        """Give the call that makes this law; for a batch, or where there is none, a summary."""
        return str(self.card()) if self.batch_shape or not self._call else self._call


class JointDistribution(Distribution, holds=Joint):
    """A law on vectors. Its summaries are those of each coordinate's marginal law."""

    law: Joint

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        """The names of a point's entries, in order."""
        return self.law.coordinates

    @quiet
    def marginal(self, name: Hashable) -> Distribution:
        """Give the distribution of the quantity that has this ``name``.

        >>> import ppl_bayes as pb
        >>> pb.Dirichlet({"yes": 3, "no": 1}).marginal("yes")
        Beta(alpha=3, beta=1)
        """
        if name not in self.law.names:
            listed = ", ".join(map(show, self.law.names))
            raise ValueError(f"name must be one of {listed}, but name={show(name)}. Pick one.")
        return held(self.law.marginal(name), self.labels)

    @quiet
    def _at(self, question: Callable[[Array], Array], x: Container) -> Answer:
        points, _ = checked("x", as_numbers("x", x), NUMBER)
        if points.shape[-1:] != (len(self.coordinates),):
            raise ValueError(
                f"x must list {', '.join(map(str, self.coordinates))} on its last axis, but its "
                f"shape is {points.shape}. For one of them, use .marginal(name)."
            )
        return dress(question(points), self.labels)

    def logpdf(self, x: Container) -> Answer:
        return self._at(self.law.logpdf, x)

    def p_value(self, x: Container) -> Answer:
        return self._at(self.law.p_value, x)

    @quiet
    def _each(self, summary: Callable[[Distribution], Answer]) -> Answer:
        columns = [summary(held(self.law.marginal(name))) for name in self.coordinates]
        values = np.stack(np.broadcast_arrays(*columns), axis=-1)
        return self.labels.wrap(values, ("component",)) if self.labels else values

    def mean(self) -> Answer:
        return self._each(Distribution.mean)

    def std(self) -> Answer:
        return self._each(Distribution.std)

    def median(self) -> Answer:
        return self._each(Distribution.median)

    def mode(self) -> Answer:
        return self._each(Distribution.mode)

    def ppf(self, q: Container) -> Answer:
        return self._each(lambda law: law.ppf(q))

    def interval(self, prob: float = 0.95) -> dict[Hashable, Region]:  # type: ignore[override]
        """Give each named quantity's equal-tailed interval.

        Parameters
        ----------
        prob
            The probability that it holds.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> pb.Dirichlet({"yes": 1, "no": 1}).interval(0.5)["yes"].upper
        0.75
        """
        return {name: self.marginal(name).interval(prob) for name in self.law.names}

    def hpd(self, prob: float = 0.95) -> dict[Hashable, Region]:  # type: ignore[override]
        """Give each named quantity's highest-density region.

        Parameters
        ----------
        prob
            The probability that it holds.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> pb.Dirichlet({"yes": 2, "no": 1}).hpd(0.75)["yes"].upper
        1.0
        """
        return {name: self.marginal(name).hpd(prob) for name in self.law.names}


def held(law: Law, labels: Labels | None = None, about: str = "") -> Distribution:
    """Give a plain law as users hold it: in the class that they would have made it with."""
    kind = next((_HOLDERS[kind] for kind in type(law).__mro__ if kind in _HOLDERS), Distribution)
    found = object.__new__(kind)
    Distribution.__init__(found, law, labels)
    vars(found).update(about=about)
    return found


def predicted(law: Law, labels: Labels | None = None) -> Distribution:
    """Give the same for the law of new observations."""
    return held(law, labels, "Predictive distribution")
