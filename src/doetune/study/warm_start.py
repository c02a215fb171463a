"""Settings to start from: the user's own, or the leaders of an earlier study."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from doetune.errors import SpecError, located, suggest
from doetune.runs import Config
from doetune.space import Choice, Space
from doetune.store.database import read, store_file
from doetune.store.record import Record, Setup

# Settings as a dict, a `Result`, or the path of a store; or a list of these.
type Start = Any

MAX_STARTS = 100
LEADERS = 3


def with_start(setup: Setup, start: Start) -> Setup:
    """The set-up with whole, allowed settings to start from."""
    if setup.strategy["name"] != "adaptive":
        raise SpecError('start needs the strategy "adaptive". For another, set the defaults.')
    found: list[Config] = []
    seen: set[str] = set()
    for place, each in enumerate(start if isinstance(start, list | tuple) else [start], start=1):
        with located(f"start, entry {place}"):
            if isinstance(each, Mapping):
                found.append(completed(setup.space, each))
            else:
                record = _record_of(each)
                found += _leaders(record, setup.space)
                seen |= {own.digest for own in record.setup.instances if own.role == "train"}
    if len(found) > MAX_STARTS:
        raise SpecError(f"start holds {len(found)} settings. Keep the best {MAX_STARTS}.")
    exposed = any(own.role != "train" and own.digest in seen for own in setup.instances)
    return replace(setup, start=found, judges_seen=exposed)


def _record_of(study: Any) -> Record:
    is_path = isinstance(study, str | os.PathLike)
    record = read(store_file(study)) if is_path else getattr(study, "record", None)
    if not isinstance(record, Record) or record.setup.model is not None:
        raise SpecError("Give a dict of settings, a tuning result, or the path of its store.")
    return record


def completed(space: Space, values: Mapping[str, Any]) -> Config:
    """The values as a config, with defaults for the active parameters that they leave out."""
    parameters = dict(space)
    for name, value in values.items():
        if name not in space:
            raise SpecError(f"{name!r} is not a parameter. {suggest(name, space)}")
        try:
            parameters[name] = replace(space[name], default=value)
        except SpecError:
            raise SpecError(f"{name} = {value!r} is not within {space[name]}. Change it.") from None
    own = Space(parameters)
    if own.default is None:
        raise SpecError(f"It needs a value for {', '.join(own.lacking_default or space)}.")
    if not space.allowed(space.encode([own.default]))[0]:
        raise SpecError("These settings are forbidden. Change them, or the rule.")
    return own.default


def _leaders(record: Record, space: Space) -> list[Config]:
    """A study's answer and last leaders, brought into a space that may have changed since."""
    if not record.setup.space.keys() & space.keys():
        raise SpecError("That study shares no parameter with this one. Name another.")
    latest = [each.leader for each in record.rounds] + [each.answer for each in record.stages]
    found: list[Config] = []
    for config in filter(None, reversed(latest)):
        values: dict[str, Any] = {n: p.value(0.5) for n, p in space.items() if not p.has_default}
        for name in config.keys() & space.keys():
            parameter, value = space[name], config[name]
            if isinstance(parameter, Choice):
                values |= {name: value} if value in parameter.values else {}
            elif isinstance(value, int | float):
                near = min(max(value, parameter.low), parameter.high)
                values[name] = type(parameter.value(0.5))(near)
        with suppress(SpecError):  # The new space forbids it.
            if len(found) < LEADERS and (own := completed(space, values)) not in found:
                found.append(own)
    if not found:
        raise SpecError("That study has no best settings that this one allows. Remove it.")
    return found
