"""Many workers: how busy they are kept on a Dask cluster, and what their number costs in regret."""

import heapq
import random
import tempfile

import numpy as np
from distributed import Client, LocalCluster
from harness import options, run_cases
from scenarios import PLANTED

import doetune as dt
from doetune.execution.command import Command

WORKERS, BUSY_RUNS, REGRET_RUNS, INSTANCES = 64, 2000, 1000, range(40)
# It sleeps for 1 to 10 seconds by its seed, and reports when it began and ended.
SLEEPER = """echo from $(date +%s.%N); sleep $((1 + $0 % 9)).$(($0 / 9 % 10))5
awk "BEGIN { print \\"cost\\", ($1 - .3)^2 + ($2 - .6)^2 + $3 * $4 + $0 % 97 / 500 }"
echo to $(date +%s.%N)"""


def busy():
    """The workers' share of time in the target, from the first run's start to the last's end."""
    space = dt.Space({name: dt.Real(0, 1, default=0.9) for name in "abcdefgh"})
    words = ["sh", "-c", SLEEPER, "{seed}", *(f"{{{name}}}" for name in space)]
    patterns = {name: rf"{name} (\S+)" for name in ("from", "to", "cost")}
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 2}
    with (
        LocalCluster(threads_per_worker=WORKERS // 2, **local) as cluster,
        Client(cluster) as client,
        tempfile.TemporaryDirectory() as folder,
    ):
        target, goals = Command(words, folder, patterns=patterns), {"cost": dt.Minimize()}
        how = {"budget": BUSY_RUNS, "goals": goals, "store": folder, "progress": False}
        runs = dt.tune(target, space, INSTANCES, workers=client, **how).runs
    return (runs["to"] - runs["from"]).sum() / WORKERS / (runs["to"].max() - runs["from"].min())


def regret(name, workers, seed):
    """Runs take 1 to 10 seconds of a simulated clock, and are told as they end."""
    planted, rng = PLANTED[name](np.random.default_rng(seed)), random.Random(seed)
    study = dt.Study(planted.space, INSTANCES, budget=REGRET_RUNS, seed=seed)
    flying, now = [], 0.0
    while True:
        while len(flying) < workers and (run := study.ask()):
            heapq.heappush(flying, (now + rng.uniform(1, 10), run.number, run))
        if not flying:
            break
        now, _, run = heapq.heappop(flying)
        study.tell(run, planted.target(run.config, run.instance, run.seed))
    drawn = planted.space.decode(planted.space.sample(1000, np.random.default_rng(0)))
    typical = np.median(list(map(planted.truth, drawn)))
    return {"regret": 100 * planted.truth(study.result().best) / typical}


if __name__ == "__main__":
    chosen = options(__doc__, seeds=5)
    names = chosen.only or ["busy", "bowl", "ridge", "mixed", "basins"]
    if "busy" in names:
        print(f"Busy: {busy():.1%}", flush=True)
    cases = [
        {"name": name, "workers": workers, "seed": seed}
        for seed in range(1, chosen.seeds + 1)
        for name in names
        for workers in (1, WORKERS)
        if name != "busy"
    ]
    if cases:
        rows = run_cases("workers", regret, cases, chosen.workers)
        print(rows.pivot_table("regret", "name", "workers", margins=True).round(2).to_string())
