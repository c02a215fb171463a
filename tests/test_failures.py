"""Targets that crash, hang or lie, and machines that break."""

import asyncio
import ctypes
import os
import re
import sys
import threading
import time

import numpy as np
import pytest

import doetune as dt

SPACE = dt.Space({"x": dt.Real(0, 1, default=0.9)})


class Awkward(Exception):
    def __str__(self):
        raise RuntimeError

    __float__ = __repr__ = __str__


def throw(error):
    raise error


def slope(config, instance, seed):
    return 10 + config["x"] + np.random.default_rng(seed).normal(0, 0.02)


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (lambda: 1 / 0, "crashed"),
        (lambda: sys.exit(0), "crashed"),
        (lambda: float("nan"), "invalid"),
        (lambda: -float("inf"), "invalid"),
        (lambda: throw(asyncio.CancelledError()), "crashed"),
        (lambda: throw(Awkward()), "crashed"),
        (lambda: Awkward(), "invalid"),
        (lambda: -sys.float_info.max, "invalid"),
        (lambda: 10**5000, "invalid"),
        (lambda: np.complex128(1j), "invalid"),
        (lambda: None, "invalid"),
        (lambda: "1.5", "invalid"),
    ],
)
def test_failing_region_never_wins_and_is_left(fault, status):
    def target(config, instance, seed):
        return fault() if config["x"] < 0.4 else slope(config, instance, seed)

    result = dt.tune(target, SPACE, range(4), budget=120)
    runs = result.runs
    assert 0.4 <= result.best["x"] < 0.55
    assert set(runs.status[runs.x < 0.4]) == {status}
    assert len(runs) == 120
    assert (runs.status[runs.phase.isin(["exploration", "exploitation"])] == "ok").mean() > 0.8
    for _, here in runs.groupby("instance"):
        assert (here.objective[here.status != "ok"] > here.cost.max()).all()


def test_worker_survives_segfault_hang_and_hunger():
    def target(config, instance, seed):
        print("about to", config["act"])
        if config["act"] == "segfault":
            ctypes.string_at(0)
        if config["act"] == "hang":
            re.match("(a+)+$", "a" * 99 + "b")  # It holds the interpreter lock.
        if config["act"] == "eat":
            hoard = b"x" * 500_000_000
            time.sleep(len(hoard))
        if config["act"] == "leave":
            os._exit(0)
        return 1

    space = dt.Space(
        {"act": dt.Choice(["work", "segfault", "hang", "eat", "leave"], default="work")}
    )
    limits = {"timeout": 10, "memory_limit": "300MB", "workers": 2}
    result = dt.tune(target, space, [0], budget=9, deterministic=True, **limits)
    runs = result.runs.set_index("act")
    assert runs.status.to_dict() == {
        "work": "ok",
        "segfault": "crashed",
        "hang": "timeout",
        "eat": "memory",
        "leave": "crashed",
    }
    assert "signal 11" in runs.message["segfault"]
    assert runs.output["hang"] == "about to hang"
    assert result.best == {"act": "work"}


def test_timeout_costs_ten_times_the_limit_when_time_is_the_response():
    def target(config, instance, seed):
        time.sleep(config["nap"])

    space, goals = dt.Space({"nap": dt.Choice([0, 60])}), {"wall_seconds": dt.Minimize()}
    result = dt.tune(target, space, [0], budget=2, goals=goals, timeout=1, deterministic=True)
    assert result.runs.set_index("nap").objective[60] == 10
    assert result.best == {"nap": 0}


def test_failure_cost_and_failure_rates_enter_the_gain():
    def target(config, instance, seed):
        return 1 / 0 if config["x"] > 0.8 else 5.0

    gain = dt.tune(target, SPACE, range(8), budget=80, failure_cost=105).gain
    assert (gain.estimate, gain.default_failures, gain.tuned_failures) == (100, 1, 0)


def test_target_runs_in_this_process_only_without_workers_or_limits():
    def pid(**options):
        return dt.tune(lambda *_: os.getpid(), SPACE, [0], budget=1, **options).runs.cost[0]

    assert pid() == os.getpid() != pid(timeout=60)


def test_instances_that_cannot_reach_a_worker_are_named_before_any_run():
    with pytest.raises(dt.DoetuneError, match="cannot be sent to a worker"):
        dt.tune(slope, SPACE, [threading.Lock()], budget=5, workers=2)


def test_broken_target_stops_early_with_its_traceback_and_tries_longer_next_time(tmp_path):
    calls = []

    def target(config, instance, seed):
        calls.append(config)
        return config["missing"]

    for expected in (10, 30):
        with pytest.raises(dt.TargetError, match=r"(?s)Every run failed.*KeyError: 'missing'"):
            dt.tune(target, SPACE, range(3), budget=500, store=tmp_path)
        assert len(calls) == expected
    mended = dt.tune(slope, SPACE, range(3), budget=20, store=tmp_path)
    assert list(mended.runs.status) == ["ok"] * 20


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("lost_at", [10, 50, 78, 83])
def test_outage_stops_the_study_and_leaves_no_trace(tmp_path, lost_at, workers):
    calls, outage = tmp_path / "calls", tmp_path / "outage"

    def target(config, instance, seed):
        with calls.open("a") as log:
            log.write(".")
        if outage.exists() and calls.stat().st_size > lost_at:
            raise OSError("licence server lost")
        return 10 + config["x"] + seed % 100 / 1000

    how = {"budget": 100, "workers": workers}
    outage.touch()
    for _ in range(2):
        with pytest.raises(dt.TargetError, match=r"(?s)used to work.*licence server lost"):
            dt.tune(target, SPACE, range(3), store=tmp_path / "store", **how)
    assert calls.stat().st_size < lost_at + 35
    outage.unlink()
    resumed = dt.tune(target, SPACE, range(3), store=tmp_path / "store", **how).runs
    unbroken = dt.tune(target, SPACE, range(3), **how).runs
    columns = ["x", "instance", "seed", "status"]
    assert resumed[columns].equals(unbroken[columns])


@pytest.mark.parametrize("strategy", ["adaptive", "random"])
@pytest.mark.parametrize("kind", ["region", "flaky", "instances"])
def test_frequent_failures_are_not_taken_for_an_outage(kind, strategy):
    calls, luck = [], np.random.default_rng(5)

    def target(config, instance, seed):
        calls.append(seed)
        fails = {
            "region": config["x"] < 0.8,
            "flaky": luck.random() < 0.4,
            "instances": instance % 2,
        }
        return None if fails[kind] else slope(config, instance, seed)

    result = dt.tune(target, SPACE, range(10), budget=300, strategy=strategy, progress=False)
    assert len(calls) == len(result.runs) == 300


def test_nan_is_a_failure_when_time_is_the_response():
    def target(config, instance, seed):
        return config["gives"] and float(config["gives"])

    space = dt.Space({"gives": dt.Choice([None, "1", "nan"])})
    how = {"goals": {"wall_seconds": dt.Minimize()}, "deterministic": True}
    runs = dt.tune(target, space, [0], budget=3, **how).runs.fillna({"gives": "nothing"})
    statuses = runs.set_index("gives").status.to_dict()
    assert statuses == {"nothing": "ok", "1": "ok", "nan": "invalid"}


@pytest.mark.parametrize("name", ["gap", "cost"])
@pytest.mark.parametrize("lack", [float("nan"), None, "left out"])
def test_response_missing_from_the_first_run_does_not_get_another_tuned(name, lack):
    def target(config, instance, seed):
        if config["x"] != 0.9:
            return {name: config["x"], "steps": 5}
        return {"steps": 5} if lack == "left out" else {name: lack, "steps": 5}

    if name == "cost" and lack != "left out":
        assert dt.tune(target, SPACE, [0], budget=5).objective.response == "cost"
    else:
        with pytest.raises(dt.SpecError, match="Say which one to tune"):
            dt.tune(target, SPACE, [0], budget=5)


def test_budget_in_time_ends_although_the_first_run_hangs(monkeypatch, tmp_path):
    monkeypatch.setattr("doetune.study.loop.GRACE", 0)
    with pytest.raises(dt.TargetError, match=r"(?s)No run succeeded.*A timeout would end"):
        dt.tune(lambda *_: time.sleep(20), SPACE, [0], budget="1ms", timeout=99, store=tmp_path)
    assert len(dt.tune(slope, SPACE, [0], budget=3, store=tmp_path).runs) == 3


def test_run_that_hangs_until_the_time_is_up_is_named(tmp_path):
    def target(config, instance, seed):
        return 1 if config["x"] == 0.9 else time.sleep(99)

    how = {"timeout": 999, "store": tmp_path}
    spent = dt.tune(target, SPACE, [0], budget=1, **how).record.state.seconds
    summary = dt.tune(target, SPACE, [0], budget=f"{2 * spent + 3:.1f}s", **how).summary()
    assert "Only the default was run" in summary
    assert "A timeout would end such runs: target({'x': " in summary


def test_instance_that_never_works_is_named():
    def target(config, instance, seed):
        return None if instance == "torn" else slope(config, instance, seed)

    summary = dt.tune(target, SPACE, ["a", "torn", "b"], budget=60).summary()
    assert "Every run failed on 1 instance: torn." in summary


@pytest.mark.parametrize("goal", [dt.Minimize(), dt.Maximize()])
def test_failure_cost_that_beats_successes_is_pointed_out(goal):
    def target(config, instance, seed):
        return None if config["x"] < 0.5 else 5

    summary = dt.tune(target, SPACE, [0], budget=20, failure_cost=0, goals={"v": goal}).summary()
    assert ("failure_cost = 0 is better than" in summary) == (goal == dt.Minimize())
