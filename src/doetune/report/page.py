"""The HTML report of a tuning study."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

from doetune.report import figures, findings
from doetune.report.balance import balance_sections
from doetune.report.changes import change_sections
from doetune.report.document import write_page
from doetune.report.phases import phase_sections
from doetune.runs import Run
from doetune.study.result import ALPHA, Result
from doetune.study.wording import describe_run, settings_text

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


def write_report(result: Result, path: Path) -> Path:
    setup, gain = result.record.setup, result.gain
    tested = [name for name, effect in result.ranking.items() if not math.isnan(effect.p)]
    active = [name for name in tested if result.ranking[name].p < ALPHA][:MOST_EFFECT_PLOTS]
    compared = gain and gain.pairs and result.best != result.space.default
    return write_page(
        path,
        "tuning.html",
        title="Tuning report",
        setup=setup,
        sections=[*change_sections(result), *balance_sections(result), *phase_sections(result)],
        overview=findings.overview(result),
        settings=settings_text(setup, result.best),
        verdict=findings.verdict(result),
        significant=bool(gain and gain.significant),
        evidence=findings.evidence(result),
        notes=findings.notes(result),
        rows=findings.parameter_rows(result),
        screened=len(next(iter(result.screening.values()))),
        importance=figures.importance(result) if tested else None,
        main_effects=[figures.main_effect(result, name) for name in active],
        gains=[figures.gains(result, name) for name in result.pairs if compared],
        progress=figures.progress(result),
        failure_counts=findings.failure_counts(result),
        failures=_failures(result),
    )
