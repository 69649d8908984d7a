"""Simulated numbers, which carry their Monte Carlo error."""

from typing import Self, cast

import numpy as np
from numpy.random import Generator

from . import Array, Numbers


class Estimate(float):
    """A simulated number: a float that carries its Monte Carlo standard error as ``.mcse``."""

    mcse: float

    def __new__(cls, value: Numbers, mcse: Numbers = 0.0) -> Self:
        """Attach the error to the value."""
        self = super().__new__(cls, value)
        self.mcse = float(mcse)
        return self


def estimated(value: Numbers, mcse: Numbers) -> Array:
    """Give an ``Estimate`` where a law's answer is due, as the batch of shape ``()``."""
    return cast("Array", Estimate(value, mcse))


def mcse_of(value: object) -> float:
    """Give a number's Monte Carlo error, which is 0 unless it was simulated."""
    return value.mcse if isinstance(value, Estimate) else 0.0


def mean_of(values: Array) -> Estimate:
    """Average independent draws. If none differ, the error is that of one draw's worth."""
    values = np.asarray(values, float)
    error = values.std() / np.sqrt(len(values))
    return Estimate(values.mean(), error or 1 / len(values))


def share_of(share: Numbers, count: int) -> Estimate:
    """Give the same from the share of so many draws in which something happened."""
    return Estimate(share, np.sqrt(share * (1 - share) / count) or 1 / count)


def fixed(stream: int = 0) -> Generator:
    """Give the random numbers of an exact fit, whose answers are the same on every call.

    Draws that must be independent of one another take different streams.
    """
    return np.random.default_rng([20150617, stream])
