"""One HTML page with no script and no outside file."""

from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

import jinja2

from belated.io.output import replacing


@dataclass(frozen=True)
class Part:
    """One section of a page: a table or a chart.

    Attributes:
        rows: A table's cells, with its header first. They are escaped.
        svg: A chart's markup, which is not escaped.
        is_wide: Whether a chart takes the page's whole width.
        is_prose: Whether a table holds sentences, and not figures.
    """

    title: str
    caption: str
    rows: list[list[str]] = field(default_factory=list)
    svg: str = ""
    is_wide: bool = False
    is_prose: bool = False


@dataclass(frozen=True)
class Page:
    """A report: its verdicts, the notes under them, and then its parts."""

    title: str
    verdicts: list[str]
    notes: list[str]
    parts: list[Part]

    def save(self, path: Path) -> None:
        with replacing(path) as file:
            file.write(self.as_html())

    def as_html(self) -> bytes:
        return self._render(is_fragment=False).encode(errors="replace")

    def as_fragment(self) -> str:
        """The page's contents alone, for a notebook, which has styles of its own."""
        return self._render(is_fragment=True)

    def _render(self, is_fragment: bool) -> str:
        source = files(__package__).joinpath("page.html").read_text("utf-8")
        template = jinja2.Template(source, autoescape=True)
        return template.render(page=self, is_fragment=is_fragment)
