"""A table's cells as coded rows, with the row and the column of every fault."""

from collections.abc import Iterable, Mapping
from numbers import Real as Number
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from doetune.errors import SpecError, suggest
from doetune.runs import MAX_RESPONSE
from doetune.space.coding import choice_codes, code, deactivated
from doetune.space.parameters import Choice, Floats, Parameter
from doetune.space.space import Space
from doetune.text import folded

# What people and programs write in a cell that has no value.
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\u2013", "\u2014"}
GIVEN = "given by name"


def as_table(table: object, what: str) -> pd.DataFrame:
    """A DataFrame, from itself, a dict of columns, a list of dicts or one dict of values."""
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, Mapping | pd.Series) and all(np.ndim(v) == 0 for _, v in table.items()):
        return pd.DataFrame([dict(table)])
    if isinstance(table, Mapping | list | tuple):
        try:
            return pd.DataFrame(table)
        except (ValueError, TypeError) as error:
            raise SpecError(f"{what} is not a table: {error}.") from None
    raise SpecError(
        f"{what} must be a DataFrame or a list of dicts, not a {type(table).__name__}. "
        "dt.read_table reads a file."
    )


def find_column(headers: Iterable[Any], name: str) -> int | None:
    """The position of the column called `name`, in that letter case or else in any."""
    headers = list(headers)
    found = [at for at, header in enumerate(headers) if header == name]
    found = found or [at for at, header in enumerate(headers) if folded(header) == folded(name)]
    if len(found) > 1:
        places = " and ".join(str(at + 1) for at in found)
        raise SpecError(f"Columns {places} are both called {name!r}. Rename or remove one.")
    return found[0] if found else None


def column_of(table: pd.DataFrame, name: str) -> pd.Series[Any]:
    if (at := find_column(table.columns, name)) is None:
        raise SpecError(f"There is no column {name!r}. {suggest(name, table.columns)}")
    return table.iloc[:, at]


def is_missing(cell: Any) -> bool:
    return folded(cell) in MISSING if isinstance(cell, str) else pd.isna(cell) is True


def one_row(values: Mapping[str, Any], what: str) -> pd.DataFrame:
    """Values given by name, as a table whose faults speak of no row."""
    return pd.DataFrame([dict(values)], pd.Index([what], name=GIVEN), dtype=object)


def fault(
    column: pd.Series[Any], row: int | np.integer[Any], why: str, remedy: str = ""
) -> SpecError:
    """`remedy` is one that only a table allows."""
    place, name = column.index[int(row)], str(column.name)
    if column.index.name == GIVEN:
        return SpecError(f"The {place} {name!r}: {why}{' Correct it.' * bool(remedy)}")
    return SpecError(f"Row {place}, column {name!r}: {why} {remedy}".strip())


def numbers(column: pd.Series[Any]) -> Floats:
    """The column's finite numbers, with NaN for cells without a value."""
    if column.dtype.kind in "iufb":
        values = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        values = np.full(len(column), np.nan)
        for row, cell in enumerate(column):
            try:
                values[row] = np.nan if is_missing(cell) else float(cell)
            except TypeError, ValueError, OverflowError:
                why = f"{str(cell)[:60]!r} is not a number."
                raise fault(column, row, why, "Correct it, or empty the cell.") from None
    if (huge := np.flatnonzero(np.abs(values) > MAX_RESPONSE)).size:
        why = f"{values[huge[0]]} is too large to fit."
        raise fault(column, huge[0], why, "Correct it, or empty the cell.")
    return values


def _spelling(value: Any) -> Any:
    """What stays of a value when a spreadsheet saves it: 1 for "1.0", "true" for TRUE."""
    if isinstance(value, Number) and not isinstance(value, bool):
        return float(value)
    text = folded(value).removeprefix("'")
    try:
        return text if text == "nan" else float(text.replace(",", "."))
    except ValueError:
        return text


def _choices(choice: Choice, column: pd.Series[Any]) -> Floats:
    places, cells = pd.factorize(column.astype(object), use_na_sentinel=False)
    spellings, codes = list(map(_spelling, choice.values)), choice_codes(choice)
    coded = np.full(len(cells), np.nan)
    for at, cell in enumerate(cells):
        cell = None if pd.isna(cell) else cell
        found = [level for level, value in enumerate(choice.values) if value == cell]
        if not found and cell is not None:
            found = [level for level, each in enumerate(spellings) if each == _spelling(cell)]
        if not found and None in choice.values and is_missing(cell):
            found = [choice.values.index(None)]
        if len(found) == 1:
            coded[at] = codes[found[0]]
        elif not is_missing(cell):
            why = f"{str(cell)[:60]!r} is not one of its values. {suggest(cell, choice.values)}"
            raise fault(column, int(np.argmax(places == at)), why)
    return np.asarray(coded[places])


def _coded(parameter: Parameter, column: pd.Series[Any]) -> Floats:
    if isinstance(parameter, Choice):
        return _choices(parameter, column)
    values = numbers(column)
    if parameter.log and (wrong := np.flatnonzero(values <= 0)).size:
        why = f"{values[wrong[0]]:g} has no place on a log scale. Correct it, or drop the log."
        raise fault(column, wrong[0], why)
    return code(parameter, values)


def coded_rows(space: Space, table: pd.DataFrame, optional: Iterable[str] = ()) -> Floats:
    """The table's factors, coded. An inactive factor is NaN, whatever its cell holds.

    An active factor needs a value, unless it is `optional`.
    """
    optional = set(optional)
    given = {
        name: column_of(table, name)
        for name, parameter in space.items()
        if find_column(table.columns, name) is not None
        or not (name in optional or parameter.when or parameter.count == 1)
    }
    coded = np.full((len(table), len(space)), np.nan)
    for at, (name, parameter) in enumerate(space.items()):
        if name in given or parameter.count == 1:
            coded[:, at] = _coded(parameter, given[name]) if name in given else 0
    active = ~np.isnan(deactivated(space, np.nan_to_num(coded)))
    for row, at in np.argwhere(active & np.isnan(coded)):
        if (name := list(space)[at]) not in optional:
            remedy = "Fill it in, or remove the row if it is not a run."
            raise fault(column_of(table, name), row, "The factor has no value.", remedy)
    return np.where(active, coded, np.nan)


def held_row(space: Space, fixed: Mapping[str, Any] | None) -> tuple[Floats, NDArray[np.bool_]]:
    """One coded row with the values of the `fixed` factors and else NaN, and which they are."""
    row = np.full(len(space), np.nan)
    for name, value in (fixed or {}).items():
        if name not in space:
            raise SpecError(
                f"{name!r} is not a factor, so it cannot be fixed. {suggest(name, space)}"
            )
        cell = one_row({name: value}, "fixed factor")[name]
        row[list(space).index(name)] = coded = _coded(space[name], cell)[0]
        if np.isnan(coded):
            raise SpecError(f"{name!r} cannot be fixed at {value!r}. Give it a value.")
    return row, ~np.isnan(row)
