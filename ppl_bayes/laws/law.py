"""What every law is: an immutable batch of distributions, with a density and draws."""

from typing import NoReturn

from numpy.random import Generator

from ..numerics import Array, Numbers, Shape
from ..numerics.batches import Batched
from ..numerics.text import brief


class Law(Batched):
    """The law of one quantity or of several together; with arrays as fields, a batch of laws.

    Methods take and give plain arrays, with the batch's axes last, and check nothing.

    >>> import numpy as np
    >>> import ppl_bayes as pb
    >>> float(pb.Gamma(1, 1).law.logpdf(np.float64(2)))
    -2.0
    """

    @property
    def method(self) -> str:
        """How its answers are found, in words for display."""
        return "exact"

    @property
    def mcse(self) -> Numbers:
        """The Monte Carlo error of its mean."""
        return 0.0

    def logpdf(self, x: Array) -> Array:
        """Give the log density, or the log mass where the law is discrete."""
        raise NotImplementedError

    def draw(self, shape: Shape, rng: Generator) -> Array:
        """Draw an array of this shape, whose last axes are the batch's."""
        raise NotImplementedError

    def p_value(self, x: Array) -> Array:
        """Give P(density ≤ density at x)."""
        raise NotImplementedError

    def centre(self) -> Array:
        """Give a point where the density is high, and can be evaluated."""
        raise NotImplementedError

    def __repr__(self) -> str:
        """Give the call that makes this law."""
        listed = (f"{k}={v if isinstance(v, Law) else brief(v)}" for k, v in self.fields.items())
        return f"{type(self).__name__}({', '.join(listed)})"


class NoPrior(ValueError):
    """A question needs a proper prior that can be drawn from, and there is none."""


class Improper(Law):
    """The reference prior, flat in the locations and in log sigma. It has no answer of its own."""

    def refuse(self, *_: object) -> NoReturn:
        """Say that the question needs a proper prior."""
        raise NoPrior(
            "This needs a proper prior, but the prior is 'reference', which is improper. Elicit "
            "one, or ask only about the posterior."
        )

    logpdf = draw = p_value = centre = refuse  # type: ignore[assignment]

    def __repr__(self) -> str:
        """Give the word that stands for it."""
        return "'reference'"
