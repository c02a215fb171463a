"""A table of results as people save it. The names that we expect find its header and separator."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from doetune.errors import SpecError, located, suggest
from doetune.formats.number_text import readings, shown_marks
from doetune.formats.sheets import MAX_ROWS, Sheet, sheets
from doetune.space import Choice, Space
from doetune.space.cells import find_column, is_missing
from doetune.text import folded, some

HEADER_WITHIN = 50


def read_table(
    path: str | os.PathLike[str],
    space: Space,
    responses: Iterable[str] = (),
    *,
    sheet: str | None = None,
    decimal: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV or spreadsheet file that has a column for each factor and response.

    The index is the row's number in the file. Numbers become floats, and empty cells NaN; any other
    text stays, for `fit` to name. `sheet` and `decimal` ("." or ",") settle an ambiguous file.
    """
    if decimal not in (None, ".", ","):
        raise SpecError(f'decimal must be "." or ",", not {decimal!r}.')
    responses = [responses] if isinstance(responses, str) else list(responses)
    needed = [name for name, each in space.items() if each.count > 1 and not each.when]
    with located(path):
        found, at = _find_header(list(sheets(Path(path), sheet)), [*needed, *responses])
        table = below_header(found, at, [*space, *responses])
        choices = [name for name, each in space.items() if isinstance(each, Choice)]
        measured = [name for name in [*space, *responses] if name not in choices]
        read_numbers(table, found.separator, decimal, measured, choices)
    return table


def _plain(cell: Any) -> str:
    """A header without spaces around it, or the apostrophe that keeps it from being a formula."""
    whole = isinstance(cell, float) and cell.is_integer()
    return str(int(cell) if whole else cell).strip().removeprefix("'")


def _find_header(options: list[Sheet], names: Sequence[str]) -> tuple[Sheet, int]:
    """The way to read the file, and the row, that show the most of `names`."""
    wanted = {folded(name) for name in names}
    tries = [
        (len(wanted & {folded(_plain(cell)) for cell in row}), len(row), -at, place, row)
        for place, option in enumerate(options)
        for at, row in enumerate(option.rows(HEADER_WITHIN))
        if any(cell != "" for cell in row)
    ]
    if not tries:
        raise SpecError("It is empty. It needs a header row, and a row for each run.")
    score, _, at, place, header = max(tries, key=lambda each: each[:3])
    headers = [_plain(cell) for cell in header if cell != ""]
    if lacking := [name for name in names if find_column(headers, name) is None]:
        hint = suggest(lacking[0], headers) if score else "Add a header row that names them."
        raise SpecError(f"It has no column for {some(map(repr, lacking))}. {hint}")
    holders = dict.fromkeys(options[each[3]].name for each in tries if each[0] == score)
    if len(holders) > 1:
        raise SpecError(
            f"The sheets {some(map(repr, holders))} all have these columns. Name one with --sheet "
            "(sheet= in Python)."
        )
    return options[place], -at


def below_header(sheet: Sheet, at: int, names: Sequence[str]) -> pd.DataFrame:
    rows = sheet.rows()
    if len(rows) > MAX_ROWS:
        raise SpecError(f"It has more than {MAX_ROWS:,} rows. Remove some.")
    header = list(map(_plain, rows[at]))
    kept = {}
    for number, row in enumerate(rows[at + 1 :], start=at + 2):
        cells = [cell.strip() if isinstance(cell, str) else cell for cell in row]
        lines = [cell for cell in cells if sheet.separator and "\n" in cell]
        if any(cell.count(sheet.separator) >= len(header) - 1 for cell in lines):
            raise SpecError(f"Row {number}: A quote is not closed, and takes in later rows.")
        if any(cells[len(header) :]):
            raise SpecError(
                f"Row {number} has more cells than the header. Put quotes around cells that hold "
                f"{sheet.separator!r}, or use decimal points."
            )
        if any(cell != "" for cell in cells) and cells[: len(header)] != header:
            kept[number] = [None if cell == "" else cell for cell in cells[: len(header)]]
            kept[number] += [None] * (len(header) - len(cells))
    for name in names:
        rivals = set(names) - {name}
        if (place := find_column([None if h in rivals else h for h in header], name)) is not None:
            header[place] = name
    table = pd.DataFrame(list(kept.values()), pd.Index(kept, name="row"), header, dtype=object)
    return table.loc[:, [name != "" for name in header]]


def read_numbers(
    table: pd.DataFrame,
    separator: str,
    decimal: str | None,
    measured: Sequence[str],
    choices: Sequence[str],
) -> None:
    """Turn texts into numbers in place. The column, or else the file, shows the decimal mark.

    Columns that nobody asked for are read too, if they hold nothing but plain numbers.
    """
    columns = {
        at: {
            row: readings(cell) for row, cell in table.iloc[:, at].items() if isinstance(cell, str)
        }
        for at, name in enumerate(table.columns)
        if name not in choices
    }
    everywhere = shown_marks(cell for cells in columns.values() for cell in cells.values())
    for at, cells in columns.items():
        column: Any = table.iloc[:, at]
        marks = {decimal} if decimal else shown_marks(cells.values()) or everywhere
        # Only a file of semicolons is likely to come from where a point parts the thousands.
        unlikely = separator != ";" and not any("," in column[row] for row in cells)
        marks = marks or ({"."} if unlikely else marks)
        read: dict[Any, Any] = {}
        for row, cell in cells.items():
            values = {cell[mark] for mark in (marks & cell.keys() if marks else cell)}
            if len(values) > 1 and column.name in measured:
                raise SpecError(
                    f"Row {row}, column {column.name!r}: {column[row]!r} could be {min(values):g} "
                    f"or {max(values):g}. Name the decimal mark with --decimal, or decimal=."
                )
            read[row] = values.pop() if len(values) == 1 else column[row]
            read[row] = np.nan if is_missing(read[row]) else read[row]
        cells_read = [
            read.get(row, np.nan if cell is None else cell) for row, cell in column.items()
        ]
        numeric = all(isinstance(cell, int | float) for cell in cells_read)
        if numeric or column.name in measured:
            table.isetitem(at, np.array(cells_read, dtype=float if numeric else object))
