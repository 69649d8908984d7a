"""The marks that plots of laws are made of: curves, bars, stems and histograms."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from ...laws.draws.outline import outline
from ...laws.level_sets.region import HPD, Region
from ...laws.univariate import Univariate
from ...numerics import Array
from ...numerics.text import number, percent
from ...numerics.warp import LOG
from .canvas import GUIDE, MAIN, Span, name_columns, remark, text
from .windows import traced, window

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 120
_FEWEST_BINNED = 10


def region_name(prob: float, equal_tails: bool = False) -> str:
    """Name a region in a legend."""
    return f"{percent(prob)} {'equal-tailed interval' if equal_tails else 'highest-density region'}"


def draw_law(
    ax: "Axes",
    law: Univariate,
    span: Span,
    label: str | None,
    region: Region | Callable[[Array], Array] | None = None,
    color: str = MAIN,
    shade: str = MAIN,
    back: bool = False,
    kind: str | None = None,
    marks: ArrayLike = (),
) -> float:
    """Draw a density or masses, shading a Region, or wherever a function of x is true.

    ``back`` draws it lightly, as a prior is drawn. Gives the height that the panel needs for it.
    """
    atoms, log_odds, line = law.parts()
    inside = region.contains if isinstance(region, Region) else region
    if isinstance(region, Region):
        marks = region.pieces
        kind = kind or region_name(float(region.prob), region.kind != HPD)
    if atoms and not line:
        x, heights = atoms.ordered, np.exp(atoms.log_masses)
        held = np.asarray(inside(x)) if inside else None
        if not atoms.numeric:
            x = name_columns(ax, x)
        else:
            shown = (x >= span[0]) & (x <= span[1])
            x, heights, held = x[shown], heights[shown], held if held is None else held[shown]
        return _bars(ax, x, heights, held, label, kind, color, shade, back)
    assert line
    log_density = outline(line)

    def density(x: Array) -> Array:
        return np.exp(log_density(x)) / (1 + np.exp(log_odds))

    if has_bars(line, span):
        x = np.arange(np.ceil(span[0]), np.floor(span[1]) + 1)
        held = np.asarray(inside(x)) if inside else None
        return _bars(ax, x, density(x), held, label, kind, color, shade, back)
    if ax.get_xscale() == "log" and span[0] > 0 and not line.integer:  # so that areas stay true
        ends, extra = tuple(np.log(span)), np.log(np.ravel(marks))
        u, heights = traced(lambda u: density(np.exp(u)) * np.exp(u), line.linked(LOG), ends, extra)
        x = np.exp(u)
    else:
        x, heights = traced(density, line, span, marks)
    held = np.asarray(inside(x)) if inside else None
    if inside and held is not None and (not isinstance(region, Region) or ax.get_xscale() == "log"):
        x, heights, held = _with_edges(x, heights, held, inside, line.integer)
    # A pole would flatten everything else, so the height is set away from the ends.
    room = np.minimum(x - line.support[0], line.support[1] - x)
    inner = (room > 0.005 * np.ptp(window(line))) | (ax.get_xscale() == "log")
    inner &= np.isfinite(heights)
    top = min(float(heights[inner].max(initial=0)) * 1.3, float(heights.max(initial=0)))
    heights = np.minimum(heights, 10 * top) if top else heights
    ax.plot(x, heights, color=color, ls="--" if back else "-", lw=1.3 if back else 1.8, label=label)
    if held is not None and held.any():
        ax.fill_between(x, heights, where=held, color=shade, alpha=0.3, lw=0, label=kind)
    if atoms:
        _stems(ax, atoms.ordered, np.exp(atoms.log_masses) / (1 + np.exp(-log_odds)), color, back)
    return top


def has_bars(law: Univariate, span: Span) -> bool:
    """Say whether a law is drawn as separate values, and not as a curve."""
    return not law.parts().line or (law.integer and span[1] - span[0] < _MOST_BARS)


def _with_edges(
    x: Array, heights: Array, held: Array, inside: Callable[[Array], Array], whole: bool
) -> tuple[Array, Array, Array]:
    """Add points where the shading starts or stops, so that it does so in the right place."""
    edges = np.flatnonzero(np.diff(held))[:20]
    more = np.linspace(x[edges], x[edges + 1], 12)[1:-1].ravel()
    if not len(more):
        return x, heights, held
    more = np.round(more) if whole else more
    order = np.argsort(both := np.append(x, more))
    return both[order], np.interp(both[order], x, heights), np.append(held, inside(more))[order]


def note_hidden(ax: "Axes", law: Univariate, span: Span) -> None:
    """Say how much of a vague law cannot be seen: beyond the range, or pressed against its end."""
    if law.labelled or not law.parts().line:
        return
    (lower, upper), sliver = law.support, (span[1] - span[0]) / 200
    pressed = not (law.integer or law.parts().atoms)
    ends = np.array([span[0] + sliver * (span[0] == lower), span[1] - sliver * (span[1] == upper)])
    ends = np.array([float(f"{end:.2g}") for end in ends]) if span[0] <= 0 else ends
    below, beyond = law.rough_tails(ends)
    sides = zip((below[0], beyond[1]), ("below", "above"), ends, span, law.support, strict=True)
    for share, side, end, edge, bound in sides:
        if share > 0.3 and pressed if edge == bound else share > 0.08:
            remark(ax, f"{percent(share)} lies {side} {number(end, 20 * sliver)}", MAIN)


def _stems(ax: "Axes", values: Array, masses: Array, color: str, back: bool) -> None:
    """Draw point masses beside a density. They have none, so a height is a share of the panel."""
    place = ax.get_xaxis_transform()
    ax.vlines(values, 0, 0.9 * masses, color=color, ls="--" if back else "-", transform=place)
    ax.plot(values, 0.9 * masses, "o", color=color, mfc="white" if back else color, transform=place)
    for value, mass in zip(values, masses, strict=True) if len(values) <= 4 else ():
        note, tip = f"P = {mass:.2g}", (value, 0.9 * mass)
        offset, side = ((-8, 0), "right") if back else ((8, 0), "left")
        ax.annotate(note, tip, offset, place, "offset points", ha=side, color=color, size="small")


def _bars(
    ax: "Axes",
    x: Array,
    heights: Array,
    held: Array | None,
    label: str | None,
    kind: str | None,
    color: str,
    shade: str,
    back: bool,
) -> float:
    ax.set_ylabel("probability")
    many = len(x) > 4 * _MOST_BARS
    if back:
        mark = "o" if len(x) <= _MOST_BARS else "--"
        ax.plot(x, heights, mark, color=color, mfc="white", ms=5, label=label, zorder=3)
        return float(heights.max(initial=0))
    if np.all(x % 1 == 0) and len(x) > 1 and isinstance(ax.xaxis.get_major_locator(), MaxNLocator):
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    width = (
        0.8 * np.diff(np.sort(x)).min()
        if len(x) > 1
        else 0.05 * max(np.abs(x).max(initial=0), 1e-3)
    )
    if len(x) == 1 and ax.get_autoscalex_on():
        ax.set_xlim(x[0] - 20 * width, x[0] + 20 * width)
    width = max(width, np.ptp(x) / 250) if len(x) else width
    if many:
        ax.plot(x, heights, color=color, lw=1, label=label)
    else:
        edge = 1.2 if len(x) < 40 else 0.5
        boxes(ax, x, heights, width, facecolor="none", edgecolor=color, lw=edge, label=label)
    if held is not None and held.any():
        if many:
            ax.fill_between(x, heights, where=held, color=shade, alpha=0.3, lw=0, label=kind)
        else:
            boxes(ax, x[held], heights[held], width, color=shade, alpha=0.45, lw=0, label=kind)
    return float(heights.max(initial=0))


def boxes(
    ax: "Axes", x: Array, tops: Array, width: float, bottoms: ArrayLike = 0.0, **style: Any
) -> None:
    """Draw bars as one mark, which is far quicker than one for each."""
    left, right, low, high = np.broadcast_arrays(x - width / 2, x + width / 2, bottoms, tops)
    corners = np.array([[left, low], [left, high], [right, high], [right, low]], float)
    ax.add_collection(PolyCollection(list(corners.transpose(2, 0, 1)), **style))
    ax.autoscale_view()


def draw_values(ax: "Axes", values: Array, law: Univariate, span: Span, label: str) -> float:
    """Draw data or draws behind a law, on the same scale."""
    atoms, _, line = law.parts()
    values, size = np.ravel(values), np.size(values)
    if atoms and not line:
        x = atoms.numbers if atoms.numeric else name_columns(ax, atoms.ordered)
        found = atoms.find(values.astype(atoms.ordered.dtype if not atoms.numeric else float))
        shares = np.bincount(found[found >= 0], minlength=len(x)) / size
        width = 0.55 * np.diff(np.sort(x)).min(initial=np.ptp(x) or 1)
        boxes(ax, x, shares, width, color="0.8", label=label, zorder=0)
        return float(shares.max())
    assert line
    values = (values[atoms.find(values) < 0] if atoms else values).astype(float)
    if size < _FEWEST_BINNED and not line.integer:  # a histogram of so few would mislead
        place = ax.get_xaxis_transform()
        ax.vlines(values, 0, 0.12, color=GUIDE, lw=1.5, transform=place, label=label, zorder=3)
        return 0.0
    if line.integer and np.ptp(line.support) == 1:  # two outcomes, which are no histogram
        x, counts = np.unique(values, return_counts=True)
        boxes(ax, x, counts / size, 0.55, color="0.8", label=label, zorder=0)
        return float(counts.max() / size)
    edges = _bins(values, span, line.integer)
    heights = np.histogram(values, edges)[0] / (size * np.diff(edges))
    ax.stairs(heights, edges, fill=True, color="0.82", label=label, zorder=0)
    return float(heights.max())


def _bins(values: Array, span: tuple[float, float], whole: bool) -> Array:
    """Give a histogram's edges. Whole or rounded values get bins that fit their grid."""
    low, high = span
    bulk = 3 * np.ptp(np.quantile(values, [0.2, 0.8])) or high - low
    count = int(np.clip(2 * len(values) ** (1 / 3) * (high - low) / bulk, 10, 60))
    distinct = np.unique(values)
    if not (whole or 2 < len(distinct) < len(values) / 5):
        return np.linspace(low, high, count + 1)
    grid = 1.0 if whole else np.median(np.diff(distinct))
    step, start = grid * np.ceil((high - low) / count / grid / 1.5), distinct[0] - grid / 2
    return start + step * np.arange((low - start) // step, (high - start) // step + 2)


def set_view(ax: "Axes", law: Univariate, span: Span, height: float) -> None:
    """Fit a panel to a range and a height."""
    if not has_bars(law, span):
        ax.set_xlim(*span)
    ax.set_ylim(0, 1.08 * height or 1)


def draw_curve(
    ax: "Axes", x: Array, y: Array, error: Array, color: object, label: str | None
) -> None:
    """Draw a computed curve, with a band of two Monte Carlo errors each way."""
    if x.dtype == object:
        x = np.array([text(value, 14) for value in x], object)
    else:
        x, y, error = (np.broadcast_to(own, x.shape)[np.argsort(x)] for own in (x, y, error))
    style = "o" if x.dtype == object else "o-" if len(x) < 15 else "-"
    ax.plot(x, y, style, color=color, label=label, ms=4)
    if error.any():
        ax.fill_between(x, y - 2 * error, y + 2 * error, color=color, alpha=0.2, lw=0)
