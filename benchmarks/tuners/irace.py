"""irace with its defaults, once for each budget. `Rscript` on the path must have the package."""

import subprocess
from functools import cache
from pathlib import Path

import doetune as dt
from doetune.formats.space_text import space_text
from doetune.text import spell

SCRIPT = Path(__file__).with_suffix(".R")


@cache
def version():
    command = ["Rscript", "-e", 'cat(format(packageVersion("irace")))']
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def tune(space, instances, target, budgets, seed):
    def run(config, instance, seed, bound):
        return target(config, instance, seed), 0

    for budget in budgets:
        yield budget, race(space, instances, run, maxExperiments=budget, seed=seed)


def race(space, instances, run, **options):
    """irace's answer, or None if it finds the budget too small. `run` gives a cost and a time."""
    command = ["Rscript", SCRIPT, space_text(space, "irace"), " ".join(map(str, instances))]
    command += [f"{name}={value}" for name, value in options.items()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    best, said = None, ""
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as process:
        for line in process.stdout:
            match line.split("\t")[:-1]:
                case ["doetune", "run", instance, seed, bound, *words]:
                    bound = None if bound == "NA" else float(bound)
                    answer = run(_config(space, words), int(instance), int(seed), bound)
                    print(*answer, file=process.stdin)
                case ["doetune", "best", *words]:
                    best = _config(space, words)
                case _:
                    said += line
    if best is None and "budget" not in said:
        raise RuntimeError(f"irace failed:\n{said}")
    return best


def _config(space, words):
    config = {}
    for (name, each), word in zip(space.items(), words, strict=True):
        if word == "NA":
            continue
        if isinstance(each, dt.Choice):
            config[name] = {spell(value).strip('"'): value for value in each.values}[word]
        else:
            config[name] = round(float(word)) if isinstance(each, dt.Int) else float(word)
    return config
