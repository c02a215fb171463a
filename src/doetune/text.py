"""Texts, numbers and times in a form fit to show."""

import re
import unicodedata
from collections.abc import Iterable


def printable(text: str) -> str:
    """`text` with characters that would steer a terminal, or cannot be encoded, spelled out."""
    unsafe = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
    return re.sub(unsafe, lambda match: ascii(match[0])[1:-1], text)


def number(value: float, digits: int = 4) -> str:
    """A number with about `digits` significant digits, and no exponent at everyday sizes."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:.{digits}g}"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 100 else f"{minutes // 60} h {minutes % 60} min"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(things: Iterable[object], most: int = 12) -> str:
    """The first few of `things`, and how many more there are."""
    words = list(map(str, things))
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" * (len(words) > most))


def p_value(p: float) -> str:
    return "" if p != p else "<0.001" if p < 0.001 else f"{p:.3f}"


def folded(text: object) -> str:
    """A name as people compare it: whatever its letter case, spacing and form of Unicode."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().replace("_", " ").split())


def spell(value: object) -> str:
    """A value as a command line, a table or a page shows it."""
    return str(value).lower() if isinstance(value, bool) else str(value)
