"""Conditions in a form that can be rewritten: `and` and `or` over tests, with no `not`.

Only a condition that is known to be true has any effect. Once every `not` is pushed into the
comparisons, "unknown" can therefore be read as "false", and two truth values are enough: a test
holds when its parameters are all active and their values pass it.
"""

import ast
import keyword
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

from doetune.runs import Value
from doetune.space.arithmetic import Expression, infix, names_in, verdict
from doetune.space.conditions import COMPARISONS, WORDS, Condition, is_numeric
from doetune.space.parameters import Choice, Parameter

type Parameters = Mapping[str, Parameter]

_SIGNS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
TESTS = {sign: COMPARISONS[kind] for kind, sign in _SIGNS.items()}
OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_OPERATORS = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
}


@dataclass(frozen=True)
class Among:
    """A parameter is active and has one of these values."""

    name: str
    values: tuple[Value, ...]


@dataclass(frozen=True)
class Comparison:
    """Two numbers are known and stand in the relation `sign`."""

    left: Expression
    sign: str
    right: Expression

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(names_in(self.left) + names_in(self.right)))

    @property
    def threshold(self) -> tuple[str, float] | None:
        """The parameter and the number, if it compares just those two."""
        if isinstance(self.left, str) and isinstance(self.right, int | float):
            return self.left, self.right
        return None

    def verdict(self, box: Mapping[str, tuple[float, float]]) -> bool | None:
        """Its truth throughout the ranges of `box`, or None if that may vary."""
        return verdict(self.left, TESTS[self.sign], self.right, box)


@dataclass(frozen=True)
class Joint:
    """Every one of the parts holds, or else at least one."""

    every: bool
    parts: tuple[Formula, ...]


type Test = Among | Comparison
type Formula = bool | Test | Joint


def join(every: bool, parts: Iterable[Formula]) -> Formula:
    """The `and` or the `or` of the parts, without constants, repeats or needless nesting."""
    kept: dict[object, Formula] = {}
    for part in parts:
        for each in part.parts if isinstance(part, Joint) and part.every == every else [part]:
            key = each.name if isinstance(each, Among) else each
            if isinstance(each, Among) and isinstance(earlier := kept.get(key), Among):
                shared = filter(set(each.values).__contains__, earlier.values)
                values = shared if every else dict.fromkeys(earlier.values + each.values)
                each = among(each.name, values)
            if each is (not every):
                return each
            if each is not every:
                kept[key] = each
    found = tuple(kept.values())
    return Joint(every, found) if len(found) > 1 else found[0] if found else every


def among(name: str, values: Iterable[Value]) -> Formula:
    kept = tuple(values)
    return Among(name, kept) if kept else False


def tests_in(formula: Formula) -> list[Test]:
    if isinstance(formula, Joint):
        return [test for part in formula.parts for test in tests_in(part)]
    return [] if isinstance(formula, bool) else [formula]


def rewritten(formula: Formula, change: Callable[[Test], Formula]) -> Formula:
    """The formula with each test replaced by what `change` makes of it."""
    if isinstance(formula, Joint):
        return join(formula.every, [rewritten(part, change) for part in formula.parts])
    return formula if isinstance(formula, bool) else change(formula)


def tabulated(levels: Mapping[str, Sequence[Any]], holds: Callable[..., bool]) -> Formula:
    """The combinations of the parameters' values for which `holds(*values)` is true."""
    *firsts, last = levels
    rows = []
    for row in product(*(levels[name] for name in firsts)):
        fixed = [among(name, [value]) for name, value in zip(firsts, row, strict=True)]
        passing = among(last, (value for value in levels[last] if holds(*row, value)))
        rows.append(join(True, [*fixed, passing]))
    return join(False, rows)


def enumerated(test: Comparison, levels: Mapping[str, Sequence[Any]]) -> Formula:
    """A comparison as the list of those combinations of `levels` that pass it."""

    def holds(*values: float) -> bool:
        return bool(test.verdict({n: (v, v) for n, v in zip(levels, values, strict=True)}))

    return tabulated(levels, holds)


def parse(text: str, parameters: Parameters) -> Formula:
    """The formula that holds exactly where the condition `text` is known to be true."""
    return _formula(Condition(text, parameters, "The condition").tree, True, parameters)


def _formula(node: ast.expr, truth: bool, parameters: Parameters) -> Formula:
    """Where `node` is known to have the value `truth`."""
    match node:
        case ast.BoolOp(op=joint, values=values):
            every = isinstance(joint, ast.And) == truth
            return join(every, [_formula(each, truth, parameters) for each in values])
        case ast.UnaryOp(operand=operand):
            return _formula(operand, not truth, parameters)
        case ast.Compare(left=first, ops=signs, comparators=rest):
            links = zip(signs, pairwise([first, *rest]), strict=True)
            return join(truth, [_link(sign, *pair, truth, parameters) for sign, pair in links])
    return _link(ast.Eq(), node, ast.Constant(True), truth, parameters)


def _link(
    kind: ast.cmpop, left: ast.expr, right: ast.expr, truth: bool, parameters: Parameters
) -> Formula:
    if isinstance(right, ast.List | ast.Tuple | ast.Set):
        inside = isinstance(kind, ast.In) == truth
        tests = [_link(ast.Eq(), left, each, inside, parameters) for each in right.elts]
        return join(not inside, tests)
    sign = _SIGNS[type(kind)] if truth else OPPOSITE[_SIGNS[type(kind)]]
    if (listed := _choices(left, sign, right, parameters)) is not None:
        return listed
    test = Comparison(_expression(left), sign, _expression(right))
    if not test.names:
        return bool(test.verdict({}))
    if isinstance(test.left, int | float):
        return Comparison(test.right, _MIRRORED.get(sign, sign), test.left)
    return test


def _choices(left: ast.expr, sign: str, right: ast.expr, parameters: Parameters) -> Formula | None:
    """A comparison of choices and literals that goes by identity or by place, not by size."""
    choices: dict[str, Choice] = {}
    sides: list[tuple[str | None, Any]] = []
    for node in (left, right):
        match node:
            case ast.Name(id=name) if isinstance(choice := parameters.get(name), Choice):
                choices[name] = choice
                sides.append((name, None))
            case ast.Name(id=word) if word not in parameters:
                sides.append((None, WORDS[word]))
            case ast.Constant() | ast.UnaryOp(operand=ast.Constant()):
                sides.append((None, ast.literal_eval(node)))
            case _:
                return None
    by_order = sign in _MIRRORED
    if not choices or (by_order and all(map(is_numeric, choices.values()))):
        return None
    order = next(iter(choices.values())).values

    def holds(*values: Value) -> bool:
        setting = dict(zip(choices, values, strict=True))
        pair = [literal if name is None else setting[name] for name, literal in sides]
        return bool(TESTS[sign](*(map(order.index, pair) if by_order else pair)))

    return tabulated({name: choice.values for name, choice in choices.items()}, holds)


def _expression(node: ast.expr) -> Expression:
    match node:
        case ast.Name(id=name):
            return name
        case ast.Constant(value=int() | float() as number):
            return +number
        case ast.UnaryOp(operand=operand):
            inner = _expression(operand)
            return -inner if isinstance(inner, int | float) else ("-", (0, inner))
        case ast.BinOp(left=left, op=sign, right=right):
            return _OPERATORS[type(sign)], (_expression(left), _expression(right))
        case ast.Call(func=ast.Name(id=function), args=arguments):
            return function, tuple(map(_expression, arguments))
    raise TypeError(f"A checked condition holds no {ast.dump(node)}.")


def written(formula: Formula, test_text: Callable[[Test], str], both: str, either: str) -> str:
    """A formula as text, with the words `both` and `either` for its joints."""
    if isinstance(formula, bool):
        raise TypeError("A constant is not written as a condition.")
    if not isinstance(formula, Joint):
        return test_text(formula)
    texts = [
        ("({})" if isinstance(part, Joint) else "{}").format(written(part, test_text, both, either))
        for part in formula.parts
    ]
    return f" {both if formula.every else either} ".join(texts)


def condition_text(formula: Formula) -> str:
    """A formula that is not constant, in the syntax of `when` and `forbidden`."""
    return written(formula, _test_text, "and", "or")


def _test_text(test: Test) -> str:
    if isinstance(test, Comparison):
        return f"{infix(test.left, _name)} {test.sign} {infix(test.right, _name)}"
    values = ", ".join(map(_literal, test.values))
    return _name(test.name) + (f" in [{values}]" if len(test.values) > 1 else f" == {values}")


def _name(name: str) -> str:
    plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return name if plain else f"`{name}`"


def _literal(value: Value) -> str:
    if isinstance(value, float) and math.isinf(value):
        return repr(value).replace("inf", "1e999")
    if not isinstance(value, str):
        return repr(value)
    letters = ("\\x22" if letter == '"' else repr(letter)[1:-1] for letter in value)
    return f'"{"".join(letters)}"'
