"""A report's parts, which are written once and shown as text or as HTML."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from textwrap import indent

lazy from matplotlib.figure import Figure

from doetune.errors import SpecError
from doetune.text import printable

REPORT_NAME = "report.html"
PHONE_LETTERS = 46


@dataclass(frozen=True)
class Table:
    """The first row is the header. A column with nothing below its header is not shown.

    On a page, a `folded` one opens at a click on its caption, and the cells of `prose` may wrap.
    """

    rows: Sequence[Sequence[str]]
    caption: str = ""
    folded: bool = False
    prose: bool = False

    @cached_property
    def columns(self) -> list[tuple[str, ...]]:
        return [column for column in zip(*self.rows, strict=True) if any(column[1:])]

    @property
    def heads(self) -> list[str]:
        return [column[0] for column in self.columns]

    @property
    def wide(self) -> bool:
        """Whether a phone must show each row as a paragraph. Only a header's words may wrap."""
        widths = (max(map(len, [*own[0].split(), *own[1:]])) + 1 for own in self.columns)
        return sum(widths) > PHONE_LETTERS

    def __str__(self) -> str:
        padded = [[cell.ljust(max(map(len, own))) for cell in own] for own in self.columns]
        lines = "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))
        return f"{self.caption}\n{indent(lines, '  ')}" if self.caption else lines


@dataclass(frozen=True)
class Pictures:
    """Figures side by side. They are drawn only for the page."""

    draw: Callable[[], Iterable[Figure]]
    caption: str


@dataclass(frozen=True)
class Verbatim:
    """A text whose spaces and lines are kept. On a page it may be `folded` under a caption."""

    text: str
    folded: str = ""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]

    def __str__(self) -> str:
        return "\n".join(f"- {item}" for item in self.items)


@dataclass(frozen=True)
class Verdict:
    """The sentence that a reader must not miss, and the figures behind it."""

    sentence: str
    evidence: Sequence[str]
    good: bool

    def __str__(self) -> str:
        return "\n  ".join([self.sentence, *self.evidence])


type Part = str | Verbatim | Bullets | Verdict | Table | Pictures


@dataclass(frozen=True)
class Section:
    """With `detail`, it is for the page alone. The prose of a `quotable` one is exported too."""

    title: str
    parts: Sequence[Part]
    detail: bool = False
    quotable: bool = False


@dataclass(frozen=True)
class Document:
    title: str
    sections: Sequence[Section]


def as_text(sections: Iterable[Section]) -> str:
    texts = []
    for section in sections:
        own = [str(part) for part in section.parts if part and not isinstance(part, Pictures)]
        if own and not section.detail:
            heading = f"{section.title}\n{'-' * min(len(section.title), 60)}\n"
            texts += [heading * bool(section.title) + own[0], *own[1:]]
    return printable("\n\n".join(texts))


def check_replaceable(path: Path, remedy: str) -> Path:
    """`path`, unless a file that is not one of our reports is there."""
    if os.path.isfile(path) and os.access(path, os.R_OK):
        with path.open("rb") as file:
            start = file.read(200)
        if start and b'name="generator" content="doetune' not in start:
            raise SpecError(f"{path} was not written by doetune. Move it away, or {remedy}.")
    return path
