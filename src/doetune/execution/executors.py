"""Executors take calls and give back outcomes, in whatever order they finish."""

import os
import socket
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import wait
from typing import Any, NamedTuple, Protocol

lazy import cloudpickle

from doetune.errors import SpecError, TargetError
from doetune.execution.command import Command
from doetune.execution.function import Function, PackedFunction, call
from doetune.execution.processes import start_helper
from doetune.runs import Config, Outcome, Proposal

# Makes an instance from its features and a seed, outside any run's time and limits.
type Generate = Callable[[Config, int], Any] | None
# A run that is lost with so many workers in a row is taken to kill them.
FATAL_LOSSES = 3


@dataclass(frozen=True)
class Limits:
    """Wall seconds, resident bytes and cores for one run."""

    timeout: float | None = None
    memory: int | None = None
    cores: int | None = None


class Executor(Protocol):
    @property
    def workers(self) -> int:
        """How many calls may be under way. It may change from one look to the next."""

    def submit(self, number: int, proposal: Proposal) -> None:
        """Start a call."""

    def collect(self, timeout: float) -> dict[int, Outcome]:
        """The outcomes that are in, by run number, after waiting up to `timeout` s for one."""

    def close(self) -> None:
        """End the calls under way, and all that they started."""


class InProcess:
    """Calls a function in this process, where a debugger can reach it."""

    workers = 1

    def __init__(
        self, function: Function, instances: Sequence[Any], goal: str | None, generate: Generate
    ) -> None:
        self._function, self._instances, self._goal = function, instances, goal
        self._generate = generate
        self._waiting: list[tuple[int, Proposal]] = []

    def submit(self, number: int, proposal: Proposal) -> None:
        self._waiting.append((number, proposal))

    def collect(self, timeout: float) -> dict[int, Outcome]:
        number, proposal = self._waiting.pop()
        instance = self._instances[proposal.instance]
        if proposal.generated and self._generate:
            instance = self._generate(*proposal.generated)
        outcome = call(self._function, proposal.config, instance, proposal.seed, self._goal)
        return {number: replace(outcome, host=socket.gethostname())}

    def close(self) -> None:
        self._waiting.clear()


class Message(NamedTuple):
    """A call as a warden gets it."""

    config: Config
    instance: Any
    seed: int
    cap: float | None


@dataclass(frozen=True)
class Calls:
    """What wardens need to make a study's calls. A command's `instances` are texts."""

    target: Command | PackedFunction
    instances: Sequence[Any]
    goal: str | None
    limits: Limits
    generate: Generate = None

    @property
    def brief(self) -> tuple[Any, ...]:
        return self.target, self.limits, self.goal

    def message(self, proposal: Proposal) -> Message:
        command = isinstance(self.target, Command)
        instance = self.instances[proposal.instance] if command else proposal.instance
        if proposal.generated and self.generate:
            made = self.generate(*proposal.generated)
            instance = str(made) if command else _pickled(made)
        return Message(proposal.config, instance, proposal.seed, proposal.cap)


class Post:
    """One warden, as seen from the process that started it."""

    def __init__(self, brief: tuple[Any, ...]) -> None:
        warden = start_helper("doetune.execution.warden", stdout=subprocess.DEVNULL)
        self._process, self.connection = warden
        self.send(brief)

    def send(self, message: tuple[Any, ...]) -> None:
        # A warden that has died shows in `receive`.
        with suppress(OSError):
            self.connection.send(message)

    def receive(self) -> Outcome | TargetError | None:
        """None if the warden has died."""
        with suppress(EOFError, OSError):
            reply: Outcome | TargetError = self.connection.recv()
            return reply
        return None

    def close(self) -> None:
        self.connection.close()
        self._process.wait()


class Losses:
    """The runs that were lost with their workers, which are made again unless they did it."""

    def __init__(self) -> None:
        self._counts: Counter[int] = Counter()

    def on_trial(self, number: int) -> bool:
        """Whether the next loss would be held against the run."""
        return self._counts[number] == FATAL_LOSSES - 1

    def count(self, number: int) -> Outcome | None:
        """The run's failure, if this loss is one too many."""
        self._counts[number] += 1
        if self._counts[number] < FATAL_LOSSES:
            return None
        self.forget(number)
        return Outcome("crashed", {}, f"Its worker died during the run, {FATAL_LOSSES} times over.")

    def forget(self, number: int) -> None:
        self._counts.pop(number, None)


class Wardens:
    """Makes calls on this machine, each worker's under a warden process of its own."""

    def __init__(self, calls: Calls, workers: int) -> None:
        self.workers, self._calls = workers, calls
        self._posts: list[Post] = []
        self._busy: dict[Post, tuple[int, Message]] = {}
        self._losses = Losses()
        self._error: TargetError | None = None

    def submit(self, number: int, proposal: Proposal) -> None:
        self._start(number, self._calls.message(proposal))

    def _start(self, number: int, message: Message) -> None:
        idle = next((each for each in self._posts if each not in self._busy), None)
        if idle is None:
            self._posts.append(idle := Post(self._calls.brief))
        self._busy[idle] = number, message
        idle.send(message)

    def collect(self, timeout: float) -> dict[int, Outcome]:
        if self._error:
            raise self._error
        outcomes = {}
        ready = wait([each.connection for each in self._busy], timeout)
        for post in [each for each in self._busy if each.connection in ready]:
            (number, message), reply = self._busy.pop(post), post.receive()
            if reply is None:
                post.close()
                self._posts.remove(post)
                reply = self._losses.count(number)
            if isinstance(reply, TargetError):
                # It is raised by the next call, so that outcomes which came with it are kept.
                self._error = reply
            elif reply:
                outcomes[number] = reply
                self._losses.forget(number)
            else:
                self._start(number, message)
        return outcomes

    def close(self) -> None:
        close_all(self._posts)
        self._busy.clear()


def close_all(posts: list[Post]) -> None:
    """All are told to end before any is waited for."""
    for post in posts:
        post.connection.close()
    while posts:
        posts.pop().close()


def pack(
    function: Function, instances: Sequence[Any], folder: str | None, portable: bool
) -> PackedFunction:
    """A function and its instances in a form that worker processes can load.

    If `portable`, it says where this process finds modules, for workers that it did not start.
    """
    path = [os.path.abspath(each) for each in sys.path] if portable else []
    return PackedFunction(_pickled((function, list(instances))), folder, path)


def _pickled(thing: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(thing))
    except Exception as error:
        raise SpecError(
            f"The target or an instance cannot be sent to a worker process ({error}). Open such "
            "things inside the target, or use one worker and no limits."
        ) from None
