"""The ranks of simulation-based calibration (Talts and others, 2018), and their test."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

_MOST_KEPT = 99
_THINNING = 5  # draws of NUTS this far apart are close to independent


def thinned_size(draws: int) -> int:
    """Give how many of so many draws `rank_among` keeps: a fifth, and at most 99."""
    return max(1, min(_MOST_KEPT, draws // _THINNING))


def rank_among(truth: ArrayLike, draws: ArrayLike, rng: np.random.Generator) -> NDArray[np.int64]:
    """Rank a true value among thinned posterior draws, breaking ties at random.

    Parameters
    ----------
    truth
        The value from which the data were simulated; a number or an array.
    draws
        Posterior draws on the first axis, in the order of their chains.
    rng
        Breaks the ties.

    Returns
    -------
    ndarray
        Of the shape of `truth`, from 0 to ``thinned_size(len(draws))``. If the draws are from
        the posterior, each of those ranks is equally likely.

    Examples
    --------
    >>> int(rank_among(12.0, np.arange(20.0), np.random.default_rng(0)))
    2
    """
    truth, draws = np.asarray(truth), np.asarray(draws)
    if draws.shape[1:] != truth.shape or not draws.ndim or not len(draws):
        raise ValueError(
            f"draws must have the shape of truth after a first axis of draws, but draws has shape "
            f"{draws.shape} and truth {truth.shape}. Join the chains along the first axis."
        )
    if np.isnan(truth).any() or np.isnan(draws).any():
        raise ValueError("truth and draws must not hold nan, but do. Leave this simulation out.")
    among = thinned_size(len(draws))
    kept = draws[np.arange(1, among + 1) * len(draws) // among - 1]
    return np.asarray((kept < truth).sum(axis=0) + rng.integers((kept == truth).sum(axis=0) + 1))


def uniformity(ranks: ArrayLike, among: int) -> float:
    """Test that ranks are uniform on 0, ..., `among`.

    This is Neyman's smooth test. A biased posterior tilts the ranks and one of the wrong width
    bends them, which the orthonormal polynomials of degrees 1 and 2 measure. Those get nine
    tenths of the level, and degrees 1 to 4 together get the rest.

    Parameters
    ----------
    ranks
        One parameter's rank in each simulation.
    among
        The number of draws that each rank is among.

    Returns
    -------
    float
        The p-value; nan if there are no ranks.

    Examples
    --------
    >>> uniformity(np.arange(100), 99)
    1.0
    """
    ranks = np.asarray(ranks)
    if among < 1 or ranks.ndim != 1 or not np.isin(ranks, np.arange(among + 1)).all():
        raise ValueError(
            f"ranks must be one row of whole numbers from 0 to among, but among={among} and "
            f"ranks={ranks}. Pass one parameter's ranks, and the number of draws kept."
        )
    if not ranks.size:
        return np.nan
    powers = np.vander(np.linspace(-1, 1, among + 1), min(among, 4) + 1, increasing=True)
    polynomials = np.linalg.qr(powers).Q[:, 1:] * np.sqrt(among + 1)
    squares = polynomials[ranks.astype(int)].sum(axis=0) ** 2 / ranks.size
    low, high = (special.chdtrc(len(part), part.sum()) for part in (squares[:2], squares))
    return float(min(1, low / 0.9, high / 0.1))
