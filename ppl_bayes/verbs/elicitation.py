"""From stated quantiles or moments to hyperparameters, with no starting guess."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from ..laws.formulas.continuous import Normal
from ..laws.formulas.normal_gamma import NormalGamma
from ..laws.univariate import Univariate
from ..numerics import Array, Function, Numbers
from ..numerics.roots import root
from ..numerics.rules import require
from ..numerics.special import beta_tails, gamma_tails


def gamma_between(lower: Array, upper: Array, below: float, beyond: float) -> tuple[Array, Array]:
    """Give the shape and rate that leave these tails.

    The rate only scales both quantiles, so the shape is one root.
    """

    def excess(log_shape: Array) -> Array:
        shape = np.exp(log_shape)
        found = gamma_tails(special.gammainccinv(shape, beyond) * (lower / upper), shape)[0]
        return np.log(found / below)

    shape = _solved(excess, np.log(upper / lower), below, beyond)
    return shape, special.gammainccinv(shape, beyond) / upper


def beta_between(lower: Array, upper: Array, below: float, beyond: float) -> tuple[Array, Array]:
    """Give the alpha and beta that leave these tails.

    For any alpha one beta gets the upper tail right, so alpha is one root.
    """
    flip = lower + upper > 1  # floating point is finer near 0
    low, high = np.where(flip, 1 - upper, lower), np.where(flip, 1 - lower, upper)
    left, right = np.where(flip, beyond, below), np.where(flip, below, beyond)

    def excess(log_alpha: Array) -> Array:
        alpha = np.exp(log_alpha)
        return np.log(beta_tails(low, alpha, special.btdtrib(alpha, 1 - right, high))[0] / left)

    alpha = _solved(excess, special.logit(high) - special.logit(low), left, right)
    beta = special.btdtrib(alpha, 1 - right, high)
    return np.where(flip, beta, alpha)[()], np.where(flip, alpha, beta)[()]


def _solved(excess: Function, width: Array, below: Numbers, beyond: Numbers) -> Array:
    """Find the first shape, whose log is bounded by the interval's width on the log or logit scale.

    There the log density rises no faster than the shape, and for a large shape the law is normal,
    with a variance of one or two over it.
    """
    steep = np.log((np.log1p(-beyond) - np.log(below)) / width)
    normal = 2 * np.log(-(special.ndtri(below) + special.ndtri(beyond)) / width)
    least = np.where(normal > 10, normal - 1, steep)
    found = root(excess, np.maximum(steep, least), np.maximum(normal, steep) + 3)
    message = "The stated quantiles must be within reach of floating point, but they are not"
    require(np.abs(excess(found)) < 1e-3, message, "State less extreme ones.")
    return np.exp(found)


def normal_between(lower: Array, upper: Array, below: float, beyond: float) -> tuple[Array, Array]:
    """Give the mean and the standard deviation that leave these tails."""
    left, right = special.ndtri(below), special.ndtri(beyond)
    share = left / (left + right)
    return (1 - share) * lower + share * upper, (lower - upper) / (left + right)


def normal_matching(mean: Array, sd: Array) -> tuple[Array, Array]:
    """Give a normal law's arguments, which are these."""
    return mean, sd


def gamma_matching(mean: Array, sd: Array) -> tuple[Array, Array]:
    """Give the shape and the rate."""
    return (mean / sd) ** 2, mean / sd / sd


def beta_matching(mean: Array, sd: Array) -> tuple[Array, Array]:
    """Give alpha and beta."""
    total = mean * (1 - mean) / sd**2 - 1
    message = "A beta's sd must be below sqrt(mean * (1 - mean))"
    require(total > 0, message, "State a smaller sd.", mean=mean, sd=sd)
    return mean * total, (1 - mean) * total


def nearest(start: Univariate, levels: Array, values: Array) -> tuple[Univariate, float]:
    """Give the law of the same kind whose cdf is nearest to some levels, and its greatest miss."""
    from scipy import optimize

    def moved(step: Array) -> Univariate:
        """Shift it by about ``step[0]`` standard deviations, and rescale it."""
        if isinstance(start, Normal):
            return Normal(start.mu + step[0] * start.sigma, start.sigma * np.exp(step[1]))
        first, second = start.fields.values()
        shift = step[0] * start.linked(start.link).bulk()[1]
        arguments = first * np.exp(step[1]), second * np.exp(step[1] - shift)
        return replace(start, **dict(zip(start.fields, arguments, strict=True)))

    def misses(step: Array) -> Array:
        return moved(step).tails(values)[0] - levels

    starts = np.array([[0, 0], [-1, 1], [1, 1], [0, -1.0]])
    runs = [optimize.least_squares(misses, x, xtol=1e-13, ftol=1e-13, gtol=1e-13) for x in starts]
    best = min(runs, key=lambda run: run.cost)
    return moved(best.x), float(np.abs(best.fun).max())


def normal_gamma_between(
    mean: Sequence[Array], half_width: Sequence[Array], tail: float, exact: bool
) -> NormalGamma:
    """Give the prior for intervals on the mean and on the half-width of the measurements.

    The mean's interval has its probability on average if ``exact``, and else at the largest spread.
    """
    (m1, m2), (s1, s2), z = mean, half_width, -special.ndtri(tail)
    alpha0, beta0 = gamma_between((z / s2) ** 2, (z / s1) ** 2, tail, tail)
    reach = -special.stdtrit(2 * alpha0, tail) * np.sqrt(beta0 / alpha0) if exact else s2
    return NormalGamma((m1 + m2) / 2, (m2 - m1) / (2 * reach), alpha0, beta0)
