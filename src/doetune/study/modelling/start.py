"""`model`: checking the request for a model study, and running it."""

import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any

from doetune.errors import SpecError
from doetune.execution.command import Command
from doetune.execution.function import Function
from doetune.execution.generator import GeneratorCommand
from doetune.goals import Goal, check_goals, goal_to_json
from doetune.space import Space
from doetune.store.database import store_file
from doetune.store.record import Instance
from doetune.study.identity import command_files, describe_function, file_digest, instance_digest
from doetune.study.instances import describe_instances
from doetune.study.modelling.factors import joined
from doetune.study.modelling.layout import usual_budget
from doetune.study.modelling.model import Model
from doetune.study.modelling.options import Options
from doetune.study.modelling.overlay import Limits, check_limits
from doetune.study.modelling.sources import Generator, table_instances
from doetune.study.plan import Plan, Workers, check_workers, make_plan, read_budget
from doetune.study.session import run_plan


def model(
    target: Function,
    space: Space,
    features: Space,
    instances: Any,
    *,
    goals: Mapping[str, Goal] | None = None,
    design: str = "optimal",
    budget: int | None = None,
    seed: int = 1,
    test_instances: Any = None,
    limits: Limits | None = None,
    replicates: int | None = None,
    screen: bool = False,
    confirmation: int | None = None,
    repeats: int = 3,
    runs_per_instance: int | None = None,
    workers: Workers = 1,
    cores: int | None = None,
    timeout: float | str | None = None,
    memory_limit: str | None = None,
    store: str | os.PathLike[str] | None = None,
    keep_runs: bool = False,
    progress: bool | None = None,
) -> Model:
    """Model each response in the parameters and the instances' features, and confirm the models.

    Parameters
    ----------
    features
        What describes an instance, such as its size.
    instances
        A generator ``(features, seed) -> instance``, or a table with a column `instance` and one
        for each feature.
    goals
        By response. Without them, every response is minimised.
    design
        ``"optimal"`` for the budget, or the paper's composite: ``"ccd"``, which reaches as far out
        as `limits` on the factors allow, or ``"face-centred"``.
    budget
        Calls of the target, confirmation included. By default what the design usually takes.
    test_instances
        A table of real instances, on which the models are also confirmed.
    limits
        By response, the pair (low, high) that the report's overlay shows; None is no limit.
    replicates
        Of a composite design; by default 3, or as many as the budget holds.
    screen
        Whether a quarter of the budget first drops the factors that move no response.
    confirmation, repeats
        The runs that confirm the models, and how many of them each random setting gets.
    runs_per_instance
        How many runs of the design share a generated instance.

    The other arguments are those of `tune`.
    """
    options = Options(design, replicates, screen, confirmation, repeats, runs_per_instance)
    plan = make_model_plan(
        target,
        space,
        features,
        instances,
        options,
        goals=goals,
        budget=budget,
        seed=seed,
        test_instances=test_instances,
        limits=limits,
        workers=workers,
        cores=cores,
        timeout=timeout,
        memory_limit=memory_limit,
    )
    path = None if store is None else store_file(store)
    return Model(run_plan(plan, path, progress=progress, keep_runs=keep_runs))


def make_model_plan(
    target: Function | Command,
    space: Space,
    features: Space,
    instances: Any,
    options: Options,
    *,
    goals: Mapping[str, Goal] | None,
    budget: int | str | None,
    test_instances: Any = None,
    limits: Limits | None = None,
    **running: Any,
) -> Plan:
    """Check the arguments of `model`, before any run is spent."""
    if not isinstance(features, Space):
        raise SpecError(f"features must be a dt.Space, not a {type(features).__name__}. Wrap it.")
    goals, limits = {} if goals is None else check_goals(goals), check_limits(limits or {})
    plan = make_plan(target, space, [None], budget=1, **running)
    check_workers(plan.workers, [*goals, *limits])
    factors, setup = joined(space, features), plan.setup
    allowance = read_budget(
        usual_budget(factors, options, setup.seed) if budget is None else budget
    )
    if allowance.forecast:
        raise SpecError(f"A design needs its size, so budget must be in runs, not {budget!r}.")
    test: list[Any] = []
    described: list[Any] = []
    known: list[Any]
    if test_instances is not None:
        test, described = table_instances(test_instances, features, "test_instances")
    if callable(instances):
        train, known = [None], [None]
    else:
        train, known = table_instances(instances, features, "instances")
        if len(train) < 2:
            raise SpecError("instances must hold at least two, to tell how they differ. Add some.")
    held_out = not callable(instances) and options.confirmation != 0
    records = describe_instances(train, test, plan.folder, held_out, setup.seed)
    records = [
        replace(each, features=own) for each, own in zip(records, known + described, strict=False)
    ]
    if callable(instances):
        records[0] = Instance("the generator", _version(instances), "train")
    usual = asdict(Options())
    setup = replace(
        setup,
        objective=replace(setup.objective, response=next(iter(goals), None), several=True),
        instances=records,
        strategy={
            "name": "model",
            "options": {key: own for key, own in asdict(options).items() if own != usual[key]},
        },
        model={
            "features": features.to_json(),
            "goals": {name: goal_to_json(goal) for name, goal in goals.items()},
            "limits": limits,
        },
    )
    generate = Generator(instances) if callable(instances) else None
    return replace(plan, setup=setup, instances=train + test, budget=allowance, generate=generate)


def _version(generator: Callable[..., Any]) -> str:
    """What ties the study to the generator. A command is told it, to keep its files apart."""
    if not isinstance(generator, GeneratorCommand):
        return str(describe_function(generator)["source"])
    files = command_files(generator.command).values()
    generator.version = instance_digest([generator.command.words, *map(file_digest, files)], None)
    return generator.version
