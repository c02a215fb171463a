"""The text of a file that describes a study or a space, and which tool's syntax it has."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from doetune.errors import SpecError

type Syntax = Literal["study", "configspace", "irace", "pcs", "irace scenario", "paramils scenario"]

MAX_BYTES = 10_000_000
# What some line begins with. The first syntax that has such a line is the file's.
_OPENINGS: dict[Syntax, str] = {
    "study": r"""\[ *["']?(parameters|target)\b|parameters *(\.|= *\{)""",
    "configspace": r'(\{.*)?"hyperparameters" *:',
    "irace": r'[\w.]+[ \t]*"[^"\n]*"[ \t]*[a-zA-Z, ]{1,12}[ \t]*\(',
    "paramils scenario": r"(algo([-_]?[eE]xec)?|ta|(param|pcs)[-_]?([fF]ile|fn)) *\t*=",
    "irace scenario": r"(parameterFile|targetRunner|trainInstances\w*|max(Experiments|Time)"
    r"|execDir)[ \t]*(=|<-)",
    "pcs": r"[^\s#=\[{]+[ \t]*(\w+[ \t]*)?[\[{][^\n\]}]*[\]}][ \t]*\[",
}


def read_text(path: Path, remedy: str = "Check the path.") -> str:
    """Bytes that are not UTF-8, as in the comments of old files, are kept as a path keeps them."""
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            text = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise SpecError(f"{getattr(error, 'strerror', error)}. {remedy}") from None
    if len(text) > MAX_BYTES:
        raise SpecError(f"It is over {MAX_BYTES // 10**6} MB. Give instances as patterns.")
    if "\0" in text:
        raise SpecError("It is not UTF-8 text. Save it with the encoding UTF-8.")
    return text


def syntax_of(text: str) -> Syntax:
    """A text that looks like none is taken for a study file, whose errors say what one needs."""
    starts = "\n".join(line.lstrip().replace("\xa0", " ") for line in text.split("\n"))
    found = (name for name, start in _OPENINGS.items() if re.search(f"(?m)^(?:{start})", starts))
    return next(found, "study")


def lines_of(text: str) -> Iterator[tuple[str, str]]:
    """The place and the content of each line that has any. A # begins a comment anywhere."""
    for number, line in enumerate(text.split("\n"), start=1):
        if content := line.partition("#")[0].strip():
            yield f"line {number}", content
