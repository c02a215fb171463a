"""The three kinds of parameter. Each maps its values to and from the unit interval."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from doetune.checks import finite, whole
from doetune.errors import SpecError, suggest
from doetune.runs import Value

type Floats = NDArray[np.float64]

MAX_INTEGER = 2**53
MAX_CHOICES = 1000
MAX_DIGITS = 15


class Missing(Enum):
    """Marks a choice without a default, since None can be one of its values."""

    DEFAULT = "no default"


@dataclass(frozen=True)
class _Range:
    low: float
    high: float
    _: KW_ONLY
    log: bool = False
    default: float | None = None
    when: str | None = None
    limits: tuple[float, float] | None = None

    def _settle(self, number: Callable[[object, str], float]) -> None:
        checked: dict[str, Any] = {
            "low": number(self.low, "The lower bound"),
            "high": number(self.high, "The upper bound"),
            "default": None if self.default is None else number(self.default, "The default"),
        }
        if self.limits is not None:
            if not isinstance(self.limits, list | tuple) or len(self.limits) != 2:
                raise SpecError(f"limits must be a pair (low, high), not {self.limits!r}.")
            checked["limits"] = tuple(number(each, "A limit") for each in self.limits)
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if not self.low < self.high:
            raise SpecError(
                f"The range {self.low} to {self.high} must go from low to high. "
                "To fix a value, use a choice with that one value."
            )
        least, most = self.limits or self.bounds
        if least > self.low or most < self.high:
            raise SpecError(
                f"The limits {least} to {most} must hold the range {self.low} to {self.high}. "
                "Widen the limits or narrow the range."
            )
        if self.log and least <= 0:
            raise SpecError(
                f"A log scale cannot start at {least}. "
                "Use a positive lower bound or a linear scale."
            )
        if self.default is not None and not self.low <= self.default <= self.high:
            raise SpecError(
                f"The default {self.default} lies outside the range {self.low} to {self.high}. "
                "Widen the range or change the default."
            )

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def has_default(self) -> bool:
        return self.default is not None

    def _ends(self) -> tuple[float, float]:
        return self.low, self.high

    def _stretch(self, unit: Any) -> Any:
        low, high = self._ends()
        if self.log:
            return np.exp(math.log(low) + unit * (math.log(high) - math.log(low)))
        return low + unit * (high - low)

    def _held(self, unit: Floats, values: Floats) -> Floats:
        """Values within the range, but for those whose points lie outside the unit interval."""
        return np.where(
            np.abs(unit - 0.5) > 0.5, values, np.minimum(np.maximum(values, self.low), self.high)
        )

    def encode(self, values: Sequence[Any] | NDArray[Any]) -> Floats:
        """Natural values to the unit interval."""
        scale = np.log if self.log else np.positive
        low, high = scale(np.array(self._ends(), dtype=float))
        unit: Floats = (scale(np.asarray(values, dtype=float)) - low) / (high - low)
        return unit


@dataclass(frozen=True)
class Real(_Range):
    """A real number from `low` to `high`, both included.

    `log` spreads the search evenly over orders of magnitude. `when` is the condition on other
    parameters under which this one is active. `limits` are wider, legal bounds, which only the
    axial points of a composite design may reach. `digits` rounds values to so many decimal places.
    """

    _: KW_ONLY
    digits: int | None = None

    def __post_init__(self) -> None:
        self._settle(finite)
        if self.digits is not None:
            object.__setattr__(self, "digits", whole(self.digits, "digits", least=0))
            if self.digits > MAX_DIGITS:
                raise SpecError(f"digits is {self.digits}. Use at most {MAX_DIGITS}.")

    @property
    def count(self) -> float:
        return math.inf

    def decode(self, unit: Floats) -> Floats:
        """The unit interval to natural values."""
        values = self._stretch(unit)
        return self._held(unit, values if self.digits is None else np.round(values, self.digits))

    def value(self, unit: float) -> float:
        """One natural value, cut to the digits that resolve 1e-5 of the range."""
        if not 1e-12 < unit < 1 - 1e-12:
            return self.low if unit < 0.5 else self.high
        exact = float(self._stretch(unit))
        span = self.high - self.low
        if self.log:
            span = exact * min(1.0, span / self.low)
        places = 5 - math.floor(math.log10(span))
        short = round(exact, places if self.digits is None else min(places, self.digits)) + 0.0
        return min(max(short, self.low), self.high)


@dataclass(frozen=True)
class Int(_Range):
    """A whole number from `low` to `high`, both included. The options are as for `Real`."""

    def __post_init__(self) -> None:
        self._settle(whole)
        if max(-self.low, self.high) > MAX_INTEGER:
            raise SpecError(f"Integer bounds must lie within ±{MAX_INTEGER}. Narrow the range.")

    @property
    def count(self) -> float:
        return self.high - self.low + 1

    def _ends(self) -> tuple[float, float]:
        # Half a step beyond each bound gives the bounds as much room as any other value.
        return self.low - 0.5, self.high + 0.5

    def decode(self, unit: Floats) -> Floats:
        """The unit interval to natural values."""
        return self._held(unit, np.round(self._stretch(unit)))

    def value(self, unit: float) -> int:
        return int(self.decode(np.array(unit)))


def _plain(value: object) -> Value:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or (isinstance(value, bool | int | str) and not isinstance(value, Enum)):
        return value
    if isinstance(value, float) and not math.isnan(value):
        return value
    raise SpecError(
        f"A choice holds texts, numbers, True, False or None, not {value!r}. "
        "Give each option a name, and look it up in the target."
    )


@dataclass(frozen=True, init=False)
class Choice:
    """One of a list of values. With `ordered`, neighbours in the list are taken to act alike."""

    values: tuple[Value, ...]
    ordered: bool
    default: Value | Missing
    when: str | None

    def __init__(
        self,
        values: Iterable[Value],
        *,
        ordered: bool = False,
        default: Value | Missing = Missing.DEFAULT,
        when: str | None = None,
    ) -> None:
        if isinstance(values, str | set | frozenset) or not isinstance(values, Iterable):
            raise SpecError(f'A choice takes a list such as ["a", "b"], not {values!r}.')
        plain = tuple(map(_plain, values))
        if not 1 <= len(plain) <= MAX_CHOICES:
            raise SpecError(f"A choice needs 1 to {MAX_CHOICES} values, not {len(plain)}.")
        if twice := [value for at, value in enumerate(plain) if value in plain[:at]]:
            raise SpecError(f"The value {twice[0]!r} equals an earlier one. List each value once.")
        if default is not Missing.DEFAULT:
            if default not in plain:
                raise SpecError(
                    f"The default {default!r} is not among the values. {suggest(default, plain)}"
                )
            default = plain[plain.index(default)]
        self.__dict__.update(values=plain, ordered=ordered, default=default, when=when)

    @property
    def has_default(self) -> bool:
        return self.default is not Missing.DEFAULT

    @property
    def count(self) -> int:
        return len(self.values)

    def level(self, unit: Floats) -> NDArray[np.intp]:
        """The position in `values` of each point of the unit interval."""
        return np.minimum(np.maximum((unit * self.count).astype(np.intp), 0), self.count - 1)

    def decode(self, unit: Floats) -> NDArray[np.object_]:
        """The unit interval to natural values."""
        return np.array(self.values, dtype=object)[self.level(unit)]

    def value(self, unit: float) -> Value:
        return self.values[int(self.level(np.array(unit)))]

    def encode(self, values: Sequence[Any] | NDArray[Any]) -> Floats:
        """Natural values to the middles of equal parts of the unit interval."""
        levels = {value: level for level, value in enumerate(self.values)}
        return np.array([(levels[value] + 0.5) / self.count for value in values], dtype=float)


type Parameter = Real | Int | Choice
