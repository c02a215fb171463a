"""Reading a study file into the arguments of a model study."""

import os
from pathlib import Path
from typing import Any

from doetune.errors import SpecError, located
from doetune.execution.command import Command
from doetune.execution.generator import GeneratorCommand
from doetune.formats.study_command import build_generator, check_instances
from doetune.formats.study_file import load_function, read_tables, running, space_of, stated_goals
from doetune.formats.study_schema import InstancesTable, StudyTable
from doetune.formats.tables import read_table
from doetune.goals import Minimize
from doetune.space import Choice, Space
from doetune.space.cells import column_of, fault, is_missing
from doetune.study.modelling.options import Options

_TUNING_ONLY = ("strategy", "aggregate", "shift", "failure_cost", "start", "check")
_SOURCES = ("table", "generator", "generator_function")


def read_model_study(path: Path, out: Path) -> dict[str, Any]:
    """The arguments for planning the study. Generated files go into a folder under `out`."""
    table, folder = read_tables(path), str(path.resolve().parent)
    if not table.features:
        raise SpecError("features: This is missing. Add a table [features.NAME] for each.")
    source = table.instances or InstancesTable()
    foreign = [key for key in _TUNING_ONLY if key in table.model_fields_set]
    foreign += [f"instances.{k}" for k in ("train", "test", "best_known") if getattr(source, k)]
    if foreign or table.target.deterministic:
        key = foreign[0] if foreign else "target.deterministic"
        raise SpecError(
            f"{key}: This is for `doetune tune`, and means nothing to a model. Remove it."
        )
    if sum(getattr(source, key) is not None for key in _SOURCES) != 1:
        raise SpecError(f"instances: Give exactly one of {', '.join(_SOURCES)}.")
    features, arguments = space_of(table, "features"), running(table, folder)
    tables = {
        key: _table(folder, name, features, source.files)
        for key in ("table", "test_table")
        if (name := getattr(source, key))
    }
    if isinstance(arguments["target"], Command):
        check_instances(
            arguments["target"], ["a", "b", *(n for t in tables.values() for n in t["instance"])]
        )
    instances = tables.get("table")
    return arguments | {
        "features": features,
        "instances": _generator(table, source, features, folder, out)
        if instances is None
        else instances,
        "test_instances": tables.get("test_table"),
        "options": Options(**table.model.model_dump(exclude_none=True)),
        "goals": stated_goals(table) or dict.fromkeys(table.responses, Minimize()) or None,
        "limits": {name: each.within for name, each in table.responses.items() if each.within},
    }


def _generator(
    table: StudyTable, source: InstancesTable, features: Space, folder: str, out: Path
) -> Any:
    if source.generator is None:
        return load_function(
            source.generator_function or "", "instances.generator_function", folder
        )
    command = build_generator(source.generator, table, features, folder)
    return GeneratorCommand(command, out.absolute() / "generated", source.suffix)


def _table(folder: str, file: str, features: Space, files: bool) -> Any:
    """The features, and the instances as texts: files relative to the table, unless not `files`."""
    path, place = Path(folder, file), os.path.dirname(file)
    rows = read_table(path, Space({**features, "instance": Choice(["a", "b"])}))
    column, names = column_of(rows, "instance"), []
    with located(path):
        for at, cell in enumerate(column):
            name = f"{cell:.15g}" if isinstance(cell, float) else str(cell)
            if is_missing(cell) or (files and not os.path.isfile(path.parent / name)):
                why = f"There is no file {name!r} beside the table. For texts, add files = false."
                raise fault(column, at, why)
            names.append(name)
    return rows.assign(instance=[os.path.join(place, name) if files else name for name in names])
