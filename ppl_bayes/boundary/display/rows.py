"""Forest plots: a row for each member of a batch, or for each of many parameters."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from ...laws.built.each import Each
from ...laws.univariate import Univariate
from ...numerics import Array, Shape
from ...numerics.text import number, percent
from ...updates.sampling.names import as_text
from ..distributions.distribution import Distribution, one_quantity
from ..distributions.printed import labels_of
from . import canvas
from .canvas import ALERT, GUIDE, MAIN, MUTED, Size, Span
from .labels import distinct
from .marks import region_name
from .sharing import Sheet

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 60
NO_DIFFERENCE = "no difference"
_MOST_LINES = 400  # of a long batch
_MOST_WIDENING = 6  # of the view, to show where a prior was
_LETTERS = 30  # on a line of a row's name


def room_for(names: Sequence[str], pitch: float = 0.24) -> Size:
    """Give the size of a panel with a row for each name."""
    longest = max(map(len, names), default=0)
    pitch = max(pitch, 0.38) if longest > _LETTERS else pitch
    return canvas.PANEL[0] + 0.075 * min(longest, _LETTERS), 1.3 + pitch * len(names)


def name_rows(ax: "Axes", names: Sequence[str]) -> Array:
    """Name rows from the top down, so that none overprints the next, and give their places."""
    sheet = Sheet.of(ax)
    keys = [name + "\0" * names[:i].count(name) for i, name in enumerate(names)]
    places, known = sheet.places(keys), [key.rstrip("\0") for key in sheet.categories]
    height = 72 / ax.figure.dpi * max(ax.bbox.height, _share(ax) * ax.figure.bbox.height - 110)
    pitch = height / (len(known) + 0.4)  # in points
    lines, step = 1 + (pitch > 22), 1 + int(7 / pitch)
    labels = distinct(known[::step], _LETTERS, lines)
    ax.set_yticks(range(0, len(known), step), labels, size=min(10, 0.8 * pitch * step / lines))
    ax.set_ylim(len(known) - 0.3, -0.7)
    ax.tick_params(axis="y", length=0)
    return places + (0, 0.22, -0.22, 0.4, -0.4)[(len(sheet.layers) - 1) % 5]


def _share(ax: "Axes") -> float:
    """Give the share of the figure's height that a panel will have, once it is laid out."""
    cell = ax.get_subplotspec()
    if cell is None or not ax.figure.get_layout_engine():
        return 0.0
    heights = np.array(cell.get_gridspec().get_height_ratios())
    return float(heights[list(cell.rowspan)].sum() / heights.sum())


def view_of(centres: Array, ends: Array, logarithmic: bool = False) -> Span:
    """Give the range to draw: all the estimates, and the intervals that do not dwarf them."""
    centres, ends = (np.log(v) if logarithmic else v for v in (centres, ends))
    limit = 30 if logarithmic else 1e30  # beyond it lies only a vague prior
    centres = centres[np.abs(centres) < limit]
    widths = np.abs(ends[-1] - ends[0])
    widths = widths[widths < limit]
    low, high = (centres.min(), centres.max()) if len(centres) else (0.0, 0.0)
    reach = max(high - low, 3 * np.median(widths) if len(widths) else 0.0)
    shown = np.clip(np.append(ends[np.abs(ends) < limit], [low, high]), low - reach, high + reach)
    margin = 0.04 * (np.ptp(shown) or abs(high) or 1)
    view = np.array([shown.min() - margin, shown.max() + margin])
    return tuple(np.exp(view) if logarithmic else view)


def point_beyond(ax: "Axes", places: Array, ends: Array, view: Span, color: str) -> None:
    """Put an arrow where a row's interval leaves the view. The rows are on the last axis."""
    ends = ends.reshape(-1, len(places))
    for arrow, edge, cut in zip("<>", view, (ends < view[0], ends > view[1]), strict=True):
        if len(beyond := places[cut.any(axis=0)]):
            ax.plot(np.full(len(beyond), edge), beyond, arrow, color=color, ms=5, clip_on=False)


class Rows(NamedTuple):
    """A batch of laws, to be drawn one to a row.

    Attributes
    ----------
    names, dim
        What each row is called, unless they are too many, and what they all are.
    null
        The value that means no effect. It is 1 for a ratio, which gets a log scale.
    figures
        Whether each row also has its numbers in print, as it needs when their scales differ.
    prior, stated
        Batches to draw beside it: its prior, and the prior and the posterior before a repair.
    """

    key: Hashable
    axis: str
    law: Univariate
    shape: Shape
    names: list[str]
    dim: str
    null: float | None = None
    equal_tails: bool = False
    figures: bool = False
    prior: Univariate | None = None
    stated: tuple[Univariate | None, Univariate] | None = None

    @classmethod
    def of(cls, key: Hashable, law: Distribution) -> Self:
        """Take a user's batch."""
        shape, labels, names = law.batch_shape, law.labels, []
        if not prod(shape):
            raise ValueError(
                f"A plot needs a member, but the batch has shape {shape}. Give it data."
            )
        if prod(shape) <= _MOST_ROWS:
            index = labels.positions.to_series().index if labels else np.ndindex(shape)
            names = list(map(as_text, index))
        dim = ", ".join(map(str, labels.positions.dims)) if labels else "member"
        return cls(key, str(key), one_quantity(law.law), shape, names, dim)

    @classmethod
    def listing(cls, key: Hashable, names: Sequence[Hashable], laws: Sequence[Univariate]) -> Self:
        """Take several quantities, by name."""
        shape, few = (len(laws),), len(laws) <= _MOST_ROWS
        texts, law = list(map(as_text, names)) * few, Each.of(laws, shape)
        return cls(key, str(key), law, shape, texts, "" if few else "element", figures=few)

    def panel(self, prob: float) -> canvas.Panel:
        """Give the panel that draws each median and region. A long batch is sorted, and unnamed."""
        pitch = 0.36 if self.stated else 0.24
        width, height = room_for(self.names, pitch) if self.names else (canvas.PANEL[0], 4.5)
        size = width + 1.9 * self.figures, height
        return canvas.Panel(self.key, partial(_draw, self, prob), size)


def _draw(rows: Rows, prob: float, ax: "Axes") -> None:
    law, count, few = rows.law, prod(rows.shape), bool(rows.names)
    order = np.arange(count)
    if few:
        places = name_rows(ax, rows.names)
    else:
        by = law.logpdf(labels_of(law)[:1].reshape(())) if law.labelled else law.median()
        places = np.unique(np.linspace(0, count - 1, _MOST_LINES).round().astype(int))
        order = np.argsort(np.broadcast_to(by, rows.shape), axis=None)[places]
    law = law.take(rows.shape, order)
    if law.labelled:
        for value in labels_of(law)[:8]:
            masses = np.exp(law.logpdf(np.array(value, object))) + np.zeros(len(order))
            ax.plot(masses, places, "o" if few else ".", label=canvas.text(f"P({value})", 40, 1))
    else:
        _estimates(ax, rows, law, order, places, prob)
    if rows.dim:
        ax.set_ylabel(canvas.text(rows.dim if few else f"{rows.dim}, in order of the median"))
    canvas.finish(ax, rows.axis, density=False)


def _summary(law: Univariate, count: int, prob: float, equal_tails: bool) -> tuple[Array, Array]:
    """Give each row's median, and its region's pieces with axes (end, piece, row)."""
    region = law.interval(prob) if equal_tails else law.hpd(prob)
    pieces = region.intervals or [(region.lower, region.upper)]
    ends = np.array([[end + np.zeros(count) for end in piece] for piece in pieces])
    return law.median() + np.zeros(count), ends.swapaxes(0, 1)


def _estimates(
    ax: "Axes", rows: Rows, law: Univariate, order: Array, places: Array, prob: float
) -> None:
    few, logarithmic = bool(rows.names), rows.null == 1 and np.all(law.support[0] >= 0)
    drawn = [(*_summary(law, len(order), prob, rows.equal_tails), places, MAIN, "")]
    priors = [(rows.prior, places, MUTED, "prior now" if rows.stated else "prior")]
    if rows.stated:
        prior, posterior = rows.stated
        found = _summary(posterior.take(rows.shape, order), len(order), prob, rows.equal_tails)
        drawn.append((*found, places - 0.33, ALERT, "before the repair"))
        priors.append((prior, places - 0.33, ALERT, "prior as stated"))
    spanned = [each[:2] for each in drawn]
    view = _view(rows, spanned, bool(logarithmic))
    if rows.stated and rows.stated[0]:  # where it lay shows why it failed
        centres = rows.stated[0].take(rows.shape, order).median() + np.zeros(len(order))
        wider = _view(rows, [*spanned, (centres, np.array([[centres]] * 2))], bool(logarithmic))
        widths = np.ptp(np.log([view, wider]) if logarithmic else [view, wider], axis=1)
        view = wider if widths[1] <= _MOST_WIDENING * widths[0] else view
    for medians, ends, at, color, label in drawn:
        style = {"lw": 2} if few else {"lw": 0.6, "alpha": 0.6}
        lower, upper = np.clip(ends, *view).reshape(2, -1)
        kind = label or region_name(prob, rows.equal_tails)
        ax.hlines(np.resize(at, len(lower)), lower, upper, color=color, label=kind, **style)
        seen = np.where((medians >= view[0]) & (medians <= view[1]), medians, np.nan)
        mark, edge = ("o", color) if few else ("-", color if label else GUIDE)
        ax.plot(seen, at, mark, color=edge, mfc="white", ms=5, label=None if label else "median")
        if few:
            point_beyond(ax, at, ends, view, color)
    for prior, at, color, label in priors:
        if prior and few:
            levels = 0.5 + np.array([[-prob], [prob]]) / 2
            ends = prior.take(rows.shape, order).rough_ppf(levels) + np.zeros(len(at))
            label = f"{label}, {percent(prob)} interval"
            ax.hlines(
                at, *np.clip(ends, *view), color=color, alpha=0.2, lw=7, zorder=0, label=label
            )
            unseen = (ends[0] > view[1]) | (ends[1] < view[0])
            point_beyond(ax, at, np.where(unseen, ends, np.nan), view, color)
    if rows.null is not None and view[0] <= rows.null <= view[1]:
        ax.axvline(
            rows.null, color=GUIDE, lw=1, zorder=1, label=None if rows.figures else NO_DIFFERENCE
        )
    if logarithmic:
        canvas.log_axis(ax, view)
    ax.set_xlim(*view)
    medians, ends = drawn[0][:2]
    figures = np.array([np.nanmin(ends[0], 0), medians, np.nanmax(ends[1], 0)])
    print_figures(ax, places, {"": (figures, GUIDE)} if rows.figures else {})


def _view(rows: Rows, drawn: list[tuple[Array, Array]], logarithmic: bool) -> Span:
    """Span the rows and the null value. An intercept that would dwarf the others is left out."""

    def spanning(chosen: Array) -> Span:
        medians = np.concatenate([own[chosen] for own, _ in drawn])
        ends = np.hstack([[np.nanmin(own[0], 0), np.nanmax(own[1], 0)] for _, own in drawn])
        null = [] if rows.null is None else [rows.null]
        return view_of(np.append(medians, null), ends[:, np.tile(chosen, len(drawn))], logarithmic)

    whole = spanning(everyone := np.ones(len(drawn[0][0]), bool))
    if rows.figures and "Intercept" in rows.names and len(everyone) > 1:
        others = spanning(np.array(rows.names) != "Intercept")
        return others if np.ptp(whole) > 2 * np.ptp(others) else whole
    return whole


def print_figures(ax: "Axes", places: Array, columns: Mapping[str, tuple[Array, str]]) -> None:
    """Write numbers beside the rows. Each heading has (lower, middle, upper) and a colour."""
    if len(Sheet.of(ax).layers) > 1:  # there is room for only one plot's
        for earlier in [each for each in ax.texts if each.get_gid() == "figures"]:
            earlier.set_visible(False)
        return
    offset = 10.0  # in points
    for heading, (values, color) in columns.items():
        cells = dict(zip(places, map(_figures, values.T), strict=False))
        longest = max(map(len, cells.values()))
        for place, words in (cells | {ax.get_ylim()[1] - 0.2: heading}).items():
            if words:
                at = (1, place), (offset, 0), ("axes fraction", "data"), "offset points"
                style: dict[str, Any] = {"size": "small", "va": "center", "color": color}
                note = ax.annotate(words, *at, gid="figures", annotation_clip=False, **style)
                note.set_in_layout(words == heading or len(words) >= longest - 1)  # it takes time
        offset += 8 + 4.9 * longest


def _figures(values: Array) -> str:
    if np.isnan(values[1]):
        return ""
    spread = (values[2] - values[0]) / 4
    digits = 1 if 0 < spread < np.inf and values[0] < 0 else 2 if spread else 3
    return "{1}  ({0} to {2})".format(*(number(x, spread, digits) for x in values))
