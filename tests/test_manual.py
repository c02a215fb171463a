"""The manual's examples run as printed, and its links lead somewhere."""

import re
import shlex
import textwrap
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import doetune as dt
from doetune.execution.cluster_request import cluster_request

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return list(map(textwrap.dedent, re.findall(rf"(?s)```{language}\n(.*?) *```", text)))


@pytest.fixture
def example(tmp_path, monkeypatch):
    """Runs a page's first program, and gives its variables."""
    monkeypatch.chdir(tmp_path)

    def run(page):
        exec(blocks(page, "python")[0], names := {})
        return names

    return run


def test_tuning(example, tmp_path, capsys):
    assert example("python.md")["result"].best["tenure"] == pytest.approx(20, abs=3)
    assert "beat the default, on new instances" in capsys.readouterr().out
    assert "beat the default" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_asking_and_telling(example, capsys):
    exec(blocks("python.md", "python")[1], names := example("python.md"))
    assert names["study"].finished
    assert len(names["study"].result().runs) == 100


def test_tuning_a_command(cli, tmp_path, monkeypatch):
    for line in blocks("tune-a-command.md", "sh")[0].splitlines():
        cli(*shlex.split(line)[1:])
    cli(*shlex.split(blocks("report.md", "sh")[0], comments=True)[1:])
    assert {each.suffix for each in (tmp_path / "report-files").iterdir()} == {".pdf", ".tex"}
    (own := tmp_path / "own" / "instances").mkdir(parents=True)
    (own / "a.cnf").touch()
    (own.parent / "study.toml").write_text(blocks("tune-a-command.md", "toml")[0])
    (own.parent / "solver").write_text('#!/bin/sh\necho "conflicts: ${1#-decay=}"')
    (own.parent / "solver").chmod(0o755)
    monkeypatch.setenv("PATH", str(own.parent), prepend=":")
    assert "conflicts = 0.95" in cli("check", "own").out


def test_the_cluster_settings_are_read():
    table = tomllib.loads(blocks("clusters.md", "toml")[0])["cluster"]
    texts = [
        shlex.split(line, comments=True)[-1] for line in blocks("clusters.md", "sh")[0].splitlines()
    ]
    found = [cluster_request(each) for each in (table, *texts)]
    assert [each.kind or each.address for each in found] == [
        "slurm",
        "slurm",
        "tcp://head:8786",
        "local",
    ]
    assert found[1].options == found[0].options | {"walltime": "12:00:00", "queue": "long"}


def test_the_readme_prints_what_it_says(example, capsys):
    example("../README.md")
    shown, printed = (
        re.sub(r"[\d.]+", "0", " ".join(text.split()))
        for text in (blocks("../README.md", "text")[0], capsys.readouterr().out)
    )
    assert [part for part in shown.split(" … ") if part not in printed] == []


def test_the_reference_names_the_whole_api():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in dt.__all__ if not re.search(rf"`{name}\b", text)] == []


def test_modelling(example):
    found = example("model.md")["model"].recommend(size=420, noise=0.3)
    assert found["step"] == pytest.approx(420 / 600, abs=0.1)


def test_designing(example):
    assert len(example("designs.md")["plan"].table) == len(pd.read_csv("runs.csv"))


def test_fitting(example):
    assert example("analysis.md")["best"].settings == pytest.approx(
        {"temp": 60, "tenure": 12}, 0.05
    )


def test_from_a_design_through_a_spreadsheet_to_an_answer(cli, tmp_path):
    (tmp_path / "study.toml").write_text(blocks("analysis.md", "toml")[0])
    design, analyze = (shlex.split(line)[1:] for line in blocks("analysis.md", "sh"))
    cli(*design)
    sheet = pd.read_csv("runs.csv")
    sheet["gap"] = (sheet.temp - 60) ** 2 + 9 * (sheet.tenure - 12) ** 2 + 100
    sheet.to_csv("runs.csv", index=False, sep=";", decimal=",")
    printed = cli(*analyze).out
    assert re.search(r"temp\W+60\b", printed)
    assert re.search(r"tenure\W+12\b", printed)
    assert (tmp_path / "runs.html").exists()


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
)
def test_links_lead_to_files_and_headings(page):
    text = page.read_text(encoding="utf-8")
    for name, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)', text):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]
