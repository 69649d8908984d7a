"""A plot as the bytes of a PNG file, for a report."""

import io
from collections.abc import Callable
from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

_DPI = 110


def png(draw: Callable[[], "PlotCollection"]) -> tuple[bytes, float]:
    """Draw a plot, and give its image with its width in inches. No figure is left open.

    ``savefig`` would go through the whole figure twice, and compress it slowly for little gain.
    """
    before = set(plt.get_fignums())
    try:
        with plt.ioff():
            figure = draw().viz["figure"].item()
    finally:
        for number in set(plt.get_fignums()) - before:
            plt.close(number)
    screen = FigureCanvasAgg(figure)
    figure.set(dpi=_DPI, facecolor="white")
    screen.draw()
    image = Image.frombuffer("RGBA", screen.get_width_height(), screen.buffer_rgba())
    image.convert("RGB").save(file := io.BytesIO(), "png", compress_level=3)
    return file.getvalue(), figure.get_figwidth()
