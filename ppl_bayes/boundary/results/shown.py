"""What every object that users see has in common: its text, its HTML and its plot."""

from collections.abc import Callable, Mapping, Sequence
from html import escape
from math import prod
from textwrap import wrap
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from ...numerics import Shape
from ..inputs.kinds import Answer, is_dataarray
from ..inputs.labels import Labels

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

type Rows = list[tuple[str, ...]]

MOST_MEMBERS = 12
"""Of a batch, in a printed table."""


def wrapped(text: str) -> list[str]:
    """Break a paragraph into lines for a terminal."""
    return wrap(text, 94, break_long_words=False, break_on_hyphens=False)


class Card(NamedTuple):
    """What is shown of something: a title, rows of cells, paragraphs about them, and notes."""

    title: str
    rows: Sequence[tuple[str, ...]] = ()
    notes: Sequence[str] = ()
    header: tuple[str, ...] = ()
    paragraphs: Sequence[str] = ()

    @property
    def lines(self) -> list[str]:
        """The rows as text, with the columns lined up, and then the prose."""
        rows = [self.header, *self.rows] if self.header and self.rows else self.rows
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return [*table, *(line for text in self.paragraphs for line in wrapped(text)), *self.notes]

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
        notes = "".join(f"<p>{escape(text)}</p>" for text in self.paragraphs if text)
        notes += "".join(f"<p><small>{escape(note)}</small></p>" for note in self.notes)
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


def member_rows(
    columns: Mapping[str, Answer], members: Sequence[int], write: Callable[[str, Any, int], str]
) -> tuple[tuple[str, ...], Rows]:
    """Give the header and the rows of a batch's table, for some members by their flat positions.

    Each row opens with the member's labels, or else its position. ``write`` takes a column's name,
    a member's values by name, and its position.
    """
    first = next(iter(columns.values()))
    shape, values = np.shape(first), {name: np.asarray(own) for name, own in columns.items()}
    axes = [first[dim].values for dim in first.dims] if is_dataarray(first) else None
    rows: Rows = []
    for position in members:
        index = np.unravel_index(position, shape)
        names = [str(axis[i]) for axis, i in zip(axes, index, strict=True)] if axes else []
        own = {name: column[index] for name, column in values.items()}
        names = names or [str(list(map(int, index)))]
        rows.append((*names, *(write(name, own, position) for name in own)))
    header = (*(map(str, first.dims) if axes else ["member"]), *columns)
    if left := prod(shape) - len(rows):
        rows.append((f"… {left:,} more", *[""] * (len(header) - 1)))
    return header, rows
