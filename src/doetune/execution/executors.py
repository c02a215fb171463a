"""Executors take calls and give back outcomes, in whatever order they finish."""

import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any, Protocol, TypeAlias

from doetune.errors import SpecError, TargetError
from doetune.execution.command import Command
from doetune.execution.function import Function, PackedFunction, call
from doetune.execution.processes import start_helper
from doetune.runs import Config, Outcome, Proposal

# Makes an instance from its features and a seed, outside any run's time and limits.
Generate: TypeAlias = Callable[[Config, int], Any] | None


@dataclass(frozen=True)
class Limits:
    """Wall seconds and resident bytes for one run."""

    timeout: float | None = None
    memory: int | None = None


class Executor(Protocol):
    workers: int

    def submit(self, number: int, proposal: Proposal) -> None:
        """Start a call. At most `workers` may be under way."""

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
        return {number: call(self._function, proposal.config, instance, proposal.seed, self._goal)}

    def close(self) -> None:
        self._waiting.clear()


class Wardens:
    """Makes calls on this machine, each worker's under a warden process of its own."""

    def __init__(
        self,
        target: Command | PackedFunction,
        instances: Sequence[Any],
        goal: str | None,
        limits: Limits,
        workers: int,
        generate: Generate,
    ) -> None:
        self.workers, self._generate = workers, generate
        self._brief = (target, limits, goal)
        self._instances = instances if isinstance(target, Command) else range(len(instances))
        self._processes: list[subprocess.Popen[bytes]] = []
        self._connections: list[Connection] = []
        self._busy: dict[Connection, int] = {}
        self._error: TargetError | None = None

    def submit(self, number: int, proposal: Proposal) -> None:
        idle = next((each for each in self._connections if each not in self._busy), None)
        instance = self._instances[proposal.instance]
        if proposal.generated and self._generate:
            made = self._generate(*proposal.generated)
            instance = str(made) if isinstance(self._brief[0], Command) else _pickled(made)
        messages: list[Any] = [(proposal.config, instance, proposal.seed, proposal.cap)]
        if idle is None:
            process, idle = start_helper("doetune.execution.warden", stdout=subprocess.DEVNULL)
            self._processes.append(process)
            self._connections.append(idle)
            messages.insert(0, self._brief)
        self._busy[idle] = number
        # A warden that has died shows in `collect`.
        with suppress(OSError):
            for message in messages:
                idle.send(message)

    def collect(self, timeout: float) -> dict[int, Outcome]:
        if self._error:
            raise self._error
        outcomes = {}
        ready = wait(list(self._busy), timeout)
        for connection in [each for each in self._busy if each in ready]:
            try:
                reply = connection.recv()
            except (EOFError, OSError):
                reply = TargetError("A worker process was killed from outside.")
            if isinstance(reply, TargetError):
                # It is raised by the next call, so that outcomes which came with it are kept.
                self._error = reply
            else:
                outcomes[self._busy.pop(connection)] = reply
        return outcomes

    def close(self) -> None:
        for connection in self._connections:
            connection.close()
        for process in self._processes:
            process.wait()


def pack(function: Function, instances: Sequence[Any], folder: str | None) -> PackedFunction:
    """A function and its instances in a form that worker processes can load."""
    return PackedFunction(_pickled((function, list(instances))), folder)


def _pickled(thing: object) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(thing))
    except Exception as error:
        raise SpecError(
            f"The target or an instance cannot be sent to a worker process ({error}). Open such "
            "things inside the target, or use one worker and no limits."
        ) from None
