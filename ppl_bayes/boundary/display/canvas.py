"""Panels in ArviZ's PlotCollection, and the marks that every plot is made of."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from textwrap import fill, shorten
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from arviz_plots import PlotCollection
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from numpy.typing import ArrayLike

from ...laws.level_sets.region import Region
from ...laws.univariate import Univariate
from ...numerics import Array
from ...numerics.text import number, percent
from ...updates.sampling.names import variable_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Span = tuple[float, float]

MAIN, ALERT, MUTED = "C0", "C1", "0.45"
MOST_PANELS = 12
_MOST_BARS = 120
_LANDMARKS = np.array([5e-4, 0.02, 0.1, 0.9, 0.98, 1 - 5e-4])


def text(label: object, width: int = 46) -> str:
    """Keep a label as text: Matplotlib would read a pair of dollar signs as mathematics."""
    short = shorten(str(label), 3 * width, placeholder="…") or str(label)[:width]
    return fill(short, width).replace("$", r"\$")


def panels(
    keys: Iterable[Hashable], options: Mapping[str, Any], height: float = 3.2
) -> tuple[PlotCollection, "list[Axes]"]:
    """Make one panel for each key, which ``get_target(name, {})`` finds again."""
    names = [variable_name(key) for key in keys]
    columns = min(len(names), 2 if len(names) == 4 else 3)
    size = (6.4 if columns == 1 else 4.3 * columns, height * -(-len(names) // columns) + 0.4)
    figure = {"figsize": size, "layout": "constrained", **options.get("figure_kwargs", {})}
    layout = {"cols": ["__variable__"], "col_wrap": columns, "backend": "matplotlib"}
    data = xr.Dataset({name: (("chain", "draw"), np.zeros((1, 1))) for name in names})
    collection = PlotCollection.wrap(data, **{**layout, **options, "figure_kwargs": figure})
    axes = [collection.get_target(name, {}) for name in names]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.ticklabel_format(axis="x", scilimits=(-4, 7), useOffset=False)
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if engine := axes[0].figure.get_layout_engine():
        engine.set(wspace=0.06)
    for ax in set(axes[0].figure.axes) - set(axes):
        ax.set_visible(False)
    return collection, axes


def finish(ax: "Axes", xlabel: object, title: str = "", density: bool = True) -> None:
    """Label a panel. A density's axis is left off, as ArviZ leaves it."""
    ax.set_xlabel(text(xlabel))
    ax.set_title(text(title), fontsize="medium")
    if density and not ax.get_ylabel():
        ax.set_ylim(bottom=0)
        ax.set_yticks([])
        ax.spines["left"].set_visible(False)
    low, high = ax.get_xlim()
    if high - low < 1e-5 * abs(high):  # the ticks would otherwise all read the same
        ax.xaxis.set_major_locator(MaxNLocator(3))
        ax.xaxis.set_major_formatter(lambda x, _: number(x, high - low))


def log_axis(ax: "Axes", span: Span) -> None:
    """Show a range on a log scale, with plain numbers at the ticks."""
    ax.set_xscale("log")
    ax.set_xlim(*span)
    ratio = span[1] / span[0]
    ticks = LogLocator(subs=(1, 2, 5) if ratio < 300 else (1,), numticks=9)
    ax.xaxis.set_major_locator(ticks if ratio > 8 else MaxNLocator(5))
    ax.xaxis.set_major_formatter(lambda x, _: number(x, digits=10))
    ax.xaxis.set_minor_formatter(NullFormatter())


def legend(axes: "list[Axes]") -> None:
    """Put one legend under all the panels, where it hides nothing."""
    entries = {
        label: handle
        for ax in axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure = axes[0].figure
    if entries:
        fits = sum(len(label) + 10 for label in entries) < 14 * figure.bbox.width / figure.dpi
        figure.legend(
            entries.values(),
            entries,
            loc="outside lower center",
            ncols=len(entries) if fits else 2,
            frameon=False,
            fontsize="small",
        )


def window(law: Univariate, *marks: float) -> tuple[float, float]:
    """Give the range worth drawing: the bulk, short of any heavy tail, and some marked points."""
    # A vague prior has quantiles beyond floating point, and Matplotlib needs room to do sums.
    first, low, near, far, high, last = np.clip(law.rough_ppf(_LANDMARKS), -1e150, 1e150)
    lower, upper = law.support
    bulk, ends = far - near, [first, last]
    if law.integer and not bulk:  # nearly all of it is on one value
        ends = [low - 2, high + 2]
    elif bulk and not (law.hides_mass and last < 1e100):  # else the bulk is a spike at one end
        ends[0] = max(first, min(low, near - bulk), near - 3 * bulk)
        ends[1] = min(last, max(high, far + bulk), far + 3 * bulk)
    ends += [mark for mark in marks if np.isfinite(mark)]
    margin = (max(ends) - min(ends)) / 12 or max(abs(ends[0]) / 10, 0.5)
    return max(min(ends) - margin, lower), min(max(ends) + margin, upper)


def points_in(law: Univariate, span: tuple[float, float], extra: ArrayLike = ()) -> Array:
    """Give points that resolve a law's density within a range."""
    body = np.ravel(law.body())
    steps = np.linspace(*span, 240), np.linspace(*window(law), 160)
    x = np.concatenate([*steps, body[:: 1 + len(body) // 300], np.ravel(extra)])
    x = np.unique(np.round(x) if law.integer else x)
    return x[(x >= span[0]) & (x <= span[1])]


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
        kind = kind or f"{percent(float(region.prob))} {region.kind}"
    if atoms and not line:
        x, heights = atoms.ordered, np.exp(atoms.log_masses)
        held = np.asarray(inside(x)) if inside else None
        if not atoms.numeric:
            ax.set_xticks(range(len(x)), [text(value, 14) for value in x])
            x = np.arange(len(x))
        else:
            shown = (x >= span[0]) & (x <= span[1])
            x, heights, held = x[shown], heights[shown], held if held is None else held[shown]
        return _bars(ax, x, heights, held, label, kind, color, shade, back)
    assert line
    x = points_in(line, span, marks)
    heights = np.exp(line.logpdf(x)) / (1 + np.exp(log_odds))
    held = np.asarray(inside(x)) if inside else None
    if line.integer and span[1] - span[0] < _MOST_BARS:
        return _bars(ax, x, heights, held, label, kind, color, shade, back)
    # A pole would flatten everything else, so the height is set away from the ends.
    room = np.minimum(x - line.support[0], line.support[1] - x)
    inner = (room > 0.005 * np.ptp(window(line))) & np.isfinite(heights)
    top = min(float(heights[inner].max(initial=0)) * 1.3, float(heights.max(initial=0)))
    heights = np.minimum(heights, 10 * top) if top else heights
    ax.plot(x, heights, color=color, ls="--" if back else "-", lw=1.3 if back else 1.8, label=label)
    if held is not None and held.any():
        ax.fill_between(x, heights, where=held, color=shade, alpha=0.3, lw=0, label=kind)
    if atoms:
        _stems(ax, atoms.ordered, np.exp(atoms.log_masses) / (1 + np.exp(-log_odds)), color, back)
    return top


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
        ax.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    width = 0.8 * np.diff(x).min() if len(x) > 1 else 0.05 * max(np.abs(x).max(initial=0), 1e-3)
    if len(x) == 1:
        ax.set_xlim(x[0] - 20 * width, x[0] + 20 * width)
    width = max(width, np.ptp(x) / 250) if len(x) else width
    if many:
        ax.plot(x, heights, color=color, lw=1, label=label)
    else:
        edge = 1.2 if len(x) < 40 else 0.5
        ax.bar(x, heights, width, facecolor="none", edgecolor=color, lw=edge, label=label)
    if held is not None and held.any():
        if many:
            ax.fill_between(x, heights, where=held, color=shade, alpha=0.3, lw=0, label=kind)
        else:
            ax.bar(x[held], heights[held], width, color=shade, alpha=0.45, lw=0, label=kind)
    return float(heights.max(initial=0))


def draw_values(ax: "Axes", values: Array, law: Univariate, span: Span, label: str) -> float:
    """Draw data or draws behind a law, on the same scale."""
    atoms, _, line = law.parts()
    values, size = np.ravel(values), np.size(values)
    if atoms and not line:
        x = atoms.numbers if atoms.numeric else np.arange(len(atoms.ordered))
        found = atoms.find(values.astype(atoms.ordered.dtype if not atoms.numeric else float))
        shares = np.bincount(found[found >= 0], minlength=len(x)) / size
        width = 0.55 * np.diff(x).min(initial=np.ptp(x) or 1)
        ax.bar(x, shares, width, color="0.8", label=label, zorder=0)
        return float(shares.max())
    assert line
    values = (values[atoms.find(values) < 0] if atoms else values).astype(float)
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
    if law.parts()[2] and not (law.integer and span[1] - span[0] < _MOST_BARS):
        ax.set_xlim(*span)
    ax.set_ylim(0, 1.08 * height or 1)
