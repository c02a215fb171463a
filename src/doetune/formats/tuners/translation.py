"""Other tuners' conditions, given as trees, turned into ours with the same meaning.

A test on choices is tried for each of their values, by the rules of the tool that it comes from,
and becomes a list of the values that pass. Only tests on numbers stay as arithmetic.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from itertools import islice, product
from typing import Any

from doetune.errors import SpecError, located, suggest
from doetune.formats.study_text import Flags
from doetune.formats.tuners.r_syntax import Call, Name, Node, names_of
from doetune.runs import Value
from doetune.space import Choice, Parameter, Space
from doetune.space.arithmetic import Expression, names_in, span_of
from doetune.space.conditions import UNARY
from doetune.space.logic import (
    OPPOSITE,
    TESTS,
    Among,
    Comparison,
    Formula,
    Joint,
    among,
    condition_text,
    join,
    tests_in,
)
from doetune.space.space import MAX_PARAMETERS
from doetune.text import spell

MAX_COMBINATIONS = 10_000
MAX_TESTS = 1000
MAX_RULES = 20_000
# Combinations that are tried for a whole file.
MAX_WORK = 500_000
_OPERATORS = {"%%": "%", "%/%": "//", "^": "**"} | {sign: sign for sign in "+-*/"}
_OPERATORS |= {"pmin": "min", "pmax": "max", "min": "min", "max": "max"}
_UNARY = {"ceiling": "ceil"} | {name: name for name in UNARY}
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")

# An expression, and its place in the user's file.
Placed = tuple[str, Node]


@dataclass(frozen=True)
class Reading:
    """A space from a file, how its parameters reach a command, and what the user should know."""

    space: Space
    flags: Flags = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def as_number(value: object) -> int | float | None:
    """The finite number that a value is or spells, if any."""
    if isinstance(value, str) and len(value) < 100 and _NUMBER.fullmatch(text := value.strip()):
        value = int(text) if text.lstrip("+-").isdecimal() else float(text)
    return +value if isinstance(value, int | float) and abs(value) < 1e300 else None


def among_values(value: Value, values: Sequence[Value]) -> Value:
    """The one of `values` that `value` is, or that is the same number."""
    number = as_number(value)
    same = [each for each in values if each == value] or [
        each for each in values if number is not None and as_number(each) == number
    ]
    if not same:
        raise SpecError(f"{value!r} is not among the values. {suggest(value, values)}")
    return same[0]


def add_parameter(parameters: dict[str, Any], name: str, parameter: object) -> None:
    if name in parameters:
        raise SpecError(f"{name!r} is defined twice. Remove one.")
    if len(parameters) >= MAX_PARAMETERS:
        raise SpecError(f"There are over {MAX_PARAMETERS:,} parameters. Remove some.")
    parameters[name] = parameter


def in_order(parents: Mapping[str, Sequence[str]]) -> list[str]:
    """The names, each after those of its parents that are among them."""
    graph = {name: [each for each in own if each in parents] for name, own in parents.items()}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        circle = " -> ".join(error.args[1])
        raise SpecError(f"The parameters depend on each other: {circle}. Undo one link.") from None


class Translation:
    """Builds a space from parameters without conditions.

    With `as_text`, the values of a choice are compared as R compares texts. Otherwise equal numbers
    are one value, an ordinal goes by its order, and a value that a choice lacks is an error.
    """

    def __init__(self, parameters: Mapping[str, Parameter], as_text: bool) -> None:
        self.parameters, self.as_text = parameters, as_text
        self.notes: list[str] = []
        self._when: dict[str, Formula] = {}
        self._off: dict[str, Formula] = {}
        self._place, self._work = "", 0

    def space(self, conditions: Mapping[str, list[Placed]], forbidden: list[Placed]) -> Space:
        """All of a parameter's conditions must hold for it to be active."""
        if len(forbidden) > MAX_RULES:
            raise SpecError(f"There are over {MAX_RULES:,} forbidden rules. Remove some.")
        for name, own in conditions.items():
            with located(own[0][0] if own else name):
                self._parameter(name)
        parents = {
            name: [each for _, node in conditions.get(name, []) for each in names_of(node)]
            for name in self.parameters
        }
        for name in in_order(parents):
            self._when[name] = join(True, map(self._placed, conditions.get(name, [])))
        rules = []
        for rule in forbidden:
            if (formula := self._placed(rule)) is True:
                raise SpecError(f"{rule[0]}: It forbids every setting. Mend it.")
            rules += [condition_text(formula)] if formula else []
        return Space(
            {name: replace(each, when=self._text(name)) for name, each in self.parameters.items()},
            dict.fromkeys(rules),
        )

    def _text(self, name: str) -> str | None:
        if not isinstance(formula := self._when[name], bool):
            return condition_text(formula)
        if formula:
            return None
        self.notes.append(f"The condition of {name} never holds, so it is never passed.")
        free = next((each for each, own in self._when.items() if own is True), None)
        if free is None:
            raise SpecError("No parameter is ever active. Mend the conditions.")
        return condition_text(Comparison(free, "!=", free))

    def _placed(self, placed: Placed) -> Formula:
        self._place, node = placed
        with located(self._place):
            return _bounded(self._known(node, True))

    def _parameter(self, name: str) -> Parameter:
        if name not in self.parameters:
            raise SpecError(f"{name!r} is not a parameter. {suggest(name, self.parameters)}")
        return self.parameters[name]

    def _known(self, node: Node, truth: bool) -> Formula:
        """Where `node` is known to have the value `truth`."""
        match node:
            case Call("&" | "|" as sign, operands):
                return join((sign == "&") == truth, [self._known(each, truth) for each in operands])
            case Call("!", (operand,)):
                return self._known(operand, not truth)
            case Call("is.na", (Name(name),)):
                return self._inactive(name) if truth else self._active(name)
            case Call("%in%", (left, right)):
                inside = join(False, [self._test(left, "==", each) for each in listed(right)])
                # Unlike a comparison, it is false and not unknown for an inactive parameter.
                return inside if truth else self._complement(inside)
            case Call(sign, (left, right)) if sign in TESTS:
                return self._test(left, sign if truth else OPPOSITE[sign], right)
            case Name("T" | "F" as letter) if letter not in self.parameters:
                return (letter == "T") == truth
            case None | bool():
                return node is truth
        raise SpecError("It is neither true nor false. Use comparisons, joined by & and |.")

    def _active(self, name: str) -> Formula:
        parameter = self._parameter(name)
        if isinstance(when := self._when[name], bool):
            return when
        if isinstance(parameter, Choice):
            return Among(name, parameter.values)
        return Comparison(name, ">=", parameter.low)

    def _inactive(self, name: str) -> Formula:
        self._parameter(name)
        if name not in self._off:
            # Parents first, so that a long chain of them needs no deep recursion.
            lacking = self._ancestors(name) - self._off.keys()
            for each in self._when:
                if each in lacking:
                    self._off[each] = _bounded(self._complement(self._when[each]))
        return self._off[name]

    def _ancestors(self, name: str) -> set[str]:
        found = {name}
        for each, when in reversed(self._when.items()):
            if each in found:
                for test in tests_in(when):
                    found.update([test.name] if isinstance(test, Among) else test.names)
        return found

    def _complement(self, formula: Formula) -> Formula:
        if isinstance(formula, bool):
            return not formula
        if isinstance(formula, Joint):
            return join(not formula.every, map(self._complement, formula.parts))
        if isinstance(formula, Comparison):
            opposite = replace(formula, sign=OPPOSITE[formula.sign])
            return join(False, [opposite, *map(self._inactive, formula.names)])
        others = (each for each in self._values(formula.name) if each not in formula.values)
        return join(False, [among(formula.name, others), self._inactive(formula.name)])

    def _values(self, name: str) -> tuple[Value, ...]:
        parameter = self.parameters.get(name)
        return parameter.values if isinstance(parameter, Choice) else ()

    def _test(self, left: Node, sign: str, right: Node) -> Formula:
        left, right = self._worded(left, right), self._worded(right, left)
        names = names_of(Call(sign, (left, right)))
        choices = {name: own for name in names if (own := self._values(name))}
        self._work += (count := math.prod(map(len, choices.values())))
        if count > MAX_COMBINATIONS or self._work > MAX_WORK:
            raise SpecError(
                f"A test may compare {MAX_COMBINATIONS:,} combinations of values, and all tests "
                f"{MAX_WORK:,}. Use fewer values, or integer parameters."
            )
        ordinals = [self.parameters[name] for name in choices]
        order = next((p.values for p in ordinals if isinstance(p, Choice) and p.ordered), ())
        if not self.as_text and isinstance(left, Name) and left.text in choices:
            constant = not isinstance(right, Name | Call)
            if constant and (order or sign in ("==", "!=")):
                with located(left.text):
                    right = among_values(right, choices[left.text])  # type: ignore[arg-type]
        rows = []
        for row in product(*choices.values()):
            setting = dict(zip(choices, row, strict=True))
            sides = [setting.get(e.text, e) if isinstance(e, Name) else e for e in (left, right)]
            if any(isinstance(each, Name | Call) for each in sides):
                verdict = self._comparison(sides[0], sign, sides[1], setting)
            else:
                verdict = self._compare(sides[0], sign, sides[1], order)
            rows.append(join(True, [*(Among(n, (v,)) for n, v in setting.items()), verdict]))
        return join(False, rows)

    def _worded(self, node: Node, other: Node) -> Node:
        """A bare word that is no parameter is a text, if the other side can have that value."""
        if isinstance(node, Name) and isinstance(other, Name) and node.text not in self.parameters:
            return node.text if node.text in self._values(other.text) else node
        return node

    def _comparison(self, left: Node, sign: str, right: Node, setting: dict[str, Value]) -> Formula:
        if left is None or right is None:
            return False
        first, second = (arithmetic(each, self.parameters, setting) for each in (left, right))
        test = Comparison(first, sign, second)
        return test if test.names else bool(test.verdict({}))

    def _compare(self, left: Any, sign: str, right: Any, order: tuple[Value, ...]) -> bool:
        test, numbers = TESTS[sign], (as_number(left), as_number(right))
        by_size = None if None in numbers else bool(test(*numbers))
        if self.as_text:
            if left is None or right is None:
                return False
            if not (isinstance(left, str) or isinstance(right, str)):
                return bool(by_size)
            verdict = bool(test(*(_collated(_r_text(each)) for each in (left, right))))
            note = (
                f"{self._place}: irace compares the values of a choice as texts, in which "
                '"1.0" is not 1 and "10" is below 9. That matters here, and doetune does the same.'
            )
            if by_size not in (None, verdict) and note not in self.notes:
                self.notes.append(note)
            return verdict
        if sign in ("==", "!="):
            return bool(test(left, right))
        if left in order and right in order:
            return bool(test(order.index(left), order.index(right)))
        if by_size is None:
            raise SpecError(f"{spell(left)!r} and {spell(right)!r} have no order. Use == or in.")
        return by_size


def _bounded(formula: Formula) -> Formula:
    if len(tests_in(formula)) > MAX_TESTS:
        raise SpecError(f"Written out, it takes over {MAX_TESTS:,} tests. Simplify it.")
    return formula


def _r_text(value: str | float) -> str:
    """What R's as.character gives: the shorter of the fixed and the scientific form."""
    if isinstance(value, str | bool):
        return str(value).upper() if isinstance(value, bool) else value
    scientific = re.sub(r"\.?0*e", "e", f"{value:.14e}")
    places = len(re.sub(r"\D", "", scientific.partition("e")[0])) - 1
    fixed = f"{value:.{max(places - int(scientific.partition('e')[2]), 0)}f}"
    return fixed if len(fixed) <= len(scientific) else scientific


def _collated(text: str) -> tuple[str, str]:
    return text.casefold(), text.swapcase()


def listed(node: Node) -> list[Node]:
    """The elements of a vector."""
    match node:
        case Call("c" | "list", operands):
            within = (each for operand in operands for each in listed(operand))
            elements = list(islice(within, MAX_COMBINATIONS + 1))
        case Call(":", (int() as first, int() as last)):
            elements = list(range(min(first, last), max(first, last) + 1)[: MAX_COMBINATIONS + 1])
        case _:
            return [node]
    if len(elements) > MAX_COMBINATIONS:
        raise SpecError(f"It lists over {MAX_COMBINATIONS:,} values. Use < and >.")
    return elements


def arithmetic(
    node: Node, parameters: Mapping[str, Parameter], setting: Mapping[str, Any]
) -> Expression:
    """A number in terms of the numeric parameters. `setting` gives the other names their values."""

    def inner(each: Node) -> Expression:
        return arithmetic(each, parameters, setting)

    match node:
        case Name(name) if name in setting:
            return inner(setting[name])
        case Name(name):
            if name not in parameters:
                hint = f"{suggest(name, parameters)} " if parameters else ""
                raise SpecError(f"{name!r} is not a parameter. {hint}A text needs quotes.")
            if isinstance(parameters[name], Choice):
                raise SpecError(f"{name!r} is a choice. Use an integer or a real parameter here.")
            return name
        # Our own comparisons ignore the last digits, as this use of signif does.
        case Call("as.numeric" | "as.double", (operand,)) | Call("signif", (operand, 12)):
            return inner(operand)
        case Call("as.integer", (operand,)):
            return "trunc", (inner(operand),)
        case Call("sqrt", (operand,)):
            return "**", (inner(operand), 0.5)
        case Call("round", (operand, int() as places)) if abs(places) <= 15:
            return "/", (("round", (("*", (inner(operand), 10.0**places)),)), 10.0**places)
        case Call(function, (operand,)) if function in _UNARY:
            return _UNARY[function], (inner(operand),)
        case Call(function, (_, _, *_) as operands) if function in _OPERATORS:
            return _OPERATORS[function], tuple(map(inner, operands))
        case Call(function, _):
            raise SpecError(
                f"{function!r} cannot be used so, as R code is not run. Use + - * / %% ^, abs, "
                "min, max, round, floor, ceiling and trunc."
            )
    if (number := as_number(node)) is None:
        raise SpecError(f"{node!r} is not a number. Write one such as 0.5.")
    return number


def reach(expression: Expression, parameters: Mapping[str, Any]) -> tuple[float, float]:
    """Bounds on an expression, over the ranges of the parameters in it."""
    span = span_of(expression, {name: parameters[name].bounds for name in names_in(expression)})
    if span is None or not all(map(math.isfinite, span)):
        raise SpecError("Its value has no finite bounds. Check for a division by zero.")
    return span
