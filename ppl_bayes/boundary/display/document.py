"""What every report is: sections that print as text, and save as one self-contained page."""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING

from ..results.shown import Card, Rows

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

type Picture = tuple[str, Callable[[], PlotCollection]]
"""A description, and what draws it."""


@dataclass
class Section:
    """A heading, with sentences, a table and pictures."""

    heading: str
    sentences: list[str] = field(default_factory=list)
    rows: Rows = field(default_factory=list)
    header: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    status: str = ""  # "passed", "failed" or "unchecked"


class Document:
    """Prints as text, displays in Jupyter, and saves as a page with ``to_html``."""

    title: str

    @cached_property
    def alerts(self) -> list[tuple[str, str]]:
        """What is wrong, and what to try next."""
        return []

    @cached_property
    def sections(self) -> list[Section]:
        """What it says, in order."""
        raise NotImplementedError

    def __repr__(self) -> str:
        """Give the report as text."""
        blocks = [
            self.title,
            *(
                fill(f"!! {what} {remedy}", 96, subsequent_indent="   ")
                for what, remedy in self.alerts
            ),
        ]
        for section in self.sections:
            prose = [
                fill(s, 96, initial_indent="  ", subsequent_indent="  ") for s in section.sentences
            ]
            table = [
                "  " + line for line in Card("", section.rows, section.notes, section.header).lines
            ]
            blocks.append("\n".join([section.heading, *prose, *table]))
        return "\n\n".join(blocks)

    def _render(self, page: bool) -> str:
        import jinja2

        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "."),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        template = environment.get_template("report.html")
        return template.render(
            title=self.title,
            alerts=self.alerts,
            sections=self.sections,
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


def _picture(draw: Callable[[], "PlotCollection"]) -> dict[str, object]:
    """Draw a plot, and give it as a data address with its width. No figure is left open."""
    import matplotlib.pyplot as plt

    with plt.ioff():
        figure = draw().viz["figure"].item()
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110, facecolor="white", metadata={"Software": None})
    plt.close(figure)
    return {
        "source": "data:image/png;base64," + base64.b64encode(png.getvalue()).decode(),
        "width": round(88 * figure.get_figwidth()),
    }
