"""A result as plain text."""

from textwrap import indent

from doetune.report import findings
from doetune.report.balance import balance_sections
from doetune.report.changes import change_sections
from doetune.report.document import Table, as_text
from doetune.report.phases import phase_sections
from doetune.study.result import Result
from doetune.study.wording import in_their_form, settings_text
from doetune.text import printable

NO_ANSWER = "No run has succeeded yet."


def summary(result: Result) -> str:
    if not any(run.ok for run in result.made):
        return f"{NO_ANSWER} {findings.failure_counts(result)}".strip()
    parts = [
        findings.overview(result),
        "Best settings:\n" + indent(settings_text(result.record.setup, result.best), "  "),
        "\n  ".join([findings.verdict(result), *findings.evidence(result)]),
        str(Table([findings.ParameterRow._fields, *findings.parameter_rows(result)])),
        "\n".join(findings.notes(result)),
        as_text([*change_sections(result), *balance_sections(result), *phase_sections(result)]),
        in_their_form(result.record.setup, result.best),
    ]
    return printable("\n\n".join(part for part in parts if part))
