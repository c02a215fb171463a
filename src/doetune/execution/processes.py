"""Starting our own helper processes, and ending every descendant of this one."""

import ctypes
import fcntl
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

import psutil

_SET_CHILD_SUBREAPER = 36
_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None
_BOOT = """import sys
module, handle, *sys.path = sys.argv[1:]
del sys.argv[1:]
import importlib, os, multiprocessing.connection
os.set_inheritable(int(handle), False)
importlib.import_module(module).serve(multiprocessing.connection.Connection(int(handle)))"""


def start_helper(
    module: str, *inherited: int, **options: Any
) -> tuple[subprocess.Popen[bytes], Connection]:
    """Run ``module.serve(connection)`` in a fresh interpreter, in a session of its own.

    Unlike with multiprocessing, the user's main script is not run again and needs no guard.
    """
    ours, theirs = Pipe()
    with theirs:
        path = [os.path.abspath(each) for each in sys.path]
        process = subprocess.Popen(
            [sys.executable, "-u", "-c", _BOOT, module, str(theirs.fileno()), *path],
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno(), *inherited],
            start_new_session=True,
            **options,
        )
    return process, ours


def adopt_orphans() -> None:
    """On Linux, become the parent of descendants that lose theirs, so that none can slip away."""
    if _LIBC:
        _LIBC.prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


class Lifeline:
    """On Linux, has the kernel kill a process group when this process dies, even of SIGKILL.

    The group inherits `handle`, the end of a pipe that signals it when the other end closes.
    A parent-death signal would cost every run a full fork, and spare its children.
    """

    def __init__(self) -> None:
        self.handle, self._held = os.pipe()
        if sys.platform == "linux":
            fcntl.fcntl(self.handle, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(self.handle, fcntl.F_SETFL, os.O_ASYNC)

    def tie(self, group: int) -> None:
        with suppress(ProcessLookupError):
            fcntl.fcntl(self.handle, fcntl.F_SETOWN, -group)


def own_memory() -> int:
    """The resident bytes of this process."""
    return int(psutil.Process().memory_info().rss)


def descendants_memory() -> int:
    """The resident bytes of all descendants."""
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def descendants_cpu() -> float:
    """The CPU seconds of all descendants, and of those that they have reaped."""
    total = 0.0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def peak_bytes(maxrss: int) -> int:
    """`ru_maxrss` in bytes."""
    return maxrss if sys.platform == "darwin" else maxrss * 1024


def kill_descendants(group: int | None) -> None:
    """Kill and reap every descendant, those that left the process group too."""
    deadline = time.monotonic() + 10
    with suppress(ChildProcessError):
        while time.monotonic() < deadline:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    process.kill()
            time.sleep(0.001)
    # Without a subreaper, orphans are no longer descendants, but most are still in the group.
    if group and not _LIBC:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)
