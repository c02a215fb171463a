"""Runs on a Dask cluster, each under a warden on its worker.

A task is tied to one worker. Dask would otherwise move a lost one by itself, and we could not tell
a run that kills its workers from those that merely shared them.
"""

import math
import pickle
import queue
import sys
import time
import weakref
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from distributed import get_worker

from doetune.errors import ClusterError, DoetuneError, TargetError
from doetune.execution.cluster_request import ClusterRequest
from doetune.execution.executors import Calls, Losses, Message, Post, close_all
from doetune.runs import Outcome, Proposal

# Seconds between looks at the list of workers, and the longest wait for the scheduler or a result.
CENSUS, PATIENCE = 1.0, 10.0
_CANCELLATION_POLL = 0.2


class Site:
    """A study's idle wardens on one worker. They end when Dask lets go of this object."""

    def __init__(self, brief: bytes) -> None:
        self._brief = brief
        self._idle: list[Post] = []
        weakref.finalize(self, close_all, self._idle)

    def __reduce__(self) -> tuple[Any, ...]:
        return Site, (self._brief,)

    def run(self, message: Message) -> Outcome | TargetError | None:
        """None if the warden was lost, or if the study no longer wants the run."""
        worker, reply = get_worker(), None
        try:
            post = self._idle.pop()
        except IndexError:
            post = Post(pickle.loads(self._brief))
        post.send(message)
        while not (ready := post.connection.poll(_CANCELLATION_POLL)):
            task = worker.state.tasks.get(worker.get_current_task())
            if task is None or task.state == "cancelled" or worker.status.name.startswith("clos"):
                break
        if ready and (reply := post.receive()):
            self._idle.append(post)
        else:
            post.close()
        return reply


class Cluster:
    """An executor with as many workers as the cluster has room for just now. It connects late."""

    def __init__(self, request: ClusterRequest, calls: Calls) -> None:
        self._request, self._calls = request, calls
        self._cleanup = ExitStack()
        self._client: Any = None
        self._slots: dict[str, int] = {}
        self._sites: dict[str, Any] = {}
        self._waiting: dict[int, Message] = {}
        self._running: dict[int, tuple[str, Any, Message]] = {}
        self._done: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()
        self._outcomes: dict[int, Outcome] = {}
        self._error: DoetuneError | None = None
        self._losses = Losses()
        self._counted = -math.inf
        self._deserted: float | None = None

    @property
    def workers(self) -> int:
        """Never 0, so that a run can wait here for the first worker."""
        # Once closed, only a run is reason to start jobs again.
        if self._counted == -math.inf:
            self._connect()
        return max(sum(self._slots.values()), 1)

    def _connect(self) -> None:
        if self._client is None:
            self._client = self._request.connect(self._cleanup)
            self._take_census()

    def submit(self, number: int, proposal: Proposal) -> None:
        self._waiting[number] = self._calls.message(proposal)
        self._connect()
        self._dispatch()

    def collect(self, timeout: float) -> dict[int, Outcome]:
        if self._error:
            raise self._error
        try:
            with suppress(queue.Empty):
                self._receive(*self._done.get(timeout=min(timeout, CENSUS)))
                while True:
                    self._receive(*self._done.get_nowait())
            if time.monotonic() > self._counted + CENSUS:
                self._take_census()
            self._dispatch()
        except DoetuneError as error:
            # It is raised by the next call, so that outcomes which came with it are kept.
            self._error = error
        outcomes, self._outcomes = self._outcomes, {}
        return outcomes

    def close(self) -> None:
        # The cluster may be gone, and whatever brought us here matters more than that.
        with suppress(Exception):
            for future in [*(each[1] for each in self._running.values()), *self._sites.values()]:
                future.release()
        for held in (self._running, self._sites, self._waiting):
            held.clear()
        with suppress(Exception):
            self._cleanup.close()
        self._client = None

    def _ask(self, call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        try:
            if self._client.status == "running":
                return call(*arguments, **options)
            cause = f"the client is {self._client.status}"
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
        raise ClusterError(
            f"The connection to the Dask scheduler is lost ({cause}). The finished runs are kept, "
            "and no setting is blamed. Bring it back, and run the same command to go on."
        )

    def _take_census(self) -> None:
        client, cores = self._client, self._calls.limits.cores or 1
        threads = self._ask(lambda: client.nthreads(callback_timeout=PATIENCE))
        self._counted = now = time.monotonic()
        self._slots = {address: count // cores for address, count in threads.items()}
        if threads and not any(self._slots.values()):
            raise ClusterError(
                f"A run takes {cores} cores, and no worker has more than {max(threads.values())} "
                "threads. Lower cores, or start larger workers."
            )
        for number in [n for n, (address, *_) in self._running.items() if address not in threads]:
            self._lose(number)
        self._sites = {address: site for address, site in self._sites.items() if address in threads}
        self._deserted = None if threads else self._deserted or now
        if self._deserted and now > self._deserted + PATIENCE:
            print("The cluster has no workers. Waiting for some.", file=sys.stderr, flush=True)
            self._deserted = math.inf

    def _dispatch(self) -> None:
        """A run on trial gets a worker to itself, so that it alone can be to blame."""
        load = Counter(address for address, *_ in self._running.values())
        on_trial = self._losses.on_trial
        taken = {self._running[number][0] for number in self._running if on_trial(number)}
        for number in sorted(self._waiting, key=lambda each: (not on_trial(each), each)):
            free = [each for each, room in self._slots.items() if room > load[each]]
            if not (free := [each for each in free if each not in taken]):
                break
            address = min(free, key=lambda each: load[each] / self._slots[each])
            if on_trial(number):
                taken.add(address)
                if load[address]:
                    continue
            load[address] += 1
            self._start(number, address)

    def _start(self, number: int, address: str) -> None:
        pinned = {"workers": [address], "pure": False}
        if address not in self._sites:
            brief = pickle.dumps(self._calls.brief)
            self._sites[address] = self._ask(self._client.submit, Site, brief, **pinned)
        message = self._waiting[number]
        future = self._ask(self._client.submit, Site.run, self._sites[address], message, **pinned)
        self._running[number] = address, future, self._waiting.pop(number)
        future.add_done_callback(lambda done: self._done.put((number, done)))

    def _receive(self, number: int, future: Any) -> None:
        if number not in self._running or self._running[number][1].key != future.key:
            return
        if (
            future.status == "error"
            and type(error := future.exception()).__name__ != "KilledWorker"
        ):
            raise ClusterError(
                f"A Dask worker could not start a run: {type(error).__name__}: {error}. The "
                "scheduler and every worker need this release of doetune, and the same Python."
            )
        reply = None
        # The worker may have died with the result.
        with suppress(Exception):
            reply = future.result(timeout=PATIENCE)
        if isinstance(reply, TargetError):
            raise reply
        if reply is None:
            # Its worker may be on the way out, and must not get the run again.
            self._slots.pop(self._running[number][0], None)
            self._counted = time.monotonic()
            self._lose(number)
        else:
            del self._running[number]
            self._outcomes[number] = reply
            self._losses.forget(number)

    def _lose(self, number: int) -> None:
        _, future, message = self._running.pop(number)
        future.release()
        if failure := self._losses.count(number):
            self._outcomes[number] = failure
        else:
            self._waiting[number] = message
