"""Several plots on one panel: each gets its own colours and name, and all stay in view."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.artist import Artist, getp
from matplotlib.collections import Collection, PolyCollection
from matplotlib.colors import to_rgb, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAIN, ALERT, MUTED, LIKELIHOOD = "C0", "C1", "0.45", "C2"
GUIDE = "0.35"
"""The colour of a line that belongs to the panel and not to one plot, as at 0. It never changes."""
ITSELF = "_itself"
"""The label of a mark that needs none until it shares a panel, and then takes its plot's name."""

_PAIRS = [(MAIN, ALERT), ("C3", "C8"), ("C2", "C6"), ("C4", "C9"), ("C5", "C7")]


@dataclass
class Layer:
    """What one call drew on a panel, with each mark's own label."""

    name: str
    named: bool
    marks: dict[Artist, str] = field(default_factory=dict)


@dataclass
class Sheet:
    """What is known of a panel: its layers, its categories, and how it was before this plot."""

    layers: list[Layer] = field(default_factory=list)
    categories: dict[str, int] = field(default_factory=dict)
    earlier: set[Artist] = field(default_factory=set)
    limits: tuple[tuple[float, float], ...] = ()
    title: str = ""
    made_title: str = ""

    @classmethod
    def of(cls, ax: "Axes") -> "Sheet":
        """Give a panel's sheet."""
        return vars(ax).setdefault("ppl_bayes_sheet", cls())

    def places(self, categories: Sequence[str]) -> np.ndarray:
        """Number some categories, keeping the numbers that earlier plots gave them."""
        known = self.categories
        return np.array([known.setdefault(name, len(known)) for name in categories], int)


def begin(ax: "Axes", label: str | None, name: str | None) -> None:
    """Note what a panel holds, before a plot is drawn on it."""
    sheet = Sheet.of(ax)
    if not ax.has_data():
        sheet.layers, sheet.categories = [], {}
    sheet.earlier, sheet.title = set(_marks(ax)), ax.get_title()
    sheet.limits = (ax.get_xlim(), ax.get_ylim()) if ax.has_data() else ()
    if sheet.limits:
        ax.set_autoscale_on(True)
    if name is None or name in [layer.name for layer in sheet.layers]:
        name = f"plot {len(sheet.layers) + 1}"
    sheet.layers.append(Layer(name if label is None else label, label is not None))


def end(ax: "Axes") -> None:
    """Tell the plot that was just drawn from those before it."""
    sheet = Sheet.of(ax)
    layers, new = sheet.layers, [mark for mark in _marks(ax) if mark not in sheet.earlier]
    layers[-1].marks = {mark: str(mark.get_label()) for mark in new}
    for layer in layers if len(layers) > 1 or layers[-1].named else ():
        _rename(layer)
    for index in {1: (), 2: (0, 1)}.get(len(layers), (len(layers) - 1,)):  # each once, when it must
        _recolour(layers[index], *_PAIRS[index % len(_PAIRS)])
    if sheet.title not in ("", sheet.made_title):  # the user's own
        ax.title.set_text(sheet.title)
    else:
        if len(layers) > 1 and sheet.title != ax.get_title():  # neither speaks for both
            ax.title.set_text("")
        sheet.made_title = ax.get_title()
    for old, limits in zip(sheet.limits, ("xlim", "ylim"), strict=False):
        now = getp(ax, limits)
        ax.set(
            **{limits: sorted([min(*old, *now), max(*old, *now)], reverse=bool(now[0] > now[1]))}
        )
    sheet.earlier = set()


def _marks(ax: "Axes") -> list[Artist]:
    return [*ax.lines, *ax.collections, *ax.patches, *ax.texts]


def _rename(layer: Layer) -> None:
    for mark, label in layer.marks.items():
        is_guide = isinstance(mark, Line2D) and mark.get_color() == GUIDE
        is_shading = isinstance(mark, PolyCollection) and mark.get_alpha()  # its curve has the name
        if label == ITSELF:
            mark.set_label(layer.name)
        elif label and not label.startswith("_") and not (is_guide or is_shading):
            mark.set_label(f"{layer.name}: {label}")


def _recolour(layer: Layer, main: str, second: str) -> None:
    swaps = {to_rgb(old): to_rgb(main) for old in (MAIN, MUTED, LIKELIHOOD)}
    swaps[to_rgb(ALERT)] = to_rgb(second)
    for mark in layer.marks:
        filled = isinstance(mark, Collection | Patch)
        for part in ("facecolor", "edgecolor") if filled else ("color",):
            colors = to_rgba_array(getp(mark, part))
            if any(tuple(own[:3]) in swaps and own[3] for own in colors):
                new = [(*swaps.get(tuple(own[:3]), own[:3]), own[3]) for own in colors]
                mark.set(**{part: new if isinstance(mark, Collection) else new[0]})
