"""The command that turns one tool's scenario or space into another's."""

import sys
from pathlib import Path

from doetune.errors import located
from doetune.formats.sources import read_source
from doetune.formats.space_text import Format, commented, format_for, space_text, write_new
from doetune.formats.study_text import toml_lines
from doetune.text import printable


def run_conversion(source: Path, out: Path | None, form: Format | None) -> None:
    form = form or (format_for(out) if out else "study")
    with located(source):
        reading, scenario = read_source(source)
        if scenario and form == "study":
            notes = [*scenario.notes, *(f"To mend: {each}" for each in scenario.faults)]
            text = commented(notes, toml_lines(scenario.study))
        else:
            text = space_text(reading.space, form, reading.flags, reading.notes)
    if out is None:
        sys.stdout.write(text)
        return
    write_new(out, text)
    head = [line[2:] for line in text.partition("\n\n")[0].split("\n") if line.startswith("# ")]
    print(printable("\n".join([*head, f"Written: {out}"])))
