"""The outcome of a check that ranks the data among simulated replicates."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Conflict:
    """One simulated check.

    Attributes
    ----------
    p_value
        ``(1 + count) / (1 + replicates)``, so never 0; nan if the check cannot be made.
    mcse
        Its Monte Carlo standard error, with the noise of any density estimate.
    method
        How it was computed, in a sentence.
    failed
        The number of replicates that failed, and were left out.
    reference
        The statistic of each replicate.
    observed
        The statistic of the data.
    reason
        Why the check cannot be made, or None.
    """

    p_value: float
    mcse: float
    method: str
    failed: int = 0
    reference: Floats = field(default_factory=lambda: np.empty(0), repr=False)
    observed: float = np.nan
    reason: str | None = None


def not_checked(reason: str, failed: int = 0) -> Conflict:
    """Give the outcome of a check that cannot be made."""
    return Conflict(np.nan, np.nan, "Not checked.", failed, reason=reason)


def simulated_p_value(share: float, replicates: int) -> float:
    """Give ``(1 + count) / (1 + replicates)`` from the share that is as extreme as the data."""
    return (1 + round(share * replicates)) / (1 + replicates)


def share_error(share: float, replicates: int) -> float:
    """Give the binomial standard error of a share, kept above 0 at both ends."""
    smoothed = (1 + share * replicates) / (2 + replicates)
    return float(np.sqrt(smoothed * (1 - smoothed) / replicates))


def require_count(name: str, value: object, least: int) -> None:
    """Raise unless the argument called `name` is an integer of at least `least`."""
    if not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be an integer, but {name}={value!r}. Pass a whole number.")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, but {name}={value}. Ask for more.")
