"""Percent deviation from best known values."""

import pandas as pd
import pytest
from conftest import write_study

import doetune as dt

SPACE = dt.Space({"x": dt.Int(0, 10, default=10)})
KNOWN = {"small": 10, "large": -2000}


def target(config, instance, seed):
    return KNOWN[instance] + abs(KNOWN[instance]) * config["x"] / 100


@pytest.mark.parametrize(
    "table",
    [KNOWN, pd.Series(KNOWN), pd.DataFrame({"n": 1, "Optimum": [10, -2000], "name": [*KNOWN]})],
)
def test_deviation_is_tuned_and_the_response_is_kept(table):
    result = dt.tune(target, SPACE, KNOWN.keys(), budget=60, best_known=table)
    assert result.runs.percent_deviation.tolist() == pytest.approx(result.runs.x.tolist())
    assert result.runs.cost.min() == -2000
    assert (result.best, result.gain.estimate) == ({"x": 0}, pytest.approx(10))
    assert "beat the best known" not in result.summary()


def test_maximised_response_and_a_new_record():
    how = {"goals": {"score": dt.Maximize()}, "best_known": {"7": 200}}
    result = dt.tune(lambda config, *_: 202 - 2 * config["x"], SPACE, [7], budget=60, **how)
    assert result.runs.percent_deviation.tolist() == (result.runs.x - 1).tolist()
    assert "Runs beat the best known value of 7 (202 in run" in result.summary()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"small": 10, "large": float("nan")}, "no best known value for 'large'"),
        ({"small": 0, "large": 1}, "is 0 for 'small'"),
        ({"small": "ten", "large": 1}, "of 'small' must be a finite number"),
        ("optima.csv", "read_best_known"),
    ],
)
def test_unusable_value_is_refused_before_any_run(table, message):
    with pytest.raises(dt.SpecError, match=message):
        dt.tune(target, SPACE, list(KNOWN), budget=5, best_known=table)


@pytest.mark.parametrize(
    "text",
    [
        "instance,best_known\n0,1\n1,2\n2,3.5\n",
        "\ufeffOptima; from the web\r\n\r\nFile;n;Optimum\r\n"
        "0.txt;5;1\r\n1.txt;5;2\r\n2.txt;5;3,5\r\n;;\r\n",
        "problem\tcost\nin/0.txt\t1\nin/1.txt\t2\nin/2.txt\t3.5\nin/3.txt\t\n",
    ],
)
def test_study_file_names_a_table(tmp_path, cli, text):
    write_study(tmp_path, "echo 7", rest='best_known = "known.csv"')
    (tmp_path / "known.csv").write_text(text, newline="")
    cli("tune")
    deviations = dt.load(tmp_path).runs.groupby("instance").percent_deviation.mean()
    assert deviations.tolist() == [600, 250, 100]
    (tmp_path / "known.csv").write_text(
        text.replace("5\n", "6\n").replace("5\r", "6\r"), newline=""
    )
    assert "'in/2.txt' changed from 3.5 to 3.6" in cli("tune", code=2).err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,1\nb,2\n", "needs a header"),
        ("name,value\na,1\nb,big\n", "Row 3, column 'value'"),
        ("name,value\na,about 1\nb,2\n", "Row 2, column 'value'"),
        ("name,value\na,1\n,2\n", "Row 3 has a value but no 'name'"),
        ("name,value\na,1\na,2\n", "'a' both 1.0 and 2.0"),
        ("name,n,cost\na,1,2\n", "one called best_known or"),
    ],
)
def test_wrong_table_is_refused(tmp_path, text, message):
    (tmp_path / "known.csv").write_text(text)
    with pytest.raises(dt.SpecError, match=message):
        dt.read_best_known(tmp_path / "known.csv")


def test_demo_uses_the_values_beside_its_instances(data, tmp_path, cli):
    for name in ("esc16f", "nug12", "had12"):
        for suffix in (".dat", ".sln"):
            (tmp_path / f"{name}{suffix}").symlink_to(data / "qaplib" / f"{name}{suffix}")
    printed = cli("demo", "qap", "--instances", ".", "--budget", 20, "--workers", 1, "--out", "o")
    assert "missing or 0: esc16f" in printed.err
    runs = dt.load(tmp_path / "o").runs.query("instance == 'nug12'")
    assert runs.percent_deviation.tolist() == pytest.approx((100 * (runs.cost / 578 - 1)).tolist())
