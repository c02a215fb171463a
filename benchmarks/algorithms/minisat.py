"""minisat on random 3-SAT. The cost is its count of propagations, which has a heavy tail."""

import re
import subprocess

import numpy as np

import doetune as dt

SPACE = dt.Space(
    {
        "var_decay": dt.Real(0.3, 0.999),
        "cla_decay": dt.Real(0.3, 0.9999),
        "rnd_freq": dt.Real(0.001, 0.3, log=True),
        "rnd_init": dt.Choice([False, True]),
        "rfirst": dt.Int(2, 1000, log=True),
        "rinc": dt.Real(1.1, 4),
        "luby": dt.Choice([False, True]),
        "phase_saving": dt.Choice([0, 1, 2], ordered=True),
        "ccmin_mode": dt.Choice([0, 1, 2], ordered=True),
        "gc_frac": dt.Real(0.05, 0.9),
        "pre": dt.Choice([False, True]),
        "elim": dt.Choice([False, True], when="pre"),
        "grow": dt.Int(0, 20, when="elim"),
    }
)
TEST_SEEDS = 3


def instance(rng):
    size = int(rng.integers(50, 95))
    clauses = [rng.choice(size, 3, replace=False) + 1 for _ in range(round(4.3 * size))]
    clauses = np.array(clauses) * rng.choice([-1, 1], (len(clauses), 3))
    lines = [f"p cnf {size} {len(clauses)}", *(f"{a} {b} {c} 0" for a, b, c in clauses), ""]
    return "\n".join(lines).encode()


def run(config, formula, seed):
    command = ["minisat", f"-rnd-seed={seed}"]
    for name, value in config.items():
        flag = name.replace("_", "-")
        command.append(
            {"True": f"-{flag}", "False": f"-no-{flag}"}.get(str(value), f"-{flag}={value}")
        )
    output = subprocess.run(command, input=formula, capture_output=True, check=False).stdout
    return int(re.search(rb"propagations\s*:\s*(\d+)", output)[1])
