"""A table of instances and their best known values."""

import os
from itertools import pairwise
from pathlib import Path

import numpy as np

from doetune.errors import SpecError, located
from doetune.formats.number_text import readings
from doetune.formats.sheets import Sheet, sheets
from doetune.formats.tables import HEADER_WITHIN, below_header, read_numbers
from doetune.space.cells import numbers
from doetune.study.deviation import VALUE_COLUMNS, as_mapping, value_columns
from doetune.text import folded


def _header(options: list[Sheet]) -> tuple[Sheet, int, list[str]]:
    """The header's row, and its columns of names and values.

    It is the first with a usual name for the values, or else the one above the first number.
    """
    usual, found = set(map(folded, VALUE_COLUMNS)), []
    for option in options:
        rows = [
            (at, cells)
            for at, row in enumerate(option.rows(HEADER_WITHIN))
            if (cells := [text for cell in row if (text := str(cell).strip())])
        ]
        for (at, above), (_, row) in pairwise(rows):
            named = not usual.isdisjoint(map(folded, above))
            if (
                len(above) > 1
                and not any(map(readings, above))
                and (named or any(map(readings, row)))
            ):
                found.append((named, option, at, above))
    if found:
        _, option, at, header = max(found, key=lambda each: each[0])
        return option, at, [header[column] for column in value_columns(header)]
    raise SpecError("It needs a header such as instance,best_known and a row for each instance.")


def read_best_known(path: str | os.PathLike[str]) -> dict[str, float]:
    """The values by instance, from a CSV, TSV or spreadsheet file with a header.

    It has two columns, or one called ``instance``, ``name`` or ``file`` and one called
    ``best_known``, ``optimum``, ``best`` or ``value``.
    """
    with located(path):
        sheet, at, (name, value) = _header(list(sheets(Path(path), None)))
        table = below_header(sheet, at, [name, value])
        read_numbers(table, sheet.separator, None, [value], [name])
        table = table.assign(**{value: numbers(table[value])})
        table = table[~np.isnan(table[value])]
        for row in table.index[table[name].isna()]:
            raise SpecError(f"Row {row} has a value but no {name!r}. Name its instance.")
        labels = [f"{cell:.15g}" if isinstance(cell, float) else cell for cell in table[name]]
        return as_mapping(table[value].set_axis(labels))
