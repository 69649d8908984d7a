"""Which range of a law is worth drawing, and at which points."""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from ...laws.built.compound import Dear
from ...laws.built.mixture import parts_of
from ...laws.level_sets.region import Region
from ...laws.univariate import Univariate
from ...numerics import Array, Function
from ...numerics.estimate import fixed
from .canvas import Span

_LANDMARKS = np.array([5e-4, 0.02, 0.1, 0.5, 0.9, 0.98, 1 - 5e-4])
_FARTHEST = 1e150  # a vague prior has quantiles beyond floating point, and Matplotlib does sums
_LADDER = 10 ** np.arange(-20, 20.1, 0.1)
_KNOWN: "WeakKeyDictionary[Univariate, tuple[Array, Span]]" = WeakKeyDictionary()


def _known(law: Univariate) -> tuple[Array, Span]:
    """Give a law's landmarks and its bulk, once: a quantile may take many integrals."""
    if law not in _KNOWN:
        quantiles = np.clip(_quantiles(law), -_FARTHEST, _FARTHEST)
        _KNOWN[law] = quantiles, _bulk(law, quantiles)
    return _KNOWN[law]


def _quantiles(law: Univariate) -> Array:
    if law in (parts := parts_of(law)) or not any(isinstance(part, Dear) for part in parts):
        return law.rough_ppf(_LANDMARKS)
    # Its parts are placed by draws, and to solve for their mixture would take many integrals.
    return np.quantile(law.draw((4000,), fixed()), _LANDMARKS, method="inverted_cdf")


def usual(law: Univariate) -> Array:
    """Give roughly the quantiles at 2%, 50% and 98%."""
    return _known(law)[0][1::2]


def log_window(law: Univariate) -> Span | None:
    """Give a ratio's range on a log scale, with 1 if that is near; None if none suits it."""
    if law.labelled or law.parts().atoms or law.integer or law.support[0] < 0:
        return None
    ends = np.log(_known(law)[0][[0, -1]])
    if not np.abs(ends).max() < 20:
        return None
    width = np.ptp(ends)
    ends = np.append(ends, 0.0) if np.abs(ends).min() < 2 * width else ends
    return np.exp(ends.min() - width / 20), np.exp(ends.max() + width / 20)


def window(law: Univariate, *marks: float) -> Span:
    """Give the range worth drawing: the bulk, short of any heavy tail, and some marked points."""
    if law.labelled:
        return 0.0, 0.0
    ends = [*_known(law)[1], *(mark for mark in marks if abs(mark) < _FARTHEST)]
    margin = (max(ends) - min(ends)) / 12 or max(abs(ends[0]) / 10, 0.5)
    lower, upper = law.support
    return float(max(min(ends) - margin, lower)), float(min(max(ends) + margin, upper))


def _bulk(law: Univariate, quantiles: Array) -> Span:
    (first, low, near, middle, far, high, last), (atoms, _, line) = quantiles, law.parts()
    if atoms and line:  # however little the rest holds, it is drawn whole
        ends = [*_known(line)[1], *atoms.numbers[atoms.log_masses > -7]]
        return min(ends), max(ends)
    if law.integer and far == near:  # nearly all of it is on one value
        return low - 2, high + 2
    if line and (high - low > 1e3 * (far - near) or max(-near, far) >= _FARTHEST):
        return _visible(line, middle, last) or (first, last)
    if far == near:
        return first, last
    bulk = far - near
    return (
        max(first, min(low, near - bulk), near - 3 * bulk),
        min(last, max(high, far + bulk), far + 3 * bulk),
    )


def _visible(law: Univariate, middle: float, last: float) -> Span | None:
    """Give the range in which a vague law's density can be seen, though most may lie beyond."""
    lower, upper = law.support
    if np.isfinite(lower) and np.isfinite(upper):
        return lower, upper
    origin = lower if np.isfinite(lower) else upper if np.isfinite(upper) else middle
    x = origin + np.concatenate([-_LADDER[::-1], _LADDER])
    x = np.unique(np.round(x) if law.integer else x)
    x = x[(x > lower) & (x < upper) | law.integer & (x == lower)]
    logs = np.fmax(law.logpdf(x), -np.inf)
    if not np.isfinite(logs.max()):
        return None
    if origin == lower and not law.integer and logs[0] > logs[1:].max() + 0.01:  # a pole
        return lower, last if 1e-8 < last - lower < 1e8 else lower + 10
    seen = x[logs > logs.max() - 3.5]
    return seen[0], seen[-1]


def around(law: Univariate, region: Region, *marks: float) -> Span:
    """Give a window with a region's ends, unless a heavy tail would push the bulk out of sight."""
    if law.labelled:
        return window(law)
    low, high = window(law)
    ends = np.array([region.lower, region.upper])
    return window(law, *ends[(ends > 3 * low - 2 * high) & (ends < 3 * high - 2 * low)], *marks)


def traced(f: Function, law: Univariate, span: Span, extra: ArrayLike = ()) -> tuple[Array, Array]:
    """Give points within a range, with a function's values: as many as its curve needs.

    They start where the law lies, so that no narrow peak is missed.
    """
    body = np.ravel(law.body())
    body = np.sort(body[(body > span[0]) & (body < span[1])])[:: 1 + len(body) // 150]
    low, high = np.clip(window(law), *span)
    steps = np.linspace(*span, 33), np.linspace(low, high, 17)

    def usable(x: Array) -> Array:
        x = np.unique(np.round(x) if law.integer else x)
        return x[(x >= span[0]) & (x <= span[1])]

    x = usable(np.concatenate([*steps, body, np.ravel(extra)]))
    y = f(x)
    top = np.interp(np.append(steps[0][1:-1], steps[1][1:-1]), x, np.nan_to_num(y, posinf=0)).max()
    for _ in range(6):
        gaps, shown = np.diff(x), np.minimum(y, 10 * top)
        bends = np.pad(np.abs(np.diff(np.diff(shown) / gaps)) / (gaps[1:] + gaps[:-1]), 1, "edge")
        # A chord misses the curve by this much, and more points are worth it down to a pixel.
        errors = np.fmax(bends[1:], bends[:-1]) * gaps**2 / 4
        rough = (errors > top / 500) & (gaps > (span[1] - span[0]) / 2000)
        inner = x[:-1][rough] + gaps[rough] * np.array([[1 / 3], [2 / 3]])
        if not len(more := np.setdiff1d(usable(inner), x)):
            break
        order = np.argsort(both := np.append(x, more))
        x, y = both[order], np.append(y, f(more))[order]
    return x, y
