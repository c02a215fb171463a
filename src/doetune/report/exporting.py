"""A document's figures and tables as files for a paper or a spreadsheet."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from doetune.errors import DoetuneWarning, SpecError, suggest
from doetune.formats.runs_csv import for_spreadsheets, write_rows
from doetune.report.document import Bullets, Document, Part, Pictures, Section, Table
from doetune.text import printable
lazy from doetune.report.drawing import picture

FORMATS = ("svg", "pdf", "csv", "tex")
_LATEX = {sign: f"\\{sign}" for sign in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    # At the start of a row, these would belong to the line break before it.
    "[": "{[}",
    "*": "{*}",
}
_NUMBER = re.compile(r"<?-?[\d,.]+(e[-+]?\d+)?%?")


def export(document: Document, folder: Path, formats: Sequence[str]) -> list[Path]:
    for each in formats:
        if each not in FORMATS:
            raise SpecError(f"The format {each!r} is unknown. {suggest(each, FORMATS)}")
    wanted = list(dict.fromkeys(formats or FORMATS))
    written, counts = [], Counter[tuple[str, str]]()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for section in document.sections:
            name = "-".join(re.findall("[a-z0-9]+", section.title.lower()))[:50] or "response"
            files = [file for part in section.parts for file in _files(part, wanted)]
            if section.quotable and "tex" in wanted:
                files.append(("tex", _paragraphs(section).encode()))
            for form, content in files:
                counts[name, form] += 1
                written.append(folder / f"{name}-{counts[name, form]}.{form}")
                written[-1].write_bytes(content)
    except OSError as error:
        raise SpecError(f"Cannot write in {folder}: {error.strerror}. Choose another.") from None
    return written


def _files(part: Part, formats: list[str]) -> Iterator[tuple[str, bytes]]:
    if isinstance(part, Pictures) and (drawn := [f for f in formats if f in ("svg", "pdf")]):
        with warnings.catch_warnings(action="ignore", category=DoetuneWarning):
            figures = list(part.draw())
        yield from ((form, picture(figure, form)) for figure in figures for form in drawn)
    if isinstance(part, Table) and part.columns:
        rows = [list(map(printable, row)) for row in zip(*part.columns, strict=True)]
        if "csv" in formats:
            write_rows(([_ungrouped(cell) for cell in row] for row in rows), sheet := io.StringIO())
            yield "csv", for_spreadsheets(sheet.getvalue())
        if "tex" in formats:
            yield "tex", latex(rows, printable(part.caption)).encode()


def _ungrouped(cell: str) -> str:
    return cell.replace(",", "") if re.fullmatch(r"-?\d{1,3}(,\d{3})+", cell) else cell


def _escaped(text: str) -> str:
    return re.sub("-(?=-)", "-{}", " ".join(text.split()).translate(str.maketrans(_LATEX)))


def _paragraphs(section: Section) -> str:
    prose = "\n".join(str(part) for part in section.parts if isinstance(part, str | Bullets))
    return "".join(f"{_escaped(printable(line))}\n\n" for line in prose.split("\n"))


def latex(rows: list[list[str]], caption: str) -> str:
    """A tabular that needs no package. Columns of numbers are set to the right."""
    columns = zip(*rows[1:], strict=True)
    sides = "".join("lr"[all(map(_NUMBER.fullmatch, filter(None, own)))] for own in columns)
    head, *body = (" & ".join(map(_escaped, row)) + r" \\" for row in rows)
    comment = [f"% {' '.join(caption.split())}"] if caption else []
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\hline", head, r"\hline", *body, r"\hline"]
    return "\n".join([*comment, *lines, r"\end{tabular}", ""])
