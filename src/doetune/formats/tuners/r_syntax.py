"""The expressions of R, as trees. What they may mean is up to those who read the trees."""

import re
from dataclasses import dataclass
from typing import NoReturn

from doetune.errors import SpecError
from doetune.runs import Value
from doetune.space.conditions import MAX_DEPTH


@dataclass(frozen=True)
class Name:
    text: str


@dataclass(frozen=True)
class Call:
    """A function or an operator, with its operands."""

    function: str
    operands: tuple[Node, ...]


# A constant stands for itself, with None for NA and NULL.
type Node = Value | Name | Call

MAX_TOKENS = 500_000
_TOKEN = re.compile(
    r"""(?P<gap>[^\S\n]+|\#.*)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(?P<text>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
    |(?P<name>[\w.]+|`[^`\n]+`)
    |(?P<sign><-|[<>=!]=|&&|\|\||\*\*|%[^%\s]*%|\n|.)""",
    re.VERBOSE,
)
_CONSTANTS: dict[str, Value] = {"TRUE": True, "FALSE": False, "NA": None, "NULL": None}
_CONSTANTS |= {f"NA_{kind}_": None for kind in ("integer", "real", "character")}
_ALIASES = {"&&": "&", "||": "|", "**": "^"}
# From the loosest to the tightest, as in R's ?Syntax. "sign" is a leading minus or plus.
_LEVELS = ["|", "&", "!", "== != < <= > >=", "+ -", "* /", "%in% %% %/%", ":", "sign", "^"]
_BINDING = {sign: level for level, signs in enumerate(_LEVELS, 1) for sign in signs.split()}


def parse(text: str) -> Node:
    """A single expression."""
    parser = _Parser(text)
    node = parser.expression()
    parser.expect("")
    return node


def assignments(text: str) -> list[tuple[str, str, Node]]:
    """The place, the name and the expression of each ``name = ...`` or ``name <- ...``."""
    parser, found = _Parser(text), []
    while parser.peek() != "":
        if parser.peek() in ("\n", ";"):
            parser.take()
            continue
        place = f"line {parser.line}"
        try:
            name = parser.expression()
            if not isinstance(name, Name) or parser.take()[1] not in ("=", "<-"):
                raise SpecError("It is not of the form name = value, and R code is not run.")
            found.append((place, name.text, parser.expression()))
            parser.expect("", "\n", ";")
        except SpecError as error:
            raise SpecError(f"{place}: {error}") from None
    return found


def names_of(node: Node) -> list[str]:
    if isinstance(node, Call):
        return list(dict.fromkeys(name for each in node.operands for name in names_of(each)))
    return [node.text] if isinstance(node, Name) else []


class _Parser:
    """Precedence climbing. A line break ends an expression that is whole and not in brackets."""

    def __init__(self, text: str) -> None:
        self._matches = (each for each in _TOKEN.finditer(text) if each.lastgroup != "gap")
        self._next = next(self._matches, None)
        self._open = self._depth = self._taken = 0
        self.line = 1

    def peek(self) -> str:
        while self._open and self._next and self._next[0] == "\n":
            self._advance()
        return _ALIASES.get(self._next[0], self._next[0]) if self._next else ""

    def _advance(self) -> None:
        self.line += self._next[0].count("\n") if self._next else 0
        self._next, self._taken = next(self._matches, None), self._taken + 1
        if self._taken > MAX_TOKENS:
            raise SpecError(f"It has over {MAX_TOKENS:,} words and signs. Shorten it.")

    def take(self) -> tuple[str | None, str]:
        token = self.peek()
        kind = self._next.lastgroup if self._next else None
        self._advance()
        return kind, token

    def expect(self, *tokens: str) -> None:
        if self.peek() not in tokens:
            self._refuse(self.peek())

    def _refuse(self, token: str) -> NoReturn:
        remedies = {
            "=": "Compare with ==.",
            "{": "R code is not run: write a plain value.",
            "": "Check its brackets and operators.",
        }
        remedy = remedies.get(token, "Check the straight quotes, brackets and operators there.")
        raise SpecError(
            f"{f'{token[:40]!r} is out of place' if token else 'It ends too early'}. {remedy}"
        )

    def expression(self, binding: int = 0) -> Node:
        depth = self._depth
        self._deepen()
        node = self._operand()
        while (sign := self.peek()) not in ("!", "sign") and _BINDING.get(sign, 0) > binding:
            operands, level = [node], _BINDING[sign]
            # A chain of & or of | is one level, however long.
            while self.peek() == sign and (len(operands) == 1 or sign in ("&", "|")):
                self.take()
                operands.append(self.expression(level - (sign == "^")))
            node = Call(sign, tuple(operands))
            self._deepen()
        self._depth = depth
        return node

    def _deepen(self) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise SpecError(f"It is nested more than {MAX_DEPTH} deep. Simplify it.")

    def _operand(self) -> Node:
        while self.peek() == "\n":
            self.take()
        kind, token = self.take()
        if kind == "number":
            return _number(float(token.removesuffix("L")))
        if kind == "text":
            escapes = {"n": "\n", "t": "\t"}
            return re.sub(r"\\([nt\\'\"])", lambda m: escapes.get(m[1], m[1]), token[1:-1])
        if kind == "name" and self.peek() == "(":
            self.take()
            return Call(token, self._bracketed())
        if kind == "name":
            return _CONSTANTS.get(token, Name(token.strip("`")))
        if token == "(" and len(inner := self._bracketed()) == 1:
            return inner[0]
        if token == "!":
            return Call("!", (self.expression(_BINDING["!"]),))
        if token in ("-", "+"):
            operand = self.expression(_BINDING["sign"])
            if isinstance(operand, int | float):
                return -operand if token == "-" else operand
            return Call(token, (0, operand))
        if token == "(":
            raise SpecError("Brackets hold one expression. Write a list of values as c(a, b).")
        self._refuse(token)

    def _bracketed(self) -> tuple[Node, ...]:
        self._open += 1
        operands = []
        while self.peek() != ")":
            operands.append(self.expression())
            self.expect(",", ")")
            if self.peek() == ",":
                self.take()
        self._open -= 1
        self.take()
        return tuple(operands)


def _number(value: float) -> int | float:
    if not abs(value) < 1e300:
        raise SpecError("A number in it is too large. Use one below 1e300.")
    return int(value) if value.is_integer() and value < 2**53 else value
