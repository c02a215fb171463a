"""A report's parts, which are written once and shown as text or as HTML."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Any, TypeAlias

import doetune
from doetune.errors import SpecError
from doetune.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REPORT_NAME = "report.html"


@dataclass(frozen=True)
class Table:
    """The first row is the header. A column with nothing below its header is not shown."""

    rows: Sequence[Sequence[str]]
    caption: str = ""

    @property
    def columns(self) -> list[tuple[str, ...]]:
        return [column for column in zip(*self.rows, strict=True) if any(column[1:])]

    def __str__(self) -> str:
        padded = [[cell.ljust(max(map(len, own))) for cell in own] for own in self.columns]
        lines = "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))
        return f"{self.caption}\n{indent(lines, '  ')}" if self.caption else lines


@dataclass(frozen=True)
class Pictures:
    """Figures side by side. They are drawn only for the page."""

    draw: Callable[[], Iterable["Figure"]]
    caption: str


class Verbatim(str):
    """A text whose spaces and lines are kept."""


Part: TypeAlias = str | Table | Pictures


@dataclass(frozen=True)
class Section:
    """With `detail`, it is for the page alone."""

    title: str
    parts: Sequence[Part]
    detail: bool = False


def as_text(sections: Iterable[Section]) -> str:
    texts = []
    for section in sections:
        own = [str(part) for part in section.parts if part and not isinstance(part, Pictures)]
        if own and not section.detail:
            texts += [f"{section.title}\n{'-' * min(len(section.title), 60)}\n{own[0]}", *own[1:]]
    return printable("\n\n".join(texts))


def write_page(path: Path, template: str, **values: Any) -> Path:
    """Write one HTML file, with no script and nothing to fetch, to `path` or into that folder."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from doetune.report.drawing import svg

    templates = Environment(
        loader=PackageLoader("doetune.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    templates.filters["svg"] = svg
    templates.tests["table"] = lambda part: isinstance(part, Table)
    templates.tests["verbatim"] = lambda part: isinstance(part, Verbatim)
    templates.globals |= {"version": doetune.__version__, "zip": zip}
    page = printable(templates.get_template(template).render(**values))
    path = path / REPORT_NAME if os.path.isdir(path) else path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise SpecError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
    return path


def check_replaceable(path: Path, remedy: str) -> Path:
    """`path`, unless a file that is not one of our reports is there."""
    if os.path.isfile(path) and os.access(path, os.R_OK):
        with path.open("rb") as file:
            start = file.read(200)
        if start and b'name="generator" content="doetune' not in start:
            raise SpecError(f"{path} was not written by doetune. Move it away, or {remedy}.")
    return path
