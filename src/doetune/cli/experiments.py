"""The commands for experiments that people run themselves: a run sheet out, its results in."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from doetune.errors import DoetuneWarning, SpecError, located
from doetune.formats.runs_csv import for_spreadsheets, write_csv
from doetune.formats.study_file import read_factors, study_file
from doetune.formats.tables import read_table
from doetune.goals import Goal, Maximize, Minimize
from doetune.report.document import check_replaceable
from doetune.space import Space
from doetune.space.cells import column_of, find_column
from doetune.space.terms import Model
from doetune.text import printable, some
lazy from doetune.cli.reading import write_files
lazy from doetune.designs.design import design
lazy from doetune.report.analysis import analysis_document, analysis_text
lazy from doetune.surfaces.regression.fitting import fit
lazy from doetune.surfaces.regression.optimum import optimize

RUN, BLOCK, RESPONSE = "run", "block", "response"


def _model(text: str) -> Model:
    """A name, or terms parted by plus signs or commas."""
    terms = [term.strip() for term in text.replace(",", "+").split("+")]
    return text if text.isalnum() else [term for term in terms if term]


def _number_or_name(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def write_design(study: Path, kind: str, out: Path | None, **options: Any) -> None:
    space, responses, _ = read_factors(study_file(study))
    if out and (os.path.lexists(out) or out.suffix.lower() != ".csv"):
        raise SpecError(f"--out {out}: Name a .csv file that does not exist yet.")
    if options["model"]:
        options["model"] = _model(options["model"])
    if options["alpha"]:
        options["alpha"] = _number_or_name(options["alpha"])
    if options["existing"]:
        options["existing"] = read_table(options["existing"], space)
    plan = design(space, kind, **options)
    table = plan.table.astype(object)
    columns = {str(name): own.where(own.notna(), None).tolist() for name, own in table.items()}
    if find_column([*columns, *responses], RUN) is None:
        first = 1 if plan.existing is None else len(plan.existing) + 1
        columns = {RUN: list(range(first, first + len(plan.rows)))} | columns
    sheet = io.StringIO()
    write_csv(columns | {name: [None] * len(plan.rows) for name in responses or [RESPONSE]}, sheet)
    if out is None:
        sys.stdout.write(sheet.getvalue())
        print(plan.summary(), file=sys.stderr)
        return
    try:
        out.write_bytes(for_spreadsheets(sheet.getvalue()))
    except OSError as error:
        raise SpecError(f"Cannot write {out}: {error.strerror}. Choose another place.") from None
    print(printable(f"{plan.summary()}\n\nRun sheet: {out}"))


def _in_run_order(table: pd.DataFrame, space: Space) -> pd.DataFrame:
    """The rows by their run numbers, where these tell them apart, each labelled with its row."""
    if RUN not in space and find_column(table.columns, RUN) is not None:
        runs = column_of(table, RUN)
        if runs.dtype.kind == "f" and runs.dropna().is_unique:
            return table.iloc[runs.to_numpy().argsort(kind="stable")]
    return table


def _responses(path: Path, space: Space, block: str | None, **reading: Any) -> list[str]:
    """The one column of numbers that is nothing else."""
    table = read_table(path, space, **reading)
    known = {find_column(table.columns, name) for name in [*space, RUN, block or BLOCK]}
    others = [name for at, name in enumerate(table.columns) if at not in known]
    if len(others) > 1 and find_column(others, RESPONSE) is not None:
        return [RESPONSE]
    if len(others) != 1:
        hint = f"It could be any of {some(map(repr, others))}." if others else "Add its column."
        raise SpecError(f"{path}: Name the response with --response. {hint}")
    return others


def analyze_table(
    path: Path,
    study: Path,
    *,
    names: list[str] | None,
    maximize: bool,
    block: str | None,
    out: Path | None,
    export: Sequence[str] | None,
    reading: dict[str, Any],
    model: str,
    transform: str,
    **options: Any,
) -> None:
    space, responses, stated = read_factors(study_file(study))
    names = list(dict.fromkeys(names or responses or _responses(path, space, block, **reading)))
    goals: dict[str, Goal] = {name: stated[name] for name in names if name in stated}
    if maximize or not goals:
        goals = dict.fromkeys(names, Maximize() if maximize else Minimize())
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise SpecError(f"--out {out}: The report is HTML. Name an .html file.")
    out = check_replaceable(out or path.with_name(f"{path.stem}.html"), "use --out")
    table = _in_run_order(read_table(path, space, names, **reading), space)
    if block is None and BLOCK not in space and find_column(table.columns, BLOCK) is not None:
        block = BLOCK
    options |= {"model": _model(model), "transform": _number_or_name(transform), "block": block}
    with located(path), warnings.catch_warnings(action="ignore", category=DoetuneWarning):
        fits = [fit(table, space, name, **options) for name in names]
    optimum = optimize(fits, goals)
    print(analysis_text(fits, optimum), flush=True)
    print()
    write_files(analysis_document(fits, optimum), out, export)
