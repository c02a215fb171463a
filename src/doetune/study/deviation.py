"""Scoring runs by their percent deviation from the best known value of their instance."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from doetune.checks import finite
from doetune.errors import SpecError
from doetune.runs import DEVIATION, MAX_RESPONSE, Outcome
from doetune.store.record import Instance, Setup
from doetune.text import folded, some

# A mapping or a Series by name, or a DataFrame of names and values.
type BestKnown = Any

NAME_COLUMNS = ("instance", "name", "file")
VALUE_COLUMNS = ("best_known", "optimum", "best", "value")


def value_columns(headers: list[Any]) -> tuple[int, int]:
    """The positions of the names and of the values among a table's columns."""
    words = list(map(folded, headers))
    names, values = (
        [words.index(folded(word)) for word in known if folded(word) in words]
        for known in (NAME_COLUMNS, VALUE_COLUMNS)
    )
    if len(headers) == 2 and not (names or values):
        return 0, 1
    if len(headers) == 2 or (names and values):
        return names[0] if names else 1 - values[0], values[0] if values else 1 - names[0]
    raise SpecError(
        f"The best known values need two columns, or one called {' or '.join(NAME_COLUMNS)} and "
        f"one called {' or '.join(VALUE_COLUMNS)}. There are: {some(headers)}."
    )


def as_mapping(table: BestKnown) -> dict[str, Any]:
    """The values by the text of their names. A name that stands twice must have one value."""
    if hasattr(table, "columns"):
        columns = (table.iloc[:, at] for at in value_columns(list(table.columns)))
        pairs = list(zip(*columns, strict=True))
    elif hasattr(table, "items"):
        pairs = list(table.items())
    else:
        raise SpecError(
            "best_known must be a dict by the instances' names or a DataFrame, not a "
            f"{type(table).__name__}. dt.read_best_known reads a file."
        )
    values: dict[str, Any] = {}
    for name, value in pairs:
        if value is not None and value == value and values.setdefault(str(name), value) != value:
            raise SpecError(f"best_known gives {name!r} both {values[str(name)]} and {value}.")
    return values


def look_up(values: Mapping[str, Any], name: object) -> Any:
    """By the whole name, the file's name, or that without one suffix after another; else None."""
    path = PurePath(str(name))
    keys = [str(name), path.name, *(path.name.rsplit(".", cuts)[0] for cuts in (1, 2))]
    return next((values[key] for key in keys if key in values), None)


def known_values(instances: list[Instance], table: BestKnown, what: str) -> list[float]:
    """The table's value for each instance."""
    values = as_mapping(table)
    # A table of files serves instances that are named without their folders or suffixes.
    stems = [PurePath(name).stem for name in values]
    short = {s: v for s, v in zip(stems, values.values(), strict=True) if not s.isdigit()}
    values = (short if len(set(stems)) == len(stems) else {}) | values
    found = [(each.name, look_up(values, each.name)) for each in instances]
    if lacking := [repr(name) for name, value in found if value is None]:
        raise SpecError(
            f"There is no {what} for {some(lacking, 8)}. Add them to the table, or leave those out."
        )
    return [finite(value, f"The {what} of {name!r}") for name, value in found]


def with_best_known(instances: list[Instance], table: BestKnown) -> list[Instance]:
    pairs = list(zip(instances, known_values(instances, table, "best known value"), strict=True))
    if zeros := [repr(each.name) for each, value in pairs if not value]:
        raise SpecError(
            f"The best known value is 0 for {some(zeros, 8)}, and no deviation is a percentage of "
            "that. Leave those instances out, or tune the response itself."
        )
    return [replace(each, best_known=value) for each, value in pairs]


def with_deviation(outcome: Outcome, setup: Setup, instance: int, response: str) -> Outcome:
    """A good run with its deviation, which is negative if it beat the best known value."""
    if (best := setup.instances[instance].best_known) is None:
        return outcome
    deviation = 100 * setup.objective.sign * (outcome.responses[response] - best) / abs(best)
    if abs(deviation) > MAX_RESPONSE:
        return replace(outcome, status="invalid", message=f"The deviation is {deviation:g}%.")
    return replace(outcome, responses=outcome.responses | {DEVIATION: deviation + 0.0})
