"""Damaged files for each of our readers. `python tests/fuzzing.py COUNT` makes a long run."""

import random
import re
import resource
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

import doetune as dt
from doetune.formats.sources import read_source
from doetune.formats.space_text import space_text
from doetune.problems.qaplib import read_qap
from doetune.problems.tsplib import read_tsp

IRACE = """a "--a " c (x, "y z", 1) # note
n "-n=" i,log (1, 50) | a %in% c("x", 1) & !is.na(o)
r "" r (0, "min(n / 2, 7) + 1") | !(n %% 2 == 0 || o > 1)
o "-o " o (1, 2, 10)
[forbidden]
a == "x" & r ^ 2 > round(n * as.numeric(o), 1)
[global]
digits = 2
"""
PCS = """a {x, y, 1.0} [x]
n [1, 100] [10]il
o ordinal {lo, hi} [lo]
r real [1e-3, 1] [0.5] log
Conditionals:
n | a in {y, 1}
r | o > lo && n < 50 || a != x
{a=y, o=hi}
{ (o >= hi) && (r * n > 20) }
"""
JSON = """{"hyperparameters": [
{"name": "a", "type": "categorical", "choices": ["x", 2], "default": 2},
{"name": "n", "type": "uniform_int", "lower": 1, "upper": 9, "log": true, "default_value": 3},
{"name": "k", "type": "constant", "value": 1}],
"conditions": [{"child": "n", "type": "OR", "conditions": [
{"parent": "a", "type": "IN", "values": ["x"]}, {"parent": "k", "type": "NEQ", "value": 1}]}],
"forbiddens": [{"type": "AND", "clauses": [{"type": "CLAUSE_GT", "name": "n", "value": 5},
{"type": "RELATION_LT", "left": "k", "right": "n"}]}]}"""
IRACE_SCENARIO = """parameterFile <- "irace"; .n = 5
trainInstancesDir = file.path(".", "")
instances = c("a 1", paste0("b", .n))
configurationsFile = "table"
targetRunnerLauncher = "sh"
targetCmdline = "{targetRunner} '{instance}' {bound} {targetRunnerArgs}"
maxTime = 60 * .n
boundMax = 3
boundPar = 10
seed = 1
"""
PARAMILS_SCENARIO = """algo = sh -e w.sh
paramfile = pcs
execdir = .
run_obj = runtime
overall_obj = mean10
cutoff_time = 5
cutoff_length = max
tunerTimeout = 30
instance_file = table
"""
TSP = """NAME: t
TYPE: TSP
DIMENSION: 4
EDGE_WEIGHT_TYPE: EUC_2D
NODE_COORD_SECTION
1 0 0
2 3 0
3 3 4.5
4 0 4
EOF
"""
MATRIX = """TYPE: TSP
DIMENSION: 4
EDGE_WEIGHT_TYPE: EXPLICIT
EDGE_WEIGHT_FORMAT: UPPER_ROW
EDGE_WEIGHT_SECTION
1 2 3
4 5
6
"""
QAP = "3\n\n0 1 2\n1 0 3\n2 3 0\n\n0 5 2\n5 0 1\n2 1 0\n"
CONDITION = '(a in ["x", 1] or not `o` > 1) and floor(n / 2) ** 2 <= max(r, -3) % 7 < 9'
WORDS = "0 -1 1e999 1e308 1e-320 nan NA Inf TRUE null None {} [] 1:1e9 0x10 1_0 .5. log"
ODD = [
    *"()[]{}\"'`,|&!=<>-+*/%^:;#\\\n\t\0\xa0\ufeff\u201c\xb2\u0663~$",
    *WORDS.split(),
    *("", "9" * 30, "9" * 5000, "(" * 3000, "-" * 3000, " " * 20_000, "a" * 20_000),
]


def damaged(text, rng):
    tokens = re.findall(r"\w+|\s+|.", text)
    for _ in range(rng.choice([1, 1, 1, 2, 3, 6])):
        at, other = rng.randrange(len(tokens)), rng.randrange(len(tokens))
        piece = "".join(tokens[other : other + rng.randint(1, 8)])
        many = piece[:200] * rng.choice([2, 3, 100, 2000])
        tokens[at] = rng.choice(
            [rng.choice(ODD), tokens[at] + rng.choice(ODD), tokens[other], piece, many, ""]
        )
    return "".join(tokens)


def used(space):
    space.decode(space.snap(np.random.default_rng(0).random((5, len(space)))))


def read_condition(path):
    numbers = {"n": dt.Int(1, 9), "r": dt.Real(0, 1), "o": dt.Choice([1, 2], ordered=True)}
    used(dt.Space({"a": dt.Choice(["x", 1]), **numbers}, [path.read_text()]))


def read_other(path):
    reading = read_source(path)[0]
    used(reading.space)
    for form in ("study", "irace", "pcs"):
        with suppress(dt.SpecError):
            space_text(reading.space, form, reading.flags)


READERS = {
    "condition": (CONDITION, read_condition),
    "irace": (IRACE, read_other),
    "pcs": (PCS, read_other),
    "configspace": (JSON, read_other),
    "irace scenario": (IRACE_SCENARIO, read_source),
    "paramils scenario": (PARAMILS_SCENARIO, read_source),
    "tsplib points": (TSP, read_tsp),
    "tsplib matrix": (MATRIX, read_tsp),
    "qaplib": (QAP, read_qap),
}


def fuzz(name, seeds, folder):
    """How many damaged files were accepted, and the most CPU seconds that one took."""
    (text, reader), path = READERS[name], folder / "file"
    for file, content in {"irace": IRACE, "pcs": PCS, "table": "a n r o\n'y z' NA NA 2\n"}.items():
        (folder / file).write_text(content)
    accepted, longest = 0, 0.0
    for seed in seeds:
        path.write_text(damaged(text, random.Random(seed)))
        began = time.process_time()
        try:
            with suppress(dt.DoetuneError):
                reader(path)
                accepted += 1
        except Exception as error:
            error.add_note(f"{name}, seed {seed}: {path.read_text()[:600]!r}")
            raise
        longest = max(longest, time.process_time() - began)
    return accepted, longest


if __name__ == "__main__":
    for each in sys.argv[2:] or READERS:
        with tempfile.TemporaryDirectory() as scratch:
            good, slowest = fuzz(each, range(1000, 1000 + int(sys.argv[1])), Path(scratch))
        print(f"{each}: {good} accepted, slowest {slowest:.2f} s", flush=True)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:.0f} MB")
