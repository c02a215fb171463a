"""A result as plain text."""

from textwrap import indent

from doetune.report import findings, next_steps
from doetune.report.balance import balance_sections
from doetune.report.changes import change_sections
from doetune.report.document import Bullets, Table, as_text
from doetune.report.phases import phase_sections
from doetune.study.result import Result
from doetune.study.stored import StoredStudy
from doetune.study.wording import in_their_form, settings_text
from doetune.text import printable


def no_answer(study: StoredStudy) -> str:
    return f"No run has succeeded yet. {findings.failure_counts(study)}".strip()


def summary(result: Result) -> str:
    parts = [
        findings.overview(result),
        "Best settings:\n" + indent(settings_text(result.record.setup, result.best), "  "),
        "\n  ".join([findings.verdict(result), *findings.evidence(result)]),
        str(Table([findings.ParameterRow._fields, *findings.parameter_rows(result)])),
        "\n".join(findings.notes(result)),
        as_text([*change_sections(result), *balance_sections(result), *phase_sections(result)]),
        f"Next:\n{indent(str(Bullets(next_steps.after_tuning(result))), '  ')}",
        in_their_form(result.record.setup, result.best),
    ]
    return printable("\n\n".join(part for part in parts if part))
