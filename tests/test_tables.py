"""From a run sheet, through a spreadsheet, to an analysis."""

import csv
import io
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

import doetune as dt

STUDY = """
[parameters.temp]
type = "real"
range = [0.5, 2500]
[parameters.size]
type = "int"
range = [2, 8]
[parameters.rule]
type = "choice"
values = ["-fast", "süß"]
[parameters.warm]
type = "choice"
values = [false, true]
[responses.gap]
"""
SPACE = dt.Space({"x": dt.Real(0, 5000), "rule": dt.Choice(["NA", "b", 0.5])})


@pytest.fixture
def rows(cli, tmp_path):
    """The run sheet with its results filled in."""
    (tmp_path / "study.toml").write_text(STUDY)
    assert "Least power" in cli("design", "ccd", "--blocks", 2, "--out", "sheet.csv").out
    with open("sheet.csv", encoding="utf-8-sig") as file:
        header, *runs = csv.reader(file)
    assert header == ["run", "temp", "size", "rule", "warm", "block", "gap"]
    rng = np.random.default_rng(1)
    for run in runs:
        bowl = (float(run[1]) / 1000 - 1) ** 2 + (int(run[2]) - 6) ** 2 / 4 + (run[3] == "süß")
        run[6] = f"{5 + bowl + int(run[5]) + rng.normal(0, 0.02):.3f}"
    return [header, *runs]


def saved(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def commas(rows):
    return [[cell.replace(".", ",") for cell in row] for row in rows]


def workbook(path, rows):
    def typed(cell):
        number = re.fullmatch(r"[\d.]+", cell)
        return float(cell) if number else {"true": True, "false": False}.get(cell, cell.lstrip("'"))

    book = openpyxl.Workbook()
    book.active.append(["Notes on the temp experiment"])
    sheet = book.create_sheet("runs")
    for row in [["Results"], [], *rows]:
        sheet.append([None, *map(typed, row)])
    book.save(path)


def test_every_saved_form_of_a_sheet_gives_the_same_answer(cli, tmp_path, rows):
    header, *runs = rows
    grouped = [[row[0], f"{float(row[1]):,.2f}", *row[2:]] for row in runs]
    forms = {
        "clean.csv": saved(rows, lineterminator="\n"),
        "bom.csv": "\ufeff" + saved(rows, quoting=csv.QUOTE_ALL),
        "german.csv": "sep=;\n" + saved(commas(rows), delimiter=";"),
        "quoted-commas.csv": saved(commas(rows)),
        "tabs.tsv": saved(rows, delimiter="\t"),
        "title.csv": saved([["My runs; temp, and more"], [], header, [""] * 7, *runs, [], []]),
        "case.csv": saved([[f" {cell.upper()} " for cell in row] for row in rows]).replace(
            "SS", "ß"
        ),
        "sorted.csv": saved([header, *sorted(runs, key=lambda row: row[6])]),
        "columns.csv": saved([["", *row[::-1], "note", ""] for row in rows]),
        "thousands.csv": saved([header, *grouped]),
        "joined.csv": saved([*rows[:9], header, *rows[9:]]),
    }
    for name, text in forms.items():
        (tmp_path / name).write_text(text, encoding="utf-8", newline="")
    workbook(tmp_path / "book.xlsx", rows)
    expected = cli("analyze", "clean.csv").out.partition("Report:")[0]
    assert re.search(
        r"temp +(99|100)\d\.\d* *\nsize +6 *\nrule +-fast *\nwarm .*no effect", expected
    )
    clean = dt.read_table("clean.csv", space := dt.read_space("study.toml"), "gap")
    answer = dt.fit(clean, space, "gap", block="block").coefficients
    for name in [*forms, "book.xlsx"]:
        table = dt.read_table(name, space, "gap")
        pd.testing.assert_frame_equal(
            dt.fit(table, space, "gap", block="block").coefficients, answer
        )
    assert (
        cli("analyze", "book.xlsx").out.partition("Best")[2].startswith(expected.split("Best")[1])
    )
    assert "<svg" in (tmp_path / "book.html").read_text()


def test_rows_without_a_response_are_listed_and_text_is_named(cli, tmp_path, rows):
    rows[3][6], rows[7][6] = "", "#N/A"
    (tmp_path / "r.csv").write_text(saved([["Title"], *rows]))
    assert "Left out 2 rows without a value for 'gap': 5, 9." in cli("analyze", "r.csv").out
    rows[4][6] = "crashed"
    (tmp_path / "r.csv").write_text(saved([["Title"], *rows]))
    assert "r.csv: Row 6, column 'gap': 'crashed' is not" in cli("analyze", "r.csv", code=2).err


def test_nothing_of_the_users_is_overwritten(cli, tmp_path, rows):
    assert "does not exist yet" in cli("design", "factorial", "--out", "sheet.csv", code=2).err
    (tmp_path / "sheet.html").write_text("mine")
    assert "not written by doetune" in cli("analyze", "sheet.csv", code=2).err


def test_sheet_can_be_extended(cli, tmp_path, rows):
    added = cli("design", "optimal", "--runs", 4, "--existing", "sheet.csv").out
    assert pd.read_csv(io.StringIO(added)).run.tolist() == list(range(len(rows), len(rows) + 4))


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("x,rule\n1.250,NA\n2,b", {}, [1.25, 2]),
        ("x;rule\n1.250;NA\n2,5;0,5", {}, [1250, 2.5]),
        ("x;rule;y\n1,250;NA;0,1\n2;b;3", {}, [1.25, 2]),
        ("x;rule\n1.250;NA\n2;b", {"decimal": ","}, [1250, 2]),
        ("x;rule\n1\u00a0250,5;NA\n\u22122E-1;b", {}, [1250.5, -0.2]),
    ],
)
def test_decimal_mark_is_taken_from_the_other_numbers(tmp_path, text, options, values):
    (tmp_path / "t.csv").write_text(text)
    table = dt.read_table(tmp_path / "t.csv", SPACE, **options)
    assert table.x.tolist() == values
    assert table.rule.iloc[0] == "NA"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"x;rule\n1.250;b\n2;b", "Row 2, column 'x': '1.250' could be 1.25 or 1250"),
        (b'x,rule\n"1,250",b\n2,b', "could be 1.25 or 1250"),
        (b"x,rule\n1,5,b", "Row 2 has more cells"),
        (b'x,rule\n1,"b\n2,b\n3,b\n', "Row 2: A quote is not closed"),
        (b"x,rules\n1,b", "no column for 'rule'. Did you mean 'rules'"),
        (b"X,rule,x \n1,b,2".replace(b"x ", b"X"), "Columns 1 and 3 are both called 'x'"),
        ("x,rule\n1,b".encode("utf-16"), "UTF-8"),
        (b"\n\n", "empty"),
    ],
)
def test_ambiguous_or_broken_table_is_refused_with_the_place(tmp_path, content, message):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(dt.SpecError, match=message):
        dt.read_table(tmp_path / "t.csv", SPACE)


def test_workbook_with_two_fitting_sheets_needs_a_name(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for x, name in enumerate(["old", "new"]):
            pd.DataFrame({"x": [x], "rule": ["b"]}).to_excel(book, sheet_name=name)
    with pytest.raises(dt.SpecError, match="'old', 'new' all have"):
        dt.read_table(tmp_path / "t.xlsx", SPACE)
    assert dt.read_table(tmp_path / "t.xlsx", SPACE, sheet="new").x.tolist() == [1]
    (tmp_path / "t.xlsx").write_text("x,rule")
    with pytest.raises(dt.SpecError, match="cannot be read as a workbook"):
        dt.read_table(tmp_path / "t.xlsx", SPACE)
