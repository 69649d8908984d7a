"""The ranks of simulation-based calibration (Talts and others, 2018), and their test."""

from collections.abc import Hashable

import numpy as np
from numpy.random import Generator
from scipy import special

from ..numerics import Array

_MOST_KEPT = 99
_THINNING = 5  # draws of NUTS this far apart are close to independent

type Refit = dict[Hashable, tuple[Array, Array]]
"""For each number among the parameters, its true value and a chain of posterior draws."""


def thinned_size(draws: int) -> int:
    """Give how many of so many draws `rank_among` keeps: a fifth, and at most 99."""
    return max(1, min(_MOST_KEPT, draws // _THINNING))


def rank_among(truth: Array, chain: Array, rng: Generator) -> int:
    """Rank a true value among thinned draws, breaking ties at random.

    >>> rank_among(12.0, np.arange(20.0), np.random.default_rng(0))
    2
    """
    among = thinned_size(len(chain))
    kept = chain[np.arange(1, among + 1) * len(chain) // among - 1]
    return int((kept < truth).sum() + rng.integers((kept == truth).sum() + 1))


def uniformity(ranks: Array, among: int) -> float:
    """Give the p-value that ranks are uniform on 0, ..., `among`.

    This is Neyman's smooth test. A biased posterior tilts the ranks and one of the wrong width
    bends them, which the orthonormal polynomials of degrees 1 and 2 measure. Those get nine
    tenths of the level, and degrees 1 to 4 together get the rest.

    >>> uniformity(np.arange(100), 99)
    1.0
    """
    powers = np.vander(np.linspace(-1, 1, among + 1), min(among, 4) + 1, increasing=True)
    polynomials = np.linalg.qr(powers).Q[:, 1:] * np.sqrt(among + 1)
    squares = polynomials[ranks].sum(axis=0) ** 2 / ranks.size
    low, high = (special.chdtrc(len(part), part.sum()) for part in (squares[:2], squares))
    return float(min(1, low / 0.9, high / 0.1))
