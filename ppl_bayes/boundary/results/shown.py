"""What every object that users see has in common: its text, its HTML and its plot."""

from collections.abc import Callable, Sequence
from html import escape
from math import prod
from typing import TYPE_CHECKING, NamedTuple, NoReturn

import numpy as np

from ...numerics import Shape
from ..inputs.labels import Labels

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

type Rows = list[tuple[str, ...]]


class Card(NamedTuple):
    """What is shown of something: a title, rows of cells, and notes."""

    title: str
    rows: Sequence[tuple[str, ...]] = ()
    notes: Sequence[str] = ()
    header: tuple[str, ...] = ()

    @property
    def lines(self) -> list[str]:
        """The rows as text, with the columns lined up, and then the notes."""
        rows = [self.header, *self.rows] if self.header and self.rows else self.rows
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return [*("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows), *self.notes]

    def __str__(self) -> str:
        """Give it all as text."""
        return "\n  ".join([self.title, *self.lines])

    def html(self) -> str:
        """Give it all as HTML. Everything is escaped, since it holds users' labels."""

        def line(cells: tuple[str, ...], tag: str) -> str:
            style = 'style="text-align:left"'
            return f"<tr>{''.join(f'<{tag} {style}>{escape(c)}</{tag}>' for c in cells)}</tr>"

        header = line(self.header, "th") if self.header else ""
        table = (
            f"<table>{header}{''.join(line(row, 'td') for row in self.rows)}</table>"
            if self.rows
            else ""
        )
        notes = "".join(f"<p><small>{escape(note)}</small></p>" for note in self.notes)
        # The classes keep Jupyter from reading a label's dollar signs as mathematics.
        title = f"<p><strong>{escape(self.title)}</strong></p>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{title}{table}{notes}</div>'


class Shown:
    """Prints as text, and displays in Jupyter."""

    def card(self) -> Card:
        """Give what is shown."""
        raise NotImplementedError

    def __repr__(self) -> str:
        """Give the card as text."""
        return str(self.card())

    def _repr_html_(self) -> str:
        return self.card().html()


class Unchanging:
    """Refuses to have an attribute set."""

    def __setattr__(self, name: str, value: object) -> NoReturn:
        """Refuse."""
        raise AttributeError(
            f"Distributions, models and fits cannot be changed, but {name} was set. Make a new one."
        )


class Plotted(Shown):
    """Something that people would rather see than read."""

    def plot(self, *args: object, **options: object) -> "PlotCollection":
        """Draw this, and give ArviZ's ``PlotCollection`` for further changes."""
        from ..display.plots import plot

        return plot(self, *args, **options)


def first_members(
    shape: Shape, labels: Labels | None, describe: Callable[[int], str], most: int = 6
) -> Rows:
    """Give a row for each of a batch's first members."""
    rows: Rows = [
        (labels.name(index) if labels else str(list(index)), describe(i))
        for i, index in zip(range(most), np.ndindex(shape), strict=False)
    ]
    return rows + [("…", f"{prod(shape) - most:,} more")] * (prod(shape) > most)
