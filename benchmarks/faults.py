"""Kills and breaks running studies, and checks that no stored result is lost.

The full disk and the read-only folder are a small tmpfs, so they need the right to mount one.
"""

import argparse
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import doetune as dt
from doetune.store.database import FILE_NAME, read

STUDY = """
[target]
command = "sh -c 'sleep 0.01; echo $(( ($0 - 30) * ($0 - 30) + $1 % 100 ))' {x} {seed}"
[parameters.x]
type = "int"
range = [0, 100]
default = 90
"""


def start(folder, budget, *options):
    command = [sys.executable, "-m", "doetune", "tune", "--budget", str(budget), "--out", "out"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*command, *(options or ["--workers", "2"])], cwd=folder, **pipes)


def stored(folder):
    with suppress(dt.StoreError):
        return {run.number: run for run in read(folder / "out" / FILE_NAME).runs if run.outcome}
    return {}


def after_progress(folder, process):
    """What is stored once the study has added to it."""
    before = len(stored(folder))
    while len(now := stored(folder)) <= before and process.poll() is None:
        time.sleep(0.02)
    return now


def check(folder, seen):
    with closing(sqlite3.connect(folder / "out" / FILE_NAME)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    now = stored(folder)
    assert all(now.get(number) == run for number, run in seen.items()), "A result was lost."


def finish(folder, budget, seen):
    process = start(folder, budget)
    said = process.communicate()[1]
    assert process.returncode == 0, said
    check(folder, seen)
    assert [run.ok for run in stored(folder).values()] == [True] * budget


def message(process):
    said = process.communicate()[1]
    assert process.returncode == 2, said
    assert "Traceback" not in said, said
    return said[said.index("doetune: ") :].strip()


def kills(folder, count):
    rng, budget = random.Random(1), 25 * count
    for _ in range(count):
        process = start(folder, budget)
        seen = after_progress(folder, process)
        time.sleep(rng.uniform(0, 0.2))
        seen |= stored(folder)
        time.sleep(rng.uniform(0, 0.01))
        assert process.poll() is None, "The study ended before the kill."
        process.kill()
        process.communicate()
        check(folder, seen)
    finish(folder, budget, seen)
    return f"{count} kills; {budget} runs in the end."


def second_doetune(folder, _):
    first = start(folder, 600)
    seen = after_progress(folder, first)
    said = message(start(folder, 600))
    first.communicate()
    finish(folder, 600, seen)
    return said


def on_tmpfs(folder, first, second):
    """A study that starts under some mount options, and is resumed under others."""

    def mount(*words):
        subprocess.run(["mount", *words, folder / "out"], check=True)

    (folder / "out").mkdir()
    mount("-t", "tmpfs", "-o", "size=9m", "tmpfs")
    try:
        finish(folder, 20, {})
        mount("-o", f"remount,{first}")
        said, seen = message(start(folder, 400)), stored(folder)
        mount("-o", f"remount,{second}")
        finish(folder, 400, seen)
    finally:
        subprocess.run(["umount", folder / "out"], check=True)
    return said


def full_disk(folder, _):
    return on_tmpfs(folder, "size=140k", "size=9m")


def read_only(folder, _):
    return on_tmpfs(folder, "ro", "rw")


def lost_scheduler(folder, _):
    file, quiet = folder / "scheduler.json", {"stderr": subprocess.DEVNULL}
    local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file]
    dask = [sys.executable, "-m", "dask"]
    scheduler = subprocess.Popen([*dask, "scheduler", "--port", "0", *local], **quiet)
    worker = subprocess.Popen([*dask, "worker", "--no-nanny", *local], **quiet)
    try:
        while not (file.exists() and os.path.getsize(file)):
            time.sleep(0.1)
        process = start(folder, 300, "--cluster", str(file))
        seen = after_progress(folder, process)
        scheduler.kill()
        said = message(process)
    finally:
        for each in (scheduler, worker):
            each.kill()
            each.wait()
    finish(folder, 300, seen)
    return said


if __name__ == "__main__":
    faults = {f.__name__: f for f in (second_doetune, full_disk, read_only, lost_scheduler, kills)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--only", nargs="*", choices=faults, default=faults)
    chosen = parser.parse_args()
    for name in chosen.only:
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "study.toml").write_text(STUDY)
            print(f"{name}: resumed whole. {faults[name](Path(scratch), chosen.kills)}", flush=True)
