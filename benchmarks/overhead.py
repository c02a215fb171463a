"""doetune's own cost for each run, beside the least that the same work could cost."""

import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

COMMAND_RUNS = 2000
STUDY = """strategy = "random"
[target]
command = "echo {x}"
[parameters.x]
type = "real"
range = [0, 1]
"""


def seconds(*command, **options):
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, **options)
    return time.perf_counter() - start


def command_ratio():
    """Wall time of a command's run under doetune, over a bare spawn plus one synced commit."""
    with tempfile.TemporaryDirectory(dir=Path(__file__).parent) as folder:
        Path(folder, "study.toml").write_text(STUDY)
        tune = [sys.executable, "-m", "doetune", "tune"]
        short, long = (
            seconds(*tune, f"--budget={runs}", f"--out={runs}", cwd=folder)
            for runs in (100, 100 + COMMAND_RUNS)
        )
        with closing(sqlite3.connect(Path(folder, "bare.db"))) as database:
            database.execute("CREATE TABLE runs (seconds)")
            start = time.perf_counter()
            for _ in range(COMMAND_RUNS):
                with database:
                    database.execute("INSERT INTO runs VALUES (?)", [seconds("echo", "1")])
            return (long - short) / (time.perf_counter() - start)


def start_up_ratio():
    ours, numpy = (
        min(seconds(sys.executable, *arguments) for _ in range(10))
        for arguments in (["-m", "doetune", "--help"], ["-c", "import numpy"])
    )
    return ours / numpy


if __name__ == "__main__":
    print(f"a command's run / (subprocess.run + synced commit): {command_ratio():.2f}")
    print(f"doetune --help / import numpy: {start_up_ratio():.2f}")
