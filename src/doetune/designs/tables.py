"""Tables in natural units, to and from coded rows."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from doetune.checks import finite, whole
from doetune.errors import SpecError, suggest
from doetune.space import Choice, Int, Parameter, Space
from doetune.space.coding import code_configs, natural_columns, settle
from doetune.space.parameters import Floats

Table: TypeAlias = pd.DataFrame | Sequence[Mapping[str, Any]]


def natural_table(space: Space, coded: Floats) -> pd.DataFrame:
    columns = natural_columns(space, coded)
    return pd.DataFrame({name: _column(space[name], own) for name, own in columns.items()})


def _column(parameter: Parameter, values: list[Any]) -> "pd.Series[Any]":
    if isinstance(parameter, Choice):
        # Left to itself, pandas would turn the integers among other values into floats.
        alike = len(set(map(type, values))) == 1
        return pd.Series(values) if alike else pd.Series(values, dtype=object)
    if isinstance(parameter, Int):
        return pd.Series(values, dtype="Int64" if None in values else "int64")
    column = pd.Series(values, dtype=float)
    # A run on a limit can pass it in the last digit.
    return column if parameter.limits is None else column.clip(*parameter.limits)


def coded_rows(space: Space, table: Table) -> Floats:
    """Runs already made as coded rows. Other columns, and inactive factors, are passed over."""
    listed = isinstance(table, list | tuple) and all(isinstance(row, Mapping) for row in table)
    if not listed and not isinstance(table, pd.DataFrame):
        raise SpecError(f"existing must be a DataFrame or a list of dicts, not {table!r}.")
    records: Sequence[Any] = table.to_dict("records") if isinstance(table, pd.DataFrame) else table
    configs = [
        {
            name: _value(parameter, record.get(name), f"{name!r} in row {row} of existing")
            for name, parameter in space.items()
            if not _blank(record.get(name))
            or (isinstance(parameter, Choice) and None in parameter.values)
        }
        for row, record in enumerate(records, start=1)
    ]
    coded = code_configs(space, configs)
    settled = settle(space, np.nan_to_num(coded))
    varies = [parameter.count > 1 for parameter in space.values()]
    for row, column in np.argwhere(np.isnan(coded) & ~np.isnan(settled) & varies)[:1]:
        raise SpecError(
            f"Row {row + 1} of existing has no value for {list(space)[column]!r}. Give every "
            "active factor's value, in a column of its name."
        )
    return settled


def _blank(value: Any) -> bool:
    return pd.api.types.is_scalar(value) and bool(pd.isna(value))


def _value(parameter: Parameter, value: Any, what: str) -> Any:
    if isinstance(parameter, Choice):
        if _blank(value):
            return None
        if value not in parameter.values:
            raise SpecError(f"{what} is {value!r}. {suggest(value, parameter.values)}")
        return value
    number = (whole if isinstance(parameter, Int) else finite)(value, what)
    if parameter.log and number <= 0:
        raise SpecError(f"{what} must be positive, as its scale is logarithmic, not {value!r}.")
    return number
