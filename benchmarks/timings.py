"""Times every command and public function on a small and a large input, the slowest first.

Times are CPU seconds, children included, and in units of starting Python and importing NumPy.
"""

import argparse
import random
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, closing
from pathlib import Path

import numpy as np
import pandas as pd

import doetune as dt

# Runs of a study, its parameters, the factors of an experiment, and the parameters in a file.
SIZES = {"small": (200, 4, 3, 10), "large": (20_000, 16, 12, 1000)}
COMMAND_RUNS = 2000
ECHO = 'strategy = "random"\n[target]\ncommand = "echo {x0}  {params}"\n[responses.cost]\n'
ECHO += "pattern = '^(\\S+)'\n"


def cpu(work, *arguments, **options):
    def spent():
        whose = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
        return sum(sum(resource.getrusage(who)[:2]) for who in whose)

    start = spent()
    work(*arguments, **options)
    return spent() - start


def python(*words):
    subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)


def command(*words):
    python("-m", "doetune", *words)


def space_of(count):
    return dt.Space({f"x{at}": dt.Real(0, 1, default=0.9) for at in range(count)})


def target(config, instance, seed):
    x, size = list(config.values()), instance["size"] if isinstance(instance, dict) else instance
    return size * (2 + (x[0] - x[1]) ** 2 + sum(x[:3]) + random.Random(seed).gauss(0, 0.1))


def tuning(runs, width):
    space, instances = space_of(width), range(1, 101)
    how = {"budget": runs, "progress": False}
    yield "dt.tune", lambda: dt.tune(target, space, instances, store="tuned", **how)
    yield "dt.load", lambda: dt.load("tuned")
    for name in ("runs", "gain", "effects", "changes"):
        yield f"Result.{name}", lambda name=name: getattr(dt.load("tuned"), name)
    yield "Result.summary", lambda: dt.load("tuned").summary()
    yield "Result.export", lambda: dt.load("tuned").export("files")
    for name in ("status", "export", "report"):
        yield f"doetune {name}", lambda name=name: command(name, "tuned")
    for strategy in ("random", "paramils", "three-phase-rcs"):
        own = how | {"strategy": strategy, "store": strategy}
        yield f"dt.tune, {strategy}", lambda own=own: dt.tune(target, space, instances, **own)
    yield "doetune report, of random", lambda: command("report", "random")

    def ask_and_tell():
        study = dt.Study(space, instances, budget=runs // 5, store="told")
        while run := study.ask():
            study.tell(run, target(run.config, run.instance, run.seed))

    yield "dt.Study, a fifth of the runs", ask_and_tell
    dt.write_space(space, "space.toml")
    Path("echo.toml").write_text(ECHO + Path("space.toml").read_text())
    yield "doetune check", lambda: command("check", "echo.toml")
    yield (
        "doetune tune, a fifth of the runs",
        lambda: command("tune", "echo.toml", "--budget", runs // 5),
    )


def experiments(factors):
    space, made = space_of(factors), {}
    dt.write_space(space, "factors.toml")
    for kind in ("fractional", "ccd", "optimal"):
        yield (
            f"dt.design, {kind}",
            lambda kind=kind: made.update({kind: dt.design(space, kind).table}),
        )
    yield "doetune design", lambda: command("design", "ccd", "factors.toml")
    table = pd.concat([made["ccd"][list(space)]] * 5, ignore_index=True)
    table["cost"] = [target(row, 1, seed) for seed, row in enumerate(table.to_dict("records"))]
    table.to_csv("runs.csv", index=False)
    yield "dt.read_table", lambda: dt.read_table("runs.csv", space)
    yield "dt.fit", lambda: made.update(fit=dt.fit(table, space, "cost"))
    yield "dt.optimize", lambda: dt.optimize([made["fit"]], {"cost": dt.Minimize()})
    yield "doetune analyze", lambda: command("analyze", "runs.csv", "factors.toml")
    features = dt.Space({"size": dt.Int(10, 99), "spread": dt.Real(0, 1)})
    how = {"limits": {"cost": (None, 150)}, "store": "model", "progress": False}
    yield "dt.model", lambda: dt.model(target, space, features, lambda own, _: own, **how)
    yield "Model.recommend", lambda: dt.load("model").recommend(size=50, spread=0.2)
    yield "Model.overlay", lambda: dt.load("model").overlay()
    yield "doetune recommend", lambda: command("recommend", "model", "size=50", "spread=0.2")
    for name in ("status", "report"):
        yield f"doetune {name}, of a model", lambda name=name: command(name, "model")


def files(count):
    rng = np.random.default_rng(0)
    rules = {f"c{at}": dt.Choice(list("abcde"), default="a") for at in range(count // 5)}
    for at in range(count - len(rules)):
        when = f'c{rng.integers(count // 5)} in ["a", "c"]'
        rules[f"r{at}"] = dt.Real(1, 100, log=True, default=2, when=when)
    space = dt.Space(rules, [f'c{at} == "b" and c{at + 1} == "d"' for at in range(count // 10)])
    for suffix in ("toml", "txt", "pcs"):
        yield f"dt.write_space, {suffix}", lambda own=suffix: dt.write_space(space, f"wide.{own}")
        yield f"dt.read_space, {suffix}", lambda own=suffix: dt.read_space(f"wide.{own}")
    yield "doetune convert", lambda: command("convert", "wide.pcs", "--to", "irace")
    Path("known.csv").write_text(
        "name,best\n" + "".join(f"i{n},{n + 1}\n" for n in range(100 * count))
    )
    yield "dt.read_best_known", lambda: dt.read_best_known("known.csv")
    yield "doetune init", lambda: command("init", "starter")


def wall(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def overhead():
    """The ms that a command's run takes beyond a bare spawn with one synced commit."""
    dt.write_space(space_of(1), "one.toml")
    Path("study.toml").write_text(ECHO + Path("one.toml").read_text())
    short, long = (
        wall(command, "tune", "--budget", n, "--out", n) for n in (100, 100 + COMMAND_RUNS)
    )

    def bare():
        with closing(sqlite3.connect("bare.db")) as database:
            database.execute("CREATE TABLE runs (output)")
            for _ in range(COMMAND_RUNS):
                output = subprocess.run(["echo", "1"], capture_output=True).stdout
                with database:
                    database.execute("INSERT INTO runs VALUES (?)", [output])

    return 1000 * (long - short - wall(bare)) / COMMAND_RUNS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", default=["start", "tuning", "experiments", "files"])
    parts, found = parser.parse_args().only, {}
    unit = min(wall(python, "-c", "import numpy") for _ in range(10))
    print(f"Importing NumPy takes {unit:.3f} s.")
    with tempfile.TemporaryDirectory(dir=Path(__file__).parent) as scratch, chdir(scratch):
        if "start" in parts:
            print(f"--help over that: {min(wall(command, '--help') for _ in range(10)) / unit:.2f}")
            print(f"A run's overhead: {overhead():.2f} ms", flush=True)
        for size, (runs, width, factors, count) in SIZES.items():
            Path(size).mkdir()
            jobs = {
                "tuning": tuning(runs, width),
                "experiments": experiments(factors),
                "files": files(count),
            }
            with chdir(size):
                for part in [each for each in jobs if each in parts]:
                    for name, work in jobs[part]:
                        found.setdefault(name, {})[size] = cpu(work)
                for page in Path().glob("*/report.html"):
                    print(f"{size} {page}: {page.stat().st_size / 1e6:.2f} MB")
    if found:
        table = pd.DataFrame(found).T.sort_values("large", ascending=False)
        print(pd.concat({"CPU s": table, "in units": table / unit}, axis=1).round(2).to_string())
