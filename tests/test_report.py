"""The report and the export, with names that try to be more than text."""

import csv
import io
import os
import shutil
import subprocess
from html.parser import HTMLParser
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

import doetune as dt
from doetune.report.document import Pictures
from doetune.report.exporting import latex
from doetune.report.presenting import document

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
    assert page.tags.count("svg") == 6
    for text in (NAME, VALUE, "@<b>0", "</pre><script>alert(2)", "beat the default", "crashed"):
        assert text in page.text
    order = ["The answer", "do next", "Interactions and", "Failures", "To repeat", "Methods"]
    assert sorted(order, key=page.text.index) == order
    assert "Simes. An improved" in page.text
    assert "Hutter" not in page.text


def two_responses(config, instance, seed):
    size = instance["size"] if isinstance(instance, dict) else 1
    return {"<b>": hostile(config, instance, seed) + size, "=t": 2 - config[NAME] + seed % 7 / 99}


@pytest.fixture(params=["goals", "three-phase-rcs", "model"])
def other(request):
    space = dt.Space(
        {NAME: dt.Real(0, 0.9, default=0.5), "日本": dt.Choice([VALUE, "-2"], default=VALUE)}
    )
    if request.param == "model":
        features, limits = dt.Space({"size": dt.Real(1, 2)}), {"<b>": (None, 2.5)}
        return dt.model(two_responses, space, features, lambda own, _: own, limits=limits)
    if request.param == "goals":
        goals = dict.fromkeys(["<b>", "=t"], dt.Minimize())
        return dt.tune(two_responses, space, range(4), budget=120, goals=goals)
    return dt.tune(hostile, space, range(4), budget=200, strategy=request.param)


def labels(figure):
    """The boxes of the texts that a figure shows. Slanted ticks have boxes that overlap."""
    figure.draw_without_rendering()
    texts = [*figure.texts, *(text for key in figure.legends for text in key.get_texts())]
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            low, high = sorted(axis.get_view_interval())
            ticks = [each for each in axis.get_major_ticks() if low <= each.get_loc() <= high]
            texts += [
                axis.label,
                *(each.label1 for each in ticks),
                *(each.label2 for each in ticks),
            ]
    return [
        (text.get_text(), text.get_window_extent(), text.get_rotation() % 90)
        for text in texts
        if text.get_visible() and text.get_text()
    ]


@pytest.mark.filterwarnings("ignore:Glyph")
def test_other_kinds_of_report_open_and_no_label_overlaps_or_is_cut_off(other, tmp_path):
    page = browse(other.report(tmp_path / "page.html"))
    assert all(text in page.text for text in (NAME, "To repeat this study", "Methods"))
    parts = [part for section in document(other).sections for part in section.parts]
    figures = [each for part in parts if isinstance(part, Pictures) for each in part.draw()]
    assert page.tags.count("svg") == len(figures) > 4
    for figure in figures:
        found, frame = labels(figure), figure.bbox.padded(1)
        assert [
            t for t, box, _ in found if not all(frame.contains(*at) for at in box.corners())
        ] == []
        upright = [(text, box.padded(-1)) for text, box, slant in found if not slant]
        assert [
            (a, b) for (a, one), (b, two) in combinations(upright, 2) if one.overlaps(two)
        ] == []


@pytest.mark.filterwarnings("ignore:Glyph")
def test_exported_figures_and_tables_keep_names_as_text(result, cli, tmp_path):
    cli("report", "--export", "svg", "pdf", "csv", "tex")
    folder = tmp_path / "report-files"
    assert NAME[:9] in "".join(
        ElementTree.parse(folder / "which-parameters-matter-1.svg").getroot().itertext()
    )
    assert (folder / "progress-1.pdf").read_bytes().startswith(b"%PDF")
    sheet = (folder / "which-parameters-matter-1.csv").read_text(encoding="utf-8-sig")
    rows = {row["parameter"]: row for row in csv.DictReader(io.StringIO(sheet))}
    assert (rows["日本"]["default"], rows["日本"]["best"], rows[NAME]["p"]) == (
        f"'{VALUE}",
        "-2",
        "<0.001",
    )
    table = (folder / "which-parameters-matter-1.tex").read_text(encoding="utf-8")
    assert r"\textless{}/script\textgreater{}\$x\textasciicircum{}\$ &" in table
    assert r"95\% interval" in (folder / "methods-1.tex").read_text(encoding="utf-8")
    with pytest.raises(dt.SpecError, match="Did you mean 'tex'"):
        result.export(folder, "latex")


def test_latex_runs_no_command_and_breaks_no_row():
    table = latex([["a", "b"], [r"[1]\input{x} & 5%", "--x\n#_~"]], "line\nbreak")
    assert r"{[}1]\textbackslash{}input\{x\} \& 5\% & -{}-x \#\_\textasciitilde{} \\" in table
    assert table.startswith("% line break\n")


def test_a_notebook_gets_tables_and_no_styles(result):
    page = Page(result._repr_html_())
    assert "table" in page.tags
    assert not {"script", "img", "style", "b"} & set(page.tags)
    assert NAME in page.text


@pytest.mark.parametrize(("optimum", "advised"), [(30, True), (12, False), (-5, False)])
def test_a_range_is_to_be_widened_only_where_it_ends_unnaturally(optimum, advised):
    def target(config, instance, seed):
        return (config["x"] - optimum) ** 2 + seed % 5

    result = dt.tune(target, dt.Space({"x": dt.Real(0, 20, default=5)}), [0], budget=80)
    assert ("Widen the range of x" in result.summary()) == advised


@pytest.mark.parametrize(
    ("slope", "advice", "not_this"),
    [(0, "Check that the settings reach", "Go on with"), (1, "such as 100 runs", "five or more")],
)
def test_a_small_study_gets_advice_that_would_help(slope, advice, not_this):
    space = dt.Space({"x": dt.Real(0, 1, default=0.0)})
    result = dt.tune(lambda config, *_: 1 + slope * config["x"], space, range(30), budget=40)
    assert advice in result.summary()
    assert not_this not in result.summary()


def test_the_interaction_of_two_parameters_is_told_from_their_sum():
    def target(config, instance, seed):
        return 4 * (config["a"] - config["b"]) ** 2 + config["a"] + config["c"] + seed % 9 / 200

    space = dt.Space({name: dt.Real(0, 1) for name in "abc"})
    landscape = dt.tune(target, space, [0], budget=200).landscape
    # On an even grid, the term in a * b has 64% of the variance.
    assert landscape.slice("a", "b").interaction == pytest.approx(0.64, abs=0.1)
    assert landscape.slice("a", "c").interaction < 0.05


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
