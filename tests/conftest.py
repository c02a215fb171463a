import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

DOETUNE = [sys.executable, "-m", "doetune"]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Temporary stores go here, and not into the cache of whoever runs the tests."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "doetune"


@pytest.fixture
def data():
    if not (folder := os.environ.get("DOETUNE_TEST_DATA")):
        pytest.skip("DOETUNE_TEST_DATA does not name the folder of public test data")
    return Path(folder).resolve() / "data"


@pytest.fixture
def reference(data):
    return data.parent / "reference"


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command line in this process, in `tmp_path`, and checks its exit code."""
    from doetune.cli.app import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["doetune", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        printed = capsys.readouterr()
        assert (ending.value.code or 0) == code, printed.out + printed.err
        return printed

    return run


def start(*arguments, cwd):
    """The command line in a process of its own, which leads a process group as in a terminal."""
    return subprocess.Popen(
        [*DOETUNE, *map(str, arguments)],
        cwd=cwd,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def write_study(folder, script, *, top="", target="", rest="", instances=3):
    """A study of a shell script that gets an integer x, the instance's file and the seed."""
    folder.mkdir(exist_ok=True)
    (folder / "solver.sh").write_text(script)
    (folder / "in").mkdir(exist_ok=True)
    for number in range(instances):
        (folder / "in" / f"{number}.txt").write_text(f"{number + 1}\n")
    (folder / "study.toml").write_text(
        f"""budget = 40
{top}
[target]
command = "sh solver.sh {{x}} {{instance}} {{seed}}"
{target}
[parameters.x]
type = "int"
range = [0, 100]
default = 90
[instances]
train = "in/*.txt"
{rest}
"""
    )
    return folder / "study.toml"


BOWL = 'read scale < "$2"; echo $(( scale * (($1 - 30) * ($1 - 30) + $3 % 100) ))\n'
