"""What every object that users see has in common: its text, its HTML and its plot."""

from html import escape
from typing import Any

type Rows = list[tuple[str, ...]]


def columns(header: tuple[str, ...], rows: Rows) -> list[str]:
    """Write rows of cells as lines of text, with the columns lined up."""
    rows = [header, *rows] if header and rows else rows
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


class Shown:
    """Displays a title and rows of cells. All of it is escaped, since it holds users' labels."""

    _header: tuple[str, ...] = ()

    def _title(self) -> str:
        raise NotImplementedError

    def _rows(self) -> Rows:
        return []

    def _notes(self) -> list[str]:
        return []

    def __repr__(self) -> str:
        """Give the title, then the rows in columns, then the notes."""
        return self._text()

    def _text(self) -> str:
        return "\n  ".join([self._title(), *columns(self._header, self._rows()), *self._notes()])

    def _repr_html_(self) -> str:
        def line(cells: tuple[str, ...], tag: str) -> str:
            style = 'style="text-align:left"'
            return f"<tr>{''.join(f'<{tag} {style}>{escape(c)}</{tag}>' for c in cells)}</tr>"

        rows = [line(row, "td") for row in self._rows()]
        header = line(self._header, "th") if self._header else ""
        table = f"<table>{header}{''.join(rows)}</table>" if rows else ""
        notes = "".join(f"<p><small>{escape(note)}</small></p>" for note in self._notes())
        # The classes keep Jupyter from reading a label's dollar signs as mathematics.
        title = f"<p><strong>{escape(self._title())}</strong></p>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{title}{table}{notes}</div>'


class Plotted(Shown):
    """Something that people would rather see than read."""

    def plot(self, *args: Any, **options: Any) -> Any:
        """Draw this, and give ArviZ's ``PlotCollection`` for further changes."""
        from .display.plots import plot

        return plot(self, *args, **options)
