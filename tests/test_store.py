"""Resuming, continuing, and refusing to mix set-ups."""

import os
import random
import runpy
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from conftest import BOWL, lines, start, wait_until, write_study

import doetune as dt
from doetune.store.database import Store
from doetune.study.identity import instance_digest
from doetune.study.progress import Progress

SPACE = dt.Space({"x": dt.Real(0, 1, default=0.9)})
COLUMNS = ["x", "instance", "seed", "phase", "status", "cost"]


def counting(calls, interrupt_at=None):
    def target(config, instance, seed):
        calls.append(seed)
        if len(calls) == interrupt_at:
            raise KeyboardInterrupt
        return (config["x"] - 0.3) ** 2 + seed % 100 / 1000

    return target


@pytest.mark.parametrize("workers", [1, 2])
def test_killed_study_resumes_to_the_same_runs_and_answer(tmp_path, workers):
    # Runs take unequal times, so that two workers finish them out of order, and some crash.
    script = f'echo "$@" >> calls\nsleep 0.0$(( $$ % 3 ))\n[ $1 -lt 10 ] && exit 1\n{BOWL}'
    command = ["tune", "--budget", 100, "--workers", workers]
    for name in ("whole", "killed"):
        write_study(tmp_path / name, script)
    assert start(*command, cwd=tmp_path / "whole").wait() == 0
    calls, rng = tmp_path / "killed" / "calls", random.Random(workers)
    moments = sorted([*rng.sample(range(1, 80), 3), rng.randrange(80, 92)])
    for moment in moments:
        with start(*command, cwd=calls.parent) as process:
            wait_until(lambda moment=moment: len(lines(calls)) >= moment)
            time.sleep(rng.uniform(0, 0.02))
            process.kill()
    assert start(*command, cwd=calls.parent).wait() == 0
    whole, killed = dt.load(tmp_path / "whole"), dt.load(calls.parent)
    assert killed.runs[COLUMNS].equals(whole.runs[COLUMNS])
    assert (killed.best, killed.gain) == (whole.best, whole.gain)
    assert 100 <= len(lines(calls)) <= 100 + workers * len(moments)


@pytest.mark.parametrize("strategy", ["adaptive", "random"])
def test_interrupt_returns_the_result_so_far_and_names_the_store(capsys, strategy):
    calls, how = [], {"budget": 60, "strategy": strategy}
    partial = dt.tune(counting(calls, 30), SPACE, range(3), **how)
    assert (len(partial.runs), partial.finished, partial.gain.significant) == (29, False, False)
    assert "not finished" in partial.summary()
    store = capsys.readouterr().err.split("'")[1]
    resumed = dt.tune(counting(calls), SPACE, range(3), store=store, **how)
    assert len(calls) == 61
    assert resumed.runs[COLUMNS].equals(dt.tune(counting([]), SPACE, range(3), **how).runs[COLUMNS])


def test_temporary_store_is_named_when_a_study_gets_long(monkeypatch, capsys, cache):
    monkeypatch.setattr(Progress, "NAME_AFTER", 0)
    dt.tune(counting([]), SPACE, [0], budget=3)
    assert capsys.readouterr().err.count(str(cache)) == 1
    assert not list(cache.iterdir())


def test_same_or_lower_budget_makes_no_run_and_a_larger_one_is_a_new_stage(tmp_path):
    calls = []

    def tune(budget):
        return dt.tune(counting(calls), SPACE, range(3), budget=budget, store=tmp_path / "s.db")

    first = tune(50)
    assert tune(50).gain == tune(20).gain == dt.load(tmp_path / "s.db").gain == first.gain
    assert len(calls) == 50
    longer = tune(150)
    assert len(calls) == len(longer.runs) == 150
    assert longer.runs[COLUMNS][:50].equals(first.runs[COLUMNS])
    judging = longer.runs[longer.runs.phase == "validation"]
    assert judging.groupby("stage").seed.nunique().to_dict() == {1: 5, 2: 15}
    assert (judging.seed.nunique(), longer.gain.pairs) == (20, 15)
    slightly = tune(154)
    assert (len(calls), slightly.best, slightly.gain.pairs) == (154, longer.best, 17)


def test_lambda_is_known_by_its_code_and_not_by_its_line(tmp_path):
    dt.tune(lambda config, *_: config["x"], SPACE, [0], budget=3, store=tmp_path)
    more = dt.tune(lambda config, *_: config["x"], SPACE, [0], budget=5, store=tmp_path)
    assert len(more.runs) == 5
    with pytest.raises(dt.StoreError, match="source changed"):
        dt.tune(lambda config, *_: -config["x"], SPACE, [0], budget=5, store=tmp_path)


def test_unfinished_study_keeps_to_a_lowered_budget(tmp_path):
    calls = []
    dt.tune(counting(calls, 11), SPACE, range(3), budget=1000, store=tmp_path)
    result = dt.tune(counting(calls), SPACE, range(3), budget=30, store=tmp_path)
    assert (len(calls), len(result.runs), result.gain.pairs) == (31, 30, 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"space": dt.Space({"x": dt.Real(0, 2, default=0.9)})}, "parameter 'x' changed"),
        ({"instances": range(4)}, "instance 3 was added"),
        ({"target": lambda *_: 1}, "source changed"),
        ({"seed": 2}, "seed changed from 1 to 2"),
        ({"timeout": 5}, "timeout changed"),
        ({"goals": {"cost": dt.Maximize()}}, "maximize changed"),
    ],
)
def test_changed_setup_is_named_and_the_store_is_untouched(tmp_path, change, message):
    usual = {"target": counting([]), "space": SPACE, "instances": range(3), "store": tmp_path}
    dt.tune(**usual, budget=5)
    with pytest.raises(dt.StoreError, match=f"(?s){message}.*another place"):
        dt.tune(**(usual | change), budget=10)
    assert len(dt.load(tmp_path).runs) == 5


def test_study_is_tied_to_the_content_of_its_files_and_not_to_their_folder(cli, tmp_path):
    study = write_study(tmp_path / "old", f'echo "$3" > answer.txt\n{BOWL}')
    study.write_text(study.read_text().replace("{seed}", "{seed} answer.txt"))
    cli("check", study)
    cli("tune", study, "--budget", 5)
    folder = Path(shutil.move(tmp_path / "old", tmp_path / "new"))
    cli("tune", folder, "--budget", 10)
    (folder / "solver.sh").write_text(BOWL)
    assert "the file solver.sh changed" in cli("tune", folder, code=2).err
    assert "After 10 runs, the file solver.sh" in cli("tune", folder, "--keep-runs").out
    (folder / "in" / "1.txt").write_text("7\n")
    assert "instance 'in/1.txt' changed" in cli("tune", folder, "--keep-runs", code=2).err


def test_instances_are_told_apart_by_all_that_they_hold():
    class Problem:
        def __init__(self, middle):
            self.matrix = np.zeros((100, 100))
            self.matrix[50, 50] = middle

    one, same, other = (instance_digest({"p": Problem(each)}, None) for each in (1, 1, 2))
    assert one == same != other


def test_second_writer_is_refused_and_readers_are_not(cli, tmp_path):
    write_study(tmp_path, f"echo >> calls\n[ $(wc -l < calls) -gt 12 ] && sleep 99\n{BOWL}")
    with start("tune", cwd=tmp_path) as process:
        try:
            wait_until(lambda: len(lines(tmp_path / "calls")) > 12)
            assert "Another doetune" in cli("tune", code=2).err
            assert cli("status").out.startswith("Running: 12 of 40 runs")
            assert len(cli("export").out.splitlines()) == 13
            cli("report")
        finally:
            os.kill(process.pid, signal.SIGKILL)
    assert cli("status").out.startswith("Stopped: 12 of 40 runs")


def test_foreign_and_future_files_are_left_alone(tmp_path):
    text, other, future = (tmp_path / f"{name}.db" for name in ("text", "other", "future"))
    text.write_text("my notes, which are long enough to be no database")
    Store(future).close()
    for path, change in {other: "CREATE TABLE t (a)", future: "PRAGMA user_version = 99"}.items():
        with closing(sqlite3.connect(path)) as database:
            database.execute(change)
    for path, message in {
        text: "not a database",
        other: "another program",
        future: "Upgrade",
    }.items():
        before = path.read_bytes()
        with pytest.raises(dt.StoreError, match=message):
            dt.tune(counting([]), SPACE, [0], budget=1, store=path)
        assert path.read_bytes() == before


def test_naming_the_response_that_was_tuned_is_no_change(tmp_path):
    usual = {"target": counting([]), "space": SPACE, "instances": [0], "store": tmp_path}
    dt.tune(**usual, budget=3)
    assert len(dt.tune(**usual, budget=5, goals={"cost": dt.Minimize()}).runs) == 5


@pytest.mark.parametrize(
    "damage", ["UPDATE runs SET outcome = '{'", "DELETE FROM study WHERE key = 'state'"]
)
def test_damaged_store_is_named(tmp_path, damage):
    dt.tune(counting([]), SPACE, [0], budget=3, store=tmp_path)
    with closing(sqlite3.connect(tmp_path / "doetune.db")) as database, database:
        database.execute(damage)
    with pytest.raises(dt.StoreError, match="is damaged"):
        dt.load(tmp_path)


def test_store_of_format_version_1_opens_whole_and_goes_on(tmp_path):
    stores = Path(__file__).parent / "stores"
    path = shutil.copy(stores / "version-1.db", tmp_path)
    old = dt.load(path)
    runs, gain = old.runs, old.gain
    assert old.finished
    assert old.best == {"x": 0.274137, "steps": 6, "rule": "walk", "noise": 0.0}
    assert runs.stage.value_counts().to_dict() == {1: 40, 2: 60}
    assert runs.status.value_counts().to_dict() == {"ok": 95, "invalid": 5}
    assert (runs.seed.sum(), runs.gap.sum()) == (118806950544, pytest.approx(161.7333175))
    assert (runs.noise.isna() == (runs.rule == "poly")).all()
    assert runs.message[runs.status == "invalid"].str.startswith("The target returned None").all()
    assert (gain.estimate, gain.pairs, gain.significant) == (pytest.approx(1.485137), 10, True)
    assert "beat the default" in old.report(tmp_path / "report.html").read_text(encoding="utf-8")

    longer = runpy.run_path(str(stores / "version_1.py"))["tune"](path, 150)
    assert longer.runs[:100].drop(columns="objective").equals(runs.drop(columns="objective"))
    assert longer.runs.stage.value_counts().to_dict() == {1: 40, 2: 60, 3: 50}
    assert longer.gain.significant
    assert dt.load(path).best == longer.best


@pytest.mark.parametrize(
    ("kind", "seeds", "gaps"),
    [
        ("model", 61593281348, 98.490629),
        ("goals", 58408250405, 85.297780),
        ("phases", 66781344800, 84.908570),
    ],
)
def test_other_kinds_of_format_version_1_open_whole_and_go_on(tmp_path, kind, seeds, gaps):
    stores = Path(__file__).parent / "stores"
    path = shutil.copy(stores / f"version-1-{kind}.db", tmp_path)
    old = dt.load(path)
    assert (len(old.runs), old.runs.seed.sum()) == (60, seeds)
    assert old.runs.gap.sum() == pytest.approx(gaps)
    assert old.finished
    assert "steps" in old.summary()
    longer = runpy.run_path(str(stores / "version_1_kinds.py"))[kind](path, 90)
    assert len(longer.runs) == 90
    assert longer.runs.gap[:60].equals(old.runs.gap)


def test_study_is_tied_to_the_files_of_a_command_that_replaced_its_own(cli, tmp_path):
    study = write_study(tmp_path, BOWL)
    cli("tune", "--budget", 3)
    (tmp_path / "solver.sh").rename(tmp_path / "new.sh")
    study.write_text(study.read_text().replace("solver.sh", "new.sh"))
    cli("tune", "--budget", 5, "--keep-runs")
    (tmp_path / "new.sh").write_text("echo 0\n")
    assert "the file new.sh changed" in cli("tune", code=2).err


def test_renamed_instances_go_by_their_new_names(cli, tmp_path):
    write_study(tmp_path, BOWL, instances=1)
    cli("tune", "--budget", 3)
    (tmp_path / "in" / "0.txt").rename(tmp_path / "in" / "zero.txt")
    cli("tune", "--budget", 5)
    assert list(dt.load(tmp_path).runs.instance) == ["in/zero.txt"] * 5
