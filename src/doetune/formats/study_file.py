"""Reading a study file into the arguments of a study."""

import glob
import os
import shlex
import sys
import tomllib
from contextlib import chdir, redirect_stdout
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from doetune import checks
from doetune.errors import SpecError, located
from doetune.execution.function import Function
from doetune.formats.files import read_text
from doetune.formats.study_command import build_command, check_instances
from doetune.formats.study_schema import (
    InstancesTable,
    ParameterTable,
    ResponseTable,
    StudyTable,
    validate,
)
from doetune.goals import Goal, Maximize, Minimize, Target
from doetune.space import Choice, Int, Parameter, Real, Space
from doetune.strategies import build_strategy
from doetune.strategies.base import Strategy
from doetune.study.answers import Optima
lazy from doetune.formats.best_known import read_best_known

MISSING = "Name a study file; `doetune init` writes one."
_FOR_COMMANDS = {"exit_codes", "success", "params_line", "folder", "retries", "protocol", "cutoff"}
_FOR_COMMANDS |= {"capping", "cutoff_digits", "evaluator"}


def read_tables(path: Path) -> StudyTable:
    return parse_tables(read_text(path, MISSING))


def parse_tables(text: str) -> StudyTable:
    if not text.strip():
        raise SpecError(f"It is empty. {MISSING}")
    try:
        return validate(tomllib.loads(text.encode().decode()))
    except UnicodeError:
        raise SpecError("It is not UTF-8 text. Save it with the encoding UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise SpecError(
            f"It is not valid TOML: {error}. Texts need straight quotes, patterns with backslashes "
            "need 'single quotes', numbers look like 0.5, and each key may stand once."
        ) from None


def study_file(place: Path) -> Path:
    return place / "study.toml" if os.path.isdir(place) else place


def read_factors(path: Path) -> tuple[Space, list[str], dict[str, Goal]]:
    """The space, the responses and their stated goals: all that needs no target."""
    with located(path):
        table = read_tables(path)
        return space_of(table), list(table.responses), stated_goals(table)


def running(table: StudyTable, folder: str) -> dict[str, Any]:
    """The arguments that every kind of study takes."""
    space, target = space_of(table), table.target
    timeout = None if target.timeout is None else checks.seconds(target.timeout, "target.timeout")
    if (target.command is None) == (target.function is None):
        raise SpecError('target: Give either command = "..." or function = "module:name".')
    runner: Any
    if target.function is None:
        folder = os.path.abspath(os.path.join(folder, os.path.expanduser(target.folder or "")))
        if not os.path.isdir(folder):
            raise SpecError(
                f"target.folder: There is no folder {folder}. Make it, or name another."
            )
        runner = build_command(table, space, folder, timeout)
    else:
        runner = _function(table, target.function, folder)
    arguments = {"target": runner, "space": space, "timeout": timeout, "folder": folder}
    arguments |= table.model_dump(include={"budget", "seed", "workers"})
    if table.cluster is not None:
        if "workers" in table.model_fields_set:
            raise SpecError("workers: The [cluster] says how many there are. Remove one of them.")
        arguments["workers"] = table.cluster
    return arguments | {"memory_limit": target.memory_limit, "cores": target.cores}


def read_study(table: StudyTable, path: Path, own_files: set[str]) -> dict[str, Any]:
    """The arguments for planning the study at `path`. It and `own_files` are never instances."""
    folder = str(path.resolve().parent)
    if table.features or table.model.model_fields_set:
        raise SpecError("It describes a model study. Run it with `doetune model`.")
    train: list[Any] = [""]
    test = None
    if table.instances:
        if table.instances.train is None:
            raise SpecError('instances.train: This is missing. Add train = "train/*".')
        for key in table.instances.model_fields_set - {"train", "test", "files", "best_known"}:
            raise SpecError(f"instances.{key}: This is for `doetune model`. Remove it.")
        ours = {str(path.resolve()), *own_files}
        tables = filter(None, [table.instances.best_known, table.check.optima])
        ours |= {os.path.abspath(os.path.join(folder, name)) for name in tables}
        train, test = (
            [
                _seen_from(table, folder, each)
                for each in _instances(table.instances, key, folder, ours)
            ]
            for key in ("train", "test")
        )
    goals, arguments = _goals(table), running(table, folder)
    if table.target.function is None:
        check_instances(arguments["target"], [*train, *(test or [])] if table.instances else None)
    return arguments | {
        "instances": train,
        "test_instances": test or None,
        "goals": goals,
        "strategy": _strategy(table),
        "best_known": _known(
            (table.instances or InstancesTable()).best_known, "instances.best_known", folder
        ),
        "deterministic": table.target.deterministic,
        "check": _optima(table, folder),
        "start": _start(table, folder),
        **table.model_dump(include={"aggregate", "shift", "failure_cost"}),
    }


def _seen_from(table: StudyTable, folder: str, instance: Any) -> Any:
    """A file's name as the command needs it, in its own folder and under its protocol."""
    if not (isinstance(instance, str) and table.instances and table.instances.files):
        return instance
    name = os.path.join(folder, instance) if table.target.folder else instance
    return shlex.quote(name) if table.target.protocol else name


def _strategy(table: StudyTable) -> Strategy:
    options = {"name": table.strategy} if isinstance(table.strategy, str) else dict(table.strategy)
    return build_strategy(str(options.pop("name", "adaptive")), options)


def _known(file: str | None, key: str, folder: str) -> dict[str, float] | None:
    if file is None:
        return None
    with located(key):
        return read_best_known(Path(folder, file))


def _optima(table: StudyTable, folder: str) -> Optima | None:
    check = table.check
    if check.command is not None and table.target.command is None:
        raise SpecError("check.command: It needs a target that is a command. Use check.optima.")
    if not check.model_fields_set - {"command"}:
        return None
    if check.optima is None or check.response is None:
        raise SpecError('check: Give both optima = "FILE" and response = "NAME".')
    for name in {check.response, check.bound} - {None, *table.responses}:
        if table.target.command is not None:
            raise SpecError(f"check: {name!r} is not read. Add [responses.{name}] with a pattern.")
    values = _known(check.optima, "check.optima", folder)
    return Optima(values, check.response, check.bound, check.tolerance)


def _start(table: StudyTable, folder: str) -> list[Any] | None:
    entries = table.start if isinstance(table.start, list) else filter(None, [table.start])
    return [Path(folder, each) if isinstance(each, str) else each for each in entries] or None


def space_of(table: StudyTable, key: str = "parameters") -> Space:
    parameters = {}
    for name, each in getattr(table, key).items():
        with located(f"{key}.{name}"):
            parameters[name] = _parameter(each)
    return Space(parameters, table.forbidden if key == "parameters" else ())


def _parameter(table: ParameterTable) -> Parameter:
    given = table.model_dump(exclude_unset=True, exclude={"type", "flag"})
    foreign = (
        {"range", "limits", "log"} if table.type == "choice" else {"values", "ordered", "flags"}
    )
    foreign |= set() if table.type == "real" else {"digits"}
    wanted = "values = [...]" if table.type == "choice" else "range = [low, high]"
    if wrong := sorted(foreign & given.keys()):
        raise SpecError(f'{wrong[0]} does not go with type = "{table.type}", which takes {wanted}.')
    if table.type == "choice" and table.values is not None:
        given.pop("flags", None)
        return Choice(**given)
    if len(bounds := given.pop("range", [])) != 2:
        raise SpecError(f"It needs {wanted}, with a point in decimal numbers.")
    return (Real if table.type == "real" else Int)(*bounds, **given)


def _goal(table: ResponseTable) -> Goal:
    options = table.model_dump(include={"ideal", "limit", "weight"}, exclude_none=True)
    if (table.goal == "target") != (table.value is not None):
        raise SpecError('goal = "target" and value = NUMBER go together. Write both or neither.')
    if table.value is not None:
        return Target(table.value, **options)
    return Maximize(**options) if table.goal == "maximize" else Minimize(**options)


def stated_goals(table: StudyTable) -> dict[str, Goal]:
    if "" in table.responses:
        raise SpecError("responses: One has an empty name. Write [responses.NAME].")
    goals = {}
    for name, each in table.responses.items():
        if each.model_fields_set - {"pattern", "within"}:
            with located(f"responses.{name}"):
                goals[name] = _goal(each)
    return goals


def _goals(table: StudyTable) -> dict[str, Goal] | None:
    goals = stated_goals(table)
    if not goals and len(table.responses) > 1:
        raise SpecError(
            f"responses: Any of {', '.join(table.responses)} could be the one to tune. Write "
            'goal = "minimize" or "maximize" under each that counts; the others are recorded.'
        )
    return goals or dict.fromkeys(table.responses, Minimize()) or None


def _instances(table: InstancesTable, key: str, folder: str, ours: set[str]) -> list[Any]:
    """Numbers and tables as they are, and texts as the files that they match, in a fixed order."""
    given = getattr(table, key)
    entries = [given] if isinstance(given, str) else given or []
    if given == [] or (table.files and "" in entries):
        raise SpecError(f'instances.{key}: It is empty. Name instances, as in "{key}/*".')
    found: list[Any] = []
    files: set[str] = set()
    for entry in entries:
        if not (isinstance(entry, str) and table.files):
            found.append(entry)
            continue
        pattern = os.path.expanduser(entry)
        if os.path.isdir(os.path.join(folder, pattern)):
            pattern = os.path.join(glob.escape(pattern), "**")
        elif os.path.isfile(os.path.join(folder, pattern)):
            pattern = glob.escape(pattern)
        names = [
            name
            for name in sorted(glob.glob(pattern, root_dir=folder, recursive=True))
            if os.path.isfile(full := os.path.abspath(os.path.join(folder, name)))
            and full not in ours
        ]
        if not names:
            raise SpecError(
                f"instances.{key}: No file matches {entry!r} in {folder}. Paths are relative to "
                "the study file and use /. For instances that are not files, add files = false."
            )
        # A name that begins with a dash would be taken for an option.
        found += [f"./{name}" if name[0] == "-" else name for name in names if name not in files]
        files.update(names)
    return found


def _function(table: StudyTable, name: str, folder: str) -> Function:
    for_commands = _FOR_COMMANDS & table.target.model_fields_set
    keys = [f"target.{key}" for key in sorted(for_commands)]
    keys += [f"responses.{key}.pattern" for key, each in table.responses.items() if each.pattern]
    if keys:
        raise SpecError(
            f"{keys[0]}: This is for commands, and the target is a function. Remove it."
        )
    return load_function(name, "target.function", folder)


def load_function(name: str, key: str, folder: str) -> Function:
    module = name.partition(":")[0]
    if module in sys.stdlib_module_names and os.path.isfile(os.path.join(folder, f"{module}.py")):
        raise SpecError(
            f"{key}: {module}.py has the name of one of Python's own modules. Rename it."
        )
    sys.path.insert(0, folder)
    try:
        with chdir(folder), redirect_stdout(sys.stderr):
            function: Function = resolve_name(name)
    except (Exception, SystemExit) as error:
        raise SpecError(
            f"{key}: Cannot load {name!r}: {type(error).__name__}: {error}. "
            'Write "module:name", where module.py lies beside the study file or is installed.'
        ) from None
    finally:
        sys.path.remove(folder)
    return function
