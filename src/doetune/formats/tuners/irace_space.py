"""irace's files of parameters, forbidden settings and initial configurations."""

import math
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass

from doetune.errors import SpecError, located, suggest
from doetune.formats.files import lines_of
from doetune.formats.tuners.r_syntax import Call, Name, Node, names_of, parse
from doetune.formats.tuners.translation import (
    Placed,
    Reading,
    Translation,
    add_parameter,
    among_values,
    arithmetic,
    as_number,
    in_order,
    reach,
)
from doetune.runs import Config
from doetune.space import Choice, Int, Parameter, Real, Space
from doetune.space.parameters import MAX_DIGITS

USUAL_DIGITS = 4
_LINE = re.compile(r'([\w.]++)\s*+"([^"]*+)"\s*+([^\s(]++)\s*+\(([^|]*)\)\s*+(?:\|(.*))?')
_CELL = re.compile(r"""(?:"([^"]*)")|'([^']*)'|(\S+)""")
_FORM = 'name "switch" type (values) | condition'
_TYPES = ("c", "o", "i", "r", "i,log", "r,log")


@dataclass(frozen=True)
class _Entry:
    place: str
    switch: str
    type: str
    values: list[str]
    bounds: tuple[Node, ...]
    condition: Node


def read_irace(
    text: str, digits: int = USUAL_DIGITS, forbidden: Iterable[Placed] = (), switch: str = "{}"
) -> Reading:
    """A parameter file. `digits` and `forbidden` are what version 3 keeps in other files.

    `switch` is the form in which each of the file's switches is passed.
    """
    entries: dict[str, _Entry] = {}
    rules, section = list(forbidden), ""
    for place, line in lines_of(text):
        with located(place):
            if line in ("[forbidden]", "[global]"):
                section = line
            elif section == "[forbidden]":
                rules.append((place, parse(line)))
            elif section:
                digits = _digits(line)
            else:
                add_parameter(entries, *_entry(place, line))
    inputs = {name: names_of(Call("c", each.bounds)) for name, each in entries.items()}
    parameters: dict[str, Parameter] = {}
    flags, conditions = {}, {}
    for name in in_order(inputs):
        entry = entries[name]
        with located(f"{entry.place}: {name}"):
            parameters[name] = _parameter(entry, parameters, digits)
            flags[name] = _flag(switch.format(entry.switch), entry.values)
        given = [Call("!", (Call("is.na", (Name(each),)),)) for each in inputs[name]]
        conditions[name] = [(entry.place, each) for each in (entry.condition, *given)]
        # The range holds all that dependent bounds can allow, and rules hold it to them.
        for sign, bound in zip("<>", entry.bounds, strict=False):
            rules += [(entry.place, Call(sign, (Name(name), bound)))] * bool(names_of(bound))
    translation = Translation({name: parameters[name] for name in entries}, as_text=True)
    space = translation.space(conditions, rules)
    return Reading(space, {name: flags[name] for name in entries}, translation.notes)


def read_forbidden(text: str, file: str) -> list[Placed]:
    rules = []
    for place, line in lines_of(text):
        with located(place):
            rules.append((f"{place} of {file}", parse(line)))
    return rules


def _digits(line: str) -> int:
    found = re.fullmatch(r"digits\s*=\s*([0-9]{1,2})", line)
    if not found or not 1 <= int(found[1]) <= MAX_DIGITS:
        raise SpecError(f"[global] takes only digits = N, from 1 to {MAX_DIGITS}.")
    return int(found[1])


def _entry(place: str, line: str) -> tuple[str, _Entry]:
    if not (found := _LINE.fullmatch(line)):
        raise SpecError(f"{line[:80]!r} is not of the form {_FORM}, with straight quotes.")
    name, switch, kind, domain, condition = found.groups()
    if kind not in _TYPES:
        raise SpecError(f"The type {kind[:20]!r} is unknown. Use one of: {' '.join(_TYPES)}")
    when = True if condition is None else parse(condition)
    if kind in "co":
        parts = re.findall(r'((?:"[^"]*+"|[^,])*+),', f"{domain},")
        values = [re.sub(r'^"(.*)"$', r"\1", part.strip()) for part in parts if part.strip()]
        return name, _Entry(place, switch, kind, values, (), when)
    pair = parse(f"c({domain})")
    if not (isinstance(pair, Call) and pair.function == "c" and len(pair.operands) == 2):
        raise SpecError("A numeric parameter takes (lower, upper), with a point in decimals.")
    # An expression may stand in quotes.
    bounds = [parse(each) if isinstance(each, str) else each for each in pair.operands]
    whole = [Call("trunc", (b,)) if kind[0] == "i" and names_of(b) else b for b in bounds]
    return name, _Entry(place, switch, kind, [], tuple(whole), when)


def _parameter(entry: _Entry, known: dict[str, Parameter], digits: int) -> Parameter:
    if not entry.bounds:
        return Choice(entry.values, ordered=entry.type == "o")
    ends = []
    for side, bound in enumerate(entry.bounds):
        if isinstance(bound, int | float):
            ends.append(bound)
            if entry.type[0] == "r" and round(bound, digits) != bound:
                raise SpecError(
                    f"The bound {bound} has more than {digits} decimal places. "
                    "Add a section [global] with a larger digits = N."
                )
        else:
            end = reach(arithmetic(bound, known, {}), known)[side]
            ends.append(round(end, min(digits, 11 - math.floor(math.log10(abs(end) or 1)))))
    log = entry.type.endswith("log")
    if entry.type[0] == "i":
        return Int(ends[0], ends[1], log=log)
    return Real(ends[0], ends[1], log=log, digits=digits)


def shell_words(text: str) -> list[str]:
    """The arguments that a shell makes of a text without operators or variables."""
    try:
        return shlex.split(text)
    except ValueError as error:
        raise SpecError(f"A shell could not read {text[:80]!r}: {error}. Mend it.") from None


def _flag(switch: str, values: list[str]) -> str | dict[str, str]:
    """irace joins a switch to its value, and a shell then splits them."""
    texts = {value: switch + value for value in values}
    for text in texts.values():
        shell_words(text)
    if texts and not (
        all(shell_words(each) == [each] for each in texts) and not re.search(r"['\\]", switch)
    ):
        return texts
    words = shell_words(f"{switch}0")
    if any(word.split() != [word] for word in words):
        raise SpecError("Its switch holds a space within quotes. Let the runner add that part.")
    return " ".join(words)[:-1]


def read_configurations(text: str, space: Space) -> list[tuple[str, Config]]:
    """The place and the values of each row of a table. NA is a value that is left out."""
    rows = [(at, list(map("".join, _CELL.findall(line)))) for at, line in lines_of(text)]
    if not rows:
        return []
    (top, names), found = rows[0], []
    for name in names:
        if name not in space:
            raise SpecError(f"{top}: {name!r} is not a parameter. {suggest(name, space)}")
    for place, cells in rows[1:]:
        # R takes a first column without a heading for the rows' names.
        if len(cells) - len(names) not in (0, 1):
            raise SpecError(f"{place}: It has {len(cells)} values for {len(names)} names. Mend it.")
        config: Config = {}
        for name, cell in zip(names, cells[len(cells) - len(names) :], strict=True):
            if cell not in ("NA", "<NA>"):
                with located(f"{place}: {name}"):
                    config[name] = _value(cell, space[name])
        found.append((place, config))
    return found


def _value(cell: str, parameter: Parameter) -> str | float | None:
    if isinstance(parameter, Choice):
        return among_values(cell, parameter.values)
    if (number := as_number(cell)) is None:
        raise SpecError(f"{cell!r} is not a number. Write one such as 0.5, or NA.")
    return number
