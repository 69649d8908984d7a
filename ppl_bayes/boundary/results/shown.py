"""What every object that users see has in common: its text, its HTML and its plot."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from math import prod
from textwrap import wrap
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from ...numerics import Shape
from ...updates.sampling.names import as_text
from ..inputs.kinds import Answer, is_dataarray
from ..inputs.labels import Labels

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

type Rows = list[tuple[str, ...]]

MOST_MEMBERS = 12
"""Of a batch, in a printed table."""
ELICITED = "elicited as"
"""The label of the row that says what a prior was elicited from."""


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
    table: "Card | None" = None  # a second one, with columns of its own

    @property
    def lines(self) -> list[str]:
        """The rows as text, with the columns lined up, and then the prose."""
        rows = [self.header, *self.rows] if self.header and self.rows else self.rows
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        prose = (line for text in self.paragraphs for line in wrapped(text))
        # An indented note is a row of another card's table.
        notes = (line for x in self.notes for line in ([x] if x.startswith(" ") else wrapped(x)))
        return [*table, *(self.table.lines if self.table else ()), *prose, *notes]

    def __str__(self) -> str:
        """Give it all as text."""
        return "\n  ".join([self.title, *self.lines])

    def _tables(self) -> str:
        def line(cells: tuple[str, ...], tag: str) -> str:
            style = 'style="text-align:left"'
            return f"<tr>{''.join(f'<{tag} {style}>{escape(c)}</{tag}>' for c in cells)}</tr>"

        header = line(self.header, "th") if self.header else ""
        table = f"<table>{header}{''.join(line(row, 'td') for row in self.rows)}</table>"
        return table * bool(self.rows) + (self.table._tables() if self.table else "")

    def html(self) -> str:
        """Give it all as HTML. Everything is escaped, since it holds users' labels."""
        notes = "".join(f"<p>{escape(text)}</p>" for text in self.paragraphs if text)
        notes += "".join(f"<p><small>{escape(note)}</small></p>" for note in self.notes)
        # The classes keep Jupyter from reading a label's dollar signs as mathematics.
        title = f"<p><strong>{escape(self.title)}</strong></p>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{title}{self._tables()}{notes}</div>'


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
        """Draw this, and give ArviZ's ``PlotCollection`` for further changes.

        ``ax`` takes Matplotlib's axes, one for each panel, or an earlier plot to draw on. ``label``
        names this plot in their legend. docs/plots.md lists each plot and its arguments.
        """
        from ..display.plots import plot

        return plot(self, *args, **options)


def member_names(
    shape: Shape, labels: Labels | None, positions: Iterable[int]
) -> tuple[tuple[str, ...], Rows]:
    """Give the headings that name a batch's members, and the cells of some by flat position."""
    if not shape:
        return (), [()]
    indices = [tuple(map(int, np.unravel_index(position, shape))) for position in positions]
    if not labels or labels.shape != shape:
        return ("member",), [(str(list(index)),) for index in indices]
    axes = [labels.positions.get_index(dim) for dim in labels.positions.dims]
    rows = [tuple(as_text(axis[i]) for axis, i in zip(axes, at, strict=True)) for at in indices]
    return tuple(map(str, labels.positions.dims)), rows


def members_in_words(shape: Shape, labels: Labels | None, positions: Iterable[int]) -> list[str]:
    """Name some members for a sentence, as "site north"."""
    dims, names = member_names(shape, labels, positions)
    return [", ".join(map(" ".join, zip(dims, name, strict=True))) for name in names]


def with_rest(rows: Rows, left: int) -> Rows:
    """End a table with a count of the members that it leaves out."""
    return [*rows, (f"… {left:,} more", *[""] * (len(rows[0]) - 1))] if left and rows else rows


def member_rows(
    columns: Mapping[str, Answer], members: Sequence[int], write: Callable[[str, Any, int], str]
) -> tuple[tuple[str, ...], Rows]:
    """Give the header and the rows of a batch's table, for some members by their flat positions.

    ``write`` takes a column's name, a member's value in it, and the member's position.
    """
    first = next(iter(columns.values()))
    shape, labels = np.shape(first), Labels.like(first) if is_dataarray(first) else None
    flat = {name: np.asarray(column).flat for name, column in columns.items()}
    dims, names = member_names(shape, labels, members)
    rows: Rows = [
        (*own, *(write(name, column[i], i) for name, column in flat.items()))
        for own, i in zip(names, members, strict=True)
    ]
    return (*dims, *columns), with_rest(rows, prod(shape) - len(rows))
