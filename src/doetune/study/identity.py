"""What a stored study is tied to, and how another set-up differs from it."""

import hashlib
import inspect
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, fields, is_dataclass
from functools import partial
from pathlib import Path
from textwrap import dedent
from typing import Any

import numpy as np

from doetune.errors import SpecError
from doetune.execution.command import Command, placeholders
from doetune.execution.function import Function
from doetune.execution.protocols import Line
from doetune.space import Space
from doetune.store.record import Instance, Setup

MAX_NESTING = 12


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise SpecError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None


def as_file(instance: object, folder: str | None) -> Path | None:
    """The file that an instance names, if it does."""
    if isinstance(instance, str | os.PathLike) and os.path.isfile(
        path := Path(folder or "", os.fsdecode(instance))
    ):
        return path
    return None


def instance_digest(instance: object, folder: str | None) -> str:
    """Of a file's content, or else of the object's repr."""
    if isinstance(instance, Line):
        digests = [instance_digest(word, folder) for word in shlex.split(instance)]
        return digests[0] if len(digests) == 1 else _digest(" ".join(digests))
    path = as_file(instance, folder)
    return file_digest(path) if path else _digest(_describe(instance))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def _describe(thing: Any, inside: tuple[int, ...] = ()) -> str:
    """A repr that leaves out nothing, and is the same in every process."""
    if isinstance(thing, str | bytes | int | float) and not isinstance(thing, np.generic):
        return repr(thing)
    if id(thing) in inside or len(inside) > MAX_NESTING:
        return "..."
    inner = partial(_describe, inside=(*inside, id(thing)))
    pandas, sparse = sys.modules.get("pandas"), sys.modules.get("scipy.sparse")
    if isinstance(thing, np.generic):
        return repr(thing.item())
    if isinstance(thing, np.ndarray):
        content = inner(thing.tolist()).encode() if thing.dtype.hasobject else thing.tobytes()
        return f"{thing.dtype}{thing.shape}{hashlib.sha256(content).hexdigest()}"
    if pandas and isinstance(thing, pandas.DataFrame | pandas.Series):
        return str(thing.to_csv())
    if sparse and sparse.issparse(thing):
        return inner([thing.shape, *sparse.find(thing)])
    if inspect.iscode(thing):
        return inner([thing.co_code, thing.co_consts, thing.co_names])
    if isinstance(thing, set | frozenset):
        return repr(sorted(map(inner, thing)))
    if isinstance(thing, list | tuple):
        return f"[{', '.join(map(inner, thing))}]"
    if isinstance(thing, Mapping):
        return inner(list(thing.items()))
    if is_dataclass(thing) and not isinstance(thing, type):
        return inner([(f.name, getattr(thing, f.name)) for f in fields(thing) if f.repr])
    if repr(thing) == object.__repr__(thing) and hasattr(thing, "__dict__"):
        # Private attributes are mostly caches, and public ones that hold objects may form a web.
        public = {name: value for name, value in vars(thing).items() if not name.startswith("_")}
        nested = len(inside) > 4
        return type(thing).__name__ + ("" if nested else inner(public))
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(thing))


def describe_function(function: Function) -> dict[str, Any]:
    bound = ""
    while isinstance(function, partial):
        bound += _describe([function.args, function.keywords])
        function = function.func
    function = inspect.unwrap(function)
    owner: Any = function if inspect.isroutine(function) else type(function)
    # The compiled code serves where there is no source, and for a lambda, which shares its line.
    source = _describe(getattr(owner, "__code__", owner))
    if owner.__name__ != "<lambda>":
        with suppress(OSError, TypeError):
            source = dedent(inspect.getsource(owner)).strip()
    return {"function": owner.__name__, "source": _digest(source + bound)}


def file_names(word: str) -> set[str]:
    """The parts of a command's word that may name a file."""
    return set() if placeholders(word) else {word, word.partition("=")[2]}


def command_files(command: Command) -> dict[str, Path]:
    """The program and the other files that the command names, by the word that names each."""
    files = {}
    for word in [*command.words, *command.checker, *command.evaluator]:
        for name in file_names(word):
            if path := as_file(name, command.folder):
                files[name] = path
    if "/" not in command.words[0] and (program := shutil.which(command.words[0])):
        files[command.words[0]] = Path(program)
    return files


def target_changes(old: Setup, new: Setup) -> list[str]:
    """How the target, or the check of its answers, differs."""
    checks = ["the check of the answers changed"] * (old.check != new.check)
    before, after = old.target.get("command"), new.target.get("command")
    if not (before and after):
        same = old.target.get("source") == new.target.get("source")
        return checks + ["the target function's source changed"] * (not same)
    labels = {"words": "the command", "patterns": "the responses' patterns", "flags": "the flags"}
    changes = checks + [
        f"{labels.get(key, key)} changed from {_show(before[key])} to {_show(after[key])}"
        for key in before
        if key not in ("folder", "timeout", "retries") and before[key] != after[key]
    ]
    named = [name for name in old.files if name in new.files]
    return changes + [f"the file {n} changed" for n in named if old.files[n] != new.files[n]]


def other_changes(old: Setup, new: Setup) -> list[str]:
    """How all but the target differs."""
    before, after = (
        asdict(each.objective)
        | {"forbidden": each.space.forbidden, "strategy": each.strategy, "seed": each.seed}
        | {"deterministic": each.deterministic, "memory_limit": each.memory_limit}
        | {"cores": each.cores}
        for each in (old, new)
    )
    changes = list(_named_changes("parameter", old.space, new.space, detail=True))
    if not changes and list(old.space) != list(new.space):
        changes.append("the order of the parameters changed")
    was, now = (
        Space.from_json(each.model["features"]) if each.model else {} for each in (old, new)
    )
    changes += _named_changes("feature", was, now, detail=True)
    changes += _instance_changes(old.instances, new.instances) or [
        f"the {what} of {now.name!r} changed from {getattr(was, key)} to {getattr(now, key)}"
        for was, now in zip(old.instances, new.instances, strict=True)
        for key, what in [("best_known", "best known value"), ("features", "features")]
        if getattr(was, key) != getattr(now, key)
    ]
    return changes + [
        f"{key} changed from {_show(before[key])} to {_show(after[key])}"
        for key in before
        if before[key] != after[key]
    ]


def _show(value: Any) -> str:
    words = isinstance(value, list) and all(isinstance(each, str) for each in value)
    return repr(" ".join(value) if words else value)


def _named_changes(
    kind: str, old: Mapping[Any, Any], new: Mapping[Any, Any], detail: bool = False
) -> Iterator[str]:
    for name in {**old, **new}:
        if name not in old or name not in new:
            yield f"{kind} {name!r} was {'removed' if name in old else 'added'}"
        elif old[name] != new[name]:
            how = f" from {old[name]} to {new[name]}" if detail else ""
            yield f"{kind} {name!r} changed{how}"


def _instance_changes(old: list[Instance], new: list[Instance]) -> list[str]:
    before, after = ([(each.digest, each.role == "test") for each in side] for side in (old, new))
    if before == after:
        return []
    was, now = (
        {each.name: key for each, key in zip(side, keys, strict=True)}
        for side, keys in ((old, before), (new, after))
    )
    return list(_named_changes("instance", was, now)) or ["the list of instances changed"]
