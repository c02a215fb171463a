"""Where a model study's instances come from: a table of them, or a generator."""

import os
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from doetune.errors import DoetuneError, SpecError, TargetError, located
from doetune.runs import Config, generated_name
from doetune.space import Space
from doetune.space.cells import as_table, coded_rows, find_column
from doetune.space.coding import to_configs

KEPT_INSTANCES = 128


def table_instances(table: Any, features: Space, what: str) -> tuple[list[Any], list[Config]]:
    """The instances and their features. Without a column `instance`, each row is one, as a dict."""
    if isinstance(table, Mapping) and all(isinstance(each, Mapping) for each in table.values()):
        table = [{**own, "instance": instance} for instance, own in table.items()]
    if isinstance(table, str | os.PathLike):
        raise SpecError(f"{what} must be a generator or a table. dt.read_table reads a file.")
    rows: pd.DataFrame = as_table(table, what)
    with located(what):
        known = to_configs(features, coded_rows(features, rows))
        at = find_column(rows.columns, "instance")
    return list(rows.to_dict("records")) if at is None else rows.iloc[:, at].tolist(), known


class Generator:
    """The user's generator, with its latest instances kept, and its faults told from a run's."""

    def __init__(self, function: Callable[[Config, int], Any]) -> None:
        self._function = function
        self._made: OrderedDict[str, Any] = OrderedDict()

    def __call__(self, features: Config, seed: int) -> Any:
        name = generated_name(features, seed)
        if name not in self._made:
            try:
                self._made[name] = self._function(dict(features), seed)
            except DoetuneError:
                raise
            except Exception as error:
                raise TargetError(
                    f"The generator failed for {name}: {type(error).__name__}: {error}. It must be "
                    "a function generate(features, seed) that returns an instance."
                ) from error
        self._made.move_to_end(name)
        if len(self._made) > KEPT_INSTANCES:
            self._made.popitem(last=False)
        return self._made[name]
