"""What a distribution says at given points: densities, tails, quantiles and probabilities."""

from collections.abc import Callable, Set
from typing import cast

import numpy as np

from ...laws.draws.heavy_tails import Unresolved
from ...laws.joint import Joint
from ...laws.law import Improper, Law
from ...laws.univariate import Univariate
from ...numerics import Array, Numbers, Shape, quiet
from ...numerics.estimate import Estimate
from ...numerics.rules import SHARE, Unsure
from ...numerics.text import show
from ..inputs.arguments import (
    batch,
    read_event,
    read_points,
    require_plain_meaning,
)
from ..inputs.kinds import Answer, Container, Hypothesis
from ..inputs.labels import Labels, Points, dress
from ..results.shown import Plotted, Unchanging


class Pointwise(Plotted, Unchanging):
    """A plain law with the labels of its batch, which are matched with those of the points."""

    law: Law
    labels: Labels | None

    @property
    def batch_shape(self) -> Shape:
        """The batch's shape, which is ``()`` for one law."""
        return self.labels.shape if self.labels else self.law.batch_shape

    @property
    def method(self) -> str:
        """How its answers are found."""
        return self.law.method

    @property
    @quiet
    def mcse(self) -> Answer:
        """The Monte Carlo error of its mean. Each simulated number has its own ``.mcse`` too."""
        return self.law.mcse

    @property
    def _one(self) -> Univariate:
        return one_quantity(self.law)

    def _answer(self, found: object) -> Answer:
        if isinstance(found, Unresolved):
            raise Unsure(
                f"The draws give no such number: {found.reason}. Ask for a median or an interval."
            )
        if self.batch_shape and np.shape(cast("Array", found)) != self.batch_shape:
            found = np.broadcast_to(cast("Array", found), self.batch_shape)
        return dress(found, self.labels)

    @quiet
    def _ask(self, question: Callable[..., Numbers], points: Points, pairs: bool = True) -> Answer:
        """Put a question to the plain law, matching the points' labels with the batch's."""
        values, labels = points.against(self.batch_shape, self.labels, pairs)
        if pairs:  # and so they are values, not probabilities
            for x in values:
                self._one.extend_to(np.asarray(x))
        return dress(question(self._one, *values), labels)

    def _points(self, x: Container) -> Points:
        return read_points(x, self._one.labelled)

    def logpdf(self, x: Container) -> Answer:
        """Give the log density at x, or the log mass where it is discrete.

        >>> import ppl_bayes as pb
        >>> round(pb.Gamma(1, 1).logpdf(3), 6)
        -3.0
        """
        return self._ask(lambda law, x: law.logpdf(x), self._points(x))

    @quiet
    def pdf(self, x: Container) -> Answer:
        """Give the density at x, or the mass where it is discrete.

        >>> import ppl_bayes as pb
        >>> round(pb.Beta(2, 1).pdf(0.25), 6)
        0.5
        """
        if isinstance(log := self.logpdf(x), Estimate):
            return Estimate(np.exp(log), np.nan_to_num(np.exp(log) * log.mcse))
        return float(np.exp(log)) if isinstance(log, float) else np.exp(log)

    def pmf(self, x: Container) -> Answer:
        """Give P(X = x), for a distribution that has point masses.

        >>> import ppl_bayes as pb
        >>> round(pb.BernoulliModel(pb.Beta(1, 1)).prior_predictive(n=3).pmf(2), 6)
        0.25
        """
        atoms, _, line = (law := self._one).parts()
        if not (atoms or law.integer):
            raise TypeError(
                f"pmf needs a distribution with point masses, but {law!r} is continuous. Use pdf."
            )
        if law.integer or not line:
            return self.pdf(x)
        return self._ask(lambda law, x: law.between(x, x), self._points(x))

    @quiet
    def logpmf(self, x: Container) -> Answer:
        """Give log P(X = x), which does not underflow where the distribution is discrete.

        >>> import ppl_bayes as pb
        >>> pb.Finite([1, 2], [1, 0]).logpmf([1, 2])
        array([  0., -inf])
        """
        mass = self.pmf(x)
        if self._one.integer or not self._one.parts().line:
            return self.logpdf(x)
        return float(np.log(mass)) if isinstance(mass, float) else np.log(mass)

    def p_value(self, x: Container) -> Answer:
        """Give P(density ≤ density at x). It is small where x is surprising.

        Of a posterior, this is the Bayesian p-value for the hypothesis that the parameter is x: one
        minus the probability of the smallest highest-density region that holds x.

        >>> import ppl_bayes as pb
        >>> fit = pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17)
        >>> round(fit.posterior("theta").p_value(0.5), 3)
        0.077
        """
        return self._ask(lambda law, x: law.p_value(x), self._points(x))

    def cdf(self, x: Container) -> Answer:
        """Give P(X ≤ x).

        >>> import ppl_bayes as pb
        >>> round(pb.Beta(2, 1).cdf(0.5), 6)
        0.25
        """
        return self._ask(lambda law, x: law.tails(x)[0], self._points(x))

    def sf(self, x: Container) -> Answer:
        """Give P(X > x), which keeps its digits far in the tail.

        >>> import ppl_bayes as pb
        >>> round(pb.Normal(0, 1).sf(1.96), 4)
        0.025
        """
        return self._ask(lambda law, x: law.tails(x)[1], self._points(x))

    def ppf(self, q: Container) -> Answer:
        """Give the least x with P(X ≤ x) ≥ q.

        >>> import ppl_bayes as pb
        >>> round(pb.Normal(0, 1).ppf(0.975), 3)
        1.96
        """

        def quantile(law: Univariate, q: Array) -> Array:
            inner = (q > 0) & (q < 1)
            if inner.all():
                return law.ppf(q)
            lower, upper = law.support
            return np.where(inner, law.ppf(np.where(inner, q, 0.5)), np.where(q > 0, upper, lower))

        return self._ask(quantile, batch(q=(q, SHARE)), pairs=False)

    @quiet
    def prob(self, event: Hypothesis) -> Answer:
        """Give the probability of an ``event``: a closed interval ``(a, b)``, or a set of values.

        >>> import ppl_bayes as pb
        >>> round(pb.Normal(0, 1).prob((-1, 1)), 3)
        0.683
        """
        require_plain_meaning(event, self._one)
        if isinstance(event, Set | range):
            return self._answer(read_event(event)[0].prob(self._one))
        if not (isinstance(event, list | tuple | np.ndarray) and np.iterable(event)):
            raise TypeError(
                f"event must be a pair (lower, upper) or a set, but event={show(event)}. For one "
                "value, use pdf or a set."
            )
        found, shape, labels = read_event(tuple(event))
        ends = Points([found.lower, found.upper], shape, labels)
        return self._ask(lambda law, a, b: law.between(a, b), ends)


def one_quantity(law: Law) -> Univariate:
    """Refuse a law that is improper, or is of several quantities."""
    if isinstance(law, Improper):
        law.refuse()
    if isinstance(law, Joint):
        raise TypeError(
            f"This needs one quantity, but the distribution has "
            f"{', '.join(map(show, law.names))}. Use .marginal(name), or fit.posterior(name)."
        )
    return cast("Univariate", law)
