"""Writing a space for another tuner, or for another study."""

import os
from collections.abc import Sequence
from pathlib import Path
from textwrap import wrap
from typing import Literal

from doetune.errors import SpecError, located, suggest
from doetune.formats.irace_text import irace_text
from doetune.formats.pcs_text import pcs_text
from doetune.formats.study_file import read_tables, space_of
from doetune.formats.study_text import Flags, edited_study, study_text
from doetune.space import Choice, Space
from doetune.space.narrowing import altered, narrowed
from doetune.text import printable, some

type Format = Literal["study", "irace", "pcs"]

_WRITERS = {"study": study_text, "irace": irace_text, "pcs": pcs_text}
_SUFFIXES: dict[str, Format] = {".toml": "study", ".txt": "irace", ".irace": "irace", ".pcs": "pcs"}


def space_text(
    space: Space, format: Format, flags: Flags | None = None, notes: Sequence[str] = ()
) -> str:
    """The space as a study file, an irace parameter file or a PCS file.

    `flags` are those of a command target, so that the solver gets the same arguments. A comment at
    the top names what the format loses. If it would allow other settings, that is a `SpecError`.
    """
    if not isinstance(space, Space):
        raise SpecError(f"The space must be a dt.Space, not {space!r}.")
    if format not in _WRITERS:
        raise SpecError(f"The format {format!r} is unknown. {suggest(format, _WRITERS)}")
    dropped: list[str] = []
    if format != "study":
        space, dropped = _essential(space)
    losses, lines = _WRITERS[format](space, flags or {})
    return commented([*notes, *dropped, *losses], lines)


def commented(notes: list[str], lines: list[str]) -> str:
    comment = [f"# {line}" for note in notes for line in wrap(printable(note), 98)]
    return "\n".join([*comment, *[""] * bool(comment), *lines, ""])


def write_space(
    space: Space,
    path: str | os.PathLike[str],
    format: Format | None = None,
    *,
    flags: Flags | None = None,
) -> None:
    """Write a space to a new file, as `space_text` gives it.

    Without `format`, the suffix decides: ``.toml`` is a study file, ``.pcs`` a PCS file, and
    ``.txt`` or ``.irace`` an irace parameter file. An existing file is never replaced.
    """
    format = format or format_for(path)
    with located(path):
        text = space_text(space, format, flags)
    write_new(path, text)


def format_for(path: str | os.PathLike[str]) -> Format:
    if (suffix := Path(path).suffix.lower()) not in _SUFFIXES:
        raise SpecError(f'{path}: Its suffix names no format. Say "study", "irace" or "pcs".')
    return _SUFFIXES[suffix]


def write_new(path: str | os.PathLike[str], text: str) -> None:
    with located(path):
        try:
            with open(path, "xb") as file:
                file.write(text.encode(errors="surrogateescape"))
        except FileExistsError:
            raise SpecError("It exists already. Remove it, or choose another name.") from None
        except OSError as error:
            raise SpecError(f"{error.strerror}. Choose a place that can be written.") from None


def narrowed_study(study_file: Path, space: Space) -> str:
    """The text of a study file with `space` in place of its parameters and forbidden rules.

    All else stays, flags and comments too. A parameter that `space` lacks leaves the command.
    """
    with located(study_file):
        before = space_of(read_tables(study_file))
        return edited_study(study_file.read_text(encoding="utf-8-sig"), before, space)


def _essential(space: Space) -> tuple[Space, list[str]]:
    """The space without what only doetune has a use for, and notes on what that was."""
    limited = [n for n, each in space.items() if not isinstance(each, Choice) and each.limits]
    plain = {n: altered(each, limits=None) if n in limited else each for n, each in space.items()}
    live = narrowed(Space(plain, space.forbidden), {})
    notes = [f"The limits beyond the ranges are left out: {some(limited)}."] if limited else []
    if dropped := [name for name in space if name not in live]:
        notes.append(f"Parameters that are never active are left out: {some(dropped)}.")
    return live, notes
