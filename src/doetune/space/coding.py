"""The coding of designs and response surfaces, in which each range runs from -1 to 1.

A *coded* row has one number for each factor, and NaN where the factor is inactive. A log range is
coded on the log scale. The values of a choice are evenly spaced from -1 to 1, in their order.
Unlike a point of the unit cube, a coded row may lie outside the ranges.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from doetune.space.parameters import Choice, Floats, Int, Parameter, Real
from doetune.space.space import Space


def middle_and_half(parameter: Real | Int) -> tuple[float, float]:
    """The middle of a range and half its width, on the log scale for a log range."""
    low, high = np.log([parameter.low, parameter.high]) if parameter.log else parameter.bounds
    return float(low + high) / 2, float(high - low) / 2


def has_middle(space: Space) -> list[str]:
    """The numeric factors with a value between their ends."""
    return [name for name, p in space.items() if not isinstance(p, Choice) and p.count > 2]


def even_levels(count: int) -> Floats:
    return np.linspace(-1, 1, count) if count > 1 else np.zeros(1)


def choice_codes(choice: Choice) -> Floats:
    return even_levels(choice.count)


def choice_levels(choice: Choice, coded: Floats) -> NDArray[np.intp]:
    """The positions in `values` that coded numbers stand for; 0 where they are NaN."""
    levels = np.rint((np.nan_to_num(coded, nan=-1) + 1) / 2 * (choice.count - 1))
    return np.asarray(np.clip(levels, 0, choice.count - 1), dtype=np.intp)


def code(parameter: Parameter, values: Sequence[Any] | NDArray[Any]) -> Floats:
    """Natural values, all of them active, to coded ones."""
    if isinstance(parameter, Choice):
        return choice_codes(parameter)[parameter.level(parameter.encode(values))]
    natural = np.asarray(values, dtype=float)
    middle, half = middle_and_half(parameter)
    coded = ((np.log(natural) if parameter.log else natural) - middle) / half
    # The ends are exact, whatever the rounding, so that two-level designs stay orthogonal.
    coded = np.where(np.abs(coded) < 1e-14, 0, coded)
    return np.where(natural == parameter.low, -1, np.where(natural == parameter.high, 1, coded))


def uncode(parameter: Real | Int, coded: Floats) -> Floats:
    """Coded values to natural ones, which are not yet whole for an integer."""
    middle, half = middle_and_half(parameter)
    natural = np.exp(middle + half * coded) if parameter.log else middle + half * coded
    return np.where(coded == -1, parameter.low, np.where(coded == 1, parameter.high, natural))


def coded_limits(parameter: Parameter) -> tuple[float, float]:
    """How far a design may reach: to the `limits`, or without them to the ends of the range."""
    if isinstance(parameter, Choice) or parameter.limits is None:
        return -1.0, 1.0
    low, high = code(parameter, parameter.limits)
    return float(low), float(high)


def to_points(space: Space, coded: Floats) -> Floats:
    """Coded rows as points of the unit cube, for `Space.allowed`."""
    points = np.full(coded.shape, np.nan)
    for column, parameter in enumerate(space.values()):
        own, active = coded[:, column], ~np.isnan(coded[:, column])
        if isinstance(parameter, Choice):
            points[active, column] = (choice_levels(parameter, own[active]) + 0.5) / parameter.count
        else:
            points[active, column] = parameter.encode(uncode(parameter, own[active]))
    return points


def from_points(space: Space, points: Floats) -> Floats:
    """Points of the unit cube as coded rows."""
    coded = np.full(points.shape, np.nan)
    for column, parameter in enumerate(space.values()):
        active = ~np.isnan(points[:, column])
        coded[active, column] = code(parameter, parameter.decode(points[active, column]))
    return coded


def settle(space: Space, coded: Floats) -> Floats:
    """The rows that can really be run: integers whole, choices on a value, inactive factors NaN.

    `coded` must hold no NaN.
    """
    settled = np.array(coded, dtype=float)
    for column, parameter in enumerate(space.values()):
        own = settled[:, column]
        if isinstance(parameter, Choice):
            own[:] = choice_codes(parameter)[choice_levels(parameter, own)]
        elif isinstance(parameter, Int):
            whole = np.floor(uncode(parameter, own) + 0.5 + 1e-9)
            own[:] = code(parameter, np.maximum(whole, 1) if parameter.log else whole)
    return deactivated(space, settled)


def deactivated(space: Space, coded: Floats) -> Floats:
    """The rows with NaN for each factor whose condition does not hold."""
    if not any(parameter.when for parameter in space.values()):
        return coded
    return np.where(np.isnan(space.deactivate(to_points(space, coded))), np.nan, coded)


def allowed(space: Space, coded: Floats) -> NDArray[np.bool_]:
    """Which settled rows no forbidden combination rules out."""
    if not space.forbidden:
        return np.ones(len(coded), dtype=bool)
    return space.allowed(to_points(space, coded))


def distinct_allowed(space: Space, coded: Floats) -> Floats:
    """The rows settled and in their order, without the repeated and the forbidden ones."""
    rows = settle(space, coded)
    first = np.unique(np.nan_to_num(rows, nan=np.inf), axis=0, return_index=True)[1]
    rows = rows[np.sort(first)]
    return rows[allowed(space, rows)]


def natural_columns(space: Space, coded: Floats) -> dict[str, list[Any]]:
    """Coded rows as columns of plain values, with None where a factor is inactive."""
    columns = {}
    for (name, parameter), own in zip(space.items(), coded.T, strict=True):
        active = ~np.isnan(own)
        values: list[Any]
        if isinstance(parameter, Choice):
            values = [parameter.values[level] for level in choice_levels(parameter, own)]
        elif isinstance(parameter, Int):
            values = [round(each) for each in uncode(parameter, np.nan_to_num(own)).tolist()]
        else:
            values = _short(parameter, np.nan_to_num(own))
        columns[name] = [each if on else None for each, on in zip(values, active, strict=True)]
    return columns


def _short(parameter: Real, coded: Floats) -> list[float]:
    """Natural values without the noise of the arithmetic: 0.35, and not 0.35000000000000003."""
    natural = uncode(parameter, coded)
    size = natural if parameter.log else np.maximum(np.abs(natural), np.abs(parameter.bounds).max())
    digits = (13 - np.floor(np.log10(size))).astype(int).tolist()
    return [
        value if value in parameter.bounds else round(value, places) + 0.0
        for value, places in zip(natural.tolist(), digits, strict=True)
    ]


def code_configs(space: Space, configs: Sequence[Mapping[str, Any]]) -> Floats:
    """Configs, which hold only their active parameters, as coded rows."""
    coded = np.full((len(configs), len(space)), np.nan)
    for column, (name, parameter) in enumerate(space.items()):
        rows = [row for row, config in enumerate(configs) if name in config]
        coded[rows, column] = code(parameter, [configs[row][name] for row in rows])
    return coded


def to_configs(space: Space, coded: Floats) -> list[dict[str, Any]]:
    """Settled rows as configs."""
    columns = list(natural_columns(space, coded).items())
    return [
        {name: values[row] for (name, values), on in zip(columns, active, strict=True) if on}
        for row, active in enumerate((~np.isnan(coded)).tolist())
    ]
