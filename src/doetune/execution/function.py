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
from typing import Any, TypeAlias

from doetune.runs import BARE_RESPONSE, OUTPUT_TAIL, TIME_RESPONSES, Config, Outcome

Function: TypeAlias = Callable[..., Any]


@dataclass(frozen=True)
class PackedFunction:
    """A function and its instances, pickled together, and the folder to run in, if any."""

    payload: bytes
    folder: str | None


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
    except (Exception, SystemExit) as error:
        own_frames = error.__traceback__ and error.__traceback__.tb_next
        trace = "".join(traceback.format_exception(type(error), error, own_frames))
        message = f"The target raised {type(error).__name__}: {error}"[:500]
        return Outcome("crashed", times(), message, trace[-OUTPUT_TAIL:].rstrip())
    responses = times()
    named = returned if isinstance(returned, Mapping) else {_bare_name(goal): returned}
    numbers = {str(name): _number(value) for name, value in named.items()}
    responses |= {name: number for name, number in numbers.items() if math.isfinite(number)}
    needed = (
        [goal] if goal else [BARE_RESPONSE] if BARE_RESPONSE in numbers else list(responses)[2:]
    )
    if needed and all(name in responses and math.isfinite(numbers.get(name, 0)) for name in needed):
        return Outcome("ok", responses)
    wanted = f"a finite number for {goal!r}" if goal else "a finite number, or a dict of them"
    message = f"The target returned {reprlib.repr(returned)}, not {wanted}."
    return Outcome("invalid", responses, message)


def _bare_name(goal: str | None) -> str:
    return BARE_RESPONSE if goal is None or goal in TIME_RESPONSES else goal


def _number(value: Any) -> float:
    """`value` as a float, or NaN. A text is no number, even if it spells one."""
    try:
        return math.nan if isinstance(value, str | bytes) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def serve(connection: Connection) -> None:
    """Load the function, say whether that worked, and then make the calls that arrive."""
    import resource

    packed, goal = connection.recv()
    if packed.folder:
        os.chdir(packed.folder)
        sys.path.insert(0, packed.folder)
    function, instances = pickle.loads(packed.payload)
    connection.send(None)
    while True:
        config, instance, seed = connection.recv()
        outcome = call(function, config, instances[instance], seed, goal)
        connection.send((outcome, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))
