"""The arithmetic inside conditions: its text, and its bounds over ranges of the parameters."""

import math
from collections.abc import Callable, Mapping
from functools import reduce
from itertools import product
from typing import Any

import numpy as np

from doetune.space.conditions import UNARY, power, significant

# A parameter's name, a number, or an operator or function with its operands.
type Expression = "str | int | float | tuple[str, tuple[Expression, ...]]"
type Span = tuple[float, float]

_FUNCTIONS = (*UNARY, "min", "max")
_OPERATIONS: dict[str, Any] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": np.floor_divide,
    "%": np.mod,
    "**": power,
    "min": np.minimum,
    "max": np.maximum,
}


def names_in(expression: Expression) -> list[str]:
    if isinstance(expression, tuple):
        return [name for operand in expression[1] for name in names_in(operand)]
    return [expression] if isinstance(expression, str) else []


def infix(
    expression: Expression,
    name_text: Callable[[str], str],
    words: Mapping[str, str] | None = None,
    nested: bool = False,
) -> str:
    """The expression as text. `words` replaces the operators and functions of Python."""
    if isinstance(expression, str):
        return name_text(expression)
    if not isinstance(expression, tuple):
        return f"({expression!r})" if nested and expression < 0 else repr(expression)
    operator, operands = expression
    word = (words or {}).get(operator, operator)
    if operator in _FUNCTIONS:
        return f"{word}({', '.join(infix(each, name_text, words) for each in operands)})"
    text = f" {word} ".join(infix(each, name_text, words, nested=True) for each in operands)
    return f"({text})" if nested else text


def verdict(
    left: Expression, test: Callable[[Any, Any], Any], right: Expression, box: Mapping[str, Span]
) -> bool | None:
    """The truth of a comparison throughout `box`, or None where interval arithmetic cannot tell.

    A box of single values always gets an answer.
    """
    first, second = span_of(left, box), span_of(right, box)
    if first is None or second is None:
        return None
    if any(map(math.isnan, first + second)):
        return False
    outcomes = {bool(test(a, b)) for a, b in product(first, second)}
    if max(first[0], second[0]) <= min(first[1], second[1]):
        outcomes.add(bool(test(0, 0)))
    return outcomes.pop() if len(outcomes) == 1 else None


@np.errstate(all="ignore")
def span_of(expression: Expression, box: Mapping[str, Span]) -> Span | None:
    """Bounds of the expression's value, rounded as a condition rounds it."""
    span: Span | None
    if not isinstance(expression, tuple):
        span = box[expression] if isinstance(expression, str) else (expression, expression)
    else:
        operator, operands = expression
        spans = [span_of(each, box) for each in operands]
        span = reduce(lambda a, b: a and b and _combine(operator, a, b), spans)
        if span and operator == "abs":
            low, high = sorted(map(abs, span))
            span = (0 if span[0] < 0 < span[1] else low), high
        elif span and operator in UNARY:
            span = UNARY[operator](span[0]), UNARY[operator](span[1])
    if span is None:
        return None
    low, high = significant(np.array(span, dtype=float)).tolist()
    return low, high


def _combine(operator: str, first: Span, second: Span) -> Span | None:
    corners = [float(_OPERATIONS[operator](float(a), float(b))) for a, b in product(first, second)]
    if not (first[0] < first[1] or second[0] < second[1]):
        return corners[0], corners[0]
    if operator == "%" and second[0] > 0 and all(map(math.isfinite, [*first, *second])):
        return 0, second[1]
    # Elsewhere the extremes need not lie at the corners, or some values are unknown.
    monotone = {
        "/": not second[0] <= 0 <= second[1],
        "//": not second[0] <= 0 <= second[1],
        "%": False,
        "**": first[0] > 0,
    }
    if monotone.get(operator, True) and all(map(math.isfinite, [*corners, *first, *second])):
        return min(corners), max(corners)
    return None
