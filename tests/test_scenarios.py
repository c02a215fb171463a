"""Scenarios of irace, ParamILS and SMAC2, run as they are."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from conftest import lines

import doetune as dt
from doetune.execution.protocols import Wrapper

EXAMPLES = Path(__file__).parents[1] / "examples"
PARAMETERS = """
algo  "--"        c     (as, mmas)
fixed "--fixed="  c     (7)
rho   "--rho "    r,log (0.00001, 0.001)
ants  "--ants "   i     (1, 50) | algo == "mmas"
extra ""          c     ("", "--fast 2")
[forbidden]
algo == "mmas" & ants > 45
[global]
digits = 6
"""
LOGGING = """#!/bin/sh
(printf '%s|' "$PWD" "$@"; echo) | tr -d '\\n' | sed 's/$/\\n/' >> ../calls
case "$*" in *mmas*) cost=1.5;; *) cost=3;; esac
echo $cost $cost
"""


def executable(path, text):
    path.write_text(text)
    path.chmod(0o755)


def irace_scenario(folder, options, runner=LOGGING):
    for name in ("arena", "in"):
        (folder / name).mkdir()
    (folder / "parameters.txt").write_text(PARAMETERS)
    for number in range(8):
        (folder / "in" / f"{number}.tsp").write_text(str(number))
    (folder / "list.txt").write_text("".join(f"{n}.tsp --size {n} # note\n" for n in range(6)))
    (folder / "test.txt").write_text("6.tsp --size 6\n7.tsp --size 7\n")
    (folder / "first.txt").write_text('algo fixed rho ants extra\nas 7 0.00002 NA ""\n')
    executable(folder / "target-runner", runner)
    (folder / "scenario.txt").write_text(
        'execDir <- "./arena"\n.all = "./in"\ntrainInstancesDir = .all\ntestInstancesDir = .all\n'
        'trainInstancesFile = "./list.txt"\ntestInstancesFile = "./test.txt"\n'
        f'configurationsFile = "./first.txt"\nseed = 1\nfirstTest = 2\n{options}\n'
    )


def forms(calls):
    """The calls with what may differ taken out: identifiers, seeds and the values themselves."""
    found = set()
    for call in calls:
        folder, config, number, seed, instance, option, size, *rest = call.split("|")[:-1]
        assert min(int(config), int(seed)) > 0
        place = int(size) + 1 if int(size) < 6 else f"{int(size) - 5}t"
        assert (number, Path(instance).name) == (str(place), f"{size}.tsp")
        text = re.sub(r"--rho\|0\.00[01](\d{0,2}[1-9])?\b", "--rho|R", "|".join(rest))
        text = re.sub(r"^[1-9]\|", "BOUND|", re.sub(r"--ants\|\d+", "--ants|N", text))
        found.add((folder, str(Path(instance).parent), option, text))
    return found


@pytest.mark.parametrize(
    "options",
    ["maxExperiments = 250", "maxExperiments = 250\nboundMax = 9", "maxTime = 900\nboundMax = 9"],
)
def test_the_runner_is_called_as_irace_calls_it(cli, tmp_path, options):
    if not shutil.which("Rscript") or subprocess.call(["Rscript", "-e", "library(irace)"]):
        pytest.skip("irace is not installed")
    capped = '\ncase "$5$6$7" in --size?[12]) cost=1;; esac\necho'
    irace_scenario(tmp_path, options, LOGGING.replace("\necho", capped))
    command = ["Rscript", "-e", 'irace::irace_cmdline("--scenario scenario.txt")']
    subprocess.run(command, cwd=tmp_path, check=True)
    theirs = lines(tmp_path / "calls")
    (tmp_path / "calls").unlink()
    cli("tune", "scenario.txt", "--budget", 60)
    assert forms(lines(tmp_path / "calls")) == forms(theirs)
    assert len(forms(theirs)) == 4


def test_an_irace_scenario_is_checked_tuned_and_converted(cli, tmp_path):
    irace_scenario(tmp_path, "maxExperiments = 2 * 20\nsoftRestart = FALSE")
    checked = cli("check", "--scenario", "scenario.txt")
    assert "--size 0 --as --fixed=7 --rho 0.00002\n" in checked.out
    assert re.search("Not used.*: firstTest, softRestart", checked.err)
    printed = cli("tune", "scenario.txt").out
    assert re.search(r"commandlines.*\n\d+ --mmas --fixed=7 --rho 0\.00\d+ --ants \d+", printed)
    assert dt.load(tmp_path).gain.estimate == 1.5
    cli("convert", "scenario.txt", "study.toml")
    cli("tune", "study.toml", "--out", "again")
    first, again = (dt.load(tmp_path / each).runs for each in ("", "again"))
    assert len(first) == 40
    assert first[["rho", "instance", "seed"]].equals(again[["rho", "instance", "seed"]])


def test_capping_lowers_the_bound_and_the_budget_is_the_reported_time(cli, tmp_path):
    runner = """#!/bin/sh
case "$*" in *mmas*) need=1;; *fast*) need=99;; *) need=20;; esac
[ $need -gt $7 ] && need=$7
echo $need $need"""
    irace_scenario(tmp_path, "maxTime = 700\nboundMax = 30\nboundPar = 10", runner)
    cli("tune", "scenario.txt")
    runs = dt.load(tmp_path).runs
    assert runs.time.sum() == pytest.approx(700, rel=0.05)
    assert (runs.time[runs.status == "capped"] < 30).all()
    assert {"ok", "capped"} <= set(runs.status) <= {"ok", "capped", "timeout"}
    assert (runs.objective[runs.status == "timeout"] == 300).all()
    assert dt.load(tmp_path).best["algo"] == "mmas"


def test_a_launcher_an_evaluator_and_retries(cli, tmp_path):
    options = 'targetRunnerLauncher = "sh"\ntargetEvaluator = "./judge"\ntargetRunnerRetries = 1'
    runner = '[ -e tried ] || { touch tried; exit 1; }\necho 42 > "c$1-$2-$3"'
    irace_scenario(tmp_path, options, runner)
    executable(tmp_path / "judge", '#!/bin/sh\n[ "$7 $8" = "1 $1" ] && cat "c$1-$2-$3"')
    assert "cost = 42 " in cli("check", "scenario.txt").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ('batchmode = "slurm"', "line 10: batchmode: .*--cluster"),
        ("maxExperiment = 5", "line 10: .*Did you mean 'maxExperiments'"),
        ("repairConfiguration = function(x) { x }", "line 10: .*R code is not run"),
        ('maxExperiments = system("touch ran")', "line 10: maxExperiments: 'system' cannot be"),
        ('targetRunner = "./gone"', "line 10: targetRunner: There is no file"),
        ("execDir = ./arena", "line 10: execDir: '.' has no value. A text needs straight quotes"),
        ("capping = 1", "line 10: capping: It needs a boundMax"),
    ],
)
def test_what_cannot_be_honoured_is_an_error(cli, tmp_path, options, message):
    irace_scenario(tmp_path, options)
    assert re.search(message, cli("tune", "scenario.txt", code=2).err)
    assert not list(tmp_path.glob("**/ran"))


def answer(protocol, text, goal, cap=None, **terms):
    wrapper = Wrapper(protocol, **terms)
    streams = wrapper.stream(), wrapper.stream()
    streams[0].feed(text.encode())
    streams[0].scan()
    status, responses, _ = wrapper.read(streams, goal, cap, None)
    return status, responses.get(goal)


@pytest.mark.parametrize(
    "line",
    [
        "Result for ParamILS: SAT, 0.5, 10, 7, 1",
        "Result for SMAC: UNSAT,0.5,10,7,1, more, words",
        "Final Result for HAL: SUCCESS, 5e-1, -1, 7.0, -1",
        "c Result for this wrapper: sat, .5, 0, 7, 1\r",
        "Result of this algorithm run: SUCCESS, 0.5, 0, 7, 1",
        'Result of this algorithm run: {"status": "SUCCESS", "cost": 7, "runtime": 0.5}',
    ],
)
def test_every_spelling_of_the_result_line(line):
    for goal, value in [("runtime", 0.5), ("quality", 7)]:
        assert answer("smac", f"noise 1\n{line}\nnoise 2\n", goal) == ("ok", value)


def test_statuses_and_cutoffs():
    timed = {"cutoff": 5, "capping": True}
    late = "Result for SMAC: TIMEOUT, 5.1, 0, 7, 1\n"
    assert answer("smac", late, "runtime", **timed) == ("timeout", 5)
    assert answer("smac", late, "runtime", cap=2, **timed)[0] == "capped"
    assert answer("smac", late, "quality", cutoff=5) == ("ok", 7)
    assert answer("smac", late.replace("TIMEOUT", "SAT"), "runtime", **timed)[0] == "timeout"
    twice = "Result for ParamILS: CRASHED, 0, 0, 0, 1\nResult for ParamILS: SAT, 1, 0, 0, 1\n"
    assert [answer(each, twice, "runtime")[0] for each in ("paramils", "smac")] == ["crashed", "ok"]
    assert answer("irace", "50 5", "cost", **timed) == ("ok", 50)
    assert answer("irace", "Inf", "cost")[0] == "wrong"
    with pytest.raises(dt.TargetError, match="asks to stop"):
        answer("smac", late.replace("TIMEOUT", "ABORT"), "runtime")


def test_a_smac_scenario_whose_paths_start_above_it(cli, tmp_path):
    (folder := tmp_path / "deep" / "toy").mkdir(parents=True)
    (folder / "p.pcs").write_text(
        "seed [1, 9] [3]i\nmode {a, b} [a]\nx [0, 1] [.5]\nx | mode in {b}"
    )
    (folder / "in.txt").write_text("11 one.cnf SAT\n12 one.cnf SAT\n13 two.cnf\n")
    script = (
        'import sys\nprint(sys.argv[1:])\nprint("Result for SMAC: SUCCESS, 0, 0, 4, 1")\nexit(1)'
    )
    (folder / "w.py").write_text(script)
    (folder / "scenario").write_text(
        f"algo-exec = {sys.executable} w.py\nexecdir = deep/toy\npcs-file = deep/toy/p.pcs\n"
        "runObj = QUALITY\ncutoffTime = 2.5\ndeterministic = true\nnumberOfRunsLimit = 9\n"
        "instances = deep/toy/in.txt\nrf-num-trees = 10\n"
    )
    printed = cli("check", folder / "scenario")
    call = ["one.cnf", "SAT", "2.5", "2147483647", "-1", "-seed", "3", "-mode", "a"]
    assert str(call) in printed.out
    assert "Instances: 2 train" in printed.out
    assert "rf-num-trees" in printed.err
    study = tomllib.loads(cli("convert", folder / "scenario").out)
    assert (study["budget"], list(study["responses"])) == (9, ["quality"])
    with (folder / "scenario").open("a") as file:
        file.write("overall_obj = q90\n")
    assert "line 10: overall_obj: 'q90' cannot" in cli("check", folder / "scenario", code=2).err


@pytest.mark.skipif(not shutil.which("minisat"), reason="minisat is not installed")
def test_the_paramils_example_tunes_minisat(cli, tmp_path):
    leave = shutil.ignore_patterns("*.cnf", "doetune.db*")
    folder = shutil.copytree(EXAMPLES / "minisat", tmp_path / "minisat", ignore=leave)
    subprocess.run([sys.executable, folder / "generate.py"], check=True)
    printed = cli("tune", folder / "paramils" / "scenario.txt", "--budget", 40, "--json").out
    result = dt.load(folder / "paramils")
    assert json.loads(printed)["runs"] == 40
    assert result.runs.runlength[result.runs.status == "ok"].nunique() > 20
    assert "Final best parameter configuration found: var-decay=" in result.summary()
