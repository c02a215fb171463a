"""Settings and runs in words, for the terminal and the report alike."""

import shlex
from textwrap import indent

from doetune.execution.command import Command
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
    if "params" in command.placeholders and not command.placeholders & set(config):
        return shlex.join(command.flag_words(config))
    return command.shell_line(config, "INSTANCE", 1)


def call_text(setup: Setup, run: Run) -> str:
    """How to make a run again by hand."""
    call, command = run.call, command_of(setup)
    instance = setup.instance_name(call)
    if command:
        return command.shell_line(call.config, str(instance), call.seed)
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
