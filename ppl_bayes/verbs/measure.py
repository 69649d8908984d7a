"""What exact and simulated beliefs share: the numbers that they give, and what they refuse."""

from typing import Literal, NamedTuple, Self

import numpy as np

from ..laws.draws.draws import Simulated
from ..laws.univariate import Univariate
from ..numerics import Array, Numbers
from ..numerics.estimate import Estimate, mcse_of
from ..numerics.rules import require
from ..numerics.text import show, span

PLAUSIBLE = "plausible region"
CREDIBLE = "relative-belief region"
_NO_EVIDENCE = "No data could be evidence for it."

type Bound = Literal["upper", "lower"] | None


class Measure(NamedTuple):
    """The evidence on one hypothesis.

    ``bound`` says which limit the numbers are, if they are not estimates, and ``mcse`` is the
    ratio's error. ``mass`` is the posterior probability of a point that has one.
    """

    log_ratio: Numbers
    strength: Numbers
    bayes_factor: Numbers
    bound: Bound = None
    mcse: float = 0.0
    factor_is_least: bool = False
    mass: Numbers | None = None
    strength_is_most: bool = False

    @classmethod
    def without_strength(cls, log_ratio: Numbers, limit: Numbers) -> Self:
        """Give a point's ratio, whose strength is known only to be below it and below a limit."""
        ratio = exponential(log_ratio) if isinstance(log_ratio, Estimate) else np.exp(log_ratio)
        most = np.minimum(ratio, limit)
        strength = Estimate(most, most)  # the error reaches down to 0
        return cls(log_ratio, strength, ratio, mcse=mcse_of(ratio), strength_is_most=True)


def exponential(log: Estimate) -> Estimate:
    """Undo a log, and carry its error."""
    return Estimate(np.exp(log), np.exp(log) * log.mcse if log.mcse else 0.0)


def require_in_support(value: Array, prior: Univariate) -> None:
    """Refuse a value that the prior rules out."""
    atoms, _, line = prior.parts()
    if atoms and not atoms.numeric:
        possible = atoms.logpdf(value) > -np.inf
        where = f"one of {', '.join(map(show, atoms.values))}"
    elif line or isinstance(prior, Simulated):
        lower, upper = prior.support
        slack = 1e-13 * np.abs(value)  # the end of a function's range is known only to rounding
        possible = (value + slack >= lower) & (value - slack <= upper) & np.isfinite(value)
        where = f"in the prior's support, {span(np.min(lower), np.max(upper))}"
    else:
        possible, where = prior.logpdf(value) > -np.inf, "a value with prior mass"
    require(possible, f"value must be {where}", _NO_EVIDENCE, value=value)


def require_possible(possible: Array, hypothesis: str) -> None:
    """Refuse an event that the prior rules out."""
    message = f"A hypothesis must have positive prior probability, but {hypothesis} has none"
    require(possible, message, _NO_EVIDENCE)
