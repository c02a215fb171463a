"""The warden: a small process that makes one worker's runs and outlives none of them.

It starts the target, reads its output, and enforces the limits from outside, which works even when
the target is stuck in native code. When the connection to the study closes, for whatever reason,
it kills all that it started.
"""

import os
import resource
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from doetune.errors import TargetError
from doetune.execution import processes
from doetune.execution.command import PARAMS_FILE, Command
from doetune.execution.executors import Limits
from doetune.execution.function import PackedFunction
from doetune.execution.output import Stream, UnreadableError, tail
from doetune.runs import TIME_RESPONSES, Config, Outcome, Status, joined

MAX_OUTPUT = 2**29
MEMORY_POLL = 0.05
SIGNAL_SPREAD = 0.5
_ENDINGS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
_THREAD_COUNTS = [f"{each}_NUM_THREADS" for each in ("OMP", "OPENBLAS", "MKL", "NUMBA")]

# The settings, the instance, the seed, the scratch folder and the cap.
type Call = tuple[Config, str, int, str, float | None]


class Child:
    """A running target process, and the readers of its output."""

    def __init__(self, process: subprocess.Popen[bytes], streams: tuple[Stream, Stream]) -> None:
        assert process.stdout is not None
        assert process.stderr is not None
        self.process = process
        self.pipes = [process.stdout, process.stderr]
        self.open = [0, 1]
        self.streams = streams
        self.peak = 0
        # A child's peak includes the copy of this process that it began as.
        self.inherited = processes.own_memory()
        for pipe in self.pipes:
            os.set_blocking(pipe.fileno(), False)

    def read(self, rounds: int) -> None:
        """Take in what has been printed, up to `rounds` blocks from each pipe."""
        for which in list(self.open):
            with suppress(BlockingIOError):
                for _ in range(rounds):
                    if not (data := os.read(self.pipes[which].fileno(), 2**16)):
                        self.open.remove(which)
                        break
                    self.streams[which].feed(data)

    def has_ended(self) -> bool:
        while self.process.returncode is None:
            pid, status, usage = os.wait4(-1, os.WNOHANG)
            if not pid:
                return False
            if pid == self.process.pid:
                self.process.returncode = os.waitstatus_to_exitcode(status)
                self.peak = processes.peak_bytes(usage.ru_maxrss)
        return True

    def output(self) -> str:
        self.read(rounds=32)
        for stream in self.streams:
            stream.scan()
        return tail(*self.streams)

    def end(self) -> str:
        """Kill whatever is left of it, and give the end of its output."""
        processes.kill_descendants(self.process.pid)
        if self.process.returncode is None:
            self.process.returncode = -signal.SIGKILL
        output = self.output()
        for pipe in self.pipes:
            pipe.close()
        self.open = []
        return output

    def describe_exit(self, who: str = "The target") -> str:
        code = self.process.returncode
        if code < 0:
            return f"{who} was ended by signal {-code} ({signal.strsignal(-code)})."
        return f"{who} exited with code {code}."


class Warden:
    def __init__(self, study: Connection) -> None:
        self.study = study
        self.target: Command | PackedFunction
        self.limits: Limits
        self.goal: str | None
        self.target, self.limits, self.goal = study.recv()
        if self.limits.cores:
            os.environ.update(dict.fromkeys(_THREAD_COUNTS, str(self.limits.cores)))
        self.worker: tuple[Child, Connection] | None = None
        self.loading, self.lifeline = 0.0, processes.Lifeline()
        # A child's end arrives as a signal, which wakes the wait below through this pipe.
        self.wakeup, write = os.pipe()
        os.set_blocking(write, False)
        signal.set_wakeup_fd(write, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def watch(
        self,
        child: Child,
        limits: Limits,
        reply: Connection | None = None,
        cap: float | None = None,
    ) -> Status:
        """Wait until the child ends, replies, breaks a limit or reaches its cap."""
        start = measured = time.monotonic()
        cpu = self.goal == "cpu_seconds"
        earlier = processes.descendants_cpu() if cap and cpu and reply else 0.0
        while not child.has_ended():
            now = time.monotonic()
            pause = MEMORY_POLL if limits.memory else 60.0
            if limits.timeout:
                if now - start >= limits.timeout:
                    return "timeout"
                pause = min(pause, start + limits.timeout - now)
            if cap:
                spent = now - start
                if cpu and spent >= cap:
                    spent = processes.descendants_cpu() - earlier
                if spent >= cap:
                    return "capped"
                pause = min(pause, max(cap - spent, 0.002))
            if limits.memory and now - measured >= MEMORY_POLL:
                measured = now
                if processes.descendants_memory() > limits.memory:
                    return "memory"
            if sum(stream.size for stream in child.streams) > MAX_OUTPUT:
                return "flood"
            sources: list[Any] = [self.study, self.wakeup, *(child.pipes[at] for at in child.open)]
            ready = wait([*sources, reply] if reply else sources, pause)
            if self.study in ready:
                raise EOFError
            if self.wakeup in ready:
                os.read(self.wakeup, 4096)
            if reply in ready:
                break
            child.read(rounds=4)
        return "ok"

    def breach(self, status: Status, child: Child) -> tuple[Status, str] | None:
        """The limit that a run broke, and a sentence on it."""
        memory = self.limits.memory
        if status == "timeout":
            return status, f"The run was stopped at the timeout of {self.limits.timeout:g} s."
        if status == "capped":
            return status, "The run was cut off, since it had taken far longer than good ones."
        if status == "flood":
            return status, f"The run was stopped after {MAX_OUTPUT >> 20} MB of output."
        if memory and (status == "memory" or child.peak > max(memory, child.inherited)):
            return "memory", f"The run passed the memory limit of {memory / 2**20:.0f} MB."
        return None

    def run_command(
        self, command: Command, config: Config, instance: str, seed: int, cap: float | None
    ) -> Outcome:
        with ExitStack() as cleanup:
            scratch = ""
            if command.needs_scratch:
                folder = TemporaryDirectory(prefix="doetune-", ignore_cleanup_errors=True)
                scratch = cleanup.enter_context(folder)
            if "params_file" in command.placeholders:
                text = "".join(f"{line}\n" for line in command.params_lines(config))
                Path(scratch, PARAMS_FILE).write_text(text, encoding="utf-8")
            call = config, instance, seed, scratch, cap
            for _ in range(1 + command.retries):
                outcome = self.run_and_read(command, call)
                if outcome.status not in ("crashed", "invalid"):
                    break
            if outcome.ok and command.checker:
                verdict, child = self.run_program(command.sequel(command.checker), call, None)
                if not verdict.ok or child.process.returncode:
                    why = verdict.message or child.describe_exit("It")
                    message = f"The checker did not accept the answer. {why}"
                    return Outcome("wrong", outcome.responses, message, verdict.output)
            return outcome

    def run_and_read(self, command: Command, call: Call) -> Outcome:
        wrapper, cap = command.wrapper, call[-1]
        # A wrapper is told its cap, and reports its own time.
        outcome, child = self.run_program(
            command, call, None if wrapper and wrapper.capping else cap
        )
        times, earlier, who = outcome.responses, None, "The target"
        if outcome.ok and command.evaluator and not child.process.returncode:
            earlier, who = child.streams[0].end, "The evaluator"
            outcome, child = self.run_program(command.sequel(command.evaluator), call, None)
        if not outcome.ok:
            return outcome
        if child.process.returncode not in command.exit_codes:
            hint = f" The good codes are exit_codes = {command.exit_codes}." * (not wrapper)
            return replace(outcome, status="crashed", message=child.describe_exit(who) + hint)
        try:
            if wrapper:
                status, own, message = wrapper.read(child.streams, self.goal or "", cap, earlier)
                return Outcome(status, times | own, message, outcome.output)
            own = command.read(*child.streams, self.goal)
            return replace(outcome, responses=joined(times, own, self.goal))
        except UnreadableError as error:
            return replace(outcome, status="invalid", message=str(error))

    def run_program(self, command: Command, call: Call, cap: float | None) -> tuple[Outcome, Child]:
        """The outcome is good if no limit was broken, and holds the times alone."""
        clock = _Clock()
        process = subprocess.Popen(
            command.arguments(*call),
            cwd=command.folder,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            pass_fds=[self.lifeline.handle],
            **_PIPED,
        )
        self.lifeline.tie(process.pid)
        child = Child(process, (command.stream(), command.stream()))
        try:
            status = self.watch(child, self.limits, None, cap)
            clock.stop()
        finally:
            output = child.end()
        status, message = self.breach(status, child) or ("ok", "")
        _await_own_end(child)
        return Outcome(status, clock.times(), message, output), child

    def start_worker(self) -> tuple[Child, Connection]:
        """A process that has loaded the function. Loading does not count against any run."""
        start = time.monotonic()
        process, connection = processes.start_helper(
            "doetune.execution.function", self.lifeline.handle, **_PIPED
        )
        self.lifeline.tie(process.pid)
        child = Child(process, (Stream(), Stream()))
        with suppress(OSError):
            connection.send((self.target, self.goal))
        self.watch(child, Limits(), connection)
        if not _receive(connection):
            raise TargetError(
                f"A worker could not load the target and its instances:\n{child.end()}\n"
                "Define them in a module that can be imported, or use one worker and no limits."
            )
        self.loading = time.monotonic() - start
        return child, connection

    def run_function(
        self, config: Config, instance: int | bytes, seed: int, cap: float | None
    ) -> Outcome:
        child, connection = self.worker = self.worker or self.start_worker()
        child.streams, clock = (Stream(), Stream()), _Clock()
        with suppress(OSError):
            connection.send((config, instance, seed))
        # Cutting a run off costs a new worker, which is not worth it for a shorter run.
        status = self.watch(child, self.limits, connection, cap and max(cap, self.loading))
        clock.stop()
        outcome: Outcome | None = None
        if status == "ok" and (received := _receive(connection)):
            outcome, maxrss = received[0]
            child.peak = processes.peak_bytes(maxrss)
        elif status == "ok":
            status = self.watch(child, self.limits)
        broken = self.breach(status, child)
        if outcome and not broken:
            return replace(outcome, output=f"{child.output()}\n{outcome.output}".strip())
        self.worker, output = None, child.end()
        connection.close()
        _await_own_end(child)
        status, message = broken or ("crashed", child.describe_exit())
        return Outcome(status, {"wall_seconds": clock.times()["wall_seconds"]}, message, output)

    def run(
        self, config: Config, instance: Any, seed: int, cap: float | None
    ) -> Outcome | TargetError:
        try:
            if isinstance(self.target, Command):
                return self.run_command(self.target, config, instance, seed, cap)
            return self.run_function(config, instance, seed, cap)
        except (OSError, ValueError) as error:
            return TargetError(
                f"The target could not be started: {error}. Check that the program exists and may "
                "be executed, and that a script begins with a #! line and has Unix line ends."
            )
        except TargetError as error:
            return error


_PIPED: dict[str, Any] = {
    "stdout": subprocess.PIPE,
    "stderr": subprocess.PIPE,
}


class _Clock:
    """Wall time until `stop`, and the CPU time of the descendants that have been reaped since."""

    def __init__(self) -> None:
        self._cpu = self._reaped()
        self._start = self._stop = time.perf_counter()

    @staticmethod
    def _reaped() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def stop(self) -> None:
        self._stop = time.perf_counter()

    def times(self) -> dict[str, float]:
        spent = self._stop - self._start, self._reaped() - self._cpu
        return dict(zip(TIME_RESPONSES, spent, strict=True))


def _await_own_end(child: Child) -> None:
    """A batch system signals all of a job's processes in turn, which is no fault of the run."""
    if any(child.process.returncode in (-each, 128 + each) for each in _ENDINGS):
        time.sleep(SIGNAL_SPREAD)


def _receive(connection: Connection) -> list[Any]:
    """A list of the waiting message, or an empty one if the sender died."""
    with suppress(EOFError, OSError):
        if connection.poll():
            return [connection.recv()]
    return []


def serve(study: Connection) -> None:
    """Make the runs that arrive, until the study is gone."""
    processes.adopt_orphans()
    for ending in _ENDINGS:
        signal.signal(ending, lambda *_: sys.exit())
    with suppress(EOFError, OSError):
        warden, host = Warden(study), socket.gethostname()
        try:
            while True:
                reply = warden.run(*study.recv())
                study.send(replace(reply, host=host) if isinstance(reply, Outcome) else reply)
        finally:
            processes.kill_descendants(warden.worker[0].process.pid if warden.worker else None)
