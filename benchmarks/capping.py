"""Tuning minisat's CPU time: irace with capping, and `adaptive` with half the CPU time.

irace is charged for the target's time alone. doetune is charged for its own work too.
"""

import random
import resource
import runpy
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
from algorithms import TEST, TRAIN, minisat
from harness import HERE, options, run_cases
from tuners import irace, seeds

import doetune as dt
from doetune.execution.command import Command
from doetune.execution.executors import Calls, Limits, Wardens
from doetune.objective import PAR
from doetune.runs import Proposal

SECONDS, TIMEOUT, VARIABLES = 60, 2.0, (110, 170)
RESPONSE = "cpu_seconds"
formula = runpy.run_path(str(HERE.parent / "examples/minisat/generate.py"))["formula"]


def command(folder):
    flags = {}
    for name, each in minisat.SPACE.items():
        flag = name.replace("_", "-")
        switch = isinstance(each, dt.Choice) and not each.ordered
        flags[name] = {"true": f"-{flag}", "false": f"-no-{flag}"} if switch else f"-{flag}="
    words = ["minisat", "-verb=0", "{params}", "-rnd-seed={seed}", "{instance}"]
    return Command(words, folder, flags, exit_codes=[10, 20])


def cpu():
    return sum(
        sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )


def measure(seed):
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.cnf") for number in [*TRAIN, *TEST]]
        for number, file in enumerate(files):
            rng = random.Random(number)
            file.write_text(formula(rng, rng.randint(*VARIABLES)))
        calls = Calls(command(folder), list(map(str, files)), RESPONSE, Limits(TIMEOUT))
        with closing(Wardens(calls, 1)) as wardens:
            return contest(seed, command(folder), files, wardens)


def contest(seed, target, files, wardens):
    times = []

    def run(config, instance, seed, bound=TIMEOUT):
        wardens.submit(0, Proposal(config, instance, seed, "exploration", bound))
        outcome = wardens.collect(60)[0]
        times.append(min(outcome.responses[RESPONSE], bound) if outcome.ok else bound)
        return times[-1], times[-1]

    rules = {"boundMax": TIMEOUT, "boundPar": PAR, "boundDigits": 3, "minMeasurableTime": 0.001}
    theirs = irace.race(minisat.SPACE, TRAIN, run, maxTime=SECONDS, seed=seed, **rules)
    row, start = {"irace's CPU": sum(times), "irace's runs": len(times)}, cpu()
    ours = dt.tune(
        target,
        minisat.SPACE,
        files[: len(TRAIN)],
        budget=f"{sum(times) / 2}s",
        goals={RESPONSE: dt.Minimize()},
        timeout=TIMEOUT,
        seed=seed,
        progress=False,
    )
    row |= {"our CPU": cpu() - start, "our runs": len(ours.runs)}
    row["cut off"] = int((ours.runs.status == "capped").sum())
    # The answers take turns, so that the machine's moods fall on both.
    fresh = seeds(seed)
    tests = np.array(
        [[run(each, at, next(fresh))[0] for each in (theirs, ours.best)] for at in [*TEST] * 2]
    )
    means = 1000 * np.where(tests >= TIMEOUT, PAR * TIMEOUT, tests).mean(axis=0)
    return row | {"irace's answer, ms": means[0], "our answer, ms": means[1]}


if __name__ == "__main__":
    chosen = options(__doc__, seeds=10)
    cases = [{"seed": seed} for seed in range(1, chosen.seeds + 1)]
    rows = run_cases("capping", measure, cases, chosen.workers).set_index("seed").astype(float)
    rows.loc["mean"] = rows.mean()
    print(rows.round(1).to_string())
