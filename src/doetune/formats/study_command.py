"""The command of a study file, checked against the parameters, responses and instances."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import pairwise
from typing import Any

from doetune.checks import seconds, whole
from doetune.errors import SpecError, located, suggest
from doetune.execution.command import Command, placeholders
from doetune.execution.protocols import PLACEHOLDERS, RESPONSES, Wrapper
from doetune.formats.study_schema import ParameterTable, StudyTable
from doetune.runs import TIME_RESPONSES
from doetune.space import Choice, Space
from doetune.text import spell

_SHELLS = {"sh", "bash", "dash", "zsh", "ksh"}
_OPERATOR = re.compile(r"\|\|?|&&?|;|<|[12&]?>.*")


def build_command(table: StudyTable, space: Space, folder: str, timeout: float | None) -> Command:
    target, terms = table.target, _terms(table)
    options = target.model_dump(include={"success", "exit_codes", "params_line"}, exclude_none=True)
    if target.protocol in ("paramils", "smac"):
        # Their result line alone says how a run went.
        options.setdefault("exit_codes", list(range(256)))
    command = Command(
        _words(target.command or ""),
        folder,
        flags_of(table.parameters, space),
        patterns={} if terms else _patterns(table),
        timeout=timeout,
        terms=terms,
        retries=whole(target.retries, "target.retries", least=0),
        **options,
    )
    _check_placeholders(command, space)
    if target.success is not None:
        _compile(target.success, "target.success")
    if not command.exit_codes or not set(command.exit_codes) <= set(range(256)):
        raise SpecError("target.exit_codes: List the codes of a good run, from 0 to 255.")
    if not {"value"} <= set(placeholders(command.params_line)) <= {"name", "value"}:
        raise SpecError('target.params_line: Use {name} and {value}, as in "{name} = {value}".')
    with located("target.command"):
        check_program(command.words[0], folder)
    return replace(
        command,
        checker=_sequel(command, table.check.command, "check.command"),
        evaluator=_sequel(command, target.evaluator, "target.evaluator"),
    )


def _sequel(command: Command, text: str | list[str] | None, key: str) -> list[str]:
    """The words of a command that follows the target's."""
    if text is None:
        return []
    with _as_key(key):
        words = _words(text)
    with located(key):
        check_program(words[0], command.folder)
        always = {"instance", "seed", *PLACEHOLDERS * bool(command.terms)}
        for name in command.sequel(words).placeholders - command.placeholders - always:
            raise SpecError(f"{{{name}}} is not in the target's command. Remove it.")
    return words


def _terms(table: StudyTable) -> dict[str, Any] | None:
    """The fields of the `Wrapper`, if the target has a protocol."""
    target = table.target
    if target.protocol is None:
        for key in sorted(
            {"cutoff", "capping", "cutoff_digits", "evaluator"} & target.model_fields_set
        ):
            raise SpecError(f"target.{key}: This goes with a protocol. Add one, or remove it.")
        return None
    known = RESPONSES[target.protocol]
    own = any(each.pattern for each in table.responses.values()) or target.success
    if own or not table.responses or table.responses.keys() - {*known, *TIME_RESPONSES}:
        raise SpecError(
            f"responses: This protocol gives {', '.join(known)}. Name the one to tune, as in "
            f"[responses.{known[0]}], without a pattern or a success."
        )
    cutoff = None if target.cutoff is None else seconds(target.cutoff, "target.cutoff")
    if not cutoff and (target.capping or "{cutoff}" in str(target.command)):
        raise SpecError("target.cutoff: This is missing. Add the seconds that a run may take.")
    if target.capping and "{cutoff}" not in str(target.command):
        raise SpecError("target.capping: The cutoff never reaches the command. Add {cutoff}.")
    if target.evaluator and target.protocol != "irace":
        raise SpecError('target.evaluator: This goes with protocol = "irace". Remove it.')
    if target.cutoff_digits not in range(16):
        raise SpecError("target.cutoff_digits: Use a whole number from 0 to 15.")
    priced = table.failure_cost is not None
    return asdict(Wrapper(target.protocol, cutoff, target.capping, target.cutoff_digits, priced))


@contextmanager
def _as_key(key: str) -> Iterator[None]:
    """Lets the checks of the target's command speak of another one."""
    try:
        yield
    except SpecError as error:
        raise SpecError(str(error).replace("target.command", key)) from None


def build_generator(
    text: str | list[str], table: StudyTable, features: Space, folder: str
) -> Command:
    """The command that makes instances. It gets the features as the target gets parameters."""
    with _as_key("instances.generator"):
        command = Command(_words(text), folder, flags_of(table.features, features))
        _check_placeholders(command, features)
        with located("target.command"):
            check_program(command.words[0], folder)
        if "seed" not in command.placeholders:
            raise SpecError(
                "target.command: Instances of equal features would all be alike. Add {seed}."
            )
    return command


def _split(text: str, key: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise SpecError(f"{key}: {error}. Quote as in a shell.") from None


def shell_operator(text: str) -> str | None:
    """The first word of a command line that only a shell understands."""
    unquoted = re.sub(r"""'[^']*'|"(\\.|[^"\\])*"|\\.""", "_", text).split()
    return next(filter(_OPERATOR.fullmatch, unquoted), None)


def _words(command: str | list[str]) -> list[str]:
    words = command
    if isinstance(words, str):
        text = words.replace("\\\n", " ")
        words = _split(text, "target.command")
        if operator := shell_operator(text):
            raise SpecError(
                f"target.command: {operator!r} needs a shell, and the command runs without one. "
                "Put the pipeline in a script, and name the script here."
            )
    if not words:
        raise SpecError('target.command: It is empty. Write it as in "solver {params} {instance}".')
    return [os.path.expanduser(word) if word.startswith("~/") else word for word in words]


def check_program(program: str, folder: str) -> None:
    beside = os.path.join(folder, program)
    if placeholders(program) or shutil.which(beside if "/" in program else program):
        return
    if re.match(r"\w+=", program):
        remedy = "No shell runs the command. To set a variable, begin with: env NAME=value"
    elif program in ("cd", "source", ".", "export", "ulimit", "exec"):
        remedy = "No shell runs the command. Put such steps in a script, and name the script here."
    elif not os.path.isfile(beside):
        remedy = "Install it, or give its path, relative to the study file."
    elif "/" in program:
        remedy = f"Make it executable with: chmod +x {shlex.quote(os.path.normpath(beside))}"
    else:
        remedy = f"For the file beside the study file, write ./{program}"
    raise SpecError(f"There is no program {program!r} to run. {remedy}")


def flags_of(tables: dict[str, ParameterTable], space: Space) -> dict[str, str | dict[str, str]]:
    flags: dict[str, str | dict[str, str]] = {}
    for name, entry in tables.items():
        parameter, key = space[name], f"parameters.{name}"
        values = list(map(spell, parameter.values)) if isinstance(parameter, Choice) else []
        if len(set(values)) < len(values):
            raise SpecError(f"{key}.values: Two values are spelled alike. Remove one.")
        if entry.flags is None:
            flags |= {} if entry.flag is None else {name: entry.flag}
            continue
        if entry.flag is not None:
            raise SpecError(f"{key}: It has both flag and flags. Keep one.")
        own = entry.flags
        if isinstance(own, list):
            own = dict(zip(values, own, strict=True)) if len(own) == len(values) else {}
        if own.keys() != set(values):
            raise SpecError(
                f'{key}.flags: Give one flag for each of {", ".join(values)}; "" passes nothing.'
            )
        for text in own.values():
            _split(text, f"{key}.flags")
        flags[name] = own
    return flags


def _compile(pattern: str, key: str) -> re.Pattern[str]:
    if re.search("[\b\f]", pattern):
        raise SpecError(f"{key}: In double quotes, \\b is a backspace. Use 'single quotes'.")
    try:
        return re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise SpecError(f"{key}: It is not a regular expression: {error}. Mend it.") from None


def _patterns(table: StudyTable) -> dict[str, str]:
    patterns = {}
    for name, each in table.responses.items():
        key = f"responses.{name}.pattern"
        if each.pattern is not None:
            if (groups := _compile(each.pattern, key).groups) > 1:
                raise SpecError(
                    f"{key}: It has {groups} groups. Put (parentheses) around the number only, "
                    "and write other groups as (?:...)."
                )
            patterns[name] = each.pattern
        elif name not in TIME_RESPONSES and len(table.responses.keys() - TIME_RESPONSES) > 1:
            raise SpecError(f"{key}: This is missing. With several responses, each needs one.")
    return patterns


def _check_placeholders(command: Command, space: Space) -> None:
    used, built_in = command.placeholders, command.built_in
    for name in sorted(used):
        if name not in built_in and name not in space:
            raise SpecError(
                f"target.command: {{{name}}} is unknown. {suggest(name, [*built_in, *space])} "
                f"For plain braces, write {{{{{name}}}}}."
            )
        if name in built_in and name in space and not command.terms:
            raise SpecError(
                f"target.command: {{{name}}} is both built in and a parameter. "
                "Rename the parameter, and keep its option with flag = ..."
            )
    if "timeout" in used and command.timeout is None:
        raise SpecError("target.command: It holds {timeout}. Add timeout = SECONDS under [target].")
    unused = [name for name in space if name not in command.placed]
    if unused and not used & {"params", "params_file"}:
        raise SpecError(
            f"target.command: Parameter {unused[0]!r} never reaches it. "
            f"Add {{params}}, {{params_file}} or {{{unused[0]}}}."
        )


def check_instances(command: Command, instances: list[Any] | None) -> None:
    """Check that the command and the instances, None if the file has none, fit each other."""
    if "instance" in command.placeholders and instances is None:
        raise SpecError('instances: This is missing. Add [instances] with train = "folder/*".')
    if "instance" not in command.placeholders and len(instances or []) > 1:
        raise SpecError("target.command: The instances never reach it. Add {instance}.")
    words = [*command.words, *command.checker]
    in_script = any(
        re.fullmatch("-[a-z]*c", option) and "instance" in placeholders(script)
        for option, script in pairwise(words)
    )
    shell = any(os.path.basename(word) in _SHELLS for word in words)
    for each in instances or []:
        if not isinstance(each, str | int | float):
            raise SpecError(f"instances: A command takes texts and numbers, not {each!r}.")
        if command.terms:
            _split(str(each), f"instances: {each!r}")
        if shell and in_script and shlex.quote(str(each)) != str(each):
            raise SpecError(
                f"target.command: The shell would read the instance {each!r} as code. "
                """Pass it as an argument: sh -c 'solver "$1"' sh {instance}"""
            )
