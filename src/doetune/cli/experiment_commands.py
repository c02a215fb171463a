"""The arguments of `design` and `analyze`, which need no target and no store."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

lazy from doetune.cli.experiments import analyze_table, write_design

Formats = Annotated[
    list[Literal["svg", "pdf", "csv", "tex"]] | None, Parameter(consume_multiple=True)
]
STUDY = Path("study.toml")


def design(
    kind: str,
    study: Path = STUDY,
    /,
    *,
    out: Path | None = None,
    runs: int | None = None,
    model: str | None = None,
    replicates: int = 1,
    centre: int | None = None,
    blocks: int = 1,
    seed: int = 1,
    levels: int | None = None,
    resolution: int | None = None,
    core: str | None = None,
    alpha: str | None = None,
    axial: str | None = None,
    criterion: str | None = None,
    existing: Path | None = None,
) -> None:
    """Write the run sheet of an experiment as CSV, and say what it can find.

    Parameters
    ----------
    kind
        factorial, fractional, plackett-burman, definitive, min-run-res5, ccd, box-behnken, optimal
        or space-filling.
    study
        A study file. Only its parameters and responses are read.
    out
        A new CSV file for the sheet. By default it is printed.
    runs
        The size of the design.
    model
        What it must estimate: linear, 2fi, quadratic, or terms such as "A + B + A:B".
    replicates
        How often each run is made.
    centre
        The number of centre runs.
    blocks
        The number of blocks.
    seed
        The seed of the run order and of any search.
    levels
        For factorial, the levels of each numeric factor.
    resolution
        For fractional, the least resolution.
    core
        For ccd, the kind of its two-level part.
    alpha
        For ccd, the axial distance: a number, rotatable or spherical.
    axial
        For ccd: circumscribed, face-centred or inscribed.
    criterion
        For optimal: D or I.
    existing
        For optimal, a table of runs already made, to add to.
    """
    arguments = dict(locals())
    write_design(**arguments)


def analyze(
    table: Path,
    study: Path = STUDY,
    /,
    *,
    response: list[str] | None = None,
    maximize: bool = False,
    model: str = "auto",
    transform: str = "auto",
    block: str | None = None,
    keep_terms: bool = False,
    drop_outliers: bool = False,
    sheet: str | None = None,
    decimal: str | None = None,
    out: Path | None = None,
    export: Formats = None,
) -> None:
    """Fit response surfaces to a table of results, find the best settings, and write a report.

    Parameters
    ----------
    table
        A CSV, TSV or xlsx file with a row for each run.
    study
        A study file. Only its parameters and responses are read.
    response
        A column to analyse, in place of the study file's. It may be repeated.
    maximize
        Seek high responses, in place of the study file's goals or of low ones.
    model
        auto, linear, 2fi, quadratic, or terms such as "A + B + A:B".
    transform
        auto, none, log, log10 or a power.
    block
        The column of blocks, if it is not called block.
    keep_terms
        Keep the terms that are not significant.
    drop_outliers
        Drop the rows that are flagged as outliers.
    sheet
        The sheet of a workbook, if several would do.
    decimal
        The decimal mark, a point or a comma, if the numbers do not show it.
    out
        The HTML report. By default the table's name with .html.
    export
        Also write its figures and tables in these formats, in a folder beside it.
    """
    analyze_table(
        table,
        study,
        names=response,
        maximize=maximize,
        block=block,
        out=out,
        export=export,
        reading={"sheet": sheet, "decimal": decimal},
        model=model,
        transform=transform,
        reduce=not keep_terms,
        drop_outliers=drop_outliers,
    )
