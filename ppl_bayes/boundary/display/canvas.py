"""Panels in ArviZ's PlotCollection, with their axes and their legend."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import xarray as xr
from arviz_plots import PlotCollection
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from ...numerics.text import number
from ...updates.sampling.names import variable_name
from . import sharing
from .labels import distinct, lend_fonts, text
from .sharing import ALERT, GUIDE, ITSELF, LIKELIHOOD, MAIN, MUTED, Sheet

__all__ = ["ALERT", "GUIDE", "ITSELF", "LIKELIHOOD", "MAIN", "MUTED", "text"]

type Span = tuple[float, float]
type Size = tuple[float, float]
"""A panel's width and height, in inches."""

MOST_PANELS = 12
PANEL: Size = 4.3, 3.2
_OPTIONS = "ax", "label", "figure_kwargs", "col_wrap", "backend"
_LEGEND = "ppl_bayes_legend"  # an attribute of each figure that is made here


class Panel(NamedTuple):
    """A panel that is yet to be drawn. One that ``leads`` must have the next one beside it."""

    key: Hashable
    draw: Callable[[Axes], None]
    size: Size = PANEL
    leads: bool = False


def compose(
    shown: Sequence[Panel], options: Mapping[str, Any], words: str = "", color: str = GUIDE
) -> PlotCollection:
    """Draw some panels, under any words about them all."""
    if len(shown) > 2 and any(each.leads for each in shown):
        shown, columns = _in_pairs(shown, options.get("col_wrap") == 2 or len(shown) == 4)
        options = {"col_wrap": columns, **options}
    keys, sizes = [each.key for each in shown], [each.size for each in shown]
    collection, axes = panels(keys, options, sizes=sizes)
    for ax, each in zip(axes, shown, strict=True):
        each.draw(ax)
    legend(axes)
    if words:
        _heading(axes, words, color)
    return collection


def _in_pairs(shown: Sequence[Panel], narrow: bool) -> tuple[Sequence[Panel], int]:
    """Give an order and a number of columns under which no row ends in the middle of a pair."""
    leaders = [i for i, each in enumerate(shown) if each.leads]
    for columns in (2,) if narrow else (3, 4):
        if all((i + 1) % columns for i in leaders):
            return shown, columns
    order = sorted(range(len(shown)), key=lambda i: i not in leaders and i - 1 not in leaders)
    return [shown[i] for i in order], 2 if narrow else 4


def panels(
    keys: Iterable[Hashable],
    options: Mapping[str, Any],
    height: float = PANEL[1],
    sizes: Sequence[Size] = (),
    name: object = None,
) -> tuple[PlotCollection, list[Axes]]:
    """Make one panel for each key, which ``get_target(key, {})`` finds again; or take the user's.

    Every plot starts here and ends with ``legend``. ``name`` tells it from others on its panels.
    """
    if unknown := set(options) - set(_OPTIONS):
        raise TypeError(
            f"Besides its own arguments a plot takes {', '.join(_OPTIONS)}, but {unknown.pop()}= "
            "was given. To change anything else, use the panel that get_target(name, {}) gives."
        )
    names = [variable_name(key) for key in keys]
    if (given := options.get("ax")) is None:
        axes = _new_axes(list(sizes) or [(PANEL[0], height)] * len(names), options)
    else:
        axes = _given_axes(given, names)
    for ax in axes:
        if not ax.has_data() and ax.get_xscale() == "linear":
            ax.spines[["top", "right"]].set_visible(False)
            ax.ticklabel_format(scilimits=(-4, 7), useOffset=False)
            ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3))
            ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        label, own = (None if x is None else _entry(x) for x in (options.get("label"), name))
        sharing.begin(ax, label, own)
    return _collection(dict(zip(names, axes, strict=True))), axes


def _figure(ax: Axes) -> Figure:
    return cast("Figure", ax.get_figure(root=True))


def _entry(label: object) -> str:
    """Write a name for a legend, which would leave out one that starts with an underscore."""
    short = text(label, 44, 1)
    return f" {short}" if short.startswith("_") else short


def _new_axes(sizes: list[Size], options: Mapping[str, Any]) -> list[Axes]:
    from arviz_plots.backend.matplotlib import create_plotting_grid

    if options.get("backend", "matplotlib") != "matplotlib":
        raise ValueError(
            f"backend must be 'matplotlib', but backend={options['backend']!r}. For another, plot "
            "fit.to_datatree() with ArviZ."
        )
    count = len(sizes)
    columns = min(count, options.get("col_wrap") or (2 if count == 4 else 3))
    grid = np.array(sizes + [(0, 0)] * (-count % columns)).reshape(-1, columns, 2)
    widths, heights = grid[..., 0].max(axis=0), grid[..., 1].max(axis=1)
    usual = {
        "figsize": (max(6.4, widths.sum()), heights.sum() + 0.4),
        "width_ratios": widths / widths.mean() / 2 + 0.5,
        "height_ratios": heights - 0.8,
        "layout": "constrained",
    }
    figure, made = create_plotting_grid(
        count, len(heights), columns, squeeze=False, **usual | options.get("figure_kwargs", {})
    )
    if engine := figure.get_layout_engine():
        engine.set(**{"wspace": 0.06, "hspace": 0.06} if "wspace" in engine.get() else {})
    for ax, (_, height), row in zip(made.flat, sizes, heights.repeat(columns), strict=False):
        if height < row / 1.6:  # beside a long forest plot
            ax.set(box_aspect=0.7, anchor="N")
    for ax in made.flat[count:]:
        ax.remove()
    vars(figure)[_LEGEND] = None
    return list(made.flat[:count])


def _given_axes(given: object, names: list[str]) -> list[Axes]:
    if isinstance(given, PlotCollection):
        given = list(dict.fromkeys(each.item() for each in given.viz["plot"].data_vars.values()))
    axes = list(np.ravel(np.array(given, object)))
    if not all(isinstance(ax, Axes) for ax in axes):
        raise TypeError(
            f"ax must be Matplotlib's Axes, a list of them or an earlier plot, but ax={given!r}. "
            "Make some with plt.subplots()."
        )
    if len(set(axes)) != len(names):
        raise ValueError(
            f"ax must have a panel for each of {', '.join(names)}, which is {len(names)}, but it "
            f"has {len(set(axes))}. Pass that many, or name what to draw."
        )
    return axes


def _collection(axes: Mapping[str, Axes]) -> PlotCollection:
    """Lay out what ``PlotCollection.wrap`` would, for panels that exist already."""
    places = {name: ax.get_subplotspec() for name, ax in axes.items()}
    groups = {
        "plot": {name: np.array(ax, object) for name, ax in axes.items()},
        "row_index": {name: at.rowspan.start if at else 0 for name, at in places.items()},
        "col_index": {name: at.colspan.start if at else 0 for name, at in places.items()},
    }
    figure = np.array(_figure(next(iter(axes.values()))), object)
    children = {key: xr.DataTree(xr.Dataset(group)) for key, group in groups.items()}
    data = xr.Dataset({name: (("chain", "draw"), np.zeros((1, 1))) for name in axes})
    viz = xr.DataTree(xr.Dataset({"figure": figure}), children)
    return PlotCollection(data, viz, backend="matplotlib")


def finish(ax: Axes, xlabel: object, title: str = "", density: bool = True) -> None:
    """Label a panel. A density's axis is left off, as ArviZ leaves it."""
    if xlabel != "":
        ax.set_xlabel(text(xlabel))
    if title:
        ax.set_title(text(title), fontsize="medium")
    if density and not ax.get_ylabel() and not Sheet.of(ax).limits:
        ax.set_ylim(bottom=0)
        ax.set_yticks([])
        ax.spines["left"].set_visible(False)
    low, high = ax.get_xlim()
    if high - low < 1e-4 * abs(high):  # the ticks would otherwise collide, or all read the same
        ax.xaxis.set_major_locator(MaxNLocator(3))
        ax.xaxis.set_major_formatter(lambda x, _: number(x, high - low))


def _heading(axes: list[Axes], words: str, color: str) -> None:
    """Say something above all the panels; or, in a figure of the user's, above the first."""
    figure = _figure(axes[0])
    if _LEGEND in vars(figure):
        figure.suptitle(text(words, int(12 * figure.get_figwidth())), size="medium", color=color)
    else:
        axes[0].set_title(text(f"{words} {axes[0].get_title()}"), size="medium", color=color)


def remark(ax: Axes, words: str, color: str, side: str = "right") -> None:
    """Write in a top corner of a panel, under what is there already."""
    lines = sum(
        1 + each.get_text().count("\n")
        for each in ax.texts
        if each.get_horizontalalignment() == side
    )
    corner, offset = (float(side == "right"), 1.0), (-4 if side == "right" else 4, -2 - 11 * lines)
    style: dict[str, Any] = {"ha": side, "va": "top", "color": color, "size": "small"}
    ax.annotate(words, corner, offset, "axes fraction", "offset points", **style)


def log_axis(ax: Axes, span: Span) -> None:
    """Show a range on a log scale, with plain numbers at the ticks."""
    ax.set_xscale("log")
    ax.set_xlim(*span)
    ratio = span[1] / span[0]
    ticks = LogLocator(subs=(1, 2, 5) if ratio < 300 else (1,), numticks=9 if ratio < 1e4 else 6)
    ax.xaxis.set_major_locator(ticks if ratio > 8 else MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(lambda x, _: number(x, digits=10))
    ax.xaxis.set_minor_locator(NullLocator())


def name_columns(ax: Axes, labels: Iterable[object]) -> np.ndarray:
    """Give categories their places along the axis, and name as many as there is room for."""
    sheet = Sheet.of(ax)
    places, names = sheet.places(list(map(str, labels))), list(sheet.categories)
    room = 12 * ax.bbox.width / ax.figure.dpi  # in letters
    width, step = int(room / len(names)) - 1, 1 + int(len(names) / (room / 2.2))
    if _longest_word(names) <= width or width >= 12:
        ax.set_xticks(range(len(names)), distinct(names, width, 3))
    else:
        ax.set_xticks(range(0, len(names), step), distinct(names[::step], 16, 1), rotation=90)
    ax.set_xlim(-0.6, len(names) - 0.4)
    return places


def _longest_word(names: Iterable[str]) -> int:
    """Count the letters of the longest word in some labels."""
    return max((len(word) for name in names for word in name.split()), default=1)


def legend(axes: list[Axes]) -> None:
    """End a plot. Its legend goes under the panels, or in a figure of the user's on the first."""
    for ax in axes:
        sharing.end(ax)
    figure = _figure(axes[0])
    ours = _LEGEND in vars(figure)
    entries = {
        label: handle
        for ax in (figure.axes if ours else axes)
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    if entries and ours:
        if earlier := vars(figure)[_LEGEND]:
            earlier.remove()
        vars(figure)[_LEGEND] = figure.legend(
            entries.values(),
            entries,
            loc="outside lower center" if figure.get_constrained_layout() else "lower center",
            ncols=_columns([len(label) + 9 for label in entries], 15 * figure.get_figwidth()),
            frameon=False,
            fontsize="small",
        )
    elif entries:
        axes[0].legend(entries.values(), entries, fontsize="small", edgecolor="none")
    lend_fonts(figure)


def _columns(widths: list[int], room: float) -> int:
    """Give the most columns in which a legend's entries fit, in the fewest rows."""
    for rows in range(1, len(widths)):
        columns = np.array_split(widths, -(-len(widths) // rows))
        if sum(column.max() for column in columns) < room:
            return len(columns)
    return 1
