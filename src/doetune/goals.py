"""What is wanted of a response, and how desirable each of its values is."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from doetune.checks import finite
from doetune.errors import SpecError
from doetune.space.parameters import Floats

type Band = float | tuple[float, float]


def _check_weight(weight: float) -> None:
    if finite(weight, "weight") <= 0:
        raise SpecError(f"weight must be positive, not {weight}. To ignore a response, omit it.")


@dataclass(frozen=True, kw_only=True)
class _Monotone:
    ideal: float | None = None
    limit: float | None = None
    weight: float = 1.0

    @property
    def sign(self) -> int:
        """1 where lower is better, and -1 where higher is."""
        return -1 if isinstance(self, Maximize) else 1

    def __post_init__(self) -> None:
        _check_weight(self.weight)
        ends = [finite(v, n) for n in ("ideal", "limit") if (v := getattr(self, n)) is not None]
        if len(ends) == 2 and self.sign * (ends[1] - ends[0]) <= 0:
            side = "below" if self.sign > 0 else "above"
            raise SpecError(f"The ideal {self.ideal} must lie {side} the limit {self.limit}.")

    def within(self, low: float, high: float) -> Self:
        """The goal with a missing ideal or limit taken from the observed range."""
        ideal, limit = (low, high)[:: self.sign]
        ideal = ideal if self.ideal is None else self.ideal
        limit = limit if self.limit is None else self.limit
        if self.sign * (limit - ideal) <= 0:
            span = self.sign * (high - low or abs(high) or 1)
            ideal, limit = (ideal, ideal + span) if self.limit is None else (limit - span, limit)
        return replace(self, ideal=ideal, limit=limit)

    def ramp(self, values: Floats) -> Floats:
        """0 at the limit and 1 at the ideal, and straight on beyond both."""
        assert self.ideal is not None
        assert self.limit is not None
        return (values - self.limit) / (self.ideal - self.limit)


@dataclass(frozen=True, kw_only=True)
class Minimize(_Monotone):
    """Lower values are better.

    Among several responses, a value at or below `ideal` is fully desirable, one above `limit` is
    unacceptable, and `weight` is how much the response counts.
    """


@dataclass(frozen=True, kw_only=True)
class Maximize(_Monotone):
    """Higher values are better. The options mirror those of `Minimize`."""


@dataclass(frozen=True)
class Target:
    """Values near `value` are better.

    `ideal` and `limit` are each a pair (low, high), or a distance from `value`.
    """

    value: float
    _: KW_ONLY
    ideal: Band | None = None
    limit: Band | None = None
    weight: float = 1.0

    def __post_init__(self) -> None:
        _check_weight(self.weight)
        finite(self.value, "The target value")
        low, high = self.band("ideal")
        least, most = self.band("limit")
        if not low <= self.value <= high:
            raise SpecError(f"The ideal {self.ideal} must hold the target value {self.value}.")
        if self.limit is not None and not (least < low and high < most):
            raise SpecError(f"The limit {self.limit} must lie beyond the ideal on both sides.")

    def band(self, name: str) -> tuple[float, float]:
        band = getattr(self, name)
        if isinstance(band, list | tuple) and len(band) == 2:
            return finite(band[0], name), finite(band[1], name)
        distance = 0 if band is None else finite(band, name)
        return self.value - distance, self.value + distance

    def within(self, low: float, high: float) -> Self:
        """The goal with missing limits as far out as the farther end of the observed range."""
        if self.limit is not None:
            return self
        first, last = self.band("ideal")
        reach = max(first - low, high - last)
        reach = reach if reach > 0 else last - first or abs(self.value) or 1
        return replace(self, limit=(first - reach, last + reach))

    def ramp(self, values: Floats) -> Floats:
        """0 at each limit and 1 at the ideal, and straight on beyond both."""
        (low, high), (least, most) = self.band("ideal"), self.band("limit")
        return np.minimum((values - least) / (low - least), (most - values) / (most - high))

    def miss(self, value: float) -> float:
        """How far a value is from the ideal. Both limits are as far as the upper one really is."""
        (low, high), (least, most) = self.band("ideal"), self.band("limit")
        stretch = 1 if self.limit is None else (most - high) / (low - least)
        return max(value - high, stretch * (low - value), 0)

    @property
    def for_miss(self) -> Minimize:
        """The same goal, for the `miss`."""
        limit = None if self.limit is None else self.miss(self.band("limit")[1])
        return Minimize(limit=limit, weight=self.weight)


type Direction = Minimize | Maximize
type Goal = Direction | Target


def goal_to_json(goal: Goal) -> dict[str, Any]:
    return {"goal": type(goal).__name__.lower(), **asdict(goal)}


def goal_from_json(data: dict[str, Any]) -> Goal:
    kinds: dict[str, Any] = {"minimize": Minimize, "maximize": Maximize, "target": Target}
    goal: Goal = kinds[data["goal"]](**{key: data[key] for key in data if key != "goal"})
    return goal


def check_goals(goals: object) -> dict[str, Goal]:
    if (
        not isinstance(goals, Mapping)
        or not goals
        or not all(isinstance(name, str) and name for name in goals)
        or not all(isinstance(each, Minimize | Maximize | Target) for each in goals.values())
    ):
        raise SpecError(f'goals must look like {{"gap": dt.Minimize()}}, not {goals!r}.')
    return dict(goals)


def desirability(ramps: Floats, weights: Floats) -> Floats:
    """The weighted geometric mean of the ramps held to 0..1, over the first axis.

    See Derringer and Suich (1980). A weight moves the optimum just as their exponent does.
    """
    shares = (weights / weights.sum()).reshape(-1, *[1] * (ramps.ndim - 1))
    return np.asarray((np.clip(ramps, 0, 1) ** shares).prod(axis=0))


def shortfall(ramps: Floats, weights: Floats) -> Floats:
    """Minus the desirability, with slopes where it is flat: beyond a limit, and at 1."""
    bounded = np.arctan(ramps)
    missed = -np.minimum(bounded, 0).sum(axis=0)
    beyond = np.maximum(bounded - np.pi / 4, 0).sum(axis=0) * (ramps.min(axis=0) >= 1)
    return np.asarray(missed - desirability(ramps, weights) - beyond)


def undominated(ramps: Floats) -> NDArray[np.intp]:
    """The columns that no other beats on both of two ramps, the best on the first one first."""
    first, second = np.round(ramps, 9)
    order = np.lexsort((-second, -first))
    before = np.maximum.accumulate(np.append(-np.inf, second[order]))[:-1]
    return np.asarray(order[second[order] > before])
