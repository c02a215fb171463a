"""A space in the TOML of a study file: on its own, or in place of the space of a user's file."""

import json
import re
import shlex
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import tomlkit
from tomlkit.items import Table

from doetune.errors import SpecError, located
from doetune.execution.command import PLACEHOLDER, placeholders
from doetune.space import Choice, Int, Parameter, Real, Space
from doetune.text import spell

type Flags = Mapping[str, str | Mapping[str, str]]

_KEYS = ("type", "range", "values", "limits", "log", "digits", "ordered", "default", "when")
# tomlkit can neither rename a key in its place, nor drop a table and keep the comments below it.
# Such lines are marked, and mended in the text.
_MARK = "\ue000doetune\ue000"


def spellings(choice: Choice, flag: str | Mapping[str, str] | None = None) -> list[str]:
    """The values as a command gets them, checked to be distinct and covered by the flags."""
    texts = list(map(spell, choice.values))
    if len(set(texts)) < len(texts):
        raise SpecError("Two of its values are spelled alike on a command line. Remove one.")
    if isinstance(flag, Mapping) and (lacking := [text for text in texts if text not in flag]):
        raise SpecError(f"Its flags have none for the value {lacking[0]}. Give one for each.")
    return texts


def study_text(space: Space, flags: Flags) -> tuple[list[str], list[str]]:
    """What the format loses, which is nothing, and the lines of the file."""
    return [], toml_lines(space_tables(space, flags))


def space_tables(space: Space, flags: Flags) -> dict[str, Any]:
    """The keys of a study file that hold a space."""
    tables = {}
    for name, parameter in space.items():
        with located(f"Parameter {name!r}"):
            fields, flag = _fields(parameter), flags.get(name)
            if isinstance(flag, str):
                fields["flag"] = flag
            elif flag is not None and isinstance(parameter, Choice):
                fields["flags"] = [flag[text] for text in spellings(parameter, flag)]
        tables[name] = {k: list(v) if isinstance(v, tuple) else v for k, v in fields.items()}
    return ({"forbidden": list(space.forbidden)} if space.forbidden else {}) | {
        "parameters": tables
    }


def toml_lines(table: dict[str, Any], path: tuple[str, ...] = ()) -> list[str]:
    """Nested tables as TOML, with an entry of a long list on each line."""
    plain = {key: value for key, value in table.items() if not isinstance(value, dict)}
    lines = ["", f"[{'.'.join(map(_key, path))}]"] if path and (plain or not table) else []
    for key, value in plain.items():
        line = f"{_key(key)} = {_toml(value)}"
        if isinstance(value, list) and len(line) > 100:
            lines += [f"{_key(key)} = [", *(f"    {_toml(each)}," for each in value), "]"]
        else:
            lines.append(line)
    for key in [key for key in table if key not in plain]:
        lines += toml_lines(table[key], (*path, key))
    return lines if path or plain else lines[1:]


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _toml(name)


def edited_study(text: str, before: Space, after: Space) -> str:
    """The study file `text`, whose space is `before`, changed only where `after` differs."""
    document: Any = tomlkit.parse(text)
    if unknown := [name for name in after if name not in before]:
        raise SpecError(f"It has no parameter {unknown[0]!r}. Name the file that the study ran.")
    for name, old in before.items():
        table = document["parameters"][name]
        if name in after:
            with located(f"parameters.{name}"):
                _update(table, old, after[name])
        elif isinstance(table, Table) and not table.is_super_table():
            for key in list(table):
                del table[key]
            table.comment(_MARK)
        else:
            del document["parameters"][name]
    if after.forbidden != before.forbidden:
        _put(document, "forbidden", after.forbidden or None)
    if command := document.get("target", {}).get("command"):
        words = shlex.split(command.replace("\\\n", " ")) if isinstance(command, str) else command
        if (kept := _without(words, set(before) - set(after))) != words:
            line = " ".join(w if PLACEHOLDER.fullmatch(w) else shlex.quote(w) for w in kept)
            _put(document["target"], "command", line if isinstance(command, str) else kept)
    text = re.sub(
        f"""["']?range["']?(\\s*=\\s*)\\["{_MARK}", """, r"values\1[", document.as_string()
    )
    return re.sub(f"(?m)^.*{_MARK}.*\n?", "", text)


def _fields(parameter: Parameter) -> dict[str, Any]:
    fields: dict[str, Any]
    if isinstance(parameter, Choice):
        if None in parameter.values:
            raise SpecError(
                'TOML has no None. Use a text such as "none", or the format "irace" or "pcs".'
            )
        fields = {"type": "choice", "values": parameter.values, "ordered": parameter.ordered}
    else:
        kind = "int" if isinstance(parameter, Int) else "real"
        fields = {"type": kind, "range": parameter.bounds}
        fields |= {"limits": parameter.limits, "log": parameter.log}
    fields = {key: value for key, value in fields.items() if value}
    if isinstance(parameter, Real) and parameter.digits is not None:
        fields["digits"] = parameter.digits
    if parameter.has_default:
        fields["default"] = parameter.default
    return fields | ({"when": parameter.when} if parameter.when else {})


def _toml(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_key(k)} = {_toml(v)}' for k, v in value.items())} }}"
    if not isinstance(value, str):
        return spell(value)
    if '"' in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _put(table: Any, key: str, value: object) -> None:
    if value is None:
        table.pop(key, None)
    else:
        table[key] = tomlkit.value(_toml(value))


def _update(table: Any, old: Parameter, new: Parameter) -> None:
    before, after = _fields(old), _fields(new)
    if "range" in before and "values" in after:
        after["range"] = (_MARK, *after.pop("values"))
        table.pop("log", None)
    for key in _KEYS:
        if before.get(key) != after.get(key):
            _put(table, key, after.get(key))
    if "flags" in table and isinstance(old, Choice) and isinstance(new, Choice) and old != new:
        flags = table["flags"]
        if not isinstance(flags, list):
            for text in set(flags) - set(spellings(new, flags)):
                del flags[text]
        elif old.values != new.values:
            own = dict(zip(spellings(old), flags, strict=False))
            _put(table, "flags", [own[text] for text in spellings(new, own)])


def _without(words: list[str], dropped: set[str]) -> list[str]:
    """The command as it runs while the `dropped` parameters are inactive."""
    kept: list[str] = []
    for before, word in pairwise(["", *words]):
        names = set(placeholders(word))
        if names.isdisjoint(dropped):
            kept.append(word)
        elif names - dropped:
            raise SpecError(
                f"target.command: {word!r} mixes other placeholders with {min(names & dropped)!r}, "
                "which is never active in these ranges. Give it an argument of its own."
            )
        elif PLACEHOLDER.fullmatch(word) and re.fullmatch(r"--?\w[\w.:@-]*", before):
            kept.pop()
        elif not word.startswith("-"):
            kept.append(PLACEHOLDER.sub(lambda match: "" if match[2] else match[0], word))
    return kept
