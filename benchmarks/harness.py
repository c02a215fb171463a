"""Runs a benchmark's cases in parallel, and keeps each result so that a stopped one goes on."""

import argparse
import hashlib
import inspect
import json
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

import pandas as pd

import doetune

HERE = Path(__file__).parent
# The code that can change a result. Results of other versions of it are not reused.
MEASURED = ("objective.py", "space", "designs", "surfaces", "strategies", "study", "problems")


def options(description: str, seeds: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seeds", type=int, default=seeds, help="studies for each case")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--only", nargs="*", help="the scenarios to run")
    return parser.parse_args()


def _call(measure: Callable[..., dict], case: dict) -> dict:
    return measure(**case)


def results_file(name: str, *sources: Path) -> Path:
    """Where the results of this version of doetune, and of these other sources, are kept."""
    package = Path(doetune.__file__).parent
    files = [
        file for part in MEASURED for file in [package / part, *(package / part).rglob("*.py")]
    ]
    code = b"".join(file.read_bytes() for file in sorted([*files, *sources]) if file.is_file())
    return HERE / "results" / f"{name}-{hashlib.sha256(code).hexdigest()[:10]}.jsonl"


def run_cases(
    name: str, measure: Callable[..., dict], cases: list[dict], workers: int
) -> pd.DataFrame:
    """A row for each case: its arguments, and what ``measure(**case)`` returns."""
    path = results_file(name, Path(inspect.getfile(measure)), HERE / "scenarios.py")
    return keep_cases(path, measure, cases, workers)


def keep_cases(
    path: Path, measure: Callable[..., dict], cases: list[dict], workers: int
) -> pd.DataFrame:
    """Likewise, with the results kept in `path`. Without workers, only those that it has."""
    path.parent.mkdir(exist_ok=True)
    path.touch()
    # What follows the last line break was cut short by a kill.
    whole = path.read_bytes().rpartition(b"\n")
    done = dict(map(json.loads, whole[0].splitlines()))
    if workers and (missing := [case for case in cases if str(case) not in done]):
        os.truncate(path, len(whole[0] + whole[1]))
        with ProcessPoolExecutor(workers) as pool, path.open("a", buffering=1) as log:
            # If a case fails, `map` cancels the rest.
            for case, row in zip(missing, pool.map(_call, repeat(measure), missing), strict=True):
                done[str(case)] = row
                log.write(json.dumps([str(case), row], separators=",:") + "\n")
    return pd.DataFrame([case | done[str(case)] for case in cases if str(case) in done])
