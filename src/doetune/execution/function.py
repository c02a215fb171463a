"""A target that is a Python function: one call, and the process that makes calls for a warden."""

import math
import os
import pickle
import reprlib
import sys
import time
import traceback
from bdb import BdbQuit
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any
lazy import resource

from doetune.errors import suggest
from doetune.runs import (
    BARE_RESPONSE,
    MAX_RESPONSE,
    OUTPUT_TAIL,
    TIME_RESPONSES,
    Config,
    Outcome,
    joined,
)

type Function = Callable[..., Any]


@dataclass(frozen=True)
class PackedFunction:
    """A function and its instances, pickled together; where to run, and to import from."""

    payload: bytes
    folder: str | None
    path: list[str]


def call(function: Function, config: Config, instance: Any, seed: int, goal: str | None) -> Outcome:
    """Call the function once. Only an interruption by the user escapes."""
    before = time.perf_counter(), _cpu_seconds()

    def times() -> dict[str, float]:
        spent = time.perf_counter() - before[0], _cpu_seconds() - before[1]
        return dict(zip(TIME_RESPONSES, spent, strict=True))

    try:
        returned = function(dict(config), instance, seed)
    except BdbQuit:
        raise KeyboardInterrupt from None
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        own_frames = error.__traceback__ and error.__traceback__.tb_next
        trace = "".join(traceback.format_exception(type(error), error, own_frames))
        message = f"The target raised {type(error).__name__}: {_text(str, error)}"[:500]
        return Outcome("crashed", times(), message, trace[-OUTPUT_TAIL:].rstrip())
    return judged(returned, times(), goal)


def judged(returned: Any, times: dict[str, float], goal: str | None) -> Outcome:
    """The outcome of a call that returned."""
    named = returned if isinstance(returned, Mapping) else {_bare_name(goal): returned}
    values = {str(name): _number(value) for name, value in named.items()}
    numbers = {name: value for name, value in values.items() if value is not None}
    responses = joined(
        times, {name: n for name, n in numbers.items() if abs(n) <= MAX_RESPONSE}, goal
    )
    if goal in TIME_RESPONSES and goal not in values:
        # A timed target need return nothing, but a NaN is still how it says that it failed.
        needed = [BARE_RESPONSE] if BARE_RESPONSE in numbers else []
    elif goal or BARE_RESPONSE in values:
        needed = [goal or BARE_RESPONSE]
    else:
        needed = [name for name in numbers if name not in TIME_RESPONSES] or [BARE_RESPONSE]
    lacking = [name for name in needed if not abs(numbers.get(name, math.nan)) <= MAX_RESPONSE]
    if not lacking:
        return Outcome("ok", responses)
    name, wanted = lacking[0], f"not a finite number within ±{MAX_RESPONSE:g}"
    if named is not returned:
        problem = f"{_text(reprlib.repr, returned)}, {wanted} or a dict of them."
    elif name in named:
        problem = f"{_text(reprlib.repr, named[name])} for {name!r}, {wanted}."
    else:
        hint = suggest(name, values) if goal and values else "Name the response in goals."
        problem = f"{_text(reprlib.repr, returned)}, which has no {name!r}. {hint}"
    return Outcome("invalid", responses, f"The target returned {problem}")


def _bare_name(goal: str | None) -> str:
    return BARE_RESPONSE if goal is None or goal in TIME_RESPONSES else goal


def _number(value: Any) -> float | None:
    """`value` as a float, if it is a real number. A text is none, even if it spells one."""
    if isinstance(value, str | bytes | complex):
        return None
    try:
        return float(value)
    except OverflowError:
        return math.inf
    except Exception:
        return None


def _text(spell: Callable[[Any], str], thing: Any) -> str:
    """A text for one of the target's objects, whose own methods may fail."""
    try:
        return spell(thing)
    except Exception:
        return f"<{type(thing).__name__}>"


def _cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def serve(connection: Connection) -> None:
    """Load the function, say whether that worked, and then make the calls that arrive."""
    packed, goal = connection.recv()
    sys.path += packed.path
    if packed.folder:
        os.chdir(packed.folder)
        sys.path.insert(0, packed.folder)
    function, instances = pickle.loads(packed.payload)
    connection.send(None)
    while True:
        config, instance, seed = connection.recv()
        instance = pickle.loads(instance) if isinstance(instance, bytes) else instances[instance]
        outcome = call(function, config, instance, seed, goal)
        connection.send((outcome, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))
