"""The cells of a CSV, TSV or spreadsheet file, before anything is known of their meaning."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

lazy from python_calamine import CalamineError, load_workbook

from doetune.errors import SpecError, suggest

MAX_BYTES = 100_000_000
MAX_ROWS = 1_000_000
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Sheet:
    """One way to read a file: a sheet of a workbook, or a text split at one separator."""

    content: str | list[list[Any]]
    name: str = ""
    separator: str = ""

    def rows(self, most: int = MAX_ROWS + 1) -> list[list[Any]]:
        if not isinstance(self.content, str):
            return self.content[:most]
        reader = csv.reader(
            io.StringIO(self.content, newline=""),
            delimiter=self.separator,
            skipinitialspace=True,
        )
        try:
            return list(islice(reader, most))
        except csv.Error as error:
            raise SpecError(f"Line {reader.line_num}: {error}. Close its quotes.") from None


def sheets(path: Path, sheet: str | None) -> Iterator[Sheet]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise SpecError(f"It is over {MAX_BYTES // 10**6} MB. Remove rows or columns.")
        if path.suffix.lower() in WORKBOOKS:
            yield from _workbook(path, sheet)
        else:
            # Bytes of another encoding do no harm in a title or a comment, and match no name.
            text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
            if "\0" in text:
                raise SpecError('It is not UTF-8 text. Save it as "CSV UTF-8" or as .xlsx.')
            yield from (Sheet(text, separator=separator) for separator in SEPARATORS)
    except OSError as error:
        raise SpecError(f"{error.strerror or error}. Name a CSV or .xlsx file.") from None


def _workbook(path: Path, sheet: str | None) -> Iterator[Sheet]:
    try:
        book = load_workbook(path)
        if sheet is not None and sheet not in book.sheet_names:
            raise SpecError(f"It has no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}")
        for name in book.sheet_names if sheet is None else [sheet]:
            cells = book.get_sheet_by_name(name, load_merged_cells=False)
            yield Sheet(cells.to_python(skip_empty_area=False), name)
    except CalamineError as error:
        raise SpecError(f"It cannot be read as a workbook: {error}. Save it again.") from None
