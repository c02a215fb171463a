"""Conditions on parameters: a small part of Python's syntax, checked at load and never executed.

A condition is evaluated on many settings at once. A comparison that involves an inactive
parameter is unknown, and `and`, `or` and `not` follow Kleene's three-valued logic, coded here as
0, 1/2 and 1.
"""

import ast
import operator
import re
import warnings
from collections.abc import Callable, Mapping
from functools import reduce
from itertools import pairwise
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from doetune.errors import SpecError, suggest
from doetune.runs import Value
from doetune.space.parameters import Choice, Floats, Parameter

MAX_LENGTH = 10_000
MAX_DEPTH = 50

# Each parameter's column of coded values, with NaN where it is inactive.
type Columns = Mapping[str, Floats]
# A number, or a truth value, for every row; NaN stands for an unknown number.
type Term = Callable[[Columns], Any]


def power(base: Any, exponent: Any) -> Any:
    """A power that is unknown if either operand is, although 1 ** NaN and NaN ** 0 are 1."""
    return np.where(np.isnan(base) | np.isnan(exponent), np.nan, np.power(base, exponent))


_ARITHMETIC: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: power,
}
COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
UNARY: dict[str, Callable[[Any], Any]] = {
    "abs": np.abs,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "round": np.round,
}
WORDS = {"true": True, "false": False}
_SYNTAX = "Use comparisons (== != < <= > >= in), and, or, not, and arithmetic."


class Condition:
    """A checked expression over the parameters.

    `names` are those that it reads, and `tree` is its syntax, with names free of their backticks.
    """

    def __init__(self, text: str, parameters: Mapping[str, Parameter], place: str) -> None:
        self.text = text
        self.names: set[str] = set()
        self._parameters = parameters
        self._place = place
        self._quoted: dict[str, str] = {}
        if not isinstance(text, str):
            self._refuse("A condition is a text, such as 'rule == \"walk\"'.")
        if len(text) > MAX_LENGTH:
            self._refuse(f"It is longer than {MAX_LENGTH} characters; shorten it.")
        source = re.sub(r"""("[^"]*"|'[^']*')|`([^`]+)`|\s""", self._alias, text)
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source.strip(), mode="eval").body
        except SyntaxError, ValueError, RecursionError, MemoryError:
            self._refuse(f"It cannot be read. {_SYNTAX} Quote texts; put odd names in `backticks`.")
        level: list[ast.AST] = [tree]
        for _ in range(MAX_DEPTH):
            level = [child for node in level for child in ast.iter_child_nodes(node)]
        if level:
            self._refuse(f"It is nested more than {MAX_DEPTH} deep; simplify it.")
        self._truth = self._logic(tree)
        if not self.names:
            self._refuse("It names no parameter. Write parameters' names without quotes.")
        for node in ast.walk(tree):
            if isinstance(node, ast.Name):
                node.id = self._quoted.get(node.id, node.id)
        self.tree = tree

    def __reduce__(self) -> tuple[type[Condition], tuple[Any, ...]]:
        return Condition, (self.text, self._parameters, self._place)

    def holds(self, columns: Columns) -> NDArray[np.bool_]:
        """Whether the condition is known to be true, row by row."""
        with np.errstate(all="ignore"):
            return np.asarray(self._truth(columns) == 1)

    def _refuse(self, why: str) -> NoReturn:
        raise SpecError(f"{self._place} {str(self.text)[:200]!r}: {why}")

    def _alias(self, match: re.Match[str]) -> str:
        """Texts stay, any kind of white space becomes a space, and a quoted name a plain one."""
        if not match[2]:
            return match[1] or " "
        alias = f"_quoted_{len(self._quoted)}_"
        self._quoted[alias] = match[2]
        return alias

    def _name(self, node: ast.expr) -> str | None:
        """The parameter that a node stands for, if it is a name."""
        if not isinstance(node, ast.Name):
            return None
        name = self._quoted.get(node.id, node.id)
        if name in self._parameters:
            self.names.add(name)
            return name
        if name not in WORDS:
            self._refuse(
                f"{name!r} is not a parameter. {suggest(name, self._parameters)} "
                "A text needs quotes, and a name with signs in it needs `backticks`."
            )
        return None

    def _choice(self, node: ast.expr) -> tuple[str, Choice] | None:
        name = self._name(node)
        if name and isinstance(parameter := self._parameters[name], Choice):
            return name, parameter
        return None

    def _logic(self, node: ast.expr) -> Term:
        match node:
            case ast.BoolOp(op=joint, values=values):
                return _join(isinstance(joint, ast.And), [self._logic(each) for each in values])
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return _negate(self._logic(operand))
            case ast.Compare(left=first, ops=signs, comparators=rest):
                sides = zip(signs, pairwise([first, *rest]), strict=True)
                return _join(True, [self._compare(sign, *pair) for sign, pair in sides])
            case ast.Name() if (found := self._choice(node)) and set(found[1].values) <= {0, 1}:
                return self._compare(ast.Eq(), node, ast.Constant(True))
        self._refuse(f"{ast.unparse(node)!r} is neither true nor false. {_SYNTAX}")

    def _compare(self, sign: ast.cmpop, left: ast.expr, right: ast.expr) -> Term:
        if isinstance(sign, ast.In | ast.NotIn):
            if not isinstance(right, ast.List | ast.Tuple | ast.Set) or not right.elts:
                self._refuse('"in" needs a list of values, such as ["a", "b"].')
            among = _join(False, [self._compare(ast.Eq(), left, each) for each in right.elts])
            return among if isinstance(sign, ast.In) else _negate(among)
        if type(sign) not in COMPARISONS:
            self._refuse('Write == or != in place of "is".')
        test = COMPARISONS[type(sign)]
        first, second = self._sides(left, right, equality=isinstance(sign, ast.Eq | ast.NotEq))

        def compare(columns: Columns) -> Any:
            a, b = first(columns), second(columns)
            return np.where(np.isnan(a) | np.isnan(b), 0.5, test(a, b))

        return compare

    def _sides(self, left: ast.expr, right: ast.expr, equality: bool) -> tuple[Term, Term]:
        """Both sides as numbers. The values of a choice count as their places in its list."""
        choices = [found for side in (left, right) if (found := self._choice(side))]
        plain = all(self._choice(side) or self._constant(side) for side in (left, right))
        numeric = all(is_numeric(choice) for _, choice in choices)
        if not choices or not plain or (numeric and not equality):
            return self._number(left), self._number(right)
        name, choice = choices[0]
        if not equality and not (choice.ordered and choice.values == choices[-1][1].values):
            self._refuse(f"The values of {name!r} have no such order. Use == or in.")
        places = list(dict.fromkeys(value for _, each in choices for value in each.values))

        def side(node: ast.expr) -> Term:
            if found := self._choice(node):
                return _lookup(*found, [places.index(value) for value in found[1].values])
            (value,) = self._constant(node)
            if value not in places:
                self._refuse(f"{name!r} never takes the value {value!r}. {suggest(value, places)}")
            return lambda _: places.index(value)

        return side(left), side(right)

    def _constant(self, node: ast.expr) -> list[Any]:
        """A list of the node's value if it is a literal, else an empty one."""
        match node:
            case ast.Constant(value=value):
                return [value]
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
                return [-number]
            case ast.Name(id=word) if self._name(node) is None:
                return [WORDS[self._quoted.get(word, word)]]
        return []

    def _number(self, node: ast.expr) -> Term:
        if name := self._name(node):
            parameter = self._parameters[name]
            if not isinstance(parameter, Choice):
                # Tiny errors of the coding must not turn `x <= 0.3` false at 0.3.
                return lambda columns: significant(parameter.decode(columns[name]))
            if not is_numeric(parameter):
                self._refuse(f"The values of {name!r} are not numbers. Compare it with == or in.")
            return _lookup(name, parameter, list(parameter.values))
        match node:
            case ast.Constant(value=int() | float() as number) if abs(number) < 1e300:
                return lambda _: significant(np.float64(number))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                inner = self._number(operand)
                return lambda columns: -inner(columns)
            case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _ARITHMETIC:
                return _apply(_ARITHMETIC[type(sign)], [self._number(left), self._number(right)])
            case ast.Call(func=ast.Name(id=word), args=[argument], keywords=[]) if word in UNARY:
                inner, function = self._number(argument), UNARY[word]
                return lambda columns: function(inner(columns))
            case ast.Call(func=ast.Name(id="min" | "max" as word), args=[_, _, *_], keywords=[]):
                pick = np.minimum if word == "min" else np.maximum
                return _apply(pick, [self._number(each) for each in node.args])
        self._refuse(f"{ast.unparse(node)!r} is not a number or a numeric parameter. {_SYNTAX}")


def is_numeric(choice: Choice) -> bool:
    return all(isinstance(value, int | float) for value in choice.values)


def significant(numbers: Any) -> Any:
    """Numbers without their last few bits, unless they are whole."""
    fraction, exponent = np.frexp(numbers)
    rounded = np.ldexp(np.round(fraction * 2.0**40) / 2.0**40, exponent)
    return np.where(numbers == np.round(numbers), numbers, rounded)


def _lookup(name: str, choice: Choice, numbers: list[Value]) -> Term:
    table = significant(np.array(numbers, dtype=float))

    def look_up(columns: Columns) -> Any:
        unit = columns[name]
        return np.where(np.isnan(unit), np.nan, table[choice.level(np.fmax(unit, 0))])

    return look_up


def _apply(function: Callable[[Any, Any], Any], terms: list[Term]) -> Term:
    return lambda columns: significant(reduce(function, [term(columns) for term in terms]))


def _join(every: bool, terms: list[Term]) -> Term:
    pick = np.minimum if every else np.maximum
    return lambda columns: reduce(pick, [term(columns) for term in terms])


def _negate(term: Term) -> Term:
    return lambda columns: 1 - term(columns)
