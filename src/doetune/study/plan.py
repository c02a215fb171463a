"""The user's request, checked: all that is needed to start or resume a study."""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

lazy from loky import cpu_count

from doetune import checks
from doetune.errors import SpecError
from doetune.execution.cluster_request import ClusterRequest, cluster_request
from doetune.execution.command import Command
from doetune.execution.executors import Calls, Executor, Generate, InProcess, Limits, Wardens, pack
from doetune.execution.function import Function
from doetune.execution.protocols import Line, numbered
from doetune.goals import Goal
from doetune.objective import Aggregate, Objective
from doetune.space import Space
from doetune.store.record import Budget, Setup
from doetune.strategies import describe_strategy
from doetune.strategies.base import Strategy
from doetune.study.answers import Check, Checked, Judge, judge_for
from doetune.study.deviation import BestKnown, with_best_known
from doetune.study.identity import command_files, describe_function, file_digest
from doetune.study.instances import describe_instances, listed
from doetune.study.warm_start import Start, with_start
lazy from doetune.execution.cluster import Cluster

MAX_WORKERS = 256
_TIMES = ("time", "target_time")

type Allowance = int | str | Mapping[str, Any]
# A number, a `distributed.Client`, or a cluster's address or settings.
type Workers = Any


@dataclass(frozen=True)
class Plan:
    """`instances` are the objects behind `setup.instances`; `folder` is where the target runs."""

    setup: Setup
    target: Function | Command
    instances: list[Any]
    budget: Budget
    workers: int
    folder: str | None
    generate: Generate = None
    judge: Judge | None = None
    cluster: ClusterRequest | None = None

    def executor(self) -> Executor:
        return Checked(self._unchecked(), self.judge) if self.judge else self._unchecked()

    def _unchecked(self) -> Executor:
        goal = self.setup.objective.response
        limits = Limits(self.setup.objective.timeout, self.setup.memory_limit, self.setup.cores)
        if isinstance(self.target, Command):
            texts = [each if isinstance(each, Line) else str(each) for each in self.instances]
            calls = Calls(self.target, texts, goal, limits, self.generate)
        elif self.workers == 1 and limits == Limits() and not (self.folder or self.cluster):
            return InProcess(self.target, self.instances, goal, self.generate)
        else:
            packed = pack(self.target, self.instances, self.folder, portable=bool(self.cluster))
            calls = Calls(packed, self.instances, goal, limits, self.generate)
        if self.cluster is None:
            return Wardens(calls, self.workers)
        return Cluster(self.cluster, calls)


def available_cores() -> int:
    """The cores that this process may use, within its affinity and a container's quota."""
    return int(cpu_count())


def read_budget(budget: Allowance) -> Budget:
    if isinstance(budget, Mapping):
        readers = {"runs": partial(checks.whole, least=1)} | dict.fromkeys(_TIMES, checks.seconds)
        if not budget or budget.keys() - readers.keys():
            raise SpecError(f"budget takes any of {', '.join(readers)}, not {dict(budget)!r}.")
        limits: list[Any] = [
            read(budget[key], f"budget.{key}") if key in budget else None
            for key, read in readers.items()
        ]
        return Budget(*limits)
    if isinstance(budget, str) and not budget.strip().isdecimal():
        try:
            return Budget(seconds=checks.seconds(budget, "budget"))
        except SpecError:
            raise SpecError(
                f'budget must be a number of runs or a time such as "2h", not {budget!r}.'
            ) from None
    return Budget(checks.whole(int(budget) if isinstance(budget, str) else budget, "budget", 1))


def make_plan(
    target: Function | Command,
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
    folder: str | None = None,
) -> Plan:
    """Check the arguments of `tune`, before any run is spent."""
    if not isinstance(space, Space):
        raise SpecError(f"space must be a dt.Space, not a {type(space).__name__}. Wrap it in one.")
    if deterministic not in (True, False):
        raise SpecError(f"deterministic must be True or False, not {deterministic!r}.")
    limit = None if timeout is None else checks.seconds(timeout, "timeout")
    memory = None if memory_limit is None else checks.size(memory_limit, "memory_limit")
    objective = Objective.from_goals(goals, aggregate, failure_cost, limit, shift)
    seed, chosen = checks.whole(seed, "seed", least=0), describe_strategy(strategy)
    cores = None if cores is None else checks.whole(cores, "cores", least=1)
    allowance, cluster = read_budget(budget), cluster_request(workers)
    workers = 1 if cluster else check_workers(workers, objective.parts, cores)
    if objective.goals and chosen["name"] != "adaptive":
        raise SpecError('Several goals need the strategy "adaptive". Use that, or keep one goal.')
    if best_known is not None and (objective.goals or objective.target):
        raise SpecError("best_known is for one response to minimise or maximise. Remove either.")
    if isinstance(target, Command):
        described = {"command": asdict(target)}
        files = {name: file_digest(path) for name, path in command_files(target).items()}
    else:
        _check_function(target)
        described, files = describe_function(target), {}
    train = listed(instances, "instances")
    test = [] if test_instances is None else listed(test_instances, "test_instances")
    if isinstance(target, Command) and target.wrapper:
        lines = [numbered(each, place, len(train)) for place, each in enumerate(train + test)]
        train, test = lines[: len(train)], lines[len(train) :]
        objective = replace(
            objective, cutoff=target.wrapper.cutoff if target.wrapper.capping else None
        )
    records = describe_instances(train, test, folder, space.default is not None, seed)
    setup = Setup(
        space,
        objective,
        records if best_known is None else with_best_known(records, best_known),
        described,
        files,
        chosen,
        seed,
        bool(deterministic),
        memory,
        cores=cores,
    )
    judge, tie = (None, None) if check is None else judge_for(check, train + test, records)
    setup = replace(setup if start is None else with_start(setup, start), check=tie)
    return Plan(
        setup, target, train + test, allowance, workers, folder, judge=judge, cluster=cluster
    )


def check_workers(workers: int, responses: Iterable[str | None], each: int | None = None) -> int:
    """`each` is the number of cores that a run reserves."""
    workers = checks.whole(workers, "workers", least=1)
    if each and workers * each > (cores := available_cores()):
        raise SpecError(
            f"workers times cores is {workers * each}, but this process may use {cores} cores. "
            "Lower one of them, or use a cluster."
        )
    if "wall_seconds" in responses and workers > (cores := available_cores()):
        raise SpecError(
            f"workers is {workers}, but there are {cores} cores, so runs would wait for each other "
            f"and their wall times would be wrong. Use at most {cores}, or tune cpu_seconds."
        )
    if workers > MAX_WORKERS:
        raise SpecError(f"workers is {workers}; use at most {MAX_WORKERS}.")
    return workers


def _check_function(target: Function) -> None:
    form = "The target must be a function target(config, instance, seed)"
    if not callable(target):
        raise SpecError(f"{form}, not {target!r}. To tune a command, write a study file.")
    try:
        inspect.signature(target, follow_wrapped=False).bind(None, None, None)
    except TypeError as error:
        raise SpecError(f"{form}, and this one is not: {error}.") from None
    except ValueError:
        return  # A function written in C may not tell its signature.
