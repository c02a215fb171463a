"""A document as one HTML file, with no script and nothing to fetch."""

import os
import warnings
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from doetune.errors import DoetuneWarning, SpecError
from doetune.report.document import REPORT_NAME, Document
from doetune.text import printable
from doetune.version import VERSION
lazy from doetune.report import drawing


def render(template: str, **values: Any) -> str:
    templates = Environment(
        loader=PackageLoader("doetune.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["svg"] = lambda figure: drawing.svg(figure)
    templates.filters["kind"] = lambda part: type(part).__name__
    templates.globals |= {"version": VERSION, "zip": zip}
    with warnings.catch_warnings(action="ignore", category=DoetuneWarning):
        return printable(templates.get_template(template).render(**values))


def write_report(document: Document, path: Path) -> Path:
    """Write it to `path`, or into that folder."""
    page = render("page.html", title=document.title, sections=document.sections)
    path = path / REPORT_NAME if os.path.isdir(path) else path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise SpecError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
    return path
