"""The keys of a study file and their types. What the values mean is checked where they are used."""

import re
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from doetune.errors import SpecError, suggest
from doetune.execution.protocols import Protocol
from doetune.objective import Aggregate


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class TargetTable(_Table):
    command: str | list[str] | None = None
    function: str | None = None
    timeout: float | str | None = None
    memory_limit: Any = None
    deterministic: bool = False
    exit_codes: list[int] | None = None
    success: str | None = None
    params_line: str | None = None
    folder: str | None = None
    cores: int | None = None
    retries: int = 0
    protocol: Protocol | None = None
    cutoff: float | str | None = None
    capping: bool = False
    cutoff_digits: int = 2
    evaluator: str | list[str] | None = None


class ResponseTable(_Table):
    pattern: str | None = None
    goal: Literal["minimize", "maximize", "target"] | None = None
    value: float | None = None
    ideal: float | list[float] | None = None
    limit: float | list[float] | None = None
    weight: float | None = None
    within: list[float] | None = None


class ParameterTable(_Table):
    type: Literal["real", "int", "choice"]
    range: list[Any] | None = None
    limits: list[Any] | None = None
    log: bool | None = None
    digits: int | None = None
    values: list[Any] | None = None
    ordered: bool | None = None
    default: Any = None
    when: str | None = None
    flag: str | None = None
    flags: list[str] | dict[str, str] | None = None


class InstancesTable(_Table):
    train: str | list[Any] | None = None
    test: str | list[Any] | None = None
    files: bool = True
    best_known: str | None = None
    table: str | None = None
    test_table: str | None = None
    generator: str | list[str] | None = None
    generator_function: str | None = None
    suffix: str = ""


class ModelTable(_Table):
    design: str | None = None
    replicates: int | None = None
    screen: bool | None = None
    confirmation: int | None = None
    repeats: int | None = None
    runs_per_instance: int | None = None


class CheckTable(_Table):
    command: str | list[str] | None = None
    optima: str | None = None
    response: str | None = None
    bound: str | None = None
    tolerance: float = 1e-6


class StudyTable(_Table):
    budget: int | float | str | dict[str, Any] | None = None
    seed: int = 1
    workers: int = 1
    cluster: dict[str, Any] | None = None
    strategy: str | dict[str, Any] = "adaptive"
    aggregate: Aggregate = "mean"
    shift: float | None = None
    failure_cost: float | None = None
    start: str | dict[str, Any] | list[str | dict[str, Any]] | None = None
    forbidden: str | list[str] = []
    target: TargetTable = TargetTable()
    responses: dict[str, ResponseTable] = {}
    parameters: dict[str, ParameterTable]
    features: dict[str, ParameterTable] = {}
    instances: InstancesTable | None = None
    model: ModelTable = ModelTable()
    check: CheckTable = CheckTable()


_TABLES: dict[str, type[_Table]] = {
    "the top of the file, above the first table": StudyTable,
    "[target]": TargetTable,
    "[responses.NAME]": ResponseTable,
    "[parameters.NAME]": ParameterTable,
    "[features.NAME]": ParameterTable,
    "[instances]": InstancesTable,
    "[model]": ModelTable,
    "[check]": CheckTable,
}
_WANTED = {
    "string_type": "a text in quotes",
    "int_type": "a whole number without quotes",
    "float_type": "a number without quotes",
    "bool_type": "true or false",
    "list_type": "a list in [brackets]",
    "dict_type": "a table",
    "model_type": "a table",
}


def validate(data: dict[str, Any]) -> StudyTable:
    """The tables of a study file, or an error that lists the faulty keys."""
    try:
        return StudyTable.model_validate(data)
    except ValidationError as error:
        faults: dict[tuple[str, ...], list[Any]] = {}
        for fault in error.errors():
            path = tuple(map(str, fault["loc"]))
            # Below the key come the alternatives of its type, and places in a list.
            depth = 3 if f"[{path[0]}.NAME]" in _TABLES else 2 if f"[{path[0]}]" in _TABLES else 1
            faults.setdefault(path[:depth], []).append(fault)
        lines = [f"{'.'.join(path)}: {_explain(path, each)}" for path, each in faults.items()]
        raise SpecError("\n".join(lines[:10])) from None


def _explain(path: tuple[str, ...], faults: list[Any]) -> str:
    fault = max(faults, key=lambda each: len(each["loc"]))
    if len(path) == 1:
        table: type[_Table] = StudyTable
    else:
        table = next(each for name, each in _TABLES.items() if name.startswith(f"[{path[0]}"))
    key, found = path[-1], repr(fault["input"])[:80]
    if fault["type"] == "extra_forbidden":
        if homes := [name for name, each in _TABLES.items() if key in each.model_fields]:
            return f"This key does not belong here. Move it to {' or '.join(homes)}."
        return f"This key is unknown. {suggest(key, table.model_fields)}"
    if fault["type"] == "missing":
        examples = {"type": 'type = "real", "int" or "choice"'}
        return f"This is missing. Add {examples.get(key, 'a table [parameters.NAME]')}."
    if fault["type"] == "literal_error":
        known = re.findall(r"'(\w+)'", fault["ctx"]["expected"])
        return f"{found} is unknown. {suggest(fault['input'], known)}"
    alike = [each for each in faults if len(each["loc"]) == len(fault["loc"])]
    wanted = dict.fromkeys(_WANTED.get(each["type"], each["msg"]) for each in alike)
    if "a table" in wanted and len(path) < 3 and f"[{path[0]}.NAME]" in _TABLES:
        return f"{found} is not a table of keys. Begin each entry with [{path[0]}.NAME]."
    return f"{found} is of the wrong kind. Write {' or '.join(wanted)}."
