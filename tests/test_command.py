"""Commands: their arguments, their output, their limits, and that none is left running."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing

import pytest
from conftest import alive, lines, start, wait_until, write_study

from doetune.execution.command import Command
from doetune.execution.executors import Calls, Limits, Wardens
from doetune.execution.output import WINDOW, Stream
from doetune.runs import Proposal

# A child in the group, and an orphan in a session of its own.
TREE = """echo $$ >> pids
sleep 99 & echo $! >> pids
(setsid sleep 99 & echo $! >> pids)
"""


def run(folder, words, limits=None, goal=None, config=None, instance="in", **options):
    words = ["sh", "-c", words] if isinstance(words, str) else words
    command = Command(words, str(folder), **options)
    with closing(Wardens(Calls(command, [instance], goal, limits or Limits()), 1)) as executor:
        executor.submit(0, Proposal(config or {}, 0, 42, "screening"))
        return executor.collect(100)[0]


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("7\n12.5\n\n  \n", 12.5),
        ("cost: -1.5e-03 s", -0.0015),
        ("x1 = 3\r\n", 3),
        ("10%\r55%\rbest .5", 0.5),
        ("\x1b[1;32m42\x1b[0m", 42),
        ("\ufeff\N{MINUS SIGN}4", -4),
        ("info: best is 12.", 12),
        ("1,234", None),
        ("3 of 4", None),
        ("1.2.3", None),
        ("nan", None),
        ("-inf", None),
        ("1e999", None),
        ("1.79769e+308", None),
        ("5\ndone", None),
        ("", None),
    ],
)
def test_last_line_must_hold_one_finite_number(tmp_path, printed, expected):
    (tmp_path / "out").write_bytes(
        b"\xff\n" + printed.encode() if "\n" in printed else printed.encode()
    )
    outcome = run(tmp_path, "cat out; echo 'warning 1' >&2")
    assert outcome.status == ("invalid" if expected is None else "ok")
    assert outcome.responses.get("cost") == expected


def test_last_match_counts_on_either_stream_and_only_the_goal_must_match(tmp_path):
    patterns = {"a": r"^a=(\S+)$", "b": r"b=(\d+)", "c": r"c=(\d+)"}
    script = r"printf 'a=1\r\na=2\r\n'; echo b=3 >&2"
    responses = run(tmp_path, script, goal="a", patterns=patterns).responses
    assert (responses["a"], responses["b"], "c" in responses) == (2, 3, False)
    assert run(tmp_path, script, goal="c", patterns=patterns).status == "invalid"


@pytest.mark.parametrize("before", range(8))
def test_match_across_a_window_of_output_is_whole(before):
    stream = Stream({"n": r"n=(\d+)"})
    stream.feed(b"x\n" * (WINDOW // 2) + b"n=1234567"[:before])
    stream.feed(b"n=1234567"[before:] + b"\n")
    stream.scan()
    assert stream.matches == {"n": "1234567"}


@pytest.mark.parametrize(
    ("script", "options", "status"),
    [
        ("echo 1; exit 3", {}, "crashed"),
        ("echo 1; exit 10", {"exit_codes": [10, 20]}, "ok"),
        ("echo 1", {"exit_codes": [10, 20]}, "crashed"),
        ("echo 1; kill -SEGV $$", {}, "crashed"),
        ("echo 1; kill -9 0", {}, "crashed"),
        ("echo SOLVED; echo 1", {"success": "SOLVED"}, "ok"),
        ("echo 1", {"success": "SOLVED"}, "invalid"),
        ("cat; echo 1", {}, "ok"),
        ("echo 1; exec cat /dev/zero >&2", {}, "flood"),
        ("yes | head -c 30000000; echo 1", {}, "ok"),
    ],
)
def test_status_of_a_run(tmp_path, script, options, status):
    outcome = run(tmp_path, script, **options)
    assert outcome.status == status
    assert "1" in outcome.output
    assert len(outcome.output) <= 2001


def test_memory_limit_counts_the_whole_tree(tmp_path):
    eater = f"{sys.executable} -c 'import time; a = b\"x\" * 120_000_000; time.sleep(99)'"
    assert run(tmp_path, f"{eater} & {eater}", Limits(memory=200_000_000)).status == "memory"
    assert run(tmp_path, "sleep 0.2; echo 1", Limits(memory=200_000_000)).status == "ok"


def test_cpu_seconds_count_children_and_not_sleep(tmp_path):
    burn = f"{sys.executable} -c 'import time\nwhile time.process_time() < 0.3: pass'"
    responses = run(tmp_path, f"{burn}; sleep 0.5", goal="cpu_seconds").responses
    assert 0.3 <= responses["cpu_seconds"] <= responses["wall_seconds"] - 0.4


@pytest.mark.parametrize(("ending", "status"), [("wait", "timeout"), ("echo 1", "ok")])
def test_nothing_outlives_its_run(tmp_path, ending, status):
    assert run(tmp_path, f"trap '' TERM\n{TREE}{ending}", Limits(timeout=1)).status == status
    assert [alive(int(pid)) for pid in lines(tmp_path / "pids")] == [False] * 3


@pytest.mark.parametrize("kind", ["command", "function"])
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_nothing_outlives_doetune(tmp_path, ending, kind):
    study = write_study(tmp_path, f"{TREE}wait")
    if kind == "function":
        (tmp_path / "solver.py").write_text("import os\ndef run(*_): os.system('sh solver.sh')")
        study.write_text(study.read_text().replace("command =", "function = 'solver:run' #"))
    with start("tune", "--workers", 2, cwd=tmp_path) as process:
        try:
            wait_until(lambda: len(lines(tmp_path / "pids")) == 6)
        finally:
            os.killpg(process.pid, ending)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == (130 if ending == signal.SIGINT else -ending)
    wait_until(lambda: not any(alive(int(pid)) for pid in lines(tmp_path / "pids")), seconds=10)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux signals a pipe's owner so")
def test_a_run_ends_with_its_children_when_its_warden_is_killed_too(tmp_path):
    write_study(tmp_path, "sleep 600 & echo $PPID $$ $! > pids; wait")
    with start("tune", cwd=tmp_path) as process:
        wait_until(lambda: lines(tmp_path / "pids"))
        warden, *run = map(int, lines(tmp_path / "pids")[0].split())
        process.send_signal(signal.SIGSTOP)
        os.kill(warden, signal.SIGKILL)
        process.kill()
    wait_until(lambda: not any(map(alive, run)), seconds=10)


def test_every_placeholder_arrives_as_text_and_the_printed_line_repeats_the_run(tmp_path):
    (tmp_path / "echo.py").write_text(
        "import json, os, sys\n"
        "*words, scratch, options = sys.argv[1:]\n"
        "seen = [words, os.listdir(scratch), open(options).read()]\n"
        "json.dump(seen, open('seen', 'w')); open('scratch', 'w').write(scratch); print(1)"
    )
    odd = "a b; $(touch hacked) '{seed}\""
    config = {"rate": 1e-12, "luby": False, "name": odd, "own": 3, "two": 2}
    words = [sys.executable, "echo.py", "{params}", "-o{own}", "--off", "{off}", "--off={off}"]
    words += ["{{own}}", "{instance}", "{seed}", "{timeout}", "{tmpdir}", "{params_file}"]
    options = {
        "flags": {"rate": "-r=", "luby": {"false": "-no-luby -x"}, "two": "--set two="},
        "params_line": "set {name} {value}",
        "timeout": 60.0,
    }
    expected = [
        [
            *["-r=1e-12", "-no-luby", "-x", "--name", odd, "--set", "two=2", "-o3", "{own}"],
            *[odd, "42", "60"],
        ],
        ["params.txt"],
        f"set rate 1e-12\nset luby false\nset name {odd}\nset own 3\nset two 2\n",
    ]
    assert run(tmp_path, words, config=config, instance=odd, **options).ok
    assert json.loads((tmp_path / "seen").read_text()) == expected
    assert not os.path.exists((tmp_path / "scratch").read_text())

    (tmp_path / "seen").unlink()
    line = Command(words, str(tmp_path), **options).shell_line(config, odd, 42)
    subprocess.run(
        line, shell=True, cwd=tmp_path, check=True, env=os.environ | {"TMPDIR": tmp_path}
    )
    assert json.loads((tmp_path / "seen").read_text()) == expected
    assert not (tmp_path / "hacked").exists()
