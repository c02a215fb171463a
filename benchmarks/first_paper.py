"""Tables 4 and 11 of Gunawan, Lau and Lindawati (2011), with our heuristics and every strategy.

DOETUNE_TEST_DATA names a folder whose data/tsplib and data/qaplib hold the libraries, each with an
optima.csv. A gap is the answer's mean percent deviation on fresh seeds.
"""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from harness import options, run_cases
from scipy.stats import t

import doetune as dt
from doetune.problems import qap_demo, tsp_demo
from doetune.problems.qaplib import read_qap
from doetune.problems.tsplib import read_tsp

CLASSES = ["tsp", "unstructured", "grid", "real-life"]
PIPELINES = ["paramils", "three-phase-paramils", "rcs", "three-phase-rcs"]
BUDGETS = dict.fromkeys([*PIPELINES, "three-phase-rsm", "random"], 500) | {"adaptive": 250}
# Seeds on each instance when an answer is judged.
REPEATS = {"train": 2, "test": 10}


def plain(matrix):
    return (matrix == matrix.T).all() and not matrix.diagonal().any()


@cache
def problem(name):
    """The heuristic's module, the instances by role, and their best known values."""
    folder = Path(os.environ["DOETUNE_TEST_DATA"], "data", "tsplib" if name == "tsp" else "qaplib")
    table, known = pd.read_csv(folder / "optima.csv"), dt.read_best_known(folder / "optima.csv")
    if name == "tsp":
        names = table.query("50 <= n <= 1100 and name != 'linhp318'").name
        instances = [read_tsp(folder / f"{each}.tsp") for each in names]
    else:
        names = [each for each in table.name[table["class"] == name] if known[each] > 0]
        instances = [read_qap(folder / f"{each}.dat") for each in names]
        instances = [each for each in instances if plain(each.flows) and plain(each.distances)]
    instances.sort(key=lambda each: (len(each), each.name))
    train = [each for at, each in enumerate(instances) if at % 3 != 2]
    return tsp_demo if name == "tsp" else qap_demo, {"train": train, "test": instances[2::3]}, known


@cache
def gap(name, role, settings):
    demo, instances, known = problem(name)
    seeds = np.random.default_rng(0).integers(1, 2**31, (len(instances[role]), REPEATS[role]))
    ratios = [
        demo.cost(dict(settings), each, seed) / known[each.name]
        for each, own in zip(instances[role], seeds.tolist(), strict=True)
        for seed in own
    ]
    return 100 * (float(np.mean(ratios)) - 1)


def measure(name, strategy, seed):
    demo, instances, known = problem(name)
    how = {"budget": BUDGETS[strategy], "seed": seed, "strategy": strategy, "best_known": known}
    result = dt.tune(
        demo.cost, demo.SPACE, instances["train"], test_instances=instances["test"], **how
    )
    return {role: gap(name, role, tuple(result.best.items())) for role in instances} | result.best


def interval(values):
    half = t.ppf(0.975, len(values) - 1) * values.std() / len(values) ** 0.5
    return f"{values.mean():.3f} ± {half:.3f}"


if __name__ == "__main__":
    chosen = options(__doc__, seeds=20)
    cases = [
        {"name": name, "strategy": strategy, "seed": seed}
        for name in chosen.only or CLASSES
        for seed in range(1, chosen.seeds + 1)
        for strategy in BUDGETS
    ]
    rows = run_cases("first-paper", measure, cases, chosen.workers)
    for name, own in rows.groupby("name", sort=False):
        print(f"\n{name}:", {role: len(each) for role, each in problem(name)[1].items()})
        print(own.groupby("strategy", sort=False)[["train", "test"]].agg(interval).to_string())
        test = own.pivot(index="seed", columns="strategy", values="test")
        pairs = [("three-phase-paramils", "paramils"), ("three-phase-rcs", "rcs")]
        for first, second in [*pairs, ("adaptive", test[PIPELINES].mean().idxmin())]:
            print(f"test, {first} - {second}: {interval(test[first] - test[second])}")
