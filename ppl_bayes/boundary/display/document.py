"""What every report is: sections that print as text, and save as one self-contained page."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from ..results.shown import Card, Rows, wrapped
from .glossary import terms_in

if TYPE_CHECKING:
    import jinja2
    from arviz_plots import PlotCollection

MOST_MEMBERS = 60
"""Of a batch, in a report's table."""

type Picture = tuple[str, Callable[..., PlotCollection]]
"""A description, and what draws it."""


class Alert(NamedTuple):
    """What the reader must know first, with what was found and what to try next."""

    what: str
    advice: str = ""
    findings: Sequence[str] = ()
    grave: bool = True

    @property
    def paragraphs(self) -> list[str]:
        """All that follows the first line."""
        return [*self.findings, *[f"What to try next: {self.advice}"] * bool(self.advice)]


@dataclass
class Section:
    """A heading, with sentences, a table, paragraphs about it, more tables, pictures and notes."""

    heading: str
    sentences: list[str] = field(default_factory=list)
    rows: Rows = field(default_factory=list)
    header: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    status: str = ""  # "passed", "failed", "close" or "unchecked"
    paragraphs: list[str] = field(default_factory=list)
    tables: list[Card] = field(default_factory=list)

    @classmethod
    def of(cls, heading: str, card: Card, **rest: Any) -> Self:
        """Make one of all that a card holds but its title."""
        rows, notes, paragraphs = list(card.rows), list(card.notes), list(card.paragraphs)
        return cls(
            heading, rows=rows, header=card.header, notes=notes, paragraphs=paragraphs, **rest
        )

    def __str__(self) -> str:
        """Give it as text."""
        lines = [line for sentence in self.sentences for line in wrapped(sentence)]
        lines += Card("", self.rows, self.notes, self.header, self.paragraphs).lines
        lines += [line for card in self.tables for line in (card.title, *card.lines)]
        return "\n  ".join([self.heading, *lines])


class Document:
    """Prints as text, displays in Jupyter, and saves as a page with ``to_html``."""

    title: str

    @cached_property
    def alerts(self) -> list[Alert]:
        """What is wrong, and what to try next."""
        return []

    @cached_property
    def sections(self) -> list[Section]:
        """What it says, in order."""
        raise NotImplementedError

    def _blocks(self) -> list[str]:
        """Give the alerts and the sections as text."""
        alerts = (
            "\n   ".join(line for text in (f"!! {a.what}", *a.paragraphs) for line in wrapped(text))
            for a in self.alerts
        )
        return [*alerts, *map(str, self.sections)]

    def _terms(self, pictures: bool) -> Rows:
        """Give the meaning of each term that it uses, perhaps in a picture's caption."""
        captions = [about for s in self.sections for about, _ in s.pictures] * pictures
        return terms_in(" ".join(" ".join([*self._blocks(), *captions]).split()))

    def __repr__(self) -> str:
        """Give the report as text."""
        terms = Section("Terms", [f"{name}: {meaning}" for name, meaning in self._terms(False)])
        return "\n\n".join([self.title, *self._blocks(), str(terms)])

    def _render(self, page: bool) -> str:
        return _template().render(
            title=self.title,
            alerts=self.alerts,
            sections=self.sections,
            terms=self._terms(True),
            picture=_picture,
            page=page,
        )

    def _repr_html_(self) -> str:
        return self._render(page=False)

    def to_html(self, path: str | PathLike[str] | None = None) -> str | Path:
        """Write one self-contained page, and give its path; with no path, give the HTML."""
        html = self._render(page=True)
        if path is None:
            return html
        Path(path).write_text(html, encoding="utf-8")
        return Path(path)


@cache
def _template() -> "jinja2.Template":
    import jinja2

    loader = jinja2.PackageLoader(__package__, ".")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template("report.html")


def _picture(draw: Callable[[], "PlotCollection"]) -> dict[str, object]:
    """Draw a plot, and give it as a data address with its width; or give why it refuses."""
    from .saving import png

    try:
        image, inches = png(draw)
    except ValueError as error:  # the numbers still stand
        return {"refusal": str(error)}
    source = "data:image/png;base64," + base64.b64encode(image).decode()
    return {"source": source, "width": round(88 * inches)}
