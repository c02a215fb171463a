"""Which parts each kind of result has, and the forms in which they are given out."""

import warnings
from collections.abc import Sequence
from typing import Any

from doetune.errors import DoetuneWarning
from doetune.report.document import Document, Section, as_text
lazy from doetune.report import analysis, model, text, tuning
lazy from doetune.report.exporting import export
lazy from doetune.report.page import render, write_report
lazy from doetune.study.modelling.advice import Recommendation
lazy from doetune.study.result import Result
lazy from doetune.study.stored import StoredStudy
lazy from doetune.surfaces.regression.optimum import Optimum
lazy from doetune.surfaces.regression.surface import Fit

__all__ = ["document", "export", "fragment", "summary", "write_report"]


def _brief(thing: Any) -> Sequence[Section]:
    """The sections of a summary."""
    if isinstance(thing, StoredStudy) and not thing.answered:
        return [Section("", [text.no_answer(thing)])]
    if isinstance(thing, Result):
        return tuning.findings_sections(thing)
    if isinstance(thing, Fit):
        return [analysis.fit_section(thing, None)]
    if isinstance(thing, Optimum):
        return [analysis.optimum_section(thing)]
    if isinstance(thing, Recommendation):
        return [model.recommendation_section(thing)]
    with warnings.catch_warnings(action="ignore", category=DoetuneWarning):
        return model.brief_sections(thing)


def summary(thing: Any) -> str:
    if isinstance(thing, Result) and thing.answered:
        return text.summary(thing)
    return as_text(_brief(thing))


def fragment(thing: Any) -> str:
    """The summary as HTML for a notebook, which has its own styles."""
    return render("fragment.html", sections=[each for each in _brief(thing) if not each.detail])


def document(thing: Any) -> Document:
    if isinstance(thing, Result):
        return tuning.tuning_document(thing)
    if isinstance(thing, Fit):
        return analysis.analysis_document([thing], None)
    with warnings.catch_warnings(action="ignore", category=DoetuneWarning):
        return model.model_document(thing)
