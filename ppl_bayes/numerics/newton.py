"""Roots of many monotone functions at once, where no bracket is known."""

import numpy as np

from . import Array, Function, Numbers


def newton(f: Function, start: Array, scale: Numbers) -> tuple[Array, Array]:
    """Give each root and the slope there; nan where there is none.

    Steps grow at most fourfold, and stay within any bracket that has been found.
    """
    u, (low, high) = start, np.full((2, *start.shape), np.inf)
    low = -low
    for _ in range(25):
        nudge = 1e-5 * scale + 1e-11 * np.abs(u)
        ahead, behind = f(u + nudge), f(u - nudge)
        slope = (ahead - behind) / (2 * nudge)
        step = -(ahead + behind) / (2 * slope)
        low, high = np.where(step > 0, u, low), np.where(step < 0, u, high)
        reach = 10 * scale + 3 * np.abs(u - start)
        u = u + np.clip(step, -reach, reach)
        u = np.where((u < low) | (u > high), (low + high) / 2, u)
        if not np.any((np.abs(step) > nudge / 100) & (np.abs(step) < 1e12 * reach)):
            break
    found = np.abs(step) < nudge
    return np.where(found, u, np.nan), np.where(found, slope, np.nan)
