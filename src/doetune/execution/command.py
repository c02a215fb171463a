"""A target that is a program: how settings become its arguments, and its output responses."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from doetune.execution.output import Stream, UnreadableError, to_number
from doetune.execution.protocols import PLACEHOLDERS, Wrapper, plain_number
from doetune.runs import BARE_RESPONSE, TIME_RESPONSES, Config, Value
from doetune.text import spell

BUILT_IN = ("params", "instance", "seed", "timeout", "tmpdir", "params_file")
PARAMS_FILE = "params.txt"
# {name}, but neither a shell's ${name} nor the escape {{name}}.
PLACEHOLDER = re.compile(r"\{(\{[\w.:@-]+\})\}|(?<!\$)\{([\w.:@-]+)\}")

_SUCCESS = ""


def fill(template: str, values: Mapping[str, str]) -> str:
    """`template` with its placeholders replaced, in one pass, so that values stay as they are."""
    return PLACEHOLDER.sub(lambda match: match[1] or values[match[2]], template)


def placeholders(template: str) -> list[str]:
    return [match[2] for match in PLACEHOLDER.finditer(template) if match[2]]


@dataclass(frozen=True)
class Command:
    """A command line with placeholders. Its fields are plain JSON values.

    Attributes
    ----------
    words
        The command, split into arguments.
    flags
        For a parameter, the text to join to its value, or the whole text for each value by its
        spelling. Without an entry it is ``--name value``.
    patterns
        The regular expression of each response. With none, the last line is read.
    checker
        The words of a command that follows a good run, and exits with 0 if its answer is right.
    terms
        The fields of a `Wrapper`, if the program speaks another tuner's protocol.
    evaluator
        The words of a command that follows a wrapper's run, and prints its cost.
    retries
        How often a run that crashes, or whose output cannot be read, is made again.
    """

    words: list[str]
    folder: str
    flags: dict[str, str | dict[str, str]] = field(default_factory=dict)
    params_line: str = "{name} = {value}"
    patterns: dict[str, str] = field(default_factory=dict)
    success: str | None = None
    exit_codes: list[int] = field(default_factory=lambda: [0])
    timeout: float | None = None
    checker: list[str] = field(default_factory=list)
    terms: dict[str, Any] | None = None
    evaluator: list[str] = field(default_factory=list)
    retries: int = 0

    @cached_property
    def wrapper(self) -> Wrapper | None:
        return Wrapper(**self.terms) if self.terms else None

    @property
    def built_in(self) -> tuple[str, ...]:
        return BUILT_IN + PLACEHOLDERS * bool(self.terms)

    @property
    def placed(self) -> set[str]:
        """The parameters that have placeholders of their own."""
        return self.placeholders - set(self.built_in)

    @property
    def placeholders(self) -> set[str]:
        return {name for word in self.words for name in placeholders(word)}

    @property
    def needs_scratch(self) -> bool:
        return bool(self.placeholders & {"tmpdir", "params_file"})

    def sequel(self, words: list[str]) -> Command:
        """The checker or the evaluator as a command."""
        return replace(self, words=words, checker=[], evaluator=[])

    def spelled(self, value: Value) -> str:
        plain = isinstance(value, float) and self.wrapper and self.wrapper.like_irace
        return plain_number(value) if isinstance(value, float) and plain else spell(value)

    def flag_words(self, config: Config) -> list[str]:
        """Settings as arguments."""
        words = []
        for name, value in config.items():
            flag = self.flags.get(name, f"--{name} ")
            if isinstance(flag, dict):
                words += shlex.split(flag[spell(value)])
            else:
                *before, joined = re.split(r"\s+", flag.lstrip())
                words += [*before, joined + self.spelled(value)]
        return words

    def params_lines(self, config: Config) -> list[str]:
        """Settings as the lines of an options file."""
        return [fill(self.params_line, {"name": n, "value": spell(v)}) for n, v in config.items()]

    def arguments(
        self, config: Config, instance: str, seed: int, scratch: str, cap: float | None = None
    ) -> list[str]:
        own = self.placed
        flags = self.flag_words({name: config[name] for name in config if name not in own})
        lists = self.wrapper.values(config, instance, cap) if self.wrapper else {}
        values = {name: self.spelled(config[name]) if name in config else "" for name in own} | {
            "params": shlex.join(flags),
            "instance": instance,
            "seed": str(seed),
            "timeout": f"{self.timeout or 0:.12g}",
            "tmpdir": scratch,
            "params_file": f"{scratch}/{PARAMS_FILE}",
        }
        values |= {name: " ".join(words) for name, words in lists.items()}
        inactive = own - set(config)
        arguments: list[str] = []
        for before, word in pairwise(["", *self.words]):
            if word == "{params}":
                arguments += flags
            elif lists and word.endswith("{instance}"):
                first, *rest = lists["instance"]
                arguments += [fill(word, values | {"instance": first}), *rest]
            elif inactive.isdisjoint(placeholders(word)):
                arguments.append(fill(word, values))
            # An inactive parameter takes its option with it, and leaves a bare position empty.
            elif PLACEHOLDER.fullmatch(word) and re.fullmatch(r"--?\w[\w.:@-]*", before):
                arguments.pop()
            elif not word.startswith("-"):
                arguments.append(fill(word, values))
        return arguments

    def shell_line(self, config: Config, instance: str, seed: int) -> str:
        """A line for a POSIX shell that makes the same run, in the command's folder."""
        line = shlex.join(self.arguments(config, instance, seed, "\0"))
        line = line.replace("\0", "'\"$tmp\"'").replace(" ''\"$tmp\"", ' "$tmp"')
        if "params_file" in self.placeholders:
            lines = shlex.join(self.params_lines(config))
            line = f"printf '%s\\n' {lines} > \"$tmp/{PARAMS_FILE}\" && {line}"
        return f"tmp=$(mktemp -d) && {line}" if self.needs_scratch else line

    def stream(self) -> Stream:
        """A reader for one of the streams of a run."""
        if self.wrapper:
            return self.wrapper.stream()
        return Stream(self.patterns | ({_SUCCESS: self.success} if self.success else {}))

    def read(self, stdout: Stream, stderr: Stream, goal: str | None) -> dict[str, float]:
        """The responses in a run's output. Only the goal must be there."""
        matches = stderr.matches | stdout.matches
        if self.success and _SUCCESS not in matches:
            raise UnreadableError(f"The output does not match success = '{self.success}'.")
        if not self.patterns and goal not in TIME_RESPONSES:
            return {goal or BARE_RESPONSE: stdout.last_number()}
        responses = {}
        for name, pattern in self.patterns.items():
            try:
                if name not in matches:
                    raise UnreadableError(f"The output does not match the pattern '{pattern}'.")
                responses[name] = to_number(matches[name])
            except UnreadableError:
                if name == goal:
                    raise
        return responses
