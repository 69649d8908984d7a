"""Users' labels as Matplotlib must have them: short enough, told apart, and never mathematics."""

from collections.abc import Sequence
from functools import cache
from textwrap import wrap
from typing import TYPE_CHECKING

from matplotlib import font_manager
from matplotlib.text import Text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def text(label: object, width: int = 46, lines: int = 3) -> str:
    """Wrap a label, and cut out its middle if it is too long. Dollar signs stay what they are."""
    whole = " ".join(str(label).split())
    rows, keep = wrap(whole, width), lines * width - 1
    while len(rows) > lines:
        head, tail = whole[: keep - keep // 2], whole[len(whole) - keep // 2 :]
        rows, keep = wrap(f"{head}…{tail}", width), keep - 1
    return "\n".join(rows).replace("$", r"\$")


def distinct(labels: Sequence[object], width: int, lines: int) -> list[str]:
    """Do so for a list, where labels that differ must still differ."""
    whole = [str(label) for label in labels]
    short = [text(label, width, lines) for label in whole]
    alike: dict[str, set[str]] = {}
    for label, cut in zip(whole, short, strict=True):
        alike.setdefault(cut, set()).add(label)
    for i, label in enumerate(whole):
        if len(others := alike[short[i]]) > 1:
            start = max(_in_common(label, other) for other in others - {label})
            short[i] = text("…" + label[max(start - width // 3, 0) :][: width - 2] + "…", width, 1)
    return short


def _in_common(first: str, second: str) -> int:
    """Count the letters that two labels start with alike."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((i for i, (a, b) in pairs if a != b), min(len(first), len(second)))


def lend_fonts(figure: "Figure") -> None:
    """Let each label fall back on an installed font for the letters that its own font lacks."""
    axes = [axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)]
    holders = [figure, *figure.axes, *axes]
    found = [own for each in (*figure.legends, *holders) for own in _texts(each)]
    for label in (label for label in found if not label.get_text().isascii()):
        own = font_manager.get_font(font_manager.findfont(label.get_fontproperties()))
        lacking = {
            c for c in label.get_text() if c.isprintable() and not own.get_char_index(ord(c))
        }
        if lent := {family for c in lacking if (family := _font_with(c))}:
            label.set_fontfamily(list(dict.fromkeys([*label.get_fontfamily(), *sorted(lent)])))


def _texts(holder: object) -> list[Text]:
    """List the labels that a figure, a panel, an axis or a legend has made so far."""
    legend = getattr(holder, "legend_", None)
    ticks = [tick.label1 for tick in vars(holder).get("majorTicks", ())]
    own = [getattr(holder, name, None) for name in ("title", "label")]
    listed = [*own, *ticks, *getattr(holder, "texts", ()), *getattr(legend, "texts", ())]
    return [each for each in listed if isinstance(each, Text)]


@cache
def _font_with(letter: str) -> str | None:
    for font in font_manager.fontManager.ttflist:
        plain = font.style == "normal" and font.weight in (400, 500, "normal")
        usable = plain and not any(word in font.name for word in ("Last Resort", "Emoji"))
        if usable and font_manager.get_font(font.fname).get_char_index(ord(letter)):
            return font.name
    return None
