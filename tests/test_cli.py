"""The commands, as a new user meets them."""

import csv
import io
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BOWL, write_study

import doetune as dt

ROOT = Path(__file__).parent.parent


def test_from_init_to_export(cli, tmp_path):
    cli("init")
    assert "exists already" in cli("init", code=2).err
    checked = cli("check").out
    assert "python3 toy/solver.py --temperature 0.1 --flips 1 --cooling none --seed 1" in checked
    assert "difference = 49 (to minimise)" in checked
    assert "There is no study" in cli("status", code=2).err
    assert "\n  --temperature " in cli("tune", "--budget", 30, "--workers", 2).out
    assert cli("status").out.startswith("Finished: 30 of 30 runs")
    rows = list(csv.DictReader(io.StringIO(cli("export", tmp_path).out)))
    assert [float(row["difference"]) for row in rows] == list(dt.load(tmp_path).runs.difference)
    assert all((row["rate"] == "") == (row["cooling"] == "none") for row in rows)
    cli("report", "--out", "copy.html")
    assert (tmp_path / "copy.html").read_text() == (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("budget", [3, 40])
def test_json_is_all_that_is_printed_and_is_strict(cli, tmp_path, budget):
    write_study(tmp_path, BOWL)
    printed = cli("tune", "--json", "--budget", budget).out
    answer = json.loads(printed, parse_constant=pytest.fail)
    assert (list(answer), answer["runs"]) == (["best", "runs", "gain"], budget)
    assert {"estimate", "low", "high", "significant"} <= answer["gain"].keys()


@pytest.mark.parametrize("command", ["check", "tune"])
def test_broken_setup_shows_the_command_the_folder_and_the_output(cli, tmp_path, command):
    write_study(tmp_path, "echo 'no licence' >&2; exit 7")
    printed = "".join(cli(command, code=2))
    for part in ("Command: sh solver.sh 90 in/", f"Folder: {tmp_path}", "| no licence", "code 7"):
        assert part in printed


def test_script_that_cannot_start_stops_at_once(cli, tmp_path):
    study = write_study(tmp_path, "#!/bin/sh\r\necho 1\r\n")
    study.write_text(study.read_text().replace("sh solver", "./solver"))
    (tmp_path / "solver.sh").chmod(0o755)
    assert "Unix line ends" in cli("tune", code=2).err


def test_someone_elses_report_is_not_overwritten(cli, tmp_path):
    write_study(tmp_path, BOWL)
    (tmp_path / "report.html").write_text("my thesis")
    assert "not written by doetune" in cli("tune", code=2).err
    assert (tmp_path / "report.html").read_text() == "my thesis"


@pytest.mark.parametrize("arguments", [["tnue"], ["tune", "--workers", "x"], ["tune", "no.toml"]])
def test_wrong_arguments_exit_2(cli, arguments):
    assert cli(*arguments, code=2).err


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "doetune", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "demo" in done.stdout
    assert not {"numpy", "pandas", "pydantic"} & set(done.stderr.split())


def test_demo_shows_a_gain_and_writes_a_report(cli, tmp_path):
    answer = json.loads(cli("demo", "--budget", 150, "--json").out)
    assert answer["gain"]["significant"]
    assert answer["best"]["max_iter"] > 500
    assert "beat the default" in (tmp_path / "doetune-demo" / "tsp" / "report.html").read_text()


@pytest.mark.skipif(not shutil.which("minisat"), reason="minisat is not installed")
def test_example_tunes_the_real_minisat(cli, tmp_path):
    for name in ("study.toml", "generate.py"):
        shutil.copy(ROOT / "examples" / "minisat" / name, tmp_path)
    subprocess.run([sys.executable, "generate.py"], check=True)
    summary = cli("tune", "--budget", 120).out
    result = dt.load(tmp_path)
    assert set(result.runs.status) <= {"ok", "timeout"}
    assert result.runs.conflicts.nunique() > 100
    assert (tmp_path / "report.html").exists()
    flags = shlex.split(summary.split("Best settings:\n")[1].splitlines()[0])
    pasted = subprocess.run(["minisat", *flags, "test/test-00.cnf"], capture_output=True)
    assert pasted.returncode in (10, 20)


def test_small_memory_limit_does_not_count_our_own_memory(cli, tmp_path):
    write_study(tmp_path, "echo 7", target='memory_limit = "6MB"')
    assert "cost = 7 (to minimise)" in cli("check").out


@pytest.mark.parametrize("command", ["init", "check", "tune", "status", "report --out"])
@pytest.mark.parametrize("suffix", ["", ".toml"])
def test_path_that_cannot_be_looked_at_exits_2(cli, tmp_path, command, suffix):
    dt.tune(lambda *_: 1, dt.Space({"x": dt.Int(0, 1)}), [0], budget=1, store=tmp_path)
    assert "x" * 300 in cli(*command.split(), "x" * 300 + suffix, code=2).err
