"""The HTML report: one file, with no script and nothing to fetch."""

import math
import os
from collections import defaultdict
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

import doetune
from doetune.errors import SpecError
from doetune.report import figures, findings
from doetune.runs import Run
from doetune.study.result import ALPHA, Result
from doetune.study.wording import describe_run, settings_text
from doetune.text import printable

MOST_EFFECT_PLOTS = 6
MOST_FAILURE_KINDS = 10


def _failures(result: Result) -> list[dict[str, Any]]:
    """One example of each of the commonest ways to fail."""
    kinds: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in result.made:
        if run.outcome and run.failed:
            wording = "".join(sign for sign in run.outcome.message if not sign.isdigit())
            kinds[run.outcome.status, wording[:60]].append(run)
    commonest = sorted(kinds.items(), key=lambda each: -len(each[1]))[:MOST_FAILURE_KINDS]
    return [
        {"status": status, "count": len(runs), "text": describe_run(result.record.setup, runs[0])}
        for (status, _), runs in commonest
    ]


def render(result: Result) -> str:
    setup, gain = result.record.setup, result.gain
    tested = [name for name, effect in result.ranking.items() if not math.isnan(effect.p)]
    active = [name for name in tested if result.ranking[name].p < ALPHA][:MOST_EFFECT_PLOTS]
    compared = gain and gain.pairs and result.best != result.space.default
    templates = Environment(
        loader=PackageLoader("doetune.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    page = templates.get_template("page.html").render(
        version=doetune.__version__,
        setup=setup,
        overview=findings.overview(result),
        settings=settings_text(setup, result.best),
        verdict=findings.verdict(result),
        significant=bool(gain and gain.significant),
        evidence=findings.evidence(result),
        notes=findings.notes(result),
        rows=findings.parameter_rows(result),
        screened=len(result.screening),
        importance=figures.importance(result) if tested else None,
        main_effects=[figures.main_effect(result, name) for name in active],
        gains=figures.gains(result) if compared else None,
        progress=figures.progress(result),
        failure_counts=findings.failure_counts(result),
        failures=_failures(result),
    )
    return printable(page)


def write_report(result: Result, path: Path) -> Path:
    """Write the report to `path`, or to ``report.html`` in it if it is a folder."""
    path = path / "report.html" if os.path.isdir(path) else path
    page = render(result)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise SpecError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
    return path
