"""What the scenarios of other tuners share: options with their places, and lists of instances."""

import glob
import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from doetune.errors import SpecError, located
from doetune.execution.command import PLACEHOLDER
from doetune.execution.protocols import Line
from doetune.formats.study_text import space_tables
from doetune.formats.tuners.translation import Reading, as_number
from doetune.study.identity import instance_digest
from doetune.text import counted, some


@dataclass
class Scenario:
    """Another tuner's scenario, as the tables of a study file.

    Attributes
    ----------
    notes
        What is not used, or is done otherwise.
    faults
        What keeps it from running on this machine, such as a missing file. It still converts.
    """

    reading: Reading
    tables: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    @property
    def study(self) -> dict[str, Any]:
        return self.tables | space_tables(self.reading.space, self.reading.flags)

    @contextmanager
    def needing(self, place: str) -> Iterator[None]:
        try:
            yield
        except SpecError as error:
            self.faults.append(f"{place}: {error}")

    def set_folder(self, folder: Path, place: str) -> None:
        self.tables["target"]["folder"] = str(folder)
        if not os.path.isdir(folder):
            self.faults.append(f"{place}: There is no folder {folder}. Make it, or name another.")

    def set_budget(self, remedy: str, **limits: float | None) -> None:
        given = {key: value for key, value in limits.items() if value}
        if given:
            self.tables["budget"] = given["runs"] if list(given) == ["runs"] else given
        else:
            self.notes.append(f"The scenario has no budget. {remedy}, or give --budget.")

    def set_instances(self, train: list[list[str]], test: list[list[str]]) -> None:
        """Each instance is a list of arguments. Those in both lists only train."""
        lines, judges = ([Line(shlex.join(each)) for each in own] for own in (train, test))
        folder = self.tables["target"]["folder"]
        seen = {instance_digest(each, folder) for each in lines} if judges else set()
        fresh = [each for each in judges if instance_digest(each, folder) not in seen]
        if shared := len(judges) - len(fresh):
            self.notes.append(
                f"Left out of the test set, as they also train: {counted(shared, 'instance')}."
            )
        tests = {"test": list(map(str, fresh))} if fresh else {}
        self.tables["instances"] = {"files": False, "train": list(map(str, lines)), **tests}


class Options:
    """A scenario's options by key, each with its place. It knows which have been asked for."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[str, str, Any]] = {}
        self._asked: set[str] = set()

    def put(self, key: str, line: str, name: str, value: Any) -> None:
        """A value that could not be worked out is given as its error."""
        self._entries[key] = line, name, value

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def place(self, key: str) -> str:
        return ": ".join(self._entries[key][:2]) if key in self else key

    def get(self, key: str, usual: Any, convert: Callable[[Any], Any] = lambda value: value) -> Any:
        self._asked.add(key)
        value = self._entries[key][2] if key in self else None
        with located(self.place(key)):
            if isinstance(value, SpecError):
                raise value
            return usual if value in (None, "") else convert(value)

    def text(self, key: str, usual: str = "") -> str:
        return str(self.get(key, usual, _text))

    def number(self, key: str, usual: float = 0) -> Any:
        return self.get(key, usual, _number)

    def switch(self, key: str, usual: bool = False) -> bool:
        return bool(self.get(key, usual, _switch))

    def unused(self, tuner: str) -> list[str]:
        names = [name for key, (_, name, _) in self._entries.items() if key not in self._asked]
        note = f"Not used, as they only steer {tuner}'s own search or output: {some(names, 60)}."
        return [note] if names else []


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise SpecError("It must be a text in quotes.")
    return value


def _number(value: Any) -> float:
    if (number := as_number(value)) is None or number < 0:
        raise SpecError(f"{str(value)[:80]!r} is not a number of at least 0, such as 10 or 0.5.")
    return int(number) if number == int(number) else number


def _switch(value: Any) -> bool:
    words = {"1": True, "true": True, "on": True, "0": False, "false": False, "off": False}
    if (word := str(value).lower()) not in words:
        raise SpecError(f"{word[:80]!r} is neither 0 nor 1. Write one of them.")
    return words[word]


def path_in(folder: Path, name: str) -> Path:
    return Path(os.path.abspath(os.path.join(folder, os.path.expanduser(name))))


def files_in(folder: Path, suffix: str = "") -> list[list[str]]:
    """Every file below a folder that is not hidden, as an instance."""
    names = sorted(glob.glob(f"**/*{glob.escape(suffix)}", root_dir=folder, recursive=True))
    if not (found := [[str(folder / name)] for name in names if os.path.isfile(folder / name)]):
        raise SpecError(f"There are no instances in {folder}. Put some there, or name a folder.")
    return found


def literal(word: str) -> str:
    """A word of a command, with its braces kept from being read as a placeholder."""
    return PLACEHOLDER.sub(lambda match: f"{{{match[0]}}}", word)
