"""The table of runs as CSV that a spreadsheet can open safely."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

_FORMULA = re.compile(r"\s*[-+=@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?%?")


def _cell(value: Any) -> Any:
    """A text that a spreadsheet would evaluate gets an apostrophe in front."""
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def write_rows(rows: Iterable[Iterable[Any]], file: TextIO) -> None:
    csv.writer(file, lineterminator="\n").writerows(map(_cell, row) for row in rows)


def write_csv(columns: Mapping[str, Sequence[Any]], file: TextIO) -> None:
    write_rows([columns, *zip(*columns.values(), strict=True)], file)


def for_spreadsheets(text: str) -> bytes:
    """Without the byte-order mark, Excel misreads any name that is not plain ASCII."""
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")
