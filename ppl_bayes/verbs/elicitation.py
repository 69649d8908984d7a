"""From an interval of virtual certainty to hyperparameters, with no starting guess."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from ..laws.formulas.normal_gamma import NormalGamma
from ..numerics import Array
from ..numerics.roots import root
from ..numerics.special import beta_tails, gamma_tails


def gamma_between(lower: Array, upper: Array, tail: float) -> tuple[Array, Array]:
    """Give the shape and rate that leave ``tail`` on each side.

    The rate only scales both quantiles, so the shape is one root.
    """

    def excess(log_shape: Array) -> Array:
        shape = np.exp(log_shape)
        below = gamma_tails(special.gammainccinv(shape, tail) * (lower / upper), shape)[0]
        return np.log(below / tail)

    shape = np.exp(root(excess, *_bracket(np.log(upper / lower), tail)))
    return shape, special.gammainccinv(shape, tail) / upper


def beta_between(lower: Array, upper: Array, tail: float) -> tuple[Array, Array]:
    """Give the alpha and beta that leave ``tail`` on each side.

    For any alpha one beta gets the upper tail right, so alpha is one root.
    """
    flip = lower + upper > 1  # floating point is finer near 0
    low, high = np.where(flip, 1 - upper, lower), np.where(flip, 1 - lower, upper)

    def excess(log_alpha: Array) -> Array:
        alpha = np.exp(log_alpha)
        return np.log(beta_tails(low, alpha, special.btdtrib(alpha, 1 - tail, high))[0] / tail)

    alpha = np.exp(root(excess, *_bracket(special.logit(high) - special.logit(low), tail)))
    beta = special.btdtrib(alpha, 1 - tail, high)
    return np.where(flip, beta, alpha)[()], np.where(flip, alpha, beta)[()]


def _bracket(width: Array, tail: float) -> tuple[Array, Array]:
    """Bound the log of the first shape, from the interval's width on the log or logit scale.

    There the log density rises no faster than the shape, and for a large shape the law is normal,
    with a variance of one or two over it.
    """
    steep = np.log(-special.logit(tail) / width)
    normal = 2 * np.log(-2 * special.ndtri(tail) / width)
    return np.maximum(steep, normal - 1), np.maximum(normal, steep) + 3


def normal_between(lower: Array, upper: Array, tail: float) -> tuple[Array, Array]:
    """Give the mean and the standard deviation that leave ``tail`` on each side."""
    return (lower + upper) / 2, (lower - upper) / (2 * special.ndtri(tail))


def normal_gamma_between(
    mean: Sequence[Array], half_width: Sequence[Array], tail: float, exact: bool
) -> NormalGamma:
    """Give the prior for intervals on the mean and on the half-width of the measurements.

    The mean's interval has its probability on average if ``exact``, and else at the largest spread.
    """
    (m1, m2), (s1, s2), z = mean, half_width, -special.ndtri(tail)
    alpha0, beta0 = gamma_between((z / s2) ** 2, (z / s1) ** 2, tail)
    reach = -special.stdtrit(2 * alpha0, tail) * np.sqrt(beta0 / alpha0) if exact else s2
    return NormalGamma((m1 + m2) / 2, (m2 - m1) / (2 * reach), alpha0, beta0)
