"""Checks of plain arguments, and quantities written with a unit."""

import re
from collections.abc import Mapping
from numbers import Real
from typing import cast

from doetune.errors import SpecError

SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
BYTES = {
    prefix + suffix: 1024**power
    for power, prefix in enumerate("kmgt", start=1)
    for suffix in ("", "b", "ib")
}


def finite(value: object, what: str) -> float:
    """`value` as a float, if it is a finite number."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not -1e300 < cast(float, value) < 1e300
    ):
        raise SpecError(f"{what} must be a finite number, not {value!r}.")
    return float(value)


def whole(value: object, what: str, least: int | None = None) -> int:
    """`value` as an int, if it is a whole number (1e3 is one) and at least `least`."""
    if not isinstance(value, bool) and isinstance(value, Real) and abs(cast(float, value)) < 1e300:
        number = int(cast(float, value))
        if number == value and (least is None or number >= least):
            return number
    floor = "" if least is None else f" of at least {least}"
    raise SpecError(f"{what} must be a whole number{floor}, not {value!r}.")


def _quantity(text: str, units: Mapping[str, float]) -> float:
    """The sum of the terms in a text like ``1h 30m``; zero when it is no such text."""
    term = r"(\d+(?:\.\d+)?) *([a-z]+) *"
    text = text.strip().lower()
    terms = re.findall(term, text) if len(text) < 50 and re.fullmatch(f"(?:{term})+", text) else []
    if any(unit not in units for _, unit in terms):
        return 0
    return sum(float(number) * units[unit] for number, unit in terms)


def seconds(value: object, what: str) -> float:
    """A positive time, given in seconds or as a text such as ``"1h30m"``."""
    amount = _quantity(value, SECONDS) if isinstance(value, str) else finite(value, what)
    if amount <= 0:
        raise SpecError(
            f'{what} must be a positive number or a time such as "90s", "20m" or "1h30m", '
            f"not {value!r}."
        )
    return amount


def size(value: object, what: str) -> int:
    """Bytes, from a text such as ``"2GB"``. A bare number has no obvious unit and is refused."""
    amount = _quantity(value, BYTES) if isinstance(value, str) else 0
    if amount <= 0:
        raise SpecError(f'{what} must be a size such as "500MB" or "2GB", not {value!r}.')
    return int(amount)
