"""Runs a benchmark's cases in parallel, and keeps each result so that a stopped one goes on."""

import argparse
import hashlib
import inspect
import json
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


def run_cases(
    name: str, measure: Callable[..., dict], cases: list[dict], workers: int
) -> pd.DataFrame:
    """A row for each case: its arguments, and what ``measure(**case)`` returns."""
    package = Path(doetune.__file__).parent
    files = [
        file for part in MEASURED for file in [package / part, *(package / part).rglob("*.py")]
    ]
    files += [Path(inspect.getfile(measure)), HERE / "scenarios.py"]
    code = b"".join(file.read_bytes() for file in sorted(files) if file.is_file())
    path = HERE / "results" / f"{name}-{hashlib.sha256(code).hexdigest()[:10]}.jsonl"
    path.parent.mkdir(exist_ok=True)
    path.touch()
    # What follows the last line break was cut short by a kill.
    lines = path.read_text().split("\n")[:-1]
    path.write_text("".join(f"{line}\n" for line in lines))
    done = dict(map(json.loads, lines))
    with ProcessPoolExecutor(workers) as pool, path.open("a", buffering=1) as log:
        missing = [case for case in cases if str(case) not in done]
        # If a case fails, `map` cancels the rest.
        for case, row in zip(missing, pool.map(_call, repeat(measure), missing), strict=True):
            done[str(case)] = row
            log.write(json.dumps([str(case), row]) + "\n")
    return pd.DataFrame([case | done[str(case)] for case in cases])
