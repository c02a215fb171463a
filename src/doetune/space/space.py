"""A space of settings, and its coding as points of the unit cube."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from doetune.errors import SpecError
from doetune.runs import Config
from doetune.space.conditions import Condition
from doetune.space.parameters import Choice, Floats, Int, Parameter, Real

MAX_PARAMETERS = 1000
KINDS: dict[str, type[Parameter]] = {"real": Real, "int": Int, "choice": Choice}


class Space(Mapping[str, Parameter]):
    """Named parameters, and the combinations of them that must never be run.

    Settings come in two forms. A *config* is a dict of the active parameters' natural values. A
    *point* is a row of coded values in 0..1, one for each parameter, with NaN where it is inactive.

    Attributes
    ----------
    default
        The config of the defaults, or None unless every parameter active in it has one.
    lacking_default
        The parameters whose missing defaults keep the others from making a config.
    """

    def __init__(self, parameters: Mapping[str, Parameter], forbidden: Iterable[str] = ()) -> None:
        _check(parameters)
        self._parameters = dict(parameters)
        self.forbidden = (forbidden,) if isinstance(forbidden, str) else tuple(forbidden)
        self._bans = [Condition(text, self._parameters, "forbidden") for text in self.forbidden]
        self._conditions = {
            name: Condition(parameter.when, self._parameters, f"The condition of {name!r},")
            for name, parameter in self.items()
            if parameter.when is not None
        }
        parents = {name: sorted(each.names) for name, each in self._conditions.items()}
        try:
            order = list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            raise SpecError(
                f"The conditions form a circle: {' -> '.join(error.args[1])}. Remove one of them."
            ) from None
        self._conditions = {name: self._conditions[name] for name in order if name in parents}
        self.default, self.lacking_default = self._find_default()

    def __getitem__(self, name: str) -> Parameter:
        return self._parameters[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._parameters)

    def __len__(self) -> int:
        return len(self._parameters)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Space) and self.to_json() == other.to_json()

    def __repr__(self) -> str:
        return f"Space({self._parameters!r}, forbidden={list(self.forbidden)!r})"

    @property
    def ruled(self) -> set[str]:
        """The parameters that a forbidden combination names."""
        return {name for ban in self._bans for name in ban.names}

    def dependants(self, name: str) -> set[str]:
        """The parameters whose being active depends on `name`, directly or not."""
        found = {name}
        for child, condition in self._conditions.items():
            if condition.names & found:
                found.add(child)
        return found - {name}

    def snap(self, cube: Floats) -> Floats:
        """The points that rows of the unit cube stand for: steps centred, inactive values NaN."""
        points = np.array(cube, dtype=float, order="F")
        columns = self._columns(points)
        for name, parameter in self.items():
            if isinstance(parameter, Choice):
                columns[name][:] = (parameter.level(columns[name]) + 0.5) / parameter.count
            elif isinstance(parameter, Int) or parameter.digits is not None:
                columns[name][:] = parameter.encode(parameter.decode(columns[name]))
        return self.deactivate(points)

    def deactivate(self, points: Floats) -> Floats:
        """Set the values whose conditions do not hold to NaN, in place, and return the points."""
        columns = self._columns(points)
        off: dict[str, NDArray[np.bool_]] = {}
        for name, condition in self._conditions.items():
            if condition.text not in off:
                off[condition.text] = ~condition.holds(columns)
            columns[name][off[condition.text]] = np.nan
        return points

    def allowed(self, points: Floats) -> NDArray[np.bool_]:
        """Which points no forbidden combination rules out."""
        columns = self._columns(points)
        allowed = np.ones(len(points), dtype=bool)
        for ban in self._bans:
            allowed &= ~ban.holds(columns)
        return allowed

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Allowed points, uniformly at random."""
        found = np.empty((0, len(self)))
        tried = 0
        while len(found) < count:
            points = self.snap(rng.random((min(max(count, tried), 20_000), len(self))))
            found = np.vstack([found, points[self.allowed(points)]])
            tried += len(points)
            if tried > 100_000 + 10_000 * len(found):
                raise SpecError(
                    f"Only {len(found)} of {tried} random settings are allowed by "
                    f"forbidden = {list(self.forbidden)}. Loosen it, or narrow the ranges."
                )
        return found[:count]

    def encode(self, configs: Sequence[Config]) -> Floats:
        """Configs to points."""
        points = np.full((len(configs), len(self)), np.nan)
        for column, (name, parameter) in enumerate(self.items()):
            rows = [row for row, config in enumerate(configs) if name in config]
            points[rows, column] = parameter.encode([configs[row][name] for row in rows])
        return points

    def decode(self, points: Floats) -> list[Config]:
        """Points to configs. Reals are written short, unless that would change what holds."""
        configs = [self._config(point) for point in points]
        if self._bans or self._conditions:
            short = self.encode(configs)
            again = self.snap(np.nan_to_num(short, nan=0.5))
            changed = (np.isnan(again) != np.isnan(points)).any(axis=1) | ~self.allowed(short)
            for row in np.flatnonzero(changed):
                for name, unit in zip(self, points[row], strict=True):
                    if isinstance(self[name], Real) and name in configs[row]:
                        configs[row][name] = float(self[name].decode(unit))
        return configs

    def to_json(self) -> dict[str, Any]:
        parameters = {}
        for name, parameter in self.items():
            kind = next(word for word, kind in KINDS.items() if isinstance(parameter, kind))
            fields = {"type": kind, **asdict(parameter)}
            if not parameter.has_default:
                del fields["default"]
            parameters[name] = fields
        return {"parameters": parameters, "forbidden": list(self.forbidden)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        parameters = {
            name: KINDS[fields["type"]](**{key: fields[key] for key in fields if key != "type"})
            for name, fields in data["parameters"].items()
        }
        return cls(parameters, data["forbidden"])

    def _columns(self, points: Floats) -> dict[str, Floats]:
        return dict(zip(self, points.T, strict=True))

    def _config(self, point: Floats) -> Config:
        return {
            name: parameter.value(unit)
            for (name, parameter), unit in zip(self.items(), point.tolist(), strict=True)
            if unit == unit
        }

    def _find_default(self) -> tuple[Config | None, list[str]]:
        given: dict[str, Any] = {
            name: each.default for name, each in self.items() if each.has_default
        }
        if not given:
            return None, []
        fixed = {
            name: each.values[0]
            for name, each in self.items()
            if isinstance(each, Choice) and each.count == 1
        }
        values = fixed | given
        point = self.snap(np.nan_to_num(self.encode([values]), nan=0.5))
        active = [name for name, unit in zip(self, point[0], strict=True) if not np.isnan(unit)]
        if lacking := [name for name in active if name not in values]:
            return None, lacking
        for ban in self._bans:
            if ban.holds(self._columns(point))[0]:
                raise SpecError(
                    f"The defaults are forbidden by {ban.text!r}. Change a default or the rule."
                )
        return {name: values[name] for name in active}, []


def _check(parameters: Mapping[str, Parameter]) -> None:
    if not isinstance(parameters, Mapping) or not 1 <= len(parameters) <= MAX_PARAMETERS:
        raise SpecError(
            f'A space needs 1 to {MAX_PARAMETERS} named parameters, such as {{"x": dt.Real(0, 1)}}.'
        )
    for name, parameter in parameters.items():
        if not isinstance(name, str) or not name:
            raise SpecError(f"A parameter's name must be a text that is not empty, not {name!r}.")
        if not isinstance(parameter, Real | Int | Choice):
            raise SpecError(
                f"Parameter {name!r} is {parameter!r}. Use dt.Real, dt.Int or dt.Choice."
            )
