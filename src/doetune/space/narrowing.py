"""A space cut down to smaller ranges, with its conditions, rules and defaults made to fit."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from doetune.checks import finite, whole
from doetune.errors import SpecError, located, suggest
from doetune.runs import Config
from doetune.space.conditions import is_numeric
from doetune.space.parameters import Choice, Int, Missing, Parameter
from doetune.space.rules import Rules
from doetune.space.space import Space

CANDIDATES = 200


def narrowed(space: Space, ranges: Mapping[str, Sequence[Any]]) -> Space:
    """The settings of `space` that lie within `ranges`, as a space of their own.

    Parameters
    ----------
    ranges
        ``[low, high]`` in natural units for a numeric parameter, and the values to keep for a
        choice. Equal ends fix a parameter, which makes it a choice of one value. A parameter that
        is named loses its `limits`; the others stay as they are.

    Notes
    -----
    A parameter whose condition can no longer hold is dropped. A default outside its new range
    moves to the nearest value, and defaults that are then forbidden to an allowed setting nearby.
    """
    parameters = dict(space)
    for name, kept in ranges.items():
        if name not in space:
            raise SpecError(f"{name!r} is not a parameter. {suggest(name, space)}")
        with located(f"The range of {name!r}"):
            parameters[name] = _cut(space[name], kept)
    rules = Rules(space, parameters)
    live = {}
    for name, parameter in parameters.items():
        condition = rules.conditions[name]
        if condition is not False:
            when = None if condition is True else rules.text(parameter.when or "", condition)
            live[name] = altered(parameter, when=when)
    forbidden = list(dict.fromkeys(rules.text(*rule) for rule in rules.forbidden.items()))
    defaults = allowed_defaults(live, forbidden)
    return Space(
        {
            name: altered(each, default=defaults[name]) if each.has_default else each
            for name, each in live.items()
        },
        forbidden,
    )


def altered(parameter: Parameter, **changes: Any) -> Parameter:
    """A copy of a parameter with some of its fields changed."""
    return replace(parameter, **changes)


def allowed_defaults(parameters: Mapping[str, Parameter], forbidden: Iterable[str]) -> Config:
    """A value for every parameter, active or not, such that no rule forbids the whole.

    These are the defaults, and the middle of each range that has none. If that is forbidden, it is
    the nearest of some allowed settings, each of which takes back as many of them as it can.
    """
    space = Space(
        {
            name: altered(each, default=Missing.DEFAULT if isinstance(each, Choice) else None)
            for name, each in parameters.items()
        },
        forbidden,
    )
    wanted: dict[str, Any] = {
        name: each.default if each.has_default else each.value(0.5)
        for name, each in parameters.items()
    }
    home = space.encode([wanted])
    if space.allowed(space.snap(home))[0]:
        return wanted
    drawn = space.encode(space.decode(space.sample(CANDIDATES, np.random.default_rng(0))))
    cube = np.where(np.isnan(drawn), home, drawn)
    stated = np.array([each.has_default for each in parameters.values()])
    for column in np.argsort(~stated, kind="stable"):
        trial = cube.copy()
        trial[:, column] = home[0, column]
        fine = space.allowed(space.snap(trial))
        cube[fine] = trial[fine]
    # Moving a stated default costs far more than moving a value that only fills a gap.
    distance = (np.abs(cube - home) + (cube != home)) @ np.where(stated, 1, 1e-4)
    best = cube[np.argmin(distance)]
    moved = space.decode(space.snap(best[None]))[0]
    stayed = {name for name, same in zip(space, best == home[0], strict=True) if same}
    return wanted | {name: value for name, value in moved.items() if name not in stayed}


def _cut(parameter: Parameter, kept: Sequence[Any]) -> Parameter:
    if isinstance(kept, str) or not isinstance(kept, Iterable):
        raise SpecError(f"It must be a list, not {kept!r}.")
    if isinstance(parameter, Choice):
        return _fewer(parameter, list(kept))
    if len(kept) != 2:
        raise SpecError(f"It must be [low, high], not {kept!r}.")
    low, high = ((whole if isinstance(parameter, Int) else finite)(end, "An end") for end in kept)
    if not parameter.low <= low <= high <= parameter.high:
        raise SpecError(
            f"{low} to {high} must go from low to high within {parameter.low} to {parameter.high}."
        )
    default = None if parameter.default is None else min(max(parameter.default, low), high)
    if low == high:
        fixed = Missing.DEFAULT if default is None else low
        return Choice([low], default=fixed, when=parameter.when)
    return replace(parameter, low=low, high=high, default=default, limits=None)


def _fewer(choice: Choice, kept: list[Any]) -> Choice:
    for value in kept:
        if value not in choice.values:
            raise SpecError(f"{value!r} is not among the values. {suggest(value, choice.values)}")
    values: list[Any] = [value for value in choice.values if value in kept]
    default: Any = choice.default
    if values and choice.has_default and default not in values:
        if is_numeric(choice):
            default = min(values, key=lambda value: abs(value - choice.default))
        elif choice.ordered:
            place = choice.values.index
            default = min(values, key=lambda value: abs(place(value) - place(choice.default)))
        else:
            default = values[0]
    return Choice(values, ordered=choice.ordered, default=default, when=choice.when)
