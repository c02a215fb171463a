"""What people who tune exact solvers need: checked answers and the shifted geometric mean."""

import json
import math
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import write_study
from scipy.stats import gmean

import doetune as dt

SPACE = dt.Space({"slack": dt.Real(0, 1, default=0.05)})
OPTIMA = {size: 100 * size for size in range(1, 9)}
WORK = {"work": dt.Minimize()}


def solver(config, size, seed):
    """Slack saves work. Past 0.5 it spoils one answer in five."""
    spoilt = config["slack"] > 0.5 and random.Random(seed).random() < 0.2
    objective = 100 * size + spoilt
    return {"work": size * 100 ** -config["slack"], "objective": objective, "bound": 99 * size}


@pytest.mark.parametrize(
    "check",
    [dt.Optima(OPTIMA, "objective"), lambda config, size, found: found["objective"] == 100 * size],
)
def test_settings_that_are_sometimes_wrong_lose_however_fast(check):
    result = dt.tune(solver, SPACE, list(OPTIMA), budget=200, goals=WORK, check=check)
    runs = result.runs
    assert ((runs.status == "wrong") == (runs.objective != 100 * runs.instance)).all()
    assert 0.3 < result.best["slack"] <= 0.5
    assert result.gain.significant


def test_optimum_may_lie_between_the_objective_and_the_bound():
    def statuses(optimum):
        check = dt.Optima({1: optimum, 2: 200}, "objective", "bound")
        runs = dt.tune(solver, SPACE, [1, 2], budget=20, goals=WORK, check=check).runs
        return set(runs.query("instance == 1").status)

    assert statuses(99.5) == {"ok"}
    assert statuses(98) == {"wrong"}


def test_wrong_answer_in_validation_voids_the_gain():
    def check(config, size, found):
        return size < 8 or config["slack"] == 0.05

    how = {"budget": 100, "goals": WORK, "check": check, "test_instances": [6, 7, 8]}
    result = dt.tune(solver, SPACE, [1, 2, 3], **how)
    assert not result.gain.significant
    assert "WRONG answers; do not use them" in result.summary()


def test_check_that_breaks_stops_the_study_and_can_be_mended(tmp_path):
    def tune(check, **more):
        return dt.tune(
            solver, SPACE, [1], budget=30, goals=WORK, check=check, store=tmp_path, **more
        )

    with pytest.raises(dt.TargetError, match="The check returned None"):
        tune(lambda config, *_: config["slack"] < 0.1 or None)
    with pytest.raises(dt.StoreError, match="the check of the answers changed"):
        tune(lambda *_: True)
    assert len(tune(lambda *_: True, keep_runs=True).runs) == 30


def test_checker_command_reads_the_runs_folder_and_is_not_timed(cli, tmp_path):
    rest = '[check]\ncommand = "sh verify.sh {tmpdir}/solution"'
    study = write_study(tmp_path, 'echo $1 > "$4/solution"; echo $1', rest=rest)
    study.write_text(study.read_text().replace("{seed}", "{seed} {tmpdir}"))
    (tmp_path / "verify.sh").write_text('read x < "$1"; echo saw $x; test $x -ge 40 || exit 3')
    best = json.loads(cli("tune", "--json").out)["best"]
    runs = dt.load(tmp_path).runs
    assert 40 <= best["x"] < 90
    assert ((runs.status == "wrong") == (runs.x < 40)).all()
    assert runs.query("x < 40").output.str.startswith("saw").all()
    (tmp_path / "verify.sh").write_text("sleep 0.5")
    assert "verify.sh changed" in cli("tune", code=2).err
    cli("tune", "--budget", 1, "--out", "slow")
    assert dt.load("slow").runs.wall_seconds[0] < 0.5


def test_instance_without_an_optimum_is_named():
    with pytest.raises(dt.SpecError, match="no optimum for 9"):
        dt.tune(solver, SPACE, [1, 9], budget=9, goals=WORK, check=dt.Optima(OPTIMA, "objective"))


@pytest.mark.parametrize("strategy", ["adaptive", "random", "three-phase-rcs"])
def test_geometric_mean_lets_small_instances_count(strategy):
    def seconds(config, size, seed):
        best = 0.9 if size > 100 else 0.3
        return size * math.exp(4 * (config["slack"] - best) ** 2)

    sizes, how = [1, 2, 3, 1000], {"aggregate": "geometric", "shift": 0.5, "strategy": strategy}
    results = [dt.tune(seconds, SPACE, sizes, budget=200, seed=seed, **how) for seed in range(1, 6)]
    result = sorted(results, key=lambda each: each.best["slack"])[2]

    def truth(slack):
        return gmean([seconds({"slack": slack}, size, 1) + 0.5 for size in sizes]) - 0.5

    # The one large instance wants the opposite of the three others, and must not be outvoted.
    slack = 1.01 if strategy == "adaptive" else 1.05
    assert truth(result.best["slack"]) < slack * min(map(truth, np.linspace(0, 1, 101)))
    assert result.gain.default == pytest.approx(truth(0.05))
    assert result.gain.estimate == pytest.approx(truth(0.05) - truth(result.best["slack"]))


def test_response_without_a_log_is_a_failed_run():
    result = dt.tune(
        lambda c, *_: 0.5 - c["slack"], SPACE, [1], budget=30, aggregate="geometric", shift=0
    )
    assert ((result.runs.status == "invalid") == (result.runs.slack >= 0.5)).all()


def test_example_tunes_highs_with_checked_answers(cli, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "examples" / "highs", tmp_path / "highs")
    subprocess.run([sys.executable, "highs/generate.py"], check=True)
    cli("tune", "highs/study.toml", "--budget", 60)
    runs = dt.load("highs").runs
    assert set(runs.status) == {"ok", "wrong"}
    assert runs.query("status == 'wrong'").mip_rel_gap.min() > 1e-4
