"""The report and the export, with names that try to be more than text."""

import csv
import io
import os
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest

import doetune as dt

NAME = "<script>alert(1)</script>$x^$"
VALUE = '=1+1"><img src=x>'


def hostile(config, instance, seed):
    if config[NAME] > 0.9:
        raise ValueError("\x1b]0;title\x07</pre><script>alert(2)</script>")
    return config[NAME] + (config["日本"] == VALUE) + seed % 10 / 100


@pytest.fixture
def result(tmp_path):
    space = {NAME: dt.Real(0, 1, default=0.5), "日本": dt.Choice([VALUE, "-2"], default=VALUE)}
    instances = [f"@<b>{number}\udcff" for number in range(4)]
    return dt.tune(hostile, dt.Space(space), instances, budget=120, store=tmp_path)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


def browse(path):
    """The page as Chromium shows it, which must be without errors, scripts or links out."""
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--no-first-run"]
    flags += ["--disable-component-update", "--disable-sync", "--enable-logging=stderr"]
    flags += [f"--user-data-dir={path.parent / 'profile'}"] + ["--no-sandbox"] * (os.geteuid() == 0)
    browser = subprocess.run(
        ["chromium", *flags, "--dump-dom", path.as_uri()],
        capture_output=True,
        text=True,
        timeout=100,
    )
    page = Page(browser.stdout)
    assert "CONSOLE" not in browser.stderr
    assert not {"script", "img", "b"} & set(page.tags)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    return page


def test_browser_shows_every_part_as_text_and_needs_no_network(result, tmp_path):
    page = browse(result.report(tmp_path / "page.html"))
    assert page.tags.count("svg") == 5
    for text in (NAME, VALUE, "@<b>0", "</pre><script>alert(2)", "beat the default", "crashed"):
        assert text in page.text


def test_analysis_shows_every_plot_and_names_as_text(tmp_path):
    space = {NAME: dt.Real(0, 1), "n": dt.Int(1, 100, log=True), "日本": dt.Choice([VALUE, "-2"])}
    table = dt.design(space := dt.Space(space), "ccd", replicates=2).table
    x, first = table[NAME], table["日本"] == VALUE
    table["<b>"] = 9 + (x - 0.3) ** 2 + x * first + np.log(table.n) + np.sin(table.index) / 100
    page = browse(dt.fit(table, space, "<b>").report(tmp_path))
    assert page.tags.count("svg") == 7
    for text in (f"{NAME}:日本[{VALUE}]", "half-normal quantile", "Cook's distance", "a ridge"):
        assert text in page.text


def test_export_holds_no_formula_and_no_control_code(result, cli):
    printed = cli("export").out
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert {row["日本"] for row in rows} == {f"'{VALUE}", "-2"}
    assert all(row["instance"].startswith("'@") for row in rows)
    assert "\x1b" not in printed


@pytest.mark.parametrize("budget", [1, 2, 12, 70])
@pytest.mark.parametrize("default", [None, 0.0, 1.0])
@pytest.mark.parametrize("slope", [0, 1])
def test_thin_studies_have_reports_too(tmp_path, budget, default, slope):
    space = dt.Space({"x": dt.Real(0, 1, default=default), "fixed": dt.Choice(["a"])})
    result = dt.tune(lambda config, *_: slope * config["x"], space, [0], budget=budget)
    text = Page(result.report(tmp_path).read_text()).text
    assert repr(result.best) in text
    assert " nan" not in text + result.summary()
