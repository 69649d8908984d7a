"""Roots, integer boundaries and turning points, for one problem or a batch."""

from collections.abc import Callable

import numpy as np

from . import Array, Function, scalar
from .batches import lead, pick

# From five evenly spaced heights to the value and four derivatives at the middle one.
_DERIVATIVES = np.linalg.inv(np.vander(np.arange(-2.0, 3), increasing=True) / [1, 1, 2, 6, 24])


def root(
    f: Callable[..., Array], low: Array, high: Array, noise: float = 0.0, each: Array | None = None
) -> Array:
    """Find where ``f`` changes sign; without a change, give the end that is nearer to one.

    ``f`` maps an array of the brackets' shape to the same shape. A value within ``noise`` is 0.
    Where the problems differ only by ``each``, ``f`` takes that too, and only the unsolved ones.
    """
    from scipy import optimize

    def tame(x: Array, own: Array | None = each) -> Array:
        value = f(x) if own is None else f(x, own)
        value = np.arcsinh(np.fmin(np.fmax(value, -1e300), 1e300))  # 1e260 defeats interpolation
        return value * (np.abs(value) > noise)

    at_low, at_high = tame(low), tame(high)
    low, high, at_low, at_high = np.broadcast_arrays(low, high, at_low, at_high)
    nearer: Array = np.where(np.abs(at_low) <= np.abs(at_high), low, high)
    crosses = np.sign(at_low) * np.sign(at_high) < 0
    if not crosses.any():
        return nearer[()]
    if low.ndim == 0:  # brentq is 50 times quicker than find_root on one number
        known = {float(low): at_low, float(high): at_high}
        found = optimize.brentq(
            lambda x: known[x] if x in known else tame(scalar(x)),
            low,
            high,
            xtol=1e-15,
            maxiter=500,
        )
        return scalar(found)

    from scipy.optimize.elementwise import find_root

    def unfinished(x: Array, index: Array) -> Array:
        if each is not None:
            return tame(x, each.flat[index])
        nearer.flat[index] = x
        return tame(nearer).flat[index]

    index = np.flatnonzero(crosses)
    ends = (np.minimum(low, high).flat[index], np.maximum(low, high).flat[index])
    nearer.flat[index] = find_root(unfinished, ends, args=(index,), tolerances={"xatol": 1e-15}).x
    return nearer


def last_true(holds: Function, low: Array, high: Array, ways: int = 0) -> Array:
    """Find the last integer at which ``holds`` is true, as it is at low and not at high.

    Each step cuts the range in several ``ways``; by default many, unless the batch is large.
    """
    ways = ways or (24 if np.size(low) <= 32 else 2)
    shares = lead(np.arange(1, ways) / ways, np.ndim(low))
    while True:
        vast = high > 1e6 * (np.abs(low) + 1e6)  # cut the exponent first
        trials = low + (high - low) * shares
        if vast.any():
            trials = np.where(vast, low + (high - low) ** shares, trials)
        trials = np.floor(trials)
        live = (trials > low) & (trials < high)
        if not live.any():
            return low
        true = holds(np.where(live, trials, low))
        high = np.where(live & ~true, trials, high).min(axis=0)
        low = np.where(live & true & (trials < high), trials, low).max(axis=0)


def summit(f: Function, left: Array, best: Array, right: Array, integer: bool = False) -> Array:
    """Close in on the maximum of ``f`` between ``left`` and ``right``, starting from ``best``."""
    step = (right - left) / 128
    shares = np.linspace(0, 1, 5).reshape(-1, *[1] * np.ndim(best))
    for done in range(250 if integer else 11):
        if done == 4 and not integer:  # by now the top is within a step
            polished, smooth = _polished(f, best, step)
            if smooth.all():
                return polished
        if integer and np.all(right - left <= np.maximum(2, 1e-15 * np.abs(best))):
            return best
        # Whole numbers are rounded away from the best, so that it never has a twin.
        below, above = left + shares[:-1] * (best - left), best + shares[1:] * (right - best)
        if integer:
            below, above = np.floor(below), np.ceil(above)
        points = np.concatenate([below, np.broadcast_to(best, below.shape[1:])[None], above])
        heights = np.fmax(f(points), -np.inf)
        best = np.where(heights.max(0) > heights[4], pick(points, heights.argmax(0)), best)
        left = np.where(points < best, points, left).max(0)
        right = np.where(points > best, points, right).min(0)
    return best if integer else _polished(f, best, step)[0]


def _polished(f: Function, best: Array, step: Array) -> tuple[Array, Array]:
    """Move to the top of the quartic through five heights, and say where it is a close fit.

    Heights alone fix a smooth peak to only half the digits.
    """
    heights = f(best + step * lead(np.arange(-2.0, 3), np.ndim(best)))
    _, first, second, third, fourth = np.tensordot(_DERIVATIVES, heights - heights[2], 1)
    t = np.zeros(first.shape)
    for _ in range(3):
        slope = first + t * (second + t * (third + t * fourth / 3) / 2)
        t = t - slope / (second + t * (third + t * fourth / 2))
    polished, top = best + t * step, heights[2]
    sound = (np.abs(t) < 1) & (f(polished) >= top - 1e-10 * (1 + np.abs(top)))
    close = (np.abs(third) < -1e-2 * second) & (np.abs(fourth) < -1e-3 * second)
    return np.where(sound, polished, best), (sound & close) | (top >= 1e300)
