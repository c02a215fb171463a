"""A box within the space, in coded units, that the phases narrow and hand on."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from doetune.runs import Config
from doetune.space import Choice, Int, Parameter, Real, Space
from doetune.space.coding import (
    allowed,
    choice_codes,
    choice_levels,
    code,
    code_configs,
    from_points,
    settle,
    to_points,
    uncode,
)
from doetune.space.parameters import Floats
from doetune.surfaces.scores import Bools


def is_nominal(parameter: Parameter) -> bool:
    """Whether there is no way between its values: a choice without order, or just two values."""
    return parameter.count <= 2 or (isinstance(parameter, Choice) and not parameter.ordered)


def scale_of(parameter: Parameter) -> Real | Int:
    """The parameter as numbers. The values of a choice are coded just as their positions are."""
    return Int(0, max(parameter.count - 1, 1)) if isinstance(parameter, Choice) else parameter


def snapped(parameter: Parameter, coded: Floats) -> Floats:
    scale = scale_of(parameter)
    return coded if isinstance(scale, Real) else code(scale, np.rint(uncode(scale, coded)))


@dataclass(frozen=True)
class Region:
    """Ranges for the ordered parameters, and `levels` for the columns of the others.

    `centre` is the best guess within it. Rows hold a value for inactive parameters too.
    """

    space: Space
    low: Floats
    high: Floats
    levels: dict[int, Floats]
    centre: Floats

    @classmethod
    def whole(cls, space: Space, rng: np.random.Generator) -> Self:
        """The whole space, centred on its default, or else on random settings."""
        levels = {
            at: choice_codes(each) if isinstance(each, Choice) else np.array([-1.0, 1.0])
            for at, each in enumerate(space.values())
            if is_nominal(each)
        }
        start = from_points(space, space.sample(1, rng))[0]
        start = start if space.default is None else code_configs(space, [space.default])[0]
        ones = np.ones(len(space))
        return cls(space, -ones, ones, levels, np.where(np.isnan(start), -1, start))

    @property
    def ranged(self) -> Bools:
        """Which columns have a range to move in."""
        return (self.low < self.high) & ~np.isin(np.arange(len(self.low)), list(self.levels))

    def around(self, centre: Floats, delta: float, columns: Bools) -> tuple[Self, bool]:
        """With those columns within `delta` of their ranges from `centre`, and at least one step.

        A range that would cross a bound is moved inside, and the second result says so.
        """
        low, high, crossed = self.low.copy(), self.high.copy(), False
        for at, parameter in enumerate(self.space.values()):
            if columns[at]:
                ends, scale = centre[at] + 2 * delta * np.array([-1, 1]), scale_of(parameter)
                crossed |= bool(np.abs(ends).max() > 1 + 1e-9)
                ends = np.clip(ends + max(-1 - ends[0], 0) - max(ends[1] - 1, 0), -1, 1)
                if isinstance(scale, Int):
                    middle = np.rint(uncode(scale, ends.mean(keepdims=True)))[0]
                    middle = min(max(middle, scale.low + 1), scale.high - 1)
                    first, last = np.rint(uncode(scale, ends))
                    ends = code(scale, [min(first, middle - 1), max(last, middle + 1)])
                low[at], high[at] = ends
        return replace(self, low=low, high=high, centre=np.clip(centre, low, high)), crossed

    def stretch(self, local: Floats) -> Floats:
        """Rows with the ranged columns at `local`, from -1 to 1 here; the rest at the centre."""
        rows, ranged = np.tile(self.centre, (len(local), 1)), self.ranged
        rows[:, ranged] = (self.low + self.high)[ranged] / 2 + local * (self.high - self.low)[
            ranged
        ] / 2
        return np.clip(rows, -1, 1)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Random rows, which may be forbidden."""
        rows = self.stretch(rng.uniform(-1, 1, (count, int(self.ranged.sum()))))
        for at, own in self.levels.items():
            rows[:, at] = rng.choice(own, count)
        return rows

    def legal(self, rows: Floats, rng: np.random.Generator) -> Floats:
        """The rows, with each forbidden one moved towards an allowed one until it is allowed."""
        rows, space = rows.copy(), self.space
        if (banned := ~allowed(space, settle(space, rows))).any():
            havens = np.vstack([self.sample(500, rng), self.centre])
            if not len(havens := havens[allowed(space, settle(space, havens))]):
                havens = np.nan_to_num(from_points(space, space.sample(500, rng)))
            for at in np.flatnonzero(banned):
                haven = havens[np.abs(havens - rows[at]).sum(axis=1).argmin()]
                # Each step takes one more column from the haven, or all ranged ones a bit further.
                single = np.where(np.eye(len(haven), dtype=bool), (haven + rows[at]) / 2, rows[at])
                steps = np.vstack([single, np.linspace(rows[at], haven, 9)[1:]])
                rows[at] = steps[allowed(space, settle(space, steps)).argmax()]
        return rows

    def configs(self, rows: Floats) -> list[Config]:
        """The settings of allowed rows."""
        return self.space.decode(to_points(self.space, settle(self.space, rows)))

    def describe(self) -> dict[str, list[Any]]:
        """In natural units: the ends of each numeric range, and the values of each choice."""
        ranges: dict[str, list[Any]] = {}
        for at, (name, parameter) in enumerate(self.space.items()):
            own = self.levels.get(at, np.array([self.low[at], self.high[at]]))
            if isinstance(parameter, Choice):
                places = choice_levels(parameter, own)
                kept = places if at in self.levels else range(places[0], places[1] + 1)
                ranges[name] = [parameter.values[place] for place in sorted(kept)]
            else:
                units = parameter.encode(uncode(parameter, np.array([own.min(), own.max()])))
                ranges[name] = [parameter.value(unit) for unit in units.tolist()]
        return ranges
