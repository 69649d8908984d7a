"""A plot as the bytes of a PNG file, for a report."""

import io
from collections.abc import Callable
from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike
from PIL import Image

from ...numerics import Array

if TYPE_CHECKING:
    from arviz_plots import PlotCollection
    from matplotlib.axes import Axes
    from matplotlib.backend_bases import RendererBase
    from matplotlib.figure import Figure

_DPI = 110
_PAD, _GAP = 6, 22  # pixels around the figure, and between panels


def png(draw: Callable[[], "PlotCollection"]) -> tuple[bytes, float]:
    """Draw a plot, and give its image with its width in inches. No figure is left open."""
    before = set(plt.get_fignums())
    try:
        with plt.ioff():
            return _image(draw().viz["figure"].item())
    finally:
        for number in set(plt.get_fignums()) - before:
            plt.close(number)


def _image(figure: "Figure") -> tuple[bytes, float]:
    """Do what ``savefig`` would, without its second pass and its slow compression."""
    screen = FigureCanvasAgg(figure)
    figure.set(dpi=_DPI, facecolor="white")
    _lay_out(figure, screen.get_renderer())
    screen.draw()
    image = Image.frombuffer("RGBA", screen.get_width_height(), screen.buffer_rgba())
    image.convert("RGB").save(file := io.BytesIO(), "png", compress_level=3)
    return file.getvalue(), figure.get_figwidth()


def _lay_out(figure: "Figure", renderer: "RendererBase") -> None:
    """Place a plain grid of panels from one measuring. Matplotlib's layout measures them often."""
    cells = [cell for ax in figure.axes if (cell := ax.get_subplotspec())]
    if len(cells) < len(figure.axes) or any(ax.get_box_aspect() for ax in figure.axes):
        return
    figure.set_layout_engine("none")
    grid = cells[0].get_gridspec()
    across, down = np.zeros((grid.ncols, 2)), np.zeros((grid.nrows, 2))
    for ax, cell in zip(figure.axes, cells, strict=True):
        left, bottom, right, top = np.abs(
            np.subtract(_extent(ax, renderer).extents, ax.bbox.extents)
        )
        column, row = across[cell.colspan.start], down[cell.rowspan.start]
        column[:], row[:] = np.maximum(column, (left, right)), np.maximum(row, (top, bottom))
    for heading in figure.texts:
        heading.set_y(1 - _PAD / figure.bbox.height)
    for side, things in (((0, 0), figure.texts), ((-1, 1), figure.legends)):
        down[side] += sum(each.get_window_extent(renderer).height + _PAD for each in things)
    x, widths = _shared(figure.bbox.width, across, grid.get_width_ratios())
    y, heights = _shared(figure.bbox.height, down, grid.get_height_ratios())
    for ax, cell in zip(figure.axes, cells, strict=True):
        i, j = cell.rowspan.start, cell.colspan.start
        ax.set_position((x[j], 1 - y[i] - heights[i], widths[j], heights[i]))


def _extent(ax: "Axes", renderer: "RendererBase") -> Bbox:
    """Measure a panel with its labels, and spare Matplotlib from placing what needs no place."""
    ax.set_title(
        ax.get_title(), y=1.0, fontsize=ax.title.get_fontsize(), color=ax.title.get_color()
    )
    if not (len(ax.get_yticks()) or ax.get_ylabel()):
        ax.yaxis.set_visible(False)
    boxes = [axis.get_tightbbox(renderer, for_layout_only=True) for axis in (ax.xaxis, ax.yaxis)]
    words = [each for each in (ax.title, *ax.texts) if each.get_text() and each.get_in_layout()]
    return Bbox.union(
        [ax.bbox, *filter(None, boxes), *(w.get_window_extent(renderer) for w in words)]
    )


def _shared(length: float, margins: Array, ratios: ArrayLike) -> tuple[Array, Array]:
    """Give each panel's start and size along one side, as shares, between its margins."""
    room = length - margins.sum() - 2 * _PAD - _GAP * (len(margins) - 1)
    sizes = max(room, length / 5) * np.asarray(ratios) / np.asarray(ratios).sum()
    ends = _PAD + np.cumsum(sizes + margins.sum(axis=1) + _GAP) - _GAP - margins[:, 1]
    return (ends - sizes) / length, sizes / length
