"""The spread of Poisson counts, which given their total are multinomial.

The statistic is Σ x (x - own - μ) / μ, where μ is a count's mean. With ``own`` 0 it is Pearson's.
With ``own`` 1 no event is paired with itself (Potthoff and Whittinghill, 1966), so that a lone
event in a tiny exposure adds nothing, and the variance is below 2n whatever the exposures.
"""

from collections.abc import Callable
from fractions import Fraction

import numpy as np
from numpy.random import Generator
from scipy import special

from ...laws.draws.draws import Draws, TailRanked
from ...laws.formulas.finite import Finite
from ...laws.univariate import Univariate
from ...numerics import Array, Numbers, scalar
from ..capabilities import Discrepancy
from .meanings import COUNTS, Plainly
from .reference import MOST_SIMULATED, matched, remembered, simulate

type _Sampler = Callable[[Array, Generator], Array]
"""Draws some counts' part of the statistic, for each of their totals."""

_NAMES = ("Pearson's dispersion", "Potthoff and Whittinghill's dispersion")
_SPARSE = 0.25  # the mean below which a count's pairs of events are nearly independent
_MOST_PAIRS = 100  # that many pairs hide the steps of all the lighter ones
_MOST_LISTED = 60  # events, whose pairs' law is quicker to work out than to simulate


def of_counts(x: Array, exposure: Array) -> Discrepancy:
    """Locate Pearson's dispersion, or its stable form where small exposures would swamp it."""
    if not exposure.all():
        x, exposure = x[exposure > 0], exposure[exposure > 0]
    n, total = len(x), float(x.sum(dtype=float))
    if n < 2 or total < 2:
        return Discrepancy.lacking("there are too few observations or events")
    if exposure.min() == exposure.max():
        name = "number of pairs of events in one count"
        meaning = COUNTS._replace(plainly=variance_from_pairs(n, total))
        return Discrepancy(_equal_counts(n, total), scalar(pairs(x)), name, meaning=meaning)
    means = exposure / exposure.sum(dtype=float)
    means = np.maximum(means * total, 1e-100, dtype=float)
    first, second = _inverse_sums(means)
    small = min(n, total) <= MOST_SIMULATED
    # Moments describe a sum only if its largest step, 2 / μ, is small beside its spread.
    smooth = not small and 2 / means.min() < np.sqrt(2 * n) / 8
    # Unequal exposures add first - n² / total to the variance, about 2n, of Pearson's statistic.
    own = int(first - n**2 / total > 10 + n / 2 or not (small or smooth))
    observed = _dispersion(x, means, own)
    ratio = Plainly(
        "ratio of the counts' variance to a Poisson distribution's", 1 / (n - 1), own * n / (n - 1)
    )
    meaning = COUNTS._replace(plainly=ratio)
    if smooth:
        mean, variance, third = _pair_moments(n, total, first * total)
        if not own:
            mean, variance, third = _haldane(n, total, first * total, second * total**2)
        large = matched(mean, variance, third, counts=True)
        return Discrepancy(large, observed, _NAMES[own], meaning=meaning)
    draws = _simulated(means, total, own) if small else _sparse_and_dense(means, total)
    draws, observed = np.round(draws, 7), np.round(observed, 7)  # so that equal sums tie
    # Rare, heavy pairs make a density too lumpy to rank by.
    law = TailRanked.of(draws) if own else Draws.of(draws, (0, np.inf))
    return Discrepancy(law, observed, _NAMES[own], meaning=meaning)


def pairs(x: Array) -> Array:
    """Give Σ x(x - 1)/2, which is linear in the sum of squares and in Pearson's statistic."""
    squares = np.einsum("...i,...i", x, x, dtype=float, casting="unsafe")
    return (squares - x.sum(axis=-1, dtype=float)) / 2


def variance_from_pairs(n: int, total: float) -> Plainly:
    """Restate the pairs in n counts with this total."""
    return Plainly("variance of the counts", 2 / (n - 1), (total - total**2 / n) / (n - 1))


def earlier(cells: Array) -> Array:
    """Count, for each entry of sorted rows, the equal entries before it."""
    places = np.arange(cells.shape[1])
    starts = np.where(np.diff(cells, axis=1, prepend=-1) > 0, places, 0)
    return places - np.maximum.accumulate(starts, axis=1)


def _dispersion(x: Array, means: Array, own: int) -> Array:
    terms = x - means
    terms -= own
    terms /= means
    return np.einsum("...i,...i", terms, x, dtype=float, casting="unsafe")


def _inverse_sums(means: Array) -> tuple[float, float]:
    inverse = 1 / means
    return float(inverse.sum()), float(inverse @ inverse)


@remembered
def _equal_counts(n: int, total: float) -> Univariate:
    if total <= _MOST_LISTED:
        return _listed_pairs(n, int(total))
    unit = Fraction(total) / (2 * n)  # pairs = unit * (Pearson + total - n)
    if min(n, total) <= MOST_SIMULATED:
        pearson = _simulated(np.full(n, total / n), total, 0)
        return Draws.of(np.round(float(unit) * (pearson + total - n)), (0, np.inf))
    mean, variance, third = _haldane(n, Fraction(total), Fraction(n**2), Fraction(n**3))
    centre = unit * (mean + int(total) - n)
    return matched(float(centre), float(unit**2 * variance), float(unit**3 * third), counts=True)


def _listed_pairs(n: int, total: int) -> Finite:
    """Give the exact law of the pairs in n equal counts.

    The counts of two or more are added one at a time. ``ways[t, p]`` sums 1 / Π x! over those that
    have t events and p pairs between them, and the other events lie alone.
    """
    events = np.arange(total + 1)
    own, weights = events * (events - 1) // 2, 1 / special.factorial(events)
    ways = np.zeros((total + 1, own[-1] + 1))
    ways[0, 0], masses = 1, np.zeros(own[-1] + 1)
    # Of n (n - 1) … (n - m + 1), the ways to fill m counts in order, as a share of n ** total.
    filled = np.append(1, np.cumprod(np.maximum(1 - events[:-1] / n, 0)))
    filled *= float(n) ** (events - total)
    for crowded in range(min(n, total // 2) + 1):
        least = 2 * crowded
        alone = total - events[least:]
        masses += (filled[crowded + alone] * weights[alone] * weights[crowded]) @ ways[least:]
        more = np.zeros_like(ways)
        for x in range(2, total - least + 1):
            top = own[total - x - least + 2] + crowded if crowded else 1
            more[least + x :, own[x] : own[x] + top] += weights[x] * ways[least:-x, :top]
        ways = more
    possible = np.flatnonzero(masses)
    return Finite.weighted(possible.astype(float), np.log(masses[possible]))


def _simulated(means: Array, total: float, own: int) -> Array:
    """Draw the statistic exactly, by whichever is fewer: counts or events."""
    n, shares = len(means), means / total
    edges = np.cumsum(shares[:-1])

    def draw(count: int, rng: Generator) -> Array:
        if n <= total:
            return _dispersion(rng.multinomial(int(total), shares, count), means, own)
        cells = np.searchsorted(edges, np.sort(rng.random((count, int(total))), axis=1))
        return ((2 * earlier(cells) + 1 - own) / means[cells]).sum(axis=1) - total

    return simulate(draw, 4 * min(n, total))


def _sparse_and_dense(means: Array, total: float) -> Array:
    """Draw the stable statistic for a large sample: its heaviest pairs singly, the rest in bulk.

    ``means`` is sorted in place.
    """
    means.sort()
    twice_pairs = np.square(means[: np.searchsorted(means, _SPARSE)])
    np.cumsum(twice_pairs, out=twice_pairs)
    cut = np.searchsorted(twice_pairs, 2 * _MOST_PAIRS)
    sparse, dense = means[:cut], means[cut:]
    samplers = _by_pairs(sparse, twice_pairs[:cut]), _in_bulk(dense)
    share = sparse.sum() / (sparse.sum() + dense.sum())

    def draw(count: int, rng: Generator) -> Array:
        events = rng.binomial(int(total), share, count)
        values = np.zeros(count)
        if len(sparse):
            values += samplers[0](events, rng)
        if len(dense):
            values += samplers[1](int(total) - events, rng)
        return values

    return simulate(draw, 4 * (_MOST_PAIRS + len(dense) * (len(dense) <= MOST_SIMULATED)))


def _by_pairs(means: Array, cumulative: Array) -> _Sampler:
    """Two events share a count with a chance in proportion to μ², whose sums are ``cumulative``."""
    expected = means.sum()

    def draw(events: Array, rng: Generator) -> Array:
        found = rng.binomial(events * (events - 1) // 2, min(cumulative[-1] / expected**2, 1))
        cells = np.searchsorted(cumulative, np.sort(rng.random(found.sum())) * cumulative[-1])
        owners = rng.permutation(np.repeat(np.arange(len(events)), found))
        return np.bincount(owners, 2 / means[cells], len(events)) - events

    return draw


def _in_bulk(means: Array) -> _Sampler:
    """Draw a few counts exactly, and many from a gamma law with the exact first three moments."""
    n, expected, inverse = len(means), means.sum(), np.sum(1 / means)

    def draw(events: Array, rng: Generator) -> Array:
        if n <= MOST_SIMULATED:
            return _dispersion(rng.multinomial(events, means / expected), means, 1)
        mean, variance, third = _pair_moments(n, events.astype(float), inverse * expected)
        shape = 4 * variance**3 / third**2
        at_own_total = mean + (rng.standard_gamma(shape) - shape) * np.sqrt(variance / shape)
        return (at_own_total + (events - expected)) * events / expected

    return draw


def _pair_moments(k: int, total: Numbers, first: float) -> tuple[float, Numbers, Numbers]:
    """Give the central moments of the stable statistic, from Σ 1/share."""
    third = 4 * (first - 3 * k + 2) + 8 * (total - 2) * (k - 1)
    return -1.0, 2 * (k - 1) * (1 - 1 / total), third * (total - 1) / total**2


def _haldane[T: (float, Fraction)](k: int, total: T, first: T, second: T) -> tuple[int, T, T]:
    """Give Haldane's central moments of Pearson's statistic, from Σ 1/share and Σ 1/share²."""
    variance = 2 * (k - 1) + (first - k**2 - 2 * k + 2) / total
    third = 8 * (k - 1) + (22 * first - 2 * (9 * k**2 + 18 * k - 16)) / total
    third += (second - (3 * k + 22) * first + 2 * (k**3 + 9 * k**2 + 14 * k - 12)) / total**2
    return k - 1, variance, third
