"""Coded rows as a table in natural units."""

from typing import Any

import pandas as pd

from doetune.space import Choice, Int, Parameter, Space
from doetune.space.coding import natural_columns
from doetune.space.parameters import Floats


def natural_table(space: Space, coded: Floats) -> pd.DataFrame:
    columns = natural_columns(space, coded)
    return pd.DataFrame({name: _column(space[name], own) for name, own in columns.items()})


def _column(parameter: Parameter, values: list[Any]) -> pd.Series[Any]:
    if isinstance(parameter, Choice):
        # Left to itself, pandas would turn the integers among other values into floats.
        alike = len(set(map(type, values))) == 1
        return pd.Series(values) if alike else pd.Series(values, dtype=object)
    if isinstance(parameter, Int):
        return pd.Series(values, dtype="Int64" if None in values else "int64")
    column = pd.Series(values, dtype=float)
    # A run on a limit can pass it in the last digit.
    return column if parameter.limits is None else column.clip(*parameter.limits)
