"""Narrowing a space, and writing it for other tuners."""

import itertools
import json
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest

from doetune import Choice, Int, Real, Space, SpecError, read_space
from doetune.execution.command import Command
from doetune.formats.space_text import narrowed_study, space_text, write_space
from doetune.formats.study_file import read_study, read_tables
from doetune.space.narrowing import narrowed
from doetune.text import spell

KINDS = {
    "rule": (Choice, [["walk", "poly", "tabu"]], {}),
    "size": (Choice, [["small", "medium", "large"]], {"ordered": True}),
    "on": (Choice, [[True, False]], {}),
    "k": (Choice, [[1, 2, 4]], {"ordered": True}),
    "n": (Int, [1, 8], {"log": True}),
    "m-2": (Int, [-2, 3], {}),
    "x": (Real, [1, 3], {}),
}
# Tests that PCS can express anywhere, in conditions only, and nowhere.
LISTABLE = [
    'rule == "walk"',
    '"poly" != rule',
    'rule not in ["walk", "tabu"]',
    'size >= "medium"',
    'size < "large"',
    "on",
    "on == false",
    "k > 1",
    "k in [1, 4]",
    "n <= 3",
    "n != 4",
    "2 < n < 6.5",
    "n % 2 == 0",
    "`m-2` >= 0",
    "abs(`m-2`) * k > 3",
    "-`m-2` ** 2 < -1",
    "n // k == 2",
    "k ** `m-2` < 2",
    "n > k + on",
    "k / `m-2` > 1",
]
THRESHOLDS = ["x > 2", "1.5 >= x", "x != 2.5"]
ARITHMETIC = ["x * n < 7", "min(x, k) >= 2", "max(x, `m-2`, 1.5) - 0.1 > 2.4"]


def random_condition(rng, tests, depth=2):
    if depth == 0 or rng.random() < 0.3:
        text = str(rng.choice(tests))
    else:
        parts = [random_condition(rng, tests, depth - 1) for _ in range(2)]
        text = f" {rng.choice(['and', 'or'])} ".join(f"({part})" for part in parts)
    return f"not ({text})" if rng.random() < 0.3 else text


def levels(parameter):
    if isinstance(parameter, Choice):
        return list(parameter.values)
    if isinstance(parameter, Int):
        return list(range(parameter.low, parameter.high + 1))
    return np.arange(parameter.low, parameter.high + 0.1, 0.25).tolist()


def random_space(rng, in_conditions=THRESHOLDS + ARITHMETIC, in_rules=THRESHOLDS + ARITHMETIC):
    while True:
        parameters = {}
        for name in map(str, rng.permutation(list(KINDS))):
            kind, arguments, options = KINDS[name]
            later = KINDS.keys() - parameters.keys()
            tests = [
                test
                for test in LISTABLE + in_conditions
                if later.isdisjoint(re.findall(r"m-2|\w+", test))
            ]
            when = random_condition(rng, tests) if tests and rng.random() < 0.6 else None
            values = levels(kind(*arguments, **options))
            default = values[rng.integers(len(values))]
            parameters[name] = kind(*arguments, **options, default=default, when=when)
        rules = [random_condition(rng, LISTABLE + in_rules) for _ in range(rng.integers(3))]
        try:
            return Space(parameters, rules)
        except SpecError as error:
            if "defaults are forbidden" not in str(error):
                raise


def random_ranges(rng, space):
    ranges = {}
    for name, parameter in space.items():
        values = levels(parameter)
        picked = [values[at] for at in sorted(rng.integers(len(values), size=2))]
        if rng.random() < 0.6:
            ranges[name] = picked
    return ranges


def settings_within(rng, space, ranges, count=400):
    """Values for every parameter, active or not."""
    columns = {}
    for name, parameter in space.items():
        values = levels(parameter)
        if name in ranges and isinstance(parameter, Choice):
            values = ranges[name]
        elif name in ranges:
            values = [value for value in values if ranges[name][0] <= value <= ranges[name][1]]
        columns[name] = [values[at] for at in rng.integers(len(values), size=count)]
    return [{name: columns[name][row] for name in space} for row in range(count)]


def judged(space, settings):
    """For each setting, the names that are active and whether it is allowed."""
    points = space.deactivate(space.encode(settings))
    active = [set(itertools.compress(space, ~np.isnan(point))) for point in points]
    return list(zip(active, space.allowed(points).tolist(), strict=True))


@pytest.mark.parametrize("seed", range(150))
def test_a_narrowed_space_allows_and_activates_what_the_original_does(seed, tmp_path):
    rng = np.random.default_rng(seed)
    space = random_space(rng)
    ranges = random_ranges(rng, space)
    settings = settings_within(rng, space, ranges)
    expected = judged(space, settings)
    if not any(allowed for _, allowed in expected):
        with pytest.raises(SpecError, match="forbidden"):
            narrowed(space, ranges)
        return
    small = narrowed(space, ranges)
    assert judged(small, settings) == expected
    for name in small.keys() & ranges.keys():
        assert {levels(small[name])[0], levels(small[name])[-1]} == set(ranges[name])
    assert judged(space, [space.default | small.default]) == [(set(small.default), True)]

    write_space(space, tmp_path / "whole.toml")
    assert read_space(tmp_path / "whole.toml") == space
    (tmp_path / "small.toml").write_text(narrowed_study(tmp_path / "whole.toml", small))
    assert read_space(tmp_path / "small.toml") == small


CHAIN = Space(
    {
        "rule": Choice(["walk", "poly", "tabu"], default="walk"),
        "noise": Real(0, 1, default=0.5, when='rule != "tabu"'),
        "boost": Int(1, 9, default=2, when="not noise > 0.8"),
        "tenure": Int(5, 50, default=7, when='rule == "tabu"'),
        "both": Real(0, 1, default=0, when='tenure > 6 and rule != "poly"'),
    },
    forbidden=["tenure > 40", "noise>0.3 and boost>5"],
)


def test_what_can_no_longer_vary_is_removed():
    small = narrowed(CHAIN, {"rule": ["walk", "poly"], "noise": [0.1, 0.6]})
    assert {name: each.when for name, each in small.items()} == dict.fromkeys(
        ["rule", "noise", "boost"]
    )
    assert small.forbidden == ("noise>0.3 and boost>5",)


def test_a_test_that_every_value_passes_still_needs_an_active_parent():
    small = narrowed(CHAIN, {"noise": [0.2, 0.2], "rule": ["poly", "tabu"]})
    assert small["noise"] == Choice([0.2], default=0.2, when='rule != "tabu"')
    assert small["boost"].when == "noise == 0.2"


def test_a_parameter_whose_condition_contradicts_its_parents_is_dropped():
    space = Space(dict(CHAIN) | {"odd": Real(0, 1, when="noise > 0.9 and boost > 2 or tenure < 6")})
    assert "odd" in narrowed(space, {})
    assert "odd" not in narrowed(space, {"tenure": [6, 9]})


def test_rules_stay_for_the_limits_of_a_parameter_that_is_not_narrowed():
    space = Space({"x": Real(1, 2, limits=(0, 9)), "y": Real(0, 1)}, ["x + y > 5"])
    assert narrowed(space, {"y": [0, 0.5]}).forbidden == ("x + y > 5",)
    assert narrowed(space, {"x": [1, 1.5]}) == Space({"x": Real(1, 1.5), "y": Real(0, 1)})


def test_defaults_move_to_the_nearest_value_and_out_of_forbidden_settings():
    sizes = Space({"size": Choice(["s", "m", "l", "xl"], ordered=True, default="xl")})
    assert narrowed(sizes, {"size": ["s", "m"]}).default == {"size": "m"}
    default = narrowed(CHAIN, {"boost": [6, 9], "rule": ["walk"]}).default
    assert default == {"rule": "walk", "noise": pytest.approx(0.29, abs=0.01), "boost": 6}


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"nois": [0, 1]}, "Did you mean 'noise'"),
        ({"noise": [0, 2]}, "within 0.0 to 1.0"),
        ({"noise": [0.5]}, r"\[low, high\]"),
        ({"boost": [1.5, 3]}, "whole number"),
        ({"rule": ["run"]}, "not among the values"),
        ({"rule": []}, "needs 1 to"),
        ({"rule": ["tabu"], "tenure": [41, 50]}, "forbidden by 'tenure > 40'"),
    ],
)
def test_wrong_ranges_are_refused(ranges, message):
    with pytest.raises(SpecError, match=message):
        narrowed(CHAIN, ranges)


def test_odd_names_and_values_survive_narrowing_and_a_study_file(tmp_path):
    values = ['say "hi"', "it's `x`", "a\\b\n\x1b\x7f", "é", float("inf"), -2, "gone"]
    space = Space({"a b.c": Choice(values), "if": Real(0, 1, when='`a b.c` != "gone"')})
    space = Space(dict(space) | {"z": Int(0, 1, when='`a b.c` not in ["gone", "é"] and `if` > 0')})
    small = narrowed(space, {"a b.c": values[:-1]})
    settings = [{"a b.c": value, "if": 0.5, "z": 0} for value in values[:-1]]
    assert judged(small, settings) == judged(space, settings)
    write_space(small, tmp_path / "odd.toml")
    assert read_space(tmp_path / "odd.toml") == small


STUDY = """\
# My solver
budget = 50  # runs

[target]
command = "echo --depth {depth} {params}"

[parameters.mode]
type = "choice"
values = ["a", "b", "c"]
flags = ["-a", "-b", "-c -d"]  # one each

[parameters.depth]
type = "int"
range = [1, 9]
when = 'mode == "a"'

# The temperature matters.
[parameters.temp]
type = "real"
range = [1, 100]  # kelvin
log = true
flag = "-t="

[parameters.luby]
type = "choice"
values = [true, false]
flags = { true = "-luby", false = "" }
"""


def test_a_narrowed_study_keeps_its_comments_and_passes_the_same_arguments(tmp_path):
    old, new = tmp_path / "old.toml", tmp_path / "new.toml"
    old.write_text(STUDY)
    assert narrowed_study(old, read_space(old)) == STUDY
    small = narrowed(read_space(old), {"mode": ["b", "c"], "temp": [5, 5], "luby": [True]})
    small = Space(small, ['mode == "b" and temp > 4'])
    new.write_text(text := narrowed_study(old, small))
    assert re.findall("#.*", text) == re.findall("#.*", STUDY)
    assert "values = [5.0]  # kelvin\n" in text
    assert read_space(new) == small
    for path in (old, new):
        command = read_study(read_tables(path), path, set())["target"]
        arguments = command.arguments({"mode": "c", "temp": 5.0, "luby": True}, "", 1, "")
        assert arguments == ["echo", "-c", "-d", "-t=5.0", "-luby"]


@pytest.mark.parametrize(
    "text",
    [
        '[parameters]\nx = { type = "real", range = [0, 1], flag = "-x" }\n'
        'y = { type = "int", range = [0, 5], when = "x > 0.5" }\n',
        '[parameters]\nx.type = "real"\nx.range = [0, 1]\n'
        'y.type = "int"\ny.range = [0, 5]\ny.when = "x > 0.5"\n',
        '[parameters.x]\ntype = "real"\nrange = [0, 1]\n'
        '[target]\ncommand = ["echo", "{x}", "{y}"]\n'
        '[parameters.y]\ntype = "int"\nrange = [0, 5]\nwhen = "x > 0.5"',
    ],
    ids=["inline", "dotted", "scattered"],
)
@pytest.mark.parametrize("ends", [[0.2, 0.2], [0.6, 0.9]])
def test_any_layout_of_a_study_file_can_be_narrowed(text, ends, tmp_path):
    (path := tmp_path / "study.toml").write_text(text)
    small = narrowed(read_space(path), {"x": ends})
    path.write_text(narrowed_study(path, small))
    assert read_space(path) == small


def test_the_suffix_gives_the_format_and_no_file_is_replaced(tmp_path):
    space = Space({"x": Real(0, 1)})
    for name, format in {"a.toml": "study", "parameters.txt": "irace", "a.PCS": "pcs"}.items():
        write_space(space, tmp_path / name)
        with pytest.raises(SpecError, match="exists already"):
            write_space(Space({"y": Int(0, 1)}), tmp_path / name)
        assert (tmp_path / name).read_text() == space_text(space, format)
    with pytest.raises(SpecError, match="names no format"):
        write_space(space, tmp_path / "a.cfg")


@pytest.mark.parametrize(
    ("format", "space", "message"),
    [
        ("study", Space({"a": Choice([None, 1])}), "'a'.*no None.*irace"),
        ("irace", Space({"a": Choice(["x#y", "z"])}), "'a'.*'#'.*study"),
        ("irace", Space({"a": Choice([1, "1"])}), "spelled alike"),
        ("irace", Space({"a": Int(0, 2**40)}), "integers end.*study"),
        ("irace", Space({"a": Real(1e-20, 1, log=True)}), "bound 1e-20.*pcs"),
        ("pcs", Space({"a": Choice(["x y", "z"])}), "'x y'.*study"),
        ("pcs", Space({"a": Real(0, 1)}, ["a > 0.9"]), "'a' is real.*irace"),
        ("pcs", Space({"a": Int(0, 10**6)}, ["a > 500000"]), "combinations.*irace"),
        ("smac", CHAIN, "unknown"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(format, space, message):
    with pytest.raises(SpecError, match=message):
        space_text(space, format)


def test_what_a_format_loses_is_named_at_the_top():
    space = Space({"a-b": Real(1, 2, default=1.5, limits=(0, 3)), "n": Int(1, 9, log=True)})
    top = space_text(space, "irace").split("\n\n")[0]
    assert all(words in top for words in ("limits", "a-b = 1.5", "a-b is a_b"))
    top, body = space_text(space, "pcs", {"n": "-n"}).split("\n\n")
    assert all(words in top for words in ("limits", "made up: n", "flags"))
    assert body == "a-b real [1.0, 2.0] [1.5]\nn integer [1, 9] [2] log\n"


def test_pcs_lists_only_the_forbidden_end_of_a_wide_range():
    text = space_text(Space({"n": Int(0, 10**6, default=1)}, ["n > 999998.5"]), "pcs")
    assert text.endswith("\n\n{n=999999}\n{n=1000000}\n")


def test_pcs_avoids_what_configspace_misreads():
    """It checks inactive defaults against forbidden lines, and loses an "in" among && and ||."""
    space = Space(
        {
            "a": Choice([1, 2, 3], default=1),
            "b": Int(0, 5, default=5, when="a == 2"),
            "c": Real(0, 1, default=0, when="a == 1 or a != 3 and b < 2"),
        },
        ["b == 5"],
    )
    lines = space_text(space, "pcs").splitlines()
    assert lines[-3:] == ["c | a == 1 || a == 1 && b < 2 || a == 2 && b < 2", "", "{a=2, b=5}"]


def judged_by_pcs(text, setting):
    """Reads conditions and forbidden lines as the format defines them. Parents come first."""
    lines = [line for line in text.splitlines() if line and line[0] != "#"]
    conditions = dict(line.split(" | ") for line in lines if " | " in line)
    active = {}

    def holds(test):
        name, sign, rest = test.split(" ", 2)
        if name not in active:
            return False
        if sign in "<>":
            return active[name] < float(rest) if sign == "<" else active[name] > float(rest)
        return any(
            word == spell(active[name]) or (name == "x" and float(word) == active[name])
            for word in rest.strip("{}").split(", ")
        )

    for name in [line.split()[0] for line in lines if "[" in line]:
        clauses = conditions[name].split(" || ") if name in conditions else []
        if not clauses or any(all(map(holds, each.split(" && "))) for each in clauses):
            active[name] = setting[name]
    bans = [line[1:-1].replace("=", " == ").split(", ") for line in lines if line[0] == "{"]
    return set(active), not any(all(map(holds, ban)) for ban in bans)


@pytest.mark.parametrize("seed", range(40))
def test_a_pcs_file_allows_and_activates_what_the_space_does(seed):
    rng = np.random.default_rng(seed)
    space = random_space(rng, THRESHOLDS, [])
    text = space_text(space, "pcs")
    settings = settings_within(rng, space, {}, 100)
    assert [judged_by_pcs(text, each) for each in settings] == judged(space, settings)


# For each file: irace's own sample with its command lines, and which of the same kind of sample,
# drawn without the forbidden rules, irace then rejects.
SAMPLER = """
set.seed(1)
for (file in commandArgs(TRUE)) {
  parameters <- irace::readParameters(file)
  free <- irace:::generate_uniform(parameters, 150L)
  free$.ROW. <- seq_len(nrow(free))
  kept <- irace:::filter_forbidden(free, parameters$forbidden)$.ROW.
  sample <- irace:::sampleUniform(parameters, 50L)
  lines <- function(table) {
    table <- as.data.frame(table)[parameters$names]
    sapply(seq_len(nrow(table)), function(row)
      irace::buildCommandLine(table[row, , drop = FALSE], parameters$switches))
  }
  writeLines(c(paste(free$.ROW. %in% kept, lines(free)), paste(TRUE, lines(sample))),
             paste0(file, ".out"))
}
"""


@pytest.fixture(scope="module")
def irace(tmp_path_factory):
    """Gives, for each text, pairs of whether irace allows a setting and its command line."""
    rscript = shutil.which("Rscript")
    probe = [rscript, "-e", 'stopifnot(packageVersion("irace") >= "4.2")']
    if not rscript or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("Rscript with irace 4.2 or later is not on PATH (conda-forge has r-irace).")

    def sample(texts):
        folder = tmp_path_factory.mktemp("irace")
        (folder / "sample.R").write_text(SAMPLER)
        for at, text in enumerate(texts):
            (folder / f"p{at}").write_text(text)
        names = [f"p{at}" for at in range(len(texts))]
        done = subprocess.run([rscript, "sample.R", *names], cwd=folder, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        files = [(folder / f"{name}.out").read_text().splitlines() for name in names]
        return [[(line[0] == "T", line.partition(" ")[2]) for line in each] for each in files]

    return sample


def test_irace_activates_and_allows_what_the_space_does(irace):
    rngs = [np.random.default_rng(seed) for seed in range(30)]
    spaces = [random_space(rng) for rng in rngs]
    spaces += [narrowed(CHAIN, {"noise": [0.4, 0.4]}), narrowed(CHAIN, {"tenure": [30, 45]})]
    verdicts = set()
    for space, rows in zip(spaces, irace([space_text(s, "irace") for s in spaces]), strict=True):
        configs = []
        for _, line in rows:
            words = shlex.split(line)
            pairs = zip((word[2:] for word in words[::2]), words[1::2], strict=True)
            configs.append({k: v if k in ("rule", "size") else json.loads(v) for k, v in pairs})
        filler = {name: each.default for name, each in space.items()}
        expected = judged(space, [filler | config for config in configs])
        assert [(set(c), row[0]) for c, row in zip(configs, rows, strict=True)] == expected
        assert np.nanmax(np.abs(space.encode(configs) - 0.5)) <= 0.5
        verdicts |= {allowed for allowed, _ in rows}
    assert verdicts == {True, False}


def test_irace_gives_the_solver_the_same_arguments(irace):
    space = Space(
        {
            "my name": Choice(["y z", "it's", "", "NA", None, "a,(b)", "$HOME\\"]),
            "luby": Choice([True, False]),
            "2nd": Choice([4, 2, 1], ordered=True, when='`my name` in ["it\'s", "", "NA"]'),
            "if": Choice([1, 3, 2], ordered=True, when="luby"),
            "fixed": Choice([1e-7], when='not luby or `my name` == "$HOME\\\\"'),
        }
    )
    flags = {"my name": "-n=", "luby": {"true": "-luby 'a b'", "false": ""}, "2nd": "-x -y "}
    flags["if"] = {"1": "", "3": "", "2": "-two"}
    (rows,) = irace([space_text(space, "irace", flags)])
    script = "\n".join(f"printf '<%s>' {line}; echo" for _, line in rows)
    got = subprocess.run(["sh"], input=script, capture_output=True, text=True, check=True).stdout
    command = Command([], "", flags)
    configs = space.decode(space.sample(3000, np.random.default_rng(1)))
    legal = {"".join(f"<{word}>" for word in command.flag_words(each)) for each in configs}
    assert set(got.splitlines()) <= legal
    assert len(set(got.splitlines())) > 0.8 * len(legal)


@pytest.mark.parametrize(
    "real", [Real(1e-7, 1e-6, log=True), Real(0.123456789, 0.1235), Real(0.1 + 0.2, 2 / 3)]
)
def test_irace_rounds_no_range_away(irace, real):
    (rows,) = irace([space_text(Space({"x": real}), "irace")])
    values = {float(line.split()[1]) for _, line in rows}
    assert len(values) > 0.95 * len(rows)
    assert real.low <= min(values) < max(values) <= real.high
