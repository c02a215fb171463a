"""Numbers as spreadsheets in any country write them."""

import re
from collections.abc import Iterable

_GAPS = re.compile("[ \u00a0\u202f\u2009'\u2019](?=[0-9]{3}(?![0-9]))")
_FORMS = {
    mark: re.compile(
        rf"[-+]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other}][0-9]{{3}})+)(?:[{mark}][0-9]*)?"
        rf"|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    )
    for mark, other in (".,", ",.")
}


def readings(text: str) -> dict[str, float]:
    """The number in `text` for each decimal mark under which it is one: 1,250 has two."""
    text = _GAPS.sub("", text.strip().removeprefix("'")).replace("\u2212", "-")
    return {
        mark: float(text.replace(",.".replace(mark, ""), "").replace(",", "."))
        for mark, form in _FORMS.items()
        if form.fullmatch(text)
    }


def shown_marks(cells: Iterable[dict[str, float]]) -> set[str]:
    """The decimal marks that some cell can be read under alone."""
    return {mark for cell in cells if len(cell) == 1 for mark in cell}
