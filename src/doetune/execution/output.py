"""Reading responses from a target's output, in bounded memory."""

import codecs
import re
from collections.abc import Mapping

from doetune.runs import MAX_RESPONSE, OUTPUT_TAIL

WINDOW = 4_000_000
OVERLAP = 64_000

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_NUMBER = re.compile(
    r"(?<![\w.])[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:\.\d+)*(?:e[-+]?\d+)?|(?:nan|inf|infinity)\b)",
    re.IGNORECASE,
)


class UnreadableError(Exception):
    """The output does not hold the response."""


def _clean(text: str) -> str:
    return re.sub("\r\n?", "\n", _COLOUR.sub("", text)).replace("\N{MINUS SIGN}", "-")


class Stream:
    """One stream of output. It keeps the last match of each pattern, and the end of the text.

    With `first`, it keeps the first match instead.
    """

    def __init__(self, patterns: Mapping[str, str] | None = None, first: bool = False) -> None:
        self._first = first
        self._patterns = {
            name: re.compile(pattern, re.MULTILINE) for name, pattern in (patterns or {}).items()
        }
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
        self._parts: list[str] = []
        self._unread = 0
        self.size = 0
        self.matches: dict[str, str] = {}
        self.end = ""

    def feed(self, data: bytes) -> None:
        self._parts.append(self._decoder.decode(data))
        self.size += len(data)
        self._unread += len(data)
        if self._unread > WINDOW:
            self.scan()

    def scan(self) -> None:
        """Bring `matches` and `end` up to date."""
        raw = "".join(self._parts)
        text = _clean(raw)
        for name, pattern in self._patterns.items():
            for match in pattern.finditer(text):
                # The text may end in the middle of a first match, which is then read again.
                if not (self._first and not match[1].startswith(self.matches.get(name, ""))):
                    self.matches[name] = match[match.lastindex or 0]
                if self._first:
                    break
        self.end = text.rstrip()[-OVERLAP:] or self.end
        # The last lines are read again, since a match may run on into output still to come.
        start = raw.find("\n", -OVERLAP, -OVERLAP // 2) + 1 if len(raw) > OVERLAP else 0
        self._parts, self._unread = [raw[start:][-OVERLAP:]], 0

    def last_number(self) -> float:
        """The only number in the last line that is not blank."""
        line = self.end.rpartition("\n")[2]
        numbers = _NUMBER.findall(line)
        if len(numbers) != 1:
            raise UnreadableError(
                f"The last line of output must hold exactly one number, and {line[-200:]!r} holds "
                f"{len(numbers)}. Print the response last, or add a pattern in [responses.NAME]."
            )
        return to_number(numbers[0])


def to_number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        raise UnreadableError(
            f"{text[:100]!r} is not a plain number. Make the pattern's group capture one such as "
            "1234.5, without units, thousands separators or a decimal comma."
        ) from None
    if not abs(number) <= MAX_RESPONSE:
        raise UnreadableError(
            f"The response is {text.strip()[:100]}, not a finite number within ±{MAX_RESPONSE:g}."
        )
    return number


def tail(*streams: Stream) -> str:
    """The end of what the streams printed."""
    ends = [stream.end for stream in streams if stream.end]
    return "\n".join(end[-OUTPUT_TAIL // len(ends) :] for end in ends)
