"""What families share whose errors are normal around a linear function, with unknown spread."""

from abc import abstractmethod
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from scipy import special

from ..numerics import Array
from ..numerics.batches import Summary
from ..numerics.rules import require
from ..numerics.special import LOG_2PI, log_rate_power, rate_kernel
from .capabilities import Checked, Flat


class Triangle(NamedTuple):
    """The R factor of [design, response], which holds all that the normal equations would.

    Its last column is Qᵀy, and its last entry is the root of the residual sum of squares.
    """

    n: Array
    r: Array

    @property
    def squares(self) -> Array:
        """The residual sum of squares, if the design has full rank."""
        return self.r[..., -1, -1] ** 2


class Reduced(NamedTuple):
    """A design and a response on a basis of the design's span, and the residual sum of squares."""

    design: Array
    response: Array
    squares: Array


class NormalErrors[S: Summary](Flat[S], Checked[S]):
    """The first parameter is the locations, and the second is ``SIGMA``.

    Under normal priors the locations integrate out by a formula, however many they are.
    """

    @abstractmethod
    def least_squares(self, s: S) -> Triangle:
        """Give the summary as a least-squares problem."""

    @abstractmethod
    def reduced(self, s: S) -> Reduced:
        """Give the same on the design's span."""

    @abstractmethod
    def moved(self, s: S, name: Hashable, by: Array) -> S:
        """Give the summary of the data that the same errors give with one location raised."""

    def log_constant(self, s: S) -> Array:
        squares = self.least_squares(s).squares
        return np.where(squares > 0, log_rate_power(s.n / 2, squares / 2), 0.0) - s.n / 2 * LOG_2PI


def normal_log_likelihood(n: Array, squares: Array, misfit: Array, precision: Array) -> Array:
    """Give the log likelihood, measured from its top where the sum of squares is not 0.

    ``misfit`` is what the locations add to the least sum of squares.
    """
    own = rate_kernel(precision, n / 2, squares / 2)
    if not np.all(squares > 0):
        own = np.where(squares > 0, own, special.xlogy(n / 2, precision))
    return own - np.where(misfit > 0, precision * misfit / 2, 0.0)


def require_spread(n: Array, terms: int, squares: Array) -> None:
    """Refuse data that leave the reference posterior improper."""
    message = (
        f"The reference prior gives a proper posterior only with {terms + 1} or more observations "
        "that do not fit perfectly"
    )
    require((n > terms) & (squares > 0), message, "Add data, or use a proper prior.", n=n)
