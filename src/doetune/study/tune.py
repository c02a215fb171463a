"""The two ways to a result: run a study, or load a stored one."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from doetune.execution.function import Function
from doetune.goals import Goal
from doetune.objective import Aggregate
from doetune.space import Space
from doetune.store.database import read, store_file
from doetune.store.record import Record
from doetune.strategies.base import Strategy
from doetune.study.answers import Check
from doetune.study.deviation import BestKnown
from doetune.study.plan import Allowance, Workers, make_plan
from doetune.study.result import Result
from doetune.study.session import run_plan
from doetune.study.warm_start import Start
lazy from doetune.study.modelling.model import Model


def tune(
    target: Function,
    space: Space,
    instances: Iterable[Any],
    *,
    budget: Allowance,
    seed: int = 1,
    test_instances: Iterable[Any] | None = None,
    strategy: str | Strategy = "adaptive",
    goals: Mapping[str, Goal] | None = None,
    aggregate: Aggregate = "mean",
    shift: float | None = None,
    failure_cost: float | None = None,
    best_known: BestKnown | None = None,
    check: Check | None = None,
    start: Start | None = None,
    deterministic: bool = False,
    workers: Workers = 1,
    cores: int | None = None,
    timeout: float | str | None = None,
    memory_limit: str | None = None,
    store: str | os.PathLike[str] | None = None,
    keep_runs: bool = False,
    progress: bool | None = None,
) -> Result:
    """Find good settings for `target`, and test them against the default on fresh runs.

    Parameters
    ----------
    target
        ``target(config, instance, seed)`` returns a number, or a dict of named responses.
    instances
        Any objects. Each run gets one.
    budget
        Calls of the target, validation included, or a time such as ``"2h"``. A dict gives
        any of ``runs``, ``time`` and ``target_time``, the runs' own time; the first reached holds.
    test_instances
        Instances on which the gain is measured, and which the search never sees.
    strategy
        ``"adaptive"``, ``"random"``, ``"paramils"``, ``"rcs"``, ``"three-phase-paramils"``,
        ``"three-phase-rcs"``, ``"three-phase-rsm"``, ``"screening"``, ``"exploration"``, or an
        object with options.
    goals
        The response to tune and its direction, as in ``{"score": Maximize()}``. Several are
        balanced by desirability.
    aggregate, shift
        ``"mean"``, ``"relative"`` (instances of unlike scale weigh the same), ``"median"``, or
        ``"geometric"`` for the shifted geometric mean, whose shift is 10 by default.
    failure_cost
        The response that a failed run counts as.
    best_known
        The best known response of each instance, by its name: a dict, or a table of names and
        values. The percent deviation from it is then tuned.
    check
        `Optima` that each run's answer must match, or ``check(config, instance, responses)``, which
        says whether it is right.
    start
        Settings to try first: a dict, an earlier result or its store, or a list of such.
    deterministic
        Promises that the seed makes no difference, so that no run is spent on a repeat.
    workers
        Parallel runs: a number, a `distributed.Client`, or a cluster's address or settings. With
        one worker and no limits the target runs in this process.
    cores, timeout, memory_limit
        What one run may take: cores, seconds, and a size such as ``"2GB"``.
    store
        A file or folder that keeps the runs. The same call resumes; a larger budget goes on.
    keep_runs
        Go on with a stored study although the target's source has changed.
    progress
        Whether to show progress on standard error; by default, if that is a terminal.

    Returns
    -------
    Result
        After Ctrl-C, the result so far.
    """
    plan = make_plan(
        target,
        space,
        instances,
        budget=budget,
        seed=seed,
        test_instances=test_instances,
        strategy=strategy,
        goals=goals,
        aggregate=aggregate,
        failure_cost=failure_cost,
        shift=shift,
        best_known=best_known,
        check=check,
        start=start,
        deterministic=deterministic,
        workers=workers,
        cores=cores,
        timeout=timeout,
        memory_limit=memory_limit,
    )
    path = None if store is None else store_file(store)
    return Result(run_plan(plan, path, progress=progress, keep_runs=keep_runs))


def load(store: str | os.PathLike[str]) -> Any:
    """The `Result` or `Model` of a stored study, which may be unfinished or still running."""
    return result_of(read(store_file(store)))


def result_of(record: Record) -> Any:
    if record.setup.model is None:
        return Result(record)
    return Model(record)
