"""PCS files, in the classic syntax of ParamILS and the newer one of SMAC, even mixed."""

import re
from collections import defaultdict

from doetune.errors import SpecError, located
from doetune.formats.files import lines_of
from doetune.formats.tuners.r_syntax import Call, Name, Node, parse
from doetune.formats.tuners.translation import (
    Placed,
    Reading,
    Translation,
    add_parameter,
    among_values,
    as_number,
)
from doetune.space import Choice, Int, Parameter, Real

_WORD = r"[^\s,{}\[\]|=<>`]++"
_PARAMETER = re.compile(
    rf"({_WORD})\s*+(categorical|ordinal|integer|real)?\s*+"
    r"(?:\{([^{}]*+)\}|\[([^\[\]]*+)\])\s*+\[([^\[\]]*+)\]\s*+(log|il|li|i|l|)"
)
_TEST = re.compile(rf"([^\s=!<>{{]++)\s*+(?:in\s*+\{{([^{{}}]*+)\}}|(==|!=|<|>)\s*+({_WORD}))")
_PAIR = re.compile(rf"({_WORD})\s*+=\s*+([^=]*+)")


def read_pcs(text: str) -> Reading:
    parameters: dict[str, Parameter] = {}
    conditions: dict[str, list[Placed]] = defaultdict(list)
    forbidden: list[Placed] = []
    for place, line in lines_of(text):
        with located(place):
            child, bar, condition = line.partition("|")
            if line[0] == "{" and line[-1] == "}":
                forbidden.append((place, _forbidden(line[1:-1])))
            elif found := _PARAMETER.fullmatch(line):
                add_parameter(parameters, found[1], _parameter(*found.groups()[1:]))
            elif bar:
                conditions[child.strip()].append((place, _condition(condition)))
            elif not re.fullmatch(r"(?i)(conditionals?|conditions|forbidden):", line):
                raise SpecError(
                    f"{line[:80]!r} is no parameter, condition or forbidden setting. Write "
                    "name {a, b} [a], name real [0, 1] [0.5], child | name in {a}, or {x=a, y=b}."
                )
    translation = Translation(parameters, as_text=False)
    space = translation.space(conditions, forbidden)
    return Reading(space, {name: f"-{name} " for name in space}, translation.notes)


def _items(text: str) -> list[str]:
    items = [each.strip() for each in text.split(",")]
    if "" in items:
        raise SpecError("A value is empty. Remove the comma that is too many.")
    return items


def _parameter(
    kind: str | None, values: str | None, bounds: str | None, default: str, marks: str
) -> Parameter:
    numeric = kind in ("integer", "real") if kind else values is None
    if numeric != (values is None):
        raise SpecError(f"The type {kind} takes {'[low, high]' if numeric else '{a, b, c}'}.")
    if values is not None:
        items = _items(values)
        with located("The default"):
            chosen = among_values(default.strip(), items)
        return Choice(items, ordered=kind == "ordinal", default=chosen)
    numbers = [n for each in [*_items(bounds or ""), default] if (n := as_number(each)) is not None]
    if len(numbers) != 3 or (bounds or "").count(",") != 1:
        raise SpecError("A range is [low, high] [default]: three numbers, with decimal points.")
    low, high, middle = numbers
    whole = kind == "integer" or "i" in marks
    return (Int if whole else Real)(low, high, log="l" in marks, default=middle)


def _condition(text: str) -> Node:
    def test(part: str) -> Node:
        if not (found := _TEST.fullmatch(part.strip())):
            raise SpecError(f"{part.strip()[:80]!r} is no test. Use in {{a, b}}, ==, !=, < or >.")
        name, values, sign, value = found.groups()
        if sign:
            return Call(sign, (Name(name), value))
        return Call("%in%", (Name(name), Call("c", tuple(_items(values)))))

    clauses = [Call("&", tuple(map(test, each.split("&&")))) for each in text.split("||")]
    return Call("|", tuple(clauses))


def _forbidden(text: str) -> Node:
    """A list of pairs, or SMAC2's expression, whose operators R has too."""
    pairs = [_PAIR.fullmatch(each.strip()) for each in text.split(",")]
    if not all(pair and not pair[1].endswith("!") for pair in pairs):
        return parse(text)
    return Call("&", tuple(Call("==", (Name(pair[1]), pair[2])) for pair in pairs if pair))
