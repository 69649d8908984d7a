"""The chance that one beta variable exceeds another.

It is the distribution function of the beta-binomial and of the beta negative binomial, at a cost
that does not grow with the number of trials.
"""

import numpy as np

from . import Array
from .special import LOG_2PI, power_log, stirling_error

_BLOCK = 2**15  # terms held at once, over the whole batch


def log_overlap(a: Array, b: Array, c: Array, d: Array) -> Array:
    """Give log[B(a + c, b + d) / (B(a, b) B(c, d))].

    Read the arguments as a 2 by 2 table. The large terms of Stirling's formula add up to the
    table's deviance from independence, which is computed from ad - bc with no cancellation.
    """
    top, bottom, left, right = a + b, c + d, a + c, b + d
    total = top + bottom
    excess = a / total * d - b / total * c
    deviance = (
        power_log(a, a, top / total * left, excess)
        + power_log(b, b, top / total * right, -excess)
        + power_log(c, c, bottom / total * left, -excess)
        + power_log(d, d, bottom / total * right, excess)
    )
    scale = np.log(a / top * b / left * c) + np.log(d / bottom * total / right) - LOG_2PI
    margins = sum(stirling_error(v) for v in (top, bottom, left, right))
    cells = sum(stirling_error(v) for v in (a, b, c, d, total))
    return scale / 2 - deviance + margins - cells


def exceedance(a: Array, b: Array, c: Array, d: Array) -> tuple[Array, Array]:
    """Give P(X > Y) and P(X < Y), for independent X ~ Beta(a, b) and Y ~ Beta(c, d).

    Raising b by one lowers P(X > Y) by h / b, and raising c lowers it by h / c, where h is the
    overlap. Raising both in turn drives it to 0, so it is the sum of those positive steps, which
    shrink geometrically on the side where ad < bc.
    """
    a, b, c, d = np.broadcast_arrays(a, b, c, d)
    swap = a / b > c / d
    table = [np.where(swap, y, x).ravel() for x, y in ((a, c), (b, d), (c, a), (d, b))]
    small = np.exp(log_overlap(*table) + np.log(_steps(*table))).reshape(swap.shape)
    small = np.minimum(small, 1.0)
    return np.where(swap, 1 - small, small), np.where(swap, small, 1 - small)


def _steps(a: Array, b: Array, c: Array, d: Array) -> Array:
    """Sum the steps, in units of the first overlap."""
    total, height = np.zeros(a.size), np.ones(a.size)
    live = np.flatnonzero(np.isfinite(a + b + c + d))
    start, length = 0, 64
    while live.size:
        length = max(8, min(2 * length, _BLOCK // live.size))
        k = np.arange(start, start + length, dtype=float)[:, None]
        al, dl, bk, ck = a[live], d[live], b[live] + k, c[live] + k
        size = (al + dl) + bk + ck
        after_b = (bk + dl) / size * ((bk + al) / bk)
        after_c = after_b * ((ck + al) / (size + 1)) * ((ck + dl) / ck)
        heights = np.cumprod(np.vstack([height[live], after_c]), axis=0)
        terms = heights[:-1] * (1 / bk + after_b / ck)
        total[live] += terms.sum(axis=0)
        height[live] = heights[-1]
        rest = heights[-1] * (1 / bk[-1] + 1 / ck[-1]) / np.abs(1 - after_c[-1])
        live = live[rest > 1e-16 * total[live]]
        start += length
    return total
