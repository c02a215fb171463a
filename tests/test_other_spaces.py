"""Spaces in the files of irace, ParamILS, SMAC and ConfigSpace."""

import itertools
import json
import re
import shutil
import subprocess
import warnings

import numpy as np
import pytest

import doetune as dt
from doetune.formats.sources import read_source


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "space").write_text(text)
        return read_source(tmp_path / "space")[0]

    return read


def samples(space, count=300):
    return space.decode(space.sample(count, np.random.default_rng(0)))


def public_files(data):
    for answer in sorted((data / "formats").rglob("*.expected.json")):
        yield (
            answer.with_name(answer.name.removesuffix(".expected.json")),
            json.loads(answer.read_text()),
        )


def holds(test, config, space):
    """One of ConfigSpace's conditions or clauses, on a config."""
    if test["type"] in ("AND", "OR"):
        parts = [holds(each, config, space) for each in test.get("conditions") or test["clauses"]]
        return all(parts) if test["type"] == "AND" else any(parts)
    if (name := test.get("parent", test.get("name"))) not in config:
        return False
    if test["type"] in ("LT", "GT"):
        place = space[name].values.index if isinstance(space[name], dt.Choice) else float
        return np.sign(place(config[name]) - place(test["value"])) == (-1) ** (test["type"] == "LT")
    return (config[name] in test.get("values", [test.get("value")])) != (test["type"] == "NEQ")


def assert_as_irace(reading, expected):
    space = reading.space
    assert list(space) == [each["name"] for each in expected["parameters"]]
    for each in expected["parameters"]:
        own = space[each["name"]]
        assert (own.when is None) == (each["condition"] is None)
        flag = reading.flags[each["name"]]
        assert not isinstance(flag, str) or f"{flag}1".split() == f"{each['switch']}1".split()
        if each["type"] in "co":
            assert (list(own.values), own.ordered) == (
                np.ravel(each["domain"]).tolist(),
                each["type"] == "o",
            )
        elif not each["dependent"]:
            kind = {"i": dt.Int, "r": dt.Real}[each["type"]]
            assert (type(own), list(own.bounds), own.log) == (kind, each["domain"], each["log"])
            assert getattr(own, "digits", None) == each["digits"]
    if not any(each["dependent"] for each in expected["parameters"]):
        assert len(space.forbidden) == len(np.ravel(expected["forbidden"]))


def assert_as_configspace(space, expected):
    assert set(space) == {each["name"] for each in expected["parameters"]}
    for each in expected["parameters"]:
        own = space[each["name"]]
        assert own.default == pytest.approx(each.get("default_value", each.get("value")))
        if "lower" in each:
            assert [*own.bounds, own.log] == pytest.approx(
                [each["lower"], each["upper"], each["log"]]
            )
            assert isinstance(own, dt.Int) == (each["type"] == "uniform_int")
        else:
            assert list(own.values) == each.get(
                "choices", each.get("sequence", [each.get("value")])
            )
    points = space.snap(np.random.default_rng(0).random((100, len(space))))
    for config, allowed in zip(space.decode(points), space.allowed(points), strict=True):
        off = {c["child"] for c in expected["conditions"] if not holds(c, config, space)}
        assert set(config) == set(space) - off
        assert allowed != any(holds(each, config, space) for each in expected["forbidden"])


def test_public_files_read_as_their_own_tools_read_them(data):
    files = list(public_files(data))
    assert len(files) > 20
    for path, expected in files:
        if not expected["accepted"] and path.suffix == ".json":
            with pytest.raises(dt.SpecError, match=r"entry \d+: .*learning_rate: It has no bounds"):
                read_source(path)
        elif not expected["accepted"]:
            lines = re.findall(r'(?m)^\w+\s+"', path.read_text())
            assert len(read_source(path)[0].space) == len(lines)
        elif "irace" in expected["reader"]:
            assert_as_irace(read_source(path)[0], expected)
        else:
            assert_as_configspace(read_source(path)[0].space, expected)


@pytest.mark.filterwarnings("ignore::doetune.DoetuneWarning")
def test_public_files_survive_windows_and_conversion(data, cli, tmp_path):
    scenarios = list((data / "formats").rglob("*scenario*"))
    spaces = [path for path, _ in public_files(data) if "nasbench301/configspace" not in str(path)]
    shutil.copytree(
        data / "formats", windows := tmp_path / "windows", copy_function=shutil.copyfile
    )
    for file in filter(lambda each: each.is_file(), windows.rglob("*")):
        file.write_bytes(b"\xef\xbb\xbf" + re.sub(b"\r?\n", b"\r\n", file.read_bytes()))
    for number, path in enumerate(spaces + scenarios):
        space = dt.read_space(path)
        assert dt.read_space(windows / path.relative_to(data / "formats")) == space, path
        cli("convert", path, f"{number}.toml")
        assert dt.read_space(f"{number}.toml") == space, path


IRACE = """
a "-a " c (x, y, z)
b "-b " c (1, 2, 10) | a != "z"
n "-n " i (1, 4) | a == "x" || b == 2
"""
CONDITIONS = [
    "!(b %in% c(1, 2))",
    '!(n %in% 1:2) & a != "y"',
    "is.na(n) | n %% 2 == 0",
    "!(b == 1 | n > 2)",
    "b > 2",
    "as.numeric(b) * 2 >= n + 1",
    "!a == 'x'",
    "-n ^ 2 < -4",
    "b == 1.0 & !is.na(n)",
]


def legal_settings(space):
    levels = [(np.arange(each.count) + 0.5) / each.count for each in space.values()]
    configs = space.decode(space.snap(np.array(list(itertools.product(*levels)))))
    return list({json.dumps(each): each for each in configs}.values())


@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_condition_means_what_it_does_in_r(read, condition):
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    configs = legal_settings(read(f'{IRACE}t "-t " c (on) | {condition}').space)
    rows = [
        ", ".join(f"{n}={json.dumps(c[n]) if n in c else 'NA'}" for n in "abn") for c in configs
    ]
    script = "".join(f"cat(with(list({row}), isTRUE({condition})), '')\n" for row in rows)
    said = subprocess.run(["Rscript", "-"], input=script, capture_output=True, text=True).stdout
    assert [str("t" in each).upper() for each in configs] == said.split()


def test_an_inactive_parameter_is_in_no_list(read):
    configs = legal_settings(read(f'{IRACE}t "-t " c (on) | !(b %in% c(1, 2))').space)
    assert {each.get("b") for each in configs if "t" in each} == {"10", None}


def test_comparing_texts_by_size_is_pointed_out(tmp_path):
    (tmp_path / "p").write_text(f'{IRACE}t "-t " c (on) | b >= 2')
    with pytest.warns(dt.DoetuneWarning, match="line 5: irace compares"):
        space = dt.read_space(tmp_path / "p")
    assert space["t"].when == 'b == "2"'


def test_dependent_bounds_hold_and_are_reached(read):
    space = read(
        'on "" c (0, 1)\nr "-r " r (1.5, 7.5) | on == 1\n'
        'k "-k " i ("r", "min(2 * r, 10)")\n[global]\ndigits = 1'
    ).space
    configs = samples(space, 2000)
    assert all(("k" in each) == ("r" in each) for each in configs)
    pairs = {(each["r"], each["k"]) for each in configs if "k" in each}
    assert all(int(r) <= k <= min(int(2 * r), 10) and r == round(r, 1) for r, k in pairs)
    assert {k for r, k in pairs if 2.5 <= r < 3} == {2, 3, 4, 5}


def test_pcs_in_both_syntaxes_with_a_forbidden_expression(read):
    space = read(
        "a {x, y}[x]\nsize ordinal {lo, mid, hi} [lo]\nn [1, 100] [10]il\nr real [0, 1] [.5]\n"
        "Conditionals:\nn | a in {y}\nr | size > lo && n < 50 || a == x\n"
        "Forbidden:\n{a=y, size=hi}\n{ (size >= mid) && (r * 2 > 1) }"
    ).space
    assert space.default == {"a": "x", "size": "lo", "r": 0.5}
    for each in samples(space):
        assert ("r" in each) == (each["a"] == "x" or (each["size"] != "lo" and each["n"] < 50))
        assert (each["a"], each["size"]) != ("y", "hi")
        assert each["size"] == "lo" or each.get("r", 0) <= 0.5


def test_a_configuration_space_gives_only_what_it_accepts(tmp_path):
    import ConfigSpace as cs

    theirs = cs.ConfigurationSpace({"a": (1, 5), "b": ["x", "y"], "r": (0.0, 1.0), "q": (0.0, 1.0)})
    theirs.add(cs.OrdinalHyperparameter("o", ["l", "m", "h"]), cs.Float("s", (0, 2), default=1))
    either = [cs.NotEqualsCondition(theirs["r"], theirs["b"], "y")]
    theirs.add(
        cs.OrConjunction(*either, cs.GreaterThanCondition(theirs["r"], theirs["o"], "m")),
        cs.ForbiddenAndConjunction(
            cs.ForbiddenEqualsClause(theirs["a"], 1), cs.ForbiddenInClause(theirs["b"], ["y"])
        ),
        cs.ForbiddenLessThanRelation(theirs["s"], theirs["q"]),
    )
    theirs.to_json(tmp_path / "space.json")
    space = dt.read_space(theirs)
    assert space == dt.read_space(tmp_path / "space.json")
    assert space.default == dict(theirs.get_default_configuration())
    for config in samples(space, 100):
        cs.Configuration(theirs, config).check_valid_configuration()
    drawn = [dict(each) for each in theirs.sample_configuration(100)]
    assert space.allowed(space.encode(drawn)).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a "-a " c (x)\nb "-b " q (1, 2)', "line 2: The type 'q'"),
        ('a "-a " c (x)\nb "-b " r (0,5, 1,5)', "line 2: A numeric parameter takes"),
        ('a "-a " c (x)\nb "-b " i (1, 2) | aa == "x"', "line 2: 'aa' is not a parameter. Did"),
        ('a "-a " c (x)\nb "-b " i (1, 2) | a = "x"', "line 2: '=' is out of place. Compare with"),
        ('a "-a " c (x) | system("ls") == 1', "line 1: 'system' cannot be used"),
        ('a "-a " i (1, b)\nb "-b " i (a, 9)', "depend on each other"),
        ('a "-a " r (0.00001, 1)', "line 1: a: The bound 1e-05 has more than 4"),
        ('a "-a " c (x)\na "-b " c (x)', "line 2: 'a' is defined twice"),
        ('a "-a " i (1, 2) | ' + "(" * 500, "nested more than 50"),
        ("a {x, y} [z]", "line 1: The default: 'z' is not among"),
        ("a {x, y} [x]\nb {u} [u]\nb | a in {z}", "line 3: a: 'z' is not among"),
        ("a {x, y} [x]\nb [0, 1]", "line 2: .* is no parameter"),
        ("a {x, y} [x]\nc | a in {x}", "line 2: 'c' is not a parameter"),
        ('{"hyperparameters": [{"name": "a", "type": "odd"}]}', "entry 1: a: The type 'odd'"),
    ],
)
def test_a_fault_is_named_with_its_line(read, text, message):
    with pytest.raises(dt.SpecError, match=message):
        read(text)


def test_converting_names_what_is_lost(cli, tmp_path):
    (tmp_path / "p.txt").write_text('r "--r=" r (0, 1)\nk "-k " i (1, 5) | r > 0.5')
    printed = cli("convert", "p.txt", "p.pcs").out
    assert all(loss in printed for loss in ("made up: r, k", "decimal places: r", "those of: r."))
    assert "irace takes defaults" in cli("convert", "p.pcs", "--to", "irace").out
    assert "exists already" in cli("convert", "p.txt", "p.pcs", code=2).err
    with warnings.catch_warnings(action="error"):
        assert dt.read_space("p.pcs")["k"].when == "r > 0.5"
