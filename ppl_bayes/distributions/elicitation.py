"""From an interval of virtual certainty to hyperparameters, with no starting guess."""

from typing import Any

import numpy as np
from scipy import special

from ..inputs.labels import Labels
from ..inputs.rules import PROBABILITY, Rule, batch, require, single
from ..numerics import Array
from ..numerics.roots import root
from ..numerics.special import beta_tails, gamma_tails


def stated(
    lower: Any, upper: Any, certainty: float, rule: Rule, of: str = ""
) -> tuple[Array, Array, float, Labels | None]:
    """Check a stated interval. Gives its ends, the probability in each tail, and its labels."""
    names = f"{of}lower", f"{of}upper"
    (low, high), _, labels = batch(**{names[0]: (lower, rule), names[1]: (upper, rule)})
    message = f"{names[0]} must be below {names[1]}"
    require(low < high, message, "Did you swap them?", labels, lower=low, upper=high)
    return low, high, (1 - single("certainty", certainty, PROBABILITY)) / 2, labels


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
