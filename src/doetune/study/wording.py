"""Settings and runs in words, for the terminal and the report alike."""

import shlex
from textwrap import indent

from doetune.execution.command import Command
from doetune.execution.protocols import config_id, numbered
from doetune.runs import Config, Run
from doetune.store.record import Setup


def command_of(setup: Setup) -> Command | None:
    return Command(**setup.target["command"]) if "command" in setup.target else None


def settings_text(setup: Setup, config: Config) -> str:
    """Settings ready to paste: a command's flags or options file, or a Python dict."""
    command = command_of(setup)
    if command is None:
        return repr(config)
    if "params_file" in command.placeholders and "params" not in command.placeholders:
        return "\n".join(command.params_lines(config))
    if "params" in command.placeholders and not command.placed:
        return shlex.join(command.flag_words(config))
    return command.shell_line(config, "INSTANCE", 1)


def in_their_form(setup: Setup, config: Config) -> str:
    """An answer as the tuner whose protocol the target speaks prints it; else nothing."""
    command = command_of(setup)
    if not (command and command.wrapper):
        return ""
    values = {name: command.spelled(value) for name, value in config.items()}
    if command.wrapper.protocol == "paramils":
        pairs = ", ".join(f"{name}={value}" for name, value in values.items())
        return f"Final best parameter configuration found: {pairs}"
    if command.wrapper.protocol == "smac":
        pairs = " ".join(f"-{name} '{value}'" for name, value in values.items())
        return f"Final incumbent: {pairs}"
    cells = [values.get(name, "NA") for name in setup.space]
    cells = [cell if cell.split() == [cell] else f'"{cell}"' for cell in cells]
    widths = [max(len(name), len(cell)) for name, cell in zip(setup.space, cells, strict=True)]
    number = str(config_id(config))
    return "\n".join(
        [
            "# Best configurations (first number is the configuration ID):",
            " ".join([" " * len(number), *map(str.rjust, setup.space, widths, strict=False)]),
            " ".join([number, *map(str.rjust, cells, widths, strict=False)]),
            "# Best configurations as commandlines (first number is the configuration ID):",
            " ".join([number, *command.flag_words(config)]),
        ]
    )


def call_text(setup: Setup, run: Run) -> str:
    """How to make a run again by hand."""
    call, command = run.call, command_of(setup)
    instance = setup.instance_name(call)
    if command:
        trained = sum(each.role != "test" for each in setup.instances)
        line = numbered(instance, call.instance, trained)
        return command.shell_line(call.config, line, call.seed)
    return f"{setup.target['function']}({call.config!r}, {instance!r}, {call.seed})"


def describe_run(setup: Setup, run: Run) -> str:
    """A finished run: the call, its folder, why it failed if it did, and the end of its output."""
    assert run.outcome is not None
    command = command_of(setup)
    lines = [f"{'Command' if command else 'Call'}: {call_text(setup, run)}"]
    if command:
        lines.append(f"Folder: {command.folder}")
    if run.outcome.message:
        lines.append(f"Problem: {run.outcome.message}")
    output = run.outcome.output
    lines.append(f"Output ends:\n{indent(output, '  | ', bool)}" if output else "Output: none")
    return "\n".join(lines)
