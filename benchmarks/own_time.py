"""A tuner's own CPU time and memory: `adaptive` beside the peers as they come, and at scale."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

import numpy as np
from algorithms import NAMES, TRAIN, scenario
from harness import options, run_cases
from scenarios import bowl, wide

import doetune as dt

CASES = [
    *[("bowl", "adaptive", runs) for runs in (250, 1000, 5000, 20_000)],
    *[
        (name, tuner, 1000)
        for name in ("annealing", "sgd", "highs")
        for tuner in ("adaptive", "gp")
    ],
    *[("wide", "adaptive", runs) for runs in (1000, 20_000)],
    ("annealing", "smac3", 1000),
]


def timed(name, tuner, runs, seed):
    """For doetune, the store and the effects are included. Imports are not."""
    if name in NAMES:
        space, cost, planted = scenario(name).space, scenario(name).cost, None
    else:
        planted = {"bowl": bowl, "wide": wide}[name](np.random.default_rng(seed))
        space, cost = planted.space, planted.target
    in_target = 0.0

    def target(*call):
        nonlocal in_target
        in_target -= time.process_time()
        response = cost(*call)
        in_target += time.process_time()
        return response

    def study(budget):
        if tuner != "adaptive":
            module = import_module(f"tuners.{tuner}")
            return next(module.tune(space, list(TRAIN), target, [budget], seed))[1]
        result = dt.tune(target, space, TRAIN, budget=budget, seed=seed, progress=False)
        assert len(result.effects) == len(space)
        return result.best

    study(10)
    start = time.process_time() - in_target
    best = study(runs)
    row = {"CPU ms a run": 1000 * (time.process_time() - in_target - start) / runs}
    row["MB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    if planted:
        drawn = space.decode(space.sample(1000, np.random.default_rng(0)))
        row["regret"] = 100 * planted.truth(best) / np.median(list(map(planted.truth, drawn)))
    return row


def measure(**case):
    """In a process of its own, whose peak memory is this study's."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(timed, **case).result()


if __name__ == "__main__":
    chosen = options(__doc__, seeds=1)
    cases = [
        {"name": name, "tuner": tuner, "runs": runs, "seed": seed}
        for name, tuner, runs in CASES
        for seed in range(1, chosen.seeds + 1)
        if not chosen.only or name in chosen.only
    ]
    rows = run_cases("own_time", measure, cases, chosen.workers).drop(columns="seed")
    print(rows.groupby(["name", "tuner", "runs"], sort=False).median().round(2).to_string())
