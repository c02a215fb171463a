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
from doetune.study.deviation import as_mapping, value_columns


def _header(options: list[Sheet]) -> tuple[Sheet, int, list[str]]:
    """The row above the first one with a number in it, and its columns of names and values."""
    for option in options:
        rows = [
            (at, cells)
            for at, row in enumerate(option.rows(HEADER_WITHIN))
            if (cells := [text for cell in row if (text := str(cell).strip())])
        ]
        for (at, above), (_, row) in pairwise(rows):
            if len(above) > 1 and any(map(readings, row)) and not any(map(readings, above)):
                return option, at, [above[column] for column in value_columns(above)]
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
        labels = [f"{cell:.15g}" if isinstance(cell, float) else cell for cell in table[name]]
        return as_mapping(table[value].set_axis(labels))
