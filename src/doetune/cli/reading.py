"""The commands that read a store. They work on a study that is still running."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, cast

from doetune.errors import SpecError
from doetune.formats.runs_csv import write_csv
from doetune.report import presenting
from doetune.report.document import REPORT_NAME, Document, check_replaceable
from doetune.store.database import is_in_use, store_file
from doetune.study.tune import load
from doetune.study.wording import command_of
from doetune.text import counted, duration, printable
lazy from doetune.formats.sources import read_space
lazy from doetune.formats.space_text import narrowed_study, space_text
lazy from doetune.formats.study_file import study_file
lazy from doetune.study.modelling.model import Model


def _open(place: Path) -> tuple[Path, Any]:
    path = store_file(place.parent if place.suffix == ".toml" and os.path.isfile(place) else place)
    return path, load(path)


def open_model(place: Path) -> Model:
    path, model = _open(place)
    if model.record.setup.model is None:
        raise SpecError(f"{path} holds a tuning study, which has no model. Run `doetune model`.")
    return cast("Model", model)


def report_beside(store: Path) -> Path:
    return check_replaceable(store.parent / REPORT_NAME, "use --out")


def show_status(place: Path) -> None:
    path, result = _open(place)
    state, budget = result.record.state, result.record.stages[-1].budget
    made = f"{len(result.made)}{f' of {budget.runs}' * bool(budget.runs)} runs"
    if budget.seconds:
        made += f", {duration(state.seconds)} of {duration(budget.seconds)}"
    if budget.target_seconds:
        charged = duration(sum(run.charge for run in result.made))
        made += f", {charged} of {duration(budget.target_seconds)} in the target"
    if result.finished:
        print(f"Finished: {made}.")
    elif is_in_use(path):
        print(f"Running: {made}.")
    else:
        print(printable(f"Stopped: {made}. {state.stopped or 'The same command resumes it.'}"))
    print(f"\n{result.summary()}")


def show_report(place: Path, out: Path | None, formats: Sequence[str] | None) -> None:
    path, result = _open(place)
    if out and not os.path.isdir(out) and out.suffix.lower() not in ("", ".html", ".htm"):
        raise SpecError(f"--out {out}: The report is HTML. Name a folder or an .html file.")
    if out is None or not out.suffix or os.path.isdir(out):
        out = report_beside(out / path.name if out else path)
    write_files(presenting.document(result), out, formats)


def write_files(document: Document, out: Path, formats: Sequence[str] | None) -> None:
    """The report, and its figures and tables in a folder named after it."""
    print(printable(f"Report: {presenting.write_report(document, out)}"))
    if formats:
        folder = out.with_name(f"{out.stem}-files")
        count = len(presenting.export(document, folder, formats))
        print(printable(f"Figures and tables: {counted(count, 'file')} in {folder}"))


def export_runs(place: Path) -> None:
    columns = _open(place)[1].columns
    shown = {
        name: [printable(value) if isinstance(value, str) else value for value in values]
        for name, values in columns.items()
    }
    write_csv(shown, sys.stdout)


def export_space(place: Path, form: Literal["study", "irace", "pcs"]) -> None:
    """As a study file it is the user's own with new ranges, if that is named or lies there."""
    result, study = _open(place)[1], study_file(place)
    if result.record.setup.model is not None:
        raise SpecError("A model study narrows no ranges. --model exports its models.")
    command = command_of(result.record.setup)
    own = study.suffix == ".toml" and os.path.isfile(study)
    if form == "study" and own and read_space(study) == result.space:
        sys.stdout.write(narrowed_study(study, result.narrowed))
    else:
        sys.stdout.write(space_text(result.narrowed, form, command.flags if command else None))


def export_model(place: Path) -> None:
    print(json.dumps(open_model(place).to_json()))
