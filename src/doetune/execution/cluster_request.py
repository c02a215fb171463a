"""Where a study's runs go when they leave this process tree: a Dask cluster, given or to start."""

import logging
import shlex
import sys
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any
lazy import asyncio

from platformdirs import user_cache_path
lazy import dask_jobqueue
lazy from distributed import Client, LocalCluster

from doetune.checks import whole
from doetune.errors import ClusterError, SpecError, suggest
lazy from doetune.execution import tls

QUEUES = {"slurm": "SLURMCluster", "pbs": "PBSCluster", "sge": "SGECluster"}
MAX_JOBS = 10_000
# The seconds that submitting them may take.
SUBMISSION = 1800
# Dask serves health and metrics pages even without a dashboard. They stay on this host.
_PAGES = "127.0.0.1:0"
_EXAMPLE = '"tcp://host:8786", or "slurm jobs=4 cores=8 memory=16GB"'


@dataclass(frozen=True)
class ClusterRequest:
    """The user's `client`, a scheduler's `address`, or `jobs` of a `kind` to start."""

    client: Any = None
    address: str | None = None
    kind: str | None = None
    jobs: int = 1
    options: dict[str, Any] = field(default_factory=dict)

    def connect(self, cleanup: ExitStack) -> Any:
        """A `distributed.Client`. `cleanup` ends whatever was started for it."""
        if self.client is not None:
            return self.client
        try:
            if self.address is None:
                place = {"address": self._start(cleanup)}
            else:
                place = {
                    "scheduler_file" if self.address.endswith(".json") else "address": self.address
                }
            client: Any = Client(**place, set_as_default=False)  # type: ignore[no-untyped-call]
        except Exception as error:
            what = (
                f"reach the scheduler {self.address}" if self.address else f"start {self.kind} jobs"
            )
            raise ClusterError(
                f"Cannot {what}: {error.__cause__ or error}\nCheck the cluster's settings, and "
                "run the same command again."
            ) from None
        cleanup.callback(_quiet("distributed.client")(client.close), timeout=5)
        return client

    def _start(self, cleanup: ExitStack) -> Any:
        if self.kind == "local":
            local: Any = LocalCluster(  # type: ignore[no-untyped-call]
                n_workers=self.jobs,
                threads_per_worker=self.options.get("cores", 1),
                host="127.0.0.1",
                dashboard_address=_PAGES,
                worker_dashboard_address=_PAGES,
                scheduler_kwargs={"dashboard": False},
            )
            cleanup.callback(local.close)
            return local
        cluster = self.queue()
        cleanup.callback(cluster.close)

        async def submitted() -> None:
            while len(cluster.workers) < self.jobs:
                await asyncio.sleep(0.05)
            await asyncio.gather(*cluster.workers.values())

        # Waiting for the first submissions shows their errors, which `adapt` would only log.
        with _quiet("tornado.application"):
            cluster.scale(jobs=self.jobs)
            cluster.sync(submitted, callback_timeout=SUBMISSION)
        cluster.adapt(minimum_jobs=self.jobs, maximum_jobs=self.jobs)
        return cluster

    def queue(self) -> Any:
        """The dask-jobqueue cluster, with no job yet.

        Its scheduler must listen on the network, and runs what it is sent, so it demands TLS.
        """
        options = {"processes": 1, "security": True, "job_name": "doetune"} | self.options
        if "shared_temp_directory" not in options:
            # The workers read their keys from here, and home folders are mostly shared with them.
            options["shared_temp_directory"] = str(user_cache_path("doetune", ensure_exists=True))
        pages = {"dashboard_address": _PAGES, "dashboard": False}
        options["scheduler_options"] = pages | self.options.get("scheduler_options", {})
        quiet = ["--no-dashboard", "--dashboard-address", _PAGES, "--preload", tls.__name__]
        tls.dask_setup()
        options["worker_extra_args"] = [*quiet, *self.options.get("worker_extra_args", [])]
        return getattr(dask_jobqueue, QUEUES[self.kind or ""])(**options)


@contextmanager
def _quiet(name: str) -> Iterator[None]:
    """Dask logs tracebacks of a lost scheduler or a refused job, which would bury our message."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


def cluster_request(workers: object) -> ClusterRequest | None:
    """The cluster that `workers` stands for, or None if it should be a number."""
    dask = sys.modules.get("distributed")
    if dask and isinstance(workers, dask.Client):
        if workers.asynchronous or workers.status != "running":
            raise SpecError("workers: The client is closed or asynchronous. Give an ordinary one.")
        return ClusterRequest(client=workers)
    if isinstance(workers, str) and not workers.strip().isdecimal():
        workers = _settings(workers)
    if not isinstance(workers, Mapping):
        return None
    options = dict(workers)
    address, kind, jobs = (options.pop(key, None) for key in ("address", "kind", "jobs"))
    if not (isinstance(address, str) and len(workers) == 1) and (address or not kind):
        raise SpecError(
            'cluster: Give only address = "tcp://host:8786", or a kind and its settings.'
        )
    if kind and kind not in (kinds := [*QUEUES, "local"]):
        raise SpecError(f"cluster: The kind {kind!r} is unknown. {suggest(kind, kinds)}")
    jobs = whole(1 if jobs is None else jobs, "cluster: jobs", least=1)
    if jobs > MAX_JOBS:
        raise SpecError(f"cluster: jobs is {jobs:,}. Use at most {MAX_JOBS:,}.")
    if "cores" in options:
        whole(options["cores"], "cluster: cores", least=1)
    for key in options.keys() - {"cores"} if kind == "local" else ():
        raise SpecError(f"cluster: A local one takes jobs and cores. Remove {key}.")
    if not all(
        map(find_spec, ["distributed", *["dask_jobqueue", "cryptography"] * (kind in QUEUES)])
    ):
        raise SpecError(
            'A cluster needs Dask. Install it with: pip install ".[cluster]", in its folder.'
        )
    return ClusterRequest(None, address, kind, jobs, options)


def _settings(text: str) -> dict[str, Any]:
    """An address, or a kind followed by ``key=value`` words."""
    try:
        first, *words = shlex.split(text)
    except ValueError:
        raise SpecError(f"The cluster {text!r} cannot be read. Write {_EXAMPLE}.") from None
    if not words and (":" in first or first.endswith(".json")):
        return {"address": first}
    settings: dict[str, Any] = {"kind": first.lower()}
    for word in words:
        key, sign, value = word.partition("=")
        if not sign:
            raise SpecError(f"In the cluster's settings, {word!r} is not key=value: {_EXAMPLE}.")
        settings[key] = value
        with suppress(ValueError, RecursionError):
            # A wall time such as 02:00:00 stays a text, although TOML has times too.
            if isinstance(plain := tomllib.loads(f"v = {value}")["v"], int | list | dict):
                settings[key] = plain
    return settings
